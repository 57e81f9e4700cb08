package cfntemplate

import (
	"cmp"
	"slices"
	"strings"
)

// addSAMRoles declares every role that SAM generates for one template.
func (t *Template) addSAMRoles(s *scope) {
	var deployments []string
	for _, r := range s.resources {
		kind, serverless := strings.CutPrefix(r.Type, "AWS::Serverless::")
		switch source := (samResource{r, t, kind}); {
		case !serverless:
		case kind == "Function" || kind == "StateMachine":
			source.addOwnRole()
			source.addEventRoles()
			if condition, needed := source.whenDeployedGradually(); needed && kind == "Function" {
				deployments = append(deployments, condition)
			}
		case kind == "GraphQLApi":
			source.addGraphQLRoles()
		case kind == "CapacityProvider" && !isSet(source.get("OperatorRole")):
			source.addRole(r.LogicalID+"OperatorRole", r.Condition, source.role("lambda", "AWSLambdaManagedEC2ResourceOperator"))
		}
	}
	if len(deployments) > 0 {
		t.addCodeDeployRole(s, deployments)
	}
	t.noteConnectors(s)
}

// addRole returns nil if the template has a resource of that id already.
func (r samResource) addRole(id, condition string, properties *Node) *Resource {
	if r.template.byID[id] != nil {
		return nil
	}
	role := &Resource{
		LogicalID: id, Type: "AWS::IAM::Role", File: r.File, Line: r.Line, Condition: condition, Node: r.Node,
		Generated: true, Properties: properties, scope: r.scope,
	}
	r.template.add(role)
	return role
}

// role is the properties of a role that one service may assume, with some of AWS's policies.
func (r samResource) role(service string, policies ...string) *Node {
	trust := r.allow("sts:AssumeRole").set("Principal", newMap(r.Line).set("Service", scalar(r.Line, service+".amazonaws.com")))
	managed := list(r.Line)
	for _, name := range policies {
		managed.Items = append(managed.Items, newMap(r.Line).set(samPolicy, scalar(r.Line, name)))
	}
	return newMap(r.Line).set("AssumeRolePolicyDocument", newMap(r.Line).set("Statement", trust)).set("ManagedPolicyArns", managed)
}

func (r samResource) allow(action string) *Node {
	return newMap(r.Line).set("Effect", scalar(r.Line, "Allow")).set("Action", scalar(r.Line, action))
}

// derived stands for the statements that SAM derives from some properties, which are shown as they are written.
func (r samResource) derived(name string, properties *Node) []*Node {
	if !isSet(properties) {
		return nil
	}
	return []*Node{newMap(r.Line).set(name, properties)}
}

func (r samResource) addOwnRole() {
	condition, generated := r.template.whenRoleIsMissing(r.Resource)
	if !generated {
		return
	}
	if role := r.addRole(r.LogicalID+"Role", r.template.both(r.Line, r.Condition, condition), r.roleProperties()); role != nil {
		role.MayHoldMore, r.DependsOn = r.unfamiliar(), append(r.DependsOn, role.LogicalID)
	}
}

// addEventRoles adds the roles with which a service starts the function or the state machine.
func (r samResource) addEventRoles() {
	for _, name := range r.get("Events").Names() {
		event := r.get("Events").Get(name)
		kind, properties := event.Get("Type").String(), event.Get("Properties")
		service, boundary, inline := "events", r.get("PermissionsBoundary"), []*Node(nil)
		switch {
		case isSet(properties.Get("RoleArn")):
			continue
		case kind == "ScheduleV2":
			service, boundary, inline = "scheduler", properties.Get("PermissionsBoundary"), r.derived("DeadLetterConfig", properties.Get("DeadLetterConfig"))
		case r.kind == "Function":
			continue
		case kind == "Api":
			service = "apigateway"
		}
		action, arn := "states:StartExecution", newMap(r.Line).set("Ref", scalar(r.Line, strings.TrimPrefix(r.LogicalID, r.scope.prefix)))
		if r.kind == "Function" {
			action, arn = "lambda:InvokeFunction", newMap(r.Line).set("Fn::GetAtt", scalar(r.Line, arn.Get("Ref").Text+".Arn"))
		}
		arn.Visit(func(n *Node) { n.scope = r.Node.scope })
		inline = append(inline, newMap(r.Line).set("Statement", r.allow(action).set("Resource", arn)))
		r.addRole(r.LogicalID+name+"Role", r.Condition, r.role(service).set("Policies", list(r.Line, inline...)).set("PermissionsBoundary", boundary))
	}
}

