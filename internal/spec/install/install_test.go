package install_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/policylatch/policylatch"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/install"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/internal/version"
)

func evaluate(t *testing.T, site install.Site, parameters map[string]string) install.Provider {
	t.Helper()
	provider, err := install.Evaluate(site, withPolicies(parameters))
	if err != nil {
		t.Fatal(err)
	}
	return provider
}

func withPolicies(parameters map[string]string) map[string]string {
	all := map[string]string{"AllowedPolicies": "none"}
	maps.Copy(all, parameters)
	return all
}

func TestTheTemplateStatesTheCodesVersionAndFormat(t *testing.T) {
	environment := evaluate(t, install.Site{}, nil).Environment
	for name, want := range map[string]string{"POLICYLATCH_VERSION": version.Version, "POLICYLATCH_FORMAT": strconv.Itoa(table.Format)} {
		if got := environment[name]; got != want {
			t.Errorf("template.yaml sets %s to %s; change it to %s", name, got, want)
		}
	}
}

func TestEveryAcceptedListWorksInTheFunctionAndTheRole(t *testing.T) {
	const policy = "arn:aws:iam::aws:policy/ReadOnlyAccess"
	for value, allows := range map[string]bool{
		"*": true, "*,*": true, "none": false, "none,none": false, "none," + policy: true,
		policy + ", arn:*:iam::*:policy/app/*": true, "arn:*:iam::*:policy/app/*": false,
	} {
		provider := evaluate(t, install.Site{}, map[string]string{"AllowedPolicies": value, "AllowedBoundaries": value, "AllowedRemovals": value})
		limits, err := attach.ReadLimits(func(name string) string { return provider.Environment[name] })
		if err != nil {
			t.Fatalf("%s: %v", value, err)
		}
		for _, list := range []attach.AllowList{limits.Policies, limits.Boundaries, limits.Removals} {
			if list.Allows(policy) != allows {
				t.Errorf("%s allows %s: %v", value, policy, !allows)
			}
		}
		if bare := regexp.MustCompile(`"ArnLike":\{[^}]*"\*"`).Find(provider.RolePolicy); bare != nil {
			t.Errorf("%s puts a bare * in %s", value, bare)
		}
	}
}

// An entry that the template took and the function refused would fail every event.
func TestTheTemplateAndTheFunctionTakeTheSameAllowedAssignments(t *testing.T) {
	pattern := regexp.MustCompile("^(" + install.Template().Root.Get("Parameters").Get("AllowedAssignments").Get("AllowedPattern").String() + ")$")
	for entry, valid := range map[string]bool{
		"none": true, "*": true, "ReadOnly:group/*:*": true, "Dev*:user/a: b:111111111111": true, "*:group/x:r-abcd": true, "*:group/x:ou-abcd-11111111": true,
		"ReadOnly:group/*": false, "ReadOnly:sre:*": false, "Read Only:group/x:*": false, "*:group/x:ou-a-1": false, "*:group/x:Root/Prod": false, "*:group/:*": false,
	} {
		environment := evaluate(t, install.Site{}, map[string]string{"AllowedAssignments": entry}).Environment
		_, err := attach.ReadLimits(func(name string) string { return environment[name] })
		if pattern.MatchString(entry) != valid || (err == nil) != valid {
			t.Errorf("%s: the template takes it: %v; the function: %v", entry, pattern.MatchString(entry), err)
		}
	}
}

func TestWhichTableAnInstallUses(t *testing.T) {
	const here, there = "arn:aws:dynamodb:us-east-1:123456789012:table/", "arn:aws:dynamodb:eu-west-1:123456789012:table/"
	for _, c := range []struct {
		region, existing, variable, arn string
		makes                           bool
	}{
		{"none", "none", "policylatch", here + "policylatch", true},
		{"us-east-1", "none", "policylatch", here + "policylatch", true},
		{"eu-west-1", "none", there + "policylatch", there + "policylatch", false},
		{"none", "policylatch", "policylatch", here + "policylatch", false},
		{"us-east-1", "restored", "restored", here + "restored", false},
		{"eu-west-1", "restored", there + "restored", there + "restored", false},
		{"none", there + "restored", there + "restored", there + "restored", false},
		{"ap-south-1", there + "restored", there + "restored", there + "restored", false},
	} {
		parameters := withPolicies(map[string]string{"TableRegion": c.region, "ExistingTable": c.existing})
		provider := evaluate(t, install.Site{}, parameters)
		if got := provider.Environment["POLICYLATCH_TABLE"]; got != c.variable {
			t.Errorf("%v: the function uses %s", c, got)
		}
		if !strings.Contains(string(provider.RolePolicy), strconv.Quote(c.arn)) {
			t.Errorf("%v: the role's policy does not name the table", c)
		}
		e := install.Site{}.Evaluator(parameters)
		if output, err := e.Value(e.Template.Root.Get("Outputs").Get("TableArn").Get("Value")); output != c.arn {
			t.Errorf("%v: TableArn is %v, %v", c, output, err)
		}
		for _, id := range []string{"Table", "TableMarker"} {
			if made, _, err := e.Condition(e.Template.Resource(id).Condition); made != c.makes || err != nil {
				t.Errorf("%v: %s is made: %v, %v", c, id, made, err)
			}
		}
	}
}

