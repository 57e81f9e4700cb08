//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	installs "github.com/policylatch/policylatch/internal/spec/install"
)

func organisationJSON(t *testing.T, heading string) json.RawMessage {
	return json.RawMessage(codeBlocks(t, "organisation.md", heading, "json")[0])
}

// workedLists are a worked example's parameters, without those that only the stack set has.
func workedLists(t *testing.T, heading string) map[string]string {
	var list []struct{ ParameterKey, ParameterValue string }
	must(t, json.Unmarshal(organisationJSON(t, heading), &list))
	parameters := map[string]string{}
	for _, p := range list {
		if !strings.HasPrefix(p.ParameterKey, "Code") {
			parameters[p.ParameterKey] = p.ParameterValue
		}
	}
	return parameters
}

func TestTheWorkedAllowLists(t *testing.T) {
	const published, written = iamARN + "policy/platform/grants/read-orders", iamARN + "policy/app/mine"
	wantDecisions(t, slices.Concat(
		roleOf(t, workedLists(t, "An application account")).ask(
			allow("iam:AttachRolePolicy", appRole, policyKey, published),
			allow("iam:AttachRolePolicy", appRole, policyKey, awsPolicy+"AWSXRayDaemonWriteAccess"),
			allow("dynamodb:PutItem", "arn:aws:dynamodb:eu-west-1:"+home+":table/policylatch"),
			deny("iam:AttachRolePolicy", appRole, policyKey, written), deny("iam:AttachRolePolicy", appRole, policyKey, admin),
			deny("iam:AttachRolePolicy", iamARN+"role/platform-admin", policyKey, published), deny("iam:AttachUserPolicy", "", policyKey, published),
			deny("iam:DeleteRolePermissionsBoundary", appRole, boundaryKey, iamARN+"policy/platform/boundaries/app"),
			deny("sso:AttachManagedPolicyToPermissionSet", "")),
		roleOf(t, workedLists(t, "An Identity Center account")).ask(
			allow("sso:AttachManagedPolicyToPermissionSet", ""), allow("sso:ProvisionPermissionSet", ""),
			allow("sso:CreateAccountAssignment", ""), deny("sso:CreateAccountAssignment", otherSet),
			deny("sso:AttachManagedPolicyToPermissionSet", otherSet),
			deny("iam:AttachRolePolicy", appRole, policyKey, awsPolicy+"SecurityAudit"), deny("iam:PutRolePolicy", ssoRole)),
	))
}

func TestTheBucketPolicy(t *testing.T) {
	const zip, organisation = "arn:aws:s3:::code/v1/policylatch.zip", "aws:PrincipalOrgID"
	member := request{
		Principal: iamARN + "role/stacksets-exec-1", ResourceAccount: "333333333333",
		ResourcePolicy: json.RawMessage(strings.ReplaceAll(string(organisationJSON(t, "1. Publish the code")), "BUCKET", "code")),
	}
	wantDecisions(t, member.ask(
		allow("s3:GetObject", zip, organisation, "o-exampleorgid"), deny("s3:PutObject", zip, organisation, "o-exampleorgid"),
		deny("s3:GetObject", zip, organisation, "o-strangers1"), deny("s3:GetObject", zip),
		deny("s3:GetObject", zip, organisation, "o-exampleorgid", "aws:SecureTransport", "false"),
	))
}

