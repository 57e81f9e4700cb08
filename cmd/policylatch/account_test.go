package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"

	// The test runs a binary, and go test must know to run it again when this changes.
	_ "github.com/policylatch/policylatch/internal/cli"
)

const (
	root    = "../.."
	managed = "arn:aws:iam::aws:policy/"
	// operator is the command's access key, which the simulator logs its calls under.
	operator = "test"
)

var (
	update = flag.Bool("update", false, "rewrite the golden files")
	binary string
)

func TestMain(m *testing.M) {
	flag.Parse()
	// The tests wait on the simulator, not on the processor.
	if parallel := flag.Lookup("test.parallel"); parallel.Value.String() == parallel.DefValue {
		_ = parallel.Value.Set("12")
	}
	dir, err := os.MkdirTemp("", "policylatch")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "policylatch.exe")
	if out, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// account is a simulated account on loopback, and a transcript of the commands run against it.
type account struct {
	*world.World
	t        *testing.T
	provider *provider.Provider
	set      attach.Target
	env      []string
	stdin    string
	// limit is how long a command may take, if not two minutes.
	limit      time.Duration
	transcript strings.Builder
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// isolated is an environment with no way to a real account.
func isolated(t *testing.T, endpoint string) []string {
	home := t.TempDir()
	return []string{
		"HOME=" + home, "USERPROFILE=" + home, "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"), "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + operator, "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1", "AWS_ENDPOINT_URL=" + endpoint,
	}
}

// emptyAccount has policylatch installed and no stack.
func emptyAccount(t *testing.T, settings map[string]string) *account {
	t.Parallel()
	w := world.New(world.Options{
		Environment: settings,
		Cloud:       awssim.Options{Behaviour: awssim.Behaviour{Latency: time.Millisecond, ProvisionTime: time.Millisecond}},
		Stacks:      stacksim.Config{Hurry: true, PhaseGap: time.Millisecond},
	})
	server := httptest.NewServer(w.Cloud)
	t.Cleanup(server.Close)
	t.Cleanup(w.Close)
	p, err := provider.New(w.Cloud.Config("setup"), func(name string) string { return map[string]string{"POLICYLATCH_TABLE": world.Table}[name] })
	must(t, err)
	return &account{World: w, t: t, provider: p, env: isolated(t, server.URL)}
}

// cleanAccount has the stacks in testdata deployed, under no limits. The settings
// are what the function has been given since.
func cleanAccount(t *testing.T, settings map[string]string) *account {
	a := emptyAccount(t, settings)
	for name := range settings {
		a.Setenv(name, "*")
	}
	for kind, names := range map[awssim.Kind][]string{
		awssim.Role: {"ecsTaskRole", "builder", "batch"}, awssim.User: {"intern", "break-glass"}, awssim.Group: {"auditors"},
	} {
		for _, name := range names {
			_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: kind, Name: name})
			must(t, err)
		}
	}
	set, err := a.Cloud.SSO.CreatePermissionSet("Developers")
	a.set = attach.Target{Kind: attach.PermissionSet, Name: set}
	must(t, err, a.Cloud.SSO.Assign(set, "111111111111"),
		a.Cloud.IAM.Attach("person", awssim.Role, "ecsTaskRole", managed+"AmazonS3ReadOnlyAccess"),
		a.Cloud.IAM.Attach("person", awssim.Role, "ecsTaskRole", managed+"AWSXRayDaemonWriteAccess"),
		a.Cloud.IAM.Attach("person", awssim.Role, "builder", managed+"CloudWatchReadOnlyAccess"),
		a.Cloud.IAM.Attach("person", awssim.User, "break-glass", managed+"SecurityAudit"))
	for _, stack := range []string{"app", "old-app"} {
		if result, err := a.DeployFile(stack, "testdata/"+stack+".yaml", nil, stacksim.Options{}); err != nil || !result.OK() {
			t.Fatalf("deploying %s: %v\n%s", stack, err, result)
		}
	}
	a.age(role("ecsTaskRole"), role("builder"), role("batch"), attach.Target{Kind: attach.Group, Name: "auditors"}, a.set)
	return a
}

