package drift

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// Standing says whether CloudFormation still holds a claim.
type Standing string

// The standings.
const (
	Live Standing = "live"
	// Deploying cannot be judged until its stack's deploy has ended.
	Deploying    Standing = "deploying"
	StackGone    Standing = "stack-gone"
	ResourceGone Standing = "resource-gone"
)

// Orphaned reports whether CloudFormation will never delete the claim.
func (s Standing) Orphaned() bool { return s == StackGone || s == ResourceGone }

// stackState differs between two reads if a deploy began or ended between them.
type stackState struct {
	status  types.StackStatus
	updated time.Time
}

// halted are the states in which a deploy waits to be retried or rolled back.
// CloudFormation then holds physical ids that it does not list.
var halted = []types.StackStatus{types.StackStatusCreateFailed, types.StackStatusUpdateFailed, types.StackStatusUpdateRollbackFailed}

type stack struct {
	// reading is a lock that is held across calls. Unlike a mutex, it lets virtual time pass.
	reading chan struct{}
	state   stackState
	// claims is nil until the stack has been read.
	claims map[string]Standing
}

type stackCache struct {
	mu        sync.Mutex
	stacks    map[string]*stack
	deploying map[string]bool
}

func (c *stackCache) get(id string) *stack {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stacks == nil {
		c.stacks, c.deploying = map[string]*stack{}, map[string]bool{}
	}
	if c.stacks[id] == nil {
		c.stacks[id] = &stack{reading: make(chan struct{}, 1)}
	}
	return c.stacks[id]
}

func (c *stackCache) passOver(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deploying[name] = true
}

func (c *stackCache) passedOver() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.deploying))
}

// Standing asks the owner's stack about a claim that the caller has already read.
func (s *Scanner) Standing(ctx context.Context, owner attach.Owner, claim string) (Standing, error) {
	known := s.stacks.get(owner.StackID)
	known.reading <- struct{}{}
	defer func() { <-known.reading }()
	standing, err := s.standing(pace.With(ctx, s.pace), known, owner.StackID, claim)
	switch {
	case retry.Code(err) != "" && !retry.WasInterrupted(err):
		return "", fmt.Errorf("stack %s could not be read: %s", owner.StackName(), retry.Message(err))
	case err != nil:
		return "", fmt.Errorf("stack %s could not be read: %w", owner.StackName(), err)
	case standing == Deploying:
		s.stacks.passOver(owner.StackName())
	}
	return standing, nil
}

func (s *Scanner) standing(ctx context.Context, known *stack, id, claim string) (standing Standing, err error) {
	if known.state.status == "" {
		if known.state, err = s.describe(ctx, id); err != nil {
			return "", err
		}
	}
	switch status := known.state.status; {
	case status == types.StackStatusDeleteComplete:
		return StackGone, nil
	case strings.HasSuffix(string(status), "_IN_PROGRESS"):
		return Deploying, nil
	}
	if known.claims == nil {
		if known.claims, err = s.resources(ctx, id); err != nil {
			return "", err
		}
	}
	if known.claims[claim] == "" {
		// The list proves the claim gone only if no deploy has touched the stack since.
		state, err := s.describe(ctx, id)
		if err != nil {
			return "", err
		}
		known.claims[claim] = ResourceGone
		if state.status != known.state.status || !state.updated.Equal(known.state.updated) || slices.Contains(halted, state.status) {
			known.claims[claim] = Deploying
		}
	}
	return known.claims[claim], nil
}

func (s *Scanner) describe(ctx context.Context, id string) (stackState, error) {
	out, err := s.provider.CloudFormation.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &id}, inRegionOf(id))
	switch {
	case retry.Code(err) == "ValidationError" && strings.Contains(retry.Message(err), "does not exist"), err == nil && len(out.Stacks) == 0:
		// CloudFormation forgets a deleted stack after 90 days.
		return stackState{status: types.StackStatusDeleteComplete}, nil
	case err != nil:
		return stackState{}, err
	}
	return stackState{status: out.Stacks[0].StackStatus, updated: aws.ToTime(out.Stacks[0].LastUpdatedTime)}, nil
}

// resources is the physical ids that the stack holds.
func (s *Scanner) resources(ctx context.Context, id string) (map[string]Standing, error) {
	held := map[string]Standing{}
	pages := cloudformation.NewListStackResourcesPaginator(s.provider.CloudFormation, &cloudformation.ListStackResourcesInput{StackName: &id})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx, inRegionOf(id))
		if err != nil {
			return nil, err
		}
		for _, resource := range page.StackResourceSummaries {
			if status := resource.ResourceStatus; status != types.ResourceStatusDeleteComplete && status != types.ResourceStatusDeleteSkipped {
				held[aws.ToString(resource.PhysicalResourceId)] = Live
			}
		}
	}
	return held, nil
}

// inRegionOf sends a call to the stack's region: one table holds the claims of them all.
func inRegionOf(stackID string) func(*cloudformation.Options) {
	return func(o *cloudformation.Options) {
		if parsed, err := arn.Parse(stackID); err == nil {
			o.Region = parsed.Region
		}
	}
}
