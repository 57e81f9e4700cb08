// Package native is the table of CloudFormation's own resource types that bear
// on access. The offline commands and import read it, so a new type is one entry.
package native

import (
	"cmp"
	"maps"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// The types that the code also knows by name.
const (
	Role          = "AWS::IAM::Role"
	ManagedPolicy = "AWS::IAM::ManagedPolicy"
	PermissionSet = "AWS::SSO::PermissionSet"
	Assignment    = "AWS::SSO::Assignment"
	Stack         = "AWS::CloudFormation::Stack"
	StackSet      = "AWS::CloudFormation::StackSet"
)

// PolicyKind stands where a target's kind would, for a customer managed policy.
const PolicyKind attach.Kind = "policy"

// Boundary is the property that holds a target's permissions boundary.
const Boundary = "PermissionsBoundary"

// Document says what a policy document is for.
type Document string

// The kinds of document.
const (
	Inline Document = "inline"
	Trust  Document = "trust"
	// Managed is a managed policy's own document.
	Managed Document = "document"
)

// Type says what each property of a resource type means for access. To diff, a
// property that the entry does not name may grant anything.
type Type struct {
	// Kind is what the type makes, and Name the property that names it. Both are empty if it makes no target or policy.
	Kind attach.Kind
	Name string
	// Policies list the managed policies of the target that it makes. Bounded says that it takes a Boundary.
	Policies []string
	Bounded  bool
	// Holders name the principals that get its managed policy or its documents.
	Holders map[string]attach.Kind
	// Documents hold a policy document, or a list of named ones.
	Documents map[string]Document
	// Members names the users that join the groups in Groups. It is empty if the resource is itself the user.
	Members, Groups string
	// Deployed are the other properties that the simulator needs. A type with none is not deployed there.
	Deployed []string
	// Harmless properties grant nothing, or grant only through resources that are read in their place.
	Harmless []string
}

var lists = map[string]attach.Kind{"Roles": attach.Role, "Users": attach.User, "Groups": attach.Group}

var types = map[string]Type{
	Role: {
		Kind: attach.Role, Name: "RoleName", Policies: []string{"ManagedPolicyArns"}, Bounded: true,
		Documents: map[string]Document{"AssumeRolePolicyDocument": Trust, "Policies": Inline},
		Deployed:  []string{"Path", "Tags"}, Harmless: []string{"Description", "MaxSessionDuration"},
	},
	"AWS::IAM::User": {
		Kind: attach.User, Name: "UserName", Policies: []string{"ManagedPolicyArns"}, Bounded: true,
		Documents: map[string]Document{"Policies": Inline}, Groups: "Groups", Deployed: []string{"Path", "Tags"},
	},
	"AWS::IAM::Group": {
		Kind: attach.Group, Name: "GroupName", Policies: []string{"ManagedPolicyArns"},
		Documents: map[string]Document{"Policies": Inline}, Deployed: []string{"Path"},
	},
	ManagedPolicy: {
		Kind: PolicyKind, Name: "ManagedPolicyName", Holders: lists,
		Documents: map[string]Document{"PolicyDocument": Managed}, Deployed: []string{"Path"}, Harmless: []string{"Description"},
	},
	"AWS::IAM::Policy":              inlinePolicy(lists),
	"AWS::IAM::RolePolicy":          inlinePolicy(map[string]attach.Kind{"RoleName": attach.Role}),
	"AWS::IAM::UserPolicy":          inlinePolicy(map[string]attach.Kind{"UserName": attach.User}),
	"AWS::IAM::GroupPolicy":         inlinePolicy(map[string]attach.Kind{"GroupName": attach.Group}),
	"AWS::IAM::UserToGroupAddition": {Members: "Users", Groups: "GroupName"},
	PermissionSet: {
		Kind: attach.PermissionSet, Name: "Name", Policies: []string{"ManagedPolicies", "CustomerManagedPolicyReferences"}, Bounded: true,
		Documents: map[string]Document{"InlinePolicy": Inline},
		Deployed:  []string{"InstanceArn"}, Harmless: []string{"Description", "SessionDuration", "RelayStateType", "Tags"},
	},
	Assignment: {Deployed: []string{"InstanceArn", "PermissionSetArn", "PrincipalId", "PrincipalType", "TargetId", "TargetType"}},
	StackSet: {Harmless: []string{"StackSetName", "Description", "Capabilities", "OperationPreferences", "ManagedExecution", "Tags",
		"TemplateBody", "TemplateURL", "Parameters", "StackInstancesGroup"}},
}

func inlinePolicy(holders map[string]attach.Kind) Type {
	return Type{Holders: holders, Documents: map[string]Document{"PolicyDocument": Inline}, Harmless: []string{"PolicyName"}}
}

// Of is a resource type's entry. A type that is not in the table has the zero entry.
func Of(resourceType string) Type { return types[resourceType] }

// Listed reports whether a resource type is in the table.
func Listed(resourceType string) bool {
	_, listed := types[resourceType]
	return listed
}

// IsPrincipal reports whether the type makes a role, a user or a group.
func (t Type) IsPrincipal() bool {
	return t.Kind == attach.Role || t.Kind == attach.User || t.Kind == attach.Group
}

// Own lists the properties that put managed policies, or a boundary, on the target that the type makes.
func (t Type) Own() []string {
	if t.Bounded {
		return append(slices.Clip(t.Policies), Boundary)
	}
	return t.Policies
}

// HolderProperties are the keys of Holders, sorted.
func (t Type) HolderProperties() []string { return slices.Sorted(maps.Keys(t.Holders)) }

// Simulated lists the properties that decide who holds which managed policy. It is nil for a type that is not simulated.
func (t Type) Simulated() []string {
	if t.Deployed == nil {
		return nil
	}
	return slices.Concat([]string{t.Name}, t.Own(), t.HolderProperties(), t.Deployed)
}

// Holding is one managed policy that a resource puts on one target.
type Holding struct {
	// Property declares it, and is Boundary for a boundary.
	Property string
	Target   attach.Target
	// Policy is an ARN, or a permission set's reference as its path and name.
	Policy string
}

// Holdings reads evaluated properties. self is what the resource has made: a
// principal's name, or the ARN of a permission set or a managed policy.
func (t Type) Holdings(self string, properties map[string]any) (held []Holding) {
	for _, property := range t.Own() {
		for _, policy := range Policies(properties[property]) {
			held = append(held, Holding{property, attach.Target{Kind: t.Kind, Name: self}, policy})
		}
	}
	if t.Kind != PolicyKind {
		return held
	}
	for _, property := range t.HolderProperties() {
		names, _ := properties[property].([]any)
		for _, name := range names {
			if name, isText := name.(string); isText {
				held = append(held, Holding{property, attach.Target{Kind: t.Holders[property], Name: name}, self})
			}
		}
	}
	return held
}

// Policies spells the policies in an evaluated property, as Holding does: a list, an ARN, a reference, or a set's boundary.
func Policies(value any) (policies []string) {
	switch v := value.(type) {
	case string:
		if v != "" {
			return []string{v}
		}
	case []any:
		for _, item := range v {
			policies = append(policies, Policies(item)...)
		}
	case map[string]any:
		path, _ := v["Path"].(string)
		if name, _ := v["Name"].(string); name != "" {
			return []string{cmp.Or(path, "/") + name}
		}
		return append(Policies(v["ManagedPolicyArn"]), Policies(v["CustomerManagedPolicyReference"])...)
	}
	return policies
}
