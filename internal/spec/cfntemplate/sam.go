package cfntemplate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/awspolicy"
)

// samPrefixes begin the ids that SAM does not derive from a resource's.
var samPrefixes = []string{"Serverless", "CodeDeployServiceRole", "ApiGatewayDomainName", "RecordSetGroup"}

func (s *scope) samMayGenerate(id string) bool {
	// These roles are declared by addSAMRoles if SAM makes them at all.
	if owner := s.root.Get("Resources").Get(strings.TrimSuffix(id, "Role")); owner.Get("Properties").Get("Role") != nil {
		return false
	}
	return slices.ContainsFunc(samPrefixes, func(prefix string) bool { return strings.HasPrefix(id, prefix) }) ||
		slices.ContainsFunc(s.resources, func(r *Resource) bool {
			return strings.HasPrefix(s.prefix+id, r.LogicalID) && (strings.HasPrefix(r.Type, "AWS::Serverless::") || r.Node.Get("Connectors") != nil)
		})
}

func isNoValue(n *Node) bool { return n.Get("Ref").String() == "AWS::NoValue" }

// whenRoleIsMissing reads Role, which may be an Fn::If with AWS::NoValue in a branch.
func (t *Template) whenRoleIsMissing(r *Resource) (condition string, ever bool) {
	role := r.Properties.Get("Role")
	if !isSet(role) || isNoValue(role) {
		return "", true
	}
	choice := role.Get("Fn::If")
	if choice == nil || len(choice.Items) != 3 {
		return "", false
	}
	name := r.scope.prefix + choice.Items[0].Text
	switch ifTrue, ifFalse := isNoValue(choice.Items[1]), isNoValue(choice.Items[2]); {
	case ifTrue == ifFalse:
		return "", ifTrue
	case ifTrue:
		return name, true
	}
	return t.addCondition(call(r.Line, "Fn::Not", conditionNamed(r.Line, name))), true
}

// isSet is SAM's test of a property: an empty or false one is as good as none.
func isSet(n *Node) bool {
	return n != nil && (len(n.Keys)+len(n.Items) > 0 || n.Text != "" && n.Text != "false")
}

// samResource is a resource for which SAM may generate roles. kind is the last part of its type.
type samResource struct {
	*Resource
	template *Template
	kind     string
}

func (r samResource) global(property string) *Node {
	if ignored := r.Node.Get("IgnoreGlobals").Texts(); slices.Contains(ignored, "*") || slices.Contains(ignored, property) {
		return nil
	}
	return r.Section("Globals").Get(r.kind).Get(property)
}

func (r samResource) get(property string) *Node {
	own, global := r.Properties.Get(property), r.global(property)
	if own != nil && own.Kind == Map && len(own.Keys) == 0 { // Maps are merged.
		return cmp.Or(global, own)
	}
	return cmp.Or(own, global)
}

// eventPolicies let a function read the source of an event, by the event's type.
// The other familiar types get no policy, or an inline one.
var eventPolicies = map[string]string{
	"SQS": "AWSLambdaSQSQueueExecutionRole", "Kinesis": "AWSLambdaKinesisExecutionRole",
	"DynamoDB": "AWSLambdaDynamoDBExecutionRole", "MSK": "AWSLambdaMSKExecutionRole",
}

