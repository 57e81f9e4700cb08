package declared

import (
	"cmp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// read adds the facts of every resource.
func (r *reader) read() {
	deployed := r.whenDeployed()
	for _, resource := range r.Template.Resources {
		simulated := r.stack.Template.Kept(resource.LogicalID)
		if simulated == nil && !mayBearOnAccess(resource) {
			continue
		}
		when := deployed.And(r.Guard(resource.Condition))
		r.resource = r.label(resource.LogicalID)
		r.version.resources[r.resource] = when
		r.version.retained[r.resource] = strings.HasPrefix(resource.Node.Get("DeletionPolicy").String(), "Retain")
		if _, _, computed := resource.Properties.Function(); computed {
			r.addOpaque("the Properties of "+r.resource+", which come from a function", r.Fingerprint(resource.Properties), when)
			continue
		}
		switch {
		case resource.Type == props.AssignmentType:
			r.readRule(resource, when)
		case offline.IsOurs(resource):
			r.readOurs(resource, when)
		case native.Listed(resource.Type):
			r.readNative(resource, when)
		default:
			r.readOther(resource, when)
		}
		if simulated != nil {
			r.readProperties(simulated, when)
			r.readTag(simulated, when)
		}
	}
	r.readGlobals(deployed)
	for _, loop := range r.Template.DefaultLoops {
		if loopMayBearOnAccess(loop) {
			r.addOpaque("an Fn::ForEach, for other items than its list's default (give -p)", r.Fingerprint(loop), deployed)
		}
	}
}

// inert are the properties of our resources whose values do not decide who holds what.
var inert = []string{"ServiceToken", "ServiceTimeout", "Trigger", props.SettleSeconds, props.InstanceArn, props.AutoRepair}

// readProperties records whatever makes CloudFormation create, update or delete a simulated resource.
func (r *reader) readProperties(resource *cfntemplate.Resource, when *guard.Guard) {
	id := Label(r.stack, r.difference.stacks.Env, resource.LogicalID) // A new logical id is a new resource.
	add := func(value string, when *guard.Guard) {
		r.version.add(key{id, property, value}, Fact{id, property, value, when}, id)
	}
	add(resource.Type, when)
	for _, name := range resource.Properties.Names() {
		if n := resource.Properties.Get(name); slices.Contains(inert, name) {
			add(name+n.Source(), when)
		} else {
			r.items(name, n, when, func(item any, when *guard.Guard) { add(name+" "+asText(item), when) })
		}
	}
}

func (r *reader) readOurs(resource *cfntemplate.Resource, when *guard.Guard) {
	schema, _ := props.TypeNamed(resource.Type)
	var targets, policies []text
	for _, name := range schema.Targets {
		if kind := kindNamedBy(name); kind != "" {
			targets = append(targets, r.targets(kind, name, resource.Properties.Get(name), when)...)
		}
	}
	for _, name := range schema.Policies {
		policies = append(policies, r.texts(name, resource.Properties.Get(name), when)...)
	}
	switch schema.Purpose {
	case attach.ForceDetach:
		r.readForceDetach(resource, targets, when)
		return
	case attach.Boundary:
		r.addEach(targets, Boundary, policies)
	default:
		r.addEach(targets, Policy, policies)
	}
	// The simulator tries an option with one value. That settles it only if no deploy can give another.
	for _, name := range resource.Properties.Names() {
		if !slices.Contains(slices.Concat(inert, schema.Targets, schema.Policies), name) {
			r.items(name, resource.Properties.Get(name), when, func(item any, when *guard.Guard) {
				if value := asText(item); !IsKnown(value) {
					r.addOpaque(name+" of "+r.resource+", whose value is not known", value, when)
				}
			})
		}
	}
}

func kindNamedBy(property string) attach.Kind {
	for _, principal := range offline.PrincipalTypes {
		if property == principal.Name || property == principal.List {
			return principal.Kind
		}
	}
	if property == props.PermissionSetArn || property == props.PermissionSetName {
		return attach.PermissionSet
	}
	return ""
}

func (r *reader) readNative(resource *cfntemplate.Resource, when *guard.Guard) {
	t, get := native.Of(resource.Type), resource.Properties.Get
	self := r.made(resource, when)
	for _, target := range self {
		r.add(target.text, exists, "", target.when)
	}
	var holders []text
	for _, name := range t.HolderProperties() {
		holders = append(holders, r.targets(t.Holders[name], name, get(name), when)...)
	}
	for _, name := range resource.Properties.Names() {
		switch document := t.Documents[name]; {
		case name == t.Name || name == t.Members || t.Holders[name] != "" || slices.Contains(t.Harmless, name):
		case slices.Contains(t.Policies, name):
			r.addEach(self, Policy, r.texts(name, get(name), when))
		case name == native.Boundary && t.Bounded:
			r.addEach(self, Boundary, r.texts(name, get(name), when))
		case document != "" && t.Kind == "":
			r.addEach(holders, Kind(document), r.statements(name, get(name), when))
		case document != "":
			r.addEach(self, Kind(document), r.statements(name, get(name), when))
		case name == t.Groups && t.Members != "":
			r.addEach(r.targets(attach.User, t.Members, get(t.Members), when), Member, r.targets(attach.Group, name, get(name), when))
		case name == t.Groups:
			r.addEach(self, Member, r.targets(attach.Group, name, get(name), when))
		case name == "Tags":
			r.addEach(self, Setting, r.testedTags(get(name), when))
		case name == "Path":
			r.addEach(self, Setting, slices.DeleteFunc(r.settings(name, get(name), when), func(t text) bool { return t.text == "Path: /" }))
		case !slices.Contains(t.Deployed, name):
			r.addEach(self, Setting, r.settings(name, get(name), when))
		}
	}
	r.readInlineNames(resource, self, holders, when)
	switch resource.Type {
	case native.ManagedPolicy:
		r.addEach(holders, Policy, asPolicies(self))
	case native.Assignment:
		r.readAssignment(resource, when)
	}
}

// made names what a resource makes, or else the resource.
func (r *reader) made(resource *cfntemplate.Resource, when *guard.Guard) (names []text) {
	t, unnamed := native.Of(resource.Type), when
	if t.Kind != "" {
		names = r.targets(t.Kind, t.Name, resource.Properties.Get(t.Name), when)
	}
	for _, name := range names {
		unnamed = unnamed.Without(name.when)
	}
	return append(names, text{string(cmp.Or(t.Kind, "resource")) + "/{" + r.resource + "}", unnamed})
}

// asPolicies spells policy/NAME as a reference is.
func asPolicies(made []text) (policies []text) {
	for _, policy := range made {
		policies = append(policies, text{strings.TrimPrefix(policy.text, string(native.PolicyKind)), policy.when})
	}
	return policies
}

func (r *reader) readAssignment(resource *cfntemplate.Resource, when *guard.Guard) {
	read := func(name string) []text { return r.texts(name, resource.Properties.Get(name), when) }
	var assignments []text
	for _, kind := range read("PrincipalType") {
		for _, principal := range read("PrincipalId") {
			for _, account := range read("TargetId") {
				assignments = append(assignments, text{Assigned(kind.text, principal.text, account.text), kind.when.And(principal.when).And(account.when)})
			}
		}
	}
	r.addEach(r.targets(attach.PermissionSet, props.PermissionSetArn, resource.Properties.Get(props.PermissionSetArn), when), Assignment, assignments)
}

// InAccount parts the principal from the account in an Assignment's value.
const InAccount = " in account "

// Assigned is an Assignment's value.
func Assigned(principalType, principal, account string) string {
	if IsKnown(principalType) {
		principalType = strings.ToLower(principalType)
	}
	return principalType + " " + principal + InAccount + account
}

// testedTags are the tags on which some statement's condition depends. Any other grants nothing.
func (r *reader) testedTags(n *cfntemplate.Node, when *guard.Guard) (tags []text) {
	if len(r.tags) == 0 {
		return nil
	}
	r.items("Tags", n, when, func(tag any, when *guard.Guard) {
		if name := offline.Text(offline.Field(tag, "Key")); name == "" || !IsKnown(name) || r.tags[strings.ToLower(name)] {
			tags = append(tags, text{"Tags: " + asText(tag), when})
		}
	})
	return tags
}
