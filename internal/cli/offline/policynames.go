package offline

import (
	"cmp"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// namedPolicy is a policy in one of our resources.
type namedPolicy struct {
	// policy is the ARN, or what a bare name most likely stands for.
	policy   attach.Policy
	property string
	// bare is set if the function has to look the name up, and unsure if only the real account can say what it finds.
	bare, unsure bool
}

// readName reads a bare name as the function does. For a permission set it is AWS's policy if there is one,
// and otherwise a reference; for a principal it is AWS's or the account's. own is the account's policy of
// that name, if one is known. A name that is known to neither is taken for AWS's if it begins as theirs do.
func readName(name props.PolicyName, forSet bool, own attach.Policy, h home) namedPolicy {
	named := namedPolicy{property: name.Property, bare: true}
	fits := func(path string) bool { return name.Path == "" || name.Path == path }
	known, isAWS := awspolicy.Named(name.Name)
	switch path := cmp.Or(name.Path, "/"); {
	case isAWS && fits(known.Path):
		named.policy = attach.Policy(known.ARN(h.partition))
	case own != "" && fits(own.Path()) && !forSet:
		named.policy = own
	case own == "" && !isAWS && awspolicy.LooksLikeAWS(name.Name):
		named.policy, named.unsure = attach.Policy(awspolicy.Policy{Path: path, Name: name.Name}.ARN(h.partition)), true
	case forSet:
		named.policy, named.unsure = attach.Reference(h.partition, path, name.Name), own == ""
	default:
		named.policy, named.unsure = attach.Policy("arn:"+h.partition+":iam::"+h.account+":policy"+path+name.Name), true
	}
	return named
}

// allowedBy gives a name whose owner or path is not known the benefit of the doubt, if a pattern spells out its beginning.
func (n namedPolicy) allowedBy(list attach.AllowList, h home) bool {
	if list.Allows(string(n.policy)) {
		return true
	}
	for _, pattern := range list.Patterns {
		ofAnyOwner := attach.Patterns{"arn:" + h.partition + ":iam::x:policy/" + lastPart(pattern)}
		if n.unsure && !strings.HasPrefix(lastPart(pattern), "*") && ofAnyOwner.Match("arn:"+h.partition+":iam::x:policy/"+n.policy.Name()) {
			return true
		}
	}
	return false
}

// checkPolicyNames warns of a policy that is probably not the one that was meant.
func (in *inspection) checkPolicyNames(s *survey, c claim) {
	for _, named := range c.named {
		policy, name := named.policy, named.policy.Name()
		warn := func(format string, args ...any) {
			in.report(severityWarning, c.Resource, named.property, format, args...)
		}
		known, isKnown := awspolicy.Named(name)
		own := s.made[nameKey(policyKind, name)]
		switch {
		case s.isMadeUp(name):
		case own != nil && isKnown && named.bare && isAWSManaged(policy):
			warn("%s is both an AWS managed policy and the name of %s, so the function refuses it as ambiguous. Give the ARN of the one that you mean.", name, own.LogicalID)
		case own != nil && !isKnown && isAWSManaged(policy):
			warn("%s is written as an AWS managed policy, but it is the name of this template's %s. Did you mean !Ref %s?", name, own.LogicalID, own.LogicalID)
		case own != nil && !isAWSManaged(policy) && policy.Path() != s.policyOf(own).Path() && !s.madeUp[strings.ToLower(s.policyOf(own).Path())]:
			warn("%s has the path %s here, but %s in this template's %s. Did you mean !Ref %s?", name, policy.Path(), s.policyOf(own).Path(), own.LogicalID, own.LogicalID)
		case own != nil:
		case isKnown && policy.Path() != known.Path && (isAWSManaged(policy) || named.bare && awspolicy.LooksLikeAWS(name)):
			warn("AWS's policy %s has the path %s. Did you mean %s?", name, known.Path, known.ARN(s.home.partition))
		case isAWSManaged(policy) || named.bare:
			if near, found := in.nearest(name, isAWSManaged(policy)); found {
				warn("%s is not an AWS managed policy that is known here. Did you mean %s?", name, near.ARN(s.home.partition))
			}
		}
	}
}

// nearest remembers its answers, since each way that the conditions can go asks again.
func (in *inspection) nearest(name string, meantAsAWS bool) (awspolicy.Policy, bool) {
	key := nameQuestion{name, meantAsAWS}
	if _, asked := in.nearMisses[key]; !asked {
		in.nearMisses[key], _ = awspolicy.Nearest(name, meantAsAWS)
	}
	return in.nearMisses[key], in.nearMisses[key].Name != ""
}

type nameQuestion struct {
	name       string
	meantAsAWS bool
}
