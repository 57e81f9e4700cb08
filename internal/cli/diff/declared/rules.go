package declared

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// A rule is not deployed on the simulator: what it gives follows from its text and the
// organisation's tree, and an organisation's rules would take thousands of operations.

// Grant is the value of a fact of the kind Rule: one principal has the set in one place.
type Grant struct {
	// Principal is KIND/NAME, or KIND/ID if no name is known.
	Principal string
	scope
}

// scope is an account or a unit, less some others, as a rule writes them.
type scope struct {
	Place                       string
	IsUnit                      bool     `json:",omitempty"`
	ExceptAccounts, ExceptUnits []string `json:",omitempty"`
}

// GrantOf reads the value of a fact of the kind Rule.
func GrantOf(value string) (g Grant) {
	_ = json.Unmarshal([]byte(value), &g) // readRule wrote it.
	return g
}

// Where words the place with its exceptions.
func (s scope) Where() string {
	if except := slices.Concat(s.ExceptUnits, s.ExceptAccounts); len(except) > 0 {
		return s.Place + " except " + strings.Join(except, ", ")
	}
	return s.Place
}

// exclusiveRule deletes the unclaimed assignments of a set in a scope, whenever its resource is created or updated.
type exclusiveRule struct {
	resource, set string
	scope
	except attach.Patterns
	// maxRemovals is as it is written, and counts for all the sets and scopes of the resource together.
	maxRemovals string
	when        *guard.Guard
}

// names reads a rule's list. A name may hold commas and slashes, so it is taken as it is.
func (r *reader) names(resource *cfntemplate.Resource, property string, when *guard.Guard) (names []text) {
	defer r.Symbols.Exactly()()
	r.items(property, resource.Properties.Get(property), when, func(item any, when *guard.Guard) {
		if name := strings.TrimSpace(asText(item)); name != "" {
			names = append(names, text{name, when})
		}
	})
	return names
}

func (r *reader) readRule(resource *cfntemplate.Resource, when *guard.Guard) {
	var principals []text
	for _, property := range []string{props.Groups, props.Users} {
		for _, name := range r.names(resource, property, when) {
			principals = append(principals, text{r.difference.principal(kindNamedBy(property), name.text), name.when})
		}
	}
	sets := r.targets(attach.PermissionSet, props.PermissionSets, resource.Properties.Get(props.PermissionSets), when)
	accounts, units := r.names(resource, props.Accounts, when), r.names(resource, props.OrganizationalUnits, when)
	id := Label(r.stack, r.difference.stacks.Env, resource.LogicalID)
	for _, token := range append(r.texts("ServiceToken", resource.Properties.Get("ServiceToken"), when), text{"", when}) {
		r.version.add(key{id, serviceToken, token.text}, Fact{id, serviceToken, token.text, token.when}, id)
	}

	defer r.Symbols.Exactly()()
	limits := resource.Properties.Only(props.ExceptAccounts, props.ExceptOrganizationalUnits, props.Exclusive, props.Except, props.MaxRemovals)
	r.evaluate("the exceptions", limits, when, func(value any, when *guard.Guard) {
		list := func(property string) []string {
			return slices.DeleteFunc(offline.SortedSet(cfntemplate.Strings(offline.Field(value, property))), func(name string) bool { return name == "" })
		}
		maxRemovals := cmp.Or(offline.Text(offline.Field(value, props.MaxRemovals)), strconv.Itoa(props.DefaultMaxRemovals))
		for i, place := range slices.Concat(accounts, units) {
			s, covers := scope{place.text, i >= len(accounts), list(props.ExceptAccounts), list(props.ExceptOrganizationalUnits)}.simplified()
			if !covers {
				continue
			}
			var grants []text
			for _, principal := range principals {
				grants = append(grants, text{asText(Grant{principal.text, s}), when.And(place.when).And(principal.when)})
			}
			r.addEach(sets, Rule, grants)
			if exclusive := offline.Text(offline.Field(value, props.Exclusive)); exclusive != "" && !strings.EqualFold(exclusive, "false") {
				for _, set := range sets {
					r.version.exclusive = append(r.version.exclusive, exclusiveRule{id, set.text, s, list(props.Except), maxRemovals, when.And(place.when).And(set.when)})
				}
			}
		}
	})
}

