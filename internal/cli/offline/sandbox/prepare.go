package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Vet refuses a stack that CloudFormation would for a reason that the simulator does not
// see, or that cannot be simulated without more parameters. It returns the other findings.
func Vet(s *offline.Stack, provider offline.Install) ([]inspect.Finding, error) {
	in := inspect.Stack(s, provider, inspect.ThisDeploy)
	var blockers []error
	for _, f := range in.Findings {
		if f.Blocks {
			blockers = append(blockers, f)
		}
	}
	return in.Findings, errors.Join(append(blockers, s.Template.OverBudget(), missingParameters(s))...)
}

// missingParameters asks for each parameter without a value on which one of our resources, or the name of
// something that it refers to, depends. Any other gets a stand-in, and so does the function's or the instance's ARN.
func missingParameters(s *offline.Stack) error {
	if s.Set != nil { // -p does not reach into a stack set.
		return nil
	}
	missing, seen := map[string]bool{}, map[string]bool{}
	e := &cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters, Stored: func(name, key string) string {
		missing[name] = missing[name] || key == ""
		return name
	}}
	e.Resource = func(id, _ string) (any, error) {
		if r := s.Template.Resource(id); r != nil && !seen[id] {
			seen[id] = true
			if property := native.Of(r.Type).Name; property != "" {
				_, _ = e.Value(r.Properties.Get(property)) // The deploy reports the error.
			}
		}
		return nil, nil
	}
	for _, r := range s.Template.Resources {
		if !offline.IsOurs(r) || e.LeftOut(r) || r.Properties == nil {
			continue
		}
		for _, property := range r.Properties.Keys {
			if !slices.Contains([]string{"ServiceToken", props.InstanceArn, "Trigger"}, property) {
				_, _ = e.Value(r.Properties.Get(property)) // The deploy reports the error.
			}
		}
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if missing[name] {
			faults = append(faults, &cfntemplate.Error{File: s.Template.File, Line: s.Template.Root.Get("Parameters").Get(name).Line,
				Message: fmt.Sprintf("parameter %q has no default, and one of policylatch's resources depends on it; give it a value with -p %s=VALUE.", name, name)})
		}
	}
	return errors.Join(faults...)
}

// Prepare learns from a stack what its stand-ins must look like. It is called for every stack before any is deployed.
func (s *Account) Prepare(next *offline.Stack) error {
	evaluator := s.evaluator(next)
	for _, r := range next.Template.Resources {
		if evaluator.LeftOut(r) || r.Properties == nil {
			continue
		}
		for _, property := range r.Properties.Keys {
			s.noteUses(evaluator, property, r.Properties.Get(property))
		}
	}
	for _, name := range next.Template.Root.Get("Parameters").Names() {
		if allowed := next.Template.Root.Get("Parameters").Get(name).Get("AllowedValues"); allowed != nil && len(allowed.Items) > 0 {
			s.assumed.firstAllowed[name] = allowed.Items[0].Text
		}
	}
	evaluator = s.evaluator(next)
	evaluator.Stored = s.parameterStandIn
	if err := evaluator.CheckParameters(); err != nil {
		return err
	}
	graph, err := evaluator.Dependencies()
	if err == nil && s.Serial {
		chain(next.Template, graph)
	}
	return err
}

// ExportersFirst moves each stack after those whose exports it imports, and otherwise keeps their order.
func (s *Account) ExportersFirst(stacks []*offline.Stack) (ordered []*offline.Stack) {
	exporters := map[string][]*offline.Stack{}
	for _, next := range stacks {
		outputs, _ := s.evaluator(next).Outputs() // The deploy reports the error.
		for _, output := range outputs {
			exporters[output.Export] = append(exporters[output.Export], next)
		}
	}
	placed := map[*offline.Stack]bool{}
	var place func(*offline.Stack)
	place = func(next *offline.Stack) {
		if placed[next] {
			return
		}
		placed[next] = true
		evaluator := s.evaluator(next)
		evaluator.Import = func(name string) (any, error) {
			for _, exporter := range exporters[name] {
				place(exporter)
			}
			return nil, nil
		}
		_, _ = evaluator.Dependencies() // It evaluates every import, and the deploy reports the error.
		ordered = append(ordered, next)
	}
	for _, next := range stacks {
		place(next)
	}
	return ordered
}

func (s *Account) evaluator(next *offline.Stack) *cfntemplate.Evaluator {
	e := &cfntemplate.Evaluator{Template: next.Template, Parameters: next.Parameters,
		AccountID: s.Env.Account, Region: s.Env.Region, Partition: s.Env.Partition, StackName: next.Name}
	if next.Region != "" {
		e.Region = next.Region
	}
	return e
}

// checkTypes refuses an update that gives one of our logical ids to or from something
// else. The stack engine refuses that too, but it never sees an omitted resource.
func checkTypes(old, next *cfntemplate.Template) error {
	for _, r := range slices.Concat(next.Resources, next.Omitted) {
		was := old.Resource(r.LogicalID)
		if was == nil || was.Type == r.Type || was.Condition != "" || r.Condition != "" || !offline.IsOurs(r) && !offline.IsOurs(was) {
			continue
		}
		what := "type"
		if strings.TrimSuffix(was.Type, offline.ForeignSuffix) == strings.TrimSuffix(r.Type, offline.ForeignSuffix) {
			what = "ServiceToken"
		}
		return &cfntemplate.Error{File: r.File, Line: r.Line, Message: fmt.Sprintf("the %s of %q cannot change; give it a new logical id", what, r.LogicalID)}
	}
	return nil
}

// chain makes each resource wait for the one before it, in an order that the graph allows.
func chain(template *cfntemplate.Template, graph map[string][]string) {
	waiting, previous := maps.Clone(graph), ""
	var place func(id string)
	place = func(id string) {
		needs, unplaced := waiting[id]
		if !unplaced {
			return
		}
		delete(waiting, id)
		for _, need := range needs {
			place(need)
		}
		if r := template.Resource(id); previous != "" {
			r.DependsOn = append(slices.Clip(r.DependsOn), previous)
		}
		previous = id
	}
	for _, r := range template.Resources {
		place(r.LogicalID)
	}
}
