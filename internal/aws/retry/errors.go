package retry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// retryables is the SDK's classifier, after our exceptions to it. IAM's
// LimitExceeded is a quota and not a rate, and neither of them retries it.
var retryables = awsretry.IsErrorRetryables(append([]awsretry.IsErrorRetryable{
	awsretry.IsErrorRetryableFunc(func(err error) aws.Ternary {
		reply, replied := errors.AsType[*smithyhttp.ResponseError](err)
		switch code := Code(err); {
		case WasInterrupted(err), code == "ExpiredToken", code == "InvalidToken":
			// A function's credentials are fixed, so they cannot get better.
			return aws.FalseTernary
		case unanswered(err), code == "ConcurrentModification", code == "TransactionConflictException":
			return aws.TrueTernary
		case replied && reply.Response != nil && reply.Response.Response != nil && reply.HTTPStatusCode() >= http.StatusInternalServerError:
			return aws.TrueTernary
		}
		return aws.UnknownTernary
	}),
}, awsretry.DefaultRetryables...))

// Interrupted is a call that was given up for a reason of ours, not of AWS's.
type Interrupted struct {
	Cause error
	// Last is the last failure that was worth another try, if there was one.
	Last error
}

func (e *Interrupted) Error() string {
	if e.Last == nil {
		return e.Cause.Error()
	}
	return fmt.Sprintf("%v (last failure: %v)", e.Cause, e.Last)
}

func (e *Interrupted) Unwrap() error { return e.Cause }

// RetryableError keeps the SDK from repeating the call, whatever its Cause is.
func (*Interrupted) RetryableError() bool { return false }

// WasInterrupted reports whether we gave the call up before AWS's final answer.
func WasInterrupted(err error) bool {
	_, ok := errors.AsType[*Interrupted](err)
	return ok
}

// Throttled is the Cause of a call that WithWaitLimit ended. The throttled
// request did nothing.
type Throttled struct {
	// After is how long to wait before trying again. It has its jitter already.
	After time.Duration
	// Count is how far the backoff has got, for WithPriorThrottles.
	Count int
}

func (*Throttled) Error() string { return "AWS is throttling the account's calls" }

// Code is AWS's code for the error, or "" if AWS gave none.
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// Denied reports whether the caller's permissions refused the call.
func Denied(err error) bool {
	code := Code(err)
	return code == "AccessDenied" || code == "AccessDeniedException"
}

// Retryable reports whether the same call may well succeed later.
func Retryable(err error) bool {
	return err != nil && retryables.IsErrorRetryable(err).Bool()
}

// Throttling reports whether AWS refused the call for its rate, and so did nothing.
func Throttling(err error) bool {
	return awsretry.IsErrorThrottles(awsretry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// unanswered reports whether a request may have left without a whole reply coming back.
func unanswered(err error) bool {
	if err == nil || Code(err) != "" {
		return false
	}
	_, notSent := errors.AsType[*smithyhttp.RequestSendError](err)
	_, cutShort := errors.AsType[*smithy.DeserializationError](err)
	_, canceled := errors.AsType[*smithy.CanceledError](err)
	return notSent || cutShort || canceled || errors.Is(err, context.DeadlineExceeded)
}

// Message is AWS's own sentence for the error, followed by its Citation.
func Message(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorMessage() + " " + Citation(err)
	}
	return err.Error()
}

// Citation names an error as AWS Support would look it up: "(Code, request ID)".
func Citation(err error) string {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok && reply.ServiceRequestID() != "" {
		return fmt.Sprintf("(%s, request %s)", Code(err), reply.ServiceRequestID())
	}
	return "(" + Code(err) + ")"
}
