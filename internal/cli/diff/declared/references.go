package declared

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// maxValues is the most AllowedValues that are followed one by one. A parameter with more stays a symbol.
const maxValues = 32

// maxDepth ends references that go in a circle.
const maxDepth = 20

func unknown(name string) cfntemplate.Unknown {
	return cfntemplate.Unknown{Expression: "${" + name + "}"}
}

// variable is the one that the placeholder ${name} stands for.
func (r *reader) variable(name, label, usual string) *guard.Variable {
	v, isNew := r.Symbols.Variable(unknown(name).Expression)
	if isNew {
		v.Label, v.Usual = label, usual
	}
	return v
}

// lookup gives a parameter or a pseudo parameter that the user has not fixed as a symbol.
func (r *reader) lookup(name string, declared *cfntemplate.Node) (any, error) {
	switch given, isGiven := r.stack.Parameters[name]; {
	case declared == nil:
		return r.pseudoParameter(name), nil
	case r.stack.Set != nil:
		return r.stackSet().parameter(name, declared)
	case isGiven && declared.Get("NoEcho").String() == "true" && !r.Symbols.Exact:
		// A report is posted where secrets must not be, so it says only whether the value differs.
		if r.isOld() && r.twin != nil && r.twin.Parameters[name] != given {
			return unknown("the old " + name), nil
		}
		return unknown("the given " + name), nil
	case isGiven:
		return given, nil
	}
	v, other := r.parameter(name, declared), r.declaredInTwin(name)
	r.Symbols.Lookups = append(r.Symbols.Lookups, v)
	if defaultsDiffer(declared, other) && r.Symbols.Take(v.Is(guard.NotGiven)) {
		if value, has := defaultOf(declared); has && (r.Symbols.Exact || declared.Get("NoEcho").String() != "true") {
			return value, nil
		} else if has {
			return unknown(map[bool]string{true: "the old default of ", false: "the new default of "}[r.isOld()] + name), nil
		}
	}
	if r.Symbols.Exact && len(v.Values) <= maxValues {
		for _, value := range v.Values {
			if value != guard.NotGiven && r.Symbols.Take(v.Is(value)) {
				return value, nil
			}
		}
	}
	return unknown(r.parameterID(name)), nil
}

// parameterID tells apart the parameters of a CDK application's stacks, which may have one name in several accounts.
func (r *reader) parameterID(name string) string {
	id := Label(r.stack, r.difference.stacks.Env, name)
	if place := cmp.Or(r.stack.Account, r.stack.Group); place != "" {
		id += " in " + place
	}
	return id
}

// declaredInTwin is nil unless the stack's other version leaves the parameter open too.
func (r *reader) declaredInTwin(name string) *cfntemplate.Node {
	if r.twin == nil {
		return nil
	} else if _, given := r.twin.Parameters[name]; given {
		return nil
	}
	return r.twin.Whole.Root.Get("Parameters").Get(name)
}

func defaultOf(parameter *cfntemplate.Node) (value string, has bool) {
	return strings.Join(parameter.Get("Default").Texts(), ","), parameter.Get("Default") != nil && !cfntemplate.IsStored(parameter)
}

func defaultsDiffer(a, b *cfntemplate.Node) bool {
	one, has := defaultOf(a)
	other, hasToo := defaultOf(b)
	return b != nil && (has != hasToo || has && one != other)
}

// allowedValues is nil if a parameter can take any value. Those of a list or a stored parameter are not its values.
func allowedValues(parameter *cfntemplate.Node) []string {
	if cfntemplate.IsStored(parameter) || strings.Contains(parameter.Get("Type").String(), "List") {
		return nil
	}
	return parameter.Get("AllowedValues").Texts()
}

