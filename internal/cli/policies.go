package cli

import (
	"cmp"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

// policyStatus is one use of a policy on a target, as status and why show it. A
// policy can have two: as an attachment and as the boundary.
type policyStatus struct {
	Policy   attach.Policy `json:"policy"`
	Boundary bool          `json:"boundary,omitempty"`
	Attached bool          `json:"attached"`
	Claims   []claimStatus `json:"claims"`
	// Refused are the claims whose release should have removed the policy, and was refused.
	Refused []claimStatus `json:"refused,omitempty"`
	// Outlives says that it would stay once all its claims had gone.
	Outlives bool `json:"outlives"`
}

type claimStatus struct {
	ID string `json:"id"`
	attach.Owner
	Since   time.Time `json:"since"`
	Remade  bool      `json:"remade,omitempty"`
	Refusal string    `json:"refusal,omitempty"`
	// Standing is only filled in by why.
	Standing drift.Standing `json:"standing,omitempty"`
}

// policiesOf is all that is attached or claimed, with the boundaries last.
func policiesOf(state *plan.State) []policyStatus {
	statuses := []policyStatus{}
	add := func(policy attach.Policy, boundary, attached bool, claims []*ledger.Claim) {
		listed := slices.ContainsFunc(statuses, func(s policyStatus) bool { return s.Boundary == boundary && s.Policy.Is(policy) })
		if listed || !attached && len(claims) == 0 {
			return
		}
		status := policyStatus{Policy: policy, Boundary: boundary, Attached: attached, Claims: []claimStatus{}}
		for _, claim := range claims {
			status.Claims = append(status.Claims, claimOf(state, claim))
		}
		for _, claim := range state.Ledger.Claims {
			if stopped(state, claim) && (claim.Purpose == attach.Boundary) == boundary && policy.In(drift.Left(state, claim)) {
				status.Refused = append(status.Refused, claimOf(state, claim))
			}
		}
		if status.Outlives = state.Outlives(policy); boundary {
			status.Outlives = len(claims)+len(status.Refused) == 0 || state.Ledger.Boundary.Original.Is(policy)
		}
		statuses = append(statuses, status)
	}
	known := slices.Clone(state.View.Policies)
	for _, claim := range state.Ledger.Claims {
		known = append(known, claim.Policies...)
	}
	slices.SortStableFunc(known, func(a, b attach.Policy) int { return cmp.Compare(a.Key(), b.Key()) })
	for _, policy := range known {
		add(policy, false, policy.In(state.View.Policies), state.Wanting(policy))
	}
	if boundary := state.View.Boundary; boundary != "" {
		add(boundary, true, true, bounding(state, boundary))
	}
	newest := state.ClaimedBoundary()
	for _, claim := range state.Ledger.Claims {
		if claim == newest || claim.Purpose == attach.Boundary && state.IsRemade(claim) {
			add(claim.Policies[0], true, false, bounding(state, claim.Policies[0]))
		}
	}
	return statuses
}

// bounding is the live claims that name the policy as the boundary.
func bounding(state *plan.State, policy attach.Policy) []*ledger.Claim {
	return slices.DeleteFunc(slices.Clone(state.Ledger.Claims), func(claim *ledger.Claim) bool {
		return claim.Purpose != attach.Boundary || claim.Releasing || !policy.In(claim.Policies)
	})
}

// stopped reports whether the claim should have gone, and nothing is at work on that.
func stopped(state *plan.State, claim *ledger.Claim) bool {
	return claim.Releasing && !slices.ContainsFunc(state.Ledger.Jobs, func(job *ledger.Job) bool {
		return job.Claim == claim.ID && state.ReadAt.Before(job.Deadline)
	})
}

func claimOf(state *plan.State, claim *ledger.Claim) claimStatus {
	status := claimStatus{ID: claim.ID, Owner: claim.Owner, Since: claim.Since.UTC(), Remade: state.IsRemade(claim)}
	if claim.Releasing {
		status.Refusal = drift.RefusalOf(claim)
	}
	return status
}
