// Package command is what a subcommand tells the root command about itself:
// the formats that it writes, whether it takes several profiles, and its exit code.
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

// The keys of cobra.Command.Annotations that this package keeps.
const (
	formatsKey  = "policylatch.formats"
	profilesKey = "policylatch.several-profiles"
)

// WithFormats sets the values that --output may have for cmd. The first is its default.
func WithFormats(cmd *cobra.Command, formats ...string) *cobra.Command {
	return annotate(cmd, formatsKey, strings.Join(formats, ","))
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

// WithSeveralProfiles says that cmd uses every --profile that it is given, not only the last.
func WithSeveralProfiles(cmd *cobra.Command) *cobra.Command {
	return annotate(cmd, profilesKey, "true")
}

// TakesSeveralProfiles reports whether WithSeveralProfiles was applied to cmd.
func TakesSeveralProfiles(cmd *cobra.Command) bool { return cmd.Annotations[profilesKey] != "" }

func annotate(cmd *cobra.Command, key, value string) *cobra.Command {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[key] = value
	return cmd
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
