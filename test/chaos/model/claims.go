package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

type owner struct{ stack, logicalID string }

func ownerOf(x *stacksim.Exchange) owner { return owner{x.StackID, x.LogicalID} }

// fate is what became of the deploy that sent a claim.
type fate int

const (
	open fate = iota
	committed
	rollingBack
	rolledBack
	// unsure is for a failed attempt that no rollback undid, and for a rollback that was cut short.
	unsure
)

// claim is one Create or Update.
type claim struct {
	Declaration
	owner    owner
	exchange *stacksim.Exchange
	fate     fate
	// since is when it was sent, or when the claim was that a rollback's Update returns to.
	since time.Time
	// id and heard are set once CloudFormation has heard SUCCESS.
	id    string
	heard time.Time
	// dropped is when CloudFormation began to get rid of it.
	dropped time.Time
	// gone says that a later event has been answered with SUCCESS for its end.
	gone bool
	// yielded is what it gave up for a newer claim of its owner, which may not be settled yet.
	yielded []Attachment
	// displaced says that its boundary is not in force: it is retired, or went with a deleted principal.
	displaced bool
	// successor is the owner's next committed claim.
	successor *claim
}

func (c *claim) String() string {
	return fmt.Sprintf("%s of %s/%s at %s", c.exchange.RequestType, strings.Split(c.owner.stack, "/")[1], c.owner.logicalID,
		c.exchange.Sent.UTC().Format("15:04:05.000"))
}

// wanted reports whether CloudFormation counts on the claim.
func (c *claim) wanted() bool { return c.id != "" && c.dropped.IsZero() }

func (c *claim) restores() bool { return c.exchange.Phase == stacksim.Rollback }

// inFlight reports whether the function may still be applying the claim.
func (c *claim) inFlight() bool { return c.id == "" && c.standing() }

// standing reports whether the claim may be in the ledger. One that fails is
// withdrawn before its answer, unless that is what the time ran out on.
func (c *claim) standing() bool {
	if c.gone || c.id != "" {
		return !c.gone
	}
	return !slices.ContainsFunc(c.exchange.Answers(), func(a stacksim.Answer) bool {
		return a.Status == "FAILED" && !c.hurried() && !outOfTime(a.Reason)
	})
}

// hurried reports whether the event's ServiceTimeout is too short to be sure of a withdrawal.
func (c *claim) hurried() bool { return ServiceTimeout(c.exchange) < enoughForAnyWork }

func outOfTime(reason string) bool { return strings.Contains(strings.ToLower(reason), "not finished") }

func (c *claim) drop() {
	if c.dropped.IsZero() {
		c.dropped = time.Now()
	}
}

func (m *Model) of(o owner) []*claim {
	return those(m.claims, func(c *claim) bool { return c.owner == o })
}

// Sent notes an event that is about to be delivered. survivor is the physical
// id that the stack keeps under the event's logical id, if any.
func (m *Model) Sent(x *stacksim.Exchange, survivor string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.exchanges = append(m.exchanges, x)
	earlier := m.of(ownerOf(x))
	for _, c := range earlier {
		switch {
		case x.Phase == "" && !c.gone, x.Phase == stacksim.Teardown && (c.fate == rollingBack || c.fate == open):
			c.fate = unsure
		case x.Phase == stacksim.RollbackCleanup && c.fate == open && c.id != "" && c.id == survivor && !c.restores():
			c.fate = unsure // No event tells the function that this one is rolled back.
		case (x.Phase == stacksim.Rollback || x.Phase == stacksim.RollbackCleanup) && c.fate == open && !c.restores():
			c.fate = rollingBack
		}
	}
	if x.RequestType == stacksim.Delete {
		for _, c := range earlier {
			if (c.id != survivor || c.id == "") && x.Phase != stacksim.Forward {
				c.drop()
			}
		}
		return
	}
	// CloudFormation has let go of every id that came after the one that it names.
	if named := slices.IndexFunc(earlier, func(c *claim) bool { return c.id == x.PhysicalID }); named >= 0 && x.RequestType == stacksim.Update {
		for _, c := range earlier[named:] {
			if c.id != x.PhysicalID {
				c.drop()
			}
		}
	}
	c := &claim{Declaration: m.meaning(x.ResourceProperties), owner: ownerOf(x), exchange: x, since: x.Sent}
	m.claims = append(m.claims, c)
	for _, a := range c.attachments() {
		if c.attaches() {
			m.state(a).tenure = append(m.state(a).tenure, c)
		}
		if m.haunted(c, a) {
			m.state(a).origin = maybeForeign
		}
	}
	if c.NoProvision {
		m.unprovisioned[c.Targets[0]] = true
	}
}

