package cost

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// operationFloor is the least time for each operation: one takes 3 s, and 15 may be outstanding.
const operationFloor = 3 * time.Second / 15

// Rule gives each of its sets to each of its groups in the accounts of a unit. All are given by name.
type Rule struct {
	Sets, Groups []string
	Unit         string
}

// Assignments is what the work's rules come to in the organisation as it is now, without repeats.
func (r *Rig) Assignments(work Work) (all []awssim.Assignment) {
	seen := map[awssim.Assignment]bool{}
	for _, rule := range work.Rules {
		accounts := r.Cloud.Org.Accounts(rule.Unit)
		for _, name := range rule.Sets {
			set, _ := r.Cloud.SSO.Get(name)
			for _, group := range rule.Groups {
				id := r.Cloud.Directory.ID(awssim.Group, group)
				for _, account := range accounts {
					if a := (awssim.Assignment{Set: set.ARN, Account: account.ID, Kind: awssim.Group, Principal: id}); !seen[a] {
						seen[a], all = true, append(all, a)
					}
				}
			}
		}
	}
	return all
}

func numbered(prefix string, from, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, from+i))
	}
	return names
}

// rulesIn makes an organisation whose accounts are spread evenly over the units, and the sets and groups of the rules.
func rulesIn(accounts int, units []string, rules ...Rule) maker {
	return func(rig *Rig) (Work, error) {
		for i := range accounts {
			rig.Cloud.Org.AddAccount(fmt.Sprint("account-", i), units[i%len(units)])
		}
		made := map[string]bool{}
		for _, rule := range rules {
			for _, name := range slices.Concat(rule.Sets, rule.Groups) {
				if made[name] {
					continue
				}
				if made[name] = true; slices.Contains(rule.Groups, name) {
					rig.Cloud.Directory.AddGroup(name)
				} else if _, err := rig.Cloud.SSO.CreatePermissionSet(name); err != nil {
					return Work{}, err
				}
			}
		}
		return Work{Stack: "access", Rules: rules}, nil
	}
}

// threeGroupsIn is one rule, over units of 50 accounts.
func threeGroupsIn(accounts int) maker {
	return rulesIn(accounts, numbered("Root/Work/Team", 0, (accounts+49)/50), Rule{[]string{"Set"}, numbered("group", 0, 3), "Root/Work"})
}

func (r Run) operations() (n int) {
	for _, call := range r.Calls {
		if strings.HasSuffix(call.Operation, "AccountAssignment") && call.Outcome == "ok" {
			n++
		}
	}
	return n
}

func (r Run) throttled() (n int) {
	for _, call := range r.Calls {
		if strings.HasPrefix(call.Outcome, "Throttling") || strings.HasPrefix(call.Outcome, "TooManyRequests") {
			n++
		}
	}
	return n
}

// overFloor compares a run's time with the least that so many operations can take.
func (r Run) overFloor(operations int) float64 {
	return ratio(r.Took(), time.Duration(operations)*operationFloor)
}

func oneSmallRule(lab Lab) ([]Finding, error) {
	run, err := lab.attach(threeGroupsIn(40))
	findings := []Finding{{Work: "120 assignments: 3 groups in 40 accounts", Figure: seconds(run.Took()), Run: run}}
	if err != nil || lab.Terraform == nil {
		return findings, err
	}
	var theirs Run
	err = lab.fresh(threeGroupsIn(40), func(rig *Rig, work Work) (err error) {
		theirs, err = lab.Terraform(rig, work, true)
		return err
	})
	times := ratio(theirs.Took(), run.Took())
	return append(findings, Finding{
		Work: "The same, by Terraform", Figure: fmt.Sprintf("%s; %.1f times as long", seconds(theirs.Took()), times),
		Target: "at least 3 times as long", Met: times >= 3, Run: theirs,
	}), err
}

// ruleMemory needs a process, and so real time. Its operations end at once, or it would take 20 minutes.
func ruleMemory(lab Lab) ([]Finding, error) {
	if lab.NewHost == nil {
		return nil, nil
	}
	run, err := lab.attach(func(rig *Rig) (Work, error) {
		rig.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AssignmentTime, b.SSORateLimit = time.Millisecond, false })
		return threeGroupsIn(1850)(rig)
	})
	return []Finding{{
		Work: "Memory for 3 groups in 1850 accounts", Figure: Megabytes(run.PeakMemory), Target: "under 64 MB", Met: run.PeakMemory < 64e6, Run: run,
	}}, err
}

