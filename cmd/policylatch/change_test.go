package main

import (
	"bufio"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

func TestRepair(t *testing.T) {
	a := driftedAccount(t, nil)
	before, _ := a.Cloud.SSO.Get("Developers")
	// The orphaned claim's policy must not come back.
	must(t, a.Cloud.IAM.Detach("person", awssim.Role, "ecsTaskRole", managed+"AmazonSNSFullAccess"))
	a.stdin = "y\n"
	a.run("repair")
	a.run("drift")
	a.run("history role/builder")
	a.run("history permission-set/Developers")
	a.run("repair role/builder")
	a.golden()

	a.wantAttached(awssim.Role, "ecsTaskRole", "AmazonSQSFullAccess", "AmazonS3ReadOnlyAccess", "AWSXRayDaemonWriteAccess")
	a.wantAttached(awssim.Role, "builder", "AmazonSSMReadOnlyAccess", "CloudWatchReadOnlyAccess")
	a.wantAttached(awssim.Role, "batch")
	a.wantAttached(awssim.User, "intern")
	a.wantAttached(awssim.User, "break-glass", "SecurityAudit")
	if after, _ := a.Cloud.SSO.Get("Developers"); after.Provisionings != before.Provisionings+1 {
		t.Errorf("%d provisionings, want 1", after.Provisionings-before.Provisionings)
	}
	if task, _ := a.Cloud.IAM.Get(awssim.Role, "ecsTaskRole"); task.Boundary != managed+"PowerUserAccess" {
		t.Errorf("the boundary is %q", task.Boundary)
	}
	intern, err := a.provider.Ledgers.Read(t.Context(), attach.Target{Kind: attach.User, Name: "intern"})
	if err != nil || !intern.Ledger.Idle() {
		t.Errorf("something was left in the ledger: %+v, %v", intern.Ledger, err)
	}
}

func TestRepairWithoutConsent(t *testing.T) {
	a := driftedAccount(t, nil)
	a.run("repair role/builder")
	a.stdin = "n\n"
	a.run("repair role/builder --output json")
	a.run("repair role/builder --dry-run --yes --output json")
	a.golden()
	a.wantNoWrites()
}

func TestRepairKeepsToTheAllowLists(t *testing.T) {
	a := driftedAccount(t, map[string]string{
		"POLICYLATCH_ALLOWED_POLICIES": managed + "AmazonS3*," + managed + "AmazonSSM*," + managed + "ReadOnlyAccess",
		"POLICYLATCH_ALLOWED_TARGETS":  "arn:aws:iam::*:role/*", "POLICYLATCH_ALLOWED_BOUNDARIES": "none", "POLICYLATCH_ALLOWED_REMOVALS": "none",
	})
	a.edit(a.set, func(l *ledger.Ledger) { l.NeedsProvisioning = false })
	must(t, a.Cloud.SSO.Detach("person", "Developers", managed+"ReadOnlyAccess"))
	a.run("repair --yes")
	a.run("repair --yes --table policylatch role/ecsTaskRole")
	a.golden()
	a.wantNoWrites()
}

func TestRepairWithOnlyTheTableRemovesNothingUnasked(t *testing.T) {
	a := driftedAccount(t, nil)
	if o := a.run("repair --yes --table policylatch role/builder"); o.code != 2 {
		t.Errorf("got %+v", o)
	}
	a.wantNoWrites()
	a.env = append(a.env, "POLICYLATCH_ALLOWED_REMOVALS="+managed+"Admin*")
	if o := a.run("repair --yes --table policylatch role/builder"); o.code != 0 {
		t.Errorf("got %+v", o)
	}
	a.wantAttached(awssim.Role, "builder", "AmazonSSMReadOnlyAccess", "CloudWatchReadOnlyAccess")
}

func TestRepairDoesNoMoreThanItShowed(t *testing.T) {
	a := driftedAccount(t, nil)
	cmd := a.command("repair role/builder")
	cmd.Stdin = nil
	stdin, err1 := cmd.StdinPipe()
	stderr, err2 := cmd.StderrPipe()
	must(t, err1, err2, cmd.Start())
	_, err := bufio.NewReader(stderr).ReadString(']')
	must(t, err, a.Cloud.IAM.Attach("person", awssim.Role, "builder", managed+"IAMFullAccess"))
	_, err = io.WriteString(stdin, "y\n")
	must(t, err)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("exit code %d, want 1", cmd.ProcessState.ExitCode())
	}
	a.wantNoWrites()
}

