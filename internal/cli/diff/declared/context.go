package declared

import (
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// What a report says beside the changes.

// After lists the values of one kind that NEW gives a target in any of a guard's cases.
func (d *Difference) After(target string, kind Kind, when *guard.Guard) (values []string) {
	values = d.inSet(target, kind)
	for _, e := range d.next.byTarget[fold(target)] {
		if e.Kind == kind && e.When.And(when) != guard.Never {
			values = append(values, e.Value)
		}
	}
	return offline.SortedSet(values)
}

// Lifetime reports whether, in all of a guard's cases, only NEW makes the target, or only OLD.
func (d *Difference) Lifetime(target string, when *guard.Guard) (created, deleted bool) {
	was, is := d.old.when(key{fold(target), exists, ""}), d.next.when(key{fold(target), exists, ""})
	return when.Without(is.Without(was)) == guard.Never, when.Without(was.Without(is)) == guard.Never
}

// Holders lists who has a permission set or a managed policy in NEW, in any of a guard's cases.
func (d *Difference) Holders(target string, when *guard.Guard) (holders []string) {
	name, isPolicy := strings.CutPrefix(target, string(native.PolicyKind)+"/")
	if !isPolicy {
		return d.setHolders(target, when)
	}
	for _, e := range d.next.byPolicy[fold(name)] {
		if e.When.And(when) != guard.Never {
			holders = append(holders, e.Target)
		}
	}
	return holders
}

// Gaps names the parts of either version that cannot be followed.
func (d *Difference) Gaps() (gaps []string) {
	for _, s := range slices.Concat(d.stacks.Before, d.stacks.After) {
		for _, gap := range s.Template.Gaps {
			if s.FromCDK {
				gap.What += " in stack " + s.Name
			}
			gaps = append(gaps, gap.String())
		}
	}
	return gaps
}

// RuleGives reports whether a rule of NEW covers a native assignment.
func (d *Difference) RuleGives(set, assignment string) bool {
	return d.viewOf(d.setName(set)).newRules[d.holdingOf(assignment)] != nil
}

// NameAccounts counts accounts of the --org file, and names a few.
func (d *Difference) NameAccounts(ids []string) string {
	const most = 5
	var names []string
	for _, id := range ids {
		names = append(names, d.org.Organization.Accounts[id].Name)
	}
	if len(ids) > most {
		return terminal.Count(len(ids), "account")
	}
	return terminal.Count(len(ids), "account") + ": " + strings.Join(offline.SortedSet(names), ", ")
}

// inSet lists the policies or the inline statements that the --org file shows in a set, and that the deploy does not take away.
func (d *Difference) inSet(target string, kind Kind) (values []string) {
	name, isSet := strings.CutPrefix(target, string(attach.PermissionSet)+"/")
	set := d.org.Set(name)
	if !isSet || set == nil {
		return nil
	}
	if kind == Kind(native.Inline) {
		values = statementsIn(cfntemplate.Escape(set.InlinePolicy), "")
	}
	for _, policy := range set.Policies {
		if kind == Policy {
			values = append(values, string(policy))
		}
	}
	// What a template declares is listed as NEW has it.
	return slices.DeleteFunc(values, func(value string) bool {
		k := keyOf(target, kind, value)
		return d.old.facts[k] != nil || d.next.facts[k] != nil
	})
}

// setHolders lists who has a set after the deploy, as an Assignment's value or as "group NAME in PLACE".
func (d *Difference) setHolders(set string, when *guard.Guard) (holders []string) {
	holders = d.After(set, Assignment, when)
	for _, value := range d.After(set, Rule, when) {
		g := GrantOf(value)
		holders = append(holders, strings.Replace(g.Principal, "/", " ", 1)+" in "+g.Where())
	}
	if !strings.HasPrefix(set, string(attach.PermissionSet)+"/") {
		return holders
	}
	v := d.viewOf(set)
	for h := range v.exists {
		if v.newRules[h] == nil && v.newNatives[h] == nil && v.lost[h] == nil {
			holders = append(holders, strings.Replace(h.principal, "/", " ", 1)+InAccount+h.member)
		}
	}
	return holders
}
