package ledger

import (
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// Op is what a request asks for.
type Op string

// The operations.
const (
	// OpClaim makes a claim.
	OpClaim Op = "claim"
	// OpAmend gives a claim new options, and repairs its attachments.
	OpAmend Op = "amend"
	// OpRelease ends a claim.
	OpRelease Op = "release"
	// OpRepair applies a claim again as it stands. With no claim it only does an
	// owed provisioning.
	OpRepair Op = "repair"
)

// Request is one event's business with one target. Anyone may write one beside
// the ledger; whoever holds the lock serves it. Sending it twice is harmless.
type Request struct {
	ID    string       `json:"id"`
	Op    Op           `json:"op"`
	Claim string       `json:"claim,omitempty"`
	Owner attach.Owner `json:"owner"`
	Seq   int64        `json:"seq"`
	Wish

	// Rollback asks for things as they were: nothing unclaimed is removed,
	// nothing adopted goes, and removals after Committed are put back.
	Rollback bool `json:"rollback,omitempty"`
	// Committed is the Seq up to which the claim's removals are final.
	Committed int64 `json:"committed,omitempty"`
	// ForceSince lets a ForceDetach claim's release act, on a principal made
	// no earlier. When it is zero the release does not act.
	ForceSince time.Time `json:"forceSince,omitzero"`
	// Leave releases a claim without detaching anything.
	Leave bool `json:"leave,omitempty"`

	// Received is when the event first arrived, and Deadline when it gives up.
	Received time.Time `json:"received"`
	Deadline time.Time `json:"deadline"`
}

// RequestID names a request so that each delivery of an event makes the same one.
func RequestID(claim string, seq int64) string { return fmt.Sprintf("%s/%d", claim, seq) }

// Stage is how far a job has come.
type Stage string

// The stages.
const (
	// Queued has changed nothing yet.
	Queued Stage = "queued"
	// Applying waits for its steps, and then for a provisioning.
	Applying Stage = "applying"
	// Undoing has failed and is taking back what it did.
	Undoing Stage = "undoing"
	// Suspended is taken back while a provisioning is tried without it.
	Suspended Stage = "suspended"
)

// Job is a request that a round has taken up.
type Job struct {
	Request
	Stage Stage `json:"stage"`
	// Alone says that it shared a failed provisioning and gets one of its own.
	Alone bool `json:"alone,omitempty"`
	// Before is the claim as it was, when the job changes one that existed.
	Before  *Claim `json:"before,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Stuck says that something which it should have taken back is still there.
	Stuck bool            `json:"stuck,omitempty"`
	Left  []attach.Policy `json:"left,omitempty"`
}

// Reason is why a step is taken.
type Reason string

// The reasons.
const (
	Claimed  Reason = "claimed"
	Released Reason = "released"
	Excluded Reason = "exclusive"
	Forced   Reason = "force-detach"
	Yielded  Reason = "yielded"
	PutBack  Reason = "put back"
)

// Step is a change that we intend, or have made and not yet verified.
type Step struct {
	targets.Change
	Reason Reason       `json:"reason"`
	Owner  attach.Owner `json:"owner"`
	// Jobs are the ids of those that wait for it.
	Jobs []string `json:"jobs"`
	// Last holds a removal back until its jobs' attachments are made.
	Last bool `json:"last,omitempty"`
	// Repeat says that the change seemed made already, so it is not history.
	Repeat bool `json:"repeat,omitempty"`
	// DoubtUntil is how long a list could agree with the step merely by being
	// older than our opposite change.
	DoubtUntil time.Time `json:"doubtUntil,omitzero"`
	// Earlier is as in Recent.
	Earlier []attach.Policy `json:"earlier,omitempty"`
	// Untried says that dropping the step leaves the target as it was. Only
	// the round that made the step can know that, so it is not stored.
	Untried bool `json:"-"`
}

// Outcome is how a request ended.
type Outcome struct {
	At time.Time `json:"at"`
	// Failure is empty on success.
	Failure string `json:"failure,omitempty"`
	// Unprovisioned says that provisioning fails, and no claim is to blame.
	Unprovisioned bool `json:"unprovisioned,omitempty"`
	// Undoable says that a rollback would differ from an ordinary release.
	Undoable bool `json:"undoable,omitempty"`
	// Left are unclaimed policies that the allowed removals do not cover.
	Left []attach.Policy `json:"left,omitempty"`
}