// parameter is one variable for both versions, since an update keeps a parameter's value. It can take whatever either allows.
func (r *reader) parameter(name string, declared *cfntemplate.Node) *guard.Variable {
	label := Label(r.stack, r.difference.stacks.Env, name)
	v, isNew := r.Symbols.Variable(unknown(r.parameterID(name)).Expression)
	if other := r.declaredInTwin(name); isNew {
		v.Label, v.Values = label, allowedValues(declared)
		if other != nil && allowedValues(other) == nil {
			v.Values = nil
		} else if v.Values != nil {
			v.Values = append(v.Values, slices.DeleteFunc(allowedValues(other), func(value string) bool { return slices.Contains(v.Values, value) })...)
		}
		value, hasDefault := defaultOf(declared)
		switch {
		case defaultsDiffer(declared, other):
			if v.Usual = guard.NotGiven; v.Values != nil {
				v.Values = append(v.Values, guard.NotGiven)
			}
		case hasDefault && (v.Values == nil || slices.Contains(v.Values, value)):
			v.Usual = value
		case v.Values != nil:
			v.Usual = v.Values[0]
		}
	}
	if r.parameters[v] == "" {
		r.parameters[v] = name
		r.readConstraints(name, declared)
	}
	return v
}

// readConstraints records what limits a parameter, since a wider limit lets through values that OLD refused.
func (r *reader) readConstraints(name string, declared *cfntemplate.Node) {
	const what = "the parameter "
	label := what + Label(r.stack, r.difference.stacks.Env, name)
	r.addInput(label, "", "", guard.Always)
	for _, constraint := range []string{"Type", "AllowedPattern", "MinLength", "MaxLength", "MinValue", "MaxValue"} {
		r.addInput(label, constraint, declared.Get(constraint).String(), guard.Always)
	}
	r.addInput(label, "AllowedValues", fmt.Sprintf("%q", offline.SortedSet(declared.Get("AllowedValues").Texts())), guard.Always)
	if cfntemplate.IsStored(declared) {
		r.addInput(label, "Default", declared.Get("Default").String(), guard.Always)
	}
	if rules := r.Template.Root.Get("Rules"); rules != nil {
		for _, rule := range rules.Fields {
			if strings.Contains(rule.Source(), strconv.Quote(name)) {
				r.addInput(label, "Rules", rule.Source(), guard.Always)
			}
		}
	}
}

// addInput with no property only says that this version refers to the subject.
func (r *reader) addInput(subject, property, value string, when *guard.Guard) {
	r.version.add(key{subject, input, property + value}, Fact{Kind: input, Value: property + " of " + subject, When: when}, "")
}

// The pseudo parameters that the simulator can vary.
const (
	regionName    = "AWS::Region"
	partitionName = "AWS::Partition"
	accountName   = "AWS::AccountId"
)

func (r *reader) pseudoParameter(name string) any {
	env := r.difference.stacks.Env
	fixed := offline.Environment{Account: r.stack.Account, Region: r.stack.Region}.Or(r.fixed)
	if r.stack.Set != nil {
		fixed = offline.Environment{}
	}
	var value, label, usual string
	switch name {
	case regionName:
		value, label, usual = fixed.Region, "region", env.Region
	case accountName:
		value, label, usual = fixed.Account, "account", env.Account
	case partitionName:
		// In an ARN it is spelled out, so that writing it as a symbol is no change.
		if label, usual = "partition", env.Partition; fixed.Region != "" || !r.Symbols.Exact {
			value = env.Partition
		}
	case "AWS::StackName":
		if label, usual = "stack's name", r.stack.Name; !r.stack.Unnamed {
			value = r.stack.Name
		}
	default:
		return nil
	}
	if value != "" {
		return value
	}
	id := r.pseudoID(name)
	if r.stack.Set != nil {
		label = "target's " + label
	}
	r.Symbols.Lookups = append(r.Symbols.Lookups, r.variable(id, "the "+label, usual))
	return unknown(id)
}

// pseudoID tells the region and the account of a stack set's instance from those of the stack that has the set.
func (r *reader) pseudoID(name string) string {
	if r.stack.Set != nil {
		return name + " of " + r.stack.Group
	}
	return name
}

// follow evaluates what a reference leads to.
func (r *reader) follow(n *cfntemplate.Node) (any, error) {
	if r.depth == maxDepth {
		return nil, errors.New("references go in a circle")
	}
	r.depth++
	defer func() { r.depth-- }()
	return r.Value(n)
}

