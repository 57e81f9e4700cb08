package selftest

import (
	"cmp"
	"encoding/json"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// description marks a stack as ours. A clean-up deletes no stack without it.
const description = "Made by policylatch selftest, which also deletes it. If it is left, run policylatch selftest --clean-up."

// serviceTimeout leaves room for Lambda's two retries.
const serviceTimeout = 600

// The types of the resources that the run reads back from a stack's events.
const (
	stackType = "AWS::CloudFormation::Stack"
	roleType  = "AWS::IAM::Role"
	setType   = "AWS::SSO::PermissionSet"
)

type object = map[string]any

type resource struct {
	Type       string
	DependsOn  []string `json:",omitempty"`
	Properties object   `json:",omitempty"`
}

// resources are a template's, by logical id.
type resources map[string]resource

func (r resources) template() string {
	body, _ := json.Marshal(object{"AWSTemplateFormatVersion": "2010-09-09", "Description": description, "Resources": r}) // plain values
	return string(body)
}

// breaker is the logical id of the resource that fails a deploy on purpose.
const breaker = "FailOnPurpose"

// failingAfter adds a resource that fails once the others have succeeded: a wait
// condition that nobody signals. It needs no permission, and nothing of the function.
func (r resources) failingAfter(ids ...string) resources {
	r["Handle"] = resource{Type: "AWS::CloudFormation::WaitConditionHandle"}
	r[breaker] = resource{Type: "AWS::CloudFormation::WaitCondition", DependsOn: ids, Properties: object{"Handle": object{"Ref": "Handle"}, "Timeout": "1"}}
	return r
}

func document(statement object) object {
	return object{"Version": "2012-10-17", "Statement": []object{statement}}
}

func (p *Plan) roleBoundary() string { return cmp.Or(p.options.RoleBoundary, string(p.denyAll())) }

// targetResource is a role that nobody can assume, or a permission set that is assigned to nobody.
func (p *Plan) targetResource(t *target) resource {
	if t.kind == attach.PermissionSet {
		return resource{Type: setType, Properties: object{"InstanceArn": p.instance, "Name": t.name, "Description": "Made by policylatch selftest"}}
	}
	return resource{Type: roleType, Properties: object{
		"RoleName": t.name, "Path": t.path, "PermissionsBoundary": p.roleBoundary(),
		"AssumeRolePolicyDocument": document(object{"Effect": "Deny", "Principal": object{"AWS": "*"}, "Action": "sts:AssumeRole"}),
	}}
}

// holding makes a target's own resource attach a policy, as another tool would have.
func (r resource) holding(held policy) {
	switch {
	case r.Type == roleType:
		r.Properties["ManagedPolicyArns"] = []attach.Policy{held.Policy}
	case held.IsReference():
		r.Properties["CustomerManagedPolicyReferences"] = []object{held.reference()}
	default:
		r.Properties["ManagedPolicies"] = []attach.Policy{held.Policy}
	}
}

func (p policy) reference() object { return object{"Name": p.Name(), "Path": p.Path()} }

// policyResource allows nothing. It denies only the use of a role that does not
// exist, so that it could not lock anybody out either.
func (p *Plan) policyResource(own policy) resource {
	return resource{Type: "AWS::IAM::ManagedPolicy", Properties: object{
		"ManagedPolicyName": own.Name(), "Path": own.Path(),
		"PolicyDocument": document(object{"Effect": "Deny", "Action": "sts:AssumeRole", "Resource": p.iamARN(p.install.Account, "role/"+p.name)}),
	}}
}

// attachment is the custom resource that declares a grant. A target whose id is not known yet is in the same stack.
func (p *Plan) attachment(g grant) resource {
	r := resource{Properties: object{"ServiceToken": p.install.ARN, "ServiceTimeout": serviceTimeout}}
	property, reference := "RoleName", object{"Ref": g.target.logicalID}
	r.Type = "Custom::RolePolicyAttachment"
	if g.target.kind == attach.PermissionSet {
		property, reference = "PermissionSetArn", object{"Fn::GetAtt": []string{g.target.logicalID, "PermissionSetArn"}}
		r.Type = "Custom::PermissionSetPolicyAttachment"
	}
	if r.Properties[property] = g.target.id; g.target.id == "" {
		r.Properties[property] = reference
	}
	if g.policy.IsReference() {
		r.Properties["CustomerManagedPolicyReference"] = g.policy.reference()
	} else {
		r.Properties["PolicyArn"] = g.policy.Policy
	}
	return r
}
