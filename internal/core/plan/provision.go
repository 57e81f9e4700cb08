package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// notFoundTries is how often a provisioning call must say "not found" before we
// believe it: a set also says so for a moment while an assignment is torn down.
const notFoundTries = 3

// awaitsProvisioning reports whether the job cannot end before the set's accounts have its change.
func (r *Round) awaitsProvisioning(job *ledger.Job) bool {
	return job.Provision && r.Ledger.NeedsProvisioning && job.Stage != ledger.Queued && job.Op != ledger.OpRebuild
}

func (r *Round) awaitingProvisioning() []*ledger.Job {
	return filter(r.Ledger.Jobs, r.awaitsProvisioning)
}

// narrowsSet reports whether the write takes from a permission set something that its accounts
// may have. A policy that the set lacked already counts, since nobody may have provisioned that.
func (r *Round) narrowsSet(pending *pendingWrite) bool {
	action := pending.change.Action
	return r.Ledger.Target.Kind == attach.PermissionSet && (action == targets.Detach || action == targets.SetBoundary && !pending.redundant)
}

// noteUnprovisioned makes sure that a revocation which reaches no account does not seem to have worked.
func (r *Round) noteUnprovisioned(pending *pendingWrite) {
	if !r.narrowsSet(pending) {
		return
	}
	change, lost := pending.change, string(pending.change.Policy)
	if change.Action == targets.SetBoundary {
		lost = "its earlier permissions boundary, or none,"
	}
	for _, m := range r.marksOn(subjectOf(change)).askingFor(change) {
		if !m.job.Provision {
			m.job.Notes = with(m.job.Notes, fmt.Sprintf("The accounts of %s may still have %s until you provision it: Provision is false.", r.Ledger.Target, lost))
		}
	}
}

// nextProvisioning starts one for all the jobs together, once none has a mark left.
func (r *Round) nextProvisioning() (Step, bool) {
	p := &r.Ledger.Provisioning
	switch {
	case len(r.awaitingProvisioning()) == 0:
		*p = ledger.Provisioning{}
		return Step{}, false
	case len(r.marked()) > 0:
		return Step{}, false
	case r.targetIsGone():
		r.Ledger.NeedsProvisioning = false
		return r.decide(), true
	case r.now.Before(p.Next):
		return Step{Kind: Wait, Until: p.Next}, true
	}
	r.WaitingFor = "AWS to start provisioning it"
	return r.requestProvisioning(""), true
}

// awaitProvisioning is the next step of a provisioning that has begun. Nothing
// else is done to the set meanwhile.
func (r *Round) awaitProvisioning() (Step, bool) {
	p := &r.Ledger.Provisioning
	if p.State == ledger.Idle || p.State == ledger.Failed {
		return Step{}, false
	}
	r.WaitingFor = "provisioning " + p.ID
	switch {
	case r.unstored:
		return Step{Kind: Store}, true
	case r.now.Before(p.Next):
		return Step{Kind: Wait, Until: p.Next}, true
	case p.State == ledger.NotFound:
		return Step{Kind: ListAccounts}, true
	case p.State == ledger.Checking:
		return Step{Kind: ListOutdated}, true
	case p.State == ledger.CatchingUp:
		return r.requestProvisioning(p.Remaining[0]), true
	}
	return Step{Kind: CheckProvisioning, ProvisioningID: p.ID}, true
}

// provisioningAnswered takes the result of a Provision or a CheckProvisioning.
func (r *Round) provisioningAnswered(result Result) {
	p, status, starting := &r.Ledger.Provisioning, result.Provisioning, r.last.Kind == Provision
	r.intakes = 0
	if starting && result.Refusal == nil {
		p.State, p.ID, p.Started, r.unstored = ledger.Running, status.ID, r.now, true
	}
	if result.Refusal == nil || result.Refusal.Cause != targets.NotFound {
		r.notFound = 0
	}
	switch refusal := result.Refusal; {
	case refusal != nil && refusal.Cause == targets.Busy:
		r.WaitingFor = "this to pass: " + refusal.Reason
		p.Next = r.pauseUntil()
	case refusal != nil && refusal.Cause == targets.NotFound:
		r.provisioningNotFound(refusal.Reason)
	case refusal != nil:
		r.provisioningFailed(targets.Provisioning{Failure: refusal.Reason, Cause: targets.Denied})
	case status.Done && status.Failure != "":
		r.provisioningFailed(status)
	case status.Done:
		r.provisioningSucceeded()
	case r.now.Sub(p.Started) >= timing.EventLifetime:
		// No event has waited this long, and AWS may never end it (assumption
		// provisioning). The set still needs one.
		r.recordProvisioning("given up: " + p.ID + " was still in progress after an hour")
		r.endProvisioning()
	default:
		shortest := timing.FirstStatusRead
		if r.throttled {
			shortest = timing.ThrottledStatusRead
		}
		p.Next = r.now.Add(min(max(r.now.Sub(p.Started)/2, shortest), timing.SlowestStatusRead))
	}
}

