package session

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/engine/coverage"
)

// Result is what a subcommand found, together with what it could not see.
type Result struct {
	// JSON is the object for --output json, to which the gaps are added as "notChecked".
	JSON any
	// Text writes the result for a person. The "Not checked" lines follow it.
	Text func(*terminal.Page)
	// Document, if set, writes a file such as a template to standard output, in place
	// of JSON. Text and the gaps then go to standard error.
	Document func(io.Writer) error
	Gaps     coverage.Gaps
	// Findings says that there is something to act on.
	Findings bool
}

// conclude is the one place that shows a result and gives the verdict: 1 for an
// error or a partial view, whatever was found, then 2 for findings, and else 0.
func (s *Session) conclude(r Result, stopped error) error {
	s.ClearProgress()
	r.Gaps = r.Gaps.Sorted()
	text := func(p *terminal.Page) {
		if r.Text != nil {
			r.Text(p)
		}
		p.NotChecked(r.Gaps)
	}
	var err error
	switch {
	case r.Document != nil:
		err = cmp.Or(r.Document(s.Out), s.Write(s.Notes, text))
	case r.JSON == nil:
		err = s.Write(s.Notes, text)
	case s.JSON:
		err = writeJSON(s.Out, r)
	default:
		err = s.Write(s.Out, text)
	}
	switch err = cmp.Or(stopped, err); {
	case err != nil:
		return err
	case r.Gaps.Partial():
		return errors.New("the result is not complete; see what was not checked")
	case r.Findings:
		return command.Findings
	}
	return nil
}

// writeJSON joins the two objects as text, which keeps the order of the result's fields.
func writeJSON(w io.Writer, r Result) error {
	if len(r.Gaps) == 0 {
		return terminal.WriteJSON(w, r.JSON)
	}
	var result, gaps strings.Builder
	if err := cmp.Or(terminal.WriteJSON(&result, r.JSON), terminal.WriteJSON(&gaps, r.Gaps)); err != nil {
		return err
	}
	return terminal.WriteJSON(w, json.RawMessage(strings.TrimSuffix(result.String(), "}\n")+`,"notChecked":`+gaps.String()+"}"))
}
