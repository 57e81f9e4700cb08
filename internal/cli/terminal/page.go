package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
	"github.com/policylatch/policylatch/internal/store/agenda"
)

// Colour is an ANSI code. All have two digits, so that a column stays aligned.
type Colour int

// The colours.
const (
	Red    Colour = 31
	Green  Colour = 32
	Yellow Colour = 33
	Plain  Colour = 39
)

// Page is text in which neighbouring rows line up. Whatever is written to it stays on its line.
type Page struct {
	columns *tabwriter.Writer
	console *Console
}

// Line writes one line.
func (p *Page) Line(format string, args ...any) {
	fmt.Fprintln(p.columns, OneLine(p.console.Names.In(fmt.Sprintf(format, args...))))
}

// Row writes indented cells, the first in colour.
func (p *Page) Row(c Colour, cells ...string) {
	for len(cells) > 1 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	for i := range cells {
		cells[i] = OneLine(p.console.Names.In(cells[i]))
	}
	if p.console.coloured {
		cells[0] = fmt.Sprintf("\x1b[%dm%s\x1b[%dm", c, cells[0], Plain)
	}
	fmt.Fprintln(p.columns, "  "+strings.Join(cells, "\t"))
}

// Owner spells a resource for a cell.
func (p *Page) Owner(owner attach.Owner) string {
	if owner.StackID == "" {
		return "-"
	}
	return stackwalk.Name(owner, p.console.Region)
}

// NotChecked writes a line for each gap. One missing permission can hide hundreds
// of stacks, so only the first few gaps with the same problem are named.
func (p *Page) NotChecked(gaps coverage.Gaps) {
	const named = 3
	alike := map[string]int{}
	for _, gap := range gaps {
		if failure, ok := errors.AsType[*refusal.Failure](gap.Cause); ok {
			if alike[failure.Problem]++; alike[failure.Problem] > named {
				continue
			}
		}
		p.Line("Not checked: %s.", strings.TrimSuffix(gap.String(), "."))
	}
	for _, problem := range slices.Sorted(maps.Keys(alike)) {
		if alike[problem] > named {
			p.Line("Not checked: %d more, because %s.", alike[problem]-named, problem)
		}
	}
}

// Heading names the target that the rows below it are about.
func Heading(target attach.Target) string {
	if target == (attach.Target{}) {
		return "No known target"
	}
	return target.String()
}

// Stamp spells a time.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// setMention is a permission set as a Target's String or Title has it. Elsewhere, as in an allow-list, the ARN is meant.
var setMention = regexp.MustCompile(`(permission-set/|ermission set ")(arn:[a-z-]+:sso:::permissionSet/[\w.-]+/ps-[\w-]+)`)

// SetNames holds permission sets' names by their ARNs. The table knows only
// the ARNs, and people only the names.
type SetNames struct{ sync.Map }

// Of is a permission set's name, or "" if it is not known or the target is no set.
func (n *SetNames) Of(target attach.Target) string {
	name, _ := n.Load(target.Name)
	text, _ := name.(string)
	return text
}

// In puts the names in place of the ARNs, also within AWS's and the function's sentences.
func (n *SetNames) In(text string) string {
	return setMention.ReplaceAllStringFunc(text, func(mention string) string {
		parts := setMention.FindStringSubmatch(mention)
		return parts[1] + cmp.Or(n.Of(attach.Target{Name: parts[2]}), parts[2])
	})
}

// Hold describes a hold, without its target.
func Hold(hold agenda.Hold) string {
	return strings.TrimSuffix(fmt.Sprintf("on hold since %s, by %s: %s", Stamp(hold.At), hold.By, hold.Reason), ": ")
}