func TestRepairWaitsForTheLockAndServesNobodyElse(t *testing.T) {
	a := driftedAccount(t, nil)
	turn, err := a.provider.Ledgers.TryLock(t.Context(), role("builder"), "a deploy", nil)
	must(t, err)
	_, err = a.provider.Ledgers.Post(t.Context(), role("builder"), ledger.Request{
		ID: "theirs", Op: ledger.OpClaim, Claim: "theirs", Deadline: time.Now().Add(time.Hour),
		Terms: ledger.Terms{Purpose: attach.Attachments, Policies: []attach.Policy{managed + "IAMFullAccess"}},
	})
	must(t, err)
	var (
		mu     sync.Mutex
		writes int
	)
	a.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
		if call.Caller != operator {
			return awssim.Fault{}
		}
		mu.Lock()
		defer mu.Unlock()
		// The first write tries the lock and the second posts the request.
		if call.Operation == "UpdateItem" {
			writes++
		}
		switch {
		case turn == nil:
		case strings.HasPrefix(call.Operation, "Detach"):
			t.Errorf("%s while another held the lock", call)
		case writes >= 2 && call.Operation == "GetItem":
			if err := turn.End(t.Context(), nil); err != nil {
				t.Error(err)
			}
			turn = nil
		}
		return awssim.Fault{}
	})
	if o := a.run("repair --yes role/builder"); o.code != 0 {
		t.Errorf("got %+v", o)
	}
	a.wantAttached(awssim.Role, "builder", "AmazonSSMReadOnlyAccess", "CloudWatchReadOnlyAccess")
}

func TestRepairThatAWSRefuses(t *testing.T) {
	a := driftedAccount(t, nil)
	a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PolicyQuota = 3 })
	a.run("repair --yes role/ecsTaskRole")
	a.run("status role/ecsTaskRole")
	a.golden()
}

func TestRelease(t *testing.T) {
	a := cleanAccount(t, nil)
	a.run("release --detach --yes old-app/Queue")
	a.run("release --detach --yes app/Nothing")
	_, err := a.Delete("old-app")
	must(t, err)
	a.run("release --yes old-app/Queue")
	a.run("release --detach old-app/Queue")
	a.wantNoWrites()

	a.stdin = "yes\n"
	a.run("release --detach old-app/Queue")
	a.run("drift")
	a.golden()
	a.wantAttached(awssim.Role, "ecsTaskRole", "AmazonSQSFullAccess", "AmazonS3ReadOnlyAccess", "AWSXRayDaemonWriteAccess")
}

func TestReleaseLeaving(t *testing.T) {
	a := cleanAccount(t, nil)
	stack, _ := a.Engine.Stack("old-app")
	_, err := a.Delete("old-app")
	must(t, err)
	a.run("release --leave --yes --output json " + stack.Resources["Queue"].PhysicalID)
	a.run("status role/ecsTaskRole")
	a.golden()
}

func TestReleaseSparesTheLiveNamesake(t *testing.T) {
	a := cleanAccount(t, nil)
	_, err1 := a.Delete("old-app")
	_, err2 := a.DeployFile("old-app", "testdata/old-app.yaml", nil, stacksim.Options{})
	must(t, err1, err2)
	if o := a.run("release --detach --yes old-app/Queue"); o.code != 0 || !strings.HasSuffix(o.stdout, "\n1 done.\n") {
		t.Errorf("got %+v", o)
	}
	a.wantAttached(awssim.Role, "ecsTaskRole", "AmazonSQSFullAccess", "AmazonSNSFullAccess", "AmazonS3ReadOnlyAccess", "AWSXRayDaemonWriteAccess")
}

