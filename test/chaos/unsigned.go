package chaos

import (
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// newUnsignedHandler is the function, with SDK clients that skip the work that the simulator
// takes no notice of. That is a seventh of a seed's time. The other suites keep the whole SDK.
func newUnsignedHandler(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
	config.APIOptions = append(config.APIOptions, func(stack *middleware.Stack) error {
		// Removing a step that a client does not have is an error, and no matter.
		for _, step := range []string{"UserAgent", "ClientRequestID", "RecursionDetection"} {
			_, _ = stack.Build.Remove(step)
		}
		for _, step := range []string{"ComputePayloadHash", "RetryMetricsHeader"} {
			_, _ = stack.Finalize.Remove(step)
		}
		_, err := stack.Finalize.Swap("Signing", middleware.FinalizeMiddlewareFunc("Signing", nameScope))
		return err
	})
	return handler.New(config, getenv, logs)
}

// signingNames are by the SDK's id of each service.
var signingNames = map[string]string{
	"DynamoDB": "dynamodb", "IAM": "iam", "SSO Admin": "sso", "CloudFormation": "cloudformation", "Lambda": "lambda", "SQS": "sqs",
}

// nameScope writes the one part of a signature that the simulator reads: the region and the service.
func nameScope(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	scope := "test/20000101/" + awsmiddleware.GetRegion(ctx) + "/" + signingNames[awsmiddleware.GetServiceID(ctx)] + "/aws4_request"
	in.Request.(*smithyhttp.Request).Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+scope)
	return next.HandleFinalize(ctx, in)
}
