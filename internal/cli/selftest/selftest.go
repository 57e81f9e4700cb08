// Package selftest proves an install in its own account. It deploys throwaway
// stacks against the function, reads IAM after each, and removes all that it made.
//
// It needs no entry of its own on the allow-lists, because each would give more
// access to somebody: the lists allow every listed policy on every listed target.
// It names its roles and policies to fit the entries that are there instead.
package selftest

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
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
)

// Command is "policylatch selftest".
func Command() *cobra.Command {
	var (
		settings Options
		given    terminal.Consent
		cleanUp  bool
	)
	cmd := &cobra.Command{
		Use:   "selftest",
		Short: "Prove the install with throwaway stacks",
		Long: "Deploy throwaway stacks against the installed function, check IAM after each, and remove them.\n" +
			"Its roles cannot be assumed, and it needs nothing added to the allow-lists. It shows its\n" +
			"plan and asks first. The report, on standard output, holds no account id or secret.\n" +
			"It exits with 0 when every story passed, 2 when one failed, and 1 on error or if a stack is left.",
		Example: "  policylatch selftest > report.txt\n  policylatch selftest --permission-set --story attach\n  policylatch selftest --story assignment --group okta-sre --account payments\n  policylatch selftest --clean-up",
		Args:    command.Arguments(0, 0),
		RunE: session.Run(func(ctx context.Context, s *session.Session, _ []string) (session.Result, error) {
			// Ctrl-C also ends the tee in "selftest 2>&1 | tee log". The next line of progress must not end the clean-up.
			signal.Ignore(syscall.SIGPIPE)
			settings := settings
			settings.Progress = func(line string) { fmt.Fprintln(s.Notes, terminal.OneLine(line)) }
			if cleanUp {
				return removeLeftovers(ctx, s, settings, given)
			}
			return test(ctx, s, settings, given)
		}),
	}
	given.AddFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&cleanUp, "clean-up", false, "delete the stacks that a killed run left, and test nothing")
	flags.BoolVar(&settings.PermissionSets, "permission-set", false, "also run the stories on permission sets of its own, assigned to nobody")
	flags.StringVar(&settings.Group, "group", "", "with --account, also assign a set that allows nothing to this Identity Center `group`")
	flags.StringVar(&settings.Account, "account", "", "the name or id of the `account` for --group")
	flags.StringSliceVar(&settings.Stories, "story", nil, "run only these `stories`: "+strings.Join(StoryNames(), ", "))
	flags.StringArrayVar(&settings.Policies, "policy", nil, "the `ARN` of an allowed policy to attach, if none that allows nothing is allowed; may be repeated")
	flags.StringVar(&settings.RoleBoundary, "role-boundary", "", "the `ARN` of its roles' permissions boundary, if your account requires one (default: AWSDenyAll)")
	flags.StringVar(&settings.RoleARN, "role-arn", "", "the `ARN` of a service role for CloudFormation to deploy with")
	flags.DurationVar(&settings.Settle, "settle", 15*time.Second, "for how long every read of IAM must agree before a check passes, up to 60s")
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("story", cobra.FixedCompletions(StoryNames(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func test(ctx context.Context, s *session.Session, settings Options, given terminal.Consent) (session.Result, error) {
	install, err := s.Install(ctx)
	if err != nil {
		return session.Result{}, err
	}
	plan, err := NewPlan(ctx, s.AWS, install, settings)
	if err != nil {
		return session.Result{}, err
	}
	if result, err := propose(ctx, s, given, plan.Describe()); err != nil || given.DryRun {
		return result, err
	}
	report, unfinished := plan.Run(ctx)
	if report == nil {
		return session.Result{}, unfinished
	}
	return session.Result{JSON: report, Text: report.write, Findings: report.Count(Failed) > 0}, cmp.Or(unfinished, report.Removal.err())
}

// removeLeftovers works without an install too, since that may have been deleted first.
func removeLeftovers(ctx context.Context, s *session.Session, settings Options, given terminal.Consent) (session.Result, error) {
	install, err := s.Install(ctx)
	if err != nil && !errors.Is(err, installs.ErrNone) {
		return session.Result{}, err
	}
	regions := slices.Compact([]string{s.AWS.Region, cmp.Or(install.IdentityCenterRegion(), s.AWS.Region)})
	found, err := FindLeftovers(ctx, s.AWS, regions, settings)
	if err != nil {
		return session.Result{}, err
	}
	if len(found.Stacks) > 0 {
		plan := []string{fmt.Sprintf("This deletes %s with all that is in them. Make sure that no selftest is still running.", terminal.Count(len(found.Stacks), "stack"))}
		for _, stack := range found.Stacks {
			plan = append(plan, fmt.Sprintf("%s in %s, %s, created %s", stack.Name, stack.Region, stack.Status, terminal.Stamp(stack.Created)))
		}
		if result, err := propose(ctx, s, given, plan); err != nil || given.DryRun {
			return result, err
		}
	}
	removal := found.cleanUp(ctx)
	return session.Result{JSON: map[string]any{"stacks": found.Stacks, "cleanUp": removal}, Text: func(p *terminal.Page) {
		if len(found.Stacks) == 0 {
			p.Line("No selftest left a stack in %s.", strings.Join(regions, " or "))
		} else {
			writeRemoval(p, removal)
		}
	}}, removal.err()
}

// propose shows a plan and asks. The plan names the account, so it goes to
// standard error, unless this is a dry run and the plan is the result.
func propose(ctx context.Context, s *session.Session, given terminal.Consent, plan []string) (session.Result, error) {
	text := func(p *terminal.Page) {
		p.Line("%s", plan[0])
		for _, line := range plan[1:] {
			p.Row(terminal.Plain, line)
		}
	}
	if given.DryRun {
		return session.Result{JSON: map[string]any{"plan": plan}, Text: text}, nil
	}
	err := s.Write(s.Notes, text)
	if err == nil && !given.Yes {
		err = s.Confirm(ctx)
	}
	return session.Result{}, err
}

func (r Removal) err() error {
	if len(r.Left) > 0 {
		return command.Failed
	}
	return nil
}

var storyColours = map[Result]terminal.Colour{Passed: terminal.Green, Failed: terminal.Red, NotRun: terminal.Yellow, NotFinished: terminal.Yellow}

func (r *Report) write(p *terminal.Page) {
	p.Line("policylatch selftest %s against function %s in %s", r.CommandVersion, r.FunctionVersion, r.Region)
	for _, story := range r.Stories {
		p.Row(storyColours[story.Result], string(story.Result), story.Target.Noun(), story.Name, story.Reason)
	}
	p.Line("What AWS did")
	for _, o := range r.Observations {
		p.Row(terminal.Plain, o.Question, o.Answer, o.Meaning)
	}
	latest := ""
	if r.Staleness.StaleReads > 0 {
		latest = fmt.Sprintf("The latest was %.0f s after its stack came to rest.", r.Staleness.LongestSeconds)
	}
	p.Row(terminal.Plain, "How many reads were stale?", fmt.Sprintf("%d of %d", r.Staleness.StaleReads, r.Staleness.Reads), latest)
	p.Line("Not tested: %s.", strings.Join(r.NotTested, ", "))
	writeRemoval(p, r.Removal)
	var tally []string
	for _, result := range []Result{Passed, Failed, NotRun, NotFinished} {
		if n := r.Count(result); n > 0 {
			tally = append(tally, fmt.Sprint(n, " ", strings.ReplaceAll(string(result), "-", " ")))
		}
	}
	p.Line("%s.", strings.Join(tally, ", "))
}

func writeRemoval(p *terminal.Page, removal Removal) {
	for _, resource := range removal.Skipped {
		p.Line("The function did not delete %s, so its claim may be left: policylatch release --leave %s", resource, resource)
	}
	if len(removal.Left) == 0 {
		p.Line("Every stack was deleted.")
		return
	}
	p.Line("%s may be left; mend the cause, and run policylatch selftest --clean-up.", terminal.Count(len(removal.Left), "stack"))
	for _, left := range removal.Left {
		p.Row(terminal.Red, left.Stack, left.Reason)
	}
}
