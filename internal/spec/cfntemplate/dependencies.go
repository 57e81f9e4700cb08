package cfntemplate

import (
	"maps"
	"slices"
	"strings"
)

// Dependencies maps each resource whose condition may hold to the sorted
// logical ids that it waits for, by reference or by DependsOn. It fails on a
// cycle, on a reference to nothing, and on a function that is misused.
func (e *Evaluator) Dependencies() (map[string][]string, error) {
	graph := map[string][]string{}
	for _, r := range e.Template.Resources {
		if r.Condition != "" {
			holds, err := e.conditionNamed(r.Condition, r.conditionNode())
			if err != nil {
				return nil, err
			}
			if holds == "false" {
				continue
			}
		}
		graph[r.LogicalID] = nil
	}
	for _, r := range e.Template.Resources {
		if _, active := graph[r.LogicalID]; !active {
			continue
		}
		needs, err := e.needs(r, graph)
		if err != nil {
			return nil, err
		}
		graph[r.LogicalID] = needs
	}
	if cycle := e.findCycle(graph); cycle != nil {
		return graph, e.errorAt(e.Template.Resource(cycle[0]).Node, "circular dependency: %s; remove one of these references", strings.Join(cycle, " -> "))
	}
	return e.withIndirect(graph), e.Template.OverBudget()
}

func (r *Resource) conditionNode() *Node {
	if n := r.Node.Get("Condition"); n != nil {
		return n
	}
	return r.Node
}

func (e *Evaluator) needs(r *Resource, active map[string][]string) ([]string, error) {
	var referred, needs []string
	probe := *e
	probe.Resource = func(id, _ string) (any, error) {
		referred = append(referred, id)
		return nil, nil
	}
	if _, err := probe.Value(r.Properties); err != nil {
		return nil, err
	}
	for i, id := range append(referred, r.DependsOn...) {
		_, isActive := active[id]
		switch other := e.Template.Resource(id); {
		case isActive:
			needs = append(needs, id)
		case other != nil && !other.omitted && i < len(referred):
			// With its own condition unknown, the resource may well be left out too.
			if _, known, _ := e.Condition(r.Condition); known && !e.hasUnknownCondition() && e.guesses+probe.guesses == 0 {
				return nil, e.errorAt(r.Node, "%q refers to %q, whose condition is false; guard the reference with Fn::If", r.LogicalID, id)
			}
		case other == nil && i >= len(referred) && !r.scope.mayGenerate(strings.TrimPrefix(id, r.scope.prefix)):
			return nil, e.errorAt(r.Node.Get("DependsOn"), "%q depends on %q, which is not a resource; check its spelling", r.LogicalID, id)
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs), nil
}

func (e *Evaluator) hasUnknownCondition() bool {
	for _, value := range e.conditions {
		if !Known(value) {
			return true
		}
	}
	return false
}

// withIndirect adds to a graph without cycles the order that Narrow found. That order was read
// from text that was not evaluated, so where it would close a cycle, it is what gives way.
func (e *Evaluator) withIndirect(direct map[string][]string) map[string][]string {
	graph := maps.Clone(direct)
	for id, needs := range direct {
		for _, other := range e.Template.Resource(id).after {
			if _, active := direct[other]; active && other != id {
				needs = append(slices.Clip(needs), other)
			}
		}
		graph[id] = slices.Compact(slices.Sorted(slices.Values(needs)))
	}
	for cycle := e.findCycle(graph); cycle != nil; cycle = e.findCycle(graph) {
		for i, id := range cycle[:len(cycle)-1] {
			if next := cycle[i+1]; !slices.Contains(direct[id], next) {
				graph[id] = slices.DeleteFunc(graph[id], func(need string) bool { return need == next })
			}
		}
		if e.spend(valueCost*len(graph), e.Template.Resource(cycle[0]).Node) != nil {
			return direct
		}
	}
	return graph
}

// findCycle returns a path that ends where it begins, or nil.
func (e *Evaluator) findCycle(graph map[string][]string) []string {
	var (
		path     []string
		finished = map[string]bool{} // false while the resource is on the path
		visit    func(id string) []string
	)
	visit = func(id string) []string {
		if done, seen := finished[id]; done {
			return nil
		} else if seen {
			return append(path[slices.Index(path, id):], id)
		}
		finished[id], path = false, append(path, id)
		for _, next := range graph[id] {
			if cycle := visit(next); cycle != nil {
				return cycle
			}
		}
		finished[id], path = true, path[:len(path)-1]
		return nil
	}
	for _, r := range e.Template.Resources {
		if cycle := visit(r.LogicalID); cycle != nil {
			return cycle
		}
	}
	return nil
}
