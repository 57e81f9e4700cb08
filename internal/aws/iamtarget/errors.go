package iamtarget

import (
	"strings"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

const noSuchEntity = "NoSuchEntity"

// classify sorts what package retry has not already repeated: the change is
// made, may be made later, or cannot be.
func classify(target attach.Target, change targets.Change, err error) error {
	who, what, citation := target.Title(), change.Undone(), retry.Citation(err)
	switch retry.Code(err) {
	case noSuchEntity:
		// A write, too, can miss a principal that is new. That says nothing of what the principal has.
		if change.Removes() && strings.HasPrefix(retry.Message(err), "The "+string(target.Kind)+" with name ") {
			return refusal.New(err, targets.Busy, "IAM does not find %s yet, so %s. %s", target, what, citation)
		}
		if change.Removes() {
			return targets.ErrAlreadyMade
		}
		return refusal.New(err, targets.NotFound, "Policy %s, or %s, does not exist, so %s. Correct the ARN, with its path, "+
			"or make this resource depend on the policy.%s %s", change.Policy, target, what, refusal.MayBeDeprecated(change.Policy), citation)
	case "LimitExceeded":
		return refusal.New(err, targets.Full, `%s is at its quota of managed policies, so %s. Detach one, or raise the IAM quota `+
			`"Managed policies per %s". %s`, who, what, target.Kind, citation)
	case "PolicyNotAttachable":
		return refusal.New(err, targets.Permanent, "Policy %s can be attached only by AWS, to a service-linked role, and not to %s. "+
			"Use a policy of your own with the permissions that you need. %s", change.Policy, target, citation)
	case "UnmodifiableEntity":
		return refusal.New(err, targets.Permanent, "%s is protected, so %s. Only AWS changes it: use its permission set, "+
			"or a role of your own. %s", who, what, citation)
	}
	return refusal.Unchanged(target, change, err)
}
