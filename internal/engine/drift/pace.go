package drift

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

// Requests a second. Identity Center allows 20 for all callers together. IAM's
// rate lets 5,000 principals, at two calls each, fit in one Lambda invocation.
const (
	iamRate            = 15
	identityCenterRate = 8
	cloudFormationRate = 5
	scanRate           = 10
)

// width is how many targets of one service are read at a time. A request's wait
// for its turn counts against its timeout, so the queue must stay short.
const width = 4

type paces struct {
	iam, identityCenter, cloudFormation, scan *rate.Limiter
}

func newPaces() paces {
	return paces{
		iam: rate.NewLimiter(iamRate, 1), identityCenter: rate.NewLimiter(identityCenterRate, 1),
		cloudFormation: rate.NewLimiter(cloudFormationRate, 1), scan: rate.NewLimiter(scanRate, 1),
	}
}

// paced makes each request under the context wait its turn, pages and retries too.
func paced(ctx context.Context, limiter *rate.Limiter) context.Context {
	return retry.WithFence(ctx, retry.Fence{Until: func(ctx context.Context) (time.Time, error) {
		if err := limiter.Wait(ctx); err != nil {
			// The limiter also refuses a turn that would come after the deadline.
			<-ctx.Done()
			return time.Time{}, ctx.Err()
		}
		return time.Now().Add(retry.AttemptTimeout), nil
	}})
}
