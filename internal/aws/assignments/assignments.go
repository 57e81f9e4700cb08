// Package assignments is Identity Center's calls for account assignments. It
// translates, and decides nothing.
package assignments

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// Adapter makes the calls with a client that retries by itself.
type Adapter struct {
	Client *ssoadmin.Client
}

// List is the users and groups, without their names, that have the set in the account.
func (a Adapter) List(ctx context.Context, set attach.Target, account string) (assignees []attach.Assignee, err error) {
	pages := ssoadmin.NewListAccountAssignmentsPaginator(a.Client, &ssoadmin.ListAccountAssignmentsInput{
		InstanceArn: aws.String(set.InstanceARN()), PermissionSetArn: &set.Name, AccountId: &account, MaxResults: aws.Int32(100),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("the assignments of %s in account %s could not be listed: %w", set, account, err)
		}
		for _, listed := range page.AccountAssignments {
			assignee := attach.Assignee{Kind: attach.Kind(strings.ToLower(string(listed.PrincipalType))), ID: aws.ToString(listed.PrincipalId)}
			if !assignee.In(assignees) {
				assignees = append(assignees, assignee)
			}
		}
	}
	return assignees, nil
}

// Provisioned is the accounts that have the set, and whether that is all of them. It reads
// only one page, since a list of several can skip an account (assumption short-pages).
func (a Adapter) Provisioned(ctx context.Context, set attach.Target) (accounts []string, whole bool, err error) {
	out, err := a.Client.ListAccountsForProvisionedPermissionSet(ctx, &ssoadmin.ListAccountsForProvisionedPermissionSetInput{
		InstanceArn: aws.String(set.InstanceARN()), PermissionSetArn: &set.Name, MaxResults: aws.Int32(100),
	})
	if err != nil {
		return nil, false, fmt.Errorf("the accounts of %s could not be listed: %w", set, err)
	}
	return out.AccountIds, aws.ToString(out.NextToken) == "", nil
}

// Start asks for one operation. AWS's refusal is a status; an error is an interruption.
func (a Adapter) Start(ctx context.Context, set attach.Target, account string, op *assign.Operation) (assign.Status, error) {
	instance, kind := set.InstanceARN(), types.PrincipalType(strings.ToUpper(string(op.Assignee.Kind)))
	if op.Action == assign.Create {
		out, err := a.Client.CreateAccountAssignment(ctx, &ssoadmin.CreateAccountAssignmentInput{
			InstanceArn: &instance, PermissionSetArn: &set.Name, TargetId: &account, TargetType: types.TargetTypeAwsAccount,
			PrincipalId: &op.Assignee.ID, PrincipalType: kind,
		}, returnThrottling)
		if err != nil {
			return a.refused(ctx, set, err)
		}
		return statusOf(out.AccountAssignmentCreationStatus), nil
	}
	out, err := a.Client.DeleteAccountAssignment(ctx, &ssoadmin.DeleteAccountAssignmentInput{
		InstanceArn: &instance, PermissionSetArn: &set.Name, TargetId: &account, TargetType: types.TargetTypeAwsAccount,
		PrincipalId: &op.Assignee.ID, PrincipalType: kind,
	}, returnThrottling)
	if err != nil {
		return a.refused(ctx, set, err)
	}
	return statusOf(out.AccountAssignmentDeletionStatus), nil
}

// Status reads how an operation stands. An error means that this is not known.
func (a Adapter) Status(ctx context.Context, set attach.Target, action assign.Action, id string) (assign.Status, error) {
	var (
		instance = set.InstanceARN()
		status   *types.AccountAssignmentOperationStatus
		err      error
	)
	if action == assign.Create {
		var out *ssoadmin.DescribeAccountAssignmentCreationStatusOutput
		if out, err = a.Client.DescribeAccountAssignmentCreationStatus(ctx, &ssoadmin.DescribeAccountAssignmentCreationStatusInput{
			InstanceArn: &instance, AccountAssignmentCreationRequestId: &id,
		}); err == nil {
			status = out.AccountAssignmentCreationStatus
		}
	} else {
		var out *ssoadmin.DescribeAccountAssignmentDeletionStatusOutput
		if out, err = a.Client.DescribeAccountAssignmentDeletionStatus(ctx, &ssoadmin.DescribeAccountAssignmentDeletionStatusInput{
			InstanceArn: &instance, AccountAssignmentDeletionRequestId: &id,
		}); err == nil {
			status = out.AccountAssignmentDeletionStatus
		}
	}
	switch {
	case ssotarget.NotFound(err):
		return assign.Status{ID: id, State: assign.Unknown}, nil
	case err != nil:
		return assign.Status{}, fmt.Errorf("the status of operation %s on %s could not be read: %w", id, set, err)
	}
	return statusOf(status), nil
}

