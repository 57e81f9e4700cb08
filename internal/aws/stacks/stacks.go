// Package stacks asks CloudFormation what no custom resource's event says:
// whether a deploy is going forward, rolling back, or deleting the stack.
package stacks

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
)

// signingSlack allows for whole seconds, and for clocks that differ.
const signingSlack = 5 * time.Second

// Client is the calls that are needed.
type Client interface {
	cloudformation.DescribeStacksAPIClient
	cloudformation.DescribeStackEventsAPIClient
	cloudformation.ListStackResourcesAPIClient
}

// Describe says what the stack was doing when it sent an event. A nested stack
// is part of its root's deploy. The rollback of a deploy that began after the
// event was sent is not the event's.
func Describe(ctx context.Context, client Client, stackID string, sent time.Time) (owner.Deploy, error) {
	stack, root, err := describeWithRoot(ctx, client, stackID)
	if err != nil {
		return owner.Deploy{}, err
	}
	op, err := deployOf(ctx, client, stack, root)
	if err != nil {
		return owner.Deploy{}, err
	}
	deploy := owner.Deploy{
		CleaningUp: stack.StackStatus == types.StackStatusUpdateCompleteCleanupInProgress,
		Deleting:   stack.StackStatus == types.StackStatusDeleteInProgress || stack.StackStatus == types.StackStatusRollbackInProgress,
	}
	if stack.LastUpdatedTime != nil {
		deploy.Updated = op.began.Truncate(time.Second)
	}
	deploy.MovedOn = stack.StackStatus == types.StackStatusDeleteInProgress || inProgress(stack) && deploy.Updated.After(sent)
	if op.undoing && op.began.Before(sent.Add(signingSlack)) {
		deploy.RollingBack, deploy.Began = true, op.began
	}
	return deploy, nil
}

// deployOf is the operation that the stack takes part in: its root's, if that
// is doing anything. It is being undone if either stack's is.
func deployOf(ctx context.Context, client Client, stack types.Stack, root *types.Stack) (operation, error) {
	if root == nil || !inProgress(*root) && !rollingBack(*root) && !deleting(*root) {
		return lastOperation(ctx, client, stack)
	}
	op, err := lastOperation(ctx, client, *root)
	switch {
	case err != nil || op.undoing:
	case rollingBack(stack):
		op.undoing = true
	case deleting(stack):
		// With rollback disabled, a nested stack can outlive the deploy that failed to create it.
		if own, err := lastOperation(ctx, client, stack); err != nil || own.undoing {
			return own, err
		}
	}
	return op, err
}

// UpdateFailed reports whether an Update of the resource had failed, in the stack's
// latest update, by the second in which an event was sent.
func UpdateFailed(ctx context.Context, client Client, resource attach.Owner, sent time.Time) (failed bool, err error) {
	err = eachEvent(ctx, client, types.Stack{StackId: &resource.StackID}, func(event types.StackEvent) bool {
		if aboutStack(event) {
			return event.ResourceStatus != types.ResourceStatusUpdateInProgress
		}
		failed = aws.ToString(event.LogicalResourceId) == resource.LogicalID && event.ResourceStatus == types.ResourceStatusUpdateFailed &&
			event.Timestamp.Before(sent.Add(time.Second))
		return !failed
	})
	return failed, err
}

// HeldID is the physical id that the stack has for a resource, or "".
func HeldID(ctx context.Context, client Client, resource attach.Owner) (string, error) {
	pages := cloudformation.NewListStackResourcesPaginator(client, &cloudformation.ListStackResourcesInput{StackName: &resource.StackID})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", explain("ListStackResources", err)
		}
		for _, listed := range page.StackResourceSummaries {
			if aws.ToString(listed.LogicalResourceId) == resource.LogicalID {
				return aws.ToString(listed.PhysicalResourceId), nil
			}
		}
	}
	return "", nil
}

func inProgress(stack types.Stack) bool {
	return strings.HasSuffix(string(stack.StackStatus), "_IN_PROGRESS")
}

// rollingBack includes a rollback that has failed, as it does when its event runs too late.
func rollingBack(stack types.Stack) bool {
	status := string(stack.StackStatus)
	return strings.Contains(status, "ROLLBACK") && !strings.HasSuffix(status, "_COMPLETE")
}

// deleting includes a deletion that has failed, for the same reason.
func deleting(stack types.Stack) bool {
	return stack.StackStatus == types.StackStatusDeleteInProgress || stack.StackStatus == types.StackStatusDeleteFailed
}

// describeWithRoot gives a nil root for a stack that is not nested.
func describeWithRoot(ctx context.Context, client Client, stackID string) (types.Stack, *types.Stack, error) {
	stack, err := describe(ctx, client, stackID)
	rootID := aws.ToString(stack.RootId)
	if err != nil || rootID == "" || rootID == stackID {
		return stack, nil, err
	}
	root, err := describe(ctx, client, rootID)
	return stack, &root, err
}

// describe gives the zero value for a stack that does not exist.
func describe(ctx context.Context, client Client, stackID string) (types.Stack, error) {
	out, err := client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &stackID})
	if err != nil || len(out.Stacks) == 0 {
		return types.Stack{}, explain("DescribeStacks", err)
	}
	return out.Stacks[0], nil
}

// NoSuchStack recognises the answer for a stack that CloudFormation has
// forgotten, as it does 90 days after its deletion.
func NoSuchStack(err error) bool {
	return retry.Code(err) == "ValidationError" && strings.Contains(retry.Message(err), "does not exist")
}

// explain returns nil for a stack that does not exist.
func explain(call string, err error) error {
	switch code := retry.Code(err); {
	case err == nil, NoSuchStack(err):
		return nil
	case code != "":
		return &refusedError{call: call, message: retry.Message(err)}
	}
	return fmt.Errorf("asking CloudFormation about the stack: %w", err)
}

// refusedError is a call that CloudFormation would not answer.
type refusedError struct{ call, message string }

func (e *refusedError) Error() string {
	return fmt.Sprintf("the function needs cloudformation:%s to tell what this event means: %s", e.call, e.message)
}
