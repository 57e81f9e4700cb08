package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// RootID is the id of the organisation's root, whose path is "Root".
const RootID = "r-a1b2"

const organizationID = "o-a1b2c3d4e5"

// AccountState is an account's State in Organizations.
type AccountState string

// The states of an account.
const (
	Active            AccountState = "ACTIVE"
	PendingActivation AccountState = "PENDING_ACTIVATION"
	PendingClosure    AccountState = "PENDING_CLOSURE"
	Suspended         AccountState = "SUSPENDED"
	Closed            AccountState = "CLOSED"
)

// OrgAccount is an account's place in the organisation.
type OrgAccount struct {
	ID, Name string
	Unit     string // its parent's id; Add also takes a path
	State    AccountState
}

// OrgUnit is an organisational unit.
type OrgUnit struct{ ID, Name, Parent string }

// Org is the organisation. Its methods act on the true state, without faults, and
// take a unit's id or a path such as Root/Prod/Eu. The Cloud's own account and
// the management account start under the root.
type Org struct {
	c            *Cloud
	accounts     map[string]*orgAccount // those that have left too
	units        map[string]OrgUnit
	deletedUnits map[string]string // their names, by id
	members      staleList
	// Both are by parent.
	accountsIn, unitsIn staleLists
	made                uint64
}

type orgAccount struct {
	place history[*OrgAccount] // nil once it has left
	// What Identity Center meets there: see MemberAccount.
	policies  []string
	roleQuota int
}

func newOrg(c *Cloud) *Org {
	return &Org{c: c, accounts: map[string]*orgAccount{}, units: map[string]OrgUnit{RootID: {ID: RootID, Name: "Root"}},
		deletedUnits: map[string]string{}, accountsIn: staleLists{}, unitsIn: staleLists{}}
}

// lock also ends the operations that are due, which must not see the change to come.
func (o *Org) lock() { o.c.SSO.lock() }

// nextID does not depend on the seed, so that expected output can hold ids.
func (o *Org) nextID() uint64 {
	o.made++
	return mix(o.made)
}

// ensure adds an account that was never seen, as if it had always been under the root.
func (o *Org) ensure(id string) *orgAccount {
	if o.accounts[id] == nil {
		o.accounts[id] = &orgAccount{place: history[*OrgAccount]{{value: &OrgAccount{ID: id, Name: "account-" + id, Unit: RootID, State: Active}}}}
		o.members.put(id, true, time.Time{})
		o.accountsIn.put(RootID, id, true, time.Time{})
	}
	return o.accounts[id]
}

// current is nil for an account that is not in the organisation.
func (o *Org) current(id string) *OrgAccount {
	if account := o.accounts[id]; account != nil {
		return account.place.now()
	}
	return nil
}

func (o *Org) closed(id string) bool {
	account := o.current(id)
	return account != nil && (account.State == Closed || account.State == Suspended)
}

// place stores an account's new place, or nil if it leaves.
func (o *Org) place(id string, account *OrgAccount) {
	now := time.Now()
	if o.accounts[id] == nil {
		o.accounts[id] = &orgAccount{}
	}
	if old := o.current(id); old != nil && (account == nil || account.Unit != old.Unit) {
		o.accountsIn.put(old.Unit, id, false, now)
	}
	if account != nil {
		o.accountsIn.put(account.Unit, id, true, now)
	}
	o.members.put(id, account != nil, now)
	o.accounts[id].place.setAt(now, account)
}

// Unit returns the id of the unit at a path, and makes whatever part of the path is missing.
func (o *Org) Unit(path string) string {
	o.lock()
	defer o.c.unlock()
	return o.unit(path)
}

func (o *Org) unit(path string) string {
	if _, isID := o.units[path]; isID {
		return path
	}
	id := RootID
	for i, name := range strings.Split(path, "/") {
		if name == "" || i == 0 && name == "Root" {
			continue
		}
		children := o.unitsIn[id].now()
		if j := slices.IndexFunc(children, func(child string) bool { return o.units[child].Name == name }); j >= 0 {
			id = children[j]
		} else {
			id = o.addUnit(OrgUnit{Name: name, Parent: id})
		}
	}
	return id
}

// AddUnit adds a unit whose id is already known, or whose name holds a slash, and returns its id.
func (o *Org) AddUnit(unit OrgUnit) string {
	o.lock()
	defer o.c.unlock()
	unit.Parent = o.unit(unit.Parent)
	return o.addUnit(unit)
}

