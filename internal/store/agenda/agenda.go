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
	"github.com/policylatch/policylatch/internal/store/table"
)

const (
	// Key is the partition key. The function's role names it.
	Key         = "reconcile"
	entryPrefix = "owner#"
	lastPassKey = "pass"
)

// Store reads and writes the agenda.
type Store struct {
	Table  string
	Client *dynamodb.Client
}

// Agenda is all that a pass begins with.
type Agenda struct {
	// Entries are in the order of their keys.
	Entries []Entry
	// Last is zero if no pass has had anything to look at.
	Last Pass
}

// Entry is a resource whose record the pass must read. The record says what there is to do.
type Entry struct {
	Owner attach.Owner `json:"owner"`
	// Added is when an event last asked for it.
	Added time.Time `json:"added"`

	stored types.AttributeValue
}

// Pass is how the latest pass ended.
type Pass struct {
	Ended   time.Time `json:"ended"`
	Failure string    `json:"failure,omitempty"`
}

// Read fetches the agenda.
func (s *Store) Read(ctx context.Context) (agenda Agenda, err error) {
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
		a.Entries = append(a.Entries, Entry{stored: item[table.DocumentAttribute]})
		return table.Decode(item, &a.Entries[len(a.Entries)-1])
	}
	return nil
}

func entryKey(owner attach.Owner) string { return entryPrefix + owner.StackID + "#" + owner.LogicalID }

// Add puts a resource on the agenda.
func (s *Store) Add(ctx context.Context, owner attach.Owner) error {
	return s.put(ctx, entryKey(owner), Entry{Owner: owner, Added: time.Now()})
}

// SavePass records how a pass ended.
func (s *Store) SavePass(ctx context.Context, pass Pass) error { return s.put(ctx, lastPassKey, pass) }

func (s *Store) put(ctx context.Context, sortKey string, document any) error {
	item, err := table.Encode(document, 0)
	if err == nil {
		maps.Copy(item, table.Key(Key, sortKey))
		_, err = s.Client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &s.Table, Item: item})
	}
	return table.Wrap(s.Table, err)
}

// Strike takes an entry off, unless it has been added again since it was read.
// The function's role may delete no item, so an empty one that expires takes its place.
func (s *Store) Strike(ctx context.Context, entry Entry) error {
	item := table.Key(Key, entryKey(entry.Owner))
	item[table.TTLAttribute] = table.Number(time.Now().Unix())
	_, err := s.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &s.Table, Item: item, ConditionExpression: aws.String("#doc = :read"),
		ExpressionAttributeNames: map[string]string{"#doc": table.DocumentAttribute}, ExpressionAttributeValues: table.Item{":read": entry.stored},
	})
	if _, changed := errors.AsType[*types.ConditionalCheckFailedException](err); changed {
		return nil
	}
	return table.Wrap(s.Table, err)
}
