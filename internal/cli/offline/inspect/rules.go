package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// checkRule reports what the function would refuse in a rule of assignments. Without
// --org, names are taken to exist, and a unit to be wherever the allow-list needs it.
func (in *Inspection) checkRule(s *Survey, c claim) {
	// A stand-in is no name, so the rule is read again without the values that are not known.
	properties, _ := s.Evaluator.Properties(c.Resource) // checkProperties reports the error.
	declaration, err := props.Parse(c.Resource.Type, offline.ReplaceUnknown(properties, func(cfntemplate.Unknown) any { return props.Unknown }), attach.Account{})
	if err != nil {
		return
	}
	rule, o := declaration.Rule, in.install.Org
	sets, assignees := in.setNames(s, c, offline.TargetsOf(declaration)), in.assignees(c, rule)
	places := map[string][]string{}
	if o == nil {
		places = in.likelyPlaces(rule)
	} else {
		scope, faults := rule.Scope(&o.Organization)
		for _, fault := range faults {
			in.report(Error, c.Resource, fault.Property, "%v", fault)
		}
		accounts := o.Organization.Covered(scope)
		if count := len(sets) * len(assignees) * len(accounts); count > props.MaxAssignments {
			in.report(Error, c.Resource, props.PermissionSets, "this rule comes to %d assignments, and the limit is %d. Split it into several resources.", count, props.MaxAssignments)
		}
		if slices.Contains(accounts, o.Organization.Management) && !in.install.ManagementAccount {
			in.block(c.Resource, props.Accounts, "Accounts names the organisation's management account. Set the provider's ProvisionManagementAccount to true, or leave it out.")
		}
		for _, id := range accounts {
			places[id] = o.Organization.Places(id)
		}
	}
	// An exception that is not known may leave out the very account that is refused.
	if known := cfntemplate.Known([]any{properties[props.ExceptAccounts], properties[props.ExceptOrganizationalUnits]}); known {
		in.checkAllowedAssignments(c, sets, assignees, places)
	}
	in.checkNativeAssignments(s, c, rule)
}

// setNames has "" for a set whose name is not known.
func (in *Inspection) setNames(s *Survey, c claim, targets []attach.Target) (names []string) {
	for _, target := range targets {
		switch set := in.install.Org.Set(target.Name); {
		case set != nil:
			target.Name = set.Name
		case in.install.Org.IsWhole() && s.Made[target.Key()] == nil:
			in.report(Warning, c.Resource, props.PermissionSets,
				"the organisation has no permission set %s. Check its spelling, or deploy the stack that makes it first.", props.Quote(target.Name))
		}
		if strings.HasPrefix(target.Name, "arn:") {
			target.Name = ""
		}
		names = append(names, target.Name)
	}
	return names
}

// assignees have their names, where the file or the template gives them. The file lists only the users that have an assignment.
func (in *Inspection) assignees(c claim, rule *props.RuleNames) []attach.Assignee {
	assignees := offline.AssigneesOf(rule)
	for i, a := range assignees {
		if found, known := in.install.Org.Principal(a.Kind, a.Label()); known {
			assignees[i] = found
		} else if a.Kind == attach.Group && in.install.Org.IsWhole() {
			in.report(Error, c.Resource, props.Groups, "Groups holds %s, but the identity store has no such group. Check its spelling, or write the --org file again.", props.Quote(a.Label()))
		}
	}
	return assignees
}

// likelyPlaces puts each account or unit under every entry's place that it could be under.
func (in *Inspection) likelyPlaces(rule *props.RuleNames) map[string][]string {
	places := map[string][]string{}
	for _, written := range slices.Concat(rule.Accounts, rule.Units) {
		places[written] = nil
		for _, entry := range in.install.Assignments {
			if !offline.IsAccountID(written) || !offline.IsAccountID(entry.Place) || entry.Place == written {
				places[written] = append(places[written], entry.Place)
			}
		}
	}
	return places
}

// checkAllowedAssignments names the first refused account of each set and assignee.
func (in *Inspection) checkAllowedAssignments(c claim, sets []string, assignees []attach.Assignee, places map[string][]string) {
	if len(in.install.Assignments) == 0 {
		in.block(c.Resource, "", "the provider's AllowedAssignments is none, so it makes no assignment. Add an entry there.")
		return
	}
	accounts := slices.Sorted(maps.Keys(places))
	for _, set := range sets {
		for _, a := range assignees {
			i := slices.IndexFunc(accounts, func(account string) bool { return !in.install.Assignments.Allows(set, a, places[account]) })
			if i >= 0 && set != "" && a.Name != "" {
				in.block(c.Resource, props.PermissionSets, "no entry of the provider's AllowedAssignments covers %s for %s in %s. Change the rule, or add an entry there.", set, a, accounts[i])
			}
		}
	}
}

// checkNativeAssignments warns of a native assignment that an exclusive rule would delete.
func (in *Inspection) checkNativeAssignments(s *Survey, c claim, rule *props.RuleNames) {
	if c.Exclusive != attach.OtherAssignments || len(c.Except) > 0 {
		return
	}
	for _, r := range in.template.Resources {
		if r.Type != native.Assignment || s.Evaluator.LeftOut(r) {
			continue
		}
		set := attach.Target{Kind: attach.PermissionSet, Name: offline.Text(s.Properties(r)[props.PermissionSetArn])}
		account := offline.Text(s.Properties(r)["TargetId"])
		covered := slices.Contains(rule.Accounts, account)
		if o := in.install.Org; o != nil {
			scope, _ := rule.Scope(&o.Organization) // checkRule reports the faults.
			covered = o.Organization.Covers(scope, account)
		}
		if covered && slices.ContainsFunc(c.Targets, func(target attach.Target) bool { return target.Key() == set.Key() }) {
			in.report(Warning, c.Resource, props.Exclusive, "Exclusive deletes the assignment that %s makes, unless a rule claims it too. Name its principal in Except.", r.LogicalID)
		}
	}
}
