package refusal

import (
	"errors"
	"strings"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

// Failure is a call that the operator's command gave up on.
type Failure struct {
	// Problem names the service and the remedy. It is the same for all calls that fail alike.
	Problem string
	// Detail is AWS's or the network's own words.
	Detail string
	// Cause is nil for a denial, and only then: a caller could otherwise take a denial for "not found".
	Cause error
}

func (f *Failure) Error() string { return f.Problem + ". " + f.Detail }
func (f *Failure) Unwrap() error { return f.Cause }

// Denied reports whether AWS refused a call to the caller, in the function or in the command.
func Denied(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Cause == nil || retry.Denied(err)
}

// DeniedBy reports whether err is a denial that names this kind of policy. Only
// AWS's sentence tells one kind from another.
func DeniedBy(err error, policy string) bool {
	return Denied(err) && strings.Contains(Plain(err), policy)
}

// Kinds of policy, as a denial names them.
const (
	ServiceControlPolicy = "service control polic"
	ResourcePolicy       = "resource-based polic"
)

// Plain words an error for a line of a report, without the SDK's wrapping.
func Plain(err error) string {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Error()
	}
	return retry.Message(err)
}
