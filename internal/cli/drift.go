package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

func claimsOnlyFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, "claims-only", false, "do not search every stack for claims that the table lacks, which is slow in a large account")
}

func (o *options) driftCommand() *cobra.Command {
	var claimsOnly bool
	cmd := &cobra.Command{
		Use:   "drift [TARGET...]",
		Short: "Compare what is claimed with what AWS shows",
		Long: "Compare the table with what IAM, Identity Center and the stacks show, on the given targets or on all.\n" +
			"It changes nothing, and lists what it did not check. It exits with 0 when clean, 2 on drift and 1 on error.",
		Example:           "  policylatch drift --output json",
		ValidArgsFunction: completeTargets(many),
		RunE: o.online(func(ctx context.Context, s *session, args []string) error {
			limitsErr := s.keepToFunctionLimits(ctx)
			report, unfinished := s.scan(ctx, args, claimsOnly)
			if unfinished != nil && len(report.Findings) == 0 {
				return unfinished
			}
			if limitsErr != nil {
				report.NotChecked = append(report.NotChecked, "whether the allow-lists cover the claims: "+plainly(limitsErr))
			}
			result := struct {
				drift.Report
				Finished bool `json:"finished"`
			}{report, unfinished == nil}
			if err := cmp.Or(s.show(result, func(p *page) { writeReport(p, report, result.Finished) }), unfinished); err != nil {
				return err
			}
			if len(report.Findings) > 0 {
				return command.Findings
			}
			return nil
		}),
	}
	claimsOnlyFlag(cmd, &claimsOnly)
	return cmd
}

// scan looks for drift on the TARGET arguments. A mistyped one is an error, never "no drift".
func (s *session) scan(ctx context.Context, args []string, claimsOnly bool) (drift.Report, error) {
	var only []attach.Target
	for _, arg := range args {
		target, err := s.target(ctx, arg)
		if err != nil {
			return drift.Report{}, err
		}
		// The scan reports a target that cannot be read.
		if _, _, err := s.survey(ctx, target); err != nil && targets.AsRefusal(err) == nil {
			return drift.Report{}, err
		}
		only = append(only, target)
	}
	var regionsNotChecked []string
	if s.scanner.ClaimsOnly = claimsOnly; !claimsOnly {
		s.scanner.Regions, regionsNotChecked = s.otherInstalls(ctx)
	}
	report, err := s.scanner.Scan(ctx, only...)
	report.NotChecked = append(report.NotChecked, regionsNotChecked...)

	var found []attach.Target
	for _, f := range report.Findings {
		found = append(found, f.Target)
	}
	s.learnNames(ctx, found...)
	for i, f := range report.Findings {
		report.Findings[i].Name = s.names.of(f.Target)
	}
	return report, err
}

// otherInstalls finds the other regions that have an install, and says where it could not look.
func (s *session) otherInstalls(ctx context.Context) (regions, notChecked []string) {
	all, err := installs.Regions(ctx, s.aws)
	if err != nil {
		return nil, []string{"whether other regions have an install whose claims the table lacks: " + plainly(err)}
	}
	var (
		unread []string
		cause  error
	)
	for _, lookup := range installs.In(ctx, s.aws, slices.DeleteFunc(all, func(region string) bool { return region == s.aws.Region })) {
		if lookup.Install != nil {
			regions = append(regions, lookup.Region)
		} else if lookup.Err != nil {
			unread, cause = append(unread, lookup.Region), cmp.Or(cause, lookup.Err)
		}
	}
	if cause != nil {
		notChecked = []string{fmt.Sprintf("whether there is an install in %s: %s", strings.Join(unread, ", "), plainly(cause))}
	}
	return regions, notChecked
}

var alarming = []drift.Kind{drift.Missing, drift.Extra, drift.Lost, drift.Refused}

func writeFindings(p *page, findings []drift.Finding) {
	for i, f := range findings {
		if i == 0 || f.Target.Key() != findings[i-1].Target.Key() {
			p.line("%s", heading(f.Target))
		}
		tone := yellow
		if slices.Contains(alarming, f.Kind) {
			tone = red
		}
		p.row(tone, string(f.Kind), cmp.Or(string(f.Policy), "-"), ownerName(f.Owner), f.Detail)
	}
}

func writeReport(p *page, report drift.Report, finished bool) {
	writeFindings(p, report.Findings)
	checked := terminal.Count(report.Claims, "claim") + " on " + terminal.Count(report.Targets, "target")
	switch {
	case !finished:
		p.line("%s before the scan stopped.", terminal.Count(len(report.Findings), "finding"))
	case report.Count(drift.Lost) > 0:
		p.line(`%s. The table has lost claims: pause deploys, and run "policylatch repair" to rebuild them.`, terminal.Count(len(report.Findings), "finding"))
	case len(report.Findings) > 0:
		p.line("%s in %s.", terminal.Count(len(report.Findings), "finding"), checked)
	case len(report.NotChecked) > 0:
		p.line("No drift in what was checked: %s.", checked)
	default:
		p.line("No drift in %s.", checked)
	}
	writeNotChecked(p, report.NotChecked)
}

func writeNotChecked(p *page, notChecked []string) {
	for _, what := range notChecked {
		p.line("Not checked: %s.", strings.TrimSuffix(what, "."))
	}
}

// heading names the target that the rows below it are about.
func heading(target attach.Target) string {
	if target == (attach.Target{}) {
		return "No known target"
	}
	return target.String()
}

func ownerName(owner attach.Owner) string {
	if owner.StackID == "" {
		return "-"
	}
	return owner.String()
}
