package offline

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// policyKind stands where a target's kind would, for a customer managed policy.
const policyKind attach.Kind = "policy"

// assumptions supply what templates only refer to.
type assumptions struct {
	// made holds what templates create, which is never assumed: a resource that names it too early must wait or fail.
	made map[string]bool
	// targets are those that were assumed.
	targets map[string]bool
	// uses holds how each value that only AWS knows is used, by its expression.
	uses map[string]use
	// firstAllowed holds the first of a parameter's AllowedValues.
	firstAllowed map[string]string
	// standIns are the names that were made up, in lower case. The allow-lists cannot be held against them.
	standIns map[string]bool
	// spelled holds the policy ARNs in all the steps, which tell what a bare name means, by nameKey.
	spelled map[string]attach.Policy
	// Each member account has the policy of each reference.
	accounts, references map[string]bool
	// setsHaveAccounts assigns each assumed permission set in someAccount.
	setsHaveAccounts bool
}

// someAccount stands for the accounts of a permission set that no template assigns.
const someAccount = "000000000000"

func newAssumptions() assumptions {
	return assumptions{
		made: map[string]bool{}, targets: map[string]bool{}, uses: map[string]use{}, firstAllowed: map[string]string{},
		standIns: map[string]bool{}, spelled: map[string]attach.Policy{}, accounts: map[string]bool{}, references: map[string]bool{},
	}
}

func nameKey(kind attach.Kind, name string) string { return string(kind) + "/" + strings.ToLower(name) }

// note is called under the lock.
func (s *simulation) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// wasAssumed reports whether a target exists only because a template refers to it.
func (s *simulation) wasAssumed(target attach.Target) bool {
	return s.assumed.targets[target.Key()] || target.Kind == attach.PermissionSet && s.assumed.targets[nameKey(target.Kind, s.setNames[target.Name])]
}

// expectToBeMade notes the names that a template is about to create, and the nested resources that it may or may not.
func (s *simulation) expectToBeMade(next *stack) {
	s.mu.Lock()
	defer s.mu.Unlock()
	survey := newSurvey(next.Template, next.Parameters, cfntemplate.Case{}, next.Name, home{region: next.Region}.or(s.home))
	for _, r := range next.Template.Resources {
		if _, known, _ := survey.evaluator.Condition(r.Condition); !known && r.NestedIn() != "" {
			s.note("the condition of %s rests on a value that is not known", r.LogicalID)
			s.blindSpots = append(s.blindSpots, "whether the condition of "+r.LogicalID+" holds")
		}
	}
	for key, r := range survey.made {
		if survey.generated[r] {
			continue
		}
		if s.assumed.made[key] = true; r.Type == nativePolicy {
			s.assumed.spelled[key] = survey.policyOf(r)
		}
	}
}

// assume runs before a resource is created or updated.
func (s *simulation) assume(r stacksim.Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Custom {
		s.assumeDeclared(r)
		return
	}
	if r.PassedOver {
		return
	}
	boundary := r.Properties["PermissionsBoundary"]
	for _, value := range []any{r.Properties["ManagedPolicyArns"], r.Properties["ManagedPolicies"], boundary, field(boundary, "ManagedPolicyArn")} {
		for _, arn := range cfntemplate.Strings(value) {
			s.assumePolicy(attach.Policy(arn))
		}
	}
	for _, reference := range append(slices.Clone(items(r.Properties[props.References])), field(boundary, props.Reference)) {
		if name := text(field(reference, "Name")); name != "" {
			s.assumePolicy(attach.Reference(s.home.partition, cmp.Or(text(field(reference, "Path")), "/"), name))
		}
	}
	switch r.Type {
	case nativePolicy:
		for _, principal := range principalTypes {
			for _, name := range cfntemplate.Strings(r.Properties[principal.list]) {
				s.assumeTarget(attach.Target{Kind: principal.kind, Name: name}, nil)
			}
		}
	case nativeSet:
		s.saw(r, attach.Target{Kind: attach.PermissionSet, Name: text(r.Properties["Name"])})
	case nativeAssignment:
		set := attach.Target{Kind: attach.PermissionSet, Name: text(r.Properties[props.PermissionSetArn])}
		s.assumeTarget(set, nil)
		s.saw(r, set)
		s.assumeAccount(text(r.Properties["TargetId"]))
	}
}

func (s *simulation) saw(r stacksim.Resource, targets ...attach.Target) {
	if s.onResource != nil {
		s.onResource(r, targets)
	}
}

func (s *simulation) assumeDeclared(r stacksim.Resource) {
	declaration, err := props.Parse(r.Type, r.Properties, attach.Account{Partition: s.home.partition, ID: s.home.account})
	if err != nil {
		return // The function will say why.
	}
	targets, paths := targetsOf(declaration), writtenPaths(r.Properties)
	s.saw(r, targets...)
	for _, target := range targets {
		s.assumeTarget(target, paths)
		s.allowIfUnknown(target)
		if !s.assumed.targets[target.Key()] {
			continue
		}
		if declaration.Purpose == attach.ForceDetach {
			_ = s.Cloud.IAM.SetTags(simulatedKinds[target.Kind], target.Name, map[string]string{attach.ForceDetachTag: "true"}) // Or the function says why.
			s.note("%s is assumed to have the tag %s", target, attach.ForceDetachTag)
		}
		if declaration.Exclusive == attach.OtherPolicies {
			s.blindSpots = append(s.blindSpots, "what else "+s.label(target)+" holds, which Exclusive may detach (give --attach)")
		}
	}
	var named []namedPolicy
	for _, policy := range declaration.Policies {
		named = append(named, namedPolicy{policy: policy})
	}
	for _, name := range declaration.PolicyNames {
		named = append(named, s.readName(name, declaration.OnPermissionSet()))
	}
	for _, n := range named {
		s.assumePolicy(n.policy)
		s.allowPolicyIfUnknown(n, declaration.Purpose)
		if declaration.Exclusive == attach.OtherPrincipals && !s.assumed.made[nameKey(policyKind, n.policy.Name())] {
			s.blindSpots = append(s.blindSpots, "who else holds "+n.policy.Name()+", which Exclusive may detach (give --attach)")
		}
	}
}

