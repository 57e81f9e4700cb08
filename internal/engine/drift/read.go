package drift

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/store/ledgers"
	"github.com/policylatch/policylatch/internal/store/records"
	"github.com/policylatch/policylatch/internal/store/table"
)

// Contents is what a scan needs of the table.
type Contents struct {
	// Snapshots are the ledgers that are not idle, in order of their targets.
	Snapshots []ledgers.Snapshot
	// exclusive are the records of owners that keep a policy to their own targets.
	exclusive []*owner.Record
}

// ReadTable scans the table once.
func (s *Scanner) ReadTable(ctx context.Context) (Contents, error) {
	p := s.provider
	pages := dynamodb.NewScanPaginator(p.DynamoDB, &dynamodb.ScanInput{
		TableName: &p.Table, ConsistentRead: aws.Bool(true),
		FilterExpression:          aws.String("begins_with(pk, :ledger) OR sk = :record"),
		ExpressionAttributeValues: table.Item{":ledger": table.String(ledgers.KeyPrefix), ":record": table.String(records.SortKey)},
	})
	var contents Contents
	for pages.HasMorePages() {
		page, err := pages.NextPage(pace.With(ctx, s.pace))
		if err != nil {
			return Contents{}, table.Wrap(p.Table, err)
		}
		for _, item := range page.Items {
			if err := s.add(&contents, item); err != nil {
				return Contents{}, err
			}
		}
	}
	slices.SortFunc(contents.Snapshots, func(a, b ledgers.Snapshot) int {
		return cmp.Compare(a.Ledger.Target.Key(), b.Ledger.Target.Key())
	})
	return contents, nil
}

// add keeps the item if it is of use. One that has expired never is: only idle
// ledgers and empty records are given a lifetime.
func (s *Scanner) add(contents *Contents, item table.Item) error {
	if table.Text(item["sk"]) == records.SortKey {
		record, err := records.Decode(item)
		if slices.ContainsFunc(record.Claims, exclusivePolicy) {
			contents.exclusive = append(contents.exclusive, record)
		}
		return table.Wrap(s.provider.Table, err)
	}
	snapshot, err := s.provider.Ledgers.Decode(item)
	if err == nil && !snapshot.Ledger.Idle() {
		contents.Snapshots = append(contents.Snapshots, snapshot)
	}
	return err
}

// Look reads the ledger's target. In the state that it returns AWS has the last
// word: unlike a round's, it does not let our own recent changes overrule a list.
func (s *Scanner) Look(ctx context.Context, l *ledger.Ledger) (*plan.State, error) {
	return s.look(ctx, l, targets.Everything)
}

func (s *Scanner) look(ctx context.Context, l *ledger.Ledger, scope targets.Scope) (*plan.State, error) {
	if l.Target.Kind == attach.PermissionSet && s.provider.IdentityCenterOff {
		return nil, fmt.Errorf("%s cannot be read while permission sets are switched off; set the provider's IdentityCenterRegion", l.Target)
	}
	view, err := s.provider.Adapters[l.Target.Kind].Look(pace.With(ctx, s.pace), l.Target, scope)
	if err != nil {
		return nil, err
	}
	return plan.Inspect(l, s.provider.Limits, view, time.Now()), nil
}
