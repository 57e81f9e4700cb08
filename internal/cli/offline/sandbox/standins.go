package sandbox

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// use decides the form of the stand-in for a value that only AWS knows.
type use struct {
	// property is the one that the value fills.
	property string
	// split marks an ARN that the template takes apart, and account the account in one that it builds.
	split, account bool
}

// optionStandIns are the options' defaults.
var optionStandIns = map[string]string{
	props.Exclusive: "false", props.IfAlreadyAttached: "Keep", props.MaxRemovals: "10", props.Provision: "true",
	props.AutoRepair: "false", props.DeleteInlinePolicies: "false",
	props.SettleSeconds: "0", "ServiceTimeout": "3600", "Path": "/", "PrincipalType": "GROUP", "TargetType": "AWS_ACCOUNT",
}

// arnKinds say what an ARN in a property is of.
var arnKinds = map[string]string{
	props.RoleName: "role", props.Roles: "role", props.UserName: "user", props.Users: "user", props.GroupName: "group", props.Groups: "group",
	props.PolicyArn: "policy", props.PolicyArns: "policy", "ManagedPolicyArns": "policy", "ManagedPolicies": "policy", "PermissionsBoundary": "policy",
}

var (
	// unknownPart is one value that only AWS knows, in an expression.
	unknownPart    = regexp.MustCompile(`\{\{resolve:.*?\}\}|\$\{[^}]*\}`)
	unknownAccount = regexp.MustCompile(`:iam::(` + unknownPart.String() + `):`)
)

// noteUses records what a property does with each value that only AWS knows.
func (s *Account) noteUses(evaluator *cfntemplate.Evaluator, property string, n *cfntemplate.Node) {
	record := func(expression string, u use) {
		old := s.assumed.uses[expression]
		if s.formOf("x", use{property: property}) == "x" && arnKinds[property] == "" && old.property != "" {
			u.property = old.property // This one asks for no form.
		}
		s.assumed.uses[expression] = use{u.property, u.split || old.split, u.account || old.account}
	}
	evaluator.OnBranch = func(value any) {
		for _, item := range append(offline.Items(value), value) {
			s.NoteSpelling(offline.Text(item))
			record(offline.ExpressionOf(item), use{property: property})
			for _, match := range unknownAccount.FindAllStringSubmatch(offline.ExpressionOf(item), -1) {
				record(match[1], use{account: true})
			}
		}
	}
	value, _ := evaluator.Value(n) // The deploy reports the error.
	evaluator.OnBranch(value)
	evaluator.OnBranch = nil
	n.Visit(func(part *cfntemplate.Node) {
		if split := part.Get("Fn::Split"); split != nil && len(split.Items) == 2 {
			whole, _ := evaluator.Value(split.Items[1])
			record(offline.ExpressionOf(whole), use{property: property, split: split.Items[0].Text == ":" || split.Items[0].Text == "/"})
			for item := range strings.SplitSeq(offline.ExpressionOf(whole), ",") {
				if split.Items[0].Text == "," && unknownPart.FindString(item) == item {
					record(item, use{property: property})
				}
			}
		}
		// A list that is joined by commas is split again, into items of the property.
		if join := part.Get("Fn::Join"); join != nil && len(join.Items) == 2 && join.Items[0].Text == "," {
			list, _ := evaluator.Value(join.Items[1])
			record(offline.ExpressionOf(list), use{property: property})
		}
	})
}

// standIn makes up a value that suits its use. The same source gives the same value.
func (s *Account) standIn(source string, u use) string {
	value := s.formOf(source, u)
	if optionStandIns[u.property] == "" {
		s.assumed.standIns[strings.ToLower(offline.LastPart(value))] = true
	}
	return value
}

func (s *Account) formOf(source string, u use) string {
	name := cmp.Or(strings.Trim(offline.AsName(source), "-"), "value")
	tail := func(length int) string { return name[max(0, len(name)-length):] }
	switch kind := arnKinds[u.property]; {
	case u.account:
		return s.Env.Account
	case optionStandIns[u.property] != "":
		return optionStandIns[u.property]
	case u.property == "ServiceToken":
		return s.ServiceToken
	case u.property == "ManagedPolicies":
		return "arn:" + s.Env.Partition + ":iam::aws:policy/" + tail(64)
	case u.property == props.InstanceArn:
		return s.Cloud.SSO.InstanceARN
	case u.property == props.PermissionSetArn || u.property == props.PermissionSetName || u.property == props.PermissionSets:
		return tail(32)
	case u.property == props.OrganizationalUnits || u.property == props.ExceptOrganizationalUnits:
		return org.RootName + "/" + tail(64)
	case u.split || kind == "policy":
		return "arn:" + s.Env.Partition + ":iam::" + s.Env.Account + ":" + cmp.Or(kind, "role") + "/" + tail(64)
	}
	return tail(64)
}

// guessed notes a stand-in. It counts as a guess unless its property has no bearing on who holds what.
func (s *Account) guessed(property, what, note string) {
	if property == "ServiceToken" || property == props.InstanceArn {
		return
	}
	s.Note("%s", note)
	if !slices.Contains([]string{"Trigger", "ServiceTimeout", props.SettleSeconds}, property) {
		s.notes.Guesses = append(s.notes.Guesses, what)
	}
}

