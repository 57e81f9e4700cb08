// Package plan makes every decision about a target. It has no clock and no
// network. Its one way in is [Round.Next]: told the time and the result of the
// last step, it edits the ledger and returns the next step to take.
//
// The work is divided in three:
//
//   - A request only edits claims, and marks the policies that it touches
//     (requests.go, with exclusive.go, boundary.go, yield.go and force.go).
//   - One function says what should be true of a marked policy (ownership.go).
//   - The round writes until a read shows that (writes.go), believing reads only
//     as far as reads.go and proof.go allow, and then provisions (provision.go, blame.go).
//
// Invariants:
//
//   - No change is made before the ledger that explains it has been stored.
//   - Only marked policies are changed, so one stack's deploy never repairs another's.
//   - A job has an outcome only when it has no marks left, unproven ones included.
//   - All that the next holder of the lock needs is in the ledger. What a Round
//     holds besides only saves calls.
package plan

import (
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// StepKind says what a Step asks for.
type StepKind int

// The kinds of step, each with the fields of Step and Result that it uses.
const (
	// Done ends the round: the holder's own request has an outcome.
	Done StepKind = iota
	// Read looks at the target. Step.Scope; Result.View or Refusal.
	Read
	// Store writes the ledger. Result.Requests and Full.
	Store
	// Write makes one change. Step.Change, and Repeat if AWS has accepted it once;
	// Result.Refusal, AlreadyMade and Uncertain.
	Write
	// Provision starts a provisioning, of Step.Account or of all. Result.Provisioning or Refusal, and Uncertain.
	Provision
	// CheckProvisioning reads the status of Step.ProvisioningID. Result.Provisioning or Refusal.
	CheckProvisioning
	// ListAccounts finds the accounts that have the set, and ListOutdated those that
	// lack its latest version. Result.Accounts or Refusal.
	ListAccounts
	ListOutdated
	// ListRunning asks whether any provisioning of the set is in progress. Result.Running or Refusal.
	ListRunning
	// Wait does nothing before Step.Until.
	Wait
	// AwaitProof is a Wait for which the lock is given up, so a new round may follow it.
	AwaitProof
)

// Step is the one thing to do next.
type Step struct {
	Kind           StepKind
	Scope          targets.Scope
	Change         targets.Change
	Repeat         bool
	Account        string
	ProvisioningID string
	Until          time.Time
}

// Result is what came of a step. A round begins with the result of taking the
// lock, which is that of a Store.
type Result struct {
	// Requests are those that were newly taken from the inbox.
	Requests []ledger.Request
	// Full says that the ledger has no room for its claims to grow.
	Full bool

	View    targets.View
	Refusal *targets.Refusal
	// AlreadyMade is AWS's word that there was nothing to change.
	AlreadyMade bool
	// Uncertain says that an earlier try of the call got no verdict, and may have taken effect.
	Uncertain bool
	// Throttled says that AWS has asked us to slow down during this round.
	Throttled    bool
	Provisioning targets.Provisioning
	Accounts     []string
	Running      bool
}

// maxIntakes bounds how often new arrivals may hold up the work in hand.
const maxIntakes = 16

// Round is one turn with a target's lock. It serves every request that it is
// given, and ends as soon as the holder's own has an outcome, or awaits only proof.
type Round struct {
	State
	// History is what has happened and is not yet recorded. The caller empties it.
	History []ledger.HistoryEntry
	// WaitingFor says, for a failure's reason, what the round cannot get past.
	WaitingFor string

	own       string
	began     time.Time
	now       time.Time
	last      Step
	full      bool
	throttled bool
	intakes   int
	// unstored says that the ledger holds something that must be stored before the next call.
	unstored bool

	reading
	writing
	// notFound counts how often in a row a provisioning call has said so.
	notFound int
	// announced says that the last step stored that a request to provision is in flight.
	announced bool
}

// NewRound begins a round for the holder of the request own.
func NewRound(l *ledger.Ledger, limits attach.Limits, own string) *Round {
	return &Round{State: State{Ledger: l, Limits: limits}, own: own, last: Step{Kind: Store}, WaitingFor: "AWS"}
}

// Next takes the result of the step that it last returned, and returns the next.
func (r *Round) Next(now time.Time, result Result) Step {
	asked := r.now
	r.now, r.throttled = now, result.Throttled
	r.noteUnanswered(result)
	if r.began.IsZero() {
		r.began = now
		r.pruneLedger()
	}
	switch r.last.Kind {
	case Store:
		r.unstored, r.full = false, result.Full
		r.receive(result.Requests)
	case Read:
		r.takeRead(asked, result)
	case Write:
		r.takeWriteResult(result)
	case Provision, CheckProvisioning:
		r.provisioningAnswered(result)
	case ListAccounts:
		r.accountsListed(result)
	case ListOutdated:
		r.outdatedListed(asked, result)
	case ListRunning:
		r.runningListed(result)
	case Wait, AwaitProof:
		r.intakes = 0
		r.forgetView()
		r.pruneLedger()
		r.newBatch()
		// Storing is how a round learns of new requests.
		r.unstored = r.Ledger.Provisioning.State == ledger.Idle
	}
	if r.last = r.decide(); r.last.Kind == Done {
		r.pruneLedger()
	}
	return r.last
}

// decide is the order of a round's work.
func (r *Round) decide() Step {
	for r.Ledger.Outcome(r.own) == nil {
		if step, busy := r.awaitProvisioning(); busy {
			return step
		}
		if scope, needed := r.readNeeded(); needed {
			return Step{Kind: Read, Scope: scope}
		}
		r.blame()
		r.expire()
		// Before new jobs start, so that they reckon with a grant that must be made again.
		r.checkProofs()
		r.start()
		if r.settleMarks() || r.finish() {
			continue
		}
		// A view from before that time proves nothing, even if the time has come since.
		if until := AwaitsProofUntil(r.Ledger, r.own); until.After(r.ReadAt) {
			return Step{Kind: AwaitProof, Until: until}
		}
		if step, found := r.nextWrite(); found {
			return step
		}
		if step, due := r.awaitUnanswered(); due {
			return step
		}
		if step, due := r.nextProvisioning(); due {
			return step
		}
		if r.Ledger.Job(r.own) == nil && r.last.Kind != Store {
			// The holder's own request is still waiting for room.
			return Step{Kind: Store}
		}
		return Step{Kind: Wait, Until: r.pauseUntil()}
	}
	return Step{Kind: Done}
}

// pauseUntil grows with the time since anything happened. It follows from the
// ledger alone, so it keeps growing when the lock changes hands.
func (r *Round) pauseUntil() time.Time {
	var since time.Time
	if len(r.Ledger.Jobs) == 0 {
		since = r.began
	}
	for _, job := range r.Ledger.Jobs {
		since = later(since, job.Taken)
	}
	for _, write := range r.Ledger.Writes() {
		since = later(since, write.At)
	}
	until := r.now.Add(min(max(r.now.Sub(since)/4, timing.ShortestPause), timing.LongestPause))

	// A wait ends no later than the moment at which it could be decided.
	moments := []time.Time{r.missingBelievedFrom()}
	for _, job := range r.Ledger.Jobs {
		moments = append(moments, job.Deadline, job.Received.Add(timing.CreationPatience), job.TagsChanged.Add(timing.Staleness))
	}
	for _, moment := range moments {
		if moment.After(r.now) && moment.Before(until) {
			until = moment
		}
	}
	return until
}

func (r *Round) record(job *ledger.Job, action string, policy attach.Policy, detail string) {
	entry := ledger.HistoryEntry{At: r.now, Action: action, Policy: policy, Owner: job.Owner, Detail: detail, Operator: job.Operator}
	if job.Operator != "" {
		entry.Op = job.Op
	}
	r.History = append(r.History, entry)
}
