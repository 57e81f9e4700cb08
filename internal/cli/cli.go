// Package cli is the operator's command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/offline"
)

// The exit codes besides 0.
const (
	exitError = 1
	exitDrift = 2
)

// errDrift ends a command that has already said what has drifted.
var errDrift = errors.New("drift")

// options are the global flags.
type options struct {
	profile, region, table, output string
	timeout                        time.Duration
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
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errDrift):
		return exitDrift
	default:
		fmt.Fprintln(stderr, "policylatch:", oneLine(err.Error()))
		return exitError
	}
}

func newRoot() *cobra.Command {
	o := &options{}
	root := &cobra.Command{
		Use:   "policylatch",
		Short: "Who holds this policy, what has drifted, and what will this deploy do",
		Long: "Who holds this policy, what has drifted, and what will this deploy do.\n\n" +
			"A TARGET is role/NAME, user/NAME, group/NAME, permission-set/NAME, or an ARN.",
		Version:      version(),
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if o.output != "text" && o.output != "json" {
				return fmt.Errorf("--output is %q; give text or json", o.output)
			}
			if o.timeout <= 0 {
				return fmt.Errorf("--timeout is %s; give a positive time, such as 10m", o.timeout)
			}
			return nil
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&o.profile, "profile", "", "the AWS profile to use")
	flags.StringVar(&o.region, "region", "", "the region where policylatch is deployed")
	flags.StringVar(&o.table, "table", "", "the table's name or ARN (default: $POLICYLATCH_TABLE, or else the deployed function's)")
	flags.StringVarP(&o.output, "output", "o", "text", "text or json")
	flags.DurationVar(&o.timeout, "timeout", time.Hour, "give up on AWS after this long")
	// It fails only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(o.statusCommand(), o.whyCommand(), o.driftCommand(), o.repairCommand(), o.releaseCommand(), o.historyCommand())
	root.AddCommand(offline.CheckCommand(), offline.SimulateCommand())
	return root
}

// version is the module's, which Go records from the tag or the commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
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
