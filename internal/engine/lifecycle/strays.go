package lifecycle

import (
	"context"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/stacks"
)

// removalWait is how long a stack gets to drop a resource whose Delete we have answered.
const removalWait = time.Minute

var removalBackoff = retry.Backoff{First: time.Second, Longest: 8 * time.Second}

// ReleaseStrays follows a Delete whose answer had Strays. A Delete looks the same
// whether its claim was replaced or its resource removed; only once it has been
// answered does the stack show which. An error asks Lambda for another try.
func (s *Services) ReleaseStrays(ctx context.Context, event Event) error {
	if !s.leavesStack(ctx, event) {
		return nil
	}
	event.Key += "-strays"
	event.removed, event.Abandon, event.Last = true, "", false
	event.Received, event.Timeout = time.Now(), time.Hour
	answer, err := s.Run(ctx, event)
	if answer.Failure != "" {
		s.Log.Error("a claim that CloudFormation never heard of is not released; run policylatch drift", "error", answer.Failure)
	}
	return err
}

func (s *Services) leavesStack(ctx context.Context, event Event) bool {
	ctx, cancel := context.WithTimeout(ctx, removalWait)
	defer cancel()
	for tries := 0; removalBackoff.Wait(ctx, tries) == nil; tries++ {
		held, err := stacks.HeldID(ctx, s.Stacks, event.Owner)
		if err != nil || held == event.PhysicalID {
			continue
		}
		if held != "" {
			return false
		}
		// A later operation may be about to send a Delete of its own.
		if deploy, err := stacks.Describe(ctx, s.Stacks, event.Owner.StackID, event.Sent); err == nil && !deploy.MovedOn {
			return true
		}
	}
	s.Log.Warn("the stack did not show whether the resource was removed; policylatch drift will")
	return false
}