// Heard notes the answer that CloudFormation acts on.
func (m *Model) Heard(x *stacksim.Exchange, answer stacksim.Answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	claims := m.of(ownerOf(x))
	if x.RequestType == stacksim.Delete {
		for _, c := range claims {
			if answer.Status == "SUCCESS" {
				c.yielded = nil
			}
			// The Delete of one replaced id says nothing of a failed attempt's.
			if answer.Status == "SUCCESS" && (c.id == x.PhysicalID || c.id == "" && c.failedAs(x.PhysicalID)) {
				m.checkRelease(c, answer)
				c.drop()
				c.gone = true
			}
		}
		return
	}
	c := claims[len(claims)-1]
	if answer.Status != "SUCCESS" {
		m.checkFailure(c, answer)
		return
	}
	for _, earlier := range claims[:len(claims)-1] {
		if earlier.id == "" && earlier.exchange.RequestType == stacksim.Update && x.RequestType == stacksim.Update {
			earlier.gone = true
		}
	}
	for _, earlier := range claims[:len(claims)-1] {
		if c.restores() && earlier.id == answer.PhysicalID {
			c.since = earlier.since
		}
	}
	m.checkID(c, answer.PhysicalID)
	c.id, c.heard = answer.PhysicalID, time.Now()
	m.checkSuccess(c)
}

// failedAs reports whether a Delete of the id ends a claim that CloudFormation never heard succeed.
func (c *claim) failedAs(id string) bool {
	return c.exchange.PhysicalID == id || c.exchange.RequestType == stacksim.Create && !c.dropped.IsZero() &&
		(MadeUp(c.owner.stack, id) || slices.ContainsFunc(c.exchange.Answers(), func(a stacksim.Answer) bool { return a.PhysicalID == id }))
}

// MadeUp reports whether a physical id is of CloudFormation's own making.
func MadeUp(stackID, id string) bool {
	return strings.HasPrefix(id, strings.Split(stackID, "/")[1]+"-")
}

// StackEvent notes the end of a deploy or a rollback, and a role that cannot be deleted.
func (m *Model) StackEvent(e stacksim.StackEvent) {
	if e.Type == "AWS::IAM::Role" && e.Status == "DELETE_FAILED" {
		m.checkDeleteConflict(Target{awssim.Role, e.PhysicalID})
	}
	if e.Type == "AWS::CloudFormation::Stack" && e.Status == "ROLLBACK_IN_PROGRESS" {
		m.creationRollsBack(e.PhysicalID)
	}
	if e.Type != "AWS::CloudFormation::Stack" || !slices.Contains([]string{
		"CREATE_COMPLETE", "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "UPDATE_ROLLBACK_COMPLETE", "ROLLBACK_COMPLETE", "DELETE_COMPLETE",
	}, e.Status) {
		return
	}
	// A nested stack's creation stands only if its root's does.
	if stack, _ := m.cloud.Stacks.Get(e.PhysicalID); stack.RootID != "" {
		if root, _ := m.cloud.Stacks.Get(stack.RootID); root.Status == "CREATE_IN_PROGRESS" {
			return
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	claims := those(m.claims, func(c *claim) bool { return c.owner.stack == e.PhysicalID })
	for i, c := range claims {
		switch {
		case c.fate == rollingBack:
			c.fate = rolledBack
		case c.fate != open:
		case !c.wanted() || some(claims[i+1:], func(later *claim) bool { return later.owner == c.owner && later.wanted() }):
			c.fate = unsure
		default:
			c.commit(claims[:i])
		}
	}
}

// creationRollsBack drops each claim that was sent a Delete only so that it could be tried again. The whole stack
// is going now, so if that Delete arrives late, it is the same as the one that the rollback is about to send.
func (m *Model) creationRollsBack(stack string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, x := range m.exchanges {
		if x.StackID != stack || x.RequestType != stacksim.Delete {
			continue
		}
		for _, c := range those(m.of(ownerOf(x)), func(c *claim) bool { return c.exchange.Sent.Before(x.Sent) }) {
			c.drop()
		}
	}
}

func (c *claim) commit(earlier []*claim) {
	c.fate = committed
	for _, old := range those(earlier, func(old *claim) bool { return old.owner == c.owner && old.id != "" && old.successor == nil }) {
		old.successor = c
		if old.id == c.id {
			old.drop()
			old.gone = true
		}
	}
}
