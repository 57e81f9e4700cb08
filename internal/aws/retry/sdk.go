package retry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/middleware"
)

const (
	// AttemptTimeout bounds one request.
	AttemptTimeout = 4 * time.Second
	// deniedPatience covers the seconds in which a new role's permissions spread.
	deniedPatience = 12 * time.Second
)

var sdkBackoff = Backoff{First: 100 * time.Millisecond, Longest: 4 * time.Second}

// Configure returns a copy of cfg whose clients repeat a call after a passing
// failure until its context ends. It takes the place of the SDK's retryer,
// which gives up under sustained throttling once its token bucket is empty.
func Configure(cfg aws.Config) aws.Config {
	cfg = cfg.Copy()
	cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	cfg.RetryMaxAttempts = 0
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions), func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("policylatch.Retry", repeat), middleware.Before)
	})
	return cfg
}

func repeat(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
	out middleware.InitializeOutput, metadata middleware.Metadata, err error,
) {
	var firstDenied time.Time
	for failures := 0; ; failures++ {
		err = attempt(ctx, func(ctx context.Context) (err error) {
			out, metadata, err = next.HandleInitialize(ctx, in)
			return err
		})
		if Denied(err) && firstDenied.IsZero() {
			firstDenied = time.Now()
		}
		if !Passing(err) && (!Denied(err) || time.Since(firstDenied) >= deniedPatience) {
			return out, metadata, err
		}
		if observe, ok := ctx.Value(observerKey{}).(func(error)); ok {
			observe(err)
		}
		if cause := sdkBackoff.Wait(ctx, failures); cause != nil {
			return out, metadata, &Interrupted{Cause: cause, Last: err}
		}
	}
}

// attempt makes one request, inside the fence if the context has one.
func attempt(ctx context.Context, call func(context.Context) error) error {
	deadline := time.Now().Add(AttemptTimeout)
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
	err := call(bounded)
	if fenced && fence.Unanswered != nil && unanswered(err) {
		fence.Unanswered(deadline)
	}
	return err
}

// Interrupted is a call that was given up for a reason of ours, not of AWS's.
type Interrupted struct {
	Cause error
	// Last is the last passing failure, if there was one.
	Last error
}

func (e *Interrupted) Error() string {
	if e.Last == nil {
		return e.Cause.Error()
	}
	return fmt.Sprintf("%v (last failure: %v)", e.Cause, e.Last)
}

func (e *Interrupted) Unwrap() error { return e.Cause }

// LastDenial is the denial that a call was waiting out when it was interrupted, or nil.
func LastDenial(err error) error {
	if interrupted, ok := errors.AsType[*Interrupted](err); ok && Denied(interrupted.Last) {
		return interrupted.Last
	}
	return nil
}

// WasInterrupted reports whether err is no verdict of AWS's on the call.
func WasInterrupted(err error) bool {
	_, ok := errors.AsType[*Interrupted](err)
	return ok
}

// Fence ties requests to a permission that runs out, such as a lease.
type Fence struct {
	// Until is asked before each request for the latest deadline that it may
	// have. An error stops the call.
	Until func(context.Context) (time.Time, error)
	// Unanswered, if set, is told the deadline of a request that got no reply,
	// and so may still land.
	Unanswered func(deadline time.Time)
}

type (
	fenceKey    struct{}
	observerKey struct{}
)

// WithFence applies the fence to each request made under the returned context.
func WithFence(ctx context.Context, fence Fence) context.Context {
	return context.WithValue(ctx, fenceKey{}, fence)
}

// WithObserver has observe told of each failure that is about to be retried.
func WithObserver(ctx context.Context, observe func(error)) context.Context {
	if outer, ok := ctx.Value(observerKey{}).(func(error)); ok {
		inner := observe
		observe = func(err error) { outer(err); inner(err) }
	}
	return context.WithValue(ctx, observerKey{}, observe)
}
