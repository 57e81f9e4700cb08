package plan

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// desired says what should be true of a marked policy. It reports false if the
// policy is to be left alone. The first row that matches decides. Keep and Adopt
// reach it through the policy's origin, which afterRelease sets.
func (s *State) desired(subject subject) (targets.Change, bool) {
	if subject == theBoundary {
		return s.desiredBoundary()
	}
	policy, marks := subject.policy, s.marksOn(subject)
	attached := targets.Change{Action: targets.Attach, Policy: policy}
	detached := targets.Change{Action: targets.Detach, Policy: policy}
	origin, wanted := s.Ledger.Origin(policy), s.wanted(policy, marks)
	switch {
	case slices.ContainsFunc(marks.because(ledger.Forced), func(m marking) bool { return s.mayForce(m.job, policy) }):
		// ForceDetach overrules the claims of its own stack.
		return detached, true
	case wanted && marks.any(ledger.Claimed, ledger.Returned, ledger.PutBack):
		return attached, true
	case wanted:
		// This row is the first promise: a claim wants it, so it is never detached.
		return targets.Change{}, false
	case marks.any(ledger.Excluded, ledger.Yielded):
		// If two exclusive claims remove a policy and one fails, the other still does.
		return detached, true
	case marks.any(ledger.PutBack):
		return attached, true
	case s.heldUnderOtherName(marks.because(ledger.Released), policy):
		// The first promise again, for a claim that is in the ledger of the principal's other name.
		return targets.Change{}, false
	case marks.any(ledger.Released) && (origin == ledger.Ours || origin == ledger.Adopted):
		// This row is the second promise: what is ours goes with its last claim.
		return detached, true
	}
	return targets.Change{}, false
}

// wanted reports whether any claim wants the policy. A claim on an earlier
// principal counts, since its resource still declares the policy, unless its own
// failed amendment is what attached it.
func (s *State) wanted(policy attach.Policy, marks markings) bool {
	return slices.ContainsFunc(s.Wanting(policy), func(claim *ledger.Claim) bool {
		return !s.IsRemade(claim) || !slices.ContainsFunc(marks.because(ledger.Released), func(m marking) bool { return m.job.Claim == claim.ID })
	})
}

// willBeAttached says how the policy stands once the marks on it are dealt with.
func (s *State) willBeAttached(policy attach.Policy) bool {
	if change, changes := s.desired(subject{policy}); changes {
		return change.Action == targets.Attach
	}
	return s.believedAttached(policy)
}

// originNow is the policy's origin for a claim that begins now.
func (s *State) originNow(policy attach.Policy) ledger.Origin {
	origin := s.Ledger.Origin(policy)
	switch {
	case origin == ledger.Untracked && s.believedAttached(policy):
		return ledger.Found
	case origin.Foreign() && s.presence(policy) == absent && !s.anyYielded(policy) && !s.marksOn(subject{policy}).any(ledger.PutBack):
		// It is absent, and not because we took it off for a yield or mean to put it back.
		// Somebody else has detached it, so attaching it now makes it ours.
		return ledger.Untracked
	}
	return origin
}

// afterRelease is the origin of a policy once the claim has said what should
// become of it. Keep overrules Adopt.
func (s *State) afterRelease(origin ledger.Origin, claim *ledger.Claim, policy attach.Policy) ledger.Origin {
	replaced := slices.ContainsFunc(s.naming(policy), func(c *ledger.Claim) bool { return c != claim && c.Owner == claim.Owner })
	switch {
	case !origin.Foreign() || replaced:
		// Another claim of the same resource speaks for it.
		return origin
	case claim.IfAlreadyAttached == attach.Adopt && origin != ledger.Kept:
		return ledger.Adopted
	}
	return ledger.Kept
}

// Outlives reports whether the policy would stay attached if all its claims went.
func (s *State) Outlives(policy attach.Policy) bool {
	origin := s.Ledger.Origin(policy)
	if origin == ledger.Untracked {
		return true
	}
	for _, claim := range s.naming(policy) {
		if origin.Foreign() && len(s.overrulingKeep(claim, policy, false)) > 0 {
			return false
		}
		origin = s.afterRelease(origin, claim, policy)
	}
	return origin != ledger.Ours && origin != ledger.Adopted
}

// claimAttachments marks the claim's policies, and notes which were there before it.
func (r *Round) claimAttachments(job *ledger.Job, claim *ledger.Claim) {
	r.exclude(job)
	for _, policy := range claim.Policies {
		if r.hasYielded(claim, policy) {
			continue
		}
		if rival := r.clashingReference(policy); rival != "" {
			r.yield(job, rival)
		}
		attachment, origin := r.Ledger.Track(policy), r.originNow(policy)
		if origin == ledger.Found && claim.IfAlreadyAttached == attach.Adopt && !job.Rollback &&
			(job.Before == nil || job.Before.IfAlreadyAttached != attach.Adopt) {
			r.record(job, ledger.ActionAdopt, policy, "it was already attached, and now goes with its last claim")
		}
		attachment.Origin = origin
		mark(job, ledger.Claimed, policy)
	}
}

// releaseAttachments marks the policies of a claim that no longer counts. In a
// rollback the claim has no say on what was there before it.
func (r *Round) releaseAttachments(job *ledger.Job, claim *ledger.Claim, rollback bool) {
	for _, policy := range claim.Policies {
		mark(job, ledger.Released, policy)
		if rollback {
			continue
		}
		attachment, last := r.Ledger.Track(policy), len(r.Wanting(policy)) == 0
		if !r.IsRemade(claim) {
			attachment.Origin = r.afterRelease(attachment.Origin, claim, policy)
		}
		if last && attachment.Origin != ledger.Adopted && attachment.Origin.Foreign() && r.believedAttached(policy) {
			if r.struckFromHolders(job, claim, policy) {
				attachment.Origin = ledger.Adopted
			}
			for _, list := range r.overrulingKeep(claim, policy, job.Teardown) {
				// It goes because of the list, so a rollback of the list puts it back.
				attachment.Origin, list.Removed = ledger.Adopted, with(list.Removed, ledger.Removal{Policy: policy, Seq: list.Seq})
			}
		}
		if last && r.willBeAttached(policy) && !r.claimedUnderOtherName(job, policy) {
			r.noteKept(job, policy, r.whyKept(claim, attachment.Origin))
		}
	}
}

func (r *Round) whyKept(claim *ledger.Claim, origin ledger.Origin) string {
	switch {
	case r.IsRemade(claim):
		return fmt.Sprintf("the %s was made anew, and no claim put it on the new one", r.Ledger.Target.Kind.Noun())
	case origin == ledger.OursUnderTwoNames:
		return fmt.Sprintf("a resource still declares it under an earlier name of the %s", r.Ledger.Target.Kind.Noun())
	case origin == ledger.Untracked:
		return "somebody else has attached it since"
	case claim.IfAlreadyAttached == attach.Adopt:
		return "no claim is known to have attached it, and another claim's IfAlreadyAttached was Keep"
	}
	return fmt.Sprintf("no claim is known to have attached it, and IfAlreadyAttached is %s", claim.IfAlreadyAttached)
}

// noteKept makes sure that a revocation which leaves the policy does not seem to have worked.
func (r *Round) noteKept(job *ledger.Job, policy attach.Policy, why string) {
	job.Notes = with(job.Notes, fmt.Sprintf("%s stays on %s: %s.", policy, r.Ledger.Target, why))
	r.record(job, ledger.ActionKeep, policy, why)
}
