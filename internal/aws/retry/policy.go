package retry

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
)

const (
	// deniedFor is how long a denial is tried again. A new role, or a new
	// permission, is denied for its first few seconds (assumption fresh-role).
	deniedFor = 12 * time.Second
	// denialMemory is how long the wait of an interrupted call counts for the next.
	denialMemory = 30 * time.Second
	// recentSuccess is how lately a call must have got through to show that the
	// process is making progress.
	recentSuccess = 2 * time.Second
	// mostThrottles caps the count of throttles. It is a little past the step at which
	// IAM's backoff is longest, so that a lucky read or two do not shorten the wait.
	mostThrottles = 6
)

// quickBackoff follows any failure but a shared service's throttling. It is
// short enough for several tries at renewing a lease.
var quickBackoff = Backoff{First: 100 * time.Millisecond, Longest: 4 * time.Second}

// sharing is how to back off from a service that has one rate limit for the whole
// account, where each of our requests is at the cost of the user's own deploys.
type sharing struct {
	// busy follows throttling that the process's own calls explain. A bucket holds
	// a second's calls (assumption iam-rate), so longer waits would waste some.
	busy Backoff
	// crowded follows throttling that others cause, such as the stack's other resources.
	crowded Backoff
}

var (
	// slowService is tuned for 499 resources at 3 writes a second (assumption iam-rate).
	slowService = sharing{
		busy:    Backoff{First: time.Second, Longest: time.Second},
		crowded: Backoff{First: time.Second, Longest: 30 * time.Second, Factor: 3},
	}
	// fastService is tuned for 50 permission sets at 20 calls a second (assumption
	// sso-rate). Each needs a chain of calls, so long waits would leave the limit unused.
	fastService = sharing{
		busy:    Backoff{First: 500 * time.Millisecond, Longest: 500 * time.Millisecond},
		crowded: Backoff{First: 100 * time.Millisecond, Longest: 4 * time.Second},
	}
	shared = map[string]*sharing{iam.ServiceID: &slowService, cloudformation.ServiceID: &slowService, ssoadmin.ServiceID: &fastService}
)

type operation struct{ service, name string }

// policy decides whether and when a request is tried again, for all of a process's calls.
type policy struct {
	mu sync.Mutex
	// throttles says how crowded each shared service is. It goes up by one with
	// each throttled request and down by one with each answered one, so that a
	// write begins its backoff near where the reads before it left theirs.
	throttles map[string]int
	// answered is when each operation of a shared service last got through.
	answered map[operation]time.Time
	// denied is when a call that was then interrupted began to be denied. lockddb
	// ends a call sooner than deniedFor, so its next call must go on counting.
	denied map[operation]time.Time
}

func newPolicy() *policy {
	return &policy{throttles: map[string]int{}, answered: map[operation]time.Time{}, denied: map[operation]time.Time{}}
}

// judge turns a request's result into the call's, or into a *tryAgain.
func (p *policy) judge(ctx context.Context, c *call, err error) error {
	switch {
	case WasInterrupted(err):
		return err
	case Denied(err):
		if ctx.Value(finalDenialKey{}) != nil || p.deniedTooLong(c) {
			return err
		}
	case !Retryable(err):
		p.gotThrough(ctx, c.operation)
		return err
	}
	if observe, ok := ctx.Value(observerKey{}).(func(error)); ok {
		observe(err)
	}
	if Throttling(err) && shared[c.operation.service] != nil {
		return p.backOff(ctx, c, err)
	}
	return &tryAgain{error: err, after: quickBackoff.Delay(ctx, c.failures)}
}

func (p *policy) gotThrough(ctx context.Context, op operation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.denied, op)
	if shared[op.service] != nil {
		p.throttles[op.service] = max(p.throttles[op.service]-1, 0)
		p.answered[op] = time.Now()
		countSuccess(ctx)
	}
}

// backOff follows a shared service's throttling.
func (p *policy) backOff(ctx context.Context, c *call, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	backoff := shared[c.operation.service]
	if time.Since(p.answered[c.operation]) < recentSuccess {
		return &tryAgain{error: err, after: backoff.busy.Delay(ctx, 0)}
	}
	count := min(max(p.throttles[c.operation.service], priorThrottles(ctx)), mostThrottles-1)
	p.throttles[c.operation.service] = count + 1
	after := backoff.crowded.Delay(ctx, count)
	c.throttledFor += after
	if limit, ok := ctx.Value(waitLimitKey{}).(time.Duration); ok && c.throttledFor > limit {
		return &Interrupted{Cause: &Throttled{After: after, Count: count + 1}, Last: err}
	}
	return &tryAgain{error: err, after: after}
}

func (p *policy) deniedTooLong(c *call) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.deniedSince.IsZero() {
		c.deniedSince = time.Now()
		if earlier := p.denied[c.operation]; time.Since(earlier) < denialMemory {
			c.deniedSince = earlier
		}
	}
	return time.Since(c.deniedSince) >= deniedFor
}

func (p *policy) interrupted(c *call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !c.deniedSince.IsZero() {
		p.denied[c.operation] = c.deniedSince
	}
}
