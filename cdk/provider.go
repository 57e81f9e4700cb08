package cdk

import (
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
	"github.com/policylatch/policylatch/internal/spec/synthesis"
)

const (
	functionName          = "policylatch"
	onFailureFunctionName = "policylatch-on-failure"
	logGroupName          = "/aws/lambda/policylatch"
	tableName             = "policylatch"
)

// ProviderProps are the settings of a Provider. The lists hold patterns, in
// which "*" stands for any text.
type ProviderProps struct {
	// AllowedPolicies may be attached, by whoever can invoke the function. Required.
	AllowedPolicies *[]*string
	// AllowedTargets may be changed. Default: all.
	AllowedTargets *[]*string
	// AllowedBoundaries may be set, or taken away, as a permissions boundary. Default: none.
	AllowedBoundaries *[]*string
	// AllowedRemovals may be detached though unclaimed, and put back by a rollback. Default: none.
	AllowedRemovals *[]*string
	// AllowedAssignments may be made, by whoever can invoke the function. Each is
	// SET:PRINCIPAL:PLACE, such as ReadOnly:group/dev-*:ou-abcd-11111111. Default: none.
	AllowedAssignments *[]*string
	// AllowInlineDeletion lets ForceDetach delete inline policies. Default: false.
	AllowInlineDeletion *bool

	// IdentityCenterRegion is where the instance is. Default: permission sets are out of reach.
	IdentityCenterRegion *string
	// ProvisionManagementAccount adds the IAM permissions needed to provision
	// or assign in the organization's management account. Default: false.
	ProvisionManagementAccount *bool
	// SkipAccounts are the ids of accounts, such as closed ones, that need not
	// take a permission set's provisioning. Default: none.
	SkipAccounts *[]*string

	// TableRegion is the region of the account's one table. A stack in that region
	// makes the table, and a stack elsewhere uses it. Default: the stack's region.
	TableRegion *string
	// ExistingTable is a table that is already in the account, such as the one that
	// an earlier install left. It overrides TableRegion. Default: none.
	ExistingTable awsdynamodb.ITable
	// RolePermissionsBoundary bounds the function's own role. Default: none.
	RolePermissionsBoundary awsiam.IManagedPolicy
	// LogRetention is how long logs are kept. Default: one year.
	LogRetention awslogs.RetentionDays
	// ReconcileSchedule is when the scheduled pass runs. The expression "none"
	// switches it off. Default: every five minutes.
	ReconcileSchedule awsevents.Schedule
	// DriftSchedule is when to look for drift. Default: never.
	DriftSchedule awsevents.Schedule
	// AlarmTopic is notified by the alarms. Default: none.
	AlarmTopic awssns.ITopic
}

// Provider is the function, table, queue, role and alarms that template.yaml deploys.
// It builds the function with the local Go toolchain.
type Provider struct {
	constructs.Construct
	function awslambda.IFunction
	role     awsiam.IRole
	table    awsdynamodb.ITable
}

// Function serves the custom resources.
func (p *Provider) Function() awslambda.IFunction { return p.function }

// Role is the function's role.
func (p *Provider) Role() awsiam.IRole { return p.role }

// Table holds the locks and ledgers. It is protected from deletion, and is kept when the stack is deleted.
func (p *Provider) Table() awsdynamodb.ITable { return p.table }

// NewProvider adds the account's provider to a stack.
func NewProvider(scope constructs.Construct, id *string, p *ProviderProps) *Provider {
	p = orZero(p)
	provider := &Provider{}
	constructs.NewConstruct_Override(provider, scope, id)
	if faults := p.faults(awscdk.Stack_Of(provider)); len(faults) > 0 {
		// As the CDK's own constructors do: there is no role or function to hand back.
		panic(fmt.Errorf("[%s] %s", *provider.Node().Path(), strings.Join(faults, " ")))
	}

	var tableARN *string
	if provider.table = existingTable(provider, p); provider.table != nil {
		tableARN = provider.table.TableArn()
	}
	queue := newQueue(provider)
	t := newTemplate(p, tableARN, queue)
	provider.role = awsiam.NewRole(provider, new("Role"), &awsiam.RoleProps{
		Path:                new(attach.ProviderPath),
		AssumedBy:           awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil),
		PermissionsBoundary: p.RolePermissionsBoundary,
		ManagedPolicies:     newAssignmentPolicy(provider, t),
		InlinePolicies:      &map[string]awsiam.PolicyDocument{"policylatch": t.rolePolicy()},
	})
	t.setRole(provider.role)
	provider.function = newFunctions(provider, p, t.environment())
	connectQueue(provider, t, queue)
	schedule(provider, t, "Reconcile")
	schedule(provider, t, "Drift")
	addAlarms(provider, p, t)
	if provider.table == nil {
		provider.table = newTable(provider, t)
	}
	exportServiceToken(provider)
	awscdk.Aspects_Of(awscdk.Stack_Of(provider)).Add(&outlive{provider: provider}, nil)
	return provider
}

