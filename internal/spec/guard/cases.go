package guard

import (
	"maps"
	"slices"
)

// Case gives every variable a value. It holds only those that depart from their usual ones.
type Case map[*Variable]string

// Value is the variable's in this case.
func (c Case) Value(v *Variable) string {
	if value, departs := c[v]; departs {
		return value
	}
	return v.Usual
}

// Holds reports whether the case is among the guard's.
func (g *Guard) Holds(c Case) bool {
	for g.variable != nil {
		g = g.given(g.variable, c.Value(g.variable))
	}
	return g == Always
}

// Example is one of the guard's cases, which keeps each usual value for as long as it can. The guard must not be Never.
func (g *Guard) Example() Case {
	c := Case{}
	for g.variable != nil {
		v := g.variable
		values := v.Values
		if values == nil {
			values = append(slices.Sorted(maps.Keys(g.next)), Other)
		}
		if g.given(v, v.Usual) == Never {
			c[v] = values[slices.IndexFunc(values, func(value string) bool { return g.given(v, value) != Never })]
		}
		g = g.given(v, c.Value(v))
	}
	return c
}

// maxRuns bounds the ways in which one piece of work may go.
const maxRuns = 512

// walk is one run of a piece of work.
type walk struct {
	// path holds the cases in which the work goes as it has so far.
	path *Guard
	// turns are the answers to the questions that path left open, of which asked have come up in this run.
	turns []bool
	asked int
	// only, if it is not nil, answers every question.
	only Case
}

// Each runs work once for each way that its calls of Take can go under a guard, and gives done the cases of
// that run. Work must ask the same questions when it gets the same answers. Each reports whether it tried every way.
func (s *Space) Each(when *Guard, work func(), done func(*Guard)) (complete bool) {
	defer func(outer *walk) { s.walk = outer }(s.walk)
	var turns []bool
	for runs := 0; when != Never; runs++ {
		if runs == maxRuns {
			return false
		}
		w := &walk{path: when, turns: turns}
		s.walk = w
		work()
		done(w.path)
		// The next run says no to the last question that this one said yes to.
		for turns = w.turns; len(turns) > 0 && !turns[len(turns)-1]; {
			turns = turns[:len(turns)-1]
		}
		if len(turns) == 0 {
			break
		}
		turns[len(turns)-1] = false
	}
	return true
}

// In runs work once, as it goes in one case.
func (s *Space) In(c Case, work func()) {
	defer func(outer *walk) { s.walk = outer }(s.walk)
	s.walk = &walk{only: c}
	work()
}

// Take reports whether a guard holds in the present run of Each or In.
func (s *Space) Take(g *Guard) bool {
	w := s.walk
	if w.path == nil {
		return g.Holds(w.only)
	}
	yes, no := w.path.And(g), w.path.Without(g)
	if yes == Never || no == Never {
		return no == Never
	}
	if w.asked == len(w.turns) {
		w.turns = append(w.turns, true)
	}
	taken := w.turns[w.asked]
	if w.asked, w.path = w.asked+1, no; taken {
		w.path = yes
	}
	return taken
}
