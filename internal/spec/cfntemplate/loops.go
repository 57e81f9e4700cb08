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
	// What loops have added so far. Nested ones multiply as aliases do, so they have the same limits.
	nodes, bytes int
}

var (
	loopVariable    = regexp.MustCompile(`[$&]\{[^}]*\}`)
	notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)
)

// fill puts the enclosing loops' items in a text.
func (u *unroller) fill(text string, bound map[string]string) string {
	if len(bound) == 0 {
		return text
	}
	u.nodes++
	u.bytes += len(text)
	return loopVariable.ReplaceAllStringFunc(text, func(variable string) string {
		item, ok := bound[variable[2:len(variable)-1]]
		if u.bytes += len(item); !ok || u.bytes > maxAliasedBytes {
			return variable
		}
		if variable[0] == '&' {
			return notAlphanumeric.ReplaceAllString(item, "")
		}
		return item
	})
}

func (u *unroller) copy(n *Node, bound map[string]string) (*Node, error) {
	out := &Node{Kind: n.Kind, Line: n.Line, Text: u.fill(n.Text, bound)}
	if u.nodes > maxAliasedNodes || u.bytes > maxAliasedBytes {
		return nil, u.evaluator.errorAt(n, "Fn::ForEach expands to too much; shorten its lists")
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
	out = newMap(n.Line)
	if err := u.copyFields(out, n, bound); err != nil {
		return nil, err
	}
	// The result is plain text, since it may name a condition or a dependency.
	if name, argument, ok := out.Function(); ok && len(bound) > 0 && argument.Kind == Scalar {
		if item, isItem := bound[argument.Text]; isItem && name == "Ref" {
			return scalar(n.Line, item), nil
		}
		if name == "Fn::Sub" && !strings.Contains(argument.Text, "${") {
			return argument, nil
		}
	}
	return out, nil
}

func (u *unroller) copyFields(to, from *Node, bound map[string]string) error {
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
		if err := to.add(u.evaluator.Template.File, u.fill(key, bound), n.Line, value); err != nil {
			return err
		}
	}
	return nil
}

func (u *unroller) unroll(to *Node, key string, loop *Node, bound map[string]string) error {
	e := u.evaluator
	if !e.Template.extended() {
		return e.errorAt(loop, "Fn::ForEach needs a transform; add Transform: %s", languageTransform)
	}
	if len(loop.Items) != 3 || loop.Items[2].Kind != Map {
		return e.errorAt(loop, "Fn::ForEach takes [name, list, map]")
	}
	collection, err := u.copy(loop.Items[1], bound)
	if err != nil {
		return err
	}
	value, err := e.Value(collection)
	if err != nil {
		return err
	}
	// A blank item is what an unset parameter gives.
	if _, isList := value.([]any); !isList || !Known(value) || slices.Contains(Strings(value), "") {
		if to.Get(key) == nil {
			to.set(key, loop)
		}
		return nil
	}
	inner := map[string]string{}
	maps.Copy(inner, bound)
	for _, item := range Strings(value) {
		u.nodes++
		inner[loop.Items[0].Text] = item
		if err := u.copyFields(to, loop.Items[2], inner); err != nil {
			return err
		}
	}
	return nil
}
