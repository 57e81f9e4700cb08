// Package sampleorg makes up a company's organisation for tests: 35 permission sets, and 63
// overlapping rules that give them to its groups. In 120 accounts they come to about 2,400 assignments.
package sampleorg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// Rule has the properties of a Custom::PermissionSetAssignment, by name.
type Rule struct {
	PermissionSets, Groups []string
	OrganizationalUnits    []string `json:",omitempty"`
	Accounts               []string `json:",omitempty"`
	ExceptAccounts         []string `json:",omitempty"`
}

// Company is what Build made.
type Company struct {
	Rules []Rule
	// Accounts, Groups and Sets give ids and ARNs by name.
	Accounts, Groups, Sets map[string]string

	cloud *awssim.Cloud
}

var (
	teams = strings.Fields("payments search mobile ledger identity shipping catalog ads data growth risk platform")
	// Each team has an account in each of these, in turn.
	units = strings.Fields("Root/Prod/Eu Root/Prod/Us Root/Staging Root/Dev Root/Dev Root/Prod/Eu Root/Prod/Us Root/Staging Root/Dev Root/Sandbox")
	// policies are those of the sets whose names say what they have. The others have ViewOnlyAccess.
	policies = map[string]string{
		"Admin": "AdministratorAccess", "ReadOnly": "ReadOnlyAccess", "SecurityAudit": "SecurityAudit", "Billing": "job-function/Billing",
		"Support": "AWSSupportAccess", "Network": "job-function/NetworkAdministrator", "Developer": "PowerUserAccess", "OnCall": "PowerUserAccess",
	}
	people = strings.Fields("ana bo chen dara eli femi gus hana ivo jun kofi lena mei noor omar pia quin ravi sol tess")
)

// Build adds that many accounts to the Cloud's own, with the sets, groups and users. It assigns nothing.
func Build(cloud *awssim.Cloud, accounts int) (*Company, error) {
	c := &Company{Accounts: map[string]string{}, Groups: map[string]string{}, Sets: map[string]string{}, cloud: cloud}
	ofTeam := map[string][]string{}
	for i := range accounts {
		team, unit := teams[i%len(teams)], units[i/len(teams)%len(units)]
		stage := strings.ToLower(strings.Split(unit, "/")[1])
		name := fmt.Sprintf("%s-%s-%d", team, stage, len(ofTeam[team+stage])+1)
		c.Accounts[name], ofTeam[team+stage] = cloud.Org.AddAccount(name, unit), append(ofTeam[team+stage], name)
	}
	for line := range strings.Lines(sharedRules) {
		cells := strings.Split(line, "|")
		c.Rules = append(c.Rules, Rule{PermissionSets: strings.Fields(cells[0]), Groups: strings.Fields(cells[1]), OrganizationalUnits: strings.Fields(cells[2]), ExceptAccounts: strings.Fields(cells[3])})
	}
	for _, team := range teams {
		devs, leads := team+"-devs", team+"-leads"
		c.Rules = append(c.Rules,
			Rule{PermissionSets: []string{"Developer", "Deployer"}, Groups: []string{devs, leads}, Accounts: slices.Concat(ofTeam[team+"dev"], ofTeam[team+"staging"])},
			Rule{PermissionSets: []string{"ReadOnly", "Logs"}, Groups: []string{devs}, Accounts: ofTeam[team+"prod"]},
			Rule{PermissionSets: []string{"Owner-" + team}, Groups: []string{leads}, Accounts: slices.Concat(ofTeam[team+"dev"], ofTeam[team+"prod"])})
	}
	var err error
	for _, rule := range c.Rules {
		for _, name := range rule.Groups {
			c.addGroup(name)
		}
		for _, name := range rule.PermissionSets {
			err = errors.Join(err, c.addSet(name))
		}
	}
	return c, err
}

// sharedRules has sets, groups, units and excepted accounts.
const sharedRules = `Admin | cloud-admins | Root |
ReadOnly | auditors compliance | Root |
SecurityAudit | security | Root |
Billing | finance | Root |
Support | helpdesk okta-sre | Root |
Network | network | Root |
Incident | security okta-sre | Root/Prod |
ViewOnly | engineers | Root/Dev Root/Staging Root/Sandbox |
OnCall ReadOnly | okta-sre | Root/Prod | payments-prod-1
OnCall | okta-sre | Root/Staging |
ReadOnly | auditors | Root/Prod |
Logs | okta-sre | Root/Prod Root/Staging |
Database | dba | Root/Prod | payments-prod-1 ledger-prod-1
Database | dba | Root/Staging |
Backup | storage | Root/Prod |
Privacy | legal | Root/Prod/Eu |
Compliance | legal auditors | Root/Prod/Us |
Analyst | analysts | Root/Prod/Us |
Tester | qa qa-vendor | Root/Staging Root/Dev |
Release | release | Root/Prod Root/Staging |
Sandbox | engineers | Root/Sandbox |
SecurityAudit | red-team | Root/Staging |
Cost | finance | Root/Prod Root/Dev |
Keys | security | Root/Prod |
Containers | platform-devs | Root/Dev Root/Staging |
Admin | platform-leads | Root/Sandbox |
Developer | contractors | Root/Sandbox |
`

func (c *Company) addGroup(name string) {
	if c.Groups[name] != "" {
		return
	}
	var members []string
	for i := range 2 + len(c.Groups)%5 {
		n := len(c.Groups)*3 + i
		user := fmt.Sprintf("%s.%c@example.com", people[n%len(people)], 'a'+n/len(people))
		id := c.cloud.Directory.ID(awssim.User, user)
		if id == "" {
			id = c.cloud.Directory.AddUser(user)
		}
		members = append(members, id)
	}
	c.Groups[name] = c.cloud.Directory.AddGroup(name, members...)
}

func (c *Company) addSet(name string) (err error) {
	if c.Sets[name] != "" {
		return nil
	}
	if c.Sets[name], err = c.cloud.SSO.CreatePermissionSet(name); err != nil {
		return err
	}
	return c.cloud.SSO.Attach("person", name, "arn:"+c.cloud.Partition+":iam::aws:policy/"+cmp.Or(policies[name], "job-function/ViewOnlyAccess"))
}

// AssignByHand makes every assignment of the rules, so that no resource claims it.
func (c *Company) AssignByHand() (err error) {
	for _, a := range c.Assignments() {
		err = cmp.Or(err, c.cloud.SSO.AddAssignment("person", a))
	}
	return err
}

// Assignments is what the rules come to, each once.
func (c *Company) Assignments() (all []awssim.Assignment) {
	seen := map[awssim.Assignment]bool{}
	for _, rule := range c.Rules {
		var accounts []string
		for _, name := range rule.Accounts {
			accounts = append(accounts, c.Accounts[name])
		}
		for _, unit := range rule.OrganizationalUnits {
			for _, account := range c.cloud.Org.Accounts(unit) {
				if c.Accounts[account.Name] != "" && !slices.Contains(rule.ExceptAccounts, account.Name) {
					accounts = append(accounts, account.ID)
				}
			}
		}
		for _, set := range rule.PermissionSets {
			for _, group := range rule.Groups {
				for _, account := range accounts {
					if a := (awssim.Assignment{Set: c.Sets[set], Account: account, Kind: awssim.Group, Principal: c.Groups[group]}); !seen[a] {
						seen[a], all = true, append(all, a)
					}
				}
			}
		}
	}
	return all
}
