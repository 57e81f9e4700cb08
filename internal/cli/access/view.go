package access

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
)

// view is a report with the wording that text, CSV and HTML share.
type view struct {
	*orgaccess.Report
	region     string
	principals map[string]orgaccess.Principal
	// namesakes counts the accounts of each name, which need not be unique.
	namesakes map[string]int
}

func newView(report *orgaccess.Report, region string) *view {
	v := &view{Report: report, region: region, principals: report.PrincipalsByID(), namesakes: map[string]int{}}
	for _, account := range report.Organization.Accounts {
		v.namesakes[account.Name]++
	}
	return v
}

func each[T any](items []T, spell func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = spell(item)
	}
	return texts
}

var plainName = regexp.MustCompile(`^[\p{L}\p{N}_.@/+=:*-]+$`)

// quote keeps a name from passing for two, or for our own words.
func quote(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return strings.ReplaceAll(strconv.Quote(name), "  ", ` \x20`) // A page joins a run of spaces.
}

// accountNote says what sets an account apart from those that a unit stands for, or is "".
func (v *view) accountNote(id string) string {
	switch account, known := v.Organization.Accounts[id]; {
	case !known && len(v.Organization.Units) > 0:
		return "not in the organisation"
	case account.Inactive:
		return "not active"
	case id == v.Organization.Management:
		return "management account"
	}
	return ""
}

func (v *view) owners(claims []attach.Owner) []string {
	return each(claims, func(owner attach.Owner) string { return stackwalk.Name(owner, v.region) })
}

// policyName tells a customer managed policy from AWS's of the same name by its path.
func policyName(policy attach.Policy) string {
	if policy.IsReference() {
		return policy.Path() + policy.Name()
	}
	return policy.Name()
}

// oneOrMany is an element of a policy document that may or may not be a list.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// inlineSummary names the first actions that a document allows. JSON and HTML have all of it.
func inlineSummary(document string) string {
	const named = 5
	var policy struct {
		Statement oneOrMany[struct {
			Effect            string
			Action, NotAction oneOrMany[string]
		}]
	}
	if err := json.Unmarshal([]byte(document), &policy); err != nil {
		return "inline policy"
	}
	var allowed []string
	for _, s := range policy.Statement {
		if s.Effect == "Allow" && len(s.NotAction) > 0 {
			allowed = append(allowed, "* but "+terminal.Count(len(s.NotAction), "action"))
		} else if s.Effect == "Allow" {
			allowed = append(allowed, each(s.Action, quote)...)
		}
	}
	// The widest come first, so that they are never among those left out.
	width := func(action string) int {
		return slices.Index([]bool{strings.HasPrefix(action, "*"), strings.HasSuffix(action, ":*"), strings.Contains(action, "*"), true}, true)
	}
	slices.SortFunc(allowed, func(a, b string) int { return cmp.Or(width(a)-width(b), cmp.Compare(a, b)) })
	switch allowed = slices.Compact(allowed); {
	case len(allowed) == 0:
		return "inline policy that only denies"
	case len(allowed) > named:
		return fmt.Sprintf("inline policy allowing %s and %d more", strings.Join(allowed[:named], ", "), len(allowed)-named)
	}
	return "inline policy allowing " + strings.Join(allowed, ", ")
}

// summary counts the assignments.
func (v *view) summary() string {
	accounts, sets, states, deleted := map[string]bool{}, map[string]bool{}, map[orgaccess.State]int{}, 0
	for _, a := range v.Assignments {
		accounts[a.Account], sets[a.SetARN] = true, true
		if states[a.State]++; a.Deleted {
			deleted++
		}
	}
	if len(v.Assignments) == 0 {
		return "No assignment was found."
	}
	text := fmt.Sprintf("%s of %s in %s: %d claimed, %d unclaimed", terminal.Count(len(v.Assignments), "assignment"),
		terminal.Count(len(sets), "permission set"), terminal.Count(len(accounts), "account"), states[orgaccess.Claimed], states[orgaccess.Unclaimed])
	if unknown := states[orgaccess.Unknown]; unknown > 0 {
		text += fmt.Sprintf(", %d unknown", unknown)
	}
	if deleted > 0 {
		text += fmt.Sprintf("; %d for a deleted user or group", deleted)
	}
	return text + "."
}

// notes say what a reader could wrongly conclude from the report.
func (v *view) notes() (notes []string) {
	for _, policy := range v.Unused {
		notes = append(notes, "None of the permission sets that were asked about has "+quote(policy)+".")
	}
	if len(v.NarrowedBy.Policies) > 0 {
		notes = append(notes, "Inline policies can grant the same access, and so can a role with an earlier version of its set. Neither was searched.")
	}
	return notes
}
