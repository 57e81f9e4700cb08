// Package status shows each policy on a target, and who claims it.
package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/holdings"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/store/agenda"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

type targetStatus struct {
	Target attach.Target `json:"target"`
	// Name is a permission set's.
	Name     string            `json:"name,omitempty"`
	Exists   bool              `json:"exists"`
	Policies []holdings.Policy `json:"policies"`
	// Inline names the inline policies.
	Inline []string `json:"inline,omitempty"`
	// Exclusive and ForceDetach are the claims that act on other policies than their own.
	Exclusive   []holdings.Claim `json:"exclusive,omitempty"`
	ForceDetach []holdings.Claim `json:"forceDetach,omitempty"`
	// Rules are a permission set's rules of assignments.
	Rules []ruleStatus `json:"rules,omitempty"`
	// Refused are the claims that should have gone, and that AWS would not let go.
	Refused []holdings.Claim `json:"refused,omitempty"`
	Owed    bool             `json:"provisioningOwed,omitempty"`
	Lock    *lockStatus      `json:"lock"`
	Hold    *agenda.Hold     `json:"hold,omitempty"`
	// GivenUp says that AutoRepair has stopped putting something back.
	GivenUp bool `json:"autoRepairGivenUp,omitempty"`
	// Pending counts the requests that are not yet settled.
	Pending    int           `json:"pending"`
	NotChecked coverage.Gaps `json:"notChecked,omitempty"`
}

type ruleStatus struct {
	ID string `json:"id"`
	attach.Owner
	Principals []attach.Assignee `json:"principals"`
	// Where is the scope as the template wrote it, and Accounts those that the rule covers now.
	Where     string       `json:"where"`
	Accounts  []string     `json:"accounts"`
	Exclusive bool         `json:"exclusive,omitempty"`
	Stage     assign.Stage `json:"stage"`
}

func rulesOf(set *assign.Set) (rules []ruleStatus) {
	if set == nil {
		return nil
	}
	for _, r := range drift.Rules(set) {
		rules = append(rules, ruleStatus{r.Claim, r.Owner, r.Assignees, r.Where, append([]string{}, set.CoveredBy(r.Claim)...), r.Exclusive != attach.Shared, r.Stage})
	}
	return rules
}

func (r ruleStatus) write(p *terminal.Page) {
	var names, notes []string
	for _, principal := range r.Principals {
		names = append(names, principal.String())
	}
	if r.Exclusive {
		notes = append(notes, "exclusive")
	}
	if r.Stage != assign.Applied {
		notes = append(notes, string(r.Stage))
	}
	p.Row(terminal.Green, "rule", fmt.Sprintf("%s in %s (%s)", strings.Join(names, ", "), r.Where, terminal.Count(len(r.Accounts), "account")), p.Owner(r.Owner), strings.Join(notes, ", "))
}

type lockStatus struct {
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
}

// Command is "policylatch status".
func Command() *cobra.Command {
	return &cobra.Command{
		Use:     "status [TARGET]",
		Short:   "Show each policy on a target, who claims it, and who holds the lock",
		Long:    "Show each policy on a target, who claims it, and who holds the lock.\nWith no TARGET, show every target that has a claim.",
		Example: "  policylatch status role/ecsTaskRole\n  policylatch status permission-set/Developers",
		Args:    command.Arguments(0, 1), ValidArgsFunction: session.CompleteTargets(1),
		RunE: session.Online(run),
	}
}

func run(ctx context.Context, s *session.Session, args []string) (session.Result, error) {
	statuses, gaps, err := read(ctx, s, args)
	if err != nil {
		return session.Result{}, err
	}
	for _, status := range statuses {
		gaps = append(gaps, status.NotChecked...)
	}
	return session.Result{JSON: map[string]any{"targets": statuses}, Gaps: gaps, Text: func(p *terminal.Page) {
		if len(statuses)+len(gaps) == 0 {
			p.Line("No target has a claim.")
		}
		for i, status := range statuses {
			if i > 0 {
				p.Line("")
			}
			status.write(p)
		}
	}}, nil
}

// read leaves out the targets that AWS will not show, so that one of them does not hide all the others.
func read(ctx context.Context, s *session.Session, args []string) ([]targetStatus, coverage.Gaps, error) {
	if len(args) == 1 {
		snapshot, state, err := s.SurveyArgument(ctx, args[0])
		var set *assign.Set
		if err == nil && snapshot.Ledger.Target.Kind == attach.PermissionSet {
			set, err = s.Provider.Rules.Read(ctx, snapshot.Ledger.Target)
		}
		var todo agenda.Agenda
		if err == nil {
			todo, err = s.Provider.Agenda.ReadTarget(ctx, snapshot.Ledger.Target)
		}
		if err != nil {
			return nil, nil, err
		}
		return []targetStatus{statusOf(ctx, s, snapshot, state, set, todo)}, nil, nil
	}
	contents, err := s.Scanner.ReadTable(ctx)
	if err != nil {
		return nil, nil, err
	}
	snapshots := slices.DeleteFunc(contents.Snapshots, func(snapshot ledgers.Snapshot) bool {
		l := snapshot.Ledger
		return len(drift.Claims(l)) == 0 && len(l.Jobs) == 0 && !l.NeedsProvisioning
	})
	for _, set := range contents.Sets {
		if !slices.ContainsFunc(snapshots, func(snapshot ledgers.Snapshot) bool { return snapshot.Ledger.Target.Key() == set.Target.Key() }) {
			snapshot, err := s.Provider.Ledgers.Read(ctx, set.Target)
			if err != nil {
				return nil, nil, err
			}
			snapshots = append(snapshots, snapshot)
		}
	}
	slices.SortFunc(snapshots, func(a, b ledgers.Snapshot) int { return cmp.Compare(a.Ledger.Target.Key(), b.Ledger.Target.Key()) })
	statuses, gaps := make([]targetStatus, len(snapshots)), make([]coverage.Gaps, len(snapshots))
	err = s.Scanner.Each(snapshots, func(i int) error {
		state, err := s.Scanner.Look(ctx, snapshots[i].Ledger)
		if targets.AsRefusal(err) != nil {
			gaps[i] = coverage.Unread(err, "%s", snapshots[i].Ledger.Target)
			return nil
		}
		if err == nil {
			statuses[i] = statusOf(ctx, s, snapshots[i], state, contents.Sets[state.Ledger.Target.Key()], contents.Agenda)
		}
		return err
	})
	return slices.DeleteFunc(statuses, func(t targetStatus) bool { return t.Policies == nil }), slices.Concat(gaps...), err
}

