package cfntemplate

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/guard"
)

// Unknown stands for a value that only a deployment can tell.
type Unknown struct {
	// Expression names the value in the manner of Fn::Sub, as in "${Role.Arn}" or "app-${Stage}".
	Expression string
}

func (u Unknown) String() string { return u.Expression }

func unknown(name string) Unknown { return Unknown{"${" + name + "}"} }

// Guess is a made-up answer to a lookup. It is evaluated as a string, but an Fn::Select
// or an Fn::FindInMap that it does not fit gives Unknown, since the real value may fit.
type Guess string

func (e *Evaluator) take(value any) any {
	if guess, ok := value.(Guess); ok {
		e.guesses++
		return string(guess)
	}
	return value
}

// Known reports whether an evaluated value holds no Unknown at any depth.
func Known(value any) bool {
	switch v := value.(type) {
	case Unknown:
		return false
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !Known(item) })
	case map[string]any:
		return Known(slices.Collect(maps.Values(v)))
	}
	return true
}

// Evaluator evaluates a template's nodes. A value is a string (numbers and
// booleans too), []any, map[string]any, Unknown, or nil for AWS::NoValue, which
// lists and maps leave out. Only Template is required: what the other fields do
// not supply is Unknown. An Evaluator is not safe for concurrent use.
type Evaluator struct {
	Template *Template
	// Parameters override the template's defaults.
	Parameters map[string]string
	// IgnoreDefaults makes a parameter without a given value Unknown, default or not.
	IgnoreDefaults bool
	// Case decides the conditions that Parameters leave open.
	Case Case
	// The values of the pseudo parameters.
	AccountID, Region, Partition, StackName, StackID string
	// Resource looks up a GetAtt, or a Ref if attribute is empty. It returns nil for "not known".
	Resource func(logicalID, attribute string) (any, error)
	// Import looks up an export. It returns nil for "not known".
	Import func(name string) (any, error)
	// Stored guesses the value of a parameter that is not given, and whose default is missing or is a
	// key in Parameter Store. With it, the account and the region count as guesses too.
	Stored func(name, key string) string
	// OnBranch sees the value of each branch of an Fn::If whose condition is not known.
	OnBranch func(value any)
	// Symbols, if set, makes the evaluator follow every branch. Use Values, Items and Guard then.
	Symbols *Symbols
	// Lookup, if set, gives a parameter of the top template, or a pseudo parameter, for which
	// declared is nil. It returns nil to leave the value to the other fields.
	Lookup func(name string, declared *Node) (any, error)

	guards     map[string]*guard.Guard // nil while a condition is being worked out
	guesses    int
	reading    []*Node        // the outputs of nested stacks that are being evaluated
	conditions map[string]any // nil while a condition is being evaluated
}

func (e *Evaluator) errorAt(n *Node, format string, args ...any) error {
	return errorAt(e.scope(n).file, n.Line, format, args...)
}

// Value evaluates a node. A nil node gives nil.
func (e *Evaluator) Value(n *Node) (any, error) {
	if n == nil || n.Kind == Null {
		return nil, nil
	}
	value, err := e.evaluate(n)
	if err == nil {
		err = e.spend(costOf(value), n)
	}
	if err != nil {
		return nil, err
	}
	return value, nil
}

// textValue is Unknown for a text that holds a dynamic reference.
func textValue(text string) any {
	if strings.Contains(text, "{{resolve:") {
		return Unknown{text}
	}
	return text
}

func (e *Evaluator) evaluate(n *Node) (any, error) {
	if q := e.Case.asked[n]; q != nil {
		holds, err := e.decide(n, q)
		return strconv.FormatBool(holds), err
	}
	if name, argument, ok := n.Function(); ok {
		return e.call(name, argument)
	}
	switch n.Kind {
	case Scalar:
		if n.Octal && e.Symbols != nil {
			return unknown(n.Text + " as a number"), nil
		}
		return textValue(n.Text), nil
	case List:
		list := []any{}
		for _, item := range n.Items {
			value, err := e.Value(item)
			if err != nil {
				return nil, err
			}
			if value != nil {
				list = append(list, value)
			}
		}
		return list, nil
	}
	fields := map[string]any{}
	for _, key := range n.Keys {
		value, err := e.Value(n.Fields[key])
		if err != nil {
			return nil, err
		}
		if value != nil {
			fields[key] = value
		}
	}
	return fields, nil
}

