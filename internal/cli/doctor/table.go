package doctor

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/store/table"
)

const errNoTable impossible = "The table does not exist."

func regionOf(tableARN string) string {
	parsed, _ := arn.Parse(tableARN) // installs.Install.TableARN is always one.
	return parsed.Region
}

func nameOf(tableARN string) string { return tableARN[strings.LastIndexByte(tableARN, '/')+1:] }

func (e *examination) dynamoDB(tableARN string) *dynamodb.Client {
	return dynamodb.NewFromConfig(e.retrying, func(o *dynamodb.Options) { o.Region = regionOf(tableARN) })
}

func noTable(err error) bool {
	return notFound(err) || retry.Code(err) == "TableNotFoundException"
}

// aboutTable keeps a missing table to the one finding of checkTable.
func aboutTable(err error) error {
	if noTable(err) {
		return errNoTable
	}
	return err
}

func (e *examination) describeTable(ctx context.Context, tableARN string) (*types.TableDescription, error) {
	out, err := e.dynamoDB(tableARN).DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &tableARN})
	if err != nil {
		return nil, err
	}
	return out.Table, nil
}

// tableCommand is an AWS CLI command on the install's table.
func (e *examination) tableCommand(command, arguments string) string {
	return fmt.Sprintf("aws dynamodb %s --table-name %s %s --region %s", command, nameOf(e.install.TableARN), arguments, regionOf(e.install.TableARN))
}

func (e *examination) checkTable(ctx context.Context) (results []Result, _ error) {
	if parsed, _ := arn.Parse(e.install.TableARN); parsed.AccountID != e.install.Account {
		return []Result{finding("The table belongs to account %s. Two accounts must not share one, since their roles have the same names.", parsed.AccountID).
			fix("Deploy policylatch with a table in this account, and run policylatch repair to rebuild the claims.")}, nil
	}
	t, err := e.describeTable(ctx, e.install.TableARN)
	if noTable(err) {
		return []Result{finding("The table does not exist, so every event fails.").fix("Restore it from a backup, or correct ExistingTable or TableRegion; see docs/operations.md.")}, nil
	}
	if err != nil {
		return nil, err
	}
	if t.TableStatus != types.TableStatusActive && t.TableStatus != types.TableStatusUpdating {
		results = append(results, finding("The table's status is %s.", t.TableStatus).fix("Wait for a restore to end, or give DynamoDB access to the table's key again."))
	}
	if !hasOurKeys(t) {
		results = append(results, finding("The table's keys are not the strings pk (partition) and sk (sort).").fix("Keys cannot be changed. Deploy policylatch with a table that has these."))
	}
	if len(t.Replicas) > 0 {
		results = append(results, finding("The table has replicas. A global table lets two regions take one lock.").fix("Remove the replicas. Other regions use the table where it is."))
	}
	if !aws.ToBool(t.DeletionProtectionEnabled) {
		results = append(results, finding("The table is not protected from deletion.").fix("%s", e.tableCommand("update-table", "--deletion-protection-enabled")))
	}
	return orOK(results, "The table is active, has the right keys and is protected from deletion."), nil
}

func hasOurKeys(t *types.TableDescription) bool {
	keys := map[string]string{}
	for _, key := range t.KeySchema {
		for _, attribute := range t.AttributeDefinitions {
			if aws.ToString(attribute.AttributeName) == aws.ToString(key.AttributeName) {
				keys[aws.ToString(key.AttributeName)] = string(key.KeyType) + " " + string(attribute.AttributeType)
			}
		}
	}
	return maps.Equal(keys, map[string]string{"pk": "HASH S", "sk": "RANGE S"})
}

func (e *examination) checkTTL(ctx context.Context) ([]Result, error) {
	out, err := e.dynamoDB(e.install.TableARN).DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &e.install.TableARN})
	if err != nil {
		return nil, aboutTable(err)
	}
	enable := e.tableCommand("update-time-to-live", "--time-to-live-specification Enabled=true,AttributeName="+table.TTLAttribute)
	switch ttl := out.TimeToLiveDescription; {
	case ttl == nil || ttl.TimeToLiveStatus != types.TimeToLiveStatusEnabled && ttl.TimeToLiveStatus != types.TimeToLiveStatusEnabling:
		return []Result{finding("TTL is off, so old history and idle ledgers are never deleted.").fix("%s", enable)}, nil
	case aws.ToString(ttl.AttributeName) != table.TTLAttribute:
		return []Result{finding("TTL is on the attribute %q, not on %q.", aws.ToString(ttl.AttributeName), table.TTLAttribute).fix("Switch it off, and an hour later: %s", enable)}, nil
	}
	return []Result{ok("TTL is on.")}, nil
}

func (e *examination) checkRecovery(ctx context.Context) ([]Result, error) {
	out, err := e.dynamoDB(e.install.TableARN).DescribeContinuousBackups(ctx, &dynamodb.DescribeContinuousBackupsInput{TableName: &e.install.TableARN})
	if err != nil {
		return nil, aboutTable(err)
	}
	backups := out.ContinuousBackupsDescription
	if backups == nil || backups.PointInTimeRecoveryDescription == nil ||
		backups.PointInTimeRecoveryDescription.PointInTimeRecoveryStatus != types.PointInTimeRecoveryStatusEnabled {
		return []Result{finding("Point-in-time recovery is off, so a damaged or deleted table cannot be restored.").
			fix("%s", e.tableCommand("update-continuous-backups", "--point-in-time-recovery-specification PointInTimeRecoveryEnabled=true"))}, nil
	}
	return []Result{ok("Point-in-time recovery is on.")}, nil
}
