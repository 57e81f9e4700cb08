package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// checkAttributes refuses each Fn::GetAtt, anywhere in the stack, that one of our resources will not answer.
func (in *Inspection) checkAttributes() {
	faults := map[[2]string]string{}
	in.anywhere.AllReferences(func(ref cfntemplate.Reference) {
		r := in.template.Resource(ref.LogicalID)
		if r == nil || ref.Attribute == "" || !props.IsOurs(r.Type) {
			return
		}
		key := [2]string{ref.LogicalID, ref.Attribute}
		if _, judged := faults[key]; !judged {
			faults[key] = in.attributeFault(r, ref.Attribute)
		}
		if faults[key] != "" {
			in.add(Finding{File: ref.File, Line: ref.Line, Severity: Error, Message: faults[key], Blocks: true})
		}
	})
}

func (in *Inspection) attributeFault(r *cfntemplate.Resource, attribute string) string {
	if schema, _ := props.TypeNamed(r.Type); !slices.Contains(schema.Attributes, attribute) {
		return fmt.Sprintf("%s has no attribute %s; use one of %s", r.LogicalID, props.Quote(attribute), strings.Join(schema.Attributes, ", "))
	}
	properties, err := in.somewhere.Properties(r)
	if err != nil {
		return "" // It is reported at the resource.
	}
	properties = offline.ReplaceUnknown(properties, func(cfntemplate.Unknown) any { return props.Unknown })
	declaration, err := props.Parse(r.Type, properties, attach.Account{})
	if err != nil {
		return ""
	}
	if why := whyNotSent(declaration, properties, attribute); why != "" {
		return fmt.Sprintf("%s will not send the attribute %s: %s", r.LogicalID, attribute, why)
	}
	return ""
}

// whyNotSent is "" if the function's answer has the attribute, or may.
func whyNotSent(d props.Declaration, properties map[string]any, attribute string) string {
	mayBe := func(property string) bool { return properties[property] == props.Unknown }
	mayBeSet := d.OnPermissionSet() || mayBe(props.PermissionSetArn) || mayBe(props.PermissionSetName)
	switch attribute {
	case props.NotRemoved:
		if d.Exclusive == attach.Shared && !mayBe(props.Exclusive) {
			return "only a resource with Exclusive has it. Remove the reference, or set Exclusive."
		}
	case props.PermissionSetName:
		if d.PermissionSetName == "" && d.TargetProperty != attribute && !mayBe(attribute) && (!mayBe(props.PermissionSetArn) || d.InstanceARN != "" && len(d.Targets) > 0) {
			return "only a resource that names its permission set has it. Use PermissionSetArn."
		}
	case props.PermissionSetArn, props.InstanceArn:
		if !mayBeSet {
			return "its target is not a permission set. Use " + d.TargetProperty + "."
		}
	case props.RoleName, props.UserName:
		if d.TargetProperty != attribute && d.TargetProperty != "" && !mayBe(attribute) {
			return "its target is given by " + d.TargetProperty + ". Use that."
		}
	case props.Roles, props.Users, props.Groups:
		length := -1
		for _, target := range d.Targets {
			if strings.EqualFold(string(target.Kind)+"s", attribute) {
				length += 1 + len(target.Name)
			}
		}
		if length > props.MaxListAttributeBytes {
			return fmt.Sprintf("the names take over %d bytes. Use DependsOn, or split the resource.", props.MaxListAttributeBytes)
		}
	}
	return ""
}

// checkDependencies warns of a principal, permission set or policy that the stack makes, and that a claim
// names without waiting for it. The two are then made in any order, and the stack's delete meets DeleteConflict.
func (in *Inspection) checkDependencies(s *Survey, c claim) {
	check := func(made *cfntemplate.Resource, name, property string) {
		if made != nil && in.graph != nil && !s.Generated[made] && !in.waitsFor(c.LogicalID)[made.LogicalID] {
			in.report(Warning, c.Resource, property,
				"%s is made by %s, and nothing makes this resource wait for it, so the stack's create or delete can fail. Use !Ref, or add DependsOn: %s.",
				name, made.LogicalID, seenFrom(c.Resource, made))
		}
	}
	for _, target := range c.Targets {
		check(s.Made[target.Key()], target.String(), c.propertyOf(target))
	}
	for _, named := range c.named {
		if name := named.Policy.Name(); !offline.IsAWSManaged(named.Policy) {
			check(s.Made[offline.NameKey(native.PolicyKind, name)], "the policy "+name, named.property)
		}
	}
}

// seenFrom is how r's DependsOn can name the other resource, or the nested stack that holds it.
func seenFrom(r, other *cfntemplate.Resource) string {
	own, others := strings.Split(r.LogicalID, "."), strings.Split(other.LogicalID, ".")
	for len(own) > 1 && len(others) > 1 && own[0] == others[0] {
		own, others = own[1:], others[1:]
	}
	if len(own) > 1 {
		return others[0] + " to the nested stack " + own[0]
	}
	return others[0]
}

// waitsFor is all that a resource waits for, directly or not.
func (in *Inspection) waitsFor(id string) map[string]bool {
	if in.waits[id] == nil {
		found := map[string]bool{}
		for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
			for _, need := range in.graph[queue[0]] {
				if !found[need] {
					found[need], queue = true, append(queue, need)
				}
			}
		}
		in.waits[id] = found
	}
	return in.waits[id]
}

// checkUnseenPolicies warns when an exclusive list is on a role whose policies a transform decides.
func (in *Inspection) checkUnseenPolicies(s *Survey, c claim) {
	if c.Exclusive != attach.OtherPolicies || c.OnPermissionSet() {
		return
	}
	warn := func(role, why string) {
		in.report(Warning, c.Resource, props.Exclusive,
			"%s may hold more policies than are known here, since %s. Exclusive detaches those too, unless Except names them.", role, why)
	}
	for _, target := range c.Targets {
		if role := s.Made[target.Key()]; role != nil && role.MayHoldMore != "" {
			warn(role.LogicalID, role.MayHoldMore)
		}
	}
	s.Evaluator.References(c.Properties.Get(c.TargetProperty), func(ref cfntemplate.Reference) {
		if in.template.Resource(ref.LogicalID) == nil && in.graph != nil {
			warn(ref.LogicalID, "a transform or a module makes it")
		}
	})
}
