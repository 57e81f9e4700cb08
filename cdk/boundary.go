package cdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssso"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/policylatch/policylatch/internal/spec/props"
)

// PermissionsBoundaryAttachmentProps are the settings of a PermissionsBoundaryAttachment.
// Give one target, and Policy or, for a permission set, CustomerManagedPolicyReference.
type PermissionsBoundaryAttachmentProps struct {
	Role              awsiam.IRole
	User              awsiam.IUser
	PermissionSet     awssso.CfnPermissionSet
	PermissionSetArn  *string
	PermissionSetName *string
	InstanceArn       *string

	Policy                         awsiam.IManagedPolicy
	CustomerManagedPolicyReference *PolicyReference

	Provision         *bool
	IfAlreadyAttached IfAlreadyAttached
	AutoRepair        *bool
	SettleTime        awscdk.Duration
	Trigger           *string

	Provider       *Provider
	ServiceTimeout awscdk.Duration
}

// PermissionsBoundaryAttachment sets the permissions boundary of a role, a user or a permission set.
type PermissionsBoundaryAttachment struct {
	constructs.Construct
	resource awscdk.CustomResource
}

// Resource is the underlying custom resource.
func (a *PermissionsBoundaryAttachment) Resource() awscdk.CustomResource { return a.resource }

// NewPermissionsBoundaryAttachment adds a Custom::PermissionsBoundaryAttachment.
func NewPermissionsBoundaryAttachment(scope constructs.Construct, id *string, p *PermissionsBoundaryAttachmentProps) *PermissionsBoundaryAttachment {
	p = orZero(p)
	d := newDraft(scope, props.BoundaryType, p.Provider, p.ServiceTimeout,
		options{ifAlreadyAttached: p.IfAlreadyAttached, autoRepair: p.AutoRepair, settleTime: p.SettleTime, trigger: p.Trigger})
	d.setRole(p.Role)
	d.setUser(p.User)
	d.setPermissionSet(p.PermissionSet, p.PermissionSetArn, p.PermissionSetName, p.InstanceArn)
	d.setPolicy(p.Policy)
	if p.CustomerManagedPolicyReference != nil {
		d.properties[props.Reference] = p.CustomerManagedPolicyReference.value()
	}
	set(d, props.Provision, p.Provision)

	attachment := &PermissionsBoundaryAttachment{}
	attachment.resource = d.build(attachment, scope, id)
	d.warnOfNativeSet(attachment, "`PermissionsBoundary`", func(native awssso.CfnPermissionSet) bool {
		return native.PermissionsBoundary() != nil
	})
	return attachment
}
