package plan_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// Each page is cut from a list of its own, which has any of the principals that we have just changed.
func TestAListOfHoldersThatSkipsOneIsNeverBelieved(t *testing.T) {
	dice, now := rand.New(rand.NewPCG(1, 1)), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var skips, believed int
	for range 5000 {
		var principals, listed []attach.Target
		changed := map[attach.Target]bool{}
		for _, name := range "abcdefg" {
			principal := attach.Target{Kind: attach.Role, Name: string(name)}
			principals, changed[principal] = append(principals, principal), dice.IntN(4) == 0
		}
		pages := 0
		for offset, more := 0, true; more; pages++ {
			list := slices.DeleteFunc(slices.Clone(principals), func(p attach.Target) bool { return changed[p] && dice.IntN(2) == 0 })
			end := min(offset+dice.IntN(4), len(list))
			listed = append(listed, list[min(offset, end):end]...)
			offset, more = end, end < len(list)
		}
		var holders targets.Holders
		holders.Add(listed, pages > 1)
		var ledgers []*ledger.Ledger
		for _, principal := range holders.Principals {
			l := &ledger.Ledger{Target: principal}
			if changed[principal] {
				l.Track(policy("P")).Write = &ledger.Write{At: now.Add(-time.Second), InFlight: dice.IntN(2) == 0}
			}
			ledgers = append(ledgers, l)
		}
		skipped := slices.ContainsFunc(principals, func(p attach.Target) bool { return !changed[p] && !slices.Contains(listed, p) })
		switch whole := !now.Before(plan.HoldersWholeFrom(holders, policy("P"), ledgers, now)); {
		case skipped && whole:
			t.Fatalf("%v was believed, after changes to %v", listed, changed)
		case skipped:
			skips++
		case whole:
			believed++
		}
	}
	if skips < 100 || believed < 100 {
		t.Errorf("only %d lists skipped a holder, and %d were believed", skips, believed)
	}
}
