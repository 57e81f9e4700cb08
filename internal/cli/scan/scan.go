// Package scan is the search for drift that drift, repair and release share, with its flags and its findings' text.
package scan

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

// Options are the flags of a scan.
type Options struct {
	ClaimsOnly bool
	Regions    installs.Regions
}

// AddFlags adds --claims-only and --regions.
func (o *Options) AddFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.ClaimsOnly, "claims-only", false, "do not search every stack for claims that the table lacks, which is slow in a large account")
	o.Regions.AddFlag(cmd, "other installs' stacks")
}

// Scanner sets up the session's scanner to search every region that has an install.
func (o Options) Scanner(s *session.Session) *drift.Scanner {
	s.Scanner.ClaimsOnly = o.ClaimsOnly
	s.Scanner.OtherRegions = func(ctx context.Context, claimed []string) (regions []string, _ coverage.Gaps) {
		others, gaps := o.Regions.Others(ctx, s.AWS, claimed...)
		for _, install := range others {
			regions = append(regions, install.Region)
		}
		return regions, gaps
	}
	return s.Scanner
}

// Run looks for drift on the TARGET arguments. A mistyped one is an error, never "no drift".
func (o Options) Run(ctx context.Context, s *session.Session, args []string) (drift.Report, error) {
	var only, found []attach.Target
	for _, arg := range args {
		target, err := s.Target(ctx, arg)
		if err != nil {
			return drift.Report{}, err
		}
		// The scan reports a target that cannot be read.
		if _, _, err := s.Survey(ctx, target); err != nil && targets.AsRefusal(err) == nil {
			return drift.Report{}, err
		}
		only = append(only, target)
	}
	report, err := o.Scanner(s).Scan(ctx, only...)
	for _, f := range report.Findings {
		found = append(found, f.Target)
	}
	for _, hold := range report.Holds {
		found = append(found, hold.Target)
	}
	report.NotChecked = append(report.NotChecked, s.LearnNames(ctx, found...)...)
	for i, f := range report.Findings {
		report.Findings[i].Name = s.Names.Of(f.Target)
	}
	return report, err
}

var alarming = []drift.Kind{drift.Missing, drift.Extra, drift.Lost, drift.Refused}

// WriteFindings writes them under their targets. Those that differ only in their account share a line.
func WriteFindings(p *terminal.Page, findings []drift.Finding) {
	var accounts []string
	for i, f := range findings {
		if i == 0 || f.Target.Key() != findings[i-1].Target.Key() {
			p.Line("%s", terminal.Heading(f.Target))
		}
		subject, detail, tone := cmp.Or(string(f.Policy), "-"), f.Detail, terminal.Yellow
		if f.Assignee.ID != "" {
			subject = f.Assignee.String()
		}
		if f.Account != "" {
			accounts = append(accounts, cmp.Or(f.AccountName, f.Account))
			if i+1 < len(findings) && alike(f, findings[i+1]) {
				continue
			}
			detail, accounts = detail+": "+terminal.Some(accounts, "account"), nil
		}
		if slices.Contains(alarming, f.Kind) {
			tone = terminal.Red
		}
		p.Row(tone, string(f.Kind), subject, p.Owner(f.Owner), detail)
	}
}

func alike(a, b drift.Finding) bool {
	return a.Mending == b.Mending && a.Kind == b.Kind && a.Assignee == b.Assignee
}
