package cdk_test

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssso"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/policylatch/policylatch/cdk"
)

// sharedCase is an entry of testdata/cases.json. This file builds it with the Go
// constructs, as packages/cdk-policylatch/test/cases.mts does with the jsii library.
type sharedCase struct {
	Construct string
	// In Props, "$kind argument" stands for a fixture, such as an imported role.
	Props map[string]any
	// AnyEnvironment leaves the stack's account and region to the deploy.
	AnyEnvironment bool
	// Retain applies RemovalPolicy RETAIN to the custom resource.
	Retain bool

	// One of these is set: text that the template holds, that a warning does, or that the error does.
	Holds, Warning, Error string
}

var constructors = map[string]any{
	"Provider":                      cdk.NewProvider,
	"RolePolicyAttachment":          cdk.NewRolePolicyAttachment,
	"UserPolicyAttachment":          cdk.NewUserPolicyAttachment,
	"GroupPolicyAttachment":         cdk.NewGroupPolicyAttachment,
	"PolicyAttachment":              cdk.NewPolicyAttachment,
	"PermissionSetPolicyAttachment": cdk.NewPermissionSetPolicyAttachment,
	"PermissionsBoundaryAttachment": cdk.NewPermissionsBoundaryAttachment,
	"PermissionSetAssignment":       cdk.NewPermissionSetAssignment,
	"ForceDetach":                   cdk.NewForceDetach,
}

func (c sharedCase) add(stack awscdk.Stack) {
	constructor := reflect.ValueOf(constructors[c.Construct])
	props := reflect.New(constructor.Type().In(2)).Elem()
	fill(stack, props, c.Props)
	construct := constructor.Call([]reflect.Value{reflect.ValueOf(stack), reflect.ValueOf(new("Case")), props})[0]
	if c.Retain {
		construct.Interface().(interface{ Resource() awscdk.CustomResource }).Resource().ApplyRemovalPolicy(awscdk.RemovalPolicy_RETAIN)
	}
}

// fill sets a prop from its JSON. Fields are set in sorted order, so that fixtures get the same ids in both libraries.
func fill(stack awscdk.Stack, prop reflect.Value, value any) {
	text, _ := value.(string)
	switch {
	case value == nil:
	case strings.HasPrefix(text, "$"):
		kind, argument, _ := strings.Cut(text[1:], " ")
		prop.Set(reflect.ValueOf(fixture(stack, kind, argument)))
	case prop.Kind() == reflect.Pointer:
		prop.Set(reflect.New(prop.Type().Elem()))
		fill(stack, prop.Elem(), value)
	case prop.Kind() == reflect.Struct:
		fields := value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			fill(stack, prop.FieldByName(name), fields[name])
		}
	case prop.Kind() == reflect.Slice:
		items := value.([]any)
		prop.Set(reflect.MakeSlice(prop.Type(), len(items), len(items)))
		for i, item := range items {
			fill(stack, prop.Index(i), item)
		}
	default:
		prop.Set(reflect.ValueOf(value).Convert(prop.Type()))
	}
}

