package ssotarget

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// longestPage is the most that Identity Center allows.
const longestPage = 100

// Provision sends the set to every account that has it.
func (a Adapter) Provision(ctx context.Context, target attach.Target) (targets.Provisioning, error) {
	return a.provision(ctx, target, types.ProvisionTargetTypeAllProvisionedAccounts, nil)
}

// ProvisionAccount sends the set to one account.
func (a Adapter) ProvisionAccount(ctx context.Context, target attach.Target, account string) (targets.Provisioning, error) {
	return a.provision(ctx, target, types.ProvisionTargetTypeAwsAccount, &account)
}

func (a Adapter) provision(ctx context.Context, target attach.Target, kind types.ProvisionTargetType, account *string) (targets.Provisioning, error) {
	s := setOf(target)
	out, err := a.Client.ProvisionPermissionSet(ctx, &ssoadmin.ProvisionPermissionSetInput{
		InstanceArn: s.instance, PermissionSetArn: s.arn, TargetType: kind, TargetId: account,
	}, func(o *ssoadmin.Options) { o.Retryer = unlessAtLimit{o.Retryer} })
	if err != nil {
		return targets.Provisioning{}, a.classifyProvisioning(ctx, target, err)
	}
	return stateOf(out.PermissionSetProvisioningStatus), nil
}

// unlessAtLimit leaves the wait for a turn to the round, which can park. It may last many minutes.
type unlessAtLimit struct{ aws.Retryer }

func (r unlessAtLimit) IsErrorRetryable(err error) bool {
	return !atProvisioningLimit(err) && r.Retryer.IsErrorRetryable(err)
}

// Provisioning reads a provisioning's status.
func (a Adapter) Provisioning(ctx context.Context, target attach.Target, id string) (targets.Provisioning, error) {
	status, err := a.statusOf(ctx, target, &id)
	if err != nil {
		return targets.Provisioning{}, a.classifyProvisioning(ctx, target, err)
	}
	return stateOf(status), nil
}

func (a Adapter) statusOf(ctx context.Context, target attach.Target, id *string) (*types.PermissionSetProvisioningStatus, error) {
	out, err := a.Client.DescribePermissionSetProvisioningStatus(ctx, &ssoadmin.DescribePermissionSetProvisioningStatusInput{
		InstanceArn: setOf(target).instance, ProvisionPermissionSetRequestId: id,
	})
	if err != nil {
		return nil, err
	}
	return out.PermissionSetProvisioningStatus, nil
}

// Running reports whether a provisioning of the set that began after the given time is in progress.
func (a Adapter) Running(ctx context.Context, target attach.Target, since time.Time) (bool, error) {
	s := setOf(target)
	pages := ssoadmin.NewListPermissionSetProvisioningStatusPaginator(a.Client, &ssoadmin.ListPermissionSetProvisioningStatusInput{
		InstanceArn: s.instance, Filter: &types.OperationStatusFilter{Status: types.StatusValuesInProgress}, MaxResults: aws.Int32(longestPage),
	})
	// The list is of the whole instance, and does not name the sets. It is read
	// to its end first, so that requests have the least time to shift between its pages.
	var requests []*string
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return false, a.classifyProvisioning(ctx, target, err)
		}
		for _, request := range page.PermissionSetsProvisioningStatus {
			if request.CreatedDate == nil || request.CreatedDate.After(since) {
				requests = append(requests, request.RequestId)
			}
		}
	}
	for _, id := range requests {
		status, err := a.statusOf(ctx, target, id)
		if err != nil && !NotFound(err) {
			return false, a.classifyProvisioning(ctx, target, err)
		}
		// A request that AWS lists and cannot describe may be this set's.
		if err != nil || isRunning(status, *s.arn) {
			return true, nil
		}
	}
	return false, nil
}

func isRunning(status *types.PermissionSetProvisioningStatus, set string) bool {
	return status.Status == types.StatusValuesInProgress && strings.EqualFold(cmp.Or(aws.ToString(status.PermissionSetArn), set), set)
}

// OutdatedAccounts lists the accounts that lack the set's latest version.
func (a Adapter) OutdatedAccounts(ctx context.Context, target attach.Target) ([]string, error) {
	return a.accounts(ctx, target, types.ProvisioningStatusLatestPermissionSetNotProvisioned)
}

// Accounts lists the accounts that have the set.
func (a Adapter) Accounts(ctx context.Context, target attach.Target) ([]string, error) {
	return a.accounts(ctx, target, "")
}

func (a Adapter) accounts(ctx context.Context, target attach.Target, status types.ProvisioningStatus) ([]string, error) {
	s := setOf(target)
	pages := ssoadmin.NewListAccountsForProvisionedPermissionSetPaginator(a.Client, &ssoadmin.ListAccountsForProvisionedPermissionSetInput{
		InstanceArn: s.instance, PermissionSetArn: s.arn, MaxResults: aws.Int32(longestPage),
		ProvisioningStatus: status,
	})
	var accounts []string
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, a.classifyProvisioning(ctx, target, err)
		}
		accounts = append(accounts, page.AccountIds...)
	}
	slices.Sort(accounts)
	return slices.Compact(accounts), nil
}

func stateOf(status *types.PermissionSetProvisioningStatus) targets.Provisioning {
	if status.Status == types.StatusValuesFailed {
		return failed(status)
	}
	return targets.Provisioning{ID: aws.ToString(status.RequestId), Done: status.Status == types.StatusValuesSucceeded}
}
