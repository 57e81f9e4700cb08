package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// Turn is a ledger held under its lock. Its writes fail with lockddb.ErrLost
// once the lock is another's.
type Turn struct {
	Snapshot
	Lease *lockddb.Lease

	store *Store
	// taken are the attributes of requests that are now jobs, to be removed
	// by the write that stores those jobs.
	taken   []string
	batches int
}

// Take moves the requests that serve accepts out of the inbox.
func (t *Turn) Take(serve func(Request) bool) []Request {
	var requests []Request
	t.Inbox = slices.DeleteFunc(t.Inbox, func(request Request) bool {
		if len(t.taken) == maxTaken || !serve(request) {
			return false
		}
		requests = append(requests, request)
		t.taken = append(t.taken, requestPrefix+request.ID)
		return true
	})
	return requests
}

// Save stores the ledger and learns of new requests.
func (t *Turn) Save(ctx context.Context) error {
	change, err := t.change(ctx, 0)
	if err != nil {
		return err
	}
	item, err := t.Lease.Write(ctx, change)
	if err == nil {
		t.taken = nil
		err = t.readInbox(item)
	}
	return table.Wrap(t.store.Table, err)
}

// End stores the ledger and releases the lock.
func (t *Turn) End(ctx context.Context) error {
	var lifetime time.Duration
	if t.Ledger.Idle() && len(t.Inbox) == 0 {
		lifetime = idleLifetime
	}
	change, err := t.change(ctx, lifetime)
	if err != nil {
		return err
	}
	return table.Wrap(t.store.Table, t.Lease.Release(ctx, change))
}

// change records the history first: were we to die between the two writes, the
// next holder would repeat an entry rather than lose one.
func (t *Turn) change(ctx context.Context, lifetime time.Duration) (lockddb.Change, error) {
	if err := t.recordHistory(ctx); err != nil {
		return lockddb.Change{}, err
	}
	attributes, err := table.Encode(t.Ledger, lifetime)
	return lockddb.Change{Set: attributes, Remove: t.taken}, err
}
