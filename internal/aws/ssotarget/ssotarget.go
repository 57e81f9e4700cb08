// Package ssotarget reads, changes and provisions IAM Identity Center's permission
// sets, and sorts Identity Center's errors into the causes of package targets.
package ssotarget

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/parallel"
)

// Adapter serves permission sets.
type Adapter struct {
	Client *ssoadmin.Client
}

// set is the two ARNs that each call takes.
type set struct {
	arn, instance *string
}

func setOf(target attach.Target) set {
	return set{arn: aws.String(target.Name), instance: aws.String(target.InstanceARN())}
}

// Look reads the lists in scope at the same time. A set's ARN is never used
// again, so its identity costs no call.
func (a Adapter) Look(ctx context.Context, target attach.Target, scope targets.Scope) (targets.View, error) {
	var (
		view       = targets.View{Identity: targets.Identity{ID: target.Name, ARN: target.Name}}
		references targets.Listing
		reads      []func() error
		s          = setOf(target)
	)
	// The boundary's "not found" does not say whether the set is there; a list does.
	if scope.Policies || !scope.References {
		reads = append(reads, func() (err error) { view.Listing, err = a.policies(ctx, s); return err })
	}
	if scope.References {
		reads = append(reads, func() (err error) { references, err = a.references(ctx, s); return err })
	}
	if scope.Boundary {
		reads = append(reads, func() (err error) { view.Boundary, err = a.boundary(ctx, s); return err })
	}
	unread := target.Title() + " could not be read."
	switch err := parallel.All(reads...); {
	case NotFound(err):
		err = a.doubtNotFound(ctx, target, unread, err)
		return targets.View{Missing: err == nil}, err
	case err != nil:
		return targets.View{}, a.refuse(ctx, target, unread, err)
	}
	view.Policies, view.Paged = append(view.Policies, references.Policies...), view.Paged || references.Paged
	return view, nil
}

func (a Adapter) policies(ctx context.Context, s set) (targets.Listing, error) {
	return targets.List(func(token *string) (policies []attach.Policy, next *string, err error) {
		page, err := a.Client.ListManagedPoliciesInPermissionSet(ctx,
			&ssoadmin.ListManagedPoliciesInPermissionSetInput{InstanceArn: s.instance, PermissionSetArn: s.arn, NextToken: token})
		if err != nil {
			return nil, nil, err
		}
		for _, policy := range page.AttachedManagedPolicies {
			policies = append(policies, attach.Policy(aws.ToString(policy.Arn)))
		}
		return policies, page.NextToken, nil
	})
}

func (a Adapter) references(ctx context.Context, s set) (targets.Listing, error) {
	return targets.List(func(token *string) (policies []attach.Policy, next *string, err error) {
		page, err := a.Client.ListCustomerManagedPolicyReferencesInPermissionSet(ctx,
			&ssoadmin.ListCustomerManagedPolicyReferencesInPermissionSetInput{InstanceArn: s.instance, PermissionSetArn: s.arn, NextToken: token})
		if err != nil {
			return nil, nil, err
		}
		for _, reference := range page.CustomerManagedPolicyReferences {
			policies = append(policies, s.policy(reference))
		}
		return policies, page.NextToken, nil
	})
}

func (a Adapter) boundary(ctx context.Context, s set) (attach.Policy, error) {
	out, err := a.Client.GetPermissionsBoundaryForPermissionSet(ctx,
		&ssoadmin.GetPermissionsBoundaryForPermissionSetInput{InstanceArn: s.instance, PermissionSetArn: s.arn})
	switch {
	case NotFound(err):
		return "", nil
	case err != nil || out.PermissionsBoundary == nil:
		return "", err
	case out.PermissionsBoundary.CustomerManagedPolicyReference != nil:
		return s.policy(*out.PermissionsBoundary.CustomerManagedPolicyReference), nil
	}
	return attach.Policy(aws.ToString(out.PermissionsBoundary.ManagedPolicyArn)), nil
}

func (s set) policy(reference types.CustomerManagedPolicyReference) attach.Policy {
	partition, _, _ := strings.Cut(strings.TrimPrefix(*s.arn, "arn:"), ":")
	return attach.Reference(partition, cmp.Or(aws.ToString(reference.Path), "/"), aws.ToString(reference.Name))
}

// Apply makes one change.
func (a Adapter) Apply(ctx context.Context, target attach.Target, change targets.Change) error {
	var (
		err       error
		arn       *string
		reference *types.CustomerManagedPolicyReference
		s         = setOf(target)
	)
	if change.Policy.IsReference() {
		reference = &types.CustomerManagedPolicyReference{Name: aws.String(change.Policy.Name()), Path: aws.String(change.Policy.Path())}
	} else {
		arn = aws.String(string(change.Policy))
	}
	switch {
	case change.Action == targets.Attach && reference != nil:
		_, err = a.Client.AttachCustomerManagedPolicyReferenceToPermissionSet(ctx, &ssoadmin.AttachCustomerManagedPolicyReferenceToPermissionSetInput{
			InstanceArn: s.instance, PermissionSetArn: s.arn, CustomerManagedPolicyReference: reference,
		})
	case change.Action == targets.Attach:
		_, err = a.Client.AttachManagedPolicyToPermissionSet(ctx, &ssoadmin.AttachManagedPolicyToPermissionSetInput{
			InstanceArn: s.instance, PermissionSetArn: s.arn, ManagedPolicyArn: arn,
		})
	case change.Action == targets.Detach && reference != nil:
		_, err = a.Client.DetachCustomerManagedPolicyReferenceFromPermissionSet(ctx, &ssoadmin.DetachCustomerManagedPolicyReferenceFromPermissionSetInput{
			InstanceArn: s.instance, PermissionSetArn: s.arn, CustomerManagedPolicyReference: reference,
		})
	case change.Action == targets.Detach:
		_, err = a.Client.DetachManagedPolicyFromPermissionSet(ctx, &ssoadmin.DetachManagedPolicyFromPermissionSetInput{
			InstanceArn: s.instance, PermissionSetArn: s.arn, ManagedPolicyArn: arn,
		})
	case change.Policy == "":
		_, err = a.Client.DeletePermissionsBoundaryFromPermissionSet(ctx, &ssoadmin.DeletePermissionsBoundaryFromPermissionSetInput{
			InstanceArn: s.instance, PermissionSetArn: s.arn,
		})
	default:
		_, err = a.Client.PutPermissionsBoundaryToPermissionSet(ctx, &ssoadmin.PutPermissionsBoundaryToPermissionSetInput{
			InstanceArn: s.instance, PermissionSetArn: s.arn,
			PermissionsBoundary: &types.PermissionsBoundary{ManagedPolicyArn: arn, CustomerManagedPolicyReference: reference},
		})
	}
	return a.classify(ctx, target, change, err)
}
