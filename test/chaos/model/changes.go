package model

import (
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

const forceTag = "policylatch:force-detach"

// changed judges a change by the function, and notes one by anybody else.
func (m *Model) changed(change awssim.Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := Attachment{m.firstKnownAs(Target{change.Kind, change.Target}), change.Policy}
	// Lambda names a caller "function/request".
	ours := strings.Contains(change.Caller, "/")
	if ours {
		m.checkLimits(a, change.Boundary)
	}
	if ours && !change.Added {
		m.taken[grant{a, change.Boundary}] = change.Time
	}
	if change.Boundary {
		m.boundaryChanged(a, change.Added, ours)
		return
	}
	s := m.state(a)
	switch {
	case !ours:
		s.changedByHand(change.Added)
		if change.Added && m.foundMissing(a, s) {
			s.origin = maybeForeign
		}
		// Whether a claim on an earlier principal takes over what a person gives its namesake is left open.
		if change.Added && some(s.tenure, func(c *claim) bool { return c.wanted() && m.predates(c, a.Target) }) {
			s.origin = maybeForeign
		}
	case change.Added:
		m.checkGrant(a, s)
	default:
		m.checkRemoval(a, s)
		s.removed = true
	}
	if change.Added && !s.broken.IsZero() {
		s.broken, s.mended = time.Time{}, change.Time
	}
}

func (s *state) changedByHand(added bool) {
	switch claimed := some(s.tenure, (*claim).wanted); {
	case !claimed && added:
		s.origin = foreign
	case !claimed:
		s.origin = notForeign
	case !added:
		if s.broken = time.Now(); s.origin == foreign {
			s.origin = maybeForeign
		}
	}
}

// foundMissing reports whether the function knows that a claimed attachment is gone: its ForceDetach took it,
// or AWS has told it that there is nothing to detach. What a person attaches after that is known not to be the function's.
func (m *Model) foundMissing(a Attachment, s *state) bool {
	if s.broken.IsZero() {
		return false
	}
	return !m.taken[grant{a, false}].Before(s.broken) || slices.ContainsFunc(m.cloud.Calls(), func(call awssim.Call) bool {
		return call.Time.After(s.broken) && strings.HasPrefix(call.Operation, "Detach") && mentions(call.Resource, a.Policy) &&
			strings.HasPrefix(strings.ToLower(call.Resource), strings.ToLower(m.nameOf(a.Target))+" ")
	})
}

// checkGrant allows what a standing claim names, and what a rollback puts back.
func (m *Model) checkGrant(a Attachment, s *state) {
	naming := those(s.tenure, (*claim).standing)
	if !s.broken.IsZero() {
		// Only a deploy of a resource that declares it brings it back.
		naming = those(naming, func(c *claim) bool {
			return some(m.of(c.owner), func(event *claim) bool {
				return event.exchange.Sent.After(s.broken) || !event.exchange.Sent.Before(m.rested)
			})
		})
	}
	if len(naming) > 0 {
		return
	}
	if s.removed && s.origin != notForeign && some(m.recent(), func(c *claim) bool { return c.reaches(a) && c.fate != committed }) {
		return
	}
	if m.hauntedRemoval(a) {
		s.origin = maybeForeign
		return
	}
	m.violate("undeclared grant", "%s was attached, and no live or in-flight resource asked for it", a)
}

func (m *Model) checkRemoval(a Attachment, s *state) {
	wanting := those(s.tenure, (*claim).wanted)
	switch {
	case m.forced(a, wanting):
		if some(s.tenure, (*claim).standing) {
			s.broken = time.Now()
		}
	case len(wanting) > 0 && m.takesBackFromNamesake(a, wanting):
		s.broken = time.Now()
	case len(wanting) > 0:
		holding := those(wanting, func(c *claim) bool { return !slices.Contains(c.yielded, a) })
		if len(holding) > 0 && !m.yields(a, holding) {
			m.violate("dropped", "%s was detached, and the %s wants it", a, holding[0])
		}
		for _, c := range holding {
			c.yielded = append(c.yielded, a)
		}
	case s.origin != foreign || s.removed || m.intercepted(a, s):
	case m.excluded(a, s, (*claim).inFlight), m.adopted(a, s):
	case m.yieldsUnawares(a, s):
	default:
		m.violate("foreign policy removed", "%s was there before, and nothing adopted or excluded it", a)
	}
}

// recent is the claims sent since the last rest.
func (m *Model) recent() []*claim {
	return those(m.claims, func(c *claim) bool { return c.exchange.Sent.After(m.rested) })
}

// yields reports whether the attachment makes room, on a full target, for a newer claim of its only owner.
func (m *Model) yields(a Attachment, wanting []*claim) bool {
	newest := wanting[len(wanting)-1]
	if !all(wanting, func(c *claim) bool { return c.owner == newest.owner }) {
		return false
	}
	claims := m.of(newest.owner)
	return some(claims, func(c *claim) bool {
		// When a later claim that brought it back fails, it yields to this one again.
		pressing := c.inFlight() || c.wanted() && some(claims, func(later *claim) bool {
			return later.exchange.Sent.After(c.exchange.Sent) && later.names(a) && later.inFlight()
		})
		return c.exchange.Sent.After(newest.exchange.Sent) && pressing && c.covers(a.Target) && !c.names(a) &&
			slices.ContainsFunc(m.cloud.Calls(), func(call awssim.Call) bool {
				return call.Time.After(c.exchange.Sent) && strings.Contains(call.Outcome, "Exceeded") &&
					strings.HasPrefix(strings.ToLower(call.Resource), strings.ToLower(m.nameOf(a.Target))+" ")
			})
	})
}

// yieldsUnawares reports whether an adopted attachment makes room for an Update that has been cancelled, while
// the Deletes of its rollback are on their way. The function cannot know of them yet, and must still put it back.
func (m *Model) yieldsUnawares(a Attachment, s *state) bool {
	return some(s.tenure, func(c *claim) bool {
		goes := c.adopts(a) || some(m.of(c.owner), func(next *claim) bool { return next.strikes(c, a) })
		return c.id != "" && !c.gone && goes && m.yields(a, []*claim{c})
	})
}

// forced reports whether the target's last ForceDetach has gone since the last rest, and no other stack wants the attachment.
func (m *Model) forced(a Attachment, wanting []*claim) bool {
	forces := those(m.claims, func(c *claim) bool { return c.Purpose == ForceDetach && c.covers(a.Target) })
	principal, exists := m.cloud.IAM.Get(a.Target.Kind, m.nameOf(a.Target))
	tagged := !exists || principal.Tags[forceTag] == "true"
	return tagged && (m.removable(a) || m.state(a).origin != foreign) && some(forces, func(c *claim) bool {
		undone := c.fate == rollingBack || c.fate == rolledBack
		return c.dropped.After(m.rested) && (!undone || !exists || principal.CreateDate.After(m.rested)) &&
			!some(forces, func(other *claim) bool {
				return other.wanted() && other.heard.Before(c.dropped) && !m.predates(other, a.Target)
			}) &&
			all(wanting, func(w *claim) bool { return w.owner.stack == c.owner.stack })
	})
}

// excluded reports whether an exclusive claim may have removed the attachment: by
// acting on it, or by outranking Keep when its last claim went.
func (m *Model) excluded(a Attachment, s *state, acted func(*claim) bool) bool {
	return some(m.claims, func(c *claim) bool {
		if !c.reaches(a) || isQuarantine(a.Policy) {
			return false
		}
		if c.exchange.Sent.After(m.rested) && !c.names(a) && acted(c) && (!c.restores() || c.id == "") {
			return true
		}
		stood := c.exchange.Sent.After(m.rested) || c.wanted() || c.dropped.After(m.rested)
		return stood && !c.names(a) && some(s.tenure, func(ended *claim) bool {
			outranks := c.Purpose == Policies && (!ended.Exclusive || c.owner.stack == ended.owner.stack) || c.strikes(ended, a)
			return outranks && ended.dropped.After(m.rested) && ended.fate != rolledBack && ended.fate != rollingBack
		})
	})
}

// strikes reports whether the claim is an exclusive resource's later version, which leaves the attachment out.
func (c *claim) strikes(earlier *claim, a Attachment) bool {
	return c.owner == earlier.owner && c.exchange.Sent.After(earlier.exchange.Sent) && earlier.Exclusive && c.reaches(a) && !c.names(a)
}

// intercepted reports whether a claim may have come between an exclusive claim's
// decision and its call. The attachment then counts as removed and attached again.
func (m *Model) intercepted(a Attachment, s *state) bool {
	return some(m.recent(), func(c *claim) bool {
		return c.reaches(a) && !c.names(a) && !c.restores() && some(s.tenure, func(other *claim) bool {
			return (c.heard.IsZero() || other.exchange.Sent.Before(c.heard)) && (other.heard.IsZero() || other.heard.After(c.exchange.Sent))
		})
	})
}

// adopted reports whether a claim's end may take the attachment, which was there before it.
func (m *Model) adopted(a Attachment, s *state) bool {
	return some(s.tenure, func(c *claim) bool {
		switch {
		case !c.adopts(a), c.fate == rollingBack, c.fate == rolledBack:
			return false
		case c.fate != committed:
			return true
		case c.successor != nil && c.successor.names(a) && c.successor.fate == committed:
			return false // The resource's newer claim speaks for it.
		}
		return !some(s.tenure, func(twin *claim) bool { return twin.keeps(a, s) && twin.overlaps(c) })
	})
}

// keeps reports whether the claim's resource has never asked for anything but Keep.
func (c *claim) keeps(a Attachment, s *state) bool {
	return c.fate == committed && !some(s.tenure, func(other *claim) bool { return other.owner == c.owner && (other.adopts(a) || other.fate == unsure) })
}

func (c *claim) overlaps(other *claim) bool {
	return (other.dropped.IsZero() || c.heard.Before(other.dropped)) && (c.dropped.IsZero() || other.heard.Before(c.dropped))
}
