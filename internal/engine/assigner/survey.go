package assigner

import (
	"context"
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/parallel"
)

// listWidth is how many accounts of one set are listed at once when nothing else is done.
const listWidth = 2

// survey looks at all of a set's accounts without its lock. An event then stores what it
// found with its rule, so that a later invocation neither looks again nor finds more to delete.
func (r *run) survey(ctx context.Context, target attach.Target) (again time.Time, err error) {
	r.results.Lock()
	survey, known := r.surveys[target]
	r.results.Unlock()
	if !known {
		rules, err := r.Rules.ReadRules(ctx, target)
		if err != nil {
			return again, err
		}
		rule := rules[r.request.Claim]
		stored := r.request.Op == assign.Apply && rule != nil && rule.Seq >= r.request.Seq
		if stored {
			survey.Excess = rule.Excess
		} else if request, err := r.withTree(ctx, rules); err != nil {
			return again, err
		} else if survey, err = r.look(ctx, request, target); err != nil {
			return again, err
		}
		r.results.Lock()
		r.surveys[target] = survey
		refusal := r.request.Refusal(r.surveys)
		r.results.Unlock()
		if refusal != "" {
			r.tell(assign.Report{Failure: refusal})
		}
		if refusal != "" || stored || r.request.Op != assign.Apply {
			return again, nil
		}
	}
	return r.withLock(ctx, target, func(t *turn, ctx context.Context) (time.Time, error) {
		_, _, err := t.begin(ctx)
		return time.Time{}, err
	})
}

func (r *run) surveyOf(target attach.Target) assign.Survey {
	r.results.Lock()
	defer r.results.Unlock()
	return r.surveys[target]
}

// look reads the table after the lists. A create's intent is stored before its call, so the
// table then knows of every assignment of ours that a list shows, though others are at work.
func (e *Engine) look(ctx context.Context, request *assign.Request, target attach.Target) (assign.Survey, error) {
	listings, err := e.listAll(ctx, target, request.Tree.Covered(request.Spec.Rule.Scope))
	if err != nil {
		return assign.Survey{}, err
	}
	set, err := e.Rules.Read(ctx, target)
	if err != nil {
		return assign.Survey{}, err
	}
	return e.surveyFrom(ctx, request, set, listings)
}

func (e *Engine) listAll(ctx context.Context, set attach.Target, accounts []string) (map[string]assign.Listing, error) {
	listings, lister := make([]assign.Listing, len(accounts)), e.newLister(set)
	_, err := parallel.Each(len(accounts), listWidth, func(i int) (err error) {
		listings[i], err = lister.list(ctx, accounts[i])
		return err
	})
	byAccount := map[string]assign.Listing{}
	for i, account := range accounts {
		byAccount[account] = listings[i]
	}
	return byAccount, err
}

func (e *Engine) surveyFrom(ctx context.Context, request *assign.Request, set *assign.Set, listings map[string]assign.Listing) (survey assign.Survey, err error) {
	names := map[string]string{}
	for _, account := range request.Tree.Covered(request.Spec.Rule.Scope) {
		for _, assignee := range request.Unclaimed(set, account, listings[account]) {
			name, known := names[assignee.Key()]
			if !known {
				if name, _, err = e.Directory.Name(ctx, request.Spec.Rule.Store, assignee); err != nil {
					return survey, fmt.Errorf("the name of %s could not be looked up: %w", assignee, err)
				}
			}
			names[assignee.Key()], assignee.Name = name, name
			survey.Note(request, e.Limits, set.Target, account, assignee)
		}
	}
	return survey, nil
}
