package main

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/policylatch/policylatch"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/install"
)

func generate(t *testing.T, write func(io.Writer, *yaml.Node) error) *cfntemplate.Template {
	t.Helper()
	node, err := convert(policylatch.Template)
	must(t, err)
	var text bytes.Buffer
	must(t, write(&text, node))
	if strings.Contains(text.String(), "Serverless") {
		t.Errorf("the template still needs the transform:\n%s", &text)
	}
	template, err := cfntemplate.Parse("stackset", text.Bytes())
	must(t, err)
	return template
}

// instance is the properties of each resource that one stack instance makes.
func instance(t *testing.T, template *cfntemplate.Template, site install.Site) map[string]map[string]any {
	t.Helper()
	e := site.Evaluator(map[string]string{
		"AllowedPolicies": "arn:*:iam::aws:policy/AmazonSNS*", "TableRegion": "eu-west-1",
		"CodeBucketPrefix": "acme-code", "CodeKey": "v1/policylatch.zip",
	})
	e.Template = template
	must(t, e.CheckParameters())
	made := map[string]map[string]any{}
	for _, r := range template.Resources {
		holds, _, err := e.Condition(r.Condition)
		if must(t, err); holds {
			made[r.LogicalID], err = e.Properties(r)
			must(t, err)
		}
	}
	return made
}

func TestOneSetOfParametersServesEveryAccountAndRegion(t *testing.T) {
	asYAML, asJSON := generate(t, writeYAML), generate(t, writeJSON)
	for _, account := range []string{"111111111111", "222222222222"} {
		for region, wantTable := range map[string]string{
			"eu-west-1": "policylatch",
			"us-east-1": "arn:aws:dynamodb:eu-west-1:" + account + ":table/policylatch",
		} {
			site := install.Site{Account: account, Region: region}
			made := instance(t, asYAML, site)
			if diff := cmp.Diff(made, instance(t, asJSON, site)); diff != "" {
				t.Errorf("%v (-YAML +JSON):\n%s", site, diff)
			}
			if makesTable := made["Table"] != nil; makesTable != (region == "eu-west-1") {
				t.Errorf("%v makes a table: %v", site, makesTable)
			}
			for _, id := range []string{"Function", "OnFailureFunction"} {
				variables := made[id]["Environment"].(map[string]any)["Variables"].(map[string]any)
				if got := variables["POLICYLATCH_TABLE"]; got != wantTable {
					t.Errorf("%v: %s uses the table %v, want %s", site, id, got, wantTable)
				}
				wantCode := map[string]any{"S3Bucket": "acme-code-" + region, "S3Key": "v1/policylatch.zip"}
				if diff := cmp.Diff(any(wantCode), made[id]["Code"]); diff != "" {
					t.Errorf("%v: the code of %s (-want +got):\n%s", site, id, diff)
				}
			}
		}
	}
}

func TestTheTablesRegionMustBeGiven(t *testing.T) {
	parameter := generate(t, writeYAML).Root.Get("Parameters").Get("TableRegion")
	pattern := regexp.MustCompile("^(" + parameter.Get("AllowedPattern").String() + ")$")
	if parameter.Get("Default") != nil || pattern.MatchString("none") || !pattern.MatchString("us-gov-west-1") {
		t.Errorf("TableRegion has the default %q and the pattern %s", parameter.Get("Default"), pattern)
	}
}

func TestWhatOnlySAMCanExpandIsRefused(t *testing.T) {
	for want, change := range map[string][2]string{
		"Function: Events may need":                  {"      CodeUri: .\n", "      Events: {}\n"},
		"Function: Timeout is also in Globals":       {"      CodeUri: .\n", "      Timeout: 3\n"},
		"Table: AWS::Serverless::SimpleTable needs ": {"AWS::DynamoDB::Table", "AWS::Serverless::SimpleTable"},
	} {
		if _, err := convert(strings.Replace(policylatch.Template, change[0], change[1], 1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
