package cdk

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssso"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/policylatch/policylatch/internal/spec/props"
)

// PolicyReference names a customer managed policy that exists in each of a permission set's accounts.
type PolicyReference struct {
	Name *string
	// Path is "/" by default.
	Path *string
}

func (r *PolicyReference) value() any {
	value := map[string]any{"Name": *orZero(r.Name)}
	if r.Path != nil {
		value["Path"] = *r.Path
	}
	return value
}

// PermissionSetPolicyAttachmentProps are the settings of a PermissionSetPolicyAttachment.
// Give one of PermissionSet, PermissionSetArn and PermissionSetName, and
// Policies or CustomerManagedPolicyReferences or both.
type PermissionSetPolicyAttachmentProps struct {
	PermissionSet     awssso.CfnPermissionSet
	PermissionSetArn  *string
	PermissionSetName *string
	InstanceArn       *string
	// Policies that are customer managed are attached as references to their path and name.
	Policies                        *[]awsiam.IManagedPolicy
	CustomerManagedPolicyReferences *[]*PolicyReference

	Provision         *bool
	IfAlreadyAttached IfAlreadyAttached
	Exclusive         *bool
	Except            *[]*string
	MaxRemovals       *float64
	AutoRepair        *bool
	SettleTime        awscdk.Duration
	Trigger           *string

	Provider       *Provider
	ServiceTimeout awscdk.Duration
}

// PermissionSetPolicyAttachment attaches policies to an Identity Center permission set.
type PermissionSetPolicyAttachment struct {
	constructs.Construct
	resource awscdk.CustomResource
}

// Resource is the underlying custom resource.
func (a *PermissionSetPolicyAttachment) Resource() awscdk.CustomResource { return a.resource }

// PermissionSetArn makes a resource that uses it wait until the policies are attached.
func (a *PermissionSetPolicyAttachment) PermissionSetArn() *string {
	return a.resource.GetAttString(new(props.PermissionSetArn))
}

// NewPermissionSetPolicyAttachment adds a Custom::PermissionSetPolicyAttachment.
func NewPermissionSetPolicyAttachment(scope constructs.Construct, id *string, p *PermissionSetPolicyAttachmentProps) *PermissionSetPolicyAttachment {
	p = orZero(p)
	d := newDraft(scope, props.PermissionSetType, p.Provider, p.ServiceTimeout,
		options{p.IfAlreadyAttached, p.Exclusive, p.Except, p.MaxRemovals, p.AutoRepair, p.SettleTime, p.Trigger})
	d.setPermissionSet(p.PermissionSet, p.PermissionSetArn, p.PermissionSetName, p.InstanceArn)
	set(d, props.Provision, p.Provision)
	setList(d, props.PolicyArns, p.Policies, policyARN)
	setList(d, props.References, p.CustomerManagedPolicyReferences, (*PolicyReference).value)

	attachment := &PermissionSetPolicyAttachment{}
	attachment.resource = d.build(attachment, scope, id)
	d.warnOfNativeSet(attachment, "`ManagedPolicies` or `CustomerManagedPolicyReferences`", func(native awssso.CfnPermissionSet) bool {
		return native.ManagedPolicies() != nil || native.CustomerManagedPolicyReferences() != nil
	})
	return attachment
}

func (d *draft) setPermissionSet(native awssso.CfnPermissionSet, arn, name, instance *string) {
	if native != nil {
		if arn != nil || name != nil {
			d.refuse("`PermissionSet` cannot go with `PermissionSetArn` or `PermissionSetName`. Give one of the three.")
		}
		arn = native.AttrPermissionSetArn()
	}
	set(d, props.PermissionSetArn, arn)
	set(d, props.PermissionSetName, name)
	set(d, props.InstanceArn, instance)
}

// warnOfNativeSet warns if the app also defines the target, in a way that
// fights the construct. It looks at synthesis, when both are complete.
func (d *draft) warnOfNativeSet(construct constructs.Construct, property string, fights func(awssso.CfnPermissionSet) bool) {
	arn, name := d.properties[props.PermissionSetArn], d.properties[props.PermissionSetName]
	if arn == nil && name == nil {
		return
	}
	validate(construct, func() []string {
		for _, node := range *construct.Node().Root().Node().FindAll(constructs.ConstructOrder_PREORDER) {
			native, ok := node.(awssso.CfnPermissionSet)
			if ok && (arn == *native.AttrPermissionSetArn() || name == *native.Name()) && fights(native) {
				awscdk.Annotations_Of(construct).AddWarningV2(new("policylatch:nativePermissionSet"), new(fmt.Sprintf(
					"Permission set %s has its own %s, so an update of it removes what this construct attaches. Declare those here instead.",
					*native.Node().Path(), property)), nil)
			}
		}
		return nil
	})
}