// returnThrottling leaves throttling to the caller. It mostly means that the instance has all the
// operations that it may have, and only the caller knows when one of its own has ended.
func returnThrottling(o *ssoadmin.Options) { o.Retryer = unlessThrottled{o.Retryer} }

type unlessThrottled struct{ aws.Retryer }

func (r unlessThrottled) IsErrorRetryable(err error) bool {
	return !retry.Throttling(err) && r.Retryer.IsErrorRetryable(err)
}

func (a Adapter) refused(ctx context.Context, set attach.Target, err error) (assign.Status, error) {
	switch {
	case retry.Code(err) == "":
		return assign.Status{}, err
	case retry.Throttling(err):
		return assign.Status{State: assign.Throttled}, nil
	case retry.Code(err) == "ConflictException":
		return assign.Status{State: assign.Busy, Reason: retry.Message(err)}, nil
	}
	status := assign.Status{State: assign.Refused, Reason: retry.Message(err), Advice: ssotarget.KeyAdvice(set.InstanceARN(), err)}
	if status.Advice != "" {
		return status, nil
	}
	// Another region than the instance's own may say "not found" of a set that exists.
	advice, interrupted := ssotarget.Adapter{Client: a.Client}.InstanceAdvice(ctx, set)
	switch status.Advice = advice; {
	case advice != "" || interrupted != nil:
	case ssotarget.NotFound(err):
		status.State = assign.NotFound
	case strings.Contains(status.Reason, "explicit deny in a resource-based policy"):
		status.Advice = "A delegated administrator can assign nothing in the management account, nor anywhere a set that is assigned there. " +
			"Use another set, or deploy this rule from the management account."
	case retry.Denied(err):
		// A new permission takes some seconds to work (assumption fresh-role).
		status.State = assign.Failed
		status.Advice = "Check the provider's AllowedAssignments and AllowedTargets, its role's boundary, and your service control policies."
	}
	return status, interrupted
}

// failures are the known texts of a FailureReason (assumption assignment-failures).
var failures = []struct {
	text   string
	state  assign.State
	advice string
}{
	{"EntitlementItem doesn't exist", assign.Absent, ""},
	{"conflicting operation", assign.Busy, ""},
	{"was not found in directory", assign.Failed, "It was deleted, or is not synchronised yet."},
	{"Not supported policy", assign.Refused, "Create that policy in the account, or take it off the set."},
	{"PoliciesPerRole", assign.Refused, `Raise the account's IAM quota "Managed policies per role".`},
	{"longer than usual", assign.Refused, "The account is probably closed."},
	{"Access denied by IAM", assign.Refused, "In the management account the provider needs ProvisionManagementAccount."},
}

func statusOf(reported *types.AccountAssignmentOperationStatus) assign.Status {
	if reported == nil {
		return assign.Status{State: assign.Failed, Reason: "its answer had no status"}
	}
	status := assign.Status{ID: aws.ToString(reported.RequestId), State: assign.Running, Reason: aws.ToString(reported.FailureReason)}
	switch reported.Status {
	case types.StatusValuesSucceeded:
		status.State = assign.Succeeded
	case types.StatusValuesFailed:
		status.State = assign.Failed
		for _, known := range failures {
			if strings.Contains(status.Reason, known.text) {
				status.State, status.Advice = known.state, known.advice
			}
		}
	}
	return status
}
