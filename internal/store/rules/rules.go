// Package rules keeps a permission set's assignment rules in the table: one item for
// each rule, and one for each account, all under one partition key.
//
// They are written only under the set's lock, by calls that end before its lease does.
// An account is also written only over the revision that was read.
package rules

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

const (
	// KeyPrefix begins the partition key of a set's items.
	KeyPrefix     = "assignments#"
	rulePrefix    = "rule#"
	accountPrefix = "account#"
	// lastKey sorts after every id.
	lastKey = "~"

	// releasedLifetime outlasts every request that could still ask for a released rule.
	releasedLifetime = 2 * timing.EventLifetime
	// uncoveredLifetime outlasts the 90 days in which a closed account can be reopened,
	// with an assignment of ours that AWS would not delete.
	uncoveredLifetime = 100 * 24 * time.Hour
)

// Store reads and writes rules and accounts.
type Store struct {
	Table  string
	Client *dynamodb.Client
}

// Read fetches all that is known of a set. It is a snapshot only under the set's lock.
func (s *Store) Read(ctx context.Context, target attach.Target) (*assign.Set, error) {
	return s.query(ctx, target, accountPrefix, rulePrefix+lastKey)
}

// ReadRules is Read without the accounts.
func (s *Store) ReadRules(ctx context.Context, target attach.Target) (map[string]*assign.Rule, error) {
	set, err := s.query(ctx, target, rulePrefix, rulePrefix+lastKey)
	if err != nil {
		return nil, err
	}
	return set.Rules, nil
}

// ReadAccounts fetches the accounts from the given id on.
func (s *Store) ReadAccounts(ctx context.Context, target attach.Target, from string) (map[string]*assign.Account, error) {
	set, err := s.query(ctx, target, accountPrefix+from, accountPrefix+lastKey)
	if err != nil {
		return nil, err
	}
	return set.Accounts, nil
}

func (s *Store) query(ctx context.Context, target attach.Target, first, last string) (*assign.Set, error) {
	input := &dynamodb.QueryInput{
		TableName: &s.Table, ConsistentRead: aws.Bool(true), KeyConditionExpression: aws.String("pk = :pk AND sk BETWEEN :first AND :last"),
		ExpressionAttributeValues: table.Item{":pk": table.String(KeyPrefix + target.Key()), ":first": table.String(first), ":last": table.String(last)},
	}
	set := newSet(target)
	for pages := dynamodb.NewQueryPaginator(s.Client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, table.Wrap(s.Table, err)
		}
		for _, item := range page.Items {
			if err := decodeInto(set, item); err != nil {
				return nil, table.Wrap(s.Table, err)
			}
		}
	}
	return set, nil
}

func newSet(target attach.Target) *assign.Set {
	return &assign.Set{Target: target, Rules: map[string]*assign.Rule{}, Accounts: map[string]*assign.Account{}}
}

// Collect adds an item of a scan, whose key begins with KeyPrefix, to its set. The sets are by their targets' keys.
func Collect(sets map[string]*assign.Set, item table.Item) error {
	key := strings.TrimPrefix(table.Text(item["pk"]), KeyPrefix)
	if sets[key] == nil {
		sets[key] = newSet(attach.Target{})
	}
	return decodeInto(sets[key], item)
}

func decodeInto(set *assign.Set, item table.Item) error {
	if strings.HasPrefix(table.Text(item["sk"]), rulePrefix) {
		rule := &assign.Rule{}
		err := table.Decode(item, rule)
		set.Target, set.Rules[rule.Claim] = rule.Set, rule
		return err
	}
	account := &assign.Account{}
	err := table.Decode(item, account)
	set.Target, set.Accounts[account.ID] = account.Set, account
	return err
}

// SaveRule stores a rule.
func (s *Store) SaveRule(ctx context.Context, rule *assign.Rule) error {
	var lifetime time.Duration
	if rule.Stage == assign.Released {
		lifetime = releasedLifetime
	}
	item, err := encode(rule.Set, rulePrefix+rule.Claim, rule, lifetime)
	if err == nil {
		_, err = s.Client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &s.Table, Item: item})
	}
	return table.Wrap(s.Table, err)
}

// SaveAccount stores an account's next revision. If another holder has written one, the error is lockddb.ErrLost.
func (s *Store) SaveAccount(ctx context.Context, account *assign.Account) error {
	var lifetime time.Duration
	if len(account.Covers) == 0 {
		lifetime = uncoveredLifetime
	}
	account.Revision++
	item, err := encode(account.Set, accountPrefix+account.ID, account, lifetime)
	if err != nil {
		return err
	}
	item["revision"] = table.Number(account.Revision)
	// The last case is a repeat of this write, whose reply was lost.
	_, err = s.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &s.Table, Item: item, ConditionExpression: aws.String("attribute_not_exists(pk) OR revision = :read OR #doc = :doc"),
		ExpressionAttributeNames:  map[string]string{"#doc": table.DocumentAttribute},
		ExpressionAttributeValues: table.Item{":read": table.Number(account.Revision - 1), ":doc": item[table.DocumentAttribute]},
	})
	if _, changed := errors.AsType[*types.ConditionalCheckFailedException](err); changed {
		return fmt.Errorf("account %s has been written by another: %w", account.ID, lockddb.ErrLost)
	}
	return table.Wrap(s.Table, err)
}

func encode(set attach.Target, sortKey string, document any, lifetime time.Duration) (table.Item, error) {
	item, err := table.Encode(document, lifetime)
	if err == nil {
		maps.Copy(item, table.Key(KeyPrefix+set.Key(), sortKey))
		item[table.FormatAttribute] = table.Number(table.Format)
	}
	return item, err
}
