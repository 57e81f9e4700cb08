// Package pace keeps work that reads a whole account, such as a drift scan,
// under AWS's rate limits, which it shares with the account's deploys.
package pace

import (
	"context"
	"strings"
	"sync"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

// Requests a second. Other services, and DynamoDB's other calls, are not paced.
const (
	// IAM lets 5,000 principals, at two calls each, fit in one Lambda invocation.
	IAM = 15
	// IdentityCenter is under half of the 20 that all callers share (assumption sso-rate).
	IdentityCenter = 8
	IdentityStore  = 15
	CloudFormation = 5
	TableScan      = 10
)

// Limiters hand out the turns for one account. They are safe for concurrent use.
type Limiters struct {
	// limiter is nil for a call that is not paced.
	limiter func(service, operation string) *rate.Limiter
}

// New returns limiters at the rates above, which allow no bursts.
func New() *Limiters {
	byService := map[string]*rate.Limiter{
		iam.ServiceID:            rate.NewLimiter(IAM, 1),
		ssoadmin.ServiceID:       rate.NewLimiter(IdentityCenter, 1),
		"identitystore":          rate.NewLimiter(IdentityStore, 1),
		cloudformation.ServiceID: rate.NewLimiter(CloudFormation, 1),
		dynamodb.ServiceID:       rate.NewLimiter(TableScan, 1),
	}
	return &Limiters{func(service, operation string) *rate.Limiter {
		if service == dynamodb.ServiceID && operation != "Scan" {
			return nil
		}
		return byService[service]
	}}
}

// Third returns limiters at a third of IAM's and Identity Center's limits (assumptions iam-rate
// and sso-rate), for work that runs all day. IAM has one for each kind of read, and one for all writes.
func Third() *Limiters {
	var iamReads sync.Map
	iamWrites, identityCenter := rate.NewLimiter(3.0/3, 1), rate.NewLimiter(20.0/3, 1)
	return &Limiters{func(service, operation string) *rate.Limiter {
		switch {
		case service == ssoadmin.ServiceID:
			return identityCenter
		case service != iam.ServiceID:
			return nil
		case !strings.HasPrefix(operation, "Get") && !strings.HasPrefix(operation, "List"):
			return iamWrites
		}
		limiter, _ := iamReads.LoadOrStore(operation, rate.NewLimiter(15.0/3, 1))
		return limiter.(*rate.Limiter)
	}}
}

// SetIdentityCenter replaces that service's rate, for an operator who knows that nobody else needs it.
func (l *Limiters) SetIdentityCenter(perSecond float64) {
	l.limiter(ssoadmin.ServiceID, "").SetLimit(rate.Limit(perSecond))
}

type limitersKey struct{}

// With makes each request under the returned context wait its turn, pages and
// retries too. The client must have Middleware, as retry.Configure's do.
func With(ctx context.Context, limiters *Limiters) context.Context {
	return context.WithValue(ctx, limitersKey{}, limiters)
}

// Middleware does the waiting. It belongs inside the SDK's retry loop.
func Middleware() middleware.FinalizeMiddleware {
	return middleware.FinalizeMiddlewareFunc("policylatch.Pace",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
			if err := wait(ctx); err != nil {
				return middleware.FinalizeOutput{}, middleware.Metadata{}, err
			}
			return next.HandleFinalize(ctx, in)
		})
}

func wait(ctx context.Context) error {
	limiters, ok := ctx.Value(limitersKey{}).(*Limiters)
	if !ok {
		return nil
	}
	limiter := limiters.limiter(awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx))
	if limiter == nil {
		return nil
	}
	// Limiter.Wait would fail early, with an error of its own, if the turn came after the deadline.
	turn := limiter.Reserve()
	select {
	case <-time.After(turn.Delay()):
		return nil
	case <-ctx.Done():
		turn.Cancel()
		return ctx.Err()
	}
}
