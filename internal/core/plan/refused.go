package plan

import (
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// refused acts on AWS's refusal of a write.
func (r *Round) refused(pending *pendingWrite) {
	change, refusal := pending.change, pending.refusal
	subject := subjectOf(change)
	marks := r.marksOn(subject).askingFor(change)
	r.WaitingFor = "this to pass: " + refusal.Reason
	switch refusal.Cause {
	case targets.Busy:
		// If the view shows the change, the conflict may only mean that it is made.
		r.blocked = !r.View.Shows(change)
	case targets.NotFound:
		r.notFoundPolicy(change, marks, refusal.Reason)
	case targets.Full:
		if r.blocked = r.roomIsComing(); r.blocked {
			return
		}
		if pending.calls = 0; !r.makeRoom(marks) {
			r.failMarks(subject, marks, refusal.Reason)
		}
	case targets.Permanent:
		// For a removal, a read may yet show that there was nothing to remove.
		if !change.Removes() {
			r.failMarks(subject, marks, refusal.Reason)
		}
	}
}

// failMarks fails the jobs behind marks that cannot be dealt with.
func (r *Round) failMarks(subject subject, marks markings, reason string) {
	r.abandon(subject)
	for _, m := range marks {
		unmark(m.job, subject)
	}
	for _, m := range marks {
		r.record(m.job, ledger.ActionRefused, m.Policy, reason)
		r.fail(m.job, reason)
	}
}

// notFoundPolicy is for a policy that AWS does not know, or will not attach any
// more (assumption deprecated-policy). It may only be new, so each
// job waits a while. Then a claim fails; but what is being put back is given up,
// and reported, since a rollback or a Delete that waited for it could never end.
func (r *Round) notFoundPolicy(change targets.Change, marks markings, reason string) {
	subject := subjectOf(change)
	marks = filter(marks, func(m marking) bool { return r.creationWaitIsOver(m.job) || r.outOfTimeToRestore(m) })
	for _, m := range marks {
		if m.Reason == ledger.Claimed && !m.job.Rollback {
			r.failMarks(subject, markings{m}, reason)
			continue
		}
		r.abandon(subject)
		unmark(m.job, subject)
		r.notRestored(m.job, change.Policy, r.notRestoredNote(change, "it has been deleted, or AWS has deprecated it", r.boundaryBesides(change.Policy)))
	}
}

// outOfTimeToRestore reports whether a job that restores a policy should stop waiting for AWS to find it,
// because half of its time is gone. Otherwise, with a short ServiceTimeout, every retry would time out before
// CreationPatience had passed. It goes on waiting if the principal is so new that it may be what AWS does not find.
func (r *Round) outOfTimeToRestore(m marking) bool {
	return (m.Reason != ledger.Claimed || m.job.Rollback) && r.now.After(m.job.Halfway()) && !r.mayPredate(r.Ledger.Principal.Created)
}

// boundaryBesides is the boundary in force, given that one which AWS refuses to set is not.
func (r *Round) boundaryBesides(refused attach.Policy) attach.Policy {
	if believed, _ := r.believedBoundary(); !believed.Is(refused) {
		return believed
	}
	return r.View.Boundary
}

// notRestoredNote tells of a change that is given up. staying is the boundary that the target is left with.
func (r *Round) notRestoredNote(change targets.Change, why string, staying attach.Policy) string {
	if change.Action == targets.SetBoundary {
		advice := fmt.Sprintf("%s stays as its boundary; change or remove that by hand.", staying)
		if staying == "" {
			advice = "It has no boundary now; set another by hand."
		}
		return fmt.Sprintf("The permissions boundary %s could not be put back on %s: %s. %s", change.Policy, r.Ledger.Target, why, advice)
	}
	return fmt.Sprintf("%s could not be put back on %s: %s. Attach another policy in its place if one is needed.", change.Policy, r.Ledger.Target, why)
}

// roomIsComing reports whether our last change was a detach that the quota may not count yet.
func (r *Round) roomIsComing() bool {
	var attached, detached time.Time
	for _, attachment := range r.Ledger.Attachments {
		write, pending := attachment.Write, r.pendingWrites[attachment.Policy.Key()]
		var at time.Time
		switch {
		case pending != nil && pending.accepted && !pending.redundant:
			at = pending.last
		case pending != nil && pending.change.Action == targets.Detach && pending.refusal != nil && pending.refusal.Cause == targets.Busy:
			return true
		case write == nil || write.InFlight:
			continue
		default:
			at = write.At
		}
		if write.Policy == "" {
			detached = later(detached, at)
		} else {
			attached = later(attached, at)
		}
	}
	return detached.After(attached) && r.mayPredate(detached)
}

// makeRoom is for a target at its quota. What an exclusive claim would remove anyway
// goes first, and then an old policy yields. It reports whether anything can go.
func (r *Round) makeRoom(marks markings) bool {
	for _, subject := range r.marked() {
		if change, desired := r.desired(subject); desired && r.awaitsOwnAttaches(change) {
			r.recordIntent(change)
			return true
		}
	}
	var jobs []*ledger.Job
	for _, m := range marks {
		jobs = append(jobs, m.job)
	}
	return r.yieldOne(jobs)
}

// forgetRemoval is for a policy that turns out not to have been there to detach. It made no
// room for anybody, and a rollback must not attach it. The exception is a policy that another
// job was about to put back: the list has kept it off, so the list's rollback must restore it.
func (r *Round) forgetRemoval(policy attach.Policy) {
	marks := r.marksOn(subject{policy})
	for _, m := range marks.because(ledger.Excluded, ledger.Yielded) {
		for _, claim := range r.Ledger.Claims {
			claim.Yields = without(claim.Yields, ledger.Yield{Policy: m.Policy, To: m.job.Claim})
			if claim.ID == m.job.Claim && !marks.any(ledger.PutBack) {
				claim.Removed = without(claim.Removed, ledger.Removal{Policy: m.Policy, Seq: m.job.Seq})
			}
		}
	}
}
