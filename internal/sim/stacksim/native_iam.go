package stacksim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

func principal(kind awssim.Kind, nameLimit int, fixed ...string) *native {
	nameProperty := string(kind) + "Name"
	return &native{
		nameProperty: nameProperty,
		fixed:        fixed,
		create: func(o *operation, r *Resource) error {
			name := cmp.Or(text(r.Properties[nameProperty]), o.generatedName(*r, nameLimit))
			p, err := o.cloud.IAM.Create(awssim.Principal{Kind: kind, Name: name, Path: text(r.Properties["Path"])})
			if err == nil {
				r.PhysicalID, r.Attributes = p.Name, map[string]any{"Arn": p.ARN, string(kind) + "Id": p.ID}
			}
			return err
		},
		configure: func(o *operation, old map[string]any, r Resource) error { return configurePrincipal(o, kind, old, r) },
		remove: func(o *operation, r Resource) error {
			if kind == awssim.Role && o.config.RoleDeleteDetachesAll || kind != awssim.Role && o.config.UserDeleteDetachesAll {
				if err := o.detachAllBut(kind, r.PhysicalID, nil); err != nil {
					return err
				}
			}
			// Otherwise only what the template lists is detached, so anything else gives DeleteConflict.
			detach := func(arn string) error { return o.cloud.IAM.Detach(Caller, kind, r.PhysicalID, arn) }
			if err := applyDifference(r.Properties["ManagedPolicyArns"], nil, detach, nil); err != nil {
				return err
			}
			return ignoreMissing(o.cloud.IAM.Delete(Caller, kind, r.PhysicalID))
		},
	}
}

func (o *operation) detachAllBut(kind awssim.Kind, name string, listed []string) error {
	for _, arn := range o.cloud.IAM.Attached(kind, name) {
		if slices.Contains(listed, arn) {
			continue
		}
		if err := ignoreMissing(o.cloud.IAM.Detach(Caller, kind, name, arn)); err != nil {
			return err
		}
	}
	return nil
}

// revertDrift takes from a principal what its ManagedPolicyArns do not list. Without that property it shows no drift.
func (o *operation) revertDrift(r Resource) error {
	kind, isIAM := strings.CutPrefix(r.Type, "AWS::IAM::")
	if listed := r.Properties["ManagedPolicyArns"]; isIAM && listed != nil {
		return o.detachAllBut(awssim.Kind(kind), r.PhysicalID, cfntemplate.Strings(listed))
	}
	return nil
}

func configurePrincipal(o *operation, kind awssim.Kind, old map[string]any, r Resource) error {
	iam, name := o.cloud.IAM, r.PhysicalID
	if old != nil && text(old["Path"]) != text(r.Properties["Path"]) {
		if err := iam.Rename(kind, name, name, cmp.Or(text(r.Properties["Path"]), "/")); err != nil {
			return err
		}
	}
	p, exists := iam.Get(kind, name)
	if exists {
		r.Attributes["Arn"] = p.ARN
	}
	tags := map[string]string{}
	maps.Copy(tags, p.Tags)
	for _, tag := range items(old["Tags"]) {
		delete(tags, text(field(tag, "Key")))
	}
	for _, tag := range items(r.Properties["Tags"]) {
		tags[text(field(tag, "Key"))] = text(field(tag, "Value"))
	}
	if err := iam.SetTags(kind, name, tags); err != nil {
		return err
	}
	if boundary := text(r.Properties["PermissionsBoundary"]); boundary != text(old["PermissionsBoundary"]) && boundary != p.Boundary {
		if err := iam.SetBoundary(Caller, kind, name, boundary); err != nil {
			return err
		}
	}
	return applyDifference(old["ManagedPolicyArns"], r.Properties["ManagedPolicyArns"],
		func(arn string) error { return iam.Detach(Caller, kind, name, arn) },
		func(arn string) error { return iam.Attach(Caller, kind, name, arn) })
}

func createPolicy(o *operation, r *Resource) error {
	name := cmp.Or(text(r.Properties["ManagedPolicyName"]), o.generatedName(*r, 128))
	p, err := o.cloud.IAM.CreatePolicy(awssim.Policy{Name: name, Path: text(r.Properties["Path"])})
	if err == nil {
		r.PhysicalID, r.Attributes = p.ARN, map[string]any{"PolicyArn": p.ARN, "PolicyId": p.ID}
	}
	return err
}

func configurePolicy(o *operation, old map[string]any, r Resource) error {
	for _, kind := range []awssim.Kind{awssim.Role, awssim.User, awssim.Group} {
		property := string(kind) + "s"
		err := applyDifference(old[property], r.Properties[property],
			func(name string) error { return o.cloud.IAM.Detach(Caller, kind, name, r.PhysicalID) },
			func(name string) error { return o.cloud.IAM.Attach(Caller, kind, name, r.PhysicalID) })
		if err != nil {
			return err
		}
	}
	return nil
}

func removePolicy(o *operation, r Resource) error {
	if err := configurePolicy(o, r.Properties, Resource{PhysicalID: r.PhysicalID}); err != nil {
		return err
	}
	return ignoreMissing(o.cloud.IAM.DeletePolicy(r.PhysicalID))
}
