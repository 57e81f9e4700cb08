package cost

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// onOneRole is one resource for each of a role's policies.
func onOneRole(stack string, policies int) maker {
	return func(rig *Rig) (Work, error) {
		work, err := rig.Roles(stack, 1, policies)
		return work.OneEach(), err
	}
}

// medianOnOneRole repeats the work on new roles, so that most runs find warm processes.
func (l Lab) medianOnOneRole(rig *Rig, stack string, policies int) (Run, error) {
	var runs []Run
	for i := range max(l.Repeats, 1) {
		work, err := onOneRole(fmt.Sprintf("%s-%d", stack, i), policies)(rig)
		if err != nil {
			return Run{}, err
		}
		run, err := rig.Attach(work)
		if err != nil {
			return Run{}, err
		}
		runs = append(runs, run)
	}
	return Median(runs, Run.Took), nil
}

func oneRole(lab Lab) ([]Finding, error) {
	rig, err := lab.Open()
	if err != nil {
		return nil, err
	}
	defer rig.Close()
	one, err := lab.medianOnOneRole(rig, "one", 1)
	if err != nil {
		return nil, err
	}
	ten, err := lab.medianOnOneRole(rig, "ten", 10)
	if err != nil {
		return nil, err
	}
	iam, table := one.Count("iam"), one.Count("dynamodb")
	findings, err := lab.compared([]Finding{{
		Work:   "One attachment to a role",
		Figure: fmt.Sprintf("%s; %d IAM calls and %d table requests; %d round trips with the answer", seconds(one.Took()), iam, table, one.RoundTrips()),
		Target: "at most 4 and 6, independent ones together", Met: iam <= 4 && table <= 6 && one.RoundTrips() < len(one.Calls), Run: one, Attachments: 1,
	}}, "The same", onOneRole("one", 1))
	if err != nil {
		return nil, err
	}
	times := ten.Took().Seconds() / one.Took().Seconds()
	return lab.compared(append(findings, Finding{
		Work: "10 resources on one role", Figure: fmt.Sprintf("%s, %.2f times one", seconds(ten.Took()), times),
		Target: "within 3 times one", Met: times <= 3, Run: ten,
	}), "The same", onOneRole("ten", 10))
}

// handOff sends a stream of events to one role. In a burst one round serves
// nearly all, and the lock seldom changes hands.
func handOff(lab Lab) ([]Finding, error) {
	const (
		events, stream = 100, 20 * time.Second
		starved        = 2 * time.Second
	)
	run, err := lab.attach(func(rig *Rig) (Work, error) {
		work, err := onOneRole("stream", events)(rig)
		random := rand.New(rand.NewPCG(lab.Seed, 0))
		for i := range work.Resources {
			work.Resources[i].Delay = time.Duration(random.Int64N(int64(stream)))
		}
		return work, err
	})
	if err != nil {
		return nil, err
	}
	gaps := run.handOffs()
	if len(gaps) == 0 {
		return nil, errors.New("the lock was never seen to pass to a waiter")
	}
	median := Median(gaps, time.Duration.Abs)
	return []Finding{{
		Work:   fmt.Sprintf("Lock hand-off, with %d events to one role over %s", events, stream),
		Figure: fmt.Sprintf("median %s of %d; slowest event %s", seconds(median), len(gaps), seconds(run.SlowestEvent)),
		Target: fmt.Sprintf("under 150 ms; no event over %s", starved), Met: median < 150*time.Millisecond && run.SlowestEvent <= starved, Run: run,
	}}, nil
}
