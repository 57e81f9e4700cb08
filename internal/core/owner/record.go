package owner

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/timing"
)

const (
	// EvictionInfix follows a claim's id in the ids of those that take its exclusive policy from others.
	EvictionInfix = "-evicts-"
	// maxReleased is how many released ids are remembered, to tell a repeated
	// Delete from one that the table never knew.
	maxReleased = 16
	// maxVersions is how many updates of one claim a rollback can go back over.
	maxVersions = 8
)

// Record is all that is known of one resource in a stack.
type Record struct {
	Owner attach.Owner
	// Revision is 0 for a record that has never been stored.
	Revision int64
	// Seq is the last number given to a request.
	Seq    int64
	Latest Latest
	// Claims are oldest first.
	Claims   []*Claim
	Attempts []*Attempt
	// Released are the ids of the claims that have gone most recently.
	Released []string
	// RollbackBegan is when the deploy began that the last rollback took back.
	RollbackBegan time.Time
}

// Latest is the last event that CloudFormation is known to have sent.
type Latest struct {
	Sent time.Time
	Kind Kind
}

// Claim is one physical id of the resource, on all its targets. Each target's
// ledger has a part of it.
type Claim struct {
	ID   string
	Spec attach.Spec
	// Parent is set on the claim with which an exclusive policy is taken from
	// other principals. It is the id of the claim on whose behalf.
	Parent string
	// Replaces is the id that the Update which made it named, and Sent when that event was sent.
	Replaces string
	Sent     time.Time
	// StandsIn says that a rollback's Update made it, with the properties of an older claim that it replaces.
	StandsIn bool
	// Versions are the event that made it and those that amended it, oldest first.
	Versions []Version
	// Release is nil while the claim is live.
	Release *Release
}

// Version is one Create or Update of a claim.
type Version struct {
	Seq  int64
	Sent time.Time
	// Properties is the digest of the event's properties.
	Properties string
	Status     Status
}

// Status says how far CloudFormation is known to hold a version.
type Status string

// The statuses, in the order in which a version passes through them.
const (
	// Pending is being worked on, or has failed.
	Pending Status = "pending"
	// Answered was given SUCCESS, which CloudFormation may or may not have heard.
	Answered Status = "answered"
	// Acknowledged was heard: a later event has named its claim.
	Acknowledged Status = "acknowledged"
	// RolledBack is newer than the version that a rollback has returned to.
	RolledBack Status = "rolled back"
)

// Answered reports whether the claim's id has been sent with a SUCCESS.
func (c *Claim) Answered() bool { return c.Versions[0].Status != Pending }

func (c *Claim) acknowledged() bool { return c.Answered() && c.Versions[0].Status != Answered }

// current is the newest version that succeeded, or else the first.
func (c *Claim) current() Version {
	for _, version := range slices.Backward(c.Versions) {
		if version.Status != Pending {
			return version
		}
	}
	return c.Versions[0]
}

// rolledBackTo reports whether a rollback has gone back past the claim's last
// event, and gives the Seq of the version that stands, or 0 if none does.
func (c *Claim) rolledBackTo() (seq int64, rolledBack bool) {
	for _, version := range slices.Backward(c.Versions) {
		if version.Status != RolledBack {
			return version.Seq, rolledBack
		}
		rolledBack = true
	}
	return 0, rolledBack
}

// Release is the decision to release a claim. It stands until it has been carried out.
type Release struct {
	// By is the key of the event that decided it, and Seq numbers its requests.
	By  string
	Seq int64
	// The rest are as in ledger.Request.
	Rollback    bool
	Committed   int64
	ForceSince  time.Time
	TagsChanged time.Time
	Teardown    bool
}

// Attempt is an event that has begun and has no recorded answer.
type Attempt struct {
	Key      string
	Received time.Time
	// Seq numbers its requests. Seq+1 is kept for taking an amendment back.
	Seq int64
	// Claim is the one that it makes or amends, if any.
	Claim string
	// Amendment is the new spec, without its targets, when it keeps the claim.
	Amendment *attach.Spec
	Rollback  bool
	// Committed is the Seq of the version that CloudFormation holds, or that its rollback returns to.
	Committed int64
	// Unknown says that it names an id of ours that the table never knew.
	Unknown bool
	// Unacknowledged is as in Answer.
	Unacknowledged bool
	// Failure, once stored, is final for every delivery of the event.
	Failure string
	Timers  Timers
	Progress
}

// Progress is what a later invocation of the event need not do again.
type Progress struct {
	// Done counts, for each request id, the targets that are finished.
	Done map[string]int
	// Left is what the allowed removals did not cover, Quarantined what is left because
	// it is AWS's quarantine, and Notes what else the answer must say. See AddListed.
	Left, Quarantined, Notes []string
	Verified                 time.Time
}

// Claim finds a claim by its id, or returns nil.
func (r *Record) Claim(id string) *Claim {
	if i := slices.IndexFunc(r.Claims, func(c *Claim) bool { return c.ID == id }); i >= 0 {
		return r.Claims[i]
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

// AtWork reports whether an event has begun, has no answer, and may still be worked on.
func (r *Record) AtWork(now time.Time) bool {
	return slices.ContainsFunc(r.Attempts, func(a *Attempt) bool { return now.Sub(a.Received) < timing.EventLifetime })
}

// Awaited reports whether CloudFormation may still wait for such an event. It waits for none that another has followed.
func (r *Record) Awaited(now time.Time) bool {
	return slices.ContainsFunc(r.Attempts, func(a *Attempt) bool {
		return now.Sub(a.Received) < timing.EventLifetime && !a.Received.Before(r.Latest.Sent)
	})
}

// Spec is what the attempt asks for.
func (r *Record) Spec(attempt *Attempt) attach.Spec {
	spec := r.Claim(attempt.Claim).Spec
	if attempt.Amendment != nil {
		spec.Options, spec.Attributes = attempt.Amendment.Options, attempt.Amendment.Attributes
	}
	return spec
}

// EvictionID names the claim with which the attempt takes its policy from other principals.
func (a *Attempt) EvictionID() string { return a.Claim + EvictionInfix + a.Key }

// newest is the last claim that an event made for the resource itself, or nil.
func (r *Record) newest() *Claim {
	for _, claim := range slices.Backward(r.Claims) {
		if claim.Parent == "" {
			return claim
		}
	}
	return nil
}

func (r *Record) live(id string) *Claim {
	if claim := r.Claim(id); claim != nil && claim.Release == nil {
		return claim
	}
	return nil
}

// release decides that a claim must go, with its evictions.
func (r *Record) release(claim *Claim, release Release) {
	claim.Release = new(release)
	r.releaseEvictions(claim, release, func(int64) bool { return true })
}

// releaseEvictions decides that the parent's evictions must go, by the Seq that made them.
func (r *Record) releaseEvictions(parent *Claim, release Release, which func(seq int64) bool) {
	for _, claim := range r.Claims {
		if claim.Parent == parent.ID && which(claim.Versions[0].Seq) {
			claim.Release = new(release)
		}
	}
}

func (r *Record) remember(id string) {
	if !slices.Contains(r.Released, id) {
		r.Released = append(r.Released[max(0, len(r.Released)-maxReleased+1):], id)
	}
}

// neverKnew reports whether the id is one of ours that the record has no trace of.
func (r *Record) neverKnew(id string) bool {
	return KindOfID(id) == RecordedID && r.Claim(id) == nil && !slices.Contains(r.Released, id)
}

func (r *Record) nextSeq() int64 {
	r.Seq += 2
	return r.Seq - 1
}
