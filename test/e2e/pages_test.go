package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	installs "github.com/policylatch/policylatch/internal/spec/install"
)

// section is the text of a page of the manual from a heading to the next one.
func section(t *testing.T, page, heading string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	must(t, err)
	_, rest, found := strings.Cut(string(text), "# "+heading+"\n")
	if !found {
		t.Fatalf("docs/%s has no heading %q", page, heading)
	}
	body, _, _ := strings.Cut(rest, "\n##")
	return body
}

// codeBlocks returns a section's blocks in a language. There must be one at least.
func codeBlocks(t *testing.T, page, heading, language string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section(t, page, heading), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("docs/%s has no %s block under %q", page, language, heading)
	}
	return blocks
}

// evaluateTemplate also holds each value to its parameter's AllowedPattern, as CloudFormation would.
func evaluateTemplate(t *testing.T, parameters map[string]string) installs.Provider {
	t.Helper()
	provider, err := installs.Evaluate(installs.Site{}, parameters)
	must(t, err)
	for name, value := range parameters {
		parameter, items := installs.Template().Root.Get("Parameters").Get(name), []string{value}
		if parameter.Get("Type").String() == "CommaDelimitedList" {
			items = strings.Split(value, ",")
		}
		for _, item := range items {
			if pattern := parameter.Get("AllowedPattern").String(); pattern != "" && !regexp.MustCompile("^("+pattern+")$").MatchString(item) {
				t.Fatalf("%s does not take %q", name, item)
			}
		}
	}
	return provider
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
