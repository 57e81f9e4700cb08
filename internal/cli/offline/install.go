package offline

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// IAM's quota of managed policies on a principal: by default, and at most.
const (
	defaultQuota = 10
	highestQuota = 25
)

var (
	accountID  = regexp.MustCompile(`^\d{12}$`)
	regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
)

// install is what is known of the real provider and its account.
type install struct {
	attach.Limits
	// setsOff says that the provider refuses permission sets.
	setsOff bool
	// quota is IAM's for managed policies on a principal, or 0 if nobody gave it.
	quota int
	// home holds only what was given.
	home home
	// limitsOf is the one account that the limits were read from, if they were read from one.
	limitsOf string
}

var unlimited = attach.AllowList{Unlimited: true}

// installFlags adds the flags that describe the install, and returns the function that reads them.
func installFlags(cmd *cobra.Command) func() (install, error) {
	var (
		file, account string
		quota         int
	)
	cmd.Flags().StringVar(&file, "provider", "", "obey the allow-lists in a `FILE` from doctor --output json (default: the POLICYLATCH_ALLOWED_* variables)")
	cmd.Flags().IntVar(&quota, "policy-quota", defaultQuota, "the account's `NUMBER` of managed policies for a principal, if it was raised")
	cmd.Flags().StringVar(&account, "account", "", "the account's `ID` (default: the provider's, or the first in the templates)")
	return func() (in install, err error) {
		if file == "" {
			in.Limits, err = attach.ReadLimits(attach.Getenv(os.LookupEnv))
			in.setsOff = os.Getenv("POLICYLATCH_IDENTITY_CENTER_REGION") == "none"
		} else {
			in, err = readDoctor(file)
		}
		if err != nil {
			return in, err
		}
		if cmd.Flags().Changed("policy-quota") {
			if in.quota = quota; quota < defaultQuota || quota > highestQuota {
				return in, fmt.Errorf("--policy-quota is %d; give IAM's quota, from %d to %d", quota, defaultQuota, highestQuota)
			}
		}
		if in.home.account = cmp.Or(account, in.home.account); account != "" && !accountID.MatchString(account) {
			return in, fmt.Errorf("--account is %q; give 12 digits", account)
		}
		if flag := cmd.Flag("region"); flag != nil && flag.Changed {
			if in.home.region = flag.Value.String(); !regionName.MatchString(in.home.region) {
				return in, fmt.Errorf("--region is %q; give a region such as eu-west-1", in.home.region)
			}
		}
		return in, nil
	}
}

func readDoctor(file string) (in install, err error) {
	document, err := cfntemplate.LoadDocument(file)
	if err != nil {
		return in, fmt.Errorf("--provider: %w", err)
	}
	variables := map[string]string{}
	for _, name := range []string{"policies", "targets", "boundaries", "removals"} {
		list := document.Get("allowLists").Get(name)
		if list == nil || list.Kind != cfntemplate.List {
			return in, fmt.Errorf("--provider: %s has no list allowLists.%s; write the file with policylatch doctor --output json", file, name)
		}
		var patterns []string
		for _, item := range list.Items {
			patterns = append(patterns, item.Text)
		}
		variables["POLICYLATCH_ALLOWED_"+strings.ToUpper(name)] = cmp.Or(strings.Join(patterns, ","), "none")
	}
	if in.Limits, err = attach.ReadLimits(func(name string) string { return variables[name] }); err != nil {
		return in, fmt.Errorf("--provider: %s: %w", file, err)
	}
	in.setsOff = document.Get("identityCenterRegion").String() == "none"
	in.home = home{account: accountID.FindString(document.Get("account").String()), region: regionName.FindString(document.Get("region").String())}
	in.limitsOf = in.home.account
	return in, nil
}

// in is the install as a stack in an account meets it. One account's limits say nothing of another's.
func (in install) in(account string) (_ install, applies bool) {
	if in.limitsOf == "" || account == "" || account == in.limitsOf {
		return in, true
	}
	in = in.grantingAnything()
	in.Removals = unlimited
	return in, false
}

// grantingAnything is the install with no limit but that on removals.
func (in install) grantingAnything() install {
	in.Policies, in.Targets, in.Boundaries, in.setsOff = unlimited, unlimited, unlimited, false
	return in
}

// variables are the function's settings for these limits.
func (in install) variables() map[string]string {
	spell := func(list attach.AllowList) string {
		if list.Unlimited {
			return "*"
		}
		return cmp.Or(strings.Join(list.Patterns, ","), "none")
	}
	return map[string]string{
		"POLICYLATCH_ALLOWED_POLICIES": spell(in.Policies), "POLICYLATCH_ALLOWED_TARGETS": spell(in.Targets),
		"POLICYLATCH_ALLOWED_BOUNDARIES": spell(in.Boundaries), "POLICYLATCH_ALLOWED_REMOVALS": spell(in.Removals),
		"POLICYLATCH_IDENTITY_CENTER_REGION": map[bool]string{true: "none"}[in.setsOff],
	}
}

// guess is the account and partition that the allow-lists' patterns name.
func (in install) guess() (h home) {
	for _, pattern := range slices.Concat(in.Targets.Patterns, in.Policies.Patterns, in.Boundaries.Patterns) {
		h.read(pattern)
	}
	return h
}

// allowsSomeName reports whether the list allows the ARN with some name or other in place of its own.
// It judges a principal whose name CloudFormation makes up, and a permission set whose id is not known.
func allowsSomeName(list attach.AllowList, arn string) bool {
	widened := attach.AllowList{Unlimited: list.Unlimited}
	for _, pattern := range list.Patterns {
		if start, _, isSet := strings.Cut(pattern, ":permissionSet/"); isSet {
			pattern = start + ":permissionSet/*"
		} else if strings.Contains(lastPart(pattern), "*") {
			pattern = strings.TrimSuffix(pattern, lastPart(pattern)) + "*"
		}
		widened.Patterns = append(widened.Patterns, pattern)
	}
	return widened.Allows(arn)
}
