package cdk_test

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/jsii-runtime-go"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/policylatch/policylatch/cdk"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

func TestProviderDeploysWhatTheTemplateDoes(t *testing.T) {
	const (
		policies    = snsARN + ",arn:*:iam::*:policy/app/*"
		targets     = "arn:*:iam::*:role/app/*,arn:*:sso:::permissionSet/*"
		boundaries  = "arn:*:iam::*:policy/boundaries/*"
		assignments = "ReadOnly:group/*:*,Dev*:group/dev-*:ou-abcd-11111111"
		table       = "arn:aws:dynamodb:eu-west-1:" + account + ":table/policylatch"
		bound       = "arn:aws:iam::" + account + ":policy/bound"
		topic       = "arn:aws:sns:us-east-1:" + account + ":alarms"
	)
	list := func(text string) *[]*string { return jsii.Strings(strings.Split(text, ",")...) }
	for name, c := range map[string]struct {
		parameters map[string]string
		props      func(awscdk.Stack) *cdk.ProviderProps
	}{
		"defaults": {
			map[string]string{"AllowedPolicies": policies},
			func(awscdk.Stack) *cdk.ProviderProps { return &cdk.ProviderProps{AllowedPolicies: list(policies)} },
		},
		"boundaries only": {
			map[string]string{"AllowedPolicies": "none", "AllowedBoundaries": boundaries},
			func(awscdk.Stack) *cdk.ProviderProps {
				return &cdk.ProviderProps{AllowedPolicies: &[]*string{}, AllowedBoundaries: list(boundaries)}
			},
		},
		"Identity Center, with lists that are tokens": {
			map[string]string{"AllowedPolicies": policies, "AllowedTargets": targets, "IdentityCenterRegion": "eu-west-1"},
			func(stack awscdk.Stack) *cdk.ProviderProps {
				parameter := func(id, value string) *[]*string {
					return awscdk.NewCfnParameter(stack, &id, &awscdk.CfnParameterProps{Type: new("CommaDelimitedList"), Default: value}).ValueAsList()
				}
				return &cdk.ProviderProps{
					AllowedPolicies: parameter("Policies", policies), AllowedTargets: parameter("Targets", targets),
					IdentityCenterRegion: new("eu-west-1"),
				}
			},
		},
		"a bare star for each list": {
			map[string]string{"AllowedPolicies": "*", "AllowedBoundaries": "*", "AllowedRemovals": "*"},
			func(awscdk.Stack) *cdk.ProviderProps {
				return &cdk.ProviderProps{AllowedPolicies: list("*"), AllowedTargets: list("*"), AllowedBoundaries: list("*"), AllowedRemovals: list("*")}
			},
		},
		"a bare star that only the deploy knows, and a token among patterns": {
			map[string]string{"AllowedPolicies": "*", "AllowedRemovals": snsARN + "," + kinesisARN},
			func(stack awscdk.Stack) *cdk.ProviderProps {
				all := awscdk.NewCfnParameter(stack, new("All"), &awscdk.CfnParameterProps{Type: new("CommaDelimitedList"), Default: "*"})
				one := awscdk.NewCfnParameter(stack, new("One"), &awscdk.CfnParameterProps{Default: kinesisARN})
				return &cdk.ProviderProps{AllowedPolicies: all.ValueAsList(), AllowedRemovals: &[]*string{new(snsARN), one.ValueAsString()}}
			},
		},
		"the table's own region": {
			map[string]string{"AllowedPolicies": policies, "TableRegion": "us-east-1"},
			func(awscdk.Stack) *cdk.ProviderProps {
				return &cdk.ProviderProps{AllowedPolicies: list(policies), TableRegion: new("us-east-1")}
			},
		},
		"a second region": {
			map[string]string{"AllowedPolicies": policies, "TableRegion": "eu-west-1"},
			func(awscdk.Stack) *cdk.ProviderProps {
				return &cdk.ProviderProps{AllowedPolicies: list(policies), TableRegion: new("eu-west-1")}
			},
		},
		"everything on": {
			map[string]string{
				"AllowedPolicies": policies, "AllowedTargets": targets, "AllowedBoundaries": boundaries, "AllowedRemovals": kinesisARN,
				"IdentityCenterRegion": "eu-west-1", "ProvisionManagementAccount": "true", "ExistingTable": table,
				"RolePermissionsBoundary": bound, "LogRetentionDays": "30", "DriftSchedule": "rate(1 day)", "AlarmTopic": topic,
				"SkipAccounts": "111111111111,222222222222", "AllowedAssignments": assignments, "AllowInlineDeletion": "true", "ReconcileSchedule": "rate(1 hour)",
			},
			func(stack awscdk.Stack) *cdk.ProviderProps {
				return &cdk.ProviderProps{
					AllowedPolicies: list(policies), AllowedTargets: list(targets),
					AllowedBoundaries: list(boundaries), AllowedRemovals: list(kinesisARN),
					IdentityCenterRegion: new("eu-west-1"), ProvisionManagementAccount: new(true), SkipAccounts: list("111111111111,222222222222"),
					ExistingTable:           awsdynamodb.Table_FromTableArn(stack, new("Table"), new(table)),
					RolePermissionsBoundary: awsiam.ManagedPolicy_FromManagedPolicyArn(stack, new("Bound"), new(bound)),
					AllowedAssignments:      list(assignments), AllowInlineDeletion: new(true),
					ReconcileSchedule: awsevents.Schedule_Rate(awscdk.Duration_Hours(jsii.Number(1))),
					LogRetention:      awslogs.RetentionDays_ONE_MONTH,
					DriftSchedule:     awsevents.Schedule_Rate(awscdk.Duration_Days(jsii.Number(1))),
					AlarmTopic:        awssns.Topic_FromTopicArn(stack, new("Topic"), new(topic)),
				}
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			stack := newStack(t)
			cdk.NewProvider(stack, new("Provider"), c.props(stack))
			template, err := cfntemplate.Load("../template.yaml")
			must(t, err)
			want, got := deployed(t, template, c.parameters), deployed(t, synth(t, stack).template, nil)
			if diff := cmp.Diff(want, got, cmpopts.SortSlices(func(a, b any) bool { return text(a) < text(b) })); diff != "" {
				t.Errorf("(-template.yaml +Provider):\n%s", diff)
			}
		})
	}
}

