package scenarios

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// history is who did what, as the simulator saw it.
type history struct {
	ours    []awssim.Change // the function's changes
	checked int             // how many of them have been checked
	// bare are the indexes in ours after which a target had no boundary.
	bare map[int]bool

	foreign       map[grant]bool // given by somebody else, and not taken by them
	revoked       map[grant]bool // last changed by somebody else, who took it
	touched       map[grant]bool // last changed by the function
	adopted       map[grant]bool
	unprovisioned map[target]bool // a resource has said Provision: false
	stacks        map[string]bool
}

func newHistory() history {
	return history{
		bare: map[int]bool{}, foreign: map[grant]bool{}, revoked: map[grant]bool{}, touched: map[grant]bool{},
		adopted: map[grant]bool{}, unprovisioned: map[target]bool{}, stacks: map[string]bool{},
	}
}

// excuses are what a story has announced. Each lifts one check, no further than it says.
type excuses struct {
	yields         []grant // until the next check
	withdrawn      []grant
	orphans        []grant
	owed           []target
	unheard        bool // events may have a late answer or none, until the next check
	abandonedLease bool // a disturbed holder may leave its lease to run out
}

// yields announces that the next operation may detach the policy for a while, to make room.
func (s *story) yields(t target, policy string) {
	s.excused.yields = append(s.excused.yields, newGrant(t, policy, false))
}

// withdraws announces that a Delete will detach the policy and yet fail, leaving its resource live.
func (s *story) withdraws(t target, policy string) {
	s.excused.withdrawn = append(s.excused.withdrawn, newGrant(t, policy, false))
}

// orphans announces that the policy will stay attached though nobody declares it.
func (s *story) orphans(t target, policy string) {
	s.excused.orphans = append(s.excused.orphans, newGrant(t, policy, false))
}

// owesProvisioning announces that just these permission sets may differ from their accounts.
func (s *story) owesProvisioning(sets ...target) { s.excused.owed = sets }

// goesUnheard announces that the next operation's events may have a late answer, or none.
func (s *story) goesUnheard() { s.excused.unheard = true }

func grantOf(change awssim.Change) grant {
	return newGrant(target{change.Kind, change.Target}, change.Policy, change.Boundary)
}

func (s *story) observe(change awssim.Change) {
	if change.Inline {
		return
	}
	g, h := grantOf(change), &s.history
	state, _ := s.state(g.target)
	s.mu.Lock()
	defer s.mu.Unlock()
	ours := strings.HasPrefix(change.Caller, world.Function)
	h.touched[g], h.revoked[g] = ours, !ours && !change.Added
	if ours {
		h.bare[len(h.ours)] = change.Boundary && state.Boundary == ""
		h.ours = append(h.ours, change)
		return
	}
	maps.DeleteFunc(h.foreign, func(other grant, _ bool) bool {
		return other == g || g.boundary && other.boundary && other.target == g.target
	})
	delete(h.adopted, g)
	if change.Added {
		h.foreign[g] = true
	}
}

func (s *story) announce(r stacksim.Resource) {
	d := s.read(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announced[r.StackName+"/"+r.LogicalID], s.history.stacks[r.StackName] = r, true
	for _, t := range d.targets {
		s.history.unprovisioned[t] = s.history.unprovisioned[t] || d.is("Provision", "false")
	}
}

// checkSuccess holds a resource to its word at the moment that CloudFormation hears SUCCESS.
func (s *story) checkSuccess(event stacksim.StackEvent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, ok := s.announced[event.StackName+"/"+event.LogicalID]
	if !ok || strings.HasSuffix(event.Status, "_IN_PROGRESS") {
		return
	}
	delete(s.announced, event.StackName+"/"+event.LogicalID)
	if event.Status != "CREATE_COMPLETE" && event.Status != "UPDATE_COMPLETE" {
		return
	}
	for _, g := range s.read(r).grants() {
		state, exists := s.state(g.target)
		if !exists || g.boundary || s.history.revoked[g] || slices.Contains(s.excused.yields, g) {
			continue
		}
		if !g.in(state) {
			s.errorf("%s succeeded before %s was attached", event.LogicalID, g)
		} else if behind := s.accountsBehind(g); behind != nil {
			s.errorf("%s succeeded before %s was provisioned to %v", event.LogicalID, g, behind)
		}
	}
}

// accountsBehind lists the accounts that disagree with their permission set about a grant.
func (s *story) accountsBehind(g grant) (behind []string) {
	if !g.target.isSet() || s.history.unprovisioned[g.target] || slices.Contains(s.excused.owed, g.target) {
		return nil
	}
	set, _ := s.Cloud.SSO.Get(g.target.name)
	for id, state := range set.Accounts {
		if g.in(state) != g.in(set.Grants) {
			behind = append(behind, id)
		}
	}
	return behind
}

// check waits for the function to come to rest, and then applies the checks.
func (s *story) check() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 12*time.Hour)
	defer cancel()
	s.must(s.Settle(ctx))
	s.checkLocks()
	s.checkAnswers()

	s.mu.Lock()
	defer s.mu.Unlock()
	after := s.declarations()
	s.checkNeverDetached(after)
	live := slices.Concat(slices.Collect(maps.Values(after))...)
	s.checkDeclared(live)
	s.checkNothingLeft(live)
	s.checkForeign(live)
	s.before, s.history.checked = after, len(s.history.ours)
	s.excused.yields, s.excused.unheard = nil, false
}

