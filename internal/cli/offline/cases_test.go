package offline_test

import (
	"fmt"
	"strings"
	"testing"
)

// Each template in testdata/cases stands for a fault that was met in public templates or reports.
func TestTemplatesAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct {
		line string
		exit int
		says []string
	}{
		{"check --strict sam-api-with-openapi-body.yaml module-resource.yaml unrelated-parameters.yaml", 0, []string{"3 policylatch resources", "the module App"}},
		{"simulate sam-api-with-openapi-body.yaml --expect role/OrdersRole=AWSLambdaBasicExecutionRole,AmazonSQSReadOnlyAccess", 0, nil},
		{"diff /dev/null module-resource.yaml", 2, []string{"+ AmazonSQSReadOnlyAccess", "not analysed: ", "the module App"}},
		{"simulate unrelated-parameters.yaml --expect role/worker=AmazonSQSReadOnlyAccess", 0, []string{"!Vpc"}},
		{"simulate twelve-policies.yaml", 1, []string{"--policy-quota"}},
		{"simulate twelve-policies.yaml --policy-quota 12", 0, []string{"/part12"}},
		{"check twelve-policies.yaml --policy-quota 11", 1, []string{"would hold 12 managed policies"}},
		{"check sam-role-under-exclusive.yaml", 0, []string{"2 warnings", "detaches AWSLambdaSQSQueueExecutionRole", "detaches AWSXrayWriteOnlyAccess"}},
		{"check sam-role-under-exclusive.yaml -p Mode=Disabled", 0, []string{"1 warning ", "!Xray"}},
		{"check missing-dependency.yaml", 0, []string{"Use: role/worker", "DependsOn: Worker", "DependsOn: Shared"}},
		{"check protected-role.yaml", 1, []string{"is protected"}},
		{"diff /dev/null protected-role.yaml", 1, []string{"is protected", "1 error"}},
		{"check secure-reference.yaml", 1, []string{":6: error", "ssm-secure", ":7: error", "secretsmanager"}},
		{"simulate secure-reference.yaml", 1, []string{"ssm-secure", "secretsmanager"}},
		{"check attribute-not-sent.yaml", 1, []string{":15: error: Queues will not send", ":16: error: OnSet will not send"}},
		{"diff /dev/null attribute-not-sent.yaml", 1, []string{"2 errors"}},
		{"check stack-set-body.yaml", 1, []string{"stack-set-body.yaml:13: error: Extra: RoleNmae"}},
		{"simulate stack-set-body.yaml", 1, []string{"stack set extras", "RoleNmae"}},
		{"simulate service-token-before.yaml service-token-after.yaml", 1, []string{"UPDATE_ROLLBACK_COMPLETE", "new logical id"}},
		{"diff service-token-before.yaml service-token-after.yaml", 1, []string{"service token", "new logical id"}},
		{"diff one-step-move-before.yaml one-step-move-after.yaml", 2, []string{"for a moment", "a rollback of this deploy would leave role/worker without AmazonSQS"}},
	} {
		t.Run(c.line, func(t *testing.T) {
			t.Parallel()
			run(t, "testdata/cases", c.line).must(t, c.exit, c.says...)
		})
	}
}

func TestTheRestOfATemplateIsLeftAlone(t *testing.T) {
	rest := "Parameters: {Size: {Type: String, Default: huge, AllowedValues: [small]}}\nMappings: {M: {eu-west-1: {Name: x}}}\n" + resources +
		"  Q: {Type: AWS::SQS::Queue, Condition: Absent, Properties: {A: !Ref Nothing, B: !Rain::Embed f, C: !Select [9, []], D: !Ref T}}\n" +
		"  T: {Type: AWS::SNS::Topic, Properties: {A: !Ref Q}}\n" +
		"  R: {Type: AWS::IAM::Role, Properties: {RoleName: !FindInMap [M, !Ref 'AWS::Region', Name], Policies: [!Ref Nothing]}}\n" +
		ours("A", audit, "DependsOn: T") + "Outputs: {O: {Value: !Ref Nothing, Export: {Name: e}}}\n"
	try(t, []trial{
		{"checked", rest, strict, 0, nil},
		{"simulated", rest, "simulate t0 --expect role/a=SecurityAudit", 0, nil},
		{"but for its use of our attributes", resources + ours("A", audit) + "  F: {Type: AWS::Lambda::Function, Properties: {Role: !Sub '${A.Arn}'}}",
			"simulate t0", 1, []string{`t0:3: A has no attribute "Arn"`}},
		{"and the order that it makes", resources + "  R: {Type: AWS::IAM::Role, Properties: {RoleName: a}}\n" +
			"  F: {Type: AWS::Lambda::Function, Properties: {Role: !GetAtt R.Arn}}\n" + ours("A", audit, "DependsOn: F"), strict, 0, nil},
	})
}

