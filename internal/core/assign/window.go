package assign

import "time"

const (
	// Outstanding is how many operations an instance may have at once (assumption assignment-limit).
	Outstanding = 15
	// probeInterval is how long after being throttled we keep to what we have.
	probeInterval = 8 * time.Second
	// smallestShare is the least that is worth an invocation. Many with one operation each would use up
	// Lambda's concurrency, and Lambda then holds other events back for minutes.
	smallestShare = 2
	// spacing spreads the operations out. Each needs about three of the 20 calls that a second allows.
	spacing = 150 * time.Millisecond

	// The first read of a status is made at an age that most operations have ended by.
	// It starts at firstGuess, rises after each read that was too early, and sinks ever faster while none is.
	firstGuess   = 3 * time.Second
	tooEarlyStep = 250 * time.Millisecond
	inTimeStep   = 2 * time.Millisecond
)

// Window is one invocation's share of the instance's operations. Other invocations and other
// tools draw on the same limit, and only throttling tells of them. So an operation that ends
// makes room for the next, and the share grows by one at a time until AWS says no.
//
// It is only pacing: a wrong share costs time or throttled calls, and never an assignment.
type Window struct {
	// share is how many we may have; running are accepted, and asking await AWS's answer.
	share, running, asking int
	probeAt, nextAt        time.Time
	// adjusted is how far the age of the first read has moved from firstGuess.
	adjusted time.Duration
	// inTime counts the first reads since one was too early.
	inTime int
}

// Share is how many operations can be kept going.
func (w *Window) Share() int { return w.share }

// Ask reports whether an operation may be asked for now, and counts it if so.
// Otherwise it gives the time at which that may change by itself, if there is one.
func (w *Window) Ask(now time.Time) (ok bool, retry time.Time) {
	ours := w.running + w.asking
	switch {
	case now.Before(w.nextAt):
		return false, w.nextAt
	case ours < w.share:
	case now.Before(w.probeAt):
		return false, w.probeAt
	case ours >= Outstanding || w.asking > 0:
		return false, time.Time{}
	}
	w.asking, w.nextAt = w.asking+1, now.Add(spacing)
	return true, time.Time{}
}

// Answered takes AWS's answer to a call that Ask allowed.
func (w *Window) Answered(now time.Time, state State) {
	w.asking--
	switch state {
	case Running:
		w.running++
		w.share = max(w.share, w.running)
	case Throttled:
		w.share, w.probeAt = w.running+w.asking, now.Add(probeInterval)
	}
}

// Ended is for an operation that was Running.
func (w *Window) Ended() { w.running-- }

// Crowded reports whether others have nearly all the room, so that the caller should finish what it has begun and come back later.
func (w *Window) Crowded(now time.Time) bool {
	return w.share < smallestShare && now.Before(w.probeAt)
}

// FirstRead is the age at which an operation's status is first worth reading.
func (w *Window) FirstRead() time.Duration { return firstGuess + w.adjusted }

// FirstReadWas learns from such a read, which was made when FirstRead gave that age.
func (w *Window) FirstReadWas(age time.Duration, state State) {
	if state == Running || state == Unknown {
		w.inTime = 0
		w.adjusted = min(max(w.adjusted, age+tooEarlyStep-firstGuess), slowOperation/2)
	} else {
		w.inTime++
		w.adjusted = max(w.adjusted-time.Duration(w.inTime)*inTimeStep, tooEarlyStep-firstGuess)
	}
}
