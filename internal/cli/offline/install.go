package offline

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// IAM's quota of managed policies on a principal: by default, and at most.
const (
	DefaultQuota = 10
	HighestQuota = 25
)

var (
	accountID  = regexp.MustCompile(`^\d{12}$`)
	regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
)

// Install is what is known of the real provider and its account.
type Install struct {
	attach.Limits
	// SetsOff says that the provider refuses permission sets.
	SetsOff bool
	// Quota is IAM's for managed policies on a principal, or 0 if nobody gave it.
	Quota int
	// Env holds only what was given.
	Env Environment
	// Org is nil unless --org was given.
	Org *Organisation
	// limitsOf is the one account that the limits were read from, if they were read from one.
	limitsOf string
}

var unlimited = attach.AllowList{Unlimited: true}

// installFlags adds the flags that describe the install, and returns the function that reads them.
func installFlags(cmd *cobra.Command) func() (Install, error) {
	var (
		file, account, organisation string
		quota                       int
	)
	cmd.Flags().StringVar(&file, "provider", "", "obey the allow-lists in a `FILE` from doctor --output json (default: the POLICYLATCH_ALLOWED_* variables)")
	cmd.Flags().IntVar(&quota, "policy-quota", DefaultQuota, "the account's `NUMBER` of managed policies for a principal, if it was raised")
	cmd.Flags().StringVar(&account, "account", "", "the account's `ID` (default: the provider's, or the first in the templates)")
	cmd.Flags().StringVar(&organisation, "org", "", "take accounts, units, groups and assignments from a `FILE` that access --output json wrote")
	return func() (in Install, err error) {
		if file == "" {
			in.Limits, err = attach.ReadLimits(attach.Getenv(allowingWhatIsUnset(os.LookupEnv)))
			in.SetsOff = os.Getenv("POLICYLATCH_IDENTITY_CENTER_REGION") == "none"
		} else {
			in, err = readDoctor(file)
		}
		if err == nil && organisation != "" {
			in.Org, err = readOrganisation(organisation)
		}
		if err != nil {
			return in, err
		}
		if in.Org != nil {
			in.Env.Instance = LastPart(in.Org.Instance)
		}
		if cmd.Flags().Changed("policy-quota") {
			if in.Quota = quota; quota < DefaultQuota || quota > HighestQuota {
				return in, fmt.Errorf("--policy-quota is %d; give IAM's quota, from %d to %d", quota, DefaultQuota, HighestQuota)
			}
		}
		if in.Env.Account = cmp.Or(account, in.Env.Account); account != "" && !accountID.MatchString(account) {
			return in, fmt.Errorf("--account is %q; give 12 digits", account)
		}
		if flag := cmd.Flag("region"); flag != nil && flag.Changed {
			if in.Env.Region = flag.Value.String(); !regionName.MatchString(in.Env.Region) {
				return in, fmt.Errorf("--region is %q; give a region such as eu-west-1", in.Env.Region)
			}
		}
		return in, nil
	}
}

// permissive are the settings that allow what the function does not by default. Offline, what nobody has limited is allowed.
var permissive = map[string]string{
	"POLICYLATCH_ALLOWED_ASSIGNMENTS": "*", "POLICYLATCH_PROVISION_MANAGEMENT_ACCOUNT": "true", "POLICYLATCH_ALLOW_INLINE_DELETION": "true",
}

func allowingWhatIsUnset(lookup func(string) (string, bool)) func(string) (string, bool) {
	return func(name string) (string, bool) {
		if value, set := lookup(name); set || permissive[name] == "" {
			return value, set
		}
		return permissive[name], true
	}
}

// IsAccountID reports whether a text has the form of one.
func IsAccountID(text string) bool { return accountID.MatchString(text) }

