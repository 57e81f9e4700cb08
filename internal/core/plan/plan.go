// Package plan makes every decision about a target. It has no clock and no
// network: given a ledger, the time and what AWS shows, it turns requests into
// steps in the ledger, and the results of steps into outcomes.
//
// Who owns an attachment is decided in ownership.go, what an exclusive claim
// removes in exclusive.go, and which boundary is in force in boundary.go.
package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

const (
	// Memory is how long the ledger remembers changes, releases and outcomes. It
	// is the longest that we allow a list to be stale.
	Memory = time.Minute
	// patience is how long after an event's arrival something that it names may
	// still be too new to be found.
	patience = 40 * time.Second
)

// Plan is the inputs of a decision. Its methods change Ledger and nothing else.
type Plan struct {
	Ledger *ledger.Ledger
	Limits attach.Limits
	Now    time.Time
	View   targets.View
	// Unreadable is why there is no view, if AWS refused to give one.
	Unreadable string
	// Full says that the ledger has no room for another claim.
	Full bool
}

// Receive queues the requests that are not already known.
func (p *Plan) Receive(requests []ledger.Request) {
	l := p.Ledger
	for _, request := range requests {
		if _, settled := l.Outcomes[request.ID]; !settled && l.Job(request.ID) == nil {
			l.Jobs = append(l.Jobs, &ledger.Job{Request: request, Stage: ledger.Queued})
		}
	}
}

// Scope is what Advance needs to see of the target.
func (p *Plan) Scope() targets.Scope {
	var scope targets.Scope
	for _, job := range p.Ledger.Jobs {
		wish := job.Wish
		if claim := p.Ledger.Claim(job.Claim); claim != nil && (job.Op == ledger.OpRelease || job.Op == ledger.OpRepair) {
			wish = claim.Wish
		}
		scope = scope.With(scopeOf(wish))
	}
	for _, step := range p.Ledger.Steps {
		scope = scope.With(step.Scope())
	}
	scope.Identity = true
	return scope
}

func scopeOf(wish ledger.Wish) targets.Scope {
	switch {
	case wish.Purpose == attach.Boundary:
		return targets.Scope{Boundary: true}
	case wish.Purpose == attach.ForceDetach || wish.Exclusive != attach.Shared:
		return targets.Scope{Policies: true, References: true}
	}
	var scope targets.Scope
	for _, policy := range wish.Policies {
		scope = scope.With(targets.Showing(policy))
	}
	return scope
}

// Advance starts the queued jobs that can start. The view must cover Scope.
func (p *Plan) Advance() {
	if p.Unreadable == "" && !p.recognise() {
		return
	}
	p.lapse()
	// Claims go first, so that an attachment passing from one claim to another
	// is never without one.
	for _, job := range p.jobsAt(ledger.Queued) {
		if job.Op != ledger.OpRelease && p.Ledger.Job(job.ID) != nil && p.mayStart(job) {
			p.startClaim(job)
		}
	}
	for _, job := range p.jobsAt(ledger.Queued) {
		if job.Op == ledger.OpRelease && p.Ledger.Job(job.ID) != nil {
			p.startRelease(job)
		}
	}
	switch {
	case p.Unreadable != "":
		for len(p.Ledger.Steps) > 0 {
			p.Refused(p.Ledger.Steps[0], p.Unreadable)
		}
	case p.View.Missing:
		p.vanished()
	}
}

// Forget drops what has outlived its use. The inbox must have just been emptied,
// or a request could be left there that a forgotten release would have stopped.
func (p *Plan) Forget() {
	l := p.Ledger
	old := func(at time.Time) bool { return p.Now.Sub(at) > Memory }
	l.Recent = slices.DeleteFunc(l.Recent, func(r ledger.Recent) bool { return old(r.At) })
	maps.DeleteFunc(l.Outcomes, func(_ string, o ledger.Outcome) bool { return old(o.At) })
	maps.DeleteFunc(l.Released, func(claim string, at time.Time) bool {
		return old(at) && !slices.ContainsFunc(l.Jobs, func(j *ledger.Job) bool { return j.Claim == claim })
	})
}

func (p *Plan) jobsAt(stages ...ledger.Stage) []*ledger.Job {
	return those(p.Ledger.Jobs, func(job *ledger.Job) bool { return slices.Contains(stages, job.Stage) })
}

func (p *Plan) impatient(job *ledger.Job) bool { return p.Now.Sub(job.Received) >= patience }

// those is a new slice of the items that match, so the original may change meanwhile.
func those[T any](items []T, match func(T) bool) []T {
	var matching []T
	for _, item := range items {
		if match(item) {
			matching = append(matching, item)
		}
	}
	return matching
}

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(other T) bool { return other == item })
}
