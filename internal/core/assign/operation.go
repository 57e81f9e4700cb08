package assign

import (
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// Action is what an operation does.
type Action string

// The actions.
const (
	Create Action = "create"
	Delete Action = "delete"
)

// State is AWS's word on an operation.
type State int

// The states.
const (
	NotAsked State = iota
	// Throttled and Busy have done nothing, and are worth another try. Busy is a conflict with other work.
	Throttled
	Busy
	Running
	// Unknown is an operation whose status AWS cannot find, as may happen at first.
	Unknown
	Succeeded
	// Absent is a delete of what does not exist, and NotFound a call that names something which does not.
	Absent
	NotFound
	// Failed may heal by itself. Refused cannot.
	Failed
	Refused
)

// Status is how an operation stands.
type Status struct {
	ID    string
	State State
	// Reason is AWS's own words, and Advice ours.
	Reason, Advice string
}

func (s Status) String() string {
	if s.Reason == "" {
		return s.Advice
	}
	return strings.TrimSpace(s.Advice + " AWS says: " + s.Reason)
}

const (
	// maxFailures is how often an operation is tried when AWS does not explain its failure,
	// and maxConflicts how often in one visit it meets other work before it waits for a later one.
	maxFailures  = 3
	maxConflicts = 4
	// slowOperation is the age at which an operation is left running, to be asked about later.
	slowOperation = 20 * time.Second
)

// Operation is one create or delete, over all its tries.
type Operation struct {
	Action   Action
	Assignee attach.Assignee
	Reason   ledger.Reason
	// Repeats says that a list shows the assignment which it creates.
	Repeats bool

	// ID and Started are those of the try that AWS has accepted and not ended, if there is one.
	ID      string
	Started time.Time
	Status  Status
	// Uncertain says that a try got no verdict, and may have taken effect.
	Uncertain bool
	// Excuse says that the account or the assignee has gone, so that another try is of no use.
	Excuse string

	failures, conflicts int
	// asked is no later than the first of its tries.
	asked time.Time
	// before is the assignment as it was, and notedIn the cover in which this operation noted a removal.
	before  Assignment
	notedIn *Cover
}

// Made reports whether the assignment is as the operation was to leave it.
func (op *Operation) Made() bool {
	gone := op.Status.State == Absent || op.Status.State == NotFound && op.Excuse == ""
	return op.Status.State == Succeeded || op.Action == Delete && gone
}

// Failed reports whether AWS's last word is a no that we accept.
func (op *Operation) Failed() bool {
	return op.hopeless() || op.Status.State == Failed && op.failures >= maxFailures
}

// hopeless reports whether that no would be the same for a later request.
func (op *Operation) hopeless() bool {
	return !op.Made() && (op.Excuse != "" || slices.Contains([]State{Refused, NotFound, Absent}, op.Status.State))
}

// InDoubt reports whether a try may still be running.
func (op *Operation) InDoubt() bool { return !op.Made() && (op.ID != "" || op.Uncertain) }

// NeedsExcuse reports whether the caller should ask, after a try, if the account or the assignee has gone.
func (op *Operation) NeedsExcuse() bool {
	return slices.Contains([]State{Failed, Refused, NotFound}, op.Status.State)
}

// Saw takes AWS's word. It returns how long to wait before the next call, which reads the status
// if the operation has an ID and otherwise asks again; or false if this visit is to make none.
func (op *Operation) Saw(now time.Time, status Status) (wait time.Duration, again bool) {
	if op.Status = status; op.ID == "" && status.State == Running {
		op.ID, op.Started = status.ID, now
	}
	age := now.Sub(op.Started)
	switch status.State {
	case Running, Unknown:
		if op.Status.State = Running; status.State == Running || age < slowOperation {
			return max(age/6, 400*time.Millisecond), age < slowOperation
		}
		op.Status.State, op.Uncertain, again = NotAsked, true, true
	case Throttled:
		again = true
	case Busy:
		op.conflicts++
		wait, again = time.Duration(op.conflicts)*time.Second, op.conflicts < maxConflicts
	case Failed:
		op.failures++
		wait, again = time.Duration(op.failures)*2*time.Second, op.failures < maxFailures
	}
	op.ID, op.Started = "", time.Time{}
	return wait, again
}
