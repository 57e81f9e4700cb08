package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// Superseded is the failure of a request that a later one of its owner overtook.
const Superseded = "A later event for this resource took the place of this one."

// reject ends a job that has nothing to take back. (A refusal is AWS's no, and a rejection ours.)
func (r *Round) reject(job *ledger.Job, reason string) {
	job.Report = ledger.Report{Failure: reason}
	r.conclude(job)
}

// fail makes the job fail. Its event hears of that once the job has no marks left.
func (r *Round) fail(job *ledger.Job, reason string) {
	switch {
	case inProgress(job):
		r.undo(job, ledger.Undoing)
	case job.Stage == ledger.Applying && applies(job):
		job.Stage = ledger.Undoing
	default:
		// It was taking something back. Its other marks go on.
		job.Stage = ledger.Stuck
		if claim := r.Ledger.Claim(job.Claim); claim != nil && claim.Releasing {
			claim.Refusal = reason
		}
	}
	if job.Failure == "" {
		job.Failure = reason
	}
}

// creationWaitIsOver reports whether something that the job names has had time to appear.
func (r *Round) creationWaitIsOver(job *ledger.Job) bool {
	return !r.now.Before(job.Received.Add(timing.CreationPatience))
}

// overdue reports whether the job would grant something after its event has given up.
func (r *Round) overdue(job *ledger.Job) bool { return applies(job) && !r.now.Before(job.Deadline) }

func (r *Round) lateReason() string {
	return fmt.Sprintf("The change to %s was not finished in time. Raise ServiceTimeout, and deploy again.", r.Ledger.Target)
}

// expire fails the overdue jobs, so that no later round grants what they asked for.
func (r *Round) expire() {
	for _, job := range filter(r.Ledger.Jobs, r.overdue) {
		switch job.Stage {
		case ledger.Queued:
			r.reject(job, r.lateReason())
		case ledger.Applying:
			r.fail(job, r.lateReason())
		case ledger.Suspended:
			job.Stage, job.Failure = ledger.Undoing, r.lateReason()
		}
	}
}

// finish ends the jobs that have nothing left to wait for, and reports whether there were any.
func (r *Round) finish() (finished bool) {
	for _, job := range r.jobsAt(ledger.Applying, ledger.Undoing, ledger.Suspended, ledger.Stuck) {
		if len(job.Marks)+len(job.Unproven) > 0 || r.awaitsProvisioning(job) || job.Stage == ledger.Applying && r.overdue(job) || r.finishesAbandoned(job) {
			continue
		}
		r.stopIfNameTaken(job)
		r.updateClaimAfter(job)
		if finished = true; job.Stage == ledger.Suspended && job.Failure == "" {
			job.Stage, job.Taken = ledger.Queued, r.now
		} else {
			r.conclude(job)
		}
	}
	return finished
}

// finishesAbandoned reports whether the job is a repair of no claim, and must stay to
// drive the jobs whose events have run out of time. Nobody else is waiting for those.
func (r *Round) finishesAbandoned(job *ledger.Job) bool {
	return job.Op == ledger.OpRepair && job.Claim == "" && job.Stage == ledger.Applying && !job.Rollback && len(Abandoned(r.Ledger, r.now)) > 0
}

// Abandoned is the jobs whose events have run out of time. The target's next round finishes them.
func Abandoned(l *ledger.Ledger, now time.Time) []*ledger.Job {
	return filter(l.Jobs, func(job *ledger.Job) bool { return !now.Before(job.Deadline) })
}

// updateClaimAfter updates the claim of a job that is ending. A released claim is dropped, and
// one that was rolled back forgets the removals that have been put back.
func (r *Round) updateClaimAfter(job *ledger.Job) {
	l := r.Ledger
	claim := l.Claim(job.Claim)
	switch {
	case claim == nil || job.Stage == ledger.Stuck:
		return
	case claim.Releasing:
		l.Claims = without(l.Claims, claim)
		for _, older := range r.yieldedTo(claim) {
			older.Yields = filter(older.Yields, func(y ledger.Yield) bool { return y.To != claim.ID })
		}
	case undoesAmendment(job) || job.Stage != ledger.Applying:
		claim.Removed = filter(claim.Removed, func(removal ledger.Removal) bool { return removal.Seq <= job.Committed })
	case job.Op != ledger.OpRepair:
		claim.Renewed = r.now
	}
	r.forgetUnclaimedOrigins()
}

