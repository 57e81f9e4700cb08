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

// This file is about a write that reverses one of ours from the last minute. IAM
// may accept it and lose it to another tool's (assumption concurrent-writes), and
// a read from before the first write then looks just like success. So the write
// is made at once, and stays in flight until a read cannot be that old.

// couldFake reports whether the view could show the change only because it is older than our opposite one.
func (r *Round) couldFake(change targets.Change) bool {
	write := *r.write(subjectOf(change))
	if write == nil || r.Ledger.Target.Kind == attach.PermissionSet || !r.mayPredate(write.Reverses) {
		return false
	}
	// No old read shows a boundary that the principal has not had.
	return change.Action != targets.SetBoundary || change.Removes() || change.Policy.In(write.Earlier)
}

// unproven reports whether IAM has accepted the write, and only such a view bears it out.
// IAM's word that there is nothing to remove is never stale.
func (r *Round) unproven(pending *pendingWrite) bool {
	return pending.accepted && !pending.alreadyMade && r.View.Shows(pending.change) && r.couldFake(pending.change)
}

// provableFrom is when a read is sure to be newer than what the write reverses.
func provableFrom(write *ledger.Write) time.Time { return write.Reverses.Add(timing.Staleness) }

// hasTimeForProof reports whether every job with a mark on the subject can wait for such a read.
func (r *Round) hasTimeForProof(subject subject) bool {
	provable := provableFrom(*r.write(subject))
	return !slices.ContainsFunc(r.marksOn(subject), func(m marking) bool { return provable.After(halfway(m.job)) })
}

// halfway is when the job has used half of its time. It waits no longer for what it
// can do without, since its event may have other targets to see to.
func halfway(job *ledger.Job) time.Time { return job.Received.Add(job.Deadline.Sub(job.Received) / 2) }

// awaitsOnlyProof reports whether the round can learn nothing from an earlier read.
func (r *Round) awaitsOnlyProof() bool {
	for _, pending := range r.pendingWrites {
		if !r.unproven(pending) {
			return false
		}
	}
	return len(r.pendingWrites) > 0 && len(r.jobsAt(ledger.Queued)) == 0
}

// noteUnproven tells of a change that counts as made without proof. To fail would be
// worse: the change has almost surely been made, and a rollback would be stuck without it.
func (r *Round) noteUnproven(change targets.Change) {
	for _, m := range r.marksOn(subjectOf(change)).behind(change) {
		note := fmt.Sprintf("Not proven on %s: if another tool wrote to it at the same instant, it may be that %s. "+
			"The change reverses one of the last minute, and ServiceTimeout left no time to wait for a read that is sure to be newer. "+
			"Check it in a minute.", r.Ledger.Target, change.Undone())
		if !slices.Contains(m.job.Notes, note) {
			m.job.Notes = append(m.job.Notes, note)
			r.record(m.job, ledger.ActionUnproven, change.Policy, note)
		}
	}
}
