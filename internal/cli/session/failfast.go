package session

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/ssotarget"
)

// How long a service may fail every request before the command gives up on it.
const (
	silentLimit = 5 * time.Second
	busyLimit   = time.Minute
)

// badCredentials are the services' codes for credentials that have expired or were never valid.
var badCredentials = []string{"ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "UnrecognizedClientException"}

// failFast ends the retries that suit a function and would leave a person
// waiting: a denial stops a read at once, and so does a service that stays down.
type failFast struct {
	mu sync.Mutex
	// outages holds when each service, in each region, began to fail.
	outages map[string]time.Time
}

type inRoundKey struct{}

// InRound lets a target's denial through, since a round must hear of one to take its
// work back. It also restores the short limit on a request, which the round's lease needs.
func InRound(ctx context.Context) context.Context {
	return retry.WithAttemptTimeout(context.WithValue(ctx, inRoundKey{}, true), retry.AttemptTimeout)
}

// install watches each request, inside the SDK's retry loop.
func (f *failFast) install(stack *middleware.Stack) error {
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("policylatch.FailFast",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
			began := time.Now()
			out, metadata, err := next.HandleFinalize(ctx, in)
			if failure := f.judge(ctx, began, err); failure != nil {
				err = &retry.Interrupted{Cause: failure}
			}
			return out, metadata, err
		}), middleware.After)
}

func (f *failFast) judge(ctx context.Context, began time.Time, err error) *refusal.Failure {
	service, region := awsmiddleware.GetServiceID(ctx), awsmiddleware.GetRegion(ctx)
	failing := f.failingFor(service+" "+region, began, retry.Retryable(err))
	if err == nil {
		return nil
	}
	failure := &refusal.Failure{Cause: err, Detail: "AWS says: " + retry.Message(err)}
	inRound, keyAdvice := ctx.Value(inRoundKey{}) != nil, strings.TrimSuffix(ssotarget.KeyAdvice("", err), ".")
	switch {
	case retry.Denied(err) && (!inRound || service == dynamodb.ServiceID):
		remedy := "; allow it in your IAM policy"
		if refusal.DeniedBy(err, refusal.ServiceControlPolicy) {
			remedy = " in " + region + " because of a service control policy, which only the organization's administrator can change"
		}
		failure.Cause, failure.Problem = nil, cmp.Or(keyAdvice, service+" denied "+awsmiddleware.GetOperationName(ctx)+remedy)
	case keyAdvice != "" && !inRound && !retry.Retryable(err):
		failure.Problem = keyAdvice
	case slices.Contains(badCredentials, retry.Code(err)):
		failure.Problem = "AWS refused the credentials; sign in again, or give --profile"
	case retry.Code(err) == "" && failing >= silentLimit:
		if sending, ok := errors.AsType[*url.Error](err); ok {
			err = sending.Err
		}
		failure.Problem, failure.Detail = service+" cannot be reached; check the network, the region and AWS_ENDPOINT_URL", "The last try gave: "+err.Error()
	case failing >= busyLimit:
		failure.Problem = service + " keeps failing; try again later"
	default:
		return nil
	}
	return failure
}

// failingFor records a request, and says for how long the endpoint has failed them
// all. One failure is no outage, however long it took.
func (f *failFast) failingFor(endpoint string, began time.Time, failed bool) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !failed {
		delete(f.outages, endpoint)
		return 0
	}
	since, known := f.outages[endpoint]
	if !known {
		f.outages[endpoint] = began
		return 0
	}
	return time.Since(since)
}
