package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// A round works in batches. Each batch stores the writes that it intends, makes
// them one at a time, since AWS may lose or refuse concurrent changes to one
// target, and then reads the target to verify them.

// maxRepeats bounds the removals that one batch makes to be sure of one.
const maxRepeats = 9

// writing is what a round remembers of its calls.
type writing struct {
	pendingWrites map[string]*pendingWrite
	// blocked says that AWS would refuse the rest of this batch's writes.
	blocked bool
	// unverified says that a call has been made since the last read.
	unverified bool
}

// pendingWrite is this round's work on one write in flight.
type pendingWrite struct {
	change targets.Change
	// before is the ledger's entry from before this round stored the write. It is
	// nil once the write may have been made, as by an earlier holder of the lock.
	before *ledger.Attachment
	// redundant says that the change seemed made already, so it is not history.
	redundant bool

	// calls counts those of this batch, and first and last are times of calls in any batch.
	calls       int
	first, last time.Time
	accepted    bool
	alreadyMade bool
	refusal     *targets.Refusal
	// read says that the view is newer than the last call.
	read bool
}

// isFirstChange reports whether this call is surely our first change to the policy. It is
// not if an earlier try of this write, or an earlier write that was given up, may have taken effect.
func (p *pendingWrite) isFirstChange() bool {
	return p.before != nil && (p.before.Write == nil || !p.before.Write.GivenUp)
}

func (r *Round) newBatch() {
	r.blocked = false
	for _, pending := range r.pendingWrites {
		pending.calls = 0
	}
}

func (r *Round) readSinceWrites() {
	r.unverified = false
	for _, pending := range r.pendingWrites {
		pending.read = !pending.last.IsZero()
	}
}

// write is where the ledger keeps the subject's latest write.
func (r *Round) write(subject subject) **ledger.Write {
	if subject == theBoundary {
		return &r.Ledger.Boundary.Write
	}
	return &r.Ledger.Track(subject.policy).Write
}

// makesChange reports whether the write is the one that makes the change.
func makesChange(write *ledger.Write, change targets.Change) bool {
	return write != nil && (change.Removes() && write.Policy == "" || !change.Removes() && write.Policy.Is(change.Policy))
}

// nextWrite is the next step of the batch, if it has one.
func (r *Round) nextWrite() (Step, bool) {
	if r.viewIsUsable() && !r.blocked && r.Ledger.Unanswered.At.IsZero() {
		changes := r.pendingChanges()
		for _, change := range changes {
			r.recordIntent(change)
		}
		for _, change := range changes {
			pending := r.pendingWrites[subjectOf(change).key()]
			if !r.due(pending) {
				continue
			}
			if r.unstored {
				return Step{Kind: Store}, true
			}
			r.WaitingFor = "AWS to take a change: " + change.Undone()
			return Step{Kind: Write, Change: change, Repeat: pending.accepted}, true
		}
	}
	if r.unverified {
		scope := r.scope()
		scope.Identity = !r.viewIsUsable()
		return Step{Kind: Read, Scope: scope}, true
	}
	return Step{Kind: Store}, r.unstored
}

// pendingChanges is the desired changes, in order: detaches first, since they make
// room. But an exclusive claim detaches nothing before its own policies are on.
func (r *Round) pendingChanges() (changes []targets.Change) {
	for _, subject := range r.marked() {
		if change, desired := r.desired(subject); desired && !r.awaitsOwnAttaches(change) {
			changes = append(changes, change)
		}
	}
	rank := map[targets.Action]int{targets.Detach: -1}
	slices.SortStableFunc(changes, func(a, b targets.Change) int { return cmp.Compare(rank[a.Action], rank[b.Action]) })
	return changes
}

// awaitsOwnAttaches reports whether the change is an exclusive list's detach that must wait until the list's own policies are on.
func (r *Round) awaitsOwnAttaches(change targets.Change) bool {
	if change.Action != targets.Detach {
		return false
	}
	subject := subjectOf(change)
	if write := *r.write(subject); makesChange(write, change) && write.InFlight {
		return false
	}
	// It waits only if every job that asks for it is such a list, with a policy still to attach that does not need its place.
	for _, m := range r.marksOn(subject).askingFor(change) {
		toAttach := filter(m.job.Marks, func(other ledger.Mark) bool { return other.Reason == ledger.Claimed })
		needsItsPlace := slices.ContainsFunc(toAttach, func(other ledger.Mark) bool { return clash(other.Policy, m.Policy) })
		if m.Reason != ledger.Excluded || len(toAttach) == 0 || needsItsPlace {
			return false
		}
	}
	return true
}

