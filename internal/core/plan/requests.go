package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// removalsRemembered is how many removals of earlier deploys a claim keeps for rollbacks.
const removalsRemembered = 100

// undoesAmendment reports whether the job only takes back an amendment.
func undoesAmendment(job *ledger.Job) bool { return job.Op == ledger.OpAmend && job.Rollback }

// applies reports whether the job asks for its claim's policies. Such a job can
// fail and be undone. All others take something back, and are never given up.
func applies(job *ledger.Job) bool { return !job.TakesBack() }

// inProgress reports whether the job has edited a claim, and could still be undone.
func inProgress(job *ledger.Job) bool {
	return job.Stage == ledger.Applying && applies(job) && job.Op != ledger.OpRebuild && job.Claim != ""
}

// receive queues the requests that are not already known.
func (r *Round) receive(requests []ledger.Request) {
	l := r.Ledger
	for _, request := range requests {
		if l.Outcome(request.ID) == nil && l.Job(request.ID) == nil {
			l.Jobs = append(l.Jobs, &ledger.Job{Request: request, Stage: ledger.Queued, Taken: r.now})
		}
	}
	if len(requests) > 0 {
		r.intakes++
	}
}

// start has the queued jobs edit their claims. Claims go before releases, so that
// a policy which passes from one claim to another is never without one.
func (r *Round) start() {
	if r.intakes > maxIntakes {
		return
	}
	if len(r.awaitingProvisioning()) == 0 {
		// The failures of jobs that have ended do not count against the next ones.
		r.Ledger.Provisioning.Failures = 0
	}
	queued := func(job *ledger.Job) bool { return job.Stage == ledger.Queued && slices.Contains(r.Ledger.Jobs, job) }
	for _, job := range r.jobsAt(ledger.Queued) {
		if job.Op != ledger.OpRelease && queued(job) && r.mayStart(job) {
			r.startClaim(job)
		}
	}
	for _, job := range r.jobsAt(ledger.Queued) {
		if job.Op == ledger.OpRelease && queued(job) {
			r.startRelease(job)
		}
	}
}

// startClaim makes, amends or repairs a claim, rejects it with nothing changed,
// or leaves it queued.
func (r *Round) startClaim(job *ledger.Job) {
	claim := r.Ledger.Claim(job.Claim)
	_, released := r.Ledger.Released[job.Claim]
	overtaken := released || claim != nil && (claim.Releasing || job.Op != ledger.OpRepair && claim.Seq > job.Seq)
	switch {
	case job.Op == ledger.OpRepair && (claim == nil || overtaken || r.IsRemade(claim) || r.busy(claim)),
		undoesAmendment(job) && (claim == nil || overtaken),
		r.targetIsGone() && job.Evict != "":
		provisionOnly(job)
		return
	case overtaken:
		r.reject(job, Superseded)
		return
	case r.targetIsGone() && job.Op == ledger.OpClaim && job.Rollback && r.creationWaitIsOver(job):
		// A rollback is not held up by a target that has gone. Its claim is still
		// recorded, since the principal may live on under another name.
		r.editClaim(job, claim)
		provisionOnly(job)
		return
	case r.unreadable == "" && r.principalPresence() == unknown:
		return
	case job.Op == ledger.OpRepair:
		job.Terms, job.Owner, job.Seq, job.Committed = claim.Terms, claim.Owner, claim.Seq, claim.Seq
	}
	if applies(job) && r.awaitsList(func(policy attach.Policy) bool { return concerns(job.Terms, policy) }) {
		return
	}
	r.followRename(job)
	if applies(job) {
		if rejection, mayHeal := r.rejection(job, claim); rejection != "" {
			if !mayHeal || r.creationWaitIsOver(job) {
				r.reject(job, rejection)
			}
			return
		}
	}
	r.supersede(job)
	foreignBoundary := r.foreignBoundary(job)
	r.markClaim(job, r.editClaim(job, claim), foreignBoundary)
}

// concerns reports whether a claim on these terms depends on whether the policy is attached.
func concerns(terms ledger.Terms, policy attach.Policy) bool {
	named := slices.ContainsFunc(terms.Policies, func(own attach.Policy) bool { return own.Is(policy) || clash(own, policy) })
	return terms.Purpose == attach.Attachments && (named || policy.Is(terms.Evict) || excludes(terms, policy))
}

