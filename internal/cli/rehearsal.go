package cli

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// rehearsals are copies of ledgers on which requests are tried in turn, so that
// the plan on show is the one that rounds would make.
type rehearsals struct {
	*session
	states map[string]*plan.State
}

func (s *session) rehearsals() rehearsals { return rehearsals{s, map[string]*plan.State{}} }

func (r rehearsals) state(ctx context.Context, target attach.Target) (*plan.State, error) {
	if state := r.states[target.Key()]; state != nil {
		return state, nil
	}
	snapshot, err := r.provider.Ledgers.Read(ctx, target)
	if err != nil {
		return nil, err
	}
	state, err := r.scanner.Look(ctx, snapshot.Ledger)
	if err != nil {
		return nil, err
	}
	// If the lock is held, its holder finishes the ledger's jobs. Otherwise our round would, so they are part of the plan.
	if state.Ledger = snapshot.Ledger; snapshot.Holder != nil {
		state.Ledger.Jobs = nil
	}
	r.states[target.Key()] = state
	return state, nil
}

// try rehearses a request. The result's Calls are all that the real round may make:
// the rehearsed ones, and those that undo them.
func (r rehearsals) try(ctx context.Context, target attach.Target, request ledger.Request) (plan.Rehearsal, error) {
	if request.Leave {
		// It needs no read, which AWS might refuse.
		return plan.Rehearsal{}, nil
	}
	state, err := r.state(ctx, target)
	if err != nil {
		return plan.Rehearsal{}, err
	}
	// Received stays zero, so that a refusal which a round would wait out is given at once.
	request.ID, request.Deadline = newID(), state.ReadAt.Add(requestLifetime)
	before := state.View
	rehearsal := state.Rehearse(request)
	for _, change := range slices.Clone(rehearsal.Calls) {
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

// rehearse fills in the action's changes, or skips it.
func (r rehearsals) rehearse(ctx context.Context, a *action) error {
	result, err := r.try(ctx, a.Target, a.request)
	if a.Changes, a.Refused, a.Notes = result.Changes, result.Refused, result.Notes; result.Failure != "" {
		a.skip("%s", result.Failure)
	}
	return err
}

func newID() string { return "operator-" + rand.Text() }
