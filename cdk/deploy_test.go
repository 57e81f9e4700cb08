package cdk_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/cdk"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

func TestExampleApp(t *testing.T) {
	if !withTools {
		t.Skip("needs the cdk command and cfn-lint; run make e2e-cdk")
	}
	out := t.TempDir()
	run := func(name string, args ...string) {
		command := exec.Command(name, args...)
		command.Dir = "../examples/cdk"
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
	// The app applies cdk-nag, whose findings fail the command.
	run("../../scripts/with-tools", "cdk", "synth", "--quiet", "--no-notices", "--no-lookups", "--output", out)
	report, err := os.ReadFile(filepath.Join(out, "AwsSolutions--policylatch-NagReport.csv"))
	must(t, err)
	if !strings.Contains(string(report), `"Compliant"`) || strings.Contains(string(report), "Non-Compliant") {
		t.Errorf("cdk-nag's report:\n%s", report)
	}
	provider, orders := filepath.Join(out, "policylatch.template.json"), filepath.Join(out, "orders.template.json")
	// W3005 is a DependsOn that a reference already implies, which the CDK writes for every function's role.
	run("../../scripts/cfn-lint", provider, orders, "--ignore-checks", "W3005")

	template, err := os.ReadFile(orders)
	must(t, err)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, allowLists(t, provider), "ecsTaskRole")
		deploy(t, w, string(template))
		wantAttached(t, w, awssim.Role, "ecsTaskRole", snsARN, kinesisARN)
		wantAttached(t, w, awssim.Role, "orders-worker", kinesisARN)
		destroy(t, w)
		wantAttached(t, w, awssim.Role, "ecsTaskRole")
	})
}

// allowLists are the variables that limit the function in a synthesised provider.
func allowLists(t *testing.T, path string) map[string]string {
	t.Helper()
	template, err := cfntemplate.Load(path)
	must(t, err)
	lists := map[string]string{}
	for _, r := range template.Resources {
		if variables := r.Properties.Get("Environment").Get("Variables"); variables != nil {
			for name, value := range variables.Fields {
				if strings.HasPrefix(name, "POLICYLATCH_ALLOWED_") {
					lists[name] = value.String()
				}
			}
		}
	}
	if lists["POLICYLATCH_ALLOWED_POLICIES"] == "" {
		t.Fatalf("%s allows every policy", path)
	}
	return lists
}

func TestMovingAConstructNeverDetaches(t *testing.T) {
	within := func(parent string) string {
		stack := newStack(t)
		cdk.NewRolePolicyAttachment(constructs.NewConstruct(stack, &parent), new("Topics"), &cdk.RolePolicyAttachmentProps{
			Role: importRole(stack, "web"), Policies: awsPolicies("AmazonSNSFullAccess"),
		})
		return synth(t, stack).text
	}
	before, after := within("Old"), within("New")
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil, "web")
		deploy(t, w, before)
		var requests []stacksim.Action
		for _, exchange := range deploy(t, w, after).Exchanges {
			requests = append(requests, exchange.RequestType)
		}
		if diff := cmp.Diff([]stacksim.Action{stacksim.Create, stacksim.Delete}, requests); diff != "" {
			t.Errorf("the move was not a rename (-want +got):\n%s", diff)
		}
		for _, call := range w.Cloud.Calls() {
			if strings.Contains(call.String(), "DetachRolePolicy") {
				t.Errorf("the move made the call %s", call)
			}
		}
		wantAttached(t, w, awssim.Role, "web", snsARN)
		destroy(t, w)
		wantAttached(t, w, awssim.Role, "web")
	})
}

func TestARoleImportedByATokenGetsThePolicyWhateverItsPath(t *testing.T) {
	stack := newStack(t)
	arn := awscdk.NewCfnParameter(stack, new("Arn"), &awscdk.CfnParameterProps{Default: "arn:aws:iam::" + account + ":role/deploy/worker"})
	cdk.NewRolePolicyAttachment(stack, new("Topics"), &cdk.RolePolicyAttachmentProps{
		Role: awsiam.Role_FromRoleArn(stack, new("Worker"), arn.ValueAsString(), nil), Policies: awsPolicies("AmazonSNSFullAccess"),
	})
	template := synth(t, stack).text
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil, "deploy")
		_, err := w.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Path: "/deploy/", Name: "worker"})
		must(t, err)
		deploy(t, w, template)
		wantAttached(t, w, awssim.Role, "worker", snsARN)
		wantAttached(t, w, awssim.Role, "deploy")
	})
}

