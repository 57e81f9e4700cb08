package cfntemplate

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/guard"
)

// Symbols lets evaluators follow every branch. Where a condition or a mapping's
// key rests on an Unknown, that becomes a variable, and the evaluation is run
// once for each way that it can go. Two Unknowns are then equal only if they have
// the same value in every deploy.
//
// Variables are taken to be independent, though one may be built from another. That
// adds cases that cannot happen, and never loses one that can.
type Symbols struct {
	*guard.Space
	// Exact is set while a value decides a branch. Lookup should then branch on
	// each value that a parameter allows, rather than return an Unknown.
	Exact bool
	// Lookups lists the variables that Lookup has read. Sources holds those behind each variable that is built from others.
	Lookups []*guard.Variable
	Sources map[*guard.Variable][]*guard.Variable

	// noEntry says that the last evaluation failed for want of a mapping's entry.
	noEntry bool
}

// Exactly sets Exact, and returns the function that puts it back.
func (s *Symbols) Exactly() (restore func()) {
	was := s.Exact
	s.Exact = true
	return func() { s.Exact = was }
}

// Branch is a value, with the cases in which a node has it.
type Branch struct {
	Value any
	When  *guard.Guard
}

// Values evaluates a node in every case under a guard. A case in which a mapping lacks
// its key cannot be deployed, and has no branch. Any other failure makes ok false.
func (e *Evaluator) Values(n *Node, when *guard.Guard) (branches []Branch, ok bool) {
	return e.explore(when, func() (any, error) { return e.Value(n) })
}

func (e *Evaluator) explore(when *guard.Guard, evaluate func() (any, error)) (branches []Branch, ok bool) {
	var (
		value  any
		err    error
		failed bool
	)
	complete := e.Symbols.Each(when, func() { value, err = evaluate() }, func(path *guard.Guard) {
		if err == nil {
			branches = append(branches, Branch{value, path})
		}
		failed, e.Symbols.noEntry = failed || err != nil && !e.Symbols.noEntry, false
	})
	return branches, complete && !failed && (len(branches) > 0 || when == guard.Never)
}

// Items visits what a node holds, through its lists and each Fn::If, without evaluating
// that. A list of many conditional items so costs their sum, and not their product.
func (e *Evaluator) Items(n *Node, when *guard.Guard, visit func(*Node, *guard.Guard)) {
	switch name, argument, _ := n.Function(); {
	case n == nil || n.Kind == Null || isNoValue(n) || when == guard.Never:
	case name == "Fn::If" && len(argument.Items) == 3:
		holds := e.Guard(e.scope(argument).prefix + argument.Items[0].Text)
		e.Items(argument.Items[1], when.And(holds), visit)
		e.Items(argument.Items[2], when.Without(holds), visit)
	case n.Kind == List:
		for _, item := range n.Items {
			e.Items(item, when, visit)
		}
	default:
		visit(n, when)
	}
}

// Guard is the cases in which a named condition holds. One that cannot be worked out is a variable of its own.
func (e *Evaluator) Guard(condition string) *guard.Guard {
	if condition == "" {
		return guard.Always
	}
	if e.guards == nil {
		e.guards = map[string]*guard.Guard{}
	}
	n := e.Template.conditions[condition]
	if holds, begun := e.guards[condition]; holds != nil {
		return holds
	} else if begun || n == nil {
		return e.undecided(condition, n)
	}
	e.guards[condition] = nil
	defer e.Symbols.Exactly()()
	branches, ok := e.explore(guard.Always, func() (any, error) { return e.truth(n) })
	holds := guard.Never
	for _, branch := range branches {
		if ok = ok && Known(branch.Value); branch.Value == "true" {
			holds = holds.Or(branch.When)
		}
	}
	if !ok {
		holds = e.undecided(condition, n)
	}
	e.guards[condition] = holds
	return holds
}

func (e *Evaluator) undecided(condition string, n *Node) *guard.Guard {
	v, _ := e.Symbols.Variable(condition + " " + e.Fingerprint(n))
	v.Label, v.Values, v.Usual = "the condition "+condition, []string{"true", "false"}, "true"
	return v.Is("true")
}

// is branches on whether an Unknown, which a node gave, equals a text. lookups were read in evaluating the node.
func (e *Evaluator) is(value Unknown, text string, n *Node, lookups []*guard.Variable) bool {
	v, isNew := e.Symbols.Variable(value.Expression)
	if isNew {
		v.Label, e.Symbols.Sources[v] = Readable(value.Expression), slices.Clone(lookups)
		byDefault := Evaluator{Template: e.Template, Parameters: e.Parameters}
		if usual, _ := byDefault.Value(n); len(Strings(usual)) == 1 { // Without one, it stays Other.
			v.Usual = Strings(usual)[0]
		}
	}
	return e.Symbols.Take(v.Is(text))
}

