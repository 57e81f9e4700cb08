package cfntemplate

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxResources is CloudFormation's limit on the resources of one template.
const MaxResources = 500

// Gap is a part of a stack that cannot be read offline, and may hold attachments.
type Gap struct {
	File string
	Line int
	// What names the part, as in "the module App". Why may be empty.
	What, Why string
}

func (g Gap) String() string {
	if g.Why == "" {
		return g.What
	}
	return g.What + " (" + g.Why + ")"
}

// Finder returns the template of a nested stack, newly parsed, or says why it has none.
type Finder func(stack *Resource) (template *Template, whyNot string, err error)

// IsStack reports whether the resource is a nested stack.
func (r *Resource) IsStack() bool {
	return r.Type == "AWS::CloudFormation::Stack" || r.Type == "AWS::Serverless::Application"
}

// Expand is ExpandNested for a template whose nested stacks are not to be followed.
func (t *Template) Expand(parameters map[string]string) (*Template, error) {
	return t.ExpandNested(parameters, func(*Resource) (*Template, string, error) { return nil, "", nil })
}

// ExpandNested returns a copy with the parts of AWS's transforms that bear on attachments carried
// out: each Fn::ForEach over a known list, and the roles that SAM generates. The resources of
// nested stacks join the copy as STACK.RESOURCE. That keeps CloudFormation's order, in which
// a root and its nested stacks go forward, clean up and roll back as one.
//
// The copy has a Budget, which all work on it shares.
func (t *Template) ExpandNested(parameters map[string]string, find Finder) (*Template, error) {
	x := expansion{newTemplate(t.File, t.Root), parameters, find}
	x.budget = &budget{}
	if err := x.expand(x.top); err != nil {
		return nil, err
	}
	x.Root = x.top.root
	return x.Template, x.OverBudget()
}

type expansion struct {
	*Template
	parameters map[string]string
	find       Finder
}

func (x expansion) expand(s *scope) error {
	if err := x.unroll(s); err != nil {
		return err
	}
	if err := x.declare(s); err != nil {
		return err
	}
	if s.uses(samTransform) {
		x.addSAMRoles(s)
	}
	if len(s.resources) > MaxResources {
		return errorAt(s.file, s.root.Get("Resources").Line,
			"the template has %d resources, and CloudFormation takes %d; move some to another stack or a nested one", len(s.resources), MaxResources)
	}
	x.noteGaps(s)
	given := &Evaluator{Template: x.Template, Parameters: x.parameters, IgnoreDefaults: true}
	for _, r := range s.resources {
		if r.IsStack() && !given.LeftOut(r) {
			if err := x.nest(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x expansion) unroll(s *scope) (err error) {
	hasLoop := false
	s.root.Visit(func(n *Node) {
		for _, key := range n.Keys {
			hasLoop = hasLoop || isLoop(key)
		}
	})
	if hasLoop {
		x.declareConditions(s) // A loop's list may depend on them.
		s.root, err = unroller{&Evaluator{Template: x.Template, Parameters: x.parameters}, s}.copy(s.root, nil)
	}
	return err
}

func (x expansion) nest(stack *Resource) error {
	child, whyNot, err := x.find(stack)
	if err != nil {
		return err
	}
	for s := stack.scope; child != nil; s = s.stack.scope {
		if s.file == child.File {
			child, whyNot = nil, "it nests its own template"
		}
		if s.stack == nil {
			break
		}
	}
	if _, _, computed := stack.Properties.Get("Parameters").Function(); child != nil && computed {
		child, whyNot = nil, "its Parameters come from a function"
	}
	if child == nil {
		x.Gaps = append(x.Gaps, Gap{stack.File, stack.Line, "the nested stack " + stack.LogicalID, whyNot})
		return nil
	}
	if strings.HasPrefix(stack.Node.Get("DeletionPolicy").String(), "Retain") {
		x.Gaps = append(x.Gaps, Gap{stack.File, stack.Line, "the DeletionPolicy of the nested stack " + stack.LogicalID, ""})
	}
	stack.nested = &scope{file: child.File, root: child.Root, stack: stack, prefix: stack.LogicalID + "."}
	// Most of a template is never evaluated, so a node that is only read counts for less than one that is multiplied.
	cost := child.size
	child.Root.Visit(func(n *Node) { n.scope, cost = stack.nested, cost+nodeCost/4 })
	if err := x.budget.spend(cost, stack.File, stack.Line, "nested stacks expand"); err != nil {
		return err
	}
	return x.expand(stack.nested)
}

func (x expansion) noteGaps(s *scope) {
	note := func(line int, why, format string, args ...any) {
		x.Gaps = append(x.Gaps, Gap{s.file, line, fmt.Sprintf(format, args...), why})
	}
	for _, macro := range s.macros() {
		note(s.root.Get("Transform").Line, "", "what the macro %s does", macro)
	}
	for _, holder := range []*Node{s.root, s.root.Get("Resources")} {
		if n := holder.Get("Fn::Transform"); n != nil {
			note(n.Line, "", "what the Fn::Transform on line %d adds", n.Line)
		}
	}
	for _, key := range s.root.Get("Resources").Names() {
		if n := s.root.Get("Resources").Get(key); isLoop(key) {
			note(n.Line, "its list is not known; give the list's parameter with -p", "the Fn::ForEach on line %d", n.Line)
		}
	}
	for _, r := range s.resources {
		if r.isModule() {
			note(r.Line, "", "the resources of the module %s", r.LogicalID)
		}
	}
}

// addCondition declares a condition that no file has, and returns its name.
func (t *Template) addCondition(n *Node) string {
	name := "(condition " + strconv.Itoa(len(t.conditions)) + ")"
	t.conditions[name] = n
	return name
}

// both returns a condition that holds if the two do. An empty name always holds.
func (t *Template) both(line int, a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return t.addCondition(call(line, "Fn::And", conditionNamed(line, a), conditionNamed(line, b)))
}

func conditionNamed(line int, name string) *Node {
	return newMap(line).set("Condition", scalar(line, name))
}

func call(line int, function string, arguments ...*Node) *Node {
	return newMap(line).set(function, list(line, arguments...))
}
