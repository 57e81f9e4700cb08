package awssim

import (
	"maps"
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
}

// memberships are the names of each user's groups, by the user's unique id.
type memberships struct{ groups map[string][]string }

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
		m := stateOf[memberships](s.c)
		if m.groups == nil {
			m.groups = map[string][]string{}
		}
		m.groups[u.ID] = append(m.groups[u.ID], g.Name)
		return nil
	}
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
	for _, p := range principals {
		kind, detail := string(p.Kind), describePrincipal(p)
		var inline []object
		for _, policy := range p.Inline {
			inline = append(inline, policy.describe())
		}
		detail["AttachedManagedPolicies"], detail[kind+"PolicyList"] = describeAttached(p.Policies), inline
		if p.Kind == User {
			detail["GroupList"] = stateOf[memberships](c).groups[p.ID]
		}
		list, _ := out[kind+"DetailList"].([]object)
		out[kind+"DetailList"] = append(list, detail)
	}
	return out, nil
}
