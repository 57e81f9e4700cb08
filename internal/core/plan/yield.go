package plan

import (
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// mayYield reports whether the policy is wanted only by claims that the job's
// claim replaces, and would be detached with them anyway.
func (p *Plan) mayYield(job *ledger.Job, policy attach.Policy) bool {
	wanting := p.Wanting(policy)
	if job.Op != ledger.OpClaim || len(wanting) == 0 || policy.In(job.Policies) {
		return false
	}
	if slices.ContainsFunc(wanting, func(claim *ledger.Claim) bool { return claim.Owner != job.Owner || claim.Seq > job.Seq }) {
		return false
	}
	if record := p.Ledger.Attachment(policy); job.Rollback && record != nil {
		// The claims that it replaces are being rolled back, so they adopt nothing.
		return !p.stays(*record, true)
	}
	return !p.Outlives(policy) || excludes(job.Wish, policy) && p.Limits.Removals.Allows(string(policy))
}

func (p *Plan) yield(job *ledger.Job, policy attach.Policy) {
	for _, claim := range p.Wanting(policy) {
		claim.Yields = append(claim.Yields, ledger.Yield{Policy: policy, To: job.Claim})
	}
	// The view may not cover the policy, and so cannot say that it has gone already.
	p.order(job, detaching(policy), ledger.Yielded).Repeat = false
}

// unyield brings back what made room for a claim that is going.
func (p *Plan) unyield(job *ledger.Job, going *ledger.Claim) {
	for _, claim := range p.currentClaims() {
		for _, yield := range claim.Yields {
			if yield.To == going.ID && !claim.Going && !p.yielded(claim, yield.Policy) {
				p.order(job, attaching(yield.Policy), ledger.PutBack)
			}
		}
	}
}

// yieldOne gives up one attachment for the sake of one of the jobs, and reports
// whether there was one to give up.
func (p *Plan) yieldOne(jobs []*ledger.Job) bool {
	// What we attached goes before what we only adopted.
	for _, found := range []bool{false, true} {
		for _, job := range jobs {
			for _, record := range p.Ledger.Attachments {
				if job.Stage == ledger.Applying && record.Found == found && p.mayYield(job, record.Policy) {
					p.yield(job, record.Policy)
					return true
				}
			}
		}
	}
	return false
}

// OverQuota records that the target has no room for the step's policy. What was
// to be removed anyway goes first, then an old attachment yields; otherwise the
// step fails.
func (p *Plan) OverQuota(step *ledger.Step, reason string) {
	for _, removal := range p.Ledger.Steps {
		if removal.Last {
			removal.Last = false
			return
		}
	}
	if !p.yieldOne(p.jobsOf(step)) {
		p.Refused(step, reason)
	}
}
