package awssim

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// principal returns the kind and name that an IAM call is about, if any.
func (req *request) principal() (Kind, string) {
	for _, kind := range [...]Kind{Role, User, Group} {
		if name := string(kind) + "Name"; req.form.Has(name) {
			return kind, req.form.Get(name)
		}
	}
	return "", ""
}

// hidden reports whether a new principal or policy is "not found" for this call: always in
// the first half of NotFoundFor, and for half the calls in the second.
func (s *IAM) hidden(req *request, created time.Time) bool {
	age, window := time.Since(created), s.c.behaviour.NotFoundFor
	return age < window/2 || age < window && s.c.Chance(req.Call, "hidden", 0.5)
}

func (s *IAM) serve(req *request) (object, error) {
	kind, name := req.principal()
	if kind == "" {
		return s.servePolicies(req)
	}
	if err := checkName(kind, name, "/"); err != nil {
		return nil, err
	}
	arn := req.form.Get("PolicyArn") + req.form.Get("PermissionsBoundary")
	operation := strings.Replace(req.Operation, string(kind), "", 1)
	switch operation {
	case "AttachPolicy":
		return nil, s.write(req, arn, s.attach(arn))
	case "DetachPolicy":
		return nil, s.write(req, "", s.detach(arn))
	case "PutPermissionsBoundary":
		if arn == "" {
			return nil, fail("ValidationError", "PermissionsBoundary must not be empty.")
		}
		return nil, s.write(req, arn, s.setBoundary(arn))
	case "DeletePermissionsBoundary":
		return nil, s.write(req, "", s.setBoundary(""))
	case "PutPolicy":
		return nil, s.write(req, "", putInline(req.form.Get("PolicyName"), req.form.Get("PolicyDocument")))
	case "DeletePolicy":
		return nil, s.write(req, "", deleteInline(req.form.Get("PolicyName")))
	case "Get", "ListAttachedPolicies", "ListPolicies", "GetPolicy":
	default:
		return nil, req.unknown()
	}
	p := s.principals[principalKey(kind, name)].at(s.c.readTime(req.Call))
	if p == nil || s.hidden(req, p.CreateDate) {
		return nil, noPrincipal(kind, name)
	}
	switch operation {
	case "Get":
		return object{string(kind): describePrincipal(p)}, nil
	case "GetPolicy":
		return p.describeInline(req.form.Get("PolicyName"))
	case "ListPolicies":
		names, out := iamPage(s, req, p.inlineNames())
		out["PolicyNames"] = names
		return out, nil
	}
	arns, out := iamPage(s, req, p.Policies)
	out["AttachedPolicies"] = describeAttached(arns)
	return out, nil
}

func describeAttached(arns []string) (attached []object) {
	for _, arn := range arns {
		attached = append(attached, object{"PolicyArn": arn, "PolicyName": path.Base(arn)})
	}
	return attached
}

func (s *IAM) write(req *request, needs string, edit func(*Principal) error) error {
	kind, name := req.principal()
	if p := s.current(kind, name); p != nil && s.hidden(req, p.CreateDate) {
		return noPrincipal(kind, name)
	}
	if policy := s.policy(needs); policy != nil && s.hidden(req, policy.CreateDate) {
		return noPolicy(needs)
	}
	key, b := principalKey(kind, name), &s.c.behaviour
	overlaps := s.lastWrite[key].After(req.Time)
	if overlaps && s.c.Chance(req.Call, "concurrent", b.ConcurrentModification) {
		return fail("ConcurrentModification", "Another request updating the entity is in progress. Please try again later.")
	}
	s.lastWrite[key] = time.Now()
	return s.edit(req.Caller, kind, name, edit, overlaps && s.c.Chance(req.Call, "lost", b.LostWrites))
}

func iamPage[T any](s *IAM, req *request, items []T) ([]T, object) {
	items, next := page(s.c, req.Call, items, req.form.Get("Marker"), req.form.Get("MaxItems"))
	return items, object{"IsTruncated": next != "", "Marker": next}
}

func describePrincipal(p *Principal) object {
	kind := string(p.Kind)
	out := object{kind + "Name": p.Name, kind + "Id": p.ID, "Arn": p.ARN, "Path": p.Path, "CreateDate": p.CreateDate.Truncate(time.Second)}
	if p.Boundary != "" {
		out["PermissionsBoundary"] = object{"PermissionsBoundaryType": "Policy", "PermissionsBoundaryArn": p.Boundary}
	}
	var tags []object
	for _, key := range slices.Sorted(maps.Keys(p.Tags)) {
		tags = append(tags, object{"Key": key, "Value": xmlText(p.Tags[key])})
	}
	if tags != nil {
		out["Tags"] = tags
	}
	return out
}

// xmlText is written even when it is empty.
type xmlText string

func (s *IAM) servePolicies(req *request) (object, error) {
	get := req.form.Get
	principals := s.principalsAt(s.c.readTime(req.Call))
	users := func(arn, usage string) []*Principal {
		return slices.DeleteFunc(slices.Clone(principals), func(p *Principal) bool {
			attached := usage != "PermissionsBoundary" && slices.Contains(p.Policies, arn)
			bounded := usage != "PermissionsPolicy" && p.Boundary == arn
			return !attached && !bounded
		})
	}
	describe := func(p *Policy) object {
		return object{"PolicyName": p.Name, "PolicyId": p.ID, "Arn": p.ARN, "Path": p.Path, "DefaultVersionId": "v1",
			"IsAttachable": !p.Unattachable && !p.Deprecated, "CreateDate": p.CreateDate.Truncate(time.Second), "AttachmentCount": len(users(p.ARN, "PermissionsPolicy"))}
	}
	switch req.Operation {
	case "ListPolicies":
		all := slices.DeleteFunc(slices.Sorted(maps.Keys(s.policies)), func(key string) bool {
			p := s.policies[key]
			return get("Scope") == "AWS" && !p.awsManaged() || get("Scope") == "Local" && p.awsManaged() || s.hidden(req, p.CreateDate) ||
				!strings.HasPrefix(p.Path, get("PathPrefix")) || (get("OnlyAttached") == "true" || p.Deprecated) && len(users(p.ARN, get("PolicyUsageFilter"))) == 0
		})
		keys, out := iamPage(s, req, all)
		var policies []object
		for _, key := range keys {
			policies = append(policies, describe(s.policies[key]))
		}
		out["Policies"] = policies
		return out, nil
	case "GetPolicy", "ListEntitiesForPolicy":
	default:
		return nil, req.unknown()
	}
	policy := s.policy(get("PolicyArn"))
	switch {
	case !policyARN.MatchString(get("PolicyArn")):
		return nil, fail("InvalidInput", "ARN %s is not valid.", get("PolicyArn"))
	case policy == nil || s.hidden(req, policy.CreateDate):
		return nil, noPolicy(get("PolicyArn"))
	case req.Operation == "GetPolicy":
		return object{"Policy": describe(policy)}, nil
	}
	entities, out := iamPage(s, req, slices.DeleteFunc(users(policy.ARN, get("PolicyUsageFilter")), func(p *Principal) bool {
		return get("EntityFilter") != "" && get("EntityFilter") != string(p.Kind) || !strings.HasPrefix(p.Path, get("PathPrefix"))
	}))
	for _, p := range entities {
		kind := string(p.Kind)
		list, _ := out["Policy"+kind+"s"].([]object)
		out["Policy"+kind+"s"] = append(list, object{kind + "Name": p.Name, kind + "Id": p.ID})
	}
	return out, nil
}
