package offline_test

import (
	"fmt"
	"strings"
	"testing"
)

const groupID = "1755d982-8854-539d-84ff-e7aeac9438f8"

// Each template in testdata/gate stands for a change that once passed for none, or a mistake that once passed check.
func TestWhatOnceSlippedThrough(t *testing.T) {
	pair := func(name string) string { return "diff " + name + "-before.yaml " + name + "-after.yaml" }
	for _, c := range []struct {
		line string
		exit int
		says []string
	}{
		{pair("prod-only"), 2, []string{"role/{Support} when Stage is prod\n  + AdministratorAccess\n  - ReadOnlyAccess\n", "!not analysed"}},
		{pair("prod-only") + " -p Stage=dev", 0, nil},
		{pair("prod-only") + " -o json", 2, []string{`"when": "Stage is prod"`}},
		{pair("stack-set-override"), 2, []string{"(stack set support) when the target is ou-abcd-11111111 and the target's region is us-east-1\n  + AdministratorAccess"}},
		{pair("stack-set-ou"), 2, []string{"ou-abcd-prod0001", "+ AdministratorAccess", "!sandbox", "!not analysed"}},
		{pair("sam-schedule-boundary"), 2, []string{"role/{JobNightlyRole}\n  - boundary /Fence"}},
		{pair("sam-list-parameter"), 2, []string{"when Grants is not given\n  + AdministratorAccess"}},
		{"check --strict sam-list-parameter-after.yaml", 1, []string{":11: warning", "a list inside ManagedPolicyArns"}},
		{"diff trust-by-parameter.yaml trust-by-parameter.yaml --old-parameter Trusted=111111111111 -p Trusted=999999999999", 2,
			[]string{"role/{Admin}\n  + trust: Allow sts:AssumeRole to AWS 999999999999\n  - trust: Allow sts:AssumeRole to AWS 111111111111"}},
		{pair("inline-admin"), 2, []string{"+ group " + groupID, "    AWSSupportAccess\n    inline: Allow * on *"}},
		{pair("split-join"), 2, []string{"+ AdministratorAccess", "the parameter Extra (give -p)"}},
		{"diff assignment-retained.yaml assignment-gone.yaml -o json", 2, []string{`"kind": "stays"`, `"targets": []`, `"notAnalysed": []`}},
		{"diff assignment.yaml assignment-gone.yaml", 2, []string{"- group " + groupID + " in account 111111111111", "!warning"}},
		{"diff assignment.yaml assignment-renamed.yaml", 1, []string{"already exists"}},
		{"diff assignment.yaml assignment-to-an-ou.yaml", 1, []string{"TargetId", "an account's id"}},
		{pair("octal-account"), 2, []string{"warning: without quotes, 012345670123"}},
		{"diff octal-account-after.yaml octal-account-before.yaml", 2, nil},
		{"check --strict octal-account-after.yaml", 1, []string{":10: warning: without quotes"}},
		{"check --strict octal-account-before.yaml", 0, nil},
		{"check --strict twelve-on-a-set.yaml", 1, []string{"warning", "12 managed policies", "holds 10"}},
		{"check --strict twelve-on-a-set.yaml --policy-quota 12", 0, nil},
		{"check --strict aws-policy-as-own.yaml", 1, []string{"warning", "that policy is AWS's"}},
		{"check service-role-policy.yaml", 1, []string{"only on a service-linked role"}},
		{"check trust-by-parameter.yaml -p file://parameters-escaped.json", 0, nil},
	} {
		t.Run(c.line, func(t *testing.T) {
			t.Parallel()
			run(t, "testdata/gate", c.line).must(t, c.exit, c.says...)
		})
	}
}

// edited is a template, and the same with each old text replaced by the new one after it.
func edited(template string, oldNew ...string) string {
	return files(template, strings.NewReplacer(oldNew...).Replace(template))
}

func resource(id, resourceType, properties string, attributes ...string) string {
	return fmt.Sprintf("  %s: {Type: 'AWS::%s', Properties: {%s}, %s}\n", id, resourceType, properties, strings.Join(attributes, ", "))
}

func allowing(action, on string) string {
	return "PolicyDocument: {Version: '2012-10-17', Statement: [{Effect: Allow, Action: " + action + ", Resource: " + on + "}]}"
}

