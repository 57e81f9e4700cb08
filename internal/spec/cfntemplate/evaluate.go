package cfntemplate

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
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
	// Stored guesses the value of a parameter that is not given, and whose default is a key in Parameter Store.
	Stored func(name, key string) string

	guesses    int
	conditions map[string]any // nil while a condition is being evaluated
}

func (e *Evaluator) errorAt(n *Node, format string, args ...any) error {
	return errorAt(e.Template.File, n.Line, format, args...)
}

// Value evaluates a node. A nil node gives nil.
func (e *Evaluator) Value(n *Node) (any, error) {
	if n == nil || n.Kind == Null {
		return nil, nil
	}
	if holds, ok := e.decide(n); ok {
		return strconv.FormatBool(holds), nil
	}
	if name, argument, ok := n.Function(); ok {
		return e.call(name, argument)
	}
	switch n.Kind {
	case Scalar:
		if strings.Contains(n.Text, "{{resolve:") {
			return Unknown{n.Text}, nil
		}
		return n.Text, nil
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
	value, err := e.condition(name, e.Template.Root)
	return value == "true", err == nil && Known(value), err
}

func (e *Evaluator) condition(name string, at *Node) (any, error) {
	n := e.Template.Root.Get("Conditions").Get(name)
	if n == nil {
		return nil, e.errorAt(at, "there is no condition %q; add it under Conditions", name)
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

// CheckParameters refuses the parameter values that CloudFormation would: undeclared, missing or not allowed.
func (e *Evaluator) CheckParameters() error {
	declared := e.Template.Root.Get("Parameters")
	for _, name := range slices.Sorted(maps.Keys(e.Parameters)) {
		if declared.Get(name) == nil {
			return errorAt(e.Template.File, 0, "the template has no parameter %q", name)
		}
	}
	for _, name := range declared.keys() {
		n := declared.Get(name)
		if _, given := e.Parameters[name]; !given && n.Get("Default") == nil {
			return e.errorAt(n, "parameter %q has no default; give it a value with -p %s=VALUE", name, name)
		}
		if isStored(n) {
			continue // Its AllowedValues are keys.
		}
		allowed := n.Get("AllowedValues").texts()
		for _, value := range Strings(e.parameter(name, n)) {
			if len(allowed) > 0 && !slices.Contains(allowed, value) {
				return e.errorAt(n, "parameter %q is %q; use one of %s", name, value, strings.Join(allowed, ", "))
			}
		}
	}
	return nil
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

// isStored reports whether a parameter's default is a key in Parameter Store, not the value.
func isStored(parameter *Node) bool {
	return strings.HasPrefix(parameter.Get("Type").String(), "AWS::SSM::Parameter::Value")
}

func (e *Evaluator) parameter(name string, n *Node) any {
	text, given := e.Parameters[name]
	if !given {
		text, given = e.Case.valueOf(name)
	}
	switch {
	case given:
	case isStored(n) && e.Stored != nil:
		text = e.Stored(name, n.Get("Default").String())
		e.guesses++
	case isStored(n) || n.Get("Default") == nil || e.IgnoreDefaults || slices.Contains(e.Case.overruled, name):
		return unknown(name)
	default:
		text = strings.Join(n.Get("Default").texts(), ",")
	}
	if !strings.Contains(n.Get("Type").String(), "List") {
		return text
	}
	var list []any
	for item := range strings.SplitSeq(text, ",") {
		list = append(list, strings.TrimSpace(item))
	}
	return list
}

func (e *Evaluator) ref(name string, at *Node) (any, error) {
	var pseudo string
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
		pseudo = e.StackName
	case "AWS::StackId":
		pseudo = e.StackID
	case "AWS::URLSuffix":
		pseudo = urlSuffixes[e.Partition]
	default:
		if n := e.Template.Root.Get("Parameters").Get(name); n != nil {
			return e.parameter(name, n), nil
		}
		return e.attribute(name, "", at)
	}
	if pseudo == "" {
		return unknown(name), nil
	}
	return pseudo, nil
}

var urlSuffixes = map[string]string{"aws": "amazonaws.com", "aws-us-gov": "amazonaws.com", "aws-cn": "amazonaws.com.cn"}

func (e *Evaluator) attribute(id, attribute string, at *Node) (any, error) {
	if e.Template.Resource(id) == nil && !e.Template.mayGenerate(id) {
		return nil, e.errorAt(at, "there is no resource or parameter %q; check its spelling", id)
	}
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

// Output is one evaluated entry of the Outputs section.
type Output struct {
	Name   string
	Value  any
	Export string // empty if it is not exported, or the name is not known
}

// Outputs evaluates the outputs whose conditions hold.
func (e *Evaluator) Outputs() ([]Output, error) {
	var outputs []Output
	section := e.Template.Root.Get("Outputs")
	for _, name := range section.keys() {
		n := section.Get(name)
		holds, _, err := e.Condition(n.Get("Condition").String())
		if err != nil {
			return nil, err
		}
		if !holds {
			continue
		}
		value, valueErr := e.Value(n.Get("Value"))
		export, exportErr := e.Value(n.Get("Export").Get("Name"))
		if err := cmp.Or(valueErr, exportErr); err != nil {
			return nil, err
		}
		exportName, _ := export.(string)
		outputs = append(outputs, Output{name, value, exportName})
	}
	return outputs, nil
}
