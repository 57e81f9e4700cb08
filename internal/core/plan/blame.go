package plan

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// unexplainedTries is how often a provisioning may fail for no reason that points
// at a policy, before any claim is suspected (assumption failure-reasons).
const unexplainedTries = 4

// blame decides what follows from a failed provisioning. One provisioning serves
// many jobs, and only a job whose claim is at fault should fail. The first row that
// matches decides.
func (r *Round) blame() {
	p := &r.Ledger.Provisioning
	if p.State != ledger.Failed {
		return
	}
	failure, jobs := p.Failure, r.awaitingProvisioning()
	r.recordProvisioning("failed: " + failure.Failure)
	if failure.Cause != targets.Unexplained {
		// Whatever caused the failures before this one has passed.
		p.Failures = 0
	}
	*p = ledger.Provisioning{Failures: p.Failures + 1}

	suspects := filter(jobs, func(job *ledger.Job) bool { return inProgress(job) && job.Op != ledger.OpRepair && !job.Rollback })
	guilty := filter(suspects, func(job *ledger.Job) bool { return failure.Policy != "" && failure.Policy.In(job.Policies) })
	restorers := filter(jobs, func(job *ledger.Job) bool { return failure.Policy != "" && r.hasPutBack(job, failure.Policy) })
	switch {
	case r.targetIsGone():
	case failure.Cause == targets.Unexplained && p.Failures < unexplainedTries:
		p.Next = r.now.Add(timing.FirstProvisioningRetry << (p.Failures - 1))
	case failure.Cause == targets.RoleFull && r.yieldOne(jobs):
	case len(guilty) > 0:
		for _, job := range guilty {
			r.fail(job, r.blamedReason(failure))
		}
		p.Failures = 0
	case len(restorers) > 0:
		for _, job := range restorers {
			r.abandonPutBack(job, failure)
		}
	case len(suspects) == 0 || failure.Cause != targets.Unexplained && failure.Cause != targets.RoleFull:
		r.blameNobody(jobs, failure)
	case len(suspects) == 1:
		// It is at fault if a provisioning without it succeeds.
		r.undo(suspects[0], ledger.Suspended)
		suspects[0].Failure = r.blamedReason(failure)
	default:
		// The newer half waits for its turn while the older half is tried alone.
		for _, job := range suspects[len(suspects)/2:] {
			r.undo(job, ledger.Suspended)
		}
	}
}

func (r *Round) blamedReason(failure targets.Provisioning) string {
	return fmt.Sprintf("%s could not be provisioned with this resource's policies, so they were taken off again. %s", r.Ledger.Target.Title(), explained(failure))
}

// explained is a failure with its advice. A refusal's reason has both already.
func explained(failure targets.Provisioning) string {
	if failure.Advice == "" {
		return failure.Failure
	}
	return failure.Advice + " AWS says: " + failure.Failure
}

// blameNobody is for a set that cannot be provisioned whatever the jobs do. Claims
// are taken back and fail. Releases fail, so that they are tried again; but a
// rollback is not held up. The set still needs a provisioning.
func (r *Round) blameNobody(jobs []*ledger.Job, failure targets.Provisioning) {
	reason := fmt.Sprintf("%s cannot be provisioned, with or without this change. %s", r.Ledger.Target.Title(), explained(failure))
	for _, job := range jobs {
		// A stuck job has a failure of its own, which this one must not excuse.
		job.Unprovisioned = job.Stage != ledger.Stuck
		switch {
		case job.Stage == ledger.Applying && job.Rollback:
			job.Notes = with(job.Notes, reason)
		case inProgress(job) && job.Op != ledger.OpRepair:
			// Some accounts may have its policies, so it waits for one more provisioning.
			r.fail(job, reason+" You may also set Provision to false, and provision the set yourself.")
			continue
		case job.Stage == ledger.Applying || job.Stage == ledger.Suspended:
			job.Failure = reason
		}
		r.updateClaimAfter(job)
		r.conclude(job)
	}
}

// abandonPutBack gives up a put-back whose policy an account no longer has. Otherwise
// the set could never be provisioned again.
func (r *Round) abandonPutBack(job *ledger.Job, failure targets.Provisioning) {
	change := targets.Change{Action: targets.Attach, Policy: failure.Policy}
	var staying attach.Policy
	if claim := r.Ledger.Claim(job.Claim); claim.Purpose == attach.Boundary {
		change.Action, staying = targets.SetBoundary, claim.Policies[0]
		markBoundary(job, ledger.PutBack, staying)
	} else {
		r.Ledger.Track(change.Policy).Origin = ledger.Ours
		mark(job, ledger.Released, change.Policy)
	}
	r.notRestored(job, change.Policy, r.notRestoredNote(change, "an account that has the set no longer has that policy", staying))
}

// hasPutBack reports whether the job has put the policy back, as a policy or as the boundary.
func (r *Round) hasPutBack(job *ledger.Job, policy attach.Policy) bool {
	claim := r.Ledger.Claim(job.Claim)
	if claim == nil || policy.In(job.NotRestored) || inProgress(job) {
		return false
	}
	removed := slices.ContainsFunc(claim.Removed, func(removal ledger.Removal) bool { return removal.Policy.Is(policy) && removal.Seq > job.Committed })
	if claim.Purpose == attach.Boundary {
		return r.boundaryToBe().Is(policy) && !policy.In(claim.Policies)
	}
	return removed && len(r.Wanting(policy)) == 0 && r.willBeAttached(policy)
}
