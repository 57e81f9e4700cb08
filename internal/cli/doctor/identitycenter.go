package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/organizations"
	orgtypes "github.com/aws/aws-sdk-go-v2/service/organizations/types"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
)

const errNoInstance impossible = "There is no instance whose primary region is IdentityCenterRegion."

func (e *examination) instance(ctx context.Context) (inventory.Instance, error) {
	found, err := e.instanceRead.Do(func() (inventory.Instance, error) {
		return inventory.Reader{SSO: e.provider.SSO}.OrganizationInstance(ctx, e.install.Account)
	})
	if err == nil && found.PrimaryRegion != e.install.IdentityCenterRegion() {
		err = errNoInstance
	}
	return found, err
}

func (e *examination) checkPrimaryRegion(ctx context.Context) ([]Result, error) {
	region := e.install.IdentityCenterRegion()
	switch found, err := e.instance(ctx); {
	case err == nil:
		return []Result{ok("%s is the instance's primary region.", region)}, nil
	case !errors.Is(err, errNoInstance):
		return nil, err
	case found.ARN == "":
		return []Result{finding("The account has no Identity Center instance, in %s or any other region.", region).fix("Enable Identity Center, or deploy policylatch with IdentityCenterRegion=none.")}, nil
	default:
		return []Result{finding("IdentityCenterRegion is %s, and permission sets work only in the instance's primary region, %s.", region, found.PrimaryRegion).
			fix("Deploy policylatch with IdentityCenterRegion=%s.", found.PrimaryRegion)}, nil
	}
}

func (e *examination) checkKey(ctx context.Context) ([]Result, error) {
	found, err := e.instance(ctx)
	if err != nil {
		return nil, err
	}
	out, err := e.provider.SSO.DescribeInstance(ctx, &ssoadmin.DescribeInstanceInput{InstanceArn: &found.ARN})
	if err != nil {
		return nil, err
	}
	if out.PermissionSetsEnabled != nil && !*out.PermissionSetsEnabled {
		return []Result{finding("The instance does not have permission sets enabled.").
			fix("In account %s, enable them for good: aws sso-admin update-instance --instance-arn %s --permission-sets-enabled --region %s. "+
				"Only an organization's instance can have them; with an account's own, deploy policylatch with IdentityCenterRegion=none.", found.Owner, found.ARN, found.PrimaryRegion)}, nil
	}
	switch key := out.EncryptionConfigurationDetails; {
	case key != nil && key.EncryptionStatus == types.KmsKeyStatusUpdateFailed:
		return []Result{finding("A change of the instance's key failed: %s", aws.ToString(key.EncryptionStatusReason)).fix("Mend the key or its policy, and set the key again in Identity Center's settings.")}, nil
	case key == nil || key.KeyType != types.KmsKeyTypeCustomerManagedKey:
		return []Result{ok("The instance has no customer managed key.")}, nil
	case e.install.Version == installs.FirstVersion:
		return []Result{finding("The instance has a customer managed key, and this release's role may not use it.").fix("Deploy this release of policylatch.")}, nil
	default:
		return []Result{note("The instance has the customer managed key %s. The function's role has kms:Decrypt; whether the key's policy admits that role was not checked.", aws.ToString(key.KmsKeyArn)).
			fix("Allow the role in the key's policy. policylatch selftest --permission-set proves it.")}, nil
	}
}

func (e *examination) checkAdministrator(ctx context.Context) ([]Result, error) {
	found, err := e.instance(ctx)
	if err != nil {
		return nil, err
	}
	delegated := found.Owner != e.install.Account
	if delegated {
		if registered, err := e.isDelegate(ctx); err != nil {
			return nil, fmt.Errorf("the instance is account %s's. If your IAM policy allows this call and it is still denied, this account is not its delegated administrator: %s", found.Owner, refusal.Plain(err))
		} else if !registered {
			return []Result{finding("The instance is account %s's, and this account is not its delegated administrator.", found.Owner).
				fix("Register this account as Identity Center's delegated administrator, or deploy policylatch with IdentityCenterRegion=none.")}, nil
		}
	}
	owners, err := e.claimsInManagementAccount(ctx, found)
	switch {
	case err != nil:
		return nil, err
	case len(owners) > 0 && delegated:
		return []Result{finding("A delegated administrator cannot change a permission set that is in the management account, as are those of %s.", terminal.Some(owners, "resource")).
			fix("Give the management account permission sets of its own, and remove its assignments of these.")}, nil
	case delegated:
		return []Result{ok("This account is a delegated administrator. No claimed permission set is in the management account, where it could not change one.")}, nil
	case len(owners) > 0 && e.limits.ManagementAccount:
		return []Result{ok("This account owns the instance, and the function may provision permission sets in it.")}, nil
	case len(owners) > 0:
		return []Result{note("The permission sets of %s are in this account, the management account. Whether the function's role may provision them there was not checked.", terminal.Some(owners, "resource")).
			fix("Deploy policylatch with ProvisionManagementAccount=true.")}, nil
	}
	return []Result{ok("This account owns the instance, and no claimed permission set is provisioned in it.")}, nil
}

func (e *examination) isDelegate(ctx context.Context) (bool, error) {
	administrators, err := pages.All(ctx, organizations.NewListDelegatedAdministratorsPaginator(organizations.NewFromConfig(e.retrying),
		&organizations.ListDelegatedAdministratorsInput{ServicePrincipal: aws.String("sso.amazonaws.com")}),
		func(page *organizations.ListDelegatedAdministratorsOutput) []orgtypes.DelegatedAdministrator {
			return page.DelegatedAdministrators
		})
	return slices.ContainsFunc(administrators, func(a orgtypes.DelegatedAdministrator) bool { return aws.ToString(a.Id) == e.install.Account }), err
}

// claimsInManagementAccount names the resources that claim a permission set which is provisioned there.
func (e *examination) claimsInManagementAccount(ctx context.Context, found inventory.Instance) (owners []string, _ error) {
	table, err := e.table(ctx)
	claims := table.claims
	if err != nil || !slices.ContainsFunc(claims, func(c claim) bool { return c.target.Kind == attach.PermissionSet }) {
		return nil, err
	}
	there, err := pages.All(ctx, ssoadmin.NewListPermissionSetsProvisionedToAccountPaginator(e.provider.SSO,
		&ssoadmin.ListPermissionSetsProvisionedToAccountInput{InstanceArn: &found.ARN, AccountId: &found.Owner}),
		func(page *ssoadmin.ListPermissionSetsProvisionedToAccountOutput) []string { return page.PermissionSets })
	for _, c := range claims {
		if slices.Contains(there, c.target.Name) {
			owners = append(owners, c.owner)
		}
	}
	return owners, err
}