// whenDeployedGradually reports whether the function needs CodeDeploy's role, and under which condition.
func (r samResource) whenDeployedGradually() (condition string, needed bool) {
	own, global := r.Properties.Get("DeploymentPreference"), r.global("DeploymentPreference")
	get := func(key string) *Node { return cmp.Or(own.Get(key), global.Get(key)) }
	enabled := get("Enabled")
	if !isSet(own) && !isSet(global) || isSet(get("Role")) || strings.EqualFold(enabled.String(), "false") {
		return "", false
	}
	// SAM resolves a parameter or a mapping here. Any other function counts as true.
	if name, _, _ := enabled.Function(); name == "Ref" || name == "Fn::FindInMap" {
		is := func(text string) *Node { return call(r.Line, "Fn::Equals", enabled, scalar(r.Line, text)) }
		condition = r.template.addCondition(call(r.Line, "Fn::Not", call(r.Line, "Fn::Or", is("false"), is("False"))))
	}
	passes, _ := (&Evaluator{Template: r.template}).Value(get("PassthroughCondition")) // In doubt, the role is there.
	if text, _ := passes.(string); strings.EqualFold(text, "true") {
		return r.template.both(r.Line, r.Condition, condition), true
	}
	return r.template.both(r.Line, r.template.conditionOf(r.scope, nil), condition), true
}

// addCodeDeployRole adds the one role that all of a template's functions share, if any of the conditions holds.
func (t *Template) addCodeDeployRole(s *scope, conditions []string) {
	line, condition := s.root.Line, ""
	if !slices.Contains(conditions, "") {
		either := call(line, "Fn::Or")
		for _, name := range conditions {
			either.Get("Fn::Or").Items = append(either.Get("Fn::Or").Items, conditionNamed(line, name))
		}
		condition = t.addCondition(either)
	}
	owner := samResource{Resource: &Resource{File: s.file, Line: line, Node: newMap(line), scope: s}, template: t}
	owner.addRole(s.prefix+"CodeDeployServiceRole", condition, owner.role("codedeploy", "AWSCodeDeployRoleForLambda"))
}

func (r samResource) addGraphQLRoles() {
	if logging := r.Properties.Get("Logging"); logging.String() != "false" && !isSet(logging.Get("CloudWatchLogsRoleArn")) {
		r.addRole(r.LogicalID+"CloudWatchRole", r.Condition, r.role("appsync", "AWSAppSyncPushToCloudWatchLogs"))
	}
	for _, kind := range [][2]string{{"DynamoDb", "DynamoDB"}, {"Lambda", "Lambda"}} {
		sources := r.Properties.Get("DataSources").Get(kind[0])
		for _, name := range sources.Names() {
			if isSet(sources.Get(name).Get("ServiceRoleArn")) {
				continue
			}
			inline := r.derived(kind[1]+" data source", sources.Get(name).Only("TableName", "TableArn", "Region", "Permissions", "FunctionArn"))
			if role := r.addRole(r.LogicalID+name+kind[1]+"DataSourceRole", r.Condition, r.role("appsync").set("Policies", list(r.Line, inline...))); role != nil {
				role.MayHoldMore = connected
			}
		}
	}
}

// inlinePolicies are the entries of Policies that name no managed policy, and what SAM derives from other properties.
func (r samResource) inlinePolicies() *Node {
	inline := list(r.Line, r.derived("DeadLetterQueue", r.Properties.Get("DeadLetterQueue"))...)
	inline.Items = append(inline.Items, r.derived("DeadLetterQueue", r.global("DeadLetterQueue"))...)
	for _, config := range []*Node{r.global("EventInvokeConfig"), r.Properties.Get("EventInvokeConfig")} {
		inline.Items = append(inline.Items, r.derived("DestinationConfig", config.Get("DestinationConfig"))...)
	}
	for _, name := range r.get("Events").Names() {
		event := r.get("Events").Get(name)
		inline.Items = append(inline.Items, r.derived(event.Get("Type").String()+" event", event.Get("Properties").Only(
			"DestinationConfig", "SourceAccessConfigurations", "SecretsManagerKmsKeyId", "SchemaRegistryConfig", "Broker", "Cluster"))...)
	}
	for _, entry := range r.PolicyEntries() {
		if !isManagedPolicy(entry) {
			inline.Items = append(inline.Items, entry)
		}
	}
	return inline
}

// PolicyEntries are the entries of a SAM resource's Policies, which may be a list or just one.
func (r *Resource) PolicyEntries() []*Node {
	given := r.Node.Get("Properties").Get("Policies")
	if given == nil || given.Kind == Null {
		return nil
	} else if given.Kind == List {
		return given.Items
	}
	return []*Node{given}
}
