package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// checkRefusals reports every target and policy that the function would refuse. A deploy shows only the first.
func (in *Inspection) checkRefusals(s *Survey, c claim) {
	if in.install.SetsOff && c.OnPermissionSet() {
		in.report(Error, c.Resource, c.TargetProperty, "permission sets are switched off in this install. Set the provider's IdentityCenterRegion.")
	}
	if c.DeleteInline && !in.install.InlineDeletion {
		in.report(Error, c.Resource, props.DeleteInlinePolicies, "this install deletes no inline policy. Set the provider's AllowInlineDeletion, or leave the option out.")
	}
	paths := WrittenPaths(s.Properties(c.Resource))
	for _, target := range c.Targets {
		in.checkTarget(s, c, target, paths)
	}
	list, setting := in.install.Granting(c.Purpose)
	for _, named := range c.named {
		if !s.IsMadeUp(string(named.Policy)) && !named.AllowedBy(list, s.env) {
			in.report(Error, c.Resource, named.property, "%s is not among the provider's %s. Name another, or add it there.", named.Policy, setting)
		}
	}
}

func (in *Inspection) checkTarget(s *Survey, c claim, target attach.Target, paths map[string]string) {
	property, allowed := c.propertyOf(target), in.install.Targets
	refuse := func(format string, args ...any) { in.report(Error, c.Resource, property, format, args...) }
	if target.Kind == attach.PermissionSet {
		if strings.HasPrefix(target.Name, "arn:") && !allowed.Allows(target.Name) || !offline.AllowsSomeName(allowed, "arn:"+s.env.Partition+":sso:::permissionSet/any/any") {
			refuse("%s is not among the provider's AllowedTargets. Name another, or add it there.", target)
		}
		return
	}
	path, made := PathOf(target, paths), s.Made[target.Key()]
	if made != nil {
		path = cmp.Or(offline.Text(s.Properties(made)["Path"]), "/")
	}
	arn := s.arn(string(target.Kind), path, target.Name)
	switch {
	case target.Kind == attach.Role && (strings.HasPrefix(path, serviceLinkedPath) || strings.HasPrefix(path, "/aws-reserved/")):
		refuse("%s is protected: only AWS changes its policies. For an AWSReservedSSO_ role, attach the policy to its "+
			"permission set; for a service-linked role, use a role of your own.", target)
	case strings.HasPrefix(strings.ToLower(path), attach.ProviderPath):
		refuse("%s is under the path %s, which is policylatch's own and never a target. Name another.", target, attach.ProviderPath)
	case allowed.Allows(arn), s.madeUp[strings.ToLower(path)]:
	case made == nil && s.HoldsGenerated(target.Name):
	case s.IsMadeUp(target.Name) && (made == nil || offline.AllowsSomeName(allowed, arn)):
	case made == nil && path == "/":
		refuse("%s is not among the provider's AllowedTargets. Add it there; or, if it has a path, write it as PATH/NAME.", arn)
	default:
		refuse("%s is not among the provider's AllowedTargets. Name another, or add it there.", arn)
	}
}

const serviceLinkedPath = "/aws-service-role/"

// WrittenPaths finds the paths that our properties give their principals, by target. The function
// has no use for them, since it asks IAM. Offline they are all that is known.
func WrittenPaths(properties map[string]any) map[string]string {
	paths := map[string]string{}
	for _, principal := range offline.PrincipalTypes {
		for _, written := range slices.Concat(cfntemplate.Strings(properties[principal.Name]), cfntemplate.Strings(properties[principal.List])) {
			for one := range offline.SplitARNs(written) {
				if one = strings.TrimSpace(one); strings.HasPrefix(one, "arn:") {
					_, one, _ = strings.Cut(one, "/")
				}
				if one = "/" + strings.TrimPrefix(one, "/"); strings.Count(one, "/") > 1 {
					paths[offline.NameKey(principal.Kind, offline.LastPart(one))] = strings.TrimSuffix(one, offline.LastPart(one))
				}
			}
		}
	}
	return paths
}

// PathOf is the likeliest path of a principal that no template makes.
func PathOf(target attach.Target, written map[string]string) string {
	switch name := strings.ToLower(target.Name); {
	case target.Kind == attach.Role && strings.HasPrefix(name, "awsreservedsso_"):
		return "/aws-reserved/sso.amazonaws.com/"
	case target.Kind == attach.Role && strings.HasPrefix(name, "awsservicerolefor"):
		return serviceLinkedPath
	}
	return cmp.Or(written[target.Key()], "/")
}

// checkQuotas counts what the stack puts on each target. Unless the account's quota was given, it may have been raised.
func (in *Inspection) checkQuotas(s *Survey) {
	held, last := map[string]map[string]bool{}, map[string]*cfntemplate.Resource{}
	count := func(target attach.Target, policies []attach.Policy) {
		if held[target.Key()] == nil {
			held[target.Key()] = map[string]bool{}
		}
		for _, policy := range policies {
			held[target.Key()][policy.Key()] = true
		}
	}
	for _, h := range s.Holdings {
		if !h.isBoundary() {
			count(h.Target, h.policies)
			if h.Target.Kind == attach.PermissionSet {
				last[h.Target.Key()] = h.Resource
			}
		}
	}
	for _, c := range s.Claims {
		for _, target := range c.Targets {
			if c.Purpose == attach.Attachments {
				count(target, c.Resolved)
				last[target.Key()] = c.Resource
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(last)) {
		switch total, quota := len(held[key]), cmp.Or(in.install.Quota, offline.HighestQuota); {
		case strings.HasPrefix(key, string(attach.PermissionSet)):
			// The set itself takes more. The quota shows only in provisioning, and each account has its own.
			if quota = cmp.Or(in.install.Quota, offline.DefaultQuota); total > quota {
				in.report(Warning, last[key], "", "%s would hold %d managed policies, and its role in an account holds %d unless that account's "+
					"quota was raised. Merge some of them, or give --policy-quota.", key, total, quota)
			}
		case total > quota:
			in.report(Error, last[key], "", "%s would hold %d managed policies, and IAM allows %d. Merge some of them.", key, total, quota)
		case total > offline.DefaultQuota && in.install.Quota == 0:
			in.report(Note, last[key], "",
				"%s would hold %d managed policies, and IAM allows %d unless the quota was raised. If it was, give --policy-quota.", key, total, offline.DefaultQuota)
		}
	}
}

// propertyOf is the property that names one of the claim's targets.
func (c claim) propertyOf(target attach.Target) string {
	for _, principal := range offline.PrincipalTypes {
		if c.Resource.Type == props.PolicyType && principal.Kind == target.Kind {
			return principal.List
		}
	}
	return cmp.Or(c.TargetProperty, props.PermissionSets)
}
