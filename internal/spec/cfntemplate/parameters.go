package cfntemplate

import (
	"maps"
	"slices"
	"strings"
)

// CheckParameters refuses the parameter values that CloudFormation would: undeclared, missing or not allowed.
func (e *Evaluator) CheckParameters() error {
	declared := e.Template.Root.Get("Parameters")
	for _, name := range slices.Sorted(maps.Keys(e.Parameters)) {
		if declared.Get(name) == nil {
			return errorAt(e.Template.File, 0, "the template has no parameter %q", name)
		}
	}
	for _, name := range declared.Names() {
		n := declared.Get(name)
		_, given := e.Parameters[name]
		if !given && e.Stored != nil {
			continue // It is guessed, if anything reads it.
		}
		if !given && n.Get("Default") == nil {
			return e.errorAt(n, "parameter %q has no default; give it a value with -p %s=VALUE", name, name)
		}
		if IsStored(n) {
			continue // Its AllowedValues are keys.
		}
		allowed := n.Get("AllowedValues").Texts()
		for _, value := range Strings(e.parameter(name, n)) {
			if len(allowed) > 0 && !slices.Contains(allowed, value) {
				return e.errorAt(n, "parameter %q is %q; use one of %s", name, value, strings.Join(allowed, ", "))
			}
		}
	}
	return nil
}

// IsStored reports whether a parameter's default is a key in Parameter Store, not the value.
func IsStored(parameter *Node) bool {
	return strings.HasPrefix(parameter.Get("Type").String(), "AWS::SSM::Parameter::Value")
}

func (e *Evaluator) topParameter(name string, n *Node) (value any, err error) {
	if e.Lookup != nil {
		value, err = e.Lookup(name, n)
	}
	if text, isText := value.(string); isText {
		return typed(n, text), nil
	} else if value == nil && err == nil {
		return e.parameter(name, n), nil
	}
	return value, err
}

func (e *Evaluator) parameter(name string, n *Node) any {
	text, given := e.Parameters[name]
	if !given {
		text, given = e.Case.valueOf(name)
	}
	switch {
	case given:
	case IsStored(n) && e.Stored != nil && n.Get("Default") != nil:
		text = e.Stored(name, n.Get("Default").String())
		e.guesses++
	case n.Get("Default") == nil && e.Stored != nil:
		text = e.Stored(name, "")
		e.guesses++
	case IsStored(n) || n.Get("Default") == nil || e.IgnoreDefaults || slices.Contains(e.Case.overruled, name):
		return unknown(name)
	default:
		text = strings.Join(n.Get("Default").Texts(), ",")
	}
	return typed(n, text)
}

// typed splits a parameter's text if its type is a list.
func typed(parameter *Node, text string) any {
	if !strings.Contains(parameter.Get("Type").String(), "List") {
		return textValue(text)
	}
	var list []any
	for item := range strings.SplitSeq(text, ",") {
		list = append(list, textValue(strings.TrimSpace(item)))
	}
	return list
}

// nestedParameter is the parent's value for a parameter, or else its default.
func (e *Evaluator) nestedParameter(s *scope, name string, n *Node) (any, error) {
	value, err := e.Value(s.argument(name))
	switch text, isText := value.(string); {
	case err != nil:
		return nil, err
	case IsStored(n) && e.Symbols != nil:
		return e.unknownResult("Parameter Store", []any{value, n.Get("Default").String()}), nil
	case IsStored(n):
		return unknown(s.prefix + name), nil
	case isText:
		return typed(n, text), nil
	case value != nil:
		return value, nil
	case n.Get("Default") == nil:
		return nil, e.errorAt(s.stack.Node, "%s gives no value for the parameter %q of its template; add it under Parameters", s.stack.LogicalID, name)
	}
	return typed(n, strings.Join(n.Get("Default").Texts(), ",")), nil
}