func fixture(stack awscdk.Stack, kind, argument string) any {
	id := new(kind + strconv.Itoa(len(*stack.Node().Children())))
	newRole := func() awsiam.Role {
		return awsiam.NewRole(stack, id, &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("ecs-tasks.amazonaws.com"), nil)})
	}
	parameter := func(kind string) awscdk.CfnParameter {
		return awscdk.NewCfnParameter(stack, new(*id+"Parameter"), &awscdk.CfnParameterProps{Type: &kind, Default: argument})
	}
	newSet := func(own awssso.CfnPermissionSetProps) awssso.CfnPermissionSet {
		own.Name, own.InstanceArn = new("Developers"), new("arn:aws:sso:::instance/ssoins-1111111111111111")
		return awssso.NewCfnPermissionSet(stack, id, &own)
	}
	const audit = "arn:aws:iam::aws:policy/SecurityAudit"
	withPolicies := awssso.CfnPermissionSetProps{ManagedPolicies: jsii.Strings(audit)}

	switch kind {
	case "role":
		return awsiam.Role_FromRoleName(stack, id, &argument, nil)
	case "roleArn":
		return awsiam.Role_FromRoleArn(stack, id, &argument, nil)
	case "roleToken":
		return awsiam.Role_FromRoleArn(stack, id, parameter("String").ValueAsString(), nil)
	case "customizedRole":
		scope := constructs.NewConstruct(stack, id)
		awsiam.Role_CustomizeRoles(scope, nil)
		return awsiam.Role_FromRoleName(scope, id, &argument, nil)
	case "newRoleIn":
		other := awscdk.NewStack(awscdk.Stage_Of(stack), id, &awscdk.StackProps{Env: &awscdk.Environment{Account: &argument, Region: stack.Region()}})
		return awsiam.NewRole(other, id, &awsiam.RoleProps{RoleName: new("theirs"), AssumedBy: awsiam.NewAccountRootPrincipal()})
	case "userArn":
		return awsiam.User_FromUserArn(stack, id, &argument)
	case "groupArn":
		return awsiam.Group_FromGroupArn(stack, id, &argument)
	case "immutableRole":
		return awsiam.Role_FromRoleName(stack, id, &argument, &awsiam.FromRoleNameOptions{Mutable: new(false)})
	case "newRole":
		return newRole()
	case "frozenRole":
		return newRole().WithoutPolicyUpdates(nil)
	case "user":
		return awsiam.User_FromUserName(stack, id, &argument)
	case "newUser":
		return awsiam.NewUser(stack, id, nil)
	case "group":
		return awsiam.Group_FromGroupName(stack, id, &argument)
	case "policy":
		return awsiam.ManagedPolicy_FromAwsManagedPolicyName(&argument)
	case "policyArn":
		return awsiam.ManagedPolicy_FromManagedPolicyArn(stack, id, &argument)
	case "policyToken":
		return awsiam.ManagedPolicy_FromManagedPolicyArn(stack, id, parameter("String").ValueAsString())
	case "set":
		return newSet(awssso.CfnPermissionSetProps{})
	case "setWithPolicies":
		return newSet(withPolicies)
	case "nameOfSetWithPolicies":
		return newSet(withPolicies).Name()
	case "arnOfSetWithPolicies":
		return newSet(withPolicies).AttrPermissionSetArn()
	case "setWithBoundary":
		return newSet(awssso.CfnPermissionSetProps{PermissionsBoundary: &awssso.CfnPermissionSet_PermissionsBoundaryProperty{ManagedPolicyArn: new(audit)}})
	case "seconds":
		return awscdk.Duration_Parse(new("PT" + argument + "S"))
	case "textToken":
		return parameter("String").ValueAsString()
	case "listToken":
		return parameter("CommaDelimitedList").ValueAsList()
	case "numberToken":
		return parameter("Number").ValueAsNumber()
	case "table":
		return awsdynamodb.Table_FromTableArn(stack, id, &argument)
	case "tableName":
		return awsdynamodb.Table_FromTableName(stack, id, &argument)
	case "tableToken":
		return awsdynamodb.Table_FromTableArn(stack, id, parameter("String").ValueAsString())
	case "topicToken":
		return awssns.Topic_FromTopicArn(stack, id, parameter("String").ValueAsString())
	case "schedule":
		return awsevents.Schedule_Expression(&argument)
	case "retention":
		return awslogs.RetentionDays(argument)
	case "provider":
		other := awscdk.NewStack(awscdk.Stage_Of(stack), &argument, nil)
		return cdk.NewProvider(other, new("Provider"), &cdk.ProviderProps{AllowedPolicies: jsii.Strings("*")})
	}
	panic("the cases have no fixture " + kind)
}
