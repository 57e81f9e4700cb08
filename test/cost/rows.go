package cost

import (
	"fmt"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// Finding is one measured figure beside its target.
type Finding struct {
	// Row names the row that found it. Only the benchmark sets it.
	Row          string
	Work, Figure string
	// Attachments is set where the run is a fair basis for a price.
	Attachments int
	// Target is empty for a figure that is only reported.
	Target string
	Met    bool
	// Run is the run behind the figure.
	Run Run `json:"-"`
}

// Missed reports whether there is a target and the figure falls short of it.
func (f Finding) Missed() bool { return f.Target != "" && !f.Met }

// Row measures one kind of work. An error means a failed deploy or a wrong end state.
type Row struct {
	Name    string
	Measure func(Lab) ([]Finding, error)
	// VirtualOnly rows would take hours or days of real time.
	VirtualOnly bool
}

// Rows are all the measurements.
var Rows = []Row{
	{Name: "burst", Measure: burst},
	{Name: "sets", Measure: manySets},
	{Name: "role", Measure: oneRole},
	{Name: "hand-off", Measure: handOff},
	{Name: "roles", Measure: manyRoles},
	{Name: "stack", Measure: largeStack},
	{Name: "table", Measure: fullTable},
	{Name: "history", Measure: longHistory, VirtualOnly: true},
	{Name: "concurrency", Measure: lowConcurrency, VirtualOnly: true},
	{Name: "lock-step", Measure: lockStep, VirtualOnly: true},
	{Name: "organisation", Measure: manySlowSets, VirtualOnly: true},
	{Name: "three-at-once", Measure: threeAtOnce, VirtualOnly: true},
	{Name: "waiting", Measure: billedWaiting, VirtualOnly: true},
	{Name: "blame", Measure: oneBadReference, VirtualOnly: true},
	{Name: "one-more", Measure: oneMoreRole, VirtualOnly: true},
	{Name: "neighbour", Measure: throttledStack, VirtualOnly: true},
	{Name: "assign", Measure: oneSmallRule},
	{Name: "rule-memory", Measure: ruleMemory},
	{Name: "rules", Measure: overlappingRules, VirtualOnly: true},
	{Name: "large-rule", Measure: largeRule, VirtualOnly: true},
	{Name: "new-account", Measure: newAccount, VirtualOnly: true},
	{Name: "policy-between", Measure: policyDuringAssignments, VirtualOnly: true},
	{Name: "auto-repair", Measure: repairPasses, VirtualOnly: true},
}

// maker makes the targets and policies of some work.
type maker func(*Rig) (Work, error)

// fresh does some work in a new account.
func (l Lab) fresh(makeWork maker, do func(*Rig, Work) error) error {
	rig, err := l.Open()
	if err != nil {
		return err
	}
	defer rig.Close()
	work, err := makeWork(rig)
	if err != nil {
		return err
	}
	return do(rig, work)
}

func (l Lab) attach(makeWork maker) (run Run, err error) {
	err = l.fresh(makeWork, func(rig *Rig, work Work) (err error) {
		run, err = rig.Attach(work)
		return err
	})
	return run, err
}

// compared adds Terraform's time for some work on roles, which has no target.
func (l Lab) compared(findings []Finding, name string, makeWork maker) ([]Finding, error) {
	if l.Terraform == nil {
		return findings, nil
	}
	var run Run
	err := l.fresh(makeWork, func(rig *Rig, work Work) (err error) {
		run, err = l.Terraform(rig, work, true)
		return err
	})
	figure := fmt.Sprintf("%s, %d IAM calls", seconds(run.Took()), run.Count("iam"))
	return append(findings, Finding{Work: name + ", by Terraform", Figure: figure, Run: run}), err
}

// lowConcurrency runs the other rows under a new account's limit. They may miss their targets, but not fail.
func lowConcurrency(lab Lab) ([]Finding, error) {
	lab.Concurrency = 10
	if lab.Shrink > 1 {
		lab.Shrink *= 2 // this row repeats all the others
	}
	var slowest Finding
	for _, measure := range []func(Lab) ([]Finding, error){burst, manySets, oneRole, handOff, manyRoles, largeStack} {
		findings, err := measure(lab)
		if err != nil {
			return nil, fmt.Errorf("at a Lambda concurrency of 10: %w", err)
		}
		for _, finding := range findings {
			if finding.Run.Took() > slowest.Run.Took() {
				slowest = finding
			}
		}
	}
	return []Finding{{
		Work:   "Each row with concurrent events, at a Lambda concurrency of 10",
		Figure: fmt.Sprintf("no failure; the slowest (%s) takes %s", slowest.Work, seconds(slowest.Run.Took())),
		Target: "no failure", Met: true, Run: slowest.Run,
	}}, nil
}

// lockStep has Lambda retry all throttled events at the same moments. About 20
// such moments fit in CloudFormation's hour, and each serves only 10 slow events.
func lockStep(lab Lab) ([]Finding, error) {
	const sets, policies = 32, 5
	lab.Concurrency = 10
	run, err := lab.attach(func(rig *Rig) (Work, error) {
		rig.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.LockStepRetries = true })
		return setsWork(sets, policies, true)(rig)
	})
	return []Finding{{
		Work:   fmt.Sprintf("%d resources on %d permission sets, at a concurrency of 10 with retries in lock-step", sets*policies, sets),
		Figure: seconds(run.Took()), Target: "no failure", Met: err == nil, Run: run,
	}}, err
}
