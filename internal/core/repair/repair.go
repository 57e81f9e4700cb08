// Package repair decides when AutoRepair gives up. Something that is removed again and
// again is being fought over, and to go on would only make access come and go.
package repair

import (
	"maps"
	"time"

	"github.com/policylatch/policylatch/internal/core/timing"
)

const (
	// Tries is how often one thing is put back.
	Tries = 3
	// Memory is how long without a repair makes the count start again.
	Memory = 24 * time.Hour
	// maxThings keeps a log within its item. What it has no room for is put back without being counted.
	maxThings = 2000
)

// Log is the recent repairs of one target. Its JSON is stored.
type Log struct {
	// Deployed is when the latest of the target's resources with AutoRepair was deployed.
	Deployed time.Time `json:"deployed"`
	// Things are by a policy's ARN, or by an assignment's account and assignee.
	Things map[string]Count `json:"things,omitempty"`
}

// Count is the repairs of one thing.
type Count struct {
	Repairs int       `json:"repairs"`
	Last    time.Time `json:"last"`
	GivenUp bool      `json:"givenUp,omitempty"`
}

// Current is the log, which may be nil, without what no longer counts. A deploy clears it.
func Current(log *Log, deployed, now time.Time) *Log {
	current := &Log{Deployed: deployed, Things: map[string]Count{}}
	if log != nil && !deployed.After(log.Deployed) {
		maps.Copy(current.Things, log.Things)
		maps.DeleteFunc(current.Things, func(_ string, c Count) bool { return !c.GivenUp && now.Sub(c.Last) > Memory })
	}
	return current
}

// Missing is told of a thing that has gone. It reports whether to put it back, and
// otherwise whether it is only now that we give up on it.
func (l *Log) Missing(thing string) (putBack, givenUpNow bool) {
	count := l.Things[thing]
	if count.Repairs < Tries {
		return true, false
	}
	givenUpNow, count.GivenUp = !count.GivenUp, true
	l.Things[thing] = count
	return false, givenUpNow
}

// Tried counts a repair, whether or not AWS allowed it. One that follows another so closely
// that a stale list could explain it is not counted again.
func (l *Log) Tried(thing string, now time.Time) {
	count, known := l.Things[thing]
	if (known || len(l.Things) < maxThings) && now.Sub(count.Last) >= timing.Staleness {
		l.Things[thing] = Count{Repairs: count.Repairs + 1, Last: now.Truncate(time.Second)}
	}
}

// HasGivenUp reports whether anything on the target is no longer put back.
func (l *Log) HasGivenUp() bool {
	for _, count := range l.Things {
		if count.GivenUp {
			return true
		}
	}
	return false
}
