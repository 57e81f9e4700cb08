package stacksim

import (
	"fmt"
	"strings"
	"time"
)

// Resource is a physical resource of a stack. Its maps are shared: do not change them.
type Resource struct {
	StackName, StackID          string
	LogicalID, Type, PhysicalID string
	// Status is as CloudFormation reports it, such as CREATE_COMPLETE or UPDATE_FAILED.
	Status string
	// Properties are evaluated: strings, []any and map[string]any. After a failed
	// Update they are still the last that succeeded.
	Properties map[string]any
	// Attributes are what Fn::GetAtt gives.
	Attributes map[string]any
	// Custom is set if the resource gets events, PassedOver if its type is not simulated.
	Custom, PassedOver bool

	deletionPolicy, replacePolicy string
	// nestedIn is the logical id of the nested stack that holds it, or "".
	nestedIn string
	// token is the ServiceToken as the template gives it, before any Route, if it is a known ARN.
	token string
	// attempted holds the properties of an Update that failed.
	attempted map[string]any
	// uncreated marks a Create that is under way or has failed. A Delete may have to clear up after it.
	uncreated bool
}

// StackEvent is a line of a stack's history.
type StackEvent struct {
	Time                                   time.Time
	StackName, LogicalID, Type, PhysicalID string
	Status, Reason                         string
}

func (e StackEvent) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s %s %s", e.Time.UTC().Format("15:04:05.000"), e.StackName, e.LogicalID, e.Status, e.Reason))
}

// Stack is a snapshot of a stack.
type Stack struct {
	Name, ID, Status string
	// Resources are by logical id. Failed Creates and what awaits cleanup are left out.
	Resources map[string]Resource
	// Leftovers are failed Creates and replaced resources that still await their Delete.
	Leftovers []Resource
	// Abandoned are the resources that were retained or skipped, or whose cleanup failed.
	Abandoned []Resource
	Outputs   map[string]string
	Events    []StackEvent
}

// Result is what one operation did.
type Result struct {
	// Status is the stack's final status, and Reason the first failure on the way, if any.
	Status, Reason string
	Before, After  Stack
	Events         []StackEvent
	Exchanges      []*Exchange
	// Notes name what was passed over or assumed.
	Notes []string

	// undone marks a creation that failed, which may still end as DELETE_COMPLETE.
	undone bool
}

// OK reports whether the operation did what was asked, with no rollback.
func (r Result) OK() bool {
	return !r.undone && strings.HasSuffix(r.Status, "_COMPLETE") && !strings.Contains(r.Status, "ROLLBACK")
}

// String lists the operation's stack events.
func (r Result) String() string {
	var text strings.Builder
	for _, event := range r.Events {
		fmt.Fprintln(&text, event)
	}
	return text.String()
}
