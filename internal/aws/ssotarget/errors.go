package ssotarget

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

const (
	conflict = "ConflictException"
	// alreadyAttached is in the conflict for an AWS managed policy that the set has. No name can hold its spaces.
	alreadyAttached = "already has a typed link attachment"
)

// classify sorts what package retry has not already repeated: the change is
// made, may be made later, or cannot be.
func (a Adapter) classify(ctx context.Context, target attach.Target, change targets.Change, err error) error {
	who, what, citation := target.Title(), change.Undone(), retry.Citation(err)
	switch code := retry.Code(err); {
	case NotFound(err) && change.Removes():
		return cmp.Or(a.doubtNotFound(ctx, target, who+": "+what+".", err), targets.ErrAlreadyMade)
	case NotFound(err):
		return refusal.New(err, targets.NotFound, "Policy %s, or %s, does not exist, so %s. Correct the ARN, with its path.%s %s",
			change.Policy, target, what, refusal.MayBeDeprecated(change.Policy), citation)
	case code == conflict && change.Action == targets.Attach && strings.Contains(retry.Message(err), alreadyAttached):
		return targets.ErrAlreadyMade
	case code == conflict:
		// In other words it can mean "already attached" too. Only a list tells the two apart.
		return refusal.New(err, targets.Busy, "Another change to Identity Center is in progress, so %s. %s", what, citation)
	case code == "ServiceQuotaExceededException":
		return refusal.New(err, targets.Full, "%s is at its quota of managed policies, so %s. Detach one, or merge two. %s", who, what, citation)
	}
	return a.refuse(ctx, target, who+": "+what+".", err)
}

func (a Adapter) classifyProvisioning(ctx context.Context, target attach.Target, err error) error {
	switch {
	case NotFound(err):
		return refusal.New(err, targets.NotFound, "%s", retry.Message(err))
	case retry.Code(err) == conflict, atProvisioningLimit(err):
		return refusal.New(err, targets.Busy, "%s", retry.Message(err))
	}
	return a.refuse(ctx, target, "", err)
}

// atProvisioningLimit reports whether the instance is running all the provisionings that it allows at once.
// AWS does not document the error. A throttle in other words is retried like any other, which is only slower.
func atProvisioningLimit(err error) bool {
	return retry.Code(err) == "ServiceQuotaExceededException" ||
		retry.Code(err) == "ThrottlingException" && strings.Contains(retry.Message(err), "too many requests processing")
}

// refuse words an error that cannot heal. what says what did not happen.
func (a Adapter) refuse(ctx context.Context, target attach.Target, what string, err error) error {
	if retry.Code(err) == "" {
		return err
	}
	if advice := KeyAdvice(target.InstanceARN(), err); advice != "" {
		return refusal.Explain(err, what, advice+" "+refusal.TryAgain)
	}
	advice, interrupted := a.InstanceAdvice(ctx, target)
	if interrupted != nil {
		return interrupted
	}
	// Only this wording tells it from other denials (assumption delegated-admin).
	if advice == "" && retry.Denied(err) && strings.Contains(retry.Message(err), "explicit deny in a resource-based policy") {
		advice = "The caller is probably a delegated administrator, which cannot change a set that is provisioned in the management account. " +
			"Remove the set's assignments there, or manage this set from that account. " + refusal.TryAgain + " " + refusal.GiveUp
	}
	return refusal.Explain(err, what, advice)
}

// doubtNotFound is nil if a "not found" can be believed. AWS does not document
// what a region other than the instance's own answers (assumption replica-region),
// and to take that for a set or an attachment that is gone would leave a policy attached.
func (a Adapter) doubtNotFound(ctx context.Context, target attach.Target, what string, notFound error) error {
	advice, err := a.InstanceAdvice(ctx, target)
	if advice == "" {
		return err
	}
	return refusal.Explain(notFound, what, advice)
}

// InstanceAdvice says why the client's region cannot serve the target's instance.
// It is "" if it can, or if AWS refuses to say. An error is an interruption.
func (a Adapter) InstanceAdvice(ctx context.Context, target attach.Target) (string, error) {
	region := a.Client.Options().Region
	for pages := ssoadmin.NewListInstancesPaginator(a.Client, &ssoadmin.ListInstancesInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if retry.Code(err) != "" {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		for _, instance := range page.Instances {
			if aws.ToString(instance.InstanceArn) == target.InstanceARN() {
				return ReplicaAdvice(region, aws.ToString(instance.PrimaryRegion)), nil
			}
		}
	}
	return fmt.Sprintf("This account has no Identity Center instance %s in %s: it was deleted, or is elsewhere. "+
		"If it is elsewhere, correct the ARN or the provider's IdentityCenterRegion. %s %s",
		target.InstanceARN(), region, refusal.TryAgain, refusal.GiveUp), nil
}

// ReplicaAdvice is the cause and the fix if region has only a replica of an
// instance whose primary region is the given one, or else "".
func ReplicaAdvice(region, primary string) string {
	if primary == "" || primary == region {
		return ""
	}
	return fmt.Sprintf("%s has only a replica of the Identity Center instance, and permission sets work only in its primary region. "+
		"Set the provider's IdentityCenterRegion to %s. %s", region, primary, refusal.TryAgain)
}
