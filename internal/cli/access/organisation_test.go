package access_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/cli"
	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

const managed = "arn:aws:iam::aws:policy/"

var rateLimits = awssim.Behaviour{SSORateLimit: true, OrgRateLimit: true, DirectoryRateLimit: true}

// organisation is a small one, with one of everything that an auditor should notice.
type organisation struct {
	*awssim.Cloud
	t   testing.TB
	ids map[string]string // of accounts, groups and users, by name
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

const rules = `
Resources:
  SreInProd:
    Type: Custom::PermissionSetAssignment
    Properties: {ServiceToken: x, PermissionSets: [OnCall, ReadOnly], Groups: [okta-sre], OrganizationalUnits: [Root/Prod], ExceptAccounts: [pci-vault]}
  Auditors:
    Type: Custom::PermissionSetAssignment
    Properties: {ServiceToken: x, PermissionSets: [ReadOnly], Groups: [auditors], OrganizationalUnits: [Root]}
`

// inOrganisation runs f in virtual time. Without an install, nothing is deployed.
func inOrganisation(t *testing.T, b awssim.Behaviour, installed bool, f func(o organisation)) {
	synctest.Test(t, func(t *testing.T) {
		o, options := organisation{t: t, ids: map[string]string{}}, awssim.Options{Behaviour: b}
		var w *world.World
		if installed {
			w = world.New(world.Options{Cloud: options, Install: map[string]string{"AllowedAssignments": "*", "AllowedTargets": "*"}})
			o.Cloud = w.Cloud
		} else {
			o.Cloud = awssim.New(options)
		}
		defer o.Close()
		o.populate()
		if installed {
			if result, err := w.Deploy("access", rules, nil, stacksim.Options{}); err != nil || !result.OK() {
				t.Fatalf("%v\n%s", err, result)
			}
		}
		time.Sleep(2 * time.Minute)
		f(o)
	})
}

func (o organisation) populate() {
	for _, place := range strings.Fields("Prod/Eu:payments Prod/Eu:search Prod/Eu:ledger Prod:shop Prod:pci-vault Dev:dev-a Dev:dev-b Dev:old") {
		unit, name, _ := strings.Cut(place, ":")
		o.ids[name] = o.Org.AddAccount(name, unit)
	}
	for _, name := range []string{"ana", "bo", "vendor"} {
		o.ids[name] = o.Directory.AddUser(name)
	}
	o.ids["okta-sre"], o.ids["auditors"] = o.Directory.AddGroup("okta-sre", o.ids["ana"], o.ids["bo"]), o.Directory.AddGroup("auditors", o.ids["bo"])
	o.ids["interns"], o.ids["idle"] = o.Directory.AddGroup("interns"), o.Directory.AddGroup("idle")
	for _, pair := range strings.Fields("Admin:AdministratorAccess OnCall:PowerUserAccess ReadOnly:ReadOnlyAccess Spare:SecurityAudit") {
		name, policy, _ := strings.Cut(pair, ":")
		_, err := o.SSO.CreatePermissionSet(name)
		must(o.t, err, o.SSO.Attach("person", name, managed+policy))
	}
	must(o.t, o.SSO.PutInline("OnCall"), o.SSO.SetBoundary("person", "OnCall", managed+"PowerUserAccess"))
	o.assign("Admin", awssim.User, "vendor", "payments")
	o.assign("Admin", awssim.User, "ana", "dev-a", "dev-b", "old")
	o.assign("ReadOnly", awssim.Group, "interns", "dev-a")
	must(o.t, o.Directory.Delete(o.ids["interns"]), o.Org.Close(o.ids["old"]), o.SSO.Attach("person", "Admin", "/team/Extra"))
}

func (o organisation) assign(set string, kind awssim.Kind, principal string, accounts ...string) {
	for _, account := range accounts {
		must(o.t, o.SSO.AddAssignment("person", awssim.Assignment{Set: set, Account: o.ids[account], Kind: kind, Principal: o.ids[principal]}))
	}
}

type outcome struct {
	stdout, stderr string
	code           int
	took           time.Duration
	// calls counts the successful ones, by operation and by service.
	calls map[string]int
}

func (o organisation) access(args ...string) outcome {
	var stdout, stderr strings.Builder
	began, before := time.Now(), len(o.Calls())
	code := cli.RunContext(session.WithConfig(context.Background(), o.Config("operator")), append([]string{"access"}, args...), strings.NewReader(""), &stdout, &stderr)
	result := outcome{stdout.String(), stderr.String(), code, time.Since(began), map[string]int{}}
	for _, call := range o.Calls()[before:] {
		if call.Outcome == "ok" {
			result.calls[call.Operation]++
			result.calls[call.Service]++
		}
	}
	return result
}

func (o organisation) report(args ...string) (*orgaccess.Report, outcome) {
	o.t.Helper()
	got := o.access(append(args, "--output", "json")...)
	report, err := orgaccess.Decode([]byte(got.stdout))
	if err != nil {
		o.t.Fatalf("%v: %v\n%s", args, err, got.stderr)
	}
	return report, got
}

func (o organisation) deny(operation, resource string) {
	o.Intercept(func(call awssim.Call) awssim.Fault {
		if strings.HasPrefix(call.Operation, operation) && strings.Contains(call.Resource, resource) {
			return awssim.Fault{Code: "AccessDeniedException"}
		}
		return awssim.Fault{}
	})
}

func (got outcome) has(t testing.TB, code int, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if got.code != code || !strings.Contains(got.stdout+got.stderr, text) {
			t.Errorf("want exit %d and %q, got exit %d after\n%s%s", code, text, got.code, got.stdout, got.stderr)
		}
	}
}