var (
	otherEvents = strings.Fields(`AlexaSkill Api CloudWatchEvent CloudWatchLogs Cognito DocumentDB EventBridgeRule HttpApi IoTRule MQ
		S3 SNS Schedule ScheduleV2 SelfManagedKafka`)
	// familiarProperties are those of functions and state machines whose effect on the role is known.
	familiarProperties = strings.Fields(`Architectures AssumeRolePolicyDocument AutoPublishAlias AutoPublishAliasAllProperties
		AutoPublishCodeSha256 CapacityProviderConfig CodeSigningConfigArn CodeUri DeadLetterQueue Definition DefinitionSubstitutions
		DefinitionUri DeploymentPreference Description DurableConfig Environment EphemeralStorage EventInvokeConfig Events
		FileSystemConfigs FunctionName FunctionScalingConfig FunctionUrlConfig Handler ImageConfig ImageUri InlineCode KmsKeyArn Layers
		Logging LoggingConfig MemorySize Name PackageType PermissionsBoundary Policies PropagateTags ProvisionedConcurrencyConfig
		PublishToLatestPublished RecursiveLoop ReservedConcurrentExecutions Role RolePath Runtime RuntimeManagementConfig SnapStart
		SourceKMSKeyArn Tags TenancyConfig Timeout Tracing Type UseAliasAsEventTarget VersionDeletionPolicy VersionDescription VpcConfig`)
)

// unfamiliar names something from which a later SAM may derive a policy, or is "".
func (r samResource) unfamiliar() string {
	for _, property := range slices.Concat(r.Properties.Names(), r.Section("Globals").Get(r.kind).Names()) {
		if !slices.Contains(familiarProperties, property) {
			return "the effect of the property " + property + " is not known"
		}
	}
	for _, name := range r.get("Events").Names() {
		if kind := r.get("Events").Get(name).Get("Type").String(); eventPolicies[kind] == "" && !slices.Contains(otherEvents, kind) {
			return "the effect of the event " + name + " is not known"
		}
	}
	return ""
}

const connected = "a connector may attach a policy of its own"

// noteConnectors marks the roles to which a connector may attach a managed policy that SAM generates.
// Which end gets the policy depends on the two types, so both are marked.
func (t *Template) noteConnectors(s *scope) {
	e := &Evaluator{Template: t, IgnoreDefaults: true}
	mark := func(id string) {
		if role := t.byID[id]; role != nil && role.Type == "AWS::IAM::Role" {
			role.MayHoldMore = connected
		}
	}
	markRolesOf := func(id string) {
		mark(id + "Role")
		if end := t.byID[id]; end != nil {
			e.References(end.Properties.Only("Role", "RoleArn", "Targets"), func(ref Reference) { mark(ref.LogicalID) })
		}
	}
	for _, r := range s.resources {
		connectors := r.Node.Get("Connectors")
		if r.Type == "AWS::Serverless::Connector" {
			connectors = r.Properties
		} else if connectors != nil {
			markRolesOf(r.LogicalID)
		}
		connectors.Visit(func(n *Node) {
			if id := n.Get("Id"); id != nil {
				markRolesOf(s.prefix + id.Text)
			}
			e.References(n.Get("RoleName"), func(ref Reference) { mark(ref.LogicalID) })
		})
	}
}

func (r samResource) roleProperties() *Node {
	tags := &Node{Kind: List, Line: r.Line}
	for _, written := range []*Node{r.global("Tags"), r.Properties.Get("Tags")} {
		for _, key := range written.Names() {
			if key != "Ref" && !strings.HasPrefix(key, "Fn::") {
				tags.Items = append(tags.Items, newMap(r.Line).set("Key", scalar(r.Line, key)).set("Value", written.Get(key)))
			}
		}
	}
	policies := list(r.Line, r.implicitPolicies()...)
	for _, entry := range r.PolicyEntries() {
		if policies.Line = r.Properties.Get("Policies").Line; isManagedPolicy(entry) {
			policies.Items = append(policies.Items, withPolicyARNs(entry))
		}
	}
	service := map[string]string{"Function": "lambda", "StateMachine": "states"}[r.kind]
	trust := cmp.Or(r.get("AssumeRolePolicyDocument"), r.role(service).Get("AssumeRolePolicyDocument"))
	return newMap(r.Line).set("ManagedPolicyArns", policies).set("Tags", tags).set("AssumeRolePolicyDocument", trust).
		set("Policies", r.inlinePolicies()).set("PermissionsBoundary", r.get("PermissionsBoundary")).set("Path", r.get("RolePath"))
}

