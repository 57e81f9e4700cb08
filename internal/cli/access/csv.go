package access

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
)

var columns = []string{
	"principal_type", "principal", "principal_id", "user", "user_id", "permission_set", "account", "account_id", "unit",
	"state", "claimed_by", "policies", "inline_policy", "boundary", "notes",
}

// writeCSV writes a row for each assignment, or for each user who has it if its group's members were read.
func (v *view) writeCSV(w io.Writer) error {
	sets, inline := map[string]orgaccess.Set{}, map[string]string{}
	for _, set := range v.PermissionSets {
		if sets[set.ARN] = set; set.InlinePolicy != "" {
			inline[set.ARN] = strings.TrimPrefix(inlineSummary(set.InlinePolicy), "inline policy ")
		}
	}
	out := csv.NewWriter(w)
	_ = out.Write(columns) // Error has the first failure.
	for _, a := range v.Assignments {
		set := sets[a.SetARN]
		for _, user := range v.usersOf(a.Principal) {
			_ = out.Write(each([]string{
				string(a.Principal.Kind), a.Principal.Name, a.Principal.ID, user.Name, user.ID, a.Set,
				a.AccountName, a.Account, v.Organization.Path(v.Organization.Accounts[a.Account].Parent),
				string(a.State), strings.Join(v.owners(a.Claims), " "),
				strings.Join(each(set.Policies, policyName), " "), inline[a.SetARN], policyName(set.Boundary), strings.Join(v.assignmentNotes(a, set), "; "),
			}, cell))
		}
	}
	out.Flush()
	return out.Error()
}

// cell also keeps a name from steering the terminal that the file is written to.
func cell(text string) string { return terminal.AsCell(terminal.OneLine(text)) }

// usersOf has one empty entry for a group with no known member, so that its assignment keeps a row.
func (v *view) usersOf(who attach.Assignee) (users []attach.Assignee) {
	if who.Kind == attach.User {
		return []attach.Assignee{who}
	}
	for _, id := range v.principals[who.ID].Members {
		users = append(users, v.principals[id].Assignee)
	}
	if users == nil {
		return make([]attach.Assignee, 1)
	}
	return users
}

func (v *view) assignmentNotes(a orgaccess.Assignment, set orgaccess.Set) (notes []string) {
	if a.Deleted {
		notes = append(notes, "deleted "+string(a.Principal.Kind))
	}
	if note := v.accountNote(a.Account); note != "" {
		notes = append(notes, note)
	}
	if _, outdated := slices.BinarySearch(set.Outdated, a.Account); outdated {
		notes = append(notes, "earlier version of the set")
	}
	return notes
}
