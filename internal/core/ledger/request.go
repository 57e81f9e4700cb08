package ledger

import (
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Op is what a request asks for.
type Op string

// The operations.
const (
	// OpClaim makes a claim.
	OpClaim Op = "claim"
	// OpAmend gives a claim new options, and puts back its missing policies.
	OpAmend Op = "amend"
	// OpRelease ends a claim.
	OpRelease Op = "release"
	// OpRepair applies a claim again as it stands. With no claim it only finishes the
	// jobs whose events have given up, and does a provisioning that is needed.
	OpRepair Op = "repair"
	// OpRebuild records a claim that the table has lost. It changes nothing in AWS.
	OpRebuild Op = "rebuild"
)

// Request is one event's, or one operator's, business with one target. Anyone may
// post one beside the ledger, and whoever holds the lock serves it. Posting it
// again is harmless.
type Request struct {
	ID    string
	Op    Op
	Claim string
	Owner attach.Owner
	Seq   int64
	Terms

	// Rollback asks for things as they were: nothing unclaimed is removed,
	// nothing adopted goes, and removals after Committed are put back.
	Rollback bool
	// Committed is the Seq that a rollback returns to. It puts back the removals with a greater one.
	Committed int64
	// NoRemovals has an exclusive claim detach nothing this once.
	NoRemovals bool
	// SkipListed lets an update make no call for a policy that its resource already had, and
	// that AWS lists. Any other request makes the call, since the list may be stale.
	SkipListed bool
	// Successor is set on a release if the resource lives on with other attachments. It is what the resource asks now.
	Successor *Terms
	// Teardown says that the released claim's whole stack is being deleted.
	Teardown bool
	// StopIfGone has a release fail, and keep its claim, if its user or group is not
	// found. The caller can then look for that principal under another name.
	StopIfGone bool
	// Leave releases a claim without detaching anything.
	Leave bool
	// ForceSince lets the release of a ForceDetach claim act, on a principal made
	// no earlier. When it is zero the release does not act.
	ForceSince time.Time
	// TagsChanged is the latest moment at which the principal's tags may have been changed for this deploy.
	TagsChanged time.Time
	// Renamed is set if the principal had another name when the resource claimed it.
	Renamed *Renamed
	// Operator is the identity of the person who asked, if no event did.
	Operator string

	// Received is when the event first arrived, and Deadline when it gives up.
	Received, Deadline time.Time
}

// Halfway is when the request has used half of its time. It waits no longer for what it
// can do without, since its event may have other targets to see to.
func (r *Request) Halfway() time.Time { return r.Received.Add(r.Deadline.Sub(r.Received) / 2) }

// TakesBack reports whether the request releases a claim or undoes an amendment. Such a request is
// never given up for being late, and its failure on one target does not stop it on the others.
func (r *Request) TakesBack() bool { return r.Op == OpRelease || r.Op == OpAmend && r.Rollback }

// ExcusedInRollback reports whether the request's failure may pass as a note if its stack is
// rolling back. A rollback is not held up by a provisioning that fails with or without it.
func (r *Request) ExcusedInRollback(report Report) bool {
	return r.Op == OpRelease && report.Unprovisioned
}

// RequestID names a request so that each delivery of an event makes the same one.
func RequestID(claim string, seq int64) string { return fmt.Sprintf("%s/%d", claim, seq) }

// Renamed is a claim as the ledger of a user's or group's other name has it.
type Renamed struct {
	Claim Claim
	// Origins are those of the claim's policies, in their order.
	Origins []Origin
	// Others are the policies that other resources still claim under that name.
	Others []attach.Policy
	// Original is as in Boundary.
	Original attach.Policy
	// Listed says that IAM has just listed the principal under the request's target's name.
	Listed bool
}

// Job is a request that a round has taken up.
type Job struct {
	Request
	Stage Stage
	// Taken is when a round took it up.
	Taken time.Time
	// Marks are the policies that it has touched, and that are not yet as they should be.
	Marks []Mark
	// Unproven are marks whose grant has been made, and that wait for a read which cannot be older than it.
	Unproven []Mark
	// Before is the claim as it was, if the job changes one that existed.
	Before *Before
	// Report is what its outcome will say.
	Report
}

// Stage is how far a job has come. docs/development/architecture.md has the transitions.
type Stage string

// The stages.
const (
	// Queued has changed nothing yet.
	Queued Stage = "queued"
	// Applying has edited its claim. It waits for its marks, then for a provisioning.
	Applying Stage = "applying"
	// Undoing has failed, has restored its claim, and waits in the same way.
	Undoing Stage = "undoing"
	// Suspended has restored its claim too, but will be queued again unless it has a Failure.
	Suspended Stage = "suspended"
	// Stuck could not finish taking something back. Its claim stays for the next try.
	Stuck Stage = "stuck"
)

// Before is the part of a claim that a job can change.
type Before struct {
	Terms
	Seq       int64
	Principal string
}

// Mark says that a job has touched a policy, or the boundary, and why. It does
// not say what to do: that is derived from the claims each time.
type Mark struct {
	Reason   Reason
	Policy   attach.Policy
	Boundary bool
}

// Reason is why a job touches a policy.
type Reason string

// The reasons.
const (
	// Claimed is a policy that the job's claim names.
	Claimed Reason = "claimed"
	// Released is one that it no longer names.
	Released Reason = "released"
	// Excluded is an unclaimed one that its exclusive claim forbids.
	Excluded Reason = "exclusive"
	// Forced is one that its ForceDetach clears.
	Forced Reason = "force-detach"
	// Yielded makes room for its claim, and Returned comes back when that claim goes.
	Yielded  Reason = "yielded"
	Returned Reason = "returned"
	// PutBack is a Removal that it takes back.
	PutBack Reason = "put back"
)

// Report is what an event must be told of a request.
type Report struct {
	// Failure is empty on success.
	Failure string
	// Notes are what the user should know although the request succeeded.
	Notes []string
	// Left are unclaimed policies that we may not detach: the allow-lists do not cover it, or it is AWS's quarantine.
	Left []attach.Policy
	// NotRestored are policies or boundaries that should have come back, and could not.
	NotRestored []attach.Policy
	// Unprovisioned says that provisioning fails, and no claim is to blame.
	Unprovisioned bool
}

// Outcome is how a request ended.
type Outcome struct {
	Request string
	// Expires is after the request's deadline, so that its event can come back for it.
	Expires time.Time
	Report
}
