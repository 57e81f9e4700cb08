package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// Rest checks the whole organisation. Nothing may be running, every stack must be stable, and every
// abandoned resource deleted. One pass, with no faults, must have begun at the given time, out of
// reach of stale reads. told is all that the function has answered since the last rest, and its history.
func (m *Model) Rest(pass time.Time, told func() string) {
	var sets []awssim.PermissionSet
	for _, listed := range m.cloud.SSO.PermissionSets() {
		set, _ := m.cloud.SSO.Get(listed.ARN)
		sets = append(sets, set)
	}
	m.enter(func() {
		m.checkPass(pass)
		for _, c := range m.claims {
			for _, g := range m.grants(c) {
				m.state(g)
			}
		}
		for _, set := range sets {
			m.checkRoles(set)
		}
		var unclaimed []*state
		for _, g := range m.known() {
			s := m.state(g)
			// A rule that names an account does not follow it, so it keeps what it has in one that closes.
			if declaring := those(m.claims, func(c *claim) bool {
				return c.Wanted && c.names(g) && (m.mayCover(c, g, pass) || !c.follows() && m.mayCover(c, g, c.Since))
			}); len(declaring) > 0 {
				m.checkDeclared(g, s, declaring, pass)
				s.stayed = s.stayed || s.exists && m.mayStay(g) && m.mentions(told(), g)
			} else {
				m.checkUndeclared(g, s, told)
				unclaimed = append(unclaimed, s)
			}
			s.removed = false
		}
		m.checkLostRoles()
		m.checkExclusion()
		m.rested, m.followed = time.Now(), pass
		for _, s := range unclaimed {
			s.unclaimed = m.rested
		}
		for _, c := range m.claims {
			if !c.Wanted && c.over.IsZero() {
				c.over = m.rested
			}
		}
	})
	m.events.EventsAtRest()
}

func (m *Model) known() []Grant {
	return slices.SortedFunc(maps.Keys(m.states), func(a, b Grant) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Item, b.Item))
	})
}

// checkPass checks that the last pass failed if, and only if, it had something to grant that it could not.
func (m *Model) checkPass(began time.Time) {
	lacking := func(broken bool) bool {
		return some(m.claims, func(c *claim) bool {
			return c.Wanted && (c.follows() || c.AutoRepair) && some(m.grants(c), func(g Grant) bool {
				s := m.state(g)
				return m.mustCover(c, g, began) && (!m.alive(g) || !m.mustAllow(g, began)) && (broken || !s.exists && s.broken.IsZero() && c.follows())
			})
		})
	}
	for _, by := range m.callers {
		switch {
		case !by.pass || by.began.Before(began):
		case !by.succeeded() && !lacking(true):
			m.violate("failure without cause", "of a pass that nothing hindered")
		case by.succeeded() && lacking(false):
			m.violate("silent pass", "a pass could not grant all that it should, and counted as good")
		}
	}
}

func (m *Model) checkDeclared(g Grant, s *state, declaring []*claim, pass time.Time) {
	serving := those(declaring, func(c *claim) bool { return m.mustCover(c, g, pass) && (c.follows() || m.mustCover(c, g, c.Since)) })
	switch {
	case s.exists || len(serving) == 0 || !m.alive(g) || !m.mustAllow(g, pass):
	case s.broken.IsZero():
		m.violate("missing", "%s is missing, and the %s wants it", m.Spell(g), serving[0])
	case some(serving, m.repairs):
		m.violate("not repaired", "%s is missing after a pass, and the %s has AutoRepair", m.Spell(g), those(serving, m.repairs)[0])
	}
	switch {
	case !s.removed && s.origin == foreign && m.intercepted(g) && m.mayGo(g):
		s.origin = either
	case !s.removed:
	case s.origin == foreign && !m.mayGo(g):
		// Every deploy that deleted it was rolled back, so it is somebody else's again.
	case m.mayBePutBack(g):
		s.origin = either
	default:
		s.origin = ours
	}
	if !s.exists && s.touched.Before(m.rested) {
		s.origin = ours
	}
}

// repairs reports whether the claim's resource surely has AutoRepair. A deploy with
// rollback disabled can leave it open which of a resource's options stand.
func (m *Model) repairs(c *claim) bool {
	return all(m.of(c), func(other *claim) bool { return !other.Wanted || other.AutoRepair })
}

// mayGo reports whether a deploy that stood may have deleted a grant that was not ours.
func (m *Model) mayGo(g Grant) bool {
	return m.adopted(g) || m.overruled(g) || some(m.removers(g), func(c *claim) bool { return !m.takenBack(c, g) })
}

func (m *Model) mayBePutBack(g Grant) bool {
	return some(m.removers(g), func(c *claim) bool { return !c.Committed })
}

func (m *Model) checkUndeclared(g Grant, s *state, told func() string) {
	made := s.origin == ours || s.removed && !m.mayBePutBack(g)
	switch {
	case s.exists && (made || m.mustGo(g, s)):
		if !s.stayed && (!m.mayStay(g) || !m.mentions(told(), g)) {
			m.violate("leaked", "%s exists, no resource declares it, and it was made or adopted by one", m.Spell(g))
		}
		s.stayed, s.origin = true, ours
	case s.exists:
		if s.origin = foreign; s.stayed || m.mayStay(g) {
			s.origin = either
		}
	case s.origin == foreign && s.removed && !m.mayGo(g) && (!m.mayNotReturn(g) || !m.mentions(told(), g)):
		m.violate("not put back", "%s was there before, and no deploy that stood removed it", m.Spell(g))
	default:
		s.origin = ours
	}
	s.broken = time.Time{}
}

// mustGo reports whether nothing but adopters claimed the grant, and no rollback had a say.
func (m *Model) mustGo(g Grant, s *state) bool {
	tenure := m.tenure(g)
	// A rollback returns a rule to the accounts that it had, so it adopts nothing in one that has joined since.
	adopted := func(c *claim) bool { return !c.restores() && m.mustCover(c, g, c.Sent) && m.mustAllow(g, c.Sent) }
	return s.origin == foreign && !s.removed && some(tenure, adopted) &&
		all(tenure, func(c *claim) bool { return c.IfAlreadyAttached == "Adopt" && c.Committed }) && !m.mayBePutBack(g)
}

// mayStay reports whether AWS may have refused to delete the assignment. Excused, if the function
// has said so: a closed account, a departed account or a deleted principal never blocks a Delete.
func (m *Model) mayStay(g Grant) bool {
	b := m.Storm
	return g.Kind == Assignment && (m.wasOutOfReach(g.Account, m.followed) && (b.ClosedRefusesDelete || b.DepartedRefusesDelete || b.FailedAssignments > 0) ||
		!m.alive(g) && (b.GonePrincipalRefusesDelete || b.FailedAssignments > 0))
}

// mayNotReturn reports whether AWS may have refused to make the assignment again. Excused, if the function has said so.
func (m *Model) mayNotReturn(g Grant) bool {
	return !m.alive(g) || m.wasOutOfReach(g.Account, m.followed) || m.Storm.FailedAssignments > 0
}

// Told is the reasons of all answers since the last rest. Call it from Rest's told.
func (m *Model) Told(exchanges []*stacksim.Exchange) string {
	var text strings.Builder
	for _, x := range exchanges {
		for _, answer := range x.Answers() {
			if answer.Time.After(m.rested) {
				text.WriteString(answer.Reason + "\n")
			}
		}
	}
	return text.String()
}
