package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/cost"
)

const (
	// tofuParallelism is Terraform's and OpenTofu's default.
	tofuParallelism = 10
	tofuTimeout     = 15 * time.Minute
)

// tofu runs OpenTofu with the Terraform AWS provider.
type tofu struct {
	ctx context.Context
	// install has bin/tofu and plugins/.
	install string
	// dir is the one working directory, since setting one up hashes the whole provider.
	dir   string
	ready bool
}

// change applies or destroys the work. It skips the refresh, so that the calls
// which are timed are only those that do the work.
func (t *tofu) change(rig *cost.Rig, work cost.Work, attach bool) (cost.Run, error) {
	if err := os.WriteFile(filepath.Join(t.dir, "main.tf.json"), configuration(work, rig.Assignments(work), rig.Cloud.SSO.InstanceARN), 0o600); err != nil {
		return cost.Run{}, err
	}
	server := httptest.NewServer(rig.Cloud)
	defer server.Close()
	if !t.ready {
		if err := t.run(server.URL, "init", "-plugin-dir="+filepath.Join(t.install, "plugins")); err != nil {
			return cost.Run{}, err
		}
		t.ready = true
	}
	command := "destroy"
	if attach {
		command = "apply"
		if err := os.RemoveAll(filepath.Join(t.dir, "terraform.tfstate")); err != nil {
			return cost.Run{}, err
		}
	}
	return rig.Measure(work, attach, func() error {
		return t.run(server.URL, command, "-auto-approve", "-refresh=false", fmt.Sprintf("-parallelism=%d", tofuParallelism))
	})
}

func (t *tofu) run(endpoint string, args ...string) error {
	ctx, cancel := context.WithTimeout(t.ctx, tofuTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(t.install, "bin", "tofu"), append(args, "-input=false", "-no-color")...)
	cmd.Dir, cmd.Env = t.dir, append(awsEnvironment(endpoint), "HOME="+t.dir)
	// Interrupted, it ends the provider's process too.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 30 * time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("tofu %s: %w\n%s", args[0], err, output[max(0, len(output)-3000):])
	}
	return nil
}

// configuration has one resource for each attachment or assignment.
func configuration(work cost.Work, assignments []awssim.Assignment, instance string) []byte {
	type object = map[string]any
	kind, resources := "aws_iam_role_policy_attachment", object{}
	for i, r := range work.OneEach().Resources {
		arguments := object{"role": r.Targets[0], "policy_arn": r.Policies[0]}
		if work.Kind == awssim.PermissionSetKind {
			kind = "aws_ssoadmin_managed_policy_attachment"
			arguments = object{"instance_arn": instance, "permission_set_arn": r.Targets[0], "managed_policy_arn": r.Policies[0]}
		}
		resources[fmt.Sprintf("attachment%d", i)] = arguments
	}
	for i, a := range assignments {
		kind = "aws_ssoadmin_account_assignment"
		resources[fmt.Sprintf("assignment%d", i)] = object{
			"instance_arn": instance, "permission_set_arn": a.Set, "principal_id": a.Principal, "principal_type": "GROUP",
			"target_id": a.Account, "target_type": "AWS_ACCOUNT",
		}
	}
	text, _ := json.Marshal(object{ // only strings, booleans and maps
		"terraform": object{"required_providers": object{"aws": object{"source": "registry.terraform.io/hashicorp/aws"}}},
		"provider": object{"aws": object{
			"skip_credentials_validation": true, "skip_metadata_api_check": true, "skip_requesting_account_id": true,
		}},
		"resource": object{kind: resources},
	})
	return text
}
