package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// accountsInCheck is how many of a set's accounts are listed, and repaired, together.
const accountsInCheck = 25

// accountChecks covers the accounts of the set's rules with AutoRepair. Each is listed once, for all of them.
func (w *watched) accountChecks(ctx context.Context) (checks []check, err error) {
	rules := slices.DeleteFunc(slices.Clone(w.claims), func(c claim) bool { return c.Spec.Rule == nil })
	if len(rules) == 0 {
		return nil, nil
	}
	set, err := w.Rules.Read(ctx, w.target)
	if err != nil {
		return nil, err
	}
	accounts := slices.DeleteFunc(slices.Sorted(maps.Keys(set.Accounts)), func(id string) bool {
		return !slices.ContainsFunc(rules, func(c claim) bool { return set.Accounts[id].Cover(c.ID) != nil })
	})
	for some := range slices.Chunk(accounts, accountsInCheck) {
		checks = append(checks, check{w.target.Key() + "#" + some[0], func(ctx context.Context) (time.Time, error) {
			return w.checkAccounts(ctx, set, rules, some)
		}})
	}
	return checks, nil
}

// checkAccounts goes by the set as it was when the sweep began. A repair reads it again, under its lock.
func (w *watched) checkAccounts(ctx context.Context, set *assign.Set, rules []claim, accounts []string) (again time.Time, err error) {
	losses := map[string][]loss{}
	for _, id := range accounts {
		asked := time.Now()
		listed, listErr := w.Assignments.List(ctx, w.target, id)
		if listErr != nil {
			// The account may have left the organisation, and then has nothing to repair.
			if account, _ := w.Organization.Account(ctx, id); account != nil || ctx.Err() != nil {
				err = errors.Join(err, listErr)
			}
			continue
		}
		account := set.Accounts[id]
		for _, a := range account.Assignments {
			wanting := set.Wanting(account, a.Assignee)
			i := slices.IndexFunc(rules, func(c claim) bool { return slices.Contains(wanting, set.Rules[c.ID]) })
			switch believed := a.Confirmed.Add(timing.Staleness); {
			case i < 0 || a.Assignee.In(listed):
			case asked.Before(believed):
				again = believed
			default:
				entry := ledger.HistoryEntry{Assignee: a.Assignee, Account: id, Owner: rules[i].owner}
				losses[rules[i].ID] = append(losses[rules[i].ID], loss{thingOf(id, a.Assignee), entry})
			}
		}
	}
	for _, c := range rules {
		wanted, failure := w.worthRepairing(ctx, c, losses[c.ID])
		err = errors.Join(err, failure, w.repairRule(ctx, c, wanted))
	}
	return again, err
}

func thingOf(account string, assignee attach.Assignee) string { return account + ":" + assignee.Key() }

// repairRule applies the rule again, as "policylatch repair" does, but only to what it has lost.
func (w *watched) repairRule(ctx context.Context, c claim, losses []loss) error {
	if len(losses) == 0 {
		return nil
	}
	// The tree is newer than any that follow has acted on in this pass, and is shared by the sweep's repairs.
	tree, err := w.Resolver(w.began).Tree(ctx, w.sweepBegan)
	if err != nil {
		return err
	}
	// An account that has left the rule gets nothing. To take the rest from it is the work of follow.
	if losses = slices.DeleteFunc(losses, func(l loss) bool { return !tree.Covers(c.Spec.Rule.Scope, l.entry.Account) }); len(losses) == 0 {
		return nil
	}
	request := &assign.Request{
		Op: assign.Repair, Claim: c.ID, Owner: c.owner, Spec: c.Spec, Tree: tree, Since: time.Now(), NoRemovals: true, Operator: Operator,
		Only: func(_ attach.Target, account string) bool {
			return slices.ContainsFunc(losses, func(l loss) bool { return l.entry.Account == account })
		},
		Spares: func(account string, assignee attach.Assignee) bool {
			return !slices.ContainsFunc(losses, func(l loss) bool { return l.thing == thingOf(account, assignee) })
		},
	}
	request.Spec.Targets = []attach.Target{w.target}
	report, err := w.assigner.Submit(ctx, request)
	if err == nil && report.Failure == "" && report.Changes == 0 {
		return nil
	}
	return w.tried(ctx, c, losses, report.Failure, err)
}
