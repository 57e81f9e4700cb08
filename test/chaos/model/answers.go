package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// enoughForAnyWork is a ServiceTimeout that passing faults must never use up.
const enoughForAnyWork = 15 * time.Minute

// longestRetry is how long Lambda takes to run a failed invocation again, and that one to take over its lock.
const longestRetry = 150 * time.Second

// ServiceTimeout is how long CloudFormation waits for the event's answer.
func ServiceTimeout(x *stacksim.Exchange) time.Duration {
	property, _ := x.ResourceProperties["ServiceTimeout"].(string)
	seconds, _ := strconv.Atoi(cmp.Or(x.ServiceTimeout, property, "3600"))
	return time.Duration(seconds) * time.Second
}

// CheckAnswers checks that an event's answers are valid and have one id, and
// that one came in time if its ServiceTimeout is at least enough.
func (m *Model) CheckAnswers(x *stacksim.Exchange, enough time.Duration) {
	answers := x.Answers()
	event := (&claim{owner: ownerOf(x), exchange: x}).String()
	switch limit := ServiceTimeout(x); {
	case limit < enough, len(answers) > 0 && answers[0].Time.Sub(x.Sent) < limit:
	case m.neverWoken(x), m.stuck && m.diedAtTheLast(x):
	case len(answers) == 0:
		m.Report("unanswered", "the %s has no answer", event)
	default:
		m.Report("late answer", "the %s was answered after %s, and its ServiceTimeout is %s", event, answers[0].Time.Sub(x.Sent), limit)
	}
	for _, answer := range answers {
		switch {
		case answer.Invalid != "":
			m.Report("invalid answer", "to the %s: %s", event, answer.Invalid)
		case answer.Status == answers[0].Status && answer.PhysicalID != answers[0].PhysicalID:
			m.Report("two ids", "the %s got both %s and %s", event, answers[0].PhysicalID, answer.PhysicalID)
		case answer.Status == "FAILED" && x.RequestType == stacksim.Update && answer.PhysicalID != x.PhysicalID:
			m.Report("wrong id", "the failed %s did not keep its id", event)
		case strings.Contains(answer.Reason, "SQS did not wake it") && m.neverWoken(x):
		case ServiceTimeout(x) >= enoughForAnyWork && !m.stuck && strings.Contains(answer.Reason, "within ServiceTimeout"):
			m.Report("no progress", "in the %s: %s", event, answer.Reason)
		case answer.Status == "FAILED" && ServiceTimeout(x) >= enoughForAnyWork && m.needless(answer.Reason):
			m.Report("needless failure", "of the %s: %s", event, answer.Reason)
		case strings.Contains(answer.Reason, "fault of its own"):
			m.Report("panic", "in the %s", event)
		}
	}
}

// neverWoken reports whether the two messages that were last due to wake the event were both lost.
// No design outlasts the loss of all its messages, and the promise is for one.
func (m *Model) neverWoken(x *stacksim.Exchange) bool {
	messages := slices.DeleteFunc(m.cloud.SQS.Messages(), func(message awssim.Message) bool { return !strings.Contains(message.Body, signature(x)) })
	slices.SortStableFunc(messages, func(a, b awssim.Message) int { return b.Sent.Add(b.Delay).Compare(a.Sent.Add(a.Delay)) })
	// A message whose receiver dies comes again only after the queue's visibility timeout.
	lost := func(message awssim.Message) bool { return message.Lost || len(m.deaths(message.ID)) > 0 }
	return len(messages) >= 2 && lost(messages[0]) && lost(messages[1])
}

// diedAtTheLast reports whether an invocation died too near the event's ServiceTimeout for Lambda's
// retry. An event that waits for as long as it may, on a stuck provisioning, has no time to spare for that.
func (m *Model) diedAtTheLast(x *stacksim.Exchange) bool {
	return slices.ContainsFunc(m.deaths(signature(x)), func(dead awssim.Invocation) bool {
		return dead.End.Sub(x.Sent) > ServiceTimeout(x)-longestRetry
	})
}

// deaths are the invocations that failed with the text in their payload.
func (m *Model) deaths(text string) []awssim.Invocation {
	return slices.DeleteFunc(m.cloud.Lambda.Invocations(), func(i awssim.Invocation) bool {
		return i.Err == nil || !strings.Contains(string(i.Payload), text)
	})
}

// signature is what tells an event from every other, however its JSON is escaped.
func signature(x *stacksim.Exchange) string {
	_, signature, _ := strings.Cut(x.ResponseURL, "Signature=")
	return signature
}

// needless reports whether a reason quotes a trouble of AWS's that no event may fail for:
// one that another try gets past, a closed account that is to be skipped, or a call that the role lacks.
func (m *Model) needless(reason string) bool {
	// A retired policy must fail, and the role may deny it first: its true spelling cannot be looked up any more.
	for policy := range m.retired {
		if mentions(reason, policy) {
			return false
		}
	}
	return slices.ContainsFunc([]string{"Assignment not found", "provision not found in AWS account", "is not authorized to perform"}, func(words string) bool {
		return strings.Contains(reason, words)
	}) || strings.Contains(reason, "your AWS account '"+m.limits.SkippedAccount+"'")
}

// ProvisioningsStick excuses events for running out of time. No design can tell
// a provisioning that will never end from one that is merely slow.
func (m *Model) ProvisioningsStick() { m.stuck = true }

