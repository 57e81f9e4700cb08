package main

import (
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestAStuckStackHidesOnlyWhatIsChanging(t *testing.T) {
	a := cleanAccount(t, nil)
	stack, _ := a.Cloud.Stacks.Get("app")
	stack.Status = "UPDATE_IN_PROGRESS"
	for i := range stack.Resources {
		if stack.Resources[i].LogicalID == "Builder" {
			stack.Resources[i].Status = "UPDATE_IN_PROGRESS"
		}
	}
	a.Cloud.Stacks.Put(stack)
	must(t, a.Cloud.IAM.Detach("person", awssim.Role, "ecsTaskRole", managed+"AmazonS3ReadOnlyAccess"),
		a.Cloud.IAM.Detach("person", awssim.Role, "builder", managed+"AmazonSSMReadOnlyAccess"))
	a.run("drift")
	a.run("why role/ecsTaskRole AmazonS3ReadOnlyAccess")
	a.run("repair --yes")
	a.run("drift role/builder --output json")
	a.golden()
	a.wantAttached(awssim.Role, "ecsTaskRole", "AmazonSQSFullAccess", "AmazonSNSFullAccess", "AmazonS3ReadOnlyAccess", "AWSXRayDaemonWriteAccess")
	a.wantAttached(awssim.Role, "builder", "CloudWatchReadOnlyAccess")
}

// onRole is a template with one resource, A, on the role app.
func onRole(more string) string {
	return "Resources: {A: {Type: 'Custom::RolePolicyAttachment', Properties: {ServiceToken: x, RoleName: app, " + more + "}}}"
}

// accountWithRole has the role app, to which a person has attached the policies.
func accountWithRole(t *testing.T, policies ...string) *account {
	a := emptyAccount(t, nil)
	_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "app"})
	must(t, err)
	for _, policy := range policies {
		must(t, a.Cloud.IAM.Attach("person", awssim.Role, "app", managed+policy))
	}
	return a
}

func TestARefusedDetach(t *testing.T) {
	a := accountWithRole(t)
	a.deploy("s", onRole("PolicyArn: AdministratorAccess"))
	a.age(role("app"))
	a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
		if call.Operation == "DetachRolePolicy" {
			fault.Code = "InvalidInput"
		}
		return fault
	})
	stack, _ := a.Cloud.Stacks.Get("s")
	if result, err := a.Delete("s"); err != nil || result.OK() {
		t.Fatalf("%v\n%s", err, result)
	}
	a.age(role("app"))
	for _, line := range []string{"why role/app AdministratorAccess", "drift", "history role/app", "status role/app", "repair --yes"} {
		if o := a.run(line); !strings.Contains(o.stdout, "s/A") || !strings.Contains(o.stdout, "InvalidInput") {
			t.Errorf("%s does not name the resource and the refusal: %+v", line, o)
		}
	}
	a.wantNoWrites()

	// The operator gives up on the resource, and deletes the stack without it.
	a.Cloud.Stacks.Remove(stack.ID)
	a.Cloud.Intercept(nil)
	a.run("why role/app AdministratorAccess")
	a.run("release --detach --yes s/A")
	a.golden()
	a.wantAttached(awssim.Role, "app")
}

func TestHistorySaysWhatEachThingWasAndWhoAsked(t *testing.T) {
	a := accountWithRole(t, "SecurityAudit", "IAMReadOnlyAccess")
	a.deploy("adopts", onRole("PolicyArn: SecurityAudit, IfAlreadyAttached: Adopt"))
	a.deploy("keeps", onRole("PolicyArn: IAMReadOnlyAccess"))
	a.deploy("retained", strings.Replace(onRole("PolicyArn: ReadOnlyAccess"), "Properties", "DeletionPolicy: Retain, Properties", 1))
	a.run("status role/app")

	// The table still remembers its own attach of a moment ago.
	must(t, a.Cloud.IAM.Detach("person", awssim.Role, "app", managed+"ReadOnlyAccess"))
	a.run("repair --yes role/app")
	_, err1 := a.Delete("keeps")
	_, err2 := a.Delete("retained")
	must(t, err1, err2)
	a.run("release --leave --yes retained/A")
	a.run("history role/app")
	a.run("history role/apq")
	a.golden()
	a.wantAttached(awssim.Role, "app", "SecurityAudit", "IAMReadOnlyAccess", "ReadOnlyAccess")
}

func TestDriftFindsWhatTheAllowListsNoLongerCover(t *testing.T) {
	a := cleanAccount(t, map[string]string{"POLICYLATCH_ALLOWED_POLICIES": managed + "Amazon*," + managed + "SecurityAudit"})
	a.run("drift")
	setting("POLICYLATCH_ALLOWED_TARGETS=arn:aws:iam::*:role/b*", "POLICYLATCH_ALLOWED_BOUNDARIES=none")(a)
	a.run("drift --table policylatch role/ecsTaskRole role/builder")
	a.golden()
}

func TestDriftSaysWhatItWasNotAllowedToCheck(t *testing.T) {
	a := cleanAccount(t, nil)
	a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
		if call.Operation == "ListStacks" || call.Service == "account" || call.Service == "lambda" {
			fault.Code = "AccessDeniedException"
		}
		return fault
	})
	a.run("drift --table policylatch")
	a.Cloud.Intercept(nil)
	must(t, a.Cloud.IAM.Attach("person", awssim.Role, "builder", managed+"AdministratorAccess"))
	a.run("repair --yes --claims-only")
	a.golden()
	a.wantNoWrites()
}

func TestASetThatCannotBeReadHidesNothingElseAndCanBeReleased(t *testing.T) {
	a := cleanAccount(t, nil)
	a.Cloud.SSO.DeleteInstance("person")
	must(t, a.Cloud.IAM.Detach("person", awssim.Role, "builder", managed+"AmazonSSMReadOnlyAccess"))
	stack, _ := a.Cloud.Stacks.Get("app")
	for i := range stack.Resources {
		if stack.Resources[i].LogicalID == "Developers" {
			stack.Resources[i].Status = "DELETE_SKIPPED"
		}
	}
	a.Cloud.Stacks.Put(stack)
	a.run("drift")
	a.run("release --leave --yes app/Developers")
	a.golden()
}

func TestStatusNamesInlinePolicies(t *testing.T) {
	a := auditedAccount(t)
	a.run("status role/deployer")
	a.run("status permission-set/Admins --output json")
	a.golden()
}