// companyRules are 63 rules on 35 sets. In twelve units of 10 accounts they come to 2,400 assignments,
// of which 180 are declared twice.
func companyRules() (rules []Rule) {
	one := func(prefix string, i int) []string { return numbered(prefix, i, 1) }
	for i := range 6 {
		rules = append(rules, Rule{one("Set", i), one("group", i), "Root/Work"})
	}
	for i := range 21 {
		rules = append(rules, Rule{one("Set", 6+i), one("group", 6+i), fmt.Sprint("Root/Work/Stage", i%3)})
	}
	for i := range 18 {
		team := fmt.Sprintf("Root/Work/Stage%d/Team%d", i%3, i%4)
		rules = append(rules, Rule{numbered("Set", 27+2*(i%4), 2), numbered("team", 2*i, 2), team}, Rule{one("Set", i%6), one("group", i%6), fmt.Sprintf("Root/Work/Stage%d/Team%d", i%3, i/6)})
	}
	rules[0].Groups = append(rules[0].Groups, "auditors")
	return rules
}

func companyUnits() (units []string) {
	for stage := range 3 {
		units = append(units, numbered(fmt.Sprintf("Root/Work/Stage%d/Team", stage), 0, 4)...)
	}
	return units
}

func overlappingRules(lab Lab) ([]Finding, error) {
	lab.Concurrency = 10
	var (
		run   Run
		count int
	)
	rules := companyRules()
	err := lab.fresh(rulesIn(120, companyUnits(), rules...), func(rig *Rig, work Work) (err error) {
		count = len(rig.Assignments(work))
		run, err = rig.Attach(work)
		return err
	})
	times, throttled := run.overFloor(count), float64(run.throttled())/float64(count)
	return []Finding{{
		Work:   fmt.Sprintf("%d overlapping rules: %d assignments of 35 sets in 120 accounts, at a concurrency of 10", len(rules), count),
		Figure: fmt.Sprintf("%s, %.2f times the floor; %.2f throttled calls for each", minutes(run.Took()), times, throttled),
		Target: "within 1.3 times; at most 1", Met: times <= 1.3 && throttled <= 1, Run: run,
	}}, err
}

// largeRule also makes a pass with nothing to do, and then adds a group.
func largeRule(lab Lab) ([]Finding, error) {
	accounts := lab.size(1850)
	small, err := lab.attach(threeGroupsIn(accounts / 10))
	if err != nil {
		return nil, err
	}
	var large, idle, updated Run
	err = lab.fresh(threeGroupsIn(accounts), func(rig *Rig, work Work) (err error) {
		if large, err = rig.Attach(work); err != nil {
			return err
		}
		if idle, err = rig.Measure(work, true, rig.Reconcile); err != nil {
			return err
		}
		rig.Cloud.Directory.AddGroup("more")
		work.Rules = []Rule{{work.Rules[0].Sets, append(slices.Clone(work.Rules[0].Groups), "more"), work.Rules[0].Unit}}
		updated, err = rig.Attach(work)
		return err
	})
	if err != nil {
		return nil, err
	}
	times := large.overFloor(3 * accounts)
	growth := max(ratio(large.Took(), small.Took()), float64(len(large.Calls))/float64(len(small.Calls)), float64(large.tableBytes())/float64(small.tableBytes()))
	// The busiest list is that of accounts by parent: 20 to a page and 5 a second, with a page for each of the two upper units.
	units := (accounts + 49) / 50
	floor := time.Duration(units*((accounts/units+19)/20)+2) * time.Second / 5
	return []Finding{{
		Work: fmt.Sprintf("One rule: 3 groups in %d and in %d accounts", accounts/10, accounts),
		Figure: fmt.Sprintf("%s and %s, %.2f times the floor; %d and %d calls; %s and %s of table", minutes(small.Took()), minutes(large.Took()), times,
			len(small.Calls), len(large.Calls), Megabytes(small.tableBytes()), Megabytes(large.tableBytes())),
		Target: "within 1.3 times; each grows no faster than the work", Met: times <= 1.3 && growth <= 11, Run: large,
	}, {
		Work: "One more group on that rule", Figure: fmt.Sprintf("%d operations in %s", updated.operations(), minutes(updated.Took())),
		Target: "only that group's", Met: updated.operations() == accounts, Run: updated,
	}, {
		Work: fmt.Sprintf("A pass with nothing to do, at %d accounts", accounts),
		Figure: fmt.Sprintf("%s, %.2f times the %s that Organizations allows; %d Identity Center calls; %d scans; %s",
			seconds(idle.Took()), ratio(idle.Took(), floor), seconds(floor), idle.Count("sso"), idle.Count("dynamodb", "Scan"), monthly(idle)),
		Target: "within 1.5 times; none; none", Met: ratio(idle.Took(), floor) <= 1.5 && idle.Count("sso")+idle.Count("dynamodb", "Scan") == 0, Run: idle,
	}}, nil
}

