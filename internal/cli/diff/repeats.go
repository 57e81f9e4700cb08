package diff

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// A target holds at most 25 policies, so hundreds of resources on one target mostly repeat each other. Each
// event reads the target's whole ledger, so simulating them all would cost the square of their number.

// mostRepeats is the most resources of up to five policies that are known to fit in one target's
// ledger. With more, all are simulated, since the function may then refuse some.
const mostRepeats = 500

// repeats finds the attachments that add nothing to another of their stack: the two are written alike in each version, and
// the other is deployed no later. ids are by the stack's name. A resource in pinned is never taken for a repeat.
func (c *comparison) repeats(pinned map[[2]string]bool, footprints map[*offline.Stack]map[string]*footprint) map[[2]string]bool {
	repeats := map[[2]string]bool{}
	for _, stacks := range [][]*offline.Stack{slices.Concat(c.others, c.before), slices.Concat(c.others, c.after)} {
		counts := map[string]int{}
		for _, s := range stacks {
			for _, f := range footprints[s] {
				for _, key := range f.reach {
					if f.ours {
						counts[key] += 1 + (len(f.keys)-len(f.reach)-1)/5
					}
					if counts[key] > mostRepeats {
						return repeats
					}
				}
			}
		}
	}
	for _, s := range slices.Concat(c.others, c.after, c.dropped) {
		name, versions := s.NameIn(c.env), []*offline.Stack{s}
		if old := c.old[name]; old != nil && old != s {
			versions = append(versions, old)
		}
		for _, id := range repeatsIn(versions, func(id string) bool { return pinned[[2]string{name, id}] }) {
			repeats[[2]string{name, id}] = true
		}
	}
	return repeats
}

// repeatsIn takes the one or two versions of a stack.
func repeatsIn(versions []*offline.Stack, pinned func(id string) bool) (repeats []string) {
	var (
		ids     []string
		graphs  []map[string][]string
		awaited = map[string]bool{}
	)
	for _, s := range versions {
		graph, err := (&cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters}).Dependencies()
		if err != nil {
			return nil // The deploy reports it.
		}
		for _, r := range s.Template.Resources {
			for _, need := range graph[r.LogicalID] {
				awaited[need] = true
			}
			if len(graphs) == 0 || versions[0].Template.Kept(r.LogicalID) == nil {
				ids = append(ids, r.LogicalID)
			}
		}
		graphs = append(graphs, graph)
	}
	firsts := map[string]string{}
	for _, id := range ids {
		text, updated := writtenAs(versions, id)
		first := firsts[text]
		if text == "" || first == "" {
			firsts[text] = id
			continue
		}
		// An update also detaches, which the last of its kind decides, so it must not be later either.
		together, later := !awaited[id], !updated
		for _, graph := range graphs {
			_, deployed := graph[id]
			together, later = together && slices.Equal(graph[id], graph[first]), later && (!deployed || waitsFor(graph, id, first))
		}
		if (together || later) && !pinned(id) {
			repeats = append(repeats, id)
		}
	}
	return repeats
}

// writtenAs is equal for plain attachments that are written alike in each version, and "" for any other resource.
func writtenAs(versions []*offline.Stack, id string) (text string, updated bool) {
	var sources []string
	for _, s := range versions {
		r := s.Template.Kept(id)
		if r == nil {
			text += "absent\n"
			continue
		}
		if schema, ours := props.TypeNamed(r.Type); !ours || schema.Purpose != attach.Attachments || r.Properties.Get(props.Exclusive) != nil {
			return "", false
		}
		// All that matters of Trigger is whether it changes.
		names := slices.DeleteFunc(slices.Clone(r.Properties.Names()), func(name string) bool {
			return name == "Trigger" && r.Properties.Get(name).Kind == cfntemplate.Scalar
		})
		text += r.NestedIn() + r.Node.Only("Type", "Condition", "DeletionPolicy", "UpdateReplacePolicy").Source() + r.Properties.Only(names...).Source()
		properties, _ := (&cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters}).Properties(r) // The deploy reports the error.
		sources = append(sources, fmt.Sprint(properties))
	}
	updated = len(slices.Compact(sources)) > 1
	return fmt.Sprint(text, updated), updated
}

func waitsFor(graph map[string][]string, id, other string) bool {
	seen := map[string]bool{}
	for queue := []string{id}; len(queue) > 0 && !seen[other]; queue = queue[1:] {
		for _, need := range graph[queue[0]] {
			if !seen[need] {
				seen[need], queue = true, append(queue, need)
			}
		}
	}
	return seen[other]
}
