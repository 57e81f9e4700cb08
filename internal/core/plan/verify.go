package plan

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// settleMarks drops the marks that need no more work, and fails the jobs whose marks
// cannot be dealt with. It reports whether it changed anything.
func (r *Round) settleMarks() (changed bool) {
	// The history is to show changes in the order of their calls.
	subjects := r.marked()
	slices.SortStableFunc(subjects, func(a, b subject) int { return r.lastCall(a).Compare(r.lastCall(b)) })
	for _, subject := range subjects {
		if len(r.marksOn(subject)) > 0 && r.settleMarksOn(subject) {
			changed = true
		}
	}
	if changed {
		r.newBatch()
	}
	return r.abandonUnmarked() || changed
}

// lastCall is when the round last called AWS for the subject, or now if it has not.
func (r *Round) lastCall(subject subject) time.Time {
	if pending := r.pendingWrites[subject.key()]; pending != nil && !pending.last.IsZero() {
		return pending.last
	}
	return r.now
}

func (r *Round) settleMarksOn(subject subject) bool {
	change, desired := r.desired(subject)
	pending := r.pendingWrites[subject.key()]
	if pending != nil && !pending.change.Is(change) {
		r.abandon(subject)
		return true
	}
	switch {
	case !desired && (subject != theBoundary || r.viewIsUsable()):
		// Only a read says which boundary is in force.
	case r.unreadable != "":
		r.failMarks(subject, r.marksOn(subject), r.unreadable)
		return true
	case r.targetIsGone():
		return r.settleOnMissingTarget(subject)
	case !r.viewIsUsable():
		return false
	case r.needless(change):
	case r.forbidden(change) != "":
		r.failMarks(subject, r.marksOn(subject).askingFor(change), r.forbidden(change))
		return true
	case pending == nil && r.madeEarlier(change):
		// No call is needed, but the history and the ledger must show the write as finished.
		r.recordIntent(change)
		r.recordVerified(r.pendingWrites[subject.key()])
	case pending == nil || !pending.read:
		return false
	case !r.verified(pending):
		return r.failRefusedRemoval(pending)
	default:
		r.noteUnconfirmed(pending)
		r.recordVerified(pending)
	}
	if desired {
		r.deferUntilProven(change, pending != nil && pending.refusal != nil)
	}
	for _, m := range r.marksOn(subject) {
		unmark(m.job, subject)
	}
	return true
}

// proves reports whether the view proves that the change is in effect.
func (r *Round) proves(change targets.Change) bool {
	switch change.Action {
	case targets.Attach:
		return r.presence(change.Policy) == present
	case targets.Detach:
		return r.presence(change.Policy) == absent && r.covered.With(change.Scope()) == r.covered
	}
	boundary, proven := r.believedBoundary()
	return proven && boundary.Is(change.Policy)
}

// needless reports whether the change needs no call. Somebody may have changed the
// target too recently for a read to show, so a detach always needs one, and so does a
// claim. Only an update may go by the read, for what its resource already had.
func (r *Round) needless(change targets.Change) bool {
	subject := subjectOf(change)
	if write := *r.write(subject); change.Policy.IsInline() && (write == nil || !write.InFlight) {
		// Without its document to save, it is not deleted.
		return r.View.Documents[change.Policy] == ""
	}
	if change.Action == targets.Detach || !r.proves(change) {
		return false
	}
	// A grant that awaits its proof is about to be checked anyway, and another call would put that off.
	return r.awaitsProof(subject) && makesChange(*r.write(subject), change) || all(r.marksOn(subject).because(ledger.Claimed), func(m marking) bool {
		return m.job.SkipListed && makesChange(*r.write(subject), change) && r.ownerAlreadyHad(m)
	})
}

// ownerAlreadyHad reports whether the mark's resource claimed its policy, on this principal, before the mark's job.
func (r *Round) ownerAlreadyHad(m marking) bool {
	if before := m.job.Before; before != nil {
		return before.Principal == r.Ledger.Principal.ID
	}
	return len(r.live(func(c *ledger.Claim) bool {
		return c.Owner == m.job.Owner && c.ID != m.job.Claim && c.Purpose == m.job.Purpose && m.Policy.In(c.Policies) && !r.IsRemade(c)
	})) > 0
}

