// Package offline holds the commands that need no AWS account and make no
// network call: check, which reads templates, and simulate, which deploys them
// through the real handler on the simulator.
package offline

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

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
	to           io.Writer
	json, colour bool
	err          error
}

func newOutput(cmd *cobra.Command) (*output, error) {
	o := &output{to: cmd.OutOrStdout()}
	if flag := cmd.Flag("output"); flag != nil {
		format := strings.ToLower(flag.Value.String())
		if format != "" && format != "text" && format != "json" {
			return nil, fmt.Errorf("--output is %q; use text or json", flag.Value)
		}
		o.json = format == "json"
	}
	o.colour = terminal.Coloured(o.to)
	return o, nil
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
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
