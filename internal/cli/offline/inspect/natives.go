package inspect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// assignmentIDs are the forms that Identity Center takes in a native assignment.
var assignmentIDs = []struct {
	property string
	fits     func(string) bool
	want     string
}{
	{"TargetId", offline.IsAccountID, "an account's id of 12 digits, in quotes. A native assignment takes no name or organisational unit"},
	{"TargetType", regexp.MustCompile(`^AWS_ACCOUNT$`).MatchString, "AWS_ACCOUNT"},
	{"PrincipalType", regexp.MustCompile(`^(GROUP|USER)$`).MatchString, "GROUP or USER"},
	{"PrincipalId", props.IsAssigneeID, "the group's or the user's id in the identity store. A native assignment takes no name"},
}

// checkNatives reports what AWS refuses in the native resources that hold access.
func (in *Inspection) checkNatives(s *Survey) {
	for _, h := range s.Holdings {
		for _, policy := range h.policies {
			in.checkAWSPolicy(s, h.Resource, h.property, policy)
		}
	}
	for _, r := range in.template.Resources {
		if r.Type != native.Assignment || s.Evaluator.LeftOut(r) {
			continue
		}
		for _, id := range assignmentIDs {
			// A blank stands for a parameter that a deploy is to give.
			value, _ := s.Evaluator.Value(r.Properties.Get(id.property)) // Dependencies reports the error.
			if text, known := value.(string); known && text != "" && !id.fits(text) {
				in.block(r, id.property, "%s holds %s. Give %s.", id.property, props.Quote(text), id.want)
			}
		}
	}
}

// checkAWSPolicy reports one of AWS's policies that is written as the account's own, or that only AWS may attach.
func (in *Inspection) checkAWSPolicy(s *Survey, r *cfntemplate.Resource, property string, policy attach.Policy) {
	if !strings.Contains(string(policy), ":policy/") || s.IsMadeUp(string(policy)) {
		return
	}
	switch known, isKnown := awspolicy.Named(policy.Name()); {
	case offline.IsAWSManaged(policy):
		if policy.Path() == serviceLinkedPath {
			in.block(r, property, "%s goes only on a service-linked role, and AWS attaches it there itself. Name another policy.", policy.Name())
		}
	// An account may well have a policy of its own under a short name such as Billing, or under a path of its own.
	case isKnown && awspolicy.IsDistinctive(policy.Name()) && (policy.Path() == "/" || policy.Path() == known.Path) &&
		!policy.IsReference() && s.Made[offline.NameKey(native.PolicyKind, policy.Name())] == nil:
		in.report(Warning, r, property, "%s is written as a policy of the account, but that policy is AWS's. Did you mean %s?", policy.Name(), known.ARN(s.env.Partition))
	}
}

// block reports an error that fails a real deploy, and that the simulator would not notice.
func (in *Inspection) block(r *cfntemplate.Resource, key, format string, args ...any) {
	found := findingAt(Error, r, key, format, args...)
	found.Blocks = true
	in.add(found)
}

// checkOctalAccounts looks through every file of the stack, since an id may reach a resource through a parameter or a mapping.
func (in *Inspection) checkOctalAccounts() {
	seen := map[*cfntemplate.Node]bool{}
	for _, r := range slices.Concat(in.template.Resources, in.template.Omitted) {
		if seen[r.Document()] {
			continue
		}
		seen[r.Document()] = true
		r.Document().Visit(func(n *cfntemplate.Node) {
			if n.Octal {
				in.add(Finding{File: r.File, Line: n.Line, Severity: Warning, Kind: "octal", Message: fmt.Sprintf(
					"without quotes, %s is read as a number, which is not that account's id. Write %[1]q.", n.Text)})
			}
		})
	}
}

// checkSAMPolicies warns of a list where SAM takes one policy. It puts the function in the role's list as it is, whatever that gives.
func (in *Inspection) checkSAMPolicies() {
	for _, r := range in.template.Resources {
		if !r.Generated {
			continue
		}
		for _, entry := range r.Properties.Get("ManagedPolicyArns").Items {
			parameter := r.Section("Parameters").Get(entry.Get("Ref").String())
			if strings.Contains(parameter.Get("Type").String(), "List") || entry.Get("Fn::Split") != nil {
				in.add(Finding{File: r.File, Line: entry.Line, Severity: Warning, Resource: r.LogicalID, Kind: "list in Policies",
					Message: "Policies is given a list by a function. SAM makes that a list inside ManagedPolicyArns, which takes only strings. Give each policy with Fn::Select."})
			}
		}
	}
}
