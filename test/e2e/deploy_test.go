//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/selftest"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/cfnapi"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

const deployedTemplate = `
Parameters:
  Policy: {Type: String}
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties: {RoleName: app, AssumeRolePolicyDocument: {}}
  Attachment:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      RoleName: !Ref Role
      PolicyArn: !Ref Policy
Outputs:
  RoleName: {Value: !GetAtt Attachment.RoleName}
`

// numberChangeSets gives each new change set a name of its own. The AWS CLI names
// one by the second, and the simulator can finish two deploys within a second.
func numberChangeSets(t *testing.T, cloud http.Handler) http.Handler {
	var count atomic.Int32
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			t.Error(err)
		}
		if r.PostForm.Get("Action") == "CreateChangeSet" {
			r.PostForm.Set("ChangeSetName", fmt.Sprint(r.PostForm.Get("ChangeSetName"), "-", count.Add(1)))
		}
		r.Body = io.NopCloser(strings.NewReader(r.PostForm.Encode()))
		cloud.ServeHTTP(w, r)
	})
}

// The AWS CLI is a client that we did not write, for the API that selftest is tested against.
func TestTheAWSCLIDeploysToTheSimulator(t *testing.T) {
	t.Parallel()
	w := world.New(world.Options{Stacks: stacksim.Config{Hurry: true, PhaseGap: time.Millisecond}})
	defer w.Close()
	cfnapi.Serve(w.Cloud, w.Engine, cfnapi.Options{Synchronous: true})
	server := httptest.NewServer(numberChangeSets(t, w.Cloud))
	defer server.Close()
	template := filepath.Join(t.TempDir(), "template.yaml")
	must(t, os.WriteFile(template, []byte(deployedTemplate), 0o600))

	deploy := "deploy --stack-name app --template-file " + template + " --capabilities CAPABILITY_NAMED_IAM"
	for _, step := range []struct {
		command, says string
		fails         bool
		attached      string
	}{
		{deploy + " --parameter-overrides Policy=ReadOnlyAccess", "Successfully created/updated stack - app", false, "ReadOnlyAccess"},
		{deploy + " --parameter-overrides Policy=SecurityAudit", "Successfully created/updated stack - app", false, "SecurityAudit"},
		{deploy, "No changes to deploy. Stack app is up to date", false, "SecurityAudit"},
		{deploy + " --parameter-overrides Policy=arn:aws-cn:iam::aws:policy/SecurityAudit", "Failed to create/update the stack", true, "SecurityAudit"},
		{"describe-stack-events --stack-name app --query StackEvents[?ResourceStatus=='UPDATE_FAILED'].ResourceStatusReason", "aws-cn", false, "SecurityAudit"},
		{"describe-stacks --stack-name app --query Stacks[0].[StackStatus,Outputs[0].OutputValue]", "UPDATE_ROLLBACK_COMPLETE\tapp", false, "SecurityAudit"},
		{"delete-stack --stack-name app", "", false, ""},
	} {
		command := exec.CommandContext(t.Context(), "aws", strings.Fields("cloudformation "+step.command)...)
		command.Env = append(os.Environ(), "AWS_ENDPOINT_URL="+server.URL, "AWS_PAGER=", "AWS_DEFAULT_OUTPUT=text")
		out, err := command.CombinedOutput()
		var attached []string
		for _, policy := range w.Cloud.IAM.Attached(awssim.Role, "app") {
			attached = append(attached, path.Base(policy))
		}
		if (err != nil) != step.fails || !strings.Contains(string(out), step.says) || strings.Join(attached, ",") != step.attached {
			t.Fatalf("%s: %v, with %v attached\n%s", step.command, err, attached, out)
		}
	}
	if left := w.Engine.Stacks(); len(left) > 0 {
		t.Errorf("the stack is %s", left[0].Status)
	}
}

// The simulator reads only the properties that it acts on, so AWS's schemas must judge the rest.
func TestSelftestsTemplatesPassCfnLint(t *testing.T) {
	t.Parallel()
	folder, arguments := t.TempDir(), []string{"--"}
	synctest.Test(t, func(t *testing.T) {
		w := world.New(world.Options{})
		defer w.Close()
		defer cfnapi.Serve(w.Cloud, w.Engine, cfnapi.Options{}).Wait()
		cfg := w.Cloud.Config("operator")
		install, err := installs.Read(t.Context(), cfg, cfg.Region)
		must(t, err)
		plan, err := selftest.NewPlan(t.Context(), cfg, install, selftest.Options{PermissionSets: true, Stories: []string{"failed-creation", "teardown"}})
		must(t, err)
		_, err = plan.Run(t.Context())
		must(t, err)

		client := cloudformation.NewFromConfig(cfg)
		stacks, err := client.ListStacks(t.Context(), nil)
		must(t, err)
		for _, stack := range stacks.StackSummaries {
			template, err := client.GetTemplate(t.Context(), &cloudformation.GetTemplateInput{StackName: stack.StackId})
			must(t, err)
			file := filepath.Join(folder, *stack.StackName+".json")
			must(t, os.WriteFile(file, []byte(*template.TemplateBody), 0o600))
			arguments = append(arguments, file)
		}
	})
	if len(arguments) != 1+6 {
		t.Fatalf("want the templates of two shared stacks and four stories, got %v", arguments)
	}
	run(t, nil, "scripts/cfn-lint", arguments...)
}
