package ledgers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/store/table"
)

const (
	// historyPrefix begins the partition key of a target's history. Each item's
	// document is a list of entries, and the sort keys are in order of time.
	historyPrefix = "history#"
	// historyLifetime is how long entries are kept.
	historyLifetime = 90 * 24 * time.Hour
	// maxEntries keeps an item of the longest entries within its 400 KB.
	maxEntries = 100
)

func (t *Turn) record(ctx context.Context, history []ledger.HistoryEntry) error {
	for entries := range slices.Chunk(history, maxEntries) {
		item, err := table.Encode(entries, historyLifetime)
		if err != nil {
			return err
		}
		t.batches++
		maps.Copy(item, table.Key(historyPrefix+t.Ledger.Target.Key(), fmt.Sprintf("%020d#%06d", t.Lease.Fence(), t.batches)))
		if _, err := t.store.Client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &t.store.Table, Item: item}); err != nil {
			return table.Wrap(t.store.Table, err)
		}
	}
	return nil
}

// History is the target's entries, oldest first.
func (s *Store) History(ctx context.Context, target attach.Target) ([]ledger.HistoryEntry, error) {
	pages := dynamodb.NewQueryPaginator(s.Client, &dynamodb.QueryInput{
		TableName: &s.Table, ConsistentRead: aws.Bool(true), KeyConditionExpression: aws.String("pk = :pk"),
		ExpressionAttributeValues: table.Item{":pk": table.String(historyPrefix + target.Key())},
	})
	entries := []ledger.HistoryEntry{}
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, table.Wrap(s.Table, err)
		}
		for _, item := range slices.DeleteFunc(page.Items, expired) {
			var batch []ledger.HistoryEntry
			if err := table.Decode(item, &batch); err != nil {
				return nil, table.Wrap(s.Table, err)
			}
			entries = append(entries, batch...)
		}
	}
	return entries, nil
}

// expired is needed because DynamoDB deletes an item up to days after its time (assumption late-ttl).
func expired(item table.Item) bool {
	ttl, ok := item[table.TTLAttribute].(*types.AttributeValueMemberN)
	if !ok {
		return false
	}
	seconds, err := strconv.ParseInt(ttl.Value, 10, 64)
	return err == nil && seconds <= time.Now().Unix()
}
