// Package directory looks up users and groups in Identity Center's identity store.
package directory

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/identitystore"
	"github.com/aws/aws-sdk-go-v2/service/identitystore/document"
	"github.com/aws/aws-sdk-go-v2/service/identitystore/types"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Directory is the identity stores that a client can reach.
type Directory struct {
	Client *identitystore.Client
}

// ID is that of the user or group with the name, or "" if there is none.
func (d Directory) ID(ctx context.Context, store string, kind attach.Kind, name string) (string, error) {
	by := func(attribute string) types.AlternateIdentifier {
		return &types.AlternateIdentifierMemberUniqueAttribute{
			Value: types.UniqueAttribute{AttributePath: &attribute, AttributeValue: document.NewLazyDocument(name)},
		}
	}
	if kind == attach.Group {
		out, err := d.Client.GetGroupId(ctx, &identitystore.GetGroupIdInput{IdentityStoreId: &store, AlternateIdentifier: by("displayName")})
		if err != nil {
			return "", unlessAbsent(err)
		}
		return aws.ToString(out.GroupId), nil
	}
	out, err := d.Client.GetUserId(ctx, &identitystore.GetUserIdInput{IdentityStoreId: &store, AlternateIdentifier: by("userName")})
	if err != nil {
		return "", unlessAbsent(err)
	}
	return aws.ToString(out.UserId), nil
}

// Name is the present name of the user or group with the assignee's id, and whether there is one.
func (d Directory) Name(ctx context.Context, store string, assignee attach.Assignee) (name string, exists bool, err error) {
	if assignee.Kind == attach.Group {
		out, err := d.Client.DescribeGroup(ctx, &identitystore.DescribeGroupInput{IdentityStoreId: &store, GroupId: &assignee.ID})
		if err != nil {
			return "", false, unlessAbsent(err)
		}
		return aws.ToString(out.DisplayName), true, nil
	}
	out, err := d.Client.DescribeUser(ctx, &identitystore.DescribeUserInput{IdentityStoreId: &store, UserId: &assignee.ID})
	if err != nil {
		return "", false, unlessAbsent(err)
	}
	return aws.ToString(out.UserName), true, nil
}

// unlessAbsent is nil if the error says that the user or group does not exist. The same
// error is used for the store and for its KMS key, and then says nothing about either.
func unlessAbsent(err error) error {
	missing, ok := errors.AsType[*types.ResourceNotFoundException](err)
	if ok && missing.Reason == "" && (missing.ResourceType == types.ResourceTypeUser || missing.ResourceType == types.ResourceTypeGroup) {
		return nil
	}
	return err
}
