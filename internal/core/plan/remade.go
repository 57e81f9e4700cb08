package plan

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
)

// IsRemade reports whether the claim was made for an earlier principal than the one in view.
func (p *Plan) IsRemade(claim *ledger.Claim) bool {
	known := p.Ledger.Principal.ID
	replaced := known != "" && known != p.View.Identity.ID
	return !p.View.Missing && (claim.Remade || replaced && !p.sinceCreated(claim.Since) && !p.sinceCreated(claim.Renewed))
}

// sinceCreated reports whether a call made then reached the principal in view, whichever
// one a read showed. IAM gives a principal's age in whole seconds.
func (p *Plan) sinceCreated(at time.Time) bool {
	return !at.Before(p.View.Identity.Created.Add(time.Second))
}

// currentClaims is those that were made for the principal that the ledger describes.
func (p *Plan) currentClaims() []*ledger.Claim {
	return those(p.Ledger.Claims, func(claim *ledger.Claim) bool { return !claim.Remade })
}

// remade forgets all that we found and did on an earlier principal of this
// name. Its claims stay, but only their owners can ask for them again.
//
// A stale read may have let us work on the new one already. What claims asked
// for then stands, but nothing that the read showed is ever put back.
func (p *Plan) remade() {
	l := p.Ledger
	for _, claim := range l.Claims {
		claim.Removed = nil
		if p.IsRemade(claim) {
			claim.Remade, claim.Yields = true, nil
		}
	}
	current := p.currentClaims()
	isCurrent := func(job *ledger.Job) bool { return slices.Contains(current, l.Claim(job.Claim)) }
	l.Steps = those(l.Steps, func(step *ledger.Step) bool {
		claimed := slices.ContainsFunc(current, func(claim *ledger.Claim) bool { return step.Policy.In(claim.Policies) })
		return (claimed || step.Removes()) && slices.ContainsFunc(p.jobsOf(step), isCurrent)
	})
	l.Recent = those(l.Recent, func(recent ledger.Recent) bool { return p.sinceCreated(recent.At) })
	l.Attachments, l.Boundary, l.Sighted = p.carriedAttachments(), p.carriedBoundary(), nil
	for _, job := range p.jobsAt(ledger.Applying) {
		if job.Op != ledger.OpRelease && !isCurrent(job) {
			p.undo(job)
			p.dropGoing(job)
			job.Stage = ledger.Queued
		}
	}
}

// carriedAttachments is the current claims' records, less what was found on an earlier principal.
func (p *Plan) carriedAttachments() (records []*ledger.Attachment) {
	for _, record := range p.Ledger.Attachments {
		naming := those(p.Ledger.Claims, func(claim *ledger.Claim) bool { return names(claim, record.Policy) })
		if !slices.ContainsFunc(naming, func(claim *ledger.Claim) bool { return !claim.Remade }) {
			continue
		}
		if slices.ContainsFunc(naming, func(claim *ledger.Claim) bool { return !p.sinceCreated(claim.Since) }) {
			*record = ledger.Attachment{Policy: record.Policy}
		}
		records = append(records, record)
	}
	return records
}

// carriedBoundary is what a current claim's boundary gives way to. If the earlier
// principal had one of its own, so may this one have had, and then ours stays.
func (p *Plan) carriedBoundary() *ledger.Boundary {
	before := p.Ledger.Boundary
	switch claim := p.ClaimedBoundary(); {
	case claim == nil || before == nil:
		return nil
	case before.Original != "":
		return &ledger.Boundary{Original: claim.Policies[0]}
	}
	return before
}
