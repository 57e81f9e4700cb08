package iamtarget

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// InlineNames is the sorted names of a principal's inline policies.
func (a Adapter) InlineNames(ctx context.Context, target attach.Target) (names []string, _ error) {
	list := a.inlinePage
	// Only the command calls this, so the function's binary lacks a call that its role may not make.
	if target.Kind == attach.Group {
		list = a.groupInlinePage
	}
	listing, err := listInline(ctx, target, list)
	for _, policy := range listing.Policies {
		names = append(names, policy.Name())
	}
	slices.Sort(names)
	return names, err
}

// inlinePager relies on the three list calls having outputs of one shape.
type inlinePager func(ctx context.Context, target attach.Target, marker *string) (*iam.ListRolePoliciesOutput, error)

func listInline(ctx context.Context, target attach.Target, list inlinePager) (targets.Listing, error) {
	return targets.List(func(marker *string) (policies []attach.Policy, next *string, err error) {
		page, err := list(ctx, target, marker)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range page.PolicyNames {
			policies = append(policies, attach.Inline(name))
		}
		if page.IsTruncated {
			next = page.Marker
		}
		return policies, next, nil
	})
}

// inline lists a role's or a user's inline policies, with their documents. One that is
// listed and then not found is left out: either of the two reads may have been stale.
func (a Adapter) inline(ctx context.Context, target attach.Target) (targets.Listing, map[attach.Policy]string, error) {
	listing, err := listInline(ctx, target, a.inlinePage)
	if err != nil {
		return targets.Listing{}, nil, err
	}
	documents := map[attach.Policy]string{}
	for _, policy := range listing.Policies {
		if documents[policy], err = a.document(ctx, target, policy.Name()); err != nil && retry.Code(err) != noSuchEntity {
			return targets.Listing{}, nil, err
		}
	}
	listing.Policies = slices.DeleteFunc(listing.Policies, func(policy attach.Policy) bool { return documents[policy] == "" })
	return listing, documents, nil
}

func (a Adapter) inlinePage(ctx context.Context, target attach.Target, marker *string) (*iam.ListRolePoliciesOutput, error) {
	if target.Kind == attach.Role {
		return a.Client.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: &target.Name, Marker: marker})
	}
	out, err := a.Client.ListUserPolicies(ctx, &iam.ListUserPoliciesInput{UserName: &target.Name, Marker: marker})
	return (*iam.ListRolePoliciesOutput)(out), err
}

func (a Adapter) groupInlinePage(ctx context.Context, target attach.Target, marker *string) (*iam.ListRolePoliciesOutput, error) {
	out, err := a.Client.ListGroupPolicies(ctx, &iam.ListGroupPoliciesInput{GroupName: &target.Name, Marker: marker})
	return (*iam.ListRolePoliciesOutput)(out), err
}

// document is an inline policy's JSON without its white space. IAM's quota
// does not count that, so only then do all of them fit in one item of the history.
func (a Adapter) document(ctx context.Context, target attach.Target, name string) (string, error) {
	var encoded *string
	if target.Kind == attach.Role {
		out, err := a.Client.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: &target.Name, PolicyName: &name})
		if err != nil {
			return "", err
		}
		encoded = out.PolicyDocument
	} else {
		out, err := a.Client.GetUserPolicy(ctx, &iam.GetUserPolicyInput{UserName: &target.Name, PolicyName: &name})
		if err != nil {
			return "", err
		}
		encoded = out.PolicyDocument
	}
	var compact bytes.Buffer
	text, err := url.PathUnescape(aws.ToString(encoded))
	if err == nil {
		err = json.Compact(&compact, []byte(text))
	}
	if err != nil {
		return "", fmt.Errorf("the inline policy %s of %s could not be saved, so none was deleted; delete it by hand: %w", name, target, err)
	}
	return compact.String(), nil
}

func (a Adapter) deleteInline(ctx context.Context, target attach.Target, change targets.Change) (err error) {
	switch name := change.Policy.Name(); {
	case change.Action != targets.Detach:
		err = &targets.Refusal{Reason: "policylatch never makes an inline policy."}
	case target.Kind == attach.Role:
		_, err = a.Client.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: &target.Name, PolicyName: &name})
	default:
		_, err = a.Client.DeleteUserPolicy(ctx, &iam.DeleteUserPolicyInput{UserName: &target.Name, PolicyName: &name})
	}
	return err
}