// appOfImports has each construct that takes a principal. testdata/imports-0.2.0.json is what release 0.2.0 made of it.
func appOfImports(t *testing.T) string {
	stack := newStack(t)
	const iam = "arn:aws:iam::" + account + ":"
	role := awsiam.Role_FromRoleArn(stack, new("Role"), new(iam+"role/web"), nil)
	user := awsiam.User_FromUserArn(stack, new("User"), new(iam+"user/ci"))
	group := awsiam.Group_FromGroupArn(stack, new("Group"), new(iam+"group/ops"))
	sns, kinesis := awsPolicies("AmazonSNSFullAccess"), (*awsPolicies("AmazonKinesisFullAccess"))[0]
	cdk.NewRolePolicyAttachment(stack, new("OnRole"), &cdk.RolePolicyAttachmentProps{Role: role, Policies: sns})
	cdk.NewUserPolicyAttachment(stack, new("OnUser"), &cdk.UserPolicyAttachmentProps{User: user, Policies: sns})
	cdk.NewGroupPolicyAttachment(stack, new("OnGroup"), &cdk.GroupPolicyAttachmentProps{Group: group, Policies: sns})
	cdk.NewPolicyAttachment(stack, new("OnAll"), &cdk.PolicyAttachmentProps{
		Policy: kinesis, Roles: &[]awsiam.IRole{role}, Users: &[]awsiam.IUser{user}, Groups: &[]awsiam.IGroup{group},
	})
	cdk.NewPermissionsBoundaryAttachment(stack, new("Boundary"), &cdk.PermissionsBoundaryAttachmentProps{Role: role, Policy: kinesis})
	cdk.NewForceDetach(stack, new("Clear"), &cdk.ForceDetachProps{Role: role})
	return synth(t, stack).text
}

func TestUpgradingTheLibraryReplacesNothing(t *testing.T) {
	upgraded := appOfImports(t)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil)
		for kind, name := range map[awssim.Kind]string{awssim.Role: "web", awssim.User: "ci", awssim.Group: "ops"} {
			_, err := w.Cloud.IAM.Create(awssim.Principal{Kind: kind, Name: name, Tags: map[string]string{attach.ForceDetachTag: "true"}})
			must(t, err)
		}
		deploy(t, w, readText(t, "testdata/imports-0.2.0.json"))
		exchanges := deploy(t, w, upgraded).Exchanges
		if len(exchanges) != 6 {
			t.Errorf("%d events, want an update of each of the 6 resources", len(exchanges))
		}
		for _, exchange := range exchanges {
			if exchange.RequestType != stacksim.Update {
				t.Errorf("%s got a %s", exchange.LogicalID, exchange.RequestType)
			}
		}
		for _, call := range w.Cloud.Calls() {
			if text := call.String(); strings.Contains(text, "DetachRolePolicy") || strings.Contains(text, "DeleteRolePermissionsBoundary") {
				t.Errorf("the upgrade made the call %s", call)
			}
		}
		wantAttached(t, w, awssim.Role, "web", snsARN, kinesisARN)
		wantAttached(t, w, awssim.User, "ci", snsARN, kinesisARN)
		wantAttached(t, w, awssim.Group, "ops", snsARN, kinesisARN)
	})
}

func TestEachPrincipalConstructDeploys(t *testing.T) {
	stack := newStack(t)
	role := importRole(stack, "web")
	user := awsiam.NewUser(stack, new("User"), &awsiam.UserProps{UserName: new("ci")})
	group := awsiam.NewGroup(stack, new("Group"), &awsiam.GroupProps{GroupName: new("ops")})
	sns, kinesis := awsPolicies("AmazonSNSFullAccess"), (*awsPolicies("AmazonKinesisFullAccess"))[0]
	const kept, stray = "arn:aws:iam::aws:policy/SecurityAudit", "arn:aws:iam::aws:policy/ReadOnlyAccess"

	onRole := cdk.NewRolePolicyAttachment(stack, new("OnRole"), &cdk.RolePolicyAttachmentProps{
		Role: role, Policies: sns, IfAlreadyAttached: cdk.Adopt, Exclusive: new(true), Except: &[]*string{new(kept)},
	})
	onUser := cdk.NewUserPolicyAttachment(stack, new("OnUser"), &cdk.UserPolicyAttachmentProps{User: user, Policies: sns})
	onGroup := cdk.NewGroupPolicyAttachment(stack, new("OnGroup"), &cdk.GroupPolicyAttachmentProps{Group: group, Policies: sns})
	onAll := cdk.NewPolicyAttachment(stack, new("OnAll"), &cdk.PolicyAttachmentProps{
		Policy: kinesis, Roles: &[]awsiam.IRole{role}, Users: &[]awsiam.IUser{user}, Groups: &[]awsiam.IGroup{group},
	})
	cdk.NewPermissionsBoundaryAttachment(stack, new("Boundary"), &cdk.PermissionsBoundaryAttachmentProps{Role: role, Policy: kinesis})
	awscdk.NewCfnOutput(stack, new("Attributes"), &awscdk.CfnOutputProps{
		Value: awscdk.Fn_Join(new(" "), &[]*string{onRole.RoleName(), onUser.UserName(), onGroup.GroupName(), onAll.PolicyArn()}),
	})
	template := synth(t, stack).text

	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil, "web")
		for _, policy := range []string{snsARN, kept, stray} {
			must(t, w.Cloud.IAM.Attach("console", awssim.Role, "web", policy))
		}
		if got, want := deploy(t, w, template).After.Outputs["Attributes"], "web ci ops "+kinesisARN; got != want {
			t.Errorf("attributes %q, want %q", got, want)
		}
		wantAttached(t, w, awssim.Role, "web", snsARN, kinesisARN, kept)
		wantAttached(t, w, awssim.User, "ci", snsARN, kinesisARN)
		wantAttached(t, w, awssim.Group, "ops", snsARN, kinesisARN)
		if web, _ := w.Cloud.IAM.Get(awssim.Role, "web"); web.Boundary != kinesisARN {
			t.Errorf("boundary %q", web.Boundary)
		}
		destroy(t, w)
		wantAttached(t, w, awssim.Role, "web", kept)
	})
}

