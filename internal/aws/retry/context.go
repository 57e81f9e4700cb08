package retry

import (
	"context"
	"sync/atomic"
	"time"
)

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
	fenceKey     struct{}
	observerKey  struct{}
	waitLimitKey struct{}
	priorKey     struct{}
)

// WithFence applies the fence to each request made under the returned context.
func WithFence(ctx context.Context, fence Fence) context.Context {
	return context.WithValue(ctx, fenceKey{}, fence)
}

// WithObserver has observe told of each failure that is worth another try.
func WithObserver(ctx context.Context, observe func(error)) context.Context {
	if outer, ok := ctx.Value(observerKey{}).(func(error)); ok {
		inner := observe
		observe = func(err error) { outer(err); inner(err) }
	}
	return context.WithValue(ctx, observerKey{}, observe)
}

// WithWaitLimit is for a caller that has a cheaper way to wait than sleeping. A
// call to IAM, Identity Center or CloudFormation whose waits for throttling would
// add up to more than limit returns at once, with an *Interrupted whose Cause is
// a *Throttled. Waits do not count while the process is getting other calls of
// the same kind through, since it is then busy rather than waiting.
func WithWaitLimit(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, waitLimitKey{}, limit)
}

// WithPriorThrottles resumes a backoff that a *Throttled ended, perhaps in
// another process. count is its Count.
func WithPriorThrottles(ctx context.Context, count int) context.Context {
	return context.WithValue(ctx, priorKey{}, &prior{count: count})
}

// priorSuccesses is as many calls as resumed work may make on its way back to the
// one that was throttled. More than that show that the throttling is over.
const priorSuccesses = 6

// prior is a backoff that is to be resumed.
type prior struct {
	count     int
	successes atomic.Int64
}

// priorThrottles is the count that still applies under the context.
func priorThrottles(ctx context.Context) int {
	if p, ok := ctx.Value(priorKey{}).(*prior); ok && p.successes.Load() <= priorSuccesses {
		return p.count
	}
	return 0
}

func countSuccess(ctx context.Context) {
	if p, ok := ctx.Value(priorKey{}).(*prior); ok {
		p.successes.Add(1)
	}
}

type finalDenialKey struct{}

// WithFinalDenial is for a call that AWS has just allowed. A denial of it is then
// not that of a new role, and is not tried again.
func WithFinalDenial(ctx context.Context) context.Context {
	return context.WithValue(ctx, finalDenialKey{}, true)
}

type attemptTimeoutKey struct{}

// WithAttemptTimeout replaces AttemptTimeout, for bulk reads that no lease depends on.
func WithAttemptTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, attemptTimeoutKey{}, timeout)
}
