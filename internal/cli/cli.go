// Package cli is the operator's command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/check"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/diff"
	"github.com/policylatch/policylatch/internal/cli/simulate"
	"github.com/policylatch/policylatch/internal/version"
)

// options are the global flags.
type options struct {
	// profile is the last of profiles, and the only one that most commands use.
	profile               string
	profiles              []string
	region, table, output string
	timeout               time.Duration
}

// Run runs one command line and returns its exit code.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal lets a round hand back its lock. A second ends the process.
	context.AfterFunc(ctx, stop)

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
	fmt.Fprintln(stderr, "policylatch:", oneLine(err.Error()))
	return int(command.Failed)
}

func newRoot() *cobra.Command {
	o := &options{}
	root := &cobra.Command{
		Use:   "policylatch",
		Short: "Who holds this policy, what has drifted, and what will this deploy do",
		Long: "Who holds this policy, what has drifted, and what will this deploy do.\n\n" +
			"A TARGET is role/NAME, user/NAME, group/NAME, permission-set/NAME, or an ARN.",
		Version:      version.Version,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return o.settle(cmd) },
	}
	flags := root.PersistentFlags()
	flags.StringArrayVar(&o.profiles, "profile", nil, "the AWS `profile` to use")
	flags.StringVar(&o.region, "region", "", "the region where policylatch is deployed")
	flags.StringVar(&o.table, "table", "", "the table's name or ARN (default: $POLICYLATCH_TABLE, or else the deployed function's)")
	flags.StringVarP(&o.output, "output", "o", "", "text or json, unless the command names other formats")
	flags.DurationVar(&o.timeout, "timeout", time.Hour, "give up on AWS after this long")
	// It fails only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("output", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return command.Formats(cmd), cobra.ShellCompDirectiveNoFileComp
	})
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(o.statusCommand(), o.whyCommand(), o.driftCommand(), o.repairCommand(), o.releaseCommand(), o.historyCommand())
	root.AddCommand(o.auditCommand(), o.importCommand(), o.doctorCommand(), o.selftestCommand())
	root.AddCommand(check.Command(), simulate.Command(), diff.Command())
	return root
}

// settle checks the global flags against the command that is about to run, and fills in their defaults.
func (o *options) settle(cmd *cobra.Command) error {
	o.output = command.Format(cmd)
	if formats := command.Formats(cmd); !slices.Contains(formats, o.output) {
		return fmt.Errorf("--output is %q; give %s", o.output, strings.Join(formats, " or "))
	}
	if o.timeout <= 0 {
		return fmt.Errorf("--timeout is %s; give a positive time, such as 10m", o.timeout)
	}
	if len(o.profiles) > 0 {
		o.profile = o.profiles[len(o.profiles)-1]
	}
	if len(o.profiles) > 1 && !command.TakesSeveralProfiles(cmd) {
		fmt.Fprintf(cmd.ErrOrStderr(), "policylatch: %s uses only the last --profile, %q\n", cmd.Name(), o.profile)
	}
	return nil
}

// many stands for any number of arguments.
const many = 1 << 30

// arguments checks their number, and shows the command's usage if it is wrong.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}
