package model

import (
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// Rest checks the whole account. No event may be waiting or running, every stack
// must be in a stable state, and every abandoned resource must have been deleted.
func (m *Model) Rest() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.known() {
		m.checkAtRest(a, m.state(a))
	}
	for _, principal := range m.cloud.IAM.Principals() {
		m.checkBoundaryAtRest(m.firstKnownAs(Target{principal.Kind, principal.Name}))
	}
	for _, target := range m.sets() {
		m.checkBoundaryAtRest(target)
		m.checkAccounts(target)
	}
	for _, c := range m.claims {
		c.gone, c.yielded = !c.wanted(), nil
	}
	m.rested = time.Now()
}

func (m *Model) checkAtRest(a Attachment, s *state) {
	attached, wanting := m.attached(a), those(s.tenure, (*claim).wanted)
	defer func() { s.removed = false }()
	if len(wanting) > 0 {
		if !attached && s.removed && m.beyondReturn(grant{a, false}) {
			s.broken = time.Now()
		}
		if !attached && s.broken.IsZero() {
			m.violate("dropped", "%s is missing, and the %s wants it", a, wanting[0])
		}
		if s.origin == foreign && (s.removed || m.intercepted(a, s)) {
			s.origin = maybeForeign
		}
		return
	}
	switch {
	case attached && s.origin == notForeign:
		m.violate("leaked", "%s is attached, and no resource declares it", a)
	case s.origin != foreign:
	case attached && m.mustGo(a, s):
		m.violate("leaked", "%s is still attached after every resource that adopted it has gone", a)
	case attached && m.mustBeForced(a, s):
		m.violate("not forced", "%s is still attached after the last ForceDetach has gone", a)
	case !attached && !m.beyondReturn(grant{a, false}) && !m.forced(a, nil) && !m.adopted(a, s) && !m.excluded(a, s, func(c *claim) bool { return c.fate != rolledBack }):
		m.violate("not put back", "%s was there before, and no deploy that stood removed it", a)
	}
	s.tenure, s.broken, s.origin = nil, time.Time{}, notForeign
	if attached {
		s.origin = foreign
	}
}

// mustGo reports whether nothing but adopters claimed the attachment, or it was struck from
// the only list that did, and no rollback had a say.
func (m *Model) mustGo(a Attachment, s *state) bool {
	adopted := all(s.tenure, func(c *claim) bool { return c.adopts(a) && c.fate == committed })
	struck := len(s.tenure) == 1 && m.renamed.Before(m.rested) && some(s.tenure, func(c *claim) bool {
		next := c.successor
		return next != nil && next.strikes(c, a) && (c.Purpose == Principals || c.reaches(a)) && !m.predates(c, a.Target) && !c.hurried() &&
			next.wanted() && next.successor == nil && all(m.of(c.owner), func(other *claim) bool { return other.fate == committed })
	})
	return len(s.tenure) > 0 && (adopted || struck) && !some(m.recent(), func(c *claim) bool { return c.reaches(a) && c.fate != committed })
}

// mustBeForced reports whether the principal's own ForceDetach resources have all gone since
// the last rest, in deploys that stood. One for an earlier principal of its name has no say.
func (m *Model) mustBeForced(a Attachment, s *state) bool {
	forces := those(m.claims, func(c *claim) bool {
		return c.Purpose == ForceDetach && c.covers(a.Target) && !m.predates(c, a.Target) && (c.wanted() || c.dropped.After(m.rested))
	})
	undisturbed := m.retagged.Before(m.rested) && !some(m.recent(), func(c *claim) bool { return c.fate != committed || m.haunted(c, a) })
	return len(forces) > 0 && len(s.tenure) == 0 && m.removable(a) && undisturbed &&
		all(forces, func(c *claim) bool { return c.fate == committed && !c.wanted() })
}

func (m *Model) sets() []Target {
	var sets []Target
	for _, c := range m.claims {
		if len(c.Targets) == 1 && c.Targets[0].Kind == awssim.PermissionSetKind && !slices.Contains(sets, c.Targets[0]) {
			sets = append(sets, c.Targets[0])
		}
	}
	return sets
}

func (m *Model) checkAccounts(target Target) {
	set, _ := m.cloud.SSO.Get(target.Name)
	for account, grants := range set.Accounts {
		for _, policy := range grants.Policies {
			if account != m.limits.SkippedAccount && !slices.Contains(set.Policies, policy) && m.keptInSilence(Attachment{target, policy}) {
				m.violate("not provisioned", "%s has lost %s, and no answer said that its accounts have not", set.Name, policy)
			}
		}
		if !m.unprovisioned[target] && account != m.limits.SkippedAccount && (grants.Boundary != set.Boundary || !slices.Equal(grants.Policies, set.Policies)) {
			m.violate("not provisioned", "%s holds %v, and one of its accounts %v", set.Name, set.Grants, grants)
			return
		}
	}
}

// keptInSilence reports whether the function took the attachment from a set, and did not say that
// the accounts keep it. An event with little time may be over before the removal is.
func (m *Model) keptInSilence(a Attachment) bool {
	hurried := slices.ContainsFunc(m.exchanges, func(x *stacksim.Exchange) bool {
		return x.Sent.After(m.rested) && ServiceTimeout(x) < enoughForAnyWork
	})
	return m.taken[grant{a, false}].After(m.rested) && !m.unprovisionable[a.Target] && !hurried &&
		!m.said(func(reason string) bool {
			return strings.Contains(reason, "may still have") && mentions(reason, a.Policy)
		})
}

// Unprovisionable excuses a permission set's accounts for lagging behind it, until Provisioned.
func (m *Model) Unprovisionable(set Target) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unprovisioned[set], m.unprovisionable[set] = true, true
}

// Provisioned notes that somebody has brought a permission set's accounts up to date.
func (m *Model) Provisioned(set Target) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unprovisionable[set] = false
	m.unprovisioned[set] = some(m.claims, func(c *claim) bool { return c.NoProvision && c.wanted() && c.covers(set) })
}

// Bounded reports whether a live resource claims the target's boundary.
func (m *Model) Bounded(target Target) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.boundaries(target, (*claim).wanted)) > 0
}
