package reconcile

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/store/agenda"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// A sweep is a pass's look at all that has AutoRepair. Only one runs at a time, so
// that however many passes there are, together they keep to their share of AWS's limits.

const (
	sweepKey = agenda.Key + "#sweep"
	// sweepTime is how long a sweep begins new checks. It ends before the default schedule's next pass.
	sweepTime = 4 * time.Minute
	// sweepPoll is how often a pass looks whether another's sweep has ended.
	sweepPoll = 5 * time.Second
)

// sweep is stored with its lock.
type sweep struct {
	Began time.Time `json:"began"`
	// Next is the key of the first check that it had no time for, or "".
	Next string `json:"next,omitempty"`
}

// check is one step of a sweep. It may name a time at which it is to be made once more.
type check struct {
	key string
	run func(context.Context) (again time.Time, err error)
}

// sweep makes the checks that prepare gives, beginning where the last sweep left off.
// It does nothing if another begins after this pass did, since that one sees all that this would.
func (s *pass) sweep(ctx context.Context, prepare func(context.Context) ([]check, error)) error {
	lease, last, err := s.lockSweep(ctx)
	if lease == nil {
		return err
	}
	defer lease.Abandon()
	this := sweep{Began: time.Now(), Next: last.Next}
	checks, err := prepare(ctx)
	if err == nil {
		this.Next = s.makeChecks(ctx, checks, this)
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), timing.Leaving)
	defer cancel()
	item, _ := table.Encode(this, 0) // A time and a string always encode.
	return errors.Join(err, table.Wrap(s.Table, lease.Release(leaving, lockddb.Change{Set: item})))
}

func (s *pass) lockSweep(ctx context.Context) (*lockddb.Lease, sweep, error) {
	for {
		var last sweep
		lease, item, err := s.Ledgers.Locker.TryAcquire(ctx, sweepKey, s.rounds.Holder, lockddb.Change{})
		if err == nil {
			if err = table.Decode(item, &last); err == nil && !last.Began.After(s.began) {
				return lease, last, nil
			}
			return nil, last, table.Wrap(s.Table, errors.Join(err, lease.Release(ctx, lockddb.Change{})))
		}
		if _, held := errors.AsType[*lockddb.HeldError](err); !held && !errors.Is(err, lockddb.ErrUnanswered) {
			return nil, last, table.Wrap(s.Table, err)
		}
		if time.Since(s.began) > sweepTime {
			// To wait longer would only pile passes up. The next one is about to begin.
			return nil, last, nil
		}
		if err := retry.Sleep(ctx, sweepPoll); err != nil {
			return nil, last, err
		}
	}
}

// makeChecks returns the key of the first check that it did not begin.
func (s *pass) makeChecks(ctx context.Context, checks []check, this sweep) (next string) {
	slices.SortFunc(checks, func(a, b check) int { return strings.Compare(a.key, b.key) })
	first, _ := slices.BinarySearchFunc(checks, this.Next, func(c check, key string) int { return strings.Compare(c.key, key) })
	type state struct {
		check
		begun bool
		again time.Time
	}
	var states []*state
	for _, c := range slices.Concat(checks[first:], checks[:first]) {
		states = append(states, &state{check: c})
	}
	each(ctx, s, states, width, func(c *state) (err error) {
		if c.begun = time.Since(this.Began) < sweepTime; c.begun {
			c.again, err = c.run(ctx)
		}
		return err
	})
	each(ctx, s, slices.DeleteFunc(slices.Clone(states), func(c *state) bool { return c.again.IsZero() }), width, func(c *state) error {
		err := retry.Sleep(ctx, time.Until(c.again))
		if err == nil {
			_, err = c.run(ctx)
		}
		return err
	})
	if i := slices.IndexFunc(states, func(c *state) bool { return !c.begun }); i >= 0 {
		s.log.Info("the next pass goes on from here", "next", states[i].key, "checked", i, "of", len(states))
		return states[i].key
	}
	return ""
}
