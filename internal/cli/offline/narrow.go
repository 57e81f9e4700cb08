package offline

import (
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// accessProperties are the properties of native resources that decide who holds which managed policy.
var accessProperties = map[string][]string{
	"AWS::IAM::Role":  {props.RoleName, "Path", "ManagedPolicyArns", "PermissionsBoundary", "Tags"},
	"AWS::IAM::User":  {props.UserName, "Path", "ManagedPolicyArns", "PermissionsBoundary", "Tags"},
	"AWS::IAM::Group": {props.GroupName, "Path", "ManagedPolicyArns"},
	nativePolicy:      {"ManagedPolicyName", "Path", props.Roles, props.Users, props.Groups},
	nativeSet:         {"Name", props.InstanceArn, "ManagedPolicies", props.References, "PermissionsBoundary"},
	nativeAssignment:  {props.InstanceArn, props.PermissionSetArn, "PrincipalId", "PrincipalType", "TargetId", "TargetType"},
}

func isOurs(r *cfntemplate.Resource) bool {
	return props.IsOurs(r.Type) || r.IsCustom() && callsProvider(r)
}

// narrow keeps our resources, and of the others only what bears on access. The rest is for cfn-lint to judge.
func narrow(template *cfntemplate.Template, parameters map[string]string) *cfntemplate.Template {
	var gaps []cfntemplate.Gap
	narrowed := template.Narrow(parameters, func(r *cfntemplate.Resource) (*cfntemplate.Node, bool) {
		if r.Type != "" && !isOurs(r) && accessProperties[r.Type] == nil {
			return nil, false
		}
		if r.Type == "" || r.Properties.Get("Fn::Transform") != nil || r.Node.Get("Fn::Transform") != nil {
			gaps = append(gaps, cfntemplate.Gap{File: r.File, Line: r.Line, What: "the resource " + r.LogicalID, Why: "a macro writes it"})
			return nil, false
		}
		if isOurs(r) {
			return r.Properties, true
		}
		properties := r.Properties.Only(accessProperties[r.Type]...)
		if tags := properties.Get("Tags"); tags != nil && tags.Kind == cfntemplate.List {
			kept := *tags
			kept.Items = slices.DeleteFunc(slices.Clone(tags.Items), isOtherTag)
			properties.Fields["Tags"] = &kept
		}
		return properties, true
	})
	narrowed.Gaps = slices.Concat(narrowed.Gaps, gaps)
	return narrowed
}

// isOtherTag reports whether a tag is plainly not the one that allows a Custom::ForceDetach.
func isOtherTag(tag *cfntemplate.Node) bool {
	key := tag.Get("Key").String()
	return key != "" && !strings.EqualFold(key, attach.ForceDetachTag)
}
