package guard

import (
	"maps"
	"slices"
	"strings"
)

// maxAlternatives is as many as a reader can take in.
const maxAlternatives = 4

// String words the guard, to follow "when". Always is "".
func (g *Guard) String() string {
	var alternatives []string
	for rest := g; rest != Never && g != Always; {
		if len(alternatives) == maxAlternatives {
			return strings.Join(alternatives, "; or ") + "; or in further cases"
		}
		// Take one path through what is not yet worded, less each clause that the guard does not need.
		clauses := rest.firstPath()
		for i := len(clauses) - 1; i >= 0; i-- {
			if fewer := slices.Delete(slices.Clone(clauses), i, i+1); allOf(fewer).Without(g) == Never {
				clauses = fewer
			}
		}
		var words []string
		for _, clause := range clauses {
			words = append(words, clause.words())
		}
		alternatives, rest = append(alternatives, strings.Join(words, " and ")), rest.Without(allOf(clauses))
	}
	return strings.Join(alternatives, "; or ")
}

func allOf(clauses []*Guard) *Guard {
	all := Always
	for _, clause := range clauses {
		all = all.And(clause)
	}
	return all
}

// firstPath leads to Always. Each clause asks about one variable.
func (g *Guard) firstPath() (clauses []*Guard) {
	for g.variable != nil {
		taken := g.otherwise
		for _, value := range slices.Sorted(maps.Keys(g.next)) {
			if g.next[value] != Never {
				taken = g.next[value]
				break
			}
		}
		leadsThere := func(branch *Guard) *Guard {
			if branch == taken {
				return Always
			}
			return Never
		}
		next := map[string]*Guard{}
		for value, branch := range g.next {
			next[value] = leadsThere(branch)
		}
		clauses, g = append(clauses, g.variable.guard(next, leadsThere(g.otherwise))), taken
	}
	return clauses
}

func (g *Guard) words() string {
	v, values, negated := g.variable, slices.Sorted(maps.Keys(g.next)), g.otherwise == Always
	if v.Values != nil {
		yes := slices.DeleteFunc(slices.Clone(v.Values), func(value string) bool { return g.given(v, value) == Never })
		values = slices.DeleteFunc(slices.Clone(v.Values), func(value string) bool { return g.given(v, value) == Always })
		if negated = len(yes) > max(len(values), 3); !negated {
			values = yes
		}
	}
	var words []string
	for _, value := range values {
		if value == "" {
			words = append(words, "empty")
		} else if value != NotGiven {
			words = append(words, value)
		}
	}
	switch notGiven := slices.Contains(values, NotGiven); {
	case !negated && notGiven:
		return v.Label + " is " + strings.Join(append(words, "not given"), " or ")
	case !negated:
		return v.Label + " is " + strings.Join(words, " or ")
	case notGiven && len(words) == 0:
		return v.Label + " is given"
	case notGiven:
		return v.Label + " is given and is not " + strings.Join(words, " or ")
	}
	return v.Label + " is not " + strings.Join(words, " or ")
}
