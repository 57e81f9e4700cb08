package drift_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

const (
	managed = "arn:aws:iam::aws:policy/"
	scanner = "scanner"
)

type account struct {
	*world.World
	t *testing.T
}

func (a account) must(errs ...error) {
	a.t.Helper()
	if err := errors.Join(errs...); err != nil {
		a.t.Fatal(err)
	}
}

// simulate runs a story in virtual time, in an account with the roles app and other.
func simulate(t *testing.T, story func(account)) {
	synctest.Test(t, func(t *testing.T) {
		a := account{world.New(world.Options{}), t}
		defer a.Close()
		for _, name := range []string{"app", "other"} {
			_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: name})
			a.must(err)
		}
		story(a)
	})
}

func (a account) provider(caller string) *provider.Provider {
	p, err := provider.New(a.Cloud.Config(caller), func(name string) string { return map[string]string{"POLICYLATCH_TABLE": world.Table}[name] })
	a.must(err)
	return p
}

// onApp is a resource that attaches one policy to the role app.
func onApp(id, policy, more string) string {
	return fmt.Sprintf("%s: {Type: Custom::RolePolicyAttachment, Properties: {ServiceToken: x, RoleName: app, PolicyArn: %q}, %s}", id, managed+policy, more)
}

func (a account) deployWith(options stacksim.Options, stack string, resources ...string) stacksim.Result {
	result, err := a.Deploy(stack, "Resources:\n  "+strings.Join(resources, "\n  "), nil, options)
	if err != nil {
		a.t.Error(err)
	}
	return result
}

func (a account) deploy(stack string, resources ...string) {
	a.t.Helper()
	if result := a.deployWith(stacksim.Options{}, stack, resources...); !result.OK() {
		a.t.Errorf("deploying %s:\n%s", stack, result)
	}
}

// want scans, and compares each finding's kind, target and policy name.
func (a account) want(want ...string) drift.Report {
	a.t.Helper()
	report, err := drift.New(a.provider(scanner)).Scan(a.t.Context())
	a.must(err)
	var got []string
	for _, f := range report.Findings {
		got = append(got, strings.TrimSpace(fmt.Sprint(f.Kind, " ", f.Target, " ", f.Policy.Name())))
	}
	if !slices.Equal(got, want) {
		a.t.Errorf("findings %q, want %q", got, want)
	}
	return report
}

// before holds the scanner's first call of an operation until something else has happened.
func (a account) before(operation string, happen func()) {
	var once sync.Once
	a.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
		first := false
		if call.Caller == scanner && call.Operation == operation {
			once.Do(func() { first = true })
		}
		if first {
			happen()
		}
		return awssim.Fault{}
	})
}

func TestADetachJustAfterADeployIsFound(t *testing.T) {
	simulate(t, func(a account) {
		a.deploy("s", onApp("A", "ReadOnlyAccess", ""))
		a.must(a.Cloud.IAM.Detach("person", awssim.Role, "app", managed+"ReadOnlyAccess"))
		a.want("missing role/app ReadOnlyAccess")
	})
}

func TestAListThatLagsBehindADeployIsNotDrift(t *testing.T) {
	simulate(t, func(a account) {
		a.deploy("s", onApp("A", "ReadOnlyAccess", ""))
		a.must(a.Cloud.IAM.Detach("lag", awssim.Role, "app", managed+"ReadOnlyAccess"))
		time.AfterFunc(2*time.Second, func() { _ = a.Cloud.IAM.Attach("lag", awssim.Role, "app", managed+"ReadOnlyAccess") })
		a.want()
	})
}

func TestADeployDuringTheScanIsNotDrift(t *testing.T) {
	for _, operation := range []string{"ListAttachedRolePolicies", "DescribeStacks", "ListStackResources"} {
		t.Run(operation, func(t *testing.T) {
			simulate(t, func(a account) {
				a.deploy("s", onApp("A", "ReadOnlyAccess", ""))
				time.Sleep(time.Hour)
				a.before(operation, func() { a.deploy("s", onApp("A", "SecurityAudit", "")) })
				a.want()
			})
		})
	}
}

func TestScansThroughoutDeploysFindNothing(t *testing.T) {
	simulate(t, func(a account) {
		exclusive := "Only: {Type: Custom::RolePolicyAttachment, Properties: {ServiceToken: x, RoleName: app, PolicyArn: IAMFullAccess, Exclusive: true}}"
		a.deploy("steady", exclusive)
		finished := make(chan struct{})
		go func() {
			defer close(finished)
			for i := range 30 {
				a.deployWith(stacksim.Options{FailAtEnd: i%3 == 2}, "busy", onApp("A", []string{"ReadOnlyAccess", "SecurityAudit"}[i%2], ""))
				time.Sleep(time.Duration(i) * 70 * time.Millisecond)
			}
		}()
		for {
			select {
			case <-finished:
				return
			default:
				a.want()
			}
		}
	})
}

