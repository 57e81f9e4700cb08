package inspect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Survey reads who attaches what in a template, without deploying it. Whatever a
// deploy would name gets a stand-in, so two references to one thing come out equal.
type Survey struct {
	template  *cfntemplate.Template
	Evaluator *cfntemplate.Evaluator
	env       offline.Environment
	// evaluated holds properties by logical id, and nil while they are being evaluated.
	evaluated map[string]map[string]any

	// Made holds the principals, permission sets and policies that the template makes, by nameKey.
	// generated marks those that CloudFormation names.
	Made      map[string]*cfntemplate.Resource
	Generated map[*cfntemplate.Resource]bool
	// madeUp holds the stand-ins for names and paths, in lower case.
	madeUp map[string]bool
	// Vague holds the resources that have a stand-in for more than the function or the instance, and generatedRead
	// the stand-ins for generated names that some property refers to.
	Vague         map[string]bool
	generatedRead []string
	// wanted holds the policies that our resources put on each target.
	wanted map[string][]attach.Policy

	Claims   []claim
	Holdings []holding
}

// claim is one of our resources.
type claim struct {
	*cfntemplate.Resource
	props.Declaration
	// named holds the ARNs and the bare names, and resolved just what each stands for.
	named    []NamedPolicy
	Resolved []attach.Policy
}

// holding is what one property of a native resource puts on one target.
type holding struct {
	*cfntemplate.Resource
	property string
	Target   attach.Target
	// arn is the principal's.
	arn      string
	policies []attach.Policy
}

