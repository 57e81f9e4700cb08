package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Assignment gives a user or a group of the identity store a permission set in an account.
type Assignment struct {
	Set       string // its ARN; the methods of SSO also take its name
	Account   string
	Kind      Kind   // User or Group
	Principal string // its id
}

// AssignmentChange is a true change of an assignment.
type AssignmentChange struct {
	Time time.Time
	Assignment
	Added  bool
	Caller string
}

// RoleChange is the creation or deletion of a permission set's role in an account.
type RoleChange struct {
	Time               time.Time
	Set, Account, Role string
	Added              bool
	Caller             string
}

// setRole is a permission set's role in one account.
type setRole struct {
	name    string
	grants  Grants
	version int  // how many changes to the set it has had
	held    bool // by an assignment that no list shows: see SSO.Assign
}

// principalType is a kind as Identity Center spells it.
func principalType(kind Kind) string { return strings.ToUpper(string(kind)) }

// principalEntry is how a set's list for an account holds a principal. Groups sort first.
func principalEntry(kind Kind, id string) string { return string(kind) + " " + id }

func (set *permissionSet) assignment(account, entry string) Assignment {
	kind, id, _ := strings.Cut(entry, " ")
	return Assignment{set.arn, account, Kind(kind), id}
}

func (set *permissionSet) has(a Assignment) bool {
	return set.assigned[a.Account].has(principalEntry(a.Kind, a.Principal))
}

// ObserveAssignments adds a hook that is called as each assignment comes or goes. It may call the Cloud.
func (s *SSO) ObserveAssignments(f func(AssignmentChange)) {
	s.lock()
	defer s.c.unlock()
	s.assignmentObservers = append(s.assignmentObservers, f)
}

// ObserveRoles adds a hook that is called as each set's role comes or goes. It may call the Cloud.
func (s *SSO) ObserveRoles(f func(RoleChange)) {
	s.lock()
	defer s.c.unlock()
	s.roleObservers = append(s.roleObservers, f)
}

// AddAssignment makes an assignment at once, as a person or a native resource would.
// It adds an account that was never seen, and does not look for the principal.
func (s *SSO) AddAssignment(caller string, a Assignment) error {
	return s.with(a.Set, func(set *permissionSet) error {
		s.c.Org.ensure(a.Account)
		if reason := s.create(caller, set, a, time.Now()); reason != "" {
			return fail("ProvisioningFailed", "%s", reason)
		}
		return nil
	})
}

// RemoveAssignment deletes an assignment at once, if it exists, and with the last one the set's role.
func (s *SSO) RemoveAssignment(caller string, a Assignment) error {
	return s.with(a.Set, func(set *permissionSet) error {
		if set.has(a) {
			set.deletions = append(set.deletions, deletion{a.Account, time.Now()})
			s.delete(caller, set, a, time.Now())
		}
		return nil
	})
}

// Assigned reports whether an assignment truly exists.
func (s *SSO) Assigned(a Assignment) (exists bool) {
	_ = s.with(a.Set, func(set *permissionSet) error { exists = set.has(a); return nil }) // A missing set has none.
	return exists
}

// Assignments returns the true assignments of some sets, or of all, by set, account, kind and id.
func (s *SSO) Assignments(sets ...string) (all []Assignment) {
	s.lock()
	defer s.c.unlock()
	for _, set := range slices.SortedFunc(slices.Values(s.sets), func(a, b *permissionSet) int { return cmp.Compare(a.arn, b.arn) }) {
		if len(sets) > 0 && !slices.Contains(sets, set.name) && !slices.Contains(sets, set.arn) {
			continue
		}
		for _, account := range slices.Sorted(maps.Keys(set.assigned)) {
			for _, entry := range set.assigned[account].now() {
				all = append(all, set.assignment(account, entry))
			}
		}
	}
	return all
}

// Role returns the name of a set's role in an account, or "". A role that is made again has another suffix.
func (s *SSO) Role(id, account string) (name string) {
	_ = s.with(id, func(set *permissionSet) error { // A missing set has none.
		if role := set.roles[account]; role != nil {
			name = role.name
		}
		return nil
	})
	return name
}

