// Package history lists what policylatch did to a target.
package history

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/engine/reconcile"
)

type targetHistory struct {
	Target  attach.Target         `json:"target"`
	Name    string                `json:"name,omitempty"`
	Entries []ledger.HistoryEntry `json:"entries"`
}

// Command is "policylatch history".
func Command() *cobra.Command {
	return &cobra.Command{
		Use:     "history TARGET",
		Short:   "List what policylatch did to a target in the last 90 days, and for whom",
		Example: "  policylatch history permission-set/Developers",
		Args:    command.Arguments(1, 1), ValidArgsFunction: session.CompleteTargets(1),
		RunE: session.Online(func(ctx context.Context, s *session.Session, args []string) (session.Result, error) {
			target, err := s.Target(ctx, args[0])
			if err != nil {
				return session.Result{}, err
			}
			entries, err := s.Provider.Ledgers.History(ctx, target)
			if err != nil {
				return session.Result{}, err
			}
			if len(entries) == 0 {
				// A deleted target keeps its history, so only one without any must exist.
				if _, _, err := s.Survey(ctx, target); err != nil {
					return session.Result{}, err
				}
			}
			gaps := s.LearnNames(ctx, target)
			history := targetHistory{target, s.Names.Of(target), entries}
			return session.Result{JSON: history, Text: history.write, Gaps: gaps}, nil
		}),
	}
}

func (h targetHistory) write(p *terminal.Page) {
	if len(h.Entries) == 0 {
		p.Line("The table has no history of %s in the last 90 days. CloudTrail has other tools' changes.", h.Target)
		return
	}
	p.Line("%s", h.Target)
	for _, entry := range h.Entries {
		tone, detail := terminal.Plain, entry.Detail
		if entry.Action == ledger.ActionRefused || entry.Action == ledger.ActionNotRestored || entry.Action == ledger.ActionUnproven || entry.Action == ledger.ActionGivenUp {
			tone = terminal.Red
		}
		subject := cmp.Or(string(entry.Policy), "-")
		if entry.Account != "" {
			subject = entry.Assignee.String() + " in " + entry.Account
		}
		if entry.Operator == reconcile.Operator {
			detail = entry.Operator + ": " + detail
		} else if entry.Operator != "" {
			// A repair takes an exclusive policy from others with a claim of its own.
			command := "repair"
			if entry.Op == ledger.OpRelease {
				command = "release"
			}
			detail = fmt.Sprintf("%s by %s: %s", command, entry.Operator, detail)
		}
		p.Row(tone, terminal.Stamp(entry.At), entry.Action, subject, p.Owner(entry.Owner), detail)
	}
}
