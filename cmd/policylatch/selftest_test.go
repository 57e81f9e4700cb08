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
// With hangUp, whatever reads its standard error has gone by then.
func (a *account) signalSelftest(signal os.Signal, hangUp bool) outcome {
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
	if hangUp {
		must(a.t, pipe.Close())
	}
	must(a.t, cmd.Process.Signal(signal))
	rest, _ := io.ReadAll(stderr) // It fails after a hang-up.
	_ = cmd.Wait()
	return outcome{stdout.String(), string(rest), cmd.ProcessState.ExitCode()}
}

func TestSelftestCleansUpAfterCtrlC(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a process an interrupt")
	}
	a, _ := installedAccount(t, nil)
	o := a.signalSelftest(os.Interrupt, false)
	if o.code != 1 || !strings.HasSuffix(o.stdout, "Every stack was deleted.\n1 not finished.\n") || !strings.HasSuffix(o.stderr, "policylatch: interrupted\n") {
		t.Errorf("got %+v", o)
	}
	a.wantNothingLeft()
	a.signalSelftest(os.Interrupt, true)
	a.wantNothingLeft()
}

func TestSelftestSaysHowToReleaseAClaimThatItLeft(t *testing.T) {
	a, _ := installedAccount(t, nil)
	a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
		if call.Operation == "DetachRolePolicy" && call.Function != "" {
			fault.Code = "InvalidInput"
		}
		return fault
	})
	o := a.run("selftest --yes --settle 0s --story attach")
	a.wantNothingLeft()
	advice := regexp.MustCompile(`policylatch (release .*)`).FindStringSubmatch(o.stdout)
	if o.code != 2 || advice == nil {
		t.Fatalf("got %+v", o)
	}
	if o := a.run(advice[1] + " --dry-run"); o.code != 2 || !strings.Contains(o.stdout, "1 planned") {
		t.Errorf("got %+v", o)
	}
}

func TestSelftestCleanUpAfterAKill(t *testing.T) {
	a, _ := installedAccount(t, nil)
	a.signalSelftest(os.Kill, false)
	a.run("selftest --clean-up")
	if left := a.Engine.Stacks(); len(left) != 2 {
		t.Errorf("%d stacks are left before any consent, want 2", len(left))
	}
	a.run("selftest --clean-up --yes")
	a.wantNothingLeft()
	a.goldenOfAnyRelease()
}
