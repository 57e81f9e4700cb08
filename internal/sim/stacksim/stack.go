package stacksim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

const stackType = "AWS::CloudFormation::Stack"

// definition is a template with its parameters.
type definition struct {
	template   *cfntemplate.Template
	parameters map[string]string
	graph      graph
	imports    map[string]bool
}

// stack is guarded by the engine's lock. A stored Resource is replaced, never changed.
type stack struct {
	name, id, status          string
	rootID, rootStatus        string
	reason                    string // of the status, as the API words it
	created, updated, deleted time.Time
	disableRollback           bool
	busy                      bool
	operations                int

	// stable is what a rollback returns to; nil until a create has succeeded.
	stable          *definition
	stableResources map[string]Resource
	// attempts are the definitions tried since then, newest first.
	attempts []*definition

	resources map[string]Resource
	// listed is resources as the API lists them, or nil if it must be made anew.
	listed []awssim.StackResource
	// garbage awaits a cleanup phase.
	garbage, abandoned []Resource
	outputs, exports   map[string]string
	events             []StackEvent
	// unfinished holds, by logical id and action, the RequestId of a request that did not succeed.
	unfinished map[string]string
	// lastStatus holds the status in each logical id's latest event.
	lastStatus map[string]string
	// nested holds the nested stacks that it has had, by logical id.
	nested map[string]awssim.Stack
}

// definitions lists all that may have resources in the stack, newest first.
func (s *stack) definitions() []*definition {
	if s.stable == nil {
		return s.attempts
	}
	return append(slices.Clone(s.attempts), s.stable)
}

func (s *stack) snapshot() Stack {
	view := Stack{
		Name: s.name, ID: s.id, Status: s.status, Resources: map[string]Resource{}, Outputs: maps.Clone(s.outputs),
		Leftovers: slices.Clone(s.garbage), Abandoned: slices.Clone(s.abandoned), Events: slices.Clip(s.events),
	}
	for _, id := range slices.Sorted(maps.Keys(s.resources)) {
		if r := s.resources[id]; r.uncreated {
			view.Leftovers = append(view.Leftovers, r)
		} else {
			view.Resources[id] = r
		}
	}
	return view
}

// evaluator reads the stack and the exports, so it is used under the engine's lock.
func (e *Engine) evaluator(s *stack, d *definition) *cfntemplate.Evaluator {
	return &cfntemplate.Evaluator{
		Template: d.template, Parameters: d.parameters, StackName: s.ownName(), StackID: s.id,
		AccountID: e.cloud.Account, Region: cmp.Or(s.region(), e.cloud.Region), Partition: e.cloud.Partition,
		Stored: e.config.MissingParameter,
		Resource: func(id, attribute string) (any, error) {
			r, exists := s.resources[id]
			_, simulated := r.Attributes[attribute]
			if e.config.MissingValue != nil && (!exists || r.PassedOver || !r.Custom && attribute != "" && !simulated) {
				return cfntemplate.Unknown{Expression: "${" + strings.TrimSuffix(s.name+"-"+id+"."+attribute, ".") + "}"}, nil
			}
			return e.lookUp(s, id, attribute)
		},
		Import: func(name string) (any, error) {
			d.imports[name] = true
			if exporter := e.exporter(name, s); exporter != nil {
				return exporter.exports[name], nil
			}
			if value, ok := e.config.Exports[name]; ok {
				return value, nil
			}
			if e.config.MissingExport != nil {
				return e.madeUp(e.config.MissingExport(name)), nil
			}
			return nil, fmt.Errorf("no export named %s found", name)
		},
	}
}

func (e *Engine) madeUp(value string) any {
	if e.config.MissingValue == nil {
		return value
	}
	return cfntemplate.Guess(value)
}

