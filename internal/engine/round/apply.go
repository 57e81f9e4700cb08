package round

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
)

const (
	// callAgainAfter is when a change that lists still do not show counts as lost.
	callAgainAfter = 3 * time.Second
	// quotaLag is how long a detached policy may still count against the quota.
	quotaLag = 6 * time.Second
	// maxRepeats bounds the detaches made in a row to be sure of one.
	maxRepeats = 8
)

// call is the last try at a step.
type call struct {
	at time.Time
	// refusal is nil if AWS took the call.
	refusal *targets.Refusal
	// needless says that AWS found the change already made.
	needless bool
}

// apply takes the steps one at a time, since AWS may lose or refuse concurrent
// changes to one target.
func (r *round) apply(ctx context.Context) error {
	steps := slices.Clone(r.turn.Ledger.Steps)
	slices.SortStableFunc(steps, func(a, b *ledger.Step) int { return plan.Rank(a) - plan.Rank(b) })
	for _, step := range steps {
		if !r.due(step) {
			continue
		}
		if reason := r.plan.Forbids(step.Change); reason != "" {
			r.now().Refused(step, reason)
			continue
		}
		if r.Approved != nil && !r.Approved(step.Change) {
			return fmt.Errorf("the ledger of %s asks for more than was shown, so %s; run the command again", r.turn.Ledger.Target, step.Undone())
		}
		refusal, err := r.call(ctx, step)
		if err == nil && refusal == nil && r.couldHideLoss(step) {
			err = r.insist(ctx, step)
		}
		if err != nil {
			return err
		}
		if refusal != nil && !r.refused(step, refusal) {
			break
		}
	}
	return nil
}

// couldHideLoss reports whether a list could bear the step out although IAM lost
// it to another tool's write: by being older than our opposite change, or by
// skipping the policy between pages. Removing a boundary is left out, since the
// function's role is denied that once there is none.
func (r *round) couldHideLoss(step *ledger.Step) bool {
	doubtful := time.Now().Before(step.DoubtUntil) || step.Action == targets.Detach && r.plan.View.Paged
	return doubtful && r.turn.Ledger.Target.Kind != attach.PermissionSet && step.Policy != ""
}

// insist repeats a call that was taken: a detach until IAM says that there is nothing
// to detach, and anything else once. A refusal of a repeat takes nothing back.
func (r *round) insist(ctx context.Context, step *ledger.Step) (err error) {
	taken, repeats := r.calls[step], 1
	if step.Action == targets.Detach {
		repeats = maxRepeats
	}
	for ; repeats > 0 && err == nil && !r.calls[step].needless; repeats-- {
		_, err = r.call(ctx, step)
	}
	r.calls[step] = taken
	return err
}

func (r *round) due(step *ledger.Step) bool {
	steps := r.turn.Ledger.Steps
	if !slices.Contains(steps, step) || r.unstored(step) {
		return false
	}
	if step.Last && slices.ContainsFunc(steps, func(other *ledger.Step) bool {
		return other.Action == targets.Attach && slices.ContainsFunc(other.Jobs, func(id string) bool { return slices.Contains(step.Jobs, id) })
	}) {
		return false
	}
	return !r.accepted(step) || r.couldHideLoss(step) || time.Since(r.calls[step].at) >= callAgainAfter
}

func (r *round) accepted(step *ledger.Step) bool {
	last, called := r.calls[step]
	return called && last.refusal == nil
}

func (r *round) call(ctx context.Context, step *ledger.Step) (*targets.Refusal, error) {
	r.waitingFor = "AWS to take a change: " + step.Undone()
	step.Untried = false
	err := r.adapter.Apply(r.fenced(ctx, true), r.turn.Ledger.Target, step.Change)
	refusal, needless := targets.AsRefusal(err), errors.Is(err, targets.ErrAlreadyMade)
	if err != nil && refusal == nil && !needless {
		return nil, err
	}
	// An unanswered try of this call must not land after a later, opposite one.
	if err := retry.Sleep(ctx, time.Until(r.unsureUntil())); err != nil {
		return nil, err
	}
	r.calls[step] = call{at: time.Now(), refusal: refusal, needless: needless}
	switch {
	case refusal != nil:
		r.log.Info("change refused", "action", step.Action, "policy", step.Policy, "reason", refusal.Reason)
	case step.Repeat:
	case step.Action == targets.Detach:
		r.freed = time.Now()
	case step.Action == targets.Attach:
		r.freed = time.Time{}
	}
	return refusal, nil
}

// refused acts on a refusal, and reports whether the other steps are worth trying now.
func (r *round) refused(step *ledger.Step, refusal *targets.Refusal) bool {
	switch refusal.Cause {
	case targets.Busy:
		// If the list shows the change, the conflict may only mean that it is made.
		return r.plan.View.Shows(step.Change)
	case targets.NotFound:
		r.now().NotFound(step, refusal.Reason)
	case targets.Full:
		if time.Since(r.freed) >= quotaLag && !r.roomIsComing() {
			r.now().OverQuota(step, refusal.Reason)
		}
		return false
	case targets.Permanent:
		// A list may yet show that there was nothing to remove.
		if !step.Removes() {
			r.now().Refused(step, refusal.Reason)
		}
	}
	return true
}

func (r *round) roomIsComing() bool {
	return slices.ContainsFunc(r.turn.Ledger.Steps, func(step *ledger.Step) bool {
		_, called := r.calls[step]
		return step.Action == targets.Detach && !step.Last && !called
	})
}

// verify lists the target and ends the steps that the list bears out.
func (r *round) verify(ctx context.Context) error {
	var (
		called []*ledger.Step
		scope  targets.Scope
	)
	for _, step := range r.turn.Ledger.Steps {
		if _, ok := r.calls[step]; ok {
			called, scope = append(called, step), scope.With(step.Scope())
		}
	}
	if len(called) == 0 {
		return nil
	}
	if err := r.look(ctx, scope); err != nil || r.plan.View.Missing || r.plan.Unreadable != "" {
		return err
	}
	for _, step := range called {
		if slices.Contains(r.turn.Ledger.Steps, step) {
			r.verifyStep(step)
		}
	}
	return nil
}

func (r *round) verifyStep(step *ledger.Step) {
	refusal, shown := r.calls[step].refusal, r.plan.View.Shows(step.Change)
	switch {
	case shown && (refusal == nil || time.Now().After(step.DoubtUntil)):
		r.log.Info("verified", "action", step.Action, "policy", step.Policy, "reason", step.Reason, "owner", step.Owner.String())
		r.now().Verified(step)
	case refusal == nil:
		r.waitingFor = "a list to show the change: until then " + step.Undone()
	case refusal.Cause == targets.Permanent && !shown:
		r.now().Refused(step, refusal.Reason)
	default:
		r.waitingFor = "this to pass: " + refusal.Reason
	}
}
