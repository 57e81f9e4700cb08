package offline_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

func TestTheManualsCommands(t *testing.T) {
	t.Parallel()
	matches := regexp.MustCompile("(?m)^policylatch (.*examples/.*)(?:\n```\n```text\n([^`]*))?").FindAllStringSubmatch(string(read(t, "../../../docs/review.md")), -1)
	if len(matches) < 3 {
		t.Fatalf("the page has %d commands", len(matches))
	}
	for _, match := range matches {
		if r := run(t, "../../..", match[1]); r.Exit == 1 || match[2] != "" && r.Stdout != match[2] {
			t.Errorf("%s: got %+v, want %q", match[1], r, match[2])
		}
	}
}

// yamlUnder returns the YAML blocks under a heading of the manual.
func yamlUnder(t *testing.T, page, heading string, want int) (blocks []string) {
	t.Helper()
	_, section, _ := strings.Cut(string(read(t, "../../../docs/"+page)), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) != want {
		t.Fatalf("%q has %d templates, want %d", heading, len(blocks), want)
	}
	return blocks
}

func TestTheManualsMovesKeepAccess(t *testing.T) {
	set := yamlUnder(t, "migrating.md", "From a permission set's own list", 3)
	assigned := func(template, source string) string {
		return template + "  T: {Type: AWS::SSO::Assignment, Properties: {PermissionSetArn: !GetAtt " + source + ".PermissionSetArn, TargetId: '111111111111'}}"
	}
	start, adopted, moved := assigned(set[0], "Support"), assigned(set[1], "Support"), assigned(set[2], "Queues")
	own := files(yamlUnder(t, "migrating.md", "From a custom resource of your own", 2)...)
	try(t, []trial{
		{"a set's policies are adopted", files(start, adopted), compare, 2, []string{"No change of access, with 1 warning", "whole list"}},
		{"the set leaves the template", files(adopted, moved), compare, 0, nil},
		{"and the policy goes with the resource", files(start, adopted, moved, empty), "simulate t0 t1 t2 --expect permission-set/Support=AmazonSQSReadOnlyAccess t3 --expect permission-set/Support=", 0, nil},
		{"one's own resource is replaced", own, "simulate --attach role/worker=AmazonSQSReadOnlyAccess t0 t1 --roll-back --expect role/worker=AmazonSQSReadOnlyAccess t1 --delete app --expect role/worker=", 0, nil},
	})
}

func TestTheManualsWorkflowFailsOnlyIfTheDeployWould(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	write(t, filepath.Join(directory, "workflow"), []byte(yamlUnder(t, "review.md", "diff", 1)[0]))
	workflow, err := cfntemplate.LoadDocument(filepath.Join(directory, "workflow"))
	if err != nil {
		t.Fatal(err)
	}
	script := "PATH=" + filepath.Dir(binary) + ":$PATH\n"
	workflow.Visit(func(step *cfntemplate.Node) {
		if step.Get("name").String() == "Compare" {
			script += step.Get("run").String()
		}
	})
	for properties, want := range map[string]struct {
		exit int
		says string
	}{audit: {0, "+ SecurityAudit"}, "RoleName: a": {1, "**Error:**"}} {
		write(t, filepath.Join(directory, "new/template.yaml"), []byte(resources+ours("A", properties)))
		execute(t, directory, "sh", "-ec", script).must(t, want.exit)
		execute(t, directory, "cat", "access.md").must(t, 0, want.says)
	}
	// This is how a Go program ends when it runs out of memory before it can ask for a signal.
	execute(t, directory, "sh", "-ec", "policylatch() { return 2; }\n"+script).must(t, 1)
}
