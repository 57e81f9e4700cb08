package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/round"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/store/ledgers"
	"github.com/policylatch/policylatch/lockddb"
)

// phase is a part of a run that has a deadline, and may park before it.
type phase struct {
	*run
	rounds round.Engine
	// settle is the time that the event must still have when its requests are over.
	settle time.Duration
	// provable is when the last of the grants that await proof can have it. It is zero if none does.
	provable time.Time
	// listing guards that, and the lists in the progress, which the targets' goroutines add to.
	listing sync.Mutex
	// holders has what findHolder has read, by holderList.
	holders sync.Map
}

// during does some work that must be over by the given time.
func (r *run) during(end time.Time, work func(context.Context, *phase) error) error {
	p := &phase{run: r, rounds: r.Rounds(fmt.Sprintf("%s (invocation %s)", r.event.Owner, r.event.Invocation), r.log)}
	p.rounds.Resumed = r.event.Resumed
	return r.within(end, func(ctx context.Context) error {
		if r.event.MayPark && !r.event.Last {
			p.rounds.WakeBy = end.Add(-timing.WakeMargin)
		}
		if time.Until(p.rounds.WakeBy) > timing.BackupTimer {
			// A round that parks must begin again with its reads. So the older the event is,
			// the longer it holds on, and throttling cannot keep it from ever finishing.
			ctx = retry.WithWaitLimit(ctx, timing.LongestThrottle+time.Since(r.event.Received)/2)
		}
		return work(ctx, p)
	})
}

// untilProven makes the requests, and makes them again once their grants can be proven.
// So every target has its changes before the event waits, and it waits for them all at once.
func (p *phase) untilProven(ctx context.Context, requests func() error) error {
	for {
		p.provable = time.Time{}
		if err := requests(); err != nil || p.provable.IsZero() {
			return err
		}
		if err := p.rounds.Pause(ctx, p.provable); err != nil {
			return err
		}
		p.rounds.Resumed = true
	}
}

func (p *phase) expectProof(at time.Time) {
	p.listing.Lock()
	defer p.listing.Unlock()
	if at.After(p.provable) {
		p.provable = at
	}
}

// readLedger asks again while the table is only slow, since the phase has a deadline of its own.
func (p *phase) readLedger(ctx context.Context, target attach.Target) (ledgers.Snapshot, error) {
	for {
		if snapshot, err := p.Ledgers.Read(ctx, target); !errors.Is(err, lockddb.ErrUnanswered) {
			return snapshot, err
		}
	}
}

// readLedgers reads the principals' ledgers side by side, and returns them in the same order.
func (p *phase) readLedgers(ctx context.Context, principals []attach.Target) ([]*ledger.Ledger, error) {
	all := make([]*ledger.Ledger, len(principals))
	_, err := parallel.Each(len(principals), width, func(i int) error {
		snapshot, err := p.readLedger(ctx, principals[i])
		all[i] = snapshot.Ledger
		return err
	})
	return all, err
}
