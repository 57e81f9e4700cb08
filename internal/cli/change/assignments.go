package change

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/engine/assigner"
)

// Assignment is one create or delete of an account assignment.
type Assignment struct {
	Action      assign.Action   `json:"action"`
	Assignee    attach.Assignee `json:"principal"`
	Account     string          `json:"account"`
	AccountName string          `json:"accountName,omitempty"`
}

// Assign makes the action submit a rule's request, which was rehearsed to make these
// changes and is approved for no other. It deletes nothing without a complete view.
func (p *Plan) Assign(a *Action, request assign.Request, changes []assigner.Change) {
	approved := map[string]bool{}
	key := func(c assigner.Change) string { return string(c.Action) + c.Account + c.Assignee.Key() }
	for _, c := range changes {
		if c.Action == assign.Delete && !p.view.Complete() {
			a.Skip(heldBack)
			return
		}
		shown := Assignment{Action: c.Action, Assignee: c.Assignee, Account: c.Account}
		if request.Tree != nil {
			shown.AccountName = request.Tree.Accounts[c.Account].Name
		}
		a.Assignments, approved[key(c)] = append(a.Assignments, shown), true
	}
	if a.Accounts != nil {
		request.Only = func(_ attach.Target, account string) bool { return slices.Contains(a.Accounts, account) }
	}
	a.Run = func(ctx context.Context) (string, error) {
		// The question may have waited long enough for an account to come back.
		for i := 0; request.Op == assign.Revoke && i < len(a.Accounts); i++ {
			if err := p.s.Provider.Organization.Locate(ctx, request.Tree, a.Accounts[i]); err != nil {
				return "", err
			}
		}
		return p.submitRule(ctx, a, request, func(c assigner.Change) bool { return approved[key(c)] })
	}
}

// RecordRule submits a rule's request, which is approved for no change in AWS.
func (p *Plan) RecordRule(ctx context.Context, a *Action, request assign.Request) (failure string, err error) {
	return p.submitRule(ctx, a, request, func(assigner.Change) bool { return false })
}

func (p *Plan) submitRule(ctx context.Context, a *Action, request assign.Request, approved func(assigner.Change) bool) (failure string, err error) {
	request.Since, request.Operator, request.Spec.Targets = time.Now(), p.operator, []attach.Target{a.Target}
	engine := assigner.New(p.s.Provider, p.rounds())
	engine.Approved = approved
	report, err := engine.Submit(session.InRound(ctx), &request)
	if report.Skipped {
		return "The rule has changed since the plan was made, so it was left alone. Run the command again.", err
	}
	// A deploy would pass over what AWS will not delete, but the operator asked for just that.
	return strings.TrimSpace(report.Failure + " " + strings.Join(assign.Report{Stayed: report.Stayed}.Notes(), " ")), err
}

// writeAssignments gives each group or user a line for each action.
func (a *Action) writeAssignments(page *terminal.Page) {
	accounts := map[[2]string][]string{}
	for _, c := range a.Assignments {
		line := [2]string{string(c.Action), c.Assignee.String()}
		accounts[line] = append(accounts[line], cmp.Or(c.AccountName, c.Account))
	}
	for _, line := range slices.SortedFunc(maps.Keys(accounts), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		// Consent is asked for, so every account is named.
		if where := line[1] + " in " + strings.Join(slices.Sorted(slices.Values(accounts[line])), ", "); line[0] == string(assign.Create) {
			page.Row(terminal.Green, ledger.ActionAssign, page.Owner(a.Owner), where)
		} else {
			page.Row(terminal.Red, ledger.ActionUnassign, page.Owner(a.Owner), where)
		}
	}
	if len(a.Assignments) == 0 && a.Result != Skipped && len(a.Accounts) > 0 {
		page.Row(terminal.Green, "follow", page.Owner(a.Owner), terminal.Some(a.Accounts, "account")+", where no assignment changes")
	}
}
