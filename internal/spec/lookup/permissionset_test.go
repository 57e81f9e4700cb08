package lookup_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/props"
)

func (w *world) createSets(count int) (arns []string) {
	for i := range count {
		arn, err := w.SSO.CreatePermissionSet(fmt.Sprint("Set", i))
		w.must(nil, err)
		arns = append(arns, arn)
	}
	return arns
}

func (w *world) setNamed(name string) string {
	w.Helper()
	return w.spec(props.PermissionSetType, onSet(name)).Targets[0].Name
}

func TestAKnownSetCostsOneCall(t *testing.T) {
	simulate(t, awssim.Behaviour{PageSize: 2, ShortPages: true}, func(w *world) {
		arns := w.createSets(7)
		w.equal(map[string]string{"PermissionSetName": "Set3", "PermissionSetArn": arns[3], "InstanceArn": w.SSO.InstanceARN},
			w.spec(props.PermissionSetType, onSet("Set3")).Attributes)
		w.calls()
		w.equal(arns[6], w.setNamed("SET6"))
		w.equal(map[string]int{"GetItem": 1, "DescribePermissionSet": 1}, w.calls())
	})
}

func TestAGivenInstanceIsNotLookedUp(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		arns := w.createSets(1)
		p := onSet("Set0")
		p["InstanceArn"] = w.SSO.InstanceARN
		w.equal(arns[0], w.spec(props.PermissionSetType, p).Targets[0].Name)
		w.equal(0, w.calls()["ListInstances"])
	})
}

func TestFiftyEventsShareOneListing(t *testing.T) {
	simulate(t, awssim.Behaviour{SSORateLimit: true}, func(w *world) {
		var events sync.WaitGroup
		for i, arn := range w.createSets(50) {
			events.Go(func() {
				spec, err := w.resolve(w.Context(), fmt.Sprint("event", i), props.PermissionSetType, onSet(fmt.Sprint("Set", i)))
				if err != nil || spec.Targets[0].Name != arn {
					w.Errorf("Set%d: got %v, %v", i, spec.Targets, err)
				}
			})
		}
		events.Wait()
		answered := map[string]int{}
		for _, call := range w.Calls() {
			if call.Service == "sso" && call.Outcome == "ok" {
				answered[call.Operation]++
			}
		}
		w.equal(map[string]int{"ListInstances": 1, "ListPermissionSets": 1, "DescribePermissionSet": 100}, answered)
	})
}

func TestASetMadeAgainIsTheOnlyOneDescribed(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		w.createSets(30)
		old := w.setNamed("Set0")
		w.must(nil, w.SSO.DeletePermissionSet("person", old))
		again := w.createSets(1)[0]
		w.calls()
		w.equal(again, w.setNamed("Set0"))
		w.equal(3, w.calls()["DescribePermissionSet"]) // the old one, the new one, and its check
	})
}

func TestAListingThatIsCutShortKeepsItsProgress(t *testing.T) {
	for _, c := range []struct {
		fault awssim.Fault
		kept  int
	}{{awssim.Fault{Hang: true}, 40}, {awssim.Fault{KillBefore: true}, 25}} {
		simulate(t, awssim.Behaviour{}, func(w *world) {
			arns := w.createSets(60)
			var describes atomic.Int32
			w.Intercept(func(call awssim.Call) awssim.Fault {
				if call.Caller == "first" && call.Operation == "DescribePermissionSet" && describes.Add(1) > 40 {
					return c.fault
				}
				return awssim.Fault{}
			})
			ctx, cancel := context.WithTimeout(w.Context(), 3*time.Second)
			defer cancel()
			if _, err := w.resolve(ctx, "first", props.PermissionSetType, onSet("Set0")); err == nil {
				w.Fatal("the listing was not cut short")
			}
			synctest.Wait()
			w.calls()
			w.equal(arns[0], w.setNamed("set0")) // another letter case needs the whole index
			w.equal(60-c.kept+1, w.calls()["DescribePermissionSet"])
		})
	}
}

func TestANewSetIsAwaitedAndAMissingOneIsNamed(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		time.AfterFunc(18*time.Second, func() { _, _ = w.SSO.CreatePermissionSet("Late") })
		arn := w.setNamed("Late")
		late, _ := w.SSO.Get("Late")
		w.equal(late.ARN, arn)

		start := time.Now()
		w.refused(props.PermissionSetType, onSet("Never"), "PermissionSetName", "has no such permission set")
		w.equal(40*time.Second, time.Since(start).Truncate(time.Second))
	})
}
