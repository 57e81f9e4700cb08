package sandbox

import (
	"errors"
	"fmt"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// BoundaryPrefix marks a policy in a list as the target's permissions boundary.
const BoundaryPrefix = "boundary:"

// Holdings are a target and some policies, as a flag gives them.
type Holdings struct {
	Target   attach.Target
	Policies []string
}

// ReadHoldings reads TARGET=POLICY,... The list may be empty only if mayBeEmpty is set.
func ReadHoldings(text string, mayBeEmpty bool) (h Holdings, err error) {
	target, list, found := strings.Cut(text, "=")
	for policy := range strings.SplitSeq(list, ",") {
		if policy = strings.TrimSpace(policy); policy != "" {
			h.Policies = append(h.Policies, policy)
		}
	}
	if !found || len(h.Policies) == 0 && !mayBeEmpty {
		return h, errors.New("write it as TARGET=POLICY[,POLICY...], such as role/app=ReadOnlyAccess")
	}
	h.Target, err = ReadTarget(target)
	return h, err
}

// ReadTarget reads KIND/NAME or an ARN.
func ReadTarget(text string) (attach.Target, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "arn:") && strings.Contains(text, ":permissionSet/") {
		return attach.Target{Kind: attach.PermissionSet, Name: text}, nil
	}
	kind, name, _ := strings.Cut(text[strings.LastIndex(text, ":")+1:], "/")
	target := attach.Target{Kind: attach.Kind(strings.ToLower(kind)), Name: offline.LastPart(name)}
	if _, known := simulatedKinds[target.Kind]; !known || target.Name == "" || target.Name != offline.AsName(target.Name) {
		return target, errors.New("write the target as role/NAME, user/NAME, group/NAME, permission-set/NAME or an ARN")
	}
	return target, nil
}

// HandCaller is who the simulator sees making a change by hand.
const HandCaller = "hand"

// Locate takes a name that no target has for a logical id, if a stack has it.
func (s *Account) Locate(target attach.Target) (attach.Target, error) {
	var exists bool
	s.Locked(func() { _, exists = s.State(target) })
	var found []attach.Target
	for _, stack := range s.Engine.Stacks() {
		if r := stack.Resources[target.Name]; native.Of(r.Type).Kind == target.Kind {
			found = append(found, attach.Target{Kind: target.Kind, Name: MadeBy(r)})
		}
	}
	switch {
	case exists || len(found) == 0:
		return target, nil
	case len(found) > 1:
		return target, fmt.Errorf("%s is a logical id in several stacks; give the target's name", target)
	}
	return found[0], nil
}

// ChangeByHand attaches or detaches policies as a person would.
func (s *Account) ChangeByHand(next Holdings, add bool) error {
	target, err := s.Locate(next.Target)
	if err != nil {
		return err
	}
	for _, written := range next.Policies {
		name, boundary := strings.CutPrefix(written, BoundaryPrefix)
		var policy attach.Policy
		s.Locked(func() {
			policy = s.policyNamed(name, target.Kind == attach.PermissionSet)
			if s.Touch(target); add {
				s.assumeTarget(target, nil)
				s.assumePolicy(policy)
			}
		})
		if err := s.edit(target, policy, boundary, add); err != nil {
			return fmt.Errorf("%s=%s: %w", next.Target, offline.OneLine(written), err)
		}
	}
	return nil
}

func (s *Account) edit(target attach.Target, policy attach.Policy, boundary, add bool) error {
	iam, sso, kind, held := s.Cloud.IAM, s.Cloud.SSO, simulatedKinds[target.Kind], string(policy)
	if policy.IsReference() {
		held = policy.Path() + policy.Name()
	}
	onPrincipal, onSet := iam.Detach, sso.Detach
	switch {
	case boundary:
		if onPrincipal, onSet = iam.SetBoundary, sso.SetBoundary; !add {
			held = ""
		}
	case add:
		onPrincipal, onSet = iam.Attach, sso.Attach
	}
	if target.Kind == attach.PermissionSet {
		return onSet(HandCaller, target.Name, held)
	}
	return onPrincipal(HandCaller, kind, target.Name, held)
}
