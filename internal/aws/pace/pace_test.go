package pace_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// listAtOnce begins ten seconds' worth of calls together, so that most wait for
// longer than one request may take.
func listAtOnce(ctx context.Context, cloud *awssim.Cloud) error {
	const calls = 10 * pace.IAM
	client := iam.NewFromConfig(retry.Configure(cloud.Config("scanner")))
	_, err := parallel.Each(calls, calls, func(int) error {
		_, err := client.ListPolicies(ctx, &iam.ListPoliciesInput{Scope: "Local"})
		return err
	})
	return err
}

func TestRequestsWaitTheirTurnOutsideTheirTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, began, retried := awssim.New(awssim.Options{}), time.Now(), false
		defer cloud.Close()
		err := listAtOnce(retry.WithObserver(pace.With(t.Context(), pace.New()), func(error) { retried = true }), cloud)
		if took := time.Since(began).Round(time.Second); err != nil || retried || took != 10*time.Second {
			t.Errorf("got %v after %s; retried: %t", err, took, retried)
		}
	})
}

func TestAWaitForATurnEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, began := awssim.New(awssim.Options{}), time.Now()
		defer cloud.Close()
		ctx, cancel := context.WithTimeout(pace.With(t.Context(), pace.New()), time.Second)
		defer cancel()
		if err := listAtOnce(ctx, cloud); !retry.WasInterrupted(err) || !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}
