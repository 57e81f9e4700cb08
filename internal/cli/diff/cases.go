package diff

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/policylatch/policylatch/internal/cli/diff/declared"
	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
	"github.com/policylatch/policylatch/internal/spec/guard"
)

// maxCases bounds the simulations of one account. Past it a change is shown as the templates declare it.
const maxCases = 32

// account is the change in one account. The declared difference covers every case, and the
// simulator deploys a few: the defaults, and one more for each update that those leave out.
type account struct {
	place string
	*declared.Difference
	byHand []sandbox.Holdings
	// runs begins with the defaults.
	runs []*run
}

// run is the simulation of one case.
type run struct {
	in guard.Case
	// when is the cases that it stands for.
	when *guard.Guard
	*comparison
	forward, rollback diffReport
	// err is set if the case cannot be deployed at all.
	err error
}

// planRuns picks the cases to simulate.
func (a *account) planRuns(p *offline.Place, provider offline.Install) {
	add := func(when *guard.Guard) {
		r := &run{in: when.Example(), when: when}
		r.comparison, r.err = newComparison(p, provider, a.StacksIn(r.in), a.byHand, a.Renamed)
		a.runs = append(a.runs, r)
	}
	add(guard.Always)
	for _, update := range a.Updates {
		if len(a.runs) < maxCases && !slices.ContainsFunc(a.runs, func(r *run) bool { return update.Holds(r.in) }) {
			add(update)
		}
	}
}

// simulate runs every case. Each has a simulated account of its own, so they can share the processors.
func simulate(accounts []*account) {
	// Each call of the AWS SDK leaves much garbage and little else, so it pays to collect less often.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	start := func(work func()) {
		group.Go(func() error {
			return offline.InVirtualTime(func() error { work(); return nil })
		})
	}
	for _, a := range accounts {
		for _, r := range a.runs {
			if r.err != nil {
				continue
			}
			start(func() { r.err = r.deployForward(&r.forward) })
			if len(r.toRollBack) > 0 {
				start(func() { r.rollBackEach(&r.rollback) })
			}
		}
	}
	_ = group.Wait() // Each run keeps its own error.
}

// succeeded reports whether the simulator took the case from OLD to NEW.
func (r *run) succeeded() bool { return r.err == nil && len(r.forward.Errors) == 0 }

// simulated reports whether one of a guard's cases was.
func (a *account) simulated(when *guard.Guard) bool {
	return slices.ContainsFunc(a.runs, func(r *run) bool { return r.succeeded() && when.Holds(r.in) })
}

// report puts together what the templates declare and what the simulator showed.
func (a *account) report() (report diffReport, err error) {
	usual := a.runs[0]
	if usual.err != nil {
		return report, usual.err
	}
	report.NotAnalysed = slices.Concat(a.NotAnalysed, a.Gaps())
	// That OLD does not deploy with its defaults matters only if something simulated changes.
	if failed := usual.forward.Errors; len(failed) > 0 && (failed[0].Kind != "old" || len(a.Updates) > 0) {
		report.Errors = failed
		return report, nil
	}
	var unexplained []string
	report.Targets, unexplained = a.targets()
	report.Warnings = a.warnings()
	report.NotAnalysed = append(report.NotAnalysed, unexplained...)
	// A stand-in can only mislead in a line that the simulator gives.
	attaches := slices.ContainsFunc(a.Changes, func(c declared.Change) bool { return c.Kind.Simulated() })
	for _, r := range a.runs {
		if r.succeeded() {
			report.NotAnalysed = slices.Concat(report.NotAnalysed, r.forward.NotAnalysed, r.rollback.NotAnalysed)
			if attaches {
				report.NotAnalysed = append(report.NotAnalysed, r.forward.guesses...)
			}
		}
	}
	for _, update := range a.Updates {
		if !a.simulated(update) {
			report.NotAnalysed = append(report.NotAnalysed, "what happens during the deploy when "+update.String())
		}
	}
	return report, nil
}

// warnings gives each once, with the cases in which it came up, unless the defaults are among them.
func (a *account) warnings() (warnings []remark) {
	when := map[remark]*guard.Guard{}
	add := func(g *guard.Guard, remarks ...remark) {
		for _, r := range remarks {
			if r.Assignment != "" && a.RuleGives(r.Target, r.Assignment) {
				continue // A rule has taken it over.
			}
			if when[r] == nil {
				warnings, when[r] = append(warnings, r), g
			}
			when[r] = when[r].Or(g)
		}
	}
	for _, r := range a.runs {
		if r.succeeded() {
			add(r.when, slices.Concat(r.forward.Warnings, r.rollback.Warnings)...)
		}
		// Nobody may mean to deploy this case, so its failure does not fail the command.
		for _, failure := range r.forward.Errors {
			if failure.Kind != "old" {
				failure.Kind, failure.Message = "failure", "the deploy would fail: "+failure.Message
				add(r.when, failure)
			}
		}
	}
	for _, f := range a.Warnings {
		add(f.When, remark{Kind: string(f.Kind), Target: f.Target, Message: f.Value})
	}
	for _, f := range a.Retained {
		add(f.When, remark{Kind: "stays", Target: f.Target, Message: fmt.Sprintf(
			"%s keeps %s, though no template declares it any more: the resource that declared it is retained.", f.Target, describe(f.Kind, f.Value))})
	}
	for i, r := range warnings {
		warnings[i].When = when[r].String()
	}
	return warnings
}