// checkID checks that an Update keeps its id exactly when it keeps its attachments.
func (m *Model) checkID(c *claim, id string) {
	for _, other := range m.claims {
		switch {
		case other.id == c.exchange.PhysicalID && other.wanted() && other.owner == c.owner:
			// Whether a principal's new name makes another set of attachments is left open.
			acrossRename := other.exchange.Sent.Before(m.renamed) || (c.restores() || other.restores()) && m.renamed.After(m.rested)
			if len(c.Policies)+len(other.Policies) > 0 && !acrossRename && other.sameSet(c.Declaration) != (id == other.id) {
				m.violate("wrong id", "the %s got %s in place of %s", c, id, other.id)
			}
		case other.id == id && other.owner == c.owner && id != c.exchange.PhysicalID:
			m.violate("wrong id", "the %s got the id of the %s", c, other)
		}
	}
}

// checkFailure checks that a refusal to take over an attachment had something to refuse.
func (m *Model) checkFailure(c *claim, answer stacksim.Answer) {
	if !c.attaches() || !strings.Contains(answer.Reason, "IfAlreadyAttached is Fail") {
		return
	}
	if c.IfAlreadyAttached != "Fail" || !slices.ContainsFunc(c.attachments(), func(a Attachment) bool { return m.state(a).origin != notForeign }) {
		m.violate("false refusal", "the %s met nothing foreign, but: %s", c, answer.Reason)
	}
}

// checkSuccess checks that what a SUCCESS says is so.
func (m *Model) checkSuccess(c *claim) {
	m.checkAllowed(c)
	if c.Purpose == Boundary {
		m.checkBoundarySuccess(c)
		return
	}
	for _, a := range c.attachments() {
		switch s := m.state(a); {
		case !s.broken.IsZero() && (c.restores() || s.broken.After(c.exchange.Sent)):
		case !m.attached(a) && (m.misledByList(c, a) || m.lostUnproven(grant{a, false}) || c.restores() && m.lostAndSaid(a.Policy)):
			s.broken = time.Now()
		case !m.attached(a):
			m.violate("unverified success", "the %s succeeded without %s", c, a)
		case c.restores() && s.mended.After(c.exchange.Sent):
			// A rollback does not bring back what a person detached, so it need not wait for the deploy that does.
		case !m.provisioned(c, func(g awssim.Grants) bool { return slices.Contains(g.Policies, a.Policy) }):
			m.violate("unprovisioned success", "the %s succeeded before its accounts had %s", c, a)
		case c.IfAlreadyAttached == "Fail" && !c.restores() && s.origin == foreign && !s.removed && !m.intercepted(a, s):
			m.violate("Fail ignored", "the %s succeeded though %s was there before", c, a)
		}
	}
	if !c.Exclusive || c.restores() || c.hadNoTimeToListHolders() {
		return
	}
	for _, a := range m.known() {
		if c.reaches(a) && isQuarantine(a.Policy) && m.attached(a) && !c.says("AWSCompromisedKeyQuarantine") {
			m.violate("quarantine not named", "the %s succeeded and said nothing of %s", c, a)
		}
		if s := m.state(a); c.reaches(a) && m.removable(a) && s.origin == foreign && len(s.tenure) == 0 && !s.removed {
			m.violate("not exclusive", "the %s succeeded and left %s", c, a)
		}
	}
}

// hadNoTimeToListHolders reports whether the answer says that IAM's list of a policy's holders may have skipped one.
// Only waiting out the minute could tell. Silence is no excuse, and nor is saying so with time to spare.
func (c *claim) hadNoTimeToListHolders() bool {
	return c.Purpose == Principals && c.hurried() && c.says("Not proven: another principal may still have")
}

func (c *claim) says(words string) bool {
	return slices.ContainsFunc(c.exchange.Answers(), func(a stacksim.Answer) bool { return strings.Contains(a.Reason, words) })
}

// checkRelease checks that a replaced claim's removals reach the accounts if its successor asks for that.
func (m *Model) checkRelease(c *claim, answer stacksim.Answer) {
	next := c.successor
	if next != nil && next.id != c.id && next.wanted() && !next.NoProvision && !c.hurried() && c.fate == committed &&
		next == m.of(c.owner)[len(m.of(c.owner))-1] && strings.Contains(answer.Reason, "Provision is false") {
		m.violate("not provisioned", "the %s was released without a provisioning, though the %s asks for one", c, next)
	}
}

// provisioned reports whether all accounts of the claim's permission set pass, where they must.
func (m *Model) provisioned(c *claim, pass func(awssim.Grants) bool) bool {
	target := c.Targets[0]
	if target.Kind != awssim.PermissionSetKind || c.NoProvision || c.restores() && m.unprovisioned[target] {
		return true
	}
	set, _ := m.cloud.SSO.Get(target.Name)
	for account, grants := range set.Accounts {
		if account != m.limits.SkippedAccount && !pass(grants) {
			return false
		}
	}
	return true
}

// checkDeleteConflict checks that a role which ForceDetach should have cleared is not left with policies.
func (m *Model) checkDeleteConflict(role Target) {
	m.mu.Lock()
	defer m.mu.Unlock()
	claims := those(m.claims, func(c *claim) bool { return c.covers(role) })
	if !m.Uncleared(role) && all(claims, func(c *claim) bool { return c.gone && c.fate != unsure }) &&
		some(claims, func(c *claim) bool {
			return c.Purpose == ForceDetach && c.fate == committed && c.dropped.After(m.rested)
		}) {
		m.violate("delete conflict", "%s still has %v after its last ForceDetach", role, m.grants(role).Policies)
	}
}
