package handler

import (
	"cmp"
	"context"
	"fmt"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

// reportDrift serves the schedule. It logs and counts what has drifted, and changes nothing.
func (in *invocation) reportDrift(ctx context.Context) error {
	report, err := in.scan(ctx)
	err = cmp.Or(err, report.NotChecked.Err())
	for _, f := range report.Findings {
		in.log.Warn("drift", "kind", f.Kind, "target", f.Target.String(), "policy", f.Policy, "principal", f.Assignee.ID, "account", f.Account,
			"stack", f.Owner.StackID, "resource", f.Owner.LogicalID, "claim", f.Claim, "detail", f.Detail)
	}
	// A count of zero clears the alarm, so only a finished scan may report one.
	if err == nil || len(report.Findings) > 0 {
		metrics.Count(ctx, metrics.Drift, len(report.Findings))
		metrics.Count(ctx, metrics.ProvisioningOwed, report.Count(drift.Owed))
	}
	log := in.log.With("targets", report.Targets, "claims", report.Claims, "findings", len(report.Findings), "deploying", report.Deploying,
		"notChecked", report.NotChecked)
	if err != nil {
		log.Error("drift scan unfinished", "error", err.Error())
		return fmt.Errorf("drift scan unfinished: %w", err)
	}
	log.Info("drift scan finished")
	return nil
}

func (in *invocation) scan(ctx context.Context) (drift.Report, error) {
	if err := in.misconfiguration(); err != nil {
		return drift.Report{}, err
	}
	ctx, cancel := context.WithDeadline(ctx, workDeadline(ctx))
	defer cancel()
	return drift.New(in.provider).Scan(ctx)
}
