package retry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"

	"github.com/policylatch/policylatch/internal/aws/pace"
)

// AttemptTimeout bounds one request.
const AttemptTimeout = 4 * time.Second

// Configure returns a copy of cfg whose clients repeat a call that is Retryable
// until its context ends, and one that is Denied for some seconds. A call's error
// is then either AWS's verdict or an *Interrupted.
//
// The clients share what they learn of throttling, so call it once for a process.
func Configure(cfg aws.Config) aws.Config {
	cfg = cfg.Copy()
	cfg.Retryer, cfg.RetryMaxAttempts = newRetryer, 0
	p := newPolicy()
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions), func(stack *middleware.Stack) error {
		// The SDK builds a stack for each call.
		c, loop, turn := &call{policy: p}, new(awsretry.Attempt).ID(), pace.Middleware()
		return errors.Join(
			stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("policylatch.Call", c.whole), loop, middleware.Before),
			stack.Finalize.Insert(turn, loop, middleware.After),
			stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("policylatch.Try", c.try), turn.ID(), middleware.After),
		)
	})
	return cfg
}

// newRetryer is the SDK's, with no limit on tries, and without the token bucket
// that would make it give up under sustained throttling. A retryer is not given
// the call's context, so the policy's decision reaches it inside the error.
func newRetryer() aws.Retryer {
	return awsretry.AddWithMaxAttempts(awsretry.NewStandard(func(o *awsretry.StandardOptions) {
		o.RateLimiter = ratelimit.None
		o.Retryables = []awsretry.IsErrorRetryable{awsretry.RetryableError{}}
		o.Backoff = awsretry.BackoffDelayerFunc(func(_ int, err error) (time.Duration, error) {
			if again, ok := errors.AsType[*tryAgain](err); ok {
				return again.after, nil
			}
			return quickBackoff.First, nil // The SDK has corrected its clock.
		})
	}), 0)
}

// tryAgain tells the SDK's retryer to repeat a request. It never leaves the call.
type tryAgain struct {
	error
	after time.Duration
}

func (*tryAgain) RetryableError() bool { return true }
func (e *tryAgain) Unwrap() error      { return e.error }

// call is one SDK call, over all its tries.
type call struct {
	policy    *policy
	operation operation
	// last is the latest failure that was to be tried again.
	last error
	// failures counts those, and throttledFor sums the waits that WithWaitLimit bounds.
	failures     int
	throttledFor time.Duration
	deniedSince  time.Time
	// over says that the latest try's result is the call's.
	over bool
}

// whole runs around the SDK's loop, which drops AWS's last failure and the
// context's cause when the context ends.
func (c *call) whole(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	middleware.FinalizeOutput, middleware.Metadata, error,
) {
	c.operation = operation{service: awsmiddleware.GetServiceID(ctx), name: awsmiddleware.GetOperationName(ctx)}
	out, metadata, err := next.HandleFinalize(ctx, in)
	if err != nil && !c.over && ctx.Err() != nil {
		c.policy.interrupted(c)
		err = &Interrupted{Cause: context.Cause(ctx), Last: c.last}
	}
	return out, metadata, err
}

// try runs inside the SDK's loop, around each request.
func (c *call) try(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	out middleware.FinalizeOutput, metadata middleware.Metadata, err error,
) {
	err = withinFence(ctx, func(ctx context.Context) (err error) {
		out, metadata, err = next.HandleFinalize(ctx, in)
		return err
	})
	err = c.policy.judge(ctx, c, err)
	again, repeated := errors.AsType[*tryAgain](err)
	if c.over = !repeated; repeated {
		c.last = again.error
		c.failures++
	}
	return out, metadata, err
}

// withinFence makes one request, which ends by AttemptTimeout and by the context's fence.
func withinFence(ctx context.Context, request func(context.Context) error) error {
	timeout, _ := ctx.Value(attemptTimeoutKey{}).(time.Duration)
	deadline := time.Now().Add(cmp.Or(timeout, AttemptTimeout))
	fence, fenced := ctx.Value(fenceKey{}).(Fence)
	if fenced {
		until, err := fence.Until(ctx)
		if err != nil {
			return &Interrupted{Cause: err}
		}
		if until.Before(deadline) {
			deadline = until
		}
	}
	bounded, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := request(bounded)
	if fenced && fence.Unanswered != nil && unanswered(err) {
		fence.Unanswered(deadline)
	}
	return err
}
