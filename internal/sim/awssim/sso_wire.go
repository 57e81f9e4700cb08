package awssim

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// ssoPolicy returns the policy that a call names, in the form that Grants uses.
func ssoPolicy(fields object) string {
	if boundary := child(fields, "PermissionsBoundary"); boundary != nil {
		fields = boundary
	}
	if ref := child(fields, "CustomerManagedPolicyReference"); ref != nil {
		return cmp.Or(text(ref, "Path"), "/") + text(ref, "Name")
	}
	return text(fields, "ManagedPolicyArn")
}

func reference(policy string) object {
	dir, name := path.Split(policy)
	return object{"Name": name, "Path": dir}
}

func epoch(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

func ssoPage[T any](s *SSO, req *request, key string, items []T) object {
	return describedPage(s, req, key, items, func(item T) T { return item })
}

// describedPage describes only the items that are on the page.
func describedPage[T, D any](s *SSO, req *request, key string, items []T, describe func(T) D) object {
	items, next := page(s.c, req.Call, items, text(req.fields, "NextToken"), text(req.fields, "MaxResults"))
	return jsonPage(key, items, next, describe)
}

func jsonPage[T, D any](key string, items []T, next string, describe func(T) D) object {
	described := make([]D, len(items))
	for i, item := range items {
		described[i] = describe(item)
	}
	out := object{key: described}
	if next != "" {
		out["NextToken"] = next
	}
	return out
}

func checkPageSize(req *request) error {
	if asked, _ := req.fields["MaxResults"].(float64); asked > 100 {
		return invalid("maxResults", text(req.fields, "MaxResults"), "have value less than or equal to 100")
	}
	return nil
}

// named returns the set whose ARN a call gives.
func (s *SSO) named(req *request) (*permissionSet, error) {
	arn := cmp.Or(text(req.fields, "PermissionSetArn"), text(req.fields, "ResourceArn"))
	if !strings.HasPrefix(arn, "arn:") {
		return nil, fail("ValidationException", "%q is not a permission set's ARN.", arn)
	}
	return s.find(arn)
}

func (s *SSO) serve(req *request) (object, error) {
	if req.Operation == "ListInstances" {
		return s.listInstances(req), nil
	}
	if err := s.reachInstance(req); err != nil {
		return nil, err
	}
	switch req.Operation {
	case "ListPermissionSets":
		var arns []string
		seen := s.c.readTime(req.Call)
		for _, set := range s.sets {
			if !set.created.After(seen) {
				arns = append(arns, set.arn)
			}
		}
		return ssoPage(s, req, "PermissionSets", arns), nil
	case "ListPermissionSetProvisioningStatus":
		return s.listProvisionings(req), nil
	case "DescribePermissionSetProvisioningStatus":
		p := s.requests[req.Resource]
		if p == nil || s.c.behaviour.TeardownNotFound && !p.set.tornAt.Before(p.start) {
			return nil, fail("ResourceNotFoundException", "Could not find the provisioning request %s.", req.Resource)
		}
		return p.describe(), nil
	}
	set, err := s.named(req)
	if err != nil {
		return nil, err
	}
	policy := ssoPolicy(req.fields)
	switch req.Operation {
	case "AttachManagedPolicyToPermissionSet", "AttachCustomerManagedPolicyReferenceToPermissionSet":
		return nil, s.write(req, set, s.attach(set, policy))
	case "DetachManagedPolicyFromPermissionSet", "DetachCustomerManagedPolicyReferenceFromPermissionSet":
		return nil, s.write(req, set, s.detach(policy))
	case "PutPermissionsBoundaryToPermissionSet":
		if policy == "" {
			return nil, fail("ValidationException", "PermissionsBoundary names no policy.")
		}
		return nil, s.write(req, set, s.setBoundary(policy))
	case "DeletePermissionsBoundaryFromPermissionSet":
		return nil, s.write(req, set, s.setBoundary(""))
	case "ProvisionPermissionSet":
		return s.serveProvision(req, set)
	}
	return s.read(req, set)
}

func (s *SSO) write(req *request, set *permissionSet, edit func(*Grants) error) error {
	if err := s.mayChange(req, set); err != nil {
		return err
	}
	if err := s.conflict(set, req.Time); err != nil {
		return err
	}
	err := s.edit(req.Caller, set, edit)
	if err == nil {
		set.lastWrite = time.Now()
	}
	return err
}

func (s *SSO) serveProvision(req *request, set *permissionSet) (object, error) {
	var only string
	switch text(req.fields, "TargetType") {
	case "ALL_PROVISIONED_ACCOUNTS":
	case "AWS_ACCOUNT":
		if only = text(req.fields, "TargetId"); len(only) != len(s.c.Account) {
			return nil, fail("ValidationException", "TargetId must be an account's id.")
		}
	default:
		return nil, fail("ValidationException", "TargetType must be AWS_ACCOUNT or ALL_PROVISIONED_ACCOUNTS.")
	}
	if err := s.mayChange(req, set); err != nil {
		return nil, err
	}
	if err := s.conflict(set, req.Time); err != nil {
		return nil, err
	}
	b := &s.c.behaviour
	if only == "" && len(set.roles) == 0 && (b.NoAccountNotFound || b.TeardownNotFound && !set.tornAt.IsZero()) {
		return nil, fail("ResourceNotFoundException", "Permission set provision not found in any AWS account.")
	}
	if err := s.roomToProvision(); err != nil {
		return nil, err
	}
	return s.provision(req.Call, req.from, set, only).describe(), nil
}

func (p *provisioning) describe() object {
	out := object{"RequestId": p.id, "Status": p.status, "PermissionSetArn": p.set.arn, "CreatedDate": epoch(p.start)}
	if p.only != "" {
		out["AccountId"] = p.only
	}
	if p.reason != "" {
		out["FailureReason"] = p.reason
	}
	return object{"PermissionSetProvisioningStatus": out}
}

// listProvisionings lists the instance's requests as they stood when the read was made. It does not name their sets.
func (s *SSO) listProvisionings(req *request) object {
	filter, _ := req.fields["Filter"].(object)
	seen := s.c.readTime(req.Call)
	var listed []object
	for _, id := range slices.Sorted(maps.Keys(s.requests)) {
		p := s.requests[id]
		status := p.status
		if p.end.After(seen) {
			status = inProgress
		}
		if !p.start.After(seen) && cmp.Or(text(filter, "Status"), status) == status {
			listed = append(listed, object{"RequestId": p.id, "Status": status, "CreatedDate": epoch(p.start)})
		}
	}
	return ssoPage(s, req, "PermissionSetsProvisioningStatus", listed)
}

func (s *SSO) read(req *request, set *permissionSet) (object, error) {
	grants := set.grants.at(s.c.readTime(req.Call))
	var managed, references []object
	for _, policy := range grants.Policies {
		if isReference(policy) {
			references = append(references, reference(policy))
		} else {
			managed = append(managed, object{"Arn": policy, "Name": path.Base(policy)})
		}
	}
	switch req.Operation {
	case "DescribePermissionSet":
		return object{"PermissionSet": object{"Name": set.name, "PermissionSetArn": set.arn, "CreatedDate": epoch(set.created), "SessionDuration": "PT1H"}}, nil
	case "ListManagedPoliciesInPermissionSet":
		return ssoPage(s, req, "AttachedManagedPolicies", managed), nil
	case "ListCustomerManagedPolicyReferencesInPermissionSet":
		return ssoPage(s, req, "CustomerManagedPolicyReferences", references), nil
	case "ListAccountsForProvisionedPermissionSet":
		return s.listAccounts(req, set)
	case "GetInlinePolicyForPermissionSet":
		return object{"InlinePolicy": set.inline}, nil
	case "ListTagsForResource":
		return ssoPage(s, req, "Tags", []object{}), nil
	case "GetPermissionsBoundaryForPermissionSet":
		switch {
		case grants.Boundary == "":
			return nil, errNoBoundary
		case isReference(grants.Boundary):
			return object{"PermissionsBoundary": object{"CustomerManagedPolicyReference": reference(grants.Boundary)}}, nil
		}
		return object{"PermissionsBoundary": object{"ManagedPolicyArn": grants.Boundary}}, nil
	}
	return nil, req.unknown()
}
