package cdk

import (
	"fmt"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
)

// This file uses the Cfn classes because the packages of event targets and
// alarm actions would add much of the CDK to every user's build.

// schedule adds the template's rule for a task, Reconcile or Drift, unless that is switched off.
func schedule(provider *Provider, t *template, task string) {
	r := t.Template.Resource(task + "Rule")
	if !t.has(r) {
		return
	}
	settings := &awsevents.CfnRuleProps{
		Description:        new(r.Properties.Get("Description").String()),
		ScheduleExpression: new(fmt.Sprint(t.value(r.Properties.Get("ScheduleExpression")))),
		State:              new("ENABLED"),
		Targets: []any{&awsevents.CfnRule_TargetProperty{
			Id:    new("policylatch"),
			Arn:   provider.function.FunctionArn(),
			Input: new(r.Properties.Get("Targets").Items[0].Get("Input").String()),
		}},
	}
	if name := r.Properties.Get("Name"); name != nil {
		settings.Name = new(name.String())
	}
	rule := awsevents.NewCfnRule(provider, &r.LogicalID, settings)
	awslambda.NewCfnPermission(provider, new(task+"Permission"), &awslambda.CfnPermissionProps{
		Action:       new("lambda:InvokeFunction"),
		FunctionName: provider.function.FunctionArn(),
		Principal:    new("events.amazonaws.com"),
		SourceArn:    rule.AttrArn(),
	})
}

// addAlarms adds each alarm of the template whose condition holds.
func addAlarms(provider *Provider, p *ProviderProps, t *template) {
	var actions *[]any
	if p.AlarmTopic != nil {
		actions = &[]any{p.AlarmTopic.TopicArn()}
	}
	for _, r := range t.Template.Resources {
		if r.Type != "AWS::CloudWatch::Alarm" || !t.has(r) {
			continue
		}
		text := func(property string) *string { return new(r.Properties.Get(property).String()) }
		// The template is ours, and cfn-lint checks that these are numbers.
		number := func(property string) *float64 {
			value, _ := strconv.ParseFloat(*text(property), 64)
			return &value
		}
		awscloudwatch.NewCfnAlarm(provider, &r.LogicalID, &awscloudwatch.CfnAlarmProps{
			AlarmDescription:   text("AlarmDescription"),
			Namespace:          text("Namespace"),
			MetricName:         text("MetricName"),
			Statistic:          text("Statistic"),
			Period:             number("Period"),
			EvaluationPeriods:  number("EvaluationPeriods"),
			ComparisonOperator: text("ComparisonOperator"),
			Threshold:          number("Threshold"),
			TreatMissingData:   text("TreatMissingData"),
			AlarmActions:       actions,
		})
	}
}
