package stacks_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/smithy-go"

	"github.com/policylatch/policylatch/internal/aws/stacks"
)

const pageSize = 100

// second is a moment in a history. In virtual time, second(0) is when a test begins.
func second(n int) time.Time { return time.Date(2000, 1, 1, 0, 0, n, 0, time.UTC) }

// history is a stack's events, oldest first, separated by semicolons. One of the
// stack's own is "SECOND STATUS", and one of a resource's is "SECOND STATUS TYPE
// PHYSICAL-ID", with the type as its logical id too. A "*" after the second says
// that LastUpdatedTime moved then.
type history string

// account serves the stack "app", which is nested in "root" if there is one.
type account struct {
	stacks.Client
	app, root history
	// eventsError is the error code of DescribeStackEvents, if it fails.
	eventsError string
	pages       int
}

var resourceTypes = map[string]string{"role": "AWS::IAM::Role", "user": "AWS::IAM::User", "stack": "AWS::CloudFormation::Stack", "queue": "AWS::SQS::Queue"}

func (a *account) read(id string) (stack types.Stack, events []types.StackEvent) {
	stack.StackId = &id
	told := a.root
	if id == "app" {
		if told = a.app; a.root != "" {
			stack.RootId = aws.String("root")
		}
	}
	for line := range strings.SplitSeq(string(told), ";") {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		n, _ := strconv.Atoi(strings.TrimSuffix(words[0], "*"))
		event := types.StackEvent{
			StackId: &id, Timestamp: aws.Time(second(n)), ResourceStatus: types.ResourceStatus(words[1]),
			ResourceType: aws.String(resourceTypes["stack"]), LogicalResourceId: &id, PhysicalResourceId: &id,
		}
		if len(words) == 2 {
			stack.StackStatus = types.StackStatus(words[1])
		} else {
			event.ResourceType, event.LogicalResourceId, event.PhysicalResourceId = aws.String(resourceTypes[words[2]]), &words[2], &words[3]
		}
		if stack.CreationTime == nil {
			stack.CreationTime = event.Timestamp
		}
		if strings.HasSuffix(words[0], "*") {
			stack.LastUpdatedTime = event.Timestamp
		}
		events = append(events, event)
	}
	slices.Reverse(events)
	return stack, events
}

func (a *account) DescribeStacks(_ context.Context, in *cloudformation.DescribeStacksInput, _ ...func(*cloudformation.Options)) (*cloudformation.DescribeStacksOutput, error) {
	stack, events := a.read(*in.StackName)
	if len(events) == 0 {
		return nil, &smithy.GenericAPIError{Code: "ValidationError", Message: "Stack with id " + *in.StackName + " does not exist"}
	}
	return &cloudformation.DescribeStacksOutput{Stacks: []types.Stack{stack}}, nil
}

func (a *account) DescribeStackEvents(ctx context.Context, in *cloudformation.DescribeStackEventsInput, _ ...func(*cloudformation.Options)) (*cloudformation.DescribeStackEventsOutput, error) {
	if a.pages++; a.eventsError != "" {
		return nil, &smithy.GenericAPIError{Code: a.eventsError}
	}
	_, events := a.read(*in.StackName)
	from, _ := strconv.Atoi(aws.ToString(in.NextToken))
	out := &cloudformation.DescribeStackEventsOutput{StackEvents: events[from:min(from+pageSize, len(events))]}
	if from+pageSize < len(events) {
		out.NextToken = aws.String(strconv.Itoa(from + pageSize))
	}
	return out, ctx.Err()
}

// many is a run of events that say nothing of the stack.
func many(n int, event string) history { return history(strings.Repeat(event+" queue q;", n)) }
