package offline

import (
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// The native resource types that hold attachments.
const (
	nativePolicy     = "AWS::IAM::ManagedPolicy"
	nativeSet        = "AWS::SSO::PermissionSet"
	nativeAssignment = "AWS::SSO::Assignment"
)

// principalType is how templates speak of one kind of principal.
type principalType struct {
	kind attach.Kind
	// native is CloudFormation's type, name the property that names one, and list the one that lists several.
	native, name, list string
}

var principalTypes = []principalType{
	{attach.Role, "AWS::IAM::Role", props.RoleName, props.Roles},
	{attach.User, "AWS::IAM::User", props.UserName, props.Users},
	{attach.Group, "AWS::IAM::Group", props.GroupName, props.Groups},
}

func principalTypeOf(native string) (principalType, bool) {
	i := slices.IndexFunc(principalTypes, func(t principalType) bool { return t.native == native })
	if i < 0 {
		return principalType{}, false
	}
	return principalTypes[i], true
}

// replaceUnknown copies evaluated properties, with a stand-in for each value that only a deploy can tell.
func replaceUnknown(properties map[string]any, standIn func(cfntemplate.Unknown) any) map[string]any {
	var replace func(any) any
	replace = func(value any) any {
		switch v := value.(type) {
		case cfntemplate.Unknown:
			return standIn(v)
		case map[string]any:
			return replaceUnknown(v, standIn)
		case []any:
			list := make([]any, len(v))
			for i, item := range v {
				list[i] = replace(item)
			}
			return list
		}
		return value
	}
	replaced := maps.Clone(properties)
	for name, value := range replaced {
		replaced[name] = replace(value)
	}
	return replaced
}

var notInName = regexp.MustCompile(`[^\w+=,.@-]+`)

// asName makes an IAM name of any text.
func asName(text string) string { return notInName.ReplaceAllString(text, "-") }

// splitARNs takes apart ARNs that are joined by commas. Any other comma is part of a name or a path.
func splitARNs(joined string) iter.Seq[string] {
	return strings.SplitSeq(strings.ReplaceAll(joined, ",arn:", "\narn:"), "\n")
}

// lastPart is a name without its path or the rest of its ARN.
func lastPart(text string) string { return text[strings.LastIndex(text, "/")+1:] }

func text(value any) string {
	s, _ := value.(string)
	return strings.TrimSpace(s)
}

func field(value any, name string) any {
	fields, _ := value.(map[string]any)
	return fields[name]
}

func items(value any) []any {
	list, _ := value.([]any)
	return list
}
