package diff

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/cli/diff/declared"
	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// comparison is one case of the change in one account. Nothing changes it once the runs begin, so they share it.
type comparison struct {
	env     offline.Environment
	install offline.Install
	// ownLimits is false if the provider that was described is another account's.
	ownLimits bool

	// others stay as they are, and byHand is attached by other means.
	others, before, after []*offline.Stack
	byHand                []sandbox.Holdings
	// old holds the stacks of before by name. changed are those of after that differ in
	// what bears on access, and dropped those of before that after lacks.
	old              map[string]*offline.Stack
	changed, dropped []*offline.Stack
	// toRollBack are the changed stacks whose rollback is tried.
	toRollBack map[*offline.Stack]bool
	// findings are check's, for each stack.
	findings map[*offline.Stack][]inspect.Finding
	// blockers keep after from being deployed at all.
	blockers []remark
	// renamed is as in declared.Difference.
	renamed map[string]string
}

func newComparison(p *offline.Place, provider offline.Install, stacks declared.Stacks, byHand []sandbox.Holdings, renamed map[string]string) (*comparison, error) {
	before, after := stacks.Before, stacks.After
	c := &comparison{
		env: stacks.Env, others: stacks.Others, before: before, after: after, byHand: byHand,
		old: map[string]*offline.Stack{}, findings: map[*offline.Stack][]inspect.Finding{}, renamed: renamed,
	}
	c.install, c.ownLimits = provider.In(p.Account())
	for _, s := range before {
		c.old[s.NameIn(c.env)] = s
	}
	remaining := maps.Clone(c.old)
	for _, s := range after {
		old := c.old[s.NameIn(c.env)]
		delete(remaining, s.NameIn(c.env))
		c.findings[s] = inspect.Stack(s, provider, inspect.ThisDeploy).Findings
		if old == nil || !maps.Equal(old.Parameters, s.Parameters) || old.Template.Source() != s.Template.Source() {
			c.changed = append(c.changed, s)
		}
		for _, f := range c.findings[s] {
			// A rule is not simulated, so its errors are all that would stop the deploy, and only if the deploy touches it.
			blocks := f.Blocks
			if rule := s.Template.Resource(f.Resource); rule != nil && isRule(rule) && f.Severity == inspect.Error {
				blocks = old == nil || fingerprint(old, f.Resource) != fingerprint(s, f.Resource)
			}
			if blocks {
				c.blockers = append(c.blockers, c.remarkOn(s, "refusal", f))
			}
		}
		if old != nil {
			c.findings[old] = inspect.Stack(old, provider, inspect.ThisDeploy).Findings
		}
	}
	for _, s := range slices.Backward(before) {
		if remaining[s.NameIn(c.env)] != nil {
			c.dropped = append(c.dropped, s)
		}
	}
	if c.deploys() {
		c.leaveOutUnaffected()
	}
	for _, s := range slices.Concat(after, before, c.others) {
		given := cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters, Stored: func(string, string) string { return "" }}
		if err := cmp.Or(s.Template.OverBudget(), given.CheckParameters()); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func isRule(r *cfntemplate.Resource) bool { return r.Type == props.AssignmentType }

// fingerprint is "" if the stack lacks the resource.
func fingerprint(s *offline.Stack, id string) string {
	if r := s.Template.Resource(id); r != nil {
		return (&cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters}).Fingerprint(r.Node)
	}
	return ""
}

// deploys reports whether there is anything to simulate.
func (c *comparison) deploys() bool { return len(c.changed)+len(c.dropped) > 0 }

// remarkOn words a finding or a failure of one of a stack's resources.
func (c *comparison) remarkOn(s *offline.Stack, kind string, f inspect.Finding) remark {
	r := remark{Kind: kind, Stack: s.NameIn(c.env), Resource: f.Resource, Message: f.Text()}
	if s.FromCDK {
		r.Message = "stack " + r.Stack + ": " + r.Message
	}
	return r
}

// newAccount has no limit on grants at first: what is deployed was allowed at the time.
func (c *comparison) newAccount() *watch {
	return newWatch(sandbox.New(c.env, c.install.GrantingAnything()), c.renamed)
}

// begin makes the account as it is before the change. failed says why OLD does not deploy, if it does not.
func (c *comparison) begin(w *watch) (failed []remark, err error) {
	for _, next := range c.byHand {
		for _, written := range next.Policies {
			w.NoteSpelling(written)
		}
	}
	waiting := w.ExportersFirst(slices.Concat(c.others, c.before))
	for _, s := range slices.Concat(waiting, c.after) {
		if err := w.Prepare(s); err != nil {
			return nil, err
		}
	}
	for _, s := range waiting {
		w.ExpectToBeMade(s)
	}
	// A policy is attached by hand first, so that Keep applies to it, unless a stack has yet to make its target.
	var later []sandbox.Holdings
	for _, next := range c.byHand {
		if w.isToBeMade(next.Target, waiting) {
			later = append(later, next)
		} else if err := w.ChangeByHand(next, true); err != nil {
			return nil, err
		}
	}
	// These stacks exist, so some order has worked, whether or not they declare it.
	for progress := true; progress && len(waiting) > 0; {
		count := len(waiting)
		failed = nil
		waiting = slices.DeleteFunc(waiting, func(s *offline.Stack) bool {
			reasons := c.failuresOf(w, s)(w.deploy(s, stacksim.Options{}))
			failed = append(failed, reasons...)
			return len(reasons) == 0
		})
		progress = len(waiting) < count
	}
	for i := range failed {
		failed[i].Kind, failed[i].Message = "old", "OLD does not deploy on the simulator, so there is nothing to compare with: "+failed[i].Message
	}
	for _, next := range later {
		if err := w.ChangeByHand(next, true); err != nil && len(failed) == 0 {
			return nil, err
		}
	}
	w.TakeNotes()
	w.Obey(c.install)
	return failed, nil
}