// recordIntent writes the change into the ledger, unless it is there already. From then
// on the policy counts as ours, and the set as changed, whatever becomes of us.
func (r *Round) recordIntent(change targets.Change) {
	subject := subjectOf(change)
	for _, m := range r.marksOn(subject).askingFor(change) {
		if m.job.Provision && !r.Ledger.NeedsProvisioning {
			r.Ledger.NeedsProvisioning, r.unstored = true, true
		}
	}
	if pending := r.pendingWrites[subject.key()]; pending != nil && pending.change.Is(change) {
		return
	}
	if r.pendingWrites == nil {
		r.pendingWrites = map[string]*pendingWrite{}
	}
	write := r.write(subject)
	if makesChange(*write, change) && (*write).InFlight {
		// An earlier round began it. Somebody else's policy was there already, unless we are bringing it back.
		found := r.Ledger.Origin(change.Policy).Foreign() && !r.marksOn(subject).any(ledger.PutBack, ledger.Returned)
		r.pendingWrites[subject.key()] = &pendingWrite{change: change, redundant: change.Action == targets.Attach && found}
		return
	}
	r.abandon(subject)
	pending := &pendingWrite{change: change, before: &ledger.Attachment{Write: *write}, redundant: r.proves(change)}
	// Even if no job will provision it, the ledger must show that the accounts may have more than the set.
	r.Ledger.NeedsProvisioning = r.Ledger.NeedsProvisioning || r.narrowsSet(pending)
	next := &ledger.Write{InFlight: true, At: r.now}
	if !change.Removes() {
		next.Policy = change.Policy
	}
	if previous := *write; makesChange(previous, change) {
		next.Reverses = previous.Reverses
	} else if previous != nil {
		next.Reverses = previous.At
	}
	if subject == theBoundary {
		next.Earlier = r.earlierBoundaries()
		if previous := *write; makesChange(previous, change) && !change.Policy.In(previous.Earlier) {
			// A repeat of the same write does not count as an earlier boundary, or no read could ever confirm it.
			next.Earlier = without(next.Earlier, previous.Policy)
		}
	} else if attachment := r.Ledger.Track(change.Policy); change.Action == targets.Attach {
		pending.before.Origin = attachment.Origin
		attachment.Origin = cmp.Or(attachment.Origin, ledger.Ours)
	} else if change.Policy.IsInline() {
		r.saveInline(change.Policy)
	} else {
		r.noteRemoval(change.Policy)
	}
	*write, r.pendingWrites[subject.key()], r.unstored = next, pending, true
}

// abandon ends a write in flight that is no longer wanted. If none of its calls can
// have taken effect it is forgotten, so that a denied attach is not followed by a
// denied detach.
func (r *Round) abandon(subject subject) {
	write, pending := r.write(subject), r.pendingWrites[subject.key()]
	delete(r.pendingWrites, subject.key())
	switch {
	case *write == nil || !(*write).InFlight:
	case pending == nil || pending.before == nil:
		r.endWrite(subject)
		(*write).GivenUp = true
	default:
		*write = pending.before.Write
		if pending.change.Action == targets.Attach && r.Ledger.Origin(subject.policy) == ledger.Ours {
			r.Ledger.Track(subject.policy).Origin = pending.before.Origin
		}
	}
}

func (r *Round) endWrite(subject subject) {
	write := r.write(subject)
	ended := **write
	ended.InFlight, ended.At = false, r.now
	*write = &ended
}

// due reports whether a call is to be made now.
func (r *Round) due(pending *pendingWrite) bool {
	switch {
	case pending.calls == 0:
		return !pending.accepted || r.couldHideLoss(pending.change) || r.now.Sub(pending.last) >= timing.WriteAgain
	case pending.refusal != nil || pending.alreadyMade || pending.read || !r.couldHideLoss(pending.change):
		return false
	case pending.change.Removes():
		// Only IAM's word that there is nothing to remove proves a removal.
		return pending.calls < maxRepeats
	}
	// IAM gives no such word for a grant, and proof takes a minute, so it is made twice.
	return pending.calls < 2
}

// couldHideLoss reports whether a read could bear the change out although IAM lost
// it to another tool's write (assumption concurrent-writes): by being older
// than our opposite change, or by skipping the policy between pages.
func (r *Round) couldHideLoss(change targets.Change) bool {
	couldSkip := change.Action == targets.Detach && r.View.Paged && r.Ledger.Target.Kind != attach.PermissionSet
	return r.couldFake(change) || couldSkip
}

// earlierBoundaries is those that a stale read could show once the boundary is changed.
func (r *Round) earlierBoundaries() []attach.Policy {
	earlier := []attach.Policy{r.View.Boundary}
	if write := r.Ledger.Boundary.Write; write != nil && r.mayPredate(write.At) {
		earlier = slices.Concat(earlier, write.Earlier, []attach.Policy{write.Policy})
	}
	slices.Sort(earlier)
	return without(slices.Compact(earlier), "")
}

// takeWriteResult takes the result of a Write.
func (r *Round) takeWriteResult(result Result) {
	change := r.last.Change
	pending := r.pendingWrites[subjectOf(change).key()]
	repeat := pending.accepted && pending.calls > 0
	pending.calls++
	pending.first, pending.last, pending.read, r.unverified = cmp.Or(pending.first, r.now), r.now, false, true
	if result.Uncertain {
		pending.before = nil
	}
	switch {
	case result.Refusal != nil && result.Refusal.Cause == targets.Permanent && pending.accepted && change.Policy == "":
		// The function's role may remove only an allowed boundary, so this is how IAM says that there is none.
		pending.alreadyMade = true
	case result.Refusal != nil && repeat:
		// AWS accepted the call once, so that stands. Stop repeating it.
		pending.calls = maxRepeats
	case result.Refusal != nil:
		pending.accepted, pending.refusal = false, result.Refusal
		r.refused(pending)
	default:
		if result.AlreadyMade && change.Action == targets.Detach && pending.isFirstChange() {
			// No call of ours detached it, so the list that showed it was stale.
			pending.redundant = true
			r.forgetRemoval(change.Policy)
			if r.marksOn(subjectOf(change)).any(ledger.Yielded) {
				r.Ledger.Track(change.Policy).Origin = ledger.Untracked
			}
		}
		pending.before, pending.accepted, pending.alreadyMade, pending.refusal = nil, true, result.AlreadyMade, nil
	}
}
