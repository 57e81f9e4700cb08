// Package cfntemplate reads CloudFormation templates, in YAML or JSON, and
// evaluates their intrinsic functions. It runs no macro, and of AWS's transforms
// only what Expand does.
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
	// Loops are the Fn::ForEach entries among the resources, that are not expanded.
	Loops []*Node

	byID map[string]*Resource
}

// Resource is one entry of the Resources section.
type Resource struct {
	LogicalID, Type string
	Line            int
	Condition       string
	DependsOn       []string
	// Properties may be nil. Properties.Get(name).Line is a property's line.
	Properties *Node
	// Node is the whole entry, with DeletionPolicy, UpdateReplacePolicy and Metadata.
	Node *Node
	// Generated marks a role that SAM adds. Its Node is its function's, and its
	// ManagedPolicyArns may hold the bare names of AWS's policies.
	Generated bool
}

// IsCustom reports whether a function of the user's serves the resource.
func (r *Resource) IsCustom() bool {
	return strings.HasPrefix(r.Type, "Custom::") || r.Type == "AWS::CloudFormation::CustomResource"
}

// Resource returns the resource with a logical id, or nil.
func (t *Template) Resource(logicalID string) *Resource { return t.byID[logicalID] }

// Load reads and parses a file.
func Load(path string) (*Template, error) {
	file, err := os.Open(path) //nolint:gosec // The user names the template to read.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse parses a template. The file's name is used in errors, which are of type *Error.
func Parse(file string, data []byte) (*Template, error) {
	if len(data) > MaxSize {
		return nil, errorAt(file, 0, "the file is over 5 MB, more than CloudFormation takes; split the template")
	}
	text, err := toUTF8(file, data)
	if err != nil {
		return nil, err
	}
	t, err := parse(file, text)
	return t, nameSlip(text, err)
}

func parse(file string, text []byte) (*Template, error) {
	root, err := decode(file, text)
	if err != nil {
		return nil, err
	}
	return fromRoot(file, root)
}

func fromRoot(file string, root *Node) (*Template, error) {
	if root.Get("Resources") == nil {
		return nil, errorAt(file, 1, "no Resources section; is this a CloudFormation template?")
	}
	for _, name := range []string{"Resources", "Parameters", "Conditions", "Mappings", "Outputs"} {
		if section := root.Get(name); section != nil && section.Kind != Map {
			return nil, errorAt(file, section.Line, "%s must be a map from names to entries; check its indentation", name)
		}
	}
	t := &Template{File: file, Root: root, byID: map[string]*Resource{}}
	for _, id := range root.Get("Resources").Keys {
		n := root.Get("Resources").Get(id)
		if isLoop(id) {
			t.Loops = append(t.Loops, n)
			continue
		}
		if id == "Fn::Transform" {
			continue
		}
		r := &Resource{
			LogicalID: id, Type: n.Get("Type").String(), Line: n.Line, Node: n,
			Condition: n.Get("Condition").String(), DependsOn: n.Get("DependsOn").texts(), Properties: n.Get("Properties"),
		}
		if r.Type == "" {
			return nil, errorAt(file, n.Line, "resource %q has no Type; add one, or check the indentation", id)
		}
		if parameter := root.Get("Parameters").Get(id); parameter != nil {
			return nil, errorAt(file, n.Line, "%q is also the parameter on line %d; rename one of the two", id, parameter.Line)
		}
		if p := r.Properties; p != nil && p.Kind != Map && p.Kind != Null {
			return nil, errorAt(file, p.Line, "the Properties of %q must be a map from names to values", id)
		}
		t.Resources = append(t.Resources, r)
		t.byID[id] = r
	}
	return t, nil
}
