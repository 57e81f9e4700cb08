package directory

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/identitystore"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Created is when the user or group was made, or the zero time if the store does not say.
func (d Directory) Created(ctx context.Context, store string, assignee attach.Assignee) (time.Time, error) {
	if assignee.Kind == attach.Group {
		out, err := d.Client.DescribeGroup(ctx, &identitystore.DescribeGroupInput{IdentityStoreId: &store, GroupId: &assignee.ID})
		if err != nil {
			return time.Time{}, err
		}
		return aws.ToTime(out.CreatedAt), nil
	}
	out, err := d.Client.DescribeUser(ctx, &identitystore.DescribeUserInput{IdentityStoreId: &store, UserId: &assignee.ID})
	if err != nil {
		return time.Time{}, err
	}
	return aws.ToTime(out.CreatedAt), nil
}
