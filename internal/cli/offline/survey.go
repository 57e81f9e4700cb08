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

	// made holds the principals, permission sets and policies that the template makes, by nameKey.
	// generated marks those that CloudFormation names.
	made      map[string]*cfntemplate.Resource
	generated map[*cfntemplate.Resource]bool
	// madeUp holds the stand-ins for names and paths, in lower case.
	madeUp map[string]bool
	// vague holds the resources that have a stand-in for more than the function or the instance, and generatedRead
	// the stand-ins for generated names that some property refers to.
	vague         map[string]bool
	generatedRead []string
	// wanted holds the policies that our resources put on each target.
	wanted map[string][]attach.Policy

	claims   []claim
	holdings []holding
}

// claim is one of our resources.
type claim struct {
	*cfntemplate.Resource
	props.Declaration
	// named holds the ARNs and the bare names, and policies just what each stands for.
	named    []namedPolicy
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

// newSurvey takes the stack's name and region for unknown if stack is empty.
func newSurvey(template *cfntemplate.Template, parameters map[string]string, c cfntemplate.Case, stack string, h home) *survey {
	s := &survey{
		template: template, home: h, evaluated: map[string]map[string]any{}, made: map[string]*cfntemplate.Resource{},
		generated: map[*cfntemplate.Resource]bool{}, madeUp: map[string]bool{}, vague: map[string]bool{}, wanted: map[string][]attach.Policy{},
	}
	s.evaluator = &cfntemplate.Evaluator{
		Template: template, Parameters: parameters, Case: c, StackName: stack, AccountID: h.account, Partition: h.partition,
		Resource: func(id, attribute string) (any, error) { return s.attribute(template.Resource(id), attribute), nil },
	}
	if stack != "" {
		s.evaluator.Region = h.region
	}
	active := slices.DeleteFunc(slices.Clone(template.Resources), s.evaluator.LeftOut)
	for _, r := range active {
		if kind, property := namedBy(r.Type); kind != "" {
			name := s.name(r, property)
			s.made[nameKey(kind, name)], s.generated[r] = r, text(s.properties(r)[property]) == ""
			if s.generated[r] {
				s.madeUp[strings.ToLower(name)] = true
			}
		}
	}
	for _, r := range active {
		s.readClaim(r)
		s.readHoldings(r)
	}
	return s
}

// namedBy is what a native type makes, and the property that names it.
func namedBy(resourceType string) (kind attach.Kind, property string) {
	switch principal, isPrincipal := principalTypeOf(resourceType); {
	case isPrincipal:
		return principal.kind, principal.name
	case resourceType == nativeSet:
		return attach.PermissionSet, "Name"
	case resourceType == nativePolicy:
		return policyKind, "ManagedPolicyName"
	}
	return "", ""
}

// isMadeUp reports whether a name, or the name in an ARN, is a stand-in.
func (s *survey) isMadeUp(name string) bool { return s.madeUp[strings.ToLower(lastPart(name))] }

func (s *survey) policyOf(r *cfntemplate.Resource) attach.Policy {
	return attach.Policy(text(s.attribute(r, "")))
}

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

func (s *survey) properties(r *cfntemplate.Resource) map[string]any {
	if properties, seen := s.evaluated[r.LogicalID]; seen {
		return properties
	}
	s.evaluated[r.LogicalID] = nil
	properties, _ := s.evaluator.Properties(r) // Faults are for the inspection to report.
	for name, value := range properties {
		if name != "ServiceToken" && name != props.InstanceArn && !cfntemplate.Known(value) {
			s.vague[r.LogicalID] = true
		}
	}
	s.evaluated[r.LogicalID] = replaceUnknown(properties, func(u cfntemplate.Unknown) any {
		// Two such results may differ though their expressions are the same.
		if strings.Contains(u.Expression, "${Fn::") || strings.Contains(u.Expression, "{{") {
			return props.Unknown
		}
		standIn := placeholder.ReplaceAllStringFunc(u.Expression, func(part string) string {
			return asName(strings.TrimPrefix(part[len("${"):len(part)-1], "import "))
		})
		s.madeUp[strings.ToLower(cmp.Or(lastPart(standIn), standIn))] = true
		return standIn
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
	if kind, property := namedBy(r.Type); kind != "" && text(s.properties(r)[property]) == "" && !slices.Contains(s.generatedRead, s.name(r, property)) {
		s.generatedRead = append(s.generatedRead, s.name(r, property))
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
	case r.Type == "AWS::IAM::ServiceLinkedRole":
		return serviceLinkedPath + asName(r.LogicalID)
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
	c := claim{Resource: r, Declaration: declaration}
	c.Targets = targetsOf(declaration)
	for _, policy := range declaration.Policies {
		c.named = append(c.named, namedPolicy{policy: policy, property: propertyHolding(properties, policy)})
	}
	for _, name := range declaration.PolicyNames {
		var own attach.Policy
		if made := s.made[nameKey(policyKind, name.Name)]; made != nil {
			own = s.policyOf(made)
		}
		c.named = append(c.named, readName(name, declaration.OnPermissionSet(), own, s.home))
	}
	for _, named := range c.named {
		if named.unsure { // It stands for any policy of that name.
			named.policy = attach.Reference(s.home.partition, named.policy.Path(), named.policy.Name())
		}
		c.policies = append(c.policies, named.policy)
	}
	for _, target := range c.Targets {
		if c.Purpose == attach.Attachments {
			s.wanted[target.Key()] = append(s.wanted[target.Key()], c.policies...)
		}
	}
	s.claims = append(s.claims, c)
}

// propertyHolding is the property in which a policy was written, so that a finding can point there.
func propertyHolding(properties map[string]any, policy attach.Policy) string {
	for _, property := range []string{props.PolicyArn, props.Reference} {
		if value := properties[property]; strings.HasSuffix(cmp.Or(text(value), text(field(value, "Name"))), policy.Name()) {
			return property
		}
	}
	if properties[props.PolicyArns] == nil || policy.IsReference() && properties[props.References] != nil {
		return props.References
	}
	return props.PolicyArns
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
