package ledgers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// A permission set's assignments are changed under the lock of its ledger. They keep two
// times beside the ledger, and not in it, so that its format stays one that every region reads.
const (
	// assigningAttribute is until when an operation may be running, whoever holds the lock.
	assigningAttribute = "assigningUntil"
	// wantedAttribute is until when somebody waits to change the assignments.
	wantedAttribute = "wantedUntil"
)

// AssigningUntil is the time before which the set's policies must not be changed or provisioned.
func (s Snapshot) AssigningUntil() time.Time { return s.time(assigningAttribute) }

// Wanted reports whether another request waits for the lock.
func (s Snapshot) Wanted(now time.Time) bool {
	live := func(request ledger.Request) bool { return request.Deadline.After(now) }
	return s.time(wantedAttribute).After(now) || slices.ContainsFunc(s.Inbox, live) ||
		slices.ContainsFunc(s.Ledger.Jobs, func(job *ledger.Job) bool { return live(job.Request) })
}

func (s Snapshot) time(attribute string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, table.Text(s.item[attribute])) // One that is not there is the zero time.
	return at
}

func setTime(attribute string, at time.Time) table.Item {
	return table.Item{attribute: table.String(at.UTC().Format(time.RFC3339Nano))}
}

// Want tells the lock's holder that somebody will ask for it again before the given time.
func (s *Store) Want(ctx context.Context, target attach.Target, until time.Time) error {
	_, err := s.Locker.Write(ctx, key(target), lockddb.Change{Set: setTime(wantedAttribute, until)})
	return table.Wrap(s.Table, err)
}

// Assign stores until when operations may be running, and learns who waits.
func (t *Turn) Assign(ctx context.Context, until time.Time) error {
	item, err := t.Lease.Write(ctx, lockddb.Change{Set: setTime(assigningAttribute, until)})
	if err == nil {
		err = t.readInbox(item)
	}
	return table.Wrap(t.store.Table, err)
}

// EndAssigning is Assign that also releases the lock. It leaves the ledger as it was.
func (t *Turn) EndAssigning(ctx context.Context, until time.Time) error {
	change := lockddb.Change{Set: setTime(assigningAttribute, until)}
	if t.Ledger.Idle() && len(t.Inbox) == 0 {
		change.Set[table.TTLAttribute] = table.Number(time.Now().Add(idleLifetime).Unix())
	}
	return table.Wrap(t.store.Table, t.Lease.Release(ctx, change))
}

// RecordVisit adds to the history what the turn did in one account. Several may be recorded at once.
func (t *Turn) RecordVisit(ctx context.Context, account string, history []ledger.HistoryEntry) error {
	batch := 0
	for entries := range slices.Chunk(history, maxEntries) {
		item, err := table.Encode(entries, historyLifetime)
		if err != nil {
			return err
		}
		batch++
		maps.Copy(item, table.Key(historyPrefix+t.Ledger.Target.Key(), fmt.Sprintf("%020d#%d#%s#%d", t.Lease.Fence(), entries[0].At.UnixMilli(), account, batch)))
		if _, err := t.store.Client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &t.store.Table, Item: item}); err != nil {
			return table.Wrap(t.store.Table, err)
		}
	}
	return nil
}