// Properties evaluates a resource's properties.
func (e *Evaluator) Properties(r *Resource) (map[string]any, error) {
	value, err := e.Value(r.Properties)
	if err != nil || value == nil {
		return map[string]any{}, err
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, e.errorAt(r.Properties, "the Properties of %q do not evaluate to a map; write them out", r.LogicalID)
	}
	return fields, nil
}

// Condition evaluates a named condition. The empty name, of a resource without a condition, holds.
func (e *Evaluator) Condition(name string) (holds, known bool, err error) {
	if name == "" {
		return true, true, nil
	}
	value, err := e.conditionNamed(name, e.Template.Root)
	return value == "true", err == nil && Known(value), err
}

// LeftOut reports whether a resource's condition is known to be false.
func (e *Evaluator) LeftOut(r *Resource) bool {
	holds, known, _ := e.Condition(r.Condition) // Dependencies reports the error.
	return known && !holds
}

// condition evaluates the condition that a node names.
func (e *Evaluator) condition(name string, at *Node) (any, error) {
	s := e.scope(at)
	if e.Template.conditions[s.prefix+name] == nil && s.mayAdd("Conditions") {
		return unknown(name), nil
	}
	return e.conditionNamed(s.prefix+name, at)
}

func (e *Evaluator) conditionNamed(name string, at *Node) (any, error) {
	n := e.Template.conditions[name]
	if n == nil {
		return nil, e.errorAt(at, "there is no condition %q; add it under Conditions", name)
	}
	if e.Symbols != nil {
		return strconv.FormatBool(e.Symbols.Take(e.Guard(name))), nil
	}
	if value, seen := e.conditions[name]; seen {
		if value == nil {
			return nil, e.errorAt(n, "condition %q depends on itself", name)
		}
		return value, nil
	}
	if e.conditions == nil {
		e.conditions = map[string]any{}
	}
	e.conditions[name] = nil
	value, err := e.truth(n)
	if err != nil {
		delete(e.conditions, name)
		return nil, err
	}
	e.conditions[name] = value
	return value, nil
}

// truth evaluates to "true", "false" or Unknown.
func (e *Evaluator) truth(n *Node) (any, error) {
	if name := n.Get("Condition"); name != nil {
		return e.condition(name.Text, n)
	}
	value, err := e.Value(n)
	if err == nil && Known(value) && value != "true" && value != "false" {
		return nil, e.errorAt(n, "a condition must be true or false; use Fn::Equals")
	}
	return value, err
}