// newAccount times the whole pass, which ends when the account has its access.
func newAccount(lab Lab) ([]Finding, error) {
	var rules []Rule
	for i := range 15 {
		rules = append(rules, Rule{numbered("Set", i%10, 1), numbered("group", i, 1), "Root/Work/Stage0/Team0"})
	}
	var run Run
	err := lab.fresh(rulesIn(120, companyUnits(), rules...), func(rig *Rig, work Work) (err error) {
		if _, err = rig.Attach(work); err == nil {
			rig.Cloud.Org.AddAccount("new", rules[0].Unit)
			run, err = rig.Measure(work, true, rig.Reconcile)
		}
		return err
	})
	return []Finding{{
		Work: "A new account, under 15 rules", Figure: fmt.Sprintf("the pass takes %s, for %d operations", seconds(run.Took()), run.operations()),
		Target: "within a minute", Met: run.Took() <= time.Minute, Run: run,
	}}, err
}

func policyDuringAssignments(lab Lab) ([]Finding, error) {
	// A batch of 30 s, its last operations, a waiter's longest pause, and the change itself.
	const limit = time.Minute
	var assigning, changing Run
	err := lab.fresh(threeGroupsIn(max(lab.size(667), 250)), func(rig *Rig, work Work) error {
		set, _ := rig.Cloud.SSO.Get("Set")
		policy := Work{Stack: "policy", Kind: awssim.PermissionSetKind, Resources: []Resource{{Targets: []string{set.ARN}, Policies: []string{"arn:aws:iam::aws:policy/" + awsPolicies[0]}}}}
		var (
			deploy    sync.WaitGroup
			deployErr error
		)
		deploy.Go(func() { assigning, deployErr = rig.Attach(work) })
		time.Sleep(15 * time.Second)
		changing.Began = time.Now()
		result, err := rig.Deploy(policy.Stack, policy.template(), nil, stacksim.Options{})
		changing.Ended = time.Now()
		if deploy.Wait(); err == nil && !result.OK() {
			err = errors.New(result.Reason)
		}
		return cmp.Or(err, deployErr)
	})
	return []Finding{{
		Work:   fmt.Sprintf("A policy's change on a set, during its %d assignments", assigning.operations()),
		Figure: fmt.Sprintf("%s, of the %s that those take", seconds(changing.Took()), seconds(assigning.Took())),
		Target: "one batch: under a minute", Met: changing.Took() <= limit, Run: assigning,
	}}, err
}

// repairPasses also has roles in the table that have not opted in, and must cost nothing.
func repairPasses(lab Lab) (findings []Finding, err error) {
	for _, roles := range []int{lab.size(100), lab.size(1000)} {
		err = cmp.Or(err, lab.fresh(inLargeOrganisation(onePolicyTo(roles)), func(rig *Rig, work Work) error {
			others, err := rig.Roles("others", roles/5, 1)
			if err == nil {
				_, err = rig.Attach(others)
			}
			if work.AutoRepair = true; err == nil {
				_, err = rig.Attach(work)
			}
			if err != nil {
				return err
			}
			run, err := rig.Measure(work, true, rig.Reconcile)
			rate := float64(run.Count("iam", "GetRole")-1) / run.Took().Seconds()
			findings = append(findings, Finding{
				Work: fmt.Sprintf("A pass over %d roles with AutoRepair", roles),
				Figure: fmt.Sprintf("%s; %d IAM calls, %.1f a second of each kind; %d table requests; %s",
					seconds(run.Took()), run.Count("iam"), rate, run.Count("dynamodb"), monthly(run)),
				Target: "2 calls for each; at most 5 a second", Met: run.Count("iam") == 2*roles && rate <= 5, Run: run,
			})
			return err
		}))
	}
	return findings, err
}
