package round

import (
	"context"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/lockddb"
)

// calls ties a round's requests to its lease, and notes what became of their tries.
//
// AWS cannot check our lock. So each request must end before the lease does, and
// that is all that keeps a change of ours out of the next holder's round
// (assumption late-requests).
type calls struct {
	lease   *lockddb.Lease
	landing time.Duration

	mu sync.Mutex
	// lands is when the last unanswered change can no longer take effect.
	lands time.Time
	// uncertain is of the latest write, and throttled of the whole round.
	uncertain, throttled bool
}

// reading is the context of a call that does no harm if it lands late.
func (c *calls) reading(ctx context.Context) context.Context { return c.fenced(ctx, nil) }

// writing is the context of a call that changes the target.
func (c *calls) writing(ctx context.Context) context.Context {
	c.note(func() { c.uncertain = false })
	ctx = retry.WithObserver(ctx, func(err error) {
		c.note(func() { c.uncertain = c.uncertain || !retry.Denied(err) && !retry.Throttling(err) })
	})
	return c.fenced(ctx, func(deadline time.Time) { c.note(func() { c.lands = deadline.Add(c.landing) }) })
}

func (c *calls) fenced(ctx context.Context, unanswered func(time.Time)) context.Context {
	ctx = retry.WithObserver(ctx, func(err error) { c.note(func() { c.throttled = c.throttled || retry.Throttling(err) }) })
	return retry.WithFence(ctx, retry.Fence{Until: func(context.Context) (time.Time, error) { return c.lease.Until() }, Unanswered: unanswered})
}

func (c *calls) note(access func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	access()
}

func (c *calls) landsBy() (at time.Time) {
	c.note(func() { at = c.lands })
	return at
}

func (c *calls) wasUncertain() (uncertain bool) {
	c.note(func() { uncertain = c.uncertain })
	return uncertain
}

func (c *calls) wasThrottled() (throttled bool) {
	c.note(func() { throttled = c.throttled })
	return throttled
}
