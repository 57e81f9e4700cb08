package cdk_test

import (
	"debug/elf"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/jsii-runtime-go"

	"github.com/policylatch/policylatch/cdk"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

func newProvider(stack awscdk.Stack) *cdk.Provider {
	return cdk.NewProvider(stack, new("Provider"), &cdk.ProviderProps{AllowedPolicies: jsii.Strings(snsARN)})
}

func attachSNS(stack awscdk.Stack, role string, provider *cdk.Provider) {
	cdk.NewRolePolicyAttachment(stack, new("To"+role), &cdk.RolePolicyAttachmentProps{
		Role: importRole(stack, role), Policies: awsPolicies("AmazonSNSFullAccess"), Provider: provider,
	})
}

func TestProviderBuildsOneArmBinaryWithAStableHash(t *testing.T) {
	needNode(t)
	build := func() (asset string) {
		out := t.TempDir()
		stack := awscdk.NewStack(awscdk.NewApp(&awscdk.AppProps{Outdir: &out}), new("app"), nil)
		newProvider(stack)
		template := synth(t, stack).text
		binaries, err := filepath.Glob(filepath.Join(out, "asset.*", "bootstrap"))
		if err != nil || len(binaries) != 1 {
			t.Fatalf("binaries: %v, %v", binaries, err)
		}
		binary, err := elf.Open(binaries[0])
		must(t, err)
		defer binary.Close()
		if binary.Machine != elf.EM_AARCH64 {
			t.Errorf("the binary is for %v", binary.Machine)
		}
		asset = strings.TrimPrefix(filepath.Ext(filepath.Dir(binaries[0])), ".")
		if n := strings.Count(template, asset+".zip"); n != 2 {
			t.Errorf("%d functions use the binary, want 2", n)
		}
		return asset
	}
	if first, second := build(), build(); first != second {
		t.Errorf("the asset's hash went from %s to %s", first, second)
	}
}

func TestAttachmentsBesideTheProviderDependOnAllOfIt(t *testing.T) {
	stack := newStack(t)
	attachSNS(stack, "before", nil)
	newProvider(stack)
	attachSNS(stack, "after", nil)

	resources := synth(t, stack).template.Resources
	var pairs int
	for _, attachment := range resources {
		for _, part := range resources {
			if props.IsOurs(attachment.Type) && !props.IsOurs(part.Type) {
				pairs++
				if !slices.Contains(attachment.DependsOn, part.LogicalID) {
					t.Errorf("%s does not depend on %s", attachment.LogicalID, part.LogicalID)
				}
			}
		}
	}
	if pairs == 0 {
		t.Error("no attachment, or no provider, was synthesised")
	}
}

const importedToken = `"ServiceToken":{"Fn::ImportValue":"policylatch-service-token"}`

// CloudFormation refuses to delete a stack whose export is in use.
func TestAnotherStackImportsTheProvidersExport(t *testing.T) {
	stack := newStack(t)
	attachSNS(stack, "web", newProvider(awscdk.NewStack(awscdk.Stage_Of(stack), new("provider"), nil)))

	s := synth(t, stack)
	if len(s.template.Resources) != 1 || !strings.Contains(s.text, importedToken) {
		t.Errorf("want one resource that imports the token, got %s", s.text)
	}
	if !slices.Contains(s.dependsOn, "provider") {
		t.Errorf("the stack depends on %v, not on the provider's", s.dependsOn)
	}
}

// An export does not exist until its stack is complete, and that waits for the nested stacks.
func TestWhatIsDeployedWithTheProviderNamesTheFunction(t *testing.T) {
	for _, nested := range []string{"neither", "provider", "attachment"} {
		root := newStack(t)
		stacks := map[string]awscdk.Stack{"provider": root, "attachment": root}
		stacks[nested] = awscdk.NewNestedStack(root, new("Nested"), nil)
		resource := cdk.NewRolePolicyAttachment(stacks["attachment"], new("Topics"), &cdk.RolePolicyAttachmentProps{
			Role: importRole(stacks["attachment"], "web"), Policies: awsPolicies("AmazonSNSFullAccess"),
		})
		newProvider(stacks["provider"])
		template, err := json.Marshal(assertions.Template_FromStack(awscdk.Stack_Of(resource), nil).ToJSON())
		must(t, err)
		if text := string(template); strings.Contains(text, importedToken) || !strings.Contains(text, `"ServiceToken":{"Fn::Join"`) {
			t.Errorf("with %s nested: %s", nested, text)
		}
	}
}

func TestTheMarkerAndThenTheTableAreMadeLast(t *testing.T) {
	stack := newStack(t)
	cdk.NewProvider(stack, new("Provider"), &cdk.ProviderProps{
		AllowedPolicies: jsii.Strings(snsARN), DriftSchedule: awsevents.Schedule_Rate(awscdk.Duration_Days(jsii.Number(1))),
	})
	template := synth(t, stack).template
	for resourceType, later := range map[string]int{"AWS::IAM::ManagedPolicy": 1, "AWS::DynamoDB::Table": 0} {
		r := template.Resources[slices.IndexFunc(template.Resources, func(r *cfntemplate.Resource) bool { return r.Type == resourceType })]
		if got, want := len(r.DependsOn), len(template.Resources)-1-later; got != want {
			t.Errorf("%s waits for %d resources, want %d: %v", r.LogicalID, got, want, r.DependsOn)
		}
	}
}