// create makes an assignment, with the set's role if the account lacks it, or says why it cannot.
func (s *SSO) create(caller string, set *permissionSet, a Assignment, at time.Time) (reason string) {
	if s.c.Org.closed(a.Account) || s.c.Org.current(a.Account) == nil {
		return closedAccount(a.Account, "is taking longer")
	}
	if set.roles[a.Account] == nil || s.c.behaviour.CreateRefreshesRole {
		if reason := s.obstacle(a.Account, set.grants.now()); reason != "" {
			return reason
		}
		s.putRole(caller, set, a.Account, set.grants.now(), len(set.grants), at)
	}
	s.record(caller, set, a, true, at)
	return ""
}

func (s *SSO) delete(caller string, set *permissionSet, a Assignment, at time.Time) {
	s.record(caller, set, a, false, at)
	if set.unneeded(a.Account, 0) {
		s.deleteRole(caller, set, a.Account, at)
	}
}

// unneeded reports whether the set's role in an account would go, once some more assignments have.
func (set *permissionSet) unneeded(account string, going int) bool {
	role := set.roles[account]
	return role != nil && !role.held && len(set.assigned[account].now()) == going
}

// withdraw takes a set out of an account, with all its assignments there.
func (s *SSO) withdraw(caller string, set *permissionSet, account string) {
	for _, entry := range slices.Clone(set.assigned[account].now()) {
		s.record(caller, set, set.assignment(account, entry), false, time.Now())
	}
	if set.roles[account] != nil {
		s.deleteRole(caller, set, account, time.Now())
	}
}

func (s *SSO) record(caller string, set *permissionSet, a Assignment, present bool, at time.Time) {
	if a.Set = set.arn; set.assigned.put(a.Account, principalEntry(a.Kind, a.Principal), present, at) {
		s.byPrincipal.put(principalEntry(a.Kind, a.Principal), a.Account+" "+set.arn, present, at)
		notify(s.c, s.assignmentObservers, AssignmentChange{at, a, present, caller})
	}
}

// roleName is the name that the set's role has in an account, or would get.
func (set *permissionSet) roleName(account string) string {
	return fmt.Sprintf("AWSReservedSSO_%s_%016x", set.name, mix(hash(set.arn, account)+set.rolesDeleted[account]))
}

func (s *SSO) putRole(caller string, set *permissionSet, account string, grants Grants, version int, at time.Time) *setRole {
	role := set.roles[account]
	if role == nil {
		role = &setRole{name: set.roleName(account)}
		set.roles[account] = role
		notify(s.c, s.roleObservers, RoleChange{at, set.arn, account, role.name, true, caller})
	}
	role.grants, role.version = grants, version
	s.list(set, account, at)
	return role
}

func (s *SSO) deleteRole(caller string, set *permissionSet, account string, at time.Time) {
	notify(s.c, s.roleObservers, RoleChange{at, set.arn, account, set.roles[account].name, false, caller})
	delete(set.roles, account)
	set.rolesDeleted[account]++
	set.tornAt = at
	s.list(set, account, at)
}

// list records how the lists of provisioned accounts show an account from now on.
// Any change makes a new version of a set, even one that undoes the last.
func (s *SSO) list(set *permissionSet, account string, at time.Time) {
	role := set.roles[account]
	latest := role != nil && (role.version == len(set.grants) || s.c.behaviour.ChangedBackIsLatest && role.grants.equal(set.grants.now()))
	for status, present := range map[string]bool{"": role != nil, latestProvisioned: latest, latestNotProvisioned: role != nil && !latest} {
		set.accounts.put(status, account, present, at)
		s.setsIn.put(account+status, set.arn, present, at)
	}
}

const latestProvisioned, latestNotProvisioned = "LATEST_PERMISSION_SET_PROVISIONED", "LATEST_PERMISSION_SET_NOT_PROVISIONED"
