package round

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/store/ledgers"
	"github.com/policylatch/policylatch/lockddb"
)

// round is one turn with a target's lock.
type round struct {
	Engine
	turn    *ledgers.Turn
	own     ledger.Request
	plan    *plan.Round
	adapter targets.Adapter
	calls   *calls
	log     *slog.Logger
	served  int
}

func newRound(e Engine, turn *ledgers.Turn, own ledger.Request) *round {
	target := turn.Ledger.Target
	return &round{
		Engine: e, turn: turn, own: own, plan: plan.NewRound(turn.Ledger, e.Limits, own.ID), adapter: e.Adapters[target.Kind],
		calls: &calls{lease: turn.Lease, landing: e.Store.Locker.Landing()},
		log:   e.Log.With("target", target.String(), "fence", turn.Lease.Fence()),
	}
}

// run takes the planner's steps, and then stores the ledger and releases the lock.
func (r *round) run(ctx context.Context) error {
	// After a panic the ledger in memory is not to be trusted, so it is not stored.
	defer r.turn.Lease.Abandon()
	err := r.work(ctx)
	if r.served > 0 {
		metrics.Sample(ctx, metrics.ClaimsInRound, int64(r.served))
	}
	if err == nil {
		return r.turn.End(ctx, r.plan.History)
	}
	// While a change may still land, others must wait for the lease to run out.
	if !errors.Is(err, lockddb.ErrLost) && time.Now().After(r.calls.landsBy()) {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), timing.Leaving)
		defer cancel()
		if err := r.turn.End(leaving, r.plan.History); err != nil {
			r.log.Warn("lock left to run out", "error", err.Error())
		}
	}
	return err
}

func (r *round) work(ctx context.Context) (err error) {
	for result := r.take(); err == nil; {
		logged := len(r.plan.History)
		result.Throttled = r.calls.wasThrottled()
		step := r.plan.Next(time.Now(), result)
		for _, entry := range r.plan.History[logged:] {
			r.log.Info("history", "action", entry.Action, "policy", entry.Policy, "reason", entry.Detail, "owner", entry.Owner.String())
			// The round raises the alarm, since the event that it concerns may have given up.
			if entry.Action == ledger.ActionNotRestored {
				metrics.Count(ctx, metrics.NotRestored, 1)
			}
		}
		if step.Kind == plan.Done || step.Kind == plan.AwaitProof {
			return nil
		}
		result, err = r.perform(ctx, step)
		if result.Refusal = targets.AsRefusal(err); result.Refusal != nil {
			r.log.Info("refused", "reason", result.Refusal.Reason)
			err = nil
		}
	}
	return err
}

func (r *round) take() (result plan.Result) {
	result.Requests, result.Full = r.turn.Take(r.own, r.Approved != nil)
	r.served += len(result.Requests)
	return result
}

// perform takes one step. AWS's refusal is returned as the error.
func (r *round) perform(ctx context.Context, step plan.Step) (result plan.Result, err error) {
	target := r.turn.Ledger.Target
	switch step.Kind {
	case plan.Store:
		if err := r.turn.Save(ctx, r.plan.History); err != nil {
			return result, err
		}
		r.plan.History = nil
		return r.take(), nil
	case plan.Wait:
		return result, r.Pause(ctx, step.Until)
	case plan.Read:
		result.View, err = r.adapter.Look(r.calls.reading(ctx), target, step.Scope)
		return result, err
	case plan.Write:
		if step.Repeat {
			ctx = retry.WithFinalDenial(ctx)
		}
		return r.write(ctx, step.Change)
	}

	provisioner, ok := r.adapter.(targets.Provisioner)
	switch {
	case !ok:
		return result, fmt.Errorf("%s cannot be provisioned", target)
	case step.Kind == plan.Provision:
		return r.provision(ctx, provisioner, step.Account)
	}
	switch ctx := r.calls.reading(ctx); step.Kind {
	case plan.ListRunning:
		result.Running, err = provisioner.Running(ctx, target, time.Now().Add(-timing.EventLifetime))
	case plan.ListAccounts:
		result.Accounts, err = provisioner.Accounts(ctx, target)
	case plan.ListOutdated:
		result.Accounts, err = provisioner.OutdatedAccounts(ctx, target)
	case plan.CheckProvisioning:
		result.Provisioning, err = provisioner.Provisioning(ctx, target, step.ProvisioningID)
	}
	return result, err
}

func (r *round) provision(ctx context.Context, provisioner targets.Provisioner, account string) (result plan.Result, err error) {
	if ctx, target := r.calls.writing(ctx), r.turn.Ledger.Target; account == "" {
		result.Provisioning, err = provisioner.Provision(ctx, target)
	} else {
		result.Provisioning, err = provisioner.ProvisionAccount(ctx, target, account)
	}
	return r.landed(ctx, result, err)
}

func (r *round) write(ctx context.Context, change targets.Change) (result plan.Result, err error) {
	target := r.turn.Ledger.Target
	if r.Approved != nil && !r.Approved(change) {
		return result, fmt.Errorf("the ledger of %s asks for more than was shown, so %s; run the command again", target, change.Undone())
	}
	err = r.adapter.Apply(r.calls.writing(ctx), target, change)
	if result.AlreadyMade = errors.Is(err, targets.ErrAlreadyMade); result.AlreadyMade {
		err = nil
	}
	return r.landed(ctx, result, err)
}

// landed ends a call that changes something, once none of its tries can take effect any more.
func (r *round) landed(ctx context.Context, result plan.Result, err error) (plan.Result, error) {
	if err != nil && targets.AsRefusal(err) == nil {
		return result, err
	}
	result.Uncertain = r.calls.wasUncertain()
	// An unanswered try of this call must not land after a later, opposite one.
	if err := retry.Sleep(ctx, time.Until(r.calls.landsBy())); err != nil {
		return result, err
	}
	return result, err
}
