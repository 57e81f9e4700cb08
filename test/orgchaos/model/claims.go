package model

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
	events "github.com/policylatch/policylatch/test/chaos/model"
)

// claim is one Create or Update.
type claim struct {
	events.Claim
	Declaration
	// ids are what its names stood for when it was sent, or for a rollback, when they were last deployed.
	ids []string
	// over is the rest at which it was found to have gone.
	over time.Time
	// removals counts what its Exclusive has deleted.
	removals int
}

func (m *Model) readClaims() {
	for i, now := range m.events.Claims() {
		if i == len(m.claims) {
			m.claims = append(m.claims, m.newClaim(now))
		}
		c := m.claims[i]
		if c.ID == "" && now.ID != "" && c.restores() {
			if same := those(m.claims[:i], func(earlier *claim) bool { return earlier.ID == now.ID }); len(same) > 0 {
				c.ids = same[0].ids
			}
		}
		c.Claim = now
	}
}

func (m *Model) newClaim(sent events.Claim) *claim {
	c := &claim{Claim: sent, Declaration: m.Meaning(sent.ResourceProperties)}
	c.ID = ""
	if c.ids = c.Items; c.Kind == Assignment {
		c.ids = nil
		for _, name := range c.Items {
			c.ids = append(c.ids, m.idAt(name, c.Sent))
		}
	}
	for _, earlier := range m.of(c) {
		if c.restores() && earlier.Committed && earlier.over.IsZero() && reflect.DeepEqual(earlier.Declaration, c.Declaration) {
			c.ids = earlier.ids
		}
	}
	return c
}

// Orphaned notes that a stack has been deleted, and that its resources were sent no Delete.
func (m *Model) Orphaned(stack string) { m.enter(func() { m.orphaned[stack] = time.Now() }) }

// heldSince reports whether CloudFormation has counted on the claim at any time since then.
func (m *Model) heldSince(c *claim, since time.Time) bool {
	orphaned, is := m.orphaned[c.StackID]
	return c.ID != "" && (c.Dropped.IsZero() || c.Dropped.After(since)) && (!is || orphaned.After(since))
}

func (c *claim) String() string { return c.Name }

func (c *claim) restores() bool { return c.Phase == stacksim.Rollback }

// invalid reports whether one of its names matches nothing. It then declares nothing at all.
func (c *claim) invalid() bool { return c.Mistake != "" || slices.Contains(c.ids, "") }

// concerns reports whether the grant is of the claim's kind, and on one of its targets.
func (c *claim) concerns(g Grant) bool {
	return c.Kind == g.Kind && slices.Contains(c.Targets, g.Target) && !c.invalid()
}

// names reports whether the claim declares the grant, if it covers its account.
func (c *claim) names(g Grant) bool { return c.concerns(g) && slices.Contains(c.ids, g.Item) }

func (c *claim) sameOwner(other *claim) bool {
	return c.StackID == other.StackID && c.LogicalID == other.LogicalID
}

// of is all the claims of the same resource.
func (m *Model) of(c *claim) []*claim { return those(m.claims, c.sameOwner) }

// recent is the claims sent since the last rest.
func (m *Model) recent() []*claim {
	return those(m.claims, func(c *claim) bool { return c.Sent.After(m.rested) })
}

// grants is all that the claim could declare, in any account.
func (m *Model) grants(c *claim) (grants []Grant) {
	accounts := []string{""}
	if c.Kind == Assignment {
		accounts = slices.Sorted(maps.Keys(m.places))
	}
	for _, target := range c.Targets {
		for _, account := range accounts {
			for _, id := range c.ids {
				if g := (Grant{c.Kind, target, account, id}); c.names(g) {
					grants = append(grants, g)
				}
			}
		}
	}
	return grants
}

// served is a moment at which the function is known to have looked at the organisation for the claim.
func (m *Model) served(c *claim) time.Time {
	if c.follows() {
		return latest(c.Since, m.followed)
	}
	return c.Since
}

// holding is the claims for whose sake the grant must stay. Excused: an account that came under
// a rule since it was last served, or within reach of a stale read before that, is not its yet.
func (m *Model) holding(g Grant) []*claim {
	return those(m.claims, func(c *claim) bool { return c.Wanted && c.names(g) && m.mustCover(c, g, m.served(c)) })
}

// during is from when the claim's reads bear on the grant's present tenure.
func (m *Model) during(c *claim, g Grant) time.Time { return latest(c.Sent, m.state(g).unclaimed) }

// tenure is the claims that may have declared the grant since it was last at rest without one.
func (m *Model) tenure(g Grant) []*claim {
	return those(m.claims, func(c *claim) bool {
		return c.names(g) && (c.over.IsZero() || c.over.After(m.state(g).unclaimed)) && m.mayCover(c, g, m.during(c, g))
	})
}

// excludes reports whether the claim is exclusive over the assignment, if it covers its account.
func (m *Model) excludes(c *claim, g Grant) bool {
	return c.Exclusive && c.concerns(g) && !slices.Contains(c.Except, m.principals[g.Item].name)
}

// mayExclude also holds for a deleted principal that Except names, since it has no name any more.
func (m *Model) mayExclude(c *claim, g Grant) bool {
	return m.excludes(c, g) || c.Exclusive && c.concerns(g) && !m.alive(g)
}

// removers is the claims since the last rest that may have deleted the assignment as unclaimed.
func (m *Model) removers(g Grant) []*claim {
	return those(m.recent(), func(c *claim) bool {
		// Excused: a rollback's Update that arrives after its rollback has failed looks like any other.
		return m.mayExclude(c, g) && !c.names(g) && (!c.restores() || c.ID == "") && m.mayCover(c, g, c.Sent) && m.mayAllow(g, c.Sent)
	})
}
