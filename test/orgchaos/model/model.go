// Package model judges assignments, and the policies beside them, from the outside. It sees what
// CloudFormation sends and hears, who invokes the function, where each account is, and each true
// change in AWS. It never reads the table, and shares no code with the function.
//
// Where the contract leaves an outcome to the order of concurrent work, it takes either.
// Each thing that it lets pass beyond that has a comment that begins with "Excused".
package model

import (
	"slices"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	events "github.com/policylatch/policylatch/test/chaos/model"
)

// Model follows one organisation. It is safe for concurrent use.
type Model struct {
	cloud  *awssim.Cloud
	events *events.Model
	Settings
	stale time.Duration
	began time.Time

	mu         sync.Mutex
	claims     []*claim
	states     map[Grant]*state
	places     map[string][]place
	principals map[string]*principal
	callers    map[string]*caller
	// orphaned is when each stack was deleted that kept its resources.
	orphaned  map[string]time.Time
	lostRoles []lostRole
	work      []work
	// rested is the time of the last Rest, and followed the start of the pass that came before it.
	rested, followed time.Time
}

// Settings are what the model is told of the provider and of AWS.
type Settings struct {
	// Meaning tells what a resource's properties declare.
	Meaning func(properties map[string]any) Declaration
	Allowed Allowed
	// Skipped accounts need not take a provisioning.
	Skipped []string
	// Storm is AWS at its worst.
	Storm awssim.Behaviour
	// Changed is when the stack with that id last had an event.
	Changed func(stack string) time.Time
	// Note adds a line to the story.
	Note func(format string, args ...any)
}

// New starts to follow a cloud. The other model must follow its stacks, and is told of violations.
func New(cloud *awssim.Cloud, stacks *events.Model, settings Settings) *Model {
	m := &Model{
		// A URL tells when its event was sent only to the second.
		cloud: cloud, events: stacks, Settings: settings, stale: settings.Storm.StaleFor + time.Second,
		states: map[Grant]*state{}, places: map[string][]place{}, principals: map[string]*principal{}, callers: map[string]*caller{},
		orphaned: map[string]time.Time{}, began: time.Now(),
	}
	cloud.SSO.ObserveAssignments(func(c awssim.AssignmentChange) { m.changed(grantOf(c.Assignment), c.Added, c.Caller) })
	cloud.SSO.ObserveRoles(m.roleChanged)
	cloud.Observe(func(c awssim.Change) {
		m.changed(Grant{Kind: map[bool]Kind{false: Policy, true: Boundary}[c.Boundary], Target: c.Target, Item: c.Policy}, c.Added, c.Caller)
	})
	return m
}

// enter does some work with the claims as they are now. A call to the cloud can tell
// the model of a change, so the work must make none that looks at Identity Center.
func (m *Model) enter(work func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readClaims()
	work()
}

func (m *Model) violate(rule, format string, args ...any) { m.events.Report(rule, format, args...) }

// origin says by whose doing a grant exists.
type origin int

const (
	ours origin = iota
	foreign
	// either is for a grant whose origin the function cannot know.
	either
)

// state is what is known of one grant.
type state struct {
	exists bool
	origin origin
	// unclaimed is the last rest at which no resource declared it.
	unclaimed time.Time
	// broken is when somebody else took it away, unless it has come back since. touched is the last such time.
	broken, touched time.Time
	// removed says that the function has deleted it since the last rest, although it was not ours.
	removed bool
	// stayed says that AWS would not delete it.
	stayed bool
}

func (m *Model) state(g Grant) *state {
	if m.states[g] == nil {
		m.states[g] = &state{}
	}
	return m.states[g]
}

func those[T any](items []T, match func(T) bool) (matching []T) {
	for _, item := range items {
		if match(item) {
			matching = append(matching, item)
		}
	}
	return matching
}

func some[T any](items []T, match func(T) bool) bool { return slices.ContainsFunc(items, match) }

func all[T any](items []T, match func(T) bool) bool {
	return !some(items, func(item T) bool { return !match(item) })
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
