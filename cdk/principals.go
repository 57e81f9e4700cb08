package cdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/policylatch/policylatch/internal/spec/props"
)

// RolePolicyAttachmentProps are the settings of a RolePolicyAttachment. Role and Policies are required.
type RolePolicyAttachmentProps struct {
	Role     awsiam.IRole
	Policies *[]awsiam.IManagedPolicy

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

// RolePolicyAttachment attaches managed policies to a role.
type RolePolicyAttachment struct {
	constructs.Construct
	resource awscdk.CustomResource
}

// Resource is the underlying custom resource.
func (a *RolePolicyAttachment) Resource() awscdk.CustomResource { return a.resource }

// RoleName makes a resource that uses it wait until the policies are attached.
func (a *RolePolicyAttachment) RoleName() *string {
	return a.resource.GetAttString(new(props.RoleName))
}

// NewRolePolicyAttachment adds a Custom::RolePolicyAttachment.
func NewRolePolicyAttachment(scope constructs.Construct, id *string, p *RolePolicyAttachmentProps) *RolePolicyAttachment {
	p = orZero(p)
	d := newDraft(scope, props.RoleType, p.Provider, p.ServiceTimeout,
		options{p.IfAlreadyAttached, p.Exclusive, p.Except, p.MaxRemovals, p.AutoRepair, p.SettleTime, p.Trigger})
	d.require("Role", p.Role != nil)
	d.require("Policies", p.Policies != nil)
	d.setRole(p.Role)
	setList(d, props.PolicyArns, p.Policies, policyARN)

	attachment := &RolePolicyAttachment{}
	attachment.resource = d.build(attachment, scope, id)
	return attachment
}

// UserPolicyAttachmentProps are the settings of a UserPolicyAttachment. User and Policies are required.
type UserPolicyAttachmentProps struct {
	User     awsiam.IUser
	Policies *[]awsiam.IManagedPolicy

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

// UserPolicyAttachment attaches managed policies to a user.
type UserPolicyAttachment struct {
	constructs.Construct
	resource awscdk.CustomResource
}

// Resource is the underlying custom resource.
func (a *UserPolicyAttachment) Resource() awscdk.CustomResource { return a.resource }

// UserName makes a resource that uses it wait until the policies are attached.
func (a *UserPolicyAttachment) UserName() *string {
	return a.resource.GetAttString(new(props.UserName))
}

// NewUserPolicyAttachment adds a Custom::UserPolicyAttachment.
func NewUserPolicyAttachment(scope constructs.Construct, id *string, p *UserPolicyAttachmentProps) *UserPolicyAttachment {
	p = orZero(p)
	d := newDraft(scope, props.UserType, p.Provider, p.ServiceTimeout,
		options{p.IfAlreadyAttached, p.Exclusive, p.Except, p.MaxRemovals, p.AutoRepair, p.SettleTime, p.Trigger})
	d.require("User", p.User != nil)
	d.require("Policies", p.Policies != nil)
	d.setUser(p.User)
	setList(d, props.PolicyArns, p.Policies, policyARN)

	attachment := &UserPolicyAttachment{}
	attachment.resource = d.build(attachment, scope, id)
	return attachment
}

// GroupPolicyAttachmentProps are the settings of a GroupPolicyAttachment. Group and Policies are required.
type GroupPolicyAttachmentProps struct {
	Group    awsiam.IGroup
	Policies *[]awsiam.IManagedPolicy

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

// GroupPolicyAttachment attaches managed policies to a group.
type GroupPolicyAttachment struct {
	constructs.Construct
	resource awscdk.CustomResource
}

// Resource is the underlying custom resource.
func (a *GroupPolicyAttachment) Resource() awscdk.CustomResource { return a.resource }

// GroupName makes a resource that uses it wait until the policies are attached.
func (a *GroupPolicyAttachment) GroupName() *string {
	return a.resource.GetAttString(new(props.GroupName))
}

// NewGroupPolicyAttachment adds a Custom::GroupPolicyAttachment.
func NewGroupPolicyAttachment(scope constructs.Construct, id *string, p *GroupPolicyAttachmentProps) *GroupPolicyAttachment {
	p = orZero(p)
	d := newDraft(scope, props.GroupType, p.Provider, p.ServiceTimeout,
		options{p.IfAlreadyAttached, p.Exclusive, p.Except, p.MaxRemovals, p.AutoRepair, p.SettleTime, p.Trigger})
	d.require("Group", p.Group != nil)
	d.require("Policies", p.Policies != nil)
	d.setGroup(p.Group)
	setList(d, props.PolicyArns, p.Policies, policyARN)

	attachment := &GroupPolicyAttachment{}
	attachment.resource = d.build(attachment, scope, id)
	return attachment
}

// PolicyAttachmentProps are the settings of a PolicyAttachment. Policy is
// required, and at least one of Roles, Users and Groups.
type PolicyAttachmentProps struct {
	Policy awsiam.IManagedPolicy
	Roles  *[]awsiam.IRole
	Users  *[]awsiam.IUser
	Groups *[]awsiam.IGroup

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

// PolicyAttachment attaches one managed policy to roles, users and groups.
type PolicyAttachment struct {
	constructs.Construct
	resource awscdk.CustomResource
}

// Resource is the underlying custom resource.
func (a *PolicyAttachment) Resource() awscdk.CustomResource { return a.resource }

// PolicyArn makes a resource that uses it wait until the policy is attached.
func (a *PolicyAttachment) PolicyArn() *string {
	return a.resource.GetAttString(new(props.PolicyArn))
}

// NewPolicyAttachment adds a Custom::PolicyAttachment.
func NewPolicyAttachment(scope constructs.Construct, id *string, p *PolicyAttachmentProps) *PolicyAttachment {
	p = orZero(p)
	d := newDraft(scope, props.PolicyType, p.Provider, p.ServiceTimeout,
		options{p.IfAlreadyAttached, p.Exclusive, p.Except, p.MaxRemovals, p.AutoRepair, p.SettleTime, p.Trigger})
	d.require("Policy", p.Policy != nil)
	d.setPolicy(p.Policy)
	setList(d, props.Roles, p.Roles, d.role)
	setList(d, props.Users, p.Users, d.user)
	setList(d, props.Groups, p.Groups, d.group)

	attachment := &PolicyAttachment{}
	attachment.resource = d.build(attachment, scope, id)
	return attachment
}
