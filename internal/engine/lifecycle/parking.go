package lifecycle

import (
	"context"
	"errors"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/round"
)

// Unfinished is returned when another invocation must go on with the event: at
// once, because this one is ending, or later, because the event is parked.
type Unfinished struct {
	// Received is when the event first arrived, and Throttles is as in Event.
	Received  time.Time
	Throttles int
	Parked    bool
	// Wakes are the times for which a parked event must be put in the queue. There
	// are none if other invocations have seen to that.
	Wakes []time.Time
}

func (*Unfinished) Error() string { return "the event needs another invocation" }

// wake reports whether the error stands for a long wait, and when that ends.
func wake(err error) (at time.Time, throttles int, parks bool) {
	if parked, ok := errors.AsType[*round.Parked](err); ok {
		return parked.Until, 0, true
	}
	if throttled, ok := errors.AsType[*retry.Throttled](err); ok {
		return time.Now().Add(throttled.After), throttled.Count, true
	}
	return time.Time{}, 0, false
}

// parking sets the attempt's timers if the error stands for a long wait. The record
// must then be stored before the messages are sent.
func (r *run) parking(err error) (*Unfinished, bool) {
	at, throttles, parks := wake(err)
	if !parks {
		return nil, false
	}
	attempt, end := r.record.Attempt(r.event.Key), r.workBy()
	if attempt.Failure != "" {
		end = r.withdrawBy()
	}
	if r.event.HandedOver {
		// The invocation before this one may have ended between storing its timers and sending them.
		attempt.Timers = owner.Timers{}
	}
	// Jitter keeps events that wait for the same thing from all waking in the same second.
	at = at.Add(retry.Jitter(r.invocation, time.Until(at).Abs()/16))
	wakes := attempt.Timers.Set(time.Now(), r.event.Invocation, at, end.Add(-timing.WakeMargin))
	return &Unfinished{Received: r.event.Received, Throttles: throttles, Parked: true, Wakes: wakes}, true
}

// keepProgress spares the next invocation the targets that are done.
func (r *run) keepProgress() {
	if r.record == nil || !r.recorded || len(r.progress.Done) == 0 {
		return
	}
	if attempt := r.record.Attempt(r.event.Key); attempt != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.invocation), timing.Leaving/2)
		defer cancel()
		attempt.Progress = r.progress
		if err := r.Records.Save(ctx, r.event.Event, r.record, nil); err != nil {
			r.log.Warn("progress not stored", "error", err.Error())
		}
	}
}