func TestAnotherAccountsTableIsRefusedWithTheCause(t *testing.T) {
	_, err := install.Evaluate(install.Site{}, withPolicies(map[string]string{"ExistingTable": "arn:aws:dynamodb:us-east-1:999999999999:table/policylatch"}))
	if err == nil || !strings.Contains(err.Error(), "ExistingTableIsInAnotherAccount") {
		t.Errorf("got %v", err)
	}
}

// No source says that CloudFormation leaves an import alone in a branch that is not taken.
func TestTheTemplateImportsNothing(t *testing.T) {
	if strings.Contains(policylatch.Template, "ImportValue") {
		t.Error("template.yaml has an ImportValue")
	}
}

func TestANamedTopicAndBoundaryAreThoseOfEachAccountAndRegion(t *testing.T) {
	const topic, boundary = "arn:aws:sns:us-east-1:999999999999:alarms", "arn:aws:iam::aws:policy/PowerUserAccess"
	for _, c := range []struct {
		site                                     install.Site
		topic, boundary, wantTopic, wantBoundary string
	}{
		{install.Site{}, topic, boundary, topic, boundary},
		{install.Site{}, "alarms", "bound", "arn:aws:sns:us-east-1:123456789012:alarms", "arn:aws:iam::123456789012:policy/bound"},
		{install.Site{Partition: "aws-cn", Account: "222222222222", Region: "cn-north-1"}, "arn-alarms", "platform/bound",
			"arn:aws-cn:sns:cn-north-1:222222222222:arn-alarms", "arn:aws-cn:iam::222222222222:policy/platform/bound"},
	} {
		parameters := map[string]string{"AlarmTopic": c.topic, "RolePermissionsBoundary": c.boundary}
		e := c.site.Evaluator(withPolicies(parameters))
		for name, value := range parameters {
			if pattern := e.Template.Root.Get("Parameters").Get(name).Get("AllowedPattern").String(); !regexp.MustCompile("^(" + pattern + ")$").MatchString(value) {
				t.Errorf("%s does not take %s", name, value)
			}
		}
		if got, err := e.Value(e.Template.Resource("Role").Properties.Get("PermissionsBoundary")); got != c.wantBoundary {
			t.Errorf("the boundary %s is %v, %v", c.boundary, got, err)
		}
		for _, r := range e.Template.Resources {
			if r.Type != "AWS::CloudWatch::Alarm" {
				continue
			}
			if got, err := e.Value(r.Properties.Get("AlarmActions")); !slices.Equal(cfntemplate.Strings(got), []string{c.wantTopic}) {
				t.Errorf("given %s, %s notifies %v, %v", c.topic, r.LogicalID, got, err)
			}
		}
	}
}

// The table and its marker outlive a failed stack that is deleted, so nothing else that can fail may come after them.
func TestTheMarkerAndThenTheTableAreMadeLast(t *testing.T) {
	table, resource := install.Template().Resource("Table"), install.Template().Resource("TableMarker")
	if table.Properties.Get("DeletionProtectionEnabled").String() != "true" || table.Node.Get("DeletionPolicy").String() != "Retain" {
		t.Error("the table must be protected, and retained so that no rollback tries to delete it")
	}
	if !slices.Contains(table.DependsOn, "TableMarker") {
		t.Error("the table does not wait for the marker, so a second table could be made")
	}
	for _, schedule := range []string{"none", "rate(1 day)"} {
		e := install.Site{}.Evaluator(withPolicies(map[string]string{"DriftSchedule": schedule, "ReconcileSchedule": schedule}))
		graph, err := e.Dependencies()
		if err != nil {
			t.Fatal(err)
		}
		earlier := map[string]bool{}
		var visit func(id string)
		visit = func(id string) {
			earlier[id] = true
			for _, next := range graph[id] {
				visit(next)
			}
		}
		visit("TableMarker")
		e.Resource = func(id, _ string) (any, error) { visit(id); return id, nil }
		// The graph leaves out the references in Metadata and in SAM's Globals.
		for _, node := range []*cfntemplate.Node{resource.Node.Get("Metadata"), e.Template.Root.Get("Globals")} {
			if _, err := e.Value(node); err != nil {
				t.Fatal(err)
			}
		}
		for id := range graph {
			if !earlier[id] && id != "Table" {
				t.Errorf("with the schedule %s, the marker does not wait for %s", schedule, id)
			}
		}
	}
}

