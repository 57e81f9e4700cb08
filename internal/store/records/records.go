// Package records keeps each resource's record in the table and, in items of
// their own, its events' answers.
package records

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/store/table"
)

const (
	// SortKey marks an owner's record among the table's items.
	SortKey = "record"
	// answerLifetime is how long a repeated event gets its first answer again.
	answerLifetime = 2 * 24 * time.Hour
	// A record with no claims stays for deletedLifetime after a Delete, and for
	// failedLifetime after a failed Create, whose Delete can come much later.
	deletedLifetime = 7 * 24 * time.Hour
	failedLifetime  = 400 * 24 * time.Hour
)

// ErrChanged says that the record is no longer the one that was read. Our own
// write, with its reply lost, is one way for that to happen.
var ErrChanged = errors.New("the owner's record has changed")

// Client is the DynamoDB calls that the store makes.
type Client interface {
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
	TransactGetItems(context.Context, *dynamodb.TransactGetItemsInput, ...func(*dynamodb.Options)) (*dynamodb.TransactGetItemsOutput, error)
	TransactWriteItems(context.Context, *dynamodb.TransactWriteItemsInput, ...func(*dynamodb.Options)) (*dynamodb.TransactWriteItemsOutput, error)
}

// Store keeps each owner's record and, in items of their own, its events' answers.
type Store struct {
	Table  string
	Client Client
}

func partitionKey(resource attach.Owner) string {
	return "owner#" + resource.StackID + "#" + resource.LogicalID
}

func recordKey(event owner.Event) table.Item { return table.Key(partitionKey(event.Owner), SortKey) }

func answerKey(event owner.Event) table.Item {
	return table.Key(partitionKey(event.Owner), "answer#"+event.Key)
}

// Load reads the record, and the event's answer if it has one, at one moment.
func (s *Store) Load(ctx context.Context, event owner.Event) (*owner.Record, *owner.Answer, error) {
	out, err := s.Client.TransactGetItems(ctx, &dynamodb.TransactGetItemsInput{TransactItems: []types.TransactGetItem{
		{Get: &types.Get{TableName: &s.Table, Key: recordKey(event)}},
		{Get: &types.Get{TableName: &s.Table, Key: answerKey(event)}},
	}})
	if err != nil {
		return nil, nil, s.explain(err)
	}
	items := make([]table.Item, 2)
	for i, response := range out.Responses {
		items[i] = response.Item
	}
	record, err := Decode(items[0])
	var answer *storedAnswer
	err = errors.Join(err, table.Decode(items[1], &answer))
	return record, (*owner.Answer)(answer), table.Wrap(s.Table, err)
}

// Decode reads a record's item, of any format.
func Decode(item table.Item) (*owner.Record, error) {
	var stored storedRecord
	if table.FormatOf(item) != 1 {
		err := table.Decode(item, &stored)
		return stored.load(), err
	}
	var old recordV1
	err := table.Decode(item, &old)
	return old.upgrade().load(), err
}

// Save stores the record, together with the event's answer if there is one.
func (s *Store) Save(ctx context.Context, event owner.Event, record *owner.Record, answer *owner.Answer) error {
	put, err := s.put(event, record)
	if err != nil {
		return err
	}
	if answer == nil {
		_, err = s.Client.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: put.TableName, Item: put.Item,
			ConditionExpression: put.ConditionExpression, ExpressionAttributeValues: put.ExpressionAttributeValues,
		})
		return s.explain(err)
	}
	item, err := table.Encode(storedAnswer(*answer), answerLifetime)
	if err != nil {
		return err
	}
	maps.Copy(item, answerKey(event))
	_, err = s.Client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{
		{Put: put}, {Put: &types.Put{TableName: &s.Table, Item: item}},
	}})
	return s.explain(err)
}

// put replaces the revision that was read with the next.
func (s *Store) put(event owner.Event, record *owner.Record) (*types.Put, error) {
	put := &types.Put{TableName: &s.Table, ConditionExpression: aws.String("attribute_not_exists(pk)")}
	if record.Revision > 0 {
		put.ConditionExpression = aws.String("revision = :read")
		put.ExpressionAttributeValues = table.Item{":read": table.Number(record.Revision)}
	}
	record.Revision++
	var (
		lifetime time.Duration
		err      error
	)
	switch {
	case len(record.Claims) > 0:
	case record.Latest.Kind == owner.Delete:
		lifetime = deletedLifetime
	default:
		lifetime = failedLifetime
	}
	if put.Item, err = table.Encode(store(record), lifetime); err != nil {
		return nil, err
	}
	maps.Copy(put.Item, recordKey(event))
	put.Item["revision"] = table.Number(record.Revision)
	return put, nil
}

func (s *Store) explain(err error) error {
	_, refused := errors.AsType[*types.ConditionalCheckFailedException](err)
	canceled, ok := errors.AsType[*types.TransactionCanceledException](err)
	if refused || ok && !slices.ContainsFunc(canceled.CancellationReasons, func(reason types.CancellationReason) bool {
		return aws.ToString(reason.Code) == "ValidationError"
	}) {
		// A transaction that met another, or was throttled, is tried again the same way.
		return ErrChanged
	}
	return table.Wrap(s.Table, err)
}
