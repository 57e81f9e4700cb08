// Package round gets a request served. The request is written beside the
// target's ledger; then either we take the lock and serve every request that is
// there, or we watch until the holder has served ours.
package round

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/lockddb"
)

const (
	// poll spaces a waiter's reads so that it makes under five requests a second.
	poll = 210 * time.Millisecond
	// firstPoll is shorter because most rounds are over within a few calls.
	firstPoll  = poll / 2
	pollJitter = 10 * time.Millisecond
	// stepTime is about the least that a holder needs for each step, with its share of the rest.
	stepTime = 30 * time.Millisecond
	// A waiter that has waited for longWait is behind something slow, and reads less often.
	longWait = 30 * time.Second
	slowPoll = time.Second
)

// Engine runs rounds.
type Engine struct {
	Store    *ledger.Store
	Adapters targets.Adapters
	Limits   attach.Limits
	// Holder is how others see us while we hold a lock.
	Holder string
	// Approved is set by a caller whose permissions are not the function's. Its
	// round then leaves others' new requests to them, and stops at any other change.
	Approved func(targets.Change) bool
	Log      *slog.Logger
}

// Vouch says until when a request may be posted, or why it is no longer wanted.
// The ledger remembers a release for plan.Memory; a claim vouched for less than
// that cannot land after its release has been forgotten.
type Vouch func(context.Context) (time.Time, error)

var errVouchExpired = errors.New("the request must be vouched for again")

// Submit returns the request's outcome. An error means that it has none yet: the
// request may still be served. vouch may be nil.
func (e *Engine) Submit(ctx context.Context, target attach.Target, request ledger.Request, vouch Vouch) (ledger.Outcome, error) {
	w := &waiter{Engine: e, target: target, request: request, vouch: vouch, began: time.Now(), waitingFor: "its lock"}
	outcome, err := w.run(retry.WithSeed(ctx, target.Key()))
	metrics.Sample(ctx, metrics.LockWait, (time.Since(w.began) - w.held).Milliseconds())
	if err != nil && ctx.Err() != nil {
		err = &Unfinished{Target: target, WaitingFor: w.waitingFor, Err: err}
	}
	return outcome, err
}

// Unfinished is a request whose context ended first.
type Unfinished struct {
	Target     attach.Target
	WaitingFor string
	Err        error
}

func (u *Unfinished) Error() string {
	return fmt.Sprintf("%s was waiting for %s: %v", u.Target.Title(), u.WaitingFor, u.Err)
}

func (u *Unfinished) Unwrap() error { return u.Err }

// waiter is one call of Submit.
type waiter struct {
	*Engine
	target     attach.Target
	request    ledger.Request
	vouch      Vouch
	began      time.Time
	held       time.Duration
	waitingFor string
}

func (w *waiter) run(ctx context.Context) (ledger.Outcome, error) {
	posted, free := false, true
	for {
		asked := time.Now()
		var (
			snapshot ledger.Snapshot
			turn     *ledger.Turn
			wait     time.Duration
		)
		err := w.vouched(ctx, !posted, func(ctx context.Context) (err error) {
			switch {
			case free && posted:
				turn, err = w.Store.TryLock(ctx, w.target, w.Holder, nil)
			case free:
				turn, err = w.Store.TryLock(ctx, w.target, w.Holder, &w.request)
			case posted:
				snapshot, err = w.Store.Read(ctx, w.target)
			default:
				snapshot, err = w.Store.Post(ctx, w.target, w.request)
			}
			return err
		})
		switch {
		case ctx.Err() == nil && errors.Is(err, errVouchExpired):
			continue
		case err != nil:
			return ledger.Outcome{}, err
		case turn != nil:
			if outcome, settled, err := w.serve(ctx, turn); settled || err != nil {
				return outcome, err
			}
			posted, free = true, false
			continue
		case free && !posted:
			free = false
			continue
		case free:
			// Another waiter was quicker. That try counts against our rate.
			free, wait = false, 2*poll
		default:
			if outcome, settled := snapshot.Ledger.Outcomes[w.request.ID]; settled {
				return outcome, nil
			}
			wait = w.interval(snapshot, posted)
			if posted, free = snapshot.Pending(w.request.ID), snapshot.Holder == nil; free {
				continue
			}
			w.waitingFor = waitingFor(snapshot)
		}
		if err := retry.Sleep(ctx, wait+retry.Jitter(ctx, pollJitter)-time.Since(asked)); err != nil {
			return ledger.Outcome{}, err
		}
	}
}

func (w *waiter) interval(snapshot ledger.Snapshot, polledBefore bool) time.Duration {
	switch {
	case time.Since(w.began) > longWait:
		return slowPoll
	case snapshot.Ledger.Provisioning != nil:
		return 2 * poll
	case !polledBefore:
		return firstPoll
	}
	return min(max(poll, time.Duration(len(snapshot.Ledger.Steps))*stepTime), slowPoll)
}

// vouched makes a table call, and holds it to the vouched time if it posts the request.
func (w *waiter) vouched(ctx context.Context, posts bool, call func(context.Context) error) error {
	if w.vouch == nil {
		return call(ctx)
	}
	until, err := w.vouch(ctx)
	if err != nil {
		return err
	}
	if !posts {
		return call(ctx)
	}
	// A lease's heartbeat inherits this context, and must not inherit the limit.
	var returned atomic.Bool
	defer returned.Store(true)
	return call(retry.WithFence(ctx, retry.Fence{Until: func(context.Context) (time.Time, error) {
		switch {
		case returned.Load():
			return time.Now().Add(retry.AttemptTimeout), nil
		case time.Now().Before(until):
			return until, nil
		}
		return until, errVouchExpired
	}}))
}

// serve runs a round. Having lost the lock is no error: the request is still in the table.
func (w *waiter) serve(ctx context.Context, turn *ledger.Turn) (outcome ledger.Outcome, settled bool, err error) {
	began := time.Now()
	r := newRound(w.Engine, turn, w.request.ID)
	err = r.run(ctx)
	w.held += time.Since(began)
	w.waitingFor = r.waitingFor
	if (errors.Is(err, lockddb.ErrLost) || errors.Is(err, lockddb.ErrUnanswered)) && ctx.Err() == nil {
		r.log.Warn("lock lost")
		return outcome, false, nil
	}
	outcome, settled = turn.Ledger.Outcomes[w.request.ID]
	return outcome, settled && err == nil, err
}

func waitingFor(snapshot ledger.Snapshot) string {
	if snapshot.Ledger.Provisioning != nil {
		return "provisioning " + snapshot.Ledger.Provisioning.ID
	}
	return "its lock, which " + snapshot.Holder.Name + " held"
}
