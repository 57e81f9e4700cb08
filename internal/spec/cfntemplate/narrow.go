package cfntemplate

import (
	"maps"
	"slices"
	"strings"
)

// Narrow returns a copy of an expanded template with only the resources that keep accepts, and
// only the properties that it returns. Nothing else is evaluated afterwards, so nothing else can
// be refused. The kept resources still wait for each other as they did by way of the rest.
func (t *Template) Narrow(parameters map[string]string, keep func(*Resource) (properties *Node, kept bool)) *Template {
	narrow := *t
	narrow.Resources, narrow.byID, narrow.narrowed = nil, map[string]*Resource{}, true
	for _, r := range t.Resources {
		copied := *r
		if properties, kept := keep(r); kept {
			copied.Properties, narrow.Resources = properties, append(narrow.Resources, &copied)
		} else {
			copied.omitted, narrow.Omitted = true, append(narrow.Omitted, &copied)
		}
		narrow.byID[r.LogicalID] = &copied
	}
	whole := &Evaluator{Template: t, Parameters: parameters}
	o := ordering{whole, &narrow, map[string][]string{}, whole.waitsFor}
	for _, r := range narrow.Resources {
		r.after = o.nearestKept(o.waitsFor(t.byID[r.LogicalID]))
	}
	return &narrow
}

// Kept returns a narrowed template's resource, or nil if it was left out.
func (t *Template) Kept(logicalID string) *Resource {
	if r := t.byID[logicalID]; r != nil && !r.omitted {
		return r
	}
	return nil
}

// Without returns a copy of a narrowed template that omits more resources. The rest keep their order.
func (t *Template) Without(omit func(*Resource) bool) *Template {
	fewer := *t
	fewer.Resources, fewer.Omitted, fewer.byID = nil, slices.Clone(t.Omitted), maps.Clone(t.byID)
	for _, r := range t.Resources {
		copied := *r
		if copied.omitted = omit(r); copied.omitted {
			fewer.Omitted = append(fewer.Omitted, &copied)
		} else {
			fewer.Resources = append(fewer.Resources, &copied)
		}
		fewer.byID[r.LogicalID] = &copied
	}
	o := ordering{&Evaluator{Template: t}, &fewer, map[string][]string{}, func(r *Resource) []string { return r.after }}
	for _, r := range fewer.Resources {
		r.after = o.nearestKept(r.after)
	}
	return &fewer
}

// ordering finds which kept resources wait for which, by way of the omitted ones.
type ordering struct {
	whole  *Evaluator
	narrow *Template
	// behind holds, for an omitted resource, the nearest kept ones that it waits for.
	behind   map[string][]string
	waitsFor func(*Resource) []string
}