// attribute gives a Ref or an Fn::GetAtt. A target or a policy is given by its name, so that all ways to name it agree.
func (r *reader) attribute(logicalID, attribute string) (any, error) {
	resource := r.Template.Resource(logicalID)
	symbol := unknown(strings.TrimSuffix(r.label(logicalID)+"."+attribute, "."))
	if resource == nil {
		return symbol, nil
	}
	switch t := native.Of(resource.Type); {
	case t.IsPrincipal() && attribute == "", t.Kind == attach.PermissionSet && (attribute == "" || attribute == props.PermissionSetArn):
		return r.nameOf(resource)
	case t.IsPrincipal() && attribute == "Arn", t.Kind == native.PolicyKind && (attribute == "" || attribute == "PolicyArn"):
		name, err := r.nameOf(resource)
		path, pathErr := r.follow(resource.Properties.Get("Path"))
		if path == nil {
			path = "/"
		}
		return cfntemplate.Concatenate("arn:"+r.Partition+":iam::", r.pseudoParameter(accountName), ":"+string(t.Kind), path, name), cmp.Or(err, pathErr)
	case props.IsOurs(resource.Type) && !strings.HasSuffix(attribute, "s"):
		// Our resources hand on the one target that they were given.
		given := resource.Properties.Get(attribute)
		if attribute == props.PermissionSetArn {
			given = cmp.Or(given, resource.Properties.Get(props.PermissionSetName))
		}
		if given != nil {
			return r.follow(given)
		}
	}
	if !r.referred[resource] {
		r.referred[resource], r.unread = true, append(r.unread, resource)
	}
	return symbol, nil
}

// nameOf is the name of the target or the policy that a native resource makes.
func (r *reader) nameOf(resource *cfntemplate.Resource) (any, error) {
	name, err := r.follow(resource.Properties.Get(native.Of(resource.Type).Name))
	if name == nil || name == "" {
		return cfntemplate.Unknown{Expression: "{" + r.label(resource.LogicalID) + "}"}, err
	}
	return name, err
}

// readInputs records what decides the values of the resources that facts refer to. It reports whether there were any.
func (r *reader) readInputs() bool {
	unread := r.unread
	r.unread = nil
	for _, resource := range unread {
		r.resource = r.label(resource.LogicalID)
		r.addInput(r.resource, "", "", guard.Always)
		r.addInput(r.resource, "Type", resource.Type, guard.Always)
		identity := resource.Identity()
		if identity == nil {
			continue
		}
		for _, name := range identity.Keys {
			branches, ok := r.Values(identity.Get(name), guard.Always)
			if !ok {
				branches = []cfntemplate.Branch{{Value: r.Fingerprint(identity.Get(name)), When: guard.Always}}
			}
			for _, branch := range branches {
				r.addInput(r.resource, name, asText(spelled(branch.Value)), branch.When)
			}
		}
	}
	return len(unread) > 0
}

// imported follows an export of another stack that is being compared, or is nil.
func (r *reader) imported(name string) (any, error) {
	for _, other := range r.version.readers {
		if other.stack.Region != r.stack.Region && cmp.Or(other.stack.Region, r.stack.Region) != r.difference.stacks.Env.Region {
			continue
		}
		for _, export := range other.exportsByName()[name] {
			if r.Symbols.Take(other.Guard(export.Condition)) {
				return other.follow(export.Value)
			}
		}
	}
	return nil, nil
}

// exportsByName holds the exports whose names are the same in every deploy.
func (r *reader) exportsByName() map[string][]cfntemplate.Export {
	if r.exports == nil {
		r.exports = map[string][]cfntemplate.Export{}
		fixed := cfntemplate.Evaluator{Template: r.Template, Parameters: r.Parameters, IgnoreDefaults: true, StackName: r.stack.Name}
		for _, export := range r.Template.Exports() {
			name, _ := fixed.Value(export.Name) // An import of any other stays a symbol.
			r.exports[offline.Text(name)] = append(r.exports[offline.Text(name)], export)
		}
	}
	return r.exports
}
