package assign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// removalsRemembered is how many removals of earlier deploys a cover keeps for rollbacks.
const removalsRemembered = 100

// Visit is a job's work in one account. The caller lists the account if NeedsList,
// calls Plan, stores the account, makes the creates and then the deletes, tells Ended
// of each, calls Finish, and stores the history and the account. Visits to different
// accounts may run side by side.
type Visit struct {
	Account *Account
	// History and Report are what has happened.
	History []ledger.HistoryEntry
	Report  Report

	job *Job
	// leaves says that the rule is to stop covering the account.
	leaves bool
	// unfinished says that an operation has yet to succeed, and lacking that a rollback has given up on a create.
	unfinished, lacking bool
	now                 time.Time
}

// Listing is what ListAccountAssignments showed, and when it was asked.
type Listing struct {
	Assignees []attach.Assignee
	At        time.Time
}

// exists is our best belief. A list proves nothing against what we saw under a minute before it.
func (l Listing) exists(a *Assignment) bool {
	recent := func(at time.Time) bool { return l.At.Before(at.Add(timing.Staleness + timing.ClockSkew)) }
	return recent(a.Confirmed) || a.Assignee.In(l.Assignees) && !recent(a.Deleted)
}

func (v *Visit) needed() bool {
	switch cover := v.cover(); v.job.Op {
	case Restore:
		return slices.ContainsFunc(cover.Removed, v.rolledBack)
	case Grant:
		return !cover.settled()
	}
	return v.leaves || !v.cover().settled() || v.NeedsList() || len(v.excess()) > 0
}

func (v *Visit) cover() *Cover { return v.Account.Cover(v.job.Claim) }

// NeedsList reports whether Plan depends on what the account has.
func (v *Visit) NeedsList() bool {
	return !v.leaves && v.job.Op != Restore && slices.ContainsFunc(v.job.Rule.Assignees, func(a attach.Assignee) bool { return !v.has(a) })
}

// since is the time from which a confirmation counts.
func (v *Visit) since() time.Time {
	if cover := v.cover(); v.job.Op == Grant && cover != nil && !cover.Pending.IsZero() {
		// This pass goes on with an earlier one's work.
		return cover.Pending
	}
	return v.job.Since
}

// has reports whether the table alone shows that the assignment needs no call: it was
// seen to exist after the request was made, or the same resource had it already.
func (v *Visit) has(assignee attach.Assignee) bool {
	a := v.Account.Assignment(assignee)
	if a.Origin == ledger.Untracked || a.Intent != "" || a.Confirmed.IsZero() {
		return false
	}
	return !a.AsOf.Before(v.since()) || v.job.Inherits && slices.ContainsFunc(v.job.Set.Wanting(v.Account, assignee), func(rule *Rule) bool {
		return rule.Owner == v.job.Owner && v.Account.Cover(rule.Claim).settled()
	})
}

// Plan edits the account as the job asks, with the intent of each operation that it returns.
func (v *Visit) Plan(now time.Time, listing Listing) (creates, deletes []*Operation) {
	v.now = now
	switch {
	case v.leaves:
		v.cover().Leaving = true
		return v.putBack(), v.giveUp()
	case v.job.Op == Restore:
		return v.putBack(), nil
	}
	if v.cover() == nil {
		v.Account.Covers = append(v.Account.Covers, &Cover{Claim: v.job.Claim, Pending: v.job.Since})
	} else if v.cover().Leaving {
		v.cover().Leaving, v.cover().Pending = false, v.job.Since
	}
	for _, assignee := range v.job.Rule.Assignees {
		if op := v.claim(assignee, listing); op != nil {
			creates = append(creates, op)
		}
	}
	cover := v.cover()
	if len(v.excess()) > 0 && !slices.ContainsFunc(cover.Removed, func(r Removal) bool { return r.Seq == v.job.Seq }) {
		cover.Removed = cover.Removed[max(0, len(cover.Removed)-removalsRemembered):]
	}
	for _, removal := range v.excess() {
		deletes = append(deletes, v.remove(cover, removal))
	}
	return creates, deletes
}

