package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/terminal"
)

// colour is an ANSI code. All have two digits, so that a column stays aligned.
type colour int

const (
	red    colour = 31
	green  colour = 32
	yellow colour = 33
	plain  colour = 39
)

// Progress is redrawn in place on a terminal, and is a line now and then in a log.
const (
	terminalProgress = 250 * time.Millisecond
	loggedProgress   = 30 * time.Second
)

// console keeps results on out, and questions and progress on notes.
type console struct {
	in         *bufio.Reader
	out, notes io.Writer
	json       bool
	coloured   bool
	names      setNames

	// mu guards the progress line, which several goroutines may draw.
	mu         sync.Mutex
	redraws    bool
	progressAt time.Time
	drawn      bool
}

func newConsole(cmd *cobra.Command, asJSON bool) *console {
	c := &console{in: bufio.NewReader(cmd.InOrStdin()), out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr(), json: asJSON, progressAt: time.Now()}
	c.coloured = terminal.Coloured(c.out) && !asJSON
	c.redraws = terminal.Is(c.notes)
	return c
}

func (c *console) progress(done, total int) { c.stage("Working", done, total) }

// stage shows how far a stage of the work has come. A total of 0 is unknown.
func (c *console) stage(name string, done, total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := fmt.Sprintf("%s: %d of %d", name, done, total)
	if total == 0 {
		text = fmt.Sprintf("%s: %d", name, done)
	}
	switch waited := time.Since(c.progressAt); {
	case c.redraws && waited >= terminalProgress:
		fmt.Fprintf(c.notes, "\r%s\x1b[K", oneLine(text))
		c.progressAt, c.drawn = time.Now(), true
	case waited >= loggedProgress:
		fmt.Fprintln(c.notes, oneLine(text))
		c.progressAt = time.Now()
	}
}

func (c *console) clearProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drawn {
		fmt.Fprint(c.notes, "\r\x1b[K")
		c.drawn = false
	}
}

// ask returns the line that was typed, or "" if there is no input.
func (c *console) ask(ctx context.Context, question string) (string, error) {
	c.clearProgress()
	fmt.Fprint(c.notes, question)
	answer := make(chan string, 1)
	go func() {
		line, err := c.in.ReadString('\n')
		if err != nil {
			fmt.Fprintln(c.notes)
		}
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// show writes a result as JSON, or else has text write it.
func (c *console) show(result any, text func(*page)) error {
	if !c.json {
		return c.write(c.out, text)
	}
	c.clearProgress()
	return terminal.WriteJSON(c.out, result)
}

func (c *console) write(w io.Writer, text func(*page)) error {
	c.clearProgress()
	var written strings.Builder
	p := &page{columns: tabwriter.NewWriter(&written, 0, 0, 2, ' ', 0), coloured: c.coloured, names: &c.names}
	text(p)
	if err := p.columns.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, written.String())
	return err
}

// page is text in which neighbouring rows line up.
type page struct {
	columns  *tabwriter.Writer
	coloured bool
	names    *setNames
}

func (p *page) line(format string, args ...any) {
	fmt.Fprintln(p.columns, oneLine(p.names.in(fmt.Sprintf(format, args...))))
}

// row writes indented cells, the first in colour.
func (p *page) row(c colour, cells ...string) {
	for len(cells) > 1 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	for i := range cells {
		cells[i] = oneLine(p.names.in(cells[i]))
	}
	if p.coloured {
		cells[0] = fmt.Sprintf("\x1b[%dm%s\x1b[%dm", c, cells[0], plain)
	}
	fmt.Fprintln(p.columns, "  "+strings.Join(cells, "\t"))
}

func oneLine(text string) string { return terminal.OneLine(text) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