func (o ordering) nearestKept(ids []string) []string {
	found := map[string]bool{}
	for _, id := range ids {
		switch r := o.narrow.byID[id]; {
		case r == nil:
		case !r.omitted:
			found[id] = true
		default:
			if _, seen := o.behind[id]; !seen {
				o.behind[id] = nil // A cycle ends here.
				o.behind[id] = o.nearestKept(o.waitsFor(o.whole.Template.byID[id]))
			}
			if o.whole.spend(valueCost*len(o.behind[id])/8, r.Node) != nil {
				return nil
			}
			for _, kept := range o.behind[id] {
				found[kept] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// waitsFor lists what must be complete before r is, going by its references as written.
func (e *Evaluator) waitsFor(r *Resource) (ids []string) {
	if e.LeftOut(r) {
		return nil
	}
	if r.nested != nil {
		for _, inner := range r.nested.resources {
			ids = append(ids, inner.LogicalID)
		}
	}
	// A nested stack's resources begin only when the stack itself can.
	for ; r != nil; r = r.scope.stack {
		ids = append(ids, r.DependsOn...)
		for _, key := range r.Properties.Names() {
			// SAM makes resources of a function's events, which wait for the function and not the reverse.
			if key != "Events" || !strings.HasPrefix(r.Type, "AWS::Serverless::") {
				e.References(r.Properties.Get(key), func(ref Reference) { ids = append(ids, ref.LogicalID) })
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Reference is a Ref or an Fn::GetAtt of something that is no parameter. Attribute is empty for a Ref.
type Reference struct {
	LogicalID, Attribute string
	File                 string
	Line                 int
}

// References reports the references that are written in a node, without evaluating it.
// It passes over a branch of Fn::If that is known not to be taken.
func (e *Evaluator) References(n *Node, found func(Reference)) {
	if n == nil || e.spend(1, n) != nil {
		return
	}
	s := e.scope(n)
	report := func(text string) {
		id, attribute, _ := strings.Cut(text, ".")
		if id != "" && !strings.Contains(id, "::") && s.root.Get("Parameters").Get(id) == nil {
			found(Reference{s.prefix + id, attribute, s.file, n.Line})
		}
	}
	switch name, argument, _ := n.Function(); {
	case name == "Ref" || name == "Fn::GetAtt":
		report(strings.Join(argument.Texts(), "."))
	case name == "Fn::Sub":
		format, variables := subArguments(argument)
		for _, match := range subVariable.FindAllStringSubmatch(format.Text, -1) {
			if name := strings.TrimSpace(match[1]); !strings.HasPrefix(name, "!") && variables.Get(name) == nil {
				report(name)
			}
		}
	case name == "Fn::If" && len(argument.Items) == 3:
		holds, _ := e.condition(argument.Items[0].Text, argument.Items[0]) // In doubt, both branches count.
		if taken, known := map[any]int{"true": 1, "false": 2}[holds]; known {
			e.References(argument.Items[taken], found)
			return
		}
	}
	for _, item := range n.Items {
		e.References(item, found)
	}
	for _, key := range n.Keys {
		e.References(n.Fields[key], found)
	}
}

// AllReferences reports the references of every resource and output that may exist, omitted or not.
func (e *Evaluator) AllReferences(found func(Reference)) {
	for _, r := range slices.Concat(e.Template.Resources, e.Template.Omitted) {
		if !r.Generated && !e.LeftOut(r) {
			e.References(r.Node, found)
		}
	}
	for _, o := range e.Template.outputs {
		if holds, known, _ := e.Condition(o.condition); holds || !known {
			e.References(o.node, found)
		}
	}
}

// Source is equal for two narrowed templates only if their kept resources are written alike, with all
// that they can read: parameters, conditions, mappings, outputs, and the omitted resources that they name.
func (t *Template) Source() string {
	var text strings.Builder
	e, seen := &Evaluator{Template: t, IgnoreDefaults: true}, map[any]bool{}
	var write func(n *Node)
	write = func(n *Node) {
		text.WriteString(n.Source() + "\n")
		e.References(n, func(ref Reference) {
			if r := t.byID[ref.LogicalID]; r != nil && r.omitted && !seen[r] {
				seen[r] = true
				if text.WriteString(r.Type); r.nested == nil {
					text.WriteString(r.Properties.Source())
				} else {
					write(r.nested.root.Get("Outputs").Get(strings.TrimPrefix(ref.Attribute, "Outputs.")))
					delete(seen, r) // Another of its outputs may be read.
				}
			}
		})
	}
	writeScope := func(s *scope) {
		for ; !seen[s]; s = s.stack.scope {
			seen[s] = true
			for _, section := range []string{"Parameters", "Conditions", "Mappings"} {
				text.WriteString(s.root.Get(section).Source())
			}
			if s.stack == nil {
				break
			}
			text.WriteString(s.stack.Node.Get("Condition").String())
			write(s.stack.Properties.Get("Parameters"))
		}
	}
	for _, r := range t.Resources {
		writeScope(r.scope)
		text.WriteString(strings.Join([]string{r.LogicalID, r.Type, r.Node.Get("Condition").String(), strings.Join(r.after, " ")}, "\n"))
		for _, n := range []*Node{r.Properties, r.Node.Get("DeletionPolicy"), r.Node.Get("UpdateReplacePolicy")} {
			write(n)
		}
		if r.Generated { // Its conditions are made from these.
			text.WriteString(r.Node.Get("Properties").Only("Role", "Tracing").Source() + r.Section("Globals").Get("Function").Get("Tracing").Source())
		}
	}
	for _, o := range t.outputs {
		if o.node.Get("Export") != nil {
			writeScope(e.scope(o.node))
			text.WriteString(o.node.Source())
		}
	}
	return text.String()
}
