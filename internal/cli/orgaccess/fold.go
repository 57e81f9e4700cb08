package orgaccess

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
)

// Line says that every one of its principals has every one of its sets in every one
// of its accounts. Each assignment of a report is in exactly one line.
type Line struct {
	Principals []attach.Assignee
	// Sets are names, and Accounts ids.
	Sets, Accounts []string
	// Places stand for exactly the Accounts.
	Places []Place
	State  State
	// Claims are the resources that claim any of the line's assignments.
	Claims []attach.Owner
}

// Place is an account, or a unit without some of the accounts and units below it. As in
// a rule, a unit stands only for active accounts, and never for the management account.
type Place struct {
	ID     string
	Except []string
}

// Lines folds the assignments into few lines, in the order of the assignments. With byUnit,
// a unit stands in for its accounts wherever that takes fewer names.
func (r *Report) Lines(byUnit bool) []Line {
	lines := make([]Line, len(r.Assignments))
	for i, a := range r.Assignments {
		lines[i] = Line{Principals: []attach.Assignee{a.Principal}, Sets: []string{a.Set}, Accounts: []string{a.Account}, State: a.State, Claims: slices.Clone(a.Claims)}
	}
	lines = merge(lines, func(l Line) []any { return []any{l.Principals, l.Sets, l.State} }, func(into *Line, l Line) {
		into.Accounts, into.Claims = append(into.Accounts, l.Accounts...), sortedOwners(append(into.Claims, l.Claims...))
	})
	lines = merge(lines, func(l Line) []any { return []any{l.Principals, l.Accounts, l.State, l.Claims} }, func(into *Line, l Line) {
		into.Sets = append(into.Sets, l.Sets...)
	})
	lines = merge(lines, func(l Line) []any { return []any{l.Sets, l.Accounts, l.State, l.Claims} }, func(into *Line, l Line) {
		into.Principals = append(into.Principals, l.Principals...)
	})
	units := r.units()
	if !byUnit {
		units = &folder{tree: units.tree}
	}
	for i := range lines {
		lines[i].Places = units.fold(lines[i].Accounts)
	}
	return lines
}

// merge joins each line to the first that is alike.
func merge(lines []Line, alike func(Line) []any, join func(into *Line, l Line)) (merged []Line) {
	first := map[string]int{}
	for _, line := range lines {
		// This format has the fields, where String would give two of one name the same key.
		key := fmt.Sprintf("%#v", alike(line))
		if i, seen := first[key]; seen {
			join(&merged[i], line)
		} else {
			first[key], merged = len(merged), append(merged, line)
		}
	}
	return merged
}

// folder holds the accounts that a unit stands for, and the units that have any. Its keys are ids of either kind.
type folder struct {
	tree     *org.Tree
	children map[string][]string
	size     map[string]int
	// partial are the units with an account that the query left out. Nothing can be said of them as a whole.
	partial map[string]bool
}

func (r *Report) units() *folder {
	f := &folder{tree: &r.Organization, children: map[string][]string{}, size: map[string]int{}, partial: map[string]bool{}}
	asked, _ := r.NarrowedBy.accountsIn(f.tree) // Read has refused a query with an error.
	for id, account := range f.tree.Accounts {
		if account.Inactive || id == f.tree.Management {
			continue
		}
		places := f.tree.Places(id)
		for i, place := range places {
			if f.size[place]++; f.size[place] == 1 && i+1 < len(places) {
				f.children[places[i+1]] = append(f.children[places[i+1]], place)
			}
			f.partial[place] = f.partial[place] || asked != nil && !asked[id]
		}
	}
	return f
}

// fold names a set of accounts with the fewest names. Its work follows the accounts, and not the tree.
func (f *folder) fold(accounts []string) (places []Place) {
	held, below, roots := map[string]int{}, map[string][]string{}, map[string]bool{}
	for _, id := range accounts {
		if f.size[id] == 0 {
			places = append(places, Place{ID: id})
			continue
		}
		path := f.tree.Places(id)
		for i, place := range path {
			if held[place]++; held[place] == 1 && i+1 < len(path) {
				below[path[i+1]] = append(below[path[i+1]], place)
			}
		}
		roots[path[len(path)-1]] = true
	}
	// exceptions counts the largest parts of a unit that hold none of the accounts, and missing names them.
	var exceptions func(id string) int
	exceptions = func(id string) int {
		n := len(f.children[id]) - len(below[id])
		for _, child := range below[id] {
			n += exceptions(child)
		}
		return n
	}
	var missing func(id string) []string
	missing = func(id string) (ids []string) {
		if held[id] == 0 {
			return []string{id}
		}
		for _, child := range f.children[id] {
			ids = append(ids, missing(child)...)
		}
		return ids
	}
	// A tie goes to the parts, which say more: the one account of a unit keeps its name.
	var cover func(id string) ([]Place, int)
	cover = func(id string) (parts []Place, names int) {
		for _, child := range below[id] {
			more, cost := cover(child)
			parts, names = append(parts, more...), names+cost
		}
		if whole := 1 + exceptions(id); names == 0 || whole < names && !f.partial[id] {
			return []Place{{id, slices.SortedFunc(slices.Values(missing(id)), f.byName)}}, whole
		}
		return parts, names
	}
	for root := range maps.Keys(roots) {
		parts, _ := cover(root)
		places = append(places, parts...)
	}
	slices.SortFunc(places, func(a, b Place) int { return f.byName(a.ID, b.ID) })
	return places
}

// byName puts units before accounts.
func (f *folder) byName(a, b string) int {
	name := func(id string) string {
		if _, isUnit := f.tree.Units[id]; isUnit {
			return "0" + f.tree.Path(id)
		}
		return "1" + strings.ToLower(f.tree.Accounts[id].Name)
	}
	return cmp.Or(cmp.Compare(name(a), name(b)), cmp.Compare(a, b))
}
