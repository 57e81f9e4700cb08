package stacksim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

func createSet(o *operation, r *Resource) error {
	name := text(r.Properties["Name"])
	if name == "" {
		return errors.New("the property Name is missing")
	}
	arn, err := o.cloud.SSO.CreatePermissionSet(name)
	if err == nil {
		r.PhysicalID, r.Attributes = o.cloud.SSO.InstanceARN+"|"+arn, map[string]any{"PermissionSetArn": arn}
	}
	return err
}

// reference writes a customer managed policy reference as awssim does, or "" for none.
func reference(value any) string {
	if value == nil {
		return ""
	}
	return cmp.Or(text(field(value, "Path")), "/") + text(field(value, "Name"))
}

func setPolicies(properties map[string]any) []string {
	policies := cfntemplate.Strings(properties["ManagedPolicies"])
	for _, item := range items(properties["CustomerManagedPolicyReferences"]) {
		policies = append(policies, reference(item))
	}
	return policies
}

func setBoundary(properties map[string]any) string {
	boundary := properties["PermissionsBoundary"]
	return cmp.Or(text(field(boundary, "ManagedPolicyArn")), reference(field(boundary, "CustomerManagedPolicyReference")))
}

// configureSet makes each list that the template has, or had, the whole truth, whoever attached the rest.
func configureSet(o *operation, old map[string]any, r Resource) error {
	sso, arn := o.cloud.SSO, text(r.Attributes["PermissionSetArn"])
	set, ok := sso.Get(arn)
	if !ok {
		return errors.New("the permission set no longer exists")
	}
	wanted, strip := setPolicies(r.Properties), old != nil && o.config.SetUpdateStripsAll
	for _, held := range set.Policies {
		list := "ManagedPolicies"
		if strings.HasPrefix(held, "/") {
			list = "CustomerManagedPolicyReferences"
		}
		if (strip || old[list] != nil || r.Properties[list] != nil) && !slices.Contains(wanted, held) {
			if err := ignoreMissing(sso.Detach(Caller, arn, held)); err != nil {
				return err
			}
		}
	}
	for _, policy := range wanted {
		if !slices.Contains(set.Policies, policy) {
			if err := sso.Attach(Caller, arn, policy); err != nil {
				return err
			}
		}
	}
	if boundary := setBoundary(r.Properties); (strip || boundary != setBoundary(old)) && boundary != set.Boundary {
		if err := sso.SetBoundary(Caller, arn, boundary); err != nil {
			return err
		}
	}
	for _, account := range slices.Sorted(maps.Keys(set.Accounts)) {
		if err := sso.Assign(arn, account); err != nil {
			return err
		}
	}
	return nil
}

func removeSet(o *operation, r Resource) error {
	return ignoreMissing(o.cloud.SSO.DeletePermissionSet(Caller, text(r.Attributes["PermissionSetArn"])))
}

func assignmentOf(r Resource) awssim.Assignment {
	a := awssim.Assignment{
		Set: text(r.Properties["PermissionSetArn"]), Account: text(r.Properties["TargetId"]),
		Kind: awssim.Group, Principal: text(r.Properties["PrincipalId"]),
	}
	if r.Properties["PrincipalType"] == "USER" {
		a.Kind = awssim.User
	}
	return a
}

// createAssignment refuses one that exists, as the resource provider does. The API itself would succeed.
func createAssignment(o *operation, r *Resource) error {
	a := assignmentOf(*r)
	if o.cloud.SSO.Assigned(a) {
		return fmt.Errorf("the assignment of %s in account %s already exists, so it cannot be created", a.Principal, a.Account)
	}
	if err := o.cloud.SSO.AddAssignment(Caller, a); err != nil {
		return err
	}
	var parts []string
	for _, name := range []string{"InstanceArn", "TargetId", "TargetType", "PermissionSetArn", "PrincipalType", "PrincipalId"} {
		parts = append(parts, text(r.Properties[name]))
	}
	r.PhysicalID = strings.Join(parts, "|")
	return nil
}

func removeAssignment(o *operation, r Resource) error {
	return ignoreMissing(o.cloud.SSO.RemoveAssignment(Caller, assignmentOf(r)))
}
