package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/policylatch/policylatch/internal/aws/iamtarget"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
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
		// The process may only have been frozen, and another has time to finish.
		err = &lifecycle.Unfinished{Received: event.Received}
	}
	if unfinished, ok := errors.AsType[*lifecycle.Unfinished](err); ok {
		event.Received = unfinished.Received
		if err = in.handOver(ctx, event); err == nil {
			return nil
		}
		if retry.WasInterrupted(err) && time.Until(event.expires()) > lambdaRetries {
			return err
		}
	}
	if err != nil {
		in.log.Error("giving up", "error", err.Error(), "stack trace", stackOf(err))
		event.abandon = fmt.Sprintf("policylatch could not finish: %v. See its log, and deploy again.", err)
		if answer, err = in.guarded(ctx, event); err != nil {
			answer = owner.Answer{PhysicalID: event.FailedID(true), Failure: event.abandon}
		}
	}
	if err := in.answer(ctx, event, answer); err != nil || !answer.Strays {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, workDeadline(ctx))
	defer cancel()
	return in.services(event).ReleaseStrays(ctx, in.lifecycleEvent(event))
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
	services, job := in.services(event), in.lifecycleEvent(event)
	go func() {
		var r result
		r.err = parallel.Catch(func() (err error) {
			r.answer, err = services.Run(work, job)
			return err
		})
		results <- r
	}()

	stop, _ := work.Deadline()
	guard := min(
		time.Until(stop)+min(stopGrace, time.Until(invocationEnd(ctx))/6),
		time.Until(lifecycle.AnswerBy(event.Received, event.timeout, time.Now()))+min(stopGrace, event.timeout/40),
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

func (in *invocation) services(event *event) *lifecycle.Services {
	p := in.provider
	return &lifecycle.Services{
		Owners:  &owner.Store{Table: p.Table, Client: p.DynamoDB},
		Rounds:  p.Rounds(fmt.Sprintf("%s (invocation %s)", event.Owner, in.requestID), in.log),
		Stacks:  p.CloudFormation,
		Holders: iamtarget.Adapter{Client: p.IAM}.Holders,
		Log:     in.log,
	}
}

func (in *invocation) lifecycleEvent(event *event) lifecycle.Event {
	return lifecycle.Event{
		Event: event.Event, Timeout: event.timeout, Last: event.last(), Abandon: event.abandon,
		Declare: func(ctx context.Context) (attach.Spec, error) { return in.declare(ctx, event) },
	}
}

// handOver invokes this function again with the event.
func (in *invocation) handOver(ctx context.Context, event *event) error {
	payload, err := event.continued()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, workDeadline(ctx))
	defer cancel()
	_, err = lambda.NewFromConfig(retry.Configure(in.aws)).Invoke(ctx, &lambda.InvokeInput{
		FunctionName: &in.function, InvocationType: types.InvocationTypeEvent, Payload: payload,
	})
	if err != nil {
		return fmt.Errorf("the function could not invoke itself to go on: %w", err)
	}
	in.log.Info("handed over to another invocation", "hop", event.hop+1)
	return nil
}

func invocationEnd(ctx context.Context) time.Time {
	if end, ok := ctx.Deadline(); ok {
		return end
	}
	return time.Now().Add(defaultTimeout)
}

// workDeadline leaves a third of the invocation's remaining time for what comes next.
func workDeadline(ctx context.Context) time.Time {
	end := invocationEnd(ctx)
	return end.Add(-min(time.Until(end)/3, longestReserve))
}

func sendingContext(ctx context.Context, event *event) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(time.Until(workDeadline(ctx)), max(time.Until(event.expires()), lateSending)))
}
