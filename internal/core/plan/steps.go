package plan

import (
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

func attaching(policy attach.Policy) targets.Change {
	return targets.Change{Action: targets.Attach, Policy: policy}
}

func detaching(policy attach.Policy) targets.Change {
	return targets.Change{Action: targets.Detach, Policy: policy}
}

// latest is our own last word on the change's subject, if lists may not show it yet.
func (p *Plan) latest(change targets.Change) (ledger.Recent, bool) {
	if step := p.Ledger.Step(change); step != nil {
		return ledger.Recent{Change: step.Change, At: p.Now, Earlier: step.Earlier}, true
	}
	for _, recent := range p.Ledger.Recent {
		if ledger.Overlap(recent.Change, change) && p.Now.Sub(recent.At) <= Memory {
			return recent, true
		}
	}
	return ledger.Recent{}, false
}

// holds reports whether the change is in effect, or will be once the steps are taken.
func (p *Plan) holds(change targets.Change) bool {
	if ours, ok := p.latest(change); ok {
		return ours.Is(change)
	}
	return p.View.Shows(change)
}

// Attached is the policies that the target has, or will have once the steps are taken.
func (p *Plan) Attached() []attach.Policy {
	candidates := slices.Clone(p.View.Policies)
	for _, recent := range p.Ledger.Recent {
		candidates = append(candidates, recent.Policy)
	}
	for _, step := range p.Ledger.Steps {
		candidates = append(candidates, step.Policy)
	}
	var attached []attach.Policy
	for _, policy := range candidates {
		if p.holds(attaching(policy)) && !policy.In(attached) {
			attached = append(attached, policy)
		}
	}
	slices.Sort(attached)
	return attached
}

// order makes the job wait for a change, which overrules any opposite step.
func (p *Plan) order(job *ledger.Job, change targets.Change, reason ledger.Reason) *ledger.Step {
	l := p.Ledger
	if job.Provision {
		l.Owed = true
	}
	old := l.Step(change)
	if old != nil && old.Is(change) {
		if !slices.Contains(old.Jobs, job.ID) {
			old.Jobs = append(old.Jobs, job.ID)
		}
		if reason != ledger.Claimed {
			old.Reason, old.Last = reason, false
		}
		return old
	}
	step := &ledger.Step{Change: change, Reason: reason, Owner: job.Owner, Jobs: []string{job.ID}, Repeat: p.holds(change)}
	if ours, ok := p.latest(change); ok && !ours.Is(change) {
		step.DoubtUntil = ours.At.Add(Memory)
	}
	if change.Action == targets.SetBoundary {
		step.Earlier = p.earlierBoundaries()
		if old != nil {
			// There is one boundary, so all who changed it wait for the last word.
			step.Jobs = append(without(old.Jobs, job.ID), job.ID)
		}
	}
	l.Steps = append(without(l.Steps, old), step)
	return step
}

// Rank orders steps: first the detachments that make room, and last those that
// an exclusive claim holds back until its own policies are on.
func Rank(step *ledger.Step) int {
	switch {
	case step.Last:
		return 2
	case step.Action == targets.Detach:
		return 0
	}
	return 1
}

// cancel drops the job's untried step for the change, and reports whether it could.
func (p *Plan) cancel(job *ledger.Job, change targets.Change) bool {
	step := p.Ledger.Step(change)
	if step == nil || !step.Untried || !step.Is(change) || !slices.Equal(step.Jobs, []string{job.ID}) {
		return false
	}
	p.Ledger.Steps = without(p.Ledger.Steps, step)
	return true
}

// stopClaiming takes the job off the steps that only serve its claim. Steps
// that restore or remove something must still be finished.
func (p *Plan) stopClaiming(job *ledger.Job) {
	p.Ledger.Steps = slices.DeleteFunc(p.Ledger.Steps, func(step *ledger.Step) bool {
		if step.Reason == ledger.Claimed {
			step.Jobs = without(step.Jobs, job.ID)
		}
		return len(step.Jobs) == 0
	})
}

func (p *Plan) waits(job *ledger.Job) bool {
	return slices.ContainsFunc(p.Ledger.Steps, func(step *ledger.Step) bool { return slices.Contains(step.Jobs, job.ID) })
}

func (p *Plan) jobsOf(step *ledger.Step) []*ledger.Job {
	return those(p.Ledger.Jobs, func(job *ledger.Job) bool { return slices.Contains(step.Jobs, job.ID) })
}

// Verified records that AWS shows the step's change.
func (p *Plan) Verified(step *ledger.Step) {
	l := p.Ledger
	l.Steps = without(l.Steps, step)
	l.Recent = slices.DeleteFunc(l.Recent, func(r ledger.Recent) bool { return ledger.Overlap(r.Change, step.Change) })
	l.Recent = append(l.Recent, ledger.Recent{Change: step.Change, At: p.Now, Earlier: step.Earlier})
	if step.Action == targets.Detach && len(p.naming(step.Policy)) == 0 {
		l.Attachments = without(l.Attachments, l.Attachment(step.Policy))
	}
	if !step.Repeat {
		l.Unrecorded = append(l.Unrecorded, ledger.Entry{
			At: p.Now, Action: string(step.Action), Policy: step.Policy, Owner: step.Owner, Detail: string(step.Reason),
		})
	}
}

// Refused records that the step cannot be taken, and fails the jobs that need it.
func (p *Plan) Refused(step *ledger.Step, reason string) {
	p.Ledger.Steps = without(p.Ledger.Steps, step)
	for _, job := range p.jobsOf(step) {
		if claim := p.Ledger.Claim(job.Claim); claim != nil && step.Reason == ledger.Excluded {
			// It never left, so there is nothing to put back.
			claim.Removed = without(claim.Removed, ledger.Removal{Policy: step.Policy, Seq: job.Seq})
		}
		if job.Stage == ledger.Applying && job.Op != ledger.OpRelease && !restores(job) {
			p.reject(job, reason)
			continue
		}
		// It was tidying up. Its other steps go on, and its claim stays, so
		// that the next release tries this one again.
		job.Stage, job.Stuck = ledger.Undoing, true
		if job.Failure == "" {
			job.Failure = reason
		}
	}
}

// NotFound records that AWS does not know the step's policy or target.
func (p *Plan) NotFound(step *ledger.Step, reason string) {
	switch {
	case !slices.ContainsFunc(p.jobsOf(step), p.impatient):
	case step.Action == targets.Attach && (step.Reason == ledger.PutBack ||
		!slices.ContainsFunc(p.jobsOf(step), func(job *ledger.Job) bool { return !job.Rollback })):
		// A policy that has been deleted cannot come back.
		p.Ledger.Steps = without(p.Ledger.Steps, step)
	case slices.ContainsFunc(p.jobsOf(step), func(job *ledger.Job) bool { return !p.impatient(job) }):
		// A later event names it too, and may have been sent just after it was made.
	default:
		p.Refused(step, reason)
	}
}
