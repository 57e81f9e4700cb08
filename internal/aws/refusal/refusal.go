// Package refusal words AWS's errors for a stack's events.
package refusal

import (
	"fmt"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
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
	return explain(err, target.Title()+" could not be read.")
}

// Unchanged explains an error from a change, when its service knows no better.
func Unchanged(target attach.Target, change targets.Change, err error) error {
	return explain(err, fmt.Sprintf("%s: %s.", target.Title(), change.Undone()))
}

func explain(err error, what string) error {
	if err == nil {
		return nil
	}
	if retry.Denied(err) {
		what += " Access was denied: check the provider's allow-lists, its role's boundary, and your service control policies."
	}
	return New(err, targets.Permanent, "%s AWS says: %s", what, retry.Message(err))
}