func statusOf(ctx context.Context, s *session.Session, snapshot ledgers.Snapshot, state *plan.State, set *assign.Set, todo agenda.Agenda) targetStatus {
	l := snapshot.Ledger
	status := targetStatus{
		Target: l.Target, Exists: !state.View.Missing, Policies: holdings.Of(state), Rules: rulesOf(set), Owed: s.Scanner.Unprovisioned(ctx, l), Pending: len(snapshot.Inbox) + len(l.Jobs),
	}
	for _, claim := range state.Ledger.Claims {
		switch {
		case holdings.Stopped(state, claim):
			status.Refused = append(status.Refused, holdings.ClaimOf(state, claim))
		case claim.Releasing:
		case claim.Exclusive == attach.OtherPolicies:
			status.Exclusive = append(status.Exclusive, holdings.ClaimOf(state, claim))
		case claim.Purpose == attach.ForceDetach:
			status.ForceDetach = append(status.ForceDetach, holdings.ClaimOf(state, claim))
		}
	}
	if hold, held := todo.Holds[l.Target.Key()]; held {
		status.Hold = &hold
	}
	if log := todo.Repairs[l.Target.Key()]; log != nil {
		status.GivenUp = log.HasGivenUp()
	}
	if holder := snapshot.Holder; holder != nil {
		status.Lock = &lockStatus{Holder: holder.Name, Until: holder.Until.UTC()}
	}
	if !status.Exists {
		return status
	}
	status.NotChecked = s.LearnNames(ctx, l.Target)
	status.Name = s.Names.Of(l.Target)
	inline, err := inventory.Reader{IAM: s.Provider.IAM, SSO: s.Provider.SSO}.Inline(s.Scanner.Paced(ctx), l.Target)
	status.Inline, status.NotChecked = inline, append(status.NotChecked, coverage.Unread(err, "the inline policies of %s", l.Target)...)
	return status
}

func (t targetStatus) write(p *terminal.Page) {
	p.Line("%s", t.Target)
	for _, policy := range t.Policies {
		state, tone, name, by, note := "claimed", terminal.Green, string(policy.Policy), policy.Claims, ""
		switch {
		case !policy.Attached:
			state, tone = "missing", terminal.Red
		case len(policy.Refused) > 0:
			state, tone, by = "refused", terminal.Red, policy.Refused
		case len(policy.Claims) == 0:
			state, tone = "unclaimed", terminal.Yellow
		case policy.Outlives:
			note = "stays after its claims"
		}
		if policy.Boundary {
			name += " (boundary)"
		}
		p.Row(tone, state, name, cmp.Or(owners(p, by), "-"), note)
	}
	for _, name := range t.Inline {
		p.Row(terminal.Plain, "inline", name, "-", "outside policylatch's care")
	}
	switch {
	case !t.Exists:
		p.Line("The %s does not exist.", t.Target.Kind.Noun())
	case len(t.Policies) == 0:
		p.Line("No managed policy is attached.")
	}
	if len(t.Rules) > 0 {
		p.Line("Assignments")
	}
	for _, rule := range t.Rules {
		rule.write(p)
	}
	if len(t.Exclusive) > 0 {
		p.Line("Exclusive: %s", owners(p, t.Exclusive))
	}
	if len(t.ForceDetach) > 0 {
		p.Line("ForceDetach: %s", owners(p, t.ForceDetach))
	}
	for _, claim := range t.Refused {
		p.Line("Refused: %s could not be released. %s", p.Owner(claim.Owner), claim.Refusal)
	}
	if t.Owed {
		p.Line("Provisioning: owed")
	}
	if t.Hold != nil {
		p.Line("AutoRepair: %s", terminal.Hold(*t.Hold))
	}
	if t.GivenUp {
		p.Line(`AutoRepair: given up, since something keeps removing access. "policylatch repair" starts it afresh.`)
	}
	if t.Pending > 0 {
		p.Line("Pending: %s", terminal.Count(t.Pending, "request"))
	}
	if t.Lock == nil {
		p.Line("Lock: free")
	} else {
		p.Line("Lock: held by %s, until %s unless renewed", t.Lock.Holder, terminal.Stamp(t.Lock.Until))
	}
}

func owners(p *terminal.Page, claims []holdings.Claim) string {
	var names []string
	for _, claim := range claims {
		name := p.Owner(claim.Owner)
		if claim.Remade {
			name += " (for an earlier principal)"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
