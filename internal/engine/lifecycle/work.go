package lifecycle

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/engine/round"
	"github.com/policylatch/policylatch/internal/parallel"
)

const (
	// width is how many targets are worked on at once, each under its own lock.
	width = 8
	// A claim is posted no later than vouchFor after its owner's record showed it
	// wanted, well inside the time for which a ledger remembers its release.
	vouchFor   = plan.Memory / 2
	vouchAfter = vouchFor / 2
	// tagLag is how long IAM may still show a force-detach tag that the same deploy removed.
	tagLag = 10 * time.Second
	// maxLeft bounds the list of what was left attached; the log has it all.
	maxLeft = 25
)

// work does what the attempt's record says. Releases go first, as they make room.
func (r *run) work(ctx context.Context, attempt *owner.Attempt) error {
	if err := r.releaseGoing(ctx); err != nil {
		return err
	}
	if attempt.Claim == "" {
		return nil
	}
	spec := r.record.Spec(attempt)
	if spec.Exclusive == attach.OtherPrincipals && !attempt.Rollback && r.record.Entry(attempt.EvictionID()) == nil {
		if err := r.planEviction(ctx, attempt, spec); err != nil {
			return err
		}
	}

	request := r.request(ledger.OpClaim, attempt.Claim, attempt.Seq)
	request.Wish, request.Rollback, request.Committed = wish(spec), attempt.Rollback, attempt.Committed
	if attempt.Amendment != nil {
		request.Op = ledger.OpAmend
	}
	if err := r.submit(ctx, spec.Targets, request, r.vouch); err != nil {
		return err
	}
	if eviction := r.record.Entry(attempt.EvictionID()); eviction != nil {
		request = r.request(ledger.OpClaim, eviction.ID, attempt.Seq)
		request.Wish = evicting(spec)
		if err := r.submit(ctx, eviction.Spec.Targets, request, r.vouch); err != nil {
			return err
		}
	}

	if r.progress.Verified.IsZero() {
		r.progress.Verified = time.Now()
	}
	if spec.SettleSeconds == 0 {
		return nil
	}
	return retry.Sleep(ctx, time.Until(r.progress.Verified.Add(time.Duration(spec.SettleSeconds)*time.Second)))
}

// withdraw takes back what a failed attempt did.
func (r *run) withdraw(ctx context.Context, attempt *owner.Attempt) error {
	err := r.releaseGoing(ctx)
	if entry := r.record.Entry(attempt.Claim); entry != nil && attempt.Amendment != nil {
		request := r.request(ledger.OpAmend, entry.ID, attempt.Seq+1)
		request.Wish, request.Rollback, request.Committed = wish(entry.Spec), true, attempt.Committed
		err = errors.Join(err, r.submit(ctx, entry.Spec.Targets, request, nil))
	}
	return err
}

// releaseGoing releases the claims that must go, newest first. Only those that
// this event decided on can fail it.
func (r *run) releaseGoing(ctx context.Context) error {
	var failure error
	for _, entry := range slices.Backward(r.record.Entries) {
		// Releasing a ForceDetach claim for another event would rob that one of its effect.
		if entry.Going == nil || forces(entry) && entry.Going.By != r.event.Key {
			continue
		}
		switch err := r.release(ctx, entry); {
		case err == nil:
		case ctx.Err() != nil:
			return err
		case entry.Going.By != r.event.Key:
			r.Log.Warn("an earlier claim is still not released", "claim", entry.ID, "error", r.reason(err))
		case failure == nil:
			failure = err
		}
	}
	return failure
}

func (r *run) release(ctx context.Context, entry *owner.Entry) error {
	going := entry.Going
	request := r.request(ledger.OpRelease, entry.ID, going.Seq)
	request.Rollback, request.Committed, request.Provision = going.Rollback, going.Committed, entry.Spec.Provision
	if forces(entry) {
		request.ForceSince = going.ForceSince
		if err := retry.Sleep(ctx, time.Until(r.event.Received.Add(min(tagLag, r.event.Timeout/3)))); err != nil {
			return err
		}
	}
	return r.submit(ctx, entry.Spec.Targets, request, nil)
}

