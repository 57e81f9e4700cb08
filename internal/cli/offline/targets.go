package offline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// handCaller is who the simulator sees making a change by hand.
const handCaller = "hand"

var simulatedKinds = map[attach.Kind]awssim.Kind{
	attach.Role: awssim.Role, attach.User: awssim.User, attach.Group: awssim.Group, attach.PermissionSet: awssim.PermissionSetKind,
}

func targetOf(kind awssim.Kind, name string) attach.Target {
	if kind == awssim.PermissionSetKind {
		return attach.Target{Kind: attach.PermissionSet, Name: name}
	}
	return attach.Target{Kind: attach.Kind(strings.ToLower(string(kind))), Name: name}
}

// targetState is what a target holds. A customer managed reference is written as its path and name.
type targetState struct {
	Policies []string `json:"policies"`
	Boundary string   `json:"boundary,omitempty"`

	// target is spelled as AWS does.
	target        attach.Target
	provisionings int
	// accounts holds what each account of a permission set really has.
	accounts map[string]awssim.Grants
}

// state reads a target, of which a permission set may be given by name. It is called under the lock.
func (s *simulation) state(target attach.Target) (*targetState, bool) {
	if target.Kind != attach.PermissionSet {
		p, exists := s.Cloud.IAM.Get(simulatedKinds[target.Kind], target.Name)
		return &targetState{Policies: append([]string{}, p.Policies...), Boundary: p.Boundary, target: targetOf(p.Kind, p.Name)}, exists
	}
	set, exists := s.Cloud.SSO.Get(target.Name)
	if exists {
		s.setNames[set.ARN] = set.Name
	}
	return &targetState{append([]string{}, set.Policies...), set.Boundary, targetOf(awssim.PermissionSetKind, set.ARN), set.Provisionings, set.Accounts}, exists
}

// label spells a target as the command line does. It is called under the lock.
func (s *simulation) label(target attach.Target) string {
	if state, exists := s.state(target); exists {
		target = state.target
	}
	return string(target.Kind) + "/" + cmp.Or(s.setNames[target.Name], target.Name)
}

// touch puts a target in the step's outcome. It is called under the lock.
func (s *simulation) touch(target attach.Target) {
	s.touched[s.label(target)] = target
}

// snapshot reads every principal, and every permission set seen so far, by label.
func (s *simulation) snapshot() map[string]*targetState {
	s.mu.Lock()
	defer s.mu.Unlock()
	var targets []attach.Target
	for _, p := range s.Cloud.IAM.Principals() {
		targets = append(targets, targetOf(p.Kind, p.Name))
	}
	for arn := range s.setNames {
		targets = append(targets, targetOf(awssim.PermissionSetKind, arn))
	}
	states := map[string]*targetState{}
	for _, target := range targets {
		if state, exists := s.state(target); exists {
			states[s.label(target)] = state
		}
	}
	return states
}

// compare gives the outcome for each target that the step touched, made or deleted.
func (s *simulation) compare(before, after map[string]*targetState) (outcomes []targetOutcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, label := range slices.Sorted(maps.Keys(all)) {
		outcome := targetOutcome{Target: label, Before: before[label], After: after[label]}
		target, touched := s.touched[label]
		if !touched && outcome.Before != nil && outcome.After != nil {
			continue
		}
		if touched && outcome.Before == nil && s.assumed.targets[nameKey(target.Kind, target.Name)] {
			outcome.Before = &targetState{Policies: []string{}}
		}
		if outcome.After != nil {
			outcome.Provisionings = outcome.After.provisionings - cmp.Or(outcome.Before, &targetState{}).provisionings
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

// locate takes a name that no target has for a logical id, if a stack has it.
func (s *simulation) locate(target attach.Target) (attach.Target, error) {
	var exists bool
	s.locked(func() { _, exists = s.state(target) })
	var found []attach.Target
	for _, stack := range s.Engine.Stacks() {
		r := stack.Resources[target.Name]
		if principal, ok := principalTypeOf(r.Type); ok && principal.kind == target.Kind {
			found = append(found, attach.Target{Kind: target.Kind, Name: r.PhysicalID})
		} else if r.Type == nativeSet && target.Kind == attach.PermissionSet {
			found = append(found, attach.Target{Kind: target.Kind, Name: text(r.Attributes["PermissionSetArn"])})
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

func (s *simulation) changeByHand(next *step) error {
	target, err := s.locate(next.target)
	if err != nil {
		return err
	}
	for _, written := range next.policies {
		name, boundary := strings.CutPrefix(written, boundaryPrefix)
		var policy attach.Policy
		s.locked(func() {
			policy = s.policyNamed(name, target.Kind == attach.PermissionSet)
			if s.touch(target); next.action == attachAction {
				s.assumeTarget(target, nil)
				s.assumePolicy(policy)
			}
		})
		if err := s.edit(target, policy, boundary, next.action == attachAction); err != nil {
			return fmt.Errorf("--%s %s=%s: %w", next.action, next.target, oneLine(written), err)
		}
	}
	return nil
}

func (s *simulation) edit(target attach.Target, policy attach.Policy, boundary, add bool) error {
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
		return onSet(handCaller, target.Name, held)
	}
	return onPrincipal(handCaller, kind, target.Name, held)
}

func (n *narration) expect(next *step, report *stepReport) error {
	target, err := n.locate(next.target)
	if err != nil {
		return err
	}
	var (
		state  *targetState
		exists bool
		label  string
	)
	n.locked(func() {
		label = n.label(target)
		if state, exists = n.state(target); !exists {
			state = nil
		}
	})
	report.Targets = []targetOutcome{{Target: label, Before: state, After: state}}
	switch {
	case next.action == expectGoneAction && exists:
		return fmt.Errorf("%s was expected to be gone, but it exists", label)
	case next.action == expectGoneAction:
		n.out.line(green, "As expected, %s is gone.", label)
	case !exists:
		return fmt.Errorf("%s was expected, but it does not exist", label)
	case !state.holdsJust(next.policies):
		return fmt.Errorf("%s was expected to have %s, but it has %s", label, cmp.Or(oneLine(strings.Join(next.policies, ", ")), "no policies"), state)
	default:
		n.out.line(green, "As expected, %s has %s.", label, state)
	}
	return nil
}

// holdsJust reports whether the written policies and the held ones name each other, none left over.
func (t *targetState) holdsJust(written []string) bool {
	held := slices.Clone(t.Policies)
	if t.Boundary != "" {
		held = append(held, boundaryPrefix+t.Boundary)
	}
	for _, want := range sortedSet(written) {
		want, wantBoundary := strings.CutPrefix(want, boundaryPrefix)
		i := slices.IndexFunc(held, func(have string) bool {
			have, isBoundary := strings.CutPrefix(strings.ToLower(have), boundaryPrefix)
			want := strings.ToLower(want)
			return isBoundary == wantBoundary && (have == want || strings.HasSuffix(have, "/"+strings.TrimPrefix(want, "/")))
		})
		if i < 0 {
			return false
		}
		held = slices.Delete(held, i, i+1)
	}
	return len(held) == 0
}
