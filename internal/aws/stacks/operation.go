package stacks

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// operation is a stack's latest creation or update.
type operation struct {
	// began is when it began, or later if the stack's events do not show that.
	began time.Time
	// undoing says that it is being rolled back. Deleting a stack that never
	// finished creating counts, since that is all that OnFailure=DELETE does
	// (assumption unmarked-rollback).
	undoing bool
}

// lastOperation reads the stack's events only where its description leaves
// doubt: DELETE_IN_PROGRESS does not say whether the stack was ever complete,
// and LastUpdatedTime may move when a rollback begins (assumption update-time).
func lastOperation(ctx context.Context, client Client, stack types.Stack) (operation, error) {
	op := operation{began: aws.ToTime(cmp.Or(stack.LastUpdatedTime, stack.CreationTime)), undoing: rollingBack(stack)}
	if doubt := deleting(stack) || op.undoing && stack.LastUpdatedTime != nil; !doubt {
		return op, nil
	}
	memory, _ := client.(*remembering)
	if known, ok := memory.recall(stack); ok {
		return known, nil
	}
	read := readUpdate
	if deleting(stack) || strings.HasPrefix(string(stack.StackStatus), "ROLLBACK_") {
		read = readCreation
	}
	op, err := read(ctx, client, stack, op)
	if err == nil {
		memory.keep(stack, op)
	}
	return op, err
}

// readUpdate finds when the update that is being rolled back began. An update
// that began after the stack was described is a later one.
func readUpdate(ctx context.Context, client Client, stack types.Stack, op operation) (operation, error) {
	err := eachEvent(ctx, client, stack, func(event types.StackEvent) bool {
		begins := event.ResourceStatus == types.ResourceStatusUpdateInProgress || event.ResourceStatus == types.ResourceStatusImportInProgress
		if !begins || !aboutStack(event) || event.Timestamp.After(op.began.Add(signingSlack)) {
			return true
		}
		op.began = *event.Timestamp
		return false
	})
	return op, err
}

// readCreation finds whether the stack was ever complete and, if not, when its
// creation began. Failed updates prove nothing: with rollback disabled, they are
// how a failed creation is tried again.
func readCreation(ctx context.Context, client Client, stack types.Stack, op operation) (operation, error) {
	err := eachEvent(ctx, client, stack, func(event types.StackEvent) bool {
		if !aboutStack(event) {
			return true
		}
		switch types.StackStatus(event.ResourceStatus) {
		case types.StackStatusCreateComplete, types.StackStatusImportComplete, types.StackStatusUpdateComplete,
			types.StackStatusUpdateCompleteCleanupInProgress, types.StackStatusUpdateRollbackComplete, types.StackStatusImportRollbackComplete:
			return false
		case types.StackStatusCreateInProgress:
			// A later event with this status only says that configuration is complete.
			if event.DetailedStatus != "" {
				return true
			}
			op = operation{began: *event.Timestamp, undoing: true}
			return false
		case types.StackStatusCreateFailed, types.StackStatusRollbackInProgress, types.StackStatusRollbackFailed, types.StackStatusRollbackComplete:
			op.undoing = true
			// CreationTime is too early only for a stack made by a change set,
			// whose execution sets LastUpdatedTime.
			return stack.LastUpdatedTime != nil
		default:
			return true
		}
	})
	return op, err
}

// eachEvent visits the stack's events, newest first, until visit returns false.
// They are taken to be as new as its status (assumption stack-events).
func eachEvent(ctx context.Context, client Client, stack types.Stack, visit func(types.StackEvent) bool) error {
	pages := cloudformation.NewDescribeStackEventsPaginator(client, &cloudformation.DescribeStackEventsInput{StackName: stack.StackId})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return explain("DescribeStackEvents", err)
		}
		for _, event := range page.StackEvents {
			if event.Timestamp != nil && !visit(event) {
				return nil
			}
		}
	}
	return nil
}

// aboutStack tells the stack's own events from its resources', which include
// nested stacks, and from those of hooks.
func aboutStack(event types.StackEvent) bool {
	return aws.ToString(event.PhysicalResourceId) == aws.ToString(event.StackId) && event.HookType == nil
}

// Remembering returns a client with which Describe reads the events of a stack's
// deletion or rollback once, and not again for each of its resources. It is safe
// for concurrent use, and is meant to live as long as the process.
func Remembering(client Client) Client {
	return &remembering{Client: client, operations: map[stackState]operation{}}
}

// mostRemembered bounds the memory of a long-lived process.
const mostRemembered = 1000

type remembering struct {
	Client
	mu         sync.Mutex
	operations map[stackState]operation
}

// stackState changes whenever a stack begins another operation.
type stackState struct {
	id      string
	status  types.StackStatus
	updated int64
}

func stateOf(stack types.Stack) stackState {
	return stackState{aws.ToString(stack.StackId), stack.StackStatus, aws.ToTime(stack.LastUpdatedTime).UnixMilli()}
}

// recall finds nothing in a nil memory.
func (r *remembering) recall(stack types.Stack) (operation, bool) {
	if r == nil {
		return operation{}, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	op, ok := r.operations[stateOf(stack)]
	return op, ok
}

func (r *remembering) keep(stack types.Stack, op operation) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.operations) >= mostRemembered {
		clear(r.operations)
	}
	r.operations[stateOf(stack)] = op
}
