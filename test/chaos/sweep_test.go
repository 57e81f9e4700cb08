package chaos

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// longestBlock is how long a dead holder may hold up another stack.
const longestBlock = 20 * time.Second

// slowProvisioning is long enough for an event to park.
const slowProvisioning = 20 * time.Second

// crash is where an invocation dies. The zero value is nowhere.
type crash struct {
	// call counts the flow's calls from 1.
	call  int64
	after bool
	// contested has another stack deploy to the target at that moment, and so finish
	// the dead holder's work. Otherwise that is left to Lambda's retry.
	contested bool
}

func TestCrashSweep(t *testing.T) {
	collectLess(t)
	var crashes atomic.Int64
	t.Cleanup(func() { fmt.Printf("simulated: %d crashes in %d flows\n", crashes.Load(), len(flows)) })
	for _, f := range flows {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			calls, step := f.play(t, crash{}), int64(1)
			if testing.Short() {
				step = 9
			}
			for call := step; call <= calls && !t.Failed(); call += step {
				// To others, a death after one call looks like a death before the next, so each state meets both recoveries.
				for _, c := range []crash{{call: call}, {call: call, after: true, contested: true}} {
					if made := f.play(t, c); made < call {
						t.Errorf("%+v never struck: the flow made only %d calls", c, made)
					}
					crashes.Add(1)
				}
			}
		})
	}
}

// play runs the flow with one crash, and returns how many calls it made.
func (f flow) play(t *testing.T, c crash) int64 {
	var (
		calls   atomic.Int64
		outcome Outcome
	)
	synctest.Test(t, func(*testing.T) {
		habits := awssim.Behaviour{PolicyQuota: f.quota, SSOConflicts: true, ProvisionTime: 500 * time.Millisecond}
		s := newSimulation(world.Options{Seed: 1, Queue: f.parks, Cloud: awssim.Options{Behaviour: habits}})
		target := f.prepare(s)
		longestWait := longestBlock
		if f.parks {
			s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ProvisionTime = slowProvisioning })
			longestWait += slowProvisioning
		}
		var bystander sync.WaitGroup
		s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			if calls.Add(1) != c.call {
				return awssim.Fault{}
			}
			s.trace.note("fault  %s dies in %s:%s %+v", call.Caller, call.Service, call.Operation, c)
			if c.contested {
				bystander.Go(func() { contest(s, target, longestWait) })
			}
			return awssim.Fault{KillBefore: !c.after, KillAfter: c.after}
		})
		if status, want := f.act(s, target); status != want {
			s.model.Report("wrong status", "the stack is in %s, not %s", status, want)
		}
		bystander.Wait()
		if f.parks && c.call == 0 && len(s.world.Cloud.SQS.Messages()) == 0 {
			s.model.Report("not parked", "the flow sent no message")
		}
		s.settle()
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { *b = habits })
		s.rest()
		s.world.Cloud.Intercept(nil)

		want := slices.Sorted(slices.Values(append([]string{bystanderPolicy}, f.want.Policies...)))
		if got := s.account.grants(target); got.Boundary != f.want.Boundary || !slices.Equal(got.Policies, want) {
			s.model.Report("wrong end state", "%s has %v, not %v", target, got, awssim.Grants{Policies: want, Boundary: f.want.Boundary})
		}
		// What the ledger has got wrong shows only when the claims go.
		s.deleteForGood("main")
		s.deleteForGood("twin")
		s.rest()
		outcome = s.finish()
	})
	if len(outcome.Violations) > 0 {
		t.Errorf("%+v: %s\n%s", c, outcome.Violations[0], ending(outcome.Story()))
	}
	return calls.Load()
}

// contest deploys the bystander's stack again, which needs the target's lock.
func contest(s *simulation, target model.Target, longestWait time.Duration) {
	died := time.Now()
	result := s.deploy("bystander", declaring(list(bystanderPolicy), target, 1), stacksim.Options{})
	if !result.OK() {
		s.model.Report("bystander failed", "%s", result.Reason)
		return
	}
	// The wait ends when somebody works on the target again.
	calls := s.world.Cloud.Calls()
	next := slices.IndexFunc(calls, func(call awssim.Call) bool {
		return call.Time.After(died) && (call.Service == "iam" || call.Service == "sso")
	})
	if waited := calls[next].Time.Sub(died); waited > longestWait {
		s.model.Report("blocked", "another stack waited for %s after the holder died", waited)
	}
}
