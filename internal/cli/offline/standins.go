package offline

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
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
	props.SettleSeconds: "0", "ServiceTimeout": "3600", "Path": "/",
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

func expressionOf(value any) string {
	unknown, _ := value.(cfntemplate.Unknown)
	return unknown.Expression
}

// noteUses records what a property does with each value that only AWS knows.
func (s *simulation) noteUses(evaluator *cfntemplate.Evaluator, property string, n *cfntemplate.Node) {
	record := func(expression string, u use) {
		old := s.assumed.uses[expression]
		if s.standIn("x", use{property: property}) == "x" && arnKinds[property] == "" && old.property != "" {
			u.property = old.property // This one asks for no form.
		}
		s.assumed.uses[expression] = use{u.property, u.split || old.split, u.account || old.account}
	}
	value, _ := evaluator.Value(n) // The caller has met any error.
	for _, item := range append(items(value), value) {
		record(expressionOf(item), use{property: property})
		for _, match := range unknownAccount.FindAllStringSubmatch(expressionOf(item), -1) {
			record(match[1], use{account: true})
		}
	}
	n.Visit(func(part *cfntemplate.Node) {
		if split := part.Get("Fn::Split"); split != nil && len(split.Items) == 2 {
			whole, _ := evaluator.Value(split.Items[1])
			record(expressionOf(whole), use{property: property, split: split.Items[0].Text == ":" || split.Items[0].Text == "/"})
		}
	})
}

// standIn makes up a value that suits its use. The same source gives the same value.
func (s *simulation) standIn(source string, u use) string {
	name := cmp.Or(strings.Trim(asName(source), "-"), "value")
	tail := func(length int) string { return name[max(0, len(name)-length):] }
	switch kind := arnKinds[u.property]; {
	case u.account:
		return s.home.account
	case optionStandIns[u.property] != "":
		return optionStandIns[u.property]
	case u.property == props.InstanceArn:
		return s.Cloud.SSO.InstanceARN
	case u.property == props.PermissionSetArn || u.property == props.PermissionSetName:
		return tail(32)
	case u.split || kind == "policy":
		return "arn:" + s.home.partition + ":iam::" + s.home.account + ":" + cmp.Or(kind, "role") + "/" + tail(64)
	}
	return tail(64)
}

// assumeExport makes up the value of an export that no simulated stack has.
func (s *simulation) assumeExport(export string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.assumed.uses["${import "+export+"}"]
	value := s.standIn(export, u)
	if u.property != "ServiceToken" {
		s.note("the export %s is assumed to be %s", export, value)
	} else if doubt := doubtExport(export); doubt != "" {
		s.note("%s", doubt)
	}
	return value
}

// assumeParameter makes up the value of a parameter that is read from Parameter Store.
func (s *simulation) assumeParameter(name, key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value := s.standIn(key, s.assumed.uses["${"+name+"}"])
	s.note("the parameter %s is read from Parameter Store, and assumed to be %s; give its value with -p %s=VALUE", name, value, name)
	return value
}

// assumeValue makes up a dynamic reference, or the result of a function that is not simulated.
func (s *simulation) assumeValue(logicalID, property, expression string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value := unknownPart.ReplaceAllStringFunc(expression, func(part string) string {
		u := use{account: s.assumed.uses[part].account}
		if part == expression {
			u.property = property
		}
		if strings.HasPrefix(part, "${Fn::") { // The expression does not tell one result from another.
			return s.standIn(logicalID+"-"+property, u)
		}
		return s.standIn(strings.TrimPrefix(strings.TrimPrefix(part, "{{resolve:"), "ssm:"), u)
	})
	s.note("%s of %s has a value that only AWS knows, assumed to be %s", property, logicalID, value)
	return value
}
