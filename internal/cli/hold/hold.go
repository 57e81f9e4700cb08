// Package hold stops AutoRepair on one target, for somebody who is taking access away on purpose.
package hold

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/store/agenda"
)

// Command is "policylatch hold".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hold TARGET",
		Short: "Keep AutoRepair and repair from putting anything back on a target",
		Long: "Keep AutoRepair and repair from putting anything back on a target, until --lift.\n" +
			"It changes no access, so it does not ask. It does not stop a deploy.",
		Example: "  policylatch hold role/app --reason INC-42\n  policylatch hold role/app --lift",
		Args:    command.Arguments(1, 1), ValidArgsFunction: session.CompleteTargets(1),
	}
	reason := cmd.Flags().String("reason", "", "why, for whoever finds the hold")
	lift := cmd.Flags().Bool("lift", false, "take the hold off")
	cmd.MarkFlagsMutuallyExclusive("reason", "lift")
	cmd.RunE = session.Online(func(ctx context.Context, s *session.Session, args []string) (session.Result, error) {
		target, err := s.Target(ctx, args[0])
		if err != nil {
			return session.Result{}, err
		}
		var said string
		if *lift {
			said, err = liftHold(ctx, s, target)
		} else {
			said, err = placeHold(ctx, s, target, *reason)
		}
		if err != nil {
			return session.Result{}, err
		}
		return session.Result{JSON: map[string]any{"target": target, "held": !*lift}, Text: func(p *terminal.Page) { p.Line(said, args[0]) }}, nil
	})
	return cmd
}

// placeHold refuses a target that nothing claims, so that a misspelt name never passes for a hold.
func placeHold(ctx context.Context, s *session.Session, target attach.Target, reason string) (said string, _ error) {
	snapshot, err := s.Provider.Ledgers.Read(ctx, target)
	if err != nil {
		return "", err
	}
	if len(snapshot.Ledger.Claims) == 0 {
		if ruled, err := s.HasRules(ctx, target); !ruled {
			return "", cmp.Or(err, fmt.Errorf("nothing claims %s, so nothing would be put back there; check the name and the account", target))
		}
	}
	caller, err := s.Caller(ctx)
	if err != nil {
		return "", err
	}
	hold := agenda.Hold{Target: target, By: aws.ToString(caller.Arn), At: time.Now(), Reason: reason}
	return "%s is on hold: nothing but a deploy puts anything back there.", s.Provider.Agenda.SaveHold(ctx, hold)
}

func liftHold(ctx context.Context, s *session.Session, target attach.Target) (said string, _ error) {
	if held, err := s.Provider.Agenda.Held(ctx, target); !held {
		return "%s has no hold.", err
	}
	return "The hold on %s is lifted. The next pass puts back what AutoRepair covers.", s.Provider.Agenda.LiftHold(ctx, target)
}