// provisionOnly turns a job with nothing to change into one that only waits for a provisioning, if the set needs one.
func provisionOnly(job *ledger.Job) {
	job.Op, job.Claim, job.Stage = ledger.OpRepair, "", ledger.Applying
	job.Terms = ledger.Terms{Options: attach.Options{Provision: job.Provision}}
}

// markClaim marks what follows from the claim as the job has edited it.
func (r *Round) markClaim(job *ledger.Job, claim *ledger.Claim, foreignBoundary attach.Policy) {
	switch {
	case undoesAmendment(job):
		r.inheritNotes(job)
		r.putBack(job, claim)
		r.returnYielded(job, claim)
	case job.Op == ledger.OpRebuild:
		r.rebuild(job, claim, foreignBoundary)
	case claim.Purpose == attach.Boundary:
		r.claimBoundary(job, claim, foreignBoundary)
	case claim.Purpose == attach.Attachments:
		r.claimAttachments(job, claim)
	}
	// A claim provisions even what the set already has, since its accounts may not have it.
	if applies(job) && job.Provision && len(job.Marks) > 0 {
		r.Ledger.NeedsProvisioning = true
	}
}

// editClaim gives the claim, which is nil if it is new, the job's terms.
func (r *Round) editClaim(job *ledger.Job, claim *ledger.Claim) *ledger.Claim {
	l := r.Ledger
	job.Stage, job.Before = ledger.Applying, nil
	if claim == nil {
		claim = &ledger.Claim{ID: job.Claim, Owner: job.Owner, Since: r.now}
		l.Claims = append(l.Claims, claim)
	} else {
		job.Before = &ledger.Before{Terms: claim.Terms, Seq: claim.Seq, Principal: claim.Principal}
	}
	claim.Terms, claim.Seq = job.Terms, job.Seq
	claim.Removed = claim.Removed[max(0, len(claim.Removed)-removalsRemembered):]
	if applies(job) && job.Op != ledger.OpRepair {
		claim.Principal, claim.Renewed = l.Principal.ID, r.now
	}
	return claim
}

// rebuild records a claim whose past is lost. Nobody knows who attached its
// policies, so they count as found, and IfAlreadyAttached decides what becomes of
// them. Its boundary stays for good, since it may have replaced another.
func (r *Round) rebuild(job *ledger.Job, claim *ledger.Claim, foreignBoundary attach.Policy) {
	if foreignBoundary != "" {
		r.Ledger.Boundary.Original = foreignBoundary
	}
	for _, policy := range claim.Policies {
		if claim.Names(policy) {
			r.Ledger.Track(policy).Origin = r.originNow(policy)
		}
		r.record(job, ledger.ActionRebuild, policy, "the table had lost its claim")
	}
	if len(claim.Policies) == 0 {
		r.record(job, ledger.ActionRebuild, "", "the table had lost its claim")
	}
}

// changesNothing reports whether a release can be served without a read: it is to
// leave things as they are, or other claims want all that its claim does.
func (r *Round) changesNothing(job *ledger.Job, claim *ledger.Claim) bool {
	if claim == nil || job.Leave || job.Renamed != nil {
		return job.Renamed == nil
	}
	unwanted := slices.ContainsFunc(claim.Policies, func(policy attach.Policy) bool {
		return !slices.ContainsFunc(r.Wanting(policy), func(c *ledger.Claim) bool { return c != claim && !r.hasJob(c) })
	})
	return claim.Purpose == attach.Attachments && !unwanted && !r.busy(claim) &&
		(!job.Rollback || len(claim.Removed) == 0) && len(r.yieldedTo(claim)) == 0
}

func (r *Round) hasJob(claim *ledger.Claim) bool {
	return slices.ContainsFunc(r.Ledger.Jobs, func(job *ledger.Job) bool { return job.Claim == claim.ID })
}

