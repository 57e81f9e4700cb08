package plan

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// desiredBoundary is desired for the boundary. A target has only one, so the
// newest claim's is in force, and the one before it returns when that claim goes.
func (s *State) desiredBoundary() (targets.Change, bool) {
	set := func(policy attach.Policy) (targets.Change, bool) {
		return targets.Change{Action: targets.SetBoundary, Policy: policy}, true
	}
	marks, newest, write := s.marksOn(theBoundary), s.ClaimedBoundary(), s.Ledger.Boundary.Write
	inForce, proven := s.believedBoundary()
	weSetIt := write != nil && write.Policy.Is(inForce)
	released := slices.ContainsFunc(marks.because(ledger.Released), func(m marking) bool { return m.Policy.Is(inForce) })
	switch putBack := marks.because(ledger.PutBack); {
	case marks.any(ledger.Claimed) && newest != nil:
		return set(newest.Policies[0])
	case len(putBack) > 0 && (weSetIt || s.claimsBoundary(inForce)):
		return set(putBack[0].Policy)
	case !released && (len(marks) == 0 || proven || !s.inDoubt(write)):
		// Somebody else has set a boundary meanwhile. Taking it away could grant access.
		return targets.Change{}, false
	case newest != nil:
		return set(newest.Policies[0])
	}
	return set(s.Ledger.Boundary.Original)
}

// ClaimedBoundary is the newest live boundary claim on this principal, or nil.
func (s *State) ClaimedBoundary() *ledger.Claim {
	for _, claim := range slices.Backward(s.boundaryClaims()) {
		if !claim.Releasing {
			return claim
		}
	}
	return nil
}

// boundaryClaims is those on this principal, live or not.
func (s *State) boundaryClaims() []*ledger.Claim {
	return filter(s.Ledger.Claims, func(c *ledger.Claim) bool { return c.Purpose == attach.Boundary && !s.IsRemade(c) })
}

func (s *State) hasBoundaryClaim() bool { return len(s.boundaryClaims()) > 0 }

func (s *State) claimsBoundary(policy attach.Policy) bool {
	return slices.ContainsFunc(s.boundaryClaims(), func(c *ledger.Claim) bool { return policy.In(c.Policies) })
}

// boundaryToBe is the boundary once the marks on it are dealt with.
func (s *State) boundaryToBe() attach.Policy {
	if change, changes := s.desiredBoundary(); changes {
		return change.Policy
	}
	boundary, _ := s.believedBoundary()
	return boundary
}

// foreignBoundary is the boundary that a boundary job finds, if no claim put it there.
func (r *Round) foreignBoundary(job *ledger.Job) attach.Policy {
	if job.Purpose != attach.Boundary {
		return ""
	}
	boundary := r.boundaryToBe()
	if r.claimsBoundary(boundary) || r.wasRenamed(job) && boundary.In(job.Renamed.Claim.Policies) {
		return ""
	}
	return boundary
}

func (r *Round) boundaryRejection(job *ledger.Job) string {
	target, wanted := r.Ledger.Target, job.Policies[0]
	for _, claim := range r.boundaryClaims() {
		if !claim.Releasing && claim.Owner.StackID != job.Owner.StackID && !wanted.In(claim.Policies) {
			return fmt.Sprintf("%s can have one permissions boundary, and %s claims %s. Use that one, or remove that resource first.",
				target.Title(), claim.Owner, claim.Policies[0])
		}
	}
	foreign := r.foreignBoundary(job)
	if original := r.Ledger.Boundary.Original; foreign == "" && original.Is(r.boundaryToBe()) && (original.Is(wanted) || job.Op == ledger.OpClaim && !job.Rollback) {
		// As with an attachment, a boundary that another claim found in place is still somebody else's.
		foreign = original
	}
	switch {
	case foreign == "":
	case foreign.Is(wanted):
		if job.IfAlreadyAttached == attach.Fail && !job.Rollback && job.Op != ledger.OpRepair {
			return fmt.Sprintf("%s already had the permissions boundary %s, and IfAlreadyAttached is Fail. Remove it, or choose Keep.",
				target.Title(), foreign)
		}
	case job.Op == ledger.OpRepair && job.NoRemovals:
		return fmt.Sprintf("%s has the permissions boundary %s, which no resource set, so this repair left it.", target.Title(), foreign)
	case job.IfAlreadyAttached != attach.Adopt:
		return fmt.Sprintf("%s has the permissions boundary %s, which no resource set. "+
			"To replace it until this resource is deleted, set IfAlreadyAttached to Adopt.", target.Title(), foreign)
	case !r.Limits.Boundaries.Allows(string(foreign)):
		return fmt.Sprintf("%s has the permissions boundary %s, which could not be put back because it is not among the allowed boundaries. "+
			"Add it to the provider's AllowedBoundaries.", target.Title(), foreign)
	}
	return ""
}

