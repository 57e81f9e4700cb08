package plan

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// Rehearsal is what a round would make of a request, if AWS took every call.
type Rehearsal struct {
	// Changes would alter the target. Calls are those and the ones that would not.
	Changes, Calls []targets.Change
	// Refused says why the changes that other requests wait for would not be made.
	Refused []string
	// Report is empty if the request would have to wait.
	ledger.Report
}

// Rehearse runs a round against the view in place of AWS. It leaves the ledger and
// the view as they would be afterwards, so that rehearsals can follow each other.
func (s *State) Rehearse(request ledger.Request) (rehearsal Rehearsal) {
	round := NewRound(s.Ledger, s.Limits, request.ID)
	for now, result := s.ReadAt, (Result{Requests: []ledger.Request{request}}); now.Before(request.Deadline); now = now.Add(time.Millisecond) {
		step := round.Next(now, result)
		result = Result{Provisioning: targets.Provisioning{Done: true}}
		switch step.Kind {
		case Done:
			rehearsal.Report = s.Ledger.Outcome(request.ID).Report
			for _, entry := range round.History {
				if entry.Action == ledger.ActionRefused && entry.Detail != rehearsal.Failure {
					rehearsal.Refused = with(rehearsal.Refused, entry.Detail)
				}
			}
			return rehearsal
		case Wait, AwaitProof:
			now = step.Until
		case Read:
			result.View = s.View
		case Write:
			if result.AlreadyMade = s.View.Shows(step.Change); !result.AlreadyMade {
				rehearsal.Changes = append(rehearsal.Changes, step.Change)
			}
			rehearsal.Calls = with(rehearsal.Calls, step.Change)
			s.View = changed(s.View, step.Change)
		}
	}
	return rehearsal
}

func changed(view targets.View, change targets.Change) targets.View {
	if change.Action == targets.SetBoundary {
		view.Boundary = change.Policy
		return view
	}
	view.Policies = filter(view.Policies, func(policy attach.Policy) bool { return !policy.Is(change.Policy) })
	if change.Action == targets.Attach {
		view.Policies = append(slices.Clip(view.Policies), change.Policy)
	}
	return view
}
