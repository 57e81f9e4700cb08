package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// This file deals with a name that no longer means the same principal. IAM's
// unique id tells them apart: a principal made anew has another, and a user or
// group that is renamed keeps its own (assumption principal-id).

// recognise has the ledger describe the principal in view.
func (r *Round) recognise() {
	if r.View.Identity.ID == r.Ledger.Principal.ID {
		return
	}
	r.meet(r.now)
	r.pendingWrites = nil
	for _, job := range r.Ledger.Jobs {
		// What was to be taken from, or put on, the deleted one is not for this one.
		if keepMarks(job, ledger.Released); inProgress(job) {
			r.restart(job)
		}
	}
}

// restart is for a job that was checked against the deleted principal. Its owner is
// asking for the policies now, so it gets them on the new one; a repair does not.
func (r *Round) restart(job *ledger.Job) {
	claim := r.Ledger.Claim(job.Claim)
	switch rejection, _ := r.rejection(job, claim); {
	case job.Op == ledger.OpRepair && r.IsRemade(claim):
		r.fail(job, fmt.Sprintf("%s was made anew during the repair. Change the resource's Trigger and deploy.", r.Ledger.Target.Title()))
	case rejection != "":
		r.fail(job, rejection)
	default:
		foreignBoundary := r.foreignBoundary(job)
		claim.Principal = r.Ledger.Principal.ID
		r.markClaim(job, claim, foreignBoundary)
	}
}

// meet forgets what we found on an earlier principal of this name. Its claims
// stay, but only their owners can have them applied to the new one.
//
// A stale read may have shown us the deleted principal when our calls were
// already reaching the new one. So whatever was claimed or written since the new
// one was made counts for the new one.
func (s *State) meet(now time.Time) {
	l, identity := s.Ledger, s.View.Identity
	l.Principal = ledger.Principal{ID: identity.ID, Created: identity.Created, Seen: now}
	reached := func(at time.Time) bool { return !at.Before(identity.Created.Add(-timing.ClockSkew)) }
	for _, claim := range l.Claims {
		claim.Removed = nil
		if reached(claim.Renewed) {
			claim.Principal = identity.ID
		} else {
			claim.Yields = nil
		}
	}
	for _, attachment := range l.Attachments {
		write := attachment.Write
		switch {
		case write == nil || !write.InFlight && !reached(write.At):
			// Deleting the principal detached it, which a stale list may not show yet.
			*attachment = ledger.Attachment{Policy: attachment.Policy, Write: &ledger.Write{At: identity.Created}}
		case write.Policy != "" && slices.ContainsFunc(l.Claims, func(c *ledger.Claim) bool { return c.Names(attachment.Policy) && !reached(c.Since) }):
			// If it was found, that was on the deleted one.
			attachment.Origin = ledger.Ours
		}
	}
	if write := l.Boundary.Write; write != nil && !write.InFlight && !reached(write.At) {
		l.Boundary.Write = nil
	}
	// The deleted one's boundary is never put on the new one. But the new one may have
	// had a boundary of its own too, so ours then stays: removing it could grant access.
	if claims := s.boundaryClaims(); len(claims) > 0 && l.Boundary.Original != "" {
		l.Boundary.Original = claims[len(claims)-1].Policies[0]
	} else {
		l.Boundary.Original = ""
	}
}

// RenamedFrom is what a request must carry to the other name of the ledger's
// principal, so that the claim's policies are known there for what they are.
// It is nil if the ledger has no such claim.
func RenamedFrom(l *ledger.Ledger, claimID string) *ledger.Renamed {
	claim := l.Claim(claimID)
	if claim == nil || claim.Principal != l.Principal.ID && claim.Purpose != attach.Attachments {
		return nil
	}
	renamed := &ledger.Renamed{Claim: *claim, Original: l.Boundary.Original}
	// A claim on an earlier principal still holds what another claim attached to this one.
	renamed.Claim.Principal = l.Principal.ID
	for _, policy := range claim.Policies {
		renamed.Origins = append(renamed.Origins, l.Origin(policy))
	}
	for _, other := range l.Claims {
		for _, policy := range other.Policies {
			if other.Owner != claim.Owner && !other.Releasing && other.Names(policy) {
				renamed.Others = with(renamed.Others, policy)
			}
		}
	}
	return renamed
}

// claimedUnderOtherName reports whether the job brings word of a claim that
// wants the policy, and is in the ledger of the principal's other name.
func (s *State) claimedUnderOtherName(job *ledger.Job, policy attach.Policy) bool {
	renamed := job.Renamed
	if renamed == nil || renamed.Claim.Principal != s.Ledger.Principal.ID {
		return false
	}
	// The resource's other claim stands until its own release.
	return policy.In(renamed.Others) || renamed.Claim.ID != job.Claim && renamed.Claim.Names(policy)
}

// wasRenamed reports whether the job carries a claim on this very principal.
func (r *Round) wasRenamed(job *ledger.Job) bool {
	return job.Renamed != nil && job.Renamed.Claim.Principal == r.Ledger.Principal.ID && r.viewIsUsable()
}

// followRename takes over the origins that the principal's other name has, since
// here its policies would look like somebody else's. A release also takes over the
// claim, in order to release it.
func (r *Round) followRename(job *ledger.Job) {
	if !r.wasRenamed(job) {
		return
	}
	l, renamed := r.Ledger, job.Renamed
	claim := renamed.Claim
	if job.Op == ledger.OpRelease && claim.ID != job.Claim {
		// The resource's other claim stands under the other name, and so must its boundary.
		if claim.Purpose == attach.Boundary {
			l.Boundary.Original = claim.Policies[0]
		}
		return
	}
	if claim.Purpose == attach.Boundary && (!r.hasBoundaryClaim() || l.Boundary.Original.In(claim.Policies)) {
		l.Boundary.Original = renamed.Original
	}
	for i, policy := range claim.Policies {
		origin := l.Origin(policy)
		relevant := job.Op == ledger.OpRelease || policy.In(job.Policies)
		if claim.Names(policy) && relevant && (origin == ledger.Untracked || renamed.Origins[i] == ledger.Ours) {
			r.Ledger.Track(policy).Origin = renamed.Origins[i]
		}
	}
	if job.Op == ledger.OpRelease && l.Claim(claim.ID) == nil {
		// As the oldest claim, it does not outrank the boundary of the one that replaced it.
		l.Claims = slices.Insert(l.Claims, 0, &claim)
	}
}
