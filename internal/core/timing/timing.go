// Package timing holds the durations that the core's decisions use.
//
// Two of them are assumptions about the world, and the promises rest on them.
// All the others are pacing: another value would make policylatch slower or
// quicker to fail, but could not make it drop or leak a policy.
package timing

import "time"

// The assumptions. docs/assumptions.md has them as stale-reads and late-requests.
const (
	// Staleness is how old a read of IAM or Identity Center can be. Whether a
	// policy, a boundary, a tag or a principal is there is judged by this one bound.
	Staleness = time.Minute
	// ClockSkew is the most that two clocks differ, AWS's among them.
	ClockSkew = 2 * time.Second
)

// EventLifetime is CloudFormation's longest ServiceTimeout. No event is worked
// on for longer, so nothing is remembered or awaited for longer on its behalf.
const EventLifetime = time.Hour

// Pacing of a round.
const (
	// CreationPatience is how long after an event's arrival we keep looking for a
	// principal or policy that it names. After that the event fails, which is safe.
	CreationPatience = 40 * time.Second
	// ViewReuse is how long one read of a target serves requests that arrive later.
	ViewReuse = time.Second
	// WriteAgain is when a write that AWS accepted, and no read shows, is repeated.
	WriteAgain = 3 * time.Second
	// A round that can do nothing yet pauses for a share of the time that it has
	// waited so far, within these bounds.
	ShortestPause = 200 * time.Millisecond
	LongestPause  = 15 * time.Second
)

// Pacing of a provisioning.
const (
	// Its status is read after half of the time that it has taken so far, within these bounds.
	FirstStatusRead   = time.Second
	SlowestStatusRead = 20 * time.Second
	// ThrottledStatusRead leaves the instance's one rate limit to calls that do work.
	ThrottledStatusRead = 3 * time.Second
	// FirstProvisioningRetry doubles with each failure that AWS does not explain.
	FirstProvisioningRetry = 4 * time.Second
)

// Pacing of an event that waits for a target's lock.
const (
	// Poll spaces its reads of the ledger, so that it makes under five a second.
	Poll = 210 * time.Millisecond
	// PollJitter keeps waiters from reading in step.
	PollJitter = 10 * time.Millisecond
	// SlowPoll serves behind a holder that has much to do, or is slow.
	SlowPoll = time.Second
	// WriteTime is about the least that a holder needs for each change.
	WriteTime = 30 * time.Millisecond
)

// Pacing of parking.
const (
	// LongestHold is the longest single wait for which an invocation is held.
	LongestHold = 3 * time.Second
	// LongestThrottle is how long a call may be throttled, and Stalled how long a
	// lock's holder may store nothing, before the event parks.
	LongestThrottle = 15 * time.Second
	Stalled         = 10 * time.Second
	// BackupTimer is the delay of the second message that a parked event has, in case the first is lost.
	BackupTimer = 2 * time.Minute
	// WakeMargin is kept for a parked event's way back through SQS and Lambda.
	WakeMargin = 30 * time.Second
)

// An event's time is spent in this order: the work; withdrawing it if it failed;
// storing the answer; and sending it. These are the most that is kept for the last three.
const (
	Withdrawing = time.Minute
	Storing     = 5 * time.Second
	// Sending also covers the time that the event spent in Lambda's queue, unseen by us.
	Sending = 30 * time.Second
	// Overtime is what a delivery that comes after the deadline gets, to tidy up.
	Overtime = 6 * time.Second
	// Leaving is for storing progress and handing over a lock once time has run out.
	Leaving = 2 * time.Second
	// ResourceRemoval is how long a stack gets to drop a resource whose Delete we have answered.
	ResourceRemoval = time.Minute
)
