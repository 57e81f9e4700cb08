package cfntemplate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Kind says what a Node holds.
type Kind int

// The kinds of node. Numbers and booleans are scalars, kept as text.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is a piece of a template as written. A short-form tag is stored in its
// long form, so !Ref X is the map {Ref: X}.
type Node struct {
	Kind Kind
	// Line counts from 1. For a value in a map it is the line of its key.
	Line   int
	Text   string
	Items  []*Node
	Keys   []string // in the order written
	Fields map[string]*Node
	// Overridden are the entries of a map whose keys come again later. CloudFormation takes the last.
	Overridden []Entry

	scope *scope
	// block marks a YAML text that begins on the next line and keeps its line ends.
	block bool
	// Octal marks an account's id that begins with 0 and has no quotes, so that YAML reads it as a number.
	Octal bool
}

// Entry is a key with its value.
type Entry struct {
	Key   string
	Value *Node
}

// Get returns a map's value for key. It returns nil if there is none, and on a nil node.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	return n.Fields[key]
}

// String returns a scalar's text, and "" for anything else.
func (n *Node) String() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// Function returns the name and argument of the intrinsic function that the node calls, if it is a call.
func (n *Node) Function() (name string, argument *Node, ok bool) {
	if n == nil || len(n.Keys) != 1 {
		return "", nil, false
	}
	name = n.Keys[0]
	return name, n.Fields[name], name == "Ref" || strings.HasPrefix(name, "Fn::")
}

// Visit calls f for a node and all that it holds, in the order written.
func (n *Node) Visit(f func(*Node)) {
	if n == nil {
		return
	}
	f(n)
	for _, item := range n.Items {
		item.Visit(f)
	}
	for _, key := range n.Keys {
		n.Fields[key].Visit(f)
	}
}

// Only returns a map with just these keys. It keeps functions too, since they may give any key.
func (n *Node) Only(keys ...string) *Node {
	if n == nil || n.Kind != Map {
		return n
	}
	only := newMap(n.Line)
	only.scope = n.scope
	for _, key := range n.Keys {
		if slices.Contains(keys, key) || key == "Ref" || strings.HasPrefix(key, "Fn::") {
			only.set(key, n.Fields[key])
		}
	}
	only.Overridden = slices.DeleteFunc(slices.Clone(n.Overridden), func(entry Entry) bool { return only.Fields[entry.Key] == nil })
	return only
}

// Source is equal for nodes that are written alike, whatever the order of their keys.
func (n *Node) Source() string { return string(n.appendSource(nil)) }

func (n *Node) appendSource(text []byte) []byte {
	if n == nil {
		return text
	}
	text = append(strconv.AppendQuote(text, n.Text), '(')
	if n.Octal {
		text = append(text, '0')
	}
	for _, item := range n.Items {
		text = item.appendSource(text)
	}
	for _, key := range slices.Sorted(slices.Values(n.Keys)) {
		text = n.Fields[key].appendSource(strconv.AppendQuote(text, key))
	}
	return append(text, ')')
}

// Names is Keys, and nil on a nil node.
func (n *Node) Names() []string {
	if n == nil {
		return nil
	}
	return n.Keys
}

// Texts reads a value that may be written as one string or as a list of them.
func (n *Node) Texts() []string {
	if n == nil {
		return nil
	}
	if n.Kind == Scalar {
		return []string{n.Text}
	}
	var texts []string
	for _, item := range n.Items {
		texts = append(texts, item.Text)
	}
	return texts
}

func newMap(line int) *Node {
	return &Node{Kind: Map, Line: line, Fields: map[string]*Node{}}
}

func scalar(line int, text string) *Node { return &Node{Kind: Scalar, Line: line, Text: text} }

func list(line int, items ...*Node) *Node { return &Node{Kind: List, Line: line, Items: items} }

// with returns a copy of a map in which a key that it has holds another value.
func (n *Node) with(key string, value *Node) *Node {
	copied := *n
	copied.Fields = maps.Clone(n.Fields)
	copied.Fields[key] = value
	return &copied
}

// set adds a new key to a map, unless the value is nil, and returns the map.
func (n *Node) set(key string, value *Node) *Node {
	if value != nil {
		n.Keys, n.Fields[key] = append(n.Keys, key), value
	}
	return n
}

// add sets a key as a file writes it, perhaps for the second time.
func (n *Node) add(key string, line int, value *Node) *Node {
	value.Line = line
	if earlier := n.Fields[key]; earlier != nil {
		n.Overridden, n.Fields[key] = append(n.Overridden, Entry{key, earlier}), value
		return n
	}
	return n.set(key, value)
}

func repeated(file, key string, earlier, later *Node) error {
	return errorAt(file, later.Line, "the key %q is already on line %d; remove or rename one of the two", key, earlier.Line)
}

// Error is a fault in a template. It prints as one line.
type Error struct {
	File    string
	Line    int // 0 if the fault is the whole file's
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

func errorAt(file string, line int, format string, args ...any) error {
	return &Error{file, line, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " ")}
}
