package plan

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// A user or group that is renamed keeps its unique id and its policies (assumption
// principal-id), but ledgers go by name. So a request to one of its names carries
// what the ledger of the other name knows.

// The failures of a release with StopIfGone. The claim stays, marked as releasing, so of
// several that are released at once the last is sure to see that no other wants its policies.
const (
	// NameNotFound says that no principal has the target's name.
	NameNotFound = "No user or group has this name any more, and the release has not yet found out whether it was renamed."
	// NameTaken says that another principal has it.
	NameTaken = "Another user or group has this name now, and the release has not yet found out whether the earlier one was renamed."
)

// LostPrincipals is what a release that failed in one of those ways must carry to each
// principal that may still have the claim's policies under another name.
func LostPrincipals(l *ledger.Ledger, claimID, failure string) (lost []*ledger.Renamed) {
	claim := l.Claim(claimID)
	if claim == nil {
		return nil
	}
	if renamed := RenamedFrom(l, claimID, &ledger.Ledger{}); renamed != nil && failure == NameNotFound {
		if write := l.Boundary.Write; claim.Purpose == attach.Boundary && write != nil && write.Policy != "" {
			// Only the last claim is carried over, and the boundary in force may be that of one before it.
			renamed.Claim.Policies = []attach.Policy{write.Policy}
		}
		lost = append(lost, renamed)
	}
	if claim.Principal != l.Principal.ID && len(claim.Origins) > 0 {
		earlier := &ledger.Renamed{Claim: *claim, Origins: claim.Origins}
		if claim.Purpose == attach.Boundary && claim.Origins[0] != ledger.Ours {
			// Which boundary it replaced is not known any more, and to leave none could grant access.
			earlier.Original = claim.Policies[0]
		}
		lost = append(lost, earlier)
	}
	return filter(lost, func(renamed *ledger.Renamed) bool {
		renamed.Listed, renamed.Claim.Refusal, renamed.Claim.Origins = true, "", nil
		others := filter(l.Claims, func(c *ledger.Claim) bool {
			return !c.Releasing && c.Purpose == claim.Purpose && (c.Principal == renamed.Claim.Principal || renamed.Claim.Principal == l.Principal.ID)
		})
		renamed.Others = filter(claim.Policies, func(policy attach.Policy) bool {
			return slices.ContainsFunc(others, func(c *ledger.Claim) bool { return c.Names(policy) })
		})
		// The boundary is left to the last of its claims.
		return claim.Purpose != attach.Boundary || len(others) == 0
	})
}

// keepOrigins has the claims of a user or group remember their policies' origins, before
// the ledger forgets them for the sake of another principal of that name.
func (s *State) keepOrigins() {
	l := s.Ledger
	if l.Target.Kind != attach.User && l.Target.Kind != attach.Group {
		return
	}
	for _, claim := range filter(l.Claims, func(c *ledger.Claim) bool { return !s.IsRemade(c) }) {
		claim.Origins = nil
		for _, policy := range claim.Policies {
			origin := l.Origin(policy)
			if claim.Purpose == attach.Boundary {
				if origin = ledger.Ours; l.Boundary.Original != "" {
					origin = ledger.Found
				}
			}
			claim.Origins = append(claim.Origins, origin)
		}
	}
}

// stopIfLastUnderOldName fails the release of a claim whose resource has followed a rename, if no other
// claim here names its policies any more. When it was released under the new name, another may still have.
func (r *Round) stopIfLastUnderOldName(job *ledger.Job, claim *ledger.Claim) {
	last := slices.ContainsFunc(claim.Policies, func(policy attach.Policy) bool {
		return r.Ledger.Origin(policy) == ledger.Ours && len(r.naming(policy)) == 0
	})
	if job.StopIfGone && job.Renamed != nil && r.targetIsGone() && last {
		r.fail(job, NameNotFound)
	}
}

// stopIfNameTaken fails a release that must first be carried to its claim's own principal.
func (r *Round) stopIfNameTaken(job *ledger.Job) {
	if claim := r.Ledger.Claim(job.Claim); job.StopIfGone && claim != nil && r.IsRemade(claim) && len(claim.Origins) > 0 {
		r.fail(job, NameTaken)
	}
}

// awaitsNewName reports whether a release cannot begin, because reads do not show the principal
// under the name that IAM has just listed for it. After a minute of that, the release fails.
func (r *Round) awaitsNewName(job *ledger.Job) bool {
	switch target := r.Ledger.Target; {
	case job.Renamed == nil || !job.Renamed.Listed || r.wasRenamed(job):
		return false
	case r.unreadable != "":
		r.reject(job, r.unreadable)
	case r.mayPredate(job.Taken):
		r.WaitingFor = "AWS to find it under its new name"
	default:
		r.reject(job, fmt.Sprintf("%s was renamed or deleted while its policies were being detached. Try again.", target.Title()))
	}
	return true
}

// RenamedFrom is what a request must carry to the other name of the ledger's
// principal, so that the claim's policies are known there for what they are.
// to is that name's ledger, or an empty one. The result is nil if l has no such claim.
func RenamedFrom(l *ledger.Ledger, claimID string, to *ledger.Ledger) *ledger.Renamed {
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
			// A resource that claims the policy under both names is protected under the other one already.
			followed := slices.ContainsFunc(to.Claims, func(c *ledger.Claim) bool { return c.Owner == other.Owner && !c.Releasing && c.Names(policy) })
			if other.Owner != claim.Owner && !other.Releasing && other.Names(policy) && !followed {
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
	if policy.In(renamed.Others) {
		return true
	}
	// The resource's other claim stands until its own release. But if that claim never had the policy on
	// this principal, which was made anew, its release would not take it off. So a rollback must.
	i := slices.IndexFunc(renamed.Claim.Policies, policy.Is)
	undoing := job.Rollback || job.Stage == ledger.Undoing
	return renamed.Claim.ID != job.Claim && renamed.Claim.Names(policy) && (!undoing || renamed.Origins[i] != ledger.Untracked)
}

// heldUnderOtherName is claimedUnderOtherName for all the releases of a policy. They may have read the other
// ledger at different times. A name that is gone only loses claims, so one that found none there is right.
func (s *State) heldUnderOtherName(releases markings, policy attach.Policy) bool {
	held := func(m marking) bool { return s.claimedUnderOtherName(m.job, policy) }
	foundNone := func(m marking) bool { return m.job.Renamed != nil && m.job.Renamed.Listed && !held(m) }
	return slices.ContainsFunc(releases, held) && !slices.ContainsFunc(releases, foundNone)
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
		carried := renamed.Origins[i]
		if carried == ledger.Ours && policy.In(renamed.Others) {
			carried = ledger.OursUnderTwoNames
		}
		if claim.Names(policy) && relevant && (origin == ledger.Untracked || carried == ledger.Ours) {
			r.Ledger.Track(policy).Origin = carried
		}
	}
	if job.Op == ledger.OpRelease && l.Claim(claim.ID) == nil {
		// As the oldest claim, it does not outrank the boundary of the one that replaced it.
		l.Claims = slices.Insert(l.Claims, 0, &claim)
	}
}
