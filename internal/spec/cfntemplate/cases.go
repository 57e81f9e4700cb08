package cfntemplate

import (
	"maps"
	"slices"
)

// The number of cases doubles with each independent condition, and each case evaluates the template
// once. So Cases gives at most maxCases, and fewer if they would evaluate more than caseNodes in all.
const (
	maxCases  = 512
	caseNodes = 300_000
)

// somethingElse is the answer that equals none of the literals in the conditions.
const somethingElse = "\x00"

// Case is one way in which a deploy may decide the conditions. It answers what they
// compare, not the conditions themselves, so that related ones agree.
type Case struct {
	// asked holds the question behind each Fn::Equals that the given parameters leave open,
	// and byParameter those that compare just a parameter. All cases share both.
	asked       map[*Node]*question
	byParameter map[string]*question
	// answers holds the answers that depart from a question's first.
	answers map[*question]string
	// overruled are the parameters whose defaults would give other answers.
	overruled []string
}

// question is something that conditions compare, and that the given parameters leave open.
type question struct {
	// parameters are those that the operand reads.
	parameters []string
	operand    *Node
	// answers begin with the one that the parameters' defaults give, if they give one.
	answers []string
}

func (c Case) answer(q *question) string {
	if answer, departs := c.answers[q]; departs {
		return answer
	}
	return q.answers[0]
}

// Cases lists the ways to decide what the given parameters do not, those nearest to
// the defaults first. It also reports whether these are all the ways.
func (t *Template) Cases(parameters map[string]string) (cases []Case, all bool) {
	comparisons, nodes := t.comparisons(parameters)
	first := Case{asked: map[*Node]*question{}, byParameter: map[string]*question{}, answers: map[*question]string{}}
	questions := t.questions(parameters, comparisons, first)
	most := min(maxCases, 1+caseNodes/(1+nodes))
	// A case departs from its parent in one later question, so none comes twice.
	cases, from := []Case{first}, []int{0}
	for i := 0; i < len(cases); i++ {
		for j := from[i]; j < len(questions); j++ {
			for _, answer := range questions[j].answers[1:] {
				if len(cases) == most {
					return cases, false
				}
				next := cases[i]
				next.answers, next.overruled = maps.Clone(next.answers), slices.Concat(next.overruled, questions[j].parameters)
				next.answers[questions[j]] = answer
				cases, from = append(cases, next), append(from, j+1)
			}
		}
	}
	return cases, true
}

// comparisons finds each Fn::Equals that bears on the resources, and counts the nodes that a case evaluates.
func (t *Template) comparisons(parameters map[string]string) (found []*Node, nodes int) {
	e, seen := &Evaluator{Template: t, Parameters: parameters}, map[*Node]bool{}
	var search func(*Node)
	follow := func(n *Node) {
		if n != nil && !seen[n] {
			seen[n] = true
			n.Visit(search)
		}
	}
	search = func(n *Node) {
		nodes++
		s := e.scope(n)
		if operand, _ := comparison(n); operand != nil {
			found = append(found, n)
		}
		if choice := n.Get("Fn::If"); choice != nil && len(choice.Items) > 0 {
			follow(t.conditions[s.prefix+choice.Items[0].Text])
		}
		follow(t.conditions[s.prefix+n.Get("Condition").String()])
		for _, name := range namesIn(n) {
			follow(s.argument(name))
		}
	}
	for _, r := range t.Resources {
		follow(t.conditions[r.Condition])
		follow(r.Properties)
	}
	return found, nodes
}

// namesIn lists what one node may name: by Ref, or as the variables of an Fn::Sub.
func namesIn(n *Node) (names []string) {
	if ref := n.Get("Ref"); ref != nil {
		names = append(names, ref.Text)
	}
	for _, match := range subVariable.FindAllStringSubmatch(n.Text, -1) {
		names = append(names, match[1])
	}
	return names
}

// questions groups the comparisons by what they compare, and files them in the first case.
func (t *Template) questions(parameters map[string]string, comparisons []*Node, first Case) (questions []*question) {
	given := &Evaluator{Template: t, Parameters: parameters, IgnoreDefaults: true}
	usual := &Evaluator{Template: t, Parameters: parameters}
	bySource := map[string]*question{}
	for _, n := range comparisons {
		operand, literal := comparison(n)
		// A nested stack's parameter is the same question as the parent's value for it.
		operand = given.passedAs(operand)
		if value, err := given.Value(operand); err != nil || Known(value) {
			continue
		}
		source := given.scope(operand).prefix + operand.Source()
		q := bySource[source]
		if q == nil {
			q = &question{operand: operand}
			operand.Visit(func(part *Node) { q.parameters = append(q.parameters, namesIn(part)...) })
			if value, _ := usual.Value(operand); len(Strings(value)) == 1 { // Dependencies reports the error.
				q.answers = Strings(value)
			}
			bySource[source], questions = q, append(questions, q)
		}
		q.answers, first.asked[n] = append(q.answers, literal), q
	}
	for _, q := range questions {
		written := append(q.answers, somethingElse)
		name := q.operand.Get("Ref").String()
		if declared := t.Root.Get("Parameters").Get(name); declared != nil && given.scope(q.operand) == t.top {
			first.byParameter[name] = q
			if allowed := declared.Get("AllowedValues").Texts(); len(allowed) > 0 && !IsStored(declared) {
				written = append(declared.Get("Default").Texts(), allowed...)
			}
		}
		q.answers = nil
		for _, answer := range written {
			if len(q.answers) <= maxCases && !slices.Contains(q.answers, answer) {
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

// decide answers an open Fn::Equals: from the values that the case gives parameters if
// those settle it, and else by the case's own answer. It evaluates the operands just once.
func (e *Evaluator) decide(n *Node, q *question) (holds bool, err error) {
	if e.conditions == nil {
		e.conditions = map[string]any{}
	}
	given := Evaluator{Template: e.Template, Parameters: e.Parameters, Case: e.Case, IgnoreDefaults: true, conditions: e.conditions}
	value, err := given.call("Fn::Equals", n.Get("Fn::Equals"))
	if err == nil && Known(value) {
		return value == "true", nil
	}
	_, literal := comparison(n)
	return e.Case.answer(q) == literal, e.Template.OverBudget()
}

// valueOf is the value that the case gives a parameter.
func (c Case) valueOf(parameter string) (string, bool) {
	q := c.byParameter[parameter]
	if q == nil {
		return "", false
	}
	return c.answer(q), c.answer(q) != somethingElse
}
