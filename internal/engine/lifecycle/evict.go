package lifecycle

import (
	"context"
	"slices"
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

// planEviction reads what plan.Eviction needs, and records the principals that the exclusive
// policy must leave. It waits for a better list of the holders only until waitUntil.
func (p *phase) planEviction(ctx context.Context, attempt *owner.Attempt, spec attach.Spec, waitUntil time.Time) error {
	eviction, policy, sent := &plan.Eviction{Spec: spec}, spec.Policies[0], time.Now()
	holders, err := iamtarget.Adapter{Client: p.IAM}.Holders(ctx, policy)
	if err != nil {
		return err
	}
	named, others := eviction.SplitHolders(holders.Principals)
	ledgers, err := p.surveyAll(ctx, eviction, others)
	if err != nil {
		return err
	}
	if holders.Paged {
		namedLedgers, err := p.readLedgers(ctx, named)
		if err != nil {
			return err
		}
		ledgers = append(ledgers, namedLedgers...)
	}
	wholeFrom := plan.HoldersWholeFrom(holders, policy, ledgers, time.Now())
	switch readAgain, note := eviction.JudgeList(sent, wholeFrom, waitUntil); {
	case readAgain:
		if err := p.rounds.Pause(ctx, wholeFrom); err != nil {
			return err
		}
		return p.planEviction(ctx, attempt, spec, waitUntil)
	case note != "":
		p.note(note)
	}
	if len(eviction.Principals) == 0 {
		return nil
	}
	p.record.Evict(attempt, eviction.Principals)
	return p.save(nil)
}

// surveyAll shows the eviction each of the holders, and returns their ledgers.
func (p *phase) surveyAll(ctx context.Context, eviction *plan.Eviction, holders []attach.Target) (ledgers []*ledger.Ledger, err error) {
	for batch := range slices.Chunk(holders, surveyBatch) {
		states := make([]*plan.State, len(batch))
		if _, err := parallel.Each(len(batch), width, func(i int) (err error) {
			states[i], err = p.survey(ctx, batch[i])
			return err
		}); err != nil {
			return nil, err
		}
		for i, state := range states {
			ledgers = append(ledgers, state.Ledger)
			if eviction.Consider(batch[i], state) {
				p.noteLeftAttached(batch[i], eviction.Spec.Policies[0], state.View.Identity.ARN)
			}
		}
		if err := eviction.CheckMaxRemovals(); err != nil {
			return nil, err
		}
	}
	return ledgers, nil
}

func (p *phase) survey(ctx context.Context, target attach.Target) (*plan.State, error) {
	snapshot, err := p.readLedger(ctx, target)
	if err != nil {
		return nil, err
	}
	sent := time.Now()
	view, err := p.Adapters[target.Kind].Look(ctx, target, targets.Scope{Identity: true, Policies: true})
	return &plan.State{Ledger: snapshot.Ledger, Limits: p.Limits, View: view, ReadAt: sent}, err
}
