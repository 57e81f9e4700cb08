package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

func (a *account) deploy(stack, template string) {
	a.t.Helper()
	if result, err := a.Deploy(stack, template, nil, stacksim.Options{}); err != nil || !result.OK() {
		a.t.Fatalf("deploying %s: %v\n%s", stack, err, result)
	}
}

func TestImport(t *testing.T) {
	a := auditedAccount(t)
	for path, name := range map[string]string{"/aws-service-role/ecs.amazonaws.com/": "AWSServiceRoleForECS", "/policylatch/": "provider"} {
		_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: name, Path: path})
		must(t, err)
	}
	odd, err := a.Cloud.IAM.CreatePolicy(awssim.Policy{Name: "Odd", Path: "/{{resolve:ssm:x}}/"})
	must(t, err, a.Cloud.IAM.Attach("person", awssim.Role, "deployer", odd.ARN))
	a.run("import *")
	a.run("import role/ci/* --output json --table policylatch")
	a.run("import group/auditors")
	for _, line := range []string{"import", "import deployer", "import role/deployer role/nobody-*", "import arn:aws:iam::999999999999:role/ci/deployer",
		"import permission-set/Admins --identity-center-region none", "import role/deployer --output text", "import role/deployer --directory docs"} {
		a.wantOneLine(line, "policylatch: ")
	}
	a.golden()
	a.wantNoWrites()
}

func TestImportLeavesOutWhatAStackDeclares(t *testing.T) {
	a := emptyAccount(t, nil)
	_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.User, Name: "sam"})
	must(t, err)
	a.deploy("native", `
Resources:
  Worker:
    Type: AWS::IAM::Role
    Properties: {RoleName: worker, ManagedPolicyArns: ["`+managed+`AmazonSQSFullAccess"], PermissionsBoundary: "`+managed+`PowerUserAccess"}
  Own:
    Type: AWS::IAM::ManagedPolicy
    Properties: {ManagedPolicyName: Own, Users: [sam]}
  Set:
    Type: AWS::SSO::PermissionSet
    Properties: {Name: Native, ManagedPolicies: ["`+managed+`ReadOnlyAccess"], CustomerManagedPolicyReferences: [{Name: Own}]}
`)
	must(t, a.Cloud.IAM.Attach("person", awssim.Role, "worker", managed+"SecurityAudit"), a.Cloud.SSO.Attach("person", "Native", managed+"SecurityAudit"))
	a.run("import *")
	a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.EventPropertiesLimit = 60 })
	a.run("import role/worker")
	failing("cloudformation", "AccessDenied")(a)
	a.run("import role/worker")
	a.golden()
}

func TestDeployingAnImportChangesNothing(t *testing.T) {
	a := emptyAccount(t, nil)
	iam, sso := a.Cloud.IAM, a.Cloud.SSO
	own, err := iam.CreatePolicy(awssim.Policy{Name: "a,b", Path: "/team/"})
	must(t, err)
	policies := []string{managed + "ReadOnlyAccess", managed + "job-function/Billing", managed + "SecurityAudit", own.ARN}
	// Names that YAML would take for something else, and names that differ only in what a logical id cannot hold.
	roles := strings.Fields("0123 no 2024-01-01 1e3 null = @ app-1 app_1 app.1 app1 a,b")
	for i := len(roles); i < 30; i++ {
		roles = append(roles, fmt.Sprint("service-", i))
	}
	for i, name := range roles {
		_, err := iam.Create(awssim.Principal{Kind: awssim.Role, Name: name})
		must(t, err)
		for _, policy := range policies[i%4:] {
			must(t, iam.Attach("person", awssim.Role, name, policy))
		}
		if i%5 == 0 {
			must(t, iam.SetBoundary("person", awssim.Role, name, policies[i%4]))
		}
	}
	policies[3] = "/team/a,b"
	for i := range 5 {
		name := fmt.Sprint("Set", i)
		_, err := sso.CreatePermissionSet(name)
		must(t, err, sso.SetBoundary("person", name, policies[i%4]))
		for _, policy := range policies[i%4:] {
			must(t, sso.Attach("person", name, policy))
		}
		must(t, sso.Assign(name, a.Cloud.Account))
	}

	directory := filepath.Join(t.TempDir(), "new")
	if o := a.run("import role/* permission-set/Set* --directory " + directory); !strings.Contains(o.stderr, "46 resources in 1 template") {
		t.Fatalf("got %+v", o)
	}
	template, err := os.ReadFile(filepath.Join(directory, "import-01.yaml"))
	var asYAML, asJSON any
	must(t, err, yaml.Unmarshal(template, &asYAML), yaml.Unmarshal([]byte(a.run("import * --output json").stdout), &asJSON))
	if diff := cmp.Diff(asYAML, asJSON); diff != "" {
		t.Errorf("the formats differ (-yaml +json):\n%s", diff)
	}

	a.allowOnlyWhatIsNeeded(template)
	a.Cloud.Observe(func(change awssim.Change) { t.Errorf("changed: %+v", change) })
	a.deploy("adopted", string(template))
	if o := a.run("audit"); !strings.Contains(o.stdout, ": 102 claimed, 0 unclaimed.") {
		t.Errorf("got %+v", o)
	}
}

