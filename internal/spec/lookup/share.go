package lookup

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

const (
	indexLife = 90 * 24 * time.Hour
	// poll keeps a waiter to five table requests a second.
	poll = 210 * time.Millisecond
	// partingTime is for saving progress after the context has ended.
	partingTime = time.Second
)

// key is that of the lock, whose item also holds the index.
func (s *setSearch) key() string {
	return KeyPrefix + "permission-sets#" + cmp.Or(s.instance, "default")
}

// readIndex gives an empty index if the table is slow, and leaves the waiting to refresh.
func (s *setSearch) readIndex(ctx context.Context) (setIndex, error) {
	item, err := s.locker.Read(ctx, s.key())
	if err != nil && !errors.Is(err, lockddb.ErrUnanswered) {
		return setIndex{}, s.tableFailure(err)
	}
	return decode[setIndex](s.Resolver, item)
}

// refresh replaces the index with that of a later listing: another event's if
// there is one, else its own, made under the lock. Waiters only read, so they
// all go on at once when the listing ends.
func (s *setSearch) refresh(ctx context.Context) error {
	if s.locker == nil {
		return s.list(ctx, func() {})
	}
	for {
		lease, item, err := s.tryTurn(ctx)
		_, held := errors.AsType[*lockddb.HeldError](err)
		switch {
		case lease != nil:
			return s.listUnder(ctx, lease, item)
		case !held && !errors.Is(err, lockddb.ErrUnanswered):
			return err
		}
		if cause := retry.Sleep(ctx, poll); cause != nil {
			return cause
		}
	}
}

// tryTurn adopts a later listing if there is one, and returns no lease and no
// error. Otherwise it takes the lock, or says why it could not.
func (s *setSearch) tryTurn(ctx context.Context) (*lockddb.Lease, lockddb.Item, error) {
	item, err := s.locker.Read(ctx, s.key())
	if err != nil {
		return nil, nil, s.tableFailure(err)
	}
	if later, err := s.adopt(item); later || err != nil {
		return nil, nil, err
	}
	if holder, held := s.locker.Holder(item); held {
		return nil, nil, &lockddb.HeldError{Key: s.key(), Holder: holder}
	}
	// An expired index must not be deleted while it is the lock.
	keep := lockddb.Change{Set: lockddb.Item{table.TTLAttribute: table.Number(time.Now().Add(indexLife).Unix())}}
	lease, item, err := s.locker.TryAcquire(ctx, s.key(), "lookup of "+s.name, keep)
	return lease, item, s.tableFailure(err)
}

// adopt takes the item's index, and reports whether it is from a listing that
// this search has not seen.
func (s *setSearch) adopt(item lockddb.Item) (later bool, err error) {
	seen := s.index.Listings
	s.index, err = decode[setIndex](s.Resolver, item)
	return s.index.Listings > seen, err
}

// listUnder passes over failed writes: the index in memory is right without them,
// and a lock that was not released runs out.
func (s *setSearch) listUnder(ctx context.Context, lease *lockddb.Lease, item lockddb.Item) error {
	var progress lockddb.Change
	later, err := s.adopt(item)
	if !later && err == nil {
		err = s.list(ctx, func() { _, _ = lease.Write(ctx, lockddb.Change{Set: encode(s.index, indexLife)}) })
		progress.Set = encode(s.index, indexLife)
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), partingTime)
		defer cancel()
	}
	_ = lease.Release(ctx, progress)
	return err
}
