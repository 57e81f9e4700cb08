package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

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
	// places are the units and accounts that were made up, and the sets whose assignments were taken from --org.
	places             map[string]bool
	organisationLoaded bool
}

// SomeAccount stands for the accounts of a permission set that no template assigns.
const SomeAccount = "000000000000"

func newAssumptions() assumptions {
	return assumptions{
		made: map[string]bool{}, targets: map[string]bool{}, uses: map[string]use{}, firstAllowed: map[string]string{},
		standIns: map[string]bool{}, spelled: map[string]attach.Policy{}, accounts: map[string]bool{}, references: map[string]bool{},
		places: map[string]bool{},
	}
}

// Note is called under the lock.
func (s *Account) Note(format string, args ...any) {
	s.notes.Assumed = append(s.notes.Assumed, fmt.Sprintf(format, args...))
}

// WasAssumed reports whether a target exists only because a template refers to it.
func (s *Account) WasAssumed(target attach.Target) bool {
	return s.assumed.targets[target.Key()] || target.Kind == attach.PermissionSet && s.assumed.targets[offline.NameKey(target.Kind, s.SetNames[target.Name])]
}

// ExpectToBeMade notes the names that a template is about to create, and the nested resources that it may or may not.
func (s *Account) ExpectToBeMade(next *offline.Stack) {
	s.mu.Lock()
	defer s.mu.Unlock()
	survey := inspect.NewSurvey(next.Template, next.Parameters, cfntemplate.Case{}, next.Name, offline.Environment{Region: next.Region}.Or(s.Env))
	for _, r := range next.Template.Resources {
		if _, known, _ := survey.Evaluator.Condition(r.Condition); !known && r.NestedIn() != "" {
			s.Note("the condition of %s rests on a value that is not known", r.LogicalID)
		}
	}
	for key, r := range survey.Made {
		if survey.Generated[r] {
			continue
		}
		if s.assumed.made[key] = true; r.Type == native.ManagedPolicy {
			s.assumed.spelled[key] = survey.PolicyOf(r)
		}
	}
}

// assume runs before a resource is created or updated.
func (s *Account) assume(r stacksim.Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Custom {
		s.assumeDeclared(r)
		return
	}
	if r.PassedOver {
		return
	}
	for _, held := range native.Of(r.Type).Holdings("", r.Properties) {
		if held.Target.Name != "" {
			s.assumeTarget(held.Target, nil)
		} else {
			s.assumePolicy(s.PolicyARN(held.Policy))
		}
	}
	switch r.Type {
	case native.PermissionSet:
		s.saw(r, attach.Target{Kind: attach.PermissionSet, Name: offline.Text(r.Properties["Name"])})
	case native.Assignment:
		set := attach.Target{Kind: attach.PermissionSet, Name: offline.Text(r.Properties[props.PermissionSetArn])}
		s.assumeTarget(set, nil)
		s.saw(r, set)
		s.assumeAccount(offline.Text(r.Properties["TargetId"]))
	}
}

func (s *Account) saw(r stacksim.Resource, targets ...attach.Target) {
	if s.OnResource != nil {
		s.OnResource(r, targets)
	}
}

func (s *Account) assumeDeclared(r stacksim.Resource) {
	declaration, err := props.Parse(r.Type, r.Properties, attach.Account{Partition: s.Env.Partition, ID: s.Env.Account})
	if err != nil {
		return // The function will say why.
	}
	targets, paths := offline.TargetsOf(declaration), inspect.WrittenPaths(r.Properties)
	s.saw(r, targets...)
	for _, target := range targets {
		s.assumeTarget(target, paths)
		s.allowIfUnknown(target)
		if !s.assumed.targets[target.Key()] {
			continue
		}
		if declaration.Purpose == attach.ForceDetach {
			_ = s.Cloud.IAM.SetTags(simulatedKinds[target.Kind], target.Name, map[string]string{attach.ForceDetachTag: "true"}) // Or the function says why.
			s.Note("%s is assumed to have the tag %s", target, attach.ForceDetachTag)
		}
		if declaration.Exclusive == attach.OtherPolicies {
			s.notes.BlindSpots = append(s.notes.BlindSpots, "what else "+s.Label(target)+" holds, which Exclusive may detach (give --attach)")
		}
	}
	if declaration.Rule != nil {
		s.assumeRule(declaration)
	}
	var named []inspect.NamedPolicy
	for _, policy := range declaration.Policies {
		named = append(named, inspect.NamedPolicy{Policy: policy})
	}
	for _, name := range declaration.PolicyNames {
		named = append(named, s.readName(name, declaration.OnPermissionSet()))
	}
	for _, n := range named {
		s.assumePolicy(n.Policy)
		s.allowPolicyIfUnknown(n, declaration.Purpose)
		if declaration.Exclusive == attach.OtherPrincipals && !s.assumed.made[offline.NameKey(native.PolicyKind, n.Policy.Name())] {
			s.notes.BlindSpots = append(s.notes.BlindSpots, "who else holds "+n.Policy.Name()+", which Exclusive may detach (give --attach)")
		}
	}
}

