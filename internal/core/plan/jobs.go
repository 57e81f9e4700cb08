package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// Withdrawn is the failure of a request that a later one of its owner overtook.
const Withdrawn = "A later event for this resource took the place of this one, which changed nothing."

// maxRemembered is how many removals of earlier deploys a claim keeps for rollbacks.
const maxRemembered = 100

// restores reports whether the job only takes back an amendment.
func restores(job *ledger.Job) bool { return job.Op == ledger.OpAmend && job.Rollback }

// startClaim makes, amends or repairs a claim, or refuses with nothing changed.
func (p *Plan) startClaim(job *ledger.Job) {
	l := p.Ledger
	claim := l.Claim(job.Claim)
	_, released := l.Released[job.Claim]
	overtaken := released || claim != nil && (claim.Going || job.Op != ledger.OpRepair && claim.Seq > job.Seq)
	switch {
	case job.Op == ledger.OpRepair && (claim == nil || overtaken || claim.Remade || p.busy(claim)),
		restores(job) && (claim == nil || overtaken),
		p.View.Missing && (job.Evict != "" || job.Op == ledger.OpClaim && job.Rollback && p.impatient(job)):
		// There is nothing to do, but for a provisioning that may be owed.
		job.Op, job.Claim, job.Policies, job.Stage = ledger.OpRepair, "", nil, ledger.Applying
		return
	case overtaken:
		p.settle(job, ledger.Outcome{Failure: Withdrawn})
		return
	case job.Op == ledger.OpRepair:
		job.Wish, job.Owner, job.Seq, job.Committed = claim.Wish, claim.Owner, claim.Seq, claim.Seq
	}

	if !restores(job) {
		if refusal, mayHeal := p.refusal(job); refusal != "" {
			if !mayHeal || p.impatient(job) {
				p.settle(job, ledger.Outcome{Failure: refusal})
			}
			return
		}
	}
	p.supersede(job)
	foreignBoundary := p.foreignBoundary()
	job.Stage, job.Before, job.Left = ledger.Applying, nil, nil
	if claim == nil {
		claim = &ledger.Claim{ID: job.Claim, Owner: job.Owner, Since: p.Now}
		l.Claims = append(l.Claims, claim)
	} else {
		before := *claim
		job.Before = &before
	}
	claim.Wish, claim.Seq = job.Wish, job.Seq
	claim.Removed = claim.Removed[max(0, len(claim.Removed)-maxRemembered):]
	if restores(job) {
		p.putBack(job, claim)
		return
	}
	claim.Remade = false
	if job.Before != nil && job.Op != ledger.OpRepair {
		claim.Renewed = p.Now
	}
	switch claim.Purpose {
	case attach.Boundary:
		p.claimBoundary(job, claim, foreignBoundary)
	case attach.Attachments:
		p.claimAttachments(job, claim)
	}
}

// refusal says why the claim cannot be made, and whether waiting could change that.
func (p *Plan) refusal(job *ledger.Job) (reason string, mayHeal bool) {
	target := p.Ledger.Target
	switch {
	case p.Unreadable != "":
		return p.Unreadable, false
	case p.View.Missing:
		return p.missingReason(), true
	case p.Full && job.Op == ledger.OpClaim:
		return fmt.Sprintf("%s has %d claims, and its ledger has room for no more. Declare its policies in fewer resources.",
			target.Title(), len(p.Ledger.Claims)), false
	case job.Evict != "":
		return "", false
	}
	if reason := offLimits(target, p.View.Identity, p.Limits); reason != "" {
		return reason, false
	}
	switch job.Purpose {
	case attach.ForceDetach:
		return p.forceRefusal(), true
	case attach.Boundary:
		return p.boundaryRefusal(job), false
	}
	return p.attachmentRefusal(job), false
}

// startRelease ends a claim.
func (p *Plan) startRelease(job *ledger.Job) {
	l := p.Ledger
	if l.Released == nil {
		l.Released = map[string]time.Time{}
	}
	l.Released[job.Claim] = p.Now
	job.Stage = ledger.Applying
	p.supersede(job)
	claim := l.Claim(job.Claim)
	if claim == nil {
		return
	}
	job.Provision = claim.Provision
	p.release(job, claim, job.Rollback)
}

// supersede ends the claim's earlier jobs, and has this one finish their tidying up.
func (p *Plan) supersede(job *ledger.Job) {
	for _, earlier := range those(p.Ledger.Jobs, func(other *ledger.Job) bool {
		if other == job || other.Claim != job.Claim {
			return false
		}
		return other.Stage != ledger.Queued || other.Op != ledger.OpRelease && (job.Op == ledger.OpRelease || other.Seq < job.Seq)
	}) {
		for _, step := range p.Ledger.Steps {
			if slices.Contains(step.Jobs, earlier.ID) {
				step.Jobs = append(without(without(step.Jobs, earlier.ID), job.ID), job.ID)
			}
		}
		p.settle(earlier, ledger.Outcome{Failure: Withdrawn})
	}
}

