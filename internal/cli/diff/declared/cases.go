package declared

import (
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
)

// StacksIn returns the stacks as they are deployed in one case, for the simulator.
func (d *Difference) StacksIn(c guard.Case) Stacks {
	stacks := Stacks{Env: d.stacks.Env}
	for _, r := range slices.Concat(d.next.readers, d.old.readers) {
		if !r.whenDeployed().Holds(c) {
			continue
		}
		stacks.Env = r.environmentIn(c)
		switch other := slices.Contains(d.stacks.Others, r.stack); {
		case !other && r.isOld():
			stacks.Before = append(stacks.Before, r.stackIn(c))
		case !other:
			stacks.After = append(stacks.After, r.stackIn(c))
		case r.isOld():
			stacks.Others = append(stacks.Others, r.stackIn(c))
		}
	}
	return stacks
}

func (r *reader) environmentIn(c guard.Case) offline.Environment {
	env := r.difference.stacks.Env
	value := func(name, usual string) string {
		if text := fill(r.Symbols, unknown(r.pseudoID(name)).Expression, c); IsKnown(text) {
			return text
		}
		return usual
	}
	region, partition := value(regionName, env.Region), value(partitionName, env.Partition)
	if region == env.Region && partition != env.Partition {
		region = ""
	}
	env.Account, env.Region, env.Partition = value(accountName, env.Account), region, partition
	return env.WithDefaults()
}

func (r *reader) stackIn(c guard.Case) *offline.Stack {
	given, open := maps.Clone(r.stack.Parameters), []string(nil)
	if r.stack.Set != nil {
		given, open = r.stackSet().parametersIn(c)
	}
	for v, name := range r.parameters {
		switch value, departs := c[v]; {
		case value == guard.Other || !departs && r.feedsDeparture(v, c):
			open = append(open, name)
		case departs && value != guard.NotGiven:
			given[name] = value
		}
	}
	return r.stack.With(r.InCase(c, open), given)
}

// feedsDeparture reports whether the case gives an unusual value to something that is built from a variable.
// The variable's default cannot stand then.
func (r *reader) feedsDeparture(v *guard.Variable, c guard.Case) bool {
	for built := range c {
		if slices.Contains(r.Symbols.Sources[built], v) && v.Values == nil {
			return true
		}
	}
	return false
}

// parametersIn gives the values of one instance's parameters, and names those that are not known.
func (s *stackSet) parametersIn(c guard.Case) (given map[string]string, open []string) {
	given = map[string]string{}
	declared := s.own.Template.Root.Get("Parameters")
	for _, name := range declared.Names() {
		var value any
		s.own.Symbols.In(c, func() { value, _ = s.parameter(name, declared.Get(name)) }) // Without one, it gets a stand-in.
		if text := fill(s.own.Symbols, strings.Join(cfntemplate.Strings(spelled(value)), ","), c); value != nil && IsKnown(text) {
			given[name] = cfntemplate.Readable(text)
		} else {
			open = append(open, name)
		}
	}
	return given, open
}