func grantsOf(declarations []declaration) map[grant]bool {
	all := map[grant]bool{}
	for _, d := range declarations {
		for _, g := range d.grants() {
			all[g] = true
		}
	}
	return all
}

func boundariesOf(grants map[grant]bool, t target) (all []grant) {
	for g := range grants {
		if g.boundary && g.target == t {
			all = append(all, g)
		}
	}
	return all
}

func (s *story) checkNeverDetached(after map[string][]declaration) {
	s.t.Helper()
	for stack := range after {
		was, is := grantsOf(s.before[stack]), grantsOf(after[stack])
		for i := s.history.checked; i < len(s.history.ours); i++ {
			change := s.history.ours[i]
			g := grantOf(change)
			if !change.Added && !g.boundary && was[g] && is[g] && !slices.Contains(slices.Concat(s.excused.yields, s.excused.withdrawn), g) {
				s.errorf("%s was detached, though %s declares it before and after", g, stack)
			}
			if s.history.bare[i] && boundariesOf(was, g.target) != nil && boundariesOf(is, g.target) != nil {
				s.errorf("%s was removed, leaving none, though %s declares one before and after", g, stack)
			}
		}
	}
}

func (s *story) checkDeclared(live []declaration) {
	s.t.Helper()
	declared := grantsOf(live)
	for g := range declared {
		state, exists := s.state(g.target)
		// Of several boundaries only one can be in force.
		outranked := g.boundary && slices.ContainsFunc(boundariesOf(declared, g.target), func(b grant) bool {
			return b.in(state) || s.history.revoked[b]
		})
		switch {
		case !exists || s.history.revoked[g] || slices.Contains(s.excused.withdrawn, g):
		case !g.in(state) && !outranked:
			s.errorf("%s is declared, and not attached", g)
		case !s.history.touched[g] && s.accountsBehind(g) != nil:
			s.errorf("%s is declared, and not provisioned to %v", g, s.accountsBehind(g))
		}
	}
}

func (s *story) checkNothingLeft(live []declaration) {
	s.t.Helper()
	wanted := grantsOf(slices.Concat(live, s.lingering()))
	for g, ours := range s.history.touched {
		if !ours {
			continue
		}
		if state, _ := s.state(g.target); g.in(state) && !wanted[g] && !s.history.foreign[g] && !slices.Contains(s.excused.orphans, g) {
			s.errorf("%s is left attached, and nobody declares it", g)
		}
		if behind := s.accountsBehind(g); behind != nil {
			s.errorf("the change of %s is not provisioned to %v", g, behind)
		}
	}
}

// checkForeign lets go only of what a deploy that stood has adopted or excluded,
// and of what a deleted ForceDetach has cleared.
func (s *story) checkForeign(live []declaration) {
	s.t.Helper()
	h, declared := &s.history, grantsOf(live)
	for _, d := range live {
		for _, g := range d.grants() {
			h.adopted[g] = h.adopted[g] || h.foreign[g] && !g.boundary && d.is("IfAlreadyAttached", "Adopt")
		}
	}
	forces := func(list []declaration, t target) bool {
		return slices.ContainsFunc(list, func(d declaration) bool { return d.Type == "Custom::ForceDetach" && d.covers(t) })
	}
	earlier := slices.Concat(slices.Collect(maps.Values(s.before))...)
	for g := range h.foreign {
		state, exists := s.state(g.target)
		if g.in(state) || g.boundary && exists && boundariesOf(declared, g.target) != nil {
			continue
		}
		principal, _ := s.Cloud.IAM.Get(g.target.kind, g.target.name)
		forced := !g.boundary && forces(earlier, g.target) && !forces(live, g.target) &&
			strings.EqualFold(principal.Tags["policylatch:force-detach"], "true")
		excluded := slices.ContainsFunc(live, func(d declaration) bool { return s.excludes(d, g) })
		if exists && !h.adopted[g] && !forced && !excluded {
			s.errorf("%s was there before, and is gone", g)
		}
		delete(h.foreign, g)
		delete(h.adopted, g)
	}
}
