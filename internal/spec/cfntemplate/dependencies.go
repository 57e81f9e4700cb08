package cfntemplate

import (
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
			holds, err := e.condition(r.Condition, r.Node.Get("Condition"))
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
	return graph, e.refuseCycles(graph)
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
		declared := e.Template.Resource(id) != nil
		switch {
		case isActive:
			needs = append(needs, id)
		case declared && i < len(referred):
			// With its own condition unknown, the resource may well be left out too.
			if _, known, _ := e.Condition(r.Condition); known && !e.hasUnknownCondition() {
				return nil, e.errorAt(r.Node, "%q refers to %q, whose condition is false; guard the reference with Fn::If", r.LogicalID, id)
			}
		case !declared && !e.Template.mayGenerate(id):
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

func (e *Evaluator) refuseCycles(graph map[string][]string) error {
	done := map[string]bool{}
	var visit func(id string, path []string) error
	visit = func(id string, path []string) error {
		if done[id] {
			return nil
		}
		if start := slices.Index(path, id); start >= 0 {
			cycle := strings.Join(append(path[start:], id), " -> ")
			return e.errorAt(e.Template.Resource(id).Node, "circular dependency: %s; remove one of these references", cycle)
		}
		for _, next := range graph[id] {
			if err := visit(next, append(path, id)); err != nil {
				return err
			}
		}
		done[id] = true
		return nil
	}
	for _, r := range e.Template.Resources {
		if err := visit(r.LogicalID, nil); err != nil {
			return err
		}
	}
	return nil
}
