package cdk_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/jsii-runtime-go"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

const (
	account    = "123456789012"
	snsARN     = "arn:aws:iam::aws:policy/AmazonSNSFullAccess"
	kinesisARN = "arn:aws:iam::aws:policy/AmazonKinesisFullAccess"
)

// All tests share one Node process, which takes seconds to start, so none is parallel.
func TestMain(m *testing.M) {
	defer jsii.Close()
	m.Run()
}

// withTools is set by make e2e-cdk, which installs Node, the cdk command and cfn-lint. Nothing is skipped then.
var withTools = os.Getenv("POLICYLATCH_TEST_CDK") == "required"

func needNode(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil && !withTools {
		t.Skip("needs Node.js; make e2e-cdk installs it")
	}
}

// newStack returns the stack of a new app, in which the function is not built.
func newStack(t *testing.T) awscdk.Stack {
	t.Helper()
	needNode(t)
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir:  new(t.TempDir()),
		Context: &map[string]any{"aws:cdk:bundling-stacks": []string{}},
	})
	return awscdk.NewStack(app, new("app"), &awscdk.StackProps{
		Env:         &awscdk.Environment{Account: new(account), Region: new("us-east-1")},
		Synthesizer: awscdk.NewDefaultStackSynthesizer(&awscdk.DefaultStackSynthesizerProps{GenerateBootstrapVersionRule: new(false)}),
	})
}

type synthesis struct {
	text      string
	template  *cfntemplate.Template
	warnings  string
	dependsOn []string
}

func synth(t *testing.T, stack awscdk.Stack) synthesis {
	t.Helper()
	artifact := awscdk.Stage_Of(stack).Synth(nil).GetStackArtifact(stack.ArtifactId())
	text, err := json.Marshal(artifact.Template())
	must(t, err)
	s := synthesis{text: string(text)}
	s.template, err = cfntemplate.Parse("synthesised", text)
	must(t, err)
	for _, message := range *artifact.Messages() {
		//nolint:staticcheck // The type has moved, but Messages still returns it.
		if warning := fmt.Sprint(message.Entry.Data); strings.Contains(warning, "policylatch:") {
			s.warnings += warning + "\n"
		}
	}
	for _, dependency := range *artifact.Dependencies() {
		s.dependsOn = append(s.dependsOn, *dependency.Id())
	}
	return s
}

// refusal is why the stack cannot be synthesised after add, or "".
func refusal(stack awscdk.Stack, add func(awscdk.Stack)) (reason string) {
	defer func() {
		if failure := recover(); failure != nil {
			reason = fmt.Sprint(failure)
		}
	}()
	add(stack)
	awscdk.Stage_Of(stack).Synth(nil)
	return ""
}

func awsPolicies(names ...string) *[]awsiam.IManagedPolicy {
	policies := []awsiam.IManagedPolicy{}
	for _, name := range names {
		policies = append(policies, awsiam.ManagedPolicy_FromAwsManagedPolicyName(&name))
	}
	return &policies
}

func importRole(stack awscdk.Stack, name string) awsiam.IRole {
	return awsiam.Role_FromRoleName(stack, &name, &name, nil)
}

func newRole(stack awscdk.Stack, name string) awsiam.Role {
	return awsiam.NewRole(stack, new("Role"), &awsiam.RoleProps{
		RoleName:  &name,
		AssumedBy: awsiam.NewServicePrincipal(new("ecs-tasks.amazonaws.com"), nil),
	})
}

// newWorld is a simulated account that has these roles.
func newWorld(t *testing.T, environment map[string]string, roles ...string) *world.World {
	t.Helper()
	w := world.New(world.Options{
		Environment: environment,
		NewHandler: func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
			return handler.New(config, getenv, logs)
		},
	})
	t.Cleanup(w.Close)
	for _, role := range roles {
		_, err := w.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: role})
		must(t, err)
	}
	return w
}

func deploy(t *testing.T, w *world.World, template string) stacksim.Result {
	t.Helper()
	result, err := w.Deploy("app", template, nil, stacksim.Options{})
	must(t, err)
	if !result.OK() {
		t.Fatalf("deploy: %s\n%s", result.Reason, result)
	}
	return result
}

func destroy(t *testing.T, w *world.World) {
	t.Helper()
	result, err := w.Delete("app")
	must(t, err)
	if !result.OK() {
		t.Fatalf("delete: %s\n%s", result.Reason, result)
	}
}

func wantAttached(t *testing.T, w *world.World, kind awssim.Kind, name string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, w.Cloud.IAM.Attached(kind, name), inAnyOrder...); diff != "" {
		t.Errorf("policies of %s %s (-want +got):\n%s", kind, name, diff)
	}
}

var inAnyOrder = []cmp.Option{cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
