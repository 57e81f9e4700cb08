package agenda

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/repair"
	"github.com/policylatch/policylatch/internal/store/table"
)

// Collect adds an item of a scan, whose partition key is Key.
func (a *Agenda) Collect(item table.Item) error {
	if a.Holds == nil {
		a.Holds, a.Repairs = map[string]Hold{}, map[string]*repair.Log{}
	}
	return a.decode(item)
}

// ReadTarget is Read of only one target's hold and repairs.
func (s *Store) ReadTarget(ctx context.Context, target attach.Target) (agenda Agenda, _ error) {
	for _, prefix := range []string{holdPrefix, repairsPrefix} {
		out, err := s.Client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &s.Table, Key: table.Key(Key, prefix+target.Key()), ConsistentRead: aws.Bool(true)})
		if err == nil {
			err = agenda.Collect(out.Item)
		}
		if err != nil {
			return Agenda{}, table.Wrap(s.Table, err)
		}
	}
	return agenda, nil
}