// claim settles an assignment's origin, and returns the create that it needs, if any.
func (v *Visit) claim(assignee attach.Assignee, listing Listing) *Operation {
	if v.has(assignee) || v.job.Spares != nil && v.job.Spares(v.Account.ID, assignee) {
		return nil
	}
	a := v.Account.track(assignee)
	// One that we may have deleted counts as gone, since a list could go on showing it for a minute.
	exists := listing.exists(a) && a.Intent != Delete
	listed := exists && assignee.In(listing.Assignees)
	if exists && a.Origin == ledger.Untracked {
		a.Origin = ledger.Found
		if v.job.Op == Rebuild {
			v.record(ledger.ActionRebuild, assignee, "the table had lost its rule")
		} else if v.job.Rule.IfAlreadyAttached == attach.Adopt {
			v.record(ledger.ActionAdopt, assignee, "it was there already")
		}
	}
	// A list may still show what went just before the request, so an early one spares no call.
	// A repair only looks for what is missing, and the next one sees what this one could not.
	believed := v.job.Op == Repair || v.job.Op == Rebuild || !listing.At.Before(v.since().Add(timing.Staleness))
	if listed && believed && a.Intent == "" {
		a.Confirmed, a.AsOf, a.Deleted = listing.At, listing.At.Add(-timing.Staleness), time.Time{}
		return nil
	}
	if v.job.Op == Rebuild {
		return nil
	}
	op := v.operation(Create, assignee, ledger.Claimed, v.places())
	// If whoever made it has deleted it, then making it now makes it ours.
	if op.Repeats = listed; !exists && (a.Origin == ledger.Untracked || !a.Confirmed.IsZero() || op.before.Intent == Delete) {
		a.Origin = ledger.Ours
	}
	return op
}

// giveUp returns the deletes that follow from the rule no longer covering the account.
func (v *Visit) giveUp() (deletes []*Operation) {
	for _, assignee := range v.job.Rule.Assignees {
		a, others := v.Account.Assignment(assignee), v.job.Set.Wanting(v.Account, assignee)
		a.Origin = v.afterRelease(a.Origin, others)
		switch excluding := v.excluding(assignee); {
		case len(others) > 0 || a.Origin == ledger.Untracked:
		case v.job.Leave:
			v.record(ledger.ActionLeave, assignee, "its rule was released, and it was left as it is")
			a.Origin, a.Intent = ledger.Untracked, ""
		case a.goesWithRules():
			deletes = append(deletes, v.operation(Delete, assignee, ledger.Released, nil))
		case excluding != nil && !v.job.Rollback:
			// It is the exclusive rule's removal, which that rule's rollback puts back.
			removal := Removal{Assignee: assignee, Places: v.places(), Seq: excluding.Seq}
			deletes = append(deletes, v.remove(v.Account.Cover(excluding.Claim), removal))
		default:
			if a.Origin, a.Intent = ledger.Untracked, ""; !v.job.Rollback {
				v.record(ledger.ActionKeep, assignee, "it was there before any rule, and IfAlreadyAttached is not Adopt")
				v.Report.Kept.add(v.spell(assignee))
			}
		}
	}
	return deletes
}

// afterRelease is the origin once the leaving rule has said what should become of an
// assignment that we found. Keep overrules Adopt. A rule that is rolled back has no
// say, nor has one whose resource goes on to want the assignment.
func (v *Visit) afterRelease(origin ledger.Origin, others []*Rule) ledger.Origin {
	replaced := slices.ContainsFunc(others, func(other *Rule) bool { return other.Owner == v.job.Owner })
	switch {
	case !origin.Foreign() || replaced || v.job.Rollback:
		return origin
	case v.job.Rule.IfAlreadyAttached == attach.Adopt && origin != ledger.Kept:
		return ledger.Adopted
	}
	return ledger.Kept
}

// operation stores an intent, and returns the operation that carries it out.
func (v *Visit) operation(action Action, assignee attach.Assignee, reason ledger.Reason, places []string) *Operation {
	a := v.Account.track(assignee)
	op := &Operation{Action: action, Assignee: assignee, Reason: reason, before: *a, asked: v.now}
	if a.Intent == action && !a.Started.Before(v.job.Since) {
		// This request has left it running. Its result is worth more than that of another try.
		op.ID, op.Started, op.asked, op.failures = a.Operation, a.Started, a.Started, maxFailures-1
	} else {
		a.Operation, a.Started = "", time.Time{}
	}
	a.Intent = action
	if mayGiveUp := action == Delete || v.job.Rollback; mayGiveUp && a.Excused.Action == action && !a.Excused.At.Before(v.job.Since) {
		op.Excuse = a.Excused.Why
	}
	if action == Create && !v.allows(assignee, places) {
		op.Status = Status{State: Refused, Advice: "The provider's AllowedAssignments or AllowedTargets does not cover it. Add it there."}
	}
	return op
}

// places are what an entry of the allow-list may call the account.
func (v *Visit) places() []string {
	if v.job.Tree == nil {
		return []string{v.Account.ID}
	}
	return v.job.Tree.Places(v.Account.ID)
}

func (v *Visit) allows(assignee attach.Assignee, places []string) bool {
	return allowed(v.job.Limits, v.job.Set.Target, v.job.Rule.SetName, assignee, places)
}

// allowed reports whether the provider may create the assignment, or delete it for Exclusive.
func allowed(limits attach.Limits, set attach.Target, setName string, assignee attach.Assignee, places []string) bool {
	return limits.Targets.Allows(set.Name) && limits.Assignments.Allows(setName, assignee, places)
}

