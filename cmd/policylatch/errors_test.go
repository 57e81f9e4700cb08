package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

var onlineCommands = []string{"status", "why role/app ReadOnlyAccess", "drift", "repair --yes", "release --leave --yes app/Queue", "history role/app"}

func (a *account) wantOneLine(line, want string) {
	a.t.Helper()
	o := a.run(line)
	if said := o.stdout + o.stderr; o.code != 1 || strings.Count(said, "\n") != 1 || !strings.Contains(o.stderr, want) {
		a.t.Errorf("%s: want exit 1 and one line with %q, got %+v", line, want, o)
	}
}

func failing(service, code string) func(*account) {
	return func(a *account) {
		a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
			if call.Service == service {
				fault.Code = code
			}
			return fault
		})
	}
}

func setting(variables ...string) func(*account) {
	return func(a *account) { a.env = append(a.env, variables...) }
}

func TestEachCommandExplainsAnUnusableAccount(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*account){
		"no AWS credentials":                     setting("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="),
		"no AWS region":                          setting("AWS_REGION="),
		`Table "policylatch" does not exist`:     func(a *account) { a.Cloud.DynamoDB.DeleteTable(world.Table) },
		"there is no function policylatch":       failing("lambda", "ResourceNotFoundException"),
		"Lambda denied GetFunctionConfiguration": failing("lambda", "AccessDeniedException"),
		"DynamoDB denied":                        failing("dynamodb", "AccessDeniedException"),
		"sign in again":                          failing("lambda", "ExpiredTokenException"),
	} {
		t.Run(want, func(t *testing.T) {
			a := emptyAccount(t, nil)
			spoil(a)
			for _, line := range onlineCommands {
				a.wantOneLine(line, want)
			}
		})
	}
}

func TestAnUnreachableEndpoint(t *testing.T) {
	a := emptyAccount(t, nil)
	// The server stays, so that its port is nobody else's, and drops every connection.
	a.Cloud.Intercept(func(awssim.Call) awssim.Fault { return awssim.Fault{Reset: true} })
	a.wantOneLine("drift", "Lambda cannot be reached")
	a.wantOneLine("drift --timeout 200ms", "not finished after 200ms")
}

func TestADeniedStackIsNotTakenForAMissingOne(t *testing.T) {
	a := cleanAccount(t, nil)
	failing("cloudformation", "AccessDenied")(a)
	if o := a.run("drift"); o.code != 1 || strings.Contains(o.stdout, "orphaned") || !strings.Contains(o.stdout, "stack app: CloudFormation denied DescribeStacks") {
		t.Errorf("got %+v", o)
	}
	a.wantOneLine("release --detach --yes app/Queue", "CloudFormation denied DescribeStacks")
	a.wantNoWrites()
}

func TestRepairWillNotGuessTheAllowLists(t *testing.T) {
	a := emptyAccount(t, nil)
	failing("lambda", "ResourceNotFoundException")(a)
	a.wantOneLine("repair --table policylatch", "set POLICYLATCH_ALLOWED_POLICIES")
	setting("POLICYLATCH_ALLOWED_POLICIES=*")(a)
	if o := a.run("repair --table policylatch"); o.code != 0 {
		t.Errorf("got %+v", o)
	}
}

func TestProfileAndRegion(t *testing.T) {
	a := emptyAccount(t, nil)
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte("[profile ops]\naws_access_key_id = ops\naws_secret_access_key = test\n"), 0o600))
	setting("AWS_CONFIG_FILE="+path, "AWS_REGION=")(a)
	if o := a.run("status --profile ops --region us-east-1"); o.code != 0 || a.Cloud.Calls()[0].Caller != "ops" {
		t.Errorf("got %+v after %v", o, a.Cloud.Calls())
	}
	a.wantOneLine("status --profile nobody", "nobody")
}

func TestBadArguments(t *testing.T) {
	a := cleanAccount(t, nil)
	for _, line := range []string{
		"stauts", "status --bogus", "status --output yaml", "drift --timeout 0s", "why role/builder", "history",
		"status builder", "status role/", "history policy/x", "drift role/buidler", "repair --yes role/buidler",
		"status permission-set/Nobody", "status arn:aws:iam::999999999999:role/builder",
	} {
		a.wantOneLine(line, "policylatch: ")
	}
	a.golden()
}

func TestABrokenTemplate(t *testing.T) {
	a := emptyAccount(t, nil)
	path := filepath.Join(t.TempDir(), "broken.yaml")
	must(t, os.WriteFile(path, []byte("Resources:\n  A: [\n"), 0o600))
	for _, command := range []string{"check ", "simulate "} {
		o := a.run(command + path)
		if said := o.stdout + o.stderr; o.code != 1 || strings.Count(said, "\n") != 1 || !strings.Contains(said, "broken.yaml") {
			t.Errorf("%s: want exit 1 and one line that names the file, got %+v", command, o)
		}
	}
}

func TestARepairThatIsDenied(t *testing.T) {
	a := driftedAccount(t, nil)
	a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
		if call.Operation == "DetachRolePolicy" {
			fault.Code = "AccessDenied"
		}
		return fault
	})
	if o := a.run("repair --yes role/builder"); o.code != 1 || !strings.Contains(o.stdout, "AdministratorAccess was not detached. Access was denied") {
		t.Errorf("got %+v", o)
	}
	if o := a.run("status role/builder"); !strings.HasSuffix(o.stdout, "app/Builder\nLock: free\n") {
		t.Errorf("something was left behind: %+v", o)
	}
}
