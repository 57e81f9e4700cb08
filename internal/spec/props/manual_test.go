package props_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

var codeSpan = regexp.MustCompile("`([^`]+)`")

// section is the text under one heading of the manual.
type section string

// rows are the cells of the section's tables, without their heads.
func (s section) rows() (rows [][]string) {
	for line := range strings.Lines(string(s)) {
		if strings.HasPrefix(line, "|---") {
			rows = rows[:len(rows)-1]
		} else if strings.HasPrefix(line, "| ") {
			rows = append(rows, strings.Split(strings.Trim(line, "| \n"), " | "))
		}
	}
	return rows
}

func (s section) firstColumn() (names []string) {
	for _, row := range s.rows() {
		names = append(names, spans(row[0])...)
	}
	return names
}

// listed are the names on the line that begins with the label.
func (s section) listed(label string) []string {
	_, rest, _ := strings.Cut(string(s), "\n"+label)
	line, _, _ := strings.Cut(rest, "\n")
	return spans(line)
}

func spans(text string) (names []string) {
	for _, span := range codeSpan.FindAllStringSubmatch(text, -1) {
		names = append(names, span[1])
	}
	return names
}

func manual(t *testing.T) map[string]section {
	t.Helper()
	text, err := os.ReadFile("../../../docs/resources.md")
	if err != nil {
		t.Fatal(err)
	}
	sections := map[string]section{}
	for part := range strings.SplitSeq(strings.ReplaceAll(string(text), "\r", ""), "\n#") {
		heading, body, _ := strings.Cut(part, "\n")
		sections[strings.TrimLeft(heading, "# ")] = section(body)
	}
	return sections
}

func sameNames(t *testing.T, what string, code, doc []string) {
	t.Helper()
	set := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	if diff := cmp.Diff(set(code), set(doc)); diff != "" {
		t.Errorf("%s (-code +docs/resources.md):\n%s", what, diff)
	}
}

func TestManualAgreesWithSchema(t *testing.T) {
	doc := manual(t)
	var options, attributes, limits, documentedLimits []string
	for heading := range doc {
		if strings.HasPrefix(heading, "Custom::") && !props.IsOurs(heading) {
			t.Errorf("the manual has %s, which is no type", heading)
		}
	}
	for _, c := range props.Types() {
		sameNames(t, c.Name+" properties", slices.Concat(c.Targets, c.Policies), doc[c.Name].firstColumn())
		sameNames(t, c.Name+" options", c.Options, doc[c.Name].listed("Options:"))
		sameNames(t, c.Name+" attributes", c.Attributes, doc[c.Name].listed("Attributes:"))
		options, attributes = append(options, c.Options...), append(attributes, c.Attributes...)
	}
	sameNames(t, "common properties", props.Common(), doc["Resources"].firstColumn())
	sameNames(t, "options", options, doc["Options"].firstColumn())
	sameNames(t, "attributes", attributes, doc["Attributes"].firstColumn())
	for _, limit := range props.Limits() {
		limits = append(limits, fmt.Sprint(limit.What, ": ", limit.Most))
	}
	for _, row := range doc["Limits"].rows() {
		documentedLimits = append(documentedLimits, strings.Join(row, ": "))
	}
	sameNames(t, "limits", limits, documentedLimits)
}

func TestManualGivesTheRealDefaults(t *testing.T) {
	options := func(more map[string]any) attach.Options {
		more[props.PermissionSetArn], more[props.PolicyArn] = set, sns
		decl, err := props.Parse(props.PermissionSetType, more, account)
		if err != nil {
			t.Fatal(err)
		}
		return decl.Options
	}
	written := map[string]any{}
	for _, row := range manual(t)["Options"].rows() {
		written[spans(row[0])[0]] = spans(row[1])
	}
	force, err := props.Parse(props.ForceDetachType, map[string]any{props.RoleName: "app", props.DeleteInlinePolicies: written[props.DeleteInlinePolicies]}, account)
	if delete(written, props.DeleteInlinePolicies); err != nil || force.DeleteInline {
		t.Errorf("the manual's default of %s gives %t, %v", props.DeleteInlinePolicies, force.DeleteInline, err)
	}
	if diff := cmp.Diff(options(map[string]any{}), options(written)); diff != "" {
		t.Errorf("defaults (-code +docs/resources.md):\n%s", diff)
	}
}
