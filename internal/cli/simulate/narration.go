package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// narration is a simulated account that says what happens in it.
type narration struct {
	*sandbox.Account
	out *offline.Output
	// place is empty for the usual account.
	place string
	// current is the step that is running. The simulation's lock guards it.
	current     *stepReport
	assignments assignmentQueue
}

func simulate(out *offline.Output, provider offline.Install, steps []*step, serial bool) error {
	var stacks []*offline.Stack
	for _, next := range steps {
		if next.action == deployAction {
			stacks = append(stacks, next.stack)
		}
	}
	places, labels := offline.PlacesOf(stacks, provider.Env.Account)
	accounts := map[string]*narration{}
	for _, p := range places {
		there, _ := provider.In(p.Account())
		n := &narration{Account: sandbox.New(offline.EnvironmentOf(p.Stacks, provider), there), out: out, place: p.Label}
		defer n.Close()
		n.Serial, n.OnEvent, n.OnAnswer = serial, n.sawEvent, n.sawAnswer
		n.Cloud.Observe(n.sawChange)
		n.Cloud.SSO.ObserveAssignments(n.assignments.add)
		accounts[p.Label] = n
	}
	usual := accounts[offline.UsualPlace(places)]
	if usual == nil {
		return fmt.Errorf("there is no stack to deploy; run cdk synth in an application that has one")
	}
	accountOf := func(next *step) *narration {
		if next.stack == nil {
			return usual
		}
		return accounts[labels[next.stack]]
	}
	for _, next := range steps {
		if err := accountOf(next).prepareStep(next, provider); err != nil {
			return err
		}
	}

	report := simulationReport{Simulated: true, Account: usual.Env.Account, Region: usual.Env.Region}
	out.Line(offline.Faint, "Simulated account %s in %s. Nothing is sent to AWS.", report.Account, report.Region)
	var failure error
	for i := 0; i < len(steps) && failure == nil; i++ {
		n := accountOf(steps[i])
		failure = n.run(steps[i])
		report.Steps = append(report.Steps, n.current)
	}
	if failure != nil {
		report.Failure = failure.Error()
	}
	return cmp.Or(out.Finish(report), failure)
}

func (n *narration) prepareStep(next *step, provider offline.Install) (err error) {
	for _, written := range next.Policies {
		n.NoteSpelling(written)
	}
	if next.action != deployAction {
		return nil
	}
	if next.findings, err = sandbox.Vet(next.stack, provider); err != nil {
		return err
	}
	return n.Prepare(next.stack)
}

func (n *narration) run(next *step) error {
	report := &stepReport{Action: next.action, Place: n.place}
	n.Locked(func() {
		n.current = report
		clear(n.Touched)
	})
	if next.action == expectAction || next.action == expectGoneAction {
		return n.expect(next, report)
	}
	before := n.Snapshot()
	n.out.Line(offline.Plain, "")
	var err error
	if next.stack == nil {
		n.out.Line(offline.Bold, "By hand")
		if err = n.ChangeByHand(next.Holdings, next.action == attachAction); err != nil {
			err = fmt.Errorf("--%s %w", next.action, err)
		}
	} else {
		err = n.operate(next, report)
	}
	report.Targets = n.compare(before, n.Snapshot())
	report.Notes = offline.SortedSet(append(report.Notes, n.TakeNotes().Assumed...))
	report.printOutcome(n.out)
	return err
}

// operate deploys or deletes a stack.
func (n *narration) operate(next *step, report *stepReport) error {
	var (
		result stacksim.Result
		err    error
	)
	report.Stack = next.stack.NameIn(n.Env)
	where := report.Stack
	if n.place != "" {
		where += " of " + n.place
	}
	if next.action == deleteAction {
		n.out.Line(offline.Bold, "Delete stack %s", where)
		result, err = n.Remove(report.Stack)
	} else {
		report.Template = next.stack.Template.File
		n.out.Line(offline.Bold, "Deploy %s to stack %s", report.Template, where)
		report.Notes = passedOver(next)
		result, err = n.Deploy(next.stack, stacksim.Options{FailAtEnd: next.rollBack})
	}
	if err != nil {
		return fmt.Errorf("stack %s: %w", where, err)
	}
	report.Status = result.Status
	failed := n.Failures(result)
	if len(failed) == 0 && (result.OK() || next.rollBack) {
		return nil
	}
	// A deploy stops at its first failure, so the later ones are taken from the inspection.
	for _, f := range next.findings {
		if f.Severity == inspect.Error {
			report.Errors = append(report.Errors, f.Text())
		}
	}
	if len(failed) > 0 && len(report.Errors) == 1 && strings.HasPrefix(report.Errors[0], failed[0].Resource+": ") {
		report.Errors = nil // It would only say the failure again.
	}
	if len(failed) == 0 {
		return fmt.Errorf("stack %s ended in %s: %s", where, result.Status, result.Reason)
	}
	return fmt.Errorf("stack %s ended in %s: %s", where, result.Status, failed[0].Text())
}

// passedOver says what a deploy leaves out, and what check would warn of.
func passedOver(next *step) (notes []string) {
	for _, f := range next.findings {
		if f.Severity == inspect.Warning && !strings.HasPrefix(f.Message, inspect.NotChecked) {
			notes = append(notes, f.Text())
		}
	}
	template := next.stack.Template
	for _, gap := range template.Gaps {
		notes = append(notes, "not simulated: "+gap.String())
	}
	others := slices.DeleteFunc(slices.Clone(template.Omitted), (*cfntemplate.Resource).IsStack)
	const named = 3
	var names []string
	for _, r := range others {
		if strings.HasSuffix(r.Type, offline.ForeignSuffix) {
			notes = append(notes, fmt.Sprintf("%s (%s) is passed over", r.LogicalID, r.Type))
		} else if r.Type != native.StackSet {
			names = append(names, r.LogicalID)
		}
	}
	if count := len(names); count > 0 {
		if count > named {
			names = append(names[:named], "...")
		}
		notes = append(notes, fmt.Sprintf("not simulated: %s (%s)", terminal.Count(count, "other resource"), strings.Join(names, ", ")))
	}
	return notes
}
