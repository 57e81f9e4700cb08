package attach

import (
	"cmp"
	"slices"
	"strings"
)

// Rule is what a resource with the purpose Assignments declares: each of its
// targets, for every assignee, in every account of the scope. Names are resolved
// at a deploy, and from then on only the ids decide.
type Rule struct {
	// Store is the id of the instance's identity store.
	Store string `json:"store"`
	// SetNames are the names of the spec's targets, by their ARNs.
	SetNames  map[string]string `json:"sets"`
	Assignees []Assignee        `json:"assignees,omitempty"`
	Scope
	// Where describes the scope for people, as the template wrote it.
	Where string `json:"where"`
}

// Scope is the accounts that a rule covers. It holds sorted ids. A unit includes all below it.
type Scope struct {
	Accounts       []string `json:"accounts,omitempty"`
	Units          []string `json:"units,omitempty"`
	ExceptAccounts []string `json:"exceptAccounts,omitempty"`
	ExceptUnits    []string `json:"exceptUnits,omitempty"`
}

// Follows reports whether moving an account can change what the scope covers.
func (s Scope) Follows() bool { return len(s.Units)+len(s.ExceptUnits) > 0 }

func (r *Rule) same(other *Rule) bool {
	if r == nil || other == nil {
		return r == other
	}
	return slices.Equal(sortedKeys(r.Assignees), sortedKeys(other.Assignees)) &&
		slices.Equal(r.Accounts, other.Accounts) && slices.Equal(r.Units, other.Units) &&
		slices.Equal(r.ExceptAccounts, other.ExceptAccounts) && slices.Equal(r.ExceptUnits, other.ExceptUnits)
}

// Assignee is an Identity Center user or group, which AWS calls an assignment's principal.
type Assignee struct {
	// Kind is User or Group.
	Kind Kind   `json:"kind"`
	ID   string `json:"id"`
	// Name is "" if it was not looked up, or if the assignee no longer exists.
	Name string `json:"name,omitempty"`
}

// Key is equal for two assignees exactly when they are the same one.
func (a Assignee) Key() string { return string(a.Kind) + "/" + strings.ToLower(a.ID) }

// Is reports whether both are the same user or group.
func (a Assignee) Is(other Assignee) bool {
	return a.Kind == other.Kind && strings.EqualFold(a.ID, other.ID)
}

// In reports whether the assignee is among the others.
func (a Assignee) In(others []Assignee) bool { return slices.ContainsFunc(others, a.Is) }

// Label is the assignee's name, or its id if it has none.
func (a Assignee) Label() string { return cmp.Or(a.Name, a.ID) }

// String spells the assignee as "group/NAME".
func (a Assignee) String() string { return string(a.Kind) + "/" + a.Label() }

// MatchAssignee reports whether any pattern, such as "user/break-glass*", matches
// the assignee's name, or is its id. A wildcard is never tried on the id, which any first letters may begin.
func (ps Patterns) MatchAssignee(a Assignee) bool {
	return slices.ContainsFunc(ps, func(pattern string) bool {
		return matchName(pattern, string(a.Kind)+"/"+a.Name) || strings.EqualFold(pattern, a.Key())
	})
}

// matchName ignores letter case throughout, since these names may hold slashes.
func matchName(pattern, name string) bool {
	return glob(strings.ToLower(pattern), strings.ToLower(name))
}
