package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

const (
	managed  = "arn:aws:iam::aws:policy/"
	operator = "operator"
)

// ran is one command's run in virtual time.
type ran struct {
	stdout, stderr string
	err            error
	took           time.Duration
	calls          []awssim.Call
}

func (r ran) code() int {
	if exit, ok := errors.AsType[command.Exit](r.err); ok {
		return int(exit)
	} else if r.err != nil {
		return 1
	}
	return 0
}

// runIn runs a command line in this process, with its calls kept in memory.
func runIn(w *world.World, line string, typed ...io.Reader) ran {
	var stdout, stderr strings.Builder
	root := newRoot()
	root.SetArgs(strings.Fields(line))
	root.SetIn(io.MultiReader(typed...))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	began, before := time.Now(), len(w.Cloud.Calls())
	cmd, err := root.ExecuteContextC(session.WithConfig(context.Background(), w.Cloud.Config(operator)))
	// Cobra never lets go of a command that has a flag with completions, nor of the account in its context.
	root.SetContext(context.Background())
	cmd.SetContext(context.Background())
	return ran{stdout.String(), stderr.String(), err, time.Since(began), w.Cloud.Calls()[before:]}
}

// largeAccount gives each role and set two policies, and each set an account.
func largeAccount(tb testing.TB, roles, sets int) *world.World {
	w := world.New(world.Options{Cloud: awssim.Options{Behaviour: awssim.Behaviour{SSORateLimit: true}}})
	check := func(errs ...error) {
		for _, err := range errs {
			if err != nil {
				tb.Fatal(err)
			}
		}
	}
	for i := range roles {
		name := fmt.Sprint("role-", i)
		_, err := w.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: name})
		check(err, w.Cloud.IAM.Attach("person", awssim.Role, name, managed+"ReadOnlyAccess"), w.Cloud.IAM.Attach("person", awssim.Role, name, managed+"SecurityAudit"))
	}
	for i := range sets {
		set, err := w.Cloud.SSO.CreatePermissionSet(fmt.Sprint("set-", i))
		check(err, w.Cloud.SSO.Attach("person", set, managed+"ReadOnlyAccess"), w.Cloud.SSO.Attach("person", set, managed+"SecurityAudit"), w.Cloud.SSO.Assign(set, "111111111111"))
	}
	return w
}

// measure runs a command on a large account, and checks its result, pace and progress.
func measure(t *testing.T, line string, roles, sets int) (r ran) {
	synctest.Test(t, func(t *testing.T) {
		w := largeAccount(t, roles, sets)
		defer w.Close()
		r = runIn(w, line)
	})
	want := fmt.Sprintf("%d attachments in 1 account", 2*(roles+sets))
	if strings.HasPrefix(line, "import") {
		want = fmt.Sprintf("%d resources in %d template", roles+sets, (roles+sets+499)/500)
	}
	if r.err != nil || !strings.Contains(r.stdout+r.stderr, want) {
		t.Fatalf("%s: want %q, got %v\n%.2000s", line, want, r.err, r.stderr)
	}
	if lines := strings.Count(r.stderr, "Reading permission sets: "); lines < int(r.took/time.Minute) {
		t.Errorf("%s: %d lines of progress in %s", line, lines, r.took)
	}
	perSecond := map[string]int{}
	for _, call := range r.calls {
		second := fmt.Sprint(call.Service, call.Time.Unix())
		perSecond[second]++
		if most := map[string]int{"iam": 15, "sso": 8}[call.Service]; most > 0 && perSecond[second] > most+1 || strings.Contains(call.Outcome, "Throttl") {
			t.Fatalf("%s: too fast at %s", line, call)
		}
	}
	return r
}

func TestAuditAndImportGrowWithTheAccount(t *testing.T) {
	for _, line := range []string{"audit", "import *"} {
		small, large := measure(t, line, 200, 20), measure(t, line, 1000, 100)
		if len(large.calls) > 5*len(small.calls) || large.took > small.took*11/2 {
			t.Errorf("%s: five times the account took %d calls and %s, against %d and %s", line, len(large.calls), large.took, len(small.calls), small.took)
		}
	}
}

func TestFiveThousandRolesAndFifteenHundredSets(t *testing.T) {
	if !*fullSize {
		t.Skip("give -full-size")
	}
	for _, line := range []string{"audit", "import *"} {
		r := measure(t, line, 5000, 1500)
		t.Logf("%s: %d calls in %s, simulated", line, len(r.calls), r.took.Round(time.Second))
	}
}

var fullSize = flag.Bool("full-size", false, "also run audit and import on 5,000 roles and 1,500 permission sets")

func TestALargeImportIsSplitIntoStacksThatCanDeploy(t *testing.T) {
	directory := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := largeAccount(t, 400, 0)
		defer w.Close()
		for i := range 101 {
			if err := w.Cloud.IAM.SetBoundary("person", awssim.Role, fmt.Sprint("role-", i), managed+"PowerUserAccess"); err != nil {
				t.Fatal(err)
			}
		}
		if r := runIn(w, "import role/*"); strings.Count(r.stdout, "\n---\n") != 1 || !strings.Contains(r.stderr, "--directory") || !strings.Contains(r.stderr, "--s3-bucket") {
			t.Errorf("got %v\n%s", r.err, r.stderr)
		}
		if r := runIn(w, "import role/* --directory "+directory); r.err != nil {
			t.Fatal(r.err)
		}
	})
	// The last role has two resources, which stay together.
	for name, want := range map[string]int{"import-01.yaml": 499, "import-02.yaml": 2} {
		template, err := cfntemplate.Load(filepath.Join(directory, name))
		if err != nil {
			t.Fatal(err)
		}
		if len(template.Resources) != want {
			t.Errorf("%s has %d resources, want %d", name, len(template.Resources), want)
		}
	}
}
