package model

import (
	"maps"
	"slices"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func (m *Model) boundaries(target Target, match func(*claim) bool) []*claim {
	return those(m.claims, func(c *claim) bool { return c.Purpose == Boundary && c.covers(target) && match(c) })
}

// inForce is the claims that a target's boundary must follow. One on an earlier
// principal of its name lost its boundary to a person, and only a deploy must bring it back.
func (m *Model) inForce(target Target) []*claim {
	return m.boundaries(target, func(c *claim) bool { return c.wanted() && !c.displaced && !m.predates(c, target) })
}

func setting(policy string) func(*claim) bool {
	return func(c *claim) bool { return c.Policies[0] == policy }
}

// boundaryChanged sees a replacement as a removal and an addition, both after the fact.
func (m *Model) boundaryChanged(a Attachment, added, ours bool) {
	now, original := m.grants(a.Target).Boundary, m.foreignBoundaries[a.Target]
	if !ours {
		m.foreignBoundaries[a.Target] = now
		delete(m.fallbacks, a.Target)
		return
	}
	if !added && now != "" {
		return
	}
	if m.isFallback(a.Target, now) {
		original = m.fallBackTo(a.Target, now)
	}
	wanted, standing := m.inForce(a.Target), m.boundaries(a.Target, (*claim).standing)
	switch {
	case len(wanted) > 0:
		// Only a stack that claims the boundary may change it.
		if !some(those(standing, setting(now)), func(c *claim) bool {
			return all(wanted, func(w *claim) bool { return w.owner.stack == c.owner.stack || w.Policies[0] == now })
		}) {
			m.violate("boundary dropped", "%s got the boundary %q, against the %s", a.Target, now, wanted[0])
		}
	case now == original:
	case !some(standing, setting(now)):
		m.violate("undeclared boundary", "%s got the boundary %q, and had %q before any claim", a.Target, now, original)
	case original != "" && !some(m.boundaries(a.Target, func(c *claim) bool { return !c.gone || c.dropped.After(m.rested) }), func(c *claim) bool {
		return c.IfAlreadyAttached == "Adopt" || c.Policies[0] == original || c.exchange.Sent.Before(m.rested) && c.id != ""
	}):
		m.violate("foreign boundary replaced", "%s lost %s without Adopt", a.Target, original)
	}
}

// strandedAndSaid reports whether an answer since the last rest has said that the boundary stays,
// in place of one that is retired. From then on it is a person's to change.
func (m *Model) strandedAndSaid(boundary string) bool {
	return boundary != "" && m.said(func(reason string) bool {
		return mentions(reason, boundary+" stays as its boundary") &&
			slices.ContainsFunc(slices.Collect(maps.Keys(m.retired)), func(policy string) bool { return mentions(reason, policy+" could not be put back") })
	})
}

// isFallback reports whether the target may be left with the boundary once no claim wants one. One of ours
// that had to stay may. So may the one from before it, since the function may still take back what it set.
func (m *Model) isFallback(target Target, boundary string) bool {
	return slices.Contains(m.fallbacks[target], boundary) || m.strandedAndSaid(boundary)
}

func (m *Model) fallBackTo(target Target, boundary string) string {
	m.fallbacks[target] = append(m.fallbacks[target], m.foreignBoundaries[target], boundary)
	m.foreignBoundaries[target] = boundary
	return boundary
}

func (m *Model) checkBoundarySuccess(c *claim) {
	target, policy := c.Targets[0], c.Policies[0]
	// Another resource of the stack may have had the later word.
	rivals := m.boundaries(target, func(other *claim) bool {
		return other.owner != c.owner && other.owner.stack == c.owner.stack && other.Policies[0] != policy && !other.gone
	})
	switch now := m.grants(target).Boundary; {
	case now != policy && c.restores() && some(m.of(c.owner), func(old *claim) bool { return old.displaced || old.id != "" && m.predates(old, target) }):
		// The boundary went with a deleted principal before the deploy, and a rollback returns to that.
		c.displaced = true
	case len(rivals) > 0:
	case now != policy && (c.restores() && (m.lostAndSaid(policy) || m.strandedAndSaid(now)) || m.lostUnproven(grant{Attachment{target, policy}, true})):
	case now != policy:
		m.violate("unverified success", "the %s succeeded, and the boundary is %q", c, now)
	case !m.provisioned(c, func(g awssim.Grants) bool { return g.Boundary == policy }):
		m.violate("unprovisioned success", "the %s succeeded before its accounts had the boundary", c)
	}
}

func (m *Model) checkBoundaryAtRest(target Target) {
	now, original := m.grants(target).Boundary, m.foreignBoundaries[target]
	beyondReturn := func(policy string) bool { return m.beyondReturn(grant{Attachment{target, policy}, true}) }
	for _, c := range m.boundaries(target, func(c *claim) bool { return m.strandedAndSaid(c.Policies[0]) }) {
		m.fallbacks[target] = append(m.fallbacks[target], c.Policies[0])
	}
	switch wanted := m.inForce(target); {
	case some(those(m.boundaries(target, (*claim).wanted), setting(now)), func(c *claim) bool {
		return all(wanted, func(w *claim) bool { return w.owner.stack == c.owner.stack })
	}):
		// A claim on an earlier principal counts again once its boundary is in force, and any of a stack's claims may be the newest.
	case now != "" && !some(wanted, setting(now)) && now != original && m.strandedAndSaid(now),
		now != "" && !some(wanted, setting(now)) && (len(wanted) == 0 && beyondReturn(original) ||
			some(m.boundaries(target, (*claim).wanted), func(c *claim) bool { return beyondReturn(c.Policies[0]) })):
		// The boundary that should be back cannot be set. Ours stays, since none at all would grant more.
		m.fallBackTo(target, now)
		for _, c := range wanted {
			c.displaced = true
		}
	case len(wanted) > 0 && !some(wanted, setting(now)):
		m.violate("boundary dropped", "%s has the boundary %q, against the %s", target, now, wanted[0])
	case len(wanted) == 0 && m.isFallback(target, now):
		m.fallBackTo(target, now)
	case len(wanted) == 0 && now != original:
		m.violate("boundary leaked", "%s has the boundary %q, and had %q before any claim", target, now, original)
	}
}
