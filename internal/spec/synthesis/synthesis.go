// Package synthesis holds the checks that the CDK constructs make before a
// deploy. The Go constructs call it, and the jsii library runs it as
// WebAssembly, so every language refuses the same props in the same words.
//
// A value is text, a list ([]any) or a map. A token, which only the deploy can
// resolve, is props.Unknown. What was left out has no entry.
package synthesis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// CheckResource returns the faults in a custom resource's properties.
// accountID is the stack's account, or "" if that is not known yet.
func CheckResource(resourceType string, properties map[string]any, accountID string) (faults []string) {
	// The parser lets two tokens pass, since in a template either may come to nothing.
	targets := slices.DeleteFunc([]string{props.RoleName, props.UserName, props.PermissionSetArn, props.PermissionSetName},
		func(property string) bool { return properties[property] == nil })
	if len(targets) > 1 {
		return []string{strings.Join(targets, " and ") + " would each be the target. Give only one."}
	}
	_, err := props.Parse(resourceType, properties, attach.Account{ID: accountID})
	for _, fault := range props.Errors(err) {
		faults = append(faults, fault.Error())
	}
	return faults
}

// CheckProvider returns the faults in a Provider's props, which are keyed by
// the names of the template's parameters.
func CheckProvider(settings map[string]any) (faults []string) {
	if settings["AllowedPolicies"] == nil {
		faults = append(faults, "AllowedPolicies is missing. List the ARN patterns of the policies that may be attached.")
	}
	if targets, isList := settings["AllowedTargets"].([]any); isList && len(targets) == 0 {
		faults = append(faults, "AllowedTargets is empty, so nothing could be changed. List ARN patterns, or leave it out to allow every target.")
	}
	if settings["ProvisionManagementAccount"] == "true" && settings["IdentityCenterRegion"] == nil {
		faults = append(faults, "ProvisionManagementAccount needs Identity Center. Set IdentityCenterRegion.")
	}
	for _, name := range []string{"AllowedPolicies", "AllowedTargets", "AllowedBoundaries", "AllowedRemovals"} {
		for _, text := range knownItems(settings[name]) {
			isPattern := text == "*" || strings.HasPrefix(text, "arn:") && strings.Count(text, ":") >= 5
			if !isPattern || strings.ContainsAny(text, ", \t\n?$") {
				faults = append(faults, fmt.Sprintf(`%s holds %q, which is not an ARN pattern. Give one ARN in each item, with "*" for any text.`, name, text))
			}
		}
	}
	return faults
}

// knownItems are the items of a list that are not tokens.
func knownItems(list any) (texts []string) {
	items, _ := list.([]any)
	for _, item := range items {
		if text, known := item.(string); known {
			texts = append(texts, text)
		}
	}
	return texts
}
