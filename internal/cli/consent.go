package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

// consent holds the flags that say whether a command may change things without asking, or at all.
type consent struct{ yes, dryRun bool }

func (c *consent) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only show the plan")
}

// confirm asks whether to go ahead. Any answer but yes is an error.
func (c *console) confirm(ctx context.Context) error {
	answer, err := c.ask(ctx, "Go ahead? [y/N] ")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errors.New("nothing was changed; answer y, or give --yes")
	}
	return err
}

// agree shows a plan and asks, and reports whether to go on. The plan names the
// account, so it goes to standard error unless it is all that was asked for.
func agree(ctx context.Context, c *console, given consent, plan []string) (bool, error) {
	text := func(p *page) {
		p.line("%s", plan[0])
		for _, line := range plan[1:] {
			p.row(plain, line)
		}
	}
	if given.dryRun {
		return false, c.show(map[string]any{"plan": plan}, text)
	}
	err := c.write(c.notes, text)
	if err == nil && !given.yes {
		err = c.confirm(ctx)
	}
	return err == nil, err
}
