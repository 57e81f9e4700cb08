package cdk_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssso"
	"github.com/aws/jsii-runtime-go"

	"github.com/policylatch/policylatch/cdk"
)

func TestNilPropsFailSynthesis(t *testing.T) {
	for want, add := range map[string]func(awscdk.Stack){
		"`Group` is required":           func(s awscdk.Stack) { cdk.NewGroupPolicyAttachment(s, new("Mistake"), nil) },
		"Give `Role` or `User`":         func(s awscdk.Stack) { cdk.NewForceDetach(s, new("Mistake"), nil) },
		"`AllowedPolicies` is required": func(s awscdk.Stack) { cdk.NewProvider(s, new("Mistake"), nil) },
	} {
		if reason := refusal(newStack(t), add); !strings.Contains(reason, "[app/Mistake]") || !strings.Contains(reason, want) {
			t.Errorf("want the construct's path and %q, got %q", want, reason)
		}
	}
}

func TestTokensAreLeftForTheDeploy(t *testing.T) {
	stack := newStack(t)
	parameter := func(id, kind string) awscdk.CfnParameter {
		return awscdk.NewCfnParameter(stack, &id, &awscdk.CfnParameterProps{Type: &kind})
	}
	cdk.NewPermissionSetPolicyAttachment(stack, new("Attachment"), &cdk.PermissionSetPolicyAttachmentProps{
		PermissionSetArn:                parameter("Set", "String").ValueAsString(),
		CustomerManagedPolicyReferences: &[]*cdk.PolicyReference{{Name: parameter("Name", "String").ValueAsString()}},
		Exclusive:                       new(true),
		Except:                          parameter("Except", "CommaDelimitedList").ValueAsList(),
		MaxRemovals:                     parameter("Most", "Number").ValueAsNumber(),
	})
	text := synth(t, stack).text
	for _, want := range []string{`"Except":{"Ref":"Except"}`, `"MaxRemovals":{"Ref":"Most"}`, `"ServiceTimeout":"3600"`} {
		if !strings.Contains(text, want) {
			t.Errorf("%s is not in %s", want, text)
		}
	}
}

func newPermissionSet(stack awscdk.Stack) awssso.CfnPermissionSet {
	instance := awscdk.NewCfnParameter(stack, new("Instance"), nil).ValueAsString()
	return awssso.NewCfnPermissionSet(stack, new("Set"), &awssso.CfnPermissionSetProps{Name: new("Developers"), InstanceArn: instance})
}

func TestWarnsOfAPermissionSetWithItsOwnList(t *testing.T) {
	type props = cdk.PermissionSetPolicyAttachmentProps
	for name, target := range map[string]func(awssso.CfnPermissionSet) *props{
		"by construct": func(set awssso.CfnPermissionSet) *props { return &props{PermissionSet: set} },
		"by ARN":       func(set awssso.CfnPermissionSet) *props { return &props{PermissionSetArn: set.AttrPermissionSetArn()} },
		"by name":      func(awssso.CfnPermissionSet) *props { return &props{PermissionSetName: new("Developers")} },
	} {
		t.Run(name, func(t *testing.T) {
			for _, ownList := range []bool{false, true} {
				stack := newStack(t)
				set := newPermissionSet(stack)
				p := target(set)
				p.Policies = awsPolicies("ReadOnlyAccess")
				cdk.NewPermissionSetPolicyAttachment(stack, new("Attachment"), p)
				if ownList {
					set.SetManagedPolicies(jsii.Strings(snsARN))
				}
				if warnings := synth(t, stack).warnings; strings.Contains(warnings, "app/Set has its own `ManagedPolicies`") != ownList {
					t.Errorf("own list %v, warnings %q", ownList, warnings)
				}
			}
		})
	}
}

func TestWarnsThatAnImportedRoleCannotBeTagged(t *testing.T) {
	stack := newStack(t)
	cdk.NewForceDetach(stack, new("Clear"), &cdk.ForceDetachProps{Role: importRole(stack, "web")})
	if warnings := synth(t, stack).warnings; !strings.Contains(warnings, "cannot be tagged") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestWarnsOfUpdateReplacePolicyRetain(t *testing.T) {
	for name, c := range map[string]struct {
		apply func(awscdk.Stack, awscdk.CustomResource)
		warns bool
	}{
		"by default":      {func(awscdk.Stack, awscdk.CustomResource) {}, false},
		"on the resource": {func(_ awscdk.Stack, r awscdk.CustomResource) { r.ApplyRemovalPolicy(awscdk.RemovalPolicy_RETAIN) }, true},
		"on the stack":    {func(s awscdk.Stack, _ awscdk.CustomResource) { awscdk.RemovalPolicies_Of(s).Retain(nil) }, true},
		"DeletionPolicy alone": {func(_ awscdk.Stack, r awscdk.CustomResource) {
			r.Node().DefaultChild().(awscdk.CfnResource).CfnOptions().SetDeletionPolicy(awscdk.CfnDeletionPolicy_RETAIN)
		}, false},
	} {
		stack := newStack(t)
		c.apply(stack, cdk.NewRolePolicyAttachment(stack, new("Topics"), &cdk.RolePolicyAttachmentProps{
			Role: importRole(stack, "web"), Policies: awsPolicies("AmazonSNSFullAccess"),
		}).Resource())
		if warnings := synth(t, stack).warnings; strings.Contains(warnings, "UpdateReplacePolicy is Retain") != c.warns {
			t.Errorf("%s: warnings %q", name, warnings)
		}
	}
}
