package plan

import (
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// On a full target an update cannot attach its new policy before the old one
// goes. The old claim then yields the policy to the new claim, and gets it back
// if the new claim is released first.

func (s *State) hasYielded(claim *ledger.Claim, policy attach.Policy) bool {
	return slices.ContainsFunc(claim.Yields, func(yield ledger.Yield) bool {
		successor := s.Ledger.Claim(yield.To)
		return yield.Policy.Is(policy) && successor != nil && !successor.Releasing
	})
}

func (s *State) anyYielded(policy attach.Policy) bool {
	return slices.ContainsFunc(s.Ledger.Claims, func(c *ledger.Claim) bool {
		return slices.ContainsFunc(c.Yields, func(yield ledger.Yield) bool { return yield.Policy.Is(policy) })
	})
}

// yieldedTo is the claims that have made room for this one.
func (s *State) yieldedTo(claim *ledger.Claim) []*ledger.Claim {
	return filter(s.Ledger.Claims, func(c *ledger.Claim) bool {
		return slices.ContainsFunc(c.Yields, func(yield ledger.Yield) bool { return yield.To == claim.ID })
	})
}

// mayYield reports whether the policy is wanted only by claims that the job's
// claim replaces, and would be detached with them anyway.
func (r *Round) mayYield(job *ledger.Job, policy attach.Policy) bool {
	wanting, origin := r.Wanting(policy), r.Ledger.Origin(policy)
	switch {
	case job.Op != ledger.OpClaim || len(wanting) == 0 || origin == ledger.Untracked || policy.In(job.Policies):
		return false
	case slices.ContainsFunc(wanting, func(claim *ledger.Claim) bool { return claim.Owner != job.Owner || claim.Seq > job.Seq }):
		return false
	case job.Rollback:
		// The claims that it replaces are being rolled back, so they adopt nothing.
		return origin == ledger.Ours || origin == ledger.Adopted
	}
	struck := all(wanting, func(claim *ledger.Claim) bool { return excludes(claim.Terms, policy) })
	return !r.Outlives(policy) ||
		origin.Foreign() && !policy.IsQuarantine() && excludes(job.Terms, policy) && (struck || r.Limits.Removals.Allows(string(policy)))
}

func (r *Round) yield(job *ledger.Job, policy attach.Policy) {
	for _, claim := range r.Wanting(policy) {
		claim.Yields = with(claim.Yields, ledger.Yield{Policy: policy, To: job.Claim})
	}
	mark(job, ledger.Yielded, policy)
}

// yieldOne gives up one policy for the sake of one of the jobs, and reports
// whether there was one to give up. What we attached goes before what we adopted.
func (r *Round) yieldOne(jobs []*ledger.Job) bool {
	for _, foreign := range []bool{false, true} {
		for _, job := range filter(jobs, inProgress) {
			for _, attachment := range r.Ledger.Attachments {
				gone := r.proves(targets.Change{Action: targets.Detach, Policy: attachment.Policy})
				if attachment.Origin.Foreign() == foreign && !gone && r.mayYield(job, attachment.Policy) {
					r.yield(job, attachment.Policy)
					return true
				}
			}
		}
	}
	return false
}

// returnYielded marks the claim's policies that made room for a claim that is going.
// A claim on an earlier principal gets them back too: its yields on that one were forgotten.
func (r *Round) returnYielded(job *ledger.Job, claim *ledger.Claim) {
	for _, yield := range claim.Yields {
		if !claim.Releasing && !r.hasYielded(claim, yield.Policy) {
			mark(job, ledger.Returned, yield.Policy)
		}
	}
}

// recordYieldAsRemoval is for a claim that is rolled back after it gave up somebody else's policy to
// make room. A rolled-back claim adopts nothing, so that policy must return. It is recorded as
// a removal by the claim that took its room, or else by this one, whose rollback then puts it back.
func (r *Round) recordYieldAsRemoval(claim *ledger.Claim) {
	for _, yield := range claim.Yields {
		if origin := r.Ledger.Origin(yield.Policy); !origin.Foreign() || origin == ledger.Adopted || len(r.Wanting(yield.Policy)) > 0 {
			continue
		}
		restorer := r.Ledger.Claim(yield.To)
		if restorer == nil || restorer.Releasing {
			restorer = claim
		}
		restorer.Removed = with(restorer.Removed, ledger.Removal{Policy: yield.Policy, Seq: restorer.Seq})
	}
}
