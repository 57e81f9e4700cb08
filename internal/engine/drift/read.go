package drift

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/store/table"
)

// Contents is what a scan needs of the table.
type Contents struct {
	// Snapshots are the ledgers that are not idle, in order of their targets.
	Snapshots []ledger.Snapshot
	// exclusive are the records of owners that keep a policy to their own targets.
	exclusive []*owner.Record
}

// ReadTable scans the table once.
func (s *Scanner) ReadTable(ctx context.Context) (Contents, error) {
	p := s.provider
	pages := dynamodb.NewScanPaginator(p.DynamoDB, &dynamodb.ScanInput{
		TableName: &p.Table, ConsistentRead: aws.Bool(true),
		FilterExpression:          aws.String("begins_with(pk, :ledger) OR sk = :record"),
		ExpressionAttributeValues: table.Item{":ledger": table.String(ledger.KeyPrefix), ":record": table.String(owner.RecordSortKey)},
	})
	var contents Contents
	for pages.HasMorePages() {
		page, err := pages.NextPage(paced(ctx, s.pace.scan))
		if err != nil {
			return Contents{}, table.Wrap(p.Table, err)
		}
		for _, item := range page.Items {
			if err := s.add(&contents, item); err != nil {
				return Contents{}, err
			}
		}
	}
	slices.SortFunc(contents.Snapshots, func(a, b ledger.Snapshot) int {
		return cmp.Compare(a.Ledger.Target.Key(), b.Ledger.Target.Key())
	})
	return contents, nil
}

// add keeps the item if it is of use. One that has expired never is: only idle
// ledgers and empty records are given a lifetime.
func (s *Scanner) add(contents *Contents, item table.Item) error {
	if table.Text(item["sk"]) == owner.RecordSortKey {
		record := &owner.Record{}
		err := table.Decode(item, record)
		if slices.ContainsFunc(record.Entries, exclusivePolicy) {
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

// Look reads the ledger's target. In the plan that it returns AWS has the last
// word: unlike a round's, it does not let our own recent changes overrule a list.
func (s *Scanner) Look(ctx context.Context, l *ledger.Ledger) (*plan.Plan, error) {
	return s.look(ctx, l, targets.Everything)
}

func (s *Scanner) look(ctx context.Context, l *ledger.Ledger, scope targets.Scope) (*plan.Plan, error) {
	limiter := s.pace.iam
	if l.Target.Kind == attach.PermissionSet {
		if s.provider.IdentityCenterOff {
			return nil, fmt.Errorf("%s cannot be read while permission sets are switched off; set the provider's IdentityCenterRegion", l.Target)
		}
		limiter = s.pace.identityCenter
	}
	view, err := s.provider.Adapters[l.Target.Kind].Look(paced(ctx, limiter), l.Target, scope)
	if err != nil {
		return nil, err
	}
	shown := *l
	shown.Recent, shown.Steps = nil, nil
	return &plan.Plan{Ledger: &shown, Limits: s.provider.Limits, Now: time.Now(), View: view}, nil
}
