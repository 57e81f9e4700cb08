package synthesis

import (
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/props"
)

var (
	wordOrQuotation = regexp.MustCompile(`\w+|"(?:[^"\\]|\\.)*"`)
	// choiceOfProps matches a choice such as "`A`, `B` or `C`".
	choiceOfProps = regexp.MustCompile("`\\w+`(?:, `\\w+`)* or `\\w+`")
)

// propNames maps the name of each property in a template to the prop that sets it on the type's construct.
func propNames(resourceType string) map[string]string {
	names := map[string]string{"Name": "Name", "Path": "Path"} // The fields of a policy reference.
	for _, t := range props.Types() {
		for _, property := range t.Properties() {
			names[property] = property
		}
	}
	names[props.RoleName], names[props.UserName], names[props.GroupName] = "Role", "User", "Group"
	names[props.PolicyArn], names[props.PolicyArns], names[props.SettleSeconds] = "Policy", "Policies", "SettleTime"
	// A template may give one policy in place of a list. A construct has only the list.
	if t, _ := props.TypeNamed(resourceType); slices.Contains(t.Policies, props.PolicyArns) {
		names[props.PolicyArn], names[props.Reference] = "Policies", props.References
	}
	return names
}

// withPropNames rewrites a message about a template's properties as one about a
// construct's props. The values that it quotes stay as they are.
func withPropNames(message, resourceType string) string {
	names := propNames(resourceType)
	message = wordOrQuotation.ReplaceAllStringFunc(message, func(word string) string {
		if name, isProperty := names[word]; isProperty {
			return "`" + name + "`"
		}
		return word
	})
	return choiceOfProps.ReplaceAllStringFunc(message, func(choice string) string {
		distinct := slices.Compact(strings.Split(strings.Replace(choice, " or ", ", ", 1), ", "))
		last := len(distinct) - 1
		if last == 0 {
			return distinct[0]
		}
		return strings.Join(distinct[:last], ", ") + " or " + distinct[last]
	})
}
