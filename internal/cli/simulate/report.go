package simulate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

type simulationReport struct {
	Simulated bool          `json:"simulated"`
	Account   string        `json:"account"`
	Region    string        `json:"region"`
	Steps     []*stepReport `json:"steps"`
	// Failure is why the last step failed, if it did.
	Failure string `json:"failure,omitempty"`
}

type stepReport struct {
	Action string `json:"action"`
	// Place is empty for the usual account, and else as in "account 111122223333" or "stage Prod".
	Place    string `json:"place,omitempty"`
	Stack    string `json:"stack,omitempty"`
	Template string `json:"template,omitempty"`
	Status   string `json:"status,omitempty"`
	// Timeline holds each stackEvent, change and assignmentChange, in order.
	Timeline []any           `json:"timeline,omitempty"`
	Targets  []targetOutcome `json:"targets,omitempty"`
	Notes    []string        `json:"notes,omitempty"`
	// Errors are all that check finds in a template whose deploy failed.
	Errors []string `json:"errors,omitempty"`
}

type stackEvent struct {
	Status   string `json:"status"`
	Resource string `json:"resource"`
	Type     string `json:"type"`
	Reason   string `json:"reason,omitempty"`
}

type change struct {
	// Change is attach, detach, set-boundary or remove-boundary.
	Change string `json:"change"`
	Target string `json:"target"`
	Policy string `json:"policy"`
	// By is policylatch, cloudformation or hand.
	By string `json:"by"`
}

// targetOutcome is a target on both sides of a step. A nil state says that it did not exist.
type targetOutcome struct {
	Target        string               `json:"target"`
	Before        *sandbox.TargetState `json:"before"`
	After         *sandbox.TargetState `json:"after"`
	Provisionings int                  `json:"provisionings,omitempty"`
	// Assigned says who has a permission set after the step, and where.
	Assigned []string `json:"assigned,omitempty"`
}

func (n *narration) sawEvent(event stacksim.StackEvent) {
	stack, _ := n.Engine.Stack(event.StackName)
	defer n.Lock()()
	n.tellAssignments()
	n.current.Timeline = append(n.current.Timeline, stackEvent{event.Status, event.LogicalID, event.Type, sandbox.ReasonOf(event)})
	colour := offline.Faint
	if strings.HasSuffix(event.Status, "_FAILED") {
		colour = offline.Red
	}
	n.out.Line(colour, "  %-18s  %s (%s)  %s", event.Status, event.LogicalID, event.Type, sandbox.ReasonOf(event))

	// A Delete that detaches nothing is worth showing too.
	for _, r := range append(stack.Leftovers, stack.Resources[event.LogicalID]) {
		if r.LogicalID != event.LogicalID {
			continue
		}
		if r.Type == native.PermissionSet {
			n.Touch(attach.Target{Kind: attach.PermissionSet, Name: offline.Text(r.Attributes[props.PermissionSetArn])})
		} else if declaration, err := props.Parse(r.Type, r.Properties, attach.Account{}); err == nil {
			for _, target := range offline.TargetsOf(declaration) {
				n.Touch(target)
			}
		}
	}
}

// sawAnswer passes on what the function says of a success, such as what it left attached.
func (n *narration) sawAnswer(x *stacksim.Exchange, answer stacksim.Answer) {
	if answer.Status == "SUCCESS" && answer.Reason != "" {
		n.Locked(func() { n.Note("%s: %s", x.LogicalID, answer.Reason) })
	}
}

func (n *narration) sawChange(seen awssim.Change) {
	defer n.Lock()()
	target := sandbox.TargetOf(seen.Kind, seen.Target)
	n.Touch(target)
	c := change{Target: n.Label(target), Policy: seen.Policy, By: changedBy(seen.Caller)}
	colour, format := offline.Green, "  + attach %s to %s, by %s"
	switch c.Change = "attach"; {
	case seen.Inline:
		return // The simulator holds no inline policy of a template's.
	case seen.Boundary && seen.Added:
		c.Change, format = "set-boundary", "  + set the boundary %s on %s, by %s"
	case seen.Boundary:
		// IAM swaps boundaries in one call, so the target is never without one.
		if state, exists := n.State(target); exists && state.Boundary != "" {
			return
		}
		c.Change, colour, format = "remove-boundary", offline.Yellow, "  - remove the boundary %s from %s, by %s"
	case !seen.Added:
		c.Change, colour, format = "detach", offline.Yellow, "  - detach %s from %s, by %s"
	}
	n.current.Timeline = append(n.current.Timeline, c)
	n.out.Line(colour, format, offline.ShortPolicy(c.Policy), c.Target, c.By)
}

func changedBy(caller string) string {
	if caller == sandbox.HandCaller || caller == stacksim.Caller {
		return caller
	}
	return "policylatch"
}

func (r *stepReport) printOutcome(out *offline.Output) {
	for _, note := range r.Notes {
		out.Line(offline.Yellow, "  note: %s", note)
	}
	for _, message := range r.Errors {
		out.Line(offline.Red, "  error: %s", message)
	}
	for _, outcome := range r.Targets {
		out.Line(offline.Bold, "  %s", outcome.Target)
		out.Line(offline.Plain, "    before: %s", outcome.Before)
		out.Line(offline.Plain, "    after:  %s", outcome.After)
		for _, holder := range outcome.Assigned {
			out.Line(offline.Plain, "    assigned to %s", holder)
		}
		if outcome.Provisionings > 0 {
			out.Line(offline.Plain, "    %s", terminal.Count(outcome.Provisionings, "provisioning"))
		}
	}
}

// compare gives the outcome for each target that the step touched, made or deleted.
func (n *narration) compare(before, after map[string]*sandbox.TargetState) (outcomes []targetOutcome) {
	defer n.Lock()()
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, label := range slices.Sorted(maps.Keys(all)) {
		outcome := targetOutcome{Target: label, Before: before[label], After: after[label]}
		target, touched := n.Touched[label]
		if !touched && outcome.Before != nil && outcome.After != nil {
			continue
		}
		if touched && outcome.Before == nil && n.WasAssumed(target) {
			outcome.Before = &sandbox.TargetState{Policies: []string{}}
		}
		if outcome.After != nil {
			outcome.Provisionings = outcome.After.Provisionings - cmp.Or(outcome.Before, &sandbox.TargetState{}).Provisionings
		}
		if outcome.After != nil && outcome.After.Target.Kind == attach.PermissionSet {
			outcome.Assigned = n.assigned(outcome.After.Target)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}
