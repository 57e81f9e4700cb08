//go:build e2e

package e2e

import (
	"bufio"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	rewriteTutorials = flag.Bool("rewrite-tutorials", false, "put the commands' output into the tutorials")

	tutorialFile  = regexp.MustCompile("(?s)Save (?:this|it) as `([^`]+)`.*?```yaml\n(.*?)```")
	tutorialStep  = regexp.MustCompile("```sh\n([^`]*)```\n```text\n([^`]*)```")
	timesAndIDs   = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\b[0-9a-f]{24}\b`)
	blankAtTheTop = regexp.MustCompile(`^\n+`)
)

// Each tutorial is followed as a reader would, with the AWS CLI and the built command, in the sandbox.
func TestTheTutorials(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	run(t, nil, "go", "build", "-o", bin, "./test/sandbox", "./cmd/policylatch")
	for _, page := range []string{"tutorial-role.md", "tutorial-organisation.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			path, folder := "../../docs/"+page, t.TempDir()
			text, err := os.ReadFile(path)
			must(t, err)
			for _, file := range tutorialFile.FindAllSubmatch(text, -1) {
				must(t, os.WriteFile(filepath.Join(folder, string(file[1])), file[2], 0o600))
			}
			steps := tutorialStep.FindAllStringSubmatch(string(text), -1)
			if commands := strings.Count(string(text), "```sh"); commands != len(steps) {
				t.Fatalf("%d of %d blocks of commands show their output", len(steps), commands)
			}
			// One shell runs them all, since a later step may use an earlier one's variable.
			const between = "=== end of a step\n"
			script := startSandbox(t, bin, strings.Fields(codeBlocks(t, page, "1. Install the provider", "ini")[0]))
			for _, step := range steps {
				script += step[1] + "printf '" + between + "'\n"
			}
			shell := exec.CommandContext(t.Context(), "sh", "-c", script)
			shell.Dir, shell.Env = folder, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "AWS_PAGER=", "TZ=UTC")
			out, err := shell.CombinedOutput()
			must(t, err)

			outputs := strings.Split(string(out), between)
			rewritten := tutorialStep.ReplaceAllStringFunc(string(text), func(shown string) string {
				got := "```sh\n" + tutorialStep.FindStringSubmatch(shown)[1] + "```\n```text\n" + blankAtTheTop.ReplaceAllString(outputs[0], "") + "```"
				if outputs = outputs[1:]; !*rewriteTutorials && timesAndIDs.ReplaceAllString(got, "") != timesAndIDs.ReplaceAllString(shown, "") {
					t.Errorf("got\n%s\nand the page has\n%s", got, shown)
				}
				return got
			})
			if *rewriteTutorials {
				must(t, os.WriteFile(path, []byte(rewritten), 0o600))
			}
		})
	}
}

// startSandbox returns the line that points a shell at it.
func startSandbox(t *testing.T, bin string, parameters []string) string {
	sandbox := exec.CommandContext(t.Context(), filepath.Join(bin, "sandbox"), parameters...)
	stdout, err := sandbox.StdoutPipe()
	must(t, err)
	must(t, sandbox.Start())
	t.Cleanup(func() { _ = sandbox.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return line
}
