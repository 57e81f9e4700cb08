package diff

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/diff/declared"
	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// targetChange is what one target gains and loses in some cases. A policy is an ARN, or a reference's path and name.
type targetChange struct {
	// Place is empty for the usual account.
	Place  string `json:"place,omitempty"`
	Target string `json:"target"`
	// Declared is the target as the templates spell it, if its name rests on a value that is not fixed.
	Declared string `json:"declared,omitempty"`
	// When is empty for a change that happens in every case.
	When             string          `json:"when,omitempty"`
	Created          bool            `json:"created,omitempty"`
	Deleted          bool            `json:"deleted,omitempty"`
	Gained           []string        `json:"gained,omitempty"`
	Lost             []string        `json:"lost,omitempty"`
	Boundary         *boundaryChange `json:"boundary,omitempty"`
	StatementsGained []statement     `json:"statementsGained,omitempty"`
	StatementsLost   []statement     `json:"statementsLost,omitempty"`
	GroupsGained     []string        `json:"groupsGained,omitempty"`
	GroupsLost       []string        `json:"groupsLost,omitempty"`
	SettingsGained   []string        `json:"settingsGained,omitempty"`
	SettingsLost     []string        `json:"settingsLost,omitempty"`
	// HeldBy is who has a permission set or a managed policy, if what it gives changes.
	HeldBy []string `json:"heldBy,omitempty"`
	// The rest is for a permission set. Accounts are those that the templates assign it in.
	// If somebody gains the set, Policies and InlinePolicy are all that it holds.
	Accounts          []string    `json:"accounts,omitempty"`
	Policies          []string    `json:"policies,omitempty"`
	InlinePolicy      []statement `json:"inlinePolicy,omitempty"`
	AccountsGained    []string    `json:"accountsGained,omitempty"`
	AccountsLost      []string    `json:"accountsLost,omitempty"`
	AssignmentsGained []string    `json:"assignmentsGained,omitempty"`
	AssignmentsLost   []string    `json:"assignmentsLost,omitempty"`
	RulesGained       []grant     `json:"rulesGained,omitempty"`
	RulesLost         []grant     `json:"rulesLost,omitempty"`
}

type boundaryChange struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

// grant is what a rule gives one principal in one place.
type grant struct {
	// Principal is KIND/NAME.
	Principal string `json:"principal"`
	Where     string `json:"where"`
	// Accounts are those that change, if --org tells. With none, only those that join a unit later do.
	Accounts []string `json:"accounts,omitzero"`

	// counted words Accounts.
	counted string
}

func (g grant) text(target string) string {
	principal, isGroup := strings.CutPrefix(g.Principal, "group/")
	if !isGroup {
		principal = strings.Replace(principal, "/", " ", 1)
	}
	return principal + " → " + target[strings.Index(target, "/")+1:] + " in " + g.Where + g.counted
}

func newGrant(value string) grant {
	g := declared.GrantOf(value)
	return grant{Principal: cfntemplate.Readable(g.Principal), Where: cfntemplate.Readable(g.Where())}
}

type statement struct {
	// In is inline, trust, document or resource policy.
	In        declared.Kind   `json:"in"`
	Statement json.RawMessage `json:"statement"`
}

func newStatement(kind declared.Kind, value string) statement {
	return statement{kind, json.RawMessage(cfntemplate.Readable(value))}
}

func pick[T any](gained bool, ifGained, ifLost T) T {
	if gained {
		return ifGained
	}
	return ifLost
}

// put adds a line.
func (c *targetChange) put(kind declared.Kind, value string, gained bool) {
	text := cfntemplate.Readable(value)
	var list *[]string
	switch kind {
	case declared.Policy:
		list = pick(gained, &c.Gained, &c.Lost)
	case declared.Assignment:
		list = pick(gained, &c.AssignmentsGained, &c.AssignmentsLost)
	case declared.Member:
		list = pick(gained, &c.GroupsGained, &c.GroupsLost)
	case declared.Setting:
		list = pick(gained, &c.SettingsGained, &c.SettingsLost)
	case declared.Boundary:
		c.Boundary = cmp.Or(c.Boundary, &boundaryChange{})
		*pick(gained, &c.Boundary.After, &c.Boundary.Before) = text
		return
	default:
		statements := pick(gained, &c.StatementsGained, &c.StatementsLost)
		*statements = append(*statements, newStatement(kind, value))
		return
	}
	*list = append(*list, text)
}

// simulatedLines are those of the kinds that the simulator shows.
func (c targetChange) simulatedLines() (lines []line) {
	add := func(kind declared.Kind, gained bool, values ...string) {
		for _, value := range values {
			if value != "" {
				lines = append(lines, line{c.Target, kind, value, gained})
			}
		}
	}
	add(declared.Policy, true, c.Gained...)
	add(declared.Policy, false, c.Lost...)
	if c.Boundary != nil {
		add(declared.Boundary, false, c.Boundary.Before)
		add(declared.Boundary, true, c.Boundary.After)
	}
	add(declared.Assignment, true, c.AssignmentsGained...)
	add(declared.Assignment, false, c.AssignmentsLost...)
	return lines
}