// claimBoundary marks the boundary, and notes the foreign one that the claim replaces.
func (r *Round) claimBoundary(job *ledger.Job, claim *ledger.Claim, foreign attach.Policy) {
	if foreign != "" {
		r.Ledger.Boundary.Original = foreign
	}
	if foreign != "" && !foreign.In(r.ClaimedBoundary().Policies) {
		claim.Removed = append(claim.Removed, ledger.Removal{Policy: foreign, Seq: job.Seq})
	}
	markBoundary(job, ledger.Claimed, claim.Policies[0])

	// A claim that a rollback makes must restore the foreign boundary that the rolled-back claim replaced.
	// Only removals from the failed deploy count, since that claim may have been on another target.
	if own := r.live(func(c *ledger.Claim) bool { return c.Owner == job.Owner }); job.Rollback && len(own) > 1 {
		if replaced := firstRemoved(own[len(own)-2], job.Committed); replaced != "" {
			markBoundary(job, ledger.PutBack, replaced)
		}
	}
}

// firstRemoved is the foreign boundary that the claim first replaced after seq, or "".
func firstRemoved(claim *ledger.Claim, seq int64) attach.Policy {
	for _, removal := range claim.Removed {
		if removal.Seq > seq {
			return removal.Policy
		}
	}
	return ""
}

// putBackBoundary restores a foreign boundary that the job's deploy replaced, even
// where an older claim wants another: it may have been set in an incident.
func (r *Round) putBackBoundary(job *ledger.Job, claim *ledger.Claim) {
	claims, newest := r.Ledger.Claims, r.ClaimedBoundary()
	if foreign := firstRemoved(claim, job.Committed); foreign != "" && slices.Index(claims, newest) <= slices.Index(claims, claim) {
		markBoundary(job, ledger.PutBack, foreign)
	}
}

// releaseBoundary marks the boundary of a claim that no longer counts.
func (r *Round) releaseBoundary(job *ledger.Job, claim *ledger.Claim, rollback bool) {
	boundary := claim.Policies[0]
	if r.IsRemade(claim) && job.Op == ledger.OpRelease {
		return // It has set nothing on this principal.
	}
	// If a claim on an earlier principal declares the same boundary, it takes this one over, so that the boundary goes with it.
	for _, other := range r.live(func(c *ledger.Claim) bool {
		return c != claim && c.Purpose == attach.Boundary && boundary.In(c.Policies)
	}) {
		if r.boundaryToBe().Is(boundary) {
			other.Principal = r.Ledger.Principal.ID
		}
	}
	markBoundary(job, ledger.Released, boundary)
	standsElsewhere := r.wasRenamed(job) && job.Renamed.Claim.ID != claim.ID
	if !rollback && !standsElsewhere && r.ClaimedBoundary() == nil && r.Ledger.Boundary.Original.Is(boundary) && r.boundaryToBe().Is(boundary) {
		r.noteKept(job, boundary, "no claim is known to have set it as the permissions boundary, so it stays as with Keep")
	}
}