// madeEarlier reports whether the view proves a write that an earlier round left in flight.
// If every holder had to make every call again, holders that keep dying would never finish.
func (r *Round) madeEarlier(change targets.Change) bool {
	subject := subjectOf(change)
	write := *r.write(subject)
	switch {
	case !makesChange(write, change) || !write.InFlight || !r.View.Shows(change) || r.covered.With(change.Scope()) != r.covered:
		return false
	case change.Action == targets.SetBoundary && change.Removes():
		// Another call would prove nothing: the function's role is denied it once there is no boundary.
		return !r.mayPredate(write.Reverses)
	case change.Action == targets.Detach && r.View.Paged:
		return false
	}
	// Skip the call only if this read came a minute after the write, after our first sight of
	// the principal, and after every waiting job. An earlier read could hide a later change.
	since := later(write.At, r.Ledger.Principal.Seen)
	for _, m := range r.marksOn(subject) {
		since = later(since, m.job.Taken)
	}
	return !r.mayPredate(since)
}

// verified reports whether a read that followed the pending write's call shows its change.
func (r *Round) verified(pending *pendingWrite) bool {
	if !r.View.Shows(pending.change) {
		return false
	}
	if pending.accepted {
		// Where a read could hide a lost detach, only IAM's word that there is nothing to detach proves it.
		// IAM may never say that of a boundary, so its removal stands once it has been accepted maxRepeats times.
		return pending.change.Action != targets.Detach || pending.alreadyMade || !r.couldHideLoss(pending.change)
	}
	// A conflict can mean "already attached", and a denial "no boundary to remove". The
	// read then has only itself to go by, so it must be newer than our opposite change,
	// and must not be able to miss a policy that is there.
	stale := r.mayPredate((*r.write(subjectOf(pending.change))).Reverses)
	return !stale && (pending.change.Action != targets.Detach || !r.maySkip())
}

// failRefusedRemoval gives up on a removal that AWS refuses while the policy is still
// there, and reports whether it has.
func (r *Round) failRefusedRemoval(pending *pendingWrite) bool {
	change, refusal := pending.change, pending.refusal
	if refusal == nil {
		r.WaitingFor = "a list to show the change: until then " + change.Undone()
		return false
	}
	r.WaitingFor = "this to pass: " + refusal.Reason
	subject := subjectOf(change)
	// The thing may be gone in spite of the refusal: an earlier try may have taken effect, and a denial is
	// also how IAM says that there is no boundary. Then only a read that is newer than the write can tell.
	mayBeGone := pending.before == nil || subject == theBoundary
	if refusal.Cause != targets.Permanent || r.View.Shows(change) || mayBeGone && r.mayPredate((*r.write(subject)).At) {
		return false
	}
	if change.Action == targets.Detach {
		r.forgetRemoval(change.Policy)
	}
	r.failMarks(subject, r.marksOn(subject).askingFor(change), refusal.Reason)
	return true
}

// recordVerified records a verified change.
func (r *Round) recordVerified(pending *pendingWrite) {
	change, subject := pending.change, subjectOf(pending.change)
	if !pending.redundant {
		marks := r.marksOn(subject).askingFor(change)
		cause := marks[0]
		if change.Action == targets.SetBoundary {
			cause = marks[len(marks)-1]
		}
		r.record(cause.job, string(change.Action), change.Policy, string(cause.Reason))
	}
	r.noteUnprovisioned(pending)
	r.endWrite(subject)
	delete(r.pendingWrites, subject.key())
	if change.Action != targets.Detach {
		return
	}
	// A found policy that has only yielded is still not ours when it returns.
	attachment := r.Ledger.Track(change.Policy)
	if !attachment.Origin.Foreign() || !r.anyYielded(change.Policy) {
		attachment.Origin = ledger.Untracked
	}
}

// settleOnMissingTarget deals with a mark on a target that does not exist. What should
// leave it has left, and a claim waits in case the target is about to appear.
func (r *Round) settleOnMissingTarget(subject subject) (changed bool) {
	// A grant in flight may have reached a new principal of this name, which reads do not show yet.
	// Ending the write stamps it with the present time, so "not found" is not believed for another minute.
	if write := *r.write(subject); write != nil && write.InFlight && write.Policy != "" && !r.marksOn(subject).any(ledger.Claimed) {
		r.abandon(subject)
		return true
	}
	for _, m := range r.marksOn(subject) {
		switch {
		case m.Reason != ledger.Claimed:
			unmark(m.job, subject)
			if m.job.StopIfGone {
				r.fail(m.job, NameNotFound)
			}
		case r.creationWaitIsOver(m.job):
			r.fail(m.job, r.missingReason())
		default:
			continue
		}
		changed = true
	}
	return changed
}

// abandonUnmarked ends the writes in flight that no job waits for any more.
func (r *Round) abandonUnmarked() (changed bool) {
	subjects := []subject{theBoundary}
	for _, attachment := range r.Ledger.Attachments {
		subjects = append(subjects, subject{attachment.Policy})
	}
	for _, subject := range subjects {
		if write := *r.write(subject); write != nil && write.InFlight && len(r.marksOn(subject)) == 0 {
			r.abandon(subject)
			changed = true
		}
	}
	return changed
}
