// Package guard holds conditions on values that nobody has fixed, such as "Stage
// is prod and the region is not eu-west-1".
//
// A Guard is a reduced, ordered decision diagram. Two guards that hold in the
// same cases are the same pointer, so one that can never hold is Never itself,
// and independent conditions add to its size instead of multiplying it.
package guard

import (
	"fmt"
	"maps"
	"slices"
)

// The two values that no template can write.
const (
	// Other is any value that no guard names.
	Other = "\x00other"
	// NotGiven leaves a parameter at its default, where two templates differ in that.
	NotGiven = "\x00not given"
)

// maxSteps bounds the work in one Space. Real templates need a few thousand.
const maxSteps = 500_000

// Variable is one value that is not fixed.
type Variable struct {
	// Label names it in a sentence.
	Label string
	// Values are all that it can take, or nil if it can take any. Set them before the first guard on it is made.
	Values []string
	// Usual is its value in a Case that does not give one.
	Usual string

	space *Space
	rank  int
}

// Guard is a set of cases. It asks for one variable's value, and goes on to the guard for that value.
type Guard struct {
	variable *Variable
	// next holds only the guards that differ from otherwise.
	next      map[string]*Guard
	otherwise *Guard
}

// The guards that ask nothing.
var (
	Always = new(Guard)
	Never  = new(Guard)
)

// Space makes variables and guards. It is not safe for concurrent use.
type Space struct {
	variables map[string]*Variable
	guards    map[string]*Guard
	chosen    map[[3]*Guard]*Guard
	walk      *walk
}

// NewSpace has no variables yet.
func NewSpace() *Space {
	return &Space{variables: map[string]*Variable{}, guards: map[string]*Guard{}, chosen: map[[3]*Guard]*Guard{}}
}

// Exhausted reports whether the work has passed its bound. No result can be trusted then.
func (s *Space) Exhausted() bool { return len(s.chosen) > maxSteps }

// Variable returns the variable with an id, and reports whether this call made it.
func (s *Space) Variable(id string) (v *Variable, isNew bool) {
	if v = s.variables[id]; v == nil {
		v, isNew = &Variable{Label: id, Usual: Other, space: s, rank: len(s.variables)}, true
		s.variables[id] = v
	}
	return v, isNew
}

// Find returns the variable with an id, or nil.
func (s *Space) Find(id string) *Variable { return s.variables[id] }

// Is holds where the variable has the value.
func (v *Variable) Is(value string) *Guard {
	if v.Values == nil {
		return v.guard(map[string]*Guard{value: Always}, Never)
	}
	// The last value always takes the otherwise branch, so that a guard has one spelling.
	next, otherwise := map[string]*Guard{}, Never
	for i, allowed := range v.Values {
		if otherwise = Never; allowed == value {
			otherwise = Always
		}
		if i < len(v.Values)-1 {
			next[allowed] = otherwise
		}
	}
	return v.guard(next, otherwise)
}

func (v *Variable) guard(next map[string]*Guard, otherwise *Guard) *Guard {
	maps.DeleteFunc(next, func(_ string, g *Guard) bool { return g == otherwise })
	if len(next) == 0 {
		return otherwise
	}
	key := fmt.Appendf(nil, "%d %p", v.rank, otherwise)
	for _, value := range slices.Sorted(maps.Keys(next)) {
		key = fmt.Appendf(key, " %q %p", value, next[value])
	}
	if v.space.guards[string(key)] == nil {
		v.space.guards[string(key)] = &Guard{v, next, otherwise}
	}
	return v.space.guards[string(key)]
}

// And holds where both do.
func (g *Guard) And(h *Guard) *Guard { return choose(g, h, Never) }

// Or holds where either does.
func (g *Guard) Or(h *Guard) *Guard { return choose(g, Always, h) }

// Without holds where g does and h does not.
func (g *Guard) Without(h *Guard) *Guard { return choose(h, Never, g) }

// given is what is left of a guard once a variable, which comes no later than its own, has a value.
func (g *Guard) given(v *Variable, value string) *Guard {
	switch {
	case g.variable != v:
		return g
	case g.next[value] != nil:
		return g.next[value]
	}
	return g.otherwise
}

// choose is yes where test holds, and no elsewhere.
func choose(test, yes, no *Guard) *Guard {
	switch {
	case test == Always || yes == no:
		return yes
	case test == Never:
		return no
	}
	all, first := [3]*Guard{test, yes, no}, test.variable
	if known := first.space.chosen[all]; known != nil {
		return known
	} else if first.space.Exhausted() {
		return Never
	}
	for _, g := range all {
		if g.variable != nil && g.variable.rank < first.rank {
			first = g.variable
		}
	}
	under := func(value string) *Guard {
		return choose(test.given(first, value), yes.given(first, value), no.given(first, value))
	}
	next := map[string]*Guard{}
	for _, g := range all {
		if g.variable == first {
			for value := range g.next {
				next[value] = under(value)
			}
		}
	}
	first.space.chosen[all] = first.guard(next, under(Other))
	return first.space.chosen[all]
}