func TestTheServiceControlPolicy(t *testing.T) {
	scp := organisationJSON(t, "The service control policy")
	if len(scp) > 5120 {
		t.Errorf("the policy has %d characters, and Organizations takes 5,120", len(scp))
	}
	// Each of these has a policy that allows everything.
	role := func(name string) request {
		return request{Principal: iamARN + "role/" + name, SCP: scp, Samples: samples}
	}
	const mapping = "arn:aws:lambda:us-east-1:" + home + ":event-source-mapping:11111111-1111-1111-1111-111111111111"
	const rules = "arn:aws:events:us-east-1:" + home + ":rule/"
	ownRole := installs.Site{}.RoleARN()

	// The rows of "Who can grant what" in docs/security.md.
	invoke := []request{
		deny("lambda:InvokeFunction", functions+"policylatch"), deny("lambda:InvokeFunction", functions+"policylatch:$LATEST"),
		deny("lambda:InvokeFunction", functions+"policylatch-on-failure"),
	}
	change := []request{
		deny("lambda:CreateEventSourceMapping", "*", "lambda:FunctionArn", functions+"policylatch"),
		deny("lambda:UpdateEventSourceMapping", mapping, "lambda:FunctionArn", functions+"policylatch"),
		deny("lambda:AddPermission", ""), deny("lambda:CreateFunctionUrlConfig", ""), deny("lambda:InvokeAsync", ""),
		deny("dynamodb:PutItem", ""), deny("dynamodb:UpdateItem", ""), deny("dynamodb:DeleteItem", ""), deny("dynamodb:BatchWriteItem", ""),
		deny("dynamodb:PartiQLUpdate", ""), deny("dynamodb:PutResourcePolicy", tables+"policylatch"), deny("dynamodb:UpdateTable", ""),
		deny("dynamodb:PutItem", tables+"policylatch-restored"),
		deny("sqs:SetQueueAttributes", ""), deny("sqs:AddPermission", ""), deny("sqs:DeleteQueue", ""),
		deny("lambda:UpdateFunctionCode", ""), deny("lambda:UpdateFunctionConfiguration", functions+"policylatch-on-failure"),
		deny("lambda:PutFunctionEventInvokeConfig", ""),
		deny("iam:PutRolePolicy", ownRole), deny("iam:UpdateAssumeRolePolicy", ownRole), deny("iam:PassRole", ownRole),
		deny("iam:DeletePolicy", iamARN+"policy/policylatch/policylatch-one-table-per-account"),
		deny("cloudformation:UpdateStack", stacks+"policylatch/1"), deny("cloudformation:DeleteStack", stacks+"StackSet-policylatch-1/1"),
		// A schedule's input is an event, and the assignment policy is part of the role.
		deny("events:PutTargets", rules+"policylatch-reconcile"), deny("events:DisableRule", rules+"policylatch-reconcile"),
		deny("events:PutTargets", rules+"policylatch-DriftRule-1"), deny("events:PutTargets", rules+"StackSet-policylatch-1-DriftRule-1"),
		deny("iam:CreatePolicyVersion", iamARN+"policy/policylatch/policylatch-AssignmentPolicy-1"),
		// Nobody can make a role that the policy would exempt.
		deny("iam:CreateRole", iamARN+"role/policylatch/mine"), deny("iam:CreateRole", iamARN+"role/stacksets-exec-mine"),
		deny("iam:CreateRole", iamARN+"role/deployer"), deny("iam:UpdateAssumeRolePolicy", iamARN+"role/platform-admin"),
	}
	everyday := []request{
		allow("lambda:GetFunctionConfiguration", ""), allow("dynamodb:DescribeTable", ""), allow("dynamodb:Scan", ""),
		allow("dynamodb:Query", ""), allow("sqs:GetQueueAttributes", ""), allow("cloudformation:DescribeStacks", stacks+"policylatch/1"),
		allow("lambda:InvokeFunction", functions+"orders"), allow("dynamodb:PutItem", tables+"orders"), allow("iam:CreateRole", appRole),
		allow("lambda:CreateEventSourceMapping", "*", "lambda:FunctionArn", functions+"orders"),
		allow("events:DescribeRule", rules+"policylatch-reconcile"), allow("events:PutTargets", rules+"orders"),
		allow("s3:ListAllMyBuckets", "*"), allow("cloudformation:CreateStack", stacks+"policylatch-selftest-1/1"),
	}
	function := providerRole(t, management)
	function.SCP = scp
	wantDecisions(t, slices.Concat(
		role("developer").ask(slices.Concat(invoke, change, everyday)...),
		role("deployer").ask(slices.Concat(allowed(invoke), change, everyday)...),
		role("platform-admin").ask(allowed(slices.Concat(invoke, change))...),
		role("stacksets-exec-1").ask(allow("lambda:CreateFunction", ""), allow("dynamodb:CreateTable", ""), allow("sqs:CreateQueue", ""),
			allow("events:PutRule", rules+"policylatch-reconcile"), allow("iam:CreateRole", ownRole), allow("iam:PassRole", ownRole),
			allow("lambda:CreateEventSourceMapping", "*", "lambda:FunctionArn", functions+"policylatch")),
		function.ask(slices.Concat(linkedCalls(t), otherCalls, assignmentCalls)...),
	))
}