func roleThatMay(action, on string, attributes ...string) string {
	return resource("R", "IAM::Role", "Policies: [{PolicyName: p, "+allowing(action, on)+"}]", attributes...)
}

const (
	staged = "Parameters: {Stage: {Type: String, Default: dev, AllowedValues: [dev, prod]}, P: {Type: String, Default: SecurityAudit}}\n" +
		"Mappings: {M: {dev: {A: 's3:ListBucket'}, prod: {A: 's3:GetObject'}}}\n" +
		"Conditions: {Prod: !Equals [!Ref Stage, prod], Dublin: !Equals [!Ref 'AWS::Region', eu-west-1]}\n" + resources
	serverless = "Transform: AWS::Serverless-2016-10-31\n" + resources
)

func TestEveryBranchIsCompared(t *testing.T) {
	claim := func(policy string, attributes ...string) string {
		return ours("A", "RoleName: a, PolicyArn: "+policy, attributes...)
	}
	listed := resource("R", "IAM::Role", "RoleName: a, ManagedPolicyArns: [!If [Prod, 'arn:aws:iam::aws:policy/SecurityAudit', !Ref 'AWS::NoValue']]")
	many, items := "Parameters:\n", ""
	conditions := "Conditions:\n"
	for i := range 40 {
		many += fmt.Sprintf("  P%d: {Type: String, Default: off}\n", i)
		conditions += fmt.Sprintf("  C%d: !Equals [!Ref P%[1]d, on]\n", i)
		items += resource(fmt.Sprint("R", i), "IAM::Role", "ManagedPolicyArns: ['arn:aws:iam::aws:policy/SecurityAudit']", fmt.Sprint("Condition: C", i))
	}
	loop := "Transform: AWS::LanguageExtensions\nParameters: {L: {Type: CommaDelimitedList, Default: dev}}\nMappings: {M: {dev: {P: Billing}, prod: {P: SecurityAudit}}}\n" +
		resources + "  Fn::ForEach::Each:\n  - X\n  - !Ref L\n  -\n  " + ours("A${X}", "RoleName: a, PolicyArn: !FindInMap [M, !Ref X, P]")
	try(t, []trial{
		{"a mapping", edited(staged+roleThatMay("!FindInMap [M, !Ref Stage, A]", "'*'"), "s3:GetObject", "iam:*"), compare, 2,
			[]string{"role/{R} when Stage is prod\n  + inline: Allow iam:* on *\n  - inline: Allow s3:GetObject on *\n"}},
		{"a region", files(staged+"  Q: {Type: AWS::SQS::Queue}", staged+claim("Billing", "Condition: Dublin")), compare, 2, []string{"role/a when the region is eu-west-1\n  + Billing"}},
		{"unless it is given", files(staged+"  Q: {Type: AWS::SQS::Queue}", staged+claim("Billing", "Condition: Dublin")), compare + " --region us-east-1", 0, nil},
		{"a wider condition", edited(staged+claim("Billing", "Condition: Prod"), "Prod: !Equals [!Ref Stage, prod]", "Prod: !Or [!Equals [!Ref Stage, prod], !Condition Dublin]"),
			compare, 2, []string{"when Stage is dev and the region is eu-west-1\n  + Billing"}},
		{"a default", edited(staged+claim("!Ref P"), "Default: SecurityAudit", "Default: Billing"), compare, 2, []string{"when P is not given\n  + Billing"}},
		{"a constant that becomes a parameter", files(staged+claim("SecurityAudit"), staged+claim("!Ref P")), compare, 2, []string{"whether role/a gains ${P}", "P (give -p)"}},
		{"a name for each stage", files(staged+"  Q: {Type: AWS::SQS::Queue}", staged+ours("A", "RoleName: !Sub 'app-${Stage}', PolicyArn: Billing")), compare, 2,
			[]string{"role/app-dev when Stage is dev", "role/app-prod when Stage is prod"}},
		{"a name that may be any", files(staged+"  Q: {Type: AWS::SQS::Queue}", staged+ours("A", "RoleName: !Sub 'x-${P}', PolicyArn: Billing")), compare, 2,
			[]string{"role/x-SecurityAudit (declared as x-${P})\n  + Billing", "1 target"}},
		{"a value that is allowed now", edited(staged+roleThatMay("'s3:*'", "!Ref Stage"), "[dev, prod]", "[dev, prod, '*']"), compare, 2, []string{"AllowedValues of the parameter Stage"}},
		{"a hazard in one stage", files(staged+listed+claim("SecurityAudit", "DependsOn: R"), staged+resource("R", "IAM::Role", "RoleName: a")+claim("SecurityAudit", "DependsOn: R")),
			compare, 2, []string{"role/a when Stage is prod\n  - SecurityAudit", "warning: when Stage is prod: role/a loses"}},
		{"a failure in one stage", edited(staged+claim("Billing", "Condition: Prod"), "RoleName: a", "RoleName: AWSServiceRoleForECS"), compare, 2,
			[]string{"warning: when Stage is prod: the deploy would fail", "+ Billing"}},
		{"more cases than are simulated", files(empty, many+conditions+resources+items), compare, 2,
			[]string{"role/{R0} (new) when P0 is on", "role/{R9} (new) when P9 is on\n  + SecurityAudit", "40 targets", "what happens during the deploy when"}},
		{"a loop over a default", edited(loop, "SecurityAudit", "AdministratorAccess"), compare, 2, []string{"Fn::ForEach"}},
		{"a stack set that gets its parent's parameter", files(edited(staged+resource("S", "CloudFormation::StackSet",
			"TemplateURL: t2, Parameters: [{ParameterKey: Policy, ParameterValue: !If [Prod, Billing, ReadOnlyAccess]}]"), "Billing", "AdministratorAccess"),
			"Parameters: {Policy: {Type: String}}\n"+resources+claim("!Ref Policy")), compare, 2, []string{"role/a (stack set S) when Stage is prod\n  + AdministratorAccess"}},
	})
}

