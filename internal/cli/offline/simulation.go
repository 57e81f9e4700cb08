package offline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// simulation is an account in memory, and the report of what happens in it.
type simulation struct {
	*world.World
	out    *output
	home   home
	serial bool
	report simulationReport

	// mu guards what follows, since resources change in parallel.
	mu sync.Mutex
	// current is the step that is running.
	current *stepReport
	// touched are the targets that the step has named or changed.
	touched map[string]attach.Target
	// setNames outlive the permission sets, whose ARNs are their keys.
	setNames map[string]string
	assumed  assumptions
}

func simulate(out *output, h home, steps []*step, serial bool) error {
	s := newSimulation(out, h, serial)
	defer s.Close()
	for _, next := range steps {
		if err := s.prepare(next); err != nil {
			return err
		}
	}
	out.line(faint, "Simulated account %s in %s. Nothing is sent to AWS.", h.account, h.region)
	var failure error
	for i := 0; i < len(steps) && failure == nil; i++ {
		failure = s.run(steps[i])
	}
	if failure != nil {
		s.report.Failure = failure.Error()
	}
	return cmp.Or(out.finish(s.report), failure)
}

func newSimulation(out *output, h home, serial bool) *simulation {
	s := &simulation{
		out: out, home: h, serial: serial, setNames: map[string]string{}, assumed: newAssumptions(),
		report: simulationReport{Simulated: true, Account: h.account, Region: h.region},
	}
	s.World = world.New(world.Options{
		Cloud: awssim.Options{Account: h.account, Partition: h.partition, Region: h.region},
		Stacks: stacksim.Config{
			OnEvent: s.sawEvent, BeforeChange: s.assume,
			MissingExport: s.assumeExport, MissingParameter: s.assumeParameter, MissingValue: s.assumeValue,
		},
	})
	if h.instance != "" {
		s.Cloud.SSO.InstanceARN = "arn:" + h.partition + ":sso:::instance/" + h.instance
	}
	s.Cloud.Observe(s.sawChange)
	return s
}

func (s *simulation) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *simulation) run(next *step) error {
	report := &stepReport{Action: next.action, Stack: next.stack}
	s.locked(func() { s.current, s.touched = report, map[string]attach.Target{} })
	s.report.Steps = append(s.report.Steps, report)
	if next.action == expectAction || next.action == expectGoneAction {
		return s.expect(next, report)
	}
	before := s.snapshot()
	s.out.line(plain, "")
	var err error
	if next.action == attachAction || next.action == detachAction {
		s.out.line(bold, "By hand")
		err = s.changeByHand(next)
	} else {
		err = cmp.Or(s.operate(next, report), s.Settle(context.Background()))
	}
	report.Targets = s.compare(before, s.snapshot())
	slices.Sort(report.Notes)
	report.Notes = slices.Compact(report.Notes)
	report.printOutcome(s.out)
	return err
}

// operate deploys or deletes a stack.
func (s *simulation) operate(next *step, report *stepReport) error {
	var (
		result stacksim.Result
		err    error
	)
	if next.action == deleteAction {
		s.out.line(bold, "Delete stack %s", next.stack)
		result, err = s.Delete(next.stack)
	} else {
		report.Template = next.template.File
		s.out.line(bold, "Deploy %s to stack %s", next.template.File, next.stack)
		if stack, _ := s.Engine.Stack(next.stack); stack.Status == "ROLLBACK_COMPLETE" {
			_, _ = s.Delete(next.stack) // As the deploy tools do. If it fails, so does the deploy.
		}
		s.spellSAMPolicies(next)
		s.expectToBeMade(next)
		result, err = s.Engine.Deploy(next.stack, next.template, next.parameters, stacksim.Options{FailAtEnd: next.rollBack})
	}
	if err != nil {
		return fmt.Errorf("stack %s: %w", next.stack, err)
	}
	report.Status = result.Status
	s.locked(func() { report.Notes = append(report.Notes, result.Notes...) })
	// A failure in cleanup leaves the stack's status good, and something behind.
	for _, event := range result.Events {
		if event.Reason != "" && event.LogicalID != next.stack {
			return fmt.Errorf("stack %s ended in %s: %s: %s", next.stack, result.Status, event.LogicalID, oneLine(reason(event)))
		}
	}
	if !result.OK() && !next.rollBack {
		return fmt.Errorf("stack %s ended in %s: %s", next.stack, result.Status, oneLine(result.Reason))
	}
	return nil
}