// lists are the props that are lists, by the names of the template's parameters.
func (p *ProviderProps) lists() map[string]*[]*string {
	return map[string]*[]*string{
		"AllowedPolicies": p.AllowedPolicies, "AllowedTargets": p.AllowedTargets, "AllowedBoundaries": p.AllowedBoundaries,
		"AllowedRemovals": p.AllowedRemovals, "AllowedAssignments": p.AllowedAssignments, "SkipAccounts": p.SkipAccounts,
	}
}

func (p *ProviderProps) faults(stack awscdk.Stack) []string {
	settings := map[string]any{"ProvisionManagementAccount": isTrue(p.ProvisionManagementAccount)}
	for name, list := range p.lists() {
		if list != nil {
			items := make([]any, len(*list))
			for i, item := range *list {
				items[i] = *orZero(item)
			}
			settings[name] = items
		}
	}
	for name, text := range map[string]*string{"IdentityCenterRegion": p.IdentityCenterRegion, "TableRegion": p.TableRegion} {
		if text != nil {
			settings[name] = *text
		}
	}
	if p.ExistingTable != nil {
		settings["ExistingTableAccount"] = *orZero(awscdk.Arn_Split(p.ExistingTable.TableArn(), awscdk.ArnFormat_SLASH_RESOURCE_NAME).Account)
	}
	known, _ := withoutTokens(settings).(map[string]any)
	return synthesis.CheckProvider(known, knownOf(stack))
}

// newAssignmentPolicy adds the role's permissions to assign, if any assignment is allowed.
func newAssignmentPolicy(provider *Provider, t *template) *[]awsiam.IManagedPolicy {
	r := t.Template.Resource("AssignmentPolicy")
	if !t.has(r) {
		return nil
	}
	policy := awsiam.NewCfnManagedPolicy(provider, &r.LogicalID, &awsiam.CfnManagedPolicyProps{
		Path:           new(attach.ProviderPath),
		Description:    new(r.Properties.Get("Description").String()),
		PolicyDocument: t.value(r.Properties.Get("PolicyDocument")),
	})
	policy.AddMetadata(new("cdk_nag"), t.value(r.Node.Get("Metadata").Get("cdk_nag")))
	return &[]awsiam.IManagedPolicy{awsiam.ManagedPolicy_FromManagedPolicyArn(provider, new("AssignmentPolicyReference"), policy.Ref())}
}

// newFunctions adds the function and its on-failure destination, and returns the first.
func newFunctions(provider *Provider, p *ProviderProps, environment *map[string]*string) awslambda.IFunction {
	retention := p.LogRetention
	if retention == "" {
		retention = awslogs.RetentionDays_ONE_YEAR
	}
	shared := awslambda.FunctionProps{
		Code:         functionCode(),
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      new("bootstrap"),
		MemorySize:   jsii.Number(256),
		Timeout:      awscdk.Duration_Minutes(jsii.Number(15)),
		Role:         provider.role,
		LogGroup: awslogs.NewLogGroup(provider, new("LogGroup"), &awslogs.LogGroupProps{
			LogGroupName:  new(logGroupName),
			Retention:     retention,
			RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
		}),
		Environment:   environment,
		RecursiveLoop: awslambda.RecursiveLoop_ALLOW,
	}
	add := func(id, name, description string) awslambda.Function {
		own := shared
		own.FunctionName, own.Description = &name, &description
		return awslambda.NewFunction(provider, &id, &own)
	}
	function := add("Function", functionName, "Attaches and detaches managed policies for CloudFormation")
	onFailure := add("OnFailureFunction", onFailureFunctionName, "Answers FAILED for the events that Lambda gave up on")

	awslambda.NewCfnEventInvokeConfig(provider, new("EventInvokeConfig"), &awslambda.CfnEventInvokeConfigProps{
		FunctionName: function.FunctionName(),
		Qualifier:    new("$LATEST"),
		// Under the hour that CloudFormation waits at most, so that a dropped event is still answered.
		MaximumEventAgeInSeconds: jsii.Number(3300),
		MaximumRetryAttempts:     jsii.Number(2),
		DestinationConfig: &awslambda.CfnEventInvokeConfig_DestinationConfigProperty{
			OnFailure: &awslambda.CfnEventInvokeConfig_OnFailureProperty{Destination: onFailure.FunctionArn()},
		},
	})
	return function
}

// outlive makes the custom resources in the provider's stack depend on all of
// the provider, so that it is still there to answer their Deletes. It is an
// aspect so that the order in which they were added does not matter.
type outlive struct{ provider *Provider }

func (o *outlive) Visit(node constructs.IConstruct) {
	if resource, ok := node.(awscdk.CfnResource); ok && props.IsOurs(*resource.CfnResourceType()) {
		resource.Node().AddDependency(o.provider)
	}
}
