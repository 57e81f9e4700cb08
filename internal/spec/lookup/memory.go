package lookup

import (
	"context"
	"maps"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// KeyPrefix begins the pk of every item that this package writes. Deleting them
// loses nothing but time.
const KeyPrefix = "lookup#"

func (r *Resolver) tableFailure(err error) error { return table.Wrap(r.table, err) }

func encode[T attach.Policy | setIndex | *org.Tree](finding T, life time.Duration) lockddb.Item {
	item, _ := table.Encode(finding, life) // strings and numbers always encode
	return item
}

// decode gives the zero value for an item that is missing or expired.
func decode[T attach.Policy | setIndex | *org.Tree](r *Resolver, item lockddb.Item) (finding T, err error) {
	var read T
	if err := table.Decode(item, &read); err != nil || numberIn(item[table.TTLAttribute]) <= time.Now().Unix() {
		return finding, r.tableFailure(err)
	}
	return read, nil
}

func numberIn(value types.AttributeValue) int64 {
	stored, ok := value.(*types.AttributeValueMemberN)
	if !ok {
		return 0
	}
	n, _ := strconv.ParseInt(stored.Value, 10, 64) // what is no number counts as none
	return n
}

// policyLife is how long a name's policy is remembered. stillHolds looks for a second
// policy of that name only at the path "/", so one elsewhere goes unnoticed for this long.
const policyLife = 24 * time.Hour

func (r *Resolver) recallPolicy(ctx context.Context, key lockddb.Item) (attach.Policy, error) {
	if r.dynamo == nil {
		return "", nil
	}
	out, err := r.dynamo.GetItem(ctx, &dynamodb.GetItemInput{TableName: &r.table, Key: key, ConsistentRead: aws.Bool(true)})
	if err != nil {
		return "", r.tableFailure(err)
	}
	return decode[attach.Policy](r, out.Item)
}

func (r *Resolver) rememberPolicy(ctx context.Context, key lockddb.Item, policy attach.Policy) error {
	if r.dynamo == nil {
		return nil
	}
	item := encode(policy, policyLife)
	maps.Copy(item, key)
	_, err := r.dynamo.PutItem(ctx, &dynamodb.PutItemInput{TableName: &r.table, Item: item})
	return r.tableFailure(err)
}
