// Package agenda keeps the list of what the scheduled pass has to look at. It is all under
// one partition key, so a pass reads what has asked for it, and not the table.
package agenda

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/repair"
	"github.com/policylatch/policylatch/internal/store/table"
)

const (
	// Key is the partition key. The function's role names it.
	Key            = "reconcile"
	entryPrefix    = "owner#"
	leftoverPrefix = "leftover#"
	lastPassKey    = "pass"
)

// Store reads and writes the agenda.
type Store struct {
	Table  string
	Client *dynamodb.Client
}

// Agenda is all that a pass begins with.
type Agenda struct {
	// Entries are the resources that have asked for passes, and Leftovers those with work that an event could not finish.
	Entries, Leftovers []Entry
	// Holds and Repairs are by their target's Key.
	Holds   map[string]Hold
	Repairs map[string]*repair.Log
	// Last is zero if no pass has had anything to look at.
	Last Pass
}

// Entry is a resource whose record the pass must read. The record says what there is to do.
type Entry struct {
	Owner attach.Owner `json:"owner"`
	// Added is when an event last asked for it.
	Added time.Time `json:"added"`

	sortKey string
	stored  types.AttributeValue
}

// Pass is how the latest pass ended.
type Pass struct {
	Ended   time.Time `json:"ended"`
	Failure string    `json:"failure,omitempty"`
}

// Read fetches the agenda.
func (s *Store) Read(ctx context.Context) (agenda Agenda, err error) {
	agenda.Holds, agenda.Repairs = map[string]Hold{}, map[string]*repair.Log{}
	pages := dynamodb.NewQueryPaginator(s.Client, &dynamodb.QueryInput{
		TableName: &s.Table, ConsistentRead: aws.Bool(true), KeyConditionExpression: aws.String("pk = :pk"),
		ExpressionAttributeValues: table.Item{":pk": table.String(Key)},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		for i := 0; err == nil && i < len(page.Items); i++ {
			err = agenda.decode(page.Items[i])
		}
		if err != nil {
			return Agenda{}, table.Wrap(s.Table, err)
		}
	}
	return agenda, nil
}

func (a *Agenda) decode(item table.Item) error {
	switch key := table.Text(item["sk"]); {
	case item[table.DocumentAttribute] == nil:
		// It was struck off, and waits to expire.
	case key == lastPassKey:
		return table.Decode(item, &a.Last)
	case strings.HasPrefix(key, entryPrefix):
		return decodeEntry(item, &a.Entries)
	case strings.HasPrefix(key, leftoverPrefix):
		return decodeEntry(item, &a.Leftovers)
	case strings.HasPrefix(key, holdPrefix):
		var hold Hold
		err := table.Decode(item, &hold)
		a.Holds[hold.Target.Key()] = hold
		return err
	case strings.HasPrefix(key, repairsPrefix):
		log := &repair.Log{}
		a.Repairs[strings.TrimPrefix(key, repairsPrefix)] = log
		return table.Decode(item, log)
	}
	return nil
}

func decodeEntry(item table.Item, entries *[]Entry) error {
	entry := Entry{sortKey: table.Text(item["sk"]), stored: item[table.DocumentAttribute]}
	err := table.Decode(item, &entry)
	*entries = append(*entries, entry)
	return err
}

// Add puts a resource on the agenda.
func (s *Store) Add(ctx context.Context, owner attach.Owner) error {
	return s.put(ctx, entryPrefix+owner.StackID+"#"+owner.LogicalID, Entry{Owner: owner, Added: time.Now()}, 0)
}

// AddLeftover has a pass finish what the resource's event could not.
func (s *Store) AddLeftover(ctx context.Context, owner attach.Owner) error {
	return s.put(ctx, leftoverPrefix+owner.StackID+"#"+owner.LogicalID, Entry{Owner: owner, Added: time.Now()}, 0)
}

// SavePass records how a pass ended.
func (s *Store) SavePass(ctx context.Context, pass Pass) error {
	return s.put(ctx, lastPassKey, pass, 0)
}

func (s *Store) put(ctx context.Context, sortKey string, document any, lifetime time.Duration) error {
	item, err := table.Encode(document, lifetime)
	if err == nil {
		maps.Copy(item, table.Key(Key, sortKey))
		_, err = s.Client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &s.Table, Item: item})
	}
	return table.Wrap(s.Table, err)
}

// Strike takes an entry off, unless it has been added again since it was read.
func (s *Store) Strike(ctx context.Context, entry Entry) error {
	_, err := s.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &s.Table, Item: blank(entry.sortKey), ConditionExpression: aws.String("#doc = :read"),
		ExpressionAttributeNames: map[string]string{"#doc": table.DocumentAttribute}, ExpressionAttributeValues: table.Item{":read": entry.stored},
	})
	if _, changed := errors.AsType[*types.ConditionalCheckFailedException](err); changed {
		return nil
	}
	return table.Wrap(s.Table, err)
}

// blank takes the place of an item until it expires, since the function's role may delete none.
func blank(sortKey string) table.Item {
	item := table.Key(Key, sortKey)
	item[table.TTLAttribute] = table.Number(time.Now().Unix())
	return item
}
