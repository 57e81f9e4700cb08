package model

import (
	"time"
)

// changed judges a change by the function, and notes one by anybody else.
func (m *Model) changed(g Grant, added bool, name string) {
	m.enter(func() {
		if g.Kind == Assignment {
			m.Note("CHANGE %s %s, by %s", m.Spell(g), map[bool]string{true: "comes", false: "goes"}[added], name)
		}
		switch s, by := m.state(g), m.callerOf(name); {
		case by == nil && added:
			m.addedByHand(g, s)
		case by == nil:
			m.removedByHand(g, s)
		case added:
			m.checkGrant(g, s, by)
		default:
			m.checkRemoval(g, s, by)
		}
		s := m.state(g)
		if s.exists = added; added {
			s.broken = time.Time{}
		}
		if m.Storm.StaleFor > 0 && (m.Storm.PageSize > 0 || m.Storm.ShortPages) {
			m.shiftPages(g, name)
		}
	})
}

// shiftPages is for a list of several pages, whose ages may differ. Excused: a change within the
// last minute can make it skip another assignment of that set and account, which is then taken for absent.
func (m *Model) shiftPages(changed Grant, by string) {
	for g, s := range m.states {
		if g.Kind == Assignment && g != changed && g.Target == changed.Target && g.Account == changed.Account && s.origin == foreign &&
			(m.callerOf(by) != nil || !m.state(changed).exists) {
			s.origin = either
		}
	}
}

// addedByHand is called only at rest, out of reach of stale reads.
func (m *Model) addedByHand(g Grant, s *state) {
	// Excused: AWS does not say who made an assignment. So one that a person makes again,
	// while a rule declares it or after AWS would not delete it, may be taken for ours.
	if s.origin = foreign; len(m.tenure(g)) > 0 || s.stayed || m.wasOutOfReach(g.Account, time.Time{}) {
		s.origin = either
	}
}

func (m *Model) removedByHand(g Grant, s *state) {
	s.broken, s.touched = time.Now(), time.Now()
	// Excused: for a minute a list can still show it, and a claim that then makes it takes it for somebody
	// else's. An assignment of ours is not excused, since the answer to its delete tells the truth.
	if s.origin != ours || g.Kind != Assignment {
		s.origin = either
	}
}

// checkGrant allows what a claim declares, what a pass may serve or repair, and what a rollback puts back.
func (m *Model) checkGrant(g Grant, s *state, by *caller) {
	// A rule that goes leaves a create running if another rule wants the assignment.
	inherited := g.Kind == Assignment && some(m.tenure(g), func(other *claim) bool { return other.Standing })
	declared := some(m.claims, func(c *claim) bool {
		switch {
		case !c.names(g):
			return false
		case !c.Standing && by.pass:
			amended := some(m.of(c), func(later *claim) bool { return later.ID == c.ID && later.Standing })
			return m.passMayGrant(c, g, s, by) && (amended || inherited)
		case !c.Standing:
			// Excused: it also leaves one running for an assignment that was somebody else's,
			// and so makes that again if a person deletes it in the meantime.
			return g.Kind == Assignment && by.serves(c.Exchange) && (inherited || s.origin == either && s.touched.After(c.Sent.Add(-m.stale)))
		case g.Kind != Assignment && (c.Sent.After(m.rested) && (c.ID == "" || !by.pass) || c.AutoRepair && !by.pass):
			// Whoever has a target's lock serves all who wait for it.
			return true
		case by.pass:
			return m.passMayGrant(c, g, s, by)
		}
		return by.serves(c.Exchange) && m.mayCover(c, g, c.Sent) && m.mayAllow(g, c.Sent)
	})
	// Excused: if a person deletes it as Exclusive does, and a reply is lost, the rollback cannot tell who did.
	inDoubt := g.Kind == Assignment && s.origin == either && s.touched.After(m.rested)
	// A pass finishes a rollback that has run out of time.
	putBack := (s.removed || inDoubt) && m.mayBePutBack(g) && (!by.pass || some(m.removers(g), func(c *claim) bool { return c.RolledBack || !c.Wanted }))
	switch {
	case !declared && !putBack && by.pass:
		m.violate("undeclared grant by a pass", "%s was made, and no resource at rest in its stack asks a pass for it", m.Spell(g))
	case !declared && !putBack:
		m.violate("undeclared grant", "%s was made, and no allowed resource in flight declares it", m.Spell(g))
	case !s.removed && s.touched.Before(m.rested) && s.origin != either:
		s.origin = ours
	}
}

