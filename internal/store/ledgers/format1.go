package ledgers

import (
	"maps"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// These types are format 1, which is read and never written. Its steps become marks
// and writes in flight. Field names match its keys but for their letter case.

type ledgerV1 struct {
	Target      attach.Target
	Principal   ledger.Principal
	Claims      []claimV1
	Attachments []struct {
		Policy               attach.Policy
		Found, Kept, Adopted bool
	}
	Boundary     struct{ Original attach.Policy }
	Jobs         []jobV1
	Steps        []stepV1
	Owed         bool
	Provisioning *struct {
		ID      string
		Started time.Time
	}
	Recent   []stepV1
	Sighted  map[attach.Policy]time.Time
	Released map[string]time.Time
	Outcomes map[string]struct {
		At            time.Time
		Failure       string
		Unprovisioned bool
		Left          []attach.Policy
	}
}

type wishV1 struct {
	Purpose  attach.Purpose
	Policies []attach.Policy
	Evict    attach.Policy
	attach.Options
}

type claimV1 struct {
	ID             string
	Owner          attach.Owner
	Since, Renewed time.Time
	Seq            int64
	wishV1
	Going, Remade bool
	Yields        []ledger.Yield
	Removed       []ledger.Removal
}

type requestV1 struct {
	ID    string
	Op    ledger.Op
	Claim string
	Owner attach.Owner
	Seq   int64
	wishV1
	Rollback, Leave                bool
	Committed                      int64
	ForceSince, Received, Deadline time.Time
}

type jobV1 struct {
	requestV1
	Stage   ledger.Stage
	Before  *claimV1
	Failure string
	Stuck   bool
	Left    []attach.Policy
}

// stepV1 is a step or, with At, a recent change.
type stepV1 struct {
	targets.Change
	Reason         ledger.Reason
	Jobs           []string
	Last           bool
	At, DoubtUntil time.Time
	Earlier        []attach.Policy
}

func (r requestV1) upgrade() ledger.Request {
	request := ledger.Request{
		ID: r.ID, Op: r.Op, Claim: r.Claim, Owner: r.Owner, Seq: r.Seq, Terms: ledger.Terms(r.wishV1),
		Rollback: r.Rollback, Committed: r.Committed, Leave: r.Leave, ForceSince: r.ForceSince, Received: r.Received, Deadline: r.Deadline,
	}
	if !r.ForceSince.IsZero() {
		// Format 1 did not ask the stack's events, so there is doubt about the tag.
		request.TagsChanged = r.Received
	}
	return request
}

func (old ledgerV1) upgrade() *ledger.Ledger {
	l := &ledger.Ledger{
		Target: old.Target, Principal: old.Principal, Claims: each(old.Claims, old.claim), Jobs: each(old.Jobs, old.job),
		Boundary: ledger.Boundary{Original: old.Boundary.Original}, NeedsProvisioning: old.Owed, Released: map[string]time.Time{},
	}
	if p := old.Provisioning; p != nil {
		l.Provisioning = ledger.Provisioning{State: ledger.Running, ID: p.ID, Started: p.Started}
	}
	if slices.ContainsFunc(l.Jobs, func(job *ledger.Job) bool { return job.Stage == ledger.Suspended }) {
		l.Provisioning.Failures = 1
	}
	for claim, at := range old.Released {
		l.Released[claim] = at.Add(timing.EventLifetime)
	}
	for _, id := range slices.Sorted(maps.Keys(old.Outcomes)) {
		o := old.Outcomes[id]
		l.Outcomes = append(l.Outcomes, &ledger.Outcome{
			Request: id, Expires: o.At.Add(timing.EventLifetime), Report: ledger.Report{Failure: o.Failure, Unprovisioned: o.Unprovisioned, Left: o.Left},
		})
	}
	old.upgradeAttachments(l)
	for _, step := range old.Steps {
		old.upgradeStep(l, step)
	}
	return l
}

func (old ledgerV1) claim(c claimV1) *ledger.Claim {
	claim := &ledger.Claim{
		ID: c.ID, Owner: c.Owner, Since: c.Since, Renewed: c.Renewed, Seq: c.Seq, Terms: ledger.Terms(c.wishV1),
		Releasing: c.Going, Yields: c.Yields, Removed: c.Removed,
	}
	if c.Renewed.IsZero() {
		claim.Renewed = c.Since
	}
	// The id of an earlier principal was not kept. Any other than the present one's will do.
	if !c.Remade {
		claim.Principal = old.Principal.ID
	}
	return claim
}

func (old ledgerV1) job(j jobV1) *ledger.Job {
	job := &ledger.Job{Request: j.upgrade(), Stage: j.Stage, Taken: j.Received, Report: ledger.Report{Failure: j.Failure, Left: j.Left}}
	if j.Stuck {
		job.Stage = ledger.Stuck
	}
	if j.Before != nil {
		before := old.claim(*j.Before)
		job.Before = &ledger.Before{Terms: before.Terms, Seq: before.Seq, Principal: before.Principal}
	}
	return job
}

func (old ledgerV1) upgradeAttachments(l *ledger.Ledger) {
	for _, a := range old.Attachments {
		origin := ledger.Found
		switch {
		case !a.Found:
			origin = ledger.Ours
		case a.Kept:
			origin = ledger.Kept
		case a.Adopted:
			origin = ledger.Adopted
		}
		*l.Track(a.Policy) = ledger.Attachment{Policy: a.Policy, Origin: origin, Write: &ledger.Write{Policy: a.Policy}}
	}
	for _, policy := range slices.Sorted(maps.Keys(old.Sighted)) {
		l.Track(policy).Listed = old.Sighted[policy]
	}
	for _, recent := range old.Recent {
		recent.setWrite(l, ledger.Write{At: recent.At})
	}
}

func (s stepV1) setWrite(l *ledger.Ledger, write ledger.Write) {
	if write.Earlier = s.Earlier; !s.Removes() {
		write.Policy = s.Policy
	}
	if s.Action == targets.SetBoundary {
		l.Boundary.Write = &write
	} else {
		l.Track(s.Policy).Write = &write
	}
}

func (old ledgerV1) upgradeStep(l *ledger.Ledger, step stepV1) {
	// A step that was held back behind an attach has not been tried.
	if !step.Last || !slices.ContainsFunc(old.Steps, func(s stepV1) bool { return s.Action == targets.Attach }) {
		write := ledger.Write{InFlight: true}
		if !step.DoubtUntil.IsZero() {
			write.Reverses = step.DoubtUntil.Add(-time.Minute)
		}
		step.setWrite(l, write)
	}
	for _, id := range step.Jobs {
		if job := l.Job(id); job != nil {
			job.Marks = append(job.Marks, step.mark(job, l.Claim(job.Claim)))
		}
	}
	if step.Action == targets.SetBoundary {
		return
	}
	switch attachment := l.Track(step.Policy); {
	case step.Reason == ledger.Released && attachment.Origin != ledger.Ours:
		// It has been decided that the policy goes.
		attachment.Origin = ledger.Adopted
	case attachment.Origin == ledger.Untracked && (step.Reason == ledger.PutBack || step.Reason == ledger.Excluded):
		attachment.Origin = ledger.Found
	}
}

// mark is the job's part in the step. Format 1 kept one reason for all of a step's jobs.
func (s stepV1) mark(job *ledger.Job, claim *ledger.Claim) ledger.Mark {
	mark := ledger.Mark{Reason: s.Reason, Policy: s.Policy, Boundary: s.Action == targets.SetBoundary}
	switch {
	case claim == nil:
	case s.Action != targets.Detach && !claim.Releasing && job.Stage == ledger.Applying && s.Policy.In(claim.Policies):
		mark.Reason = ledger.Claimed
	case mark.Boundary && (s.Reason == ledger.PutBack || s.Reason == ledger.Claimed && job.Rollback && !claim.Releasing):
		mark.Reason = ledger.PutBack
	case mark.Boundary && claim.Releasing:
		mark.Reason, mark.Policy = ledger.Released, claim.Policies[0]
	case s.Reason == ledger.PutBack && !slices.ContainsFunc(claim.Removed, func(r ledger.Removal) bool { return r.Policy.Is(s.Policy) }):
		mark.Reason = ledger.Returned
	}
	return mark
}
