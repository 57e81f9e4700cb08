package scenarios

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

func (s *story) provisioningTakes(d time.Duration) {
	s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ProvisionTime = d })
}

// noInvocationFailed fails the test if Lambda had to stop the function, or saw it fail.
func (s *story) noInvocationFailed() {
	s.t.Helper()
	for _, invocation := range s.Cloud.Lambda.Invocations() {
		if invocation.Err != nil {
			s.t.Errorf("%s: %v", invocation.Caller, invocation.Err)
		}
	}
}

func TestAProvisioningOutlastsOneInvocation(t *testing.T) {
	tell(t, func(s *story) {
		s.provisioningTakes(s.setup.Timeout * 3 / 2)
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.says(s.Logs(), "handed over")
		s.noInvocationFailed()
		if set, _ := s.Cloud.SSO.Get(s.target.name); set.Provisionings != 1 {
			s.t.Errorf("%d provisionings, want the one that the first invocation started", set.Provisionings)
		}
	}, permissionSet, eitherFunctionTimeout, withoutQueue)
}

// until matches calls only for the next while.
func until(d time.Duration, matches func(awssim.Call) bool) func(awssim.Call) bool {
	end := time.Now().Add(d)
	return func(call awssim.Call) bool { return call.Time.Before(end) && matches(call) }
}

var throttled = awssim.Fault{Code: "ThrottlingException", Status: http.StatusBadRequest}

func TestThrottlingOutlastsOneInvocation(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(always, until(s.setup.Timeout*11/10, calls("Attach")), throttled)
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.says(s.Logs(), "handed over")
		s.noInvocationFailed()
	}, eitherFunctionTimeout, withoutQueue)
}

func TestAProcessIsFrozenUntilItsLastSeconds(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(1, calls("Attach"), awssim.Fault{PauseBefore: 25 * time.Second})
		defer time.Sleep(time.Minute) // For the work that was left behind to end.
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.has(s.target, sns)
	}, eitherFunctionTimeout[:1])
}

func TestTheWorkOutlastsServiceTimeout(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(always, calls("Attach"), throttled)
		s.deployFails("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 120)}, "ServiceTimeout", s.target.name, "waiting for", "Throttling")
		s.noInvocationFailed()
	}, bothServices, eitherFunctionTimeout, eitherTimeoutPlace)
}

func TestAProvisioningOutlastsServiceTimeout(t *testing.T) {
	tell(t, func(s *story) {
		s.provisioningTakes(150 * time.Second)
		s.intercept(func(call awssim.Call) awssim.Fault {
			if calls("DescribePermissionSetProvisioningStatus")(call) {
				s.provisioningTakes(2 * time.Second) // Only the first is slow.
			}
			return awssim.Fault{}
		})
		s.deployFails("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 120)}, "ServiceTimeout", "waiting for provisioning")
		s.has(s.target)
	}, permissionSet, eitherFunctionTimeout, eitherTimeoutPlace)
}

func TestTheWorkOutlastsTheChainOfInvocations(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(always, calls("Attach"), throttled)
		s.deployFails("app", resources{"Access": s.target.gets(sns)}, "Raise the function's timeout", "waiting for")
		s.noInvocationFailed()
	}, eitherFunctionTimeout[:1], withoutQueue)
}

func TestLambdaGivesUpAndTheOnFailureFunctionAnswers(t *testing.T) {
	tell(t, func(s *story) {
		var first atomic.Value
		s.intercept(func(call awssim.Call) awssim.Fault {
			// Each attempt at the first event dies once the policy is attached.
			event, _, _ := strings.Cut(call.Caller, "#")
			first.CompareAndSwap(nil, event)
			return awssim.Fault{KillAfter: first.Load() == event && (calls("Attach")(call) || len(s.attached(s.target)) > 0)}
		})
		s.deployFails("app", resources{"Access": s.target.gets(sns)}, "Lambda gave up", "RetriesExhausted")
		s.has(s.target)
	}, everyKind, eitherFunctionTimeout)
}

func TestLambdaGivesUpOnAnUpdateAndOnADelete(t *testing.T) {
	tell(t, func(s *story) {
		mainFunction := func(call awssim.Call) bool { return call.Function == world.Function }
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.strike(3, mainFunction, awssim.Fault{KillBefore: true})
		s.deployFails("app", resources{"Access": s.target.gets(sqs)}, "Lambda gave up")
		s.strike(3, mainFunction, awssim.Fault{KillBefore: true})
		s.says(s.attempt(func() (stacksim.Result, error) { return s.Delete("app") }).Reason, "Lambda gave up")
		s.destroy("app")
		s.has(s.target)
	}, bothServices)
}

func TestAnEventGrowsTooOldInLambdasQueue(t *testing.T) {
	tell(t, func(s *story) {
		s.together(func() {
			s.deploy("slow", resources{"Access": s.target.gets(sqs).with("SettleSeconds", 120)})
		}, func() {
			time.Sleep(10 * time.Second)
			s.says(s.try("app", resources{"Access": s.target.gets(sns)}, stacksim.Options{DisableRollback: true}).Reason, "EventAgeExceeded")
		})
		s.destroy("app")
		s.has(s.target, sqs)
	}, with(func(s *setup) { s.Concurrency, s.MaxEventAge = 1, time.Minute }), withoutQueue)
}

// panicking panics in the goroutine that makes the nth request.
type panicking struct {
	next http.RoundTripper
	left *atomic.Int32
}

func (p panicking) RoundTrip(request *http.Request) (*http.Response, error) {
	if p.left.Add(-1) == 0 {
		panic("a fault in the function")
	}
	return p.next.RoundTrip(request)
}

func TestTheHandlerPanicsAtAnyOneCall(t *testing.T) {
	var left atomic.Int32
	var panics variants
	for _, kind := range bothServices {
		panics = append(panics, variant{kind.name, func(s *setup) {
			kind.edit(s)
			s.Cloud.Behaviour.ProvisionTime = 5 * time.Second // Long enough for the lease's own goroutine to call.
			s.NewHandler = func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
				config.HTTPClient = &http.Client{Transport: panicking{config.HTTPClient.(*http.Client).Transport, &left}}
				return handler.New(config, getenv, logs)
			}
		}})
	}
	failures := 0
	atEveryCall(t, func(s *story, n int32) bool {
		left.Store(n)
		s.intercept(nil)
		// A name makes the function look it up, in goroutines of their own.
		if result := s.try("app", resources{"Access": s.target.gets(nameOf(sns), sqs)}); !result.OK() {
			failures++
			s.says(s.rolledBack(result).Reason, "policylatch", "log")
			s.says(s.Logs(), "a fault in the function")
			s.has(s.target)
		}
		return left.Load() <= 0
	}, panics)
	if failures == 0 {
		t.Error("no panic failed its resource")
	}
}
