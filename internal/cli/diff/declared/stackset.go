package declared

import (
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
)

// stackSet is how a stack set deploys its stack. The target and its region are variables like
// any other, so one reading covers every instance, and a change says to which it applies.
type stackSet struct {
	// own reads the set's template, and parent the stack that has the set.
	own, parent *reader
	// when holds in each instance.
	when *guard.Guard
	// values holds what is written for each parameter, the overrides first.
	values map[string][]setValue
}

type setValue struct {
	node *cfntemplate.Node
	when *guard.Guard
}

// whenDeployed is the cases in which the stack exists.
func (r *reader) whenDeployed() *guard.Guard {
	if r.stack.Set == nil {
		return guard.Always
	}
	return r.stackSet().when
}

func (r *reader) stackSet() *stackSet {
	if r.set != nil {
		return r.set
	}
	resource := r.stack.Set
	parent := r.readers[slices.IndexFunc(r.readers, func(other *reader) bool { return other.Template == r.stack.SetIn && other.isOld() == r.isOld() })]
	r.set = &stackSet{own: r, parent: parent, when: parent.Guard(resource.Condition), values: map[string][]setValue{}}
	parent.resource = parent.label(resource.LogicalID)
	// Without groups, instances are added by other means, and may be anywhere.
	if groups := resource.Properties.Get("StackInstancesGroup"); groups != nil {
		instances := guard.Never
		parent.Items(groups, r.set.when, func(group *cfntemplate.Node, when *guard.Guard) {
			when = r.set.instances(group, when)
			r.set.readValues("ParameterOverrides", group.Get("ParameterOverrides"), when)
			instances = instances.Or(when)
		})
		r.set.when = instances
	}
	r.set.readValues("Parameters", resource.Properties.Get("Parameters"), r.set.when)
	r.set.readBody(resource.Properties.Get("TemplateBody"))
	return r.set
}

// instances holds where a group has an instance.
func (s *stackSet) instances(group *cfntemplate.Node, when *guard.Guard) *guard.Guard {
	if group.Get("DeploymentTargets") == nil {
		s.parent.addOpaque("StackInstancesGroup of "+s.parent.resource, s.parent.Fingerprint(group), when)
		return when
	}
	targets, regions := guard.Never, guard.Never
	s.parent.evaluate("DeploymentTargets", group.Get("DeploymentTargets"), when, func(value any, when *guard.Guard) {
		for _, target := range targetsIn(value) {
			targets = targets.Or(when.And(s.own.variable(s.own.pseudoID("target"), "the target", target).Is(target)))
		}
	})
	for _, region := range s.parent.texts("Regions", group.Get("Regions"), when) {
		// A list that is not known may hold any region, so it must not decide the template's own conditions.
		id, label := regionName, "the target's region"
		if !IsKnown(region.text) {
			id, label = "Regions", "the list of regions"
		}
		regions = regions.Or(region.when.And(s.own.variable(s.own.pseudoID(id), label, region.text).Is(region.text)))
	}
	return targets.And(regions)
}

// targetsIn lists the units or the accounts of DeploymentTargets, each with whatever filters it.
func targetsIn(value any) (targets []string) {
	rest, _ := value.(map[string]any)
	for _, name := range []string{"OrganizationalUnitIds", "Accounts"} {
		if ids := cfntemplate.Strings(rest[name]); len(ids) > 0 {
			rest = maps.Clone(rest)
			delete(rest, name)
			for _, id := range ids {
				if len(rest) > 0 {
					id += " with " + asText(asSets(rest))
				}
				targets = append(targets, id)
			}
			return targets
		}
	}
	return []string{asText(value)}
}

func (s *stackSet) readValues(name string, list *cfntemplate.Node, when *guard.Guard) {
	s.parent.Items(list, when, func(item *cfntemplate.Node, when *guard.Guard) {
		if key := item.Get("ParameterKey").String(); key != "" {
			s.values[key] = append(s.values[key], setValue{item.Get("ParameterValue"), when})
		} else {
			s.parent.addOpaque(name+" of "+s.parent.resource, s.parent.Fingerprint(item), when)
		}
	})
}

// readBody covers a body that is built from parameters, since it was parsed with their defaults.
func (s *stackSet) readBody(body *cfntemplate.Node) {
	if body == nil || body.Kind == cfntemplate.Scalar {
		return
	}
	from := len(s.own.Symbols.Lookups)
	branches, _ := s.parent.Values(body, s.parent.Guard(s.own.stack.Set.Condition)) // One that fails was not followed.
	if len(branches) > 1 || len(s.own.Symbols.Lookups) > from {
		s.parent.addOpaque("TemplateBody of "+s.parent.resource+", for other values than the defaults (give -p)", s.parent.Fingerprint(body), s.when)
	}
}

// parameter is the instance's override, or else the set's value, or else the default.
func (s *stackSet) parameter(name string, declared *cfntemplate.Node) (value any, err error) {
	value, hasDefault := strings.Join(declared.Get("Default").Texts(), ","), declared.Get("Default") != nil
	i := slices.IndexFunc(s.values[name], func(v setValue) bool { return s.own.Symbols.Take(v.when) })
	if i >= 0 {
		value, err = s.parent.follow(s.values[name][i].node)
	} else if !hasDefault {
		return unknown(s.own.pseudoID(name)), nil
	}
	if cfntemplate.IsStored(declared) {
		return cfntemplate.Unknown{Expression: "{{resolve:ssm:" + asText(spelled(value)) + "}}"}, err
	}
	return value, err
}
