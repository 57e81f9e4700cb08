package round

import (
	"context"
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

const (
	// A provisioning's status is read after a third of the time that it has
	// taken so far, within these bounds.
	firstStatusRead   = time.Second
	slowestStatusRead = 10 * time.Second
	// strainedStatusRead leaves the instance's one rate limit to calls that do work.
	strainedStatusRead = 3 * time.Second
	// notFoundTries is how often "not found" must be said before we believe it:
	// it is also what a set says for a moment while an assignment is torn down.
	notFoundTries = 3
)

var notFoundBackoff = retry.Backoff{First: 500 * time.Millisecond, Longest: 2 * time.Second}

func (r *round) provisioner() (targets.Provisioner, error) {
	provisioner, ok := r.adapter.(targets.Provisioner)
	if !ok {
		return nil, fmt.Errorf("%s cannot be provisioned", r.turn.Ledger.Target)
	}
	return provisioner, nil
}

// provision starts a provisioning and stores its id, so that whoever holds the
// lock next waits for it instead of starting another. If the set is busy it does nothing.
func (r *round) provision(ctx context.Context) error {
	provisioner, err := r.provisioner()
	if err != nil {
		return err
	}
	r.waitingFor = "AWS to start provisioning it"
	state, err := persist(ctx, func() (targets.Provisioning, error) {
		return provisioner.Provision(r.fenced(ctx, false), r.turn.Ledger.Target)
	})
	switch refusal := targets.AsRefusal(err); {
	case refusal == nil && err != nil:
		return err
	case refusal == nil && !state.Done:
		r.turn.Ledger.Provisioning = &ledger.Provisioning{ID: state.ID, Started: time.Now()}
		return r.save(ctx)
	case refusal == nil:
	case refusal.Cause == targets.Busy:
		r.waitingFor = "this to pass: " + refusal.Reason
		r.conflicts++
		return idleBackoff.Wait(ctx, r.conflicts)
	case refusal.Cause == targets.NotFound:
		// The set is gone, or is in no account: there is nowhere to provision to.
	default:
		state.Failure = refusal.Reason
	}
	return r.provisioned(ctx, state)
}

func (r *round) awaitProvisioning(ctx context.Context) error {
	provisioner, err := r.provisioner()
	if err != nil {
		return err
	}
	l := r.turn.Ledger
	r.waitingFor = "provisioning " + l.Provisioning.ID
	// One that an earlier holder started may be over already.
	for wait := time.Until(l.Provisioning.Started.Add(r.statusWait(0))); ; wait = r.statusWait(time.Since(l.Provisioning.Started)) {
		if err := retry.Sleep(ctx, wait); err != nil {
			return err
		}
		state, err := persist(ctx, func() (targets.Provisioning, error) {
			return provisioner.Provisioning(r.fenced(ctx, false), l.Target, l.Provisioning.ID)
		})
		switch refusal := targets.AsRefusal(err); {
		case refusal == nil && err != nil:
			return err
		case refusal == nil && !state.Done:
			continue
		case refusal == nil:
		case refusal.Cause == targets.NotFound:
			// Its result is unknown, so it is still owed, unless this keeps
			// happening to a set that is only being torn down.
			if r.unknown++; r.unknown < notFoundTries || !r.now().OnlyReleasing() {
				l.Provisioning = nil
				return nil
			}
		default:
			state.Failure = refusal.Reason
		}
		return r.provisioned(ctx, state)
	}
}

func (r *round) statusWait(age time.Duration) time.Duration {
	shortest := firstStatusRead
	if r.strained.Load() {
		shortest = strainedStatusRead
	}
	return min(max(age/3, shortest), slowestStatusRead)
}

func (r *round) provisioned(ctx context.Context, state targets.Provisioning) error {
	r.log.Info("provisioning ended", "id", state.ID, "failure", state.Failure)
	r.conflicts = 0
	if state.Failure != "" {
		// Claims are about to be taken back, and our last look may have been narrow, or none.
		if err := r.refresh(ctx, r.now().Scope()); err != nil {
			return err
		}
	}
	r.now().Provisioned(state)
	return nil
}

// persist repeats a call that says "not found".
func persist(ctx context.Context, call func() (targets.Provisioning, error)) (targets.Provisioning, error) {
	for tries := 1; ; tries++ {
		state, err := call()
		if refusal := targets.AsRefusal(err); refusal == nil || refusal.Cause != targets.NotFound || tries == notFoundTries {
			return state, err
		}
		if err := notFoundBackoff.Wait(ctx, tries-1); err != nil {
			return state, err
		}
	}
}
