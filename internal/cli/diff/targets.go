package diff

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/diff/declared"
	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// line is one thing that a target gains or loses.
type line struct {
	target string
	kind   declared.Kind
	value  string
	gained bool
}

// observed is equal for lines that a declared change cannot tell apart.
func (l line) observed() string {
	return fmt.Sprint(l.gained, declared.Observed(l.target, l.kind, l.value))
}

// listing gathers the lines of one account, under one heading for each target and guard.
type listing struct {
	*account
	headings map[heading]*targetChange
	// shown holds the name that the simulator gave each declared target, under a guard.
	shown map[heading]string
}

type heading struct {
	target string
	// declared is the target as the templates spell it.
	declared string
	when     *guard.Guard
}

// targets lists every change. A policy, a boundary or an assignment is listed as the simulator showed it, under the
// guard of the declared change that it bears out. unexplained names the declared changes that nothing bore out.
func (a *account) targets() (targets []targetChange, unexplained []string) {
	l := listing{a, map[heading]*targetChange{}, map[heading]string{}}
	explained, listed := map[int]bool{}, map[line]bool{}
	for _, r := range a.runs {
		if r.succeeded() {
			l.addRun(r, explained, listed)
		}
	}
	for i, c := range a.Changes {
		switch {
		case !c.Kind.Simulated() || !explained[i] && !a.simulated(c.When):
			name := cmp.Or(l.shown[heading{declared: c.Target, when: c.When}], a.InCase(c.Target, c.When.Example()))
			a.put(l.under(heading{name, c.Target, c.When}), c)
		case !explained[i]:
			unexplained = append(unexplained, "whether "+c.Target+pick(c.Gained, " gains ", " loses ")+describe(c.Kind, c.Value)+", which rests on a value that is not given")
		}
		if (c.Kind.Simulated() || c.Kind == declared.Rule) && c.Gained {
			for _, name := range a.Parameters(c.Value) {
				unexplained = append(unexplained, sandbox.RealValueOfParameter(name))
			}
		}
	}
	for h, change := range l.headings {
		a.addContext(change, h)
		targets = append(targets, *change)
	}
	slices.SortFunc(targets, func(a, b targetChange) int {
		return cmp.Or(strings.Compare(a.Target, b.Target), strings.Compare(a.When, b.When), strings.Compare(a.Declared, b.Declared))
	})
	return targets, unexplained
}

// put adds a change as the templates declare it.
func (a *account) put(to *targetChange, c declared.Change) {
	if c.Kind != declared.Rule {
		to.put(c.Kind, c.Value, c.Gained)
		return
	}
	g := newGrant(c.Value)
	if g.Accounts = c.Accounts; len(c.Accounts) > 0 && declared.GrantOf(c.Value).IsUnit {
		g.counted = " (" + a.NameAccounts(c.Accounts) + ")"
	} else if c.Accounts != nil && len(c.Accounts) == 0 {
		g.counted = " (only accounts that join it later)"
	}
	grants := pick(c.Gained, &to.RulesGained, &to.RulesLost)
	*grants = append(*grants, g)
}

func (l listing) under(h heading) *targetChange {
	if l.headings[h] == nil {
		l.headings[h] = &targetChange{Target: cfntemplate.Readable(h.target), When: h.when.String()}
		if !strings.EqualFold(h.declared, h.target) && !declared.IsKnown(h.declared) {
			l.headings[h].Declared = cfntemplate.Readable(h.declared)
		}
	}
	return l.headings[h]
}

// addRun lists what one simulation showed, unless an earlier one has. explained marks the declared changes, by index.
func (l listing) addRun(r *run, explained map[int]bool, listed map[line]bool) {
	causes := l.causes(r)
	earlier := maps.Clone(explained)
	for _, seen := range r.forward.Targets {
		for _, line := range seen.simulatedLines() {
			found := causes[line.observed()]
			isNew := !listed[line] && len(found) == 0
			for _, i := range found {
				isNew, explained[i] = isNew || !earlier[i], true
			}
			if listed[line] = true; !isNew {
				continue
			}
			// A line that no change declares, such as what Exclusive detaches, goes under the guard of its run.
			h := heading{line.target, line.target, r.when}
			if len(found) > 0 {
				h.when = guard.Never
			}
			for _, i := range found {
				if h.when = h.when.Or(l.Changes[i].When); !declared.IsKnown(l.Changes[i].Target) {
					h.declared = l.Changes[i].Target
				}
			}
			l.shown[heading{declared: h.declared, when: h.when}] = line.target
			change := l.under(h)
			change.put(line.kind, line.value, line.gained)
			if change.Accounts = seen.Accounts; line.kind == declared.Assignment {
				change.AccountsGained, change.AccountsLost, change.Policies = seen.AccountsGained, seen.AccountsLost, seen.Policies
			}
		}
	}
	for _, line := range l.withoutEffect(r) {
		for _, i := range causes[line.observed()] {
			explained[i] = true
		}
	}
}

