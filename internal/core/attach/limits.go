package attach

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ProviderPath holds the function's own roles. Nothing under it is ever a target.
const ProviderPath = "/policylatch/"

// allowListPrefix begins the name of each allow-list's variable.
const allowListPrefix = "POLICYLATCH_ALLOWED_"

var accountID = regexp.MustCompile(`^[0-9]{12}$`)

// Limits are what an install may do, and what it may leave undone. The zero
// value allows nothing and skips nothing.
type Limits struct {
	Policies   AllowList
	Targets    AllowList
	Boundaries AllowList
	Removals   AllowList
	// SkipAccounts need not take a provisioning. They are sorted, without repeats.
	SkipAccounts []string
	// Assignments are those that may be made, and ManagementAccount says that the
	// function's role may make them in the organisation's management account.
	Assignments       AllowedAssignments
	ManagementAccount bool
	// InlineDeletion lets ForceDetach delete inline policies.
	InlineDeletion bool
}

// Granting is the list that says which policies a resource with this purpose may
// name, and the provider's parameter that sets it.
func (l Limits) Granting(purpose Purpose) (list AllowList, parameter string) {
	if purpose == Boundary {
		return l.Boundaries, "AllowedBoundaries"
	}
	return l.Policies, "AllowedPolicies"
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

// Getenv makes ReadLimits's getenv from a function such as os.LookupEnv. An
// allow-list that is unset leaves the decision to the function's role, so one
// that is set but empty must not look the same: it is given as a space.
func Getenv(lookup func(string) (string, bool)) func(string) string {
	return func(name string) string {
		value, set := lookup(name)
		if set && value == "" && strings.HasPrefix(name, allowListPrefix) {
			return " "
		}
		return value
	}
}

// ReadLimits reads the POLICYLATCH_ALLOWED_* variables, POLICYLATCH_SKIP_ACCOUNTS,
// POLICYLATCH_PROVISION_MANAGEMENT_ACCOUNT and POLICYLATCH_ALLOW_INLINE_DELETION.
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
	skipped, err := parseAccounts(getenv("POLICYLATCH_SKIP_ACCOUNTS"))
	if err != nil {
		return Limits{}, fmt.Errorf("POLICYLATCH_SKIP_ACCOUNTS: %w", err)
	}
	limits.SkipAccounts = skipped
	if limits.Assignments, err = parseAllowedAssignments(getenv("POLICYLATCH_ALLOWED_ASSIGNMENTS")); err != nil {
		return Limits{}, fmt.Errorf("POLICYLATCH_ALLOWED_ASSIGNMENTS: %w", err)
	}
	limits.ManagementAccount = getenv("POLICYLATCH_PROVISION_MANAGEMENT_ACCOUNT") == "true"
	limits.InlineDeletion = getenv("POLICYLATCH_ALLOW_INLINE_DELETION") == "true"
	return limits, nil
}

func parseAccounts(value string) ([]string, error) {
	var accounts []string
	for item := range strings.SplitSeq(value, ",") {
		switch item = strings.TrimSpace(item); {
		case item == "" || strings.EqualFold(item, "none"):
		case accountID.MatchString(item):
			accounts = append(accounts, item)
		default:
			return nil, fmt.Errorf(`%q is not an account id; give ids of 12 digits, with any leading zeros, separated by commas, or "none"`, item)
		}
	}
	slices.Sort(accounts)
	return slices.Compact(accounts), nil
}

func parseAllowList(value string) (AllowList, error) {
	if value == "" {
		return AllowList{Unlimited: true}, nil
	}
	if strings.TrimSpace(strings.ReplaceAll(value, ",", "")) == "" {
		return AllowList{}, errors.New(`it is set but empty; give ARN patterns, "none" to allow nothing, or "*" to allow everything`)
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
