// Package stackwalk reads what CloudFormation holds: an account's stacks, their
// resources, and the properties that each resource was last deployed with. It
// needs no table, which is how a lost one is rebuilt. It only reads.
package stackwalk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/parallel"
)

// stacksAtOnce keeps the queue for CloudFormation's rate limit short.
const stacksAtOnce = 4

// Walker reads stacks in any region, through a client that paces its own calls.
type Walker struct {
	Client *cloudformation.Client
	// Progress, if set, is told how many stacks have been read, from several goroutines.
	Progress func(stage string, done, total int)
}

// Resource is one that a stack holds.
type Resource struct {
	attach.Owner
	Type, PhysicalID string
	Status           types.ResourceStatus
	// Updated is when its status last changed.
	Updated time.Time
}

// Changing reports whether CloudFormation is working on this very resource.
func (r Resource) Changing() bool { return strings.HasSuffix(string(r.Status), "_IN_PROGRESS") }

// Created reports whether CloudFormation has heard that the resource exists.
func (r Resource) Created() bool {
	return r.PhysicalID != "" && r.Status != types.ResourceStatusCreateInProgress && r.Status != types.ResourceStatusCreateFailed
}

// Stacks lists the ids of the regions' stacks, nested ones too, that are not
// deleted. A region that cannot be listed is passed over if failed returns nil.
func (w Walker) Stacks(ctx context.Context, regions []string, failed func(region string, err error) error) ([]string, error) {
	live := LiveStatuses()
	var ids []string
	for _, region := range slices.Compact(slices.Sorted(slices.Values(regions))) {
		for pages := cloudformation.NewListStacksPaginator(w.Client, &cloudformation.ListStacksInput{StackStatusFilter: live}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx, func(o *cloudformation.Options) { o.Region = region })
			if err != nil {
				if err = failed(region, fmt.Errorf("the stacks in %s could not be listed: %w", region, err)); err != nil {
					return nil, err
				}
				break
			}
			for _, stack := range page.StackSummaries {
				ids = append(ids, aws.ToString(stack.StackId))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}

// LiveStatuses is the filter for ListStacks, which otherwise also lists every stack
// that was deleted in the last 90 days.
func LiveStatuses() []types.StackStatus {
	return slices.DeleteFunc(types.StackStatus("").Values(), func(s types.StackStatus) bool { return s == types.StackStatusDeleteComplete })
}

// Each calls visit for each stack, from several goroutines, and reports progress.
func (w Walker) Each(ids []string, visit func(stackID string) error) error {
	var done atomic.Int64
	_, err := parallel.Each(len(ids), stacksAtOnce, func(i int) error {
		err := visit(ids[i])
		if w.Progress != nil {
			w.Progress("Reading stacks", int(done.Add(1)), len(ids))
		}
		return err
	})
	return err
}

// Resources lists what a stack holds. One that does not exist holds nothing.
func (w Walker) Resources(ctx context.Context, stackID string) ([]Resource, error) {
	var resources []Resource
	pages := cloudformation.NewListStackResourcesPaginator(w.Client, &cloudformation.ListStackResourcesInput{StackName: &stackID})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx, InRegionOf(stackID))
		if stacks.NoSuchStack(err) {
			return nil, nil
		}
		if err != nil {
			return nil, unreadable(stackID, err)
		}
		for _, r := range page.StackResourceSummaries {
			if r.ResourceStatus != types.ResourceStatusDeleteComplete && r.ResourceStatus != types.ResourceStatusDeleteSkipped {
				resources = append(resources, Resource{
					Owner: attach.Owner{StackID: stackID, LogicalID: aws.ToString(r.LogicalResourceId)},
					Type:  aws.ToString(r.ResourceType), PhysicalID: aws.ToString(r.PhysicalResourceId),
					Status: r.ResourceStatus, Updated: aws.ToTime(r.LastUpdatedTimestamp),
				})
			}
		}
	}
	return resources, nil
}

// PermissionSetARN takes the set's ARN out of the physical id of an AWS::SSO::PermissionSet,
// which joins it to the instance's ARN with a bar. It returns "" if the id has none.
func PermissionSetARN(physicalID string) string {
	for part := range strings.SplitSeq(physicalID, "|") {
		if strings.Contains(part, ":permissionSet/") {
			return part
		}
	}
	return ""
}

// RegionOf is the region in a stack's id, or "".
func RegionOf(stackID string) string {
	parsed, _ := arn.Parse(stackID) // What is no ARN has no region.
	return parsed.Region
}

// InRegionOf sends a call to the stack's own region.
func InRegionOf(stackID string) func(*cloudformation.Options) {
	return func(o *cloudformation.Options) { o.Region = cmp.Or(RegionOf(stackID), o.Region) }
}

// RegionSuffix is "@REGION" for a stack outside the home region, since a stack's name is unique only within its own.
func RegionSuffix(stackID, home string) string {
	if region := RegionOf(stackID); region != "" && region != home {
		return "@" + region
	}
	return ""
}

// Name spells a resource as STACK/RESOURCE, with its RegionSuffix.
func Name(resource attach.Owner, home string) string {
	return resource.String() + RegionSuffix(resource.StackID, home)
}

func unreadable(stackID string, err error) error {
	return fmt.Errorf("stack %s could not be read: %w", attach.Owner{StackID: stackID}.StackName(), err)
}
