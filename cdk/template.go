package cdk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/jsii-runtime-go"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/install"
)

// template is template.yaml with a Provider's props for its parameters. The
// policies, the environment and the alarms come from it, and it gives the
// reasons for them. A string token passes through it like any other text.
type template struct {
	*cfntemplate.Evaluator
	// tokenLists are the lists that only the deploy knows, each joined into one string token.
	tokenLists []string
	// existingTable is the ARN that tableStandIn stands for.
	existingTable *string
}

// tableStandIn has the fields that the template looks at in ExistingTable. The
// real ARN may be one token, which the template would take for a name.
func tableStandIn() string { return "arn::dynamodb::" + *awscdk.Aws_ACCOUNT_ID() + ":table/existing" }

func newTemplate(p *ProviderProps, existingTable *string, queue awssqs.CfnQueue) *template {
	t := &template{existingTable: existingTable, Evaluator: &cfntemplate.Evaluator{
		Template:  install.Template(),
		Partition: *awscdk.Aws_PARTITION(), AccountID: *awscdk.Aws_ACCOUNT_ID(), Region: *awscdk.Aws_REGION(),
		Resource: func(logicalID, attribute string) (any, error) {
			return map[[2]string]any{{"Queue", ""}: *queue.Ref(), {"Queue", "Arn"}: *queue.AttrArn()}[[2]string{logicalID, attribute}], nil
		},
		Parameters: map[string]string{
			"ProvisionManagementAccount": fmt.Sprint(isTrue(p.ProvisionManagementAccount)),
			"AllowInlineDeletion":        fmt.Sprint(isTrue(p.AllowInlineDeletion)),
		},
	}}
	for name, list := range p.lists() {
		switch {
		case list == nil: // The template's default holds.
		case len(*list) == 0:
			t.Parameters[name] = "none"
		case isToken(list):
			t.Parameters[name] = *awscdk.Fn_Join(new(","), list)
			t.tokenLists = append(t.tokenLists, t.Parameters[name])
		default:
			items := make([]string, len(*list))
			for i, item := range *list {
				items[i] = *item
			}
			t.Parameters[name] = strings.Join(items, ",")
			if len(items) == 1 && isToken(items[0]) { // It may turn out to be a bare "*".
				t.tokenLists = append(t.tokenLists, items[0])
			}
		}
	}
	if p.IdentityCenterRegion != nil {
		t.Parameters["IdentityCenterRegion"] = *p.IdentityCenterRegion
	}
	if p.ReconcileSchedule != nil {
		t.Parameters["ReconcileSchedule"] = *p.ReconcileSchedule.ExpressionString()
	}
	if p.DriftSchedule != nil {
		t.Parameters["DriftSchedule"] = *p.DriftSchedule.ExpressionString()
	}
	if existingTable != nil {
		t.Parameters["ExistingTable"] = tableStandIn()
	}
	return t
}

// setRole lets the queue's policy name the role, which is made after its own policy is read.
func (t *template) setRole(role awsiam.IRole) {
	others := t.Resource
	t.Resource = func(logicalID, attribute string) (any, error) {
		if logicalID == "Role" {
			return *role.RoleArn(), nil
		}
		return others(logicalID, attribute)
	}
}

// has reports whether the resource's condition holds. With every parameter set, it can always be decided.
func (t *template) has(r *cfntemplate.Resource) bool {
	holds, _, _ := t.Condition(r.Condition)
	return holds
}

func (t *template) properties(logicalID string) *cfntemplate.Node {
	return t.Template.Resource(logicalID).Properties
}

func (t *template) rolePolicy() awsiam.PolicyDocument {
	return awsiam.PolicyDocument_FromJson(t.value(t.properties("Role").Get("Policies").Items[0].Get("PolicyDocument")))
}

func (t *template) environment() *map[string]*string {
	variables := map[string]*string{}
	values, _ := t.value(t.Template.Root.Get("Globals").Get("Function").Get("Environment").Get("Variables")).(map[string]any)
	for name, value := range values {
		variables[name] = new(fmt.Sprint(value))
	}
	return &variables
}

func (t *template) value(node *cfntemplate.Node) any {
	value, err := t.Value(node)
	if err != nil {
		panic(fmt.Errorf("policylatch: %w", err))
	}
	return t.restore(value, false)
}

// restore turns what stood for the table and the token lists back into tokens.
func (t *template) restore(value any, inArnLike bool) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = t.restore(item, inArnLike || key == "ArnLike")
		}
	case []any:
		texts := cfntemplate.Strings(value)
		if slices.ContainsFunc(texts, func(text string) bool { return slices.Contains(t.tokenLists, text) }) {
			joined := awscdk.Fn_Join(new(","), jsii.Strings(texts...))
			if inArnLike {
				joined = withStarAsARN(joined)
			}
			return awscdk.Fn_Split(new(","), joined, nil)
		}
		for i, item := range value {
			value[i] = t.restore(item, inArnLike)
		}
	case string:
		if value == tableStandIn() {
			return *t.existingTable
		}
	}
	return value
}

// withStarAsARN does at deploy time what the template's conditions do for a bare
// "*", which ArnLike would not match. A pattern holds no space, so a space marks the start.
func withStarAsARN(list *string) *string {
	marked := awscdk.Fn_Split(new(" *"), new(" "+*list), nil)
	replaced := awscdk.Fn_Join(new(" arn:*:iam::*:policy/*"), marked)
	return awscdk.Fn_Select(jsii.Number(1), awscdk.Fn_Split(new(" "), replaced, nil))
}