// equals decides an Fn::Equals of which a side is not known.
func (e *Evaluator) equals(sides []any, argument *Node, lookups []*guard.Variable) bool {
	for i, side := range sides {
		value, open := side.(Unknown)
		if text, isText := sides[1-i].(string); open && isText && len(argument.Items) == 2 {
			return e.is(value, text, argument.Items[i], lookups)
		}
	}
	a, b := fmt.Sprintf("%#v", sides[0]), fmt.Sprintf("%#v", sides[1])
	v, isNew := e.Symbols.Variable(min(a, b) + max(a, b))
	if isNew {
		v.Label, v.Values, v.Usual = Readable(fmt.Sprint(sides[0], " = ", sides[1])), []string{"true", "false"}, "false"
	}
	return a == b || e.Symbols.Take(v.Is("true"))
}

// mappingPath evaluates the keys of an Fn::FindInMap, and branches on each entry that an unknown one may name.
func (e *Evaluator) mappingPath(argument *Node) (path []any, err error) {
	defer e.Symbols.Exactly()()
	level := e.scope(argument).root.Get("Mappings")
	for _, item := range argument.Items[:3] {
		from := len(e.Symbols.Lookups)
		key, err := e.Value(item)
		if err != nil {
			return nil, err
		}
		if value, open := key.(Unknown); open && level.Get("Fn::Transform") == nil {
			key = guard.Other
			lookups := e.Symbols.Lookups[from:]
			if i := slices.IndexFunc(level.Names(), func(entry string) bool { return e.is(value, entry, item, lookups) }); i >= 0 {
				key = level.Keys[i]
			}
		}
		if text, isText := key.(string); isText {
			level = level.Get(text)
		}
		path = append(path, key)
	}
	return path, nil
}

// digest tells apart texts that an Unknown's name shortens.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("#%x", sum[:8])
}

// Escape keeps a literal "${" from passing for an Unknown, as Fn::Sub's "${!" does.
func Escape(text string) string { return strings.ReplaceAll(text, "${", "${!") }

// Readable undoes Escape.
func Readable(expression string) string { return strings.ReplaceAll(expression, "${!", "${") }

// Fingerprint is equal for two nodes only if they are written alike, with all that they may read: parameters,
// conditions, mappings and other resources. It judges what cannot be evaluated, so it goes by names alone.
func (e *Evaluator) Fingerprint(n *Node) string {
	hash, seen, named := sha256.New(), map[*Node]bool{}, map[*Resource]bool{}
	var write func(*Node)
	write = func(whole *Node) {
		if whole == nil || seen[whole] {
			return
		}
		seen[whole] = true
		hash.Write(whole.appendSource(nil))
		whole.Visit(func(n *Node) {
			s := e.scope(n)
			if n.Get("Fn::FindInMap") != nil {
				write(s.root.Get("Mappings"))
			}
			if strings.ContainsAny(n.Text, "$&") && s.extended() { // A loop may build a condition's name.
				write(s.root.Get("Conditions"))
			}
			for _, name := range append(namesIn(n), n.Text) {
				name, _, _ = strings.Cut(strings.TrimSpace(name), ".")
				if given, isGiven := e.Parameters[name]; isGiven {
					fmt.Fprintf(hash, "%q", given)
				}
				write(s.root.Get("Parameters").Get(name))
				write(s.argument(name))
				write(e.Template.conditions[s.prefix+name])
				if r := e.Template.Resource(s.prefix + name); r != nil && !named[r] {
					named[r] = true
					write(r.Identity())
					if r.nested != nil {
						write(r.nested.root.Get("Outputs"))
					}
				}
			}
		})
	}
	write(n)
	return fmt.Sprintf("#%x", hash.Sum(nil))
}

// Identity is the properties that decide what a reference to the resource gives: its
// names, or all of them if the resource exists to give a value.
func (r *Resource) Identity() *Node {
	if r.IsCustom() || r.IsStack() || r.Type == "AWS::SSM::Parameter" {
		return r.Properties
	}
	return r.Properties.Only(slices.DeleteFunc(slices.Clone(r.Properties.Names()), func(key string) bool {
		return !strings.HasSuffix(key, "Name") && !strings.HasSuffix(key, "Identifier") && key != "Path"
	})...)
}

// InCase returns a copy of an expanded template, with a Budget of its own, in which each condition that the
// evaluator has met goes as it does in one case. The parameters in unknown lose their defaults.
func (e *Evaluator) InCase(c guard.Case, unknown []string) *Template {
	t, top := *e.Template, *e.Template.top
	t.top, t.budget, t.conditions = &top, &budget{}, maps.Clone(t.conditions)
	for name, holds := range e.guards {
		t.conditions[name] = scalar(t.conditions[name].Line, fmt.Sprint(holds.Holds(c)))
	}
	for _, name := range unknown {
		parameters := t.Root.Get("Parameters")
		t.Root = t.Root.with("Parameters", parameters.with(name, parameters.Get(name).Only("Type")))
	}
	top.root = t.Root
	return &t
}

// Export is an output that other stacks may import.
type Export struct {
	Name, Value *Node
	Condition   string
}

// Exports lists the exports as they are written.
func (t *Template) Exports() (exports []Export) {
	for _, o := range t.outputs {
		if name := o.node.Get("Export").Get("Name"); name != nil {
			exports = append(exports, Export{name, o.node.Get("Value"), o.condition})
		}
	}
	return exports
}
