package chaos

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// This file makes the function's SDK clients cheaper, since a seed's time is that of its calls.

// newHandler is the function, for one invocation.
func (s *simulation) newHandler(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
	config.APIOptions = append(config.APIOptions, skipSigning)
	if s.faults.SlowPolls {
		polls := &slowPolls{inARow: map[string]int{}}
		config.APIOptions = append(config.APIOptions, func(stack *middleware.Stack) error {
			return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("SlowPolls", polls.delay), middleware.Before)
		})
	}
	return handler.New(config, getenv, logs)
}

// slowPolls makes each further read of one item take longer, as a slow network
// could. Most of an event's calls would otherwise be reads that find nothing new.
type slowPolls struct {
	mu sync.Mutex
	// inARow counts, by partition key, the reads since the invocation last updated the item.
	inARow map[string]int
}

func (p *slowPolls) delay(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
	middleware.InitializeOutput, middleware.Metadata, error,
) {
	var delay time.Duration
	p.mu.Lock()
	switch input := in.Parameters.(type) {
	case *dynamodb.GetItemInput:
		delay = min(time.Duration(p.inARow[partitionKey(input.Key)])*700*time.Millisecond, 3*time.Second)
		p.inARow[partitionKey(input.Key)]++
	case *dynamodb.UpdateItemInput:
		delete(p.inARow, partitionKey(input.Key))
	}
	p.mu.Unlock()
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return next.HandleInitialize(ctx, in)
}

func partitionKey(key map[string]types.AttributeValue) string {
	return key["pk"].(*types.AttributeValueMemberS).Value
}

// skipSigning leaves out the work that the simulator takes no notice of. The other suites keep the whole SDK.
func skipSigning(stack *middleware.Stack) error {
	// Removing a step that a client does not have is an error, and no matter.
	for _, step := range []string{"UserAgent", "ClientRequestID", "RecursionDetection"} {
		_, _ = stack.Build.Remove(step)
	}
	for _, step := range []string{"ComputePayloadHash", "RetryMetricsHeader"} {
		_, _ = stack.Finalize.Remove(step)
	}
	_, err := stack.Finalize.Swap("Signing", middleware.FinalizeMiddlewareFunc("Signing", nameScope))
	return err
}

// signingNames are by the SDK's id of each service.
var signingNames = map[string]string{
	"DynamoDB": "dynamodb", "IAM": "iam", "SSO Admin": "sso", "CloudFormation": "cloudformation", "Lambda": "lambda", "SQS": "sqs",
	"Organizations": "organizations", "identitystore": "identitystore",
}

// nameScope writes the one part of a signature that the simulator reads: the region and the service.
func nameScope(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	scope := "test/20000101/" + awsmiddleware.GetRegion(ctx) + "/" + signingNames[awsmiddleware.GetServiceID(ctx)] + "/aws4_request"
	in.Request.(*smithyhttp.Request).Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+scope)
	return next.HandleFinalize(ctx, in)
}
