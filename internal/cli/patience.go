package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

// How long a service may fail every request before the command gives up on it.
const (
	silentPatience = 5 * time.Second
	busyPatience   = time.Minute
)

// badCredentials are the services' codes for credentials that have expired or were never valid.
var badCredentials = []string{"ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "UnrecognizedClientException"}

// patience ends the retries that suit a function and would leave a person
// waiting: a denial stops a read at once, and so does a service that stays down.
type patience struct {
	mu           sync.Mutex
	failingSince map[string]time.Time
}

func newPatience() *patience { return &patience{failingSince: map[string]time.Time{}} }

type inRoundKey struct{}

// inRound lets a target's denial through, since a round must hear of one to take its work back.
func inRound(ctx context.Context) context.Context {
	return context.WithValue(ctx, inRoundKey{}, true)
}

// install watches each request, inside the SDK's retry loop.
func (p *patience) install(stack *middleware.Stack) error {
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("policylatch.Patience",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
			began := time.Now()
			out, metadata, err := next.HandleFinalize(ctx, in)
			if failure := p.judge(ctx, began, err); failure != nil {
				err = &retry.Interrupted{Cause: failure}
			}
			return out, metadata, err
		}), middleware.After)
}

func (p *patience) judge(ctx context.Context, began time.Time, err error) *callFailure {
	service := awsmiddleware.GetServiceID(ctx)
	failing := p.failingFor(service, began, retry.Retryable(err))
	switch {
	case retry.Denied(err) && (ctx.Value(inRoundKey{}) == nil || service == dynamodb.ServiceID):
		return &callFailure{line: fmt.Sprintf("%s denied %s; allow it in your IAM policy. AWS says: %s",
			service, awsmiddleware.GetOperationName(ctx), retry.Message(err))}
	case slices.Contains(badCredentials, retry.Code(err)):
		return &callFailure{cause: err, line: "AWS refused the credentials; sign in again, or give --profile. AWS says: " + retry.Message(err)}
	case retry.Code(err) == "" && failing >= silentPatience:
		reason := err
		if sending, ok := errors.AsType[*url.Error](err); ok {
			reason = sending.Err
		}
		return &callFailure{cause: err, line: fmt.Sprintf("%s cannot be reached; check the network, the region and AWS_ENDPOINT_URL (%v)", service, reason)}
	case failing >= busyPatience:
		return &callFailure{cause: err, line: fmt.Sprintf("%s keeps failing; try again later. AWS says: %s", service, retry.Message(err))}
	}
	return nil
}

// failingFor records a request, and says for how long the service has failed them all.
func (p *patience) failingFor(service string, began time.Time, failed bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !failed {
		delete(p.failingSince, service)
		return 0
	}
	if p.failingSince[service].IsZero() {
		p.failingSince[service] = began
	}
	return time.Since(p.failingSince[service])
}
