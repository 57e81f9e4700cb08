package inspect

import (
	"cmp"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// NamedPolicy is a policy in one of our resources.
type NamedPolicy struct {
	// Policy is the ARN, or what a bare name most likely stands for.
	Policy   attach.Policy
	property string
	// Bare is set if the function has to look the name up, and unsure if only the real account can say what it finds.
	Bare, unsure bool
}

// ReadName reads a bare name as the function does. For a permission set it is AWS's policy if there is one,
// and otherwise a reference; for a principal it is AWS's or the account's. own is the account's policy of
// that name, if one is known. A name that is known to neither is taken for AWS's if it begins as theirs do.
func ReadName(name props.PolicyName, forSet bool, own attach.Policy, h offline.Environment) NamedPolicy {
	named := NamedPolicy{property: name.Property, Bare: true}
	fits := func(path string) bool { return name.Path == "" || name.Path == path }
	known, isAWS := awspolicy.Named(name.Name)
	switch path := cmp.Or(name.Path, "/"); {
	case isAWS && fits(known.Path):
		named.Policy = attach.Policy(known.ARN(h.Partition))
	case own != "" && fits(own.Path()) && !forSet:
		named.Policy = own
	case own == "" && !isAWS && awspolicy.LooksLikeAWS(name.Name):
		named.Policy, named.unsure = attach.Policy(awspolicy.Policy{Path: path, Name: name.Name}.ARN(h.Partition)), true
	case forSet:
		named.Policy, named.unsure = attach.Reference(h.Partition, path, name.Name), own == ""
	default:
		named.Policy, named.unsure = attach.Policy("arn:"+h.Partition+":iam::"+h.Account+":policy"+path+name.Name), true
	}
	return named
}

// AllowedBy gives a name whose owner or path is not known the benefit of the doubt, if a pattern spells out its beginning.
func (n NamedPolicy) AllowedBy(list attach.AllowList, h offline.Environment) bool {
	if list.Allows(string(n.Policy)) {
		return true
	}
	for _, pattern := range list.Patterns {
		ofAnyOwner := attach.Patterns{"arn:" + h.Partition + ":iam::x:policy/" + offline.LastPart(pattern)}
		if n.unsure && !strings.HasPrefix(offline.LastPart(pattern), "*") && ofAnyOwner.Match("arn:"+h.Partition+":iam::x:policy/"+n.Policy.Name()) {
			return true
		}
	}
	return false
}

// checkPolicyNames warns of a policy that is probably not the one that was meant.
func (in *Inspection) checkPolicyNames(s *Survey, c claim) {
	for _, named := range c.named {
		policy, name := named.Policy, named.Policy.Name()
		warn := func(format string, args ...any) {
			in.report(Warning, c.Resource, named.property, format, args...)
		}
		if !named.Bare {
			in.checkAWSPolicy(s, c.Resource, named.property, policy)
		} else if policy.Path() == serviceLinkedPath {
			in.checkAWSPolicy(s, c.Resource, named.property, attach.Policy(awspolicy.Policy{Path: serviceLinkedPath, Name: name}.ARN(s.env.Partition)))
		}
		known, isKnown := awspolicy.Named(name)
		own := s.Made[offline.NameKey(native.PolicyKind, name)]
		switch {
		case s.IsMadeUp(name):
		case own != nil && isKnown && named.Bare && offline.IsAWSManaged(policy):
			warn("%s is both an AWS managed policy and the name of %s, so the function refuses it as ambiguous. Give the ARN of the one that you mean.", name, own.LogicalID)
		case own != nil && !isKnown && offline.IsAWSManaged(policy):
			warn("%s is written as an AWS managed policy, but it is the name of this template's %s. Did you mean !Ref %s?", name, own.LogicalID, own.LogicalID)
		case own != nil && !offline.IsAWSManaged(policy) && policy.Path() != s.PolicyOf(own).Path() && !s.madeUp[strings.ToLower(s.PolicyOf(own).Path())]:
			warn("%s has the path %s here, but %s in this template's %s. Did you mean !Ref %s?", name, policy.Path(), s.PolicyOf(own).Path(), own.LogicalID, own.LogicalID)
		case own != nil:
		case isKnown && policy.Path() != known.Path && (offline.IsAWSManaged(policy) || named.Bare && awspolicy.LooksLikeAWS(name)):
			warn("AWS's policy %s has the path %s. Did you mean %s?", name, known.Path, known.ARN(s.env.Partition))
		case offline.IsAWSManaged(policy) || named.Bare:
			if near, found := in.nearest(name, offline.IsAWSManaged(policy)); found {
				warn("%s is not an AWS managed policy that is known here. Did you mean %s?", name, near.ARN(s.env.Partition))
			}
		}
	}
}

// nearest remembers its answers, since each way that the conditions can go asks again.
func (in *Inspection) nearest(name string, meantAsAWS bool) (awspolicy.Policy, bool) {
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
