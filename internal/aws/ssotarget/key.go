package ssotarget

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	store "github.com/aws/aws-sdk-go-v2/service/identitystore/types"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

var keyARN = regexp.MustCompile(`arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key/[\w-]+`)

// keyReason is the error's Reason if that is about the instance's customer
// managed KMS key, or else "". Four kinds of error carry one, and the
// identity store has its own types for them (assumption customer-key).
func keyReason(err error) string {
	var reason string
	if e, ok := errors.AsType[*types.ResourceNotFoundException](err); ok {
		reason = string(e.Reason)
	} else if e, ok := errors.AsType[*types.AccessDeniedException](err); ok {
		reason = string(e.Reason)
	} else if e, ok := errors.AsType[*types.ValidationException](err); ok {
		reason = string(e.Reason)
	} else if e, ok := errors.AsType[*types.ThrottlingException](err); ok {
		reason = string(e.Reason)
	} else if e, ok := errors.AsType[*store.ResourceNotFoundException](err); ok {
		reason = string(e.Reason)
	} else if e, ok := errors.AsType[*store.AccessDeniedException](err); ok {
		reason = string(e.Reason)
	} else if e, ok := errors.AsType[*store.ValidationException](err); ok {
		reason = string(e.Reason)
	} else if e, ok := errors.AsType[*store.ThrottlingException](err); ok {
		reason = string(e.Reason)
	}
	if !strings.HasPrefix(reason, "KMS_") {
		return ""
	}
	return reason
}

// NotFound reports whether Identity Center says that what a call named does not
// exist. It uses the same error for a KMS key that it cannot find, which says
// nothing about the permission set.
func NotFound(err error) bool {
	return retry.Code(err) == "ResourceNotFoundException" && keyReason(err) == ""
}

// KeyAdvice names the KMS key that made a call fail, and the fix, in sentences.
// It is "" for any other error. The instance's ARN may be "" if it is not known.
func KeyAdvice(instance string, err error) string {
	reason := keyReason(err)
	if reason == "" {
		return ""
	}
	key := cmp.Or(keyARN.FindString(retry.Message(err)),
		"that `aws sso-admin describe-instance --instance-arn "+cmp.Or(instance, "ARN")+"` shows")
	fix := "Enable the key, or cancel its deletion; if it is gone, ask AWS Support."
	switch reason {
	case string(types.AccessDeniedExceptionReasonKmsAccessDeniedException):
		fix = "Allow the caller's role kms:Decrypt in the key's policy."
	case string(types.ThrottlingExceptionReasonKmsThrottlingException):
		fix = "Wait, or raise the KMS request quota."
	}
	return fmt.Sprintf("Identity Center cannot use its KMS key %s (%s). %s", key, reason, fix)
}
