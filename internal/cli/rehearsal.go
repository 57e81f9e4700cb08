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
	plans map[string]*plan.Plan
	// tried holds the ids of the requests so far.
	tried map[string]bool
}

func (s *session) rehearsals() rehearsals {
	return rehearsals{s, map[string]*plan.Plan{}, map[string]bool{}}
}

func (r rehearsals) plan(ctx context.Context, target attach.Target) (*plan.Plan, error) {
	if p := r.plans[target.Key()]; p != nil {
		return p, nil
	}
	snapshot, err := r.provider.Ledgers.Read(ctx, target)
	if err != nil {
		return nil, err
	}
	p, err := r.scanner.Look(ctx, snapshot.Ledger)
	if err != nil {
		return nil, err
	}
	// A holder will finish its own work. What nobody is working on, our round would.
	if snapshot.Holder == nil {
		p.Ledger.Steps = snapshot.Ledger.Steps
	} else {
		p.Ledger.Jobs = nil
	}
	r.plans[target.Key()] = p
	return p, nil
}

// rehearsal is what a round would make of a request.
type rehearsal struct {
	// changes would alter the target. calls are those, those that are made already,
	// and those that would take a change back.
	changes, calls []targets.Change
	refusal        string
}

func (r rehearsals) try(ctx context.Context, target attach.Target, request ledger.Request) (rehearsal, error) {
	p, err := r.plan(ctx, target)
	if err != nil {
		return rehearsal{}, err
	}
	// With no time of arrival, a refusal that might heal is given at once.
	request.ID, request.Deadline = newID(), p.Now.Add(requestLifetime)
	p.Receive([]ledger.Request{request})
	p.Advance()
	result := rehearsal{refusal: p.Ledger.Outcomes[request.ID].Failure}
	for _, step := range p.Ledger.Steps {
		result.calls = append(result.calls, step.Change)
		shownEarlier := !slices.Contains(step.Jobs, request.ID) && slices.ContainsFunc(step.Jobs, func(id string) bool { return r.tried[id] })
		if !shownEarlier && (!step.Repeat || !p.View.Shows(step.Change)) {
			result.changes = append(result.changes, step.Change)
			result.calls = append(result.calls, undoing(step.Change, p.View))
		}
	}
	r.tried[request.ID] = true
	return result, nil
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
	if a.Changes = result.changes; result.refusal != "" {
		a.skip("%s", result.refusal)
	}
	return err
}

func newID() string { return "operator-" + rand.Text() }
