// Package holdings says, for status and why, which claims hold each policy on a target.
package holdings

import (
	"cmp"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

// Policy is one use of a policy on a target. A
// policy can have two: as an attachment and as the boundary.
type Policy struct {
	Policy   attach.Policy `json:"policy"`
	Boundary bool          `json:"boundary,omitempty"`
	Attached bool          `json:"attached"`
	Claims   []Claim       `json:"claims"`
	// Refused are the claims whose release should have removed the policy, and was refused.
	Refused []Claim `json:"refused,omitempty"`
	// Outlives says that it would stay once all its claims had gone.
	Outlives bool `json:"outlives"`
}

// Claim is a resource that wants a policy, or wanted it.
type Claim struct {
	ID string `json:"id"`
	attach.Owner
	Since   time.Time `json:"since"`
	Remade  bool      `json:"remade,omitempty"`
	Refusal string    `json:"refusal,omitempty"`
	// Standing is only filled in by why.
	Standing drift.Standing `json:"standing,omitempty"`
}

// Of is all that is attached or claimed, with the boundaries last.
func Of(state *plan.State) []Policy {
	statuses := []Policy{}
	add := func(policy attach.Policy, boundary, attached bool, claims []*ledger.Claim) {
		listed := slices.ContainsFunc(statuses, func(s Policy) bool { return s.Boundary == boundary && s.Policy.Is(policy) })
		if listed || !attached && len(claims) == 0 {
			return
		}
		status := Policy{Policy: policy, Boundary: boundary, Attached: attached, Claims: []Claim{}}
		for _, claim := range claims {
			status.Claims = append(status.Claims, ClaimOf(state, claim))
		}
		for _, claim := range state.Ledger.Claims {
			if Stopped(state, claim) && (claim.Purpose == attach.Boundary) == boundary && policy.In(drift.Left(state, claim)) {
				status.Refused = append(status.Refused, ClaimOf(state, claim))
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

// Stopped reports whether the claim should have gone, and nothing is at work on that.
func Stopped(state *plan.State, claim *ledger.Claim) bool {
	return claim.Releasing && !slices.ContainsFunc(state.Ledger.Jobs, func(job *ledger.Job) bool {
		return job.Claim == claim.ID && state.ReadAt.Before(job.Deadline)
	})
}

// ClaimOf describes one of the ledger's claims.
func ClaimOf(state *plan.State, claim *ledger.Claim) Claim {
	status := Claim{ID: claim.ID, Owner: claim.Owner, Since: claim.Since.UTC(), Remade: state.IsRemade(claim)}
	if claim.Releasing {
		status.Refusal = drift.RefusalOf(claim)
	}
	return status
}
