package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

func names(claim *ledger.Claim, policy attach.Policy) bool {
	return claim.Purpose == attach.Attachments && policy.In(claim.Policies)
}

// naming is the live claims that list the policy, whether or not it has yielded.
func (p *Plan) naming(policy attach.Policy) []*ledger.Claim {
	return those(p.Ledger.Claims, func(claim *ledger.Claim) bool { return !claim.Going && names(claim, policy) })
}

// Wanting is the claims for whose sake the policy must be attached.
func (p *Plan) Wanting(policy attach.Policy) []*ledger.Claim {
	return those(p.naming(policy), func(claim *ledger.Claim) bool { return !p.yielded(claim, policy) })
}

func (p *Plan) yielded(claim *ledger.Claim, policy attach.Policy) bool {
	return slices.ContainsFunc(claim.Yields, func(yield ledger.Yield) bool {
		successor := p.Ledger.Claim(yield.To)
		return yield.Policy.Is(policy) && successor != nil && !successor.Going
	})
}

// found reports whether the policy was attached before any claim.
func (p *Plan) found(policy attach.Policy) bool {
	record := p.Ledger.Attachment(policy)
	return record != nil && record.Found
}

func (p *Plan) attachmentRefusal(job *ledger.Job) string {
	target := p.Ledger.Target
	removals, _ := p.exclusions(job.Wish, job.Rollback)
	for _, policy := range job.Policies {
		foreign := p.found(policy) || p.Ledger.Attachment(policy) == nil && p.surelyAttached(policy)
		if foreign && job.IfAlreadyAttached == attach.Fail && !job.Rollback && job.Op != ledger.OpRepair {
			return fmt.Sprintf("%s already had %s attached, and IfAlreadyAttached is Fail. Detach it, or choose Keep or Adopt.",
				target.Title(), policy)
		}
		if rival := p.namesake(policy); rival != "" && !rival.In(removals) && !p.mayYield(job, rival) {
			return fmt.Sprintf("%s already refers to a policy named %s under the path %s, and an account holds only one policy of a name. "+
				"Remove that reference, or give the same Path.", target.Title(), rival.Name(), rival.Path())
		}
	}
	if removals = those(removals, p.surelyAttached); len(removals) > job.MaxRemovals {
		return TooMany("%d policies from "+target.String(), removals, job.MaxRemovals)
	}
	return ""
}

// claimAttachments attaches all the claim's policies, listed or not, since a
// list may be stale. It first notes which were there before any claim.
func (p *Plan) claimAttachments(job *ledger.Job, claim *ledger.Claim) {
	l := p.Ledger
	p.exclude(job, claim)
	for _, policy := range claim.Policies {
		if p.yielded(claim, policy) {
			continue
		}
		if rival := p.namesake(policy); rival != "" {
			p.yield(job, rival)
		}
		untouched := false
		if record := l.Attachment(policy); record != nil && p.takenAway(policy) {
			*record = ledger.Attachment{Policy: policy}
		} else if record == nil {
			found := p.surelyAttached(policy)
			l.Attachments = append(l.Attachments, &ledger.Attachment{Policy: policy, Found: found})
			untouched = !found && l.Step(attaching(policy)) == nil
		}
		step := p.order(job, attaching(policy), ledger.Claimed)
		step.Untried = step.Untried || untouched
	}
}

// takenAway reports whether somebody else has detached a claimed policy, so that
// attaching it now makes it ours, wherever it first came from.
func (p *Plan) takenAway(policy attach.Policy) bool {
	_, ourDoing := p.latest(attaching(policy))
	return !ourDoing && !policy.In(p.View.Policies) && len(p.Wanting(policy)) == len(p.naming(policy))
}

// release makes the claim want nothing.
func (p *Plan) release(job *ledger.Job, claim *ledger.Claim, rollback bool) {
	claim.Going = true
	p.giveUp(job, claim, rollback)
}

// giveUp orders what follows from the claim no longer counting.
func (p *Plan) giveUp(job *ledger.Job, claim *ledger.Claim, rollback bool) {
	switch {
	case job.Leave:
	case claim.Purpose == attach.Boundary:
		if !rollback || !p.putBackBoundary(job, claim) {
			p.releaseBoundary(job, claim)
		}
	case claim.Purpose == attach.ForceDetach:
		p.force(job, claim)
	default:
		for _, policy := range claim.Policies {
			p.releaseAttachment(job, claim, policy, rollback)
		}
		p.unyield(job, claim)
		if rollback {
			p.putBack(job, claim)
		}
	}
	p.stopClaiming(job)
}

func (p *Plan) releaseAttachment(job *ledger.Job, claim *ledger.Claim, policy attach.Policy, rollback bool) {
	record := p.Ledger.Attachment(policy)
	if record == nil {
		return // It was on an earlier principal of this name, or has gone already.
	}
	if !rollback && !claim.Remade {
		*record = p.lastWord(*record, claim)
	}
	wanted := slices.ContainsFunc(p.Wanting(policy), func(other *ledger.Claim) bool { return !other.Remade })
	if wanted || p.stays(*record, rollback) {
		return
	}
	if !p.cancel(job, attaching(policy)) {
		p.order(job, detaching(policy), ledger.Released)
	}
}

// lastWord is the record once the claim has said what should become of a policy
// that was there before it.
func (p *Plan) lastWord(record ledger.Attachment, claim *ledger.Claim) ledger.Attachment {
	succeeded := slices.ContainsFunc(p.naming(record.Policy), func(c *ledger.Claim) bool { return c != claim && c.Owner == claim.Owner })
	switch {
	case !record.Found || succeeded:
		// The same resource's newer claim speaks for it.
	case claim.Exclusive == attach.OtherPrincipals || excludes(claim.Wish, record.Policy):
		record.Adopted, record.Kept = true, false
	case claim.IfAlreadyAttached == attach.Adopt:
		record.Adopted = true
	default:
		record.Kept = true
	}
	return record
}

// stays reports whether the attachment outlives its last claim.
func (p *Plan) stays(record ledger.Attachment, rollback bool) bool {
	switch {
	case !record.Found, record.Adopted && !record.Kept:
		return false
	case rollback:
		return true
	}
	return !p.Limits.Removals.Allows(string(record.Policy)) || !slices.ContainsFunc(p.Ledger.Claims, func(c *ledger.Claim) bool {
		return !c.Going && !c.Remade && !p.busy(c) && excludes(c.Wish, record.Policy)
	})
}

// Outlives reports whether the policy would stay attached if all its claims went.
func (p *Plan) Outlives(policy attach.Policy) bool {
	record := p.Ledger.Attachment(policy)
	if record == nil {
		return true
	}
	after := *record
	for _, claim := range p.naming(policy) {
		after = p.lastWord(after, claim)
	}
	return p.stays(after, false)
}

// namesake is another reference on the target that has the policy's name.
func (p *Plan) namesake(policy attach.Policy) attach.Policy {
	if policy.IsReference() {
		for _, other := range p.Attached() {
			if other.IsReference() && strings.EqualFold(other.Name(), policy.Name()) && !other.Is(policy) {
				return other
			}
		}
	}
	return ""
}
