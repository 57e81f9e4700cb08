package lifecycle

import (
	"context"
	"log/slog"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/provider"
)

var removalBackoff = retry.Backoff{First: time.Second, Longest: 8 * time.Second}

// ReleaseUnacknowledged follows a Delete whose answer had Unacknowledged. A Delete
// looks the same whether its claim was replaced or its resource removed; only once it
// has been answered does the stack show which. An error asks Lambda for another try.
func ReleaseUnacknowledged(ctx context.Context, p *provider.Provider, log *slog.Logger, event Event) error {
	if !leavesStack(ctx, p.Stacks, log, event) {
		return nil
	}
	event.Key += "-strays"
	event.removed, event.Abandon, event.Last, event.MayPark = true, "", false, false
	event.Received, event.Timeout = time.Now(), timing.EventLifetime
	answer, err := Run(ctx, p, log, event)
	if answer.Failure != "" {
		log.Error("a claim that CloudFormation never heard of is not released; run policylatch drift", "error", answer.Failure)
	}
	return err
}

func leavesStack(ctx context.Context, client stacks.Client, log *slog.Logger, event Event) bool {
	ctx, cancel := context.WithTimeout(ctx, timing.ResourceRemoval)
	defer cancel()
	for tries := 0; removalBackoff.Wait(ctx, tries) == nil; tries++ {
		held, err := stacks.HeldID(ctx, client, event.Owner)
		if err != nil || held == event.PhysicalID {
			continue
		}
		if held != "" {
			return false
		}
		// A later operation may be about to send a Delete of its own.
		if deploy, err := stacks.Describe(ctx, client, event.Owner.StackID, event.Sent); err == nil && !deploy.MovedOn {
			return true
		}
	}
	log.Warn("the stack did not show whether the resource was removed; policylatch drift will")
	return false
}
