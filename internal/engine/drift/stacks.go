package drift

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
	"github.com/policylatch/policylatch/internal/parallel"
)

// Standing says whether CloudFormation still holds a claim.
type Standing string

// The standings.
const (
	Live Standing = "live"
	// Deploying cannot be judged yet: CloudFormation is changing its resource, or a
	// deploy that has not ended may still send its Delete.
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
var halted = []types.StackStatus{types.StackStatusCreateFailed, types.StackStatusUpdateFailed, types.StackStatusUpdateRollbackFailed}

// atRest reports whether the stack lists every physical id that it holds. During a
// deploy it also holds those that a replacement has superseded, or has yet to report.
func (s stackState) atRest() bool {
	return !strings.HasSuffix(string(s.status), "_IN_PROGRESS") && !slices.Contains(halted, s.status)
}

// stack is what a scan has read of one stack.
type stack struct {
	reading parallel.Mutex
	// state was read before resources, if it has been read.
	state stackState
	// resources are the custom ones, by physical id. It is nil until they have been listed.
	resources map[string]stackwalk.Resource
	// unlisted holds the standings of the claims that are not among them.
	unlisted map[string]Standing
}

type stackCache struct {
	mu     sync.Mutex
	stacks map[string]*stack
}

// lock returns a stack's entry, for the caller alone until it calls unlock.
func (c *stackCache) lock(id string) (known *stack, unlock func()) {
	c.mu.Lock()
	if c.stacks == nil {
		c.stacks = map[string]*stack{}
	}
	if c.stacks[id] == nil {
		c.stacks[id] = &stack{unlisted: map[string]Standing{}}
	}
	known = c.stacks[id]
	c.mu.Unlock()
	known.reading.Lock()
	return known, known.reading.Unlock
}

// Standing asks the owner's stack about a claim that the caller has already read.
// A stack that is busy, or stuck, with other resources holds its claim as usual.
func (s *Scanner) Standing(ctx context.Context, owner attach.Owner, claim string) (standing Standing, err error) {
	ctx = s.Paced(ctx)
	known, unlock := s.stacks.lock(owner.StackID)
	defer unlock()
	if known.state.status == "" {
		// A list from before this read would prove nothing about the state that it shows.
		known.resources = nil
		if known.state, err = s.describe(ctx, owner); err != nil {
			return "", err
		}
	}
	if known.state.status == types.StackStatusDeleteComplete {
		return StackGone, nil
	}
	if err := s.list(ctx, known, owner.StackID); err != nil {
		return "", err
	}
	switch resource, listed := known.resources[claim]; {
	case listed && resource.Changing():
		return Deploying, nil
	case listed:
		return Live, nil
	case !known.state.atRest():
		return Deploying, nil
	}
	if known.unlisted[claim] == "" {
		// The list proves the claim gone only if no deploy has touched the stack since.
		state, err := s.describe(ctx, owner)
		if err != nil {
			return "", err
		}
		known.unlisted[claim] = ResourceGone
		if state.status != known.state.status || !state.updated.Equal(known.state.updated) {
			known.unlisted[claim] = Deploying
		}
	}
	return known.unlisted[claim], nil
}

// Wanted reports whether the claim is Live, and nobody has tried to delete its resource.
// A Delete that failed may have left no trace in the table.
func (s *Scanner) Wanted(ctx context.Context, owner attach.Owner, claim string) (bool, error) {
	if standing, err := s.Standing(ctx, owner, claim); standing != Live {
		return false, err
	}
	known, unlock := s.stacks.lock(owner.StackID)
	defer unlock()
	return known.resources[claim].Status != types.ResourceStatusDeleteFailed, nil
}

func (s *Scanner) describe(ctx context.Context, owner attach.Owner) (stackState, error) {
	out, err := s.provider.CloudFormation.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &owner.StackID}, stackwalk.InRegionOf(owner.StackID))
	switch {
	case stacks.NoSuchStack(err), err == nil && len(out.Stacks) == 0:
		return stackState{status: types.StackStatusDeleteComplete}, nil
	case err != nil:
		return stackState{}, fmt.Errorf("stack %s could not be read: %w", owner.StackName(), err)
	}
	return stackState{status: out.Stacks[0].StackStatus, updated: aws.ToTime(out.Stacks[0].LastUpdatedTime)}, nil
}

// list reads the stack's resources, once.
func (s *Scanner) list(ctx context.Context, known *stack, id string) error {
	if known.resources != nil {
		return nil
	}
	resources, err := s.walker().Resources(ctx, id)
	if err != nil {
		return err
	}
	known.resources = map[string]stackwalk.Resource{}
	for _, resource := range resources {
		if !strings.HasPrefix(resource.Type, "AWS::") {
			known.resources[resource.PhysicalID] = resource
		}
	}
	return nil
}

func (s *Scanner) walker() stackwalk.Walker {
	return stackwalk.Walker{Client: s.provider.CloudFormation, Progress: s.Progress}
}

func (s *Scanner) region() string { return s.provider.CloudFormation.Options().Region }

// Name spells a resource as it is shown in the provider's region.
func (s *Scanner) Name(resource attach.Owner) string { return stackwalk.Name(resource, s.region()) }

func (s *Scanner) stackName(id string) string {
	return attach.Owner{StackID: id}.StackName() + stackwalk.RegionSuffix(id, s.region())
}