// assumeTarget makes a target that no template does. paths are those that were written, by target.
func (s *simulation) assumeTarget(target attach.Target, paths map[string]string) {
	if _, exists := s.state(target); !exists && !s.assumed.made[target.Key()] {
		var err error
		switch {
		case target.Kind != attach.PermissionSet:
			_, err = s.Cloud.IAM.Create(awssim.Principal{Kind: simulatedKinds[target.Kind], Name: target.Name, Path: pathOf(target, paths)})
		case strings.HasPrefix(target.Name, "arn:"):
			s.Cloud.SSO.AddPermissionSet(lastPart(target.Name), target.Name)
		default:
			_, err = s.Cloud.SSO.CreatePermissionSet(target.Name)
		}
		if err == nil {
			s.assumed.targets[target.Key()] = true
			s.note("%s is assumed to exist, with no policies", s.label(target))
		}
		if err == nil && target.Kind == attach.PermissionSet && s.assumed.setsHaveAccounts {
			s.assumeAccount(someAccount)
			_ = s.Cloud.SSO.Assign(target.Name, someAccount) // An empty set meets no obstacle.
		}
	}
	s.touch(target)
}

// readName also knows a policy that some step spells as an ARN, or that a template makes.
func (s *simulation) readName(name props.PolicyName, forSet bool) namedPolicy {
	known := s.assumed.spelled[nameKey(policyKind, name.Name)]
	if isAWSManaged(known) && (name.Path == "" || name.Path == known.Path()) {
		return namedPolicy{policy: known, bare: true}
	} else if isAWSManaged(known) {
		known = ""
	}
	return readName(name, forSet, known, s.home)
}

// policyNamed is the policy that a name or an ARN on the command line stands for.
func (s *simulation) policyNamed(text string, forSet bool) attach.Policy {
	if policy := attach.Policy(text); strings.HasPrefix(text, "arn:") {
		if forSet && !isAWSManaged(policy) {
			return attach.Reference(s.home.partition, policy.Path(), policy.Name())
		}
		return policy
	}
	var name props.PolicyName
	if name.Name = text; strings.Contains(text, "/") {
		name.Path, name.Name = path.Split("/" + strings.TrimPrefix(text, "/"))
	}
	policy := s.readName(name, forSet).policy
	s.noteSpelling(string(policy))
	return policy
}

// noteSpelling keeps a text that is the ARN of a policy that the account can have.
func (s *simulation) noteSpelling(text string) {
	for _, account := range []string{"aws", s.home.account} {
		if strings.HasPrefix(text, "arn:"+s.home.partition+":iam::"+account+":policy/") {
			key := nameKey(policyKind, lastPart(text))
			s.assumed.spelled[key] = cmp.Or(s.assumed.spelled[key], attach.Policy(text))
		}
	}
}

func isAWSManaged(policy attach.Policy) bool {
	return strings.Contains(string(policy), ":iam::aws:policy/")
}

func (s *simulation) assumePolicy(policy attach.Policy) {
	prefix := "arn:" + s.home.partition + ":iam::"
	switch _, exists := s.Cloud.IAM.Policy(string(policy)); {
	case exists || !strings.HasPrefix(string(policy), prefix):
	case policy.IsReference():
		if reference := policy.Path() + policy.Name(); !s.assumed.references[reference] {
			s.assumed.references[reference] = true
			for account := range s.assumed.accounts {
				s.stock(account)
			}
		}
	case isAWSManaged(policy):
		// A known policy under another path, or one that a template makes as its own, is the template's mistake.
		if known, isKnown := awspolicy.Named(policy.Name()); isKnown {
			s.Cloud.IAM.AddAWSPolicy(known.Path, known.Name)
		} else if !s.assumed.made[nameKey(policyKind, policy.Name())] {
			s.Cloud.IAM.AddAWSPolicy(policy.Path(), policy.Name())
			s.note("%s is assumed to exist", policy)
		}
	case strings.HasPrefix(string(policy), prefix+s.home.account+":policy/") && !s.assumed.made[nameKey(policyKind, policy.Name())]:
		if _, err := s.Cloud.IAM.CreatePolicy(awssim.Policy{Name: policy.Name(), Path: policy.Path()}); err == nil {
			s.note("%s is assumed to exist", policy)
		}
	}
}

func (s *simulation) assumeAccount(account string) {
	if !s.assumed.accounts[account] {
		s.assumed.accounts[account] = true
		s.stock(account)
	}
}

func (s *simulation) stock(account string) {
	s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: account, Policies: slices.Collect(maps.Keys(s.assumed.references))})
	if len(s.assumed.references) > 0 {
		s.note("account %s is assumed to have the policy of each customer managed reference", account)
	}
}
