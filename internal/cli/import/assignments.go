package importcmd

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// planAssignments folds the unclaimed assignments of the sets into rules that cover exactly those.
func planAssignments(ctx context.Context, s *session.Session, source Source, sets []string, byUnit bool) (Result, error) {
	report, gaps, err := orgaccess.Read(ctx, s, source.Account, orgaccess.Query{PermissionSets: sets})
	if err != nil || gaps.Partial() {
		return Result{Gaps: gaps}, err
	}
	natives, unread, err := source.nativeAssignments(ctx)
	if err != nil {
		return Result{}, err
	}
	result, tree := Result{Gaps: append(gaps, unread...)}, &report.Organization
	// What is left out for one reason is listed once for each set and principal.
	leftOut := map[Omission][]string{}
	report.Assignments = slices.DeleteFunc(report.Assignments, func(a orgaccess.Assignment) bool {
		o := Omission{Target: "permission-set/" + a.Set, What: a.Principal.String()}
		account, known := tree.Accounts[a.Account]
		switch owner := natives[assignmentKey(a.SetARN, a.Account, a.Principal.ID)]; {
		case len(a.Claims) > 0:
			o.Why, o.Detail = Claimed, "by "+stackwalk.Name(a.Claims[0], source.AWS.Region)
		case owner != "":
			stack, _, _ := strings.Cut(owner, "/")
			o.Why, o.Detail = InStack, "declared by stack "+stack
		case a.Deleted:
			o.Why, o.Detail = Defunct, "the "+string(a.Principal.Kind)+" no longer exists"
		case !known || account.Inactive:
			o.Why, o.Detail = Defunct, "the account is closed or has left"
		default:
			return false
		}
		leftOut[o] = append(leftOut[o], cmp.Or(a.AccountName, a.Account))
		return true
	})
	for o, accounts := range leftOut {
		o.Detail += ": " + terminal.Some(accounts, "account")
		result.LeftOut = append(result.LeftOut, o)
	}
	slices.SortFunc(result.LeftOut, func(a, b Omission) int {
		return cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.What, b.What), cmp.Compare(a.Detail, b.Detail))
	})

	w := ruleWriter{tree: tree, arns: map[string]string{}}
	for _, set := range report.PermissionSets {
		w.arns[set.Name] = set.ARN
	}
	var groups [][]resource
	for _, line := range report.Lines(byUnit) {
		for _, r := range w.rules(line) {
			groups = append(groups, []resource{r})
		}
	}
	result.Templates = pack(groups)
	if slices.ContainsFunc(report.Assignments, func(a orgaccess.Assignment) bool { return a.Account == tree.Management }) {
		result.Notes = append(result.Notes, "A rule names the management account, so deploy there, with the provider's ProvisionManagementAccount set to true.")
	}
	if byUnit && len(groups) > 0 {
		result.Notes = append(result.Notes, "A rule with a unit also grants access in every account that joins the unit later.")
	}
	return result, nil
}

// ruleWriter turns folded lines into resources.
type ruleWriter struct {
	tree *org.Tree
	// arns are the sets', by their names.
	arns map[string]string
}

// rules is the line as one resource, or as several if it is over a limit of one.
func (w ruleWriter) rules(line orgaccess.Line) []resource {
	nameBytes := 0
	for _, principal := range line.Principals {
		nameBytes += len(w.spellPrincipal(principal))
	}
	a, b := line, line
	switch count := len(line.Sets) * len(line.Principals) * len(line.Accounts); {
	case len(line.Principals) > props.MaxRuleAssignees || nameBytes > props.MaxRuleNameBytes || count > props.MaxAssignments && len(line.Principals) > 1:
		a.Principals, b.Principals = halves(line.Principals)
	case len(line.Sets) > props.MaxRuleSets || count > props.MaxAssignments && len(line.Sets) > 1:
		a.Sets, b.Sets = halves(line.Sets)
	case len(line.Accounts) > props.MaxRulePlaces:
		a.Accounts, b.Accounts = halves(line.Accounts)
	default:
		return []resource{w.rule(line)}
	}
	return append(w.rules(a), w.rules(b)...)
}

func halves[T any](items []T) ([]T, []T) { return items[:len(items)/2], items[len(items)/2:] }

