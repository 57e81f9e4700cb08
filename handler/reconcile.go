package handler

import (
	"cmp"
	"context"
	"errors"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/engine/reconcile"
	"github.com/policylatch/policylatch/internal/parallel"
)

// reconcile serves the scheduled pass. One that fails is not retried, since the next is
// only minutes away. Every pass reports a count, because a zero is what clears the alarm.
func (in *invocation) reconcile(ctx context.Context, event *event) {
	err := in.misconfiguration()
	if event.Abandon != "" {
		err = cmp.Or(err, errors.New(event.Abandon))
	}
	if err == nil {
		work, cancel := context.WithDeadline(ctx, workDeadline(ctx))
		defer cancel()
		err = parallel.Catch(func() error { return reconcile.Run(work, in.provider, in.log, in.requestID) })
	}
	if err != nil {
		metrics.Count(ctx, metrics.ReconcileFailed, 1)
		in.log.Error("pass failed", "error", err.Error(), "stack trace", stackOf(err))
		return
	}
	metrics.Count(ctx, metrics.ReconcileFailed, 0)
}
