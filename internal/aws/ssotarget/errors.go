package ssotarget

import (
	"strings"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

const (
	notFound = "ResourceNotFoundException"
	conflict = "ConflictException"
)

// classify sorts what package retry has not already repeated: the change is
// made, may be made later, or cannot be.
func classify(target attach.Target, change targets.Change, err error) error {
	who, what, citation := target.Title(), change.Undone(), retry.Citation(err)
	switch retry.Code(err) {
	case notFound:
		if change.Removes() {
			return nil
		}
		return refusal.New(err, targets.NotFound, "Policy %s, or %s, does not exist, so %s. Correct the ARN, with its path. %s",
			change.Policy, target, what, citation)
	case conflict:
		// It also means "already attached". Only a list tells the two apart.
		return refusal.New(err, targets.Busy, "Another change to Identity Center is in progress, so %s. %s", what, citation)
	case "ServiceQuotaExceededException":
		return refusal.New(err, targets.Full, "%s is at its quota of managed policies, so %s. Detach one, or merge two. %s", who, what, citation)
	}
	return refusal.Unchanged(target, change, err)
}

func classifyProvisioning(err error) error {
	if err == nil {
		return nil
	}
	cause := targets.Permanent
	switch retry.Code(err) {
	case notFound:
		cause = targets.NotFound
	case conflict:
		cause = targets.Busy
	}
	return refusal.New(err, cause, "%s", retry.Message(err))
}

// overQuota recognises IAM's refusal inside a provisioning's failure, which is only text.
func overQuota(failure string) bool {
	text := strings.ToLower(failure)
	return strings.Contains(text, "limitexceeded") || strings.Contains(text, "quota")
}
