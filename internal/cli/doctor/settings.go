package doctor

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/internal/version"
)

func (e *examination) checkVersion(context.Context) (results []Result, _ error) {
	in := e.install
	if in.Trouble != "" {
		results = append(results, finding("Lambda reports trouble with the function: %s", in.Trouble).fix("Mend that, and deploy policylatch again."))
	}
	switch {
	case in.Format != table.Format:
		results = append(results, finding("The function is %s, with format %d, and this command is %s, with format %d. The older cannot read what the newer writes to the table.",
			in.Version, in.Format, version.Version, table.Format).fix("Upgrade the older. Until then, do not run repair or release."))
	case in.Version != version.Version:
		results = append(results, finding("The function is %s, and this command is %s.", in.Version, version.Version).fix("Upgrade the older."))
	}
	return orOK(results, "The function and this command are both %s, with format %d.", in.Version, in.Format), nil
}

const smokePath = ":role/policylatch-smoke/"

func (e *examination) checkAllowLists(context.Context) (results []Result, _ error) {
	if e.limitsErr != nil {
		return []Result{finding("The function refuses every event, because of %v.", e.limitsErr).fix("Correct that parameter, and deploy policylatch again.")}, nil
	}
	policies, targets := patterns(e.limits.Policies), patterns(e.limits.Targets)
	smoke := func(pattern string) bool { return strings.Contains(pattern, smokePath) }
	ownTargets := slices.ContainsFunc(targets, func(pattern string) bool { return !smoke(pattern) })
	switch {
	case !ownTargets && len(targets) > 0:
		results = append(results, note("These are the trial lists, which reach only throwaway roles.").fix("After policylatch selftest, replace them with your own."))
	case slices.ContainsFunc(targets, smoke):
		results = append(results, note("The trial lists' roles are still allowed beside yours, so whoever can create a role under that path can get any allowed policy.").
			fix("Take that pattern off AllowedTargets."))
	}
	if ownTargets && slices.ContainsFunc(policies, func(pattern string) bool { return strings.HasSuffix(pattern, ":policy/AWSDenyAll") }) {
		results = append(results, note("AWSDenyAll is allowed on your own targets, so a resource with Adopt can take it off one that it was locking.").
			fix("Take it off AllowedPolicies."))
	}
	if slices.Contains(policies, "*") && ownTargets {
		results = append(results, note("Every policy is allowed, so whoever can invoke the function can grant AdministratorAccess.").fix("Narrow AllowedPolicies."))
	}
	if slices.Contains(allowedAssignments(e.install), "*") {
		results = append(results, note("Every assignment is allowed, so whoever can invoke the function can give anybody any allowed set in any account.").fix("Narrow AllowedAssignments."))
	}
	return orOK(results, "The allow-lists are valid."), nil
}

// setting is one that all the functions which share a table must agree in, since they serve each other's requests.
type setting struct{ name, value string }

// settings spells each in one way, so that the order of a list does not count.
func settings(in installs.Install) []setting {
	limits := asGiven(in)
	set := func(items []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ",")
	}
	return []setting{
		{"version", in.Version}, {"format", strconv.Itoa(in.Format)}, {"table", in.TableARN},
		{"AllowedPolicies", set(patterns(limits.Policies))}, {"AllowedTargets", set(patterns(limits.Targets))},
		{"AllowedBoundaries", set(patterns(limits.Boundaries))}, {"AllowedRemovals", set(patterns(limits.Removals))},
		{"AllowedAssignments", set(allowedAssignments(in))}, {"IdentityCenterRegion", in.IdentityCenterRegion()}, {"SkipAccounts", set(limits.SkipAccounts)},
	}
}

// differences names the settings in which another function differs from the examined one.
func (e *examination) differences(other installs.Install) (names []string) {
	ours := settings(e.install)
	for i, theirs := range settings(other) {
		switch {
		case theirs == ours[i]:
		case theirs.name == "version" || theirs.name == "format":
			names = append(names, theirs.name+" ("+theirs.value+")")
		default:
			names = append(names, theirs.name)
		}
	}
	return names
}
