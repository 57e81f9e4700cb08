package declared

import (
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// reader reads one stack of one version into facts.
type reader struct {
	*comparison
	*cfntemplate.Evaluator
	difference *Difference
	version    *version
	stack      *offline.Stack
	// twin is the stack's other version, or nil.
	twin *offline.Stack
	// set is nil unless a stack set deploys the stack.
	set *stackSet

	// parameters names the variables that stand for the stack's parameters.
	parameters map[*guard.Variable]string
	// exports are by name. It is nil until a stack imports something.
	exports map[string][]cfntemplate.Export
	// referred holds the resources that facts refer to, and unread those whose inputs are yet to be read.
	referred map[*cfntemplate.Resource]bool
	unread   []*cfntemplate.Resource
	// depth counts the references that are being followed, to end a circle.
	depth int
	// resource is the Label of the one that is being read.
	resource string
}

var testedTag = regexp.MustCompile(`(?i)(?:Principal|Resource)Tag/([^"}']+)`)

// addReaders puts NEW's first, so that its defaults are the usual values.
func (c *comparison) addReaders(d *Difference) {
	add := func(v *version, stacks, twins []*offline.Stack) {
		for _, s := range stacks {
			r := &reader{
				comparison: c, difference: d, version: v, stack: s, twin: twin(s, twins, d.stacks.Env),
				parameters: map[*guard.Variable]string{}, referred: map[*cfntemplate.Resource]bool{},
			}
			r.Evaluator = &cfntemplate.Evaluator{
				Template: s.Whole, Parameters: s.Parameters, Partition: d.stacks.Env.Partition,
				Symbols: c.symbols, Lookup: r.lookup, Resource: r.attribute, Import: r.imported,
			}
			v.readers, c.readers = append(v.readers, r), append(c.readers, r)
			for _, resource := range s.Whole.Resources {
				resource.Properties.Visit(c.noteTestedTags)
			}
		}
	}
	add(d.next, d.stacks.After, d.stacks.Before)
	add(d.old, d.stacks.Before, d.stacks.After)
	add(d.next, d.stacks.Others, nil)
	add(d.old, d.stacks.Others, nil)
}

func (c *comparison) noteTestedTags(n *cfntemplate.Node) {
	for _, text := range append(slices.Clip(n.Keys), n.Text) {
		if strings.Contains(text, "ag/") {
			for _, match := range testedTag.FindAllStringSubmatch(text, -1) {
				c.tags[strings.ToLower(match[1])] = true
			}
		}
	}
}

func (r *reader) isOld() bool { return r.version == r.difference.old }

// label is the same for a resource and its renamed twin.
func (r *reader) label(logicalID string) string {
	label := Label(r.stack, r.difference.stacks.Env, logicalID)
	if to := r.difference.Renamed[label]; to != "" && r.isOld() {
		return to
	}
	return label
}

func keyOf(target string, kind Kind, value string) key {
	switch kind {
	case Policy, Boundary:
		value = policyKey(value)
	case Member:
		value = fold(value)
	}
	return key{fold(target), kind, value}
}

func (r *reader) add(target string, kind Kind, value string, when *guard.Guard) {
	r.version.add(keyOf(target, kind, value), Fact{target, kind, value, when}, r.resource)
}

// addOpaque records something that is compared by its identity, and reported by its name.
func (r *reader) addOpaque(name, identity string, when *guard.Guard) {
	r.version.add(key{name, opaque, identity}, Fact{Kind: opaque, Value: name, When: when}, r.resource)
}

// evaluate visits a node's spelled value in each case. One that cannot be evaluated is compared as it is written.
func (r *reader) evaluate(name string, n *cfntemplate.Node, when *guard.Guard, visit func(value any, when *guard.Guard)) {
	branches, ok := r.Values(n, when)
	if !ok {
		r.addOpaque(name+" of "+r.resource+", which cannot be evaluated", r.Fingerprint(n), when)
		return
	}
	n.Visit(func(part *cfntemplate.Node) {
		if part.Get("Fn::Transform") != nil {
			r.difference.NotAnalysed = append(r.difference.NotAnalysed, "what the Fn::Transform in "+name+" of "+r.resource+" gives")
		}
	})
	for _, branch := range branches {
		if branch.Value != nil {
			visit(spelled(branch.Value), branch.When)
		}
	}
}

// items visits each item of a property, which may also be just one.
func (r *reader) items(name string, n *cfntemplate.Node, when *guard.Guard, visit func(item any, when *guard.Guard)) {
	r.Items(n, when, func(n *cfntemplate.Node, when *guard.Guard) {
		r.evaluate(name, n, when, func(value any, when *guard.Guard) {
			list, isList := value.([]any)
			if !isList {
				list = []any{value}
			}
			for _, item := range list {
				visit(item, when)
			}
		})
	})
}

// text is a name or an ARN, with the cases in which a property has it.
type text struct {
	text string
	when *guard.Guard
}

// texts reads names or policies. It branches on each value that a parameter allows, so that a report can name them.
func (r *reader) texts(name string, n *cfntemplate.Node, when *guard.Guard) (texts []text) {
	defer r.Symbols.Exactly()()
	r.Items(n, when, func(n *cfntemplate.Node, when *guard.Guard) {
		// What is known of a list shows even if it is joined with something that is not, and split again.
		if split := n.Get("Fn::Split"); split != nil && len(split.Items) == 2 && split.Items[0].Text == "," {
			n = split.Items[1]
		}
		r.items(name, n, when, func(item any, when *guard.Guard) {
			for _, joined := range native.Policies(item) {
				for _, one := range splitList(joined) {
					texts = append(texts, text{one, when})
				}
			}
		})
	})
	return texts
}

// targets reads the names or ARNs of one kind of target.
func (r *reader) targets(kind attach.Kind, name string, n *cfntemplate.Node, when *guard.Guard) []text {
	targets := r.texts(name, n, when)
	for i, t := range targets {
		targets[i].text = r.difference.setName(string(kind) + "/" + lastPart(t.text))
	}
	return targets
}

// addEach gives every target every value.
func (r *reader) addEach(targets []text, kind Kind, values []text) {
	for _, target := range targets {
		for _, value := range values {
			r.add(target.text, kind, value.text, target.when.And(value.when))
		}
	}
}
