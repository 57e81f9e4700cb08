package cdk_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssso"
	"github.com/aws/jsii-runtime-go"

	"github.com/policylatch/policylatch/cdk"
)

func TestMistakesFailSynthesis(t *testing.T) {
	id := new("Mistake")
	onRole := func(s awscdk.Stack, p cdk.RolePolicyAttachmentProps) {
		if p.Policies == nil {
			p.Policies = awsPolicies("AmazonSNSFullAccess")
		}
		cdk.NewRolePolicyAttachment(s, id, &p)
	}
	provider := func(p cdk.ProviderProps) func(awscdk.Stack) {
		p.AllowedPolicies = cmp.Or(p.AllowedPolicies, &[]*string{new(snsARN)})
		return func(s awscdk.Stack) { cdk.NewProvider(s, id, &p) }
	}
	for _, c := range []struct {
		name, want string
		add        func(awscdk.Stack)
	}{
		{"no props", "Group is missing", func(s awscdk.Stack) { cdk.NewGroupPolicyAttachment(s, id, nil) }},
		{"no role", "Role is missing", func(s awscdk.Stack) { onRole(s, cdk.RolePolicyAttachmentProps{}) }},
		{"no principals", "Roles", func(s awscdk.Stack) {
			cdk.NewPolicyAttachment(s, id, &cdk.PolicyAttachmentProps{Policy: (*awsPolicies("ReadOnlyAccess"))[0]})
		}},
		{"no permission set", "PermissionSetArn", func(s awscdk.Stack) {
			cdk.NewPermissionSetPolicyAttachment(s, id, &cdk.PermissionSetPolicyAttachmentProps{Policies: awsPolicies("ReadOnlyAccess")})
		}},
		{"nothing to clear", "RoleName", func(s awscdk.Stack) { cdk.NewForceDetach(s, id, nil) }},
		{"two targets for a boundary", "UserName", func(s awscdk.Stack) {
			cdk.NewPermissionsBoundaryAttachment(s, id, &cdk.PermissionsBoundaryAttachmentProps{
				Role: importRole(s, "web"), User: awsiam.NewUser(s, new("User"), nil), Policy: (*awsPolicies("ReadOnlyAccess"))[0],
			})
		}},
		{"immutable import", "is immutable", func(s awscdk.Stack) {
			onRole(s, cdk.RolePolicyAttachmentProps{Role: awsiam.Role_FromRoleName(s, new("R"), new("web"), &awsiam.FromRoleNameOptions{Mutable: new(false)})})
		}},
		{"role of another account", "is immutable", func(s awscdk.Stack) {
			onRole(s, cdk.RolePolicyAttachmentProps{Role: awsiam.Role_FromRoleArn(s, new("R"), new("arn:aws:iam::999999999999:role/web"), nil)})
		}},
		{"role without policy updates", "is immutable", func(s awscdk.Stack) {
			onRole(s, cdk.RolePolicyAttachmentProps{Role: newRole(s, "web").WithoutPolicyUpdates(nil)})
		}},
		{"nil policy", "nil at index 0", func(s awscdk.Stack) {
			onRole(s, cdk.RolePolicyAttachmentProps{Role: importRole(s, "web"), Policies: &[]awsiam.IManagedPolicy{nil}})
		}},
		{"bad option beside tokens", "MaxRemovals", func(s awscdk.Stack) {
			onRole(s, cdk.RolePolicyAttachmentProps{Role: newRole(s, "web"), Exclusive: new(true), MaxRemovals: jsii.Number(-1)})
		}},
		{"provider without a list", "AllowedPolicies is missing", func(s awscdk.Stack) { cdk.NewProvider(s, id, nil) }},
		{"provider with a name for a pattern", `AllowedPolicies holds "ReadOnlyAccess"`, func(s awscdk.Stack) {
			cdk.NewProvider(s, id, &cdk.ProviderProps{AllowedPolicies: jsii.Strings("ReadOnlyAccess")})
		}},
		{"provider with no targets", "AllowedTargets is empty", func(s awscdk.Stack) {
			cdk.NewProvider(s, id, &cdk.ProviderProps{AllowedPolicies: jsii.Strings(snsARN), AllowedTargets: &[]*string{}})
		}},
		{"provider with a star among patterns", `AllowedPolicies has a bare "*"`, provider(cdk.ProviderProps{AllowedPolicies: jsii.Strings(snsARN, "*")})},
		{"provider with a short account id", `SkipAccounts holds "1234"`, provider(cdk.ProviderProps{SkipAccounts: jsii.Strings("1234")})},
		{"provider with a zone for a region", `TableRegion is "eu-west-1a"`, provider(cdk.ProviderProps{TableRegion: new("eu-west-1a")})},
		{"provider with another account's table", "ExistingTable is in account 999999999999", func(s awscdk.Stack) {
			table := awsdynamodb.Table_FromTableArn(s, new("Table"), new("arn:aws:dynamodb:us-east-1:999999999999:table/policylatch"))
			provider(cdk.ProviderProps{ExistingTable: table})(s)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if reason := refusal(newStack(t), c.add); !strings.Contains(reason, "[app/Mistake]") || !strings.Contains(reason, c.want) {
				t.Errorf("want the construct's path and %q, got %q", c.want, reason)
			}
		})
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
	for _, want := range []string{`"Except":{"Ref":"Except"}`, `"MaxRemovals":{"Ref":"Most"}`, `"ServiceTimeout":"1800"`} {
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
				if warnings := synth(t, stack).warnings; strings.Contains(warnings, "app/Set has its own ManagedPolicies") != ownList {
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
