package model

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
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
	case !attached && !m.beyondReturn(grant{a, false}) && !m.forced(a, nil) && !m.adopted(a, s) && !m.excluded(a, s, func(c *claim) bool { return c.fate != rolledBack }):
		m.violate("not put back", "%s was there before, and no deploy that stood removed it", a)
	}
	s.tenure, s.broken, s.origin = nil, time.Time{}, notForeign
	if attached {
		s.origin = foreign
	}
}

// mustGo reports whether nothing but adopters claimed the attachment, and no rollback had a say.
func (m *Model) mustGo(a Attachment, s *state) bool {
	return len(s.tenure) > 0 && all(s.tenure, func(c *claim) bool { return c.adopts(a) && c.fate == committed }) &&
		!some(m.recent(), func(c *claim) bool { return c.reaches(a) && c.fate != committed })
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
		if !m.unprovisioned[target] && account != m.limits.SkippedAccount && (grants.Boundary != set.Boundary || !slices.Equal(grants.Policies, set.Policies)) {
			m.violate("not provisioned", "%s holds %v, and one of its accounts %v", set.Name, set.Grants, grants)
			return
		}
	}
}

// Unprovisionable excuses a permission set's accounts for lagging behind it, until Provisioned.
func (m *Model) Unprovisionable(set Target) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unprovisioned[set] = true
}

// Provisioned notes that somebody has brought a permission set's accounts up to date.
func (m *Model) Provisioned(set Target) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unprovisioned[set] = some(m.claims, func(c *claim) bool { return c.NoProvision && c.wanted() && c.covers(set) })
}

// Bounded reports whether a live resource claims the target's boundary.
func (m *Model) Bounded(target Target) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.boundaries(target, (*claim).wanted)) > 0
}
