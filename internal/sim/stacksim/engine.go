// Package stacksim plays CloudFormation on a simulated cloud: create, update,
// cleanup, rollback and delete, from real templates. Under testing/synctest a
// seed repeats a run exactly. It expands nothing itself: cfntemplate.ExpandNested does that.
package stacksim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// Engine holds an account's stacks. Operations on different stacks may run at the same time.
type Engine struct {
	cloud  *awssim.Cloud
	config Config

	mu        sync.Mutex
	stacks    map[string]*stack // by name; a deleted one stays until its name is used again
	lives     map[string]int    // how many stacks have had each name
	exchanges []*Exchange
	prepared  int // hand-written events so far
}

// New returns an engine with no stacks.
func New(cloud *awssim.Cloud, config Config) *Engine {
	if !config.Hurry {
		config.PhaseGap = max(config.PhaseGap, time.Second)
	}
	config.StartSpread = cmp.Or(config.StartSpread, 50*time.Millisecond)
	config.NativeTime = cmp.Or(config.NativeTime, 100*time.Millisecond)
	return &Engine{
		cloud: cloud, config: config,
		stacks: map[string]*stack{}, lives: map[string]int{},
	}
}

// Deploy creates or updates a stack and returns when it has come to rest. An
// error means that the deploy was refused and nothing happened; a deploy that
// fails shows in the Result. A stack whose create was rolled back must be deleted first.
func (e *Engine) Deploy(name string, template *cfntemplate.Template, parameters map[string]string, options Options) (Result, error) {
	var d *definition
	return e.run(options, func() (s *stack, err error) {
		s = e.stacks[name]
		if s == nil || s.status == "DELETE_COMPLETE" && !s.busy {
			s = e.newStack(name, options.Nested)
		} else if err := s.mustBe("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "CREATE_FAILED", "UPDATE_FAILED"); err != nil {
			return nil, err
		}
		d, err = e.define(s, template, parameters)
		return s, err
	}, func(o *operation) { o.deploy(d) })
}

// Rollback continues a rollback that failed, or begins one that was disabled.
func (e *Engine) Rollback(name string, options Options) (Result, error) {
	return e.run(options, func() (*stack, error) {
		return e.stacks[name], e.stacks[name].mustBe("UPDATE_ROLLBACK_FAILED", "CREATE_FAILED", "UPDATE_FAILED")
	}, func(o *operation) {
		o.pause()
		o.rollBack(nil)
	})
}

// Delete deletes a stack. Deleting one that is already deleted does nothing.
func (e *Engine) Delete(name string, options Options) (Result, error) {
	return e.run(options, func() (*stack, error) {
		s := e.stacks[name]
		if err := s.mustBe(); err != nil {
			return nil, err
		}
		return s, e.checkExports(s, nil)
	}, func(o *operation) {
		if o.stack.status != "DELETE_COMPLETE" {
			o.tearDown()
		}
	})
}

// mustBe refuses a stack that is missing, busy or, if statuses are given, in none of them.
func (s *stack) mustBe(statuses ...string) error {
	switch {
	case s == nil:
		return errors.New("the stack does not exist")
	case s.busy:
		return fmt.Errorf("stack %s is busy with another operation", s.name)
	case len(statuses) > 0 && !slices.Contains(statuses, s.status):
		return fmt.Errorf("stack %s is in the state %s, which does not allow this", s.name, s.status)
	}
	return nil
}

func (e *Engine) newStack(name string, nested bool) *stack {
	e.lives[name]++
	s := &stack{
		name: name, id: e.stackID(name, e.lives[name]), resources: map[string]Resource{},
		unfinished: map[string]string{}, lastStatus: map[string]string{}, nested: map[string]awssim.Stack{},
	}
	if nested {
		s.rootID = e.stackID(name+rootSuffix, e.lives[name])
	}
	return s
}

func (e *Engine) stackID(name string, life int) string {
	return e.stackARN(name, e.draw("stack", name, strconv.Itoa(life)))
}

func (e *Engine) stackARN(name string, id digest) string {
	return fmt.Sprintf("arn:%s:cloudformation:%s:%s:stack/%s/%s", e.cloud.Partition, e.cloud.Region, e.cloud.Account, name, id.uuid())
}

// run calls admit under the lock, and then plays the operation on the stack that it returns.
func (e *Engine) run(options Options, admit func() (*stack, error), play func(*operation)) (Result, error) {
	e.mu.Lock()
	s, err := admit()
	if err != nil {
		e.mu.Unlock()
		return Result{}, err
	}
	e.stacks[s.name] = s
	s.busy = true
	s.operations++
	o := &operation{Engine: e, stack: s, options: options, number: s.operations, struck: map[int]int{}, requests: map[string]int{}}
	o.result.Before = s.snapshot()
	e.mu.Unlock()

	play(o)

	e.mu.Lock()
	defer e.mu.Unlock()
	s.busy = false
	o.result.Status, o.result.After = s.status, s.snapshot()
	if s.rootID != "" {
		o.result.Status = s.rootStatus
	}
	slices.Sort(o.result.Notes)
	o.result.Notes = slices.Compact(o.result.Notes)
	return o.result, nil
}

// Stack returns the latest stack of a name as it is now, even during an operation or after its delete.
func (e *Engine) Stack(name string) (Stack, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.stacks[name]; s != nil {
		return s.snapshot(), true
	}
	return Stack{}, false
}

// Stacks returns the stacks that are not deleted, by name.
func (e *Engine) Stacks() []Stack {
	e.mu.Lock()
	defer e.mu.Unlock()
	var all []Stack
	for _, name := range slices.Sorted(maps.Keys(e.stacks)) {
		if s := e.stacks[name]; s.status != "DELETE_COMPLETE" {
			all = append(all, s.snapshot())
		}
	}
	return all
}
