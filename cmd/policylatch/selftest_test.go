package main

import (
	"bufio"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

var (
	runID = regexp.MustCompile(`selftest-[0-9a-f]{8}`)
	// Stories run side by side, so their lines of progress come in any order.
	storyProgress = regexp.MustCompile(`(?m)^stderr: [a-z-]+ on a .*\n`)
)

func (a *account) wantNothingLeft() {
	a.t.Helper()
	if stacks, principals, sets := a.Engine.Stacks(), a.Cloud.IAM.Principals(), a.Cloud.SSO.PermissionSets(); len(stacks)+len(principals)+len(sets) > 0 {
		a.t.Errorf("%d stacks, %d principals and %d permission sets are left", len(stacks), len(principals), len(sets))
	}
}

func TestSelftest(t *testing.T) {
	a, _ := installedAccount(t, nil)
	a.stdin = "y\n"
	if o := a.run("selftest --settle 0s"); !strings.Contains(o.stderr, "twin on a role: checking after") || strings.Contains(o.stdout, a.Cloud.Account) {
		t.Errorf("no progress, or the account in the report: %+v", o)
	}
	a.wantNothingLeft()
	a.goldenOfAnyRelease()
}

func TestSelftestOnPermissionSets(t *testing.T) {
	a, _ := installedAccount(t, map[string]string{"AllowedPolicies": "arn:*:iam::*:policy/app/*", "AllowedTargets": "*", "IdentityCenterRegion": "us-east-1"})
	a.run("selftest --yes --settle 0s --permission-set --story attach,set-update --output json")
	a.wantNothingLeft()
	a.goldenOfAnyRelease()
}

func TestSelftestThatFails(t *testing.T) {
	a, _ := installedAccount(t, nil)
	a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
		if call.Operation == "AttachRolePolicy" {
			fault.Code = "InvalidInput"
		}
		return fault
	})
	if o := a.run("selftest --yes --settle 0s --story attach"); o.code != 2 || !regexp.MustCompile(`failed +role +attach +a deploy ended in ROLLBACK_COMPLETE .*InvalidInput`).MatchString(o.stdout) {
		t.Errorf("got %+v", o)
	}
	a.wantNothingLeft()
}

func TestSelftestThatDoesNotBegin(t *testing.T) {
	a, _ := installedAccount(t, nil)
	for _, line := range []string{"selftest --dry-run", "selftest --story attach", "selftest --story twins", "selftest --permission-set", "selftest --clean-up"} {
		a.run(line)
	}
	a.wantNoWrites()
	a.denyOperator("DeleteStack", "ListStacks")
	a.run("selftest --yes --story attach")
	a.wantOneLine("selftest --clean-up", "CloudFormation denied ListStacks")
	a.wantNothingLeft()
	a.goldenOfAnyRelease()
}

// signalSelftest sends a signal to a run whose first check has begun, with the policy attached, and waits for its end.
func (a *account) signalSelftest(signal os.Signal) outcome {
	var stdout strings.Builder
	cmd := a.command("selftest --yes --settle 60s --story attach")
	cmd.Stdout = &stdout
	pipe, err := cmd.StderrPipe()
	must(a.t, err, cmd.Start())
	stderr := bufio.NewReader(pipe)
	for line := ""; !strings.Contains(line, "checking after the creation"); {
		line, err = stderr.ReadString('\n')
		must(a.t, err)
	}
	must(a.t, cmd.Process.Signal(signal))
	rest, err := io.ReadAll(stderr)
	must(a.t, err)
	_ = cmd.Wait()
	return outcome{stdout.String(), string(rest), cmd.ProcessState.ExitCode()}
}

func TestSelftestCleansUpAfterCtrlC(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a process an interrupt")
	}
	a, _ := installedAccount(t, nil)
	o := a.signalSelftest(os.Interrupt)
	if o.code != 1 || !strings.HasSuffix(o.stdout, "Every stack was deleted.\n1 not finished.\n") || !strings.HasSuffix(o.stderr, "policylatch: interrupted\n") {
		t.Errorf("got %+v", o)
	}
	a.wantNothingLeft()
}

func TestSelftestCleanUpAfterAKill(t *testing.T) {
	a, _ := installedAccount(t, nil)
	a.signalSelftest(os.Kill)
	a.run("selftest --clean-up")
	if left := a.Engine.Stacks(); len(left) != 2 {
		t.Errorf("%d stacks are left before any consent, want 2", len(left))
	}
	a.run("selftest --clean-up --yes")
	a.wantNothingLeft()
	a.goldenOfAnyRelease()
}
