package awssim_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

const visibility = 16 * time.Minute

// consume makes a queue for a function that reports each message that it does not take as a failure.
func consume(c *awssim.Cloud, f awssim.Function, take func(context.Context, aws.Config, events.SQSMessage) bool) (url string) {
	f.Name, f.New = "f", func(cfg aws.Config) awssim.Handler {
		return awssim.HandlerFunc(func(ctx context.Context, payload []byte) ([]byte, error) {
			var batch events.SQSEvent
			var report events.SQSEventResponse
			if err := json.Unmarshal(payload, &batch); err != nil {
				return nil, err
			}
			for _, m := range batch.Records {
				if !take(ctx, cfg, m) {
					report.BatchItemFailures = append(report.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: m.MessageId})
				}
			}
			return json.Marshal(report)
		})
	}
	c.Lambda.Register(f)
	return c.SQS.CreateQueue(awssim.Queue{Name: "q", Function: "f", VisibilityTimeout: visibility, Retention: time.Hour})
}

func send(ctx context.Context, cfg aws.Config, url, body string, delay int32) string {
	return code(sqs.NewFromConfig(once(cfg)).SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &url, MessageBody: &body, DelaySeconds: delay}))
}

func TestMessagesComeInBatchesAfterTheirDelayAndFailuresComeBack(t *testing.T) {
	simulate(t, awssim.Behaviour{Latency: time.Microsecond}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		start, arrivals := time.Now(), make(chan string, 20)
		url := consume(c, awssim.Function{}, func(_ context.Context, _ aws.Config, m events.SQSMessage) bool {
			arrivals <- m.Body + " " + time.Since(start).Round(time.Minute).String()
			return m.Body == "good" || m.Attributes["ApproximateReceiveCount"] == "2"
		})
		same(t, send(t.Context(), cfg, url, "bad", 901)+" "+send(t.Context(), cfg, url+"x", "bad", 0), "InvalidParameterValue AWS.SimpleQueueService.NonExistentQueue")
		same(t, send(t.Context(), cfg, url, "bad", 900), "ok")
		for range 11 {
			same(t, send(t.Context(), cfg, url, "good", 900), "ok")
		}
		same(t, c.Lambda.WaitIdle(t.Context()), nil)
		close(arrivals)
		seen := map[string]int{}
		for arrival := range arrivals {
			seen[arrival]++
		}
		same(t, []any{seen, len(c.Lambda.Invocations())}, "[map[bad 15m0s:1 bad 31m0s:1 good 15m0s:11] 3]")
	})
}

func TestMessagesMayBeLostOrRepeated(t *testing.T) {
	for want, b := range map[int]awssim.Behaviour{0: {LostMessages: 1}, 2: {RepeatedMessages: 1}} {
		simulate(t, b, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			got := make(chan bool, 2)
			url := consume(c, awssim.Function{}, func(context.Context, aws.Config, events.SQSMessage) bool { got <- true; return true })
			same(t, []any{send(t.Context(), cfg, url, "m", 1), c.Lambda.WaitIdle(t.Context()), len(got)}, []any{"ok", nil, want})
		})
	}
}

func TestAThrottledBatchIsTriedAgain(t *testing.T) {
	for wait, want := range map[bool]time.Duration{false: 2 * time.Minute, true: visibility + time.Minute} {
		simulate(t, awssim.Behaviour{ThrottledBatchesWait: wait}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			start := time.Now()
			url := consume(c, awssim.Function{Concurrency: 1}, func(context.Context, aws.Config, events.SQSMessage) bool { time.Sleep(time.Minute); return true })
			same(t, send(t.Context(), cfg, url, "a", 0)+send(t.Context(), cfg, url, "b", 1), "okok")
			same(t, c.Lambda.WaitIdle(t.Context()), nil)
			same(t, []time.Duration{time.Since(start).Round(time.Minute), c.Lambda.Billed()}, []time.Duration{want, 2 * time.Minute})
		})
	}
}

func TestLoopDetectionSeesThroughAQueue(t *testing.T) {
	for setting, want := range map[string]int{"Terminate": 16, "Allow": 30} {
		simulate(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			var url string
			runs := 0
			url = consume(c, awssim.Function{RecursiveLoop: setting}, func(ctx context.Context, cfg aws.Config, _ events.SQSMessage) bool {
				runs++
				return runs == 30 || send(ctx, cfg, url, "again", 1) == "ok"
			})
			same(t, []any{send(t.Context(), cfg, url, "m", 0), c.Lambda.WaitIdle(t.Context())}, "[ok <nil>]")
			same(t, runs, want)
		})
	}
}

func TestTheMappingNeedsTheRolesPermissions(t *testing.T) {
	// Without DeleteMessage, a message comes back until it expires.
	for actions, want := range map[string]string{`"sqs:Send*"`: "[]", `["sqs:Get*","sqs:Receive*"]`: "[AccessDenied AccessDenied AccessDenied AccessDenied]"} {
		simulate(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			same(t, c.Enforce([]byte(`{"Statement":{"Effect":"Allow","Action":`+actions+`,"Resource":"arn:aws:sqs:us-east-1:123456789012:q"}}`)), nil)
			var url string
			var sends []string
			url = consume(c, awssim.Function{}, func(ctx context.Context, cfg aws.Config, _ events.SQSMessage) bool {
				sends = append(sends, send(ctx, cfg, url, "m", 0))
				return true
			})
			same(t, []any{send(t.Context(), cfg, url, "m", 0), c.Lambda.WaitIdle(t.Context())}, "[ok <nil>]")
			same(t, sends, want)
		})
	}
}
