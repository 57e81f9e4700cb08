//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// withTranslator runs Python that imports AWS's SAM translator, and decodes what it prints. The translator makes no call.
func withTranslator(t *testing.T, region, script string, result any, args ...string) {
	t.Helper()
	environment := []string{"AWS_DEFAULT_REGION=" + region, "AWS_REGION=" + region}
	must(t, json.Unmarshal([]byte(run(t, environment, "python", append([]string{"-c", script}, args...)...)), result))
}

const translateRoles = `
import json, sys
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse
print(json.dumps({mode: Translator(None, Parser()).translate(yaml_parse(open(sys.argv[1]).read()), {"Mode": mode}) for mode in sys.argv[2:]}))
`

// rolesOf gives each active role's path, boundary and managed policies.
func rolesOf(t *testing.T, e *cfntemplate.Evaluator) map[string][]string {
	t.Helper()
	roles := map[string][]string{}
	for _, r := range e.Template.Resources {
		if r.Type != "AWS::IAM::Role" || e.LeftOut(r) {
			continue
		}
		value, err := e.Value(r.Properties.Only("Path", "PermissionsBoundary", "ManagedPolicyArns"))
		must(t, err)
		roles[r.LogicalID] = []string{}
		for name, held := range value.(map[string]any) {
			for _, text := range cfntemplate.Strings(held) {
				roles[r.LogicalID] = append(roles[r.LogicalID], name+" "+text)
			}
		}
		slices.Sort(roles[r.LogicalID])
	}
	return roles
}

func TestGeneratedRolesAreTheTranslators(t *testing.T) {
	const file = "testdata/sam-roles.yaml"
	source, err := cfntemplate.Load(file)
	must(t, err)
	for region, partition := range map[string]string{"us-east-1": "aws", "us-gov-west-1": "aws-us-gov"} {
		var byMode map[string]json.RawMessage
		withTranslator(t, region, translateRoles, &byMode, "test/e2e/"+file, "Active", "Disabled")
		for mode, text := range byMode {
			parameters := map[string]string{"Mode": mode}
			theirs, err := cfntemplate.Parse("translated", text)
			must(t, err)
			ours, err := source.Expand(parameters)
			must(t, err)
			roles := func(template *cfntemplate.Template) map[string][]string {
				return rolesOf(t, &cfntemplate.Evaluator{Template: template, Parameters: parameters, AccountID: "123456789012", Region: region, Partition: partition})
			}
			if diff := cmp.Diff(roles(theirs), roles(ours)); diff != "" || len(roles(ours)) == 0 {
				t.Errorf("%s, %s (-translator +ours):\n%s", region, mode, diff)
			}
			var connected, doubted []string
			for _, r := range theirs.Resources {
				if r.Type == "AWS::IAM::ManagedPolicy" {
					connected = append(connected, r.Properties.Get("Roles").Items[0].Get("Ref").Text)
				}
			}
			for _, r := range ours.Resources {
				if r.MayHoldMore != "" {
					doubted = append(doubted, r.LogicalID)
				}
			}
			if slices.Sort(connected); len(connected) == 0 || !slices.Equal(connected, slices.Sorted(slices.Values(doubted))) {
				t.Errorf("the translator attaches its own policies to %v, and %v may hold more", connected, doubted)
			}
		}
	}
}

// When this fails, the translator has learnt something new: find out whether it gives the role a policy.
func TestEveryPropertyAndEventOfTheTranslatorIsFamiliar(t *testing.T) {
	var kinds map[string]struct{ Properties, Events []string }
	withTranslator(t, "us-east-1", `
import json
from samtranslator.model.sam_resources import SamFunction, SamStateMachine
print(json.dumps({kind.resource_type: {"Properties": list(kind.property_types), "Events": [event for event in kind.event_resolver.resource_types if event]} for kind in (SamFunction, SamStateMachine)}))
`, &kinds)
	for kind, known := range kinds {
		var entries []string
		for _, property := range slices.DeleteFunc(known.Properties, func(name string) bool { return name == "Role" }) {
			entries = append(entries, property+": x")
		}
		for _, event := range known.Events {
			entries = append(entries, "Events: {E: {Type: "+event+"}}")
		}
		for _, entry := range entries {
			source, err := cfntemplate.Parse("t", fmt.Appendf(nil, "Transform: AWS::Serverless-2016-10-31\nResources: {A: {Type: '%s', Properties: {%s}}}", kind, entry))
			must(t, err)
			expanded, err := source.Expand(nil)
			must(t, err)
			if doubt := expanded.Resource("ARole").MayHoldMore; doubt != "" {
				t.Errorf("%s with %s: %s", kind, entry, doubt)
			}
		}
	}
}

func TestKnownPoliciesAreAWSs(t *testing.T) {
	var arns map[string]string
	withTranslator(t, "us-east-1", `
import json
from samtranslator.internal.managed_policies import get_bundled_managed_policy_map
print(json.dumps(get_bundled_managed_policy_map("aws")))
`, &arns)
	// The translator's list is older than this policy, which its own code attaches.
	const newer = "AWSLambdaBasicDurableExecutionRolePolicy"
	for _, policy := range awspolicy.All() {
		if arn := arns[policy.Name]; arn != policy.ARN("aws") && (arn != "" || policy.Name != newer) {
			t.Errorf("%s is %q in the translator's list", policy.ARN("aws"), arn)
		}
	}
	for name, arn := range arns {
		if near, found := awspolicy.Nearest(name, true); found && !strings.Contains(arn, "/aws-service-role/") {
			t.Errorf("the real policy %s would be taken for a slip for %s; add it to the known ones", arn, near.Name)
		}
	}
}
