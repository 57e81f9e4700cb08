package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Stack is what the CloudFormation API shows of a stack.
type Stack struct {
	ID, Name, Status, RootID, ParentID          string
	Reason                                      string // of the status
	CreationTime, LastUpdatedTime, DeletionTime time.Time
	DisableRollback                             bool
	Parameters, Outputs                         map[string]string
	Resources                                   []StackResource
}

// StackResource is one resource of a Stack.
type StackResource struct{ LogicalID, PhysicalID, Type, Status string }

// StackEvent is one line of a stack's history. In an event about the stack
// itself, LogicalID is its name and PhysicalID its id.
type StackEvent struct {
	Time                                        time.Time
	LogicalID, PhysicalID, Type, Status, Reason string
	Properties                                  string // JSON

	id string
}

const deleted = "DELETE_COMPLETE"

// Stacks is the registry behind the CloudFormation API. A stack engine fills it.
type Stacks struct {
	c      *Cloud
	all    []Stack
	events map[string][]StackEvent // by stack id, oldest first
}

// NewID returns a fresh stack ARN.
func (s *Stacks) NewID(name string) string {
	s.c.mu.Lock()
	defer s.c.unlock()
	return "arn:" + s.c.Partition + ":cloudformation:" + s.c.Region + ":" + s.c.Account + ":stack/" + name + "/" + s.c.nextUUID()
}

// Put adds a stack, or replaces the one with its ID. A new status is also recorded as an event.
func (s *Stacks) Put(stack Stack) {
	s.c.mu.Lock()
	defer s.c.unlock()
	stack.Resources, stack.Parameters, stack.Outputs = slices.Clone(stack.Resources), maps.Clone(stack.Parameters), maps.Clone(stack.Outputs)
	if !slices.ContainsFunc(s.all, func(old Stack) bool { return old.ID == stack.ID && old.Status == stack.Status }) {
		s.record(stack.ID, StackEvent{LogicalID: stack.Name, PhysicalID: stack.ID, Type: "AWS::CloudFormation::Stack", Status: stack.Status, Reason: stack.Reason})
	}
	s.all = append(slices.DeleteFunc(s.all, func(old Stack) bool { return old.ID == stack.ID }), stack)
}

// Record adds an event about a resource to a stack's history. Its Time defaults to now.
func (s *Stacks) Record(stackID string, event StackEvent) {
	s.c.mu.Lock()
	defer s.c.unlock()
	s.record(stackID, event)
}

func (s *Stacks) record(stackID string, event StackEvent) {
	event.Time = cmp.Or(event.Time, time.Now())
	event.id = fmt.Sprintf("%s-%s-%d", event.LogicalID, event.Status, len(s.events[stackID]))
	s.events[stackID] = append(s.events[stackID], event)
}

// Remove forgets a stack, as AWS does 90 days after its deletion.
func (s *Stacks) Remove(id string) {
	s.c.mu.Lock()
	defer s.c.unlock()
	s.all = slices.DeleteFunc(s.all, func(old Stack) bool { return old.ID == id })
	delete(s.events, id)
}

// Get finds a stack by ID, or by name unless it is DELETE_COMPLETE.
func (s *Stacks) Get(id string) (Stack, bool) {
	s.c.mu.Lock()
	defer s.c.unlock()
	return s.find(id)
}

func (s *Stacks) find(id string) (Stack, bool) {
	for _, stack := range s.all {
		if stack.ID == id || stack.Name == id && stack.Status != deleted {
			stack.Resources = slices.Clone(stack.Resources)
			return stack, true
		}
	}
	return Stack{}, false
}