// withPolicyARNs turns a name into an ARN. SAM does so for plain text, also under Fn::If, and passes any other function on as it is.
func withPolicyARNs(entry *Node) *Node {
	if choice := entry.Get("Fn::If"); choice != nil && len(choice.Items) == 3 {
		branches := *choice
		branches.Items = []*Node{choice.Items[0], withPolicyARNs(choice.Items[1]), withPolicyARNs(choice.Items[2])}
		return entry.with("Fn::If", &branches)
	}
	if entry.Kind != Scalar {
		return entry
	}
	return newMap(entry.Line).set(samPolicy, entry)
}

// isManagedPolicy tells an entry of SAM's Policies that names a policy from one that is a document or a policy template.
func isManagedPolicy(n *Node) bool {
	name, argument, computed := n.Function()
	if name == "Fn::If" && len(argument.Items) == 3 {
		return slices.ContainsFunc(argument.Items[1:], isManagedPolicy)
	}
	return n.Kind == Scalar || computed && !isNoValue(n)
}

// implicitPolicies are those that SAM derives from other properties than Policies.
func (r samResource) implicitPolicies() (policies []*Node) {
	named := func(name string) *Node { return newMap(r.Line).set(samPolicy, scalar(r.Line, name)) }
	tracing := r.get("Tracing")
	if r.kind == "StateMachine" {
		if tracing.Get("Enabled").String() == "true" {
			policies = append(policies, named(samTracing))
		}
		return policies
	}
	names := []string{"AWSLambdaBasicExecutionRole"}
	if isSet(r.get("DurableConfig")) {
		names = []string{"AWSLambdaBasicDurableExecutionRolePolicy"}
	}
	if isSet(r.get("VpcConfig")) {
		names = append(names, "AWSLambdaVPCAccessExecutionRole")
	}
	for _, name := range r.get("Events").Names() {
		event := r.get("Events").Get(name)
		kind := event.Get("Type").String()
		if kind == "SNS" && isSet(event.Get("Properties").Get("SqsSubscription")) {
			kind = "SQS"
		}
		if policy := eventPolicies[kind]; policy != "" && !slices.Contains(names, policy) {
			names = append(names, policy)
		}
	}
	for _, name := range names {
		policies = append(policies, named(name))
	}
	// SAM resolves a parameter here. Any other function counts as tracing, whatever it gives.
	if r.Section("Parameters").Get(tracing.Get("Ref").String()) != nil {
		disabled := r.template.addCondition(call(r.Line, "Fn::Equals", tracing, scalar(r.Line, "Disabled")))
		return append(policies, call(r.Line, "Fn::If", scalar(r.Line, disabled), newMap(r.Line).set("Ref", scalar(r.Line, "AWS::NoValue")), named(samTracing)))
	}
	if isSet(tracing) && tracing.Text != "Disabled" {
		policies = append(policies, named(samTracing))
	}
	return policies
}

const (
	// samPolicy is a function that only generated roles call. It turns the name of an AWS managed policy into its ARN.
	samPolicy = "Fn::SAM policy"
	// samTracing stands for the X-Ray policy, whose name depends on the partition.
	samTracing = "(tracing)"
)

func (e *Evaluator) samPolicy(argument *Node) (any, error) {
	value, err := e.Value(argument)
	name, isText := value.(string)
	if !isText || strings.HasPrefix(name, "arn:") {
		return value, err
	}
	partition := cmp.Or(e.Partition, "aws")
	if name == samTracing {
		if name = "AWSXRayDaemonWriteAccess"; partition == "aws" {
			name = "AWSXrayWriteOnlyAccess"
		}
	}
	policy, known := awspolicy.Named(name)
	if !known {
		policy = awspolicy.Policy{Path: "/", Name: name}
	}
	return policy.ARN(partition), nil
}
