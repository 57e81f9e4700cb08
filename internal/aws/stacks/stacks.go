// Package stacks asks CloudFormation what no event says: whether a deploy is
// going forward, rolling back, or deleting the stack.
package stacks

import (
	"cmp"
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
	cloudformation.ListStackResourcesAPIClient
	DescribeStacks(context.Context, *cloudformation.DescribeStacksInput, ...func(*cloudformation.Options)) (*cloudformation.DescribeStacksOutput, error)
}

// Describe reads the stack's status, and its root's. A rollback that began after
// the event was sent is not the event's.
func Describe(ctx context.Context, client Client, stackID string, sent time.Time) (owner.Deploy, error) {
	stack, err := describe(ctx, client, stackID)
	if err != nil {
		return owner.Deploy{}, err
	}
	deploy := owner.Deploy{
		CleaningUp: stack.StackStatus == types.StackStatusUpdateCompleteCleanupInProgress,
		Deleting:   stack.StackStatus == types.StackStatusDeleteInProgress || stack.StackStatus == types.StackStatusRollbackInProgress,
		Updated:    aws.ToTime(stack.LastUpdatedTime).Truncate(time.Second),
	}
	deploy.MovedOn = stack.StackStatus == types.StackStatusDeleteInProgress ||
		strings.HasSuffix(string(stack.StackStatus), "_IN_PROGRESS") && deploy.Updated.After(sent)
	if root := aws.ToString(stack.RootId); root != "" && root != stackID && !rollingBack(stack) {
		if stack, err = describe(ctx, client, root); err != nil {
			return owner.Deploy{}, err
		}
	}
	began := aws.ToTime(cmp.Or(stack.LastUpdatedTime, stack.CreationTime))
	if rollingBack(stack) && began.Before(sent.Add(signingSlack)) {
		deploy.RollingBack, deploy.Began = true, began
	}
	return deploy, nil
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

// rollingBack includes a rollback that has failed, as it does when its event runs too late.
func rollingBack(stack types.Stack) bool {
	status := string(stack.StackStatus)
	return strings.Contains(status, "ROLLBACK") && !strings.HasSuffix(status, "_COMPLETE")
}

func describe(ctx context.Context, client Client, stackID string) (types.Stack, error) {
	out, err := client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &stackID})
	if err != nil || len(out.Stacks) == 0 {
		return types.Stack{}, explain("DescribeStacks", err)
	}
	return out.Stacks[0], nil
}

// explain returns nil for a stack that does not exist.
func explain(call string, err error) error {
	switch code := retry.Code(err); {
	case err == nil, code == "ValidationError":
		return nil
	case code != "":
		return fmt.Errorf("the function needs cloudformation:%s to tell what this event means: %s", call, retry.Message(err))
	}
	return fmt.Errorf("asking CloudFormation about the stack: %w", err)
}