const (
	lambdaVariableBytes   = 4096
	inlinePolicyMaxLength = 10240
	// stopPolicyLength is kept free for the inline policy with which the runbook stops all changes.
	stopPolicyLength = 250
)

// fill adds items to a list for as long as Lambda would take the variables,
// which it measures as JSON. It returns the fullest parameters and the number added.
func fill(t *testing.T, site install.Site, base map[string]string, list string, item func(n int) string) (full map[string]string, count int) {
	t.Helper()
	with := func(count int) map[string]string {
		items := make([]string, count)
		for n := range items {
			items[n] = item(n)
		}
		parameters := maps.Clone(base)
		parameters[list] = strings.Join(items, ",")
		return parameters
	}
	size := func(parameters map[string]string) int {
		text, _ := json.Marshal(evaluate(t, site, parameters).Environment)
		return len(text)
	}
	count = 1 + (lambdaVariableBytes-size(with(1)))/(len(item(0))+1)
	if full = with(count); size(full) > lambdaVariableBytes || size(with(count+1)) <= lambdaVariableBytes {
		t.Fatalf("%d items of %s are not the most that fit", count, list)
	}
	return full, count
}

func TestAnyListsThatLambdaTakesFitTheRole(t *testing.T) {
	// Short patterns cost the policy the most, since each needs its quotes.
	const policy, target = "arn:*:iam::*:policy/*", "arn:*:iam::*:role/*"
	everything := map[string]string{
		"AllowedPolicies": policy, "AllowedTargets": target, "AllowedBoundaries": policy, "AllowedRemovals": policy,
		"IdentityCenterRegion": "us-gov-west-1", "ProvisionManagementAccount": "true", "DriftSchedule": "rate(1 day)",
		"AllowedAssignments": "*", "AllowInlineDeletion": "true",
	}
	longest := 0
	for _, site := range []install.Site{{Region: "ap-southeast-2"}, {Partition: "aws-us-gov", Region: "us-gov-west-1"}} {
		for _, list := range []string{"AllowedPolicies", "AllowedTargets", "AllowedBoundaries", "AllowedRemovals"} {
			full, _ := fill(t, site, everything, list, func(int) string { return everything[list] })
			e := site.Evaluator(full)
			inline, err := e.Value(e.Template.Resource("Role").Properties.Get("Policies").Items[0].Get("PolicyDocument"))
			if err != nil {
				t.Fatal(err)
			}
			text, _ := json.Marshal(inline)
			longest = max(longest, len(text))
		}
	}
	if room := inlinePolicyMaxLength - stopPolicyLength; longest > room {
		t.Errorf("the role's inline policy can have %d characters, and there is room for %d", longest, room)
	}

	_, sets := fill(t, install.Site{}, everything, "AllowedTargets", func(n int) string {
		return fmt.Sprintf("arn:aws:sso:::permissionSet/ssoins-1111111111111111/ps-%016d", n)
	})
	environment := evaluate(t, install.Site{}, everything).Environment
	for name := range environment {
		if strings.HasPrefix(name, "POLICYLATCH_ALLOWED_") || name == "POLICYLATCH_SKIP_ACCOUNTS" {
			environment[name] = ""
		}
	}
	fixed, _ := json.Marshal(environment)
	hundreds := func(n int) string { return fmt.Sprintf("%d,%d00", n/1000, n%1000/100) }
	guide, err := os.ReadFile("../../../docs/install.md")
	if err != nil {
		t.Fatal(err)
	}
	figures := []string{
		"about " + hundreds(lambdaVariableBytes-len(fixed)) + " characters",
		fmt.Sprintf(" %d full permission set ARNs", sets),
	}
	if slices.ContainsFunc(figures, func(figure string) bool { return !strings.Contains(string(guide), figure) }) {
		t.Errorf("docs/install.md must say %q", figures)
	}
}
