package owner

import (
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// Successor is what the resource asks now, if the claim is being released because an
// update replaced it. It is nil if the resource is leaving its stack, or the claim is rolled back.
func (r *Record) Successor(claim *Claim) *ledger.Terms {
	if claim.Parent != "" || claim.Release.Rollback {
		return nil
	}
	for _, newer := range slices.Backward(r.Claims[slices.Index(r.Claims, claim)+1:]) {
		if newer.Parent != "" || newer.Release != nil || !newer.Answered() {
			continue
		}
		terms := ledger.TermsOf(newer.Spec)
		terms.Except = newer.Spec.Except
		if !newer.onPermissionSet() || !claim.onPermissionSet() {
			terms.Provision = claim.Spec.Provision
		}
		if attempt := r.Attempt(claim.Release.By); attempt != nil && attempt.Unacknowledged {
			// CloudFormation may never have heard of the newer claim. It must then neither
			// remove a policy that Keep would leave, nor keep a removal from the accounts.
			terms.Exclusive, terms.Provision = attach.Shared, terms.Provision || claim.Spec.Provision
		}
		return &terms
	}
	return nil
}

func (c *Claim) onPermissionSet() bool {
	return slices.ContainsFunc(c.Spec.Targets, func(target attach.Target) bool { return target.Kind == attach.PermissionSet })
}
