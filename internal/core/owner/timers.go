package owner

import (
	"time"

	"github.com/policylatch/policylatch/internal/core/timing"
)

// Timers are the messages that will wake a parked event. There are two, so that
// a lost message costs only time: the first is due when there may be news, and the
// second a while later. Whichever arrives sets again those that are no longer pending.
// A repeated message finds both pending, so copies do not multiply.
type Timers [2]Timer

// Timer is one message in the queue.
type Timer struct {
	Due time.Time
	// By is the invocation that stored it. That one may have died before it sent the
	// message, so Lambda's retry of it does not count the timer as pending.
	By string
}

// Set is for an invocation that parks the event until wake, and no later than
// latest. It returns the times for which the invocation must send a message.
func (t *Timers) Set(now time.Time, invocation string, wake, latest time.Time) (due []time.Time) {
	for i, wanted := range []time.Time{wake, wake.Add(timing.BackupTimer)} {
		if wanted.After(latest) {
			wanted = latest
		}
		pending := t[i].By != invocation && t[i].Due.After(now.Add(timing.ClockSkew))
		if !pending {
			t[i] = Timer{Due: wanted, By: invocation}
			due = append(due, wanted)
		}
	}
	return due
}