// driftedAccount has one finding of each kind.
func driftedAccount(t *testing.T, settings map[string]string) *account {
	a := cleanAccount(t, settings)
	iam := a.Cloud.IAM
	_, err := a.Delete("old-app")
	must(t, err,
		iam.Detach("person", awssim.Role, "ecsTaskRole", managed+"AmazonSQSFullAccess"),
		iam.SetBoundary("person", awssim.Role, "ecsTaskRole", ""),
		iam.Attach("person", awssim.Role, "builder", managed+"AdministratorAccess"),
		iam.Attach("person", awssim.User, "intern", managed+"SecurityAudit"),
		iam.Detach("person", awssim.Group, "auditors", managed+"SecurityAudit"), iam.Delete("person", awssim.Group, "auditors"),
		iam.Detach("person", awssim.Role, "batch", managed+"SecurityAudit"), iam.Delete("person", awssim.Role, "batch"))
	_, err = iam.Create(awssim.Principal{Kind: awssim.Role, Name: "batch"})
	must(t, err)
	// Any change leaves the set's account outdated.
	must(t, a.Cloud.SSO.Attach("person", "Developers", managed+"SecurityAudit"), a.Cloud.SSO.Detach("person", "Developers", managed+"SecurityAudit"))
	a.edit(a.set, func(l *ledger.Ledger) { l.NeedsProvisioning = true })
	return a
}

func role(name string) attach.Target { return attach.Target{Kind: attach.Role, Name: name} }

func (a *account) edit(target attach.Target, change func(*ledger.Ledger)) {
	a.t.Helper()
	turn, err := a.provider.Ledgers.TryLock(a.t.Context(), target, "setup", nil)
	if err != nil || turn == nil {
		a.t.Fatalf("locking %s: %v", target, err)
	}
	change(turn.Ledger)
	must(a.t, turn.End(a.t.Context(), nil))
}

// age stands for the minute in which a ledger remembers its changes: a binary runs in real time.
func (a *account) age(targets ...attach.Target) {
	for _, target := range targets {
		a.edit(target, func(l *ledger.Ledger) {
			l.Principal.Seen = l.Principal.Seen.Add(-time.Minute)
			for _, write := range l.Writes() {
				write.At, write.Reverses = write.At.Add(-time.Minute), time.Time{}
			}
			for _, claim := range l.Claims {
				claim.Renewed = claim.Renewed.Add(-time.Minute)
			}
		})
	}
}

type outcome struct {
	stdout, stderr string
	code           int
}

func (a *account) command(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(a.t.Context(), max(a.limit, 2*time.Minute))
	a.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, strings.Fields(line)...)
	cmd.Dir, cmd.Env, cmd.Stdin = root, a.env, strings.NewReader(a.stdin)
	return cmd
}

func (a *account) run(line string) outcome {
	a.t.Helper()
	var stdout, stderr strings.Builder
	cmd := a.command(line)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		a.t.Fatal(err)
	}
	o := outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	fmt.Fprintf(&a.transcript, "$ policylatch %s\n%s", line, o.stdout)
	for line := range strings.Lines(o.stderr) {
		fmt.Fprintf(&a.transcript, "stderr: %s\n", strings.TrimSpace(line))
	}
	fmt.Fprintf(&a.transcript, "exit %d\n\n", o.code)
	return o
}

// varying is what differs between runs, and what stands for it in a golden file.
var varying = map[*regexp.Regexp]string{
	regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)`):  "2030-01-01T00:00:00Z",
	regexp.MustCompile(`-[0-9a-f]{24}\b`):                           "-" + strings.Repeat("0", 24),
	regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`): "UUID",
	regexp.MustCompile(`ssoins-[0-9a-f]{16}`):                       "ssoins-" + strings.Repeat("1", 16),
	regexp.MustCompile(`ps-[0-9a-f]{16}`):                           "ps-" + strings.Repeat("2", 16),
}

func steady(text string) string {
	for pattern, constant := range varying {
		text = pattern.ReplaceAllString(text, constant)
	}
	return text
}

// golden compares the transcript with the file named after the test.
func (a *account) golden() {
	a.t.Helper()
	got := steady(a.transcript.String())
	path := filepath.Join("testdata", strings.TrimPrefix(a.t.Name(), "Test")+".golden")
	if *update {
		must(a.t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	must(a.t, err)
	if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r\n", "\n"), got); diff != "" {
		a.t.Errorf("output differs from %s (-want +got):\n%s", path, diff)
	}
}

func (a *account) wantAttached(kind awssim.Kind, name string, policies ...string) {
	a.t.Helper()
	for i := range policies {
		policies[i] = managed + policies[i]
	}
	slices.Sort(policies)
	if got := a.Cloud.IAM.Attached(kind, name); !slices.Equal(got, policies) {
		a.t.Errorf("%s has %v, want %v", name, got, policies)
	}
}

var reading = regexp.MustCompile(`^(Get|List|Describe|Scan|Query|TransactGet)`)

func (a *account) wantNoWrites() {
	a.t.Helper()
	for _, call := range a.Cloud.Calls() {
		if call.Caller == operator && !reading.MatchString(call.Operation) {
			a.t.Errorf("the command made a change: %s", call)
		}
	}
}
