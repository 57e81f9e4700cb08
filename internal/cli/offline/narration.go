package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// narration is a simulated account that says what happens in it.
type narration struct {
	*simulation
	out *output
	// place is empty for the usual account.
	place string
	// current is the step that is running. The simulation's lock guards it.
	current *stepReport
}

func simulate(out *output, provider install, steps []*step, serial bool) error {
	var stacks []*stack
	for _, next := range steps {
		if next.action == deployAction {
			stacks = append(stacks, next.stack)
		}
	}
	places, labels := placesOf(stacks, provider.home.account)
	accounts := map[string]*narration{}
	for _, p := range places {
		there, _ := provider.in(p.account())
		n := &narration{simulation: newSimulation(homeOf(p.stacks, provider), there), out: out, place: p.label}
		defer n.Close()
		n.serial, n.onEvent, n.onAnswer = serial, n.sawEvent, n.sawAnswer
		n.Cloud.Observe(n.sawChange)
		accounts[p.label] = n
	}
	usual := accounts[usualPlace(places)]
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

	report := simulationReport{Simulated: true, Account: usual.home.account, Region: usual.home.region}
	out.line(faint, "Simulated account %s in %s. Nothing is sent to AWS.", report.Account, report.Region)
	var failure error
	for i := 0; i < len(steps) && failure == nil; i++ {
		n := accountOf(steps[i])
		failure = n.run(steps[i])
		report.Steps = append(report.Steps, n.current)
	}
	if failure != nil {
		report.Failure = failure.Error()
	}
	return cmp.Or(out.finish(report), failure)
}

func (n *narration) prepareStep(next *step, provider install) (err error) {
	for _, written := range next.policies {
		n.noteSpelling(written)
	}
	if next.action != deployAction {
		return nil
	}
	if next.findings, err = vet(next.stack, provider); err != nil {
		return err
	}
	return n.prepare(next.stack)
}

func (n *narration) run(next *step) error {
	report := &stepReport{Action: next.action, Place: n.place}
	n.locked(func() {
		n.current = report
		clear(n.touched)
	})
	if next.action == expectAction || next.action == expectGoneAction {
		return n.expect(next, report)
	}
	before := n.snapshot()
	n.out.line(plain, "")
	var err error
	if next.stack == nil {
		n.out.line(bold, "By hand")
		err = n.changeByHand(next)
	} else {
		err = n.operate(next, report)
	}
	report.Targets = n.compare(before, n.snapshot())
	notes, _ := n.takeNotes()
	report.Notes = sortedSet(append(report.Notes, notes...))
	report.printOutcome(n.out)
	return err
}

// operate deploys or deletes a stack.
func (n *narration) operate(next *step, report *stepReport) error {
	var (
		result stacksim.Result
		err    error
	)
	report.Stack = next.stack.nameIn(n.home)
	where := report.Stack
	if n.place != "" {
		where += " of " + n.place
	}
	if next.action == deleteAction {
		n.out.line(bold, "Delete stack %s", where)
		result, err = n.remove(report.Stack)
	} else {
		report.Template = next.stack.Template.File
		n.out.line(bold, "Deploy %s to stack %s", report.Template, where)
		report.Notes = passedOver(next)
		result, err = n.deploy(next.stack, stacksim.Options{FailAtEnd: next.rollBack})
	}
	if err != nil {
		return fmt.Errorf("stack %s: %w", where, err)
	}
	report.Status = result.Status
	failed := n.failures(result)
	if len(failed) == 0 && (result.OK() || next.rollBack) {
		return nil
	}
	// A deploy stops at its first failure, so the later ones are taken from the inspection.
	for _, f := range next.findings {
		if f.Severity == severityError {
			report.Errors = append(report.Errors, f.text())
		}
	}
	if len(failed) > 0 && len(report.Errors) == 1 && strings.HasPrefix(report.Errors[0], failed[0].Resource+": ") {
		report.Errors = nil // It would only say the failure again.
	}
	if len(failed) == 0 {
		return fmt.Errorf("stack %s ended in %s: %s", where, result.Status, result.Reason)
	}
	return fmt.Errorf("stack %s ended in %s: %s", where, result.Status, failed[0].text())
}

// passedOver says what a deploy leaves out, and what check would warn of.
func passedOver(next *step) (notes []string) {
	for _, f := range next.findings {
		if f.Severity == severityWarning && !strings.HasPrefix(f.Message, notChecked) {
			notes = append(notes, f.text())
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
		if strings.HasSuffix(r.Type, foreignSuffix) {
			notes = append(notes, fmt.Sprintf("%s (%s) is passed over", r.LogicalID, r.Type))
		} else if r.Type != stackSetType {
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
