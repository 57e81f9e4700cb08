package cfntemplate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxCases bounds Cases, whose number doubles with each independent condition.
const maxCases = 512

// somethingElse is the answer that equals none of the literals in the conditions.
const somethingElse = "\x00"

// Case is one way in which a deploy may decide the conditions. It answers what they
// compare, not the conditions themselves, so that related ones agree.
type Case struct {
	// answers are by the source of what is compared.
	answers map[string]string
	// overruled are the parameters whose defaults would give other answers.
	overruled []string
}

// question is something that conditions compare, and that the given parameters leave open.
type question struct {
	source  string
	operand *Node
	// answers begin with the one that the parameters' defaults give, if they give one.
	answers []string
}

// Cases lists the ways to decide what the given parameters do not, those nearest to the defaults first.
func (t *Template) Cases(parameters map[string]string) []Case {
	questions := t.questions(parameters)
	first := Case{answers: map[string]string{}}
	for _, q := range questions {
		first.answers[q.source] = q.answers[0]
	}
	// A case departs from its parent in one later question, so none comes twice.
	cases, from := []Case{first}, []int{0}
	for i := 0; i < len(cases); i++ {
		for j := from[i]; j < len(questions); j++ {
			for _, answer := range questions[j].answers[1:] {
				if len(cases) == maxCases {
					return cases
				}
				cases, from = append(cases, cases[i].with(questions[j], answer)), append(from, j+1)
			}
		}
	}
	return cases
}

func (c Case) with(q *question, answer string) Case {
	next := Case{maps.Clone(c.answers), slices.Clone(c.overruled)}
	next.answers[q.source] = answer
	q.operand.Visit(func(n *Node) {
		next.overruled = append(next.overruled, n.Get("Ref").String())
		for _, match := range subVariable.FindAllStringSubmatch(n.Text, -1) {
			next.overruled = append(next.overruled, match[1])
		}
	})
	return next
}

func (t *Template) questions(parameters map[string]string) (questions []*question) {
	given := &Evaluator{Template: t, Parameters: parameters, IgnoreDefaults: true}
	usual := &Evaluator{Template: t, Parameters: parameters}
	bySource := map[string]*question{}
	t.Root.Get("Conditions").Visit(func(n *Node) {
		operand, literal := comparison(n)
		if value, err := given.Value(operand); err != nil || Known(value) {
			return
		}
		q := bySource[operand.source()]
		if q == nil {
			q = &question{source: operand.source(), operand: operand}
			if value, _ := usual.Value(operand); len(Strings(value)) == 1 { // Dependencies reports the error.
				q.answers = Strings(value)
			}
			bySource[q.source], questions = q, append(questions, q)
		}
		q.answers = append(q.answers, literal)
	})
	for _, q := range questions {
		written := append(q.answers, somethingElse)
		declared := t.Root.Get("Parameters").Get(q.operand.Get("Ref").String())
		if allowed := declared.Get("AllowedValues").texts(); len(allowed) > 0 && !isStored(declared) {
			written = append(declared.Get("Default").texts(), allowed...)
		}
		q.answers = nil
		for _, answer := range written {
			if len(q.answers) < maxCases && !slices.Contains(q.answers, answer) {
				q.answers = append(q.answers, answer)
			}
		}
	}
	return questions
}

// comparison takes an Fn::Equals apart. One without a literal is itself compared, with "true".
func comparison(n *Node) (operand *Node, literal string) {
	equals := n.Get("Fn::Equals")
	if equals == nil || len(equals.Items) != 2 {
		return nil, ""
	}
	for i, item := range equals.Items {
		if item.Kind == Scalar {
			return equals.Items[1-i], item.Text
		}
	}
	return n, "true"
}

// decide answers an Fn::Equals by the case, unless the answer follows from its parameters' values.
func (e *Evaluator) decide(n *Node) (holds, ok bool) {
	operand, literal := comparison(n)
	if operand == nil || e.conditions == nil || len(e.Case.answers) == 0 {
		return false, false
	}
	given := Evaluator{Template: e.Template, Parameters: e.Parameters, Case: e.Case, IgnoreDefaults: true, conditions: e.conditions}
	if value, err := given.Value(n.Get("Fn::Equals")); err == nil && Known(value) {
		return false, false
	}
	answer, ok := e.Case.answers[operand.source()]
	return answer == literal, ok
}

// valueOf is the value that the case gives a parameter.
func (c Case) valueOf(parameter string) (string, bool) {
	if len(c.answers) == 0 {
		return "", false
	}
	answer, ok := c.answers[newMap(0).set("Ref", scalar(0, parameter)).source()]
	return answer, ok && answer != somethingElse
}

// source is equal for nodes that are written alike.
func (n *Node) source() string {
	var text strings.Builder
	n.Visit(func(part *Node) { fmt.Fprintf(&text, "%q%q%d", part.Text, part.Keys, len(part.Items)) })
	return text.String()
}
