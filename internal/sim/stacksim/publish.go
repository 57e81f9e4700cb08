package stacksim

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

const (
	rootSuffix = "-root"
	nestedID   = "Nested" // a nested stack's logical id in its root
)

// publish copies a stack, and an event about r, to the registry behind CloudFormation's API.
func (e *Engine) publish(s *stack, r Resource, event StackEvent) {
	entry := awssim.Stack{
		ID: s.id, Name: s.name, Status: s.status, Reason: s.reason, RootID: s.rootID, ParentID: s.rootID,
		CreationTime: s.created, LastUpdatedTime: s.updated, DeletionTime: s.deleted, DisableRollback: s.disableRollback, Outputs: s.outputs,
	}
	if definitions := s.definitions(); len(definitions) > 0 {
		entry.Parameters = definitions[0].parameters
	}
	entry.Resources = slices.Clip(s.list(r))
	s.lastStatus[r.LogicalID] = event.Status
	// While a whole stack goes, or is stuck in going, CloudFormation still lists what it has not deleted.
	if slices.Contains([]string{"DELETE_IN_PROGRESS", "DELETE_FAILED", "ROLLBACK_IN_PROGRESS", "ROLLBACK_FAILED"}, s.status) {
		for _, left := range s.garbage {
			if _, listed := s.resources[left.LogicalID]; !listed && s.lastStatus[left.LogicalID] != "DELETE_COMPLETE" {
				entry.Resources = append(entry.Resources,
					awssim.StackResource{LogicalID: left.LogicalID, PhysicalID: left.PhysicalID, Type: left.Type, Status: s.lastStatus[left.LogicalID]})
			}
		}
	}
	e.cloud.Stacks.Put(entry)
	e.publishNested(s, entry, r, event)
	switch {
	case r.PhysicalID != s.id:
		e.cloud.Stacks.Record(s.id, resourceEvent(r, event))
	case s.rootID != "":
		e.publishRoot(s)
	}
}

// list brings the sorted list of the stack's resources up to date after an event about one of them, or about the stack.
func (s *stack) list(changed Resource) []awssim.StackResource {
	listed := func(r Resource) awssim.StackResource {
		return awssim.StackResource{LogicalID: r.LogicalID, PhysicalID: r.PhysicalID, Type: r.Type, Status: r.Status}
	}
	if s.listed == nil || changed.PhysicalID == s.id {
		s.listed = []awssim.StackResource{}
		for _, id := range slices.Sorted(maps.Keys(s.resources)) {
			s.listed = append(s.listed, listed(s.resources[id]))
		}
	}
	if r, exists := s.resources[changed.LogicalID]; exists {
		if i, found := slices.BinarySearchFunc(s.listed, r.LogicalID, byLogicalID); found {
			s.listed[i] = listed(r)
		} else {
			s.listed = slices.Insert(s.listed, i, listed(r))
		}
	}
	return s.listed
}

func byLogicalID(r awssim.StackResource, id string) int { return strings.Compare(r.LogicalID, id) }

func resourceEvent(r Resource, event StackEvent) awssim.StackEvent {
	out := awssim.StackEvent{Time: event.Time, LogicalID: r.LogicalID, PhysicalID: r.PhysicalID, Type: r.Type, Status: event.Status, Reason: event.Reason}
	if len(r.Properties) > 0 {
		properties, _ := json.Marshal(r.Properties) // strings, lists and maps
		out.Properties = string(properties)
	}
	return out
}

// publishRoot follows a change of a nested stack's status. The root's events show
// the nested stack as a resource, between the root's own start and end.
func (e *Engine) publishRoot(s *stack) {
	resource := awssim.StackResource{LogicalID: nestedID, PhysicalID: s.id, Type: stackType, Status: statusAsResource(s.status)}
	event := awssim.StackEvent{LogicalID: nestedID, PhysicalID: s.id, Type: stackType, Status: resource.Status}
	starting := strings.HasSuffix(resource.Status, "_IN_PROGRESS")
	if !starting {
		e.cloud.Stacks.Record(s.rootID, event)
	}
	e.cloud.Stacks.Put(awssim.Stack{
		ID: s.rootID, Name: s.name + rootSuffix, Status: s.rootStatus, Reason: s.reason, DisableRollback: s.disableRollback,
		CreationTime: s.created, LastUpdatedTime: s.updated, DeletionTime: s.deleted, Resources: []awssim.StackResource{resource},
	})
	if starting {
		e.cloud.Stacks.Record(s.rootID, event)
	}
}

// statusAsResource is a nested stack's status in its root, where a rollback is an update or a delete.
func statusAsResource(status string) string {
	status = strings.TrimSuffix(strings.Replace(status, "UPDATE_ROLLBACK_", "UPDATE_", 1), "_CLEANUP_IN_PROGRESS")
	return strings.Replace(status, "ROLLBACK_", "DELETE_", 1)
}

// statusReason words a stack's new status as CloudFormation does. It is called under the engine's lock.
func (o *operation) statusReason(status string, cause error) string {
	if cause == nil {
		if strings.HasSuffix(status, "_IN_PROGRESS") && !strings.Contains(status, "CLEANUP") {
			return "User Initiated"
		}
		return ""
	}
	failed := map[string][]string{}
	for _, event := range o.result.Events {
		if verb, ok := strings.CutSuffix(event.Status, "_FAILED"); ok && event.Type != stackType {
			failed[verb] = append(failed[verb], event.LogicalID)
		}
	}
	var reason string
	for _, verb := range slices.Sorted(maps.Keys(failed)) {
		reason += fmt.Sprintf("The following resource(s) failed to %s: [%s]. ", strings.ToLower(verb), strings.Join(failed[verb], ", "))
	}
	if reason == "" {
		reason = cause.Error() + ". "
	}
	return reason + map[string]string{"ROLLBACK_IN_PROGRESS": "Rollback requested by user.", "DELETE_IN_PROGRESS": "Delete requested by user."}[status]
}
