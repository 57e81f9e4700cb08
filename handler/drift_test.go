package handler_test

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

const driftPolicy = "arn:aws:iam::aws:policy/ReadOnlyAccess"

// scheduled deploys one attachment, lets spoil act, and fires the schedule. It
// returns what was logged from then on, and the first invocation's error.
func scheduled(t *testing.T, spoil func(*world.World) error) (log string, failure error) {
	synctest.Test(t, func(t *testing.T) {
		w := world.New(world.Options{Timeout: time.Minute})
		defer w.Close()
		result, err := w.Deploy("app", `
Resources:
  Role: {Type: AWS::IAM::Role, Properties: {RoleName: app}}
  Read: {Type: Custom::RolePolicyAttachment, Properties: {ServiceToken: x, RoleName: !Ref Role, PolicyArn: "`+driftPolicy+`"}}
`, nil, stacksim.Options{})
		if err != nil || !result.OK() {
			t.Fatalf("%v\n%s", err, result)
		}
		time.Sleep(time.Hour)
		logged, calls, invocations := len(w.Logs()), len(w.Cloud.Calls()), len(w.Cloud.Lambda.Invocations())
		for _, err := range []error{spoil(w), w.Cloud.Lambda.Invoke(world.Function, []byte(`{"policylatch":"drift"}`)), w.Settle(t.Context())} {
			if err != nil {
				t.Fatal(err)
			}
		}
		reading := regexp.MustCompile(`^(Get|List|Describe|Scan|TransactGet)`)
		for _, call := range w.Cloud.Calls()[calls:] {
			if !reading.MatchString(call.Operation) {
				t.Errorf("the schedule made a change: %s", call)
			}
		}
		log, failure = w.Logs()[logged:], w.Cloud.Lambda.Invocations()[invocations].Err
	})
	return log, failure
}

func TestScheduleCountsZeroWhenNothingHasDrifted(t *testing.T) {
	log, err := scheduled(t, func(*world.World) error { return nil })
	if err != nil || !strings.Contains(log, `"Drift":[0],"ProvisioningOwed":[0]`) {
		t.Errorf("%v\n%s", err, log)
	}
}

func TestScheduleLogsAndCountsDrift(t *testing.T) {
	log, err := scheduled(t, func(w *world.World) error { return w.Cloud.IAM.Detach("person", awssim.Role, "app", driftPolicy) })
	if err != nil || !strings.Contains(log, `"Drift":[1]`) || !strings.Contains(log, `"kind":"missing","target":"role/app","policy":"`+driftPolicy) {
		t.Errorf("%v\n%s", err, log)
	}
}

func TestScheduleFailsAnUnfinishedScanAndRaisesTheAlarm(t *testing.T) {
	for name, spoil := range map[string]func(*world.World){
		"no table":      func(w *world.World) { w.Cloud.DynamoDB.DeleteTable(world.Table) },
		"misconfigured": func(w *world.World) { w.Setenv("POLICYLATCH_TABLE", "") },
		"out of time":   func(w *world.World) { w.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.Throttle = 1 }) },
	} {
		t.Run(name, func(t *testing.T) {
			log, err := scheduled(t, func(w *world.World) error { spoil(w); return nil })
			if err == nil || !strings.Contains(err.Error(), "drift scan unfinished") ||
				strings.Contains(log, `"Drift":[0]`) || !strings.Contains(log, `"Drift":[1]`) {
				t.Errorf("%v\n%s", err, log)
			}
			if strings.Contains(log, `"Unanswered":`) {
				t.Errorf("no stack waits for the schedule, yet it was counted as unanswered:\n%s", log)
			}
		})
	}
}

func TestScheduleRaisesTheAlarmForALostTable(t *testing.T) {
	log, err := scheduled(t, func(w *world.World) error {
		w.Cloud.DynamoDB.DeleteTable(world.Table)
		w.Cloud.DynamoDB.CreateTable(world.Table)
		return nil
	})
	if err != nil || !strings.Contains(log, `"Drift":[1]`) || !strings.Contains(log, `"kind":"lost","target":"role/app"`) {
		t.Errorf("%v\n%s", err, log)
	}
}
