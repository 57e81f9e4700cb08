package offline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// survey reads who attaches what in a template, without deploying it. Whatever a
// deploy would name gets a stand-in, so two references to one thing come out equal.
type survey struct {
	template  *cfntemplate.Template
	evaluator *cfntemplate.Evaluator
	home      home
	// evaluated holds properties by logical id, and nil while they are being evaluated.
	evaluated map[string]map[string]any

	claims   []claim
	holdings []holding
}

// claim is one of our resources.
type claim struct {
	*cfntemplate.Resource
	props.Declaration
	// policies also holds the bare names, with "*" for their account.
	policies []attach.Policy
}

// holding is what one property of a native resource puts on one target.
type holding struct {
	*cfntemplate.Resource
	property string
	target   attach.Target
	// arn is the principal's.
	arn      string
	policies []attach.Policy
}

func newSurvey(template *cfntemplate.Template, parameters map[string]string, c cfntemplate.Case, stack string, h home) *survey {
	s := &survey{template: template, home: h, evaluated: map[string]map[string]any{}}
	s.evaluator = &cfntemplate.Evaluator{
		Template: template, Parameters: parameters, Case: c, StackName: stack, AccountID: h.account, Region: h.region, Partition: h.partition,
		Resource: func(id, attribute string) (any, error) { return s.attribute(template.Resource(id), attribute), nil },
		Import:   func(name string) (any, error) { return asName(name), nil },
	}
	for _, r := range template.Resources {
		if !leftOut(s.evaluator, r) {
			s.readClaim(r)
			s.readHoldings(r)
		}
	}
	return s
}

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

func (s *survey) properties(r *cfntemplate.Resource) map[string]any {
	if properties, seen := s.evaluated[r.LogicalID]; seen {
		return properties
	}
	s.evaluated[r.LogicalID] = nil
	properties, _ := s.evaluator.Properties(r) // Faults are for the inspection to report.
	s.evaluated[r.LogicalID] = replaceUnknown(properties, func(u cfntemplate.Unknown) any {
		// Two such results may differ though their expressions are the same.
		if strings.Contains(u.Expression, "${Fn::") || strings.Contains(u.Expression, "{{") {
			return props.Unknown
		}
		return placeholder.ReplaceAllString(u.Expression, "$1")
	})
	return s.evaluated[r.LogicalID]
}

func (s *survey) name(r *cfntemplate.Resource, property string) string {
	const longest = 64
	return cmp.Or(text(s.properties(r)[property]), r.LogicalID[max(0, len(r.LogicalID)-longest):])
}

func (s *survey) arn(kind, path, name string) string {
	return "arn:" + s.home.partition + ":iam::" + s.home.account + ":" + kind + cmp.Or(path, "/") + name
}

// attribute is the stand-in for a Ref or an Fn::GetAtt, or nil if it needs none.
func (s *survey) attribute(r *cfntemplate.Resource, attribute string) any {
	if r == nil {
		return nil
	}
	principal, isPrincipal := principalTypeOf(r.Type)
	switch {
	case isPrincipal && attribute == "":
		return s.name(r, principal.name)
	case isPrincipal && attribute == "Arn":
		return s.arn(string(principal.kind), text(s.properties(r)["Path"]), s.name(r, principal.name))
	case r.Type == nativePolicy:
		return s.arn("policy", text(s.properties(r)["Path"]), s.name(r, "ManagedPolicyName"))
	case r.Type == nativeSet:
		return s.name(r, "Name")
	case props.IsOurs(r.Type):
		properties := s.properties(r)
		if attribute == props.PermissionSetArn && properties[attribute] == nil {
			attribute = props.PermissionSetName
		}
		if value := text(properties[attribute]); value != "" {
			return value
		}
	}
	return nil
}

func (s *survey) readClaim(r *cfntemplate.Resource) {
	if !props.IsOurs(r.Type) {
		return
	}
	properties := map[string]any{}
	for name, value := range s.properties(r) {
		// A stand-in is no value for these, and they do not bear on who holds what.
		if !slices.Contains([]string{props.InstanceArn, props.MaxRemovals, props.SettleSeconds, props.Provision, props.IfAlreadyAttached}, name) {
			properties[name] = value
		}
	}
	declaration, err := props.Parse(r.Type, properties, attach.Account{Partition: s.home.partition})
	if err != nil {
		return
	}
	c := claim{Resource: r, Declaration: declaration, policies: declaration.Policies}
	for _, name := range declaration.PolicyNames {
		c.policies = append(c.policies, attach.Reference(s.home.partition, cmp.Or(name.Path, "/"), name.Name))
	}
	c.Targets = targetsOf(declaration)
	s.claims = append(s.claims, c)
}

func (s *survey) readHoldings(r *cfntemplate.Resource) {
	hold := func(target attach.Target, arn string, properties ...string) {
		for _, property := range properties {
			if value := s.properties(r)[property]; value != nil {
				s.holdings = append(s.holdings, holding{r, property, target, arn, policiesIn(value)})
			}
		}
	}
	if principal, ok := principalTypeOf(r.Type); ok {
		hold(attach.Target{Kind: principal.kind, Name: s.name(r, principal.name)}, text(s.attribute(r, "Arn")), "ManagedPolicyArns", "PermissionsBoundary")
	}
	switch r.Type {
	case nativeSet:
		hold(attach.Target{Kind: attach.PermissionSet, Name: s.name(r, "Name")}, "", "ManagedPolicies", props.References, "PermissionsBoundary")
	case nativePolicy:
		policy := policiesIn(s.attribute(r, ""))
		for _, principal := range principalTypes {
			for _, name := range cfntemplate.Strings(s.properties(r)[principal.list]) {
				target := attach.Target{Kind: principal.kind, Name: name}
				s.holdings = append(s.holdings, holding{r, principal.list, target, s.arn(string(principal.kind), "/", name), policy})
			}
		}
	}
}

func policiesIn(value any) (policies []attach.Policy) {
	for _, arn := range cfntemplate.Strings(value) {
		policies = append(policies, attach.Policy(arn))
	}
	return policies
}
