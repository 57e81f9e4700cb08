// Package ledgers keeps each target's ledger in the table.
//
// One item holds the ledger, the target's lock, and an inbox of the requests that
// no round has taken up. So each read is a snapshot, each write of the ledger is
// fenced by the lock, and taking the lock also posts a request and returns the
// ledger. budget.go keeps that item from ever growing too large to be written.
package ledgers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

const (
	// KeyPrefix begins the partition key of each ledger's item.
	KeyPrefix = "target#"
	// requestPrefix begins the name of each attribute of the inbox.
	requestPrefix = "req#"
)

// Store reads and writes ledgers.
type Store struct {
	Table  string
	Client *dynamodb.Client
	Locker *lockddb.Locker
}

// Snapshot is a ledger's item at one moment.
type Snapshot struct {
	Ledger *ledger.Ledger
	// Inbox is the requests that no round has taken up, oldest first.
	Inbox []ledger.Request
	// Holder is nil when the lock is free.
	Holder *lockddb.Holder

	item table.Item
}

// Pending reports whether the request is waiting or being served.
func (s Snapshot) Pending(id string) bool {
	return s.Ledger.Job(id) != nil || slices.ContainsFunc(s.Inbox, func(r ledger.Request) bool { return r.ID == id })
}

// SameLedger reports whether no round has stored anything between the two snapshots.
func (s Snapshot) SameLedger(other Snapshot) bool {
	return table.Text(s.item[table.DocumentAttribute]) == table.Text(other.item[table.DocumentAttribute])
}

func key(target attach.Target) string { return KeyPrefix + target.Key() }

// Read fetches a target's ledger, which is empty if it has none.
func (s *Store) Read(ctx context.Context, target attach.Target) (Snapshot, error) {
	item, err := s.Locker.Read(ctx, key(target))
	return s.open(target, item, err)
}

// Post leaves a request for the lock's holder, if the inbox has room. The snapshot
// that it returns shows whether it had.
func (s *Store) Post(ctx context.Context, target attach.Target, request ledger.Request) (Snapshot, error) {
	change, err := posting(&request)
	if err != nil {
		return Snapshot{}, err
	}
	item, err := s.Locker.Write(ctx, key(target), change)
	switch {
	case tooLarge(err):
		return s.Read(ctx, target)
	case err == nil && inboxSize(item) > inboxBudget:
		// Many post at once, and none can know beforehand how many others do.
		item, err = s.Locker.Write(ctx, key(target), lockddb.Change{Remove: slices.Collect(maps.Keys(change.Set))})
	}
	return s.open(target, item, err)
}

// TryLock takes the lock, and posts the request with it if there is one. When
// the lock is held it writes nothing and returns no turn.
func (s *Store) TryLock(ctx context.Context, target attach.Target, holder string, request *ledger.Request) (*Turn, error) {
	change, err := posting(request)
	if err != nil {
		return nil, err
	}
	lease, item, err := s.Locker.TryAcquire(ctx, key(target), holder, change)
	if _, held := errors.AsType[*lockddb.HeldError](err); held {
		return nil, nil
	}
	if tooLarge(err) {
		return nil, table.Wrap(s.Table, s.makeRoom(ctx, target))
	}
	snapshot, err := s.open(target, item, err)
	if err != nil {
		if lease != nil {
			// The item may be a newer release's, which must not be held up or left our request.
			_ = lease.Release(ctx, lockddb.Change{Remove: slices.Collect(maps.Keys(change.Set))})
		}
		return nil, err
	}
	return &Turn{Snapshot: snapshot, Lease: lease, store: s}, nil
}

func posting(request *ledger.Request) (lockddb.Change, error) {
	change := lockddb.Change{Remove: []string{table.TTLAttribute}}
	if request == nil {
		return change, nil
	}
	body, err := json.Marshal(encodeRequest(*request))
	change.Set = table.Item{requestPrefix + request.ID: table.String(string(body))}
	return change, err
}

func (s *Store) open(target attach.Target, item table.Item, err error) (Snapshot, error) {
	if err != nil {
		return Snapshot{}, table.Wrap(s.Table, err)
	}
	snapshot, err := s.Decode(item)
	// A spelling that AWS has never accepted must not stand in the way of a right one.
	if err == nil && snapshot.Ledger.Principal.ID == "" {
		snapshot.Ledger.Target = target
	}
	return snapshot, err
}

// Decode reads a ledger's item, of any format. Its Target is empty if no round has written it yet.
func (s *Store) Decode(item table.Item) (snapshot Snapshot, err error) {
	if snapshot.Ledger, err = readLedger(item); err != nil {
		return Snapshot{}, table.Wrap(s.Table, err)
	}
	if holder, held := s.Locker.Holder(item); held {
		snapshot.Holder = &holder
	}
	return snapshot, table.Wrap(s.Table, snapshot.readInbox(item))
}

func readLedger(item table.Item) (*ledger.Ledger, error) {
	if table.FormatOf(item) == 1 {
		var old ledgerV1
		err := table.Decode(item, &old)
		return old.upgrade(), err
	}
	var stored document
	if err := table.Decode(item, &stored); err != nil {
		return nil, err
	}
	l, err := decodeLedger(stored)
	if err != nil {
		return nil, fmt.Errorf("item %s is damaged (%w); restore it from a backup", table.Text(item["pk"]), err)
	}
	return l, nil
}

func (s *Snapshot) readInbox(item table.Item) error {
	s.item, s.Inbox = item, nil
	for name, value := range item {
		if !strings.HasPrefix(name, requestPrefix) {
			continue
		}
		request, known, err := readRequest([]byte(table.Text(value)))
		if err != nil {
			return fmt.Errorf("attribute %s of item %s is damaged (%w); remove it", name, table.Text(item["pk"]), err)
		}
		if known {
			s.Inbox = append(s.Inbox, request)
		}
	}
	slices.SortFunc(s.Inbox, func(a, b ledger.Request) int {
		return cmp.Or(a.Received.Compare(b.Received), cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.ID, b.ID))
	})
	return nil
}

// readRequest leaves a request in a newer format for the release that wrote it.
func readRequest(body []byte) (request ledger.Request, known bool, err error) {
	// Format is read even where the rest does not fit this format's types.
	var stored posted
	err = json.Unmarshal(body, &stored)
	switch {
	case stored.Format > table.PolicyFormat:
		return ledger.Request{}, false, nil
	case stored.Format == 1:
		var old requestV1
		err = json.Unmarshal(body, &old)
		return old.upgrade(), true, err
	case err != nil:
		return ledger.Request{}, false, err
	}
	request, err = decodeRequest(stored)
	return request, true, err
}
