package lookup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// setIndex is what is known of an instance's permission sets. A set cannot be
// renamed, so each is described once.
type setIndex struct {
	Instance string `json:"instance"`
	// Names are the sets' names by their ids.
	Names map[string]string `json:"names"`
	// Listings counts the listings that were finished; Partial says that a later one was not.
	Listings int  `json:"listings"`
	Partial  bool `json:"partial,omitempty"`
}

func (x setIndex) arn(id string) string {
	return strings.Replace(x.Instance, ":instance/", ":permissionSet/", 1) + "/" + id
}

// named are the ids of the sets with this name, by how it is spelled. Another
// letter case counts only once all are known, as the exact one may be yet to come.
func (x setIndex) named(name string) (exact, otherCase []string) {
	for _, id := range slices.Sorted(maps.Keys(x.Names)) {
		if x.Names[id] == name {
			exact = append(exact, id)
		} else if !x.Partial && strings.EqualFold(x.Names[id], name) {
			otherCase = append(otherCase, id)
		}
	}
	return exact, otherCase
}

// setSearch finds one permission set by its name.
type setSearch struct {
	*Resolver
	// instance is "" for the account's only one.
	property, name, instance string

	index setIndex
}

func (s *setSearch) find(ctx context.Context, limit time.Duration) (attach.Target, error) {
	arn, err := s.recall(ctx)
	if arn == "" && err == nil {
		_, err = keepLooking(ctx, limit, func() (found bool, err error) {
			if err = s.refresh(ctx); err == nil {
				arn, err = s.confirm(ctx)
			}
			return arn != "", err
		})
	}
	switch {
	case err != nil:
		return attach.Target{}, explain(ctx, err, s.property, s.name, s.fix(err))
	case arn == "":
		return attach.Target{}, s.refuse("Check the name; if the stack creates the set, use Fn::GetAtt for its PermissionSetArn",
			"instance "+s.index.Instance+" has no such permission set")
	}
	return attach.Target{Kind: attach.PermissionSet, Name: arn}, nil
}

// fix is the likeliest remedy for a call that failed.
func (s *setSearch) fix(err error) string {
	if advice := ssotarget.KeyAdvice(cmp.Or(s.instance, s.index.Instance), err); advice != "" {
		return strings.TrimSuffix(advice, ".")
	}
	return "Check that the instance still exists, and that the provider has Identity Center switched on, in the instance's primary region"
}

func (s *setSearch) refuse(fix, but string) error {
	return &props.Error{Property: s.property, Cause: fmt.Sprintf("holds %s, but %s", props.Quote(s.name), but), Fix: fix}
}

// recall is the set's ARN if the table knows it and it is still there.
func (s *setSearch) recall(ctx context.Context) (arn string, err error) {
	if s.locker == nil {
		return "", nil
	}
	if s.index, err = s.readIndex(ctx); err != nil {
		return "", err
	}
	if arn, err = s.confirm(ctx); err != nil && ctx.Err() == nil && !retry.WasInterrupted(err) {
		return "", nil // the instance may be another by now, which a listing shows
	}
	return arn, err
}

// confirm is the ARN that the index has for the name, or "" if no such set exists now.
func (s *setSearch) confirm(ctx context.Context) (string, error) {
	exact, otherCase := s.index.named(s.name)
	for _, ids := range [][]string{exact, otherCase} {
		var live []string
		for _, id := range ids {
			name, err := s.describe(ctx, id)
			if err != nil {
				return "", err
			}
			if strings.EqualFold(name, s.name) {
				live = append(live, s.index.arn(id))
			}
		}
		if len(live) > 1 {
			return "", s.refuse("Give the set's ARN", "several permission sets have that name in one letter case or another")
		}
		if len(live) == 1 {
			return live[0], nil
		}
	}
	return "", nil
}

// describe is the set's name, or "" if it is not found.
func (s *setSearch) describe(ctx context.Context, id string) (string, error) {
	out, err := s.sso.DescribePermissionSet(ctx, &ssoadmin.DescribePermissionSetInput{
		InstanceArn: aws.String(s.index.Instance), PermissionSetArn: aws.String(s.index.arn(id)),
	})
	if ssotarget.NotFound(err) {
		return "", nil
	}
	if err != nil || out.PermissionSet == nil {
		return "", err
	}
	return aws.ToString(out.PermissionSet.Name), nil
}

// describesPerSave bounds the work that a crash can lose.
const describesPerSave = 25

// list brings the index up to date, and calls save now and then on the way.
func (s *setSearch) list(ctx context.Context, save func()) error {
	instance, err := s.findInstance(ctx)
	if err != nil {
		return err
	}
	ids, err := s.listIDs(ctx, instance)
	if err != nil {
		return err
	}
	if s.index.Instance != instance || s.index.Names == nil {
		s.index.Instance, s.index.Names = instance, map[string]string{}
	}
	maps.DeleteFunc(s.index.Names, func(id, _ string) bool { return !ids[id] })
	maps.DeleteFunc(ids, func(id string, _ bool) bool { return s.index.Names[id] != "" })
	s.index.Partial = true
	for i, id := range slices.Sorted(maps.Keys(ids)) {
		if i > 0 && i%describesPerSave == 0 {
			save()
		}
		name, err := s.describe(ctx, id)
		if err != nil {
			return err
		}
		if name != "" {
			s.index.Names[id] = name
		}
	}
	s.index.Partial = false
	s.index.Listings++
	return nil
}

func (s *setSearch) listIDs(ctx context.Context, instance string) (map[string]bool, error) {
	ids := map[string]bool{}
	pages := ssoadmin.NewListPermissionSetsPaginator(s.sso, &ssoadmin.ListPermissionSetsInput{InstanceArn: &instance, MaxResults: aws.Int32(100)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, arn := range page.PermissionSets {
			ids[arn[strings.LastIndexByte(arn, '/')+1:]] = true
		}
	}
	return ids, nil
}

func (s *setSearch) findInstance(ctx context.Context) (string, error) {
	if s.instance != "" {
		return s.instance, nil
	}
	var instances []types.InstanceMetadata
	for pages := ssoadmin.NewListInstancesPaginator(s.sso, &ssoadmin.ListInstancesInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", err
		}
		instances = append(instances, page.Instances...)
	}
	switch len(instances) {
	case 0:
		return "", s.refuse("Set the provider's Identity Center region to the instance's, unless the instance was deleted", "no Identity Center instance was found")
	case 1:
		if advice := ssotarget.ReplicaAdvice(s.sso.Options().Region, aws.ToString(instances[0].PrimaryRegion)); advice != "" {
			return "", s.refuse(strings.TrimSuffix(advice, "."), "no permission set can be looked up here")
		}
		return aws.ToString(instances[0].InstanceArn), nil
	}
	return "", s.refuse("Give InstanceArn too, or the set's ARN", fmt.Sprintf("the account sees %d Identity Center instances", len(instances)))
}
