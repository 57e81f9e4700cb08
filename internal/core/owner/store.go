package owner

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
	"github.com/policylatch/policylatch/internal/store/table"
)

const (
	// RecordSortKey marks an owner's record among the table's items.
	RecordSortKey = "record"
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

func partitionKey(owner attach.Owner) string { return "owner#" + owner.StackID + "#" + owner.LogicalID }

func recordKey(event Event) table.Item { return table.Key(partitionKey(event.Owner), RecordSortKey) }

func answerKey(event Event) table.Item {
	return table.Key(partitionKey(event.Owner), "answer#"+event.Key)
}

// Load reads the record, and the event's answer if it has one, at one moment.
func (s *Store) Load(ctx context.Context, event Event) (*Record, *Answer, error) {
	out, err := s.Client.TransactGetItems(ctx, &dynamodb.TransactGetItemsInput{TransactItems: []types.TransactGetItem{
		{Get: &types.Get{TableName: &s.Table, Key: recordKey(event)}},
		{Get: &types.Get{TableName: &s.Table, Key: answerKey(event)}},
	}})
	if err != nil {
		return nil, nil, s.explain(err)
	}
	var (
		record Record
		answer *Answer
	)
	for i, document := range []any{&record, &answer} {
		if i < len(out.Responses) {
			err = errors.Join(err, table.Decode(out.Responses[i].Item, document))
		}
	}
	return &record, answer, table.Wrap(s.Table, err)
}

// Save stores the record, together with the event's answer if there is one.
func (s *Store) Save(ctx context.Context, event Event, record *Record, answer *Answer) error {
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
	item, err := table.Encode(answer, answerLifetime)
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
func (s *Store) put(event Event, record *Record) (*types.Put, error) {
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
	case len(record.Entries) > 0:
	case record.Latest.Kind == Delete:
		lifetime = deletedLifetime
	default:
		lifetime = failedLifetime
	}
	if put.Item, err = table.Encode(record, lifetime); err != nil {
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