// failuresOf returns the function that words why an operation on a stack did not succeed.
func (c *comparison) failuresOf(w *watch, s *offline.Stack) func(stacksim.Result, error) []remark {
	return func(result stacksim.Result, err error) (reasons []remark) {
		failed := w.Failures(result)
		if err != nil {
			failed = []inspect.Finding{{Message: err.Error()}}
		} else if len(failed) == 0 && !result.OK() {
			failed = []inspect.Finding{{Message: result.Reason}}
		}
		for _, f := range failed {
			reasons = append(reasons, c.remarkOn(s, "failure", f))
		}
		return reasons
	}
}

// boundariesLast holds every boundary resource back, so that whatever does not wait for it goes first.
func boundariesLast(s *offline.Stack) (options stacksim.Options) {
	for _, r := range s.Template.Resources {
		if r.Type == props.BoundaryType {
			options.Faults = append(options.Faults, stacksim.Fault{LogicalID: r.LogicalID, Phase: stacksim.Forward, Delay: 6 * time.Hour})
		}
	}
	return options
}

// deployForward deploys the change, and reports its result and what happened on the way.
func (c *comparison) deployForward(report *diffReport) error {
	if len(c.blockers) > 0 {
		report.Errors = c.withRefusals(c.blockers)
		return nil
	}
	if !c.deploys() {
		report.Warnings = c.newWarnings()
		return nil
	}
	w := c.newAccount()
	defer w.Close()
	failed, err := c.begin(w)
	if report.Errors = failed; err != nil || len(failed) > 0 {
		return err
	}
	before := w.access()
	w.record()
	for _, s := range c.changed {
		if failed := c.failuresOf(w, s)(w.deploy(s, boundariesLast(s))); len(failed) > 0 {
			report.Errors = c.withRefusals(failed)
			return nil
		}
	}
	for _, s := range c.dropped {
		changes := w.changeCount()
		if failed := c.failuresOf(w, s)(w.Remove(s.NameIn(c.env))); len(failed) > 0 {
			report.Errors = failed
			return nil
		}
		if s.FromCDK && len(c.after) > 0 && w.changeCount() > changes {
			report.Warnings = append(report.Warnings, remark{Kind: "stack-dropped", Stack: s.Name, Message: "stack " + s.Name +
				" has left the application, and cdk deploy does not delete it. Its policies go only when you delete it."})
		}
	}
	after := w.access()
	report.Targets = w.changesBetween(before, after)
	report.Warnings = slices.Concat(w.gaps(before, after), w.unbounded(before, after), w.unmet(before, after), report.Warnings, c.newWarnings())
	notes := w.TakeNotes()
	report.NotAnalysed, report.guesses = append(notes.BlindSpots, w.unknownRemovals(before, after)...), notes.Guesses
	if !c.ownLimits && len(c.changed) > 0 {
		report.NotAnalysed = append(report.NotAnalysed, offline.OtherLimits(c.env.Account))
	}
	return nil
}

// rollBackEach lets each changed stack fail at its end, and reports what the rollback does not put back.
func (c *comparison) rollBackEach(report *diffReport) {
	if len(c.blockers) > 0 {
		return
	}
	w := c.newAccount()
	defer w.Close()
	failed, err := c.begin(w)
	if err != nil || len(failed) > 0 {
		return // deployForward reports it.
	}
	left := len(c.toRollBack)
	for _, s := range c.changed {
		if c.toRollBack[s] {
			report.Warnings = append(report.Warnings, c.rollBack(w, s)...)
			if left--; left == 0 {
				break
			}
		}
		if result, err := w.deploy(s, stacksim.Options{}); err != nil || !result.OK() {
			report.NotAnalysed = append(report.NotAnalysed, "a rollback of the stacks after "+s.Name)
			break
		}
	}
}

func (c *comparison) rollBack(w *watch, s *offline.Stack) []remark {
	w.record()
	result, _ := w.deploy(s, stacksim.Options{FailAtEnd: true}) // deployForward reports a refusal.
	warnings := w.notRestored(s)
	if failed := w.Failures(result); len(failed) > 0 {
		failed[0].Message = "a rollback of this deploy would fail: " + failed[0].Message
		warnings = append(warnings, c.remarkOn(s, "rollback", failed[0]))
	}
	return warnings
}
