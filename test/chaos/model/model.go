// Package model judges a simulated run from the outside. It sees what
// CloudFormation sends and hears, and each true change in AWS. It never reads
// the table, and shares no code with the function.
//
// Where the rules leave an outcome to the order of concurrent events, it takes
// either, and learns the outcome when everything has come to rest.
package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// StaleBound is how old a read may be, by the guarantee.
const StaleBound = time.Minute

// Violation is a broken rule.
type Violation struct {
	Time time.Time
	// Rule is a short name, the same for all violations of one kind.
	Rule   string
	Detail string
}

func (v Violation) String() string {
	return fmt.Sprintf("%s %s: %s", v.Time.UTC().Format("15:04:05.000"), v.Rule, v.Detail)
}

// Model follows one account. It is safe for concurrent use.
type Model struct {
	cloud   *awssim.Cloud
	meaning func(properties map[string]any) Declaration
	limits  Limits
	// stuck is set by ProvisioningsStick.
	stuck bool

	mu        sync.Mutex
	exchanges []*stacksim.Exchange
	claims    []*claim
	states    map[Attachment]*state
	// foreignBoundaries is what each target has when no claim sets its boundary.
	foreignBoundaries map[Target]string
	// fallbacks is the boundaries that a target may be left with, if one of ours has had to stay on.
	fallbacks map[Target][]string
	// taken is when the function last took each policy, or boundary, from a target.
	taken map[grant]time.Time
	// unprovisioned is the permission sets whose accounts may lag behind them.
	unprovisioned map[Target]bool
	// unprovisionable is those of them for which AWS is to blame.
	unprovisionable map[Target]bool
	// remade, names, renamed, retagged and retired are what people and AWS have done.
	remade            map[Target]remaking
	names             map[Target]string
	renamed, retagged time.Time
	retired           map[string]bool

	rested     time.Time
	violations []Violation
}

// origin says whether an attachment is there by somebody else's doing.
type origin int

const (
	notForeign origin = iota
	foreign
	maybeForeign
)

// state is what is known of one attachment.
type state struct {
	origin origin
	// tenure is the claims that have named it since it was last at rest without one.
	tenure []*claim
	// broken is when a person or a ForceDetach took it from under a claim, unless it has come back since.
	broken time.Time
	// mended is when it was last attached again after that.
	mended time.Time
	// removed says that the function has detached it since the last rest.
	removed bool
}

// New starts to follow a cloud. meaning tells what a resource's properties declare.
func New(cloud *awssim.Cloud, meaning func(properties map[string]any) Declaration) *Model {
	m := &Model{
		cloud: cloud, meaning: meaning, rested: time.Now(), limits: noLimits(),
		remade: map[Target]remaking{}, names: map[Target]string{}, retired: map[string]bool{},
		states: map[Attachment]*state{}, foreignBoundaries: map[Target]string{}, unprovisioned: map[Target]bool{},
		taken: map[grant]time.Time{}, fallbacks: map[Target][]string{}, unprovisionable: map[Target]bool{},
	}
	cloud.Observe(m.changed)
	return m
}

// Violations returns what has been found so far, oldest first.
func (m *Model) Violations() []Violation {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.violations)
}

// Report adds a violation that the caller found.
func (m *Model) Report(rule, format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.violate(rule, format, args...)
}

func (m *Model) violate(rule, format string, args ...any) {
	m.violations = append(m.violations, Violation{time.Now(), rule, fmt.Sprintf(format, args...)})
}

func (m *Model) state(a Attachment) *state {
	if m.states[a] == nil {
		m.states[a] = &state{}
	}
	return m.states[a]
}

func (m *Model) known() []Attachment {
	return slices.SortedFunc(maps.Keys(m.states), func(a, b Attachment) int {
		return cmp.Or(cmp.Compare(a.Target.Name, b.Target.Name), cmp.Compare(a.Policy, b.Policy))
	})
}

// grants is what a target truly has.
func (m *Model) grants(target Target) awssim.Grants {
	if target.Kind == awssim.PermissionSetKind {
		set, _ := m.cloud.SSO.Get(target.Name)
		return set.Grants
	}
	principal, _ := m.cloud.IAM.Get(target.Kind, m.nameOf(target))
	return awssim.Grants{Policies: principal.Policies, Boundary: principal.Boundary}
}

func (m *Model) attached(a Attachment) bool {
	return slices.Contains(m.grants(a.Target).Policies, a.Policy)
}

func those(claims []*claim, match func(*claim) bool) []*claim {
	var matching []*claim
	for _, c := range claims {
		if match(c) {
			matching = append(matching, c)
		}
	}
	return matching
}

func some(claims []*claim, match func(*claim) bool) bool { return slices.ContainsFunc(claims, match) }

func all(claims []*claim, match func(*claim) bool) bool {
	return !some(claims, func(c *claim) bool { return !match(c) })
}
