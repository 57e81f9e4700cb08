package orgchaos

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos"
	"github.com/policylatch/policylatch/test/orgchaos/model"
)

var every = flag.Int64("every", 5, "TestCrashSweep crashes at each call whose number is a multiple of this")

// flow is some work to be crashed in, and what must exist after it.
type flow struct {
	name         string
	prepare, act func(*simulation)
	want         [][2]string
}

var flows = []flow{
	{
		name: "create", want: [][2]string{{sre, one}, {devs, one}},
		prepare: func(s *simulation) { s.assignByHand(devs, one) },
		act:     func(s *simulation) { s.create("main", s.rule(prod, sre, devs)) },
	},
	{
		name: "delete", want: [][2]string{{devs, one}, {sre, closable[1]}},
		prepare: func(s *simulation) {
			s.place(closable[1], prod)
			s.assignByHand(devs, one)
			s.create("main", s.rule(prod, sre))
			s.close(closable[1])
		},
		act: func(s *simulation) { s.remove("main") },
	},
	{
		name: "exclusive create and its rollback", want: [][2]string{{vendor, one}},
		prepare: func(s *simulation) { s.assignByHand(vendor, one) },
		act: func(s *simulation) {
			s.expect(s.deploy("main", template{exclusive(s.rule(prod, sre))}, stacksim.Options{FailAtEnd: true}), "ROLLBACK_COMPLETE")
		},
	},
	{
		name: "pass", want: [][2]string{{devs, one}, {devs, two}},
		prepare: func(s *simulation) {
			s.create("main", s.rule(prod, sre), resource{id: "Other", Declaration: s.rule(dev, devs).Declaration})
			s.place(one, dev)
			time.Sleep(chaos.QuietTime)
		},
		act: (*simulation).pass,
	},
}

// shortestFlow is fewer calls than any flow makes.
const shortestFlow = 15

// crash is where an invocation dies.
type crash struct {
	// call counts the flow's calls from 1.
	call  int64
	after bool
}

// After a death before a call, the work is left to Lambda's retry. After one that follows a call, two more
// stacks want the set at once: one for a policy, and one for the same assignment, which it then rolls back.
func TestCrashSweep(t *testing.T) {
	var crashes atomic.Int64
	t.Cleanup(func() { fmt.Printf("simulated: %d crashes in %d flows\n", crashes.Load(), len(flows)) })
	for _, f := range flows {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			// Goroutines that wake at one instant have no order, so the flow's length varies
			// by a few calls. The sweep ends at the first crash that comes too late to strike.
			call := *every
			for ; !t.Failed() && f.play(t, crash{call, false}) >= call; call += *every {
				if crashes.Add(1); f.play(t, crash{call, true}) >= call {
					crashes.Add(1)
				}
			}
			if call < shortestFlow && !t.Failed() {
				t.Errorf("the flow ended before its call number %d", call)
			}
		})
	}
}

// play runs the flow with one crash, and returns how many calls it made.
func (f flow) play(t *testing.T, c crash) int64 {
	var calls atomic.Int64
	outcome := tell(t, chaos.Faults{Queue: true}, func(s *simulation) {
		f.prepare(s)
		s.Settle()
		var rivals sync.WaitGroup
		s.inject = func(call awssim.Call) awssim.Fault {
			if calls.Add(1) != c.call {
				return awssim.Fault{}
			}
			s.Note("fault  %s dies in %s:%s %+v", call.Caller, call.Service, call.Operation, c)
			if c.after && s.hasBegunToAssign() {
				rivals.Go(func() {
					s.create("policy", resource{id: "Policy", Declaration: model.Declaration{Kind: model.Policy, Targets: s.sets[:1], Items: []string{policyP}}})
				})
				rivals.Go(func() { s.deploy("rival", template{s.rule(prod, sre)}, stacksim.Options{FailAtEnd: true}) })
			}
			return awssim.Fault{KillBefore: !c.after, KillAfter: c.after}
		}
		s.storming.Store(true)
		f.act(s)
		s.Settle()
		rivals.Wait()
		s.Settle()
		s.storming.Store(false)
		s.has(f.want...)
	})
	if len(outcome.Violations) > 0 {
		t.Errorf("%+v: %s\n%s", c, outcome.Violations[0], story(outcome))
	}
	return calls.Load()
}

// hasBegunToAssign spares the rivals' cost while a death could leave them nothing to meet.
func (s *simulation) hasBegunToAssign() bool {
	return slices.ContainsFunc(s.Cloud.Calls(), func(call awssim.Call) bool {
		return time.Since(call.Time) < 10*time.Second && strings.Contains(call.Resource, "assignments#")
	})
}