func TestTheStackSetIsWhatAWSsTranslatorMakesOfTheTemplate(t *testing.T) {
	read := func(text string) (template struct{ Resources, Conditions, Rules, Outputs map[string]any }) {
		must(t, json.Unmarshal([]byte(text), &template))
		for _, id := range []string{"Function", "OnFailureFunction"} {
			function := template.Resources[id].(map[string]any)
			delete(function, "Metadata")
			delete(function["Properties"].(map[string]any), "Code")
			delete(function["Properties"].(map[string]any), "Tags") // SAM's mark.
		}
		return template
	}
	want := read(run(t, nil, "python", "test/e2e/testdata/transform.py", "template.yaml", "s3://code/key"))
	if diff := cmp.Diff(want, read(run(t, nil, "go", "run", "./scripts/stackset", "-json"))); diff != "" {
		t.Errorf("(-SAM +scripts/stackset):\n%s", diff)
	}
}

// moto deploys no stack for a stack set's instance, so this makes the instances as plain stacks.
func TestTheRolloutsAWSCommands(t *testing.T) {
	sh, folder := shell(t), t.TempDir()
	in := func(script string) string { t.Helper(); return sh("cd '" + folder + "'\n" + script) }
	run(t, nil, "go", "run", "./scripts/zip", "go.mod", filepath.Join(folder, "policylatch.zip"))
	for file, text := range map[string]string{
		"stackset.yaml":      run(t, nil, "go", "run", "./scripts/stackset"),
		"bucket-policy.json": string(organisationJSON(t, "1. Publish the code")),
		"parameters.json":    string(organisationJSON(t, "An application account")),
	} {
		must(t, os.WriteFile(filepath.Join(folder, file), []byte(text), 0o600))
	}
	in(codeBlocks(t, "organisation.md", "1. Publish the code", "sh")[0])
	unit := in(`root=$(aws organizations create-organization >/dev/null; aws organizations list-roots --query 'Roots[0].Id')
		aws organizations create-organizational-unit --parent-id "$root" --name apps --query OrganizationalUnit.Id`)
	in(strings.ReplaceAll(codeBlocks(t, "organisation.md", "2. Create the stack set", "sh")[0], "ou-abcd-11111111", unit))

	const create = "aws cloudformation create-stack --stack-name instance --template-body file://stackset.yaml --capabilities CAPABILITY_NAMED_IAM "
	for region, want := range map[string]string{"eu-west-1": "policylatch", "us-east-1": ""} {
		in(create + "--parameters file://parameters.json --region " + region)
		if got := in("aws dynamodb list-tables --query TableNames --region " + region); got != want {
			t.Errorf("%s has the tables %q, want %q", region, got, want)
		}
	}
	second := in(`sed s/eu-west-1/eu-north-1/ parameters.json >second.json
		aws s3 mb s3://acme-policylatch-eu-north-1 && aws s3 cp policylatch.zip s3://acme-policylatch-eu-north-1/v1/
		AWS_MAX_ATTEMPTS=1 ` + create + `--parameters file://second.json --region eu-north-1 2>&1 || true
		echo "tables: [$(aws dynamodb list-tables --query TableNames --region eu-north-1)]"`)
	if !strings.Contains(second, "policylatch-one-table-per-account already exists") || !strings.HasSuffix(second, "tables: []") {
		t.Errorf("an install that would make a second table: %s", second)
	}
}