func forces(entry *owner.Entry) bool {
	return entry.Spec.Purpose == attach.ForceDetach && !entry.Going.ForceSince.IsZero()
}

func (r *run) request(op ledger.Op, claim string, seq int64) ledger.Request {
	return ledger.Request{
		ID: ledger.RequestID(claim, seq), Op: op, Claim: claim, Seq: seq,
		Owner: r.event.Owner, Received: r.event.Received, Deadline: r.workBy(),
	}
}

func wish(spec attach.Spec) ledger.Wish {
	wish := ledger.Wish{Purpose: spec.Purpose, Policies: spec.Policies, Options: spec.Options}
	wish.SettleSeconds = 0
	if spec.Exclusive != attach.OtherPolicies {
		wish.Except, wish.MaxRemovals = nil, 0
	}
	return wish
}

// submit has the request served on each target. A claim stops at its first
// failure; what takes something back goes on to the other targets.
func (r *run) submit(ctx context.Context, targets []attach.Target, request ledger.Request, vouch round.Vouch) error {
	var (
		mu       sync.Mutex
		skipped  = r.progress.Done[request.ID]
		refusals = make([]error, len(targets)-skipped)
	)
	done, err := parallel.Each(len(refusals), width, func(i int) error {
		target := targets[skipped+i]
		outcome, err := r.Rounds.Submit(ctx, target, request, vouch)
		if err != nil {
			return err
		}
		mu.Lock()
		r.note(target, outcome)
		mu.Unlock()
		if refusals[i] = r.judge(ctx, request, outcome); vouch != nil {
			return refusals[i]
		}
		return nil
	})
	if first := slices.IndexFunc(refusals[:done], func(err error) bool { return err != nil }); first >= 0 {
		done = first
		if err == nil {
			err = refusals[first]
		}
	}
	if r.progress.Done == nil {
		r.progress.Done = map[string]int{}
	}
	r.progress.Done[request.ID] = skipped + done
	return err
}

func (r *run) note(target attach.Target, outcome ledger.Outcome) {
	r.progress.Undoable = r.progress.Undoable || outcome.Undoable
	for _, policy := range outcome.Left {
		r.leave(target, policy, string(policy))
	}
}

// leave notes an attachment that should go and may not, under the given name.
func (r *run) leave(target attach.Target, policy attach.Policy, name string) {
	r.Log.Warn("left attached: the allow-lists do not cover removing it", "target", target.String(), "policy", policy)
	if len(r.progress.Left) < maxLeft && !slices.Contains(r.progress.Left, name) {
		r.progress.Left = append(r.progress.Left, name)
	}
}

// judge turns an outcome into an error. A rollback is not held up by a
// provisioning that fails with or without it.
func (r *run) judge(ctx context.Context, request ledger.Request, outcome ledger.Outcome) error {
	if outcome.Unprovisioned {
		metrics.Count(ctx, metrics.ProvisioningOwed, 1)
	}
	if outcome.Failure == "" {
		return nil
	}
	if outcome.Unprovisioned && request.Op == ledger.OpRelease {
		if deploy, err := stacks.Describe(ctx, r.Stacks, r.event.Owner.StackID, r.event.Sent); err == nil && deploy.RollingBack {
			return nil
		}
	}
	return errors.New(outcome.Failure)
}

// vouch checks now and then that the attempt is still open and has not failed.
func (r *run) vouch(ctx context.Context) (time.Time, error) {
	r.vouching <- struct{}{}
	defer func() { <-r.vouching }()
	if asked := time.Now(); asked.Sub(r.current) >= vouchAfter {
		record, _, err := r.Owners.Load(ctx, r.event.Event)
		if err != nil {
			return time.Time{}, err
		}
		if attempt := record.Attempt(r.event.Key); attempt == nil || attempt.Failure != "" {
			return time.Time{}, owner.ErrChanged
		}
		r.current = asked
	}
	return r.current.Add(vouchFor), nil
}
