// Package offline is what check, simulate and diff share: their flags, the stacks
// under a path, and their output. None of them needs an AWS account or makes a
// network call. This folder's tests run all three through the built command.
package offline

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/terminal"
)

// Style is the parameter of a terminal's escape sequence.
type Style string

// The styles of a line.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Output writes a command's result. It keeps the first error, for the command to return.
type Output struct {
	to, errors   io.Writer
	Format       string
	json, colour bool
	err          error
}

// WithRun gives a command what the three share: the flags that describe the install,
// an end at Ctrl-C, and errors that cannot steer a terminal.
func WithRun(cmd *cobra.Command, run func(out *Output, provider Install, args []string) error) *cobra.Command {
	readInstall := installFlags(cmd)
	acceptAWSSpellings(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// Go ends a crash with the status 2, which here means a finding. This makes it a signal instead.
		debug.SetTraceback("crash")
		out := &Output{to: cmd.OutOrStdout(), errors: cmd.ErrOrStderr(), Format: command.Format(cmd)}
		out.json, out.colour = out.Format == "json", out.Format == "text" && terminal.Coloured(out.to)
		err := interruptible(cmd.Context(), func() error {
			provider, err := readInstall()
			if err != nil {
				return err
			}
			return run(out, provider, args)
		})
		if _, said := errors.AsType[command.Exit](err); err == nil || said {
			return err
		}
		return errors.New(OneLine(err.Error()))
	}
	return cmd
}

// Aside says something that is no part of the result.
func (o *Output) Aside(format string, args ...any) {
	fmt.Fprintln(o.errors, "policylatch:", OneLine(fmt.Sprintf(format, args...)))
}

// Line writes one line of the text format, and nothing in the JSON format.
func (o *Output) Line(s Style, format string, args ...any) {
	if o.json || o.err != nil {
		return
	}
	text := strings.TrimRight(OneLine(fmt.Sprintf(format, args...)), " ")
	if o.colour && s != Plain {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	_, o.err = fmt.Fprintln(o.to, text)
}

// Finish writes the document, in the JSON format, and returns the first error in writing.
func (o *Output) Finish(document any) error {
	if !o.json {
		return o.err
	}
	return terminal.WriteJSON(o.to, document)
}

// OneLine keeps a template's text from breaking a line or steering the terminal.
func OneLine(text string) string {
	return terminal.EscapeDirection(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, text))
}