// startRelease ends a claim, or stays queued until a read can be believed.
func (r *Round) startRelease(job *ledger.Job) {
	l := r.Ledger
	// What goes because of an exclusive list returns if that list rolls back, so it must really be there.
	excluded := func(policy attach.Policy) bool {
		claim := l.Claim(job.Claim)
		return claim != nil && claim.Names(policy) && len(r.overrulingKeep(claim, policy, job.Teardown)) > 0
	}
	if !r.changesNothing(job, l.Claim(job.Claim)) && r.unreadable == "" && (r.principalPresence() == unknown || r.awaitsList(excluded)) {
		return
	}
	if r.awaitsNewName(job) {
		return
	}
	r.followRename(job)
	claim := l.Claim(job.Claim)
	if claim != nil && r.forceMustWait(job, claim) {
		return
	}
	// A delayed request could still try to make this claim. Its event was received before now, so it expires within EventLifetime.
	if l.Released == nil {
		l.Released = map[string]time.Time{}
	}
	l.Released[job.Claim] = r.now.Add(timing.EventLifetime)
	r.supersede(job)
	job.Stage = ledger.Applying
	if claim == nil {
		r.inheritNotes(job)
		return
	}
	// A replaced claim is provisioned as its resource asks now, and not as it asked then.
	asks := cmp.Or(job.Successor, &claim.Terms)
	job.Provision, claim.Releasing = asks.Provision && !job.Leave, true
	if !job.Leave {
		r.markReleased(job, claim, job.Rollback)
		r.stopIfLastUnderOldName(job, claim)
		return
	}
	for _, policy := range claim.Policies {
		r.record(job, ledger.ActionLeave, policy, "its claim was released, and it was left as it is")
	}
}

// markReleased marks what follows from the claim no longer counting.
func (r *Round) markReleased(job *ledger.Job, claim *ledger.Claim, rollback bool) {
	switch claim.Purpose {
	case attach.Boundary:
		r.releaseBoundary(job, claim, rollback)
	case attach.ForceDetach:
		r.force(job, claim)
	case attach.Attachments:
		r.releaseAttachments(job, claim, rollback)
		for _, older := range r.yieldedTo(claim) {
			r.returnYielded(job, older)
		}
	}
	if rollback {
		r.recordYieldAsRemoval(claim)
		r.putBack(job, claim)
	}
}

// supersede ends the claim's earlier jobs. This job takes over what they still had to detach or put back.
func (r *Round) supersede(job *ledger.Job) {
	for _, earlier := range filter(r.Ledger.Jobs, func(other *ledger.Job) bool { return other != job && other.Claim == job.Claim }) {
		if earlier.Stage == ledger.Queued && (earlier.Op == ledger.OpRelease || job.Op != ledger.OpRelease && earlier.Seq >= job.Seq) {
			continue
		}
		keepMarks(earlier, ledger.Released, ledger.PutBack, ledger.Returned)
		job.Marks, job.Unproven = append(job.Marks, earlier.Marks...), append(job.Unproven, earlier.Unproven...)
		r.reject(earlier, Superseded)
	}
}

// undo restores the job's claim and marks its policies again. The job goes on,
// in the given stage, until they are as they were.
func (r *Round) undo(job *ledger.Job, stage ledger.Stage) {
	job.Stage, job.Left = stage, nil
	keepMarks(job, ledger.Released, ledger.PutBack, ledger.Returned)
	switch claim, before := r.Ledger.Claim(job.Claim), job.Before; {
	case claim == nil:
	case before == nil:
		claim.Releasing = true
		r.markReleased(job, claim, true)
	case before.Principal != claim.Principal:
		// It had nothing on this principal before the job.
		claim.Principal = before.Principal
		r.markReleased(job, claim, true)
		claim.Terms, claim.Seq = before.Terms, before.Seq
	default:
		claim.Terms, claim.Seq = before.Terms, before.Seq
		r.putBack(job, claim)
	}
}

// mayStart holds new claims back while a failed provisioning is being traced, so
// that they are not suspected. On a permission set it also lets a detach finish
// first: if we overruled one that may have been made, a conflict on attaching
// could mean "busy" or "still attached".
func (r *Round) mayStart(job *ledger.Job) bool {
	if r.Ledger.Target.Kind != attach.PermissionSet || undoesAmendment(job) {
		return true
	}
	detaching := slices.ContainsFunc(job.Policies, func(policy attach.Policy) bool {
		attachment := r.Ledger.Attachment(policy)
		return attachment != nil && attachment.Write != nil && attachment.Write.InFlight && attachment.Write.Policy == ""
	})
	return !detaching && r.Ledger.Provisioning.Failures == 0
}
