package model

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	events "github.com/policylatch/policylatch/test/chaos/model"
)

// Heard checks an answer that CloudFormation acts on. The model of events must have heard it first.
func (m *Model) Heard(x *stacksim.Exchange, answer stacksim.Answer) {
	m.enter(func() {
		i := slices.IndexFunc(m.claims, func(c *claim) bool { return c.Exchange == x })
		switch {
		case answer.Status != "SUCCESS" && i < 0:
			m.checkFailure(x, nil, answer.Reason)
		case answer.Status != "SUCCESS":
			m.checkFailure(x, m.claims[i], answer.Reason)
		case i >= 0:
			m.checkSuccess(m.claims[i], answer)
		}
	})
}

// checkSuccess checks that what a SUCCESS says is so.
func (m *Model) checkSuccess(c *claim, answer stacksim.Answer) {
	if c.invalid() {
		m.violate("bad input accepted", "the %s succeeded", c)
	}
	for _, g := range m.grants(c) {
		switch s := m.state(g); {
		case !m.mustCover(c, g, c.Since) || !m.alive(g):
		case !c.restores() && !m.mayAllow(g, c.Sent):
			m.violate("not allowed", "the %s succeeded, and AllowedAssignments does not cover %s", c, m.Spell(g))
		case !s.exists && !m.needNotMake(c, g, s):
			m.violate("unverified success", "the %s succeeded without %s", c, m.Spell(g))
		case c.IfAlreadyAttached == "Fail" && !c.restores() && s.origin == foreign && !s.removed && len(m.tenure(g)) == 1:
			m.violate("Fail ignored", "the %s succeeded though %s was there before", c, m.Spell(g))
		}
	}
	if !c.Exclusive || c.restores() {
		return
	}
	for _, g := range m.known() {
		s := m.state(g)
		if !s.exists || s.origin != foreign || s.removed || !m.excludes(c, g) || !m.mustCover(c, g, c.Sent) || len(m.tenure(g)) > 0 {
			continue
		}
		// The allow-list goes by names, and a deleted principal has none.
		if left, _ := answer.Data["NotRemoved"].(string); m.mustAllow(g, c.Sent) && m.alive(g) || !m.mentions(left+answer.Reason, g) {
			m.violate("not exclusive", "the %s succeeded and left %s", c, m.Spell(g))
		}
	}
}

// needNotMake reports whether a claim may succeed without one of its grants.
func (m *Model) needNotMake(c *claim, g Grant, s *state) bool {
	if s.broken.IsZero() {
		// A rollback returns to a rule as it was, and that may have lacked what the allow-list did not cover.
		return c.restores() && !m.mustAllow(g, time.Time{})
	}
	if s.broken.After(c.Sent) || c.restores() {
		return true
	}
	if g.Kind != Assignment {
		// Excused: for a minute a list can still show a policy that a person has detached.
		return s.broken.After(c.Sent.Add(-m.stale))
	}
	// An update writes only what differs, unless it changes Trigger.
	return c.RequestType == stacksim.Update && m.Meaning(c.OldResourceProperties).Trigger == c.Trigger &&
		some(m.of(c), func(earlier *claim) bool { return earlier != c && earlier.over.IsZero() && earlier.names(g) })
}

// mentions reports whether a text lists the assignment, or has had to cut its list short.
func (m *Model) mentions(text string, g Grant) bool {
	name := m.principals[g.Item].name
	return strings.Contains(text, name+":"+g.Account) || strings.Contains(text, g.Item+":"+g.Account) || strings.Contains(text, " more")
}

// checkFailure checks that a failure has a true cause, and names it. c is nil for a Delete.
func (m *Model) checkFailure(x *stacksim.Exchange, c *claim, reason string) {
	says := func(words string) bool { return strings.Contains(reason, words) }
	caused := false
	switch {
	case events.ServiceTimeout(x) < 15*time.Minute:
		// Excused: a short ServiceTimeout can run out anywhere.
		caused = true
	case says("Lambda gave up"):
		caused = len(those(m.cloud.Lambda.Invocations(), func(i awssim.Invocation) bool { return i.Err != nil && i.End.After(x.Sent) })) >= 3
	case says(awssim.InternalFailure):
		caused = m.Storm.FailedAssignments > 0 && says("in account")
	case says("the invocations that Lambda allows"):
		// Excused: without a queue, an event has 14 invocations, and those of a short timeout can run out.
		caused = len(those(m.cloud.Lambda.Invocations(), func(i awssim.Invocation) bool { return bytes.Contains(i.Payload, []byte(x.RequestID)) })) >= 14
	case says("Not finished within"):
		// Excused: an operation that never ends cannot be told from a slow one.
		caused = m.Storm.StuckAssignments > 0 || m.Storm.LostMessages > 0
	case c == nil:
		// Excused: if even DescribeAccount can be stale, it cannot explain a refusal in an account that has only just gone.
		caused = m.Storm.StaleLookups && some(slices.Collect(maps.Keys(m.places)), func(id string) bool {
			return says(id) && m.wasOutOfReach(id, x.Sent) && m.moved(id, x.Sent)
		})
	case c.invalid():
		caused = says("has no such") || m.cannotBeMade(c, says)
	case says("IfAlreadyAttached is Fail"):
		caused = c.IfAlreadyAttached == "Fail" && some(m.grants(c), func(g Grant) bool { return m.mayCover(c, g, c.Sent) && m.mayBeForeign(g) })
	case says("MaxRemovals is"):
		excess := those(m.known(), func(g Grant) bool {
			return m.mayExclude(c, g) && !c.names(g) && m.mayCover(c, g, c.Sent) && m.mayBeUnclaimed(g)
		})
		caused = c.MaxRemovals != nil && len(excess) > *c.MaxRemovals
	default:
		caused = m.cannotBeMade(c, says)
	}
	if !caused {
		m.violate("failure without cause", "of the %s of %s at %s: %s", x.RequestType, x.LogicalID, x.Sent.Format("15:04:05.000"), reason)
	}
}

func (m *Model) mayBeForeign(g Grant) bool {
	s := m.state(g)
	return s.origin != ours && (s.exists || s.removed || s.touched.After(m.rested))
}

// mayBeUnclaimed also holds for one of ours that has outlived its claims, for now or for good.
func (m *Model) mayBeUnclaimed(g Grant) bool {
	return m.mayBeForeign(g) || m.state(g).stayed || some(m.tenure(g), func(c *claim) bool { return c.over.IsZero() && !c.Wanted })
}

// cannotBeMade reports whether the reason names something in the organisation or the allow-list that stops the claim.
func (m *Model) cannotBeMade(c *claim, says func(string) bool) bool {
	if slices.ContainsFunc(slices.Concat(c.Accounts, c.ExceptAccounts), func(id string) bool { return m.wasOutOfReach(id, c.Sent) }) &&
		(says("closed") || says("has no such account")) {
		return true
	}
	if slices.ContainsFunc(c.Except, func(name string) bool { return m.idAt(name, c.Sent) == "" }) && says("has no such") {
		return true
	}
	return some(m.grants(c), func(g Grant) bool {
		return g.Kind == Assignment && m.mayCover(c, g, c.Sent) && says(g.Account) &&
			(m.wasOutOfReach(g.Account, c.Sent) || !m.mustAllow(g, c.Sent) && says("AllowedAssignments") || !m.alive(g) && says("not found in directory"))
	})
}
