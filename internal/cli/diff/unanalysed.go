package diff

import (
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// otherAccess lists the properties that bear on access and that the simulation does not read. Nil stands for all of them.
var otherAccess = map[string][]string{
	"AWS::IAM::Role":                {"AssumeRolePolicyDocument", "Policies"},
	"AWS::IAM::User":                {"Groups", "Policies"},
	"AWS::IAM::Group":               {"Policies"},
	native.ManagedPolicy:            {"PolicyDocument"},
	native.PermissionSet:            {"InlinePolicy"},
	"AWS::IAM::Policy":              nil,
	"AWS::IAM::RolePolicy":          nil,
	"AWS::IAM::UserPolicy":          nil,
	"AWS::IAM::GroupPolicy":         nil,
	"AWS::IAM::UserToGroupAddition": nil,
	"AWS::Serverless::Connector":    nil,
	"AWS::Serverless::Function":     {"AssumeRolePolicyDocument", "Policies"},
	"AWS::Serverless::StateMachine": {"Policies"},
	native.StackSet:                 {"StackInstancesGroup"},
}

// otherAccessOf is equal for two resources whose unread properties are written alike. It is empty if there are none.
func otherAccessOf(r *cfntemplate.Resource) string {
	if r.Generated {
		return ""
	}
	properties, source := r.Node.Get("Properties"), r.Node.Get("Connectors").Source()
	names, listed := otherAccess[r.Type]
	if listed && names == nil || strings.HasSuffix(r.Type, offline.ForeignSuffix) {
		return source + properties.Source()
	}
	for _, name := range names {
		value := properties.Get(name)
		if name != "Policies" || !strings.HasPrefix(r.Type, "AWS::Serverless::") {
			source += value.Source()
		} else if value != nil {
			for _, entry := range append(slices.Clip(value.Items), value) {
				if entry.Kind == cfntemplate.Map && !cfntemplate.IsManagedPolicy(entry) {
					source += entry.Source()
				}
			}
		}
	}
	return source
}

// notAnalysed lists what cannot be read in either version, and the resources whose other access changes.
func (c *comparison) notAnalysed() (parts []string) {
	sources := [2]map[string]string{{}, {}}
	for side, stacks := range [][]*offline.Stack{c.before, c.after} {
		for _, s := range stacks {
			prefix := ""
			if s.FromCDK {
				prefix = " in stack " + s.Name
			}
			for _, gap := range s.Template.Gaps {
				gap.What += prefix
				parts = append(parts, gap.String())
			}
			e := &cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters}
			for _, r := range slices.Concat(s.Template.Resources, s.Template.Omitted) {
				id := s.NameIn(c.home) + "." + r.LogicalID
				if to := c.renamed[id]; to != "" && side == 0 {
					id = to
				}
				if !s.FromCDK {
					id = strings.TrimPrefix(id, s.Name+".")
				}
				if source := otherAccessOf(r); source != "" && !e.LeftOut(r) {
					sources[side][id] = source
				}
			}
		}
	}
	both := maps.Clone(sources[0])
	maps.Copy(both, sources[1])
	maps.DeleteFunc(both, func(id, _ string) bool { return sources[0][id] == sources[1][id] })
	if len(both) > 0 {
		parts = append(parts, "the change to policy documents or memberships in "+strings.Join(slices.Sorted(maps.Keys(both)), ", "))
	}
	return parts
}

// findRenames pairs each resource that only OLD has with one that only NEW has, if they are written alike.
func (c *comparison) findRenames(old, next *offline.Stack) {
	alike := func(r *cfntemplate.Resource) string { return r.Type + r.Node.Get("Properties").Source() }
	added := map[string][]string{}
	for _, r := range slices.Concat(next.Template.Resources, next.Template.Omitted) {
		if old.Template.Resource(r.LogicalID) == nil {
			added[alike(r)] = append(added[alike(r)], r.LogicalID)
		}
	}
	name := next.NameIn(c.home)
	for _, r := range slices.Concat(old.Template.Resources, old.Template.Omitted) {
		if next.Template.Resource(r.LogicalID) != nil {
			continue
		}
		if twins := added[alike(r)]; len(twins) > 0 {
			c.renamed[name+"."+r.LogicalID], added[alike(r)] = name+"."+twins[0], twins[1:]
		}
	}
}
