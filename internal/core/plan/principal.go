package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// flicker is how long after we first saw a principal it may still be reported
// missing because it is new.
const flicker = 20 * time.Second

// recognise compares the view with the principal that the ledger describes. It
// reports false if the view is provably stale, so that nothing can be decided.
func (p *Plan) recognise() bool {
	known, seen := p.Ledger.Principal, p.View.Identity
	justMet := p.Now.Sub(known.Seen) < flicker
	switch {
	case p.View.Missing:
		return !justMet
	case seen.ID == known.ID:
		return true
	case seen.Created.Before(known.Created) && p.Now.Sub(known.Seen) < Memory:
		return false
	case known.ID != "":
		p.remade()
	}
	p.Ledger.Principal = ledger.Principal{ID: seen.ID, Created: seen.Created, Seen: p.Now}
	return true
}

// vanished deals with a target that is not there: what should leave it has left.
func (p *Plan) vanished() {
	l := p.Ledger
	for _, job := range p.jobsAt(ledger.Applying) {
		if job.Op != ledger.OpRelease && len(job.Policies) > 0 && !restores(job) && p.impatient(job) {
			p.reject(job, p.missingReason())
		}
	}
	l.Steps = slices.DeleteFunc(l.Steps, func(step *ledger.Step) bool { return step.Reason != ledger.Claimed })
	if len(l.Steps) == 0 {
		l.Owed = false
	}
}

func (p *Plan) missingReason() string {
	target := p.Ledger.Target
	return fmt.Sprintf("%s does not exist. Correct the property that names it, or make this resource depend on the %s.",
		target.Title(), target.Kind.Noun())
}

// Forbids says why the allow-lists do not cover what a change grants, or "".
// Claims are checked as they are made, but a step may come straight from the table.
func (p *Plan) Forbids(change targets.Change) string {
	arn, setting := string(change.Policy), "AllowedPolicies"
	allowed := p.Limits.Policies.Allows(arn) || p.Limits.Removals.Allows(arn)
	if change.Action == targets.SetBoundary {
		allowed, setting = p.Limits.Boundaries.Allows(arn), "AllowedBoundaries"
	}
	if allowed || change.Removes() {
		return ""
	}
	return fmt.Sprintf("%s: %s, because %s is not among the provider's %s. Add it there.", p.Ledger.Target.Title(), change.Undone(), arn, setting)
}

// offLimits says why the target may not be changed, or "" if it may.
func offLimits(target attach.Target, identity targets.Identity, limits attach.Limits) string {
	switch {
	case identity.Provider():
		return fmt.Sprintf("%s is under the path %s, which is policylatch's own and never a target. Name another %s.",
			target.Title(), attach.ProviderPath, target.Kind.Noun())
	case identity.Reserved():
		return fmt.Sprintf("%s is protected: only AWS changes its policies. For an AWSReservedSSO_ role, attach the policy to its "+
			"permission set; for a service-linked role, use a role of your own.", target.Title())
	case !limits.Targets.Allows(identity.ARN):
		return fmt.Sprintf("%s (%s) is not among the allowed targets. Name another, or add it to the provider's AllowedTargets.",
			target.Title(), identity.ARN)
	}
	return ""
}
