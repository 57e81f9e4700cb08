package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/parallel"
)

// surveyBatch is how many principals are looked at before checking MaxRemovals again.
const surveyBatch = 64

// evicting is the wish that takes an exclusive policy from another principal.
func evicting(spec attach.Spec) ledger.Wish {
	return ledger.Wish{
		Purpose: attach.Attachments, Evict: spec.Policies[0],
		Options: attach.Options{Exclusive: attach.OtherPrincipals, Except: spec.Except, MaxRemovals: 1},
	}
}

// planEviction finds the principals that an exclusive policy must leave, and
// records them. It changes none: each is decided again under its own lock.
func (r *run) planEviction(ctx context.Context, attempt *owner.Attempt, spec attach.Spec) error {
	others, err := r.otherHolders(ctx, spec)
	if err != nil {
		return err
	}
	var evicted []attach.Target
	for batch := range slices.Chunk(others, surveyBatch) {
		plans := make([]plan.Plan, len(batch))
		if _, err := parallel.Each(len(batch), width, func(i int) (err error) {
			plans[i], err = r.survey(ctx, batch[i])
			return err
		}); err != nil {
			return err
		}
		for i, p := range plans {
			switch removals, left := p.Exclusions(evicting(spec)); {
			case len(removals) > 0:
				evicted = append(evicted, batch[i])
			case len(left) > 0:
				r.leave(batch[i], left[0], p.View.Identity.ARN)
			}
		}
		if len(evicted) > spec.MaxRemovals {
			return errors.New(plan.TooMany(spec.Policies[0].Name()+" from at least %d other principals", evicted, spec.MaxRemovals))
		}
	}
	if len(evicted) == 0 {
		return nil
	}
	r.record.Evict(attempt, evicted)
	return r.save(nil)
}

func (r *run) otherHolders(ctx context.Context, spec attach.Spec) ([]attach.Target, error) {
	holders, err := r.Holders(ctx, spec.Policies[0])
	known := map[string]bool{}
	for _, target := range spec.Targets {
		known[target.Key()] = true
	}
	holders = slices.DeleteFunc(holders, func(holder attach.Target) bool {
		defer func() { known[holder.Key()] = true }()
		return known[holder.Key()]
	})
	slices.SortFunc(holders, func(a, b attach.Target) int { return strings.Compare(a.Key(), b.Key()) })
	return holders, err
}

func (r *run) survey(ctx context.Context, target attach.Target) (plan.Plan, error) {
	snapshot, err := r.Rounds.Store.Read(ctx, target)
	if err != nil {
		return plan.Plan{}, err
	}
	view, err := r.Rounds.Adapters[target.Kind].Look(ctx, target, targets.Scope{Identity: true, Policies: true})
	return plan.Plan{Ledger: snapshot.Ledger, Limits: r.Rounds.Limits, Now: time.Now(), View: view}, err
}