func (w ruleWriter) rule(line orgaccess.Line) resource {
	r := resource{Type: props.AssignmentType, Properties: common(setTimeout), rule: &ruleNeeds{tree: w.tree, line: line, arns: w.arns}}
	p := &r.Properties
	for _, set := range line.Sets {
		p.PermissionSets = append(p.PermissionSets, quoted(set))
	}
	var ids []string
	for _, principal := range line.Principals {
		if ids = append(ids, principal.Key()); principal.Kind == attach.Group {
			p.Groups = append(p.Groups, w.spellPrincipal(principal))
		} else {
			p.Users = append(p.Users, w.spellPrincipal(principal))
		}
	}
	scope := w.scope(line)
	p.Accounts, p.ExceptAccounts = w.spellPlaces(scope.Accounts), w.spellPlaces(scope.ExceptAccounts)
	p.Units, p.ExceptUnits = w.spellPlaces(scope.Units), w.spellPlaces(scope.ExceptUnits)
	// No two lines have the same principals and sets, but the halves of one may.
	label := line.Principals[0].Label()
	r.id = logicalID(line.Sets[0]+" for "+label[:min(len(label), 64)], "", fmt.Sprint(ids, line.Sets, slices.Min(line.Accounts)))
	return r
}

// scope is the line's places if a rule with them covers exactly its accounts, and else the accounts.
func (w ruleWriter) scope(line orgaccess.Line) (scope attach.Scope) {
	add := func(id string, accounts, units *[]string) {
		if _, isUnit := w.tree.Units[id]; isUnit {
			accounts = units
		}
		*accounts = append(*accounts, id)
		slices.Sort(*accounts)
	}
	for _, place := range line.Places {
		add(place.ID, &scope.Accounts, &scope.Units)
		for _, id := range place.Except {
			add(id, &scope.ExceptAccounts, &scope.ExceptUnits)
		}
	}
	if accounts := slices.Sorted(slices.Values(line.Accounts)); !slices.Equal(w.tree.Covered(scope), accounts) {
		return attach.Scope{Accounts: accounts}
	}
	return scope
}

// spellPlaces gives each account or unit by its name, if that means it and no other, and else by its id.
func (w ruleWriter) spellPlaces(ids []string) (spelt []quoted) {
	for _, id := range ids {
		name, find, property := w.tree.Accounts[id].Name, w.tree.FindAccounts, props.Accounts
		if _, isUnit := w.tree.Units[id]; isUnit {
			name, find, property = w.tree.Path(id), w.tree.FindUnits, props.OrganizationalUnits
		}
		if !slices.Equal(find(name), []string{id}) || !literal(property, name) {
			name = id
		}
		spelt = append(spelt, quoted(name))
	}
	slices.Sort(spelt)
	return spelt
}

func (w ruleWriter) spellPrincipal(principal attach.Assignee) quoted {
	if props.IsAssigneeID(principal.Name) || !literal(props.Groups, principal.Name) {
		return quoted(principal.ID)
	}
	return quoted(principal.Name)
}

// literal reports whether a name reaches the function as it is written, and is safe to show in a review.
func literal(property, name string) bool {
	values := map[string]any{props.PermissionSets: "Set", props.Groups: "group", props.Accounts: "account"}
	values[property] = []any{name}
	declared, err := props.Parse(props.AssignmentType, values, attach.Account{Partition: "aws"})
	// CloudFormation may turn what is not ASCII into question marks.
	plain := !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' }) && !strings.Contains(name, "{{resolve:")
	return err == nil && plain && slices.Contains(slices.Concat(declared.Rule.Groups, declared.Rule.Accounts, declared.Rule.Units), name)
}

// ruleNeeds is what a rule's allow-list entries are worked out from.
type ruleNeeds struct {
	tree *org.Tree
	line orgaccess.Line
	arns map[string]string
}

// addTo gives a set and a principal one entry, for the nearest place that holds all the
// accounts. An entry for each account would not fit in the provider's parameter.
func (r *ruleNeeds) addTo(needs AllowLists, limits attach.Limits) {
	shared := r.tree.Places(r.line.Accounts[0])
	for _, account := range r.line.Accounts {
		places := r.tree.Places(account)
		shared = slices.DeleteFunc(shared, func(place string) bool { return !slices.Contains(places, place) })
	}
	for _, set := range r.line.Sets {
		if !limits.Targets.Allows(r.arns[set]) {
			needs["AllowedTargets"] = append(needs["AllowedTargets"], r.arns[set])
		}
		for _, principal := range r.line.Principals {
			if slices.ContainsFunc(r.line.Accounts, func(id string) bool { return !limits.Assignments.Allows(set, principal, r.tree.Places(id)) }) {
				needs["AllowedAssignments"] = append(needs["AllowedAssignments"], notInEntry.ReplaceAllString(assign.Spell(set, principal, shared[0]), "*"))
			}
		}
	}
}

// notInEntry matches what is widened to "*" in an entry, since a parameter could not hold it, or a reader not trust it.
var notInEntry = regexp.MustCompile(`([^ -~]|[,?${}])+`)
