package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/selftest"
	"github.com/policylatch/policylatch/internal/cli/terminal"
)

func (o *options) selftestCommand() *cobra.Command {
	var (
		settings selftest.Options
		given    consent
		cleanUp  bool
	)
	cmd := &cobra.Command{
		Use:   "selftest",
		Short: "Prove the install with throwaway stacks",
		Long: "Deploy throwaway stacks against the installed function, check IAM after each, and remove them.\n" +
			"Its roles cannot be assumed, and it needs nothing added to the allow-lists. It shows its\n" +
			"plan and asks first. The report, on standard output, holds no account id or secret.\n" +
			"It exits with 0 when every story passed, 2 when one failed, and 1 on error or if a stack is left.",
		Example: "  policylatch selftest --permission-set > report.txt\n  policylatch selftest --clean-up",
		Args:    arguments(0, 0),
		RunE: o.bounded(func(ctx context.Context, c *console, _ []string) error {
			// Ctrl-C also ends the tee in "selftest 2>&1 | tee log". The next line of progress must not end the clean-up.
			signal.Ignore(syscall.SIGPIPE)
			settings.Progress = func(line string) { fmt.Fprintln(c.notes, oneLine(line)) }
			if cleanUp {
				return o.removeLeftovers(ctx, c, settings, given)
			}
			return o.runSelftest(ctx, c, settings, given)
		}),
	}
	given.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&cleanUp, "clean-up", false, "delete the stacks that a killed run left, and test nothing")
	flags.BoolVar(&settings.PermissionSets, "permission-set", false, "also run the stories on permission sets of its own, assigned to nobody")
	flags.StringSliceVar(&settings.Stories, "story", nil, "run only these `stories`: "+strings.Join(selftest.StoryNames(), ", "))
	flags.StringArrayVar(&settings.Policies, "policy", nil, "the `ARN` of an allowed policy to attach, if none that allows nothing is allowed; may be repeated")
	flags.StringVar(&settings.RoleBoundary, "role-boundary", "", "the `ARN` of its roles' permissions boundary, if your account requires one (default: AWSDenyAll)")
	flags.StringVar(&settings.RoleARN, "role-arn", "", "the `ARN` of a service role for CloudFormation to deploy with")
	flags.DurationVar(&settings.Settle, "settle", 15*time.Second, "for how long every read of IAM must agree before a check passes, up to 60s")
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("story", cobra.FixedCompletions(selftest.StoryNames(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (o *options) runSelftest(ctx context.Context, c *console, settings selftest.Options, given consent) error {
	cfg, install, err := o.readInstall(ctx, c)
	if err != nil {
		return err
	}
	plan, err := selftest.NewPlan(ctx, cfg, install, settings)
	if err != nil {
		return err
	}
	if agreed, err := agree(ctx, c, given, plan.Describe()); !agreed {
		return err
	}
	report, unfinished := plan.Run(ctx)
	if report == nil {
		return unfinished
	}
	switch err := cmp.Or(c.show(report, func(p *page) { writeSelftest(p, report) }), unfinished); {
	case err != nil:
		return err
	case len(report.Removal.Left) > 0:
		return command.Failed
	case report.Count(selftest.Failed) > 0:
		return command.Findings
	}
	return nil
}

// removeLeftovers works without an install too, since that may have been deleted first.
func (o *options) removeLeftovers(ctx context.Context, c *console, settings selftest.Options, given consent) error {
	cfg, install, err := o.readInstall(ctx, c)
	if err != nil && !errors.Is(err, installs.ErrNone) {
		return err
	}
	regions := slices.Compact([]string{cfg.Region, cmp.Or(install.IdentityCenterRegion(), cfg.Region)})
	found, err := selftest.FindLeftovers(ctx, cfg, regions, settings)
	if err != nil {
		return err
	}
	if len(found.Stacks) > 0 {
		plan := []string{fmt.Sprintf("This deletes %s with all that is in them. Make sure that no selftest is still running.", terminal.Count(len(found.Stacks), "stack"))}
		for _, stack := range found.Stacks {
			plan = append(plan, fmt.Sprintf("%s in %s, %s, created %s", stack.Name, stack.Region, stack.Status, stamp(stack.Created)))
		}
		if agreed, err := agree(ctx, c, given, plan); !agreed {
			return err
		}
	}
	removal := found.Remove(ctx)
	err = c.show(map[string]any{"stacks": found.Stacks, "cleanUp": removal}, func(p *page) {
		if len(found.Stacks) == 0 {
			p.line("No selftest left a stack in %s.", strings.Join(regions, " or "))
		} else {
			writeRemoval(p, removal)
		}
	})
	if err == nil && len(removal.Left) > 0 {
		return command.Failed
	}
	return err
}

var storyColours = map[selftest.Result]colour{selftest.Passed: green, selftest.Failed: red, selftest.NotRun: yellow, selftest.NotFinished: yellow}

func writeSelftest(p *page, r *selftest.Report) {
	p.line("policylatch selftest %s against function %s in %s", r.CommandVersion, r.FunctionVersion, r.Region)
	for _, story := range r.Stories {
		p.row(storyColours[story.Result], string(story.Result), story.Target.Noun(), story.Name, story.Reason)
	}
	p.line("What AWS did")
	for _, o := range r.Observations {
		p.row(plain, o.Question, o.Answer, o.Meaning)
	}
	stale := fmt.Sprintf("%d of %d", r.Staleness.StaleReads, r.Staleness.Reads)
	if r.Staleness.StaleReads > 0 {
		p.row(plain, "How many reads were stale?", stale, fmt.Sprintf("The latest was %.0f s after its stack came to rest.", r.Staleness.LongestSeconds))
	} else {
		p.row(plain, "How many reads were stale?", stale)
	}
	p.line("Not tested: %s.", strings.Join(r.NotTested, ", "))
	writeRemoval(p, r.Removal)
	var tally []string
	for _, result := range []selftest.Result{selftest.Passed, selftest.Failed, selftest.NotRun, selftest.NotFinished} {
		if n := r.Count(result); n > 0 {
			tally = append(tally, fmt.Sprint(n, " ", strings.ReplaceAll(string(result), "-", " ")))
		}
	}
	p.line("%s.", strings.Join(tally, ", "))
}

func writeRemoval(p *page, removal selftest.Removal) {
	for _, resource := range removal.Skipped {
		p.line("The function did not delete %s, so its claim may be left: policylatch release --leave %s", resource, resource)
	}
	if len(removal.Left) == 0 {
		p.line("Every stack was deleted.")
		return
	}
	p.line("%s may be left; mend the cause, and run policylatch selftest --clean-up.", terminal.Count(len(removal.Left), "stack"))
	for _, left := range removal.Left {
		p.row(red, left.Stack, left.Reason)
	}
}
