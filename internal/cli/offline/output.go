// Package offline holds the commands that need no AWS account and make no
// network call: check, which reads templates, and simulate and diff, which
// deploy them through the real handler on the simulator.
package offline

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/terminal"
)

// style is the parameter of a terminal's escape sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// output writes a command's result. It keeps the first error, for the command to return.
type output struct {
	to, errors   io.Writer
	format       string
	json, colour bool
	err          error
}

// running gives a command what the three share: the flags that describe the install,
// an end at Ctrl-C, and errors that cannot steer a terminal.
func running(cmd *cobra.Command, run func(out *output, provider install, args []string) error) *cobra.Command {
	readInstall := installFlags(cmd)
	acceptAWSSpellings(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := &output{to: cmd.OutOrStdout(), errors: cmd.ErrOrStderr(), format: command.Format(cmd)}
		out.json, out.colour = out.format == "json", out.format == "text" && terminal.Coloured(out.to)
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
		return errors.New(oneLine(err.Error()))
	}
	return cmd
}

// aside says something that is no part of the result.
func (o *output) aside(format string, args ...any) {
	fmt.Fprintln(o.errors, "policylatch:", oneLine(fmt.Sprintf(format, args...)))
}

// line writes one line of the text format, and nothing in the JSON format.
func (o *output) line(s style, format string, args ...any) {
	if o.json || o.err != nil {
		return
	}
	text := strings.TrimRight(oneLine(fmt.Sprintf(format, args...)), " ")
	if o.colour && s != plain {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	_, o.err = fmt.Fprintln(o.to, text)
}

// finish writes the document, in the JSON format, and returns the first error in writing.
func (o *output) finish(document any) error {
	if !o.json {
		return o.err
	}
	return terminal.WriteJSON(o.to, document)
}

// oneLine keeps a template's text from breaking a line or steering the terminal.
func oneLine(text string) string {
	return terminal.EscapeDirection(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, text))
}
