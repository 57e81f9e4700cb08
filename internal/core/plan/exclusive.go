package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// maxNamed is how many things a failure's reason lists.
const maxNamed = 50

// excludes reports whether the terms are an exclusive list that does not spare the policy.
// It spares every inline policy, since its rollback would need the right to put any policy on any role.
func excludes(terms ledger.Terms, policy attach.Policy) bool {
	return terms.Exclusive == attach.OtherPolicies && !policy.IsInline() && !terms.Except.Match(string(policy))
}

// Exclusions is the unclaimed policies that the terms would detach from the
// target, and those that they would but may not.
func (s *State) Exclusions(terms ledger.Terms) (removals, left []attach.Policy) {
	identity := s.View.Identity
	if terms.Evict != "" && (identity.Reserved() || identity.Provider() || terms.Except.Match(identity.ARN)) {
		return nil, nil
	}
	return s.removable(func(policy attach.Policy) bool {
		return (policy.Is(terms.Evict) || excludes(terms, policy)) && !policy.In(terms.Policies) && len(s.naming(policy)) == 0
	})
}

// overrulingKeep is the exclusive lists that take the policy off when its last claim goes,
// although it was there before that claim. teardown says that the claim's whole stack is going.
// The first row that matches decides.
func (s *State) overrulingKeep(claim *ledger.Claim, policy attach.Policy, teardown bool) []*ledger.Claim {
	claims := s.Ledger.Claims
	return s.live(func(list *ledger.Claim) bool {
		sameStack := list.Owner.StackID == claim.Owner.StackID
		replacesIt := sameStack && slices.Index(claims, list) > slices.Index(claims, claim)
		switch {
		case !excludes(list.Terms, policy) || list.Names(policy) || s.IsRemade(list) || policy.IsQuarantine():
			return false
		case sameStack && teardown:
			// The list is going too, and the order of the Deletes must not matter.
			return false
		case replacesIt && excludes(claim.Terms, policy):
			// The policy was struck from a list. A claim named it, so AllowedRemovals need not.
			return true
		case claim.Exclusive != attach.Shared && !replacesIt:
			// Deleting an exclusive resource leaves what was there before it.
			return false
		}
		// A list holds from when its changes are made, though their proof may take a minute more.
		return s.Limits.Removals.Allows(string(policy)) && all(s.startedJobs(list), awaitsOnlyProof)
	})
}

// struckFromHolders reports whether the job releases an exclusive policy's claim because
// this principal was struck from the resource's list.
func (s *State) struckFromHolders(job *ledger.Job, claim *ledger.Claim, policy attach.Policy) bool {
	next := job.Successor
	return claim.Exclusive == attach.OtherPrincipals && next != nil && next.Exclusive == attach.OtherPrincipals &&
		policy.In(next.Policies) && !next.Except.Match(s.View.Identity.ARN) && !policy.IsQuarantine()
}

// exclusionsOf is Exclusions for a job. A rollback removes nothing.
func (s *State) exclusionsOf(job *ledger.Job) (removals, left []attach.Policy) {
	if job.Rollback || job.NoRemovals || job.Exclusive == attach.Shared {
		return nil, nil
	}
	unclaimed := func(policy attach.Policy) bool { return !s.claimedUnderOtherName(job, policy) }
	removals, left = s.Exclusions(job.Terms)
	return filter(removals, unclaimed), filter(left, unclaimed)
}

// mayRemove reports whether the policy may be taken off although no claim of ours is releasing it.
func (s *State) mayRemove(policy attach.Policy) bool {
	switch {
	case s.Ledger.Origin(policy) == ledger.Ours:
		return true
	case policy.IsQuarantine():
		return false
	case policy.IsInline():
		return s.Limits.InlineDeletion
	}
	return s.Limits.Removals.Allows(string(policy))
}

// removable divides the unwanted policies by whether we may detach them. A listed policy
// counts even if we have just detached it, since somebody may have attached it again.
func (s *State) removable(unwanted func(attach.Policy) bool) (removals, left []attach.Policy) {
	mayChange := OffLimits(s.Ledger.Target, s.View.Identity, s.Limits) == ""
	for _, policy := range filter(s.knownPolicies(), unwanted) {
		attached := s.willBeAttached(policy)
		switch {
		case !attached && !policy.In(s.View.Policies) && !s.marksOn(subject{policy}).any(ledger.Excluded):
		case mayChange && s.mayRemove(policy):
			removals = append(removals, policy)
		case attached:
			left = append(left, policy)
		}
	}
	return removals, left
}

// exclude marks what an exclusive claim removes.
func (r *Round) exclude(job *ledger.Job) {
	var removals []attach.Policy
	removals, job.Left = r.exclusionsOf(job)
	for _, policy := range removals {
		attachment := r.Ledger.Track(policy)
		if attachment.Origin == ledger.Untracked && r.believedAttached(policy) {
			attachment.Origin = ledger.Found
		}
		mark(job, ledger.Excluded, policy)
		if write := attachment.Write; write != nil && write.InFlight && write.Policy == "" {
			r.noteRemoval(policy)
		}
	}
}

// noteRemoval is for a policy that is about to be detached. A rollback of the exclusive
// claims behind that must put it back, unless it was ours or may not have been there.
func (r *Round) noteRemoval(policy attach.Policy) {
	for _, m := range r.marksOn(subject{policy}).because(ledger.Excluded) {
		if claim := r.Ledger.Claim(m.job.Claim); claim != nil && r.Ledger.Origin(policy).Foreign() {
			claim.Removed = with(claim.Removed, ledger.Removal{Policy: m.Policy, Seq: m.job.Seq})
		}
	}
}

// putBack marks what the claim has removed since the job's Committed.
func (r *Round) putBack(job *ledger.Job, claim *ledger.Claim) {
	if claim.Purpose == attach.Boundary {
		r.putBackBoundary(job, claim)
		return
	}
	for _, removal := range claim.Removed {
		if removal.Seq > job.Committed {
			// Even if somebody has claimed it since, it must now outlive them.
			r.Ledger.Track(removal.Policy).Origin = ledger.Found
			mark(job, ledger.PutBack, removal.Policy)
			// An exclusive claim in progress may overrule that mark, and is then the one that has removed it.
			r.noteRemoval(removal.Policy)
		}
	}
}

// tooMany is the reason of an exclusive claim that exceeds its MaxRemovals.
// what describes the items, with %d for their number.
func tooMany[T any](what string, items []T, limit int) string {
	var named []string
	for _, item := range items[:min(len(items), maxNamed)] {
		named = append(named, fmt.Sprint(item))
	}
	if len(items) > len(named) {
		named = append(named, "and more")
	}
	return fmt.Sprintf("Exclusive would detach %s, and MaxRemovals is %d, so nothing was changed. "+
		"List them, spare them with Except, or raise MaxRemovals: %s.", fmt.Sprintf(what, len(items)), limit, strings.Join(named, ", "))
}
