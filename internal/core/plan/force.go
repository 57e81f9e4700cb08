package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

func (r *Round) forceRejection() string {
	if r.View.Identity.ForceDetach {
		return ""
	}
	target := r.Ledger.Target
	return fmt.Sprintf("%s lacks the tag %s = true, without which ForceDetach does nothing. Add the tag to the %s.",
		target.Title(), attach.ForceDetachTag, target.Kind.Noun())
}

// forces reports whether the job releases the principal's last ForceDetach claim,
// and in a deploy that lets it act.
func (r *Round) forces(job *ledger.Job, claim *ledger.Claim) bool {
	others := r.live(func(c *ledger.Claim) bool { return c != claim && c.Purpose == attach.ForceDetach && !r.IsRemade(c) })
	return claim.Purpose == attach.ForceDetach && job.Op == ledger.OpRelease && !job.ForceSince.IsZero() && !r.IsRemade(claim) && len(others) == 0
}

// forcible is what the job would clear from a tagged principal, and what it may not.
func (r *Round) forcible(job *ledger.Job, claim *ledger.Claim) (removals, left []attach.Policy) {
	// IAM gives a principal's age in whole seconds.
	if !r.viewIsUsable() || r.View.Identity.Created.Before(job.ForceSince.Truncate(time.Second)) {
		return nil, nil
	}
	return r.removable(func(policy attach.Policy) bool {
		return (claim.DeleteInline || !policy.IsInline()) && r.mayForce(job, policy)
	})
}

// mayForce reports whether only settled claims of the job's own stack want the policy.
func (s *State) mayForce(job *ledger.Job, policy attach.Policy) bool {
	return !slices.ContainsFunc(s.Wanting(policy), func(c *ledger.Claim) bool { return c.Owner.StackID != job.Owner.StackID || s.busy(c) })
}

// forceMustWait reports whether policies depend on the tag, and the read could be from before
// somebody last added or removed it.
func (r *Round) forceMustWait(job *ledger.Job, claim *ledger.Claim) bool {
	if !r.forces(job, claim) || !r.now.Before(job.Deadline) {
		return false
	}
	if removals, _ := r.forcible(job, claim); len(removals) == 0 || !r.mayPredate(later(job.TagsChanged, claim.Since)) {
		return false
	}
	r.WaitingFor = "IAM to show whether it has the tag " + attach.ForceDetachTag
	return true
}

// force marks what the last ForceDetach claim clears as it goes.
func (r *Round) force(job *ledger.Job, claim *ledger.Claim) {
	if !r.forces(job, claim) {
		return
	}
	removals, left := r.forcible(job, claim)
	switch {
	case r.unreadable != "":
		r.fail(job, r.unreadable)
	case !r.View.Identity.ForceDetach:
	case len(removals) > 0 && !r.now.Before(job.Deadline):
		// Its event has given up. The claim stays, so that the next Delete can act.
		r.fail(job, r.lateReason())
	default:
		job.Left = left
		if claim.DeleteInline && !r.Limits.InlineDeletion {
			job.Notes = with(job.Notes, fmt.Sprintf("No inline policy of %s was deleted, because the provider's AllowInlineDeletion is false.", r.Ledger.Target))
		}
		for _, policy := range removals {
			mark(job, ledger.Forced, policy)
		}
	}
}

// saveInline puts into the history the document of an inline policy that is about to be deleted.
// The history is stored with the intent, and so before the call is made.
func (r *Round) saveInline(policy attach.Policy) {
	for _, m := range r.marksOn(subject{policy}).because(ledger.Forced) {
		r.record(m.job, ledger.ActionSave, policy, "it is about to be deleted; --json shows its document")
		r.History[len(r.History)-1].Document = r.View.Documents[policy]
	}
}