func TestWhatElseBearsOnAccess(t *testing.T) {
	bucket := resource("B", "S3::Bucket", "BucketName: logs, VersioningConfiguration: {Status: Enabled}") + roleThatMay("'s3:*'", "!GetAtt B.Arn")
	function := serverless + resource("F", "Serverless::Function", "CodeUri: one, Policies: [{S3ReadPolicy: {BucketName: b}}]")
	assigned := resources + resource("S", "SSO::PermissionSet", "Name: s, ManagedPolicies: ['arn:aws:iam::aws:policy/SecurityAudit']")
	assignments := ""
	for i := range 30 {
		assignments += resource(fmt.Sprint("A", i), "SSO::Assignment",
			fmt.Sprintf("PermissionSetArn: !GetAtt S.PermissionSetArn, PrincipalType: GROUP, PrincipalId: %s, TargetId: '1111111111%02d'", groupID, i))
	}
	secret := "Parameters: {K: {Type: String, NoEcho: true}}\n" + resources + roleThatMay("'s3:*'", "!Ref K")
	try(t, []trial{
		{"a policy's document, and who has it", edited(resources+resource("P", "IAM::ManagedPolicy", "Roles: [a], "+allowing("'s3:GetObject'", "'*'")), "s3:GetObject", "s3:*"),
			compare, 2, []string{"policy/{P}\n  + document: Allow s3:* on *", "held by role/a"}},
		{"a policy for another role", edited(resources+resource("P", "IAM::Policy", "Roles: [a], "+allowing("'s3:*'", "'*'")), "[a]", "[a, b]"), compare, 2, []string{"role/b\n  + inline", "!role/a"}},
		{"an inline policy's logical id", edited(resources+resource("Old", "IAM::Policy", "PolicyName: p, Roles: [a], "+allowing("'s3:*'", "'*'")), "Old", "New"), compare, 2,
			[]string{"role/a may lose the inline policy p"}},
		{"and its name with it", edited(resources+resource("Old", "IAM::Policy", "PolicyName: Old, Roles: [a], "+allowing("'s3:*'", "'*'")), "Old", "New"), compare, 0, nil},
		{"one that moves into its role", files(
			resources+resource("R", "IAM::Role", "RoleName: a")+resource("P", "IAM::Policy", "PolicyName: p, Roles: [!Ref R], "+allowing("'s3:*'", "'*'")),
			resources+resource("R", "IAM::Role", "RoleName: a, Policies: [{PolicyName: p, "+allowing("'s3:*'", "'*'")+"}]")), compare, 2,
			[]string{"role/a may lose the inline policy p", "!+ inline"}},
		{"one that is retained", files(resources+resource("P", "IAM::Policy", "Roles: [a], "+allowing("'s3:*'", "'*'"), "DeletionPolicy: Retain"), empty), compare, 2,
			[]string{"role/a keeps inline: Allow s3:*", "!  - "}},
		{"a membership", edited(resources+resource("M", "IAM::UserToGroupAddition", "GroupName: admins, Users: [ann]"), "[ann]", "[ann, bob]"), compare, 2, []string{"user/bob\n  + member of group/admins"}},
		{"a document in a string", edited(resources+resource("S", "SSO::PermissionSet", `Name: s, InlinePolicy: '{"Statement": {"Effect": "Deny", "Action": "*"}}'`), "Deny", "Allow"),
			compare, 2, []string{"+ inline: Allow *\n  - inline: Deny *"}},
		{"text that becomes a parameter", edited(staged+roleThatMay("'s3:*'", "'${P}'"), "'${P}'", "!Sub '${P}'"), compare, 2, nil},
		{"the name of what a statement is about", edited(resources+bucket, "logs", "payroll"), compare, 2, []string{"BucketName of B"}},
		{"a bucket's policy", edited(resources+resource("P", "S3::BucketPolicy", "Bucket: b, PolicyDocument: {Statement: {Effect: Allow, Principal: {AWS: a}}}"), "{AWS: a}", "'*'"),
			compare, 2, []string{"resource/{P}\n  + resource policy: Allow to *"}},
		{"a type that is not known", edited(resources+resource("T", "Future::Thing", "Size: 1, Run: {ExecutionRoleArn: a}"), ": a}", ": b}"), compare, 2, []string{"+ Run.ExecutionRoleArn: b"}},
		{"a custom resource that calls IAM", edited(resources+`  C: {Type: 'Custom::AWS', Properties: {Create: '{"service":"IAM","action":"getRole"}', Hash: a}}`, "getRole", "putRolePolicy"),
			compare, 2, []string{"resource/{C}", "putRolePolicy"}},
		{"SAM's other roles", files(empty, serverless+resource("F", "Serverless::Function", "Role: r, DeploymentPreference: {Type: AllAtOnce}")+
			resource("M", "Serverless::StateMachine", "Role: r, PermissionsBoundary: 'arn:aws:iam::aws:policy/SecurityAudit', Events: {E: {Type: Api}}")+
			resource("G", "Serverless::GraphQLApi", "DataSources: {DynamoDb: {T: {TableName: t}}}")+resource("P", "Serverless::CapacityProvider", "")), compare, 2,
			[]string{"role/{CodeDeployServiceRole}", "role/{MERole} (new)\n  + boundary SecurityAudit", "role/{GCloudWatchRole}", "role/{GTDynamoDBDataSourceRole}", "role/{POperatorRole}", "!{FRole}"}},
		{"a property that is not known", edited(resources+resource("R", "IAM::Role", "Wings: 1"), "1", "2"), compare, 2, []string{"+ Wings: 2"}},
		{"a password is not shown", files(resources+resource("U", "IAM::User", ""), resources+resource("U", "IAM::User", "LoginProfile: {Password: hunter2}")), compare, 2, []string{"LoginProfile of U", "!hunter2"}},
		{"nor a NoEcho value", secret, "diff t0 t0 --old-parameter K=hunter2 -p K=hunter3", 2, []string{"${the given K}", "!hunter"}},
		{"a tag that a statement tests", edited(resources+resource("U", "IAM::User", "Tags: [{Key: team, Value: web}, {Key: cost, Value: web}]")+
			roleThatMay("'*'", "'${aws:PrincipalTag/team}'"), "web", "ops"), compare, 2, []string{`"team","Value":"ops"`, "!cost"}},
		{"what cannot be evaluated", edited(resources+roleThatMay("!Rain::Embed a", "'*'"), "Embed a", "Embed b"), compare, 2, []string{"Policies of R, which cannot be evaluated"}},
		{"a document that is included", resources + resource("P", "IAM::Policy", "PolicyDocument: {'Fn::Transform': {Name: 'AWS::Include'}}"), "diff t0 t0", 2, []string{"Fn::Transform"}},
		{"one of SAM's policy templates", edited(function, "S3Read", "S3Crud"), compare, 2, []string{"role/{FRole}\n  + inline: {\"S3CrudPolicy\""}},
		{"a name under SAM's Fn::If", files(empty, "Transform: AWS::Serverless-2016-10-31\n"+staged+resource("F", "Serverless::Function", "Policies: [!If [Prod, Billing, !Ref 'AWS::NoValue']]")),
			compare, 2, []string{"when Stage is prod\n  + Billing", "!warning"}},
		{"a connector", files(function, function+resource("C", "Serverless::Connector", "Source: {Id: F}, Permissions: [Write]")), compare, 2, []string{"resource/{C} (new)", "Write"}},
		{"a group in 30 accounts", files(assigned, assigned+assignments), compare, 2, []string{"+ group " + groupID + " in 30 accounts: 111111111100, ", "!in account "}},
		{"who gains when a set does", edited(assigned+assignments, "SecurityAudit", "PowerUserAccess"), compare, 2, []string{"+ PowerUserAccess", "held by group " + groupID + " in 30 accounts"}},

		{"not a bucket's other properties", edited(resources+bucket, "Enabled", "Suspended"), compare, 0, nil},
		{"nor its logical id", edited(resources+bucket, "  B:", "  Logs:", "B.Arn", "Logs.Arn", "  R:", "  Reader:"), compare, 0, nil},
		{"nor a function's code", edited(function, "one", "two"), compare, 0, nil},
		{"nor its logical id either", edited(function, "  F:", "  G:"), compare, 0, nil},
		{"nor when a connector names it", edited(function+resource("C", "Serverless::Connector", "Source: {Id: F}"), "  F:", "  G:", "Id: F", "Id: G"), compare, 0, nil},
		{"nor a statement's spelling", files(resources+roleThatMay("[a, b]", "c"), resources+roleThatMay("[b, a], Sid: x", "[c]")), compare, 0, nil},
		{"nor a condition's", edited(staged+roleThatMay("a", "b", "Condition: Prod"), "!Equals [!Ref Stage, prod]", "!Not [!Equals [dev, !Ref Stage]]"), compare, 0, nil},
		{"nor a parameter that has no value", "Parameters: {P: {Type: String}}\n" + resources + ours("A", "RoleName: !Ref P, PolicyArn: Billing"), "diff t0 t0", 0, nil},
		{"nor the rename of a claim on an import", edited(resources+ours("A", "RoleName: !ImportValue r, PolicyArn: Billing"), "  A:", "  B:"), compare, 0, nil},
	})
}

