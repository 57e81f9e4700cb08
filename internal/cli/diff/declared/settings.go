package declared

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// CloudFormation has over a thousand types, and gains more each week. So a type that is not in the
// table is judged by the names that AWS gives to such things, and in doubt it counts.
var (
	// accessType matches a type whose every property may bear on access, unless harmlessType does too.
	accessType = regexp.MustCompile(`^AWS::(IAM|SSO|IdentityStore|Organizations|RAM|LakeFormation|RolesAnywhere|VerifiedPermissions)::|` +
		`^AWS::.*(Policy|Permissions?|Grant|AccessEntry|PodIdentityAssociation|RoleAttachment|Connector)$|` + offline.ForeignSuffix + `$`)
	harmlessType = regexp.MustCompile(`(Scaling|Cache|OriginRequest|ResponseHeaders|Lifecycle|ContinuousDeployment|Scheduling|Resiliency)Policy$`)
	// accessKey matches a property, at any depth, that names who may act or as whom.
	accessKey = regexp.MustCompile(`(?i)(Roles?(Arns?|Names?)?|InstanceProfile(Arn|Name)?|Principals?|Permissions?|Grants|` +
		`Policy(Arns?|Document|Text)|(Access|Resource|Key|Repository)Polic(y|ies))$|^(Polic(y|ies)|(Authorizer)?Credentials(Arn)?|AccessControl|Auth|Auth(orization)?Type)$`)
	// accessText matches a principal's or a policy's ARN under any key, a document in a
	// string, and a call that the CDK's AwsCustomResource makes to IAM or Identity Center.
	accessText = regexp.MustCompile(`:iam::|:sso:::|"Statement"|"service":"(?i:(@aws-sdk/client-)?(iam|sso))`)
	// codeKeys hold a program or its data. What it may do is up to its role.
	codeKeys = []string{"Code", "InlineCode", "Definition", "Environment", "UserData", "Tags", "Description"}
	// eventKeys say who may start a SAM function or state machine.
	eventKeys = strings.Fields(`Auth ApiId RestApiId Path Method Bucket Topic UserPool LogGroupName SkillId EventBusName RoleArn`)
)

// maxSetting is the longest value that a report shows.
const maxSetting = 600

func isAccessType(resourceType string) bool {
	return accessType.MatchString(resourceType) && !harmlessType.MatchString(resourceType)
}

func isSAM(resource *cfntemplate.Resource) bool {
	return resource.Type == "AWS::Serverless::Function" || resource.Type == "AWS::Serverless::StateMachine"
}

// holds reports whether a node, or one at any depth under it, matches. It does not look into code.
func holds(n *cfntemplate.Node, matches func(*cfntemplate.Node) bool) bool {
	return n != nil && (matches(n) || slices.ContainsFunc(n.Items, func(item *cfntemplate.Node) bool { return holds(item, matches) }) ||
		slices.ContainsFunc(n.Keys, func(key string) bool { return !slices.Contains(codeKeys, key) && holds(n.Get(key), matches) }))
}

func isDocument(n *cfntemplate.Node) bool { return n.Get("Statement") != nil }

func isAboutAccess(n *cfntemplate.Node) bool {
	return isDocument(n) || slices.ContainsFunc(n.Keys, accessKey.MatchString) || accessText.MatchString(n.Text)
}

func mayBearOnAccess(resource *cfntemplate.Resource) bool {
	// A nested stack's resources are read in its place, and one that cannot be followed is reported as that.
	return !resource.IsStack() && (native.Listed(resource.Type) || isAccessType(resource.Type) || isSAM(resource) ||
		resource.Node.Get("Connectors") != nil || holds(resource.Properties, isAboutAccess))
}

// loopMayBearOnAccess is false only for a loop that makes resources, none of which does.
func loopMayBearOnAccess(loop *cfntemplate.Node) bool {
	makesResources, bears := false, holds(loop, isAboutAccess)
	loop.Visit(func(n *cfntemplate.Node) {
		if name := n.Get("Type").String(); strings.Contains(name, "::") {
			makesResources = true
			bears = bears || isAccessType(name) || props.IsOurs(name) || strings.HasPrefix(name, "AWS::Serverless::") || strings.HasPrefix(name, native.Stack)
		}
	})
	return bears || !makesResources
}

