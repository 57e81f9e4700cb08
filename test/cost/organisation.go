package cost

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// slowProvisioning is how long a provisioning takes over hundreds of accounts.
const slowProvisioning = 5 * time.Minute

// inLargeOrganisation does some work where provisionings are slow and IAM throttles.
func inLargeOrganisation(makeWork maker) maker {
	return func(rig *Rig) (Work, error) {
		rig.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ProvisionTime, b.IAMRateLimit = slowProvisioning, true })
		return makeWork(rig)
	}
}

func minutes(d time.Duration) string { return fmt.Sprintf("%.1f minutes", d.Minutes()) }

func manySlowSets(lab Lab) ([]Finding, error) {
	const policies, limit = 5, 20 * time.Minute
	sets := lab.size(40)
	lab.Concurrency = 10
	run, err := lab.attach(inLargeOrganisation(setsWork(sets, policies, true)))
	if err != nil {
		return nil, err
	}
	most := slices.Max(slices.Collect(maps.Values(run.provisioningsBySet())))
	return []Finding{{
		Work:   fmt.Sprintf("%d resources on %d permission sets, at a concurrency of 10", sets*policies, sets),
		Figure: fmt.Sprintf("%s; provisionings of one set: %d at most", minutes(run.Took()), most),
		Target: "all succeed within 20 minutes; at most 3", Met: run.Took() <= limit && most <= 3, Run: run,
	}}, nil
}

// threeAtOnce is manySlowSets under each reading of AWS's limit of three provisionings. If it counts those that
// have not ended, 40 sets need 14 turns, which is longer than CloudFormation waits. So that figure is for 8 sets.
func threeAtOnce(lab Lab) (findings []Finding, err error) {
	const policies = 5
	lab.Concurrency = 10
	for _, c := range []struct {
		limit awssim.ProvisioningLimit
		what  string
		sets  int
	}{{awssim.ThreeCalls, "calls", lab.size(40)}, {awssim.ThreeUnfinished, "unfinished provisionings", 8}} {
		run, err := lab.attach(inLargeOrganisation(func(rig *Rig) (Work, error) {
			rig.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ProvisioningLimit = c.limit })
			return setsWork(c.sets, policies, true)(rig)
		}))
		if err != nil {
			return nil, err
		}
		most := slices.Max(slices.Collect(maps.Values(run.provisioningsBySet())))
		findings = append(findings, Finding{
			Work:   fmt.Sprintf("%d resources on %d permission sets, with three %s at once", c.sets*policies, c.sets, c.what),
			Figure: fmt.Sprintf("%s; provisionings of one set: %d at most", minutes(run.Took()), most), Run: run,
		})
	}
	return findings, nil
}

func billedWaiting(lab Lab) ([]Finding, error) {
	const resources = 20
	run, err := lab.attach(inLargeOrganisation(setsWork(1, resources, true)))
	limit := resources * slowProvisioning / 10
	return []Finding{{
		Work:   fmt.Sprintf("Lambda time for %d resources on one permission set", resources),
		Figure: fmt.Sprintf("%s in %d invocations; all are answered in %s", seconds(run.Billed()), len(run.Invocations), minutes(run.Took())),
		Target: fmt.Sprintf("a tenth of a provisioning for each: %s", seconds(limit)), Met: run.Billed() <= limit, Run: run,
	}}, err
}

