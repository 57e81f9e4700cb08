package synthesis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

var (
	accountID = regexp.MustCompile(`^\d{12}$`)
	region    = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
)

// CheckProvider returns the faults in a Provider's props. They are keyed by the
// names of the template's parameters, and ExistingTableAccount is the account
// of ExistingTable.
func CheckProvider(settings map[string]any, stack Stack) (faults []string) {
	refuse := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }

	if settings["AllowedPolicies"] == nil {
		refuse("`AllowedPolicies` is required. List the ARN patterns of the policies that may be attached.")
	}
	if targets, isList := settings["AllowedTargets"].([]any); isList && len(targets) == 0 {
		refuse("`AllowedTargets` is empty, so nothing could be changed. List ARN patterns, or leave it out to allow every target.")
	}
	for _, name := range []string{"AllowedPolicies", "AllowedTargets", "AllowedBoundaries", "AllowedRemovals"} {
		items, _ := settings[name].([]any)
		for _, text := range knownItems(items) {
			isPattern := text == "*" || strings.HasPrefix(text, "arn:") && strings.Count(text, ":") >= 5
			if !isPattern || strings.ContainsAny(text, ", \t\n?$") {
				refuse("`%s` holds %q, which is not an ARN pattern. Give one ARN in each item, with * for any text.", name, text)
			}
		}
	}
	for _, text := range knownItems(settings["AllowedAssignments"]) {
		if !isAllowedAssignment(text) {
			refuse("`AllowedAssignments` holds %q, which is not SET:PRINCIPAL:PLACE. Give one in each item, such as ReadOnly:group/dev-*:ou-abcd-11111111.", text)
		}
	}
	for _, name := range []string{"AllowedPolicies", "AllowedTargets", "AllowedBoundaries", "AllowedRemovals", "AllowedAssignments"} {
		items, _ := settings[name].([]any)
		if slices.Contains(items, "*") && slices.ContainsFunc(items, func(item any) bool { return item != "*" }) {
			refuse("`%s` has a bare \"*\" among other patterns. Give it alone, or remove it.", name)
		}
	}

	if settings["ProvisionManagementAccount"] == "true" && settings["IdentityCenterRegion"] == nil {
		refuse("`ProvisionManagementAccount` needs Identity Center. Set `IdentityCenterRegion`.")
	}
	if items, isList := settings["AllowedAssignments"].([]any); settings["AllowedAssignments"] != nil && (!isList || len(items) > 0) && settings["IdentityCenterRegion"] == nil {
		refuse("`AllowedAssignments` needs Identity Center. Set `IdentityCenterRegion`.")
	}
	for _, text := range knownItems(settings["SkipAccounts"]) {
		if !accountID.MatchString(text) {
			refuse("`SkipAccounts` holds %q, which is not an account id. Give 12 digits in each item.", text)
		}
	}

	for _, name := range []string{"IdentityCenterRegion", "TableRegion"} {
		if text, known := settings[name].(string); known && !region.MatchString(text) {
			refuse("`%s` is %q, which is not a region. Give one such as eu-west-1.", name, text)
		}
	}
	if _, known := settings["TableRegion"].(string); settings["TableRegion"] != nil && (!known || stack.Region == "") {
		refuse("`TableRegion` needs to be compared with the stack's region at synthesis. Give the stack an env with a region, and `TableRegion` a plain string.")
	}
	if account, known := settings["ExistingTableAccount"].(string); known && stack.Account != "" && account != stack.Account {
		refuse("`ExistingTable` is in account %s, but the stack is in %s. Give each account its own table.", account, stack.Account)
	}
	return faults
}

// isAllowedAssignment reports whether the function would read the text as one entry of its list.
func isAllowedAssignment(text string) bool {
	limits, err := attach.ReadLimits(func(name string) string { return map[string]string{"POLICYLATCH_ALLOWED_ASSIGNMENTS": text}[name] })
	return err == nil && len(limits.Assignments) > 0 && !strings.Contains(text, ",")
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
