package stacksim

import (
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// An expanded template holds its nested stacks' resources as STACK.RESOURCE, and they
// are deployed as one stack. To a function each nested stack still has an id of its
// own, since some of its rules ask whether two resources are in the same stack.

// localID is a resource's logical id in its own template.
func (r Resource) localID() string {
	if r.nestedIn == "" {
		return r.LogicalID
	}
	return strings.TrimPrefix(r.LogicalID, r.nestedIn+".")
}

// nestedStack returns the entry of a nested stack, which has no status or resources yet. It is called under the engine's lock.
func (e *Engine) nestedStack(s *stack, path string) awssim.Stack {
	if _, known := s.nested[path]; !known {
		name := s.ownName() + "-" + strings.ReplaceAll(path, ".", "-")
		s.nested[path] = awssim.Stack{Name: name, RootID: s.id, ParentID: s.id, ID: e.stackARN(name, e.draw("nested", s.id, path))}
	}
	return s.nested[path]
}

// publishNested shows the nested stacks that an event concerns, each with its root's status and times.
func (e *Engine) publishNested(s *stack, root awssim.Stack, r Resource, event StackEvent) {
	for _, path := range slices.Sorted(maps.Keys(s.nested)) {
		if r.nestedIn != path && r.PhysicalID != s.id {
			continue
		}
		entry := s.nested[path]
		entry.Status, entry.Reason, entry.DisableRollback = root.Status, root.Reason, root.DisableRollback
		entry.CreationTime, entry.LastUpdatedTime, entry.DeletionTime = root.CreationTime, root.LastUpdatedTime, root.DeletionTime
		for _, held := range root.Resources {
			if !strings.HasPrefix(held.LogicalID, path) {
				continue
			}
			if own := s.resources[held.LogicalID]; own.nestedIn == path {
				held.LogicalID = own.localID()
				entry.Resources = append(entry.Resources, held)
			}
		}
		e.cloud.Stacks.Put(entry)
		if r.nestedIn == path {
			local := r
			local.LogicalID = r.localID()
			e.cloud.Stacks.Record(entry.ID, resourceEvent(local, event))
		}
	}
}

// InRegion names a stack in another region than the cloud's. It has that region's
// AWS::Region and exports, and shares IAM and the function with all other stacks.
func InRegion(name, region string) string { return name + "@" + region }

func (s *stack) ownName() string {
	name, _, _ := strings.Cut(s.name, "@")
	return name
}

// region is empty for the cloud's own.
func (s *stack) region() string {
	_, region, _ := strings.Cut(s.name, "@")
	return region
}
