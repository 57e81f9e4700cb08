package props

import (
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// RuleNames is what a resource of AssignmentType lists, as it was written: names and ids,
// which only AWS can check. Sets that were given by ARN are in the declaration's Targets.
type RuleNames struct {
	Sets                        []string
	Groups, Users               []string
	Accounts, Units             []string
	ExceptAccounts, ExceptUnits []string
}

var (
	// numeral also matches what YAML makes of an account's id that has no quotes, such as 1.2345678912E10.
	numeral    = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?([eE]\+?[0-9]+)?$`)
	accountID  = regexp.MustCompile(`^[0-9]{12}$`)
	assigneeID = regexp.MustCompile(`^([0-9a-f]{10}-)?[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$`)
)

// IsAssigneeID reports whether an entry of Groups or Users is an id, and not a name.
func IsAssigneeID(text string) bool { return assigneeID.MatchString(text) }

func (p *parser) readRule() {
	rule := &RuleNames{}
	p.Rule = rule
	if text, ok := p.one(InstanceArn); ok {
		p.readInstance(InstanceArn, text)
	}
	if len(p.values(PermissionSets)) == 0 {
		p.report(refuse(PermissionSets, "Give the name or ARN of at least one", "is missing or blank"))
	}
	for _, text := range p.texts(PermissionSets) {
		if name, target := p.permissionSet(PermissionSets, text); name != "" && p.first("set "+name) {
			rule.Sets = append(rule.Sets, name)
		} else if target.Name != "" && p.first(target.Key()) {
			p.Targets = append(p.Targets, target)
		}
	}
	p.requireList([]string{Groups, Users})
	p.requireList([]string{Accounts, OrganizationalUnits})
	rule.Groups, rule.Users = p.names(Groups), p.names(Users)
	rule.Accounts, rule.ExceptAccounts = p.accounts(Accounts), p.accounts(ExceptAccounts)
	rule.Units, rule.ExceptUnits = p.names(OrganizationalUnits), p.names(ExceptOrganizationalUnits)

	assignees := slices.Concat(rule.Groups, rule.Users)
	p.limit(PermissionSets, "permission sets", len(rule.Sets)+len(p.Targets), MaxRuleSets)
	p.limit(Groups, "groups and users", len(assignees), MaxRuleAssignees)
	p.limit(Groups, "bytes of names", len(strings.Join(assignees, "")), MaxRuleNameBytes)
	p.limit(Accounts, "accounts and units", len(rule.Accounts)+len(rule.ExceptAccounts)+len(rule.Units)+len(rule.ExceptUnits), MaxRulePlaces)
	if len(rule.ExceptAccounts)+len(rule.ExceptUnits) == 0 {
		// With exceptions, or for units, only the organisation tells the count.
		p.limit(Accounts, "assignments", (len(rule.Sets)+len(p.Targets))*len(assignees)*len(rule.Accounts), MaxAssignments)
	}
}

func (p *parser) limit(property, what string, count, most int) {
	if count > most {
		p.report(refuse(property, "Split it into several resources", "brings this resource to %d %s, and the limit is %d", count, what, most))
	}
}

func (p *parser) names(property string) []string {
	return slices.DeleteFunc(p.texts(property), func(text string) bool {
		if len(text) > maxAssigneeName {
			p.report(refuse(property, "Check the name, or give the id", "holds %s, which is longer than any name", Quote(text)))
		}
		return !p.first(property + " " + text)
	})
}

func (p *parser) accounts(property string) []string {
	accounts := p.names(property)
	for _, text := range accounts {
		// To pad it would be a guess: YAML may have read it as octal.
		if numeral.MatchString(text) && !accountID.MatchString(text) {
			p.report(refuse(property, "Put the id in quotes, with its leading zeros", "holds %s, but an account's id has 12 digits", Quote(text)))
		}
	}
	return accounts
}

// readAssigneePattern reads an entry of a rule's Except.
func readAssigneePattern(text string) ([]string, *Error) {
	kind, name, _ := strings.Cut(text, "/")
	if kind = strings.ToLower(kind); name == "" || kind != string(attach.User) && kind != string(attach.Group) {
		return nil, refuse(Except, "Write group/NAME or user/NAME, with * as the only wildcard", "holds %s, which can match no group or user", Quote(text))
	}
	return []string{kind + "/" + name}, nil
}