func TestARepeatedKeyIsReadAsCloudFormationDoes(t *testing.T) {
	twice := resources + ours("A", audit) + ours("A", "RoleName: a, PolicyArn: Billing")
	try(t, []trial{
		{"a logical id", twice, strict, 1, []string{`t0:3: warning: the key "A" is already on line 2`}},
		{"the last one holds", twice, "simulate t0 --expect role/a=Billing", 0, []string{"already on line 2"}},
		{"a property", resources + ours("A", audit+", RoleName: b"), "diff /dev/null t0", 2, []string{"role/b\n", `warning: the key "RoleName"`}},
		{"a section", resources + ours("A", audit) + resources + "  Q: {Type: AWS::SQS::Queue}", strict, 1, []string{`the key "Resources"`}},
		{"elsewhere", resources + "  Q: {Type: AWS::SQS::Queue, Properties: {A: b, A: c}}\n  Q: {Type: AWS::SQS::Queue}", strict, 0, nil},
		{"in a file of parameters", files(empty, `{"A": "b", "A": "c"}`), "check t0 -p file://t1", 1, []string{"already on line 1"}},
	})
}

func TestWhatCannotDeploy(t *testing.T) {
	many := resources
	for i := range 501 {
		many += fmt.Sprintf("  Q%d: {Type: AWS::SQS::Queue}\n", i)
	}
	role := func(name string) string { return resources + ours("A", "PolicyArn: Billing, RoleName: "+name) }
	guarded := "Parameters: {P: {Type: String}}\nConditions: {C: !Equals [!Ref P, a]}\n" + resources + ours("A", audit+", Exclusive: !If [C, true, false]") +
		"Outputs: {O: {Condition: C, Value: !GetAtt A.NotRemoved}}"
	served := resources + "  A: {Type: Custom::RolePolicyAttachment, Properties: {ServiceToken: !GetAtt F.Arn}}\n  F: {Type: AWS::Lambda::Function}\n"
	try(t, []trial{
		{"too many resources", many, "check t0", 1, []string{"501 resources"}},
		{"just enough", strings.Replace(many, "  Q0:", "  # Q0:", 1), "check t0", 0, nil},
		{"a service-linked role", role("AWSServiceRoleForECS"), strict, 1, []string{"is protected"}},
		{"one by its path", role("arn:aws:iam::123456789012:role/aws-service-role/ecs.amazonaws.com/x"), "simulate t0", 1, []string{"is protected"}},
		{"one that the template makes", role("!Ref L") + "  L: {Type: AWS::IAM::ServiceLinkedRole}", strict, 1, []string{"is protected"}},
		{"the provider's own role", role("policylatch/function"), strict, 1, []string{"policylatch's own"}},
		{"a secret in a default", "Parameters: {P: {Type: String, Default: '{{resolve:secretsmanager:a}}'}}\n" + role("!Sub 'x-${P}'"), strict, 1, []string{"secretsmanager"}},
		{"an attribute that may be sent", guarded, strict, 0, nil},
		{"one that is not read", guarded, "simulate t0 -p P=b", 0, nil},
		{"another kind of target's", resources + strings.Replace(ours("A", audit), "RolePolicy", "PermissionsBoundary", 1) + "Outputs: {O: {Value: !GetAtt A.UserName}}",
			strict, 1, []string{"will not send the attribute UserName"}},
		{"a short timeout", role("a, ServiceTimeout: 120"), strict, 1, []string{"warning: A: ServiceTimeout is 120"}},
		{"a move from one's own function", served + "---\n" + role("a"), "diff t0 t1", 1, []string{`ServiceToken of "A" cannot change`}},
	})
}

func TestPolicyNames(t *testing.T) {
	policy := func(name string) string {
		return resources + ours("A", "RoleName: a, PolicyArn: '"+name+"'", "DependsOn: P")
	}
	own := func(properties string) string {
		return "  P: {Type: AWS::IAM::ManagedPolicy, Properties: {" + properties + "}}\n"
	}
	onSet := func(name string) string {
		return strings.NewReplacer("Custom::Role", "Custom::PermissionSet", "RoleName", "PermissionSetName").Replace(policy(name))
	}
	const aws = "arn:aws:iam::aws:policy/"
	try(t, []trial{
		{"a typing error", policy("AmazonS3ReadOnlyAcess") + own(""), strict, 1, []string{"Did you mean " + aws + "AmazonS3ReadOnlyAccess?"}},
		{"a misremembered one", policy(aws+"AWSS3ReadOnly") + own(""), strict, 1, []string{"Did you mean " + aws + "AmazonS3ReadOnlyAccess?"}},
		{"a successor", policy(aws+"AmazonDynamoDBFullAccess_v2") + own(""), strict, 0, nil},
		{"a customer's", policy("S3ReadOnly") + own(""), strict, 0, nil},
		{"no path", policy(aws+"AWSLambdaRole") + own(""), strict, 1, []string{"Did you mean " + aws + "service-role/AWSLambdaRole?"}},
		{"no path, simulated", policy(aws+"AWSLambdaRole") + own(""), "simulate t0", 1, []string{"CREATE_FAILED"}},
		{"the template's own", policy(aws+"shared") + own("ManagedPolicyName: shared"), strict, 1, []string{"Did you mean !Ref P?"}},
		{"a bare name of AWS's", policy("SecretsManagerReadWrite") + own(""), "simulate t0 -o json", 0, []string{aws + "SecretsManagerReadWrite"}},
		{"one with a path", policy("AWSLambdaRole") + own(""), "simulate t0 -o json", 0, []string{aws + "service-role/AWSLambdaRole"}},
		{"one that is both", policy("CloudWatchFullAccess") + own("ManagedPolicyName: CloudWatchFullAccess"), "simulate t0", 1, []string{"both an AWS managed policy"}},
		{"on a set, it is AWS's if there is one", onSet("CloudWatchFullAccess") + own(""), "simulate t0 -o json", 0, []string{aws + "CloudWatchFullAccess"}},
		{"and any other is at the root", onSet("Deploy") + own("ManagedPolicyName: Deploy, Path: /team/"), "simulate t0", 0, []string{"attach /Deploy to", "but /team/ in"}},
	})
}

