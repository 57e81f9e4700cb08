package lifecycle

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/parallel"
)

// A user or a group can be renamed in place, and keeps its unique id and its
// policies (assumption principal-id). Ledgers go by name, so when a template follows
// a rename, the resource's old and new claims are in two ledgers of one principal.
// The requests for each then carry what the other ledger knows.

// renames are what requests must carry, by their target's Key.
type renames map[string]*ledger.Renamed

var lookBackoff = retry.Backoff{First: timing.ShortestPause, Longest: timing.LongestHold}

// onlyIn is the users and groups that one claim has and the other lacks.
func onlyIn(claim, other *owner.Claim) []attach.Target {
	shared := map[string]bool{}
	for _, target := range other.Spec.Targets {
		shared[target.Key()] = true
	}
	return slices.DeleteFunc(slices.Clone(claim.Spec.Targets), func(t attach.Target) bool {
		return t.Kind != attach.User && t.Kind != attach.Group || shared[t.Key()]
	})
}

// renamedTargets finds those of a new claim's targets that the claim it replaces has under another name.
func (p *phase) renamedTargets(ctx context.Context, claim *owner.Claim) (renames, error) {
	replaced := p.record.Claim(claim.Replaces)
	if replaced == nil || len(onlyIn(claim, replaced)) == 0 {
		return nil, nil
	}
	before, err := p.ledgersByPrincipal(ctx, onlyIn(replaced, claim))
	if err != nil || len(before) == 0 {
		return nil, err
	}
	added := onlyIn(claim, replaced)
	ids := make([]string, len(added))
	if _, err := parallel.Each(len(added), width, func(i int) (err error) {
		ids[i], err = p.uniqueID(ctx, added[i])
		return err
	}); err != nil {
		return nil, err
	}
	renamed := renames{}
	for i, target := range added {
		if l := before[ids[i]]; l != nil {
			renamed[target.Key()] = plan.RenamedFrom(l, replaced.ID, &ledger.Ledger{})
		}
	}
	return renamed, nil
}

// uniqueID is "" for a principal that does not appear in time, which its claim will report.
func (p *phase) uniqueID(ctx context.Context, target attach.Target) (string, error) {
	for tries := 0; ; tries++ {
		view, err := p.Adapters[target.Kind].Look(ctx, target, targets.Scope{Identity: true})
		if err != nil || !view.Missing || time.Since(p.event.Received) >= timing.CreationPatience {
			return view.Identity.ID, err
		}
		if err := lookBackoff.Wait(ctx, tries); err != nil {
			return "", err
		}
	}
}

// otherNames finds the names under which the resource's other claims have this
// claim's principals. The claim must be released there too, since only one of the
// names leads to the principal now.
func (p *phase) otherNames(ctx context.Context, claim *owner.Claim) (names []attach.Target, renamed renames, err error) {
	renamed = renames{}
	for _, other := range p.record.Claims {
		if other == claim || other.Parent != "" || claim.Parent != "" || len(onlyIn(claim, other)) == 0 {
			continue
		}
		theirs, err := p.ledgersByPrincipal(ctx, onlyIn(other, claim))
		if err != nil {
			return nil, nil, err
		}
		if len(theirs) == 0 {
			continue
		}
		ours, err := p.ledgersByPrincipal(ctx, onlyIn(claim, other))
		if err != nil {
			return nil, nil, err
		}
		for id, l := range ours {
			twin := theirs[id]
			if twin == nil {
				continue
			}
			if carried := plan.RenamedFrom(l, claim.ID, twin); carried != nil {
				names, renamed[twin.Target.Key()] = append(names, twin.Target), carried
			}
			if other.Release == nil {
				renamed[l.Target.Key()] = plan.RenamedFrom(twin, other.ID, &ledger.Ledger{})
			}
		}
	}
	slices.SortFunc(names, func(a, b attach.Target) int { return strings.Compare(a.Key(), b.Key()) })
	return names, renamed, nil
}

func (p *phase) ledgersByPrincipal(ctx context.Context, principals []attach.Target) (map[string]*ledger.Ledger, error) {
	all, err := p.readLedgers(ctx, principals)
	byID := map[string]*ledger.Ledger{}
	for _, l := range all {
		if l != nil && l.Principal.ID != "" {
			byID[l.Principal.ID] = l
		}
	}
	return byID, err
}
