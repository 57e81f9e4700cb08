//go:build e2e

package e2e

import (
	"os"
	"path"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// targets are the stack, principals and permission set that the events name.
type targets struct {
	iam           *iam.Client
	sso           *ssoadmin.Client
	stackID       string
	instance, set *string
}

func createTargets(t *testing.T, in *installation) *targets {
	ts := &targets{iam: iam.NewFromConfig(in.aws), sso: ssoadmin.NewFromConfig(in.aws)}
	template, err := os.ReadFile("testdata/orders.yaml")
	must(t, err)
	ts.stackID = in.createStack(t, "orders", string(template), nil)
	_, err = ts.iam.CreateGroup(t.Context(), &iam.CreateGroupInput{GroupName: new("operators")})
	must(t, err)
	_, err = ts.iam.TagRole(t.Context(), &iam.TagRoleInput{
		RoleName: new("ecsTaskRole"), Tags: []iamtypes.Tag{{Key: new(attach.ForceDetachTag), Value: new("true")}},
	})
	must(t, err)

	instances, err := ts.sso.ListInstances(t.Context(), &ssoadmin.ListInstancesInput{})
	must(t, err)
	ts.instance = instances.Instances[0].InstanceArn
	set, err := ts.sso.CreatePermissionSet(t.Context(), &ssoadmin.CreatePermissionSetInput{
		InstanceArn: ts.instance, Name: new("Developers"),
		// moto's default is a number, which the SDK cannot read.
		SessionDuration: new("PT1H"),
	})
	must(t, err)
	ts.set = set.PermissionSet.PermissionSetArn
	return ts
}

func (ts *targets) attachToRole(t *testing.T, policy string) {
	_, err := ts.iam.AttachRolePolicy(t.Context(), &iam.AttachRolePolicyInput{RoleName: new("ecsTaskRole"), PolicyArn: &policy})
	must(t, err)
}

// grants is everything that moto shows on the targets, as sorted "KIND POLICY" lines.
func (ts *targets) grants(t *testing.T) (lines []string) {
	t.Helper()
	ctx := t.Context()
	add := func(kind string, policies []iamtypes.AttachedPolicy) {
		for _, policy := range policies {
			lines = append(lines, kind+" "+*policy.PolicyName)
		}
	}
	onRole, err := ts.iam.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: new("ecsTaskRole")})
	must(t, err)
	add("role", onRole.AttachedPolicies)
	onUser, err := ts.iam.ListAttachedUserPolicies(ctx, &iam.ListAttachedUserPoliciesInput{UserName: new("ci")})
	must(t, err)
	add("user", onUser.AttachedPolicies)
	onGroup, err := ts.iam.ListAttachedGroupPolicies(ctx, &iam.ListAttachedGroupPoliciesInput{GroupName: new("operators")})
	must(t, err)
	add("group", onGroup.AttachedPolicies)

	role, err := ts.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: new("ecsTaskRole")})
	must(t, err)
	if boundary := role.Role.PermissionsBoundary; boundary != nil && boundary.PermissionsBoundaryArn != nil {
		lines = append(lines, "boundary "+path.Base(*boundary.PermissionsBoundaryArn))
	}

	managed, err := ts.sso.ListManagedPoliciesInPermissionSet(ctx,
		&ssoadmin.ListManagedPoliciesInPermissionSetInput{InstanceArn: ts.instance, PermissionSetArn: ts.set})
	must(t, err)
	for _, policy := range managed.AttachedManagedPolicies {
		lines = append(lines, "set "+*policy.Name)
	}
	references, err := ts.sso.ListCustomerManagedPolicyReferencesInPermissionSet(ctx,
		&ssoadmin.ListCustomerManagedPolicyReferencesInPermissionSetInput{InstanceArn: ts.instance, PermissionSetArn: ts.set})
	must(t, err)
	for _, reference := range references.CustomerManagedPolicyReferences {
		lines = append(lines, "set "+*reference.Path+*reference.Name)
	}
	slices.Sort(lines)
	return lines
}
