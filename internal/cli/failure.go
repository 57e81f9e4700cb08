package cli

import (
	"errors"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

// callFailure says in one line why a command could not use a service, and what to do about it.
type callFailure struct {
	line string
	// cause is nil for a denial, and only then: a caller could otherwise take a denial for "not found".
	cause error
}

func (f *callFailure) Error() string { return f.line }
func (f *callFailure) Unwrap() error { return f.cause }

// denial returns the callFailure in err if AWS denied the call, and otherwise nil.
func denial(err error) error {
	if failure, ok := errors.AsType[*callFailure](err); ok && failure.cause == nil {
		return failure
	}
	return nil
}

// denied reports whether AWS refused a call to the caller.
func denied(err error) bool { return denial(err) != nil }

// plainly words an error for a line of a report.
func plainly(err error) string {
	if failure, ok := errors.AsType[*callFailure](err); ok {
		return failure.Error()
	}
	return oneLine(retry.Message(err))
}
