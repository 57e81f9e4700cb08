package inventory

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Inline names one target's inline policies.
func (r Reader) Inline(ctx context.Context, target attach.Target) ([]string, error) {
	if target.Kind == attach.PermissionSet {
		out, err := r.SSO.GetInlinePolicyForPermissionSet(ctx,
			&ssoadmin.GetInlinePolicyForPermissionSetInput{InstanceArn: aws.String(target.InstanceARN()), PermissionSetArn: &target.Name})
		if err != nil || aws.ToString(out.InlinePolicy) == "" {
			return nil, err
		}
		return []string{SetInlinePolicy}, nil
	}
	var names []string
	for marker := (*string)(nil); ; {
		page, err := r.inlinePage(ctx, target, marker)
		if err != nil {
			return nil, err
		}
		if names, marker = append(names, page.PolicyNames...), page.Marker; !page.IsTruncated {
			return slices.Compact(slices.Sorted(slices.Values(names))), nil
		}
	}
}

// inlinePage relies on the three list calls having outputs of one shape.
func (r Reader) inlinePage(ctx context.Context, target attach.Target, marker *string) (*iam.ListRolePoliciesOutput, error) {
	switch target.Kind {
	case attach.Role:
		return r.IAM.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: &target.Name, Marker: marker})
	case attach.User:
		out, err := r.IAM.ListUserPolicies(ctx, &iam.ListUserPoliciesInput{UserName: &target.Name, Marker: marker})
		return (*iam.ListRolePoliciesOutput)(out), err
	}
	out, err := r.IAM.ListGroupPolicies(ctx, &iam.ListGroupPoliciesInput{GroupName: &target.Name, Marker: marker})
	return (*iam.ListRolePoliciesOutput)(out), err
}
