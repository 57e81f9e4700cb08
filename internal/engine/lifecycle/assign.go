package lifecycle

import (
	"context"
	"errors"
	"time"

	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/assigner"
	"github.com/policylatch/policylatch/internal/spec/lookup"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// A rule of assignments has the same record, and its events the same meanings, as any other
// resource. This file turns those into requests for package assigner, in place of rounds.

const notFollowed = "This rule will not follow its units, because the provider's ReconcileSchedule is none: " +
	"an account that joins or leaves one changes nothing until the resource is next updated."

// asked is when CloudFormation sent the event, or a moment later. Its URL tells only the second, by another clock.
func (e Event) asked() time.Time {
	if latest := e.Sent.Add(time.Second + timing.ClockSkew); latest.Before(e.Received) {
		return latest
	}
	return e.Received
}

func (r *run) resolver() *lookup.Resolver {
	resolver := r.Resolver(r.event.Received)
	resolver.TreeFrom = r.event.asked()
	return resolver
}

// declareRule resolves a rule, and checks all its assignments against the allow-lists.
func (r *run) declareRule(ctx context.Context, declaration props.Declaration) (attach.Spec, error) {
	if len(r.Limits.Assignments) == 0 {
		return attach.Spec{}, errors.New("account assignments are switched off in this install of policylatch; set the provider's AllowedAssignments")
	}
	spec, err := r.resolver().Resolve(ctx, declaration)
	if err != nil {
		return attach.Spec{}, err
	}
	return spec, r.resolver().CheckRule(ctx, spec, r.Limits)
}

func (p *phase) applyRule(ctx context.Context, attempt *owner.Attempt, spec attach.Spec) error {
	request := &assign.Request{
		Op: assign.Apply, Claim: attempt.Claim, Seq: attempt.Seq, Spec: spec,
		Rollback: attempt.Rollback, Committed: attempt.Committed, NoRemovals: attempt.Unknown,
		Inherits: p.event.Kind == owner.Update && (!p.event.Triggered || attempt.Rollback),
	}
	if spec.Rule.Follows() && !p.Scheduled {
		p.list(&p.progress.Notes, notFollowed)
	}
	if attempt.Rollback && attempt.Amendment != nil {
		request.Op = assign.Restore
	}
	return p.submitRule(ctx, request)
}

func (p *phase) restoreRule(ctx context.Context, attempt *owner.Attempt, claim *owner.Claim) error {
	return p.submitRule(ctx, &assign.Request{
		Op: assign.Restore, Claim: claim.ID, Seq: attempt.Seq + 1, Spec: claim.Spec, Rollback: true, Committed: attempt.Committed,
	})
}

func (p *phase) releaseRule(ctx context.Context, claim *owner.Claim) error {
	release := claim.Release
	return p.submitRule(ctx, &assign.Request{
		Op: assign.Release, Claim: claim.ID, Seq: release.Seq, Spec: claim.Spec,
		Rollback: release.Rollback, Committed: release.Committed, Teardown: release.Teardown,
	})
}

func (p *phase) submitRule(ctx context.Context, request *assign.Request) error {
	id := ledger.RequestID(request.Claim, request.Seq)
	if _, done := p.progress.Done[id]; done {
		return nil
	}
	request.Owner, request.Since = p.event.Owner, p.event.asked()
	engine := assigner.New(p.Provider, p.rounds)
	engine.Tree = p.resolver().Tree
	report, err := engine.Submit(ctx, request)
	if err != nil {
		return err
	}
	for _, note := range report.Notes() {
		p.list(&p.progress.Notes, note)
	}
	if report.Failure != "" {
		return &requestFailed{report.Failure}
	}
	for _, left := range report.Left.Spelt() {
		p.list(&p.progress.Left, left)
	}
	if p.progress.Done == nil {
		p.progress.Done = map[string]int{}
	}
	p.progress.Done[id] = len(request.Spec.Targets)
	return nil
}
