package stackwalk

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"golang.org/x/sync/singleflight"

	"github.com/policylatch/policylatch/internal/spec/lookup"
)

// remembering answers a repeated lookup from memory. The function keeps such
// answers in the table. Without them, each resource that names a permission set
// would describe every set in the instance.
type remembering struct {
	lookup.IAM
	lookup.SSO

	answers sync.Map
	asking  singleflight.Group
}

func remember[In, Out, Option any](ctx context.Context, r *remembering, ask func(context.Context, *In, ...Option) (*Out, error), in *In, options []Option) (*Out, error) {
	fields, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%T%s", in, fields)
	answer, err, _ := r.asking.Do(key, func() (any, error) {
		if known, ok := r.answers.Load(key); ok {
			return known, nil
		}
		out, err := ask(ctx, in, options...)
		if err == nil {
			r.answers.Store(key, out)
		}
		return out, err
	})
	return answer.(*Out), err
}

func (r *remembering) GetPolicy(ctx context.Context, in *iam.GetPolicyInput, options ...func(*iam.Options)) (*iam.GetPolicyOutput, error) {
	return remember(ctx, r, r.IAM.GetPolicy, in, options)
}

func (r *remembering) ListPolicies(ctx context.Context, in *iam.ListPoliciesInput, options ...func(*iam.Options)) (*iam.ListPoliciesOutput, error) {
	return remember(ctx, r, r.IAM.ListPolicies, in, options)
}

func (r *remembering) ListInstances(ctx context.Context, in *ssoadmin.ListInstancesInput, options ...func(*ssoadmin.Options)) (*ssoadmin.ListInstancesOutput, error) {
	return remember(ctx, r, r.SSO.ListInstances, in, options)
}

func (r *remembering) ListPermissionSets(
	ctx context.Context, in *ssoadmin.ListPermissionSetsInput, options ...func(*ssoadmin.Options),
) (*ssoadmin.ListPermissionSetsOutput, error) {
	return remember(ctx, r, r.SSO.ListPermissionSets, in, options)
}

func (r *remembering) DescribePermissionSet(
	ctx context.Context, in *ssoadmin.DescribePermissionSetInput, options ...func(*ssoadmin.Options),
) (*ssoadmin.DescribePermissionSetOutput, error) {
	return remember(ctx, r, r.SSO.DescribePermissionSet, in, options)
}
