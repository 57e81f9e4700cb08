package change

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/scan"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
)

func (p *Plan) writeActions(page *terminal.Page) {
	for i, a := range p.Actions {
		if i == 0 || a.Target.Key() != p.Actions[i-1].Target.Key() {
			page.Line("%s", terminal.Heading(a.Target))
		}
		switch {
		case a.Result == Skipped && i > 0 && sameSkip(p.Actions[i-1], a):
		case a.Result == Skipped:
			page.Row(terminal.Yellow, "skip", page.Owner(a.Owner), a.Reason)
		case a.What == "provision":
			page.Row(terminal.Green, a.What, "-", "to every account that has it")
		case a.What == "rebuild":
			page.Row(terminal.Green, a.What, page.Owner(a.Owner), cmp.Or(joined(a.Policies), "-"))
		case a.What == "release":
			page.Row(terminal.Yellow, a.What, page.Owner(a.Owner), a.Claim)
		}
		a.writeAssignments(page)
		for _, reason := range a.Refused {
			page.Row(terminal.Yellow, "refuse", "-", reason)
		}
		for _, change := range a.Changes {
			switch {
			case change.Policy == "":
				page.Row(terminal.Red, "remove-boundary", page.Owner(a.Owner))
			case change.Removes():
				page.Row(terminal.Red, string(change.Action), page.Owner(a.Owner), string(change.Policy))
			default:
				page.Row(terminal.Green, string(change.Action), page.Owner(a.Owner), string(change.Policy))
			}
		}
		for _, note := range a.Notes {
			page.Row(terminal.Yellow, "note", page.Owner(a.Owner), note)
		}
	}
}

func sameSkip(a, b *Action) bool {
	return a.Target == b.Target && a.Owner == b.Owner && a.Reason == b.Reason
}

func joined(policies []attach.Policy) string {
	var arns []string
	for _, policy := range policies {
		arns = append(arns, string(policy))
	}
	return strings.Join(arns, ", ")
}

func (p *Plan) writeResults(page *terminal.Page) {
	for _, a := range p.Actions {
		if a.Result == Failed {
			page.Line("Failed on %s: %s", terminal.Heading(a.Target), a.Reason)
		}
	}
	var parts []string
	for _, r := range []Result{Done, Failed, Planned, Skipped} {
		if p.count(r) > 0 {
			parts = append(parts, fmt.Sprint(p.count(r), " ", r))
		}
	}
	if len(parts) == 0 {
		parts = []string{"Nothing to do"}
	}
	page.Line("%s.", strings.Join(parts, ", "))
	if len(p.Remaining) > 0 {
		page.Line(`With the claims rebuilt, this is left. Run "policylatch repair" again.`)
		scan.WriteFindings(page, p.Remaining)
	}
}