// deployed is a template's evaluated resources and exports, apart from the
// code, under keys that do not depend on logical ids.
func deployed(t *testing.T, template *cfntemplate.Template, parameters map[string]string) map[string]any {
	t.Helper()
	key := func(r *cfntemplate.Resource) string {
		kind := strings.Replace(r.Type, "Serverless", "Lambda", 1)
		if kind == "AWS::Lambda::Permission" {
			return kind + " " + regexp.MustCompile("Drift|Reconcile").FindString(r.LogicalID)
		}
		return strings.TrimSpace(kind + " " + r.Properties.Get("Description").String() + r.Properties.Get("MetricName").String())
	}
	e := &cfntemplate.Evaluator{
		Template: template, Parameters: parameters, AccountID: account, Region: "us-east-1", Partition: "aws",
		Resource: func(logicalID, attribute string) (any, error) {
			r := template.Resource(logicalID)
			if name := r.Properties.Get("TableName").String(); name != "" {
				return map[string]string{"": name, "Arn": "arn:aws:dynamodb:us-east-1:" + account + ":table/" + name}[attribute], nil
			}
			return key(r) + "." + attribute, nil
		},
	}
	must(t, e.CheckParameters())

	all := map[string]any{}
	for _, r := range template.Resources {
		holds, _, err := e.Condition(r.Condition)
		must(t, err)
		if !holds {
			continue
		}
		properties, err := e.Properties(r)
		must(t, err)
		if r.Type == "AWS::Serverless::Function" {
			globals, err := e.Value(template.Root.Get("Globals").Get("Function"))
			must(t, err)
			maps.Copy(properties, globals.(map[string]any))
		}
		for _, name := range []string{"Code", "CodeUri"} {
			delete(properties, name)
		}
		for _, policy := range []string{"DeletionPolicy", "UpdateReplacePolicy"} {
			if value := r.Node.Get(policy); value != nil {
				properties[policy] = value.String()
			}
		}
		all[key(r)] = unwrapped(properties)
	}
	outputs, err := e.Outputs()
	must(t, err)
	for _, output := range outputs {
		if output.Export != "" {
			all["export "+output.Export] = output.Value
		}
	}
	return all
}

// unwrapped writes a list of one as its item, as the CDK does in policies.
func unwrapped(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = unwrapped(item)
		}
	case []any:
		for i, item := range value {
			value[i] = unwrapped(item)
		}
		if len(value) == 1 {
			return value[0]
		}
	}
	return value
}

func text(value any) string {
	s, _ := value.(string)
	return s
}
