package offline

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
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
	// spelled are the policy ARNs in all the steps, which tell what a bare name means.
	spelled []attach.Policy
	// Each member account has the policy of each reference.
	accounts, references []string
}

func newAssumptions() assumptions {
	return assumptions{made: map[string]bool{}, targets: map[string]bool{}, uses: map[string]use{}}
}

func nameKey(kind attach.Kind, name string) string { return string(kind) + "/" + strings.ToLower(name) }

// note is called under the lock.
func (s *simulation) note(format string, args ...any) {
	s.current.Notes = append(s.current.Notes, fmt.Sprintf(format, args...))
}

// expectToBeMade notes the names that a template is about to create, and the parts of it that are not run.
func (s *simulation) expectToBeMade(next *step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	survey := newSurvey(next.template, next.parameters, cfntemplate.Case{}, next.stack, s.home)
	for _, r := range next.template.Resources {
		kind, property := policyKind, "ManagedPolicyName"
		if principal, ok := principalTypeOf(r.Type); ok {
			kind, property = principal.kind, principal.name
		} else if r.Type == nativeSet {
			kind, property = attach.PermissionSet, "Name"
		} else if r.Type != nativePolicy {
			continue
		}
		if !leftOut(survey.evaluator, r) {
			s.assumed.made[nameKey(kind, text(survey.properties(r)[property]))] = true
		}
	}
	for _, loop := range next.template.Loops {
		s.note("the Fn::ForEach on line %d is passed over, since its list is not known; give the list's parameter with -p", loop.Line)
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
				s.assumeTarget(attach.Target{Kind: principal.kind, Name: name})
			}
		}
	case nativeAssignment:
		s.assumeTarget(attach.Target{Kind: attach.PermissionSet, Name: text(r.Properties[props.PermissionSetArn])})
		s.assumed.accounts = append(s.assumed.accounts, text(r.Properties["TargetId"]))
		s.stockAccounts()
	}
}

func (s *simulation) assumeDeclared(r stacksim.Resource) {
	declaration, err := props.Parse(r.Type, r.Properties, attach.Account{Partition: s.home.partition, ID: s.home.account})
	if err != nil {
		return // The function will say why.
	}
	for _, target := range targetsOf(declaration) {
		s.assumeTarget(target)
		if declaration.Purpose == attach.ForceDetach && s.assumed.targets[nameKey(target.Kind, target.Name)] {
			_ = s.Cloud.IAM.SetTags(simulatedKinds[target.Kind], target.Name, map[string]string{attach.ForceDetachTag: "true"}) // Or the function says why.
			s.note("%s is assumed to have the tag %s", target, attach.ForceDetachTag)
		}
	}
	for _, policy := range declaration.Policies {
		s.assumePolicy(policy)
	}
	for _, name := range declaration.PolicyNames {
		s.assumePolicy(s.policyNamed(name.Path+name.Name, declaration.OnPermissionSet()))
	}
}

func (s *simulation) assumeTarget(target attach.Target) {
	key := nameKey(target.Kind, target.Name)
	if _, exists := s.state(target); !exists && !s.assumed.made[key] {
		var err error
		switch {
		case target.Kind != attach.PermissionSet:
			_, err = s.Cloud.IAM.Create(awssim.Principal{Kind: simulatedKinds[target.Kind], Name: target.Name})
		case strings.HasPrefix(target.Name, "arn:"):
			s.Cloud.SSO.AddPermissionSet(lastPart(target.Name), target.Name)
		default:
			_, err = s.Cloud.SSO.CreatePermissionSet(target.Name)
		}
		if err == nil {
			s.assumed.targets[key] = true
			s.note("%s is assumed to exist, with no policies", s.label(target))
		}
	}
	s.touch(target)
}

// policyNamed is the policy that a name or an ARN stands for. A name that neither the simulator
// nor an ARN in the steps has is taken for AWS's if it begins as theirs do.
func (s *simulation) policyNamed(text string, forSet bool) attach.Policy {
	if strings.HasPrefix(text, "arn:") {
		if policy := attach.Policy(text); forSet && !isAWSManaged(policy) {
			return attach.Reference(s.home.partition, policy.Path(), policy.Name())
		}
		return attach.Policy(text)
	}
	directory, name := path.Split("/" + strings.TrimPrefix(text, "/"))
	var candidates []attach.Policy
	for _, known := range s.Cloud.IAM.Policies() {
		candidates = append(candidates, attach.Policy(known.ARN))
	}
	for _, known := range append(candidates, s.assumed.spelled...) {
		if strings.EqualFold(known.Name(), name) && (directory == known.Path() || !strings.Contains(text, "/")) {
			return s.policyNamed(string(known), forSet)
		}
	}
	account := s.home.account
	if !s.assumed.made[nameKey(policyKind, name)] && (strings.HasPrefix(name, "AWS") || strings.HasPrefix(name, "Amazon")) {
		account = "aws"
	}
	return s.policyNamed("arn:"+s.home.partition+":iam::"+account+":policy"+directory+name, forSet)
}

// noteSpellings keeps those of the texts that are the ARN of a policy that the account can have.
func (s *simulation) noteSpellings(texts []string) {
	for _, text := range texts {
		for _, account := range []string{"aws", s.home.account} {
			if strings.HasPrefix(text, "arn:"+s.home.partition+":iam::"+account+":policy/") {
				s.assumed.spelled = append(s.assumed.spelled, attach.Policy(text))
			}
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
		s.assumed.references = append(s.assumed.references, policy.Path()+policy.Name())
		s.stockAccounts()
	case isAWSManaged(policy):
		// A policy that the simulator knows under another path is the template's mistake.
		if !slices.ContainsFunc(s.Cloud.IAM.Policies(), func(p awssim.Policy) bool {
			return isAWSManaged(attach.Policy(p.ARN)) && strings.EqualFold(p.Name, policy.Name())
		}) {
			s.Cloud.IAM.AddAWSPolicy(policy.Path(), policy.Name())
			s.note("%s is assumed to exist", policy)
		}
	case strings.HasPrefix(string(policy), prefix+s.home.account+":policy/") && !s.assumed.made[nameKey(policyKind, policy.Name())]:
		if _, err := s.Cloud.IAM.CreatePolicy(awssim.Policy{Name: policy.Name(), Path: policy.Path()}); err == nil {
			s.note("%s is assumed to exist", policy)
		}
	}
}

func (s *simulation) stockAccounts() {
	for _, account := range s.assumed.accounts {
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: account, Policies: s.assumed.references})
		if len(s.assumed.references) > 0 {
			s.note("account %s is assumed to have the policy of each customer managed reference", account)
		}
	}
}
