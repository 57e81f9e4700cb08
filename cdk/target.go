package cdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/policylatch/policylatch/internal/spec/props"
)

func (d *draft) setRole(role awsiam.IRole) {
	if role != nil {
		d.properties[props.RoleName] = d.role(role)
	}
}

func (d *draft) setUser(user awsiam.IUser) {
	if user != nil {
		d.properties[props.UserName] = d.user(user)
	}
}

func (d *draft) setGroup(group awsiam.IGroup) {
	if group != nil {
		d.properties[props.GroupName] = d.group(group)
	}
}

func (d *draft) role(role awsiam.IRole) any {
	if isImmutable(role) {
		d.refuse("The role %q is immutable: it was imported with `Mutable` false or from another account, or made by `WithoutPolicyUpdates`. "+
			"Give a mutable role of this stack's account.", *role.Node().Path())
	}
	return d.principal(role, "role", role.RoleName(), role.RoleArn())
}

func (d *draft) user(user awsiam.IUser) any {
	return d.principal(user, "user", user.UserName(), user.UserArn())
}

func (d *draft) group(group awsiam.IGroup) any {
	return d.principal(group, "group", group.GroupName(), group.GroupArn())
}

// principal is what the function is told of a role, user or group. That is its ARN,
// whose account the function checks, unless the name is sure to say the same. The CDK
// derives an import's name from its ARN, and from a token it takes the path instead.
func (d *draft) principal(principal constructs.IConstruct, kind string, name, arn *string) any {
	madeInThisAccount := *awscdk.Resource_IsOwnedResource(principal) && *awscdk.Stack_Of(principal).Account() == *d.stack.Account()
	if madeInThisAccount || *arn == "arn:"+*d.stack.Partition()+":iam::"+*d.stack.Account()+":"+kind+"/"+*name {
		return *name
	}
	return *arn
}

// isImmutable recognises a class that the CDK does not export. It stands in, as a dependency,
// for the role that it wraps. So does an import under CustomizeRoles, which wraps "Import" and its own id.
func isImmutable(role awsiam.IRole) bool {
	for _, root := range *constructs.Dependable_Of(role).DependencyRoots() {
		if *root.Node().Path() != *role.Node().Path() && *root.Node().Id() != "Import"+*role.Node().Id() {
			return true
		}
	}
	return false
}