func (e *Engine) lookUp(s *stack, id, attribute string) (any, error) {
	r, exists := s.resources[id]
	if !exists { // one that a transform would add
		r = Resource{PhysicalID: s.name + "-" + id, PassedOver: true}
	}
	switch value, ok := r.Attributes[attribute]; {
	case attribute == "":
		return r.PhysicalID, nil
	case ok:
		return value, nil
	case !r.PassedOver:
		return nil, fmt.Errorf("%s has no attribute %s", id, attribute)
	case !exists && attribute == "Arn" && strings.HasSuffix(id, "Role"):
		return fmt.Sprintf("arn:%s:iam::%s:role/%s", e.cloud.Partition, e.cloud.Account, r.PhysicalID), nil
	case attribute == "Arn" && strings.HasPrefix(r.Type, "AWS::"):
		service, _, _ := strings.Cut(strings.TrimPrefix(r.Type, "AWS::"), "::")
		return fmt.Sprintf("arn:%s:%s:%s:%s:%s", e.cloud.Partition, strings.ToLower(service), e.cloud.Region, e.cloud.Account, r.PhysicalID), nil
	}
	return s.name + "-" + id + "-" + attribute, nil
}

// spellOut turns each unknown value into text.
func spellOut(value any, spell func(expression string) string) any {
	switch v := value.(type) {
	case cfntemplate.Unknown:
		return spell(v.Expression)
	case []any:
		for i := range v {
			v[i] = spellOut(v[i], spell)
		}
	case map[string]any:
		for key := range v {
			v[key] = spellOut(v[key], spell)
		}
	}
	return value
}

// exporter is the stack that has an export in the asking stack's region, or nil.
func (e *Engine) exporter(name string, asking *stack) *stack {
	for _, s := range e.stacks {
		if _, ok := s.exports[name]; ok && s.region() == asking.region() {
			return s
		}
	}
	return nil
}

// checkExports refuses to take another stack's export, or to change or drop one that is imported.
func (e *Engine) checkExports(s *stack, next map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(next)) {
		if other := e.exporter(name, s); other != nil && other != s {
			return fmt.Errorf("export %s is already exported by stack %s", name, other.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.exports)) {
		if value, kept := next[name]; kept && value == s.exports[name] {
			continue
		}
		for _, other := range slices.Sorted(maps.Keys(e.stacks)) {
			if e.stacks[other].region() == s.region() && slices.ContainsFunc(e.stacks[other].definitions(), func(d *definition) bool { return d.imports[name] }) {
				return fmt.Errorf("export %s cannot be changed or deleted as it is in use by %s", name, other)
			}
		}
	}
	return nil
}

// define checks what CloudFormation checks before it changes anything.
func (e *Engine) define(s *stack, template *cfntemplate.Template, parameters map[string]string) (*definition, error) {
	d := &definition{template: template, parameters: map[string]string{}, imports: map[string]bool{}}
	for name, value := range e.config.Parameters {
		if template.Root.Get("Parameters").Get(name) != nil {
			d.parameters[name] = value
		}
	}
	maps.Copy(d.parameters, parameters)
	evaluator := e.evaluator(s, d)
	evaluator.Import = nil // A missing export fails its resource, later.
	var err error
	d.graph, err = evaluator.Dependencies()
	if err := cmp.Or(evaluator.CheckParameters(), err); err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, r := range template.Resources {
		_, active := d.graph[r.LogicalID]
		if active {
			counts[r.NestedIn()]++
		}
		if old, ok := s.resources[r.LogicalID]; ok && active && old.Type != r.Type {
			message := fmt.Sprintf("the type of %q cannot change from %s; give it a new logical id", r.LogicalID, old.Type)
			return nil, &cfntemplate.Error{File: r.File, Line: r.Line, Message: message}
		}
	}
	for _, n := range counts {
		if n > cfntemplate.MaxResources {
			return nil, fmt.Errorf("template format error: Number of resources, %d, is greater than maximum allowed, %d", n, cfntemplate.MaxResources)
		}
	}
	return d, nil
}
