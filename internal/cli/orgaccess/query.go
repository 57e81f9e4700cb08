package orgaccess

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Query narrows a report. An assignment must be in one of the accounts or units, be for one of the
// groups or users, be of one of the sets, and its set must have one of the policies. Empty lists allow all.
type Query struct {
	Accounts []string `json:"accounts,omitempty"`
	Units    []string `json:"units,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	// Users also stand for the groups that they are in.
	Users          []string `json:"users,omitempty"`
	PermissionSets []string `json:"permissionSets,omitempty"`
	Policies       []string `json:"policies,omitempty"`
	// Members also reads who is in each group that has an assignment.
	Members bool `json:"-"`
}

func (q Query) byPlace() bool     { return len(q.Accounts)+len(q.Units) > 0 }
func (q Query) byPrincipal() bool { return len(q.Groups)+len(q.Users) > 0 }
func (q Query) bySet() bool       { return len(q.PermissionSets)+len(q.Policies) > 0 }

// Narrows reports whether the query leaves anything out.
func (q Query) Narrows() bool { return q.byPlace() || q.byPrincipal() || q.bySet() }

// IsZero keeps a query that narrows nothing out of the JSON.
func (q Query) IsZero() bool { return !q.Narrows() }

// accountsIn finds the accounts that the query asks about, in any state. It is nil if the query asks about all.
func (q Query) accountsIn(tree *org.Tree) (map[string]bool, error) {
	if !q.byPlace() {
		return nil, nil
	}
	places := map[string]bool{}
	for _, kind := range []struct {
		noun, advice string
		given        []string
		find         func(string) []string
	}{
		{"account", "give its name, or all 12 digits of its id", q.Accounts, tree.FindAccounts},
		{"unit", "give its id, or its path, such as Root/Prod", q.Units, tree.FindUnits},
	} {
		for _, text := range kind.given {
			switch ids := kind.find(text); len(ids) {
			case 0:
				return nil, fmt.Errorf("the organisation has no %s %s; %s", kind.noun, props.Quote(text), kind.advice)
			case 1:
				places[ids[0]] = true
			default:
				return nil, fmt.Errorf("more than one %s is called %s; give one of the ids %s", kind.noun, props.Quote(text), strings.Join(ids, ", "))
			}
		}
	}
	accounts := map[string]bool{}
	for id := range tree.Accounts {
		if slices.ContainsFunc(tree.Places(id), func(place string) bool { return places[place] }) {
			accounts[id] = true
		}
	}
	return accounts, nil
}

// AccountsAsked are the sorted ids of the organisation's accounts that the report is about.
func (r *Report) AccountsAsked() []string {
	asked, _ := r.NarrowedBy.accountsIn(&r.Organization) // Read has refused a query with an error.
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Organization.Accounts)), func(id string) bool { return asked != nil && !asked[id] })
}
