package cdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// existingTable is the table that the provider uses without making it, or nil.
func existingTable(provider *Provider, p *ProviderProps) awsdynamodb.ITable {
	stack := awscdk.Stack_Of(provider)
	if p.ExistingTable != nil || p.TableRegion == nil || *p.TableRegion == *stack.Region() {
		return p.ExistingTable
	}
	return awsdynamodb.Table_FromTableArn(provider, new("Table"), stack.FormatArn(&awscdk.ArnComponents{
		Service: new("dynamodb"), Region: p.TableRegion, Resource: new("table"), ResourceName: new(tableName),
	}))
}

// newTable adds the table, and the marker that makes a second table in the
// account fail. Both can outlive a failed deploy, so each waits for all that
// the provider has so far.
func newTable(provider *Provider, t *template) awsdynamodb.ITable {
	others := *provider.Node().Children()
	properties := t.properties("TableMarker")
	marker := awsiam.NewCfnManagedPolicy(provider, new("TableMarker"), &awsiam.CfnManagedPolicyProps{
		ManagedPolicyName: new(properties.Get("ManagedPolicyName").String()),
		Path:              new(attach.ProviderPath),
		Description:       new(properties.Get("Description").String()),
		PolicyDocument:    t.value(properties.Get("PolicyDocument")),
	})
	marker.ApplyRemovalPolicy(awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE, nil)

	table := awsdynamodb.NewTable(provider, new("Table"), &awsdynamodb.TableProps{
		TableName:           new(tableName),
		BillingMode:         awsdynamodb.BillingMode_PAY_PER_REQUEST,
		PartitionKey:        &awsdynamodb.Attribute{Name: new("pk"), Type: awsdynamodb.AttributeType_STRING},
		SortKey:             &awsdynamodb.Attribute{Name: new("sk"), Type: awsdynamodb.AttributeType_STRING},
		TimeToLiveAttribute: new("ttl"),
		DeletionProtection:  new(true),
		RemovalPolicy:       awscdk.RemovalPolicy_RETAIN,
		PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{
			PointInTimeRecoveryEnabled: new(true),
		},
	})
	table.Node().AddDependency(marker)
	for _, other := range others {
		marker.Node().AddDependency(other)
		table.Node().AddDependency(other)
	}
	return table
}
