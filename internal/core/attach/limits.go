package attach

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ProviderPath holds the function's own roles. Nothing under it is ever a target.
const ProviderPath = "/policylatch/"

// Limits are the allow-lists. The zero value allows nothing.
type Limits struct {
	Policies   AllowList
	Targets    AllowList
	Boundaries AllowList
	Removals   AllowList
}

// AllowList is the ARNs that one setting permits.
type AllowList struct {
	// Unlimited leaves the decision to the function's role.
	Unlimited bool
	Patterns  Patterns
}

// Allows reports whether the ARN is on the list. A "*" for the account is the
// only way to allow a permission set's reference, so it does not stand for
// "aws": that would allow AWS's AdministratorAccess along with one's own Admin*.
func (a AllowList) Allows(arn string) bool {
	return a.Unlimited || slices.ContainsFunc(a.Patterns, func(pattern string) bool {
		return match(pattern, arn) && (account(arn) != "aws" || account(pattern) != "*")
	})
}

// AllowsAsSpelt is Allows with regard to letter case, as the function's role has it.
func (a AllowList) AllowsAsSpelt(arn string) bool {
	// Case is ignored only after the last slash.
	return a.Unlimited || slices.ContainsFunc(a.Patterns, func(pattern string) bool { return match(pattern+"/", arn+"/") })
}

func account(arn string) string {
	if fields := strings.SplitN(arn, ":", arnFields); len(fields) == arnFields {
		return fields[4]
	}
	return ""
}

// ReadLimits reads the POLICYLATCH_ALLOWED_* variables.
func ReadLimits(getenv func(string) string) (Limits, error) {
	var limits Limits
	for _, setting := range []struct {
		name string
		list *AllowList
	}{
		{"POLICYLATCH_ALLOWED_POLICIES", &limits.Policies},
		{"POLICYLATCH_ALLOWED_TARGETS", &limits.Targets},
		{"POLICYLATCH_ALLOWED_BOUNDARIES", &limits.Boundaries},
		{"POLICYLATCH_ALLOWED_REMOVALS", &limits.Removals},
	} {
		list, err := parseAllowList(getenv(setting.name))
		if err != nil {
			return Limits{}, fmt.Errorf("%s: %w", setting.name, err)
		}
		*setting.list = list
	}
	return limits, nil
}

func parseAllowList(value string) (AllowList, error) {
	if value == "" {
		return AllowList{Unlimited: true}, nil
	}
	var list AllowList
	for item := range strings.SplitSeq(value, ",") {
		switch item = strings.TrimSpace(item); {
		case item == "" || strings.EqualFold(item, "none"):
		case item == "*" && strings.Contains(value, ","):
			// It may be the end of a name with a comma in it, and would allow everything.
			return AllowList{}, errors.New(`"*" must stand alone; for a comma in a name, write "*" in its place`)
		case item == "*" || strings.HasPrefix(item, "arn:"):
			list.Patterns = append(list.Patterns, item)
		default:
			return AllowList{}, fmt.Errorf(`%q is not an ARN pattern; give patterns that begin with "arn:", separated by commas, or "none"`, item)
		}
	}
	return list, nil
}
