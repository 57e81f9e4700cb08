package round

import (
	"context"
	"errors"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/store/ledgers"
	"github.com/policylatch/policylatch/lockddb"
)

// bytesPerPoll is the size of item that is read at the full rate. A larger one is
// read less often, since the reads of one item share a limit on their bytes.
const bytesPerPoll = 64 << 10

// move is a waiter's next request to the table.
type move int

const (
	lock move = iota
	post
	read
)

// waiter is one call of Try.
type waiter struct {
	Engine
	target  attach.Target
	request ledger.Request
	began   time.Time
	// held is how long we have held the lock.
	held       time.Duration
	waitingFor string

	// posted says that the request is in the inbox, or is a job.
	posted bool
	// last is the latest snapshot, and changed when its ledger was first seen.
	last    ledgers.Snapshot
	changed time.Time
}

func (w *waiter) run(ctx context.Context) (*ledger.Outcome, error) {
	next := lock
	if w.Resumed {
		next = read
	}
	for {
		var (
			asked   = time.Now()
			outcome *ledger.Outcome
			wait    time.Duration
			err     error
		)
		if next == lock {
			outcome, next, wait, err = w.tryLock(ctx)
		} else {
			outcome, next, wait, err = w.watch(ctx, next)
		}
		switch {
		case outcome != nil:
			return outcome, nil
		case ctx.Err() == nil && (errors.Is(err, lockddb.ErrUnanswered) || errors.Is(err, lockddb.ErrLost)):
			// The table is slow, or the lock has passed on. The ledger shows how far we came.
			next = read
		case err != nil:
			return nil, err
		case wait > 0:
			if err := w.Pause(ctx, asked.Add(wait+retry.Jitter(ctx, timing.PollJitter))); err != nil {
				return nil, err
			}
		}
	}
}

// tryLock runs a round if the lock is free.
func (w *waiter) tryLock(ctx context.Context) (*ledger.Outcome, move, time.Duration, error) {
	// Posted with the lock, the request is served by the next holder if we die.
	var with *ledger.Request
	if !w.posted && w.last.InboxHasRoom() {
		with = &w.request
	}
	turn, err := w.Store.TryLock(ctx, w.target, w.Holder, with)
	switch {
	case err != nil:
		return nil, read, 0, err
	case turn == nil && with != nil:
		return nil, post, 0, nil
	case turn == nil:
		// Another waiter was quicker. That try counts against our rate.
		return nil, read, 2 * timing.Poll, nil
	}
	if wait := time.Until(turn.AssigningUntil()); wait > 0 {
		// A create provisions the set as it is to its account, so no policy may change while one could be running.
		w.waitingFor = "the end of a change to its assignments"
		return nil, read, min(wait, timing.LongestPause), turn.End(ctx, nil)
	}
	began := time.Now()
	r := newRound(w.Engine, turn, w.request)
	err = r.run(ctx)
	w.held, w.waitingFor = w.held+time.Since(began), r.plan.WaitingFor
	if err != nil {
		if errors.Is(err, lockddb.ErrLost) && ctx.Err() == nil {
			r.log.Warn("lock lost")
		}
		return nil, read, 0, err
	}
	outcome, err := w.result(turn.Ledger)
	return outcome, read, 0, err
}

// result is the request's outcome in the ledger, if it has one, or *AwaitingProof.
func (w *waiter) result(l *ledger.Ledger) (*ledger.Outcome, error) {
	if until := plan.AwaitsProofUntil(l, w.request.ID); until.After(time.Now()) {
		return nil, &AwaitingProof{Until: until, Report: l.Job(w.request.ID).Report}
	}
	return l.Outcome(w.request.ID), nil
}

// watch reads the ledger, or posts the request, which reads it too.
func (w *waiter) watch(ctx context.Context, how move) (*ledger.Outcome, move, time.Duration, error) {
	var (
		snapshot ledgers.Snapshot
		err      error
	)
	if how == post {
		snapshot, err = w.Store.Post(ctx, w.target, w.request)
	} else {
		snapshot, err = w.Store.Read(ctx, w.target)
	}
	if err != nil {
		return nil, read, 0, err
	}
	if outcome, err := w.result(snapshot.Ledger); outcome != nil || err != nil {
		return outcome, read, 0, err
	}
	if w.changed.IsZero() || !snapshot.SameLedger(w.last) {
		w.changed = time.Now()
	}
	w.last, w.posted = snapshot, snapshot.Pending(w.request.ID)

	provisioning := snapshot.Ledger.Provisioning
	switch untilNews := time.Until(provisioning.Next); {
	case w.posted && provisioning.State != ledger.Idle && untilNews > timing.LongestHold:
		// Nobody will ask AWS before then, so there is no use in taking the lock.
		w.waitingFor = "provisioning " + provisioning.ID
		return nil, read, untilNews, nil
	case snapshot.Holder == nil:
		return nil, lock, 0, nil
	case provisioning.State != ledger.Idle:
		w.waitingFor = "provisioning " + provisioning.ID
	default:
		w.waitingFor = "its lock, which " + snapshot.Holder.Name + " held"
	}
	if !w.posted && snapshot.InboxHasRoom() && how == read {
		return nil, post, 0, nil
	}
	return nil, read, w.interval(snapshot, how), nil
}

// interval is how long to wait behind the lock's holder.
func (w *waiter) interval(snapshot ledgers.Snapshot, after move) time.Duration {
	stalled := time.Since(w.changed)
	switch {
	case stalled > timing.Stalled && !w.WakeBy.IsZero():
		return min(stalled/2, timing.LongestPause)
	case snapshot.Size() > bytesPerPoll:
		return timing.Poll * time.Duration(1+snapshot.Size()/bytesPerPoll)
	case stalled > timing.Stalled:
		return timing.SlowPoll
	case snapshot.Ledger.Provisioning.State != ledger.Idle:
		return 2 * timing.Poll
	case after == post:
		// Most rounds are over within a few calls.
		return timing.Poll / 2
	}
	writes := 0
	for _, attachment := range snapshot.Ledger.Attachments {
		if attachment.Write != nil && attachment.Write.InFlight {
			writes++
		}
	}
	return min(max(timing.Poll, time.Duration(writes)*timing.WriteTime), timing.SlowPoll)
}
