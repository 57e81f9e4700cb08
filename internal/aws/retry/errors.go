package retry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// passingCodes heal by themselves in every service that we call. IAM's
// LimitExceeded is a quota, not a rate, and is not among them.
var passingCodes = []string{
	"Throttling", "ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded",
	"ProvisionedThroughputExceededException", "RequestTimeout", "RequestTimeoutException",
	"ConcurrentModification", "TransactionConflictException", "TransactionInProgressException",
}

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

// Passing reports whether the same call may well succeed later.
func Passing(err error) bool {
	if err == nil || WasInterrupted(err) {
		return false
	}
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		if status := reply.HTTPStatusCode(); status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
			return true
		}
	}
	return slices.Contains(passingCodes, Code(err)) || unanswered(err)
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
