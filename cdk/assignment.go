package cdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/policylatch/policylatch/internal/spec/props"
)

// PermissionSetAssignmentProps are the settings of a PermissionSetAssignment. Give PermissionSets,
// at least one of Groups and Users, and at least one of Accounts and OrganizationalUnits.
type PermissionSetAssignmentProps struct {
	// PermissionSets are names or ARNs. Names are looked up in InstanceArn, by default the only instance.
	PermissionSets *[]*string
	InstanceArn    *string
	// Groups are display names or ids, and Users are user names or ids.
	Groups *[]*string
	Users  *[]*string
	// Accounts are ids or names.
	Accounts *[]*string
	// OrganizationalUnits are ids, "Root", or paths such as "Root/Prod". Each includes all below it.
	OrganizationalUnits *[]*string
	// ExceptAccounts and ExceptOrganizationalUnits are left out of this rule. Another may still cover them.
	ExceptAccounts            *[]*string
	ExceptOrganizationalUnits *[]*string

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

// PermissionSetAssignment is a rule that gives Identity Center groups and users permission sets in accounts.
type PermissionSetAssignment struct {
	constructs.Construct
	resource awscdk.CustomResource
}

// Resource is the underlying custom resource.
func (a *PermissionSetAssignment) Resource() awscdk.CustomResource { return a.resource }

// NewPermissionSetAssignment adds a Custom::PermissionSetAssignment.
func NewPermissionSetAssignment(scope constructs.Construct, id *string, p *PermissionSetAssignmentProps) *PermissionSetAssignment {
	p = orZero(p)
	d := newDraft(scope, props.AssignmentType, p.Provider, p.ServiceTimeout,
		options{p.IfAlreadyAttached, p.Exclusive, p.Except, p.MaxRemovals, p.AutoRepair, p.SettleTime, p.Trigger})
	set(d, props.InstanceArn, p.InstanceArn)
	setList(d, props.PermissionSets, p.PermissionSets, text)
	setList(d, props.Groups, p.Groups, text)
	setList(d, props.Users, p.Users, text)
	setList(d, props.Accounts, p.Accounts, text)
	setList(d, props.OrganizationalUnits, p.OrganizationalUnits, text)
	setList(d, props.ExceptAccounts, p.ExceptAccounts, text)
	setList(d, props.ExceptOrganizationalUnits, p.ExceptOrganizationalUnits, text)

	assignment := &PermissionSetAssignment{}
	assignment.resource = d.build(assignment, scope, id)
	return assignment
}
