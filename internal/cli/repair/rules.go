package repair

import (
	"cmp"
	"slices"

	"github.com/policylatch/policylatch/internal/cli/change"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

// planMendings makes an action of each mending of a rule, in the order of their stages.
func planMendings(p *change.Plan, findings []drift.Finding) []*change.Action {
	var (
		mendings []*drift.Mending
		actions  = map[*drift.Mending]*change.Action{}
		// removals counts, for each exclusive rule, what it would delete on all its sets.
		removals = map[string]int{}
	)
	for _, f := range findings {
		m := f.Mending
		if m == nil {
			continue
		}
		if actions[m] == nil {
			mendings = append(mendings, m)
			actions[m] = &change.Action{Target: f.Target, What: "repair", Claim: f.Claim, Owner: f.Owner, Result: change.Planned}
		}
		if !slices.Contains(actions[m].Accounts, f.Account) {
			actions[m].Accounts = append(actions[m].Accounts, f.Account)
		}
		if f.Kind == drift.Extra {
			removals[f.Claim]++
		}
	}
	slices.SortStableFunc(mendings, func(a, b *drift.Mending) int {
		return cmp.Or(cmp.Compare(actions[a].Target.Key(), actions[b].Target.Key()), cmp.Compare(a.Stage, b.Stage))
	})
	var ordered []*change.Action
	for _, m := range mendings {
		a := actions[m]
		ordered = append(ordered, a)
		refused := slices.IndexFunc(findings, func(f drift.Finding) bool {
			return f.Kind == drift.NotAllowed && f.Claim == a.Claim && f.Target == a.Target
		})
		switch most := m.Request.Spec.MaxRemovals; {
		case m.Stage == drift.Granting && refused >= 0:
			a.Skip("Nothing is assigned for a rule that the allow-lists do not cover.")
		case m.Stage == drift.Excluding && removals[a.Claim] > most:
			a.Skip("%s would be deleted, and MaxRemovals is %d.", terminal.Count(removals[a.Claim], "assignment"), most)
		case m.Stage != drift.Granting && slices.ContainsFunc(ordered, func(earlier *change.Action) bool { return earlier != a && skippedIn(earlier, a) }):
			a.Skip("Nothing is deleted in an account where another rule is yet to be served.")
		default:
			p.Assign(a, *m.Request, m.Changes)
		}
	}
	return ordered
}

// skippedIn reports whether the earlier action was skipped, and is for one of the later one's accounts.
// The later one was rehearsed as if it had been done.
func skippedIn(earlier, later *change.Action) bool {
	return earlier.Result == change.Skipped && earlier.Target == later.Target &&
		slices.ContainsFunc(earlier.Accounts, func(account string) bool { return slices.Contains(later.Accounts, account) })
}