// Ended takes an operation that the caller has done with, whether or not it was begun.
func (v *Visit) Ended(now time.Time, op *Operation) {
	v.now = now
	a := v.Account.Assignment(op.Assignee)
	if op.Made() {
		v.made(a, op)
		return
	}
	if op.InDoubt() {
		a.Operation, a.Started = op.ID, op.Started
	} else {
		// AWS did nothing, so there is nothing to take back, which might be refused in the same way.
		*a = op.before
		a.Operation, a.Started = "", time.Time{}
		op.forgetRemoval()
	}
	switch {
	case op.Action == Delete && op.Excuse != "":
		// If it was ours it stays so, in case its account is reopened.
		a.Intent, a.Confirmed = "", time.Time{}
		v.giveUpOn(op, &v.Report.Stayed, ledger.ActionLeave, op.Excuse)
	case op.Action == Create && op.hopeless() && v.job.Rollback:
		// To fail would leave the stack stuck in its rollback. Any other failure is worth its next try.
		v.lacking = true
		v.giveUpOn(op, &v.Report.NotRestored, ledger.ActionNotRestored, cmp.Or(op.Excuse, op.Status.String()))
	case op.Failed():
		v.unfinished = true
		if op.Excuse != "" {
			op.Status.Advice = strings.ToUpper(op.Excuse[:1]) + op.Excuse[1:] + "."
		}
		v.record(ledger.ActionRefused, op.Assignee, op.Status.String())
		v.Report.Add(Report{Failure: fmt.Sprintf("The assignment of permission set %q to %s %q in account %s could not be %sd. %s",
			v.job.Rule.SetName, op.Assignee.Kind, op.Assignee.Label(), v.Account.ID, op.Action, op.Status)})
	default:
		v.unfinished = true
	}
}

func (v *Visit) giveUpOn(op *Operation, list *List, action, why string) {
	if op.Excuse != "" && op.NeedsExcuse() {
		v.Account.Assignment(op.Assignee).Excused = Excused{op.Action, op.Excuse, v.now}
	}
	list.add(v.spell(op.Assignee) + " (" + why + ")")
	v.record(action, op.Assignee, why)
	v.forgetPutBack(op)
}

func (v *Visit) made(a *Assignment, op *Operation) {
	a.Intent, a.Operation, a.Started, a.Excused = "", "", time.Time{}, Excused{}
	action := ledger.ActionAssign
	if op.Action == Create {
		a.Confirmed, a.AsOf, a.Deleted = v.now, op.asked, time.Time{}
	} else {
		action, a.Origin, a.Confirmed, a.Deleted = ledger.ActionUnassign, ledger.Untracked, time.Time{}, v.now
	}
	v.forgetPutBack(op)
	// After an earlier try, which may have been another holder's, we cannot tell who made the change.
	if changed := op.Status.State == Succeeded && !op.Repeats || op.Uncertain || op.before.Intent == op.Action; changed {
		v.record(action, op.Assignee, v.why(op))
		v.Report.Changes++
	} else {
		op.forgetRemoval()
	}
}

func (v *Visit) why(op *Operation) string {
	switch v.job.Op {
	case Grant:
		return "the account came under the rule"
	case Revoke:
		return "the account left the rule"
	}
	return string(op.Reason)
}

// Finish reports whether the visit has done all that it had to.
func (v *Visit) Finish() (done bool) {
	account := v.Account
	switch {
	case v.unfinished || v.job.Op == Restore:
	case v.job.Spares != nil:
		// It may have spared an assignment that the cover still waits for.
	case v.leaves:
		account.Covers = slices.DeleteFunc(account.Covers, func(c *Cover) bool { return c.Claim == v.job.Claim })
	case !v.lacking:
		v.cover().Pending = time.Time{}
	}
	// An entry that no rule needs is kept only while a stale list could contradict it.
	account.Assignments = slices.DeleteFunc(account.Assignments, func(a *Assignment) bool {
		old := func(at time.Time) bool { return v.now.Sub(at) > 2*timing.Staleness }
		return a.Origin == ledger.Untracked && a.Intent == "" && old(a.Confirmed) && old(a.Deleted) && a.Excused.At.Before(v.job.Since)
	})
	return !v.unfinished
}

func (v *Visit) spell(assignee attach.Assignee) string {
	return Spell(v.job.Rule.SetName, assignee, v.Account.ID)
}

func (v *Visit) record(action string, assignee attach.Assignee, detail string) {
	v.History = append(v.History, ledger.HistoryEntry{
		At: v.now, Action: action, Assignee: assignee, Account: v.Account.ID,
		Owner: v.job.Owner, Detail: detail, Operator: v.job.Operator, Op: v.job.historyOp(),
	})
}

// Unfinished reports whether an operation that has Ended is yet to succeed.
func (v *Visit) Unfinished() bool { return v.unfinished }
