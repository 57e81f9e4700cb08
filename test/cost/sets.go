package cost

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

func setsWork(sets, policies int, oneEach bool) maker {
	return func(rig *Rig) (Work, error) {
		work, err := rig.PermissionSets("sets", sets, policies)
		if oneEach {
			work = work.OneEach()
		}
		return work, err
	}
}

func burst(lab Lab) ([]Finding, error) {
	var ours, theirs [2]Run
	makeWork := setsWork(1, 20, true)
	err := lab.fresh(makeWork, func(rig *Rig, work Work) (err error) {
		if ours[0], err = rig.Attach(work); err == nil {
			ours[1], err = rig.Detach(work)
		}
		return err
	})
	if err == nil && lab.Terraform != nil {
		err = lab.fresh(makeWork, func(rig *Rig, work Work) (err error) {
			if theirs[0], err = lab.Terraform(rig, work, true); err == nil {
				theirs[1], err = lab.Terraform(rig, work, false)
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for i, name := range []string{"20 resources attach to one permission set", "20 resources detach from it"} {
		run := ours[i]
		findings = append(findings, Finding{
			Work: name, Figure: fmt.Sprintf("%s; provisionings: %d", seconds(run.Took()), run.provisionings()),
			Target: "at most 2 provisionings", Met: run.provisionings() <= 2, Run: run,
		})
		if lab.Terraform != nil {
			times := theirs[i].Took().Seconds() / run.Took().Seconds()
			findings = append(findings, Finding{
				Work:   "The same, by Terraform",
				Figure: fmt.Sprintf("%s; provisionings: %d; %.1f times as long", seconds(theirs[i].Took()), theirs[i].provisionings(), times),
				Target: "at least 10 times as long", Met: times >= 10, Run: theirs[i],
			})
		}
	}
	findings[0].Attachments = 20
	rates := append(ours[0].waiterRates(), ours[1].waiterRates()...)
	if len(rates) == 0 {
		return nil, errors.New("no invocation was seen to wait for the lock")
	}
	return append(findings, Finding{
		Work: "The busiest waiter in those bursts", Figure: fmt.Sprintf("%.2f table requests a second", slices.Max(rates)),
		Target: "at most 5", Met: slices.Max(rates) <= 5, Run: ours[0],
	}), nil
}

func manySets(lab Lab) (findings []Finding, _ error) {
	const (
		sets, policies = 50, 5
		// Each set needs a list to learn what was there, its attaches, a list to
		// verify them, a provisioning, and one read of its status.
		needed = sets * (1 + policies + 1 + 1 + 1)
		floor  = needed * time.Second / callsPerSecond
	)
	for _, resources := range []int{sets, sets * policies} {
		if resources > sets && lab.Shrink >= 10 {
			break
		}
		run, err := lab.attach(setsWork(sets, policies, resources > sets))
		if err != nil {
			return nil, fmt.Errorf("%d resources: %w", resources, err)
		}
		times := run.Took().Seconds() / floor.Seconds()
		findings = append(findings, Finding{
			Work:   fmt.Sprintf("%d permission sets with %d policies each, as %d resources", sets, policies, resources),
			Figure: fmt.Sprintf("%s, %.2f times; provisionings: %d", seconds(run.Took()), times, run.provisionings()),
			Target: fmt.Sprintf("no failure; within 1.5 times %s (%d calls)", seconds(floor), needed), Met: times <= 1.5, Run: run,
		})
	}
	return findings, nil
}
