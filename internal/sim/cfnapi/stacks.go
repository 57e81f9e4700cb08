package cfnapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

const (
	inReview = "REVIEW_IN_PROGRESS"
	deleted  = "DELETE_COMPLETE"
)

func (a *API) createStack(r request) (object, *operation, error) {
	name := r.Get("StackName")
	if err := a.mayCreate(name); err != nil {
		return nil, nil, err
	}
	if r.Has("OnFailure") && r.Has("DisableRollback") {
		return nil, nil, invalid("You cannot specify both DisableRollback and OnFailure.")
	}
	d, _, err := a.plan(name, r, definition{})
	if err != nil {
		return nil, nil, err
	}
	s := a.newStack(name)
	s.spend(r)
	return object{"StackId": s.id}, a.deploy(s, d, onFailure(r, r.Get("OnFailure"))), nil
}

func (a *API) mayCreate(name string) error {
	if !stackName.MatchString(name) {
		return invalid("1 validation error detected: Value '%s' at 'stackName' failed to satisfy constraint: Member must satisfy regular expression pattern: [a-zA-Z][-a-zA-Z0-9]*", name)
	}
	taken, _ := a.find(name)
	for _, s := range a.stacks {
		// A stack that the engine is about to begin is not in the registry yet.
		if _, shown := a.cloud.Stacks.Get(s.id); s.name == name && !shown && s.operation.underWay() {
			taken = s
		}
	}
	if taken != nil {
		return refuse("AlreadyExistsException", "Stack [%s] already exists", name)
	}
	return nil
}

func (a *API) newStack(name string) *stack {
	s := &stack{id: a.engine.NextID(name), name: name, tokens: map[string]bool{}}
	// The engine must have let go of an earlier stack of the name before it makes this one.
	for _, earlier := range a.stacks {
		if earlier.name == name && earlier.operation.underWay() {
			s.operation = earlier.operation
		}
	}
	a.stacks[s.id] = s
	return s
}

// plan reads a call's definition, and has the engine check it and say what it would change.
func (a *API) plan(name string, r request, previous definition) (definition, []stacksim.PlannedChange, error) {
	d, err := r.definition(previous)
	if err != nil {
		return d, nil, err
	}
	changes, err := a.engine.Preview(name, d.template, d.parameters)
	if err != nil {
		return d, nil, invalid("%v", err)
	}
	return d, changes, nil
}

// spend remembers the ClientRequestToken of a call that has been accepted.
func (s *stack) spend(r request) { s.tokens[r.Get("ClientRequestToken")] = true }

// unspent refuses a ClientRequestToken that the stack has seen.
func (s *stack) unspent(r request) error {
	if token := r.Get("ClientRequestToken"); token != "" && s.tokens[token] {
		return refuse("TokenAlreadyExistsException", "A client request token %s already exists for stack %s", token, s.name)
	}
	return nil
}

// onFailure reads what is to happen if a deploy fails. choice is OnFailure or OnStackFailure.
func onFailure(r request, choice string) stacksim.Options {
	return stacksim.Options{DisableRollback: r.isTrue("DisableRollback") || choice == "DO_NOTHING", OnFailureDelete: choice == "DELETE"}
}

func (a *API) deploy(s *stack, d definition, options stacksim.Options) *operation {
	if _, status := a.find(s.id); strings.HasSuffix(status, "_COMPLETE") {
		s.stable = s.inForce(status)
	}
	s.tried = d
	for _, r := range d.template.Resources {
		if r.Type == "AWS::CloudFormation::WaitCondition" {
			timeout, _ := time.ParseDuration(r.Properties.Get("Timeout").String() + "s") // None is no wait.
			options.Faults = append(options.Faults, stacksim.Fault{
				LogicalID: r.LogicalID, Action: stacksim.Create, Delay: timeout,
				Fail: "WaitCondition timed out. Received 0 conditions when expecting " + cmp.Or(r.Properties.Get("Count").String(), "1"),
			})
		}
	}
	return a.start(s, func(cancel <-chan struct{}) (stacksim.Result, error) {
		options.Cancel = cancel
		return a.engine.Deploy(s.name, d.template, d.parameters, options)
	})
}

