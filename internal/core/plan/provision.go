package plan

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// ProvisioningDue reports whether jobs wait for nothing but a provisioning.
func (p *Plan) ProvisioningDue() bool {
	return p.Ledger.Owed && len(p.Ledger.Steps) == 0 && len(p.provisioned()) > 0
}

// provisioned is the jobs that a provisioning serves.
func (p *Plan) provisioned() []*ledger.Job {
	return those(p.jobsAt(ledger.Applying, ledger.Suspended), func(job *ledger.Job) bool { return job.Provision })
}

// OnlyReleasing reports whether no claim waits for the provisioning.
func (p *Plan) OnlyReleasing() bool {
	return !slices.ContainsFunc(p.provisioned(), func(job *ledger.Job) bool { return job.Op != ledger.OpRelease })
}

// Provisioned records how a provisioning ended. After a failure the view must cover Scope.
//
// When one fails, the round's claims are suspended and it is tried without them.
// If that succeeds, a lone claim was to blame, and several are applied again one
// at a time. If it fails too, none was.
func (p *Plan) Provisioned(result targets.Provisioning) {
	l := p.Ledger
	l.Provisioning = nil
	jobs := p.provisioned()
	entry := ledger.Entry{At: p.Now, Action: ledger.ActionProvision, Detail: "succeeded"}
	if result.Failure != "" {
		entry.Detail = "failed: " + result.Failure
	}
	for _, job := range jobs {
		entry.Owner = job.Owner
		l.Unrecorded = append(l.Unrecorded, entry)
	}
	if result.Failure == "" {
		l.Owed = false
		return
	}
	if result.OverQuota && p.yieldOne(jobs) {
		return
	}
	suspects := those(jobs, func(job *ledger.Job) bool {
		return job.Stage == ledger.Applying && (job.Op == ledger.OpClaim || job.Op == ledger.OpAmend) && !job.Rollback
	})
	for _, job := range suspects {
		p.undo(job)
		job.Stage = ledger.Suspended
		if len(suspects) == 1 {
			job.Failure = fmt.Sprintf("%s could not be provisioned with this resource's policies, so they were taken off again. "+
				"Make sure that each exists, and has room, in every account that has the set. AWS says: %s", l.Target.Title(), result.Failure)
		}
	}
	if len(suspects) == 0 {
		p.blameless(jobs, result.Failure)
	}
}

func (p *Plan) blameless(jobs []*ledger.Job, failure string) {
	for _, job := range jobs {
		outcome := p.success(job)
		outcome.Unprovisioned = true
		if !job.Rollback {
			outcome.Failure = fmt.Sprintf("%s cannot be provisioned, with or without this change. Mend the account that AWS names or remove "+
				"the set's assignments there; or set Provision to false and provision it yourself. AWS says: %s", p.Ledger.Target.Title(), failure)
		}
		p.settle(job, outcome)
	}
}

// resume goes on with a suspended job, now that provisioning works without it.
func (p *Plan) resume(job *ledger.Job) {
	if job.Failure != "" {
		p.settle(job, ledger.Outcome{Failure: job.Failure})
		return
	}
	job.Stage, job.Alone = ledger.Queued, true
}

// mayStart holds claims back while a failed provisioning is being traced. It
// also lets a permission set's detachment finish first: if we overruled one that
// may have been made, a conflict on attaching could mean "busy" or "still attached".
func (p *Plan) mayStart(job *ledger.Job) bool {
	if p.Ledger.Target.Kind == attach.PermissionSet && slices.ContainsFunc(p.Ledger.Steps, func(step *ledger.Step) bool {
		return step.Action == targets.Detach && step.Policy.In(job.Policies) && !restores(job)
	}) {
		return false
	}
	return !slices.ContainsFunc(p.Ledger.Jobs, func(other *ledger.Job) bool {
		return other.Stage == ledger.Suspended || other.Alone && (other.Stage != ledger.Queued || !job.Alone)
	})
}
