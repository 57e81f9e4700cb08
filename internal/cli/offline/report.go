package offline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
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
	// Timeline holds each stackEvent and change, in order.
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
	Target        string       `json:"target"`
	Before        *targetState `json:"before"`
	After         *targetState `json:"after"`
	Provisionings int          `json:"provisionings,omitempty"`
}

func reason(event stacksim.StackEvent) string {
	return strings.Replace(event.Reason, "the custom resource answered FAILED: ", "", 1)
}

func (n *narration) sawEvent(event stacksim.StackEvent) {
	stack, _ := n.Engine.Stack(event.StackName)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.current.Timeline = append(n.current.Timeline, stackEvent{event.Status, event.LogicalID, event.Type, reason(event)})
	colour := faint
	if strings.HasSuffix(event.Status, "_FAILED") {
		colour = red
	}
	n.out.line(colour, "  %-18s  %s (%s)  %s", event.Status, event.LogicalID, event.Type, reason(event))

	// A Delete that detaches nothing is worth showing too.
	for _, r := range append(stack.Leftovers, stack.Resources[event.LogicalID]) {
		if r.LogicalID != event.LogicalID {
			continue
		}
		if r.Type == nativeSet {
			n.touch(attach.Target{Kind: attach.PermissionSet, Name: text(r.Attributes[props.PermissionSetArn])})
		} else if declaration, err := props.Parse(r.Type, r.Properties, attach.Account{}); err == nil {
			for _, target := range targetsOf(declaration) {
				n.touch(target)
			}
		}
	}
}

// sawAnswer passes on what the function says of a success, such as what it left attached.
func (n *narration) sawAnswer(x *stacksim.Exchange, answer stacksim.Answer) {
	if answer.Status == "SUCCESS" && answer.Reason != "" {
		n.locked(func() { n.note("%s: %s", x.LogicalID, answer.Reason) })
	}
}

// targetsOf includes a permission set that is given by name.
func targetsOf(declaration props.Declaration) []attach.Target {
	if declaration.PermissionSetName != "" {
		return []attach.Target{{Kind: attach.PermissionSet, Name: declaration.PermissionSetName}}
	}
	return declaration.Targets
}

func (n *narration) sawChange(seen awssim.Change) {
	n.mu.Lock()
	defer n.mu.Unlock()
	target := targetOf(seen.Kind, seen.Target)
	n.touch(target)
	c := change{Target: n.label(target), Policy: seen.Policy, By: "policylatch"}
	if seen.Caller == handCaller || seen.Caller == stacksim.Caller {
		c.By = seen.Caller
	}
	colour, format := green, "  + attach %s to %s, by %s"
	switch c.Change = "attach"; {
	case seen.Boundary && seen.Added:
		c.Change, format = "set-boundary", "  + set the boundary %s on %s, by %s"
	case seen.Boundary:
		// IAM swaps boundaries in one call, so the target is never without one.
		if state, exists := n.state(target); exists && state.Boundary != "" {
			return
		}
		c.Change, colour, format = "remove-boundary", yellow, "  - remove the boundary %s from %s, by %s"
	case !seen.Added:
		c.Change, colour, format = "detach", yellow, "  - detach %s from %s, by %s"
	}
	n.current.Timeline = append(n.current.Timeline, c)
	n.out.line(colour, format, shortPolicy(c.Policy), c.Target, c.By)
}

// shortPolicy is an AWS managed policy's name, or a customer's path and name.
func shortPolicy(policy string) string {
	if isAWSManaged(attach.Policy(policy)) {
		return lastPart(policy)
	}
	return policy[max(0, strings.Index(policy, "/")):]
}

func (t *targetState) String() string {
	if t == nil {
		return "does not exist"
	}
	var names []string
	for _, policy := range t.Policies {
		names = append(names, shortPolicy(policy))
	}
	slices.Sort(names)
	list := cmp.Or(strings.Join(names, ", "), "no policies")
	if t.Boundary != "" {
		list += "; boundary " + shortPolicy(t.Boundary)
	}
	return list
}

func (r *stepReport) printOutcome(out *output) {
	for _, note := range r.Notes {
		out.line(yellow, "  note: %s", note)
	}
	for _, message := range r.Errors {
		out.line(red, "  error: %s", message)
	}
	for _, outcome := range r.Targets {
		out.line(bold, "  %s", outcome.Target)
		out.line(plain, "    before: %s", outcome.Before)
		out.line(plain, "    after:  %s", outcome.After)
		if outcome.Provisionings > 0 {
			out.line(plain, "    %s", terminal.Count(outcome.Provisionings, "provisioning"))
		}
	}
}