func (c targetChange) heading() string {
	var details []string
	add := func(applies bool, detail string) {
		if applies {
			details = append(details, detail)
		}
	}
	add(c.Created, "new")
	add(c.Deleted, "deleted")
	add(c.Declared != "", "declared as "+c.Declared[strings.Index(c.Declared, "/")+1:])
	add(c.Place != "", c.Place)
	add(len(c.Accounts) == 1, "assigned in "+strings.Join(c.Accounts, ""))
	add(len(c.Accounts) > 1, "assigned in "+terminal.Count(len(c.Accounts), "account"))
	heading := c.Target
	if len(details) > 0 {
		heading += " (" + strings.Join(details, ", ") + ")"
	}
	if c.When != "" {
		heading += " when " + c.When
	}
	return heading
}

// lines each begin with a sign and a space. The sign of what does not change is a space too.
func (c targetChange) lines() (lines []string) {
	add := func(sign string, kind declared.Kind, values ...string) {
		start := len(lines)
		for _, value := range values {
			if value != "" {
				lines = append(lines, sign+describe(kind, value))
			}
		}
		slices.Sort(lines[start:])
	}
	addStatements := func(sign string, statements []statement) {
		for _, s := range statements {
			add(sign, s.In, string(s.Statement))
		}
	}
	add("+ ", declared.Policy, c.Gained...)
	add("- ", declared.Policy, c.Lost...)
	if c.Boundary != nil {
		add("- ", declared.Boundary, c.Boundary.Before)
		add("+ ", declared.Boundary, c.Boundary.After)
	}
	addStatements("+ ", c.StatementsGained)
	addStatements("- ", c.StatementsLost)
	add("+ ", declared.Member, c.GroupsGained...)
	add("- ", declared.Member, c.GroupsLost...)
	add("+ ", declared.Setting, c.SettingsGained...)
	add("- ", declared.Setting, c.SettingsLost...)
	add("+ ", declared.Assignment, foldAccounts(c.AssignmentsGained)...)
	add("- ", declared.Assignment, foldAccounts(c.AssignmentsLost)...)
	for _, g := range c.RulesGained {
		lines = append(lines, "+ "+g.text(c.Target))
	}
	for _, g := range c.RulesLost {
		lines = append(lines, "- "+g.text(c.Target))
	}
	add("  ", declared.Policy, without(c.Policies, c.Gained)...)
	addStatements("  ", slices.DeleteFunc(slices.Clone(c.InlinePolicy), func(s statement) bool {
		return slices.ContainsFunc(c.StatementsGained, func(gained statement) bool { return bytes.Equal(gained.Statement, s.Statement) })
	}))
	add("  held by ", declared.Assignment, foldAccounts(c.HeldBy)...)
	return lines
}

// foldAccounts makes one assignment of all that have one principal.
func foldAccounts(assignments []string) (folded []string) {
	accounts := map[string][]string{}
	for _, assignment := range assignments {
		if principal, account, found := strings.Cut(assignment, declared.InAccount); found {
			accounts[principal] = append(accounts[principal], account)
		} else {
			folded = append(folded, assignment)
		}
	}
	for principal, ids := range accounts {
		if len(ids) == 1 {
			folded = append(folded, principal+declared.InAccount+ids[0])
		} else {
			folded = append(folded, principal+" in "+terminal.Count(len(ids), "account")+": "+strings.Join(offline.SortedSet(ids), ", "))
		}
	}
	return folded
}

// describe words a fact's value.
func describe(kind declared.Kind, value string) string {
	if kind == declared.Rule {
		return "the assignment of " + newGrant(value).Principal + " in " + newGrant(value).Where
	}
	switch value = cfntemplate.Readable(value); kind {
	case declared.Policy:
		if !declared.IsKnown(offline.LastPart(value)) || strings.HasPrefix(value, "${") || strings.HasPrefix(value, "{{") {
			return value
		}
		return offline.ShortPolicy(value)
	case declared.Boundary:
		return "boundary " + describe(declared.Policy, value)
	case declared.Member:
		return "member of " + value
	case declared.Setting, declared.Assignment:
		return value
	}
	return string(kind) + ": " + describeStatement(value)
}

// statementParts are in the order of a sentence, each with the words before it.
var statementParts = [][2]string{
	{"Effect", ""}, {"Action", ""}, {"NotAction", "all but "}, {"Resource", "on "}, {"NotResource", "on all but "},
	{"Principal", "to "}, {"NotPrincipal", "to all but "}, {"Condition", "if "},
}

// describeStatement words JSON as in "Allow s3:GetObject on *". Whatever it has no words for stays JSON.
func describeStatement(text string) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil || fields["Effect"] == nil {
		return text
	}
	var words []string
	for _, part := range statementParts {
		if value := fields[part[0]]; value != nil {
			words = append(words, part[1]+describeValue(value))
			delete(fields, part[0])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		words = append(words, "with "+name+" "+describeValue(fields[name]))
	}
	return strings.Join(words, " ")
}

func describeValue(value json.RawMessage) string {
	var (
		one    string
		list   []string
		fields map[string]json.RawMessage
	)
	switch {
	case json.Unmarshal(value, &one) == nil:
		return one
	case json.Unmarshal(value, &list) == nil:
		return strings.Join(list, ", ")
	case json.Unmarshal(value, &fields) != nil:
		return string(value)
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		parts = append(parts, name+" "+describeValue(fields[name]))
	}
	return strings.Join(parts, " and ")
}
