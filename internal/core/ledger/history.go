package ledger

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/store/table"
)

const (
	// HistoryPrefix begins the partition key of a target's history. Each item's
	// document is a list of entries, and the sort keys are in order of time.
	HistoryPrefix = "history#"
	// HistoryLifetime is how long entries are kept.
	HistoryLifetime = 90 * 24 * time.Hour
)

// ActionProvision is the one action in the history that is not a targets.Action.
const ActionProvision = "provision"

// Entry is one thing that was done to a target.
type Entry struct {
	At     time.Time     `json:"at"`
	Action string        `json:"action"`
	Policy attach.Policy `json:"policy,omitempty"`
	Owner  attach.Owner  `json:"owner"`
	// Detail is a step's reason, or a provisioning's result.
	Detail string `json:"detail,omitempty"`
}

func (t *Turn) recordHistory(ctx context.Context) error {
	if len(t.Ledger.Unrecorded) == 0 {
		return nil
	}
	item, err := table.Encode(t.Ledger.Unrecorded, HistoryLifetime)
	if err != nil {
		return err
	}
	t.batches++
	maps.Copy(item, table.Key(HistoryPrefix+t.Ledger.Target.Key(), fmt.Sprintf("%020d#%06d", t.Lease.Fence(), t.batches)))
	if _, err := t.store.Client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &t.store.Table, Item: item}); err != nil {
		return table.Wrap(t.store.Table, err)
	}
	t.Ledger.Unrecorded = nil
	return nil
}
