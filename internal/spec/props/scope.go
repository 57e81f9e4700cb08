package props

import (
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
)

// Scope finds the rule's accounts and units in the tree. Each must match exactly one.
func (n *RuleNames) Scope(tree *org.Tree) (scope attach.Scope, faults []*Error) {
	resolve := func(property, noun, fix string, texts []string, find func(string) []string) (ids []string) {
		for _, text := range texts {
			switch found := find(text); {
			case len(found) == 0:
				faults = append(faults, refuse(property, fix, "holds %s, but the organisation has no such %s", Quote(text), noun))
			case len(found) > 1:
				faults = append(faults, refuse(property, "Give the id", "holds %s, which is the name of %s and of %s", Quote(text), found[0], found[1]))
			case property == Accounts && tree.Accounts[found[0]].Inactive:
				faults = append(faults, refuse(property, "Take it off the list", "holds %s, but that account is closed or not yet active", Quote(text)))
			default:
				ids = append(ids, found[0])
			}
		}
		slices.Sort(ids)
		return slices.Compact(ids)
	}
	const (
		accountFix = "Give an account's name, or its id in quotes. Give several as a list, not joined by commas"
		unitFix    = "Give a unit's id, Root, or its whole path, such as Root/Prod/Eu"
	)
	return attach.Scope{
		Accounts:       resolve(Accounts, "account", accountFix, n.Accounts, tree.FindAccounts),
		Units:          resolve(OrganizationalUnits, "unit", unitFix, n.Units, tree.FindUnits),
		ExceptAccounts: resolve(ExceptAccounts, "account", accountFix, n.ExceptAccounts, tree.FindAccounts),
		ExceptUnits:    resolve(ExceptOrganizationalUnits, "unit", unitFix, n.ExceptUnits, tree.FindUnits),
	}, faults
}

// Where describes the rule's accounts in a few words, such as "Root/Prod except pci-vault".
func (n *RuleNames) Where() string {
	few := func(texts []string) string {
		const most = 5
		if len(texts) > most {
			texts = append(texts[:most:most], "others")
		}
		return strings.Join(texts, ", ")
	}
	where := few(slices.Concat(n.Units, n.Accounts))
	if except := slices.Concat(n.ExceptUnits, n.ExceptAccounts); len(except) > 0 {
		where += " except " + few(except)
	}
	return where
}
