package awssim_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	ddbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	ssotypes "github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestTransactionsNeedItemActions(t *testing.T) {
	simulate(t, awssim.Behaviour{FreshRoleDenied: time.Second}, func(t *testing.T, c *awssim.Cloud, _ aws.Config) {
		c.DynamoDB.CreateTable("ledger")
		same(t, c.Enforce([]byte(`{"Statement":{"Effect":"Allow","Action":"dynamodb:PutItem","Resource":"arn:aws:dynamodb:*:table/ledger"}}`)), nil)
		key := map[string]ddbtypes.AttributeValue{"pk": &ddbtypes.AttributeValueMemberS{Value: "a"}, "sk": &ddbtypes.AttributeValueMemberS{Value: "b"}}
		register(c, awssim.Function{Name: "f"}, func(ctx context.Context, cfg aws.Config, _ []byte) error {
			client := dynamodb.NewFromConfig(once(cfg))
			put := &dynamodb.TransactWriteItemsInput{TransactItems: []ddbtypes.TransactWriteItem{{Put: &ddbtypes.Put{TableName: new("ledger"), Item: key}}}}
			same(t, code(client.TransactWriteItems(ctx, put)), "AccessDeniedException")
			time.Sleep(time.Second)
			same(t, code(client.TransactWriteItems(ctx, put)), "ok")
			same(t, code(client.GetItem(ctx, &dynamodb.GetItemInput{TableName: new("ledger"), Key: key})), "AccessDeniedException")
			return nil
		})
		invoke(t, c, "f")
		same(t, len(c.DynamoDB.Items("ledger")), 1)
		same(t, c.Calls()[1].Resource, "ledger a b")
	})
}

func TestDuplicatesWaitForConcurrency(t *testing.T) {
	simulate(t, awssim.Behaviour{Duplicates: 1}, func(t *testing.T, c *awssim.Cloud, _ aws.Config) {
		register(c, awssim.Function{Name: "f", Concurrency: 1}, func(context.Context, aws.Config, []byte) error { time.Sleep(time.Minute); return nil })
		invoke(t, c, "f")
		runs := c.Lambda.Invocations()
		same(t, []any{len(runs), runs[0].RequestID == runs[1].RequestID, runs[1].Start.After(runs[0].End)}, "[2 true true]")
	})
}

func TestPermissionSetReads(t *testing.T) {
	simulate(t, awssim.Behaviour{PageSize: 1, NoAccountNotFound: true}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		ctx, client, instance := t.Context(), ssoadmin.NewFromConfig(cfg), &c.SSO.InstanceARN
		set := must(c.SSO.CreatePermissionSet("Dev"))
		same(t, must(client.ListPermissionSets(ctx, &ssoadmin.ListPermissionSetsInput{InstanceArn: instance})).PermissionSets, []string{set})
		same(t, *must(client.DescribePermissionSet(ctx, &ssoadmin.DescribePermissionSetInput{InstanceArn: instance, PermissionSetArn: &set})).PermissionSet.Name, "Dev")
		for _, policy := range policies {
			must(client.AttachManagedPolicyToPermissionSet(ctx, &ssoadmin.AttachManagedPolicyToPermissionSetInput{InstanceArn: instance, PermissionSetArn: &set, ManagedPolicyArn: new(managed + policy)}))
		}
		detach := &ssoadmin.DetachManagedPolicyFromPermissionSetInput{InstanceArn: instance, PermissionSetArn: &set, ManagedPolicyArn: new(managed + policies[3])}
		same(t, c.SSO.Busy(set, time.Second), nil)
		same(t, code(client.DetachManagedPolicyFromPermissionSet(ctx, detach)), "ConflictException")
		time.Sleep(time.Second)
		same(t, code(client.DetachManagedPolicyFromPermissionSet(ctx, detach)), "ok")
		same(t, code(client.DetachManagedPolicyFromPermissionSet(ctx, detach)), "ResourceNotFoundException")
		var names []string
		for pages := ssoadmin.NewListManagedPoliciesInPermissionSetPaginator(client, &ssoadmin.ListManagedPoliciesInPermissionSetInput{InstanceArn: instance, PermissionSetArn: &set}); pages.HasMorePages(); {
			names = append(names, *must(pages.NextPage(ctx)).AttachedManagedPolicies[0].Name)
		}
		same(t, names, policies[:3])
		must(client.PutPermissionsBoundaryToPermissionSet(ctx, &ssoadmin.PutPermissionsBoundaryToPermissionSetInput{InstanceArn: instance, PermissionSetArn: &set,
			PermissionsBoundary: &ssotypes.PermissionsBoundary{CustomerManagedPolicyReference: &ssotypes.CustomerManagedPolicyReference{Name: new("Fence"), Path: new("/team/")}}}))
		boundary := must(client.GetPermissionsBoundaryForPermissionSet(ctx, &ssoadmin.GetPermissionsBoundaryForPermissionSetInput{InstanceArn: instance, PermissionSetArn: &set})).PermissionsBoundary
		same(t, *boundary.CustomerManagedPolicyReference.Path+*boundary.CustomerManagedPolicyReference.Name, "/team/Fence")
		same(t, code(client.ProvisionPermissionSet(ctx, &ssoadmin.ProvisionPermissionSetInput{InstanceArn: instance, PermissionSetArn: &set, TargetType: "ALL_PROVISIONED_ACCOUNTS"})), "ResourceNotFoundException")
	})
}

func TestThrottledEventsComeBackSpreadOutOrInLockStep(t *testing.T) {
	took := map[bool]time.Duration{}
	for _, lockStep := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := awssim.New(awssim.Options{Behaviour: awssim.Behaviour{LockStepRetries: lockStep}})
			defer c.Close()
			register(c, awssim.Function{Name: "f", Concurrency: 1}, func(context.Context, aws.Config, []byte) error { time.Sleep(10 * time.Second); return nil })
			start := time.Now()
			for range 30 {
				if err := c.Lambda.Invoke("f", []byte("{}")); err != nil {
					t.Fatal(err)
				}
			}
			if err := c.Lambda.WaitIdle(t.Context()); err != nil {
				t.Fatal(err)
			}
			took[lockStep] = time.Since(start)
		})
	}
	if took[true] < 2*took[false] {
		t.Errorf("the queue drained in %s spread out, and in %s in lock-step", took[false], took[true])
	}
}

func TestAQueryIsAuthorisedByItsPartitionKey(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, _ aws.Config) {
		c.DynamoDB.CreateTable("claims")
		asFunction(t, c, `"Action":"dynamodb:Query","Condition":{"ForAllValues:StringLike":{"dynamodb:LeadingKeys":"open#*"}}`, func(ctx context.Context, cfg aws.Config) {
			for key, want := range map[string]string{"open#1": "ok", "history#1": "AccessDeniedException"} {
				same(t, code(dynamodb.NewFromConfig(once(cfg)).Query(ctx, &dynamodb.QueryInput{TableName: new("claims"), KeyConditionExpression: new("pk = :pk"),
					ExpressionAttributeValues: map[string]ddbtypes.AttributeValue{":pk": &ddbtypes.AttributeValueMemberS{Value: key}}})), want)
			}
		})
	})
}