// readOther reads a resource that is neither ours nor in the table.
func (r *reader) readOther(resource *cfntemplate.Resource, when *guard.Guard) {
	self, properties := r.made(resource, when), resource.Properties
	r.add(self[0].text, exists, "", when)
	r.addEach(self, Setting, r.connectors(resource, "Connectors", resource.Node.Get("Connectors"), when))
	if resource.Type == "AWS::Serverless::Connector" {
		r.addEach(self, Setting, r.connectors(resource, "Connector", properties, when))
		return
	}
	whole := isAccessType(resource.Type)
	if whole && !holds(properties, isDocument) {
		r.addEach(self, Setting, r.settings(resource.Type, properties, when))
		return
	}
	for _, name := range properties.Names() {
		switch n := properties.Get(name); {
		case isSAM(resource) && (name == "Policies" || name == "AssumeRolePolicyDocument"): // They are read as the generated role's.
		case isSAM(resource) && name == "Events":
			for _, event := range n.Names() {
				kind, source := n.Get(event).Get("Type").String(), n.Get(event).Get("Properties").Only(eventKeys...)
				r.addEach(self, Setting, r.settings(kind+" event", source, when))
			}
		case whole && name != "Tags" && name != "Description" && !holds(n, isDocument):
			r.addEach(self, Setting, r.settings(name, n, when))
		default:
			r.search(self, name, n, when)
		}
	}
}

var connectorEnd = regexp.MustCompile(`"Id":"\w+"`)

// connectors words SAM's connectors. They name their ends without a Ref, so each id is made to count as one.
func (r *reader) connectors(resource *cfntemplate.Resource, name string, n *cfntemplate.Node, when *guard.Guard) []text {
	found := r.settings(name, n, when)
	for i, setting := range found {
		found[i].text = connectorEnd.ReplaceAllStringFunc(setting.text, func(end string) string {
			id := strings.TrimPrefix(resource.NestedIn()+"."+strings.Split(end, `"`)[3], ".")
			_, _ = r.attribute(id, "Id") // It notes the reference.
			return `"Id":` + strconv.Quote(r.label(id))
		})
	}
	return found
}

// readGlobals reads what SAM adds to every resource of a kind, in each template of the stack.
func (r *reader) readGlobals(when *guard.Guard) {
	seen := map[*cfntemplate.Node]bool{}
	for _, resource := range r.Template.Resources {
		if globals := resource.Section("Globals"); !seen[globals] && holds(globals, isAboutAccess) {
			seen[globals], r.resource = true, r.label(strings.TrimPrefix(resource.NestedIn()+".Globals", "."))
			for _, kind := range globals.Keys {
				r.search([]text{{"resource/{" + r.resource + "}", when}}, kind, globals.Get(kind), when)
			}
		}
	}
}

// search adds the statements and the settings that lie anywhere under a property.
func (r *reader) search(self []text, path string, n *cfntemplate.Node, when *guard.Guard) {
	switch name := path[strings.LastIndex(path, ".")+1:]; {
	case slices.Contains(codeKeys, name):
	case accessKey.MatchString(name) && !holds(n, isDocument):
		r.addEach(self, Setting, r.settings(path, n, when))
	case holds(n, isAboutAccess):
		r.Items(n, when, func(n *cfntemplate.Node, when *guard.Guard) {
			function, _, isCall := n.Function()
			switch {
			case n.Get("Statement") != nil || function == "Fn::ToJsonString":
				r.addEach(self, ResourcePolicy, r.statements(path, n, when))
			case isCall || n.Kind == cfntemplate.Scalar:
				if accessKey.MatchString(name) || holds(n, isAboutAccess) {
					r.addEach(self, Setting, r.settings(path, n, when))
				}
			default:
				for _, key := range n.Keys {
					r.search(self, path+"."+key, n.Get(key), when)
				}
			}
		})
	}
}

// settings words a property with its value. One that is long, or may hold a secret, is only named.
func (r *reader) settings(name string, n *cfntemplate.Node, when *guard.Guard) (found []text) {
	r.items(name, n, when, func(item any, when *guard.Guard) {
		if value := asText(item); len(value) > maxSetting || strings.Contains(name+value, "Password") || strings.Contains(value, `Secret":`) {
			r.addOpaque(name+" of "+r.resource, value, when)
		} else {
			found = append(found, text{name + ": " + value, when})
		}
	})
	return found
}
