package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/round"
	"github.com/policylatch/policylatch/internal/parallel"
)

// width is how many targets are worked on at once, each under its own lock.
const width = 8

// requestFailed is a request's outcome, as opposed to our failing to learn it.
type requestFailed struct{ reason string }

func (f *requestFailed) Error() string { return f.reason }

// submit has the request served on each target that an earlier invocation has not
// finished. A claim stops at its first failure; what takes something back goes on
// to the other targets.
func (p *phase) submit(ctx context.Context, targets []attach.Target, request ledger.Request, renamed renames) error {
	skipped := p.progress.Done[request.ID]
	failures := make([]error, len(targets)-skipped)
	succeeded := make([]bool, len(failures))
	_, err := parallel.Each(len(failures), width, func(i int) error {
		succeeded[i], failures[i] = p.submitOne(ctx, targets[skipped+i], request, renamed)
		if _, failed := errors.AsType[*requestFailed](failures[i]); failed && request.TakesBack() {
			return nil
		}
		return failures[i]
	})
	done := slices.Index(append(succeeded, false), false)
	if p.progress.Done == nil {
		p.progress.Done = map[string]int{}
	}
	p.progress.Done[request.ID] = skipped + done
	return cmp.Or(err, cmp.Or(failures...))
}

// submitOne returns false and no error if the target only awaits proof, which untilProven sees to.
func (p *phase) submitOne(ctx context.Context, target attach.Target, request ledger.Request, renamed renames) (succeeded bool, err error) {
	request.Renamed = renamed[target.Key()]
	report, err := p.tryUnderAnyName(ctx, target, request)
	switch awaiting, waits := errors.AsType[*round.AwaitingProof](err); {
	case waits && awaiting.Report.Failure == "":
		p.expectProof(awaiting.Until)
		return false, nil
	case waits:
		// A failure is certain already. The request that withdraws this one takes over its proof.
		report = awaiting.Report
	case err != nil:
		return false, err
	}
	err = p.report(ctx, target, request, report)
	return err == nil, err
}

// report notes what the answer must say of a request, and returns its failure.
func (p *phase) report(ctx context.Context, target attach.Target, request ledger.Request, report ledger.Report) error {
	for _, policy := range report.Left {
		p.noteLeftAttached(target, policy, string(policy))
	}
	for _, note := range report.Notes {
		p.note(note)
	}
	if report.Unprovisioned {
		metrics.Count(ctx, metrics.ProvisioningOwed, 1)
	}
	if report.Failure == "" {
		return nil
	}
	if request.ExcusedInRollback(report) {
		if deploy, err := stacks.Describe(ctx, p.Stacks, p.event.Owner.StackID, p.event.Sent); err == nil && deploy.RollingBack {
			p.note(report.Failure)
			return nil
		}
	}
	return &requestFailed{report.Failure}
}

// noteLeftAttached notes an attachment that should go and may not, under the given name.
func (p *phase) noteLeftAttached(target attach.Target, policy attach.Policy, name string) {
	items, why := &p.progress.Left, "the allow-lists do not cover removing it"
	if policy.IsQuarantine() {
		items, why = &p.progress.Quarantined, "it is AWS's quarantine for a leaked key"
	}
	p.log.Warn("left attached: "+why, "target", target.String(), "policy", policy)
	p.list(items, name)
}

// note adds to what the answer says.
func (p *phase) note(text string) {
	p.log.Info("note", "text", text)
	p.list(&p.progress.Notes, text)
}

func (p *phase) list(items *[]string, item string) {
	p.listing.Lock()
	defer p.listing.Unlock()
	*items = owner.AddListed(*items, item)
}