// oneBadReference deploys six stacks at once. The last names a customer managed policy that no account has.
func oneBadReference(lab Lab) ([]Finding, error) {
	const stacks, missing = 6, "Missing"
	var run Run
	var results [stacks]stacksim.Result
	err := lab.fresh(inLargeOrganisation(setsWork(1, stacks-1, true)), func(rig *Rig, good Work) (err error) {
		all := append(slices.Clone(good.Resources), Resource{Targets: good.Resources[0].Targets, Policies: []string{rig.policyARN(missing)}})
		run, err = rig.Measure(good, true, func() error {
			var deploys sync.WaitGroup
			var refusals [stacks]error
			for i := range all {
				work := Work{Stack: fmt.Sprint("stack-", i), Kind: good.Kind, Resources: all[i : i+1]}
				deploys.Go(func() { results[i], refusals[i] = rig.Deploy(work.Stack, work.template(), nil, stacksim.Options{}) })
			}
			deploys.Wait()
			return errors.Join(refusals[:]...)
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	var lastEvent time.Time
	for i, result := range results {
		blamed := result.Status == "ROLLBACK_COMPLETE" && strings.Contains(result.Reason, "Not supported policy") && strings.Contains(result.Reason, missing)
		if bad := i == stacks-1; bad && !blamed || !bad && !result.OK() {
			return nil, fmt.Errorf("stack %d is %s: %s", i, result.Status, result.Reason)
		}
		lastEvent = slices.MaxFunc([]time.Time{lastEvent, result.Events[len(result.Events)-1].Time}, time.Time.Compare)
	}
	run.Ended = lastEvent
	return []Finding{{
		Work:   "Six stacks on one permission set, one with a missing reference",
		Figure: fmt.Sprintf("%s; provisionings: %d; five succeed, and the sixth gets AWS's reason", minutes(run.Took()), run.provisionings()),
		Target: "at most 3 provisionings", Met: run.provisionings() <= 3, Run: run,
	}}, nil
}

func (r *Rig) policyARN(name string) string {
	return "arn:aws:iam::" + r.Cloud.Account + ":policy/" + name
}

// oneMoreRole ends with as many roles as one resource may have.
func oneMoreRole(lab Lab) ([]Finding, error) {
	roles := lab.size(1000)
	var created, updated Run
	err := lab.fresh(inLargeOrganisation(onePolicyTo(roles)), func(rig *Rig, all Work) (err error) {
		fewer := all
		fewer.Resources = []Resource{{Targets: all.Resources[0].Targets[1:], Policies: all.Resources[0].Policies}}
		if created, err = rig.Attach(fewer); err == nil {
			time.Sleep(time.Hour)
			updated, err = rig.Attach(all)
		}
		return err
	})
	writes, _ := updated.iamWrites()
	share := ratio(updated.Took(), created.Took())
	return []Finding{{
		Work:   fmt.Sprintf("One role is added to a policy on %d", roles-1),
		Figure: fmt.Sprintf("IAM writes: %d; %s, %.2f of the %s that creating it took", writes, seconds(updated.Took()), share, seconds(created.Took())),
		Target: "1 write; a quarter of the time", Met: writes == 1 && share <= 0.25, Run: updated,
	}}, err
}

func throttledStack(lab Lab) ([]Finding, error) {
	resources := lab.size(499)
	run, err := lab.attach(inLargeOrganisation(func(rig *Rig) (Work, error) { return rig.Roles("stack", resources, 1) }))
	writes, throttled := run.iamWrites()
	floor := time.Duration(resources) * time.Second / awssim.IAMWriteRate
	each, times := ratio(throttled, writes), ratio(run.Took(), floor)
	target, inTime := "at most 10", true
	// In a shrunk run the last event's one long backoff outweighs the rest, so only the count is held.
	if lab.Shrink <= 1 {
		target, inTime = target+"; within 1.3 times "+seconds(floor), times <= 1.3
	}
	return []Finding{{
		Work:   fmt.Sprintf("%d resources at once, each on its own role", resources),
		Figure: fmt.Sprintf("%.1f throttled calls for each write; %s, %.2f times", each, seconds(run.Took()), times),
		Target: target, Met: each <= 10 && inTime, Run: run,
	}}, err
}

// iamWrites counts the writes that IAM took, and the calls of any kind that it throttled.
func (r Run) iamWrites() (writes, throttled int) {
	for _, call := range r.Calls {
		switch {
		case call.Service != "iam":
		case call.Outcome == "Throttling":
			throttled++
		case !strings.HasPrefix(call.Operation, "Get") && !strings.HasPrefix(call.Operation, "List"):
			writes++
		}
	}
	return writes, throttled
}

func (r Run) provisioningsBySet() map[string]int {
	counts := map[string]int{}
	for _, call := range r.Calls {
		if call.Operation == "ProvisionPermissionSet" && call.Outcome == "ok" {
			counts[call.Resource]++
		}
	}
	return counts
}