// principal spells a group or a user by its name, if that is known.
func (d *Difference) principal(kind attach.Kind, text string) string {
	if found, known := d.org.Principal(kind, text); known {
		return found.String()
	}
	return string(kind) + "/" + text
}

func isPath(unit string) bool {
	root, _, _ := strings.Cut(unit, "/")
	return strings.EqualFold(root, org.RootName) && IsKnown(unit)
}

// isWithin reports whether one unit is plainly another, or below it.
func isWithin(unit, other string) bool {
	return unit == other || isPath(unit) && isPath(other) && strings.HasPrefix(unit+"/", other+"/")
}

// areApart reports whether two units plainly share no account.
func areApart(a, b string) bool {
	a, b = strings.ToLower(strings.Trim(a, "/")), strings.ToLower(strings.Trim(b, "/"))
	return isPath(a) && isPath(b) && !isWithin(a, b) && !isWithin(b, a)
}

// simplified drops the exceptions that cannot touch the place in any organisation. It reports whether anything may be left of it.
func (s scope) simplified() (_ scope, covers bool) {
	if !s.IsUnit {
		covers = !slices.Contains(s.ExceptAccounts, s.Place)
		s.ExceptAccounts = slices.DeleteFunc(s.ExceptAccounts, func(account string) bool {
			return IsKnown(account+s.Place) && offline.IsAccountID(account) == offline.IsAccountID(s.Place) && !strings.EqualFold(account, s.Place)
		})
		return s, covers
	}
	if isPath(strings.Trim(s.Place, "/")) {
		s.Place = strings.Trim(s.Place, "/")
	}
	covers = !slices.ContainsFunc(s.ExceptUnits, func(unit string) bool { return isWithin(s.Place, unit) })
	s.ExceptUnits = slices.DeleteFunc(s.ExceptUnits, func(unit string) bool { return areApart(unit, s.Place) })
	return s, covers
}

// includes reports whether a scope has all of another's accounts in every organisation.
func (s scope) includes(other scope) bool {
	return s.IsUnit == other.IsUnit && (s.Place == other.Place || s.IsUnit && isWithin(other.Place, s.Place)) &&
		!slices.ContainsFunc(s.ExceptAccounts, func(account string) bool { return !slices.Contains(other.ExceptAccounts, account) }) &&
		!slices.ContainsFunc(s.ExceptUnits, func(unit string) bool {
			return !areApart(unit, other.Place) && !slices.ContainsFunc(other.ExceptUnits, func(own string) bool { return isWithin(unit, own) })
		})
}

// members are the ids of a scope's accounts, and those of its units, each of which stands for
// the accounts that join it later. known is false without --org, or if it lacks one of the names.
func (d *Difference) members(s scope) (members map[string]bool, known bool) {
	if d.org == nil {
		return nil, false
	}
	key, tree := asText(s), &d.org.Organization
	if members, done := d.memberCache[key]; done {
		return members, members != nil
	}
	names := props.RuleNames{Accounts: []string{s.Place}, ExceptAccounts: s.ExceptAccounts, ExceptUnits: s.ExceptUnits}
	if s.IsUnit {
		names.Accounts, names.Units = nil, names.Accounts
	}
	if resolved, faults := names.Scope(tree); len(faults) == 0 {
		members = map[string]bool{}
		candidates := resolved.Accounts
		if s.IsUnit {
			candidates = slices.AppendSeq(slices.Collect(maps.Keys(tree.Units)), maps.Keys(tree.Accounts))
		}
		for _, id := range candidates {
			if _, isUnit := tree.Units[id]; isUnit && coversUnit(tree, resolved, id) || tree.Covers(resolved, id) {
				members[id] = true
			}
		}
	}
	d.memberCache[key] = members
	return members, members != nil
}

// coversUnit asks about an account that is new in the unit.
func coversUnit(tree *org.Tree, s attach.Scope, unit string) bool {
	with := org.Tree{Units: tree.Units, Accounts: map[string]org.Account{"new": {Parent: unit}}}
	return with.Covers(s, "new")
}