// assumeExport makes up the value of an export that no simulated stack has.
func (s *Account) assumeExport(export string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.assumed.uses["${import "+export+"}"]
	value := s.standIn(export, u)
	s.guessed(u.property, "the real value of the export "+export, fmt.Sprintf("the export %s is assumed to be %s", export, value))
	return value
}

// parameterStandIn makes up the value of a parameter that has no default, or that is read from Parameter Store under a key.
func (s *Account) parameterStandIn(name, key string) string {
	if allowed, restricted := s.assumed.firstAllowed[name]; restricted && key == "" {
		return allowed
	}
	return s.standIn(cmp.Or(key, name), s.assumed.uses["${"+name+"}"])
}

func (s *Account) assumeParameter(name, key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, why := s.parameterStandIn(name, key), "is read from Parameter Store"
	if key == "" {
		why = "has no default"
	}
	s.guessed(s.assumed.uses["${"+name+"}"].property, RealValueOfParameter(name),
		fmt.Sprintf("the parameter %s %s, and is assumed to be %s; give its value with -p %s=VALUE", name, why, value, name))
	return value
}

// assumeValue makes up a dynamic reference, or an attribute or a function's result that is not simulated.
func (s *Account) assumeValue(logicalID, property, expression string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value := unknownPart.ReplaceAllStringFunc(expression, func(part string) string {
		u := use{account: s.assumed.uses[part].account || strings.Contains(expression, ":iam::"+part+":")}
		if part == expression {
			u.property = property
		}
		if strings.HasPrefix(part, "${if ") || strings.HasPrefix(part, "${Fn::") && !strings.Contains(part, " ") {
			return s.standIn(logicalID+"-"+property, u) // The expression does not tell one result from another.
		}
		return s.standIn(strings.TrimPrefix(strings.TrimPrefix(part, "{{resolve:"), "ssm:"), u)
	})
	s.guessed(property, "the real value of "+property+" of "+logicalID, fmt.Sprintf("%s of %s has a value that only AWS knows, assumed to be %s", property, logicalID, value))
	return value
}

// holdsStandIn reports whether part of a name was made up.
func (s *Account) holdsStandIn(name string) bool {
	name = strings.ToLower(name)
	for standIn := range s.assumed.standIns {
		if standIn != "" && strings.Contains(name, standIn) {
			return true
		}
	}
	return false
}

// namedAfterUnnamedStack reports whether a name begins with that of a stack whose real name nobody gave.
// CloudFormation begins the names that it generates with the stack's, so the real name will differ.
func (s *Account) namedAfterUnnamedStack(name string) bool {
	for stack, unnamed := range s.EverDeployed {
		if unnamed && strings.HasPrefix(name, stack+"-") {
			return true
		}
	}
	return false
}

// allow adds an ARN to one of the simulated provider's lists.
func (s *Account) allow(list *attach.AllowList, arn string) {
	list.Patterns = append(slices.Clip(list.Patterns), strings.ReplaceAll(arn, ",", "*"))
	s.Obey(s.Install)
}

// allowIfUnknown keeps AllowedTargets from refusing a target for a name or an id that is not its real one.
func (s *Account) allowIfUnknown(target attach.Target) {
	list := &s.Install.Targets
	if list.Unlimited {
		return
	}
	principal, exists := s.Cloud.IAM.Get(simulatedKinds[target.Kind], target.Name)
	arn, madeUp := principal.ARN, false
	if target.Kind == attach.PermissionSet {
		var set awssim.PermissionSet
		set, exists = s.Cloud.SSO.Get(target.Name)
		arn, madeUp = set.ARN, !s.assumed.targets[offline.NameKey(target.Kind, set.ARN)]
	} else if !s.assumed.targets[target.Key()] && !s.assumed.made[target.Key()] {
		madeUp = s.namedAfterUnnamedStack(principal.Name)
	}
	if exists && !list.Allows(arn) && (madeUp && offline.AllowsSomeName(*list, arn) || s.holdsStandIn(target.Name)) {
		s.allow(list, arn)
	}
}

// allowPolicyIfUnknown does the same for a policy.
func (s *Account) allowPolicyIfUnknown(named inspect.NamedPolicy, purpose attach.Purpose) {
	list := &s.Install.Policies
	if purpose == attach.Boundary {
		list = &s.Install.Boundaries
	}
	arn := string(named.Policy)
	if list.Allows(arn) {
		return
	}
	generated := s.namedAfterUnnamedStack(named.Policy.Name()) && !s.assumed.made[offline.NameKey(native.PolicyKind, named.Policy.Name())]
	if named.AllowedBy(*list, s.Env) || generated && offline.AllowsSomeName(*list, arn) || s.holdsStandIn(named.Policy.Name()) {
		s.allow(list, arn)
	}
}

// RealValueOfParameter names the guess at a parameter.
func RealValueOfParameter(name string) string {
	return "the real value of the parameter " + name + " (give -p)"
}
