package scenarios

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// heldUp makes the first event of a kind wait before the handler sees it, as in Lambda's queue.
func heldUp(action stacksim.Action, delay time.Duration) variants {
	return with(func(s *setup) {
		var held atomic.Bool
		s.NewHandler = func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
			return awssim.HandlerFunc(func(ctx context.Context, payload []byte) ([]byte, error) {
				var event stacksim.Event
				if json.Unmarshal(payload, &event) == nil && event.RequestType == action && !held.Swap(true) {
					time.Sleep(delay)
				}
				return handler.New(config, getenv, logs).Invoke(ctx, payload)
			})
		}
	})
}

// signedURLs leaves out unsigned URLs, whose events have no order but that of their arrival.
var signedURLs = everyURLStyle[:2]

// redeliverAll sends every event so far again, and waits for the answers.
func (s *story) redeliverAll() {
	s.t.Helper()
	for _, x := range s.Engine.Exchanges() {
		had := len(x.Answers())
		s.operate(func() { s.must(x.Redeliver()) })
		if answers := x.Answers(); len(answers) == had || answers[len(answers)-1].Status != answers[0].Status {
			s.t.Errorf("%s, delivered again, was not answered as before: %+v", title(x), answers)
		}
	}
}

func TestEveryEventIsDeliveredTwiceAtOnce(t *testing.T) {
	tell(t, func(s *story) {
		s.changesAre([]string{added(sns), added(sqs), removed(sns), removed(sqs)}, func() {
			s.deploy("app", resources{"Access": s.target.gets(sns)})
			s.deploy("app", resources{"Access": s.target.gets(sqs)})
			s.destroy("app")
		})
	}, bothServices, where(func(b *awssim.Behaviour) { b.Duplicates = 1 }), variants{
		{"in step", func(*setup) {}},
		{"moments apart", func(s *setup) { s.Cloud.Behaviour.DuplicateDelay = 200 * time.Millisecond }},
		{"seconds apart", func(s *setup) { s.Cloud.Behaviour.DuplicateDelay = 5 * time.Second }},
	})
}

func TestEventsAreDeliveredAgainLaterAndAfterTheDelete(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.deployFails("app", resources{"Access": s.target.gets(s3, missingPolicy)})
		s.deploy("app", resources{"Access": s.target.gets(sqs)})
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.changesNothing(s.redeliverAll)
		s.destroy("app")
		time.Sleep(time.Hour)
		s.Cloud.DynamoDB.ApplyTTL()
		s.changesNothing(s.redeliverAll)
	}, oneAtATime(bothServices, everyURLStyle[1:]))
}

func TestDeleteComesWhileCreateRuns(t *testing.T) {
	for _, operation := range []string{"dynamodb", "Attach", "s3"} {
		t.Run("paused at "+operation, func(t *testing.T) {
			tell(t, func(s *story) {
				s.strike(1, calls(operation), awssim.Fault{PauseBefore: 3 * time.Second})
				result := s.rolledBack(s.try("app", resources{"Access": s.target.gets(sns)}, stacksim.Options{CancelAfter: time.Second}))
				if create, remove := result.Exchanges[0], result.Exchanges[1]; remove.PhysicalID == create.Answers()[0].PhysicalID {
					s.t.Error("the Delete names our id, so the story shows nothing")
				}
				s.has(s.target)
			}, bothServices, everyURLStyle)
		})
	}
}

func TestDeleteComesBeforeCreateStarts(t *testing.T) {
	tell(t, func(s *story) {
		s.goesUnheard()
		s.changesNothing(func() {
			s.deployFails("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 60)}, "no response")
		})
	}, everyKind, signedURLs, heldUp(stacksim.Create, 5*time.Minute))
}

func TestOurAnswerToAnUpdateNeverArrives(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 60)})
		s.strike(1, calls("s3"), awssim.Fault{Status: http.StatusForbidden})
		s.goesUnheard()
		s.deployFails("app", resources{"Access": s.target.gets(sqs).with("ServiceTimeout", 60)}, "no response")
		s.has(s.target, sns)
		s.destroy("app")
	}, oneAtATime(everyKind, everyURLStyle[1:]))
}

func TestAnUpdateIsCancelledWhileWeWorkOnIt(t *testing.T) {
	for _, operation := range []string{"dynamodb", "Attach", "s3"} {
		t.Run("paused at "+operation, func(t *testing.T) {
			tell(t, func(s *story) {
				s.deploy("app", resources{"Access": s.target.gets(sns)})
				s.strike(1, calls(operation), awssim.Fault{PauseBefore: 3 * time.Second})
				s.rolledBack(s.try("app", resources{"Access": s.target.gets(sqs)}, stacksim.Options{CancelAfter: time.Second}))
				s.has(s.target, sns)
			}, bothServices, everyURLStyle)
		})
	}
}

func TestAnUpdateStartsOnlyAfterItsRollback(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.changesNothing(func() {
			s.rolledBack(s.try("app", resources{"Access": s.target.gets(sqs)}, stacksim.Options{CancelAfter: time.Minute}))
		})
		s.destroy("app")
	}, bothServices, signedURLs, heldUp(stacksim.Update, 5*time.Minute))
}

func TestAnotherResourcesFailureEndsTheDeploy(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.deployFails("app", resources{"Access": s.target.gets(sqs), "Added": s.target.gets(s3), "Broken": s.target.gets()}, "PolicyArn")
		s.has(s.target, sns)
	}, bothServices, eitherCancelInFlight, everyRollback, where(func(b *awssim.Behaviour) { b.Latency = 400 * time.Millisecond }))
}

func TestTheResponseURLFailsForAWhile(t *testing.T) {
	for name, fault := range map[string]awssim.Fault{
		"500": {Status: 500}, "503": {Status: 503}, "reset": {Reset: true}, "hang": {Hang: true}, "reply lost": {LoseReply: true},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.strike(12, calls("s3"), fault)
				s.changesAre([]string{added(sns)}, func() { s.deploy("app", resources{"Access": s.target.gets(sns)}) })
				s.counted("Unanswered", 0)
			}, eitherFunctionTimeout)
		})
	}
}

func TestTheResponseURLGives403(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(1, calls("s3"), awssim.Fault{Status: http.StatusForbidden})
		s.goesUnheard()
		s.deployFails("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 60)}, "no response")
		s.says(s.Logs(), "status 403")
		s.counted("Unanswered", 1)
		s.has(s.target)
	}, everyURLStyle)
}

// counted fails the test unless a metric's values add up to want.
func (s *story) counted(metric string, want int) {
	s.t.Helper()
	if got := s.metric(metric); got != want {
		s.t.Errorf("the metric %s is %d, want %d", metric, got, want)
	}
}