func TestOrphans(t *testing.T) {
	simulate(t, func(a account) {
		a.deploy("s", onApp("A", "ReadOnlyAccess", "DeletionPolicy: Retain"), onApp("B", "SecurityAudit", ""))
		a.deploy("s", onApp("B", "SecurityAudit", ""))
		if report := a.want("orphaned role/app"); report.Findings[0].Owner.LogicalID != "A" {
			t.Errorf("got %+v", report)
		}

		stack, _ := a.Cloud.Stacks.Get("s")
		stack.Status, stack.Resources[0].Status = "DELETE_FAILED", "DELETE_SKIPPED"
		a.Cloud.Stacks.Put(stack)
		a.want("orphaned role/app", "orphaned role/app")
		a.Cloud.Stacks.Remove(stack.ID)
		a.want("orphaned role/app", "orphaned role/app")
	})
}

func TestAHaltedDeployStillHoldsTheClaimThatItReplaced(t *testing.T) {
	simulate(t, func(a account) {
		a.deploy("s", onApp("A", "ReadOnlyAccess", ""))
		a.deployWith(stacksim.Options{DisableRollback: true, FailAtEnd: true}, "s", onApp("A", "SecurityAudit", ""))
		if report := a.want(); !slices.Equal(report.Deploying, []string{"s"}) {
			t.Errorf("got %+v", report)
		}
	})
}

func TestAClaimStaysRemadeOnceARoundHasSeenTheNewPrincipal(t *testing.T) {
	simulate(t, func(a account) {
		a.deploy("s", onApp("A", "ReadOnlyAccess", ""))
		time.Sleep(time.Hour)
		a.must(a.Cloud.IAM.Detach("person", awssim.Role, "app", managed+"ReadOnlyAccess"), a.Cloud.IAM.Delete("person", awssim.Role, "app"))
		_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "app"})
		a.must(err)
		a.deploy("later", onApp("B", "SecurityAudit", ""))
		a.want("remade role/app")
	})
}

func TestAnExclusivePolicyMayBeClaimedElsewhere(t *testing.T) {
	simulate(t, func(a account) {
		a.deploy("s", "Only: {Type: Custom::PolicyAttachment, Properties: {ServiceToken: x, Roles: [other], PolicyArn: SecurityAudit, Exclusive: true}}")
		a.must(a.Cloud.IAM.Attach("person", awssim.Role, "app", managed+"SecurityAudit"))
		a.want("extra role/app SecurityAudit")
		a.deploy("twin", onApp("A", "SecurityAudit", ""))
		a.want()
	})
}

func TestAFailedProvisioningIsOwed(t *testing.T) {
	simulate(t, func(a account) {
		set, err := a.Cloud.SSO.CreatePermissionSet("Developers")
		a.must(err, a.Cloud.SSO.Assign(set, "111111111111"))
		a.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: "111111111111", Closed: true})
		a.deployWith(stacksim.Options{}, "s",
			"A: {Type: Custom::PermissionSetPolicyAttachment, Properties: {ServiceToken: x, PermissionSetName: Developers, PolicyArn: ReadOnlyAccess}}")
		a.want("owed permission-set/" + set)
	})
}

func TestARemovalWithoutAProvisioningIsOwedUntilAnybodyProvisions(t *testing.T) {
	simulate(t, func(a account) {
		set, err := a.Cloud.SSO.CreatePermissionSet("Developers")
		a.must(err, a.Cloud.SSO.Assign(set, "111111111111"))
		a.deploy("s", "A: {Type: Custom::PermissionSetPolicyAttachment, Properties: "+
			"{ServiceToken: x, PermissionSetName: Developers, PolicyArn: ReadOnlyAccess, Provision: false}}")
		a.must(a.Cloud.SSO.Provision(set))
		time.Sleep(2 * time.Minute)
		a.want()
		_, err = a.Delete("s")
		a.must(err)
		a.want("owed permission-set/" + set)
		time.Sleep(2 * time.Minute)
		a.want("owed permission-set/" + set)
		a.must(a.Cloud.SSO.Provision(set))
		time.Sleep(time.Minute)
		a.want()
	})
}

func TestARequestThatWasServedAlreadyHidesNothing(t *testing.T) {
	simulate(t, func(a account) {
		a.deploy("s", onApp("A", "ReadOnlyAccess", ""))
		app, store := attach.Target{Kind: attach.Role, Name: "app"}, a.provider("setup").Ledgers
		snapshot, err := store.Read(a.t.Context(), app)
		a.must(err, a.Cloud.IAM.Detach("person", awssim.Role, "app", managed+"ReadOnlyAccess"))
		claim := snapshot.Ledger.Claims[0]
		post := func(op ledger.Op, seq int64) {
			_, err := store.Post(a.t.Context(), app, ledger.Request{ID: string(op), Op: op, Claim: claim.ID, Seq: seq, Deadline: time.Now().Add(time.Hour)})
			a.must(err)
		}
		post(ledger.OpClaim, claim.Seq)
		a.want("missing role/app ReadOnlyAccess")
		post(ledger.OpAmend, claim.Seq+2)
		if report := a.want(); !slices.Equal(report.NotChecked, coverage.Noted("s/A, which a deploy is changing")) {
			t.Errorf("got %+v", report)
		}
	})
}
