package owner

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

const (
	// EvictionInfix follows a claim's id in the ids of those that take its exclusive policy from others.
	EvictionInfix = "-evicts-"
	// maxReleased is how many released ids are remembered, to tell a repeated
	// Delete from one that the table never knew.
	maxReleased = 16
	// maxVersions is how many deploys a rollback can go back over.
	maxVersions = 8
)

// Record is an owner's state.
type Record struct {
	Owner attach.Owner `json:"owner"`
	// Revision is 0 for a record that has never been stored.
	Revision int64 `json:"revision"`
	// Seq is the last number given to a request.
	Seq    int64  `json:"seq"`
	Latest Latest `json:"latest"`
	// Entries are oldest first.
	Entries  []*Entry   `json:"entries,omitempty"`
	Attempts []*Attempt `json:"attempts,omitempty"`
	Released []string   `json:"released,omitempty"`
}

// Latest is the last event that CloudFormation is known to have sent.
type Latest struct {
	Sent time.Time `json:"sent"`
	Kind Kind      `json:"kind"`
}

// Entry is a claim, as its owner knows it.
type Entry struct {
	ID   string      `json:"id"`
	Spec attach.Spec `json:"spec"`
	// Parent is set on the claim with which an exclusive policy is taken from
	// other principals. It is the id of the claim on whose behalf.
	Parent string `json:"parent,omitempty"`
	// Replaces is the id that the Update which made it named.
	Replaces string    `json:"replaces,omitempty"`
	Sent     time.Time `json:"sent"`

	// Versions are the event that made it and those that amended it, oldest
	// first. With rollback disabled, one rollback can go back over several.
	Versions []Version `json:"versions"`
	// Answered says that it was given a SUCCESS, and Named that CloudFormation
	// has shown that it heard.
	Answered bool `json:"answered,omitempty"`
	Named    bool `json:"named,omitempty"`
	// Undoable says that a rollback would differ from an ordinary release.
	Undoable bool `json:"undoable,omitempty"`
	// Restores says that a rollback's Update made it, to stand for an older claim.
	Restores bool `json:"restores,omitempty"`
	// RolledBack is how it must go, once a rollback's Update has replaced it.
	RolledBack *Going `json:"rolledBack,omitempty"`
	Going      *Going `json:"going,omitempty"`
}

func (e *Entry) now() Version { return e.Versions[len(e.Versions)-1] }

// Version is one deploy's mark on an entry.
type Version struct {
	Seq        int64  `json:"seq,omitempty"`
	Properties string `json:"properties,omitempty"`
	// Undone says that a rollback has gone back past it.
	Undone bool `json:"undone,omitempty"`
}

// Going is the decision to release a claim. It stands until carried out.
type Going struct {
	// By is the key of the event that decided it.
	By         string    `json:"by"`
	Seq        int64     `json:"seq"`
	Rollback   bool      `json:"rollback,omitempty"`
	Committed  int64     `json:"committed,omitempty"`
	ForceSince time.Time `json:"forceSince,omitzero"`
}

// Attempt is an event that has begun and has no recorded answer.
type Attempt struct {
	Key      string    `json:"key"`
	Received time.Time `json:"received"`
	// Seq numbers its requests. Seq+1 is kept for taking an amendment back.
	Seq int64 `json:"seq"`
	// Claim is the entry that it makes or amends, if any.
	Claim string `json:"claim,omitempty"`
	// Amendment is the new spec, without its targets, when it keeps the claim.
	Amendment *attach.Spec `json:"amendment,omitempty"`
	Rollback  bool         `json:"rollback,omitempty"`
	Committed int64        `json:"committed,omitempty"`
	// Unknown says that it names an id of ours that the table never knew.
	Unknown bool `json:"unknown,omitempty"`
	// Strays is as in Answer.
	Strays bool `json:"strays,omitempty"`
	// Failure, once stored, is final for every delivery of the event.
	Failure string `json:"failure,omitempty"`
	Progress
}

// Progress is what a later invocation of the event need not do again.
type Progress struct {
	// Done counts, for each request id, the targets that are finished.
	Done     map[string]int `json:"done,omitempty"`
	Undoable bool           `json:"undoable,omitempty"`
	// Left is what the allowed removals did not cover.
	Left     []string  `json:"left,omitempty"`
	Verified time.Time `json:"verified,omitzero"`
}

// Entry finds a claim by its id, or returns nil.
func (r *Record) Entry(id string) *Entry {
	if i := slices.IndexFunc(r.Entries, func(e *Entry) bool { return e.ID == id }); i >= 0 {
		return r.Entries[i]
	}
	return nil
}

// Attempt finds an event in progress, or returns nil.
func (r *Record) Attempt(key string) *Attempt {
	if i := slices.IndexFunc(r.Attempts, func(a *Attempt) bool { return a.Key == key }); i >= 0 {
		return r.Attempts[i]
	}
	return nil
}

// Spec is what the attempt asks for.
func (r *Record) Spec(attempt *Attempt) attach.Spec {
	spec := r.Entry(attempt.Claim).Spec
	if attempt.Amendment != nil {
		spec.Options, spec.Attributes = attempt.Amendment.Options, attempt.Amendment.Attributes
	}
	return spec
}

// EvictionID names the entry with which the attempt takes its policy from other principals.
func (a *Attempt) EvictionID() string { return a.Claim + EvictionInfix + a.Key }

func (r *Record) live(id string) *Entry {
	if entry := r.Entry(id); entry != nil && entry.Going == nil {
		return entry
	}
	return nil
}

// release decides that a claim must go, with its evictions.
func (r *Record) release(entry *Entry, going Going) {
	entry.Going = &going
	r.releaseEvictions(entry, going, func(int64) bool { return true })
}

// releaseEvictions decides that the parent's evictions must go, by the Seq that made them.
func (r *Record) releaseEvictions(parent *Entry, going Going, which func(seq int64) bool) {
	for _, entry := range r.Entries {
		if entry.Parent == parent.ID && which(entry.now().Seq) {
			entry.Going = &going
		}
	}
}

func (r *Record) remember(id string) {
	if !slices.Contains(r.Released, id) {
		r.Released = append(r.Released[max(0, len(r.Released)-maxReleased+1):], id)
	}
}

func (r *Record) nextSeq() int64 {
	r.Seq += 2
	return r.Seq - 1
}
