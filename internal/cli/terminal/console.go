package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
)

// Progress is redrawn in place on a terminal, and is a line now and then in a log.
const (
	terminalProgress = 250 * time.Millisecond
	loggedProgress   = 30 * time.Second
)

// Console keeps results on Out, and questions and progress on Notes.
type Console struct {
	in         *bufio.Reader
	Out, Notes io.Writer
	JSON       bool
	Names      SetNames
	// Region is the command's. A stack elsewhere is shown with its own.
	Region   string
	coloured bool

	// mu guards the progress line, which several goroutines may draw.
	mu         sync.Mutex
	redraws    bool
	progressAt time.Time
	drawn      bool
}

// NewConsole uses the command's streams.
func NewConsole(cmd *cobra.Command, asJSON bool) *Console {
	c := &Console{in: bufio.NewReader(cmd.InOrStdin()), Out: cmd.OutOrStdout(), Notes: cmd.ErrOrStderr(), JSON: asJSON, progressAt: time.Now()}
	c.coloured = Coloured(c.Out) && !asJSON
	c.redraws = Is(c.Notes)
	return c
}

// Progress shows how far a stage of the work has come. A total of 0 is unknown.
func (c *Console) Progress(name string, done, total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := fmt.Sprintf("%s: %d of %d", name, done, total)
	if total == 0 {
		text = fmt.Sprintf("%s: %d", name, done)
	}
	switch waited := time.Since(c.progressAt); {
	case c.redraws && waited >= terminalProgress:
		fmt.Fprintf(c.Notes, "\r%s\x1b[K", OneLine(text))
		c.progressAt, c.drawn = time.Now(), true
	case waited >= loggedProgress:
		fmt.Fprintln(c.Notes, OneLine(text))
		c.progressAt = time.Now()
	}
}

// ClearProgress makes way for other output.
func (c *Console) ClearProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drawn {
		fmt.Fprint(c.Notes, "\r\x1b[K")
		c.drawn = false
	}
}

// Ask returns the line that was typed, or "" if there is no input.
func (c *Console) Ask(ctx context.Context, question string) (string, error) {
	c.ClearProgress()
	fmt.Fprint(c.Notes, question)
	answer := make(chan string, 1)
	go func() {
		line, err := c.in.ReadString('\n')
		if err != nil {
			fmt.Fprintln(c.Notes)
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

// Write has text fill a page, and writes it to w.
func (c *Console) Write(w io.Writer, text func(*Page)) error {
	c.ClearProgress()
	var written strings.Builder
	p := &Page{columns: tabwriter.NewWriter(&written, 0, 0, 2, ' ', 0), console: c}
	text(p)
	if err := p.columns.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, written.String())
	return err
}

// Consent holds the flags that say whether a command may change things without asking, or at all.
type Consent struct{ Yes, DryRun bool }

// AddFlags adds --yes and --dry-run.
func (c *Consent) AddFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.Yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&c.DryRun, "dry-run", false, "only show the plan")
}

// Confirm asks whether to go ahead. Any answer but yes is an error.
func (c *Console) Confirm(ctx context.Context) error {
	answer, err := c.Ask(ctx, "Go ahead? [y/N] ")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errors.New("nothing was changed; answer y, or give --yes")
	}
	return err
}
