package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/parallel"
)

// setsAtOnce keeps the queue for Identity Center's rate limit short.
const setsAtOnce = 3

// Instance is an Identity Center instance that the account can see. A member of
// an organization sees the organization's, and may not read it.
type Instance struct {
	ARN, IdentityStore string
	// Owner is the account that it belongs to.
	Owner string
	// PrimaryRegion is the only region in which its permission sets can be read.
	PrimaryRegion string
}

// Instances lists those of the client's region, or if it has none, those of any region.
func (r Reader) Instances(ctx context.Context) ([]Instance, error) {
	instances, err := r.instances(ctx, "")
	if err == nil && len(instances) == 0 {
		return r.instances(ctx, types.RegionScopeAllRegions)
	}
	return instances, err
}

func (r Reader) instances(ctx context.Context, scope types.RegionScope) (instances []Instance, _ error) {
	listed, err := pages.All(ctx, ssoadmin.NewListInstancesPaginator(r.SSO, &ssoadmin.ListInstancesInput{RegionScope: scope}),
		func(page *ssoadmin.ListInstancesOutput) []types.InstanceMetadata { return page.Instances })
	for _, i := range listed {
		instances = append(instances, Instance{
			ARN: aws.ToString(i.InstanceArn), IdentityStore: aws.ToString(i.IdentityStoreId),
			Owner: aws.ToString(i.OwnerAccountId), PrimaryRegion: cmp.Or(aws.ToString(i.PrimaryRegion), r.SSO.Options().Region),
		})
	}
	return instances, err
}

// OrganizationInstance is the instance that can have permission sets, or the zero one. A
// member account sees the organization's beside its own, so another account's is preferred.
func (r Reader) OrganizationInstance(ctx context.Context, account string) (found Instance, _ error) {
	instances, err := r.Instances(ctx)
	for _, i := range instances {
		if i.Owner = cmp.Or(i.Owner, account); found.ARN == "" || i.Owner != account {
			found = i
		}
	}
	return found, err
}

// In returns a reader whose calls go to the instance's primary region.
func (r Reader) In(instance Instance) Reader {
	r.SSO = ssoadmin.New(r.SSO.Options(), func(o *ssoadmin.Options) { o.Region = cmp.Or(instance.PrimaryRegion, o.Region) })
	return r
}

// ListSets lists the instance's permission sets.
func (r Reader) ListSets(ctx context.Context, instance Instance) (sets []attach.Target, _ error) {
	answered := false
	arns, err := pages.All(ctx, ssoadmin.NewListPermissionSetsPaginator(r.SSO, &ssoadmin.ListPermissionSetsInput{InstanceArn: &instance.ARN, MaxResults: aws.Int32(100)}),
		func(page *ssoadmin.ListPermissionSetsOutput) []string { answered = true; return page.PermissionSets })
	if retry.Code(err) == "ValidationException" && !answered && ssotarget.KeyAdvice("", err) == "" {
		// This is how an instance without permission sets answers (assumption account-instance).
		return nil, nil
	}
	for _, arn := range slices.Compact(slices.Sorted(slices.Values(arns))) {
		sets = append(sets, attach.Target{Kind: attach.PermissionSet, Name: arn})
	}
	return sets, err
}

// SetQuery says which permission sets are wanted. Every fact about a set costs a
// call, so each test is made as soon as what it needs has been read.
type SetQuery struct {
	// Named, if set, is asked about a set that has only its name and ARN.
	Named func(Entity) bool
	// Holding, if set, is asked about a set that has only its policies and boundary.
	Holding func(Entity) bool
	// Reach also reads the set's accounts, and whether it has an inline policy.
	Reach bool
}

// Sets reads the permission sets that the query wants, in order of their names.
// One that is deleted meanwhile is left out.
func (r Reader) Sets(ctx context.Context, sets []attach.Target, query SetQuery) ([]Entity, error) {
	var done atomic.Int64
	entities := make([]Entity, len(sets))
	_, err := parallel.Each(len(sets), setsAtOnce, func(i int) error {
		e := Entity{Target: sets[i], Identity: targets.Identity{ID: sets[i].Name, ARN: sets[i].Name}}
		wanted, err := r.readSet(ctx, &e, query)
		if wanted && err == nil {
			entities[i] = e
		}
		r.Progress("Reading permission sets", int(done.Add(1)), len(sets))
		if refused := targets.AsRefusal(err); err == nil || ssotarget.NotFound(err) || refused != nil && refused.Cause == targets.NotFound {
			return nil
		}
		return fmt.Errorf("reading %s: %w", sets[i].Name, err)
	})
	entities = slices.DeleteFunc(entities, func(e Entity) bool { return e.ARN == "" })
	slices.SortFunc(entities, func(a, b Entity) int { return cmp.Compare(a.Name, b.Name) })
	return entities, err
}

func (r Reader) readSet(ctx context.Context, e *Entity, query SetQuery) (wanted bool, err error) {
	if query.Named != nil {
		if e.Name, err = r.SetName(ctx, e.Target); err != nil || !query.Named(*e) {
			return false, err
		}
	}
	view, err := ssotarget.Adapter{Client: r.SSO}.Look(ctx, e.Target, targets.Everything)
	e.Policies, e.Boundary = view.Policies, view.Boundary
	if err != nil || view.Missing || query.Holding != nil && !query.Holding(*e) {
		return false, err
	}
	if query.Named == nil {
		if e.Name, err = r.SetName(ctx, e.Target); err != nil {
			return false, err
		}
	}
	if query.Reach {
		if e.Inline, err = r.Inline(ctx, e.Target); err != nil {
			return false, err
		}
		e.Accounts, err = ssotarget.Adapter{Client: r.SSO}.Accounts(ctx, e.Target)
	}
	return true, err
}

// SetName asks for a permission set's name.
func (r Reader) SetName(ctx context.Context, set attach.Target) (string, error) {
	out, err := r.SSO.DescribePermissionSet(ctx, &ssoadmin.DescribePermissionSetInput{InstanceArn: aws.String(set.InstanceARN()), PermissionSetArn: &set.Name})
	if err != nil || out.PermissionSet == nil {
		return "", err
	}
	return aws.ToString(out.PermissionSet.Name), nil
}
