// Package cfntemplate reads CloudFormation templates, in YAML or JSON, and
// evaluates their intrinsic functions. It runs no macro, and of AWS's transforms
// only what ExpandNested does.
package cfntemplate

import (
	"io"
	"os"
	"strings"
)

// MaxSize is the size in bytes of the largest file that is read.
const MaxSize = 5 << 20

// Template is a parsed template. Nothing changes it afterwards, so goroutines may share it.
type Template struct {
	File string
	// Root is the whole document, with sections such as Parameters, Outputs and Globals.
	Root *Node
	// Resources are in the order written.
	Resources []*Resource
	// Omitted are the resources that Narrow left out. Resource still finds them.
	Omitted []*Resource
	// Loops are the Fn::ForEach entries among the resources, that are not expanded.
	Loops []*Node
	// DefaultLoops are those that were expanded over a default, and may have other items in a deploy.
	DefaultLoops []*Node
	// Gaps are what ExpandNested could not follow.
	Gaps []Gap

	top *scope
	// The names in these three begin with their scope's prefix.
	byID       map[string]*Resource
	conditions map[string]*Node
	outputs    []output

	size     int
	budget   *budget
	narrowed bool
}

// Resource is one entry of the Resources section.
type Resource struct {
	LogicalID, Type string
	File            string
	Line            int
	Condition       string
	DependsOn       []string
	// Properties may be nil. Properties.Get(name).Line is a property's line.
	Properties *Node
	// Node is the whole entry, with DeletionPolicy, UpdateReplacePolicy and Metadata.
	Node *Node
	// Generated marks a role that SAM adds. Its Node is its function's.
	Generated bool
	// MayHoldMore says why SAM may give a role policies that Properties does not list.
	MayHoldMore string

	// scope declares the resource. nested is set for a nested stack that was followed.
	scope, nested *scope
	omitted       bool
	// after are the resources that it waits for by way of what Narrow left out.
	after []string
}

// output is one entry of an Outputs section, as written.
type output struct {
	name, condition string
	node            *Node
}

// IsCustom reports whether a function of the user's serves the resource.
func (r *Resource) IsCustom() bool {
	return strings.HasPrefix(r.Type, "Custom::") || r.Type == "AWS::CloudFormation::CustomResource"
}

// Resource returns the resource with a logical id, or nil.
func (t *Template) Resource(logicalID string) *Resource { return t.byID[logicalID] }

