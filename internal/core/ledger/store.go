package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

const (
	// KeyPrefix begins the partition key of each ledger's item.
	KeyPrefix     = "target#"
	requestPrefix = "req#"
	idleLifetime  = 7 * 24 * time.Hour
	// fullSize leaves room in an item's 400 KB for releases and for jobs in progress.
	fullSize = 256 << 10
	// maxTaken keeps the list of requests to remove inside an expression's 4 KB.
	maxTaken = 100
)

// Client is the DynamoDB calls that the store makes beside the lock's.
type Client interface {
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
}

// Store reads and writes ledgers.
type Store struct {
	Table  string
	Client Client
	Locker *lockddb.Locker
}

// Snapshot is a ledger's item at one moment.
type Snapshot struct {
	Ledger *Ledger
	// Inbox is the requests that no round has taken up, oldest first.
	Inbox []Request
	// Holder is nil when the lock is free.
	Holder *lockddb.Holder
	// Full says that the item has no room for another claim.
	Full bool
}

// Pending reports whether the request is waiting or being served.
func (s Snapshot) Pending(id string) bool {
	return s.Ledger.Job(id) != nil || slices.ContainsFunc(s.Inbox, func(r Request) bool { return r.ID == id })
}

// Read fetches a target's ledger, which is empty if it has none.
func (s *Store) Read(ctx context.Context, target attach.Target) (Snapshot, error) {
	var item table.Item
	err := table.Persist(ctx, func() (err error) {
		item, err = s.Locker.Read(ctx, KeyPrefix+target.Key())
		return err
	})
	return s.open(target, item, err)
}

// Post leaves a request for the lock's holder.
func (s *Store) Post(ctx context.Context, target attach.Target, request Request) (Snapshot, error) {
	change, err := posting(&request)
	if err != nil {
		return Snapshot{}, err
	}
	var item table.Item
	err = table.Persist(ctx, func() (err error) {
		item, err = s.Locker.Write(ctx, KeyPrefix+target.Key(), change)
		return err
	})
	return s.open(target, item, err)
}

// TryLock takes the lock, and posts the request with it if there is one. When
// the lock is held it writes nothing and returns no turn.
func (s *Store) TryLock(ctx context.Context, target attach.Target, holder string, request *Request) (*Turn, error) {
	change, err := posting(request)
	if err != nil {
		return nil, err
	}
	var (
		lease *lockddb.Lease
		item  table.Item
	)
	err = table.Persist(ctx, func() (err error) {
		lease, item, err = s.Locker.TryAcquire(ctx, KeyPrefix+target.Key(), holder, change)
		return err
	})
	if _, held := errors.AsType[*lockddb.HeldError](err); held {
		return nil, nil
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

func posting(request *Request) (lockddb.Change, error) {
	change := lockddb.Change{Remove: []string{table.TTLAttribute}}
	if request == nil {
		return change, nil
	}
	body, err := json.Marshal(postedRequest{Format: table.Format, Request: *request})
	change.Set = table.Item{requestPrefix + request.ID: table.String(string(body))}
	return change, err
}

// postedRequest has a format of its own, since it is written without reading the item.
type postedRequest struct {
	Format int `json:"v"`
	Request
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

// Decode reads a ledger's item. Its Target is empty if no round has written it yet.
func (s *Store) Decode(item table.Item) (Snapshot, error) {
	snapshot := Snapshot{Ledger: &Ledger{}}
	if err := table.Decode(item, snapshot.Ledger); err != nil {
		return Snapshot{}, table.Wrap(s.Table, err)
	}
	if holder, held := s.Locker.Holder(item); held {
		snapshot.Holder = &holder
	}
	return snapshot, table.Wrap(s.Table, snapshot.readInbox(item))
}

func (s *Snapshot) readInbox(item table.Item) error {
	s.Inbox = nil
	s.Full = len(table.Text(item[table.DocumentAttribute])) > fullSize
	for name, value := range item {
		if !strings.HasPrefix(name, requestPrefix) {
			continue
		}
		var posted postedRequest
		if err := json.Unmarshal([]byte(table.Text(value)), &posted); err != nil {
			return fmt.Errorf("attribute %s of item %s is damaged (%w); remove it", name, table.Text(item["pk"]), err)
		}
		// A request in a newer format is left for the release that wrote it.
		if posted.Format <= table.Format {
			s.Inbox = append(s.Inbox, posted.Request)
		}
	}
	slices.SortFunc(s.Inbox, func(a, b Request) int {
		return cmp.Or(a.Received.Compare(b.Received), cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.ID, b.ID))
	})
	return nil
}