// Strings returns the known strings of a value that is one string or a list.
func Strings(value any) []string {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	var texts []string
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

func (e *Evaluator) ref(name string, at *Node) (any, error) {
	s, pseudo := e.scope(at), ""
	if e.Lookup != nil && strings.HasPrefix(name, "AWS::") {
		value, err := e.Lookup(name, nil)
		if value != nil && s.stack != nil && strings.HasPrefix(name, "AWS::Stack") {
			value = join([]any{value, strings.ReplaceAll(s.stack.LogicalID, ".", "-")}, "-")
		}
		if value != nil || err != nil {
			return value, err
		}
	}
	switch name {
	case "AWS::NoValue":
		return nil, nil
	case "AWS::NotificationARNs":
		return []any{}, nil
	case "AWS::AccountId":
		pseudo = e.AccountID
	case "AWS::Region":
		pseudo = e.Region
	case "AWS::Partition":
		pseudo = e.Partition
	case "AWS::StackName":
		if pseudo = e.StackName; pseudo != "" && s.stack != nil {
			pseudo += "-" + strings.ReplaceAll(s.stack.LogicalID, ".", "-")
		}
	case "AWS::StackId":
		pseudo = e.StackID
	case "AWS::URLSuffix":
		pseudo = urlSuffixes[e.Partition]
	default:
		return e.named(s, name, at)
	}
	if pseudo == "" {
		return unknown(name), nil
	}
	if e.Stored != nil {
		e.guesses++
	}
	return pseudo, nil
}

// named is the value of a Ref to a parameter or a resource.
func (e *Evaluator) named(s *scope, name string, at *Node) (value any, err error) {
	switch n := s.root.Get("Parameters").Get(name); {
	case n == nil && s.mayAdd("Parameters") && e.Template.Resource(s.prefix+name) == nil && !s.mayGenerate(name):
		return unknown(s.prefix + name), nil
	case n == nil:
		return e.attribute(name, "", at)
	case s.stack == nil:
		value, err = e.topParameter(name, n)
	default:
		value, err = e.nestedParameter(s, name, n)
	}
	list, _ := value.([]any)
	return value, cmp.Or(err, e.spend(valueCost*len(list), at))
}

var urlSuffixes = map[string]string{"aws": "amazonaws.com", "aws-us-gov": "amazonaws.com", "aws-cn": "amazonaws.com.cn"}

func (e *Evaluator) attribute(id, attribute string, at *Node) (any, error) {
	s := e.scope(at)
	r := e.Template.Resource(s.prefix + id)
	if r == nil && !s.mayGenerate(id) {
		return nil, e.errorAt(at, "there is no resource or parameter %q; check its spelling", id)
	}
	if name, isOutput := strings.CutPrefix(attribute, "Outputs."); isOutput && r != nil && r.nested != nil {
		if output := r.nested.root.Get("Outputs").Get(name); output != nil {
			return e.nestedOutput(output)
		} else if !r.nested.mayAdd("Outputs") {
			return nil, e.errorAt(at, "the template of %s has no output %q; check its spelling", r.LogicalID, name)
		}
	}
	id = s.prefix + id
	var value any
	if e.Resource != nil {
		var err error
		if value, err = e.Resource(id, attribute); err != nil {
			return nil, e.errorAt(at, "%v", err)
		}
	}
	if value == nil {
		return unknown(strings.TrimSuffix(id+"."+attribute, ".")), nil
	}
	return e.take(value), nil
}

func (e *Evaluator) nestedOutput(output *Node) (any, error) {
	if slices.Contains(e.reading, output) {
		return nil, e.errorAt(output, "circular dependency: this output depends on itself by way of a nested stack's parameters")
	}
	e.reading = append(e.reading, output)
	defer func() { e.reading = e.reading[:len(e.reading)-1] }()
	return e.Value(output.Get("Value"))
}

// Output is one evaluated entry of the Outputs section.
type Output struct {
	Name   string
	Value  any
	Export string // empty if it is not exported, or the name is not known
}

// Outputs evaluates the outputs whose conditions hold. Of a narrowed template it gives only the
// exports, which other stacks may read, and passes over one that cannot be evaluated.
func (e *Evaluator) Outputs() ([]Output, error) {
	var outputs []Output
	for _, o := range e.Template.outputs {
		if e.Template.narrowed && o.node.Get("Export") == nil {
			continue
		}
		holds, _, err := e.Condition(o.condition)
		if err == nil && !holds {
			continue
		}
		value, valueErr := e.Value(o.node.Get("Value"))
		export, exportErr := e.Value(o.node.Get("Export").Get("Name"))
		if err = cmp.Or(err, valueErr, exportErr); err == nil {
			exportName, _ := export.(string)
			outputs = append(outputs, Output{o.name, value, exportName})
		} else if !e.Template.narrowed {
			return nil, err
		}
	}
	return outputs, e.Template.OverBudget()
}
