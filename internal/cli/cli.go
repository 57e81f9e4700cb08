// Package cli is the operator's command. Each subcommand is the package of its
// name below it. The other packages there are what the subcommands share.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/access"
	"github.com/policylatch/policylatch/internal/cli/audit"
	"github.com/policylatch/policylatch/internal/cli/check"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/diff"
	"github.com/policylatch/policylatch/internal/cli/doctor"
	"github.com/policylatch/policylatch/internal/cli/drift"
	"github.com/policylatch/policylatch/internal/cli/history"
	"github.com/policylatch/policylatch/internal/cli/hold"
	importcmd "github.com/policylatch/policylatch/internal/cli/import"
	"github.com/policylatch/policylatch/internal/cli/release"
	"github.com/policylatch/policylatch/internal/cli/repair"
	"github.com/policylatch/policylatch/internal/cli/selftest"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/simulate"
	"github.com/policylatch/policylatch/internal/cli/status"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/cli/why"
	"github.com/policylatch/policylatch/internal/version"
)

// Run runs one command line and returns its exit code.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal lets a round hand back its lock. A second ends the process.
	context.AfterFunc(ctx, stop)
	return RunContext(ctx, args, stdin, stdout, stderr)
}

// RunContext is Run without the handling of signals.
func RunContext(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[command.Exit](err); ok {
		return int(exit)
	}
	fmt.Fprintln(stderr, "policylatch:", terminal.OneLine(err.Error()))
	return int(command.Failed)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "policylatch",
		Short: "Who holds this policy, what has drifted, and what will this deploy do",
		Long: "Who holds this policy, what has drifted, and what will this deploy do.\n\n" +
			"A TARGET is role/NAME, user/NAME, group/NAME, permission-set/NAME, or an ARN.",
		Version:      version.Version,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			flags, err := session.ReadFlags(cmd)
			if len(flags.Profiles) > 1 && cmd.Name() != "audit" {
				fmt.Fprintf(cmd.ErrOrStderr(), "policylatch: %s uses only the last --profile, %q\n", cmd.Name(), flags.Profile)
			}
			return err
		},
	}
	session.AddFlags(root)
	// It fails only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("output", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return command.Formats(cmd), cobra.ShellCompDirectiveNoFileComp
	})
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(status.Command(), why.Command(), drift.Command(), repair.Command(), release.Command(), history.Command(), hold.Command())
	root.AddCommand(audit.Command(), access.Command(), importcmd.Command(), doctor.Command(), selftest.Command())
	root.AddCommand(check.Command(), simulate.Command(), diff.Command())
	return root
}
