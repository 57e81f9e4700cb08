package agenda

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/repair"
	"github.com/policylatch/policylatch/internal/store/table"
)

const (
	holdPrefix    = "hold#"
	repairsPrefix = "repairs#"
)

// Hold stops AutoRepair on one target, until it is lifted.
type Hold struct {
	Target attach.Target `json:"target"`
	By     string        `json:"by"`
	At     time.Time     `json:"at"`
	Reason string        `json:"reason,omitempty"`
}

// SaveHold puts a hold on its target.
func (s *Store) SaveHold(ctx context.Context, hold Hold) error {
	return s.put(ctx, holdPrefix+hold.Target.Key(), hold, 0)
}

// LiftHold takes it off.
func (s *Store) LiftHold(ctx context.Context, target attach.Target) error {
	return s.clear(ctx, holdPrefix+target.Key())
}

// Held reports whether the target has a hold at this moment.
func (s *Store) Held(ctx context.Context, target attach.Target) (bool, error) {
	out, err := s.Client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &s.Table, Key: table.Key(Key, holdPrefix+target.Key()), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return false, table.Wrap(s.Table, err)
	}
	return out.Item[table.DocumentAttribute] != nil, nil
}

// SaveRepairs stores a target's log. It expires unless something has been given up.
func (s *Store) SaveRepairs(ctx context.Context, target attach.Target, log *repair.Log) error {
	lifetime := 2 * repair.Memory
	if log.HasGivenUp() {
		lifetime = 0
	}
	return s.put(ctx, repairsPrefix+target.Key(), log, lifetime)
}

// ClearRepairs has AutoRepair start afresh on the target.
func (s *Store) ClearRepairs(ctx context.Context, target attach.Target) error {
	return s.clear(ctx, repairsPrefix+target.Key())
}

func (s *Store) clear(ctx context.Context, sortKey string) error {
	_, err := s.Client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &s.Table, Item: blank(sortKey)})
	return table.Wrap(s.Table, err)
}