func readDoctor(file string) (in Install, err error) {
	document, err := cfntemplate.LoadDocument(file)
	if err != nil {
		return in, fmt.Errorf("--provider: %w", err)
	}
	variables := maps.Clone(permissive)
	for _, name := range []string{"policies", "targets", "boundaries", "removals", "assignments"} {
		list, variable := document.Get("allowLists").Get(name), "POLICYLATCH_ALLOWED_"+strings.ToUpper(name)
		if list != nil && list.Kind == cfntemplate.List {
			variables[variable] = cmp.Or(strings.Join(list.Texts(), ","), "none")
		} else if variables[variable] == "" {
			return in, fmt.Errorf("--provider: %s has no list allowLists.%s; write the file with policylatch doctor --output json", file, name)
		}
	}
	for field, variable := range map[string]string{
		"provisionManagementAccount": "POLICYLATCH_PROVISION_MANAGEMENT_ACCOUNT", "allowInlineDeletion": "POLICYLATCH_ALLOW_INLINE_DELETION",
	} {
		variables[variable] = cmp.Or(document.Get(field).String(), variables[variable])
	}
	if in.Limits, err = attach.ReadLimits(func(name string) string { return variables[name] }); err != nil {
		return in, fmt.Errorf("--provider: %s: %w", file, err)
	}
	in.SetsOff = document.Get("identityCenterRegion").String() == "none"
	in.Env = Environment{Account: accountID.FindString(document.Get("account").String()), Region: regionName.FindString(document.Get("region").String())}
	in.limitsOf = in.Env.Account
	return in, nil
}

// In is the install as a stack in an account meets it. One account's limits say nothing of another's.
func (in Install) In(account string) (_ Install, applies bool) {
	if in.limitsOf == "" || account == "" || account == in.limitsOf {
		return in, true
	}
	in = in.GrantingAnything()
	in.Removals, in.Assignments = unlimited, attach.AllowedAssignments{{Set: "*", Assignee: "*", Place: "*"}}
	return in, false
}

// GrantingAnything is the install with no limit but that on removals.
func (in Install) GrantingAnything() Install {
	in.Policies, in.Targets, in.Boundaries, in.SetsOff, in.InlineDeletion = unlimited, unlimited, unlimited, false, true
	return in
}

// Variables are the function's settings for these limits. AllowedAssignments is left to the
// inspection, since the ids of a made-up organisation would match none of its entries.
func (in Install) Variables() map[string]string {
	spell := func(list attach.AllowList) string {
		if list.Unlimited {
			return "*"
		}
		return cmp.Or(strings.Join(list.Patterns, ","), "none")
	}
	return map[string]string{
		"POLICYLATCH_ALLOWED_POLICIES": spell(in.Policies), "POLICYLATCH_ALLOWED_TARGETS": spell(in.Targets),
		"POLICYLATCH_ALLOWED_BOUNDARIES": spell(in.Boundaries), "POLICYLATCH_ALLOWED_REMOVALS": spell(in.Removals),
		"POLICYLATCH_IDENTITY_CENTER_REGION": map[bool]string{true: "none"}[in.SetsOff],
		"POLICYLATCH_ALLOWED_ASSIGNMENTS":    "*", "POLICYLATCH_PROVISION_MANAGEMENT_ACCOUNT": "true", "POLICYLATCH_RECONCILE_SCHEDULE": "rate(5 minutes)",
		"POLICYLATCH_ALLOW_INLINE_DELETION": strconv.FormatBool(in.InlineDeletion),
	}
}

// guess is the account and partition that the allow-lists' patterns name.
func (in Install) guess() (h Environment) {
	for _, pattern := range slices.Concat(in.Targets.Patterns, in.Policies.Patterns, in.Boundaries.Patterns) {
		h.read(pattern)
	}
	return h
}

// AllowsSomeName reports whether the list allows the ARN with some name or other in place of its own.
// It judges a principal whose name CloudFormation makes up, and a permission set whose id is not known.
func AllowsSomeName(list attach.AllowList, arn string) bool {
	widened := attach.AllowList{Unlimited: list.Unlimited}
	for _, pattern := range list.Patterns {
		if start, _, isSet := strings.Cut(pattern, ":permissionSet/"); isSet {
			pattern = start + ":permissionSet/*"
		} else if strings.Contains(LastPart(pattern), "*") {
			pattern = strings.TrimSuffix(pattern, LastPart(pattern)) + "*"
		}
		widened.Patterns = append(widened.Patterns, pattern)
	}
	return widened.Allows(arn)
}

// OtherLimits names what is not known of an account that the provider's file does not describe.
func OtherLimits(account string) string {
	return "the allow-lists of account " + account + " (--provider describes another)"
}
