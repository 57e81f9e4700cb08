// Package synthesis holds the checks that the CDK constructs make before a
// deploy. The Go constructs call it, and the jsii library runs it as
// WebAssembly, so every language refuses the same props in the same words.
//
// A value is text, a list ([]any) or a map. A token, which only the deploy can
// resolve, is props.Unknown. What was left out has no entry.
//
// A fault names each prop in backticks, as Go spells it. The jsii library respells those for its languages.
package synthesis

import (
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Stack is where a construct will be deployed. A field is "" if that is not known yet.
type Stack struct{ Account, Region string }

// CheckResource returns the faults in a custom resource's properties.
func CheckResource(resourceType string, properties map[string]any, stack Stack) (faults []string) {
	// The parser lets two tokens pass, since in a template either may come to nothing.
	targets := slices.DeleteFunc([]string{props.RoleName, props.UserName, props.PermissionSetArn, props.PermissionSetName},
		func(property string) bool { return properties[property] == nil })
	if len(targets) > 1 {
		return []string{withPropNames(strings.Join(targets, " and ")+" would each be the target. Give only one.", resourceType)}
	}
	_, err := props.Parse(resourceType, properties, attach.Account{ID: stack.Account})
	for _, fault := range props.Errors(err) {
		faults = append(faults, withPropNames(fault.Error(), resourceType))
	}
	return faults
}
