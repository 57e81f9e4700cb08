package cdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/jsii-runtime-go"
)

// newQueue adds the queue in which an event waits. template.yaml gives the reasons for its settings.
func newQueue(provider *Provider) awssqs.CfnQueue {
	queue := awssqs.NewCfnQueue(provider, new("Queue"), &awssqs.CfnQueueProps{
		QueueName:              new("policylatch-parked"),
		SqsManagedSseEnabled:   new(true),
		MessageRetentionPeriod: jsii.Number(3600),
		VisibilityTimeout:      jsii.Number(960),
	})
	queue.ApplyRemovalPolicy(awscdk.RemovalPolicy_DESTROY, nil)
	return queue
}

// connectQueue closes the queue to all but the role, and has it invoke the function.
func connectQueue(provider *Provider, t *template, queue awssqs.CfnQueue) {
	queue.AddMetadata(new("cdk_nag"), t.value(t.Template.Resource("Queue").Node.Get("Metadata").Get("cdk_nag")))
	policy := awssqs.NewCfnQueuePolicy(provider, new("QueuePolicy"), &awssqs.CfnQueuePolicyProps{
		Queues:         &[]*string{queue.Ref()},
		PolicyDocument: t.value(t.properties("QueuePolicy").Get("PolicyDocument")),
	})
	provider.function.Node().DefaultChild().Node().AddDependency(policy)
	awslambda.NewCfnEventSourceMapping(provider, new("QueueMapping"), &awslambda.CfnEventSourceMappingProps{
		EventSourceArn:        queue.AttrArn(),
		FunctionName:          provider.function.FunctionName(),
		BatchSize:             jsii.Number(10),
		FunctionResponseTypes: jsii.Strings("ReportBatchItemFailures"),
	})
}
