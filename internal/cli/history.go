package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

type targetHistory struct {
	Target  attach.Target         `json:"target"`
	Name    string                `json:"name,omitempty"`
	Entries []ledger.HistoryEntry `json:"entries"`
}

func (o *options) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "history TARGET",
		Short:   "List what policylatch did to a target in the last 90 days, and for whom",
		Example: "  policylatch history permission-set/Developers",
		Args:    arguments(1, 1), ValidArgsFunction: completeTargets(1),
		RunE: o.online(func(ctx context.Context, s *session, args []string) error {
			target, err := s.target(ctx, args[0])
			if err != nil {
				return err
			}
			entries, err := s.provider.Ledgers.History(ctx, target)
			if err != nil {
				return err
			}
			if len(entries) == 0 {
				// A deleted target keeps its history, so only one without any must exist.
				if _, _, err := s.survey(ctx, target); err != nil {
					return err
				}
			}
			s.learnNames(ctx, target)
			history := targetHistory{target, s.names.of(target), entries}
			return s.show(history, history.write)
		}),
	}
}

func (h targetHistory) write(p *page) {
	if len(h.Entries) == 0 {
		p.line("The table has no history of %s in the last 90 days. CloudTrail has other tools' changes.", h.Target)
		return
	}
	p.line("%s", h.Target)
	for _, entry := range h.Entries {
		tone, detail := plain, entry.Detail
		if entry.Action == ledger.ActionRefused || entry.Action == ledger.ActionNotRestored || entry.Action == ledger.ActionUnproven {
			tone = red
		}
		if entry.Operator != "" {
			// A repair takes an exclusive policy from others with a claim of its own.
			command := "repair"
			if entry.Op == ledger.OpRelease {
				command = "release"
			}
			detail = fmt.Sprintf("%s by %s: %s", command, entry.Operator, detail)
		}
		p.row(tone, stamp(entry.At), entry.Action, cmp.Or(string(entry.Policy), "-"), ownerName(entry.Owner), detail)
	}
}
