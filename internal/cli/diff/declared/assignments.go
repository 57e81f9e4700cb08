package declared

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
)

// holding is one principal's assignment of some set: in an account, or in those that join a unit later.
type holding struct{ principal, member string }

// holdingOf reads the value of a fact of the kind Assignment.
func (d *Difference) holdingOf(value string) holding {
	principal, account, _ := strings.Cut(value, InAccount)
	kind, id, _ := strings.Cut(principal, " ")
	return holding{d.principal(attach.Kind(kind), id), account}
}

// holdings are the cases in which a version's facts of one kind give a set to each principal in each place, as far as that is known.
func (d *Difference) holdings(v *version, set string, kind Kind) map[holding]*guard.Guard {
	held := map[holding]*guard.Guard{}
	for _, e := range v.byTarget[fold(set)] {
		if e.Kind == kind {
			for _, h := range d.holdingsOf(e.Fact) {
				held[h] = orNever(held[h]).Or(e.When)
			}
		}
	}
	return held
}

func (d *Difference) holdingsOf(f Fact) (held []holding) {
	if f.Kind == Assignment {
		return []holding{d.holdingOf(f.Value)}
	}
	g := GrantOf(f.Value)
	members, known := d.members(g.scope)
	if !known && !g.IsUnit && g.Where() == g.Place {
		members = map[string]bool{g.Place: true}
	}
	for _, member := range slices.Sorted(maps.Keys(members)) {
		held = append(held, holding{g.Principal, member})
	}
	return held
}

// setView is who has one set: by the rules and the native assignments of each version, and in the --org file.
type setView struct {
	name                   string
	oldRules, newRules     map[holding]*guard.Guard
	oldNatives, newNatives map[holding]*guard.Guard
	exists                 map[holding]bool
	// lost holds the cases in which the deploy deletes each.
	lost map[holding]*guard.Guard
}

func (d *Difference) viewOf(set string) *setView {
	if d.views[fold(set)] == nil {
		v := &setView{
			name: set, oldRules: d.holdings(d.old, set, Rule), newRules: d.holdings(d.next, set, Rule),
			oldNatives: d.holdings(d.old, set, Assignment), newNatives: d.holdings(d.next, set, Assignment),
			exists: map[holding]bool{}, lost: map[holding]*guard.Guard{},
		}
		for _, a := range d.org.AssignmentsOf(set) {
			v.exists[holding{a.Principal.String(), a.Account}] = true
		}
		d.views[fold(set)] = v
	}
	return d.views[fold(set)]
}

// compareAssignments narrows each change of a rule to what no other rule gives, and adds what follows from the changes.
func (d *Difference) compareAssignments() {
	var changes []Change
	for _, c := range d.Changes {
		switch c.Kind {
		case Rule:
			changes = append(changes, d.narrowed(c)...)
		case Assignment:
			changes = append(changes, c)
			d.noteNative(c)
		default:
			changes = append(changes, c)
		}
	}
	d.Changes = changes
	type limit struct{ resource, most string }
	removals := map[limit][]*guard.Guard{}
	for _, rule := range d.next.exclusive {
		if rule.when = rule.when.And(orNever(d.updated[rule.resource])); rule.when != guard.Never {
			l := limit{rule.resource, rule.maxRemovals}
			removals[l] = append(removals[l], d.addExcluded(rule)...)
		}
	}
	for _, l := range slices.SortedFunc(maps.Keys(removals), func(a, b limit) int { return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.most, b.most)) }) {
		d.checkMaxRemovals(l.resource, l.most, removals[l])
	}
	for _, set := range slices.Sorted(maps.Keys(d.views)) {
		d.warnOfDeletedRoles(d.views[set])
	}
}

func (d *Difference) narrowed(c Change) (changes []Change) {
	g, v, other := GrantOf(c.Value), d.viewOf(c.Target), d.next
	if c.Gained {
		other = d.old
	}
	if _, known := d.members(g.scope); !known {
		for _, e := range other.rules[[2]string{fold(c.Target), g.Principal}] {
			if GrantOf(e.Value).includes(g.scope) {
				c.When = c.When.Without(e.When)
			}
		}
		if c.Gained && !g.IsUnit {
			c.When = c.When.Without(orNever(v.oldNatives[holding{g.Principal, g.Place}]))
		}
		if c.When == guard.Never {
			return nil
		}
		if g.IsUnit || g.Where() != g.Place {
			d.NotAnalysed = append(d.NotAnalysed, "which accounts are in "+cfntemplate.Readable(g.Where())+d.giveOrg())
		}
		return []Change{c}
	}
	// Each account changes in cases of its own, and those that agree share a line.
	index, all := map[*guard.Guard]int{}, d.holdingsOf(c.Fact)
	for _, h := range all {
		when := c.When.Without(orNever(v.newRules[h]))
		if c.Gained && v.exists[h] {
			when = guard.Never
		} else if c.Gained {
			when = c.When.Without(orNever(v.oldRules[h])).Without(orNever(v.oldNatives[h]))
		} else {
			v.lost[h] = orNever(v.lost[h]).Or(when)
		}
		if when == guard.Never {
			continue
		}
		if _, seen := index[when]; !seen {
			index[when], changes = len(changes), append(changes, Change{Fact: Fact{c.Target, Rule, c.Value, when}, Gained: c.Gained, Accounts: []string{}})
		}
		if _, isAccount := d.org.Organization.Accounts[h.member]; isAccount {
			changes[index[when]].Accounts = append(changes[index[when]].Accounts, h.member)
		}
	}
	return changes
}

