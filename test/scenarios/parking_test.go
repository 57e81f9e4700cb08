package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

const slowProvisioning = 5 * time.Minute

var provisionsSlowly = where(func(b *awssim.Behaviour) { b.ProvisionTime, b.SSOConflicts = slowProvisioning, true })

// parked fails the test unless an event waited in the queue, and no invocation waited long.
func (s *story) parked() {
	s.t.Helper()
	if len(s.Cloud.SQS.Messages()) == 0 {
		s.t.Error("no event was parked")
	}
	for _, invocation := range s.Cloud.Lambda.Invocations() {
		if took := invocation.End.Sub(invocation.Start); took > 30*time.Second {
			s.t.Errorf("%s ran for %s", invocation.Caller, took)
		}
	}
	s.noInvocationFailed()
}

func TestAnEventParksWhileItsSetIsProvisioned(t *testing.T) {
	tell(t, func(s *story) {
		s.answeredWithin(slowProvisioning+90*time.Second, s.deploy("app", resources{"Access": s.target.gets(sns)}))
		s.answeredWithin(slowProvisioning+90*time.Second, s.destroy("app"))
		s.parked()
		if n := s.provisionings(); n != 2 {
			s.t.Errorf("%d provisionings, want one for each event", n)
		}
	}, permissionSet, provisionsSlowly, everyURLStyle)
}

func TestEventsParkBehindAnothersProvisioning(t *testing.T) {
	tell(t, func(s *story) {
		s.together(
			func() { s.deploy("first", oneEach(s.target, sns, sqs)) },
			func() { time.Sleep(time.Minute); s.deploy("second", oneEach(s.target, s3, ec2, sns)) },
		)
		s.parked()
		if n := s.provisionings(); n > 3 {
			s.t.Errorf("%d provisionings, want 3 at most", n)
		}
	}, permissionSet, provisionsSlowly, either("one invocation at a time", func(s *setup) { s.Concurrency = 1 }))
}

func TestParkingOutlastsLambdasLimitOnChains(t *testing.T) {
	tell(t, func(s *story) {
		s.provisioningTakes(50 * time.Minute)
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.parked()
	}, permissionSet, eitherFunctionTimeout)
}

func TestAnyOneMessageMayBeLost(t *testing.T) {
	for lost := range int32(4) {
		t.Run(fmt.Sprint("message ", lost+1), func(t *testing.T) {
			tell(t, func(s *story) {
				var sent atomic.Int32
				s.intercept(func(call awssim.Call) awssim.Fault {
					if call.Operation == "SendMessage" {
						share := map[bool]float64{true: 1}[sent.Add(1) == lost+1]
						s.behaves(func(b *awssim.Behaviour) { b.LostMessages = share })
					}
					return awssim.Fault{}
				})
				s.deploy("app", resources{"Access": s.target.gets(sns)})
				s.destroy("app")
				if sent.Load() <= lost {
					s.t.Error("no message was lost, so the story shows nothing")
				}
			}, permissionSet, provisionsSlowly)
		})
	}
}

func TestTimersThatWereStoredAndNeverSentAreSetAgainAfterAHandOver(t *testing.T) {
	tell(t, func(s *story) {
		// The first invocation dies. Its retry has long to wait, and its time ends during the write that stores the timers.
		var died, delayed, paused atomic.Bool
		s.intercept(func(call awssim.Call) awssim.Fault {
			switch {
			case call.Operation == "DescribePermissionSetProvisioningStatus" && !died.Swap(true):
				return awssim.Fault{KillBefore: true}
			case call.Operation == "TransactGetItems" && !delayed.Swap(true):
				return awssim.Fault{PauseBefore: 19 * time.Second}
			case call.Operation == "PutItem" && strings.Contains(call.Resource, "owner#") && delayed.Load() && !paused.Swap(true):
				return awssim.Fault{PauseAfter: time.Second, LoseReply: true}
			}
			return awssim.Fault{}
		})
		s.deploy("app", resources{"Access": s.target.gets(sns)})
	}, permissionSet, provisionsSlowly, variants{functionTimeout(30 * time.Second)})
}

func TestRepeatedMessagesDoNotMultiply(t *testing.T) {
	const most = 200
	tell(t, func(s *story) {
		var sent atomic.Int32
		s.intercept(func(call awssim.Call) awssim.Fault {
			if call.Operation == "SendMessage" && sent.Add(1) == most {
				s.t.Errorf("%d messages for two events", most)
				s.behaves(func(b *awssim.Behaviour) { b.RepeatedMessages = 0 })
			}
			return awssim.Fault{}
		})
		s.changesAre([]string{added(sns), removed(sns)}, func() {
			s.operate(func() { // The Delete does not wait for the Create's last repeats.
				s.deploy("app", resources{"Access": s.target.gets(sns)})
				s.destroy("app")
			})
		})
		s.parked()
	}, permissionSet, provisionsSlowly, where(func(b *awssim.Behaviour) { b.RepeatedMessages = 1 }),
		either("repeats come late", func(s *setup) { s.Cloud.Behaviour.DuplicateDelay = 10 * time.Minute }))
}

