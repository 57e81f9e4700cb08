package awssim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// accessPolicy is an IAM policy document and the record of its use.
type accessPolicy struct {
	Version, ID string
	Statement   oneOrMany[statement]
	used        map[string]bool // by action as the document spells it
	byAction    map[string][]statement
}

type statement struct {
	Sid, Effect                              string
	Action, NotAction, Resource, NotResource oneOrMany[string]
	Condition                                map[string]map[string]oneOrMany[any]
}

type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// Enforce makes every function's calls subject to a JSON policy document.
func (c *Cloud) Enforce(document []byte) error {
	policy := &accessPolicy{used: map[string]bool{}, byAction: map[string][]statement{}}
	if err := json.Unmarshal(document, policy); err != nil {
		return fmt.Errorf("policy document: %w", err)
	}
	for _, s := range policy.Statement {
		if s.Effect != "Allow" && s.Effect != "Deny" || (s.Action == nil) == (s.NotAction == nil) || (s.Resource == nil) == (s.NotResource == nil) {
			return fmt.Errorf("policy statement %q needs an Effect, one of Action and NotAction, and one of Resource and NotResource", s.Sid)
		}
		for name := range s.Condition {
			if name != "Null" && parseOperator(name, false).match == nil {
				return fmt.Errorf("policy statement %q: awssim does not simulate the operator %s", s.Sid, name)
			}
		}
		if s.Effect == "Allow" {
			for _, action := range s.Action {
				policy.used[action] = false
			}
		}
	}
	c.mu.Lock()
	defer c.unlock()
	c.access = policy
	return nil
}

// ActionUse splits the enforced policy's allowed actions by whether they let a call through.
func (c *Cloud) ActionUse() (used, unused []string) {
	c.mu.Lock()
	defer c.unlock()
	if c.access == nil {
		return nil, nil
	}
	for _, action := range slices.Sorted(maps.Keys(c.access.used)) {
		if c.access.used[action] {
			used = append(used, action)
		} else {
			unused = append(unused, action)
		}
	}
	return used, unused
}

// about returns the statements that apply to an action, each with only the patterns that match it.
func (p *accessPolicy) about(action string) []statement {
	statements, known := p.byAction[action]
	if known {
		return statements
	}
	isAction := func(pattern string) bool { return glob(strings.ToLower(pattern), strings.ToLower(action)) }
	for _, s := range p.Statement {
		if selects(s.Action, s.NotAction, isAction) {
			s.Action = slices.DeleteFunc(slices.Clone(s.Action), func(pattern string) bool { return !isAction(pattern) })
			statements = append(statements, s)
		}
	}
	p.byAction[action] = statements
	return statements
}

func (p *accessPolicy) allows(n need, strictARNs bool) bool {
	isResource := func(pattern string) bool { return glob(pattern, n.resource) }
	allowed := false
	var used []string
	for _, s := range p.about(n.action) {
		if n.missing && s.Effect == "Deny" || !n.missing && (!selects(s.Resource, s.NotResource, isResource) || !s.holds(n.keys, strictARNs)) {
			continue
		}
		if s.Effect == "Deny" {
			return false
		}
		allowed = true
		used = append(used, s.Action...)
	}
	for _, action := range used {
		p.used[action] = true
	}
	return allowed
}

func selects(listed, excluded []string, matches func(string) bool) bool {
	if excluded != nil {
		return !slices.ContainsFunc(excluded, matches)
	}
	return slices.ContainsFunc(listed, matches)
}

type operator struct {
	match    func(pattern, value string) bool
	negated  bool
	ifAbsent bool // the result when the request lacks the key
}

func parseOperator(name string, strictARNs bool) operator {
	name, forAll := strings.CutPrefix(name, "ForAllValues:")
	name, forAny := strings.CutPrefix(name, "ForAnyValue:")
	name, ifExists := strings.CutSuffix(name, "IfExists")
	op := operator{negated: strings.Contains(name, "Not")}
	op.ifAbsent = ifExists || forAll || op.negated && !forAny
	switch strings.Replace(name, "Not", "", 1) {
	case "StringEquals":
		op.match = func(a, b string) bool { return a == b }
	case "StringEqualsIgnoreCase", "Bool":
		op.match = strings.EqualFold
	case "StringLike":
		op.match = glob
	case "ArnLike", "ArnEquals":
		op.match = func(pattern, arn string) bool { return arnLike(pattern, arn, strictARNs) }
	}
	return op
}

func (s statement) holds(keys map[string]string, strictARNs bool) bool {
	for name, tests := range s.Condition {
		op := parseOperator(name, strictARNs)
		for key, patterns := range tests {
			value, ok := keys[strings.ToLower(key)]
			switch {
			case name == "Null":
				ok = slices.ContainsFunc(patterns, func(p any) bool { return fmt.Sprint(p) == fmt.Sprint(!ok) })
			case !ok:
				ok = op.ifAbsent
			default:
				ok = slices.ContainsFunc(patterns, func(p any) bool { return op.match(fmt.Sprint(p), value) }) != op.negated
			}
			if !ok {
				return false
			}
		}
	}
	return true
}

// arnLike compares the six fields one by one. What AWS makes of a pattern with
// fewer is unconfirmed: it matches nothing if strict is set, and else as plain text.
func arnLike(pattern, arn string, strict bool) bool {
	const fields = 6
	patterns := strings.SplitN(pattern, ":", fields)
	if len(patterns) < fields {
		return !strict && glob(pattern, arn)
	}
	return slices.EqualFunc(patterns, strings.SplitN(arn, ":", fields), glob)
}

// glob matches IAM's wildcards, * and ?.
func glob(pattern, s string) bool {
	for ; pattern != ""; pattern, s = pattern[1:], s[1:] {
		if pattern[0] == '*' {
			for i := len(s); i >= 0; i-- {
				if glob(pattern[1:], s[i:]) {
					return true
				}
			}
			return false
		}
		if s == "" || pattern[0] != '?' && pattern[0] != s[0] {
			return false
		}
	}
	return s == ""
}
