package lifecycle

import (
	"context"
	"errors"
	"fmt"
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

// planEviction finds the principals that an exclusive policy must leave, and records them.
// It changes none: each is decided again under its own lock. If IAM's list may
// have skipped one, it is read again when it cannot, provided that is by waitUntil.
func (p *phase) planEviction(ctx context.Context, attempt *owner.Attempt, spec attach.Spec, waitUntil time.Time) error {
	policy := spec.Policies[0]
	sent := time.Now()
	holders, err := iamtarget.Adapter{Client: p.IAM}.Holders(ctx, policy)
	if err != nil {
		return err
	}
	own, others := divide(holders.Principals, spec.Targets)
	evicted, ledgers, err := p.surveyAll(ctx, spec, others)
	if err != nil {
		return err
	}
	if holders.Paged {
		ownLedgers, err := p.readLedgers(ctx, own)
		if err != nil {
			return err
		}
		ledgers = append(ledgers, ownLedgers...)
	}
	switch wholeFrom := plan.HoldersWholeFrom(holders, policy, ledgers, time.Now()); {
	case !sent.Before(wholeFrom):
	case wholeFrom.After(waitUntil):
		p.note(fmt.Sprintf("Not proven: another principal may still have %s. Its holders changed within the last minute, "+
			"so IAM's list of them may have skipped one, and ServiceTimeout left no time to wait for that. Run \"policylatch drift\" in a minute.", policy))
	default:
		if err := p.rounds.Pause(ctx, wholeFrom); err != nil {
			return err
		}
		return p.planEviction(ctx, attempt, spec, waitUntil)
	}
	if len(evicted) == 0 {
		return nil
	}
	p.record.Evict(attempt, evicted)
	return p.save(nil)
}

// divide parts the holders into those that the resource names, and the others in order.
func divide(holders, named []attach.Target) (own, others []attach.Target) {
	isNamed := map[string]bool{}
	for _, target := range named {
		isNamed[target.Key()] = true
	}
	for _, holder := range holders {
		if isNamed[holder.Key()] {
			own = append(own, holder)
		} else {
			others = append(others, holder)
		}
	}
	slices.SortFunc(others, byKey)
	return own, others
}

// surveyAll returns those of the other holders that must lose the policy, and the ledgers of them all.
func (p *phase) surveyAll(ctx context.Context, spec attach.Spec, others []attach.Target) (evicted []attach.Target, ledgers []*ledger.Ledger, err error) {
	for batch := range slices.Chunk(others, surveyBatch) {
		states := make([]*plan.State, len(batch))
		if _, err := parallel.Each(len(batch), width, func(i int) (err error) {
			states[i], err = p.survey(ctx, batch[i])
			return err
		}); err != nil {
			return nil, nil, err
		}
		for i, state := range states {
			ledgers = append(ledgers, state.Ledger)
			switch removals, left := state.Exclusions(ledger.EvictionOf(spec)); {
			case len(removals) > 0:
				evicted = append(evicted, batch[i])
			case len(left) > 0:
				p.leave(batch[i], left[0], state.View.Identity.ARN)
			}
		}
		if len(evicted) > spec.MaxRemovals {
			return nil, nil, errors.New(plan.TooMany(spec.Policies[0].Name()+" from at least %d other principals", evicted, spec.MaxRemovals))
		}
	}
	return evicted, ledgers, nil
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
