package main

import (
	"fmt"

	"github.com/policylatch/policylatch/test/cost"
)

const coldStarts = 21

func (b *bench) startUp(ours cost.Lab) ([]cost.Finding, error) {
	minimal, err := b.labFor("test/bench/minimal")
	if err != nil {
		return nil, err
	}
	// They take turns, so that other load on the machine falls on both alike.
	var runs [2][]cost.Run
	for range coldStarts {
		for i, lab := range []cost.Lab{ours, minimal} {
			run, err := coldStart(lab)
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], run)
		}
	}
	run, floor := cost.Median(runs[0], cost.Run.Took), cost.Median(runs[1], cost.Run.Took)
	return []cost.Finding{{
		Work:   "From process start to the first answer",
		Figure: fmt.Sprintf("%d ms; the minimal handler takes %d ms", run.Took().Milliseconds(), floor.Took().Milliseconds()),
		Run:    run,
	}}, nil
}

// coldStart attaches one policy in a new account, timed from just before the process starts.
func coldStart(lab cost.Lab) (cost.Run, error) {
	rig, err := lab.Open()
	if err != nil {
		return cost.Run{}, err
	}
	defer rig.Close()
	work, err := rig.Roles("cold", 1, 1)
	if err != nil {
		return cost.Run{}, err
	}
	run, err := rig.Attach(work)
	if err == nil {
		run.Began = run.Invocations[0].Start
	}
	return run, err
}
