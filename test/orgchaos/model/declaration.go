package model

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// Kind is what a resource gives.
type Kind int

// The kinds.
const (
	Assignment Kind = iota
	Policy
	Boundary
)

// Grant is one assignment, attached policy or boundary.
type Grant struct {
	Kind Kind
	// Target is a permission set's ARN or a role's name. Only an assignment has an Account.
	Target, Account string
	// Item is the id of a user or group, or a policy's ARN.
	Item string
}

// Declaration is what a resource means, however its properties spell it.
type Declaration struct {
	Kind    Kind
	Targets []string
	// Items are names such as group/sre, or policies' ARNs.
	Items []string
	// These hold ids.
	Accounts, Units, ExceptAccounts, ExceptUnits []string

	// IfAlreadyAttached is Keep, Adopt or Fail. Empty is Keep.
	IfAlreadyAttached string
	Exclusive         bool
	// Except holds the names that Exclusive spares. MaxRemovals counts only if it is not nil.
	Except      []string
	MaxRemovals *int
	AutoRepair  bool
	Trigger     int
	// Mistake, if set, is a name in the properties that matches nothing.
	Mistake string
}

func (d Declaration) follows() bool { return len(d.Units)+len(d.ExceptUnits) > 0 }

// covers reports whether the rule has an account that is so placed.
func (d Declaration) covers(p place) bool {
	among := func(ids ...[]string) bool {
		return slices.ContainsFunc(slices.Concat(ids...), func(id string) bool { return slices.Contains(p.within, id) })
	}
	return p.active && among(d.Accounts, d.Units) && !among(d.ExceptAccounts, d.ExceptUnits)
}

// Allowed reports whether AllowedAssignments covers a principal, such as group/sre, for
// a set in an account. within is the account's id and those of the units above it.
type Allowed func(set, principal string, within []string) bool

func grantOf(a awssim.Assignment) Grant { return Grant{Assignment, a.Set, a.Account, a.Principal} }

// Spell names a grant for a story.
func (m *Model) Spell(g Grant) string {
	if g.Kind != Assignment {
		return fmt.Sprintf("%s %s on %s", map[Kind]string{Policy: "policy", Boundary: "boundary"}[g.Kind], g.Item, g.Target)
	}
	return fmt.Sprintf("%s for %s(%.4s) in %s", g.Target, m.principals[g.Item].name, g.Item, g.Account)
}
