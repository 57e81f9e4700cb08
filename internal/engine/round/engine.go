// Package round gets a request served. The request is posted beside the target's
// ledger. Then either we take the lock and run a round for every request that is
// there, or we watch until the holder has served ours. It decides nothing about
// the target: it takes the steps that package plan gives it.
package round

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

// Engine runs rounds.
type Engine struct {
	Store    *ledgers.Store
	Adapters targets.Adapters
	Limits   attach.Limits
	// Holder is how others see us while we hold a lock.
	Holder string
	// Approved is set by a caller whose permissions are not the function's. Its
	// round then leaves others' new requests to them, and stops at any other change.
	Approved func(targets.Change) bool
	// WakeBy is the latest time for which the caller can park. If it is zero, all waits are slept.
	WakeBy time.Time
	// Resumed says that the requests may have been posted by an earlier invocation.
	Resumed bool
	Log     *slog.Logger
}

// Parked is returned in place of a long wait. The caller is to ask again at Until.
type Parked struct {
	Until time.Time
}

func (*Parked) Error() string { return "the event is parked" }

// AwaitingProof says that a request's changes are all made, and that it has no outcome yet
// only because one of them cannot be proven before Until.
type AwaitingProof struct {
	Until time.Time
	// Report is what the outcome will say at least.
	Report ledger.Report
}

func (*AwaitingProof) Error() string { return "a change is not proven yet" }

// Pause sleeps until the given time, or returns *Parked if that is long and the caller can park.
func (e Engine) Pause(ctx context.Context, until time.Time) error {
	if time.Until(until) > timing.LongestHold && until.Before(e.WakeBy) {
		return &Parked{Until: until}
	}
	return retry.Sleep(ctx, time.Until(until))
}

// Submit returns the request's outcome. An error means that it has none yet: the
// request may still be served, and submitting it again is harmless.
func (e Engine) Submit(ctx context.Context, target attach.Target, request ledger.Request) (ledger.Report, error) {
	for {
		report, err := e.Try(ctx, target, request)
		awaiting, waits := errors.AsType[*AwaitingProof](err)
		if !waits {
			return report, err
		}
		if err := e.Pause(ctx, awaiting.Until); err != nil {
			return ledger.Report{}, err
		}
	}
}

// Try is Submit for a caller that has other things to do: it returns *AwaitingProof in place of that wait.
func (e Engine) Try(ctx context.Context, target attach.Target, request ledger.Request) (ledger.Report, error) {
	if err := ledgers.CheckSize(target, request); err != nil {
		return ledger.Report{}, err
	}
	w := &waiter{Engine: e, target: target, request: request, began: time.Now(), waitingFor: "its lock"}
	outcome, err := w.run(retry.WithSeed(ctx, target.Key()))
	metrics.Sample(ctx, metrics.LockWait, (time.Since(w.began) - w.held).Milliseconds())
	if _, parked := errors.AsType[*Parked](err); err != nil && !parked && ctx.Err() != nil {
		err = fmt.Errorf("%s was waiting for %s: %w", target.Title(), w.waitingFor, err)
	}
	if err != nil {
		return ledger.Report{}, err
	}
	return outcome.Report, nil
}
