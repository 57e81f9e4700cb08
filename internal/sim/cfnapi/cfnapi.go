// Package cfnapi serves the calls of CloudFormation's API that change stacks, on the
// wire, by driving a stacksim.Engine. The calls that only read stacks are awssim's.
//
// It takes a template only as TemplateBody, and expands no transform. Nobody can
// signal a wait condition, so each one times out.
package cfnapi

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

type object = map[string]any

// Options set how the API behaves.
type Options struct {
	// Synchronous answers a call only when the operation that it began has ended.
	// It spares a client in real time its pause between polls: 30 s for the AWS CLI.
	Synchronous bool
}

// API is CloudFormation in one simulated account.
type API struct {
	cloud   *awssim.Cloud
	engine  *stacksim.Engine
	running sync.WaitGroup

	// The mutex is never held while a call waits.
	mu         sync.Mutex
	stacks     map[string]*stack // by id
	changeSets []*changeSet
	made       int // change sets so far
}

// stack is what the API knows of a stack besides what the engine does.
type stack struct {
	id, name string
	// tried is the definition last deployed, and stable the one that a rollback returns to.
	tried, stable definition
	tokens        map[string]bool // the ClientRequestTokens that have been used
	operation     *operation      // the latest, if any
}

// operation is one deploy, rollback or delete that the engine is playing or has played.
type operation struct {
	// begun is closed when DescribeStacks shows the operation, and ended when it is over.
	begun, ended chan struct{}
	cancel       func()
	failed       bool // set before ended is closed
}

func (o *operation) underWay() bool {
	if o == nil {
		return false
	}
	select {
	case <-o.ended:
		return false
	default:
		return true
	}
}

// Serve adds the API to a cloud. Under testing/synctest, call Wait before the bubble ends.
func Serve(cloud *awssim.Cloud, engine *stacksim.Engine, options Options) *API {
	a := &API{cloud: cloud, engine: engine, stacks: map[string]*stack{}}
	for name, serve := range map[string]func(request) (object, *operation, error){
		"CreateStack": a.createStack, "UpdateStack": a.updateStack, "DeleteStack": a.deleteStack,
		"CancelUpdateStack": a.cancelUpdate, "RollbackStack": a.rollBack, "ContinueUpdateRollback": a.continueRollback,
		"CreateChangeSet": a.createChangeSet, "DescribeChangeSet": a.describeChangeSet, "ListChangeSets": a.listChangeSets,
		"ExecuteChangeSet": a.executeChangeSet, "DeleteChangeSet": a.deleteChangeSet,
		"GetTemplate": a.getTemplate, "GetTemplateSummary": a.summariseTemplate,
	} {
		cloud.Handle("cloudformation", name, func(r awssim.Request) (object, error) {
			a.mu.Lock()
			result, started, err := serve(request{r.Form})
			a.mu.Unlock()
			if started != nil {
				<-started.begun
				if options.Synchronous {
					<-started.ended
				}
			}
			return result, err
		})
	}
	return a
}

// Wait returns when every operation has ended.
func (a *API) Wait() { a.running.Wait() }

// find returns a stack, by name or id, and its status. One that was deployed
// without the API is found too, but its template is not known.
func (a *API) find(nameOrID string) (s *stack, status string) {
	shown, ok := a.cloud.Stacks.Get(nameOrID)
	if !ok {
		return nil, ""
	}
	if a.stacks[shown.ID] == nil {
		a.stacks[shown.ID] = &stack{id: shown.ID, name: shown.Name, tokens: map[string]bool{}}
	}
	return a.stacks[shown.ID], shown.Status
}

// start plays an operation in the background, after the stack's present one has ended.
func (a *API) start(s *stack, play func(cancel <-chan struct{}) (stacksim.Result, error)) *operation {
	cancel, previous := make(chan struct{}), s.operation
	o := &operation{begun: make(chan struct{}), ended: make(chan struct{}), cancel: sync.OnceFunc(func() { close(cancel) })}
	s.operation = o
	before, _ := a.cloud.Stacks.Get(s.id)
	a.running.Go(func() {
		defer close(o.ended)
		if previous != nil {
			<-previous.ended
		}
		result, err := play(cancel)
		o.failed = err != nil || !result.OK()
	})
	// The engine pauses before an operation. In AWS the new status shows as soon as
	// the call has returned, and a waiter would take the old one for the outcome.
	a.running.Go(func() {
		defer close(o.begun)
		for o.underWay() {
			if now, _ := a.cloud.Stacks.Get(s.id); now.Status != before.Status {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	return o
}

// busy reports whether the stack's last operation has yet to show its final status.
func busy(s *stack, status string) bool {
	if s.operation != nil {
		select {
		case <-s.operation.begun:
		default:
			return true
		}
	}
	return strings.HasSuffix(status, "_IN_PROGRESS") && status != inReview
}

func refuse(code, format string, args ...any) error {
	return &awssim.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse("ValidationError", format, args...) }

func noStack(name string) error { return invalid("Stack [%s] does not exist", name) }
