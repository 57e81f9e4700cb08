package cfntemplate

import (
	"slices"
	"strings"
)

const (
	samTransform      = "AWS::Serverless-2016-10-31"
	languageTransform = "AWS::LanguageExtensions"
)

// scope is one template file in its place among nested stacks. The names in a node
// (parameters, resources, conditions, mappings) mean what they mean in the node's scope.
type scope struct {
	file string
	root *Node
	// stack is the resource that nests this file, and prefix is its logical id and a dot.
	// Both are empty at the top.
	stack  *Resource
	prefix string

	resources []*Resource
	// hasLoops says that an Fn::ForEach among the resources is not expanded.
	hasLoops bool
}

// scope is where a node was written. A node without one belongs to the top.
func (e *Evaluator) scope(n *Node) *scope {
	if n.scope != nil {
		return n.scope
	}
	return e.Template.top
}

// argument is the value that the parent gives one of a nested stack's parameters, or nil.
func (s *scope) argument(parameter string) *Node {
	if s.stack == nil || s.root.Get("Parameters").Get(parameter) == nil {
		return nil
	}
	return s.stack.Properties.Get("Parameters").Get(parameter)
}

// passedAs follows a Ref to a nested stack's parameter up to what is written for it. Any other node is itself.
func (e *Evaluator) passedAs(n *Node) *Node {
	if argument := e.scope(n).argument(n.Get("Ref").String()); argument != nil {
		return e.passedAs(argument)
	}
	return n
}

func (s *scope) uses(transform string) bool {
	return slices.Contains(s.root.Get("Transform").Texts(), transform)
}

// macros names the transforms that may change the template in any way at all.
func (s *scope) macros() (names []string) {
	transform := s.root.Get("Transform")
	if transform == nil {
		return nil
	}
	for _, item := range append(slices.Clip(transform.Items), transform) {
		if name := item.Get("Name"); name != nil {
			item = name
		}
		if item.Kind == Scalar && item.Text != samTransform && item.Text != languageTransform {
			names = append(names, item.Text)
		}
	}
	return names
}

func (s *scope) hasMacro() bool {
	return len(s.macros()) > 0 || s.root.Get("Fn::Transform") != nil || s.root.Get("Resources").Get("Fn::Transform") != nil
}

func (s *scope) extended() bool { return s.hasMacro() || s.uses(languageTransform) }

// mayAdd reports whether a transform may add entries to a section.
func (s *scope) mayAdd(section string) bool {
	return s.hasMacro() || slices.ContainsFunc(s.root.Get(section).Names(), func(key string) bool { return strings.HasPrefix(key, "Fn::") })
}

// mayGenerate reports whether a transform or a module may add a resource that the template does not declare.
func (s *scope) mayGenerate(id string) bool {
	return s.hasMacro() || s.hasLoops || s.uses(samTransform) && s.samMayGenerate(id) ||
		slices.ContainsFunc(s.resources, func(r *Resource) bool { return r.isModule() && strings.HasPrefix(s.prefix+id, r.LogicalID) })
}

// isModule reports whether the resource stands for several, whose ids begin with its own.
func (r *Resource) isModule() bool { return strings.HasSuffix(r.Type, "::MODULE") }

// Document is the whole of the file that declares the resource.
func (r *Resource) Document() *Node { return r.scope.root }

// Section returns a top-level section, such as Globals, of the file that declares the resource.
func (r *Resource) Section(name string) *Node { return r.scope.root.Get(name) }

// NestedIn is the logical id of the nested stack that holds the resource, or "".
func (r *Resource) NestedIn() string { return strings.TrimSuffix(r.scope.prefix, ".") }

// resourceAttributes may stand beside Properties. The last two are SAM's.
var resourceAttributes = strings.Fields(`Type Properties Condition DependsOn Metadata DeletionPolicy UpdateReplacePolicy
	CreationPolicy UpdatePolicy Version Description Fn::Transform Connectors IgnoreGlobals`)

// StrayKeys are the keys of a resource that are no resource attribute, unless a macro may read them.
func (t *Template) StrayKeys(r *Resource) []string {
	return slices.DeleteFunc(slices.Clone(r.Node.Keys), func(key string) bool {
		return slices.Contains(resourceAttributes, key) || isLoop(key) || r.scope.hasMacro()
	})
}