func (d *Difference) giveOrg() string {
	if d.org == nil {
		return " (give --org)"
	}
	return " (the --org file does not tell)"
}

// noteNative records a native assignment's loss, or warns that a new one exists.
func (d *Difference) noteNative(c Change) {
	v, h := d.viewOf(c.Target), d.holdingOf(c.Value)
	if !c.Gained {
		v.lost[h] = orNever(v.lost[h]).Or(c.When.Without(d.whenRetained(key{fold(c.Target), Assignment, c.Value})))
	} else if v.exists[h] || v.oldRules[h] != nil {
		d.Warnings = append(d.Warnings, Fact{c.Target, Failure, fmt.Sprintf(
			"%s has %s already, and a native assignment that exists cannot be created. Claim it with a rule.", cfntemplate.Readable(c.Value), c.Target), c.When})
	}
}

// addExcluded adds the loss of each assignment that the --org file shows, and that an exclusive rule would delete.
// It returns the cases of each.
func (d *Difference) addExcluded(rule exclusiveRule) (removals []*guard.Guard) {
	members, known := d.members(rule.scope)
	if !known || !d.org.IsWhole() {
		d.NotAnalysed = append(d.NotAnalysed, "who else has "+rule.set+" in "+rule.Where()+", which Exclusive may delete"+d.giveOrg())
		return nil
	}
	v, accounts := d.viewOf(rule.set), map[Fact][]string{}
	var order []Fact
	for _, a := range d.org.AssignmentsOf(rule.set) {
		h := holding{a.Principal.String(), a.Account}
		when := rule.when.Without(orNever(v.newRules[h])).Without(orNever(v.lost[h]))
		if !members[a.Account] || a.State == orgaccess.Claimed || rule.except.MatchAssignee(a.Principal) || when == guard.Never {
			continue
		}
		f := Fact{rule.set, Rule, asText(Grant{h.principal, rule.scope}), when}
		if accounts[f] == nil {
			order = append(order, f)
		}
		accounts[f], v.lost[h] = append(accounts[f], a.Account), orNever(v.lost[h]).Or(when)
		removals = append(removals, when)
	}
	for _, f := range order {
		d.Changes = append(d.Changes, Change{Fact: f, Accounts: accounts[f]})
	}
	return removals
}

// checkMaxRemovals warns of the cases of each removal in which so many others come with it that the deploy fails.
func (d *Difference) checkMaxRemovals(resource, written string, removals []*guard.Guard) {
	most, err := strconv.Atoi(written)
	if err != nil && len(removals) > 0 {
		d.NotAnalysed = append(d.NotAnalysed, "whether the MaxRemovals of "+resource+" allows its removals")
		return
	}
	seen := map[*guard.Guard]bool{}
	for _, when := range removals {
		if seen[when] {
			continue
		}
		seen[when] = true
		together := slices.DeleteFunc(slices.Clone(removals), func(other *guard.Guard) bool { return when.Without(other) != guard.Never })
		if len(together) > most {
			d.Warnings = append(d.Warnings, Fact{resource, Failure, fmt.Sprintf(
				"the deploy would fail: %s would delete %s, and its MaxRemovals is %d.", resource, terminal.Count(len(together), "assignment"), most), when})
		}
	}
}

// warnOfDeletedRoles finds the accounts in which a set loses its last assignment. Only the --org file shows that there is no other.
func (d *Difference) warnOfDeletedRoles(v *setView) {
	if d.org == nil || len(v.lost) == 0 {
		return
	}
	goes, stays := map[string]*guard.Guard{}, map[string]*guard.Guard{}
	for h, when := range v.lost {
		goes[h.member] = orNever(goes[h.member]).Or(when)
	}
	keep := func(h holding, when *guard.Guard) {
		stays[h.member] = orNever(stays[h.member]).Or(when.Without(orNever(v.lost[h])))
	}
	for h := range v.exists {
		keep(h, guard.Always)
	}
	for _, held := range []map[holding]*guard.Guard{v.oldRules, v.oldNatives, v.newRules, v.newNatives} {
		for h, when := range held {
			keep(h, when)
		}
	}
	var order []*guard.Guard
	accounts := map[*guard.Guard][]string{}
	for _, id := range slices.Sorted(maps.Keys(goes)) {
		if _, isAccount := d.org.Organization.Accounts[id]; isAccount && goes[id].Without(orNever(stays[id])) != guard.Never {
			when := goes[id].Without(orNever(stays[id]))
			if accounts[when] == nil {
				order = append(order, when)
			}
			accounts[when] = append(accounts[when], id)
		}
	}
	for _, when := range order {
		if !d.org.IsWhole() {
			d.NotAnalysed = append(d.NotAnalysed, "whether "+v.name+" keeps its role in each account"+d.giveOrg())
			continue
		}
		d.Warnings = append(d.Warnings, Fact{v.name, RoleDeleted, fmt.Sprintf("%s loses its last assignment in %s, so AWS deletes its role there. "+
			"A later role has another ARN, which breaks EKS, KMS and trust policies that name this one.", v.name, d.NameAccounts(accounts[when])), when})
	}
}

// setName spells a target that is a permission set by its name, if the --org file has it.
func (d *Difference) setName(target string) string {
	if name, isSet := strings.CutPrefix(target, string(attach.PermissionSet)+"/"); isSet && d.org.Set(name) != nil {
		return string(attach.PermissionSet) + "/" + d.org.Set(name).Name
	}
	return target
}
