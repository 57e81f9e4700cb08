package cdk

import (
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
	"github.com/policylatch/policylatch/internal/spec/synthesis"
)

// IfAlreadyAttached says what becomes of a policy that was attached before any claim.
type IfAlreadyAttached string

const (
	// Keep leaves the policy attached after the last claim goes. It is the default.
	Keep = IfAlreadyAttached(attach.Keep)
	// Adopt detaches the policy when the last claim goes.
	Adopt = IfAlreadyAttached(attach.Adopt)
	// Fail refuses the attachment.
	Fail = IfAlreadyAttached(attach.Fail)
)

// draft gathers a custom resource's properties, and the faults in its props, until build adds it.
type draft struct {
	stack        awscdk.Stack
	resourceType string
	provider     *Provider
	timeout      awscdk.Duration
	// properties has no entry for a prop that was left out.
	properties map[string]any
	faults     []string
}

// options are the props that several constructs have.
type options struct {
	ifAlreadyAttached IfAlreadyAttached
	exclusive         *bool
	except            *[]*string
	maxRemovals       *float64
	autoRepair        *bool
	settleTime        awscdk.Duration
	trigger           *string
}

func newDraft(scope constructs.Construct, resourceType string, provider *Provider, timeout awscdk.Duration, o options) *draft {
	d := &draft{stack: awscdk.Stack_Of(scope), resourceType: resourceType, provider: provider, timeout: timeout, properties: map[string]any{}}
	if o.ifAlreadyAttached != "" {
		d.properties[props.IfAlreadyAttached] = string(o.ifAlreadyAttached)
	}
	set(d, props.Exclusive, o.exclusive)
	setList(d, props.Except, o.except, text)
	set(d, props.MaxRemovals, o.maxRemovals)
	set(d, props.AutoRepair, o.autoRepair)
	if o.settleTime != nil {
		set(d, props.SettleSeconds, o.settleTime.ToSeconds(nil))
	}
	set(d, "Trigger", o.trigger)
	return d
}

func set[T any](d *draft, property string, value *T) {
	if value != nil {
		d.properties[property] = *value
	}
}

func setList[T comparable](d *draft, property string, items *[]T, value func(T) any) {
	if items == nil {
		return
	}
	var missing T
	values := []any{}
	for i, item := range *items {
		if item == missing {
			d.refuse("`%s` has no value at index %d. Remove that item.", strings.Replace(property, props.PolicyArns, "Policies", 1), i)
			continue
		}
		values = append(values, value(item))
	}
	d.properties[property] = values
}

func (d *draft) refuse(format string, args ...any) {
	d.faults = append(d.faults, fmt.Sprintf(format, args...))
}

func (d *draft) require(prop string, given bool) {
	if !given {
		d.refuse("`%s` is required. What is imported works too.", prop)
	}
}

func (d *draft) setPolicy(policy awsiam.IManagedPolicy) {
	if policy != nil {
		d.properties[props.PolicyArn] = policyARN(policy)
	}
}

func text(item *string) any                      { return *item }
func policyARN(policy awsiam.IManagedPolicy) any { return *policy.ManagedPolicyArn() }

// build makes construct the parent of the custom resource. jsii takes only a
// construct that has an exported method with a pointer receiver.
func (d *draft) build(construct, scope constructs.Construct, id *string) awscdk.CustomResource {
	constructs.NewConstruct_Override(construct, scope, id)
	resource := awscdk.NewCustomResource(construct, new("Resource"), &awscdk.CustomResourceProps{
		ResourceType:   &d.resourceType,
		ServiceToken:   serviceToken(d.stack),
		ServiceTimeout: d.serviceTimeout(),
		Properties:     &d.properties,
	})
	if d.provider != nil {
		resource.Node().AddDependency(d.provider)
	}
	validate(construct, d.check)
	warnOfRetainedReplacement(construct, resource)
	return resource
}

// warnOfRetainedReplacement looks at synthesis, after aspects such as RemovalPolicies have run.
func warnOfRetainedReplacement(construct constructs.Construct, resource awscdk.CustomResource) {
	validate(construct, func() []string {
		if r, ok := resource.Node().DefaultChild().(awscdk.CfnResource); ok && r.CfnOptions().UpdateReplacePolicy() == awscdk.CfnDeletionPolicy_RETAIN {
			awscdk.Annotations_Of(construct).AddWarningV2(new("policylatch:updateReplacePolicy"), new(
				"UpdateReplacePolicy is Retain, so when an update replaces this resource CloudFormation sends no Delete for the old one, "+
					"and what it granted stays. Set UpdateReplacePolicy to Delete; "+
					"DeletionPolicy alone keeps that when the resource is removed."), nil)
		}
		return nil
	})
}

func (d *draft) serviceTimeout() awscdk.Duration {
	switch {
	case d.timeout != nil:
		return d.timeout
	case d.resourceType == props.AssignmentType, d.properties[props.PermissionSetArn] != nil || d.properties[props.PermissionSetName] != nil:
		return awscdk.Duration_Hours(jsii.Number(1))
	default:
		return awscdk.Duration_Minutes(jsii.Number(15))
	}
}

func (d *draft) check() []string {
	if len(d.faults) > 0 {
		return d.faults
	}
	properties, _ := withoutTokens(d.properties).(map[string]any)
	return synthesis.CheckResource(d.resourceType, properties, knownOf(d.stack))
}

// knownOf is the stack's account and region, as far as they are not tokens.
func knownOf(stack awscdk.Stack) synthesis.Stack {
	account, _ := withoutTokens(*stack.Account()).(string)
	region, _ := withoutTokens(*stack.Region()).(string)
	return synthesis.Stack{Account: account, Region: region}
}

// withoutTokens is the value as the function would get it, as far as it is known.
func withoutTokens(value any) any {
	switch value := value.(type) {
	case map[string]any:
		known := map[string]any{}
		for key, item := range value {
			known[key] = withoutTokens(item)
		}
		return known
	case []any:
		if isToken(value) {
			return props.Unknown
		}
		known := make([]any, len(value))
		for i, item := range value {
			known[i] = withoutTokens(item)
		}
		return known
	}
	if isToken(value) {
		return props.Unknown
	}
	return fmt.Sprint(value)
}

func isToken(value any) bool { return *awscdk.Token_IsUnresolved(value) }

type validation struct{ faults func() []string }

func (v *validation) Validate() *[]*string { return jsii.Strings(v.faults()...) }

// validate makes synthesis fail if there are faults by then.
func validate(construct constructs.Construct, faults func() []string) {
	construct.Node().AddValidation(&validation{faults: faults})
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func orZero[T any](value *T) *T {
	if value == nil {
		return new(T)
	}
	return value
}