// NewSurvey takes the stack's name and region for unknown if stack is empty.
func NewSurvey(template *cfntemplate.Template, parameters map[string]string, c cfntemplate.Case, stack string, h offline.Environment) *Survey {
	s := &Survey{
		template: template, env: h, evaluated: map[string]map[string]any{}, Made: map[string]*cfntemplate.Resource{},
		Generated: map[*cfntemplate.Resource]bool{}, madeUp: map[string]bool{}, Vague: map[string]bool{}, wanted: map[string][]attach.Policy{},
	}
	s.Evaluator = &cfntemplate.Evaluator{
		Template: template, Parameters: parameters, Case: c, StackName: stack, AccountID: h.Account, Partition: h.Partition,
		Resource: func(id, attribute string) (any, error) { return s.attribute(template.Resource(id), attribute), nil },
	}
	if stack != "" {
		s.Evaluator.Region = h.Region
	}
	active := slices.DeleteFunc(slices.Clone(template.Resources), s.Evaluator.LeftOut)
	for _, r := range active {
		if t := native.Of(r.Type); t.Kind != "" {
			name := s.Name(r)
			s.Made[offline.NameKey(t.Kind, name)], s.Generated[r] = r, offline.Text(s.Properties(r)[t.Name]) == ""
			if s.Generated[r] {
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

// IsMadeUp reports whether a name, or the name in an ARN, is a stand-in.
func (s *Survey) IsMadeUp(name string) bool { return s.madeUp[strings.ToLower(offline.LastPart(name))] }

// PolicyOf is the ARN of a native managed policy.
func (s *Survey) PolicyOf(r *cfntemplate.Resource) attach.Policy {
	return attach.Policy(offline.Text(s.attribute(r, "")))
}

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

// Properties are a resource's, with a stand-in for each value that only a deploy can tell.
func (s *Survey) Properties(r *cfntemplate.Resource) map[string]any {
	if properties, seen := s.evaluated[r.LogicalID]; seen {
		return properties
	}
	s.evaluated[r.LogicalID] = nil
	properties, _ := s.Evaluator.Properties(r) // Faults are for the inspection to report.
	for name, value := range properties {
		if name != "ServiceToken" && name != props.InstanceArn && !cfntemplate.Known(value) {
			s.Vague[r.LogicalID] = true
		}
	}
	s.evaluated[r.LogicalID] = offline.ReplaceUnknown(properties, func(u cfntemplate.Unknown) any {
		// Two such results may differ though their expressions are the same.
		if strings.Contains(u.Expression, "${Fn::") || strings.Contains(u.Expression, "{{") {
			return props.Unknown
		}
		standIn := placeholder.ReplaceAllStringFunc(u.Expression, func(part string) string {
			return offline.AsName(strings.TrimPrefix(part[len("${"):len(part)-1], "import "))
		})
		s.madeUp[strings.ToLower(cmp.Or(offline.LastPart(standIn), standIn))] = true
		return standIn
	})
	return s.evaluated[r.LogicalID]
}

// Name is that of what a native resource makes, or its logical id if CloudFormation names it.
func (s *Survey) Name(r *cfntemplate.Resource) string {
	const longest = 64
	return cmp.Or(offline.Text(s.Properties(r)[native.Of(r.Type).Name]), r.LogicalID[max(0, len(r.LogicalID)-longest):])
}

func (s *Survey) arn(kind, path, name string) string {
	return "arn:" + s.env.Partition + ":iam::" + s.env.Account + ":" + kind + cmp.Or(path, "/") + name
}

// attribute is the stand-in for a Ref or an Fn::GetAtt, or nil if it needs none.
func (s *Survey) attribute(r *cfntemplate.Resource, attribute string) any {
	if r == nil {
		return nil
	}
	t := native.Of(r.Type)
	if t.Kind != "" && offline.Text(s.Properties(r)[t.Name]) == "" && !slices.Contains(s.generatedRead, s.Name(r)) {
		s.generatedRead = append(s.generatedRead, s.Name(r))
	}
	switch {
	case t.IsPrincipal() && attribute == "", t.Kind == attach.PermissionSet:
		return s.Name(r)
	case t.IsPrincipal() && attribute == "Arn", t.Kind == native.PolicyKind:
		return s.arn(string(t.Kind), offline.Text(s.Properties(r)["Path"]), s.Name(r))
	case r.Type == "AWS::IAM::ServiceLinkedRole":
		return serviceLinkedPath + offline.AsName(r.LogicalID)
	case props.IsOurs(r.Type):
		properties := s.Properties(r)
		if attribute == props.PermissionSetArn && properties[attribute] == nil {
			attribute = props.PermissionSetName
		}
		if value := offline.Text(properties[attribute]); value != "" {
			return value
		}
	}
	return nil
}

func (s *Survey) readClaim(r *cfntemplate.Resource) {
	if !props.IsOurs(r.Type) {
		return
	}
	properties := map[string]any{}
	for name, value := range s.Properties(r) {
		// A stand-in is no value for these, and they do not bear on who holds what.
		if !slices.Contains([]string{props.InstanceArn, props.MaxRemovals, props.SettleSeconds, props.Provision, props.IfAlreadyAttached, props.AutoRepair}, name) {
			properties[name] = value
		}
	}
	declaration, err := props.Parse(r.Type, properties, attach.Account{Partition: s.env.Partition})
	if err != nil {
		return
	}
	c := claim{Resource: r, Declaration: declaration}
	c.Targets = offline.TargetsOf(declaration)
	for _, policy := range declaration.Policies {
		c.named = append(c.named, NamedPolicy{Policy: policy, property: propertyHolding(properties, policy)})
	}
	for _, name := range declaration.PolicyNames {
		var own attach.Policy
		if made := s.Made[offline.NameKey(native.PolicyKind, name.Name)]; made != nil {
			own = s.PolicyOf(made)
		}
		c.named = append(c.named, ReadName(name, declaration.OnPermissionSet(), own, s.env))
	}
	for _, named := range c.named {
		if named.unsure { // It stands for any policy of that name.
			named.Policy = attach.Reference(s.env.Partition, named.Policy.Path(), named.Policy.Name())
		}
		c.Resolved = append(c.Resolved, named.Policy)
	}
	for _, target := range c.Targets {
		if c.Purpose == attach.Attachments {
			s.wanted[target.Key()] = append(s.wanted[target.Key()], c.Resolved...)
		}
	}
	s.Claims = append(s.Claims, c)
}

// propertyHolding is the property in which a policy was written, so that a finding can point there.
func propertyHolding(properties map[string]any, policy attach.Policy) string {
	for _, property := range []string{props.PolicyArn, props.Reference} {
		if value := properties[property]; strings.HasSuffix(cmp.Or(offline.Text(value), offline.Text(offline.Field(value, "Name"))), policy.Name()) {
			return property
		}
	}
	if properties[props.PolicyArns] == nil || policy.IsReference() && properties[props.References] != nil {
		return props.References
	}
	return props.PolicyArns
}

func policiesIn(value any) (policies []attach.Policy) {
	for _, arn := range native.Policies(value) {
		policies = append(policies, attach.Policy(arn))
	}
	return policies
}

func (s *Survey) readHoldings(r *cfntemplate.Resource) {
	t := native.Of(r.Type)
	for _, property := range t.Own() {
		if value := s.Properties(r)[property]; value != nil {
			s.Holdings = append(s.Holdings, holding{r, property, attach.Target{Kind: t.Kind, Name: s.Name(r)}, offline.Text(s.attribute(r, "Arn")), policiesIn(value)})
		}
	}
	for _, property := range t.HolderProperties() {
		for _, name := range cfntemplate.Strings(s.Properties(r)[property]) {
			target := attach.Target{Kind: t.Holders[property], Name: name}
			s.Holdings = append(s.Holdings, holding{r, property, target, s.arn(string(target.Kind), "/", name), policiesIn(s.attribute(r, ""))})
		}
	}
}

// HoldsGenerated reports whether a name was built from one that CloudFormation makes up.
func (s *Survey) HoldsGenerated(name string) bool {
	for _, id := range s.generatedRead {
		if strings.Contains(name, id) {
			return true
		}
	}
	return false
}
