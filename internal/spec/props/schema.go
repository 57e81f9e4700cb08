package props

import (
	"slices"
	"sync"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// The resource types.
const (
	RoleType          = "Custom::RolePolicyAttachment"
	UserType          = "Custom::UserPolicyAttachment"
	GroupType         = "Custom::GroupPolicyAttachment"
	PolicyType        = "Custom::PolicyAttachment"
	PermissionSetType = "Custom::PermissionSetPolicyAttachment"
	BoundaryType      = "Custom::PermissionsBoundaryAttachment"
	ForceDetachType   = "Custom::ForceDetach"
	AssignmentType    = "Custom::PermissionSetAssignment"
)

// The properties and attributes, as templates spell them.
const (
	RoleName          = "RoleName"
	UserName          = "UserName"
	GroupName         = "GroupName"
	Roles             = "Roles"
	Users             = "Users"
	Groups            = "Groups"
	PermissionSetArn  = "PermissionSetArn"
	PermissionSetName = "PermissionSetName"
	InstanceArn       = "InstanceArn"

	PermissionSets            = "PermissionSets"
	Accounts                  = "Accounts"
	OrganizationalUnits       = "OrganizationalUnits"
	ExceptAccounts            = "ExceptAccounts"
	ExceptOrganizationalUnits = "ExceptOrganizationalUnits"

	PolicyArn  = "PolicyArn"
	PolicyArns = "PolicyArns"
	Reference  = "CustomerManagedPolicyReference"
	References = "CustomerManagedPolicyReferences"

	IfAlreadyAttached    = "IfAlreadyAttached"
	Exclusive            = "Exclusive"
	Except               = "Except"
	MaxRemovals          = "MaxRemovals"
	Provision            = "Provision"
	SettleSeconds        = "SettleSeconds"
	AutoRepair           = "AutoRepair"
	DeleteInlinePolicies = "DeleteInlinePolicies"

	NotRemoved = attach.NotRemoved
)

// The limits on one resource.
const (
	// MaxAttachments bounds targets times policies.
	MaxAttachments = 1000
	// HighestMaxRemovals bounds the MaxRemovals option.
	HighestMaxRemovals = 1000
	// MaxSettleSeconds bounds the SettleSeconds option.
	MaxSettleSeconds = 300
	// MaxExceptPatterns and MaxExceptBytes bound Except, which is stored with each claim.
	MaxExceptPatterns = 100
	MaxExceptBytes    = 4096
	// MaxListAttributeBytes bounds each of the attributes Roles, Users and
	// Groups, so that the answer to CloudFormation fits.
	MaxListAttributeBytes = 400

	// MaxAssignments bounds a rule's sets times its groups and users times its accounts.
	// So many take over half of CloudFormation's longest wait.
	MaxAssignments = 10000
	// These keep a rule, and the two or three that a deploy has of one resource, within a table's item.
	MaxRuleSets      = 100
	MaxRuleAssignees = 200
	MaxRuleNameBytes = 16384
	MaxRulePlaces    = 2500
	maxAssigneeName  = 1024

	maxRoleOrUserName    = 64
	maxGroupOrPolicyName = 128
	maxPermissionSetName = 32
	maxPath              = 512

	// DefaultMaxRemovals is that option's default.
	DefaultMaxRemovals = 10
)

// Type describes a resource type.
type Type struct {
	Name    string
	Purpose attach.Purpose
	// Targets, Policies and Options are its properties, apart from the Common ones.
	Targets, Policies, Options []string
	// Attributes are what Fn::GetAtt may ask for. Which of them a resource has
	// depends on its properties.
	Attributes []string
}

// Properties are all that the type accepts.
func (t Type) Properties() []string {
	return slices.Concat(t.Targets, t.Policies, t.Options, Common())
}

// Common are the properties that every type accepts and Parse passes over.
func Common() []string { return []string{"ServiceToken", "ServiceTimeout", "Trigger"} }

// Types are all the resource types.
func Types() []Type {
	options := func(more ...string) []string {
		return append([]string{IfAlreadyAttached, Exclusive, Except, MaxRemovals, SettleSeconds, AutoRepair}, more...)
	}
	principal := func(name, target string) Type {
		return Type{
			Name: name, Purpose: attach.Attachments,
			Targets: []string{target}, Policies: []string{PolicyArn, PolicyArns}, Options: options(),
			Attributes: []string{target, NotRemoved},
		}
	}
	return []Type{
		principal(RoleType, RoleName),
		principal(UserType, UserName),
		principal(GroupType, GroupName),
		{
			Name: PolicyType, Purpose: attach.Attachments,
			Targets: []string{Roles, Users, Groups}, Policies: []string{PolicyArn}, Options: options(),
			Attributes: []string{PolicyArn, Roles, Users, Groups, NotRemoved},
		},
		{
			Name: PermissionSetType, Purpose: attach.Attachments,
			Targets:  []string{PermissionSetArn, PermissionSetName, InstanceArn},
			Policies: []string{PolicyArn, PolicyArns, Reference, References}, Options: options(Provision),
			Attributes: []string{PermissionSetArn, PermissionSetName, InstanceArn, NotRemoved},
		},
		{
			Name: BoundaryType, Purpose: attach.Boundary,
			Targets:  []string{RoleName, UserName, PermissionSetArn, PermissionSetName, InstanceArn},
			Policies: []string{PolicyArn, Reference}, Options: []string{IfAlreadyAttached, SettleSeconds, AutoRepair, Provision},
			Attributes: []string{RoleName, UserName, PermissionSetArn, PermissionSetName, InstanceArn},
		},
		{
			Name: ForceDetachType, Purpose: attach.ForceDetach,
			Targets: []string{RoleName, UserName}, Options: []string{DeleteInlinePolicies}, Attributes: []string{RoleName, UserName},
		},
		{
			Name: AssignmentType, Purpose: attach.Assignments,
			Targets: []string{PermissionSets, InstanceArn, Groups, Users, Accounts, OrganizationalUnits, ExceptAccounts, ExceptOrganizationalUnits},
			Options: options(), Attributes: []string{NotRemoved},
		},
	}
}

var sharedTypes = sync.OnceValue(Types)

// TypeNamed finds a resource type by its exact name. Its lists are shared: do not change them.
func TypeNamed(resourceType string) (Type, bool) {
	for _, t := range sharedTypes() {
		if t.Name == resourceType {
			return t, true
		}
	}
	return Type{}, false
}

// IsOurs reports whether the resource type is one of Types.
func IsOurs(resourceType string) bool {
	_, ok := TypeNamed(resourceType)
	return ok
}

// NearestType is the type that a misspelt one was probably meant to be, or "".
func NearestType(resourceType string) string { return nearest(resourceType, typeNames()) }

func typeNames() (names []string) {
	for _, t := range Types() {
		names = append(names, t.Name)
	}
	return names
}

// Limit is a bound that a resource must keep.
type Limit struct {
	What string
	Most int
}

// Limits are all the bounds, for the reference manual.
func Limits() []Limit {
	return []Limit{
		{"Attachments in one resource", MaxAttachments},
		{"Assignments in one rule", MaxAssignments},
		{"Permission sets in one rule", MaxRuleSets},
		{"Groups and users in one rule", MaxRuleAssignees},
		{"Bytes in their names", MaxRuleNameBytes},
		{"Accounts and units that one rule lists", MaxRulePlaces},
		{"`MaxRemovals`", HighestMaxRemovals},
		{"`SettleSeconds`", MaxSettleSeconds},
		{"Patterns in `Except`", MaxExceptPatterns},
		{"Bytes in `Except`", MaxExceptBytes},
		{"Bytes in the attribute `Roles`, `Users` or `Groups`", MaxListAttributeBytes},
		{"Characters in a role's or user's name", maxRoleOrUserName},
		{"Characters in a group's or policy's name", maxGroupOrPolicyName},
		{"Characters in a permission set's name", maxPermissionSetName},
		{"Characters in a path", maxPath},
	}
}