// forgetUnclaimedOrigins forgets the origin of what no claim names any more, so that a later
// claim judges it afresh.
func (r *Round) forgetUnclaimedOrigins() {
	l := r.Ledger
	for _, attachment := range l.Attachments {
		named := slices.ContainsFunc(l.Claims, func(c *ledger.Claim) bool { return c.Names(attachment.Policy) })
		if subject := (subject{attachment.Policy}); !named && len(r.marksOn(subject)) == 0 && !r.awaitsProof(subject) {
			attachment.Origin = ledger.Untracked
		}
	}
	if !r.hasBoundaryClaim() && len(r.marksOn(theBoundary)) == 0 {
		l.Boundary.Original = ""
	}
}

// conclude turns the job into an outcome.
func (r *Round) conclude(job *ledger.Job) {
	l := r.Ledger
	l.Jobs = without(l.Jobs, job)
	// Once a later request has succeeded, no event will ask for the outcomes of the claim's earlier ones.
	if job.Failure == "" {
		l.Outcomes = filter(l.Outcomes, func(o *ledger.Outcome) bool { return o.Request == r.own || !ofSameClaim(o, job) })
	}
	l.Outcomes = append(l.Outcomes, &ledger.Outcome{Request: job.ID, Expires: later(job.Deadline, r.now).Add(timing.Withdrawing), Report: job.Report})
}

func ofSameClaim(outcome *ledger.Outcome, job *ledger.Job) bool {
	claim, _, numbered := strings.Cut(job.ID, "/")
	return numbered && strings.HasPrefix(outcome.Request, claim+"/")
}

// inheritNotes copies the notes of the claim's earlier requests to the job. One of them may
// have done this job's work after its own event had timed out, so that nobody saw its notes.
func (r *Round) inheritNotes(job *ledger.Job) {
	for _, earlier := range filter(r.Ledger.Outcomes, func(o *ledger.Outcome) bool { return ofSameClaim(o, job) }) {
		for _, note := range earlier.Notes {
			job.Notes = with(job.Notes, note)
		}
	}
}

// pruneLedger drops what no request can need any more.
func (r *Round) pruneLedger() {
	l := r.Ledger
	r.forgetUnclaimedOrigins()
	past := func(moment time.Time) bool { return moment.Before(r.now) }
	// Keep outcomes that name a policy we could not restore: continue-update-rollback may come days later, and must report it.
	l.Outcomes = filter(l.Outcomes, func(o *ledger.Outcome) bool { return o.Request == r.own || !past(o.Expires) || len(o.NotRestored) > 0 })
	maps.DeleteFunc(l.Released, func(_ string, until time.Time) bool { return past(until) })
	// Stop waiting for an unanswered provisioning after an hour, as we do for one whose id we know.
	if past(l.Unanswered.At.Add(timing.EventLifetime)) {
		l.Unanswered.At = time.Time{}
	}

	known := func(at time.Time) bool { return !past(at.Add(timing.Staleness + timing.ClockSkew)) }
	matters := func(w *ledger.Write) bool { return w != nil && (w.InFlight || known(w.At)) }
	l.Attachments = filter(l.Attachments, func(a *ledger.Attachment) bool {
		return a.Origin != ledger.Untracked || matters(a.Write) || known(a.Listed) || r.awaitsProof(subject{a.Policy})
	})
	if !r.hasBoundaryClaim() && !matters(l.Boundary.Write) && !r.awaitsProof(theBoundary) {
		l.Boundary.Write = nil
	}
}

// notRestored tells the job's event, and the history, of something that could not be put back.
func (r *Round) notRestored(job *ledger.Job, policy attach.Policy, note string) {
	job.NotRestored, job.Notes = with(job.NotRestored, policy), with(job.Notes, note)
	r.record(job, ledger.ActionNotRestored, policy, note)
}
