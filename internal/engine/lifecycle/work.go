package lifecycle

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
)

// work does what the attempt's record says, and then lets its claim settle.
func (p *phase) work(ctx context.Context, attempt *owner.Attempt) error {
	if attempt.Claim != "" {
		p.settle = time.Duration(p.record.Spec(attempt).SettleSeconds) * time.Second
	}
	if err := p.untilProven(ctx, func() error { return p.apply(ctx, attempt) }); err != nil || attempt.Claim == "" {
		return err
	}
	if p.progress.Verified.IsZero() {
		p.progress.Verified = time.Now()
	}
	if p.settle == 0 {
		return nil
	}
	return p.rounds.Pause(ctx, p.progress.Verified.Add(p.settle))
}

// apply makes the attempt's requests. Releases go first, as they make room.
func (p *phase) apply(ctx context.Context, attempt *owner.Attempt) error {
	if err := p.releaseAll(ctx); err != nil || attempt.Claim == "" {
		return err
	}
	spec := p.record.Spec(attempt)
	if spec.Scheduled() {
		if err := p.Agenda.Add(ctx, p.event.Owner); err != nil {
			return err
		}
	}
	if spec.Rule != nil {
		return p.applyRule(ctx, attempt, spec)
	}
	request := p.request(ledger.OpClaim, attempt.Claim, attempt.Seq)
	// If the table never knew the resource, it may have lost the claims that protect others' policies.
	removes := !attempt.Rollback && !attempt.Unknown
	_, begun := p.progress.Done[request.ID]
	if spec.Exclusive == attach.OtherPrincipals && removes && !begun && p.record.Claim(attempt.EvictionID()) == nil {
		if err := p.planEviction(ctx, attempt, spec, request.Halfway()); err != nil {
			return err
		}
	}

	request.Terms, request.Rollback, request.Committed, request.NoRemovals = ledger.TermsOf(spec), attempt.Rollback, attempt.Committed, attempt.Unknown
	request.SkipListed = p.event.Kind == owner.Update && !p.event.Triggered
	if attempt.Amendment != nil {
		request.Op = ledger.OpAmend
	}
	renamed, err := p.renamedTargets(ctx, p.record.Claim(attempt.Claim))
	if err != nil {
		return err
	}
	if err := p.submit(ctx, spec.Targets, request, renamed); err != nil {
		return err
	}
	if eviction := p.record.Claim(attempt.EvictionID()); eviction != nil {
		request = p.request(ledger.OpClaim, eviction.ID, attempt.Seq)
		request.Terms = ledger.EvictionOf(spec)
		return p.submit(ctx, eviction.Spec.Targets, request, nil)
	}
	return nil
}

// withdraw takes back what a failed attempt did.
func (p *phase) withdraw(ctx context.Context, attempt *owner.Attempt) error {
	err := p.releaseAll(ctx)
	if claim := p.record.Claim(attempt.Claim); claim != nil && attempt.Amendment != nil && !p.shouldResumeLater(err) {
		if claim.Spec.Rule != nil {
			return errors.Join(err, p.restoreRule(ctx, attempt, claim))
		}
		request := p.request(ledger.OpAmend, claim.ID, attempt.Seq+1)
		request.Terms, request.Rollback, request.Committed = ledger.TermsOf(claim.Spec), true, attempt.Committed
		err = errors.Join(err, p.submit(ctx, claim.Spec.Targets, request, nil))
	}
	return err
}

// releaseAll releases the claims that must go, newest first. Only those that this
// event decided on can fail it.
func (p *phase) releaseAll(ctx context.Context) (failure error) {
	for _, claim := range slices.Backward(p.record.Claims) {
		if claim.Release == nil {
			continue
		}
		ours := claim.Release.By == p.event.Key
		// A ForceDetach claim acts as it is released, so only the event that decided on that may release it.
		if !ours && claim.Spec.Purpose == attach.ForceDetach && !claim.Release.ForceSince.IsZero() {
			continue
		}
		switch err := p.release(ctx, claim); {
		case err == nil:
		case ctx.Err() != nil || p.shouldResumeLater(err):
			return err
		case !ours:
			p.log.Warn("an earlier claim is still not released", "claim", claim.ID, "error", p.reason(err))
		case failure == nil:
			failure = err
		}
	}
	return failure
}

func (p *phase) release(ctx context.Context, claim *owner.Claim) error {
	if claim.Spec.Rule != nil {
		return p.releaseRule(ctx, claim)
	}
	release := claim.Release
	request := p.request(ledger.OpRelease, claim.ID, release.Seq)
	request.Rollback, request.Committed, request.Teardown = release.Rollback, release.Committed, release.Teardown
	request.ForceSince, request.TagsChanged = release.ForceSince, release.TagsChanged
	// A ledger that no longer has the claim may still owe its provisioning to a Delete
	// that failed. A claim that failed has been undone and provisioned for already.
	request.Provision = claim.Spec.Provision && claim.Answered()
	if request.Successor = p.record.Successor(claim); request.Successor != nil {
		request.Provision = request.Successor.Provision
	}

	otherNames, renamed, err := p.otherNames(ctx, claim)
	if err != nil {
		return err
	}
	for _, target := range otherNames {
		// Other names go first: they are found through the claim's own ledgers, which forget it once it is released.
		if succeeded, err := p.submitOne(ctx, target, request, renamed); !succeeded {
			return err
		}
	}
	return p.submit(ctx, claim.Spec.Targets, request, renamed)
}

func (p *phase) request(op ledger.Op, claim string, seq int64) ledger.Request {
	return ledger.Request{
		ID: ledger.RequestID(claim, seq), Op: op, Claim: claim, Seq: seq,
		Owner: p.event.Owner, Received: p.event.Received, Deadline: p.workBy().Add(-p.settle),
	}
}