// assumeTarget makes a target that no template does. paths are those that were written, by target.
func (s *Account) assumeTarget(target attach.Target, paths map[string]string) {
	if _, exists := s.State(target); !exists && !s.assumed.made[target.Key()] {
		var err error
		switch known := s.Install.Org.Set(target.Name); {
		case target.Kind != attach.PermissionSet:
			_, err = s.Cloud.IAM.Create(awssim.Principal{Kind: simulatedKinds[target.Kind], Name: target.Name, Path: inspect.PathOf(target, paths)})
		case known != nil && (target.Name == known.Name || target.Name == known.ARN):
			s.Cloud.SSO.AddPermissionSet(known.Name, known.ARN)
			s.assumed.targets[offline.NameKey(target.Kind, known.ARN)], s.assumed.targets[offline.NameKey(target.Kind, known.Name)] = true, true
		case strings.HasPrefix(target.Name, "arn:"):
			s.Cloud.SSO.AddPermissionSet(offline.LastPart(target.Name), target.Name)
		default:
			_, err = s.Cloud.SSO.CreatePermissionSet(target.Name)
		}
		if err == nil {
			s.assumed.targets[target.Key()] = true
			s.Note("%s is assumed to exist, with no policies", s.Label(target))
		}
		if err == nil && target.Kind == attach.PermissionSet && s.SetsHaveAccounts {
			s.assumeAccount(SomeAccount)
			_ = s.Cloud.SSO.Assign(target.Name, SomeAccount) // An empty set meets no obstacle.
		}
	}
	s.Touch(target)
}

// readName also knows a policy that some step spells as an ARN, or that a template makes.
func (s *Account) readName(name props.PolicyName, forSet bool) inspect.NamedPolicy {
	known := s.assumed.spelled[offline.NameKey(native.PolicyKind, name.Name)]
	if offline.IsAWSManaged(known) && (name.Path == "" || name.Path == known.Path()) {
		return inspect.NamedPolicy{Policy: known, Bare: true}
	} else if offline.IsAWSManaged(known) {
		known = ""
	}
	return inspect.ReadName(name, forSet, known, s.Env)
}

// policyNamed is the policy that a name or an ARN on the command line stands for.
func (s *Account) policyNamed(text string, forSet bool) attach.Policy {
	if policy := attach.Policy(text); strings.HasPrefix(text, "arn:") {
		if forSet && !offline.IsAWSManaged(policy) {
			return attach.Reference(s.Env.Partition, policy.Path(), policy.Name())
		}
		return policy
	}
	var name props.PolicyName
	if name.Name = text; strings.Contains(text, "/") {
		name.Path, name.Name = path.Split("/" + strings.TrimPrefix(text, "/"))
	}
	policy := s.readName(name, forSet).Policy
	s.NoteSpelling(string(policy))
	return policy
}

// NoteSpelling keeps a text that is the ARN of a policy that the account can have.
func (s *Account) NoteSpelling(text string) {
	for _, account := range []string{"aws", s.Env.Account} {
		if strings.HasPrefix(text, "arn:"+s.Env.Partition+":iam::"+account+":policy/") {
			key := offline.NameKey(native.PolicyKind, offline.LastPart(text))
			s.assumed.spelled[key] = cmp.Or(s.assumed.spelled[key], attach.Policy(text))
		}
	}
}

func (s *Account) assumePolicy(policy attach.Policy) {
	prefix := "arn:" + s.Env.Partition + ":iam::"
	switch _, exists := s.Cloud.IAM.Policy(string(policy)); {
	case exists || !strings.HasPrefix(string(policy), prefix):
	case policy.IsReference():
		if reference := policy.Path() + policy.Name(); !s.assumed.references[reference] {
			s.assumed.references[reference] = true
			for account := range s.assumed.accounts {
				s.stock(account)
			}
		}
	case offline.IsAWSManaged(policy):
		// A known policy under another path, or one that a template makes as its own, is the template's mistake.
		if known, isKnown := awspolicy.Named(policy.Name()); isKnown {
			s.Cloud.IAM.AddAWSPolicy(known.Path, known.Name)
		} else if !s.assumed.made[offline.NameKey(native.PolicyKind, policy.Name())] {
			s.Cloud.IAM.AddAWSPolicy(policy.Path(), policy.Name())
			s.Note("%s is assumed to exist", policy)
		}
	case strings.HasPrefix(string(policy), prefix+s.Env.Account+":policy/") && !s.assumed.made[offline.NameKey(native.PolicyKind, policy.Name())]:
		if _, err := s.Cloud.IAM.CreatePolicy(awssim.Policy{Name: policy.Name(), Path: policy.Path()}); err == nil {
			s.Note("%s is assumed to exist", policy)
		}
	}
}

func (s *Account) assumeAccount(account string) {
	if !s.assumed.accounts[account] {
		s.assumed.accounts[account] = true
		s.stock(account)
	}
}

func (s *Account) stock(account string) {
	s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: account, Policies: slices.Collect(maps.Keys(s.assumed.references))})
	if len(s.assumed.references) > 0 {
		s.Note("account %s is assumed to have the policy of each customer managed reference", account)
	}
}

// PolicyARN spells a permission set's reference as the allow-lists do.
func (s *Account) PolicyARN(held string) attach.Policy {
	if strings.HasPrefix(held, "/") {
		return attach.Reference(s.Env.Partition, strings.TrimSuffix(held, offline.LastPart(held)), offline.LastPart(held))
	}
	return attach.Policy(held)
}

// IsExpected reports whether a template that is about to be deployed names the target as its own.
func (s *Account) IsExpected(target attach.Target) bool { return s.assumed.made[target.Key()] }
