package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// This file is about a grant that a stale read could show although it was never made.
// There are two kinds:
//
//   - It reverses a write of ours from the last minute. IAM may accept it and lose it to another
//     tool's write (assumption concurrent-writes), and a read from before both of ours looks like success.
//   - AWS refused the call, and yet lists the policy. The refusal may have meant "already
//     attached", or somebody may have detached the policy a moment ago.
//
// Such a grant is recorded as any other. But its marks are set aside as unproven, and
// their jobs have no outcome until a read is sure to be newer than the grant. If that
// read lacks it, the marks come back. No lock is held meanwhile.

// couldFake reports whether the view could show the change only because it is older than our opposite one.
func (r *Round) couldFake(change targets.Change) bool {
	write := *r.write(subjectOf(change))
	if write == nil || r.Ledger.Target.Kind == attach.PermissionSet || !r.mayPredate(write.Reverses) {
		return false
	}
	// No old read shows a boundary that the principal has not had.
	return change.Action != targets.SetBoundary || change.Removes() || change.Policy.In(write.Earlier)
}

// deferUntilProven is for a change that the view shows, before its marks are dropped.
// A removal needs no later read, since it is repeated: see verified and noteUnconfirmed.
func (r *Round) deferUntilProven(change targets.Change, refused bool) {
	if change.Removes() || !refused && !r.couldFake(change) && !r.awaitsProof(subjectOf(change)) {
		return
	}
	for _, m := range r.marksOn(subjectOf(change)).askingFor(change) {
		m.job.Unproven = with(m.job.Unproven, m.Mark)
	}
}

// checkProofs ends the wait of each unproven mark that need wait no longer.
func (r *Round) checkProofs() {
	for _, job := range r.Ledger.Jobs {
		for _, mark := range slices.Clone(job.Unproven) {
			if r.checkProof(job, mark) {
				job.Unproven = without(job.Unproven, mark)
			}
		}
	}
}

// checkProof reports whether the mark's wait is over, one way or another. The first row that matches decides.
func (r *Round) checkProof(job *ledger.Job, mark ledger.Mark) (over bool) {
	write := r.Ledger.LatestWrite(mark)
	if write == nil || write.Policy == "" && !write.InFlight || r.targetIsGone() {
		// What was granted has gone since: we took it away, or its principal was deleted.
		return true
	}
	grant := targets.Change{Action: targets.Attach, Policy: mark.Policy}
	if mark.Boundary {
		grant = targets.Change{Action: targets.SetBoundary, Policy: write.Policy}
	}
	tooEarly := r.isRecent(write)
	switch boundary := r.View.Boundary; {
	case !tooEarly && r.viewIsUsable() && r.View.Shows(grant):
		// This is the proof.
	case provableFrom(write).After(job.Halfway()), r.now.After(job.Deadline):
		r.noteUnproven(job, grant, "ServiceTimeout left no time to wait for that")
	case tooEarly:
		return false
	case r.unreadable != "":
		r.noteUnproven(job, grant, "AWS refused the read: "+r.unreadable)
	case !r.viewIsUsable():
		return false
	case mark.Boundary && boundary != "" && !boundary.In(write.Earlier):
		// A lost write leaves an earlier boundary. This one is somebody else's, and taking it away could grant access.
	default:
		// It may have been lost, so it is made again.
		job.Marks = with(job.Marks, mark)
	}
	return true
}

// provableFrom is when a read is sure to be newer than the write.
func provableFrom(write *ledger.Write) time.Time { return write.At.Add(timing.Staleness) }

// AwaitsProofUntil is the time before which no round can do anything for the request,
// because only its unproven marks are left. It is zero for any other request.
func AwaitsProofUntil(l *ledger.Ledger, request string) (until time.Time) {
	job := l.Job(request)
	if job == nil || !awaitsOnlyProof(job) {
		return time.Time{}
	}
	for _, mark := range job.Unproven {
		if write := l.LatestWrite(mark); write != nil && !provableFrom(write).After(job.Halfway()) {
			until = later(until, provableFrom(write))
		}
	}
	return until
}

// awaitsOnlyProof reports whether the job has made all its changes, and some are unproven.
func awaitsOnlyProof(job *ledger.Job) bool { return len(job.Marks) == 0 && len(job.Unproven) > 0 }

// awaitsProof reports whether any job has an unproven mark on the subject.
func (s *State) awaitsProof(subject subject) bool {
	return slices.ContainsFunc(s.Ledger.Jobs, func(job *ledger.Job) bool { return slices.ContainsFunc(job.Unproven, subject.has) })
}

// noteUnconfirmed tells of a removal that a stale read could fake, and that IAM has
// accepted each time without ever saying that there was nothing left to remove.
func (r *Round) noteUnconfirmed(pending *pendingWrite) {
	change := pending.change
	if !change.Removes() || pending.alreadyMade || !r.couldFake(change) {
		return
	}
	for _, m := range r.marksOn(subjectOf(change)).askingFor(change) {
		r.noteUnproven(m.job, change, "IAM did not confirm it when we repeated the call")
	}
}

// noteUnproven tells of a change that counts as made without proof. To fail would be
// worse: it has almost surely been made, and a rollback would be stuck without it.
func (r *Round) noteUnproven(job *ledger.Job, change targets.Change, why string) {
	note := fmt.Sprintf("Not proven on %s: if another tool changed it at about the same time, it may be that %s. Check it in a minute. "+
		"An out-of-date list would look like success, so only a read a minute later can tell, and %s.", r.Ledger.Target, change.Undone(), why)
	r.noteNotProven(job, change.Policy, note)
}

func (r *Round) noteNotProven(job *ledger.Job, policy attach.Policy, note string) {
	if !slices.Contains(job.Notes, note) {
		job.Notes = append(job.Notes, note)
		r.record(job, ledger.ActionUnproven, policy, note)
	}
}
