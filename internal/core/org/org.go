// Package org is an organisation's tree of units and accounts, as it was read at one time.
package org

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// RootName begins every unit's path.
const RootName = "Root"

// maxDepth is more than AWS's five levels of units. It ends the walk up a tree that has a loop.
const maxDepth = 16

// Tree is an organisation.
type Tree struct {
	// Read is when the reading began. The tree shows every change from before then.
	Read time.Time `json:"read"`
	// Management is the id of the management account.
	Management string `json:"management"`
	// Units, the root among them, and Accounts are by id.
	Units    map[string]Unit    `json:"units"`
	Accounts map[string]Account `json:"accounts"`
}

// Unit is an organisational unit, or the root if it has no parent.
type Unit struct {
	Name   string `json:"name"`
	Parent string `json:"parent,omitempty"`
}

// Account is an account of the organisation.
type Account struct {
	Name   string `json:"name"`
	Parent string `json:"parent"`
	// Inactive is an account that is closed, suspended, or not yet ready.
	Inactive bool `json:"inactive,omitempty"`
}

// Places are the account's id and those of the units above it, nearest first.
func (t *Tree) Places(account string) []string {
	return append([]string{account}, t.upFrom(t.Accounts[account].Parent)...)
}

func (t *Tree) upFrom(unit string) (units []string) {
	for ; unit != "" && len(units) < maxDepth; unit = t.Units[unit].Parent {
		units = append(units, unit)
	}
	return units
}

// Path spells a unit as "Root/Prod/Eu".
func (t *Tree) Path(unit string) string {
	var names []string
	for _, id := range slices.Backward(t.upFrom(unit)) {
		names = append(names, t.Units[id].Name)
	}
	return strings.Join(names, "/")
}

// Covers reports whether the scope has the account. An account that is not active is
// in no scope, and the management account only in one that names it.
func (t *Tree) Covers(scope attach.Scope, id string) bool {
	account, known := t.Accounts[id]
	units := t.upFrom(account.Parent)
	under := func(sorted []string) bool {
		return slices.ContainsFunc(units, func(unit string) bool { return has(sorted, unit) })
	}
	included := has(scope.Accounts, id) || id != t.Management && under(scope.Units)
	return known && !account.Inactive && included && !has(scope.ExceptAccounts, id) && !under(scope.ExceptUnits)
}

func has(sorted []string, id string) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// Covered is the sorted ids of the accounts that the scope has.
func (t *Tree) Covered(scope attach.Scope) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.Accounts)), func(id string) bool { return !t.Covers(scope, id) })
}

// FindAccounts is the ids of the accounts that have the text as their id or their name.
func (t *Tree) FindAccounts(text string) []string {
	return find(t.Accounts, text, func(id string) string { return t.Accounts[id].Name })
}

// FindUnits is the ids of the units that have the text as their id or their path.
func (t *Tree) FindUnits(text string) []string {
	return find(t.Units, strings.Trim(text, "/"), t.Path)
}

// find lets letter case count only where it tells two names apart.
func find[T any](byID map[string]T, text string, nameOf func(id string) string) []string {
	if _, isID := byID[text]; isID {
		return []string{text}
	}
	var exact, otherCase []string
	for id := range byID {
		if name := nameOf(id); name == text {
			exact = append(exact, id)
		} else if strings.EqualFold(name, text) {
			otherCase = append(otherCase, id)
		}
	}
	if exact == nil {
		exact = otherCase
	}
	slices.Sort(exact)
	return exact
}
