package assigner

import (
	"context"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// Rehearsal is what a request would do to one set.
type Rehearsal struct {
	Changes []Change
	// Came are the accounts that have come under the rule and are yet to be served, and Went those that have left it.
	Came, Went []string
	// Report has what Submit would tell before any operation. Its Failure is a refusal of the whole request.
	Report assign.Report
}

// RehearseInTurn says what the requests would do to one set, each after those before it.
// It only reads, and lists each account once however many of the rules cover it.
func (e *Engine) RehearseInTurn(ctx context.Context, target attach.Target, requests []*assign.Request) ([]Rehearsal, error) {
	var accounts []string
	for _, request := range requests {
		if request.Op == assign.Repair {
			accounts = append(accounts, request.Tree.Covered(request.Spec.Rule.Scope)...)
		}
	}
	listings, err := e.listAll(ctx, target, slices.Compact(slices.Sorted(slices.Values(accounts))))
	if err != nil {
		return nil, err
	}
	// The set is read after the lists, and a rule is stored before its assignments
	// are made, so what a deploy has just made is not taken for unclaimed.
	set, err := e.Rules.Read(ctx, target)
	if err != nil {
		return nil, err
	}
	rehearsals := make([]Rehearsal, len(requests))
	for i, request := range requests {
		rehearsal, over := &rehearsals[i], false
		if rehearsal.Report, over = request.Over(set.Rules[request.Claim]); over {
			continue
		}
		var survey assign.Survey
		if request.NeedsSurvey() {
			if survey, err = e.surveyFrom(ctx, request, set, listings); err != nil {
				return nil, err
			}
		}
		if rehearsal.Report = (assign.Report{Left: survey.Left}); request.Op != assign.Release && request.Tree != nil {
			rehearsal.Came, rehearsal.Went = set.Moved(request.Claim, request.Tree, request.Spec.Rule.Scope)
		}
		for _, v := range request.Begin(set, e.Limits, survey).Visits() {
			creates, deletes := v.Plan(time.Now(), listings[v.Account.ID])
			for _, op := range append(creates, deletes...) {
				rehearsal.Changes = append(rehearsal.Changes, changeOf(v, op))
			}
			rehearsal.Report.Add(v.Report)
		}
	}
	return rehearsals, nil
}
