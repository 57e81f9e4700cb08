package inspect

import (
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// checkConflicts reports the native resources that work against one of ours.
// CloudFormation keeps no ledger, so it undoes our attachments, and we undo its.
func (in *Inspection) checkConflicts(s *Survey) {
	byTarget, byPolicy := map[string][]holding{}, map[string][]holding{}
	for _, h := range s.Holdings {
		byTarget[h.Target.Key()] = append(byTarget[h.Target.Key()], h)
		for _, policy := range h.policies {
			name := strings.ToLower(policy.Name())
			byPolicy[name] = append(byPolicy[name], h)
		}
	}
	for _, c := range s.Claims {
		if c.Purpose == attach.ForceDetach {
			in.checkTag(s, c)
		}
		if c.Purpose == attach.ForceDetach || c.Rule != nil {
			continue
		}
		for _, target := range c.Targets {
			for _, h := range byTarget[target.Key()] {
				in.checkSharedTarget(c, h)
			}
		}
		if c.Exclusive == attach.OtherPrincipals && len(c.Resolved) == 1 && !c.Incomplete {
			for _, h := range byPolicy[strings.ToLower(c.Resolved[0].Name())] {
				in.checkOtherHolder(s, c, h)
			}
		}
	}
	in.checkExclusiveLists(s, byTarget)
}

func (h holding) isBoundary() bool { return h.property == native.Boundary }

// names reports whether the list has the policy. A name without an account stands for any policy of that name.
func names(list []attach.Policy, policy attach.Policy) bool {
	return slices.ContainsFunc(list, func(other attach.Policy) bool {
		bare := other.IsReference() || policy.IsReference() || !strings.HasPrefix(string(policy), "arn:")
		return other.Is(policy) || bare && strings.EqualFold(offline.LastPart(string(other)), offline.LastPart(string(policy)))
	})
}

// claimed reports whether any of our resources wants the attachment, or may.
func (s *Survey) claimed(target attach.Target, policy attach.Policy) bool {
	return names(s.wanted[target.Key()], policy)
}

func (in *Inspection) checkSharedTarget(c claim, h holding) {
	switch {
	case h.isBoundary() != (c.Purpose == attach.Boundary):
	case h.isBoundary():
		in.report(Warning, h.Resource, h.property,
			"PermissionsBoundary and %s both set this target's one boundary, and each replaces the other's. Keep one of them.", c.LogicalID)
	case h.Target.Kind == attach.PermissionSet:
		in.report(Warning, h.Resource, h.property,
			"%s is the set's whole list, so its next update detaches what %s attached. "+
				"Emptying the list takes its policies away for a moment; docs/migrating.md shows how to move them safely.", h.property, c.LogicalID)
	default:
		for _, policy := range h.policies {
			if names(c.Resolved, policy) {
				in.report(Warning, h.Resource, h.property,
					"%s attaches %s, as %s does. Taking it out here will detach it although it is claimed. Keep one of them; docs/migrating.md shows how to move it safely.",
					h.property, offline.LastPart(string(policy)), c.LogicalID)
			}
		}
	}
}

func (in *Inspection) checkExclusiveLists(s *Survey, byTarget map[string][]holding) {
	for _, c := range s.Claims {
		// What is not known may be the very policy, or the pattern that spares it.
		if c.Exclusive != attach.OtherPolicies || c.Incomplete || len(c.Targets) == 0 || c.OnPermissionSet() {
			continue
		}
		for _, h := range byTarget[c.Targets[0].Key()] {
			for _, policy := range h.policies {
				_, pathKnown := awspolicy.Named(policy.Name())
				maybeExcepted := len(c.Except) > 0 && (!strings.HasPrefix(string(policy), "arn:") || h.Generated && offline.IsAWSManaged(policy) && !pathKnown)
				if !h.isBoundary() && !maybeExcepted && !c.Except.Match(string(policy)) && !s.claimed(h.Target, policy) {
					in.report(Warning, c.Resource, props.Exclusive,
						"Exclusive detaches %s, which %s of %s attaches. Name it in Except.", offline.LastPart(string(policy)), h.property, h.LogicalID)
				}
			}
		}
	}
}

func (in *Inspection) checkOtherHolder(s *Survey, c claim, h holding) {
	held := slices.ContainsFunc(h.policies, func(policy attach.Policy) bool { return names(c.Resolved, policy) })
	if held && !h.isBoundary() && h.Target.Kind != attach.PermissionSet && !c.Except.Match(h.arn) && !s.claimed(h.Target, c.Resolved[0]) {
		in.report(Warning, c.Resource, props.Exclusive,
			"Exclusive detaches the policy from %s, where %s of %s attaches it. Name the %s in Except.", h.Target, h.property, h.LogicalID, h.Target.Kind)
	}
}

func (in *Inspection) checkTag(s *Survey, c claim) {
	if len(c.Targets) == 0 || s.Made[c.Targets[0].Key()] == nil {
		return
	}
	r := s.Made[c.Targets[0].Key()]
	tags := s.Properties(r)["Tags"]
	_, isList := tags.([]any)
	mayHave := tags != nil && !isList || slices.ContainsFunc(offline.Items(tags), func(tag any) bool {
		key := offline.Text(offline.Field(tag, "Key"))
		return key == "" || s.IsMadeUp(key) || strings.EqualFold(key, attach.ForceDetachTag) && !strings.EqualFold(offline.Text(offline.Field(tag, "Value")), "false")
	})
	if !mayHave {
		in.report(Warning, c.Resource, c.TargetProperty,
			"%s lacks the tag %s = true, so this resource will fail unless the stack's tags supply it. Add it to Tags.", r.LogicalID, attach.ForceDetachTag)
	}
}
