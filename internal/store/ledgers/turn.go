package ledgers

import (
	"context"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// idleLifetime is how long a ledger with no claims is kept.
const idleLifetime = 7 * 24 * time.Hour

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

// Take returns the requests that the ledger has room for, and whether its claims may
// grow no further. The holder's own comes first, posted or not. With alone it is the only one.
func (t *Turn) Take(own ledger.Request, alone bool) (requests []ledger.Request, full bool) {
	l := t.Ledger
	waiting := slices.DeleteFunc(slices.Clone(t.Inbox), func(r ledger.Request) bool { return alone || r.ID == own.ID })
	waiting = slices.Insert(waiting, 0, own)

	// Measuring is only worth its time for an item that could be near a budget.
	used := usage{all: t.Size(), jobs: t.Size()}
	if t.Size() > jobsBudget/2 {
		used = usageOf(withinBudget(l))
	}
	for _, request := range waiting[:min(len(waiting), maxTaken)] {
		if known := l.Job(request.ID) != nil || l.Outcome(request.ID) != nil; !known {
			if !used.admit(l, request) {
				continue
			}
			requests = append(requests, request)
		}
		if name := requestPrefix + request.ID; t.item[name] != nil {
			t.taken = append(t.taken, name)
		}
	}
	slices.SortStableFunc(requests, func(a, b ledger.Request) int { return a.Received.Compare(b.Received) })
	return requests, used.claims > claimsBudget
}

// Save stores the history and the ledger, and learns of new requests.
func (t *Turn) Save(ctx context.Context, history []ledger.HistoryEntry) error {
	change, err := t.change(ctx, history, 0)
	if err != nil {
		return err
	}
	item, err := t.Lease.Write(ctx, change)
	for tooLarge(err) {
		if err = t.store.makeRoom(ctx, t.Ledger.Target); err == nil {
			item, err = t.Lease.Write(ctx, change)
		}
	}
	if err == nil {
		t.taken = nil
		err = t.readInbox(item)
	}
	return table.Wrap(t.store.Table, err)
}

// End is Save that also releases the lock.
func (t *Turn) End(ctx context.Context, history []ledger.HistoryEntry) error {
	var lifetime time.Duration
	if t.Ledger.Idle() && len(t.Inbox) <= len(t.taken) {
		lifetime = idleLifetime
	}
	// A release has only one try, so where the inbox could be in its way the ledger goes first.
	if t.Size() > ledgerBudget {
		if err := t.Save(ctx, history); err != nil {
			return err
		}
		history = nil
	}
	change, err := t.change(ctx, history, lifetime)
	if err != nil {
		return err
	}
	return table.Wrap(t.store.Table, t.Lease.Release(ctx, change))
}

// change records the history first: were we to die between the two writes, the
// next holder would repeat an entry rather than lose one.
func (t *Turn) change(ctx context.Context, history []ledger.HistoryEntry, lifetime time.Duration) (lockddb.Change, error) {
	if err := t.record(ctx, history); err != nil {
		return lockddb.Change{}, err
	}
	attributes, err := table.Encode(encodeLedger(withinBudget(t.Ledger)), lifetime)
	return lockddb.Change{Set: attributes, Remove: t.taken}, err
}
