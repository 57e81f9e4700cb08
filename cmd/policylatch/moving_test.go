package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

var openTofu = flag.String("opentofu", "", "a conda-forge environment with opentofu and terraform-provider-aws, to make the move from Terraform with them")

// toMove is an organisation, and assignments for another tool to make in it. With -full-size it is the large one.
func toMove(t *testing.T) (*organisation, []awssim.Assignment) {
	if *fullSize {
		o, company := largeOrganisation(t)
		return o, company.Assignments()
	}
	o := smallOrganisation(t)
	var all []awssim.Assignment
	for _, spelt := range []string{"OnCall sre prod-a", "OnCall sre prod-b", "ReadOnly devs dev"} {
		a := o.assignment(spelt)
		set, _ := o.Cloud.SSO.Get(a.Set)
		a.Set = set.ARN
		all = append(all, a)
	}
	return o, all
}

// adopt runs the manual's import, and deploys its result, which first rolls back once.
func (o *organisation) adopt(all []awssim.Assignment) {
	line := excerpts(o.t, "migrating.md", "(?m)^policylatch (import --assignments.*)")[0][1]
	template := o.want(strings.ReplaceAll(line, "'", ""), 0, "1 template").stdout
	if result, err := o.Deploy("rolled-back", template, nil, stacksim.Options{FailAtEnd: true}); err != nil || result.OK() {
		o.t.Fatal(err, result)
	}
	o.deploy("adopted", template)
	o.want("import --assignments *", 0, "There is nothing to import")
	o.want("drift", 0, "No drift")
	o.wantUntouched(all)
}

// wantUntouched checks that these are the assignments, and that none was ever deleted.
func (o *organisation) wantUntouched(all []awssim.Assignment) {
	o.t.Helper()
	o.wantNoLoss()
	if got := len(o.Cloud.SSO.Assignments()); got != len(all) || slices.ContainsFunc(all, func(a awssim.Assignment) bool { return !o.Cloud.SSO.Assigned(a) }) {
		o.t.Errorf("the %d assignments are not the %d that were made", got, len(all))
	}
}

// nativeTemplate repeats the manual's resource for each assignment.
func (o *organisation) nativeTemplate(assignments []awssim.Assignment) string {
	declared := excerpts(o.t, "migrating.md", "(?s)## From native assignments.*?\n  Sre:\n(.*?)```")[0][1]
	template := "Resources:\n"
	for i, a := range assignments {
		values := strings.NewReplacer("!Ref Instance", "'"+o.Cloud.SSO.InstanceARN+"'", "!Ref Set", "'"+a.Set+"'", "!Ref Group", "'"+a.Principal+"'", "!Ref Account", "'"+a.Account+"'")
		template += fmt.Sprintf("  A%d:\n%s", i, values.Replace(declared))
	}
	return template
}

func TestMovingFromNativeAssignments(t *testing.T) {
	o, all := toMove(t)
	var stacks []string
	for some := range slices.Chunk(all, 64) {
		name, retained := fmt.Sprint("native-", len(stacks)), o.nativeTemplate(some)
		o.deploy(name, strings.ReplaceAll(retained, "    DeletionPolicy: Retain\n", ""))
		o.deploy(name, retained)
		stacks = append(stacks, name)
	}
	if got := o.want("import --assignments *", 0, "DeletionPolicy: Retain"); got.stdout != "" || !strings.Contains(got.stderr, "declared by stack native-0") {
		t.Errorf("got %+v", got)
	}
	for _, name := range stacks {
		_, err := o.Delete(name)
		must(t, err)
	}
	o.adopt(all)

	_, err := o.Delete("adopted")
	if must(t, err); len(o.Cloud.SSO.Assignments()) > 0 {
		t.Error("the rules did not take the assignments over")
	}
}

// To the command, what Terraform made is made by hand, and a removed block makes no call.
// So without -opentofu the move is made without Terraform.
func TestMovingAssignmentsFromTerraform(t *testing.T) {
	o, all := toMove(t)
	if *openTofu == "" {
		for _, a := range all {
			must(t, o.Cloud.SSO.AddAssignment("person", a))
		}
		o.adopt(all)
		return
	}
	directory := t.TempDir()
	declared, _ := json.Marshal(all)
	must(t, os.WriteFile(filepath.Join(directory, "assignments.json"), declared, 0o600))
	o.tofu(directory, "", "init", "-plugin-dir="+filepath.Join(*openTofu, "plugins"))
	o.tofu(directory, fmt.Sprintf(`resource "aws_ssoadmin_account_assignment" "sre" {
  for_each           = { for i, a in jsondecode(file("assignments.json")) : i => a }
  instance_arn       = %q
  permission_set_arn = each.value.Set
  principal_id       = each.value.Principal
  principal_type     = "GROUP"
  target_id          = each.value.Account
  target_type        = "AWS_ACCOUNT"
}`, o.Cloud.SSO.InstanceARN), "apply", "-auto-approve", "-parallelism=100")
	o.adopt(all)
	o.tofu(directory, excerpts(t, "migrating.md", "(?s)```hcl\n(.*?)```")[0][1], "apply", "-auto-approve")
	if state := o.tofu(directory, "", "state", "list"); state != "" {
		t.Errorf("its state has %d lines", strings.Count(state, "\n"))
	}
	o.wantUntouched(all)
}

func (o *organisation) tofu(directory, configuration string, args ...string) string {
	must(o.t, os.WriteFile(filepath.Join(directory, "main.tf"), []byte(`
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
	cmd := exec.CommandContext(o.t.Context(), filepath.Join(*openTofu, "bin", "tofu"), args...)
	cmd.Dir, cmd.Env = directory, append(o.env, "CHECKPOINT_DISABLE=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		o.t.Fatalf("%v\n%s", err, out[max(0, len(out)-4000):])
	}
	return string(out)
}
