package stacksim

import (
	"maps"
	"reflect"
	"slices"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// PlannedChange is what a deploy would do to one resource.
type PlannedChange struct {
	Action                      Action
	LogicalID, Type, PhysicalID string
}

// Preview lists what Deploy would do, as a change set does, or says why it would be
// refused. It leaves out a resource that would change only because another is replaced.
func (e *Engine) Preview(name string, template *cfntemplate.Template, parameters map[string]string) ([]PlannedChange, error) {
	e.mu.Lock()
	s := e.stacks[name]
	if s == nil || s.status == "DELETE_COMPLETE" {
		s = &stack{name: name, id: e.stackID(name, e.lives[name]+1)}
	}
	d, err := e.define(s, template, parameters)
	present := s.snapshot().Resources
	e.mu.Unlock()
	if err != nil {
		return nil, err
	}

	var changes []PlannedChange
	o := &operation{Engine: e, stack: s}
	for _, id := range slices.Sorted(maps.Keys(d.graph)) {
		old, exists := present[id]
		delete(present, id)
		if !exists {
			changes = append(changes, PlannedChange{Action: Create, LogicalID: id, Type: template.Resource(id).Type})
		} else if want, err := o.desired(d, id); err != nil || !reflect.DeepEqual(old.Properties, want.Properties) {
			changes = append(changes, PlannedChange{Update, id, old.Type, old.PhysicalID})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(present)) {
		changes = append(changes, PlannedChange{Delete, id, present[id].Type, present[id].PhysicalID})
	}
	return changes, nil
}

// NextID is the id that the next new stack of this name will have. A change set shows it beforehand.
func (e *Engine) NextID(name string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.stackID(name, e.lives[name]+1)
}

// SkipID uses up NextID, for a stack that was deleted before its first change set was executed.
func (e *Engine) SkipID(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lives[name]++
}
