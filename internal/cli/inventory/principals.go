package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// principalsPerPage is IAM's default. A page carries every inline and trust
// policy's document, so even that can take seconds.
const principalsPerPage = 100

// Principals reads every role, user and group, in order of kind and name. One
// call gives a page of them with their policies, where asking about each would
// take three calls for each principal.
func (r Reader) Principals(ctx context.Context) ([]Entity, error) {
	list := iam.NewGetAccountAuthorizationDetailsPaginator(r.IAM, &iam.GetAccountAuthorizationDetailsInput{
		Filter:   []types.EntityType{types.EntityTypeRole, types.EntityTypeUser, types.EntityTypeGroup},
		MaxItems: aws.Int32(principalsPerPage),
	})
	// Pages are no snapshot, so a principal can be on two of them.
	found := map[string]Entity{}
	members := map[string][]string{}
	add := func(e Entity) { found[e.Target.Key()] = e }
	for list.HasMorePages() {
		page, err := list.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, p := range page.RoleDetailList {
			add(principal(attach.Role, p.RoleName, identity(p.RoleId, p.Arn, p.Path), p.AttachedManagedPolicies, p.PermissionsBoundary, p.RolePolicyList))
		}
		for _, p := range page.GroupDetailList {
			add(principal(attach.Group, p.GroupName, identity(p.GroupId, p.Arn, p.Path), p.AttachedManagedPolicies, nil, p.GroupPolicyList))
		}
		for _, p := range page.UserDetailList {
			add(principal(attach.User, p.UserName, identity(p.UserId, p.Arn, p.Path), p.AttachedManagedPolicies, p.PermissionsBoundary, p.UserPolicyList))
			for _, group := range p.GroupList {
				key := attach.Target{Kind: attach.Group, Name: group}.Key()
				members[key] = append(members[key], aws.ToString(p.UserName))
			}
		}
		r.Progress("Reading roles, users and groups", len(found), 0)
	}
	entities := make([]Entity, 0, len(found))
	for _, key := range slices.Sorted(maps.Keys(found)) {
		e := found[key]
		e.Members = slices.Compact(slices.Sorted(slices.Values(members[key])))
		entities = append(entities, e)
	}
	return entities, nil
}

func identity(id, arn, path *string) targets.Identity {
	return targets.Identity{ID: aws.ToString(id), ARN: aws.ToString(arn), Path: cmp.Or(aws.ToString(path), "/")}
}

func principal(
	kind attach.Kind, name *string, identity targets.Identity,
	attached []types.AttachedPolicy, boundary *types.AttachedPermissionsBoundary, inline []types.PolicyDetail,
) Entity {
	e := Entity{Target: attach.Target{Kind: kind, Name: aws.ToString(name)}, Name: aws.ToString(name), Identity: identity}
	for _, policy := range attached {
		e.Policies = append(e.Policies, attach.Policy(aws.ToString(policy.PolicyArn)))
	}
	if boundary != nil {
		e.Boundary = attach.Policy(aws.ToString(boundary.PermissionsBoundaryArn))
	}
	for _, policy := range inline {
		e.Inline = append(e.Inline, aws.ToString(policy.PolicyName))
	}
	slices.Sort(e.Inline)
	return e
}

// Policies lists every managed policy that the account can see, AWS's too.
func (r Reader) Policies(ctx context.Context) (policies []attach.Policy, _ error) {
	listed, err := pages.All(ctx, iam.NewListPoliciesPaginator(r.IAM, &iam.ListPoliciesInput{MaxItems: aws.Int32(1000)}),
		func(page *iam.ListPoliciesOutput) []types.Policy { return page.Policies })
	for _, policy := range listed {
		policies = append(policies, attach.Policy(aws.ToString(policy.Arn)))
	}
	return policies, err
}
