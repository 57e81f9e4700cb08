package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/sampleorg"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// organisation is an account whose install may assign. It spells an assignment as "SET PRINCIPAL ACCOUNT", by names.
type organisation struct {
	*account
	ids map[string]string
	// lost are the assignments that anybody but a person has deleted.
	mu   sync.Mutex
	lost []string
}

func emptyOrganisation(t *testing.T) *organisation {
	a, _ := installedAccount(t, map[string]string{"AllowedPolicies": "*", "AllowedTargets": "*", "AllowedAssignments": "*", "IdentityCenterRegion": "us-east-1"})
	a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AssignmentTime = time.Millisecond })
	o := &organisation{account: a, ids: map[string]string{}}
	a.Cloud.SSO.ObserveAssignments(func(c awssim.AssignmentChange) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if !c.Added && c.Caller != "person" {
			o.lost = append(o.lost, c.Principal+" "+c.Account)
		}
	})
	return o
}

// smallOrganisation has the accounts prod-a and prod-b in Root/Prod and dev in Root/Dev.
func smallOrganisation(t *testing.T) *organisation {
	o := emptyOrganisation(t)
	for _, account := range [][2]string{{"prod-a", "Root/Prod"}, {"prod-b", "Root/Prod"}, {"dev", "Root/Dev"}} {
		o.ids[account[0]] = o.Cloud.Org.AddAccount(account[0], account[1])
	}
	for _, name := range []string{"OnCall", "ReadOnly"} {
		_, err := o.Cloud.SSO.CreatePermissionSet(name)
		must(t, err)
	}
	for _, name := range []string{"sre", "devs", "vendor"} {
		o.ids[name] = o.Cloud.Directory.AddGroup(name)
	}
	return o
}

func (o *organisation) assignment(spelt string) awssim.Assignment {
	parts := strings.Fields(spelt)
	return awssim.Assignment{Set: parts[0], Kind: awssim.Group, Principal: o.ids[parts[1]], Account: o.ids[parts[2]]}
}

func (o *organisation) assign(spelt ...string) {
	for _, one := range spelt {
		must(o.t, o.Cloud.SSO.AddAssignment("person", o.assignment(one)))
	}
}

func (o *organisation) wantNoLoss() {
	o.t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.lost) > 0 {
		o.t.Errorf("access was lost: %v", o.lost)
	}
}

func (o *organisation) want(line string, code int, text string) outcome {
	o.t.Helper()
	got := o.run(line)
	if got.code != code || !strings.Contains(got.stdout+got.stderr, text) {
		o.t.Fatalf("%s: want exit %d and %q, got %+v", line, code, text, got)
	}
	return got
}

// age stands for the minute in which the table trusts its own word over a list's: a binary runs in real time.
func (o *organisation) age(sets ...string) {
	p, err := provider.New(o.Cloud.Config("setup"), func(name string) string { return map[string]string{"POLICYLATCH_TABLE": world.Table}[name] })
	must(o.t, err)
	for _, name := range sets {
		made, _ := o.Cloud.SSO.Get(name)
		set, err := p.Rules.Read(o.t.Context(), attach.Target{Kind: attach.PermissionSet, Name: made.ARN})
		must(o.t, err)
		for _, account := range set.Accounts {
			for _, a := range account.Assignments {
				if !a.Confirmed.IsZero() {
					a.Confirmed = a.Confirmed.Add(-time.Hour)
				}
			}
			must(o.t, p.Rules.SaveAccount(o.t.Context(), account))
		}
	}
}

const rules = `
Resources:
  Sre:
    Type: Custom::PermissionSetAssignment
    DeletionPolicy: Retain
    Properties: {ServiceToken: x, PermissionSets: [OnCall], Groups: [sre], OrganizationalUnits: [Root/Prod], Exclusive: true}
  Devs:
    Type: Custom::PermissionSetAssignment
    Properties: {ServiceToken: x, PermissionSets: [ReadOnly], Groups: [devs], Accounts: [dev]}
`

