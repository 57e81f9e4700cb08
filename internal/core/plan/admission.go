package plan

import (
	"fmt"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// rejection says why the job's claim cannot be made, and whether waiting could
// change that. claim is nil if it is new.
func (r *Round) rejection(job *ledger.Job, claim *ledger.Claim) (reason string, mayHeal bool) {
	target := r.Ledger.Target
	switch {
	case r.unreadable != "":
		return r.unreadable, false
	case r.View.Missing:
		return r.missingReason(), true
	case r.full && (claim == nil || job.Op == ledger.OpAmend && job.Exclusive != attach.Shared):
		return fmt.Sprintf("%s has %d claims, and its ledger has room for no more. Declare its policies in fewer resources.",
			target.Title(), len(r.Ledger.Claims)), false
	case job.Evict != "" || job.Op == ledger.OpRebuild:
		return "", false
	}
	if reason := OffLimits(target, r.View.Identity, r.Limits); reason != "" {
		return reason, false
	}
	switch job.Purpose {
	case attach.ForceDetach:
		return r.forceRejection(), true
	case attach.Boundary:
		return r.boundaryRejection(job), false
	case attach.Attachments:
		return r.attachmentRejection(job), false
	}
	return fmt.Sprintf("%s cannot hold a claim for %q. Upgrade policylatch.", target.Title(), job.Purpose), false
}

func (r *Round) missingReason() string {
	target := r.Ledger.Target
	return fmt.Sprintf("%s does not exist. Correct the property that names it, or make this resource depend on the %s.",
		target.Title(), target.Kind.Noun())
}

func (r *Round) attachmentRejection(job *ledger.Job) string {
	target := r.Ledger.Target
	removals, _ := r.exclusionsOf(job)
	for _, policy := range job.Policies {
		if job.IfAlreadyAttached == attach.Fail && r.originNow(policy).Foreign() && !job.Rollback && job.Op != ledger.OpRepair {
			return fmt.Sprintf("%s already had %s attached, and IfAlreadyAttached is Fail. Detach it, or choose Keep or Adopt.",
				target.Title(), policy)
		}
		if rival := r.clashingReference(policy); rival != "" && !rival.In(removals) && !r.mayYield(job, rival) {
			return fmt.Sprintf("%s already refers to a policy named %s under the path %s, and an account holds only one policy of a name. "+
				"Remove that reference, or give the same Path.", target.Title(), rival.Name(), rival.Path())
		}
	}
	if removals = filter(removals, r.willBeAttached); len(removals) > job.MaxRemovals {
		return tooMany("%d policies from "+target.String(), removals, job.MaxRemovals)
	}
	return ""
}

// clashingReference is another reference on the target that has the policy's name.
func (r *Round) clashingReference(policy attach.Policy) attach.Policy {
	if policy.IsReference() {
		for _, other := range r.knownPolicies() {
			if clash(policy, other) && r.willBeAttached(other) {
				return other
			}
		}
	}
	return ""
}

// clash reports whether two references differ only in their path (assumption reference-clash).
func clash(a, b attach.Policy) bool {
	return a.IsReference() && b.IsReference() && strings.EqualFold(a.Name(), b.Name()) && !a.Is(b)
}

// forbidden says why the allow-lists do not cover what a change grants, or "".
// Claims are checked as they are made, but a mark may come straight from the table.
func (r *Round) forbidden(change targets.Change) string {
	arn, setting := string(change.Policy), "AllowedPolicies"
	// What may be removed may be put back.
	allowed := r.Limits.Policies.Allows(arn) || r.Limits.Removals.Allows(arn)
	if change.Action == targets.SetBoundary {
		allowed, setting = r.Limits.Boundaries.Allows(arn), "AllowedBoundaries"
	}
	if allowed || change.Removes() {
		return ""
	}
	return fmt.Sprintf("%s: %s, because %s is not among the provider's %s. Add it there.", r.Ledger.Target.Title(), change.Undone(), arn, setting)
}

// OffLimits says why the target may not be changed, or "" if it may.
func OffLimits(target attach.Target, identity targets.Identity, limits attach.Limits) string {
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