// reject fails a job that has started. Its event hears of it once it is undone.
func (p *Plan) reject(job *ledger.Job, reason string) {
	p.undo(job)
	job.Stage, job.Failure = ledger.Undoing, reason
}

// undo takes back what the job did to its claim.
func (p *Plan) undo(job *ledger.Job) {
	claim := p.Ledger.Claim(job.Claim)
	switch {
	case claim == nil:
	case job.Before == nil:
		p.release(job, claim, true)
	default:
		claim.Wish, claim.Seq = job.Before.Wish, job.Before.Seq
		if job.Before.Remade {
			// It had nothing on this principal before the job.
			claim.Remade = true
			p.giveUp(job, claim, true)
			return
		}
		p.putBack(job, claim)
	}
}

func (p *Plan) busy(claim *ledger.Claim) bool {
	return slices.ContainsFunc(p.Ledger.Jobs, func(job *ledger.Job) bool { return job.Claim == claim.ID && job.Stage != ledger.Queued })
}

// overdue reports whether the job's event has given up. A release never lapses.
func (p *Plan) overdue(job *ledger.Job) bool {
	return job.Op != ledger.OpRelease && !restores(job) && !p.Now.Before(job.Deadline)
}

func (p *Plan) lateReason() string {
	return fmt.Sprintf("The change to %s was not finished in time. Raise ServiceTimeout, and deploy again.", p.Ledger.Target)
}

// lapse fails the overdue claims, so that no later round grants them.
func (p *Plan) lapse() {
	reason := p.lateReason()
	for _, job := range those(p.Ledger.Jobs, p.overdue) {
		switch job.Stage {
		case ledger.Queued:
			p.settle(job, ledger.Outcome{Failure: reason})
		case ledger.Applying:
			p.reject(job, reason)
		case ledger.Suspended:
			job.Stage, job.Failure = ledger.Undoing, reason
		}
	}
}

// Settle gives an outcome to each job that has nothing left to wait for.
func (p *Plan) Settle() {
	for _, job := range p.jobsAt(ledger.Applying, ledger.Undoing, ledger.Suspended) {
		if p.waits(job) {
			continue
		}
		if !job.Stuck {
			p.dropGoing(job)
		}
		switch {
		case job.Stage == ledger.Undoing:
			p.settle(job, ledger.Outcome{Failure: job.Failure})
		case job.Stage == ledger.Suspended && !p.Ledger.Owed:
			p.resume(job)
		case job.Stage == ledger.Applying && (!job.Provision || !p.Ledger.Owed) && !p.overdue(job):
			p.settle(job, p.success(job))
		}
	}
}

// dropGoing completes the job's tidying up: its put-backs are made, and a claim
// that is going has gone.
func (p *Plan) dropGoing(job *ledger.Job) {
	l := p.Ledger
	claim := l.Claim(job.Claim)
	if claim == nil {
		return
	}
	if restores(job) || job.Stage != ledger.Applying {
		claim.Removed = those(claim.Removed, func(r ledger.Removal) bool { return r.Seq <= job.Committed })
	}
	if claim.Going {
		l.Claims = without(l.Claims, claim)
		for _, other := range l.Claims {
			other.Yields = those(other.Yields, func(y ledger.Yield) bool { return y.To != claim.ID })
		}
	} else if !claim.Remade {
		return
	}
	current := p.currentClaims()
	l.Attachments = slices.DeleteFunc(l.Attachments, func(a *ledger.Attachment) bool {
		return a.Policy.In(claim.Policies) && l.Step(detaching(a.Policy)) == nil &&
			!slices.ContainsFunc(current, func(c *ledger.Claim) bool { return names(c, a.Policy) })
	})
	if !slices.ContainsFunc(current, func(c *ledger.Claim) bool { return c.Purpose == attach.Boundary }) {
		l.Boundary = nil
	}
}

func (p *Plan) success(job *ledger.Job) ledger.Outcome {
	outcome := ledger.Outcome{Left: job.Left}
	if claim := p.Ledger.Claim(job.Claim); claim != nil {
		outcome.Undoable = len(claim.Removed) > 0 || slices.ContainsFunc(claim.Policies, p.found)
	}
	return outcome
}

func (p *Plan) settle(job *ledger.Job, outcome ledger.Outcome) {
	l := p.Ledger
	if l.Outcomes == nil {
		l.Outcomes = map[string]ledger.Outcome{}
	}
	outcome.At = p.Now
	l.Outcomes[job.ID] = outcome
	l.Jobs = without(l.Jobs, job)
}
