package iamtarget

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// Holders lists the principals that have the policy attached. Its use as a permissions boundary does not count.
func (a Adapter) Holders(ctx context.Context, policy attach.Policy) (holders targets.Holders, err error) {
	input := iam.ListEntitiesForPolicyInput{PolicyArn: aws.String(string(policy)), PolicyUsageFilter: types.PolicyUsageTypePermissionsPolicy}
	err = a.readHolders(ctx, input, func(r reading) { holders.Add(r.principals, r.paged) })
	return holders, err
}

// HoldersByID lists, by their unique ids, the users or the groups that have the policy for that purpose.
func (a Adapter) HoldersByID(ctx context.Context, kind attach.Kind, policy attach.Policy, purpose attach.Purpose) (map[string]attach.Target, error) {
	input := iam.ListEntitiesForPolicyInput{
		PolicyArn: aws.String(string(policy)), PolicyUsageFilter: types.PolicyUsageTypePermissionsPolicy, EntityFilter: types.EntityTypeUser,
	}
	if kind == attach.Group {
		input.EntityFilter = types.EntityTypeGroup
	}
	if purpose == attach.Boundary {
		input.PolicyUsageFilter = types.PolicyUsageTypePermissionsBoundary
	}
	byID := map[string]attach.Target{}
	err := a.readHolders(ctx, input, func(r reading) {
		for i, id := range r.ids {
			byID[id] = r.principals[i]
		}
	})
	return byID, err
}

// reading is one pass over a list of holders. ids are those of principals, in the same order.
type reading struct {
	principals []attach.Target
	ids        []string
	paged      bool
}

func (r *reading) add(kind attach.Kind, name, id *string) {
	r.principals, r.ids = append(r.principals, attach.Target{Kind: kind, Name: aws.ToString(name)}), append(r.ids, aws.ToString(id))
}

// readHolders, like targets.List, reads twice if there are several pages.
func (a Adapter) readHolders(ctx context.Context, input iam.ListEntitiesForPolicyInput, take func(reading)) error {
	for range 2 {
		r, err := a.listHolders(ctx, input)
		if err != nil {
			return err
		}
		if take(r); !r.paged {
			break
		}
	}
	return nil
}

func (a Adapter) listHolders(ctx context.Context, input iam.ListEntitiesForPolicyInput) (r reading, err error) {
	for {
		page, err := a.Client.ListEntitiesForPolicy(ctx, &input)
		if retry.Code(err) == noSuchEntity {
			return reading{}, nil // Too new to have holders, or missing, which attaching it will report.
		}
		if err != nil {
			return reading{}, refusal.New(err, targets.Permanent, "The principals that have %s could not be listed: %s", *input.PolicyArn, retry.Message(err))
		}
		for _, role := range page.PolicyRoles {
			r.add(attach.Role, role.RoleName, role.RoleId)
		}
		for _, user := range page.PolicyUsers {
			r.add(attach.User, user.UserName, user.UserId)
		}
		for _, group := range page.PolicyGroups {
			r.add(attach.Group, group.GroupName, group.GroupId)
		}
		if !page.IsTruncated {
			return r, nil
		}
		input.Marker, r.paged = page.Marker, true
	}
}
