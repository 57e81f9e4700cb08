package cfntemplate

import (
	"cmp"
	"slices"
	"strings"
)

// samPrefixes begin the ids that SAM does not derive from a resource's.
var samPrefixes = []string{"Serverless", "CodeDeployServiceRole", "ApiGatewayDomainName", "RecordSetGroup"}

func (t *Template) samMayGenerate(id string) bool {
	begins := func(prefix string) bool { return strings.HasPrefix(id, prefix) }
	return slices.ContainsFunc(samPrefixes, begins) || slices.ContainsFunc(t.Resources, func(r *Resource) bool {
		return begins(r.LogicalID) && (strings.HasPrefix(r.Type, "AWS::Serverless::") || r.Node.Get("Connectors") != nil)
	})
}

// addSAMRoles declares the role of each function and state machine that names none.
func (t *Template) addSAMRoles() {
	for _, r := range t.Resources {
		kind, serverless := strings.CutPrefix(r.Type, "AWS::Serverless::")
		id := r.LogicalID + "Role"
		if !serverless || kind != "Function" && kind != "StateMachine" || r.Properties.Get("Role") != nil || t.byID[id] != nil {
			continue
		}
		role := &Resource{
			LogicalID: id, Type: "AWS::IAM::Role", Line: r.Line, Condition: r.Condition, Node: r.Node, Generated: true,
			Properties: samRoleProperties(r, kind, t.Root.Get("Globals").Get(kind)),
		}
		r.DependsOn = append(r.DependsOn, id)
		t.Resources, t.byID[id] = append(t.Resources, role), role
	}
}

// pollingPolicies let a function read the source of an event, by the event's type.
var pollingPolicies = map[string]string{
	"SQS": "AWSLambdaSQSQueueExecutionRole", "Kinesis": "AWSLambdaKinesisExecutionRole",
	"DynamoDB": "AWSLambdaDynamoDBExecutionRole", "MSK": "AWSLambdaMSKExecutionRole",
}

func samRoleProperties(r *Resource, kind string, globals *Node) *Node {
	get := func(name string) *Node { return cmp.Or(r.Properties.Get(name), globals.Get(name)) }
	policies := &Node{Kind: List, Line: r.Line}
	if kind == "Function" {
		names := []string{"service-role/AWSLambdaBasicExecutionRole"}
		if tracing := get("Tracing").String(); tracing == "Active" || tracing == "PassThrough" {
			names = append(names, "AWSXrayWriteOnlyAccess")
		}
		if get("VpcConfig") != nil {
			names = append(names, "service-role/AWSLambdaVPCAccessExecutionRole")
		}
		for _, event := range get("Events").keys() {
			if name := pollingPolicies[get("Events").Get(event).Get("Type").String()]; name != "" {
				names = append(names, "service-role/"+name)
			}
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			policies.Items = append(policies.Items, newMap(r.Line).set("Fn::Sub", scalar(r.Line, "arn:${AWS::Partition}:iam::aws:policy/"+name)))
		}
	}
	if given := get("Policies"); given != nil {
		policies.Line = given.Line
		for _, item := range append(slices.Clip(given.Items), given) {
			// Any other map is an inline policy.
			if _, _, computed := item.Function(); computed || item.Kind == Scalar {
				policies.Items = append(policies.Items, item)
			}
		}
	}
	tags := &Node{Kind: List, Line: r.Line}
	for _, written := range []*Node{globals.Get("Tags"), r.Properties.Get("Tags")} {
		for _, key := range written.keys() {
			if key != "Ref" && !strings.HasPrefix(key, "Fn::") {
				tags.Items = append(tags.Items, newMap(r.Line).set("Key", scalar(r.Line, key)).set("Value", written.Get(key)))
			}
		}
	}
	return newMap(r.Line).set("ManagedPolicyArns", policies).set("Tags", tags).
		set("PermissionsBoundary", get("PermissionsBoundary")).set("Path", get("RolePath"))
}
