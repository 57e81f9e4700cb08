// Package handler is the Lambda function behind policylatch's custom resources.
// It reads CloudFormation's event, keeps to the deadlines, and sees to it that
// the event is answered whatever becomes of the work.
package handler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/parallel"
)

// Handler serves CloudFormation's events, the queue of parked ones, Lambda's reports
// of those that it gave up on, and the schedules. It is safe for concurrent use.
type Handler struct {
	lambda    *lambda.Client
	log       *slog.Logger
	responder responder
	provider  *provider.Provider
	// misconfigured is why there is no provider.
	misconfigured error
}

// New returns a handler that reads its POLICYLATCH_* settings with getenv and
// logs JSON lines. It cannot fail: with bad settings it answers each event
// FAILED and says why, where a function that did not start would answer none.
func New(cfg aws.Config, getenv func(string) string, logs io.Writer) *Handler {
	h := &Handler{
		lambda:    lambda.NewFromConfig(retry.Configure(cfg)),
		log:       slog.New(slog.NewJSONHandler(logs, nil)),
		responder: newResponder(cfg.HTTPClient, getenv("POLICYLATCH_RESPONSE_HOSTS")),
	}
	h.provider, h.misconfigured = provider.New(cfg, getenv)
	return h
}

// invocation is one call of Invoke.
type invocation struct {
	*Handler
	log       *slog.Logger
	requestID string
	function  string
	account   attach.Account
}

// Invoke implements lambda.Handler. It returns an error only when Lambda's retry
// could help. The context must carry Lambda's deadline and lambdacontext.
func (h *Handler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	in := &invocation{Handler: h}
	if invoked, ok := lambdacontext.FromContext(ctx); ok {
		in.requestID, in.function = invoked.AwsRequestID, invoked.InvokedFunctionArn
	}
	if function, err := arn.Parse(in.function); err == nil {
		in.account = attach.Account{Partition: function.Partition, ID: function.AccountID}
	}
	in.log = h.log.With("invocation", in.requestID)

	ctx, figures := metrics.Collect(retry.WithSeed(ctx, in.requestID))
	defer figures.Log(in.log)
	ctx = retry.WithObserver(ctx, func(error) { metrics.Count(ctx, metrics.Retries, 1) })
	result := []byte("null")
	err := parallel.Catch(func() (err error) {
		event := parseEvent(payload, time.Now())
		if len(event.parked) == 0 {
			return in.dispatch(ctx, event)
		}
		result, err = in.wake(ctx, event.parked)
		return err
	})
	return result, err
}

// misconfiguration is why the function cannot work here, or nil.
func (in *invocation) misconfiguration() error {
	if in.misconfigured != nil {
		return in.misconfigured
	}
	return in.provider.CheckTable(in.account)
}

func (in *invocation) dispatch(ctx context.Context, event *event) error {
	if event.drift && event.Abandon != "" {
		// A scan that never finishes must not look like an account with no drift.
		metrics.Count(ctx, metrics.Drift, 1)
		in.log.Error("drift scan given up")
		return nil
	}
	if event.drift {
		return in.reportDrift(ctx)
	}
	if event.reconcile {
		in.reconcile(ctx, event)
		return nil
	}
	in.log = in.log.With("stack", event.Owner.StackID, "resource", event.Owner.LogicalID, "event", event.Key)
	if err := in.responder.check(event.responseURL); err != nil {
		// Nobody could be told of a change, so none is made.
		metrics.Count(ctx, metrics.Unanswered, 1)
		in.log.Error("event ignored", "error", err.Error())
		return nil
	}
	in.log.Info("event received", "requestType", event.Kind, "resourceType", event.ResourceType, "physicalId", event.PhysicalID, "hop", event.hop)

	if reason := in.refusal(event); reason != "" {
		answer := owner.Answer{PhysicalID: event.FailedID(event.WorkedOn()), Failure: reason}
		// Nothing was recorded under such an id, so failing its Delete would only block a rollback.
		if event.Kind == owner.Delete && owner.KindOfID(event.PhysicalID) == owner.UnrecordedID {
			answer.Failure = ""
		}
		return in.answer(ctx, event, answer)
	}
	event.Account, event.Invocation, event.MayPark = in.account, in.requestID, event.MayPark && in.provider.Queue != nil
	return in.serve(ctx, event)
}

// refusal says why the event gets no further than this, or "".
func (in *invocation) refusal(event *event) string {
	stack, err := arn.Parse(event.Owner.StackID)
	switch {
	case event.malformed != "":
		return event.malformed
	case in.misconfiguration() != nil:
		return fmt.Sprintf("The policylatch function is misconfigured: %v.", in.misconfiguration())
	case err != nil:
		return "StackId is not an ARN. Send the event as CloudFormation would."
	case stack.AccountID != in.account.ID || stack.Partition != in.account.Partition:
		return fmt.Sprintf("This function serves only stacks in its own account, %s. "+
			"Deploy policylatch in the stack's account, and use that ServiceToken.", in.account.ID)
	}
	return ""
}

// answer sends the answer. If this invocation has no time left for that, it has another send it.
func (in *invocation) answer(ctx context.Context, event *event, answer owner.Answer) error {
	sending, cancel := sendingContext(ctx, event)
	defer cancel()
	err := in.responder.send(sending, event.responseURL, encodeAnswer(event, answer))
	switch {
	case err == nil && answer.Failure == "":
		metrics.Count(ctx, metrics.Succeeded, 1)
		in.log.Info("answered", "status", "SUCCESS", "physicalId", answer.PhysicalID, "note", answer.Note)
		return nil
	case err == nil:
		metrics.Count(ctx, metrics.Failed, 1)
		in.log.Warn("answered", "status", "FAILED", "physicalId", answer.PhysicalID, "reason", answer.Failure)
		return nil
	}
	worthRetrying := !errors.Is(err, errAnswerRefused) && time.Now().Before(event.expires())
	if worthRetrying && !event.last() && in.handOver(ctx, event) == nil {
		return nil
	}
	metrics.Count(ctx, metrics.Unanswered, 1)
	in.log.Error("answer not delivered", "error", err.Error())
	if worthRetrying {
		return fmt.Errorf("answer not delivered: %w", err)
	}
	return nil
}
