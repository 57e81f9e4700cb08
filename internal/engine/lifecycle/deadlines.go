package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/parallel"
)

var errOutOfTime = errors.New("time ran out")

// AnswerBy is when the answer must be ready, for an invocation that started then.
func (e Event) AnswerBy(started time.Time) time.Time {
	if end := e.deadline(); end.After(started) {
		return end
	}
	return started.Add(timing.Overtime)
}

// deadline allows for the time between CloudFormation's sending of the event and our record
// of it, in which Lambda may have held it back or an invocation may have died. Only the URL's
// signing time tells of that (assumption response-url), so it may cost a quarter of the time at most.
func (e Event) deadline() time.Time {
	unseen := min(max(e.Received.Sub(e.Sent)-timing.ClockSkew, 0), e.Timeout/4)
	return e.Received.Add(e.Timeout - unseen - min(e.Timeout/10, timing.Sending))
}

// span is when this event's time ends, and how much of it there is to divide.
func (r *run) span() (end time.Time, length time.Duration) {
	end, length = r.event.deadline(), r.event.Timeout
	if last, ok := r.invocation.Deadline(); ok && r.event.Last && last.Before(end) {
		end, length = last, last.Sub(r.started)
	}
	return end, length
}

func (r *run) workBy() time.Time {
	end, length := r.span()
	return end.Add(-min(length/5, timing.Withdrawing))
}

func (r *run) withdrawBy() time.Time {
	_, length := r.span()
	return r.answerBy().Add(-min(length/20, timing.Storing, r.answerBy().Sub(r.started)/4))
}

func (r *run) answerBy() time.Time {
	if end, _ := r.span(); end.After(r.started) {
		return end
	}
	return r.started.Add(timing.Overtime)
}

func (r *run) within(end time.Time, work func(context.Context) error) error {
	ctx, cancel := context.WithDeadlineCause(r.invocation, end, errOutOfTime)
	defer cancel()
	return parallel.Catch(func() error { return work(ctx) })
}

// interrupted reports whether the invocation has ended before the event's time has.
func (r *run) interrupted() bool {
	return r.invocation.Err() != nil && !r.event.Last && time.Now().Before(r.answerBy())
}

// reason words an error for the stack's events. It is "" for nil.
func (r *run) reason(err error) string {
	if err == nil {
		return ""
	}
	if panicked, ok := errors.AsType[*parallel.Panic](err); ok {
		r.log.Error("panic", "value", fmt.Sprint(panicked.Value), "stack", panicked.Stack)
		return "policylatch met a fault of its own; its log has the details. Deploy again, and please report it."
	}
	if !errors.Is(err, errOutOfTime) && !errors.Is(err, context.DeadlineExceeded) {
		return err.Error()
	}
	if end, _ := r.span(); end.Before(r.event.deadline()) {
		return fmt.Sprintf("Not finished within the invocations that Lambda allows one event. Raise the function's timeout. %v", err)
	}
	if !r.event.deadline().After(r.started) {
		// Whatever this invocation was cut off in, it is not the cause.
		return fmt.Sprintf("Not finished within ServiceTimeout (%.0f s): the event reached the function only after its time was up. "+
			"Lambda held it back, an invocation crashed, or SQS did not wake it. Deploy again.", r.event.Timeout.Seconds())
	}
	return fmt.Sprintf("Not finished within ServiceTimeout (%.0f s). Deploy again, or raise it. %v", r.event.Timeout.Seconds(), err)
}
