package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/doctor"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/terminal"
)

var regionPattern = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

func (o *options) doctorCommand() *cobra.Command {
	settings := doctor.Options{Denial: denial}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what is installed, and check its settings",
		Long: "Show the deployed version, table and allow-lists, and check the install's settings.\n" +
			"Each finding names its fix. A check that you may not make is reported as not made.\n" +
			"It changes nothing. It exits with 0 when there is no finding, 2 on findings and 1 on error.",
		Example: "  policylatch doctor --regions us-east-1,eu-west-1",
		Args:    arguments(0, 0),
		RunE: o.bounded(func(ctx context.Context, c *console, _ []string) error {
			for i, region := range settings.Regions {
				if settings.Regions[i] = strings.TrimSpace(region); !regionPattern.MatchString(settings.Regions[i]) {
					return fmt.Errorf("--regions has %q; give regions such as eu-west-1, joined by commas", region)
				}
			}
			cfg, install, err := o.readInstall(ctx, c)
			if err != nil {
				return err
			}
			report, unfinished := doctor.Examine(ctx, cfg, install, settings)
			if err := cmp.Or(ctx.Err(), c.show(report, func(p *page) { writeExamination(p, report) }), unfinished); err != nil {
				return err
			}
			if report.Count(doctor.Finding) > 0 {
				return command.Findings
			}
			return nil
		}),
	}
	cmd.Flags().StringSliceVar(&settings.Regions, "regions", nil, "the `regions` in which to look for other installs (default: all that are enabled)")
	return cmd
}

// readInstall reads the deployed function, for a command that is about the install itself.
func (o *options) readInstall(ctx context.Context, c *console) (aws.Config, installs.Install, error) {
	if o.table != "" {
		return aws.Config{}, installs.Install{}, errors.New("this command takes the table from the deployed function; leave out --table, and give its --region")
	}
	cfg, err := o.loadAWS(ctx, c, "")
	if err != nil {
		return cfg, installs.Install{}, err
	}
	install, err := installs.Read(ctx, cfg, cfg.Region)
	if errors.Is(err, installs.ErrNone) {
		err = fmt.Errorf("%w; deploy it, or give the --region or --profile of its install", err)
	}
	return cfg, install, err
}

var statusColours = map[doctor.Status]colour{doctor.OK: green, doctor.Note: plain, doctor.Finding: red, doctor.NotMade: yellow}

func writeExamination(p *page, r *doctor.Report) {
	p.line("policylatch %s in account %s, region %s", r.Version, r.Account, r.Region)
	list := func(name string, items ...string) {
		if len(items) == 0 {
			items = []string{"none"}
		}
		for _, item := range items {
			p.row(plain, name, item)
			name = ""
		}
	}
	list("Table", r.Table)
	list("AllowedPolicies", r.AllowLists.Policies...)
	list("AllowedTargets", r.AllowLists.Targets...)
	list("AllowedBoundaries", r.AllowLists.Boundaries...)
	list("AllowedRemovals", r.AllowLists.Removals...)
	list("IdentityCenterRegion", r.IdentityCenterRegion)
	list("SkipAccounts", r.SkipAccounts...)
	p.line("Checks")
	for _, result := range r.Checks {
		p.row(statusColours[result.Status], string(result.Status), result.Check, result.Message)
		if result.Fix != "" {
			p.row(plain, "", "", "Fix: "+result.Fix)
		}
	}
	summary := "No findings"
	if n := r.Count(doctor.Finding); n > 0 {
		summary = terminal.Count(n, "finding")
	}
	if n := r.Count(doctor.NotMade); n > 0 {
		summary += ", and " + terminal.Count(n, "check") + " not made"
	}
	p.line("%s.", summary)
}
