// Package refusal words AWS's errors for a stack's events.
package refusal

import (
	"fmt"
	"strings"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// An adapter does not know which state the stack will be left in, so these
// remedies cover each. Neither needs a change to the resource's properties.
const (
	// TryAgain follows a fix that is made outside the stack.
	TryAgain = "Then repeat the deploy or the deletion, or run `aws cloudformation continue-update-rollback`."
	// GiveUp is for a cause that may never be mended.
	GiveUp = "Or pass over this resource: in a rollback, with `continue-update-rollback --resources-to-skip`; " +
		"in a deletion, with `aws cloudformation delete-stack --retain-resources` and then `policylatch release --leave`."
)

// New makes a refusal of an error that AWS returned. Any other, and nil, it returns as it is.
func New(err error, cause targets.Cause, format string, args ...any) error {
	if retry.Code(err) == "" {
		return err
	}
	return &targets.Refusal{Cause: cause, Reason: fmt.Sprintf(format, args...)}
}

// Unreadable explains an error from reading a target.
func Unreadable(target attach.Target, err error) error {
	return Explain(err, target.Title()+" could not be read.", "")
}

// Unchanged explains an error from a change, when the adapter has no advice of its own for it.
func Unchanged(target attach.Target, change targets.Change, err error) error {
	return Explain(err, fmt.Sprintf("%s: %s.", target.Title(), change.Undone()), "")
}

// Explain makes a permanent refusal from what did not happen, advice and AWS's
// own words. A denial with no advice gets a list of its usual causes.
func Explain(err error, what, advice string) error {
	if err == nil {
		return nil
	}
	if advice == "" && retry.Denied(err) {
		advice = "Access was denied: check the provider's allow-lists, its role's boundary, and your service control policies."
	}
	if ours := strings.TrimSpace(what + " " + advice); ours != "" {
		return New(err, targets.Permanent, "%s AWS says: %s", ours, retry.Message(err))
	}
	return New(err, targets.Permanent, "%s", retry.Message(err))
}

// MayBeDeprecated is a sentence, with a space before it, for an AWS managed
// policy that is "not found", or "" for any other policy. Attaching a
// deprecated policy gives the same error as a missing one (assumption deprecated-policy).
func MayBeDeprecated(policy attach.Policy) string {
	if !strings.Contains(string(policy), ":iam::aws:policy/") {
		return ""
	}
	return " If the ARN is right, AWS has deprecated the policy, and it cannot be attached anew: use its successor."
}
