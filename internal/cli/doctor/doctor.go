// Package doctor shows what is installed and checks its settings. It only reads,
// and it never reports as fine what it could not read.
package doctor

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
)

// Command is "policylatch doctor".
func Command() *cobra.Command {
	var regions installs.Regions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what is installed, and check its settings",
		Long: "Show the deployed version, table and allow-lists, and check the install's settings.\n" +
			"Each finding names its fix. It changes nothing.\n" +
			"It exits with 0 when there is no finding, 2 on findings, and 1 on error or if a check could not be made.",
		Example: "  policylatch doctor\n  policylatch doctor --regions us-east-1,eu-west-1",
		Args:    command.Arguments(0, 0),
		RunE: session.Run(func(ctx context.Context, s *session.Session, _ []string) (session.Result, error) {
			install, err := s.Install(ctx)
			if err != nil {
				return session.Result{}, err
			}
			report, gaps := Examine(ctx, s.AWS, install, regions)
			return session.Result{JSON: report, Text: report.write, Gaps: gaps, Findings: report.Count(Finding) > 0}, nil
		}),
	}
	regions.AddFlag(cmd, "other installs")
	return cmd
}

var statusColours = map[Status]terminal.Colour{OK: terminal.Green, Note: terminal.Plain, Finding: terminal.Red, NotMade: terminal.Yellow}

func (r *Report) write(p *terminal.Page) {
	p.Line("policylatch %s in account %s, region %s", r.Version, r.Account, r.Region)
	list := func(name string, items ...string) {
		if len(items) == 0 {
			items = []string{"none"}
		}
		for _, item := range items {
			p.Row(terminal.Plain, name, item)
			name = ""
		}
	}
	list("Table", r.Table)
	list("AllowedPolicies", r.AllowLists.Policies...)
	list("AllowedTargets", r.AllowLists.Targets...)
	list("AllowedBoundaries", r.AllowLists.Boundaries...)
	list("AllowedRemovals", r.AllowLists.Removals...)
	list("AllowedAssignments", r.AllowLists.Assignments...)
	list("ReconcileSchedule", r.ReconcileSchedule)
	list("IdentityCenterRegion", r.IdentityCenterRegion)
	list("SkipAccounts", r.SkipAccounts...)
	p.Line("Checks")
	for _, result := range r.Checks {
		p.Row(statusColours[result.Status], string(result.Status), result.Check, cmp.Or(result.brief, result.Message))
		if result.Fix != "" {
			p.Row(terminal.Plain, "", "", "Fix: "+result.Fix)
		}
	}
	summary := "No findings"
	if n := r.Count(Finding); n > 0 {
		summary = terminal.Count(n, "finding")
	}
	if n := r.Count(NotMade); n > 0 {
		summary += ", and " + terminal.Count(n, "check") + " not made"
	}
	p.Line("%s.", summary)
}