// withoutEffect are the changes that are known to do nothing: a loss that a warning says
// will not happen, and a gain of what is attached by other means.
func (l listing) withoutEffect(r *run) (lines []line) {
	for _, warning := range r.forward.Warnings {
		if warning.Kind == "stays" {
			lines = append(lines, line{warning.Target, declared.Policy, warning.Policy, false}, line{warning.Target, declared.Boundary, warning.Policy, false},
				line{warning.Target, declared.Assignment, warning.Assignment, false})
		}
	}
	for _, held := range l.byHand {
		for _, written := range held.Policies {
			kind := declared.Policy
			policy, isBoundary := strings.CutPrefix(written, sandbox.BoundaryPrefix)
			if isBoundary {
				kind = declared.Boundary
			}
			// The target may be given by its logical id.
			lines = append(lines, line{held.Target.String(), kind, policy, true}, line{string(held.Target.Kind) + "/{" + held.Target.Name + "}", kind, policy, true})
		}
	}
	return lines
}

// causes maps each line of a run, as observed, to the indexes of the declared changes that it bears out.
func (l listing) causes(r *run) map[string][]int {
	lines := l.withoutEffect(r)
	for _, seen := range r.forward.Targets {
		lines = append(lines, seen.simulatedLines()...)
	}
	causes := map[string][]int{}
	for _, line := range lines {
		causes[line.observed()] = nil
	}
	vague := map[int][]*regexp.Regexp{}
	for i, c := range l.Changes {
		if !c.Kind.Simulated() || !c.When.Holds(r.in) {
			continue
		}
		texts, patterns := l.Expected(c, r.in)
		for _, text := range texts {
			if others, shown := causes[fmt.Sprint(c.Gained, text)]; shown {
				causes[fmt.Sprint(c.Gained, text)], patterns = append(others, i), nil
			}
		}
		if patterns != nil {
			vague[i] = patterns
		}
	}
	// A pattern may stand for anything, so it gets only the lines that are left.
	for _, line := range lines {
		if causes[line.observed()] != nil {
			continue
		}
		text := declared.Observed(line.target, line.kind, line.value)
		for _, i := range slices.Sorted(maps.Keys(vague)) {
			if l.Changes[i].Gained == line.gained && slices.ContainsFunc(vague[i], func(p *regexp.Regexp) bool { return p.MatchString(text) }) {
				causes[line.observed()] = append(causes[line.observed()], i)
			}
		}
	}
	return causes
}

// addContext adds what a reviewer needs beside the lines: what a set gives to those who gain it, and who gains when a set or a policy does.
func (a *account) addContext(c *targetChange, h heading) {
	c.Created, c.Deleted = a.Lifetime(h.declared, h.when)
	if len(c.AssignmentsGained)+len(c.RulesGained) > 0 {
		// The simulator's list has what is attached by other means, and spells each policy in full.
		for _, policy := range a.After(h.declared, declared.Policy, h.when) {
			if !slices.ContainsFunc(slices.Concat(c.Policies, c.Gained), func(known string) bool { return strings.EqualFold(offline.LastPart(known), offline.LastPart(policy)) }) {
				c.Policies = append(c.Policies, cfntemplate.Readable(policy))
			}
		}
		for _, value := range a.After(h.declared, declared.Kind(native.Inline), h.when) {
			c.InlinePolicy = append(c.InlinePolicy, newStatement(declared.Kind(native.Inline), value))
		}
	}
	if len(c.Gained)+len(c.Lost)+len(c.StatementsGained)+len(c.StatementsLost) > 0 || c.Boundary != nil {
		c.HeldBy = without(a.Holders(h.declared, h.when), c.AssignmentsGained)
		for _, g := range c.RulesGained {
			c.HeldBy = without(c.HeldBy, []string{strings.Replace(g.Principal, "/", " ", 1) + " in " + g.Where})
		}
	}
}