func TestAssignmentsThatHaveDrifted(t *testing.T) {
	o := smallOrganisation(t)
	o.deploy("access", rules)
	o.age("OnCall", "ReadOnly")
	o.run("status")
	o.run("drift")
	o.assign("OnCall vendor prod-a")
	must(t, o.Cloud.SSO.RemoveAssignment("person", o.assignment("OnCall sre prod-a")), o.Cloud.Directory.Delete(o.ids["devs"]),
		o.Cloud.Org.Move(o.ids["prod-b"], "Root/Dev"), o.Cloud.Org.Move(o.ids["dev"], "Root/Prod"))
	for _, line := range []string{
		"why permission-set/OnCall group/sre prod-a", "why permission-set/OnCall group/vendor prod-a", "why permission-set/OnCall group/sre prod-b",
		"why permission-set/OnCall group/sree prod-a", "why permission-set/OnCall group/sre prod", "drift", "drift permission-set/ReadOnly --output json",
		"hold permission-set/OnCall --reason INC-42", "repair --yes permission-set/OnCall", "status permission-set/OnCall", "hold permission-set/OnCall --lift",
		"repair --yes", "drift permission-set/OnCall",
	} {
		o.run(line)
	}
	o.golden()
	if got := o.Cloud.SSO.Assignments("OnCall"); len(got) != 2 || !o.Cloud.SSO.Assigned(o.assignment("OnCall sre dev")) || !o.Cloud.SSO.Assigned(o.assignment("OnCall sre prod-a")) {
		t.Errorf("OnCall has %v", got)
	}
	o.want("history permission-set/OnCall", 0, "group/vendor in "+o.ids["prod-a"])
}

func TestARuleIsRebuiltAndReleased(t *testing.T) {
	o := smallOrganisation(t)
	o.deploy("access", rules)
	o.loseTable()
	o.run("drift")
	o.run("repair --yes")
	o.wantNoLoss()
	_, err := o.Delete("access")
	must(t, err)
	o.run("drift")
	o.run("release --detach --yes access/Sre")
	o.run("status")
	o.golden()
}

func TestImportOfAssignments(t *testing.T) {
	o := smallOrganisation(t)
	o.ids["odd"], o.ids["gone"] = o.Cloud.Directory.AddGroup("{{resolve:ssm:x}}\x1b[2J"), o.Cloud.Directory.AddGroup("gone")
	o.assign("OnCall sre prod-a", "OnCall sre prod-b", "ReadOnly sre prod-a", "ReadOnly sre prod-b", "ReadOnly odd dev", "ReadOnly gone dev", "OnCall devs dev")
	must(t, o.Cloud.Directory.Delete(o.ids["gone"]))
	o.deploy("earlier", "Resources: {A: {Type: 'Custom::PermissionSetAssignment', Properties: {ServiceToken: x, PermissionSets: [OnCall], Groups: [devs], Accounts: [dev]}}}")
	for _, line := range []string{
		"import --assignments * --table policylatch", "import --assignments --by-ou permission-set/OnCall",
		"import --assignments role/app", "import --assignments permission-set/OnCal", "import --by-ou *",
	} {
		o.run(line)
	}
	o.golden()
	o.wantNoWrites()
}

// adopt runs the manual's import, and deploys its result, which first rolls back once.
func (o *organisation) adopt() {
	line := excerpts(o.t, "migrating.md", "(?m)^policylatch (import --assignments.*)")[0][1]
	template := o.want(strings.ReplaceAll(line, "'", ""), 0, "1 template").stdout
	if result, err := o.Deploy("rolled-back", template, nil, stacksim.Options{FailAtEnd: true}); err != nil || result.OK() {
		o.t.Fatal(err, result)
	}
	o.deploy("adopted", template)
	o.want("import --assignments *", 0, "There is nothing to import")
	o.want("drift", 0, "No drift")
	o.wantNoLoss()
}

func TestMovingFromNativeAssignments(t *testing.T) {
	o := smallOrganisation(t)
	retained := excerpts(t, "migrating.md", "(?s)## From native assignments.*?```yaml\n(.*?)```")[0][1]
	set, _ := o.Cloud.SSO.Get("OnCall")
	parameters := map[string]string{"Instance": o.Cloud.SSO.InstanceARN, "Set": set.ARN, "Group": o.ids["sre"], "Account": o.ids["prod-a"]}
	for _, template := range []string{strings.Replace(retained, "    DeletionPolicy: Retain\n", "", 1), retained} {
		if result, err := o.Deploy("native", template, parameters, stacksim.Options{}); err != nil || !result.OK() {
			t.Fatal(err, result)
		}
	}
	if got := o.want("import --assignments *", 0, "DeletionPolicy: Retain"); got.stdout != "" || !strings.Contains(got.stderr, "declared by stack native") {
		t.Errorf("got %+v", got)
	}
	_, err := o.Delete("native")
	must(t, err)
	o.adopt()

	_, err = o.Delete("adopted")
	if must(t, err); len(o.Cloud.SSO.Assignments()) > 0 {
		t.Error("the rule did not take the assignment over")
	}
}

// To the command, what Terraform made is made by hand, and a removed block makes no call.
func TestMovingAssignmentsFromTerraform(t *testing.T) {
	o := smallOrganisation(t)
	o.assign("OnCall sre prod-a", "OnCall sre prod-b", "ReadOnly devs dev")
	o.adopt()
	if got := o.Cloud.SSO.Assignments(); len(got) != 3 {
		t.Errorf("got %v", got)
	}
}

