package scenarios

import (
	"flag"
	"fmt"
	"hash/crc32"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

var showCalls = flag.Bool("calls", false, "log every AWS call of each story")

// Stories make much short-lived garbage, and keep little.
func init() { debug.SetGCPercent(1000) }

// setup is the world that a story starts in.
type setup struct {
	world.Options
	// Provider holds template.yaml's parameters, from which come both the
	// function's environment and its role's policy.
	Provider map[string]string
	// Kind is the kind of story.target.
	Kind awssim.Kind
	// report, if set, takes the failed checks in place of the test.
	report func(string)
}

// story is one run of a scenario.
type story struct {
	*world.World
	t *testing.T
	// target is named "app", and was made by hand before the story began.
	target target
	setup  setup

	mu        sync.Mutex
	history   history
	excused   excuses
	running   int // operations in progress
	before    map[string][]declaration
	announced map[string]stacksim.Resource // by stack and logical id
	checked   int                          // exchanges whose answers have been checked
}

// tell runs a story once for each combination of the variants; with -short, for
// one that its name picks.
func tell(t *testing.T, tale func(*story), dimensions ...variants) {
	t.Helper()
	var vary func(t *testing.T, edits []func(*setup), rest []variants)
	vary = func(t *testing.T, edits []func(*setup), rest []variants) {
		if len(rest) == 0 {
			synctest.Test(t, func(t *testing.T) { play(t, tale, edits) })
			return
		}
		chosen := rest[0]
		if testing.Short() {
			pick := int(crc32.ChecksumIEEE([]byte(t.Name()))>>1) % len(chosen)
			chosen = chosen[pick : pick+1]
		}
		for _, v := range chosen {
			next := func(t *testing.T) { vary(t, append(edits[:len(edits):len(edits)], v.edit), rest[1:]) }
			if v.name == "" {
				next(t)
			} else {
				t.Run(v.name, next)
			}
		}
	}
	vary(t, nil, dimensions)
}

func play(t *testing.T, tale func(*story), edits []func(*setup)) {
	s := &story{t: t, history: newHistory(), announced: map[string]stacksim.Resource{}}
	s.setup = setup{Options: world.Options{Seed: 1}, Kind: awssim.Role, Provider: map[string]string{
		"AllowedPolicies": "*", "AllowedBoundaries": "*", "AllowedRemovals": "*",
	}}
	for _, edit := range edits {
		edit(&s.setup)
	}
	rolePolicy := s.setup.install(t)
	s.setup.Stacks.BeforeChange, s.setup.Stacks.OnEvent = s.announce, s.checkSuccess
	s.World = world.New(s.setup.Options)
	defer s.end()
	s.must(s.Cloud.Enforce(rolePolicy))
	s.Cloud.Observe(s.observe)
	s.target = s.create(s.setup.Kind, "app")
	time.Sleep(time.Minute) // Until every read shows the target.
	tale(s)
	s.check()
	s.checkSecrets()
}

func (s *story) end() {
	s.Close()
	if *showCalls {
		for _, call := range s.Cloud.Calls() {
			s.t.Log(call)
		}
	}
	if s.t.Failed() {
		lines := strings.Split(s.Logs(), "\n")
		s.t.Logf("the end of the function's log:\n%s", strings.Join(lines[max(0, len(lines)-40):], "\n"))
	}
}

// operate runs something that changes stacks, and then the checks. Where
// operations overlap, the checks wait for the last.
func (s *story) operate(operation func()) {
	s.t.Helper()
	s.mu.Lock()
	if s.running++; s.running == 1 {
		s.before = s.declarations()
	}
	s.mu.Unlock()
	operation()
	s.mu.Lock()
	s.running--
	last := s.running == 0
	s.mu.Unlock()
	if last {
		s.check()
	}
}

// together runs the parts at the same time, and checks when all have ended.
func (s *story) together(parts ...func()) {
	s.t.Helper()
	s.operate(func() {
		var all sync.WaitGroup
		for _, part := range parts {
			all.Go(part)
		}
		all.Wait()
	})
}

// attempt runs an operation of the stack engine, whatever becomes of it.
func (s *story) attempt(operation func() (stacksim.Result, error)) (result stacksim.Result) {
	s.t.Helper()
	s.operate(func() {
		var err error
		result, err = operation()
		s.must(err)
	})
	return result
}

// try deploys a stack, whatever becomes of it.
func (s *story) try(stack string, template source, options ...stacksim.Options) stacksim.Result {
	s.t.Helper()
	return s.attempt(func() (stacksim.Result, error) {
		return s.Deploy(stack, template.text(), nil, append(options, stacksim.Options{})[0])
	})
}

// deploy deploys a stack, which must succeed in every step, cleanup included.
func (s *story) deploy(stack string, template source, options ...stacksim.Options) stacksim.Result {
	s.t.Helper()
	return s.succeeded(s.try(stack, template, options...))
}

// destroy deletes a stack, which must succeed.
func (s *story) destroy(stack string) stacksim.Result {
	s.t.Helper()
	return s.succeeded(s.attempt(func() (stacksim.Result, error) { return s.Delete(stack) }))
}

// deployFails deploys a stack, which must fail for a reason that holds all the
// words, and then roll back cleanly.
func (s *story) deployFails(stack string, template source, words ...string) stacksim.Result {
	s.t.Helper()
	result := s.rolledBack(s.try(stack, template))
	s.says(result.Reason, words...)
	return result
}

// deployAndRollBack deploys a stack whose resources all succeed, and which then rolls back cleanly.
func (s *story) deployAndRollBack(stack string, template source) stacksim.Result {
	s.t.Helper()
	result := s.rolledBack(s.try(stack, template, stacksim.Options{FailAtEnd: true}))
	s.noResourceFailed(result)
	return result
}

func (s *story) succeeded(result stacksim.Result) stacksim.Result {
	s.t.Helper()
	if !result.OK() {
		s.t.Fatalf("the stack is %s:\n%s", result.Status, result)
	}
	s.noResourceFailed(result)
	return result
}

func (s *story) noResourceFailed(result stacksim.Result) {
	s.t.Helper()
	for _, event := range result.Events {
		if strings.HasPrefix(event.Type, "Custom::") && strings.HasSuffix(event.Status, "_FAILED") || event.Status == "DELETE_FAILED" {
			s.t.Fatalf("%s failed:\n%s", event.LogicalID, result)
		}
	}
}

func (s *story) rolledBack(result stacksim.Result) stacksim.Result {
	s.t.Helper()
	if !strings.HasSuffix(result.Status, "ROLLBACK_COMPLETE") || strings.Contains(result.String(), "DELETE_FAILED") {
		s.t.Fatalf("want a clean rollback; the stack is %s:\n%s", result.Status, result)
	}
	return result
}

func (s *story) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// errorf reports a failed check.
func (s *story) errorf(format string, args ...any) {
	s.t.Helper()
	if s.setup.report != nil {
		s.setup.report(fmt.Sprintf(format, args...))
		return
	}
	s.t.Errorf(format, args...)
}
