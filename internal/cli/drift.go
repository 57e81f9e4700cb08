package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

func (o *options) driftCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "drift [TARGET...]",
		Short: "Compare what is claimed with what AWS shows",
		Long: "Compare what is claimed with what AWS shows, on the given targets or on all.\n" +
			"It changes nothing. It exits with 0 when clean, 2 on drift and 1 on error.",
		Example:           "  policylatch drift --output json",
		ValidArgsFunction: completeTargets(many),
		RunE: o.online(func(ctx context.Context, s *session, args []string) error {
			report, unfinished := s.scan(ctx, args)
			if unfinished != nil && len(report.Findings) == 0 {
				return unfinished
			}
			result := struct {
				drift.Report
				Finished bool `json:"finished"`
			}{report, unfinished == nil}
			if err := cmp.Or(s.show(result, func(p *page) { writeReport(p, report, result.Finished) }), unfinished); err != nil {
				return err
			}
			if len(report.Findings) > 0 {
				return errDrift
			}
			return nil
		}),
	}
}

// scan looks for drift on the TARGET arguments. A mistyped one is an error, never "no drift".
func (s *session) scan(ctx context.Context, args []string) (drift.Report, error) {
	var only []attach.Target
	for _, arg := range args {
		snapshot, _, err := s.survey(ctx, arg)
		if err != nil {
			return drift.Report{}, err
		}
		only = append(only, snapshot.Ledger.Target)
	}
	return s.scanner.Scan(ctx, only...)
}

func writeReport(p *page, report drift.Report, finished bool) {
	var last attach.Target
	for _, f := range report.Findings {
		if f.Target != last {
			p.line("%s", f.Target)
			last = f.Target
		}
		tone := yellow
		if f.Kind == drift.Missing || f.Kind == drift.Extra {
			tone = red
		}
		p.row(tone, string(f.Kind), cmp.Or(string(f.Policy), "-"), ownerName(f.Owner), f.Detail)
	}
	checked := terminal.Count(report.Claims, "claim") + " on " + terminal.Count(report.Targets, "target")
	switch {
	case !finished:
		p.line("%s before the scan stopped.", terminal.Count(len(report.Findings), "finding"))
	case len(report.Findings) == 0:
		p.line("No drift in %s.", checked)
	default:
		p.line("%s in %s.", terminal.Count(len(report.Findings), "finding"), checked)
	}
	writeDeploying(p, report.Deploying)
}

func writeDeploying(p *page, stacks []string) {
	if len(stacks) > 0 {
		p.line("Not checked, because a deploy is under way: %s.", strings.Join(stacks, ", "))
	}
}

func ownerName(owner attach.Owner) string {
	if owner.StackID == "" {
		return "-"
	}
	return owner.String()
}
