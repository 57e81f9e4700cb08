package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/aws/iamtarget"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/parallel"
)

// surveyBatch is how many principals are looked at before checking MaxRemovals again.
const surveyBatch = 64

// planEviction finds the principals that an exclusive policy must leave, and
// records them. It changes none: each is decided again under its own lock.
func (p *phase) planEviction(ctx context.Context, attempt *owner.Attempt, spec attach.Spec) error {
	others, err := p.otherHolders(ctx, spec)
	if err != nil {
		return err
	}
	var evicted []attach.Target
	for batch := range slices.Chunk(others, surveyBatch) {
		states := make([]*plan.State, len(batch))
		if _, err := parallel.Each(len(batch), width, func(i int) (err error) {
			states[i], err = p.survey(ctx, batch[i])
			return err
		}); err != nil {
			return err
		}
		for i, state := range states {
			switch removals, left := state.Exclusions(ledger.EvictionOf(spec)); {
			case len(removals) > 0:
				evicted = append(evicted, batch[i])
			case len(left) > 0:
				p.leave(batch[i], left[0], state.View.Identity.ARN)
			}
		}
		if len(evicted) > spec.MaxRemovals {
			return errors.New(plan.TooMany(spec.Policies[0].Name()+" from at least %d other principals", evicted, spec.MaxRemovals))
		}
	}
	if len(evicted) == 0 {
		return nil
	}
	p.record.Evict(attempt, evicted)
	return p.save(nil)
}

func (p *phase) otherHolders(ctx context.Context, spec attach.Spec) ([]attach.Target, error) {
	holders, err := iamtarget.Adapter{Client: p.IAM}.Holders(ctx, spec.Policies[0])
	known := map[string]bool{}
	for _, target := range spec.Targets {
		known[target.Key()] = true
	}
	holders = slices.DeleteFunc(holders, func(holder attach.Target) bool {
		defer func() { known[holder.Key()] = true }()
		return known[holder.Key()]
	})
	slices.SortFunc(holders, byKey)
	return holders, err
}

func byKey(a, b attach.Target) int { return strings.Compare(a.Key(), b.Key()) }

func (p *phase) survey(ctx context.Context, target attach.Target) (*plan.State, error) {
	snapshot, err := p.readLedger(ctx, target)
	if err != nil {
		return nil, err
	}
	sent := time.Now()
	view, err := p.Adapters[target.Kind].Look(ctx, target, targets.Scope{Identity: true, Policies: true})
	return &plan.State{Ledger: snapshot.Ledger, Limits: p.Limits, View: view, ReadAt: sent}, err
}
