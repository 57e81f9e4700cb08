package records

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/store/table"
)

// These types are format 2. A type whose fields are those of its namesake in
// package owner is converted directly, so that a change there which would alter
// the format no longer compiles here.

type storedRecord struct {
	Owner         attach.Owner    `json:"owner"`
	Revision      int64           `json:"revision"`
	Seq           int64           `json:"seq"`
	Latest        storedLatest    `json:"latest"`
	Claims        []storedClaim   `json:"claims,omitempty"`
	Attempts      []storedAttempt `json:"attempts,omitempty"`
	Released      []string        `json:"released,omitempty"`
	RollbackBegan time.Time       `json:"rollbackBegan,omitzero"`
}

// Format keeps a release that knows no assignments from taking a rule for something else.
func (r storedRecord) Format() int {
	if slices.ContainsFunc(r.Claims, func(c storedClaim) bool { return c.Spec.Rule != nil }) {
		return table.Format
	}
	return table.PolicyFormat
}

type storedLatest struct {
	Sent time.Time  `json:"sent"`
	Kind owner.Kind `json:"kind"`
}

type storedClaim struct {
	ID       string          `json:"id"`
	Spec     attach.Spec     `json:"spec"`
	Parent   string          `json:"parent,omitempty"`
	Replaces string          `json:"replaces,omitempty"`
	Sent     time.Time       `json:"sent,omitzero"`
	StandsIn bool            `json:"restores,omitempty"`
	Versions []storedVersion `json:"versions"`
	Release  *storedRelease  `json:"release,omitempty"`
}

type storedVersion struct {
	Seq        int64        `json:"seq"`
	Sent       time.Time    `json:"sent,omitzero"`
	Properties string       `json:"properties,omitempty"`
	Status     owner.Status `json:"status"`
}

type storedRelease struct {
	By          string    `json:"by"`
	Seq         int64     `json:"seq"`
	Rollback    bool      `json:"rollback,omitempty"`
	Committed   int64     `json:"committed,omitempty"`
	ForceSince  time.Time `json:"forceSince,omitzero"`
	TagsChanged time.Time `json:"tagsChanged,omitzero"`
	Teardown    bool      `json:"teardown,omitempty"`
}

type storedAttempt struct {
	Key            string         `json:"key"`
	Received       time.Time      `json:"received"`
	Seq            int64          `json:"seq"`
	Claim          string         `json:"claim,omitempty"`
	Amendment      *attach.Spec   `json:"amendment,omitempty"`
	Rollback       bool           `json:"rollback,omitempty"`
	Committed      int64          `json:"committed,omitempty"`
	Unknown        bool           `json:"unknown,omitempty"`
	Unacknowledged bool           `json:"strays,omitempty"`
	Failure        string         `json:"failure,omitempty"`
	Timers         [2]storedTimer `json:"timers,omitzero"`
	storedProgress
}

type storedTimer struct {
	Due time.Time `json:"due"`
	By  string    `json:"by"`
}

type storedProgress struct {
	Done        map[string]int `json:"done,omitempty"`
	Left        []string       `json:"left,omitempty"`
	Quarantined []string       `json:"quarantined,omitempty"`
	Notes       []string       `json:"notes,omitempty"`
	Verified    time.Time      `json:"verified,omitzero"`
}

// storedAnswer is the same in both formats.
type storedAnswer struct {
	PhysicalID     string            `json:"id"`
	Failure        string            `json:"failure,omitempty"`
	Note           string            `json:"note,omitempty"`
	Data           map[string]string `json:"data,omitempty"`
	Unacknowledged bool              `json:"strays,omitempty"`
}

func store(r *owner.Record) storedRecord {
	stored := storedRecord{Owner: r.Owner, Revision: r.Revision, Seq: r.Seq, Latest: storedLatest(r.Latest), Released: r.Released, RollbackBegan: r.RollbackBegan}
	for _, c := range r.Claims {
		claim := storedClaim{ID: c.ID, Spec: c.Spec, Parent: c.Parent, Replaces: c.Replaces, Sent: c.Sent, StandsIn: c.StandsIn, Release: (*storedRelease)(c.Release)}
		for _, version := range c.Versions {
			claim.Versions = append(claim.Versions, storedVersion(version))
		}
		stored.Claims = append(stored.Claims, claim)
	}
	for _, a := range r.Attempts {
		stored.Attempts = append(stored.Attempts, storedAttempt{
			Key: a.Key, Received: a.Received, Seq: a.Seq, Claim: a.Claim, Amendment: a.Amendment, Rollback: a.Rollback, Committed: a.Committed,
			Unknown: a.Unknown, Unacknowledged: a.Unacknowledged, Failure: a.Failure,
			Timers: [2]storedTimer{storedTimer(a.Timers[0]), storedTimer(a.Timers[1])}, storedProgress: storedProgress(a.Progress),
		})
	}
	return stored
}

func (r storedRecord) load() *owner.Record {
	record := &owner.Record{Owner: r.Owner, Revision: r.Revision, Seq: r.Seq, Latest: owner.Latest(r.Latest), Released: r.Released, RollbackBegan: r.RollbackBegan}
	for _, c := range r.Claims {
		claim := &owner.Claim{ID: c.ID, Spec: c.Spec, Parent: c.Parent, Replaces: c.Replaces, Sent: c.Sent, StandsIn: c.StandsIn, Release: (*owner.Release)(c.Release)}
		for _, version := range c.Versions {
			claim.Versions = append(claim.Versions, owner.Version(version))
		}
		record.Claims = append(record.Claims, claim)
	}
	for _, a := range r.Attempts {
		record.Attempts = append(record.Attempts, &owner.Attempt{
			Key: a.Key, Received: a.Received, Seq: a.Seq, Claim: a.Claim, Amendment: a.Amendment, Rollback: a.Rollback, Committed: a.Committed,
			Unknown: a.Unknown, Unacknowledged: a.Unacknowledged, Failure: a.Failure,
			Timers: owner.Timers{owner.Timer(a.Timers[0]), owner.Timer(a.Timers[1])}, Progress: owner.Progress(a.storedProgress),
		})
	}
	return record
}
