package plan

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// This file decides when a round reads its target, and how much of it. How far
// the result can be believed is in reads.go.

// reading is what a round knows of its view.
type reading struct {
	// covered is the scope of the view, and identified when its identity was read.
	covered    targets.Scope
	identified time.Time
	// unreadable is why there is no view, if AWS refused to give one.
	unreadable string
}

func (r *Round) forgetView() { r.reading = reading{} }

// readNeeded says what must be read before the jobs can be decided.
func (r *Round) readNeeded() (targets.Scope, bool) {
	scope := r.scope()
	arrivals := slices.ContainsFunc(r.jobsAt(ledger.Queued), func(job *ledger.Job) bool { return job.Taken.After(r.identified.Add(timing.ViewReuse)) })
	if scope == (targets.Scope{}) || r.covered.With(scope) == r.covered && !arrivals {
		return scope, false
	}
	if r.ReadAt.IsZero() {
		r.WaitingFor = "AWS to list its policies"
	}
	scope.Identity = arrivals || !r.viewIsUsable()
	return scope, true
}

// scope is what the jobs need to see. Each part of it costs a call.
func (r *Round) scope() (scope targets.Scope) {
	for _, job := range r.Ledger.Jobs {
		terms, claim := job.Terms, r.Ledger.Claim(job.Claim)
		switch {
		case job.Op == ledger.OpRelease && (job.Stage != ledger.Queued || r.changesNothing(job, claim)):
			// Once it has begun, its marks say what it needs.
			terms = ledger.Terms{}
		case job.Op == ledger.OpRelease && claim == nil:
			terms = job.Renamed.Claim.Terms
		case claim != nil && (job.Op == ledger.OpRelease || job.Op == ledger.OpRepair):
			terms = claim.Terms
		}
		scope = scope.With(scopeOf(terms))
		for _, mark := range slices.Concat(job.Marks, job.Unproven) {
			scope = scope.With(scopeOf(ledger.Terms{Purpose: purposeOf(mark), Policies: []attach.Policy{mark.Policy}}))
		}
	}
	// Without that setting the function's role may not even list them.
	scope.Inline = scope.Inline && r.Limits.InlineDeletion
	// A provisioning's "not found" does not say whether the set is there.
	scope.Identity = scope.Identity || r.Ledger.Provisioning.State == ledger.Failed
	return scope
}

func purposeOf(mark ledger.Mark) attach.Purpose {
	if mark.Boundary {
		return attach.Boundary
	}
	return attach.Attachments
}

func scopeOf(terms ledger.Terms) targets.Scope {
	scope := targets.Scope{Identity: terms.Purpose != ""}
	switch {
	case terms.Purpose == attach.Boundary:
		scope.Boundary = true
	case terms.Purpose == attach.ForceDetach || terms.Exclusive != attach.Shared:
		scope.Policies, scope.References, scope.Inline = true, true, terms.DeleteInline
	default:
		for _, policy := range terms.Policies {
			scope = scope.With(targets.Showing(policy))
		}
	}
	return scope
}

// takeRead takes the result of a Read that was sent at the given time.
func (r *Round) takeRead(sent time.Time, result Result) {
	view, scope := result.View, r.last.Scope
	if scope.Identity {
		r.identified = sent
	}
	// The identity is left out of a read only when the last one showed the principal.
	if view.Identity.ID == "" && !view.Missing {
		view.Identity = r.View.Identity
	}
	scope.Identity = true
	r.View, r.ReadAt, r.covered, r.unreadable = view, sent, scope, ""
	r.readSinceWrites()
	switch {
	case result.Refusal != nil:
		r.unreadable = result.Refusal.Reason
	case r.principalPresence() != present:
		r.WaitingFor = "AWS to find it"
	default:
		r.noticeRecreatedPrincipal()
		for _, policy := range view.Policies {
			if attachment := r.Ledger.Track(policy); attachment.Origin != ledger.Ours && r.presence(policy) == present {
				attachment.Listed = sent
			}
		}
	}
}

// viewIsUsable reports whether the view shows the principal that the ledger describes.
func (r *Round) viewIsUsable() bool {
	return r.covered.Identity && r.unreadable == "" && r.principalPresence() == present
}

// targetIsGone reports whether the view proves that the target does not exist.
func (r *Round) targetIsGone() bool {
	return r.covered.Identity && r.unreadable == "" && r.principalPresence() == absent
}