func TestManySmallEntriesAreRefusedBeforeTheyAreParsed(t *testing.T) {
	try(t, []trial{{"maps", "Resources: {}\nMetadata: [" + strings.Repeat("{a: b}, ", 600_000) + "]", "diff t0 t0", 1, []string{"over 500000 keys and items"}}})
}

func TestTheDeleteOfAForceDetach(t *testing.T) {
	force := strings.Replace(ours("F", "RoleName: a, DeleteInlinePolicies: true", "DependsOn: R"), "RolePolicyAttachment", "ForceDetach", 1)
	const tag = "Tags: [{Key: 'policylatch:force-detach', Value: 'true'}]"
	role := func(tags string) string {
		return resources + resource("R", "IAM::Role", "RoleName: a, Policies: [{"+allowing("'s3:*'", "'*'")+"}], "+tags)
	}
	queue := resources + resource("R", "SQS::Queue", "")
	try(t, []trial{
		{"takes the inline policies of a role that stays", files(role(tag)+force, role(tag)), compare, 2, []string{"role/a\n  - inline: Allow s3:* on *\n  - every inline policy"}},
		{"unless the tag goes too", files(role(tag)+force, role("")), compare, 0, nil},
		{"or it is only renamed", edited(role(tag)+force, "  F:", "  G:"), compare, 0, nil},
		{"a role from elsewhere may hold anything", files(queue+force, queue), compare, 2, []string{"- every inline policy", "what else role/a holds"}},
		{"the provider must allow it", role(tag) + force, "POLICYLATCH_ALLOW_INLINE_DELETION=false check t0", 1, []string{"AllowInlineDeletion"}},
	})
}
