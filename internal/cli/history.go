package cli

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/store/table"
)

func (o *options) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "history TARGET",
		Short:   "List each attach, detach and provisioning of the last 90 days",
		Example: "  policylatch history permission-set/Developers",
		Args:    arguments(1, 1), ValidArgsFunction: completeTargets(1),
		RunE: o.online(func(ctx context.Context, s *session, args []string) error {
			target, err := s.target(ctx, args[0])
			if err != nil {
				return err
			}
			entries, err := s.history(ctx, target)
			if err != nil {
				return err
			}
			return s.show(map[string]any{"target": target, "entries": entries}, func(p *page) { writeHistory(p, target, entries) })
		}),
	}
}

// history is the target's entries, oldest first.
func (s *session) history(ctx context.Context, target attach.Target) ([]ledger.Entry, error) {
	pages := dynamodb.NewQueryPaginator(s.provider.DynamoDB, &dynamodb.QueryInput{
		TableName: &s.provider.Table, ConsistentRead: aws.Bool(true), KeyConditionExpression: aws.String("pk = :pk"),
		ExpressionAttributeValues: table.Item{":pk": table.String(ledger.HistoryPrefix + target.Key())},
	})
	entries := []ledger.Entry{}
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, table.Wrap(s.provider.Table, err)
		}
		for _, item := range page.Items {
			if expired(item) {
				continue
			}
			var batch []ledger.Entry
			if err := table.Decode(item, &batch); err != nil {
				return nil, table.Wrap(s.provider.Table, err)
			}
			entries = append(entries, batch...)
		}
	}
	return entries, nil
}

// expired is needed because DynamoDB deletes an item up to days after its time.
func expired(item table.Item) bool {
	ttl, ok := item[table.TTLAttribute].(*types.AttributeValueMemberN)
	if !ok {
		return false
	}
	seconds, err := strconv.ParseInt(ttl.Value, 10, 64)
	return err == nil && seconds <= time.Now().Unix()
}

func writeHistory(p *page, target attach.Target, entries []ledger.Entry) {
	if len(entries) == 0 {
		p.line("Nothing was done to %s in the last 90 days.", target)
		return
	}
	p.line("%s", target)
	for _, entry := range entries {
		by := "an operator"
		if entry.Owner.StackID != "" {
			by = entry.Owner.String()
		}
		p.row(plain, stamp(entry.At), entry.Action, cmp.Or(string(entry.Policy), "-"), by, entry.Detail)
	}
}