func TestAnEventWhoseFirstInvocationDiedUnrecordedIsAnsweredInTime(t *testing.T) {
	tell(t, func(s *story) {
		s.operate(func() {
			s.behaves(func(b *awssim.Behaviour) { b.StuckProvisionings = 1 })
			var died atomic.Bool
			s.intercept(func(call awssim.Call) awssim.Fault {
				return awssim.Fault{KillBefore: call.Operation == "PutItem" && !died.Swap(true)}
			})
			result := s.try("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", "900")}, stacksim.Options{DisableRollback: true})
			s.firstFailure(result, "Not finished within ServiceTimeout")
			s.behaves(func(b *awssim.Behaviour) { b.StuckProvisionings = 0 })
			time.Sleep(2 * time.Hour)
			s.destroy("app")
		})
	}, permissionSet)
}

func TestAParkedEventIsAnsweredInTime(t *testing.T) {
	for _, timeout := range []string{"60", "600", "3600"} {
		t.Run(timeout, func(t *testing.T) {
			tell(t, func(s *story) {
				s.operate(func() {
					s.behaves(func(b *awssim.Behaviour) { b.StuckProvisionings = 1 })
					result := s.try("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", timeout)}, stacksim.Options{DisableRollback: true})
					s.firstFailure(result, "rovision")
					s.behaves(func(b *awssim.Behaviour) { b.StuckProvisionings = 0 })
					time.Sleep(2 * time.Hour)
					s.destroy("app")
				})
				s.has(s.target)
			}, permissionSet)
		})
	}
}

func TestWithoutAQueueAnEventWaitsInItsInvocation(t *testing.T) {
	tell(t, func(s *story) {
		if s.is("deleted") {
			s.Cloud.SQS.DeleteQueue(s.QueueURL)
		} else {
			s.Setenv("POLICYLATCH_QUEUE", "")
		}
		s.answeredWithin(slowProvisioning+time.Minute, s.deploy("app", oneEach(s.target, sns)))
		s.destroy("app")
		if n := s.callsMade("SendMessage"); n > 0 != s.is("deleted") {
			s.t.Errorf("SendMessage was called %d times", n)
		}
	}, permissionSet, provisionsSlowly, cases("not given", "deleted"))
}

func TestAWokenCreateThatCannotReachTheTableIsNotTakenForUnrecorded(t *testing.T) {
	tell(t, func(s *story) {
		s.provisioningTakes(2 * time.Minute)
		away := time.Now().Add(30 * time.Second)
		s.strike(always, func(call awssim.Call) bool { return calls("dynamodb")(call) && call.Time.After(away) },
			awssim.Fault{Code: "AccessDeniedException", Status: http.StatusBadRequest})
		s.operate(func() {
			s.says(s.try("app", resources{"Access": s.target.gets(sns)}).Status, "ROLLBACK_FAILED")
			s.intercept(nil)
			s.destroy("app")
		})
		s.has(s.target)
	}, permissionSet)
}

func TestAParkedEventOutlastsMinutesInWhichTheFunctionCannotInvokeItself(t *testing.T) {
	tell(t, func(s *story) {
		s.provisioningTakes(time.Minute)
		mended := time.Now().Add(4 * time.Minute)
		refusal := awssim.Fault{Code: "TooManyRequestsException", Status: http.StatusTooManyRequests}
		s.strike(always, func(call awssim.Call) bool {
			return calls("Invoke")(call) && call.Function != "" && call.Time.Before(mended)
		}, refusal)
		s.answeredWithin(5*time.Minute, s.deploy("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 900)}))
	}, permissionSet, variants{functionTimeout(30 * time.Second)})
}

func TestAnEventThatIsWokenTooLateSaysSo(t *testing.T) {
	tell(t, func(s *story) {
		s.provisioningTakes(time.Minute)
		s.goesUnheard()
		s.strike(2, func(call awssim.Call) bool { return calls("Invoke")(call) && call.Function != "" }, awssim.Fault{KillBefore: true})
		s.operate(func() {
			result := s.try("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 900)}, stacksim.Options{DisableRollback: true})
			time.Sleep(5 * time.Minute)
			s.firstFailure(result, "within ServiceTimeout (900 s)", "reached the function only after", "SQS did not wake it")
			s.destroy("app")
		})
	}, permissionSet)
}

func TestAnEventThatCanNeverBeWokenIsNotParkedForEver(t *testing.T) {
	tell(t, func(s *story) {
		s.provisioningTakes(time.Minute)
		s.goesUnheard()
		denial := awssim.Fault{Code: "AccessDeniedException", Status: http.StatusForbidden}
		s.strike(always, func(call awssim.Call) bool { return calls("Invoke")(call) && call.Function != "" }, denial)
		s.operate(func() {
			s.try("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 300)}, stacksim.Options{DisableRollback: true})
			time.Sleep(time.Minute)
			s.callsAtMost(map[string]int{"SendMessage": 0}, func() { time.Sleep(10 * time.Minute) })
			s.intercept(nil)
			s.destroy("app")
		})
	}, permissionSet)
}
