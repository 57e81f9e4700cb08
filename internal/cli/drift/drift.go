// Package drift reports how AWS and the stacks differ from the table.
package drift

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/scan"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

// Command is "policylatch drift".
func Command() *cobra.Command {
	var options scan.Options
	cmd := &cobra.Command{
		Use:   "drift [TARGET...]",
		Short: "Compare what is claimed with what AWS shows",
		Long: "Compare the table with what IAM, Identity Center and the stacks show, on the given targets or on all.\n" +
			"It changes nothing, and lists what it did not check. It exits with 0 when clean, 2 on drift,\nand 1 on error or if anything could not be read.",
		Example:           "  policylatch drift --output json",
		ValidArgsFunction: session.CompleteTargets(command.Many),
		RunE: session.Online(func(ctx context.Context, s *session.Session, args []string) (session.Result, error) {
			limitsErr := s.KeepToFunctionLimits(ctx)
			report, unfinished := options.Run(ctx, s, args)
			if unfinished != nil && len(report.Findings) == 0 {
				return session.Result{}, unfinished
			}
			const limits = "whether the allow-lists cover the claims"
			if errors.Is(limitsErr, installs.ErrNone) {
				report.NotChecked = append(report.NotChecked, coverage.Noted("%s: %v", limits, limitsErr)...)
			} else {
				report.NotChecked = append(report.NotChecked, coverage.Unread(limitsErr, limits)...)
			}
			r := result{report, unfinished == nil}
			return session.Result{JSON: r, Text: r.write, Gaps: r.NotChecked, Findings: len(r.Findings) > 0}, unfinished
		}),
	}
	options.AddFlags(cmd)
	return cmd
}

type result struct {
	drift.Report
	Finished bool `json:"finished"`
}

func (r result) write(p *terminal.Page) {
	scan.WriteFindings(p, r.Findings)
	for _, hold := range r.Holds {
		p.Line("%s is %s", hold.Target, terminal.Hold(hold))
	}
	checked := terminal.Count(r.Claims, "claim") + " on " + terminal.Count(r.Targets, "target")
	switch {
	case !r.Finished:
		p.Line("%s before the scan stopped.", terminal.Count(len(r.Findings), "finding"))
	case r.Count(drift.Lost) > 0:
		p.Line(`%s. The table has lost claims: pause deploys, and run "policylatch repair" to rebuild them.`, terminal.Count(len(r.Findings), "finding"))
	case len(r.Findings) > 0:
		p.Line("%s in %s.", terminal.Count(len(r.Findings), "finding"), checked)
	case len(r.NotChecked) > 0:
		p.Line("No drift in what was checked: %s.", checked)
	default:
		p.Line("No drift in %s.", checked)
	}
}
