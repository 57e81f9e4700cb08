package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// This file deals with a principal that was deleted and made anew under the same
// name. IAM's unique id tells the two apart (assumption principal-id).

// noticeRecreatedPrincipal has the ledger describe the principal in view.
func (r *Round) noticeRecreatedPrincipal() {
	if r.View.Identity.ID == r.Ledger.Principal.ID {
		return
	}
	r.resetForRecreatedPrincipal(r.now)
	r.pendingWrites = nil
	for _, job := range r.Ledger.Jobs {
		// What was to be taken from, or put on, the deleted one is not for this one.
		if keepMarks(job, ledger.Released); inProgress(job) {
			r.restart(job)
		}
	}
}

// restart checks a job again, because it was admitted on a read of the deleted principal. A
// deploy is asking for its policies now, so it gets them on the new principal. A repair does not.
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

// resetForRecreatedPrincipal forgets what we found on an earlier principal of this name. Its claims
// stay, but only their owners can have them applied to the new one.
//
// A stale read may have shown us the deleted principal when our calls were
// already reaching the new one. So whatever was claimed or written since the new
// one was made counts for the new one.
func (s *State) resetForRecreatedPrincipal(now time.Time) {
	l, identity := s.Ledger, s.View.Identity
	s.keepOrigins()
	l.Principal = ledger.Principal{ID: identity.ID, Created: identity.Created, Seen: now}
	reached := func(at time.Time) bool { return !at.Before(identity.Created.Add(-timing.ClockSkew)) }
	for _, claim := range l.Claims {
		claim.Removed = nil
		if reached(claim.Renewed) {
			claim.Principal, claim.Origins = identity.ID, nil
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
