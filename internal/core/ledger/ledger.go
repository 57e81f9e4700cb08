// Package ledger is what we know of one target: who claims what, what we found
// there, and what we are about to do. It is stored as one item together with
// the target's lock, so that each read is a snapshot and each write is fenced.
package ledger

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// Ledger is one target's state. Only the holder of the lock writes it.
type Ledger struct {
	Target    attach.Target `json:"target"`
	Principal Principal     `json:"principal,omitzero"`
	// Claims are in the order in which they were admitted.
	Claims      []*Claim      `json:"claims,omitempty"`
	Attachments []*Attachment `json:"attachments,omitempty"`
	Boundary    *Boundary     `json:"boundary,omitempty"`

	// Jobs are the requests that a round has taken up and not yet settled.
	Jobs []*Job `json:"jobs,omitempty"`
	// Steps are stored before their calls are made, and stay until verified.
	Steps []*Step `json:"steps,omitempty"`
	// Owed says that a permission set may have changed since it was last provisioned.
	Owed         bool          `json:"owed,omitempty"`
	Provisioning *Provisioning `json:"provisioning,omitempty"`

	// Recent changes overrule what a list shows, since it may be stale.
	Recent []Recent `json:"recent,omitempty"`
	// Sighted is when lists lately showed the policies that are not ours.
	Sighted map[attach.Policy]time.Time `json:"sighted,omitempty"`
	// Released claims are remembered while a request for one could still arrive.
	Released map[string]time.Time `json:"released,omitempty"`
	// Outcomes wait, by request id, for their events to read them.
	Outcomes map[string]Outcome `json:"outcomes,omitempty"`

	// Unrecorded is what has happened and is not yet in the history.
	Unrecorded []Entry `json:"-"`
}

// Principal is the one, of all that have had the target's name, that the ledger describes.
type Principal struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created,omitzero"`
	// Seen is when a round first saw it.
	Seen time.Time `json:"seen"`
}

// Wish is what a claim asks of one target.
type Wish struct {
	Purpose  attach.Purpose  `json:"purpose,omitempty"`
	Policies []attach.Policy `json:"policies,omitempty"`
	// Evict is a policy that is exclusive to other principals, and so must leave this one.
	Evict attach.Policy `json:"evict,omitempty"`
	attach.Options
}

// Claim is one physical resource's wish.
type Claim struct {
	// ID is the resource's physical id.
	ID    string       `json:"id"`
	Owner attach.Owner `json:"owner"`
	Since time.Time    `json:"since"`
	// Renewed is when it was last amended.
	Renewed time.Time `json:"renewed,omitzero"`
	// Seq orders the owner's requests, so that a late one changes nothing.
	Seq int64 `json:"seq"`
	Wish
	// Going says that the claim wants nothing any more, and stays only until
	// its attachments have been dealt with.
	Going bool `json:"going,omitempty"`
	// Remade says that the claim was made for an earlier principal of this name.
	Remade  bool      `json:"remade,omitempty"`
	Yields  []Yield   `json:"yields,omitempty"`
	Removed []Removal `json:"removed,omitempty"`
}

// Yield is an attachment that made room for a later claim of the same owner.
// It holds while that claim is live.
type Yield struct {
	Policy attach.Policy `json:"policy"`
	To     string        `json:"to"`
}

// Removal is an unclaimed policy that a claim detached and a rollback must put back.
type Removal struct {
	Policy attach.Policy `json:"policy"`
	Seq    int64         `json:"seq"`
}

// Attachment is where a claimed policy came from.
type Attachment struct {
	Policy attach.Policy `json:"policy"`
	// Found says that it was attached before any claim.
	Found bool `json:"found,omitempty"`
	// Kept and Adopted are the last words of claims that have gone.
	Kept    bool `json:"kept,omitempty"`
	Adopted bool `json:"adopted,omitempty"`
}

// Boundary is the permissions boundary from before any claim.
type Boundary struct {
	Original attach.Policy `json:"original,omitempty"`
}

// Provisioning is one that is under way.
type Provisioning struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
}

// Recent is a change of ours that lists may not show yet.
type Recent struct {
	targets.Change
	At time.Time `json:"at"`
	// Earlier are the boundaries that a stale read could show in place of this one.
	Earlier []attach.Policy `json:"earlier,omitempty"`
}

// Claim finds a claim by its id, or returns nil.
func (l *Ledger) Claim(id string) *Claim {
	return find(l.Claims, func(c *Claim) bool { return c.ID == id })
}

// Job finds a job by its request's id, or returns nil.
func (l *Ledger) Job(id string) *Job {
	return find(l.Jobs, func(j *Job) bool { return j.ID == id })
}

// Attachment finds a policy's record, or returns nil.
func (l *Ledger) Attachment(policy attach.Policy) *Attachment {
	return find(l.Attachments, func(a *Attachment) bool { return a.Policy.Is(policy) })
}

// Step finds the step that concerns the same policy, or the boundary, as the
// change does. There is at most one.
func (l *Ledger) Step(change targets.Change) *Step {
	return find(l.Steps, func(s *Step) bool { return Overlap(s.Change, change) })
}

// Overlap reports whether the later of two changes would overrule the earlier.
func Overlap(a, b targets.Change) bool {
	if a.Action == targets.SetBoundary || b.Action == targets.SetBoundary {
		return a.Action == b.Action
	}
	return a.Policy.Is(b.Policy)
}

// Idle reports whether the ledger holds nothing that must be kept for long.
func (l *Ledger) Idle() bool {
	return len(l.Claims) == 0 && len(l.Jobs) == 0 && len(l.Steps) == 0 && !l.Owed
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}