func TestReleaseCoversEveryTargetOfAClaim(t *testing.T) {
	a := cleanAccount(t, nil)
	must(t, a.Cloud.IAM.Attach("person", awssim.User, "intern", managed+"IAMFullAccess"))
	result, err := a.Deploy("admins", `
Resources:
  Only:
    Type: Custom::PolicyAttachment
    DeletionPolicy: Retain
    Properties: {ServiceToken: x, PolicyArn: "`+managed+`IAMFullAccess", Roles: [batch], Groups: [auditors], Exclusive: true}
`, nil, stacksim.Options{})
	if err != nil || !result.OK() {
		t.Fatalf("%v\n%s", err, result)
	}
	_, err = a.Delete("admins")
	must(t, err)
	a.run("release --detach --yes admins/Only")
	a.golden()
	a.wantAttached(awssim.Role, "batch", "SecurityAudit")
	a.wantAttached(awssim.Group, "auditors", "SecurityAudit")
	a.wantAttached(awssim.User, "intern")
}

func TestRepairKeepsToMaxRemovals(t *testing.T) {
	a := cleanAccount(t, nil)
	a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PolicyQuota = 20 })
	for _, policy := range strings.Fields(`AdministratorAccess IAMFullAccess IAMReadOnlyAccess AmazonS3FullAccess AmazonEC2FullAccess
		AmazonSQSFullAccess AmazonSNSFullAccess AmazonAthenaFullAccess AWSSupportAccess PowerUserAccess ReadOnlyAccess`) {
		_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.User, Name: policy})
		must(t, err, a.Cloud.IAM.Attach("person", awssim.User, policy, managed+"SecurityAudit"),
			a.Cloud.IAM.Attach("person", awssim.Role, "builder", managed+policy))
	}
	if o := a.run("repair --yes"); o.code != 2 || strings.Count(o.stdout, "MaxRemovals is 10") != 12 {
		t.Errorf("want the role and all 11 users skipped, got %+v", o)
	}
	a.wantNoWrites()
}

func TestRepairOfAPolicyThatCameStraightBack(t *testing.T) {
	a := driftedAccount(t, nil)
	a.run("repair --yes role/builder")
	must(t, a.Cloud.IAM.Attach("person", awssim.Role, "builder", managed+"AdministratorAccess"))
	if o := a.run("repair --yes role/builder"); o.code != 0 {
		t.Errorf("got %+v", o)
	}
	a.wantAttached(awssim.Role, "builder", "AmazonSSMReadOnlyAccess", "CloudWatchReadOnlyAccess")
}

func TestRepairShowsAStepThatItFindsInTheLedger(t *testing.T) {
	for name, c := range map[string]struct {
		allowed string
		want    []string
	}{
		"and takes it":                      {"*", []string{"AmazonSSMReadOnlyAccess", "CloudWatchReadOnlyAccess", "IAMFullAccess"}},
		"and keeps to the allowed policies": {managed + "AmazonSSM*", []string{"AmazonSSMReadOnlyAccess", "CloudWatchReadOnlyAccess"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := driftedAccount(t, map[string]string{"POLICYLATCH_ALLOWED_POLICIES": c.allowed, "POLICYLATCH_ALLOWED_REMOVALS": managed + "Admin*"})
			a.edit(role("builder"), func(l *ledger.Ledger) { l.Jobs = append(l.Jobs, plantedJob()) })
			if o := a.run("repair --yes role/builder"); !strings.Contains(o.stdout, "IAMFullAccess") {
				t.Errorf("the plan hides the step: %+v", o)
			}
			a.wantAttached(awssim.Role, "builder", c.want...)
		})
	}
}

func TestRepairTakesNoStepThatWasStoredAfterItsPlan(t *testing.T) {
	a := driftedAccount(t, nil)
	var once sync.Once
	a.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
		if call.Caller == operator && call.Operation == "UpdateItem" {
			once.Do(func() { a.edit(role("builder"), func(l *ledger.Ledger) { l.Jobs = append(l.Jobs, plantedJob()) }) })
		}
		return awssim.Fault{}
	})
	if o := a.run("repair --yes role/builder"); o.code != 1 || !strings.Contains(o.stderr, "more than was shown") {
		t.Errorf("got %+v", o)
	}
	a.wantAttached(awssim.Role, "builder", "AdministratorAccess", "AmazonSSMReadOnlyAccess", "CloudWatchReadOnlyAccess")
}

// plantedJob asks for a grant that no claim explains, as whoever can write the table could have it.
func plantedJob() *ledger.Job {
	return &ledger.Job{
		Request: ledger.Request{ID: "other", Op: ledger.OpRelease}, Stage: ledger.Applying,
		Marks: []ledger.Mark{{Reason: ledger.PutBack, Policy: managed + "IAMFullAccess"}},
	}
}