// passMayGrant reports whether the claim was held by its stack when the pass began, and asks it for the grant.
func (m *Model) passMayGrant(c *claim, g Grant, s *state, by *caller) bool {
	// A pass does not undo a deletion by hand, unless it is asked to, or the account has just come.
	came := c.follows() && (s.broken.IsZero() || m.moved(g.Account, m.followed))
	return m.heldSince(c, by.began) && m.mayCover(c, g, by.began) && m.mayAllow(g, by.began) && (came || c.AutoRepair)
}

func (m *Model) checkRemoval(g Grant, s *state, by *caller) {
	if holding := m.holding(g); len(holding) > 0 {
		m.violate("dropped", "%s was taken away, and the %s wants it", m.Spell(g), holding[0])
	}
	if s.origin == ours {
		return
	}
	removers := those(m.removers(g), func(c *claim) bool { return by.serves(c.Exchange) })
	if s.origin == foreign && !s.removed && len(removers) == 0 && !m.adopted(g) && !m.overruled(g) && !m.intercepted(g) {
		m.violate("foreign grant removed", "%s was there before, and nothing adopted or excluded it", m.Spell(g))
	}
	for _, c := range removers {
		if len(m.tenure(g)) > 0 || s.removed {
			continue
		}
		if c.removals++; c.MaxRemovals != nil && c.removals > *c.MaxRemovals {
			m.violate("too many removals", "the %s deleted %d, and MaxRemovals is %d", c, c.removals, *c.MaxRemovals)
		}
	}
	s.removed = true
}

// intercepted reports whether a claim may have come between an exclusive rule's decision
// and its call. The assignment then counts as deleted by the one, and made again by the other.
func (m *Model) intercepted(g Grant) bool {
	return some(m.removers(g), func(remover *claim) bool {
		return some(m.tenure(g), func(c *claim) bool {
			return (remover.ID == "" || c.Sent.Before(remover.Heard) || m.moved(g.Account, remover.Sent)) &&
				(c.ID == "" || c.Heard.After(remover.Sent) || m.moved(g.Account, m.followed))
		})
	})
}

// takenBack reports whether the claim must leave no trace in the grant's account. Excused: an account that
// leaves a rule during its deploy is revoked as by a Delete, and a rollback that follows does not undo that.
func (m *Model) takenBack(c *claim, g Grant) bool {
	return c.RolledBack && !m.moved(g.Account, c.Sent)
}

// adopted reports whether a claim's end may take the grant, which was there before it.
func (m *Model) adopted(g Grant) bool {
	tenure := m.tenure(g)
	keeps := func(keeper, adopter *claim) bool {
		overlap := (keeper.Dropped.IsZero() || adopter.Heard.Before(keeper.Dropped)) && (adopter.Dropped.IsZero() || keeper.Heard.Before(adopter.Dropped))
		return overlap && adopter.Committed && !m.moved(g.Account, m.state(g).unclaimed) &&
			all(m.of(keeper), func(c *claim) bool { return c.IfAlreadyAttached != "Adopt" && c.Committed })
	}
	return some(tenure, func(c *claim) bool {
		return c.IfAlreadyAttached == "Adopt" && !m.takenBack(c, g) && !some(tenure, func(keeper *claim) bool { return keeps(keeper, c) })
	})
}

// overruled reports whether the grant's last claim may have ended under an exclusive rule, which outranks Keep.
func (m *Model) overruled(g Grant) bool {
	ended := some(m.tenure(g), func(c *claim) bool {
		return c.Dropped.After(m.rested) && !m.takenBack(c, g) || m.moved(g.Account, m.followed)
	})
	return ended && some(m.claims, func(c *claim) bool {
		return c.over.IsZero() && m.mayExclude(c, g) && m.mayCover(c, g, m.served(c))
	})
}
