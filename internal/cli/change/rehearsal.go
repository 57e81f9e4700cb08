package change

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
)

const heldBack = `The table may lack a claim that wants what this would take away. Run "policylatch repair" with every stack readable first.`

// State is the target as the actions rehearsed so far would leave it.
func (p *Plan) State(ctx context.Context, target attach.Target) (*plan.State, error) {
	if state := p.states[target.Key()]; state != nil {
		return state, nil
	}
	snapshot, err := p.s.Provider.Ledgers.Read(ctx, target)
	if err != nil {
		return nil, err
	}
	state, err := p.s.Scanner.Look(ctx, snapshot.Ledger)
	if err != nil {
		return nil, err
	}
	// If the lock is held, its holder finishes the ledger's jobs. Otherwise our round would, so they are part of the plan.
	if state.Ledger = snapshot.Ledger; snapshot.Holder != nil {
		state.Ledger.Jobs = nil
	}
	p.states[target.Key()] = state
	return state, nil
}

// try rehearses a request. The result's Calls are all that the real round may make:
// the rehearsed ones, and those that undo them. Every call that the command makes
// is approved here, and none that takes anything away is without a complete view.
func (p *Plan) try(ctx context.Context, target attach.Target, request ledger.Request) (plan.Rehearsal, error) {
	if request.Leave {
		// It needs no read, which AWS might refuse.
		return plan.Rehearsal{}, nil
	}
	state, err := p.State(ctx, target)
	if err != nil {
		return plan.Rehearsal{}, err
	}
	// Received stays zero, so that a refusal which a round would wait out is given at once.
	request.ID, request.Deadline = NewID(), state.ReadAt.Add(requestLifetime)
	before := state.View
	rehearsal := state.Rehearse(request)
	for _, change := range slices.Clone(rehearsal.Calls) {
		replacesBoundary := change.Action == targets.SetBoundary && before.Boundary != "" && !before.Boundary.Is(change.Policy)
		if (change.Removes() || replacesBoundary) && !p.view.Complete() {
			return plan.Rehearsal{Report: ledger.Report{Failure: heldBack}}, nil
		}
		rehearsal.Calls = append(rehearsal.Calls, undoing(change, before))
	}
	return rehearsal, nil
}

func undoing(change targets.Change, before targets.View) targets.Change {
	switch {
	case change.Action == targets.SetBoundary:
		change.Policy = before.Boundary
	case change.Policy.In(before.Policies):
		change.Action = targets.Attach
	default:
		change.Action = targets.Detach
	}
	return change
}

// Rehearse fills in the action's changes, or skips it.
func (p *Plan) Rehearse(ctx context.Context, a *Action) error {
	result, err := p.try(ctx, a.Target, a.Request)
	if a.Changes, a.Refused, a.Notes = result.Changes, result.Refused, result.Notes; result.Failure != "" {
		a.Skip("%s", result.Failure)
	}
	return err
}

// NewID names a request or a claim of the operator's.
func NewID() string { return "operator-" + rand.Text() }
