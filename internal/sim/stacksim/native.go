package stacksim

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// Caller is who awssim's observers see making a native resource's changes.
const Caller = "cloudformation"

// native is a resource type that CloudFormation itself serves.
type native struct {
	// nameProperty names the resource; a change to it, or to one of fixed, is a replacement.
	nameProperty string
	fixed        []string
	// create makes the bare resource and sets its physical id and attributes.
	create func(o *operation, r *Resource) error
	// configure, if set, takes it from the old properties, nil at first, to its own.
	configure func(o *operation, old map[string]any, r Resource) error
	remove    func(o *operation, r Resource) error
}

var natives = map[string]*native{
	"AWS::IAM::Role":          principal(awssim.Role, 64, "Path"),
	"AWS::IAM::User":          principal(awssim.User, 64),
	"AWS::IAM::Group":         principal(awssim.Group, 128),
	"AWS::IAM::ManagedPolicy": {"ManagedPolicyName", []string{"Path", "Description"}, createPolicy, configurePolicy, removePolicy},
	"AWS::SSO::PermissionSet": {"Name", []string{"InstanceArn"}, createSet, configureSet, removeSet},
	"AWS::SSO::Assignment": {
		fixed:  []string{"InstanceArn", "PermissionSetArn", "PrincipalId", "PrincipalType", "TargetId", "TargetType"},
		create: createAssignment, remove: removeAssignment,
	},
}

func (o *operation) performNative(action Action, old Resource, r *Resource) error {
	n := natives[r.Type]
	if action == Delete {
		return n.remove(o, *r)
	}
	changed := func(name string) bool { return text(old.Properties[name]) != text(r.Properties[name]) }
	if action == Update && (changed(n.nameProperty) || slices.ContainsFunc(n.fixed, changed)) {
		switch name := text(r.Properties[n.nameProperty]); {
		case o.phase == Rollback && old.attempted != nil: // The replacement failed, so the old resource was never touched.
			return nil
		case o.options.DisableRollback:
			return errNoReplacement
		case name != "" && !changed(n.nameProperty):
			return fmt.Errorf("a custom-named resource cannot be replaced; rename %s and update the stack again", name)
		}
		action, old = Create, Resource{}
	}
	if action == Create {
		if err := n.create(o, r); err != nil {
			return err
		}
	}
	if n.configure == nil {
		return nil
	}
	r.Attributes = maps.Clone(r.Attributes) // configure may change them, and the old resource shares them.
	return n.configure(o, old.Properties, *r)
}

// applyDifference removes what only the old list has, then adds what only the new one has.
func applyDifference(oldList, newList any, remove, add func(string) error) error {
	before, after := flatten(oldList), flatten(newList)
	for _, item := range before {
		if !slices.Contains(after, item) {
			if err := ignoreMissing(remove(item)); err != nil {
				return err
			}
		}
	}
	for _, item := range after {
		if !slices.Contains(before, item) {
			if err := add(item); err != nil {
				return err
			}
		}
	}
	return nil
}

func ignoreMissing(err error) error {
	if failure, ok := errors.AsType[*awssim.Error](err); ok && (failure.Code == "NoSuchEntity" || failure.Code == "ResourceNotFoundException") {
		return nil
	}
	return err
}

func field(value any, name string) any {
	fields, _ := value.(map[string]any)
	return fields[name]
}

func items(value any) []any {
	list, _ := value.([]any)
	return list
}

// flatten takes a list in a list, which SAM can write, for its items. AWS is likelier to refuse it, but that would hide what it names.
func flatten(value any) (texts []string) {
	for _, item := range items(value) {
		texts = append(texts, flatten(item)...)
	}
	if text, isText := value.(string); isText {
		return []string{text}
	}
	return texts
}
