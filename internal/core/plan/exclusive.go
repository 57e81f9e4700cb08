package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// maxNamed is how many things a failure's reason lists.
const maxNamed = 50

// excludes reports whether the wish is an exclusive list that does not spare the policy.
func excludes(wish ledger.Wish, policy attach.Policy) bool {
	return wish.Exclusive == attach.OtherPolicies && !wish.Except.Match(string(policy))
}

// Exclusions is the unclaimed policies that the wish would detach from the
// target, and those that it would but may not.
func (p *Plan) Exclusions(wish ledger.Wish) (removals, left []attach.Policy) {
	identity := p.View.Identity
	if wish.Evict != "" && (identity.Reserved() || identity.Provider() || wish.Except.Match(identity.ARN)) {
		return nil, nil
	}
	return p.removable(func(policy attach.Policy) bool {
		return (policy.Is(wish.Evict) || excludes(wish, policy)) && !policy.In(wish.Policies) && len(p.naming(policy)) == 0
	})
}

// exclusions is Exclusions, but a rollback removes nothing.
func (p *Plan) exclusions(wish ledger.Wish, rollback bool) (removals, left []attach.Policy) {
	if rollback || wish.Exclusive == attach.Shared {
		return nil, nil
	}
	return p.Exclusions(wish)
}

// removable divides the unwanted policies by whether the limits let us detach them.
func (p *Plan) removable(unwanted func(attach.Policy) bool) (removals, left []attach.Policy) {
	mayChange := offLimits(p.Ledger.Target, p.View.Identity, p.Limits) == ""
	// A listed policy that we have just detached may have been attached again, and
	// another exclusive claim that is about to detach one may yet fail.
	doubtful := those(p.View.Policies, func(policy attach.Policy) bool {
		return !p.surelyAttached(policy) && (p.Ledger.Step(detaching(policy)) == nil || p.excluding(policy) != nil)
	})
	for _, policy := range those(append(p.Attached(), doubtful...), unwanted) {
		ours := p.Ledger.Attachment(policy) != nil && !p.found(policy)
		if mayChange && (ours || p.Limits.Removals.Allows(string(policy))) {
			removals = append(removals, policy)
		} else if p.surelyAttached(policy) {
			left = append(left, policy)
		}
	}
	return removals, left
}

// excluding is the step by which an exclusive claim is detaching the policy, or nil.
func (p *Plan) excluding(policy attach.Policy) *ledger.Step {
	if step := p.Ledger.Step(detaching(policy)); step != nil && step.Reason == ledger.Excluded {
		return step
	}
	return nil
}

func (p *Plan) surelyAttached(policy attach.Policy) bool { return p.holds(attaching(policy)) }

func (p *Plan) exclude(job *ledger.Job, claim *ledger.Claim) {
	var removals []attach.Policy
	removals, job.Left = p.exclusions(claim.Wish, job.Rollback)
	for _, policy := range removals {
		if p.wasForeign(policy) {
			claim.Removed = append(claim.Removed, ledger.Removal{Policy: policy, Seq: job.Seq})
		}
		untouched := p.Ledger.Step(detaching(policy)) == nil
		step := p.order(job, detaching(policy), ledger.Excluded)
		step.Untried, step.Repeat = step.Untried || untouched, false
		step.Last = !slices.ContainsFunc(claim.Policies, func(wanted attach.Policy) bool {
			return wanted.IsReference() && strings.EqualFold(wanted.Name(), policy.Name())
		})
	}
}

// wasForeign reports whether a policy that is to be excluded must come back in a
// rollback. What an ended claim of ours left behind must not, nor what may not be there.
func (p *Plan) wasForeign(policy attach.Policy) bool {
	if step := p.excluding(policy); step != nil {
		return len(p.owing(step)) > 0
	}
	record := p.Ledger.Attachment(policy)
	return (record == nil || record.Found) && p.surelyAttached(policy)
}

