package model

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// This file holds the rules about a permission set's role in an account.

// lostRole is a role that the function deleted, with the set's last assignment there.
type lostRole struct {
	set, account string
	by           *caller
	// against is a claim that wanted the set in the account, if the caller was a pass.
	against *claim
}

func (m *Model) roleChanged(change awssim.RoleChange) {
	m.enter(func() {
		by, here := m.callerOf(change.Caller), func(g Grant) bool { return g.Target == change.Set && g.Account == change.Account }
		// Whoever deletes an assignment by hand may have taken the one that was to keep the role.
		if by == nil || some(m.known(), func(g Grant) bool { return here(g) && m.state(g).touched.After(m.followed) }) {
			return
		}
		if change.Added {
			// An exclusive rule that names nobody asks for the role to go, and puts it back if it then fails.
			empties := some(m.claims, func(c *claim) bool { return by.serves(c.Exchange) && c.Exclusive && len(c.ids) == 0 })
			// Excused: an Update first takes back a failed deploy's claim that CloudFormation never recorded, and its role.
			retries := some(m.recent(), func(c *claim) bool {
				return by.serves(c.Exchange) && some(m.of(c), func(failed *claim) bool {
					return failed.Sent.Before(c.Sent) && !failed.Committed && failed.over.IsZero()
				})
			})
			if !by.pass && !empties && !retries && slices.Contains(m.lostRoles, lostRole{change.Set, change.Account, by, nil}) {
				m.violate("role remade", "one event deleted the role of %s in %s, and then made it again", change.Set, change.Account)
			}
			return
		}
		lost := lostRole{set: change.Set, account: change.Account, by: by}
		for _, c := range m.claims {
			due := func(g Grant) bool {
				return here(g) && m.alive(g) && m.state(g).broken.IsZero() && m.mustCover(c, g, by.began) && m.mustAllow(g, by.began)
			}
			if by.pass && c.Wanted && c.follows() && some(m.grants(c), due) && m.heldSince(c, time.Now()) && m.leftAlone(c, by.began) {
				lost.against = c
			}
		}
		m.lostRoles = append(m.lostRoles, lost)
	})
}

// leftAlone reports whether the claim's stack has been at rest since then.
func (m *Model) leftAlone(c *claim, since time.Time) bool {
	stack, _ := m.cloud.Stacks.Get(c.StackID)
	return strings.HasSuffix(stack.Status, "_COMPLETE") && m.Changed(c.StackID).Before(since)
}

// checkLostRoles is for when every pass has ended. Excused: a pass that could not
// grant still revokes, since access that should have gone is worse than a new role.
func (m *Model) checkLostRoles() {
	for _, lost := range m.lostRoles {
		if lost.against != nil && lost.by.succeeded() {
			m.violate("role lost", "a pass deleted the role of %s in %s, which had come under the %s", lost.set, lost.account, lost.against)
		}
	}
	m.lostRoles = nil
}

// checkRoles checks that a set is in exactly the accounts that have an assignment of it, as it is now.
func (m *Model) checkRoles(set awssim.PermissionSet) {
	for _, account := range slices.Sorted(maps.Keys(set.Accounts)) {
		if !some(m.known(), func(g Grant) bool { return g.Target == set.ARN && g.Account == account && m.state(g).exists }) {
			m.violate("role leaked", "%s is provisioned to %s, and has no assignment there", set.Name, account)
		}
		for _, g := range m.known() {
			s, role := m.state(g), set.Accounts[account]
			has := g.Kind == Policy && slices.Contains(role.Policies, g.Item) || g.Kind == Boundary && role.Boundary == g.Item
			// A person who detaches a policy need not provision the set.
			byHand := !s.exists && s.touched.After(m.rested)
			if g.Kind != Assignment && g.Target == set.ARN && has != s.exists && !byHand && !slices.Contains(m.Skipped, account) {
				m.violate("not provisioned", "%s: the set has it: %t, and its role in %s: %t", m.Spell(g), s.exists, account, has)
			}
		}
	}
}

// work is a call that changes a set or one of its assignments, and the least time for which AWS then works on it.
type work struct {
	call       awssim.Call
	from, till time.Time
}

func assigns(call awssim.Call) bool { return strings.HasSuffix(call.Operation, "AccountAssignment") }

// Applies notes a call of the function's as it reaches AWS, which then behaves as given.
func (m *Model) Applies(call awssim.Call, b awssim.Behaviour) {
	if call.Service != "sso" || strings.HasPrefix(call.Operation, "List") || strings.HasPrefix(call.Operation, "Describe") || strings.HasPrefix(call.Operation, "Get") {
		return
	}
	set, _ := m.cloud.SSO.Get(strings.Fields(call.Resource)[0])
	m.mu.Lock()
	defer m.mu.Unlock()
	w := work{call, time.Now(), time.Now()}
	switch {
	case assigns(call):
		w.till = w.from.Add(b.AssignmentTime)
	case call.Operation != "ProvisionPermissionSet" || len(set.Accounts) == 0:
	case some(slices.Collect(maps.Keys(m.places)), func(id string) bool { return m.wasOutOfReach(id, time.Time{}) }):
		// It may be of one account, to catch up after a failure, and that is quicker.
		w.till = w.from.Add(min(b.ProvisionTime, 5*time.Second))
	default:
		w.till = w.from.Add(b.ProvisionTime)
	}
	m.work = append(m.work, w)
}

// checkExclusion checks that the function never asked for one of assigning and provisioning during the other.
func (m *Model) checkExclusion() {
	if all(m.work, func(w work) bool { return assigns(w.call) }) {
		m.work = nil
		return
	}
	accepted := map[awssim.Call]bool{}
	for _, call := range m.cloud.Calls() {
		ok := strings.HasPrefix(call.Outcome, "ok")
		call.Outcome = ""
		accepted[call] = ok
	}
	setOf := func(w work) string { return strings.Fields(w.call.Resource)[0] }
	for i, first := range m.work {
		for _, second := range m.work[i+1:] {
			if accepted[first.call] && second.from.Before(first.till) && assigns(first.call) != assigns(second.call) && setOf(first) == setOf(second) &&
				!m.seemedOver(first, second.from) {
				m.violate("overlap", "%s came during %s", second.call, first.call)
			}
		}
	}
	m.work = nil
}

// seemedOver reports whether AWS had said by then that it knew of no such provisioning. Excused: it
// may say so once the set's last assignment is deleted, and nobody can then tell that it goes on.
func (m *Model) seemedOver(w work, by time.Time) bool {
	return m.Storm.TeardownNotFound && !assigns(w.call) && some(m.cloud.Calls(), func(call awssim.Call) bool {
		return call.Operation == "DescribePermissionSetProvisioningStatus" && call.Outcome == "ResourceNotFoundException" && call.Time.After(w.from) && call.Time.Before(by)
	})
}
