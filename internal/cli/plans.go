package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// This file writes the plan and the results of repair and release.

func writeActions(p *page, actions []*action) {
	for i, a := range actions {
		if i == 0 || a.Target.Key() != actions[i-1].Target.Key() {
			p.line("%s", heading(a.Target))
		}
		switch {
		case a.Result == skipped:
			p.row(yellow, "skip", ownerName(a.Owner), a.Reason)
		case a.What == "provision":
			p.row(green, a.What, "-", "to every account that has it")
		case a.What == "rebuild":
			p.row(green, a.What, ownerName(a.Owner), cmp.Or(joined(a.Policies), "-"))
		case a.What == "release":
			p.row(yellow, a.What, ownerName(a.Owner), a.Claim)
		}
		for _, reason := range a.Refused {
			p.row(yellow, "refuse", "-", reason)
		}
		for _, change := range a.Changes {
			switch {
			case change.Policy == "":
				p.row(red, "remove-boundary", ownerName(a.Owner))
			case change.Removes():
				p.row(red, string(change.Action), ownerName(a.Owner), string(change.Policy))
			default:
				p.row(green, string(change.Action), ownerName(a.Owner), string(change.Policy))
			}
		}
		for _, note := range a.Notes {
			p.row(yellow, "note", ownerName(a.Owner), note)
		}
	}
}

func joined(policies []attach.Policy) string {
	var arns []string
	for _, policy := range policies {
		arns = append(arns, string(policy))
	}
	return strings.Join(arns, ", ")
}

func (w *work) writeResults(p *page, tally map[result]int) {
	for _, a := range w.Actions {
		if a.Result == failed {
			p.line("Failed on %s: %s", heading(a.Target), a.Reason)
		}
	}
	var parts []string
	for _, r := range []result{done, failed, planned, skipped} {
		if tally[r] > 0 {
			parts = append(parts, fmt.Sprint(tally[r], " ", r))
		}
	}
	if len(parts) == 0 {
		parts = []string{"Nothing to do"}
	}
	p.line("%s.", strings.Join(parts, ", "))
	if len(w.Remaining) > 0 {
		p.line(`With the claims rebuilt, this is left. Run "policylatch repair" again.`)
		writeFindings(p, w.Remaining)
	}
	writeNotChecked(p, w.NotChecked)
}
