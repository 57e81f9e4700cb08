package drift

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
	"github.com/policylatch/policylatch/internal/store/agenda"
	"github.com/policylatch/policylatch/internal/store/ledgers"
	"github.com/policylatch/policylatch/internal/store/records"
	"github.com/policylatch/policylatch/internal/store/rules"
	"github.com/policylatch/policylatch/internal/store/table"
)

// Contents is what a scan needs of the table. The items were read at different moments.
type Contents struct {
	// Snapshots are the ledgers that are not idle, in order of their targets.
	Snapshots []ledgers.Snapshot
	// Sets are the permission sets that have rules, by their targets' keys.
	Sets   map[string]*assign.Set
	Agenda agenda.Agenda
	// records are those that have a claim.
	records map[attach.Owner]*owner.Record
}

func (c Contents) find(target attach.Target) (int, bool) {
	return slices.BinarySearchFunc(c.Snapshots, target.Key(), func(s ledgers.Snapshot, key string) int { return cmp.Compare(s.Ledger.Target.Key(), key) })
}

// held is the options that a target has for a claim or a rule, and when a deploy last applied a claim. They are nil if it lacks it.
func (c Contents) held(target attach.Target, id string) (*attach.Options, time.Time) {
	if set := c.Sets[target.Key()]; set != nil && set.Rules[id] != nil {
		return &set.Rules[id].Options, time.Time{}
	}
	if i, found := c.find(target); found && c.Snapshots[i].Ledger.Claim(id) != nil {
		claim := c.Snapshots[i].Ledger.Claim(id)
		return &claim.Options, claim.Renewed
	}
	return nil, time.Time{}
}

// Spec is what the record of a rule's resource says of it. It is nil if the table lacks that.
func (c Contents) Spec(rule *assign.Rule) *attach.Spec {
	if record := c.records[rule.Owner]; record != nil && record.Claim(rule.Claim) != nil {
		return &record.Claim(rule.Claim).Spec
	}
	return nil
}

// Regions are those that the table has claims from.
func (c Contents) Regions() (regions []string) {
	for resource := range c.records {
		regions = append(regions, stackwalk.RegionOf(resource.StackID))
	}
	for _, snapshot := range c.Snapshots {
		for _, claim := range snapshot.Ledger.Claims {
			regions = append(regions, stackwalk.RegionOf(claim.Owner.StackID))
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(regions))), func(region string) bool { return region == "" })
}

// ReadTable scans the table once.
func (s *Scanner) ReadTable(ctx context.Context) (Contents, error) {
	p := s.provider
	pages := dynamodb.NewScanPaginator(p.DynamoDB, &dynamodb.ScanInput{
		TableName: &p.Table, ConsistentRead: aws.Bool(true),
		FilterExpression:          aws.String("begins_with(pk, :ledger) OR begins_with(pk, :rules) OR pk = :agenda OR sk = :record"),
		ExpressionAttributeValues: table.Item{":ledger": table.String(ledgers.KeyPrefix), ":rules": table.String(rules.KeyPrefix), ":agenda": table.String(agenda.Key), ":record": table.String(records.SortKey)},
	})
	contents := Contents{Sets: map[string]*assign.Set{}, records: map[attach.Owner]*owner.Record{}}
	for pages.HasMorePages() {
		page, err := pages.NextPage(s.Paced(ctx))
		if err != nil {
			return Contents{}, table.Wrap(p.Table, err)
		}
		for _, item := range page.Items {
			if err := s.add(&contents, item); err != nil {
				return Contents{}, err
			}
		}
	}
	maps.DeleteFunc(contents.Sets, func(_ string, set *assign.Set) bool { return len(Rules(set)) == 0 })
	slices.SortFunc(contents.Snapshots, func(a, b ledgers.Snapshot) int {
		return cmp.Compare(a.Ledger.Target.Key(), b.Ledger.Target.Key())
	})
	return contents, nil
}

// add keeps the item if it is of use. One that has expired never is: only what no
// claim needs is given a lifetime.
func (s *Scanner) add(contents *Contents, item table.Item) error {
	if table.Text(item["pk"]) == agenda.Key {
		return table.Wrap(s.provider.Table, contents.Agenda.Collect(item))
	}
	if strings.HasPrefix(table.Text(item["pk"]), rules.KeyPrefix) {
		return table.Wrap(s.provider.Table, rules.Collect(contents.Sets, item))
	}
	if table.Text(item["sk"]) == records.SortKey {
		record, err := records.Decode(item)
		if err == nil && len(record.Claims) > 0 {
			contents.records[record.Owner] = record
		}
		return table.Wrap(s.provider.Table, err)
	}
	snapshot, err := s.provider.Ledgers.Decode(item)
	if err == nil && !snapshot.Ledger.Idle() {
		contents.Snapshots = append(contents.Snapshots, snapshot)
	}
	return err
}

// record reads a resource's record as it is now.
func (s *Scanner) record(ctx context.Context, resource attach.Owner) (*owner.Record, error) {
	record, _, err := s.provider.Records.Load(ctx, owner.Event{Owner: resource})
	return record, err
}

// Look reads the ledger's target. The state that it returns follows AWS wherever AWS
// and the ledger differ. If AWS will not show the target, the error is a *targets.Refusal.
func (s *Scanner) Look(ctx context.Context, l *ledger.Ledger) (*plan.State, error) {
	return s.look(ctx, l, targets.Everything)
}

func (s *Scanner) look(ctx context.Context, l *ledger.Ledger, scope targets.Scope) (*plan.State, error) {
	if l.Target.Kind == attach.PermissionSet && s.provider.IdentityCenterOff {
		return nil, &targets.Refusal{Reason: fmt.Sprintf(
			"%s cannot be read while permission sets are switched off; set the provider's IdentityCenterRegion", l.Target)}
	}
	ctx = s.Paced(ctx)
	view, err := s.provider.Adapters[l.Target.Kind].Look(ctx, l.Target, scope)
	if l.Target.Kind == attach.PermissionSet && refusal.Denied(err) {
		// Reported: calls on a deleted instance are denied, which is no fault of the caller's.
		if advice, _ := (ssotarget.Adapter{Client: s.provider.SSO}).InstanceAdvice(ctx, l.Target); advice != "" {
			err = &targets.Refusal{Reason: l.Target.Title() + " could not be read. " + advice}
		}
	}
	if err != nil {
		return nil, err
	}
	return plan.Inspect(l, s.provider.Limits, view, time.Now()), nil
}
