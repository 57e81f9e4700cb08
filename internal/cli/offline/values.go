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

// ReplaceUnknown copies evaluated properties, with a stand-in for each value that only a deploy can tell.
func ReplaceUnknown(properties map[string]any, standIn func(cfntemplate.Unknown) any) map[string]any {
	var replace func(any) any
	replace = func(value any) any {
		switch v := value.(type) {
		case cfntemplate.Unknown:
			return standIn(v)
		case map[string]any:
			return ReplaceUnknown(v, standIn)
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

// AsName makes an IAM name of any text.
func AsName(text string) string { return notInName.ReplaceAllString(text, "-") }

// SplitARNs takes apart ARNs that are joined by commas. Any other comma is part of a name or a path.
func SplitARNs(joined string) iter.Seq[string] {
	return strings.SplitSeq(strings.ReplaceAll(joined, ",arn:", "\narn:"), "\n")
}

// LastPart is a name without its path or the rest of its ARN.
func LastPart(text string) string { return text[strings.LastIndex(text, "/")+1:] }

// Text is an evaluated string without the spaces around it, or "" for any other value.
func Text(value any) string {
	s, _ := value.(string)
	return strings.TrimSpace(s)
}

// Field reads an evaluated map. It is nil for any other value.
func Field(value any, name string) any {
	fields, _ := value.(map[string]any)
	return fields[name]
}

// Items is an evaluated list, or nil for any other value.
func Items(value any) []any {
	list, _ := value.([]any)
	return list
}

// principalType is how policylatch's resources speak of one kind of principal.
type principalType struct {
	Kind attach.Kind
	// Name is the property that names one, and list the one that lists several.
	Name, List string
}

// PrincipalTypes has one entry for each kind of principal.
var PrincipalTypes = []principalType{
	{attach.Role, props.RoleName, props.Roles},
	{attach.User, props.UserName, props.Users},
	{attach.Group, props.GroupName, props.Groups},
}

// ExpressionOf names a value that only a deploy can tell. It is "" for any other.
func ExpressionOf(value any) string {
	unknown, _ := value.(cfntemplate.Unknown)
	return unknown.Expression
}

// NameKey is equal for two names that IAM takes for one.
func NameKey(kind attach.Kind, name string) string { return string(kind) + "/" + strings.ToLower(name) }

// IsAWSManaged reports whether an ARN is that of one of AWS's policies.
func IsAWSManaged(policy attach.Policy) bool {
	return strings.Contains(string(policy), ":iam::aws:policy/")
}

// SortedSet returns the texts in order, without repeats.
func SortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// TargetsOf includes the permission sets that are given by name.
func TargetsOf(declaration props.Declaration) []attach.Target {
	targets := slices.Clip(declaration.Targets)
	if declaration.PermissionSetName != "" {
		return []attach.Target{{Kind: attach.PermissionSet, Name: declaration.PermissionSetName}}
	} else if declaration.Rule != nil {
		for _, name := range declaration.Rule.Sets {
			targets = append(targets, attach.Target{Kind: attach.PermissionSet, Name: name})
		}
	}
	return targets
}

// ShortPolicy is an AWS managed policy's name, or a customer's path and name.
func ShortPolicy(policy string) string {
	if IsAWSManaged(attach.Policy(policy)) {
		return LastPart(policy)
	}
	return policy[max(0, strings.Index(policy, "/")):]
}
