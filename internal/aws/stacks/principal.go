package stacks

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/policylatch/policylatch/internal/core/attach"
)

const nestedStackType = "AWS::CloudFormation::Stack"

var principalTypes = map[attach.Kind]string{attach.Role: "AWS::IAM::Role", attach.User: "AWS::IAM::User", attach.Group: "AWS::IAM::Group"}

// PrincipalChanged is the latest moment at which a deploy of the stack or of its
// root may have changed the principal's tags. It is zero if the events rule out
// any change within the given time, and now if they leave doubt or cannot be read.
// Only an interruption is an error.
//
// Only an update in place counts. A creation sets the tags along with the
// principal, and a replacement leaves the old principal as it was.
func PrincipalChanged(ctx context.Context, client Client, stackID string, target attach.Target, within time.Duration) (time.Time, error) {
	now := time.Now()
	search := tagSearch{client: client, target: target, now: now, since: now.Add(-within)}
	changed, err := search.run(ctx, stackID)
	if _, refused := errors.AsType[*refusedError](err); refused {
		return now, nil
	}
	return changed, err
}

// tagSearch looks through the events from since to now.
type tagSearch struct {
	client     Client
	target     attach.Target
	since, now time.Time
}

func (s tagSearch) run(ctx context.Context, stackID string) (time.Time, error) {
	stack, root, err := describeWithRoot(ctx, s.client, stackID)
	if err != nil || stack.StackId == nil {
		return s.now, err
	}
	rootMayChange := root != nil && (root.StackId == nil || strings.HasPrefix(string(root.StackStatus), "UPDATE_") && inProgress(*root))
	lookBack := 0
	if rootMayChange {
		lookBack = eventsSearched
	}
	own, err := s.read(ctx, stack, lookBack)
	if err != nil || own.hasPrincipal {
		return own.principal, err
	}
	// The principal may belong to any other stack of the family.
	switch {
	case root == nil:
		return own.nested, nil
	case rootMayChange:
		return s.now, nil
	}
	outer, err := s.read(ctx, *root, 0)
	return later(own.nested, later(outer.principal, outer.nested)), err
}

// eventsSearched bounds the search for an older event that shows the principal as the stack's own.
// Without that search, each retry of a nested stack's rollback would be in doubt for a new minute.
const eventsSearched = 1000

func (s tagSearch) isAbout(event types.StackEvent) bool {
	return aws.ToString(event.ResourceType) == principalTypes[s.target.Kind] && strings.EqualFold(aws.ToString(event.PhysicalResourceId), s.target.Name)
}

// updates is when a stack last updated things. A zero time is no update.
type updates struct {
	// hasPrincipal says that the events show the principal as the stack's own resource.
	hasPrincipal bool
	principal    time.Time
	nested       time.Time
}

// read finds the stack's updates since s.since. If none of those events is about the principal,
// it goes on for up to lookBack older ones, only to learn whether the principal is the stack's.
func (s tagSearch) read(ctx context.Context, stack types.Stack, lookBack int) (updates, error) {
	var found updates
	// A nested stack is read even if it was never updated, to see whether the principal is its own.
	if stack.LastUpdatedTime == nil && stack.RootId == nil {
		return found, nil
	}
	// ended holds the logical ids whose update has been seen to end. Events come
	// newest first, so an update that begins without having ended is still going on.
	ended := map[string]bool{}
	err := eachEvent(ctx, s.client, stack, func(event types.StackEvent) bool {
		resourceType, logicalID := aws.ToString(event.ResourceType), aws.ToString(event.LogicalResourceId)
		isPrincipal := s.isAbout(event)
		if event.Timestamp.Before(s.since) {
			if lookBack--; lookBack < 0 || found.hasPrincipal {
				return false
			}
			operation, _, _ := strings.Cut(string(event.ResourceStatus), "_")
			found.hasPrincipal = isPrincipal && (operation == "CREATE" || operation == "UPDATE")
			return !isPrincipal
		}
		found.hasPrincipal = found.hasPrincipal || isPrincipal
		if aboutStack(event) || !strings.HasPrefix(string(event.ResourceStatus), "UPDATE_") {
			return true
		}
		at := *event.Timestamp
		switch {
		case !strings.HasSuffix(string(event.ResourceStatus), "_IN_PROGRESS"):
			ended[logicalID] = true
		case ended[logicalID]:
			// Its end has been counted, under the new physical id if it was a replacement.
			return true
		default:
			at = s.now
		}
		if isPrincipal {
			found.principal = at
			return false
		}
		if resourceType == nestedStackType {
			found.nested = later(found.nested, at)
		}
		return true
	})
	return found, err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