// provisioningNotFound is for "not found" from either call (assumption provisioning).
// It is no proof that there is nowhere to provision to, so the set's accounts are asked.
func (r *Round) provisioningNotFound(reason string) {
	p := &r.Ledger.Provisioning
	if r.notFound++; r.notFound < notFoundTries {
		p.Next = r.now.Add(time.Duration(r.notFound) * timing.FirstStatusRead / 2)
		return
	}
	r.notFound, p.State, p.Ended, p.Failure = 0, ledger.NotFound, r.now, targets.Provisioning{Failure: reason}
}

// accountsListed takes the result of a ListAccounts.
func (r *Round) accountsListed(result Result) {
	p := &r.Ledger.Provisioning
	if refusal := result.Refusal; refusal == nil && len(result.Accounts) == 0 || refusal != nil && refusal.Cause == targets.NotFound {
		// The set is in no account, or is gone.
		p.Remaining = nil
		r.provisioningSucceeded()
		return
	}
	r.checkAccounts()
}

// checkAccounts has the outdated accounts listed, once no list can be older than the provisioning's end.
// An earlier list may not show what it did before it failed. And pages from before and
// after that can skip an account, so even an empty one would prove nothing.
func (r *Round) checkAccounts() {
	p := &r.Ledger.Provisioning
	p.State, p.Next = ledger.Checking, p.Ended.Add(timing.Staleness)
	r.forgetView()
}

// endProvisioning lets the set be changed again. The view is too old for that by now.
func (r *Round) endProvisioning() {
	p := &r.Ledger.Provisioning
	*p = ledger.Provisioning{Failures: p.Failures}
	r.forgetView()
}

func (r *Round) provisioningSucceeded() {
	p := &r.Ledger.Provisioning
	if len(p.Remaining) > 1 {
		p.State, p.Remaining, p.Next = ledger.CatchingUp, p.Remaining[1:], r.now
		return
	}
	result := "succeeded"
	if len(p.Skipped) > 0 {
		accounts := strings.Join(p.Skipped, ", ")
		result += ", but for the skipped accounts " + accounts
		for _, job := range r.awaitingProvisioning() {
			job.Notes = with(job.Notes, fmt.Sprintf("%s was not provisioned to %s, which SkipAccounts names. Every other account has the change.",
				r.Ledger.Target.Title(), accounts))
		}
	}
	r.recordProvisioning(result)
	r.endProvisioning()
	r.Ledger.NeedsProvisioning, p.Failures = false, 0
	r.finish()
}

// provisioningFailed first asks whether only accounts that may be skipped have failed.
func (r *Round) provisioningFailed(failure targets.Provisioning) {
	p, skip := &r.Ledger.Provisioning, r.Limits.SkipAccounts
	ranOnAll := p.State == ledger.Running && len(p.Remaining) == 0 && failure.ID != ""
	p.State, p.Failure, p.Ended = ledger.Failed, failure, r.now
	r.forgetView()
	if ranOnAll && len(skip) > 0 && (failure.Account == "" || slices.Contains(skip, failure.Account)) {
		r.checkAccounts()
	}
}

// outdatedListed takes the result of a ListOutdated that was sent at the given time.
// AWS may stop at the first account that fails (assumption
// after-a-failure), so the others that lack the change are provisioned one by one.
func (r *Round) outdatedListed(sent time.Time, result Result) {
	p := &r.Ledger.Provisioning
	skippable := func(account string) bool { return slices.Contains(r.Limits.SkipAccounts, account) }
	skipped := filter(result.Accounts, skippable)
	if skippable(p.Failure.Account) {
		// AWS may not list a closed account as outdated, but it has just named this one.
		skipped = with(skipped, p.Failure.Account)
	}
	others := filter(result.Accounts, func(account string) bool { return !skippable(account) })
	switch settled := p.Ended.Add(timing.Staleness); {
	case result.Refusal != nil:
		// The failure's own advice may be to add to SkipAccounts an account that is there.
		p.State, p.Failure.Advice = ledger.Failed, "Its accounts could not be listed, to see which lack the change: "+result.Refusal.Reason
	case sent.Before(settled):
		// A stored ledger may have had the list due earlier than checkAccounts would.
		p.Next = settled
	case len(others) == 0:
		p.Remaining, p.Skipped = nil, skipped
		r.provisioningSucceeded()
	case len(skipped) == 0:
		p.State = ledger.Failed
	default:
		p.State, p.Remaining, p.Skipped = ledger.CatchingUp, others, skipped
	}
}

func (r *Round) recordProvisioning(result string) {
	for _, job := range r.awaitingProvisioning() {
		r.record(job, ledger.ActionProvision, "", result)
	}
}
