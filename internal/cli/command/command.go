// Package command is what a subcommand tells the root command about itself:
// the arguments that it takes, the formats that it writes, and its exit code.
package command

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// Exit is the error of a command that has said all that it has to say. The
// process ends with this code, and nothing more is printed.
type Exit int

// The exit codes besides 0.
const (
	// Failed means that the command could not do its job.
	Failed Exit = 1
	// Findings means that the command did its job, and found something to act on.
	Findings Exit = 2
)

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

const formatsKey = "policylatch.formats"

// WithFormats sets the values that --output may have for cmd. The first is its default.
func WithFormats(cmd *cobra.Command, formats ...string) *cobra.Command {
	cmd.Annotations = map[string]string{formatsKey: strings.Join(formats, ",")}
	return cmd
}

// Formats lists the values that --output may have for cmd, its default first.
func Formats(cmd *cobra.Command) []string {
	if formats, ok := cmd.Annotations[formatsKey]; ok {
		return strings.Split(formats, ",")
	}
	return []string{"text", "json"}
}

// Format is the format that a running command must write.
func Format(cmd *cobra.Command) string {
	if flag := cmd.Flag("output"); flag != nil && flag.Changed {
		return flag.Value.String()
	}
	return Formats(cmd)[0]
}

// Many stands for any number of arguments.
const Many = 1 << 30

// Arguments checks their number, and shows the command's usage if it is wrong.
func Arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}
