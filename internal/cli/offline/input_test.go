package offline_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// asJSON writes a node with its keys in their order.
func asJSON(n *cfntemplate.Node) string {
	quote := func(text string) string { quoted, _ := json.Marshal(text); return string(quoted) }
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, asJSON(item))
	}
	for _, key := range n.Keys {
		parts = append(parts, quote(key)+": "+asJSON(n.Fields[key]))
	}
	switch n.Kind {
	case cfntemplate.List:
		return "[" + strings.Join(parts, ", ") + "]"
	case cfntemplate.Map:
		return "{" + strings.Join(parts, ",\n\t") + "}"
	case cfntemplate.Null:
		return "null"
	}
	return quote(n.Text)
}

// savedForms is a template as Windows and editors save it.
func savedForms(t *testing.T, original []byte) map[string][]byte {
	template, err := cfntemplate.Parse("original", original)
	if err != nil {
		t.Fatal(err)
	}
	crlf := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")) }
	utf16 := func(order unicode.Endianness, data []byte) []byte {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(crlf(data))
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	jsonForm := []byte(asJSON(template.Root))
	return map[string][]byte{
		"CRLF": crlf(original), "byte-order mark": append([]byte("\xEF\xBB\xBF"), original...),
		"UTF-16LE": utf16(unicode.LittleEndian, original), "UTF-16BE": utf16(unicode.BigEndian, original),
		"JSON": jsonForm, "JSON in UTF-16": utf16(unicode.LittleEndian, jsonForm),
	}
}

var attachLines = regexp.MustCompile(`(  \+ attach .*\n)+`)

func TestExamplesGiveTheSameResultHoweverTheyAreSaved(t *testing.T) {
	files, err := filepath.Glob("../../../examples/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			directory, original := t.TempDir(), read(t, file)
			results := func(data []byte) [2]result {
				write(t, filepath.Join(directory, "template"), data)
				simulated := run(t, directory, "simulate --serial template")
				// One resource's targets change in parallel.
				simulated.Stdout = attachLines.ReplaceAllStringFunc(simulated.Stdout, func(lines string) string {
					return strings.Join(slices.Sorted(strings.Lines(lines)), "")
				})
				return [2]result{run(t, directory, "check --strict template"), simulated}
			}
			want := results(original)
			if want[0].Exit != 0 || want[1].Exit != 0 || !strings.Contains(want[1].Stdout, "after: ") {
				t.Fatalf("the original gives %+v", want)
			}
			for form, data := range savedForms(t, original) {
				if diff := cmp.Diff(want, results(data)); diff != "" {
					t.Errorf("%s (-original +saved):\n%s", form, diff)
				}
			}
		})
	}
}

func TestFindingsKeepTheirLinesHoweverTheFileIsSaved(t *testing.T) {
	directory, want := t.TempDir(), run(t, "testdata", "check mistakes.yaml")
	for form, data := range savedForms(t, read(t, "testdata/mistakes.yaml")) {
		write(t, filepath.Join(directory, "mistakes.yaml"), data)
		got := run(t, directory, "check mistakes.yaml")
		if got.Stderr != want.Stderr || !strings.HasPrefix(form, "JSON") && got != want {
			t.Errorf("%s: got %+v, want %+v", form, got, want)
		}
	}
}

func refusesInOneLine(t *testing.T, directory, line, says string) {
	t.Helper()
	r := run(t, directory, line)
	if r.Exit != 1 || r.Stdout != "" || strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, says) {
		t.Errorf("%s: got %+v, want only one line that says %q", line, r, says)
	}
}

func TestABadFileIsRefusedInOneLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	directory := t.TempDir()
	for name, c := range map[string]struct{ text, says string }{
		"large":   {"Resources: {}\n" + strings.Repeat("# padding\n", cfntemplate.MaxSize/10), "large: the file is over 5 MB"},
		"bomb":    {bomb + "Resources: {}\n", "YAML aliases expand to too much"},
		"broken":  {string(read(t, "testdata/broken.yaml")), "broken:5: not valid YAML"},
		"json":    {"{\"Resources\": {\n\"A\": {},\n}}", "json:3: not valid JSON"},
		"comma":   {"{\"Resources\": {\n\t\"A\": {},\n}}", "line 2 ends a list or a map with a comma"},
		"comment": {"// mine\n{\n\"Resources\": {}}", "line 1 is a comment"},
		"fence":   {"```yaml\nResources: {}\n```\n", "line 1 is a Markdown fence"},
		"tab":     {"Resources:\n\tA: {Type: B}\n", "line 2 is indented with a tab"},
		"space":   {"Resources:\n  A:\n    Type:\u00a0B\n", "line 3 has a non-breaking space"},
		"empty":   {"", "no Resources section"},
		"binary":  {"PK\x03\x04\x00\x00\xff", "save it as UTF-8"},
		"clash":   {"Parameters: {A: {Type: String}}\nResources: {A: {Type: B}}", `clash:2: "A" is also the parameter on line 1`},
	} {
		write(t, filepath.Join(directory, name), []byte(c.text))
		refusesInOneLine(t, directory, "check "+name, c.says)
		refusesInOneLine(t, directory, "simulate "+name, c.says)
	}
	for _, command := range []string{"check", "simulate"} {
		refusesInOneLine(t, directory, command+" absent", "absent: ")
		refusesInOneLine(t, directory, command+" .", "give the path of a YAML or JSON template")
		refusesInOneLine(t, directory, command, "no template is given")
	}
}

func TestABadCommandLineIsRefusedBeforeAnythingRuns(t *testing.T) {
	for line, says := range map[string]string{
		"check twin.yaml -p Name=a":                    `no template has the parameter "Name"`,
		"simulate twin.yaml -p Name=a":                 `no template has the parameter "Name"`,
		"simulate twin.yaml -p Name":                   "NAME=VALUE",
		"simulate twin.yaml named-role.yaml":           `parameter "Name" has no default`,
		"simulate twin.yaml --delete other":            "no template before it goes to that stack",
		"simulate twin.yaml --attach role/a":           "TARGET=POLICY",
		"simulate twin.yaml --expect a=ReadOnlyAccess": "role/NAME",
		"simulate --roll-back twin.yaml":               "put it after the template",
		"simulate twin.yaml --account 12":              "12 digits",
	} {
		refusesInOneLine(t, demo, line, says)
	}
}