func TestPermissionSetConstructsDeploy(t *testing.T) {
	stack := newStack(t)
	set := newPermissionSet(stack)
	cdk.NewPermissionSetPolicyAttachment(stack, new("Policies"), &cdk.PermissionSetPolicyAttachmentProps{
		PermissionSet: set, Policies: awsPolicies("AmazonSNSFullAccess"),
		CustomerManagedPolicyReferences: &[]*cdk.PolicyReference{{Name: new("deploy"), Path: new("/teams/")}},
	})
	cdk.NewPermissionsBoundaryAttachment(stack, new("Boundary"), &cdk.PermissionsBoundaryAttachmentProps{
		PermissionSet: set, CustomerManagedPolicyReference: &cdk.PolicyReference{Name: new("bound")},
	})
	template := synth(t, stack).text

	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil)
		result, err := w.Deploy("app", template, map[string]string{"Instance": w.Cloud.SSO.InstanceARN}, stacksim.Options{})
		if must(t, err); !result.OK() {
			t.Fatal(result)
		}
		got, _ := w.Cloud.SSO.Get("Developers")
		if diff := cmp.Diff([]string{snsARN, "/teams/deploy"}, got.Policies, inAnyOrder...); diff != "" || got.Boundary != "/bound" {
			t.Errorf("boundary %q, policies (-want +got):\n%s", got.Boundary, diff)
		}
		destroy(t, w)
	})
}

// addOrganisation adds three accounts and two groups. It returns a function
// that lists the assignments, each as "SET GROUP ACCOUNT".
func addOrganisation(w *world.World) func() []string {
	names := map[string]string{}
	for name, unit := range map[string]string{"dev": "Root/Dev", "prod": "Root/Prod", "pci-vault": "Root/Prod"} {
		names[w.Cloud.Org.AddAccount(name, unit)] = name
	}
	for _, name := range []string{"developers", "sre"} {
		names[w.Cloud.Directory.AddGroup(name)] = name
	}
	return func() (all []string) {
		for _, a := range w.Cloud.SSO.Assignments() {
			set, _ := w.Cloud.SSO.Get(a.Set)
			all = append(all, set.Name+" "+names[a.Principal]+" "+names[a.Account])
		}
		return all
	}
}

func TestPermissionSetAssignmentDeploys(t *testing.T) {
	stack := newStack(t)
	cdk.NewPermissionSetAssignment(stack, new("Rule"), &cdk.PermissionSetAssignmentProps{
		PermissionSets: &[]*string{newPermissionSet(stack).AttrPermissionSetArn()}, Groups: jsii.Strings("sre"),
		OrganizationalUnits: jsii.Strings("Root/Prod"), ExceptAccounts: jsii.Strings("pci-vault"),
	})
	template := synth(t, stack).text
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]string{"POLICYLATCH_ALLOWED_ASSIGNMENTS": "Developers:group/sre:*"})
		assignments := addOrganisation(w)
		result, err := w.Deploy("app", template, map[string]string{"Instance": w.Cloud.SSO.InstanceARN}, stacksim.Options{})
		if must(t, err); !result.OK() || !slices.Equal(assignments(), []string{"Developers sre prod"}) {
			t.Fatalf("the assignments are %v\n%s", assignments(), result)
		}
		destroy(t, w)
		if left := assignments(); len(left) > 0 {
			t.Errorf("the stack left %v", left)
		}
	})
}

func TestForceDetach(t *testing.T) {
	app := func(role string, forceDetach bool) string {
		stack := newStack(t)
		if principal := newRole(stack, role); forceDetach {
			cdk.NewForceDetach(stack, new("Clear"), &cdk.ForceDetachProps{Role: principal})
		}
		return synth(t, stack).text
	}
	first, renamed, removed := app("old", true), app("new", true), app("new", false)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil)
		deploy(t, w, first)
		must(t, w.Cloud.IAM.Attach("governance", awssim.Role, "old", snsARN))
		deploy(t, w, renamed)
		if _, exists := w.Cloud.IAM.Get(awssim.Role, "old"); exists {
			t.Error("the old role could not be deleted")
		}
		must(t, w.Cloud.IAM.Attach("governance", awssim.Role, "new", snsARN))
		deploy(t, w, removed)
		wantAttached(t, w, awssim.Role, "new", snsARN)
	})
}
