// Package lifecycle takes one event from its first receipt to its answer. Every
// decision is stored in the resource's record before it is acted on, so any number
// of deliveries of the event, at once or after a crash, do the same thing.
package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/store/records"
	"github.com/policylatch/policylatch/internal/store/table"
)

// Event is one delivery of an event.
type Event struct {
	owner.Event
	ResourceType       string
	ResourceProperties map[string]any
	// Triggered says that the event is an Update which changes the property Trigger.
	Triggered bool
	// Timeout is the resource's ServiceTimeout.
	Timeout time.Duration
	// Abandon, if set, is why the event must fail without more work.
	Abandon string

	// Account is where the function runs, and Invocation is Lambda's request id.
	Account    attach.Account
	Invocation string
	// Resumed says that an earlier invocation has worked on the event, and Throttles
	// how far its backoff had come.
	Resumed   bool
	Throttles int
	// HandedOver says that the earlier invocation passed it on directly, and not through the queue.
	HandedOver bool
	// Last says that no invocation can follow this one, and MayPark that there is a queue to wait in.
	Last, MayPark bool

	// removed says that the stack has been seen without the resource.
	removed bool
}

// WorkedOn reports whether an earlier invocation may have recorded the event, and acted on it.
func (e Event) WorkedOn() bool { return e.Resumed || e.Abandon != "" }

var conflictBackoff = retry.Backoff{First: 20 * time.Millisecond, Longest: 2 * time.Second}

// Run returns the event's answer. Its only error is *Unfinished.
func Run(ctx context.Context, p *provider.Provider, log *slog.Logger, event Event) (owner.Answer, error) {
	r := &run{Provider: p, log: log, event: event, invocation: retry.WithPriorThrottles(ctx, event.Throttles), started: time.Now()}
	// A first Create finds no record, so it tries its write without reading.
	if event.Kind == owner.Create && event.Abandon == "" && !event.Resumed {
		r.record = &owner.Record{}
	}
	for conflicts := 0; ; {
		answer, err := r.advance()
		if unfinished, parks := r.parking(err); parks {
			if err = r.save(nil); err == nil {
				return owner.Answer{}, unfinished
			}
		}
		if errors.Is(err, records.ErrChanged) {
			r.record = nil
			err = r.within(r.answerBy(), func(ctx context.Context) error { return conflictBackoff.Wait(ctx, conflicts) })
			err = table.Wrap(p.Table, err)
			conflicts++
		}
		switch {
		case answer != nil:
			return *answer, nil
		case err == nil:
		case r.interrupted():
			r.keepProgress()
			return owner.Answer{}, &Unfinished{Received: r.event.Received}
		default:
			return r.withoutTable(err), nil
		}
	}
}

// run is one invocation's work on an event.
type run struct {
	*provider.Provider
	log        *slog.Logger
	event      Event
	invocation context.Context
	started    time.Time

	// record is nil when it must be read again.
	record *owner.Record
	// recorded says that the table knows of the event.
	recorded bool
	// failure is why the event fails, even if that could not be stored.
	failure string
	// invalid is why the event could not begin.
	invalid  string
	progress owner.Progress
	// withdrawn says that the withdrawal of a failed event has been tried.
	withdrawn, withdrawalFailed bool
}

// advance takes the event one stored step further: it is read, begun, worked on,
// withdrawn if the work has failed, and answered.
func (r *run) advance() (*owner.Answer, error) {
	if r.record == nil {
		return r.load()
	}
	attempt := r.record.Attempt(r.event.Key)
	switch {
	case attempt == nil:
		return nil, r.begin()
	case attempt.Failure == "":
		if r.failure == "" {
			r.failure = r.event.Abandon
		}
		if r.failure == "" {
			err := r.during(r.workBy(), func(ctx context.Context, p *phase) error { return p.work(ctx, attempt) })
			if r.shouldResumeLater(err) {
				return nil, err
			}
			if r.failure = r.reason(err); r.record == nil {
				// The work could not store the record, which must be read again.
				return nil, nil
			}
		}
		if r.failure != "" {
			// Stored first, so that no other delivery reports as made what we now withdraw.
			r.record.Fail(attempt, r.failure)
			return nil, r.save(nil)
		}
	case !r.withdrawn && r.event.Kind != owner.Delete:
		r.failure = attempt.Failure
		err := r.during(r.withdrawBy(), func(ctx context.Context, p *phase) error {
			return p.untilProven(ctx, func() error { return p.withdraw(ctx, attempt) })
		})
		if r.shouldResumeLater(err) {
			return nil, err
		}
		if r.withdrawn, r.withdrawalFailed = true, err != nil; err != nil {
			r.log.Error("claim not withdrawn; the resource's next event will try again", "error", r.reason(err))
		}
	}
	return r.finish(attempt)
}

// shouldResumeLater reports whether the error is no failure: the work has stopped for now, and will be taken up again.
func (r *run) shouldResumeLater(err error) bool {
	_, _, parks := wake(err)
	return parks || errors.Is(err, records.ErrChanged) || err != nil && r.interrupted()
}

func (r *run) load() (answer *owner.Answer, err error) {
	err = r.within(r.answerBy(), func(ctx context.Context) (err error) {
		r.record, answer, err = r.Records.Load(ctx, r.event.Event)
		return err
	})
	if err != nil {
		r.record = nil
		return nil, err
	}
	if attempt := r.record.Attempt(r.event.Key); attempt != nil {
		if !r.recorded {
			r.progress = attempt.Progress
		}
		r.recorded = true
		if attempt.Received.Before(r.event.Received) {
			r.event.Received = attempt.Received
		}
	}
	return answer, nil
}

func (r *run) save(answer *owner.Answer) error {
	if attempt := r.record.Attempt(r.event.Key); attempt != nil {
		attempt.Progress = r.progress
	}
	err := r.within(r.answerBy(), func(ctx context.Context) error { return r.Records.Save(ctx, r.event.Event, r.record, answer) })
	if err != nil {
		r.record = nil
		return err
	}
	r.recorded = true
	return nil
}

func (r *run) finish(attempt *owner.Attempt) (*owner.Answer, error) {
	attempt.Progress = r.progress
	answer := r.record.Finish(attempt, r.event.Event)
	r.leaveForPass()
	if err := r.save(&answer); err != nil {
		return nil, err
	}
	if attempt.Unknown && r.event.Kind == owner.Delete && attempt.Failure == "" {
		metrics.Count(r.invocation, metrics.UnknownID, 1)
		r.log.Error("the table never knew this id, so nothing was detached; was the table lost?", "physicalId", r.event.PhysicalID)
	}
	return &answer, nil
}

// withoutTable is the answer when the table cannot be used. Whatever was claimed
// is in the record, and goes with CloudFormation's next event.
func (r *run) withoutTable(err error) owner.Answer {
	reason := r.reason(err)
	if r.event.Kind == owner.Delete && owner.KindOfID(r.event.PhysicalID) == owner.UnrecordedID {
		r.log.Warn("the table was not checked for a Create that had not reached it", "error", reason)
		return owner.Answer{PhysicalID: r.event.PhysicalID}
	}
	for _, earlier := range []string{r.failure, r.invalid} {
		if earlier != "" && earlier != reason {
			reason = earlier + " Also: " + reason
			break
		}
	}
	neverRecorded := !r.recorded && !r.event.WorkedOn() && (r.invalid != "" || table.Unusable(err))
	return owner.Answer{PhysicalID: r.event.FailedID(!neverRecorded), Failure: reason}
}
