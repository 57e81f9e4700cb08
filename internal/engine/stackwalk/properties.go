package stackwalk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// Deployed is a resource with the properties of its last completed deploy, in
// which references and parameters have their values.
type Deployed struct {
	Resource
	Properties map[string]any
	// Unknown says why there are no Properties.
	Unknown error
}

var (
	errNoEvent = errors.New("the stack's events do not show its properties")
	// CloudFormation may cut long properties short (assumption stack-events).
	errCutShort = errors.New("the stack's events hold only part of its properties")
)

// completed are the statuses of an event whose properties took effect.
var completed = []types.ResourceStatus{
	types.ResourceStatusCreateComplete, types.ResourceStatusUpdateComplete,
	types.ResourceStatusUpdateRollbackComplete, types.ResourceStatusImportComplete,
}

// Properties reads the events of the resources' one stack, newest first, and no
// further back than it must. An event counts only if it names the physical id
// that the stack holds now: a replacement that was rolled back has another.
func (w Walker) Properties(ctx context.Context, resources []Resource) ([]Deployed, error) {
	if len(resources) == 0 {
		return nil, nil
	}
	deployed := make([]Deployed, len(resources))
	waiting := map[string]*Deployed{}
	for i, resource := range resources {
		deployed[i] = Deployed{Resource: resource, Unknown: errNoEvent}
		waiting[resource.LogicalID] = &deployed[i]
	}
	stackID := resources[0].StackID
	pages := cloudformation.NewDescribeStackEventsPaginator(w.Client, &cloudformation.DescribeStackEventsInput{StackName: &stackID})
	for pages.HasMorePages() && len(waiting) > 0 {
		page, err := pages.NextPage(ctx, InRegionOf(stackID))
		if err != nil {
			return nil, unreadable(stackID, err)
		}
		for _, event := range page.StackEvents {
			d, text := waiting[aws.ToString(event.LogicalResourceId)], aws.ToString(event.ResourceProperties)
			if d == nil || text == "" || aws.ToString(event.PhysicalResourceId) != d.PhysicalID || !slices.Contains(completed, event.ResourceStatus) {
				continue
			}
			// An older event is no stand-in for one that is cut short: its options may differ.
			if d.Unknown = nil; json.Unmarshal([]byte(text), &d.Properties) != nil {
				d.Properties, d.Unknown = nil, errCutShort
			}
			delete(waiting, d.LogicalID)
		}
	}
	return deployed, nil
}

// Legible returns an error unless the properties that matter are known and hold
// their real values. An event shows a NoEcho parameter as asterisks, and may
// show a dynamic reference as it was written.
func (d Deployed) Legible(matters func(property string) bool) error {
	if d.Unknown != nil {
		return d.Unknown
	}
	for _, name := range slices.Sorted(maps.Keys(d.Properties)) {
		if text := fmt.Sprint(d.Properties[name]); matters(name) && (strings.Contains(text, "****") || strings.Contains(text, "{{resolve:")) {
			return fmt.Errorf("the stack's events hide the value of its property %s", name)
		}
	}
	return nil
}
