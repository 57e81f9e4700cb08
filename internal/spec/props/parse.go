// Package props reads a custom resource's properties as people write them. It
// calls nothing, so the function and the offline check share it. Names that only
// AWS can resolve are left for package lookup.
package props

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

type unknown string

// Unknown stands for a value that is not known before a deploy: a property, an
// element of a list, or a reference's Name or Path. Its type is private, so no
// event can hold it.
const Unknown unknown = "(unknown)"

// Declaration is what a resource's properties say. No list has repeats.
type Declaration struct {
	Type    string
	Purpose attach.Purpose
	Account attach.Account

	// Targets are the principals, or the permission set if its ARN was given.
	Targets []attach.Target
	// TargetProperty names the one target. It is "" for PolicyType.
	TargetProperty string
	// PermissionSetName is a set that has yet to be looked up, in InstanceARN
	// if that is not "".
	PermissionSetName, InstanceARN string

	// Policies were given in full; PolicyNames have yet to be looked up.
	Policies    []attach.Policy
	PolicyNames []PolicyName

	// Rule is set for AssignmentType, whose Targets are the sets that were given by ARN.
	Rule *RuleNames

	attach.Options

	// Incomplete says that an Unknown value was passed over.
	Incomplete bool
}

// PolicyName is a policy that was named without its ARN.
type PolicyName struct {
	Property string
	// Path has both its slashes, or is "" if none was written.
	Path, Name string
}

// OnPermissionSet reports whether the targets are permission sets.
func (d Declaration) OnPermissionSet() bool {
	return d.Rule != nil || d.TargetProperty == PermissionSetArn || d.TargetProperty == PermissionSetName
}

// mostFaults keeps a failure's reason short enough to be shown whole.
const mostFaults = 5

type parser struct {
	Declaration
	schema     Type
	properties map[string]any
	faults     []*Error
	// seen holds the keys of the targets and policies so far.
	seen map[string]bool
}

// Parse checks a resource's properties and brings them into one spelling. An
// empty field of account matches any. The error joins up to five *Error values,
// one for each property at fault; Errors takes it apart.
func Parse(resourceType string, properties map[string]any, account attach.Account) (Declaration, error) {
	schema, ok := TypeNamed(resourceType)
	if !ok {
		return Declaration{}, refuse("Type", offer(resourceType, typeNames()), "%s is not a policylatch resource type", Quote(resourceType))
	}
	p := &parser{
		Declaration: Declaration{Type: resourceType, Purpose: schema.Purpose, Account: account},
		schema:      schema, properties: map[string]any{}, seen: map[string]bool{},
	}
	p.admit(properties)
	p.readOptions()
	if schema.Purpose == attach.Assignments {
		p.readRule()
	} else {
		p.readTargets()
		p.readPolicies()
		p.readPermissionSetOptions()
	}
	p.readExcept()
	p.checkSize()
	if len(p.faults) == 0 {
		return p.Declaration, nil
	}
	faults := make([]error, len(p.faults))
	for i, fault := range p.faults {
		faults[i] = fault
	}
	return Declaration{}, errors.Join(faults...)
}

// admit keeps the properties that the type has, and refuses the others.
func (p *parser) admit(properties map[string]any) {
	accepted := p.schema.Properties()
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if !slices.Contains(accepted, name) {
			p.report(refuse(name, p.fixForUnknownProperty(name), "is not a property of %s", p.Type))
		} else if properties[name] != nil {
			p.properties[name] = properties[name]
		}
	}
}

// nativeNames are what AWS's own resources call our properties.
var nativeNames = map[string]string{"ManagedPolicyArns": PolicyArns, "ManagedPolicies": PolicyArns, "Policies": PolicyArns,
	"PermissionsBoundary": PolicyArn, "Role": RoleName, "User": UserName, "Group": GroupName,
	"PermissionSetArn": PermissionSets, "PermissionSetName": PermissionSets, "PrincipalId": Groups, "TargetId": Accounts}

func (p *parser) fixForUnknownProperty(name string) string {
	accepted := p.schema.Properties()
	if ours := nativeNames[name]; slices.Contains(accepted, ours) {
		return "Did you mean " + ours + "?"
	}
	for _, other := range Types() {
		if slices.Contains(other.Options, name) {
			return "Remove it: the option does not apply to this type"
		}
	}
	return offer(name, accepted)
}

func offer(word string, candidates []string) string {
	if near := nearest(word, candidates); near != "" {
		return "Did you mean " + near + "?"
	}
	return "Use " + either(candidates)
}

// either spells a choice: "A, B or C".
func either(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// report notes a property's first fault. A nil fault is none.
func (p *parser) report(fault *Error) {
	if fault != nil && len(p.faults) < mostFaults && !p.faulty(fault.Property) {
		p.faults = append(p.faults, fault)
	}
}

func (p *parser) faulty(properties ...string) bool {
	return slices.ContainsFunc(p.faults, func(fault *Error) bool { return slices.Contains(properties, fault.Property) })
}

// first reports whether the key is new, and notes it.
func (p *parser) first(key string) bool {
	repeated := p.seen[key]
	p.seen[key] = true
	return !repeated
}

func (p *parser) checkSize() {
	count := max(1, len(p.Targets)) * max(1, len(p.Policies)+len(p.PolicyNames))
	if count <= MaxAttachments {
		return
	}
	longest := slices.MaxFunc(slices.Concat(p.schema.Targets, p.schema.Policies), func(a, b string) int {
		return len(elements(p.properties[a])) - len(elements(p.properties[b]))
	})
	p.report(refuse(longest, "Split it into several resources",
		"brings this resource to %d attachments, and the limit is %d", count, MaxAttachments))
}