// owing is the step's jobs that would have to put its policy back.
func (p *Plan) owing(step *ledger.Step) []*ledger.Job {
	return those(p.jobsOf(step), func(job *ledger.Job) bool {
		claim := p.Ledger.Claim(job.Claim)
		return claim != nil && slices.Contains(claim.Removed, ledger.Removal{Policy: step.Policy, Seq: job.Seq})
	})
}

// putBack attaches again what the claim removed since the job's Committed.
func (p *Plan) putBack(job *ledger.Job, claim *ledger.Claim) {
	defer p.stopClaiming(job)
	if claim.Purpose == attach.Boundary {
		p.putBackBoundary(job, claim)
		return
	}
	for _, removal := range slices.Clone(claim.Removed) {
		if removal.Seq <= job.Committed || p.cancel(job, detaching(removal.Policy)) {
			continue
		}
		if step := p.excluding(removal.Policy); step != nil && len(without(p.owing(step), job)) > 0 {
			// Another exclusive claim is removing it too, and the debt is now that one's alone.
			step.Jobs, claim.Removed = without(step.Jobs, job.ID), without(claim.Removed, removal)
			continue
		}
		if record := p.Ledger.Attachment(removal.Policy); record != nil {
			// Someone has claimed it since, and it must now outlive them.
			*record = ledger.Attachment{Policy: record.Policy, Found: true}
		}
		p.order(job, attaching(removal.Policy), ledger.PutBack)
	}
}

// TooMany is the reason of an exclusive claim that exceeds its MaxRemovals.
// what describes the items, with %d for their number.
func TooMany[T any](what string, items []T, limit int) string {
	var named []string
	for _, item := range items[:min(len(items), maxNamed)] {
		named = append(named, fmt.Sprint(item))
	}
	if len(items) > len(named) {
		named = append(named, "and more")
	}
	return fmt.Sprintf("Exclusive would detach %s, and MaxRemovals is %d, so nothing was changed. "+
		"List them, spare them with Except, or raise MaxRemovals: %s.", fmt.Sprintf(what, len(items)), limit, strings.Join(named, ", "))
}

func (p *Plan) forceRefusal() string {
	if p.View.Identity.ForceDetach {
		return ""
	}
	target := p.Ledger.Target
	return fmt.Sprintf("%s lacks the tag %s = true, without which ForceDetach does nothing. Add the tag to the %s.",
		target.Title(), attach.ForceDetachTag, target.Kind.Noun())
}

// force clears a tagged principal of all that no other stack claims, when its
// last ForceDetach claim goes.
func (p *Plan) force(job *ledger.Job, going *ledger.Claim) {
	if job.Op != ledger.OpRelease || job.ForceSince.IsZero() || going.Remade ||
		slices.ContainsFunc(p.Ledger.Claims, func(c *ledger.Claim) bool { return c.Purpose == attach.ForceDetach && !c.Going }) {
		return
	}
	if p.Unreadable != "" {
		job.Stage, job.Stuck, job.Failure = ledger.Undoing, true, p.Unreadable
		return
	}
	// IAM gives a principal's age in whole seconds.
	if !p.View.Identity.ForceDetach || p.View.Identity.Created.Before(job.ForceSince.Truncate(time.Second)) {
		return
	}
	var removals []attach.Policy
	removals, job.Left = p.removable(func(policy attach.Policy) bool {
		return !slices.ContainsFunc(p.Wanting(policy), func(c *ledger.Claim) bool {
			return c.Owner.StackID != going.Owner.StackID || p.busy(c)
		})
	})
	if len(removals) > 0 && !p.Now.Before(job.Deadline) {
		// Its event has given up. The claim stays, so that the next Delete can act.
		job.Stage, job.Stuck, job.Failure = ledger.Undoing, true, p.lateReason()
		return
	}
	for _, policy := range removals {
		p.order(job, detaching(policy), ledger.Forced)
	}
}
