package offline_test

import (
	"bytes"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	update = flag.Bool("update", false, "rewrite the golden files")
	binary string
	// environment points AWS's endpoint and the proxies at a listener that only counts.
	environment []string
	connections atomic.Int32
)

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	directory, err := os.MkdirTemp("", "policylatch")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	binary = filepath.Join(directory, "policylatch")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../../../cmd/policylatch").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			connections.Add(1)
			connection.Close()
		}
	}()
	url := "http://" + listener.Addr().String()
	environment = []string{
		"PATH=" + os.Getenv("PATH"), "POLICYLATCH=" + binary, "AWS_ENDPOINT_URL=" + url, "HTTP_PROXY=" + url, "HTTPS_PROXY=" + url,
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
	}
	if m.Run(); connections.Load() > 0 {
		return fmt.Errorf("the offline commands opened %d connections", connections.Load())
	}
	return nil
}

type result struct {
	Stdout, Stderr string
	Exit           int
}

func execute(t *testing.T, directory, program string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = directory, environment, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func run(t *testing.T, directory, line string) result {
	t.Helper()
	words := strings.Fields(line)
	if strings.HasPrefix(line, "POLICYLATCH_") { // The line begins with variables.
		command := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
		return execute(t, directory, "env", slices.Insert(words, command, binary)...)
	}
	return execute(t, directory, binary, words...)
}

const demo = "../../../examples/demo"

func TestGoldenOutput(t *testing.T) {
	for _, c := range []struct{ name, directory, line string }{
		{"check-clean", demo, "check --strict task-role.yaml permission-set.yaml force-detach.yaml"},
		{"check-mistakes", "testdata", "check mistakes.yaml"},
		{"check-conflicts", "testdata", "check conflicts.yaml"},
		{"check-parameter", demo, "check exclusive.yaml -p Policies="},
		{"check-json", "testdata", "check --output json broken.yaml " + "../" + demo + "/twin.yaml"},
		{"simulate-rename", demo, "simulate --serial task-role.yaml task-role-renamed-resource.yaml other=twin.yaml --delete other --delete app"},
		{"simulate-replace", demo, "simulate --serial named-role.yaml -p Name=a named-role.yaml -p Name=b --expect role/Role=AmazonSQSReadOnlyAccess --expect-gone role/a"},
		{"simulate-by-hand", demo, "simulate --attach role/shared=AdministratorAccess,team/Own,boundary:PowerUserAccess --detach role/shared=Own " +
			"exclusive.yaml -p Policies=SecurityAudit --roll-back --expect role/shared=AdministratorAccess,boundary:PowerUserAccess exclusive.yaml"},
		{"simulate-existing", "testdata", "simulate --serial existing.yaml"},
		{"simulate-failure", demo, "simulate exclusive.yaml -p Policies= twin.yaml"},
		{"diff-text", "testdata", "diff review/old.yaml review/new.yaml --attach role/worker=ReadOnlyAccess"},
		{"diff-markdown", "testdata", "diff review/old.yaml review/new.yaml --attach role/worker=ReadOnlyAccess --output markdown"},
		{"diff-json", "testdata", "diff review/old.yaml review/new.yaml --attach role/worker=ReadOnlyAccess --output json"},
		{"simulate-json", demo, "simulate --output json --region cn-north-1 --account 111122223333 twin.yaml --expect role/ecsTaskRole="},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r, file := run(t, c.directory, c.line), filepath.Join("testdata", c.name+".golden")
			got := fmt.Sprintf("$ policylatch %s\n%s--- stderr\n%s--- exit %d\n", c.line, r.Stdout, r.Stderr, r.Exit)
			if *update {
				write(t, file, []byte(got))
			}
			if diff := cmp.Diff(string(read(t, file)), got); diff != "" {
				t.Errorf("the output differs (-want +got); run with -update if that is intended:\n%s", diff)
			}
		})
	}
}

func TestStrictFailsOnWarnings(t *testing.T) {
	if r := run(t, "testdata", "check --strict conflicts.yaml"); r.Exit != 1 || !strings.Contains(r.Stderr, "0 errors") {
		t.Errorf("got %+v", r)
	}
}

func TestAWrongEndStateFails(t *testing.T) {
	for flag, says := range map[string]string{
		"--expect role/ecsTaskRole=SNSFullAccess":                      "but it has AmazonSNSFullAccess",
		"--expect role/ecsTaskRole=AmazonSNSFullAccess,ReadOnlyAccess": "but it has AmazonSNSFullAccess",
		"--expect role/ecsTaskRole=boundary:AmazonSNSFullAccess":       "but it has AmazonSNSFullAccess",
		"--expect user/ecsTaskRole=":                                   "does not exist",
		"--expect-gone role/ECSTASKROLE":                               "but it exists",
	} {
		if r := run(t, demo, "simulate twin.yaml "+flag); r.Exit != 1 || !strings.Contains(r.Stderr, says) {
			t.Errorf("%s: got %+v, want a failure that says %q", flag, r, says)
		}
	}
}

func TestTheDemo(t *testing.T) {
	t.Parallel()
	if r := execute(t, "../../..", "sh", "scripts/demo"); r.Exit != 0 || strings.Count(r.Stdout, "\n=== ") != 8 {
		t.Errorf("exit %d:\n%s%s", r.Exit, r.Stdout, r.Stderr)
	}
}

func read(t *testing.T, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t testing.TB, file string, data []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
}
