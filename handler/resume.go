package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/lifecycle"
	"github.com/policylatch/policylatch/internal/parallel"
)

// resume has another invocation go on with the event: later if it is parked, and
// otherwise at once.
func (in *invocation) resume(ctx context.Context, event *event, unfinished *lifecycle.Unfinished) error {
	event.Received, event.Throttles = unfinished.Received, unfinished.Throttles
	if !unfinished.Parked {
		return in.handOver(ctx, event)
	}
	err := in.park(ctx, event, unfinished.Wakes)
	if err != nil {
		// The event must still be answered, so it goes on as if there were no queue.
		in.log.Error("not parked", "error", err.Error())
		event.MayPark = false
		return in.handOver(ctx, event)
	}
	return nil
}

func (in *invocation) park(ctx context.Context, event *event, wakes []time.Time) error {
	// An install with a queue lets its function recurse, so the hops count from 0 again.
	payload, err := event.continued(0)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, min(time.Until(workDeadline(ctx)), timing.WakeMargin/2))
	defer cancel()
	if _, err := parallel.Each(len(wakes), len(wakes), func(i int) error {
		return in.provider.Queue.Send(ctx, payload, wakes[i])
	}); err != nil {
		return err
	}
	metrics.Count(ctx, metrics.Parked, 1)
	in.log.Info("parked", "until", wakes)
	return nil
}

// handOver invokes this function again with the event.
func (in *invocation) handOver(ctx context.Context, event *event) error {
	payload, err := event.continued(event.hop + 1)
	if err == nil {
		err = in.invokeSelf(ctx, payload)
	}
	if err == nil {
		in.log.Info("handed over to another invocation", "hop", event.hop+1)
	}
	return err
}

func (in *invocation) invokeSelf(ctx context.Context, payload []byte) error {
	ctx, cancel := context.WithDeadline(ctx, workDeadline(ctx))
	defer cancel()
	_, err := in.lambda.Invoke(ctx, &lambda.InvokeInput{FunctionName: &in.function, InvocationType: types.InvocationTypeEvent, Payload: payload})
	if err != nil {
		return fmt.Errorf("the function could not invoke itself to go on: %w", err)
	}
	return nil
}

// wake serves the queue. It only passes each parked event to an invocation of its
// own, so that a woken event has Lambda's retries and the on-failure function, as
// a new one has. Its result names the messages that SQS must deliver again.
func (in *invocation) wake(ctx context.Context, messages []events.SQSMessage) ([]byte, error) {
	errs := make([]error, len(messages))
	_, err := parallel.Each(len(messages), len(messages), func(i int) error {
		errs[i] = in.wakeOne(ctx, []byte(messages[i].Body))
		return nil
	})
	if err != nil {
		return nil, err
	}
	var response events.SQSEventResponse
	for i, err := range errs {
		if err != nil {
			in.log.Error("parked event not woken", "error", err.Error())
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: messages[i].MessageId})
		}
	}
	return json.Marshal(response)
}

// wakeOne parks the event again if it cannot pass it on. SQS would deliver the message
// again only after its visibility timeout, which is longer than many a ServiceTimeout.
func (in *invocation) wakeOne(ctx context.Context, body []byte) error {
	err := in.invokeSelf(ctx, body)
	if err == nil {
		return nil
	}
	now := time.Now()
	event := parseEvent(body, now)
	// Each new message is kept for its own hour, so only the event's end stops this.
	if in.misconfigured != nil || in.provider.Queue == nil || !event.Resumed || now.After(event.expires()) {
		return err
	}
	if parkErr := in.park(ctx, event, []time.Time{now.Add(timing.LongestPause)}); parkErr != nil {
		return errors.Join(err, parkErr)
	}
	in.log.Error("parked event not woken; it is parked again", "error", err.Error())
	return nil
}