// Load reads and parses a file.
func Load(path string) (*Template, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// LoadGenerated is Load for a template that a tool wrote, which has no Resources if its stack is empty.
func LoadGenerated(path string) (*Template, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	t, err := parse(path, data, func(file string, root *Node) (*Template, error) {
		if root != nil && root.Kind == Map && root.Get("Resources") == nil {
			root.set("Resources", newMap(root.Line))
		}
		return fromRoot(file, root)
	})
	if err == nil {
		t.size = len(data)
	}
	return t, err
}

// LoadDocument reads any YAML or JSON file as a template is read, but refuses a repeated key. An empty one gives nil.
func LoadDocument(path string) (*Node, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data, func(_ string, root *Node) (_ *Node, err error) {
		root.Visit(func(n *Node) {
			if len(n.Overridden) > 0 && err == nil {
				first := n.Overridden[0]
				err = repeated(path, first.Key, first.Value, n.Get(first.Key))
			}
		})
		return root, err
	})
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // The user names the file to read.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// Parse parses a template. The file's name is used in errors, which are of type *Error.
func Parse(file string, data []byte) (*Template, error) {
	return parse(file, data, fromRoot)
}

func parse[T any](file string, data []byte, build func(file string, root *Node) (*T, error)) (*T, error) {
	if len(data) > MaxSize {
		return nil, errorAt(file, 0, "the file is over 5 MB, more than CloudFormation takes; split the template")
	}
	text, err := toUTF8(file, data)
	if err != nil {
		return nil, err
	}
	var result *T
	root, err := decode(file, text)
	if err == nil {
		result, err = build(file, root)
	}
	return result, addHint(text, err)
}

// ParseEmbedded parses a template that is the value of a property. Its lines count in the outer file.
func ParseEmbedded(file string, property *Node, text string) (*Template, error) {
	outer := func(line int) int {
		if property.block {
			return property.Line + line
		}
		return property.Line
	}
	root, err := parse(file, []byte(text), func(_ string, root *Node) (*Node, error) { return root, nil })
	if fault, ok := err.(*Error); ok { //nolint:errorlint // parse wraps nothing.
		return nil, &Error{file, outer(fault.Line), "in the embedded template: " + fault.Message}
	}
	root.Visit(func(n *Node) { n.Line = outer(n.Line) })
	if root.Get("Resources") == nil {
		return nil, errorAt(file, property.Line, "the embedded template has no Resources section")
	}
	return fromRoot(file, root)
}

func newTemplate(file string, root *Node) *Template {
	return &Template{File: file, Root: root, top: &scope{file: file, root: root}, byID: map[string]*Resource{}, conditions: map[string]*Node{}}
}

func fromRoot(file string, root *Node) (*Template, error) {
	if root.Get("Resources") == nil {
		return nil, errorAt(file, 1, "no Resources section; is this a CloudFormation template?")
	}
	for _, name := range []string{"Resources", "Parameters", "Conditions", "Mappings", "Outputs"} {
		if section := root.Get(name); section != nil && section.Kind != Map && (section.Kind != Null || name == "Resources") {
			return nil, errorAt(file, section.Line, "%s must be a map from names to entries; check its indentation", name)
		}
	}
	t := newTemplate(file, root)
	if err := t.declare(t.top); err != nil {
		return nil, err
	}
	return t, nil
}

// declare adds the conditions, resources and outputs of one file.
func (t *Template) declare(s *scope) error {
	t.declareConditions(s)
	for _, id := range s.root.Get("Resources").Keys {
		n := s.root.Get("Resources").Get(id)
		if isLoop(id) {
			t.Loops, s.hasLoops = append(t.Loops, n), true
			continue
		}
		if id == "Fn::Transform" {
			continue
		}
		r := &Resource{
			LogicalID: s.prefix + id, Type: n.Get("Type").String(), File: s.file, Line: n.Line, Node: n,
			Condition: t.conditionOf(s, n), Properties: n.Get("Properties"), scope: s,
		}
		for _, need := range n.Get("DependsOn").Texts() {
			r.DependsOn = append(r.DependsOn, s.prefix+need)
		}
		if err := r.checkShape(id); err != nil {
			return err
		}
		t.add(r)
	}
	for _, name := range s.root.Get("Outputs").Names() {
		n := s.root.Get("Outputs").Get(name)
		t.outputs = append(t.outputs, output{s.prefix + name, t.conditionOf(s, n), n})
	}
	return nil
}

func (r *Resource) checkShape(id string) error {
	if r.Node.Get("Type") == nil && r.Node.Get("Fn::Transform") == nil && !r.scope.hasMacro() {
		return errorAt(r.File, r.Line, "resource %q has no Type; add one, or check the indentation", id)
	}
	if parameter := r.Section("Parameters").Get(id); parameter != nil {
		return errorAt(r.File, r.Line, "%q is also the parameter on line %d; rename one of the two", id, parameter.Line)
	}
	if p := r.Properties; p != nil && p.Kind != Map && p.Kind != Null {
		return errorAt(r.File, p.Line, "the Properties of %q must be a map from names to values", id)
	}
	return nil
}

func (t *Template) add(r *Resource) {
	t.Resources, t.byID[r.LogicalID], r.scope.resources = append(t.Resources, r), r, append(r.scope.resources, r)
}

func (t *Template) declareConditions(s *scope) {
	for _, name := range s.root.Get("Conditions").Names() {
		t.conditions[s.prefix+name] = s.root.Get("Conditions").Get(name)
	}
}

// conditionOf is what must hold for an entry to exist: its own condition, and its nested stack's.
func (t *Template) conditionOf(s *scope, entry *Node) string {
	own := entry.Get("Condition").String()
	if own == "" && s.stack == nil {
		return ""
	}
	if own != "" {
		if own = s.prefix + own; t.conditions[own] == nil && s.mayAdd("Conditions") {
			t.conditions[own] = newMap(entry.Line).set("Fn::Transform", newMap(entry.Line))
		}
	}
	if s.stack == nil {
		return own
	}
	return t.both(entry.Line, s.stack.Condition, own)
}
