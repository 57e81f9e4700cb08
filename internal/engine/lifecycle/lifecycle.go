// Package lifecycle takes one event from its first receipt to its answer. Every
// decision is stored in the owner's record before it is acted on, so any number
// of deliveries of the event, at once or after a crash, do the same thing.
package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/round"
	"github.com/policylatch/policylatch/internal/store/table"
)

// Services are what an event's work uses.
type Services struct {
	Owners *owner.Store
	Rounds *round.Engine
	Stacks stacks.Client
	// Holders lists the principals that have a policy attached.
	Holders func(context.Context, attach.Policy) ([]attach.Target, error)
	Log     *slog.Logger
}

// Event is one delivery of an event.
type Event struct {
	owner.Event
	// Declare turns the event's properties into a spec that the limits allow.
	Declare func(context.Context) (attach.Spec, error)
	// Timeout is the resource's ServiceTimeout.
	Timeout time.Duration
	// Last says that no invocation can follow this one.
	Last bool
	// Abandon, if set, is why the event must fail without more work.
	Abandon string

	// removed says that the stack has been seen without the resource.
	removed bool
}

// Unfinished is returned when the context ends while the event still has time.
// Another invocation must go on with it.
type Unfinished struct {
	// Received is when the event first arrived.
	Received time.Time
}

func (*Unfinished) Error() string { return "the event needs another invocation" }

var conflictBackoff = retry.Backoff{First: 20 * time.Millisecond, Longest: 2 * time.Second}

