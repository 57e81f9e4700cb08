// Package assign makes every decision about account assignments. It has no clock
// and no network.
//
// A resource is a rule, which covers accounts. Whether an assignment should exist
// depends only on the rules that cover its account, so each account of a permission
// set is decided by itself, in a [Visit]. A [Request] says which accounts to visit.
//
// Invariants:
//
//   - A rule is stored before any account names it, and is marked as released last.
//   - An operation's intent is stored before it is asked for, and is cleared only by
//     AWS's word. Both operations can be repeated, so whoever finds an intent asks again.
//   - An assignment that a covering rule names is never deleted.
//   - In one account, every create ends before any delete begins, so the set's role stays.
//
// The JSON of the types in this file is stored, as format 3.
package assign

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// Set is what we know of one permission set's assignments. Only the holder of the set's lock changes it.
type Set struct {
	Target attach.Target
	// Rules are by claim, and Accounts by id.
	Rules    map[string]*Rule
	Accounts map[string]*Account
}

// Rule is one claim's part on one set.
type Rule struct {
	Set   attach.Target `json:"set"`
	Claim string        `json:"claim"`
	Owner attach.Owner  `json:"owner"`
	// Seq orders the owner's requests, so that a late one changes nothing.
	Seq   int64 `json:"seq"`
	Stage Stage `json:"stage"`
	// SetName, Where and Assignees are as in attach.Rule.
	SetName   string            `json:"setName"`
	Where     string            `json:"where"`
	Assignees []attach.Assignee `json:"assignees,omitempty"`
	attach.Options

	// Covered is the Digest of its accounts, or "" while one of them may be unfinished.
	// Observed is the time of the tree that they were last taken from.
	Covered  string    `json:"covered,omitempty"`
	Observed time.Time `json:"observed,omitzero"`
	// Excess is what the request with this Seq is to delete for Exclusive, and
	// Report is what that request has to tell so far.
	Excess []Removal `json:"excess,omitempty"`
	Report Report    `json:"report,omitzero"`
	// Next is the lowest id of an account in which an event's request may have something left to do.
	Next string `json:"next,omitempty"`
}

// Stage is how far a rule's latest request has come.
type Stage string

// The stages. A released rule is kept for a while, to refuse a delayed request for it.
const (
	Applying  Stage = "applying"
	Applied   Stage = "applied"
	Releasing Stage = "releasing"
	Released  Stage = "released"
)

// Account is one set in one account.
type Account struct {
	Set attach.Target `json:"set"`
	ID  string        `json:"id"`
	// Revision is 0 for one that has never been stored.
	Revision    int64         `json:"revision"`
	Covers      []*Cover      `json:"covers,omitempty"`
	Assignments []*Assignment `json:"assignments,omitempty"`
}

// Cover says that a rule covers the account.
type Cover struct {
	Claim string `json:"claim"`
	// Pending is when the rule first asked for the account. It is zero once it has had all its assignments there.
	Pending time.Time `json:"pending,omitzero"`
	// Leaving says that the rule wants nothing here any more, and that its deletes are not all done.
	Leaving bool      `json:"leaving,omitempty"`
	Removed []Removal `json:"removed,omitempty"`
}

// Removal is somebody else's assignment that an exclusive rule deletes. A rollback of the request with that Seq puts it back.
type Removal struct {
	Assignee attach.Assignee `json:"assignee"`
	// Places are as in org.Tree.Places: the account comes first.
	Places []string `json:"places"`
	Seq    int64    `json:"seq"`
}

// Assignment is what we know of one user or group in the account.
type Assignment struct {
	Assignee attach.Assignee `json:"assignee"`
	// Origin decides whether it goes with its last rule, as for a policy.
	Origin ledger.Origin `json:"origin,omitempty"`
	// Intent is an operation that may have been asked for, and whose end we have not seen.
	// Operation is AWS's id for it, and Started its time, if we left it running.
	Intent    Action    `json:"intent,omitempty"`
	Operation string    `json:"operation,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	// Confirmed is when it was last known to exist, and Deleted when we deleted it. At most one is set.
	Confirmed time.Time `json:"confirmed,omitzero"`
	Deleted   time.Time `json:"deleted,omitzero"`
	// AsOf is the earliest moment that the confirmation can speak of, since a status or a list tells of the past.
	AsOf time.Time `json:"asOf,omitzero"`
	// Excused is the last operation that was given up because the account or the assignee had gone.
	Excused Excused `json:"excused,omitzero"`
}

// Excused spares a request's later visits an operation that fails slowly, and may conflict with the account's others.
type Excused struct {
	Action Action    `json:"action"`
	Why    string    `json:"why"`
	At     time.Time `json:"at"`
}

// goesWithRules reports whether the assignment is to be deleted once no rule wants it.
func (a *Assignment) goesWithRules() bool {
	return a.Origin == ledger.Ours || a.Origin == ledger.Adopted
}

// Cover finds the rule's cover, or returns nil.
func (a *Account) Cover(claim string) *Cover {
	if i := slices.IndexFunc(a.Covers, func(c *Cover) bool { return c.Claim == claim }); i >= 0 {
		return a.Covers[i]
	}
	return nil
}

// Assignment finds what is known of the assignee, or returns an empty entry that is not kept.
func (a *Account) Assignment(assignee attach.Assignee) *Assignment {
	if i := slices.IndexFunc(a.Assignments, func(known *Assignment) bool { return known.Assignee.Is(assignee) }); i >= 0 {
		return a.Assignments[i]
	}
	return &Assignment{Assignee: attach.Assignee{Kind: assignee.Kind, ID: assignee.ID}}
}

// track is Assignment, but keeps a new entry.
func (a *Account) track(assignee attach.Assignee) *Assignment {
	assignment := a.Assignment(assignee)
	if !slices.Contains(a.Assignments, assignment) {
		a.Assignments = append(a.Assignments, assignment)
	}
	return assignment
}

// Account finds what is known of an account, or returns an empty entry that is not kept.
func (s *Set) Account(id string) *Account {
	if account := s.Accounts[id]; account != nil {
		return account
	}
	return &Account{Set: s.Target, ID: id}
}

// Covering is the rules that cover the account and are not leaving it.
func (s *Set) Covering(account *Account) (rules []*Rule) {
	for _, cover := range account.Covers {
		if rule := s.Rules[cover.Claim]; rule != nil && !cover.Leaving {
			rules = append(rules, rule)
		}
	}
	return rules
}

// Wanting is the rules for whose sake the assignment must not be deleted.
func (s *Set) Wanting(account *Account, assignee attach.Assignee) []*Rule {
	return slices.DeleteFunc(s.Covering(account), func(rule *Rule) bool { return !assignee.In(rule.Assignees) })
}

// CoveredBy is the sorted ids of the accounts that name the rule.
func (s *Set) CoveredBy(claim string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Accounts)), func(id string) bool { return s.Accounts[id].Cover(claim) == nil })
}

// Digest stands for a sorted list of accounts, so that a pass sees a change without reading them all.
func Digest(accounts []string) string {
	sum := sha256.Sum256([]byte(strings.Join(accounts, ",")))
	return hex.EncodeToString(sum[:16])
}