func (a *API) updateStack(r request) (object, *operation, error) {
	s, status := a.find(r.Get("StackName"))
	if s == nil {
		return nil, nil, noStack(r.Get("StackName"))
	}
	if err := cmp.Or(s.unspent(r), mayUpdate(s, status)); err != nil {
		return nil, nil, err
	}
	if strings.HasSuffix(status, "_FAILED") && !r.isTrue("DisableRollback") {
		return nil, nil, invalid("This stack is currently in a non-terminal [%s] state. To update the stack from this state, please use the "+
			"disable-rollback parameter with update-stack API. To rollback to the last known good state, use the rollback-stack API", status)
	}
	d, changes, err := a.plan(s.name, r, s.inForce(status))
	if err != nil {
		return nil, nil, err
	}
	if s.unchanged(status, d, changes) {
		return nil, nil, invalid("No updates are to be performed.")
	}
	s.spend(r)
	return object{"StackId": s.id}, a.deploy(s, d, onFailure(r, "")), nil
}

func mayUpdate(s *stack, status string) error {
	atRest := []string{"CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "CREATE_FAILED", "UPDATE_FAILED"}
	if busy(s, status) || !slices.Contains(atRest, status) {
		return invalid("Stack:%s is in %s state and can not be updated.", s.id, status)
	}
	return nil
}

func (s *stack) unchanged(status string, d definition, changes []stacksim.PlannedChange) bool {
	previous := s.inForce(status)
	if len(changes) > 0 || strings.HasSuffix(status, "_FAILED") || d.body != previous.body {
		return false
	}
	keys := slices.Concat(slices.Collect(maps.Keys(d.parameters)), slices.Collect(maps.Keys(previous.parameters)))
	return !slices.ContainsFunc(keys, func(key string) bool {
		now, _ := d.value(key)
		before, _ := previous.value(key)
		return now != before
	})
}

// deleteStack succeeds for a stack that is gone or going. It cuts a creation short, but not an update.
func (a *API) deleteStack(r request) (object, *operation, error) {
	s, status := a.find(r.Get("StackName"))
	retained := r.list("RetainResources")
	switch {
	case s == nil || status == deleted || status == "DELETE_IN_PROGRESS":
		return nil, nil, nil
	case len(retained) > 0 && status != "DELETE_FAILED":
		return nil, nil, invalid("Invalid operation on stack [%s]. When you delete a stack, specify which resources to retain only when the stack is in the DELETE_FAILED state.", s.id)
	case status == inReview && s.operation == nil:
		shown, _ := a.cloud.Stacks.Get(s.id)
		shown.Status, shown.DeletionTime = deleted, time.Now()
		a.cloud.Stacks.Put(shown)
		a.engine.SkipID(s.name)
		return nil, nil, nil
	case status == "CREATE_IN_PROGRESS" && s.operation != nil:
		s.operation.cancel()
	case busy(s, status):
		return nil, nil, invalid("Stack [%s] cannot be deleted while in status %s", s.name, status)
	}
	return nil, a.start(s, func(<-chan struct{}) (stacksim.Result, error) {
		// The engine refuses only while an export is in use. AWS accepts that call too, and leaves the stack as it was.
		return a.engine.Delete(s.name, stacksim.Options{Skip: retained})
	}), nil
}

func (a *API) cancelUpdate(r request) (object, *operation, error) {
	s, status := a.find(r.Get("StackName"))
	switch {
	case s == nil:
		return nil, nil, noStack(r.Get("StackName"))
	case status != "UPDATE_IN_PROGRESS" || s.operation == nil:
		return nil, nil, invalid("CancelUpdateStack cannot be called from current stack status")
	}
	s.operation.cancel()
	return nil, nil, nil
}

func (a *API) rollBack(r request) (object, *operation, error) {
	return a.rollBackFrom(r, "CREATE_FAILED", "UPDATE_FAILED")
}

func (a *API) continueRollback(r request) (object, *operation, error) {
	return a.rollBackFrom(r, "UPDATE_ROLLBACK_FAILED")
}

func (a *API) rollBackFrom(r request, statuses ...string) (object, *operation, error) {
	s, status := a.find(r.Get("StackName"))
	switch {
	case s == nil:
		return nil, nil, noStack(r.Get("StackName"))
	case busy(s, status) || !slices.Contains(statuses, status):
		return nil, nil, invalid("%s cannot be called from current stack status", r.Get("Action"))
	}
	return object{"StackId": s.id}, a.start(s, func(<-chan struct{}) (stacksim.Result, error) {
		return a.engine.Rollback(s.name, stacksim.Options{Skip: r.list("ResourcesToSkip")})
	}), nil
}

// inForce is the stack's definition while it has this status.
func (s *stack) inForce(status string) definition {
	if strings.HasPrefix(status, "UPDATE_ROLLBACK") {
		return s.stable
	}
	return s.tried
}
