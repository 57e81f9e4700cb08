package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

type reply func(*http.Request) (*http.Response, error)

func answer(status int, body io.Reader) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: http.Header{"X-Amzn-Requestid": {"r-1"}}, Body: io.NopCloser(body)}, nil
}

func succeed(*http.Request) (*http.Response, error) { return answer(200, strings.NewReader("{}")) }
func reset(*http.Request) (*http.Response, error)   { return nil, errors.New("connection reset") }

func cutShort(*http.Request) (*http.Response, error) {
	return answer(200, io.MultiReader(strings.NewReader("{"), iotest.ErrReader(io.ErrUnexpectedEOF)))
}

func hang(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func fail(status int, code string) reply {
	return func(*http.Request) (*http.Response, error) {
		return answer(status, strings.NewReader(fmt.Sprintf(`{"__type":%q,"message":"No."}`, code)))
	}
}

// script answers requests in memory with its replies in turn, and repeats the last.
type script struct {
	replies []reply
	bodies  []string
}

func (s *script) Do(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	s.bodies = append(s.bodies, string(body))
	return s.replies[min(len(s.bodies), len(s.replies))-1](r)
}

func clientOf(s *script) *dynamodb.Client {
	return dynamodb.NewFromConfig(retry.Configure(aws.Config{
		Region: "us-east-1", BaseEndpoint: aws.String("http://127.0.0.1"), Credentials: aws.AnonymousCredentials{}, HTTPClient: s,
	}))
}

func transact(ctx context.Context, client *dynamodb.Client) error {
	_, err := client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{}})
	return err
}

// call makes one SDK call, and returns the bodies of its requests.
func call(ctx context.Context, replies ...reply) ([]string, error) {
	s := &script{replies: replies}
	err := transact(ctx, clientOf(s))
	return s.bodies, err
}

func TestWhichFailuresAreRetriedAndWhichMayStillLand(t *testing.T) {
	for name, c := range map[string]struct {
		first               reply
		retried, unanswered bool
	}{
		"throttled":  {fail(400, "ThrottlingException"), true, false},
		"concurrent": {fail(409, "ConcurrentModification"), true, false},
		"429":        {fail(429, "Other"), true, false},
		"503":        {fail(503, "Other"), true, false},
		"denied":     {fail(403, "AccessDenied"), true, false},
		"reset":      {reset, true, true},
		"hung":       {hang, true, true},
		"cut short":  {cutShort, true, true},
		"expired":    {fail(403, "ExpiredToken"), false, false},
		"quota":      {fail(409, "LimitExceeded"), false, false},
		"condition":  {fail(400, "ConditionalCheckFailedException"), false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var observed, unanswered bool
			ctx := retry.WithFence(retry.WithObserver(t.Context(), func(error) { observed = true }), retry.Fence{
				Until:      func(context.Context) (time.Time, error) { return time.Now().Add(time.Hour), nil },
				Unanswered: func(time.Time) { unanswered = true },
			})
			requests, err := call(ctx, c.first, succeed)
			if (err == nil) != c.retried || (len(requests) == 2) != c.retried || observed != c.retried || unanswered != c.unanswered {
				t.Errorf("%s: %d requests, observed %t, unanswered %t, error %v", name, len(requests), observed, unanswered, err)
			}
		})
	}
}

func TestARetryKeepsItsIdempotencyToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests, err := call(t.Context(), reset, hang, succeed)
		if err != nil || len(requests) != 3 || len(slices.Compact(slices.Clone(requests))) != 1 || !strings.Contains(requests[0], "ClientRequestToken") {
			t.Errorf("got %q, %v", requests, err)
		}
	})
}

func TestThrottlingIsRetriedUntilTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause, start := errors.New("out of time"), time.Now()
		ctx, cancel := context.WithTimeoutCause(t.Context(), 15*time.Minute, cause)
		defer cancel()
		requests, err := call(ctx, fail(400, "ThrottlingException"))
		if !retry.WasInterrupted(err) || !errors.Is(err, cause) || !strings.Contains(err.Error(), "ThrottlingException") {
			t.Errorf("got %v", err)
		}
		if retry.Retryable(err) || retry.Code(err) != "" {
			t.Errorf("%v looks like a verdict of AWS's", err)
		}
		if time.Since(start) != 15*time.Minute || len(requests) < 225 || len(requests) > 460 {
			t.Errorf("%d requests in %v", len(requests), time.Since(start))
		}
	})
}

func TestALastingDenialIsAVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := call(t.Context(), fail(400, "AccessDeniedException"))
		if took := time.Since(start); !retry.Denied(err) || retry.WasInterrupted(err) || took < 12*time.Second || took > 16*time.Second {
			t.Errorf("got %v after %v", err, took)
		}
		if got, want := retry.Message(err), "No. (AccessDeniedException, request r-1)"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestARequestEndsAtTheFenceOrItsOwnTimeout(t *testing.T) {
	for _, left := range []time.Duration{time.Second, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			lost, want := errors.New("lost"), time.Now().Add(min(left, retry.AttemptTimeout))
			var deadline, ended time.Time
			ctx := retry.WithFence(t.Context(), retry.Fence{
				Until: func(context.Context) (time.Time, error) {
					if !ended.IsZero() {
						return time.Time{}, lost
					}
					return time.Now().Add(left), nil
				},
				Unanswered: func(at time.Time) { deadline, ended = at, time.Now() },
			})
			requests, err := call(ctx, hang, succeed)
			if len(requests) != 1 || !retry.WasInterrupted(err) || !errors.Is(err, lost) || !deadline.Equal(want) || !ended.Equal(want) {
				t.Errorf("%d requests, deadline %v, ended %v, error %v; want one, ending at %v", len(requests), deadline, ended, err, want)
			}
		})
	}
}

func TestADenialIsTimedAcrossCallsThatAreCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, client := time.Now(), clientOf(&script{replies: []reply{fail(400, "AccessDeniedException")}})
		for calls := 1; calls <= 2; calls++ {
			ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
			err := transact(ctx, client)
			cancel()
			if retry.Denied(err) != (calls == 2) || retry.WasInterrupted(err) != (calls == 1) {
				t.Errorf("call %d: got %v after %v", calls, err, time.Since(start))
			}
		}
	})
}

func TestTheTableIsNotSubjectToAWaitLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, throttled := time.Now(), fail(400, "ProvisionedThroughputExceededException")
		if _, err := call(retry.WithWaitLimit(t.Context(), 0), throttled, throttled, throttled, succeed); err != nil || time.Since(start) > time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestACallUnderAnEndedContextIsInterrupted(t *testing.T) {
	cause := errors.New("out of time")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if requests, err := call(ctx, succeed); len(requests) != 0 || !retry.WasInterrupted(err) || !errors.Is(err, cause) {
		t.Errorf("got %v in %d requests", err, len(requests))
	}
}
