package doctor

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/installs"
)

// checkQueue follows a parked event's way: into the queue, and through its mapping back to the function.
func (e *examination) checkQueue(ctx context.Context) (results []Result, _ error) {
	url := strings.TrimSpace(e.install.Variables["POLICYLATCH_QUEUE"])
	if url == "" {
		return []Result{finding("The function has no queue, so an event that must wait holds an invocation meanwhile.").
			fix("Deploy this release of policylatch from its template or construct.")}, nil
	}
	out, err := sqs.NewFromConfig(e.retrying).GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{
		types.QueueAttributeNameQueueArn, types.QueueAttributeNameVisibilityTimeout, types.QueueAttributeNameMessageRetentionPeriod,
	}})
	if code := retry.Code(err); code == "QueueDoesNotExist" || code == "AWS.SimpleQueueService.NonExistentQueue" {
		return []Result{finding("The queue %s does not exist, so no event can be parked.", url).
			fix("Create it again as template.yaml has it, with its queue policy. A deploy does not notice a resource that was deleted by hand.")}, nil
	}
	if err != nil {
		return nil, err
	}
	seconds := func(name types.QueueAttributeName) float64 {
		n, _ := strconv.ParseFloat(out.Attributes[string(name)], 64) // One that is missing counts as too short.
		return n
	}
	set := e.restore("aws sqs set-queue-attributes --queue-url " + url + " --attributes VisibilityTimeout=960,MessageRetentionPeriod=3600")
	if seconds(types.QueueAttributeNameVisibilityTimeout) < e.install.Timeout.Seconds() {
		results = append(results, finding("The queue's visibility timeout is shorter than the function's timeout.").fix("%s", set))
	}
	if seconds(types.QueueAttributeNameMessageRetentionPeriod) < longestWait {
		results = append(results, finding("The queue drops a message sooner than CloudFormation stops waiting.").fix("%s", set))
	}
	mapping, err := e.checkMapping(ctx, out.Attributes[string(types.QueueAttributeNameQueueArn)])
	if results = append(results, mapping...); err != nil {
		return results, err
	}
	return orOK(results, "A parked event comes back to the function through the queue."), nil
}

func (e *examination) checkMapping(ctx context.Context, queueARN string) ([]Result, error) {
	mappings, err := pages.All(ctx, lambda.NewListEventSourceMappingsPaginator(e.lambda(), &lambda.ListEventSourceMappingsInput{FunctionName: aws.String(installs.Function), EventSourceArn: &queueARN}),
		func(page *lambda.ListEventSourceMappingsOutput) []lambdatypes.EventSourceMappingConfiguration {
			return page.EventSourceMappings
		})
	if err != nil {
		return nil, err
	}
	const responses = " --function-response-types ReportBatchItemFailures"
	if len(mappings) == 0 {
		return []Result{finding("No event source mapping leads from the queue to the function, so a parked event is never answered.").
			fix("%s", e.restore("aws lambda create-event-source-mapping --function-name "+installs.Function+" --event-source-arn "+queueARN+responses))}, nil
	}
	// Lambda allows one mapping from a queue to a function.
	m := mappings[0]
	update := e.restore("aws lambda update-event-source-mapping --uuid " + aws.ToString(m.UUID) + " --enabled --maximum-batching-window-in-seconds 0 --filter-criteria '{}'" + responses)
	var wrong string
	switch state := aws.ToString(m.State); {
	case state != "Enabled" && state != "Updating":
		wrong = "is " + state + ", so a parked event is not answered"
	case m.FilterCriteria != nil && len(m.FilterCriteria.Filters) > 0:
		wrong = "has a filter, which drops the parked events that it does not match"
	case !slices.Contains(m.FunctionResponseTypes, lambdatypes.FunctionResponseTypeReportBatchItemFailures):
		wrong = "lacks ReportBatchItemFailures, so a parked event that could not be passed on is lost"
	case aws.ToInt32(m.MaximumBatchingWindowInSeconds) > 0:
		wrong = "has a batching window, which delays each parked event"
	default:
		return nil, nil
	}
	return []Result{finding("The queue's event source mapping %s.", wrong).fix("%s", update)}, nil
}