var openTofu = flag.String("opentofu", "", "a conda-forge environment with opentofu and terraform-provider-aws, to make the move from Terraform with them")

func TestMovingAssignmentsFromOpenTofuItself(t *testing.T) {
	if *openTofu == "" {
		t.Skip("give -opentofu")
	}
	o, directory := smallOrganisation(t), t.TempDir()
	tofu := func(configuration string, args ...string) string {
		must(t, os.WriteFile(filepath.Join(directory, "main.tf"), []byte(`
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
`+configuration), 0o600))
		cmd := exec.CommandContext(t.Context(), filepath.Join(*openTofu, "bin", "tofu"), args...)
		cmd.Dir, cmd.Env = directory, append(o.env, "CHECKPOINT_DISABLE=1")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return string(out)
	}
	set, _ := o.Cloud.SSO.Get("OnCall")
	tofu("", "init", "-plugin-dir="+filepath.Join(*openTofu, "plugins"))
	tofu(fmt.Sprintf(`resource "aws_ssoadmin_account_assignment" "sre" {
  instance_arn       = %q
  permission_set_arn = %q
  principal_id       = %q
  principal_type     = "GROUP"
  target_id          = %q
  target_type        = "AWS_ACCOUNT"
}`, o.Cloud.SSO.InstanceARN, set.ARN, o.ids["sre"], o.ids["prod-a"]), "apply", "-auto-approve")
	o.adopt()
	tofu(excerpts(t, "migrating.md", "(?s)```hcl\n(.*?)```")[0][1], "apply", "-auto-approve")
	if state := tofu("", "state", "list"); state != "" || !o.Cloud.SSO.Assigned(o.assignment("OnCall sre prod-a")) {
		t.Errorf("its state has %q, and AWS %v", state, o.Cloud.SSO.Assignments())
	}
	o.wantNoLoss()
}

func TestDoctorAndSelftestOfAssignments(t *testing.T) {
	o := smallOrganisation(t)
	o.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AssignmentTime = time.Second })
	o.want("doctor", 0, "This account can read the organization")
	o.want("selftest --group sre", 1, "give both --group and --account")
	o.want("selftest --group sree --account dev", 1, "no such group")
	got := o.want("selftest --yes --settle 0s --story assignment --group sre --account dev", 0, "neither can overtake the other")
	if strings.Contains(got.stdout, o.ids["dev"]) || len(o.Cloud.SSO.Assignments())+len(o.Engine.Stacks()) > 0 {
		t.Errorf("got %+v, and %v", got, o.Cloud.SSO.Assignments())
	}
}

var fullSize = flag.Bool("full-size", false, "also run the commands on 120 accounts and 35 permission sets, which takes real minutes")

func TestALargeOrganisation(t *testing.T) {
	if !*fullSize {
		t.Skip("give -full-size, and -timeout 1h")
	}
	o := emptyOrganisation(t)
	o.limit = time.Hour
	company, err := sampleorg.Build(o.Cloud, 120)
	must(t, err)
	must(t, company.AssignByHand())
	before := o.Cloud.SSO.Assignments()
	timed := func(line string, code int, text string) string {
		began, calls := time.Now(), len(o.Cloud.Calls())
		got := o.want(line, code, text)
		lines := strings.Split(strings.TrimSpace(got.stderr+got.stdout), "\n")
		t.Logf("%s: %d calls in %s, %d lines", line, len(o.Cloud.Calls())-calls, time.Since(began).Round(time.Second), len(lines))
		return got.stdout
	}
	template := timed("import --assignments --by-ou *", 0, "resources in 1 template")
	if rules := strings.Count(template, "Type: "); rules > len(company.Rules) {
		t.Errorf("%d rules were folded into %d", len(company.Rules), rules)
	}
	o.deploy("adopted", template)
	set, _ := o.Cloud.SSO.Get(before[0].Set)
	o.age(set.Name)
	must(t, o.Cloud.SSO.RemoveAssignment("person", before[0]))
	target := "permission-set/" + set.Name
	timed("status", 0, "Assignments")
	timed(fmt.Sprintf("why %s group/%s %s", target, before[0].Principal, before[0].Account), 0, "To put it back")
	timed("drift", 2, "1 finding in")
	timed("repair --yes "+target, 0, "1 done")
	timed("history "+target, 0, "repair by")
	timed("doctor", 0, "cover every live claim")
	if o.wantNoLoss(); len(o.Cloud.SSO.Assignments()) != len(before) {
		t.Errorf("%d assignments, want %d", len(o.Cloud.SSO.Assignments()), len(before))
	}
}
