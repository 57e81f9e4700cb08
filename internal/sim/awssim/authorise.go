package awssim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// need is one permission that a call needs.
type need struct {
	action, resource string
	keys             map[string]string // condition keys, in lower case
	missing          bool              // the principal does not exist, and any grant of the action will do
}

func (c *Cloud) authorise(req *request) error {
	if err := c.reachRegion(req); err != nil {
		return err
	}
	f := req.from.function
	if f == nil || req.Operation == "GetCallerIdentity" { // It needs no permission.
		return nil
	}
	fresh := time.Since(f.registered) < c.behaviour.FreshRoleDenied
	if !fresh && c.access == nil {
		return nil
	}
	for _, n := range c.needs(req) {
		if fresh || !c.permits(req.from, n) {
			return c.denial(req, n, "")
		}
	}
	return nil
}

func (c *Cloud) denial(req *request, n need, why string) error {
	code := "AccessDeniedException"
	if req.form != nil {
		code = "AccessDenied"
	}
	return fail(code, "User: %s is not authorized to perform: %s on resource: %s%s", c.identity(req.from), n.action, n.resource, why)
}

// CloseRegionsExcept adds a service control policy that denies every caller all
// regions but these, as Control Tower's does. Global services stay open.
func (c *Cloud) CloseRegionsExcept(open ...string) {
	c.mu.Lock()
	defer c.unlock()
	c.openRegions = append([]string{}, open...)
}

func (c *Cloud) reachRegion(req *request) error {
	if c.openRegions == nil || slices.Contains(c.openRegions, cmp.Or(req.region, c.Region)) ||
		slices.Contains([]string{"iam", "sts", "account", "organizations", "sso", "identitystore"}, req.Service) {
		return nil
	}
	n := need{action: req.Service + ":" + req.Operation, resource: "*"}
	if needs := c.needs(req); len(needs) > 0 {
		n = needs[0]
	}
	return c.denial(req, n, " with an explicit deny in a service control policy: arn:"+c.Partition+":organizations::"+c.SSO.owner()+
		":policy/"+organizationID+"/service_control_policy/p-a1b2c3d4")
}

// permits reports whether a caller has a permission. Only functions are subject to the enforced policy.
func (c *Cloud) permits(caller *process, n need) bool {
	return caller == nil || caller.function == nil || c.access == nil || c.access.allows(n, c.behaviour.BareStarMatchesNoARN)
}

// identity is a caller's ARN, as a denial names it.
func (c *Cloud) identity(caller *process) string {
	session := "person/" + caller.name
	if caller.function != nil {
		session = "function/" + caller.function.Name
	}
	return "arn:" + c.Partition + ":sts::" + c.Account + ":assumed-role/" + session
}

func (c *Cloud) globalKeys(region string) map[string]string {
	return map[string]string{"aws:requestedregion": region, "aws:principalaccount": c.Account, "aws:resourceaccount": c.Account, "aws:securetransport": "true"}
}

func (c *Cloud) needs(req *request) (needs []need) {
	keys := c.globalKeys(req.region)
	add := func(action, resource string) {
		needs = append(needs, need{action: req.Service + ":" + action, resource: resource, keys: keys})
	}
	regional := "arn:" + c.Partition + ":" + req.Service + ":" + cmp.Or(req.region, c.Region) + ":" + c.Account + ":"
	switch req.Service {
	case "iam":
		return []need{c.IAM.need(req, keys)}
	case "dynamodb":
		for _, call := range req.items {
			keys = c.globalKeys(req.region)
			if key := req.leadingKey(call); key != "" {
				keys["dynamodb:leadingkeys"] = key
			}
			// A table is in the region that the request goes to, whatever region an ARN names.
			name := call.TableName
			add(call.action, "arn:"+c.Partition+":dynamodb:"+req.region+":"+c.Account+":table/"+name[strings.LastIndex(name, "/")+1:])
			if call.action != req.Operation {
				keys["dynamodb:enclosingoperation"] = req.Operation
			}
		}
	case "sqs":
		add(req.Operation, c.SQS.arn(text(req.fields, "QueueUrl")))
	case "cloudformation":
		if req.Resource == "" {
			add(req.Operation, regional+"stack/*/*")
			break
		}
		stack, _ := c.Stacks.find(req.Resource)
		if strings.HasPrefix(req.Resource, "arn:") {
			stack.ID = req.Resource
		}
		add(req.Operation, cmp.Or(stack.ID, regional+"stack/"+req.Resource+"/*"))
	case "lambda":
		add(strings.Replace(req.Operation, "Invoke", "InvokeFunction", 1), regional+"function:"+strings.TrimPrefix(req.Resource, regional+"function:"))
	case "identitystore":
		keys["aws:resourceaccount"] = c.SSO.owner()
		for _, arn := range c.Directory.resources(req) {
			add(req.Operation, arn)
		}
	case "organizations":
		keys["aws:resourceaccount"] = c.SSO.owner()
		if req.Resource == "" {
			add(req.Operation, "*")
		} else {
			add(req.Operation, c.Org.arnOf(req.Resource))
		}
	default:
		add(req.Operation, cmp.Or(text(req.fields, "InstanceArn"), "*"))
		if set := text(req.fields, "PermissionSetArn"); set != "" {
			add(req.Operation, set)
		}
		if account := joinFields(req.fields, "TargetId", "AccountId"); account != "" || req.Operation == "ProvisionPermissionSet" {
			add(req.Operation, "arn:"+c.Partition+":sso:::account/"+cmp.Or(account, "*"))
		}
	}
	return needs
}

func (s *IAM) need(req *request, keys map[string]string) need {
	arn := req.form.Get("PolicyArn")
	n := need{action: "iam:" + req.Operation, resource: cmp.Or(arn, "*"), keys: keys}
	kind, name := req.principal()
	if kind == "" {
		return n
	}
	// The ARN is judged as it was sent: a policy must not rely on IAM to fix its case.
	if arn != "" {
		keys["iam:policyarn"] = arn
	}
	boundary := req.form.Get("PermissionsBoundary")
	if p := s.current(kind, name); p != nil {
		n.resource, boundary = p.ARN, cmp.Or(boundary, p.Boundary)
		for key, value := range p.Tags {
			keys["aws:resourcetag/"+strings.ToLower(key)], keys["iam:resourcetag/"+strings.ToLower(key)] = value, value
		}
	} else {
		n.resource, n.missing = s.arn(string(kind), "/", name), !s.c.behaviour.MissingHasNoPath
	}
	// IAM offers this key to writes and to GetRole, and not to the other reads.
	if boundary != "" && !strings.HasPrefix(req.Operation, "List") && (!strings.HasPrefix(req.Operation, "Get") || req.Operation == "GetRole") {
		keys["iam:permissionsboundary"] = boundary
	}
	return n
}
