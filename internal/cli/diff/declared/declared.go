// Package declared compares what two versions of some stacks declare about access,
// under every value that the user has not fixed.
//
// Each version is read into facts, such as "role/app has ReadOnlyAccess", each with
// the guard under which it holds. A value that only a deploy can tell stays a
// symbol, so facts that are equal here are equal in every deploy. What may bear on
// access and cannot be evaluated becomes a fact too, a fingerprint of its text. So
// no change can pass for none: at worst it is named as not analysed.
package declared

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
)

// Stacks are those of one account.
type Stacks struct {
	// Others are deployed, and do not change.
	Before, After, Others []*offline.Stack
	// Env is where the stacks are simulated.
	Env offline.Environment
}

// Change is a fact that only one version has, under its guard.
type Change struct {
	Fact
	Gained bool
	// Accounts are the ids of those in which a Rule changes. They are nil unless the --org file tells.
	Accounts []string
}

// Difference is how NEW differs from OLD in one account.
type Difference struct {
	Changes []Change
	// Retained are the facts that OLD alone declares, and that outlive their resources.
	Retained []Fact
	// Warnings have their messages as their values.
	Warnings []Fact
	// Updates each hold where the deploy does something that only the simulator can judge.
	Updates     []*guard.Guard
	NotAnalysed []string
	// Renamed maps the Label of a resource that only OLD has to that of its twin in NEW.
	Renamed map[string]string

	stacks    Stacks
	old, next *version
	symbols   *cfntemplate.Symbols
	org       *offline.Organisation
	// updated holds the cases in which each of our resources and the simulated ones is created, updated or deleted.
	updated     map[string]*guard.Guard
	memberCache map[string]map[string]bool
	views       map[string]*setView
}

// Compare reads every account at once, since a stack set in one takes its values from a stack in another.
func Compare(accounts []Stacks, given offline.Install) ([]*Difference, error) {
	c := &comparison{
		symbols: &cfntemplate.Symbols{Space: guard.NewSpace(), Sources: map[*guard.Variable][]*guard.Variable{}},
		fixed:   given.Env, tags: map[string]bool{},
	}
	var differences []*Difference
	for _, stacks := range accounts {
		d := &Difference{
			stacks: stacks, old: newVersion(), next: newVersion(), symbols: c.symbols, Renamed: findRenames(stacks), org: given.Org,
			updated: map[string]*guard.Guard{}, memberCache: map[string]map[string]bool{}, views: map[string]*setView{},
		}
		c.addReaders(d)
		differences = append(differences, d)
	}
	for _, r := range c.readers {
		r.read()
	}
	// Reading one stack may refer to the resources of another.
	for slices.ContainsFunc(c.readers, (*reader).readInputs) {
	}
	for _, d := range differences {
		d.compare()
		d.compareAssignments()
	}
	return differences, c.overBudget()
}

// comparison is what all readers share.
type comparison struct {
	symbols *cfntemplate.Symbols
	// fixed holds what the user has said of the account and the region.
	fixed   offline.Environment
	readers []*reader
	// tags are the keys, in lower case, of the tags that some statement's condition tests.
	tags map[string]bool
}

func (c *comparison) overBudget() error {
	for _, r := range c.readers {
		if err := r.stack.Whole.OverBudget(); err != nil {
			return err
		}
	}
	if c.symbols.Exhausted() {
		return errors.New("the templates' conditions can go too many ways to compare; fix some parameters with -p")
	}
	return nil
}

func (d *Difference) compare() {
	all := maps.Clone(d.old.facts)
	maps.Copy(all, d.next.facts)
	for _, k := range slices.SortedFunc(maps.Keys(all), func(a, b key) int {
		return cmp.Or(strings.Compare(a.target, b.target), strings.Compare(string(a.kind), string(b.kind)), strings.Compare(a.value, b.value))
	}) {
		f, was, is := all[k].Fact, d.old.when(k), d.next.when(k)
		gained, lost := is.Without(was), was.Without(is)
		switch differs := gained.Or(lost); {
		case k.kind.Simulated():
			d.updateWithEachHolder(k)
		case k.kind == forceDetach:
			d.compareForceDetach(k, f.Target)
			continue
		case k.kind == inlineName:
			d.compareInlineName(k)
			continue
		case k.kind == serviceToken:
			if gained.And(d.old.when(key{k.target, serviceToken, ""})) != guard.Never {
				d.NotAnalysed = append(d.NotAnalysed, "whether the new ServiceToken of "+f.Target+" is the same function, since CloudFormation refuses another")
			}
			continue
		case differs == guard.Never || k.kind == exists || k.kind == tagged:
			continue
		case k.kind == property:
			// One case of each direction, since adding an item and removing it are different deploys.
			d.update(gained)
			d.update(lost)
			d.updated[f.Target] = orNever(d.updated[f.Target]).Or(differs)
			continue
		case k.kind == opaque:
			d.NotAnalysed = append(d.NotAnalysed, "a change to "+f.Value)
			continue
		case k.kind == input:
			// If only one version refers to it, the fact that does so has changed.
			if read := (key{k.target, input, ""}); d.old.facts[read] != nil && d.next.facts[read] != nil {
				d.NotAnalysed = append(d.NotAnalysed, "what comes of the change to "+f.Value)
			}
			continue
		}
		if f.When = lost.And(d.whenRetained(k)); f.When != guard.Never && !k.kind.Simulated() {
			d.Retained, lost = append(d.Retained, f), lost.Without(f.When)
		}
		for _, change := range []Change{{Fact: Fact{f.Target, f.Kind, f.Value, gained}, Gained: true}, {Fact: Fact{f.Target, f.Kind, f.Value, lost}}} {
			if change.When != guard.Never {
				d.Changes = append(d.Changes, change)
				if k.kind.Simulated() {
					d.update(change.When)
				}
			}
		}
	}
}

func (d *Difference) update(when *guard.Guard) {
	if when != guard.Never && !slices.Contains(d.Updates, when) {
		d.Updates = append(d.Updates, when)
	}
}

// updateWithEachHolder asks for a deploy beside each other resource that declares the same attachment. The
// templates may declare it throughout, while a native resource that stops doing so takes it from the rest.
func (d *Difference) updateWithEachHolder(k key) {
	old, next := d.old.facts[k], d.next.facts[k]
	if old == nil || next == nil {
		return
	}
	for _, resource := range slices.Sorted(maps.Keys(old.by)) {
		if leaves := old.by[resource].Without(orNever(next.by[resource])); leaves != guard.Never {
			for _, other := range slices.Sorted(maps.Keys(next.by)) {
				d.update(leaves.And(next.by[other]))
			}
		}
	}
}

func (d *Difference) whenRetained(k key) *guard.Guard {
	when := guard.Never
	if e := d.old.facts[k]; e != nil {
		for resource, declares := range e.by {
			if d.old.retained[resource] {
				when = when.Or(declares.Without(orNever(d.next.resources[resource])))
			}
		}
	}
	return when
}
