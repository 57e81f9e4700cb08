package selftest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

const (
	// The pause between two reads of a stack's events grows from the first to the longest.
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// callTimeout bounds a call that changes a stack, with its retries.
	callTimeout = 2 * time.Minute

	deleted      = "DELETE_COMPLETE"
	deleteFailed = "DELETE_FAILED"
)

// stack is one of the run's. One goroutine at a time uses it.
//
// All that is known of it comes from its events, not from its status: a status
// read just after a call could still be that of the operation before.
type stack struct {
	*clients
	client *cloudformation.Client
	name   string
	// id is empty until CreateStack has answered.
	id     string
	events events
	// pending is the operation whose end has not been seen yet, if any.
	pending *operation
}

// operation is a deploy or a delete.
type operation struct {
	// from is the index of its first event.
	from int
	// ended recognises the stack's status at its end.
	ended func(status string) bool
}

type event struct {
	id, logicalID, physicalID, resourceType, status, reason string
}

// events are oldest first.
type events []event

// status is the stack's own after the last of the events, or "".
func (es events) status() string {
	for _, e := range slices.Backward(es) {
		if e.resourceType == stackType {
			return e.status
		}
	}
	return ""
}

// failure is the first event that failed, or the zero event.
func (es events) failure() event {
	if i := slices.IndexFunc(es, func(e event) bool { return strings.HasSuffix(e.status, "_FAILED") }); i >= 0 {
		return es[i]
	}
	return event{}
}

// String says how an operation ended, and why if it failed.
func (es events) String() string {
	if first := es.failure(); first.reason != "" {
		return fmt.Sprintf("%s (%s: %s)", es.status(), first.logicalID, strings.TrimSpace(first.reason))
	}
	return es.status()
}

func atRest(status string) bool { return status != "" && !strings.HasSuffix(status, "_IN_PROGRESS") }

func deleteEnded(status string) bool { return status == deleted || status == deleteFailed }

// newStack adds a stack to those that the clean-up looks for.
func (s *clients) newStack(region, name string) *stack {
	s.mu.Lock()
	defer s.mu.Unlock()
	added := &stack{clients: s, client: s.cloudFormation(region), name: name}
	s.stacks = append(s.stacks, added)
	return added
}

// onFailure is what CloudFormation does about a deploy that fails.
type onFailure int

const (
	rollBack onFailure = iota
	deleteStack
	keepAsItIs
)

// change makes a call that changes the stack, and does not abandon it on Ctrl-C:
// it could otherwise take effect after the clean-up has looked.
func change(ctx context.Context, call func(ctx context.Context, token *string) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	err := call(ctx, aws.String(prefix+rand.Text()))
	// The name and the token are random, so only a retry of this call, after a lost reply, can meet them.
	if code := retry.Code(err); code == "TokenAlreadyExistsException" || code == "AlreadyExistsException" {
		return nil
	}
	return err
}

func (s *stack) roleARN() *string {
	if s.options.RoleARN == "" {
		return nil
	}
	return &s.options.RoleARN
}

var capabilities = []types.Capability{types.CapabilityCapabilityNamedIam}

// deploy creates or updates the stack, and returns the events up to its rest.
func (s *stack) deploy(ctx context.Context, r resources, failing onFailure) (events, error) {
	body, ended := aws.String(r.template()), atRest
	err := change(ctx, func(ctx context.Context, token *string) error {
		if s.id != "" {
			_, err := s.client.UpdateStack(ctx, &cloudformation.UpdateStackInput{
				StackName: &s.id, TemplateBody: body, Capabilities: capabilities, RoleARN: s.roleARN(),
				ClientRequestToken: token, DisableRollback: aws.Bool(failing == keepAsItIs),
			})
			return err
		}
		in := &cloudformation.CreateStackInput{StackName: &s.name, TemplateBody: body, Capabilities: capabilities, RoleARN: s.roleARN(), ClientRequestToken: token}
		if failing == deleteStack {
			in.OnFailure = types.OnFailureDelete
			ended = func(status string) bool { return deleteEnded(status) || status == "CREATE_COMPLETE" }
		}
		out, err := s.client.CreateStack(ctx, in)
		if err == nil {
			s.id = aws.ToString(out.StackId)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.pending = &operation{len(s.events), ended}
	return s.follow(ctx)
}

// delete deletes the stack but for the retained resources, and returns the events up to the end of that.
func (s *stack) delete(ctx context.Context, retained ...string) (events, error) {
	if err := s.askToDelete(ctx, retained); err != nil {
		return nil, err
	}
	s.pending = &operation{len(s.events), deleteEnded}
	return s.follow(ctx)
}

func (s *stack) askToDelete(ctx context.Context, retained []string) error {
	return change(ctx, func(ctx context.Context, token *string) error {
		_, err := s.client.DeleteStack(ctx, &cloudformation.DeleteStackInput{
			StackName: s.handle(), RetainResources: retained, RoleARN: s.roleARN(), ClientRequestToken: token,
		})
		return err
	})
}

// handle names the stack in a call. Only its id still finds it once it is deleted.
func (s *stack) handle() *string {
	if s.id == "" {
		return &s.name
	}
	return &s.id
}

// follow reads events until the pending operation has ended, and returns its events.
func (s *stack) follow(ctx context.Context) (events, error) {
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		if err := retry.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		if err := s.readEvents(ctx); err != nil {
			return nil, err
		}
		if news := s.events[s.pending.from:]; s.pending.ended(news.status()) {
			s.pending = nil
			return news, nil
		}
	}
}

// readEvents adds the events since the last that is known. CloudFormation lists the newest first.
func (s *stack) readEvents(ctx context.Context) error {
	var news events
	pages := cloudformation.NewDescribeStackEventsPaginator(s.client, &cloudformation.DescribeStackEventsInput{StackName: s.handle()})
	for caughtUp := false; !caughtUp && pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, e := range page.StackEvents {
			s.id = aws.ToString(e.StackId)
			if caughtUp = len(s.events) > 0 && aws.ToString(e.EventId) == s.events[len(s.events)-1].id; caughtUp {
				break
			}
			news = append(news, event{
				aws.ToString(e.EventId), aws.ToString(e.LogicalResourceId), aws.ToString(e.PhysicalResourceId),
				aws.ToString(e.ResourceType), string(e.ResourceStatus), aws.ToString(e.ResourceStatusReason),
			})
		}
	}
	slices.Reverse(news)
	s.events = append(s.events, news...)
	return nil
}
