package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// HoldersWholeFrom is the earliest time at which a list of the policy's holders can be requested without
// a change of ours making it skip one. ledgers are those of the listed holders, read after the list.
//
// The pages of one list can differ in age, so a principal that gains or loses the policy shifts the
// others across a page's edge. We can tell that this may have happened: either a page shows that
// principal, and its ledger has our recent write, or the shift makes a page repeat an entry.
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

// Eviction works out which principals an exclusive policy must leave. It changes
// none of them: each is decided again under its own lock.
type Eviction struct {
	Spec attach.Spec
	// Principals are those found so far that must lose the policy.
	Principals []attach.Target
}

// SplitHolders separates the holders that the resource names from the others, which it sorts.
func (e *Eviction) SplitHolders(holders []attach.Target) (named, others []attach.Target) {
	isNamed := map[string]bool{}
	for _, target := range e.Spec.Targets {
		isNamed[target.Key()] = true
	}
	named = filter(holders, func(holder attach.Target) bool { return isNamed[holder.Key()] })
	others = filter(holders, func(holder attach.Target) bool { return !isNamed[holder.Key()] })
	slices.SortFunc(others, func(a, b attach.Target) int { return strings.Compare(a.Key(), b.Key()) })
	return named, others
}

// Consider takes the state of one of the other holders. It reports whether that one
// should lose the policy, but has to keep it because we may not detach it.
func (e *Eviction) Consider(holder attach.Target, state *State) (left bool) {
	removals, kept := state.Exclusions(ledger.EvictionOf(e.Spec))
	if len(removals) > 0 {
		e.Principals = append(e.Principals, holder)
	}
	return len(removals) == 0 && len(kept) > 0
}

// CheckMaxRemovals fails once too many principals would lose the policy.
func (e *Eviction) CheckMaxRemovals() error {
	if len(e.Principals) <= e.Spec.MaxRemovals {
		return nil
	}
	return errors.New(tooMany(e.Spec.Policies[0].Name()+" from at least %d other principals", e.Principals, e.Spec.MaxRemovals))
}

// JudgeList decides on a list of holders that was requested at sent, given HoldersWholeFrom's answer. If it may have
// skipped one, it must be read again then. If that is after waitUntil, the list stands, and the note tells the user.
func (e *Eviction) JudgeList(sent, wholeFrom, waitUntil time.Time) (readAgain bool, note string) {
	switch {
	case !sent.Before(wholeFrom):
		return false, ""
	case !wholeFrom.After(waitUntil):
		return true, ""
	}
	return false, fmt.Sprintf("Not proven: another principal may still have %s. Its holders changed within the last minute, so IAM's list "+
		"of them may have skipped one, and ServiceTimeout left no time to wait for that. Run \"policylatch drift\" in a minute.", e.Spec.Policies[0])
}
