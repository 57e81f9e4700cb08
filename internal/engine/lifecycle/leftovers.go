package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/provider"
)

// An event that runs out of time leaves its releases in the record, for the resource's next
// event. There may be none, so it also asks the scheduled pass to finish them.

// leaveForPass is called before an event's answer is stored. The answer matters more, so it gets half of the time.
func (r *run) leaveForPass() {
	if !r.Scheduled || !slices.ContainsFunc(r.record.Claims, leftOver) && !r.withdrawalFailed {
		return
	}
	halfway := time.Now().Add(time.Until(r.answerBy()) / 2)
	if err := r.within(halfway, func(ctx context.Context) error { return r.Agenda.AddLeftover(ctx, r.event.Owner) }); err != nil {
		r.log.Warn("unfinished work not left for the scheduled pass", "error", err.Error())
	}
}

// leftOver leaves out ForceDetach, which may act only in the deploy that deletes it.
func leftOver(claim *owner.Claim) bool {
	return claim.Release != nil && claim.Spec.Purpose != attach.ForceDetach
}

// FinishLeftovers carries out what the resource's events decided to take back, and makes no decision
// of its own. It reports whether that work is over, as it also is if AWS has refused it.
func FinishLeftovers(ctx context.Context, p *provider.Provider, log *slog.Logger, resource attach.Owner, invocation string) (over bool, err error) {
	now := time.Now()
	event := Event{Event: owner.Event{Owner: resource, Sent: now, Received: now}, Timeout: timing.EventLifetime, Invocation: invocation}
	r := &run{Provider: p, log: log, event: event, invocation: ctx, started: now}
	if r.record, _, err = p.Records.Load(ctx, event.Event); err != nil {
		return false, err
	}
	if r.record.AtWork(now) {
		// An event is at work, and may yet finish it.
		return false, nil
	}
	var refusals error
	err = r.during(r.workBy(), func(ctx context.Context, p *phase) error {
		return p.untilProven(ctx, func() error {
			refusals = nil
			for _, claim := range slices.Backward(p.record.Claims) {
				err := p.finishClaim(ctx, claim)
				if _, refused := errors.AsType[*requestFailed](err); !refused && err != nil {
					return err
				}
				refusals = errors.Join(refusals, err)
			}
			return nil
		})
	})
	if err == nil && r.record.DropReleased(r.progress) {
		err = p.Records.Save(ctx, event.Event, r.record, nil)
	}
	return err == nil, errors.Join(err, refusals)
}

// finishClaim releases a claim that must go. Of any other it finishes the jobs, which are all
// overdue: a round then undoes those that would grant, and completes those that take back.
func (p *phase) finishClaim(ctx context.Context, claim *owner.Claim) error {
	if leftOver(claim) {
		return p.release(ctx, claim)
	}
	if last := claim.Versions[len(claim.Versions)-1]; claim.Spec.Rule != nil && claim.Answered() && last.Status == owner.Pending {
		// Until its failed amendment is taken back, a rule does not follow the organisation.
		return p.restoreRule(ctx, &owner.Attempt{Seq: last.Seq, Committed: last.Seq - 1}, claim)
	}
	if claim.Spec.Purpose != attach.Attachments && claim.Spec.Purpose != attach.Boundary {
		return nil
	}
	all, err := p.readLedgers(ctx, claim.Spec.Targets)
	for i := 0; err == nil && i < len(all); i++ {
		for _, job := range all[i].Jobs {
			if err == nil && job.Claim == claim.ID && job.Deadline.Before(time.Now()) {
				_, err = p.rounds.Submit(ctx, all[i].Target, job.Request)
			}
		}
	}
	return err
}
