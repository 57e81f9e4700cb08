package cost

import (
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// slack allows for longer counters and names, and for the noise in real time.
const slack = 1.1

func ratio[N int | time.Duration](large, small N) float64 { return float64(large) / float64(small) }

// growth compares some work with a tenth of it.
func growth(lab Lab, name string, size int, sized func(int) maker) ([]Finding, error) {
	small, err := lab.attach(sized(size / 10))
	if err != nil {
		return nil, err
	}
	large, err := lab.attach(sized(size))
	if err != nil {
		return nil, err
	}
	figure := fmt.Sprintf("%s and %s; %d and %d calls; %d and %d kB of table", seconds(small.Took()), seconds(large.Took()),
		len(small.Calls), len(large.Calls), small.tableBytes()/1000, large.tableBytes()/1000)
	worst := max(ratio(large.Took(), small.Took()), ratio(len(large.Calls), len(small.Calls)), ratio(large.tableBytes(), small.tableBytes()))
	if small.PeakMemory > 0 {
		figure += fmt.Sprintf("; %s and %s", Megabytes(small.PeakMemory), Megabytes(large.PeakMemory))
		worst = max(worst, ratio(large.PeakMemory, small.PeakMemory))
	}
	return []Finding{{
		Work: fmt.Sprintf(name, size/10, size), Figure: figure,
		Target: "each grows no faster than the work", Met: worst <= 10*slack, Run: large,
	}}, nil
}

// onePolicyTo is one resource that puts a policy on many roles.
func onePolicyTo(roles int) maker {
	return func(rig *Rig) (Work, error) {
		work, err := rig.Roles("roles", roles, 1)
		var all Resource
		for _, r := range work.Resources {
			all.Targets, all.Policies = append(all.Targets, r.Targets...), r.Policies
		}
		work.Resources = []Resource{all}
		return work, err
	}
}

func manyRoles(lab Lab) ([]Finding, error) {
	roles := lab.size(1000)
	findings, err := growth(lab, "One policy to %d and to %d roles", roles, onePolicyTo)
	if err != nil {
		return nil, err
	}
	return lab.compared(findings, fmt.Sprintf("One policy to %d roles", roles/10), onePolicyTo(roles/10))
}

func largeStack(lab Lab) ([]Finding, error) {
	return growth(lab, "A stack of %d and of %d resources", lab.size(500), func(resources int) maker {
		return func(rig *Rig) (Work, error) { return rig.Roles("stack", resources, 1) }
	})
}

// sameCost holds a later run to the calls and table bytes of an earlier one.
func sameCost(name string, before, after Run) []Finding {
	searches := before.Count("dynamodb", "Scan", "Query") + after.Count("dynamodb", "Scan", "Query")
	return []Finding{{
		Work: name,
		Figure: fmt.Sprintf("%s and %s; %d and %d calls; %d and %d bytes of table; %d scans or queries", seconds(before.Took()), seconds(after.Took()),
			len(before.Calls), len(after.Calls), before.tableBytes(), after.tableBytes(), searches),
		Target: "the same calls and bytes; no scan",
		Met:    searches == 0 && len(after.Calls) <= len(before.Calls) && ratio(after.tableBytes(), before.tableBytes()) <= slack, Run: after,
	}}
}

func fullTable(lab Lab) ([]Finding, error) {
	const rolesInStack, policies = 5, 10
	rig, err := lab.Open()
	if err != nil {
		return nil, err
	}
	defer rig.Close()
	var runs [2]Run
	sizes, stored := [2]int{lab.size(500), lab.size(5000)}, 0
	for i, size := range sizes {
		for ; stored < size; stored += rolesInStack * policies {
			work, err := rig.Roles(fmt.Sprintf("other-%d", stored), rolesInStack, policies)
			if err == nil {
				_, err = rig.Attach(work)
			}
			if err != nil {
				return nil, err
			}
		}
		if runs[i], err = lab.medianOnOneRole(rig, fmt.Sprintf("one-%d", i), 1); err != nil {
			return nil, err
		}
	}
	return sameCost(fmt.Sprintf("One event, with %d and with %d attachments in the table", sizes[0], sizes[1]), runs[0], runs[1]), nil
}

// longHistory has one resource swap its role's policy every hour, day and night.
func longHistory(lab Lab) (findings []Finding, _ error) {
	const few, policies = 10, 7
	many := lab.size(1000)
	err := lab.fresh(onOneRole("history", policies), func(rig *Rig, all Work) error {
		var runs []Run
		for past := 0; past <= many; past++ {
			time.Sleep(time.Hour)
			work := all
			work.Resources = all.Resources[past%policies:][:1]
			if past == few || past == many {
				run, err := rig.Attach(work)
				if err != nil {
					return err
				}
				runs = append(runs, run)
			} else if result, err := rig.Deploy(work.Stack, work.template(), nil, stacksim.Options{}); err != nil {
				return err
			} else if !result.OK() {
				return fmt.Errorf("deploy %d is %s: %s", past+1, result.Status, result.Reason)
			}
		}
		findings = sameCost(fmt.Sprintf("One update and its cleanup, after %d and after %d hourly deploys", few, many), runs[0], runs[1])
		return nil
	})
	return findings, err
}
