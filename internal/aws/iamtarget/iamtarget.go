// Package iamtarget adapts IAM's roles, users and groups to rounds.
package iamtarget

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/parallel"
)

// Adapter serves roles, users and groups.
type Adapter struct {
	Client *iam.Client
}

// Look reads the principal and its policies at the same time.
func (a Adapter) Look(ctx context.Context, target attach.Target, scope targets.Scope) (targets.View, error) {
	var (
		view   targets.View
		inline targets.Listing
		reads  []func() error
	)
	if scope.Identity || scope.Boundary {
		reads = append(reads, func() (err error) {
			view.Identity, view.Boundary, err = a.describe(ctx, target)
			return err
		})
	}
	if scope.Policies {
		reads = append(reads, func() (err error) {
			view.Listing, err = a.list(ctx, target)
			return err
		})
	}
	if scope.Inline {
		reads = append(reads, func() (err error) {
			inline, view.Documents, err = a.inline(ctx, target)
			return err
		})
	}
	switch err := parallel.All(reads...); {
	case retry.Code(err) == noSuchEntity:
		return targets.View{Missing: true}, nil
	case err != nil:
		return targets.View{}, refusal.Unreadable(target, err)
	}
	view.Policies, view.Paged = append(view.Policies, inline.Policies...), view.Paged || inline.Paged
	return view, nil
}

func (a Adapter) describe(ctx context.Context, target attach.Target) (targets.Identity, attach.Policy, error) {
	var role types.Role
	switch target.Kind {
	case attach.Role:
		out, err := a.Client.GetRole(ctx, &iam.GetRoleInput{RoleName: &target.Name})
		if err != nil {
			return targets.Identity{}, "", err
		}
		role = *out.Role
	case attach.User:
		out, err := a.Client.GetUser(ctx, &iam.GetUserInput{UserName: &target.Name})
		if err != nil {
			return targets.Identity{}, "", err
		}
		u := out.User
		role = types.Role{RoleId: u.UserId, Arn: u.Arn, Path: u.Path, CreateDate: u.CreateDate, Tags: u.Tags, PermissionsBoundary: u.PermissionsBoundary}
	default:
		out, err := a.Client.GetGroup(ctx, &iam.GetGroupInput{GroupName: &target.Name, MaxItems: aws.Int32(1)})
		if err != nil {
			return targets.Identity{}, "", err
		}
		role = types.Role{RoleId: out.Group.GroupId, Arn: out.Group.Arn, Path: out.Group.Path, CreateDate: out.Group.CreateDate}
	}
	var boundary attach.Policy
	if role.PermissionsBoundary != nil {
		boundary = attach.Policy(aws.ToString(role.PermissionsBoundary.PermissionsBoundaryArn))
	}
	return targets.Identity{
		ID: aws.ToString(role.RoleId), ARN: aws.ToString(role.Arn), Path: aws.ToString(role.Path), Created: aws.ToTime(role.CreateDate),
		ForceDetach: slices.ContainsFunc(role.Tags, func(tag types.Tag) bool {
			return strings.EqualFold(aws.ToString(tag.Key), attach.ForceDetachTag) && strings.EqualFold(aws.ToString(tag.Value), "true")
		}),
	}, boundary, nil
}

func (a Adapter) list(ctx context.Context, target attach.Target) (targets.Listing, error) {
	return targets.List(func(marker *string) (policies []attach.Policy, next *string, err error) {
		page, err := a.page(ctx, target, marker)
		if err != nil {
			return nil, nil, err
		}
		for _, policy := range page.AttachedPolicies {
			policies = append(policies, attach.Policy(aws.ToString(policy.PolicyArn)))
		}
		if page.IsTruncated {
			next = page.Marker
		}
		return policies, next, nil
	})
}

// page relies on the three list calls having outputs of one shape.
func (a Adapter) page(ctx context.Context, target attach.Target, marker *string) (*iam.ListAttachedRolePoliciesOutput, error) {
	switch target.Kind {
	case attach.Role:
		return a.Client.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: &target.Name, Marker: marker})
	case attach.User:
		out, err := a.Client.ListAttachedUserPolicies(ctx, &iam.ListAttachedUserPoliciesInput{UserName: &target.Name, Marker: marker})
		return (*iam.ListAttachedRolePoliciesOutput)(out), err
	}
	out, err := a.Client.ListAttachedGroupPolicies(ctx, &iam.ListAttachedGroupPoliciesInput{GroupName: &target.Name, Marker: marker})
	return (*iam.ListAttachedRolePoliciesOutput)(out), err
}

// Apply makes one change.
func (a Adapter) Apply(ctx context.Context, target attach.Target, change targets.Change) error {
	var err error
	name, arn := &target.Name, aws.String(string(change.Policy))
	is := func(kind attach.Kind, action targets.Action) bool {
		return target.Kind == kind && change.Action == action
	}
	switch {
	case change.Policy.IsInline():
		err = a.deleteInline(ctx, target, change)
	case is(attach.Role, targets.Attach):
		_, err = a.Client.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: name, PolicyArn: arn})
	case is(attach.User, targets.Attach):
		_, err = a.Client.AttachUserPolicy(ctx, &iam.AttachUserPolicyInput{UserName: name, PolicyArn: arn})
	case is(attach.Group, targets.Attach):
		_, err = a.Client.AttachGroupPolicy(ctx, &iam.AttachGroupPolicyInput{GroupName: name, PolicyArn: arn})
	case is(attach.Role, targets.Detach):
		_, err = a.Client.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: name, PolicyArn: arn})
	case is(attach.User, targets.Detach):
		_, err = a.Client.DetachUserPolicy(ctx, &iam.DetachUserPolicyInput{UserName: name, PolicyArn: arn})
	case is(attach.Group, targets.Detach):
		_, err = a.Client.DetachGroupPolicy(ctx, &iam.DetachGroupPolicyInput{GroupName: name, PolicyArn: arn})
	case is(attach.Role, targets.SetBoundary) && change.Policy == "":
		_, err = a.Client.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: name})
	case is(attach.User, targets.SetBoundary) && change.Policy == "":
		_, err = a.Client.DeleteUserPermissionsBoundary(ctx, &iam.DeleteUserPermissionsBoundaryInput{UserName: name})
	case is(attach.Role, targets.SetBoundary):
		_, err = a.Client.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: name, PermissionsBoundary: arn})
	case is(attach.User, targets.SetBoundary):
		_, err = a.Client.PutUserPermissionsBoundary(ctx, &iam.PutUserPermissionsBoundaryInput{UserName: name, PermissionsBoundary: arn})
	default:
		return &targets.Refusal{Reason: target.Title() + " cannot have a permissions boundary."}
	}
	return classify(target, change, err)
}
