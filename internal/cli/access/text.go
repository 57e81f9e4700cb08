package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
)

var stateColours = map[orgaccess.State]terminal.Colour{orgaccess.Claimed: terminal.Green, orgaccess.Unclaimed: terminal.Yellow, orgaccess.Unknown: terminal.Red}

func list(items []string) string { return strings.Join(items, ", ") }

func (v *view) writeText(p *terminal.Page) {
	assigned := map[string]bool{}
	for _, a := range v.Assignments {
		assigned[a.SetARN], assigned[a.Principal.ID] = true, true
	}
	if len(v.Assignments) > 0 {
		v.writeLines(p)
		v.writeMembers(p, assigned)
		p.Line("Permission sets")
	}
	for _, set := range v.PermissionSets {
		if assigned[set.ARN] {
			p.Row(terminal.Plain, quote(set.Name), grants(set))
		}
	}
	v.writeSummary(p)
}

func (v *view) writeLines(p *terminal.Page) {
	p.Line("Access")
	lines := v.Lines(true)
	// What no resource claims comes last, where the eye lands.
	slices.SortStableFunc(lines, func(a, b orgaccess.Line) int { return cmp.Compare(a.State, b.State) })
	for _, line := range lines {
		text := list(each(line.Principals, v.principalName)) + " → " + list(each(line.Sets, quote)) + " in " + list(each(line.Places, v.place))
		if len(line.Accounts) > 1 {
			text += "; " + terminal.Count(len(line.Accounts), "account")
		}
		if len(line.Claims) > 0 {
			text += "; by " + list(v.owners(line.Claims))
		}
		p.Row(stateColours[line.State], string(line.State), text)
	}
}

func (v *view) principalName(who attach.Assignee) string {
	name := string(who.Kind) + "/" + quote(who.Label())
	if v.principals[who.ID].Deleted {
		name += " (deleted)"
	}
	return name
}

func (v *view) place(place orgaccess.Place) string {
	if len(place.Except) == 0 {
		return v.placeName(place.ID)
	}
	return v.placeName(place.ID) + " (except " + list(each(place.Except, v.placeName)) + ")"
}

func (v *view) placeName(id string) string {
	if _, isUnit := v.Organization.Units[id]; isUnit {
		return quote(v.Organization.Path(id))
	}
	name := v.Organization.Accounts[id].Name
	var notes []string
	// An account's name must not pass for another's, or for a unit's path.
	if v.namesakes[name] > 1 || strings.HasPrefix(name+"/", "Root/") {
		notes = append(notes, id)
	}
	if note := v.accountNote(id); note != "" {
		notes = append(notes, note)
	}
	if name = quote(cmp.Or(name, id)); notes != nil {
		name += " (" + list(notes) + ")"
	}
	return name
}

func (v *view) writeMembers(p *terminal.Page, assigned map[string]bool) {
	heading := "Members"
	if !v.NarrowedBy.Members {
		heading = "Through groups"
	}
	for _, group := range v.Principals {
		if group.Members == nil || !assigned[group.ID] {
			continue
		}
		if heading != "" {
			p.Line("%s", heading)
			heading = ""
		}
		p.Row(terminal.Plain, v.principalName(group.Assignee), cmp.Or(list(each(group.Members, func(id string) string { return quote(v.principals[id].Label()) })), "(nobody)"))
	}
}

func grants(set orgaccess.Set) string {
	var parts []string
	if len(set.Policies) > 0 {
		parts = append(parts, list(each(set.Policies, policyName)))
	}
	if set.InlinePolicy != "" {
		parts = append(parts, inlineSummary(set.InlinePolicy))
	}
	if parts == nil {
		parts = []string{"no policy found"}
	}
	if set.Boundary != "" {
		parts = append(parts, "boundary "+policyName(set.Boundary))
	}
	if len(set.Outdated) > 0 {
		parts = append(parts, "an earlier version in "+terminal.Count(len(set.Outdated), "account"))
	}
	return strings.Join(parts, "; ")
}

func (v *view) writeSummary(p *terminal.Page) {
	for _, line := range append([]string{v.summary()}, v.notes()...) {
		p.Line("%s", line)
	}
}
