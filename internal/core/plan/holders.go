package plan

import (
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// HoldersWholeFrom is when a list of the policy's holders must have been asked for, to be sure that no
// change of ours has made it skip one. It is given the ledgers of those that the list shows, read after it.
//
// The pages of one list can differ in age, so a principal that gains or loses the policy shifts
// the others between them. That leaves a trace. Either a page shows that principal, and its
// ledger has our write, or it lies before the start of a page, which then repeats another.
func HoldersWholeFrom(holders targets.Holders, policy attach.Policy, ledgers []*ledger.Ledger, now time.Time) (from time.Time) {
	switch {
	case !holders.Paged:
		return time.Time{}
	case holders.Repeated:
		return now.Add(timing.Staleness)
	}
	for _, l := range ledgers {
		switch write := l.LatestWrite(ledger.Mark{Policy: policy}); {
		case write == nil:
		case write.InFlight:
			return now.Add(timing.Staleness)
		default:
			from = later(from, provableFrom(write))
		}
	}
	return from
}