func TestSAMRolesThatMayHoldMore(t *testing.T) {
	function := func(rest string) string {
		return "Transform: AWS::Serverless-2016-10-31\n" + resources + "  Fn: {Type: AWS::Serverless::Function, " + rest + "}\n" +
			ours("A", "RoleName: !Ref FnRole, PolicyArn: SecurityAudit, Exclusive: true, Except: AWSLambda*")
	}
	try(t, []trial{
		{"a connector", function("Connectors: {C: {Properties: {Destination: {Id: T}}}}"), strict, 1, []string{"may hold more", "connector"}},
		{"a new kind of event", function("Properties: {Events: {E: {Type: Telepathy}}}"), strict, 1, []string{"may hold more", "event E"}},
		{"a new property", function("Properties: {Wings: 2}"), strict, 1, []string{"may hold more", "Wings"}},
		{"none of those", function("Properties: {Events: {E: {Type: S3}}}"), strict, 0, nil},
	})
}

func TestWorkIsBounded(t *testing.T) {
	equals := "!Ref P"
	for range 60 {
		equals = "!Equals [" + equals + ", 'true']"
	}
	large := "!Sub ['" + strings.Repeat("${A}", 1000) + "', {A: " + strings.Repeat("a.", 2000) + "}]"
	splits := "[" + strings.Repeat("!Split [., *large], ", 200) + "]"
	nests := ""
	for i := range 8 {
		nests += resources
		for j := range 20 {
			nests += fmt.Sprintf("  S%d: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: t%d}}\n", j, i+1)
		}
		nests += "---\n"
	}
	conditions, guarded := "", ""
	for i := range 12 {
		conditions += fmt.Sprintf("  C%d: !Equals [!Select [%d, !Ref L], a]\n", i, i)
		guarded += ours(fmt.Sprint("A", i), audit, fmt.Sprint("Condition: C", i))
	}
	const refusal = "256 MB of work"
	try(t, []trial{
		{"nested comparisons", "Parameters: {P: {Type: String}}\nConditions: {C: " + equals + "}\n" + resources + ours("A", audit, "Condition: C"), strict, 0, nil},
		{"splits, checked", "Metadata: &large " + large + "\n" + resources + ours("A", audit+", Trigger: "+splits), "check t0", 1, []string{refusal, "1 error"}},
		{"splits, compared", "Metadata: &large " + large + "\n" + resources + ours("A", audit+", Trigger: "+splits), "diff t0 t0", 1, []string{refusal}},
		{"splits elsewhere", "Metadata: &large " + large + "\n" + resources + "  Q: {Type: AWS::SQS::Queue, Properties: {A: " + splits + "}}", "simulate t0", 0, nil},
		{"nested stacks", nests + "Resources: {}", "check t0", 1, []string{refusal}},
		{"more ways than are tried", "Parameters: {L: {Type: CommaDelimitedList}}\nConditions:\n" + conditions + resources + guarded, strict, 0, []string{"than the 512"}},
	})
}

func TestTextStaysText(t *testing.T) {
	const name = "a\u202eb`[x](y)@team<i>"
	template := resources + "  \"" + name + "\": {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: 'https://x/y'}}\n"
	try(t, []trial{
		{"in a terminal", template, "check t0", 0, []string{`a\u202eb`, "!\u202e"}},
		{"in JSON", template, "diff t0 t0 -o json", 2, []string{`a\u202eb`, "!\u202e"}},
		{"in an error", resources + "  A: {}", "simulate " + name, 1, []string{`a\u202eb`, "!\u202e"}},
		{"in Markdown", template, "diff t0 t0 -o markdown", 2, []string{"`` a\\u202eb`[x](y)@team<i> ``"}},
	})
}
