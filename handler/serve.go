package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/lifecycle"
	"github.com/policylatch/policylatch/internal/parallel"
)

const (
	// lastHop keeps a chain of self-invocations, and the on-failure destination
	// after it, under the 16 at which Lambda cuts it off as a loop.
	lastHop = 13
	// longestReserve is the most of an invocation that is kept for handing over or answering.
	longestReserve = 20 * time.Second
	// stopGrace is how long the work may take to stop once told to.
	stopGrace = 3500 * time.Millisecond
	// lambdaRetries is how long Lambda takes over both retries of a failed invocation.
	lambdaRetries = 4 * time.Minute
	// lateSending is how long an answer is offered after CloudFormation should have stopped listening.
	lateSending = 10 * time.Second
)

var errStuck = errors.New("the work did not stop at its deadline")

// serve does the event's work, and then answers it or hands it to another invocation.
func (in *invocation) serve(ctx context.Context, event *event) error {
	answer, err := in.guarded(ctx, event)
	if errors.Is(err, errStuck) && !event.last() && time.Until(event.expires()) > lambdaRetries {
		// The process may only have been frozen, and another invocation has time to finish.
		err = &lifecycle.Unfinished{Received: event.Received}
	}
	if unfinished, ok := errors.AsType[*lifecycle.Unfinished](err); ok {
		if err = in.resume(ctx, event, unfinished); err == nil {
			return nil
		}
		if retry.WasInterrupted(err) && time.Until(event.expires()) > lambdaRetries {
			return err
		}
	}
	if err != nil {
		in.log.Error("giving up", "error", err.Error(), "stack trace", stackOf(err))
		event.Abandon = fmt.Sprintf("policylatch could not finish: %v. See its log, and deploy again.", err)
		if answer, err = in.guarded(ctx, event); err != nil {
			answer = owner.Answer{PhysicalID: event.FailedID(true), Failure: event.Abandon}
		}
	}
	if err := in.answer(ctx, event, answer); err != nil || !answer.Unacknowledged {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, workDeadline(ctx))
	defer cancel()
	return lifecycle.ReleaseUnacknowledged(ctx, in.provider, in.log, event.Event)
}

func stackOf(err error) string {
	if panicked, ok := errors.AsType[*parallel.Panic](err); ok {
		return panicked.Stack
	}
	return ""
}

// guarded runs the event's lifecycle, and returns in time even if that does not.
func (in *invocation) guarded(ctx context.Context, event *event) (owner.Answer, error) {
	work, cancel := context.WithDeadline(ctx, workDeadline(ctx))
	defer cancel()
	type result struct {
		answer owner.Answer
		err    error
	}
	results := make(chan result, 1)
	delivery := event.Event
	delivery.Last = event.last()
	go func() {
		var r result
		r.err = parallel.Catch(func() (err error) {
			r.answer, err = lifecycle.Run(work, in.provider, in.log, delivery)
			return err
		})
		results <- r
	}()

	stop, _ := work.Deadline()
	guard := min(
		time.Until(stop)+min(stopGrace, time.Until(invocationEnd(ctx))/6),
		time.Until(event.AnswerBy(time.Now()))+min(stopGrace, event.Timeout/40),
	)
	timer := time.NewTimer(guard)
	defer timer.Stop()
	select {
	case r := <-results:
		return r.answer, r.err
	case <-timer.C:
		return owner.Answer{}, errStuck
	}
}

func invocationEnd(ctx context.Context) time.Time {
	if end, ok := ctx.Deadline(); ok {
		return end
	}
	return time.Now().Add(defaultTimeout)
}

// workDeadline keeps back a third of the invocation's remaining time, up to
// longestReserve, for answering or handing over.
func workDeadline(ctx context.Context) time.Time {
	end := invocationEnd(ctx)
	return end.Add(-min(time.Until(end)/3, longestReserve))
}

func sendingContext(ctx context.Context, event *event) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(time.Until(workDeadline(ctx)), max(time.Until(event.expires()), lateSending)))
}
