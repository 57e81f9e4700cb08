package sandbox

import (
	"cmp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/props"
)

var simulatedKinds = map[attach.Kind]awssim.Kind{
	attach.Role: awssim.Role, attach.User: awssim.User, attach.Group: awssim.Group, attach.PermissionSet: awssim.PermissionSetKind,
}

// TargetOf turns the simulator's name for a target into ours.
func TargetOf(kind awssim.Kind, name string) attach.Target {
	if kind == awssim.PermissionSetKind {
		return attach.Target{Kind: attach.PermissionSet, Name: name}
	}
	return attach.Target{Kind: attach.Kind(strings.ToLower(string(kind))), Name: name}
}

// TargetState is what a target holds. A customer managed reference is written as its path and name.
type TargetState struct {
	Policies []string `json:"policies"`
	Boundary string   `json:"boundary,omitempty"`

	// Target is spelled as AWS does.
	Target        attach.Target `json:"-"`
	Provisionings int           `json:"-"`
	// Accounts holds what each account of a permission set really has.
	Accounts map[string]awssim.Grants `json:"-"`
}

// State reads a target, of which a permission set may be given by name. It is called under the lock.
func (s *Account) State(target attach.Target) (*TargetState, bool) {
	if target.Kind != attach.PermissionSet {
		p, exists := s.Cloud.IAM.Get(simulatedKinds[target.Kind], target.Name)
		return &TargetState{Policies: append([]string{}, p.Policies...), Boundary: p.Boundary, Target: TargetOf(p.Kind, p.Name)}, exists
	}
	set, exists := s.Cloud.SSO.Get(target.Name)
	if exists {
		s.SetNames[set.ARN] = set.Name
	}
	return &TargetState{append([]string{}, set.Policies...), set.Boundary, TargetOf(awssim.PermissionSetKind, set.ARN), set.Provisionings, set.Accounts}, exists
}

// Label spells a target as the command line does. It is called under the lock.
func (s *Account) Label(target attach.Target) string {
	if state, exists := s.State(target); exists {
		target = state.Target
	}
	return string(target.Kind) + "/" + cmp.Or(s.SetNames[target.Name], target.Name)
}

// Touch puts a target in the step's outcome. It is called under the lock.
func (s *Account) Touch(target attach.Target) {
	s.Touched[s.Label(target)] = target
}

// Snapshot reads every principal, and every permission set seen so far, by label.
func (s *Account) Snapshot() map[string]*TargetState {
	s.mu.Lock()
	defer s.mu.Unlock()
	var targets []attach.Target
	for _, p := range s.Cloud.IAM.Principals() {
		targets = append(targets, TargetOf(p.Kind, p.Name))
	}
	for arn := range s.SetNames {
		targets = append(targets, TargetOf(awssim.PermissionSetKind, arn))
	}
	states := map[string]*TargetState{}
	for _, target := range targets {
		if state, exists := s.State(target); exists {
			states[s.Label(target)] = state
		}
	}
	return states
}

// MadeBy is what a native resource has made: a principal's name, or the ARN of a permission set or a policy.
func MadeBy(r stacksim.Resource) string {
	return cmp.Or(offline.Text(r.Attributes[props.PermissionSetArn]), r.PhysicalID)
}

// Lags reports whether some account of a permission set has other policies than the set.
func (t *TargetState) Lags() bool {
	for _, grants := range t.Accounts {
		if grants.Boundary != t.Boundary || !slices.Equal(grants.Policies, t.Policies) {
			return true
		}
	}
	return false
}

func (t *TargetState) String() string {
	if t == nil {
		return "does not exist"
	}
	var names []string
	for _, policy := range t.Policies {
		names = append(names, offline.ShortPolicy(policy))
	}
	slices.Sort(names)
	list := cmp.Or(strings.Join(names, ", "), "no policies")
	if t.Boundary != "" {
		list += "; boundary " + offline.ShortPolicy(t.Boundary)
	}
	return list
}
