// Package pace keeps work that reads a whole account, such as a drift scan,
// under AWS's rate limits, which it shares with the account's deploys.
package pace

import (
	"context"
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
	byService map[string]*rate.Limiter
}

// New returns limiters at the rates above, which allow no bursts.
func New() *Limiters {
	return &Limiters{byService: map[string]*rate.Limiter{
		iam.ServiceID:            rate.NewLimiter(IAM, 1),
		ssoadmin.ServiceID:       rate.NewLimiter(IdentityCenter, 1),
		"identitystore":          rate.NewLimiter(IdentityStore, 1),
		cloudformation.ServiceID: rate.NewLimiter(CloudFormation, 1),
		dynamodb.ServiceID:       rate.NewLimiter(TableScan, 1),
	}}
}

// SetIdentityCenter replaces that service's rate, for an operator who knows that nobody else needs it.
func (l *Limiters) SetIdentityCenter(perSecond float64) {
	l.byService[ssoadmin.ServiceID].SetLimit(rate.Limit(perSecond))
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
	service := awsmiddleware.GetServiceID(ctx)
	limiter := limiters.byService[service]
	if limiter == nil || service == dynamodb.ServiceID && awsmiddleware.GetOperationName(ctx) != "Scan" {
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
