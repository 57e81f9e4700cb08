package awssim

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// This file serves the reads with which a whole account is audited.

func init() {
	handle("sts", "GetCallerIdentity", func(c *Cloud, req *request) (object, error) {
		return object{"Account": c.Account, "UserId": "AROA00000000000000000:" + req.Caller,
			"Arn": "arn:" + c.Partition + ":sts::" + c.Account + ":assumed-role/operator/" + req.Caller}, nil
	})
	handle("iam", "GetAccountAuthorizationDetails", authorizationDetails)
	for _, kind := range []Kind{Role, User, Group} {
		handle("iam", "List"+string(kind)+"Policies", listInlinePolicies)
	}
	handle("sso", "GetInlinePolicyForPermissionSet", func(c *Cloud, req *request) (object, error) {
		set, err := c.SSO.find(text(req.fields, "PermissionSetArn"))
		if err != nil {
			return nil, err
		}
		if len(stateOf[unmanaged](c).inline[set.arn]) == 0 {
			return object{"InlinePolicy": ""}, nil
		}
		return object{"InlinePolicy": inlineDocument}, nil
	})
}

const inlineDocument = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:ListAllMyBuckets","Resource":"*"}]}`

// unmanaged is what policylatch reports and never changes. Both maps are keyed by
// a principal's unique id or a permission set's ARN.
type unmanaged struct {
	inline, groups map[string][]string
}

func appendAt(to *map[string][]string, key, name string) {
	if *to == nil {
		*to = map[string][]string{}
	}
	(*to)[key] = append((*to)[key], name)
}

// PutInline gives a principal an inline policy of that name.
func (s *IAM) PutInline(kind Kind, name, policy string) error {
	s.c.mu.Lock()
	defer s.c.unlock()
	p := s.current(kind, name)
	if p == nil {
		return noPrincipal(kind, name)
	}
	appendAt(&stateOf[unmanaged](s.c).inline, p.ID, policy)
	return nil
}

// AddToGroup makes a user a member of a group.
func (s *IAM) AddToGroup(user, group string) error {
	s.c.mu.Lock()
	defer s.c.unlock()
	switch u, g := s.current(User, user), s.current(Group, group); {
	case u == nil:
		return noPrincipal(User, user)
	case g == nil:
		return noPrincipal(Group, group)
	default:
		appendAt(&stateOf[unmanaged](s.c).groups, u.ID, g.Name)
		return nil
	}
}

// PutInline gives a permission set an inline policy.
func (s *SSO) PutInline(id string) error {
	return s.with(id, func(set *permissionSet) error {
		appendAt(&stateOf[unmanaged](s.c).inline, set.arn, "")
		return nil
	})
}

func listInlinePolicies(c *Cloud, req *request) (object, error) {
	kind, name := req.principal()
	p := c.IAM.principals[principalKey(kind, name)].at(c.readTime(req.Call))
	if p == nil {
		return nil, noPrincipal(kind, name)
	}
	names, out := iamPage(c.IAM, req, stateOf[unmanaged](c).inline[p.ID])
	out["PolicyNames"] = names
	return out, nil
}

// authorizationDetails serves the filters Role, User and Group, and lists no policy's own details.
func authorizationDetails(c *Cloud, req *request) (object, error) {
	var kinds []string
	for _, key := range slices.Sorted(maps.Keys(req.form)) {
		if strings.HasPrefix(key, "Filter.member.") {
			kinds = append(kinds, req.form.Get(key))
		}
	}
	principals, out := iamPage(c.IAM, req, slices.DeleteFunc(c.IAM.principalsAt(c.readTime(req.Call)), func(p *Principal) bool {
		return kinds != nil && !slices.Contains(kinds, string(p.Kind))
	}))
	more := stateOf[unmanaged](c)
	for _, p := range principals {
		kind, detail := string(p.Kind), describePrincipal(p)
		var inline []object
		for _, name := range more.inline[p.ID] {
			inline = append(inline, object{"PolicyName": name, "PolicyDocument": url.PathEscape(inlineDocument)})
		}
		detail["AttachedManagedPolicies"], detail[kind+"PolicyList"] = describeAttached(p.Policies), inline
		if p.Kind == User {
			detail["GroupList"] = more.groups[p.ID]
		}
		list, _ := out[kind+"DetailList"].([]object)
		out[kind+"DetailList"] = append(list, detail)
	}
	return out, nil
}
