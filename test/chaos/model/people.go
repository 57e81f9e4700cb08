package model

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// This file holds what people and AWS do to principals and policies, and what that excuses.

// remaking is a principal's deletion and the making of its namesake.
type remaking struct {
	at time.Time
	// had is what the deleted one had.
	had []string
}

// Remade notes that a person has deleted a principal that had these policies, and made another of its name.
func (m *Model) Remade(target Target, had []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remade[target] = remaking{time.Now(), had}
	for a, s := range m.states {
		if a.Target == target {
			s.origin = notForeign
		}
	}
}

// predates reports whether the claim was made for an earlier principal of the target's name.
func (m *Model) predates(c *claim, target Target) bool {
	return c.since.Before(m.remade[target].at)
}

// takesBackFromNamesake reports whether an Update in flight may be taking back what it gave a principal that
// was made anew. The attachment was gone before that Update, by a person's doing, and a deploy that fails grants nothing.
func (m *Model) takesBackFromNamesake(a Attachment, wanting []*claim) bool {
	return all(wanting, func(c *claim) bool {
		return m.predates(c, a.Target) && some(m.of(c.owner), func(update *claim) bool {
			undone := update.inFlight() || update.fate == rollingBack && m.renamed.After(m.rested)
			return undone && update.names(a) && !m.predates(update, a.Target)
		})
	})
}

// haunted reports whether a read for the claim could still show the attachment on a deleted namesake.
// That is another tool's change within the minute before ours, which nothing but waiting a minute
// in every deploy could tell from the truth.
func (m *Model) haunted(c *claim, a Attachment) bool {
	remade := m.remade[a.Target]
	return !m.predates(c, a.Target) && c.exchange.Sent.Sub(remade.at) < StaleBound && slices.Contains(remade.had, a.Policy)
}

// misledByList reports whether the claim may have believed a list that still showed what a person had just taken.
// A Create or a changed Trigger makes its call. That may mislead it only if AWS refused the call and it said that it had
// no time for a later list, or if IAM accepted the call and lost it, which nobody has seen IAM do.
func (m *Model) misledByList(c *claim, a Attachment) bool {
	if broken := m.state(a).broken; !m.haunted(c, a) && (broken.IsZero() || c.exchange.Sent.Sub(broken) >= StaleBound) {
		return false
	}
	x := c.exchange
	had := some(m.of(c.owner), func(earlier *claim) bool { return earlier != c && earlier.names(a) })
	return had && x.RequestType == stacksim.Update && x.ResourceProperties["Trigger"] == x.OldResourceProperties["Trigger"] ||
		c.hurried() && c.says("Not proven") ||
		slices.ContainsFunc(m.cloud.IAM.LostGrants(), func(lost awssim.Change) bool {
			return a == Attachment{m.firstKnownAs(Target{lost.Kind, lost.Target}), lost.Policy} && lost.Time.After(x.Sent)
		})
}

// Ours is the attachments that live resources declare, and that only the function has attached.
func (m *Model) Ours() []Attachment {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(m.known(), func(a Attachment) bool {
		s := m.state(a)
		return s.origin != notForeign || !m.attached(a) || !some(s.tenure, (*claim).wanted)
	})
}

// Retagged notes that a person has taken off, or put back, a principal's force-detach tag.
func (m *Model) Retagged() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retagged = time.Now()
}

// hauntedRemoval reports whether an exclusive claim that did not stand may have seen the attachment on a
// deleted namesake. If a try of its detach got no verdict, nothing tells it that there is nothing to put back.
func (m *Model) hauntedRemoval(a Attachment) bool {
	return some(m.recent(), func(c *claim) bool { return c.reaches(a) && c.fate != committed && m.haunted(c, a) })
}

// Renamed notes that a user or group now has another name. The model goes on calling it by its first.
func (m *Model) Renamed(target Target, name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.names[target], m.renamed = name, time.Now()
}

func (m *Model) nameOf(target Target) string {
	if name, renamed := m.names[target]; renamed {
		return name
	}
	return target.Name
}

// firstKnownAs undoes nameOf.
func (m *Model) firstKnownAs(target Target) Target {
	for first, name := range m.names {
		if name == target.Name {
			return first
		}
	}
	return target
}

// Retired notes that a policy is deprecated or deleted, so that nobody can attach it any more.
func (m *Model) Retired(policy string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retired[policy] = true
}

// IsRetired reports whether Retired was called for the policy.
func (m *Model) IsRetired(policy string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.retired[policy]
}

// lostAndSaid reports whether the policy cannot be put back, since it is retired,
// and an answer since the last rest has named it. Silence is no excuse.
func (m *Model) lostAndSaid(policy string) bool {
	return m.retired[policy] && m.said(func(reason string) bool { return mentions(reason, policy) })
}

// said reports whether the reason of any answer since the last rest matches.
func (m *Model) said(match func(reason string) bool) bool {
	return slices.ContainsFunc(m.exchanges, func(x *stacksim.Exchange) bool {
		return x.Sent.After(m.rested) && slices.ContainsFunc(x.Answers(), func(a stacksim.Answer) bool { return match(a.Reason) })
	})
}

// grant is an attachment, or a policy as a target's boundary.
type grant struct {
	Attachment
	boundary bool
}

// lostUnproven reports whether IAM lost two of the function's writes of a grant to another tool's, within
// a minute of the function taking it away, and an answer has said that there was no time to prove the grant.
// A stale list then shows it, and only waiting out the minute could tell. Silence is no excuse.
func (m *Model) lostUnproven(g grant) bool {
	taken, losses := m.taken[g], 0
	for _, lost := range m.cloud.IAM.LostGrants() {
		same := g == grant{Attachment{m.firstKnownAs(Target{lost.Kind, lost.Target}), lost.Policy}, lost.Boundary}
		if same && taken.After(m.rested) && lost.Time.After(taken) && lost.Time.Sub(taken) < StaleBound {
			losses++
		}
	}
	return losses >= 2 && m.said(func(reason string) bool { return strings.Contains(reason, "Not proven") && mentions(reason, g.Policy) })
}

// beyondReturn reports whether a stated limit explains why the grant is not back.
func (m *Model) beyondReturn(g grant) bool { return m.lostAndSaid(g.Policy) || m.lostUnproven(g) }

func mentions(reason, policy string) bool {
	return strings.Contains(strings.ToLower(reason), strings.ToLower(path.Base(policy)))
}