// allowOnlyWhatIsNeeded gives the function the allow-lists that the template asks for.
func (a *account) allowOnlyWhatIsNeeded(template []byte) {
	var parsed struct {
		Metadata map[string]map[string]map[string][]string `yaml:"Metadata"`
	}
	must(a.t, yaml.Unmarshal(template, &parsed))
	for _, list := range []string{"Policies", "Targets", "Boundaries"} {
		a.Setenv("POLICYLATCH_ALLOWED_"+strings.ToUpper(list), "none,"+strings.Join(parsed.Metadata["policylatch"]["Needs"]["Allowed"+list], ","))
	}
}

func TestALogicalIDDependsOnItsTargetAlone(t *testing.T) {
	a := auditedAccount(t)
	ids := func(line string) []string {
		var template struct{ Resources map[string]any }
		must(t, json.Unmarshal([]byte(a.run(line+" --output json").stdout), &template))
		return slices.Sorted(maps.Keys(template.Resources))
	}
	alone := ids("import role/DEPLOYER")
	must(t, a.Cloud.IAM.Attach("person", awssim.Role, "deployer", managed+"IAMFullAccess"))
	if all := ids("import role/*"); len(alone) != 2 || !slices.Contains(all, alone[0]) || !slices.Contains(all, alone[1]) {
		t.Errorf("%v are not among %v", alone, all)
	}
}

func TestImportReadsTheStacksOfEveryRegion(t *testing.T) {
	a := accountWithRole(t, "SecurityAudit")
	a.Cloud.EnableRegion("eu-west-1", awssim.OtherRegion{})
	id := strings.Replace(a.Cloud.Stacks.NewID("far"), a.Cloud.Region, "eu-west-1", 1)
	a.Cloud.Stacks.Put(awssim.Stack{ID: id, Name: "far", Status: "CREATE_COMPLETE",
		Resources: []awssim.StackResource{{LogicalID: "Role", PhysicalID: "app", Type: "AWS::IAM::Role", Status: "CREATE_COMPLETE"}}})
	a.Cloud.Stacks.Record(id, awssim.StackEvent{LogicalID: "Role", PhysicalID: "app", Status: "CREATE_COMPLETE",
		Properties: `{"ManagedPolicyArns": ["` + managed + `SecurityAudit"]}`})
	if o := a.run("import role/app"); o.stdout != "" || !strings.Contains(o.stderr, "ManagedPolicyArns of far/Role") {
		t.Errorf("got %+v", o)
	}
	failing("account", "AccessDeniedException")(a)
	if o := a.run("import role/app"); o.code != 1 || o.stdout != "" || !strings.Contains(o.stderr, "--regions can name") {
		t.Errorf("got %+v", o)
	}
	if o := a.run("import role/app --regions us-east-1"); o.code != 0 || o.stdout == "" || !strings.Contains(o.stderr, "any region but us-east-1") {
		t.Errorf("got %+v", o)
	}
}
