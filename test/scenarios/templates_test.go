package scenarios

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// AWS managed policies.
const (
	awsPolicy = "arn:aws:iam::aws:policy/"
	sns       = awsPolicy + "AmazonSNSFullAccess"
	sqs       = awsPolicy + "AmazonSQSFullAccess"
	s3        = awsPolicy + "AmazonS3ReadOnlyAccess"
	ec2       = awsPolicy + "AmazonEC2ReadOnlyAccess"
	kinesis   = awsPolicy + "AmazonKinesisFullAccess"
	admin     = awsPolicy + "AdministratorAccess"
)

// source is a template: resources, or yaml.
type source interface{ text() string }

// yaml is a whole template as its author wrote it.
type yaml string

func (y yaml) text() string { return string(y) }

// resources is a template's resources by logical id. Each custom resource is given its ServiceToken.
type resources map[string]resource

type properties = map[string]any

type resource struct {
	Type       string
	Properties properties
	DependsOn  []string `json:",omitempty"`
}

func (rs resources) text() string {
	// A stack needs one resource, whatever the story removes.
	all := resources{"Placeholder": {Type: "AWS::CloudFormation::WaitConditionHandle", Properties: properties{}}}
	for id, r := range rs {
		if strings.HasPrefix(r.Type, "Custom::") {
			r = r.with("ServiceToken", properties{"Fn::ImportValue": world.TokenExport})
		}
		all[id] = r
	}
	text, err := json.Marshal(properties{"Resources": all})
	if err != nil {
		panic(err)
	}
	return string(text)
}

// with returns the resource with one more property, or without it if the value is nil.
func (r resource) with(name string, value any) resource {
	changed := properties{}
	maps.Copy(changed, r.Properties)
	if changed[name] = value; value == nil {
		delete(changed, name)
	}
	r.Properties = changed
	return r
}

func (r resource) after(logicalIDs ...string) resource {
	r.DependsOn = logicalIDs
	return r
}

func ref(logicalID string) any { return properties{"Ref": logicalID} }

func getAtt(logicalID, attribute string) any {
	return properties{"Fn::GetAtt": []string{logicalID, attribute}}
}

// target is a principal by its name, or a permission set by its ARN.
type target struct {
	kind awssim.Kind
	name string
}

func (t target) isSet() bool { return t.kind == awssim.PermissionSetKind }

// property is the one that names the target in a resource.
func (t target) property() string {
	if t.isSet() {
		return "PermissionSetArn"
	}
	return string(t.kind) + "Name"
}

// gets is the resource that attaches the policies to the target. A policy is
// an ARN, or a reference written as its path and name: "/team/Deploy".
func (t target) gets(policies ...string) resource {
	r := resource{Type: "Custom::" + string(t.kind) + "PolicyAttachment", Properties: properties{t.property(): t.name}}
	var arns []string
	var references []properties
	for _, policy := range policies {
		if cut := strings.LastIndex(policy, "/") + 1; strings.HasPrefix(policy, "/") {
			references = append(references, properties{"Path": policy[:cut], "Name": policy[cut:]})
		} else {
			arns = append(arns, policy)
		}
	}
	if arns != nil {
		r.Properties["PolicyArns"] = arns
	}
	if references != nil {
		r.Properties["CustomerManagedPolicyReferences"] = references
	}
	return r
}
