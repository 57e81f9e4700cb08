package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

func (o *options) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "history TARGET",
		Short:   "List each attach, detach and provisioning of the last 90 days",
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
			return s.show(map[string]any{"target": target, "entries": entries}, func(p *page) { writeHistory(p, target, entries) })
		}),
	}
}

func writeHistory(p *page, target attach.Target, entries []ledger.HistoryEntry) {
	if len(entries) == 0 {
		p.line("Nothing was done to %s in the last 90 days.", target)
		return
	}
	p.line("%s", target)
	for _, entry := range entries {
		by := "an operator"
		if entry.Owner.StackID != "" {
			by = entry.Owner.String()
		}
		p.row(plain, stamp(entry.At), entry.Action, cmp.Or(string(entry.Policy), "-"), by, entry.Detail)
	}
}
