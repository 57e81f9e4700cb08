package sandbox

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// someManagementAccount is the management account of a made-up organisation, which no rule should meet by chance.
const someManagementAccount = "000000000001"

func managementAccount(o *offline.Organisation) string {
	if o == nil {
		return someManagementAccount
	}
	return o.Organization.Management
}

// loadOrganisation gives the simulator the tree and the principals of --org, once.
func (s *Account) loadOrganisation() {
	o := s.Install.Org
	if o == nil || s.assumed.organisationLoaded {
		return
	}
	s.assumed.organisationLoaded = true
	tree := &o.Organization
	simulated := func(unit string) string {
		if tree.Units[unit].Parent == "" {
			return awssim.RootID
		}
		return unit
	}
	// In the order of their paths, each unit comes after its parent.
	for _, id := range slices.SortedFunc(maps.Keys(tree.Units), func(a, b string) int { return cmp.Compare(tree.Path(a), tree.Path(b)) }) {
		if unit := tree.Units[id]; unit.Parent != "" {
			s.Cloud.Org.AddUnit(awssim.OrgUnit{ID: id, Name: unit.Name, Parent: simulated(unit.Parent)})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(tree.Accounts)) {
		account := awssim.OrgAccount{ID: id, Name: tree.Accounts[id].Name, Unit: simulated(tree.Accounts[id].Parent)}
		if tree.Accounts[id].Inactive {
			account.State = awssim.Closed
		} else {
			s.assumeAccount(id)
		}
		s.Cloud.Org.Add(account)
	}
	if _, member := tree.Accounts[s.Env.Account]; !member {
		_ = s.Cloud.Org.Remove(s.Env.Account) // It is there from the start.
	}
	for _, p := range o.Principals {
		if !p.Deleted {
			s.Cloud.Directory.Add(awssim.Identity{Kind: simulatedKinds[p.Kind], ID: p.ID, Name: p.Label()})
		}
	}
}

// assumeRule makes whatever a rule names and the simulator lacks. With --org that is only a user, which the file need not list.
func (s *Account) assumeRule(declaration props.Declaration) {
	s.loadOrganisation()
	rule, o := declaration.Rule, s.Install.Org
	assignees := offline.AssigneesOf(rule)
	for _, pattern := range declaration.Except {
		if kind, name, _ := strings.Cut(pattern, "/"); !strings.Contains(name, "*") {
			assignees = append(assignees, attach.Assignee{Kind: attach.Kind(kind), Name: name})
		}
	}
	for _, a := range assignees {
		_, hasID := s.Cloud.Directory.Get(a.Label())
		if !hasID && s.Cloud.Directory.ID(simulatedKinds[a.Kind], a.Name) == "" && (a.Kind == attach.User || !o.IsWhole() || s.holdsStandIn(a.Name)) {
			s.Cloud.Directory.Add(awssim.Identity{Kind: simulatedKinds[a.Kind], ID: a.ID, Name: a.Label()})
			s.Note("%s is assumed to exist", a)
		}
	}
	if o != nil {
		s.assignExisting(offline.TargetsOf(declaration))
		return
	}
	for _, unit := range slices.Concat(rule.Units, rule.ExceptUnits) {
		s.assumeUnit(unit)
	}
	for _, account := range slices.Concat(rule.Accounts, rule.ExceptAccounts) {
		if offline.IsAccountID(account) {
			s.assumeAccount(account)
		} else if s.firstTime("account " + account) {
			s.assumeAccount(s.Cloud.Org.AddAccount(account, awssim.RootID))
			s.Note("the account %s is assumed to exist, directly under Root (give --org)", account)
		}
	}
}

func (s *Account) firstTime(what string) bool {
	key := strings.ToLower(what)
	seen := s.assumed.places[key]
	s.assumed.places[key] = true
	return !seen
}

func (s *Account) assumeUnit(written string) {
	unit := strings.Trim(written, "/")
	switch root, _, _ := strings.Cut(unit, "/"); {
	case !s.firstTime("unit " + unit):
		return
	case strings.HasPrefix(unit, "ou-") || strings.HasPrefix(unit, "r-") && unit != awssim.RootID:
		s.Cloud.Org.AddUnit(awssim.OrgUnit{ID: unit, Name: unit, Parent: awssim.RootID})
	case strings.EqualFold(root, org.RootName):
		unit = org.RootName + unit[len(root):]
	case unit != awssim.RootID:
		return // It is neither a path nor an id, as the function will say.
	}
	s.assumeAccount(s.Cloud.Org.AddAccount(assumedIn+written, unit))
	s.Note("%s is assumed to exist, with one account of its own (give --org)", written)
}

// assignExisting makes the assignments of some sets that --org shows and no resource claims, once for each set.
func (s *Account) assignExisting(sets []attach.Target) {
	for _, target := range sets {
		set := s.Install.Org.Set(target.Name)
		if set == nil || !s.WasAssumed(target) || !s.firstTime(set.ARN) {
			continue
		}
		for _, a := range s.Install.Org.AssignmentsOf(set.ARN) {
			if a.State != orgaccess.Claimed {
				// A closed account refuses it, and then no rule covers that account.
				_ = s.Cloud.SSO.AddAssignment(HandCaller, awssim.Assignment{Set: set.ARN, Account: a.Account, Kind: simulatedKinds[a.Principal.Kind], Principal: a.Principal.ID})
			}
		}
	}
}

// Assignee spells the group or the user of an assignment, by its name if the simulator has one.
func (s *Account) Assignee(a awssim.Assignment) string {
	identity, _ := s.Cloud.Directory.Get(a.Principal)
	return strings.ToLower(string(a.Kind)) + " " + cmp.Or(identity.Name, a.Principal)
}

// Accounts spells one or two accounts by their names, where they have their own, and counts any more.
func (s *Account) Accounts(ids []string) string {
	if len(ids) > 2 {
		return terminal.Count(len(ids), "account")
	}
	var names []string
	for _, id := range offline.SortedSet(ids) {
		if account, _ := s.Cloud.Org.Account(id); strings.HasPrefix(account.Name, assumedIn) {
			names = append(names, account.Name)
		} else if account.Name != "" && !strings.Contains(account.Name, id) {
			names = append(names, "account "+account.Name)
		} else {
			names = append(names, "account "+id)
		}
	}
	return strings.Join(names, " and ")
}

// assumedIn begins the name of the account that stands for those of a unit.
const assumedIn = "the account in "
