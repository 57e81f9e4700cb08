package simulate

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// assignmentChange is an entry of the timeline.
type assignmentChange struct {
	// Change is assign or unassign.
	Change    string   `json:"change"`
	Target    string   `json:"target"`
	Principal string   `json:"principal"`
	Accounts  []string `json:"accounts"`
	By        string   `json:"by"`
}

// assignmentQueue holds the assignments that have come or gone since the last stack event. It has a lock of
// its own: the simulator ends an operation during any call, also one that is made under the account's lock.
type assignmentQueue struct {
	mu      sync.Mutex
	changes []awssim.AssignmentChange
}

func (q *assignmentQueue) add(change awssim.AssignmentChange) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if change.Caller != sandbox.HandCaller { // Those of --org were there before.
		q.changes = append(q.changes, change)
	}
}

func (q *assignmentQueue) take() (changes []awssim.AssignmentChange) {
	q.mu.Lock()
	defer q.mu.Unlock()
	changes, q.changes = q.changes, nil
	return changes
}

// tellAssignments gives one line to all the accounts of a set and a principal. It is called under the account's lock.
func (n *narration) tellAssignments() {
	type line struct{ change, target, principal, by string }
	var order []line
	accounts := map[line][]string{}
	for _, seen := range n.assignments.take() {
		set := attach.Target{Kind: attach.PermissionSet, Name: seen.Set}
		l := line{"unassign", "permission-set/" + cmp.Or(n.SetNames[seen.Set], seen.Set), n.Assignee(seen.Assignment), changedBy(seen.Caller)}
		if seen.Added {
			l.change = "assign"
		}
		if accounts[l] == nil {
			order = append(order, l)
			n.Touch(set)
		}
		accounts[l] = append(accounts[l], seen.Account)
	}
	for _, l := range order {
		n.current.Timeline = append(n.current.Timeline, assignmentChange{l.change, l.target, l.principal, offline.SortedSet(accounts[l]), l.by})
		if l.change == "assign" {
			n.out.Line(offline.Green, "  + assign %s to %s in %s, by %s", l.target, l.principal, n.Accounts(accounts[l]), l.by)
		} else {
			n.out.Line(offline.Yellow, "  - unassign %s from %s in %s, by %s", l.target, l.principal, n.Accounts(accounts[l]), l.by)
		}
	}
}

// assigned says who has a permission set now, and where.
func (n *narration) assigned(set attach.Target) (holders []string) {
	accounts := map[string][]string{}
	for _, a := range n.Cloud.SSO.Assignments(set.Name) {
		accounts[n.Assignee(a)] = append(accounts[n.Assignee(a)], a.Account)
	}
	for _, principal := range slices.Sorted(maps.Keys(accounts)) {
		holders = append(holders, principal+" in "+n.Accounts(accounts[principal]))
	}
	return holders
}
