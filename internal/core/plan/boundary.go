package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

func bounding(policy attach.Policy) targets.Change {
	return targets.Change{Action: targets.SetBoundary, Policy: policy}
}

// boundary is the one in force, or that will be once the steps are taken. One
// that no stale read can explain was set by somebody else, however recently.
func (p *Plan) boundary() attach.Policy {
	shown := p.View.Boundary
	if ours, ok := p.latest(bounding("")); ok && (shown == "" || shown.In(ours.Earlier) || p.Ledger.Step(ours.Change) != nil) {
		return ours.Policy
	}
	return shown
}

func (p *Plan) earlierBoundaries() []attach.Policy {
	ours, _ := p.latest(bounding(""))
	earlier := slices.Concat(ours.Earlier, []attach.Policy{ours.Policy, p.View.Boundary})
	slices.Sort(earlier)
	return without(slices.Compact(earlier), "")
}

// ClaimedBoundary is the newest live boundary claim on this principal, or nil.
func (p *Plan) ClaimedBoundary() *ledger.Claim {
	for _, claim := range slices.Backward(p.currentClaims()) {
		if claim.Purpose == attach.Boundary && !claim.Going {
			return claim
		}
	}
	return nil
}

// foreignBoundary is the boundary in force if no claim put it there.
func (p *Plan) foreignBoundary() attach.Policy {
	current := p.boundary()
	if p.Ledger.Boundary != nil && slices.ContainsFunc(p.currentClaims(), func(claim *ledger.Claim) bool {
		return claim.Purpose == attach.Boundary && current.In(claim.Policies)
	}) {
		return ""
	}
	return current
}

func (p *Plan) boundaryRefusal(job *ledger.Job) string {
	target, wanted := p.Ledger.Target, job.Policies[0]
	for _, claim := range p.Ledger.Claims {
		if claim.Purpose == attach.Boundary && !claim.Going && claim.Owner.StackID != job.Owner.StackID && !wanted.In(claim.Policies) {
			return fmt.Sprintf("%s can have one permissions boundary, and %s claims %s. Use that one, or remove that resource first.",
				target.Title(), claim.Owner, claim.Policies[0])
		}
	}
	foreign := p.foreignBoundary()
	if original := p.Ledger.Boundary; original != nil && job.Op == ledger.OpClaim && !job.Rollback &&
		original.Original.Is(p.boundary()) && !original.Original.Is(wanted) {
		foreign = original.Original // Claiming it as it was has given no leave to replace it.
	}
	switch {
	case foreign == "":
	case foreign.Is(wanted):
		if job.IfAlreadyAttached == attach.Fail && !job.Rollback {
			return fmt.Sprintf("%s already had the permissions boundary %s, and IfAlreadyAttached is Fail. Remove it, or choose Keep.",
				target.Title(), foreign)
		}
	case job.IfAlreadyAttached != attach.Adopt:
		return fmt.Sprintf("%s has the permissions boundary %s, which no resource set. "+
			"To replace it until this resource is deleted, set IfAlreadyAttached to Adopt.", target.Title(), foreign)
	case !p.Limits.Boundaries.Allows(string(foreign)):
		return fmt.Sprintf("%s has the permissions boundary %s, which could not be put back because it is not among the allowed boundaries. "+
			"Add it to the provider's AllowedBoundaries.", target.Title(), foreign)
	}
	return ""
}

// claimBoundary puts the newest claim's boundary in force, and notes the
// foreign one that it replaces.
func (p *Plan) claimBoundary(job *ledger.Job, claim *ledger.Claim, foreign attach.Policy) {
	if p.Ledger.Boundary == nil || foreign != "" {
		p.Ledger.Boundary = &ledger.Boundary{Original: foreign}
	}
	next := p.ClaimedBoundary().Policies[0]
	if foreign != "" && !foreign.Is(next) {
		claim.Removed = append(claim.Removed, ledger.Removal{Policy: foreign, Seq: job.Seq})
	}
	if own := those(p.Ledger.Claims, func(c *ledger.Claim) bool { return c.Owner == job.Owner && !c.Going }); job.Rollback && len(own) > 1 {
		// This claim stands for how things were before the one that it replaces.
		next = cmp.Or(displaced(own[len(own)-2], 0), next)
	}
	p.order(job, bounding(next), ledger.Claimed)
}

// displaced is the foreign boundary that the claim first replaced after seq, or "".
func displaced(claim *ledger.Claim, seq int64) attach.Policy {
	for _, removal := range claim.Removed {
		if removal.Seq > seq {
			return removal.Policy
		}
	}
	return ""
}

// putBackBoundary restores a foreign boundary that the job's deploy replaced,
// even where an older claim wants another: it may have been set in an incident.
func (p *Plan) putBackBoundary(job *ledger.Job, claim *ledger.Claim) bool {
	foreign, claims := displaced(claim, job.Committed), p.Ledger.Claims
	newer := slices.ContainsFunc(claims[slices.Index(claims, claim)+1:], func(c *ledger.Claim) bool {
		return c.Purpose == attach.Boundary && !c.Going && !c.Remade
	})
	if foreign == "" || newer || !p.boundary().In(claim.Policies) {
		return false
	}
	p.order(job, bounding(foreign), ledger.PutBack)
	return true
}

// releaseBoundary brings back the boundary before the claim's. One that somebody
// else has set meanwhile stays, since taking it away could grant access.
func (p *Plan) releaseBoundary(job *ledger.Job, going *ledger.Claim) {
	if p.Ledger.Boundary == nil || p.Unreadable == "" && !p.boundary().In(going.Policies) {
		return
	}
	next := p.Ledger.Boundary.Original
	if claim := p.ClaimedBoundary(); claim != nil {
		next = claim.Policies[0]
	}
	if !next.In(going.Policies) {
		p.order(job, bounding(next), ledger.Released)
	}
}