// Run returns the event's answer. Its only error is *Unfinished.
func (s *Services) Run(ctx context.Context, event Event) (owner.Answer, error) {
	r := &run{Services: s, event: event, invocation: ctx, started: time.Now(), vouching: make(chan struct{}, 1)}
	// A first Create finds no record, so it tries its write without reading.
	if event.Kind == owner.Create && event.Abandon == "" {
		r.record = &owner.Record{}
	}
	for conflicts := 0; ; {
		answer, err := r.advance()
		if errors.Is(err, owner.ErrChanged) {
			r.record = nil
			err = r.within(r.answerBy(), func(ctx context.Context) error { return conflictBackoff.Wait(ctx, conflicts) })
			err = table.Wrap(s.Owners.Table, err)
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
	*Services
	event      Event
	invocation context.Context
	started    time.Time

	// record is nil when it must be read again.
	record *owner.Record
	// current is when the record was last known to be as we have it.
	current  time.Time
	vouching chan struct{}
	// recorded says that the table knows of the event.
	recorded bool
	// failure is why the event fails, even if that could not be stored.
	failure string
	// invalid is why the event could not begin.
	invalid   string
	progress  owner.Progress
	withdrawn bool
}

// advance takes the event one stored step further.
func (r *run) advance() (*owner.Answer, error) {
	if r.record == nil {
		return r.load()
	}
	attempt := r.record.Attempt(r.event.Key)
	if attempt == nil {
		return nil, r.begin()
	}
	if attempt.Failure == "" {
		if r.failure == "" {
			r.failure = r.event.Abandon
		}
		if r.failure == "" {
			err := r.within(r.workBy(), func(ctx context.Context) error { return r.work(ctx, attempt) })
			if errors.Is(err, owner.ErrChanged) || err != nil && r.interrupted() {
				return nil, err
			}
			r.failure = r.reason(err)
		}
		if r.failure != "" {
			// Stored first, so that no other delivery reports as made what we now withdraw.
			r.record.Fail(attempt, r.failure)
			return nil, r.save(nil)
		}
	} else if !r.withdrawn && r.event.Kind != owner.Delete {
		r.failure = attempt.Failure
		if err := r.within(r.withdrawBy(), func(ctx context.Context) error { return r.withdraw(ctx, attempt) }); err != nil {
			if r.interrupted() {
				return nil, err
			}
			r.Log.Error("claim not withdrawn; the resource's next event will try again", "error", r.reason(err))
		}
		r.withdrawn = true
	}
	return r.finish(attempt)
}

func (r *run) load() (answer *owner.Answer, err error) {
	asked := time.Now()
	err = r.within(r.answerBy(), func(ctx context.Context) (err error) {
		r.record, answer, err = r.Owners.Load(ctx, r.event.Event)
		return err
	})
	if err != nil {
		r.record = nil
		return nil, err
	}
	r.current = asked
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
	asked := time.Now()
	if attempt := r.record.Attempt(r.event.Key); attempt != nil {
		attempt.Progress = r.progress
	}
	err := r.within(r.answerBy(), func(ctx context.Context) error { return r.Owners.Save(ctx, r.event.Event, r.record, answer) })
	if err != nil {
		r.record = nil
		return err
	}
	r.current, r.recorded = asked, true
	return nil
}

func (r *run) begin() error {
	var (
		deploy = owner.Deploy{Removed: r.event.removed}
		spec   attach.Spec
	)
	err := r.within(r.workBy(), func(ctx context.Context) (err error) {
		if r.event.Abandon != "" {
			return errors.New(r.event.Abandon)
		}
		if !deploy.Removed && r.record.NeedsDeploy(r.event.Event) {
			if deploy, err = stacks.Describe(ctx, r.Stacks, r.event.Owner.StackID, r.event.Sent); err != nil {
				return err
			}
		}
		if r.record.NeedsHeldID(r.event.Event) {
			if deploy.HeldID, err = stacks.HeldID(ctx, r.Stacks, r.event.Owner); err != nil {
				return err
			}
		}
		var restored bool
		spec, restored = r.record.Restored(r.event.Event, deploy)
		if restored || r.event.Kind == owner.Delete || r.record.Late(r.event.Event) {
			return nil
		}
		if spec, err = r.event.Declare(ctx); err != nil {
			return err
		}
		return r.checkSettle(spec)
	})
	if err != nil && r.interrupted() {
		return err
	}
	r.invalid = r.reason(err)
	r.record.Begin(r.event.Event, deploy, spec, r.invalid)
	return r.save(nil)
}

func (r *run) finish(attempt *owner.Attempt) (*owner.Answer, error) {
	attempt.Progress = r.progress
	answer := r.record.Finish(attempt, r.event.Event)
	if err := r.save(&answer); err != nil {
		return nil, err
	}
	if attempt.Unknown {
		r.unknownID("the table never knew this id, so nothing was detached; was the table lost?")
	}
	return &answer, nil
}

func (r *run) unknownID(message string) {
	metrics.Count(r.invocation, metrics.UnknownID, 1)
	r.Log.Error(message, "physicalId", r.event.PhysicalID)
}

// withoutTable is the answer when the table cannot be used. Whatever was claimed
// is in the record, and goes with CloudFormation's next event.
func (r *run) withoutTable(err error) owner.Answer {
	reason := r.reason(err)
	if r.event.Kind == owner.Delete && owner.KindOfID(r.event.PhysicalID) == owner.UnrecordedID {
		r.Log.Warn("the table was not checked for a Create that had not reached it", "error", reason)
		return owner.Answer{PhysicalID: r.event.PhysicalID}
	}
	for _, earlier := range []string{r.failure, r.invalid} {
		if earlier != "" && earlier != reason {
			reason = earlier + " Also: " + reason
			break
		}
	}
	neverRecorded := !r.recorded && (r.invalid != "" || table.Unusable(err))
	return owner.Answer{PhysicalID: r.event.FailedID(!neverRecorded), Failure: reason}
}

// keepProgress spares the next invocation the targets that are done.
func (r *run) keepProgress() {
	if r.record == nil || !r.recorded || len(r.progress.Done) == 0 {
		return
	}
	if attempt := r.record.Attempt(r.event.Key); attempt != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.invocation), time.Second)
		defer cancel()
		attempt.Progress = r.progress
		if err := r.Owners.Save(ctx, r.event.Event, r.record, nil); err != nil {
			r.Log.Warn("progress not stored", "error", err.Error())
		}
	}
}