func (o *Org) addUnit(unit OrgUnit) string {
	if unit.ID == "" {
		unit.ID = fmt.Sprintf("ou-a1b2-%08x", o.nextID()>>32)
	}
	o.units[unit.ID] = unit
	o.unitsIn.put(unit.Parent, unit.ID, true, time.Now())
	return unit.ID
}

// RenameUnit gives a unit another name.
func (o *Org) RenameUnit(path, name string) {
	o.lock()
	defer o.c.unlock()
	unit := o.units[o.unit(path)]
	unit.Name = name
	o.units[unit.ID] = unit
}

// DeleteUnit deletes a unit, which must be empty.
func (o *Org) DeleteUnit(path string) error {
	o.lock()
	defer o.c.unlock()
	id := o.unit(path)
	if id == RootID || len(o.accountsIn[id].now())+len(o.unitsIn[id].now()) > 0 {
		return fail("OrganizationalUnitNotEmptyException", "You cannot delete an organizational unit that contains accounts or other organizational units.")
	}
	o.unitsIn.put(o.units[id].Parent, id, false, time.Now())
	o.deletedUnits[id] = o.units[id].Name
	delete(o.units, id)
	return nil
}

// AddAccount makes an active account in a unit, and returns its id. One id in ten begins with 0.
func (o *Org) AddAccount(name, unit string) string { return o.Add(OrgAccount{Name: name, Unit: unit}) }

// Add adds an account, replaces one, or brings one back. Every field has a default. It returns the id.
func (o *Org) Add(account OrgAccount) string {
	o.lock()
	defer o.c.unlock()
	if account.ID == "" {
		account.ID = fmt.Sprintf("%012d", o.nextID()%1e12)
	}
	account.Name, account.Unit, account.State = cmp.Or(account.Name, "account-"+account.ID), o.unit(account.Unit), cmp.Or(account.State, Active)
	o.place(account.ID, &account)
	return account.ID
}

func (o *Org) edit(id string, edit func(*OrgAccount)) error {
	o.lock()
	defer o.c.unlock()
	old := o.current(id)
	if old == nil {
		return errNoAccount
	}
	account := *old
	edit(&account)
	o.place(id, &account)
	return nil
}

// Move moves an account to a unit.
func (o *Org) Move(id, unit string) error {
	return o.edit(id, func(account *OrgAccount) { account.Unit = o.unit(unit) })
}

// SetState sets an account's state. Identity Center cannot reach one that is closed or suspended.
func (o *Org) SetState(id string, state AccountState) error {
	return o.edit(id, func(account *OrgAccount) { account.State = state })
}

// Close closes an account, which stays listed.
func (o *Org) Close(id string) error { return o.SetState(id, Closed) }

// Remove takes an account out of the organisation. Its assignments stay, unless DepartureDropsAssignments is set.
func (o *Org) Remove(id string) error {
	o.lock()
	defer o.c.unlock()
	if o.current(id) == nil {
		return errNoAccount
	}
	o.place(id, nil)
	if o.c.behaviour.DepartureDropsAssignments {
		for _, set := range o.c.SSO.sets {
			o.c.SSO.withdraw("aws", set, id)
		}
	}
	return nil
}

// Account returns an account that is in the organisation.
func (o *Org) Account(id string) (OrgAccount, bool) {
	o.lock()
	defer o.c.unlock()
	if account := o.current(id); account != nil {
		return *account, true
	}
	return OrgAccount{}, false
}

// Accounts returns the accounts in a unit and all below it, in any state, by id.
func (o *Org) Accounts(unit string) (all []OrgAccount) {
	o.lock()
	defer o.c.unlock()
	for units := []string{o.unit(unit)}; len(units) > 0; units = append(units[1:], o.unitsIn[units[0]].now()...) {
		for _, id := range o.accountsIn[units[0]].now() {
			all = append(all, *o.current(id))
		}
	}
	slices.SortFunc(all, func(a, b OrgAccount) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Units returns every unit, the root too, by id.
func (o *Org) Units() []OrgUnit {
	o.lock()
	defer o.c.unlock()
	return slices.SortedFunc(maps.Values(o.units), func(a, b OrgUnit) int { return cmp.Compare(a.ID, b.ID) })
}

var errNoAccount = fail("AccountNotFoundException", "You specified an account that doesn't exist.")
