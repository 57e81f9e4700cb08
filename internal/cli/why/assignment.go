package why

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/spec/props"
)

type assignment struct {
	Target      attach.Target   `json:"target"`
	Name        string          `json:"name,omitempty"`
	Principal   attach.Assignee `json:"principal"`
	Account     string          `json:"account"`
	AccountName string          `json:"accountName,omitempty"`
	Assigned    bool            `json:"assigned"`
	// Rules are those that keep it.
	Rules []rule `json:"rules"`
	// Advice says what would delete it, or bring it back.
	Advice string `json:"advice"`
}

type rule struct {
	ID string `json:"id"`
	attach.Owner
	Where    string         `json:"where"`
	Standing drift.Standing `json:"standing"`
}

func whyAssigned(ctx context.Context, s *session.Session, target, principal, account string) (session.Result, error) {
	ctx = s.Scanner.Paced(ctx)
	a, err := identify(ctx, s, target, principal, account)
	if err != nil {
		return session.Result{}, err
	}
	listed, err := s.Provider.Assignments.List(ctx, a.Target, a.Account)
	if err != nil {
		return session.Result{}, err
	}
	set, err := s.Provider.Rules.Read(ctx, a.Target)
	if err != nil {
		return session.Result{}, err
	}
	a.Assigned = a.Principal.In(listed)
	wanting := set.Wanting(set.Account(a.Account), a.Principal)
	for _, r := range drift.Rules(set) {
		if slices.Contains(wanting, r) {
			standing, err := s.Scanner.Standing(ctx, r.Owner, r.Claim)
			if err != nil {
				return session.Result{}, err
			}
			a.Rules = append(a.Rules, rule{r.Claim, r.Owner, r.Where, standing})
		}
	}
	gaps := s.LearnNames(ctx, a.Target)
	a.Name, a.Advice = s.Names.Of(a.Target), a.advise(s, set, wanting)
	return session.Result{JSON: a, Text: a.write, Gaps: gaps}, nil
}

// identify resolves the arguments. A name that matches nothing is an error, never "not assigned".
func identify(ctx context.Context, s *session.Session, target, principal, account string) (a assignment, err error) {
	kind, name, _ := strings.Cut(principal, "/")
	a.Principal.Kind, a.Rules = attach.Kind(kind), []rule{}
	if a.Target, err = s.Target(ctx, target); err != nil {
		return a, err
	}
	if a.Target.Kind != attach.PermissionSet || name == "" || a.Principal.Kind != attach.Group && a.Principal.Kind != attach.User {
		return a, errors.New("with three arguments, give permission-set/NAME, then group/NAME or user/NAME, and then an account")
	}
	instances, err := inventory.Reader{SSO: s.Provider.SSO}.Instances(ctx)
	i := slices.IndexFunc(instances, func(i inventory.Instance) bool { return i.ARN == a.Target.InstanceARN() })
	switch {
	case err != nil:
	case i < 0:
		err = fmt.Errorf("there is no Identity Center instance %s", a.Target.InstanceARN())
	case props.IsAssigneeID(name):
		// One that was deleted may still have assignments.
		a.Principal.ID = name
		a.Principal.Name, _, err = s.Provider.Directory.Name(ctx, instances[i].IdentityStore, a.Principal)
	default:
		a.Principal.Name = name
		if a.Principal.ID, err = s.Provider.Directory.ID(ctx, instances[i].IdentityStore, a.Principal.Kind, name); err == nil && a.Principal.ID == "" {
			err = fmt.Errorf("there is no %s %s; check its spelling, or give its id", kind, props.Quote(name))
		}
	}
	if err != nil {
		return a, err
	}
	tree, err := s.Scanner.Tree(ctx)
	if err != nil {
		return a, err
	}
	ids := tree.FindAccounts(account)
	if len(ids) != 1 {
		return a, fmt.Errorf("%s matches %s of the organization; give one account's name or id", props.Quote(account), terminal.Count(len(ids), "account"))
	}
	a.Account, a.AccountName = ids[0], tree.Accounts[ids[0]].Name
	return a, nil
}

func (a assignment) advise(s *session.Session, set *assign.Set, wanting []*assign.Rule) string {
	var steps []string
	for _, r := range a.Rules {
		if r.Standing.Orphaned() {
			steps = append(steps, fmt.Sprintf("run \"policylatch release --detach %s\"", r.ID))
		} else {
			steps = append(steps, "take it out of "+s.Scanner.Name(r.Owner))
		}
	}
	account := set.Account(a.Account)
	origin := account.Assignment(a.Principal).Origin
	kept := origin == ledger.Kept || origin.Foreign() && slices.ContainsFunc(wanting, func(r *assign.Rule) bool { return r.IfAlreadyAttached != attach.Adopt })
	switch {
	case !a.Assigned && slices.ContainsFunc(a.Rules, func(r rule) bool { return !r.Standing.Orphaned() }):
		return fmt.Sprintf("To put it back: run \"policylatch repair %s\".", s.Names.In(a.Target.String()))
	case !a.Assigned && a.Principal.Kind == attach.User:
		return `A group may still give the user this access; "policylatch access --user" shows that.`
	case !a.Assigned:
		return ""
	case len(steps) > 0 && kept:
		return "To delete it: " + strings.Join(steps, ", and ") + ". Even then it stays, since no rule is known to have made it: delete it by hand afterwards."
	case len(steps) > 0:
		return "To delete it: " + strings.Join(steps, ", and ") + "."
	}
	for _, r := range set.Covering(account) {
		if r.Exclusive != attach.Shared && !r.Except.MatchAssignee(a.Principal) {
			return fmt.Sprintf("%s is exclusive, so its next update, or \"policylatch repair\", deletes it.", s.Scanner.Name(r.Owner))
		}
	}
	return `"policylatch history" says whether a rule left it behind, and "policylatch drift" whether the table has lost its rule. Otherwise something else made it.`
}

func (a assignment) write(p *terminal.Page) {
	has, by := "has", "no rule claims it."
	if !a.Assigned {
		has = "does not have"
	}
	if len(a.Rules) > 0 {
		by = "it is claimed by " + terminal.Count(len(a.Rules), "rule") + ":"
	}
	p.Line("%s %s %s in %s (%s), and %s", a.Principal, has, a.Target, a.AccountName, a.Account, by)
	for _, r := range a.Rules {
		tone := terminal.Green
		if r.Standing != drift.Live {
			tone = terminal.Yellow
		}
		p.Row(tone, p.Owner(r.Owner), r.Where, r.ID, standingWords[r.Standing])
	}
	if a.Advice != "" {
		p.Line("%s", a.Advice)
	}
}
