package cfntemplate

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

func isLoop(key string) bool { return strings.HasPrefix(key, "Fn::ForEach") }

// unroller copies nodes, writing out each Fn::ForEach whose list is known.
type unroller struct {
	evaluator *Evaluator
	scope     *scope
}

var (
	loopVariable    = regexp.MustCompile(`[$&]\{[^}]*\}`)
	notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)
)

func (u unroller) spend(cost, line int) error {
	return u.evaluator.Template.budget.spend(cost, u.scope.file, line, "Fn::ForEach expands")
}

// fill puts the enclosing loops' items in a text. Past the budget it stops, and the next spending fails.
func (u unroller) fill(text string, line int, bound map[string]string) string {
	if len(bound) == 0 || u.spend(nodeCost/2+len(text), line) != nil {
		return text
	}
	return loopVariable.ReplaceAllStringFunc(text, func(variable string) string {
		item, ok := bound[variable[2:len(variable)-1]]
		if !ok || u.spend(len(item), line) != nil {
			return variable
		}
		if variable[0] == '&' {
			return notAlphanumeric.ReplaceAllString(item, "")
		}
		return item
	})
}

func (u unroller) copy(n *Node, bound map[string]string) (*Node, error) {
	out := &Node{Kind: n.Kind, Line: n.Line, Text: u.fill(n.Text, n.Line, bound), scope: n.scope, block: n.block, Octal: n.Octal, Overridden: n.Overridden}
	if err := u.spend(0, n.Line); err != nil {
		return nil, err
	}
	for _, item := range n.Items {
		copied, err := u.copy(item, bound)
		if err != nil {
			return nil, err
		}
		out.Items = append(out.Items, copied)
	}
	if n.Kind != Map {
		return out, nil
	}
	out.Fields = map[string]*Node{}
	if err := u.copyFields(out, n, bound); err != nil {
		return nil, err
	}
	// The result is plain text, since it may name a condition or a dependency.
	if name, argument, ok := out.Function(); ok && len(bound) > 0 && argument.Kind == Scalar {
		if item, isItem := bound[argument.Text]; isItem && name == "Ref" {
			return &Node{Kind: Scalar, Line: n.Line, Text: item, scope: n.scope}, nil
		}
		if name == "Fn::Sub" && !strings.Contains(argument.Text, "${") {
			return argument, nil
		}
	}
	return out, nil
}

func (u unroller) copyFields(to, from *Node, bound map[string]string) error {
	for _, key := range from.Keys {
		n := from.Fields[key]
		if isLoop(key) {
			if err := u.unroll(to, key, n, bound); err != nil {
				return err
			}
			continue
		}
		value, err := u.copy(n, bound)
		if err != nil {
			return err
		}
		if key = u.fill(key, n.Line, bound); to.Get(key) != nil { // The transform refuses this.
			return repeated(u.scope.file, key, to.Get(key), n)
		}
		to.add(key, n.Line, value)
	}
	return nil
}

func (u unroller) unroll(to *Node, key string, loop *Node, bound map[string]string) error {
	e := u.evaluator
	if !u.scope.extended() {
		return e.errorAt(loop, "Fn::ForEach needs a transform; add Transform: %s", languageTransform)
	}
	if len(loop.Items) != 3 || loop.Items[2].Kind != Map {
		return e.errorAt(loop, "Fn::ForEach takes [name, list, map]")
	}
	collection, err := u.copy(loop.Items[1], bound)
	if err != nil {
		return err
	}
	value, _ := e.Value(collection) // A list that cannot be evaluated is not known either.
	// A blank item is what an unset parameter gives.
	if _, isList := value.([]any); !isList || !Known(value) || slices.Contains(Strings(value), "") {
		if to.Get(key) == nil {
			to.set(key, loop)
		}
		return u.spend(0, loop.Line)
	}
	given := Evaluator{Template: e.Template, Parameters: e.Parameters, IgnoreDefaults: true}
	if fixed, _ := given.Value(collection); !Known(fixed) && !slices.Contains(e.Template.DefaultLoops, loop) {
		e.Template.DefaultLoops = append(e.Template.DefaultLoops, loop)
	}
	inner := map[string]string{}
	maps.Copy(inner, bound)
	for _, item := range Strings(value) {
		if err := u.spend(nodeCost, loop.Line); err != nil {
			return err
		}
		inner[loop.Items[0].Text] = item
		if err := u.copyFields(to, loop.Items[2], inner); err != nil {
			return err
		}
	}
	return nil
}
