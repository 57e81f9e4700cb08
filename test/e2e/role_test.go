//go:build e2e

package e2e

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	installs "github.com/policylatch/policylatch/internal/spec/install"
)

const (
	policyKey    = "iam:PolicyARN"
	boundaryKey  = "iam:PermissionsBoundary"
	grant        = awsPolicy + "AmazonSNSFullAccess"
	removal      = awsPolicy + "AmazonSSMManagedInstanceCore"
	boundary     = iamARN + "policy/boundaries/app"
	admin        = awsPolicy + "AdministratorAccess"
	appRole      = iamARN + "role/app/web"
	ssoRole      = iamARN + "role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_1"
	samlProvider = iamARN + "saml-provider/AWSSSO_1_DO_NOT_DELETE"
	key          = "arn:aws:kms:us-east-1:" + home + ":key/11111111-1111-1111-1111-111111111111"
	forceTag     = "aws:ResourceTag/policylatch:force-detach"
	partitionKey = "dynamodb:LeadingKeys"
	storeKey     = "kms:EncryptionContext:aws:identitystore:identitystore-arn"
	store        = "arn:aws:identitystore::" + home + ":identitystore/d-1111111111"
	organization = "arn:aws:organizations::" + home + ":"
	logGroups    = "arn:aws:logs:us-east-1:" + home + ":log-group:"
)

var (
	narrowLists = map[string]string{
		"AllowedPolicies": "arn:*:iam::aws:policy/AmazonSNS*", "AllowedRemovals": "arn:*:iam::aws:policy/AmazonSSM*",
		"AllowedBoundaries":    "arn:*:iam::*:policy/boundaries/*",
		"AllowedTargets":       "arn:*:iam::*:role/app/*,arn:*:iam::*:user/app/*,arn:*:iam::*:group/app/*," + allowedSet,
		"IdentityCenterRegion": "us-east-1", "DriftSchedule": "rate(1 day)",
		"AllowedAssignments": "ReadOnly:group/*:*", "AllowInlineDeletion": "true",
	}
	bareStars  = map[string]string{"AllowedPolicies": "*", "AllowedRemovals": "*", "AllowedBoundaries": "*", "AllowedTargets": "*"}
	management = map[string]string{"ProvisionManagementAccount": "true"}

	// samples is one resource of each type that the function works on, all within narrowLists.
	samples = map[string]string{
		"iam:role": appRole, "iam:user": iamARN + "user/app/ci", "iam:group": iamARN + "group/app/ops", "iam:policy": grant,
		"sso:instance": instance, "sso:permissionset": allowedSet, "sso:account": "arn:aws:sso:::account/222222222222",
		"dynamodb:table": tables + "policylatch", "lambda:function": functions + "policylatch",
		"sqs:queue": queues + "policylatch-parked", "cloudformation:stack": stacks + "app/1",
		"identitystore:identitystore": store, "identitystore:group": "arn:aws:identitystore:::group/1", "identitystore:user": "arn:aws:identitystore:::user/1",
		"identitystore:groupmembership": "arn:aws:identitystore:::membership/1",
		"organizations:account":         organization + "account/o-1111111111/222222222222", "organizations:root": organization + "root/o-1111111111/r-abcd",
		"organizations:organizationalunit": organization + "ou/o-1111111111/ou-abcd-11111111",
	}
)

// providerRole is the function's role under narrowLists, with some parameters changed.
func providerRole(t *testing.T, changes ...map[string]string) request {
	parameters := maps.Clone(narrowLists)
	for _, change := range changes {
		maps.Copy(parameters, change)
	}
	return roleOf(t, parameters)
}

func roleOf(t *testing.T, parameters map[string]string) request {
	return request{Principal: installs.Site{}.RoleARN(), Identity: evaluateTemplate(t, parameters).RolePolicy, Samples: samples}
}

// actionsOf maps the SDK's operations to IAM's actions where the two differ.
var actionsOf = map[string][]string{
	"lambda:Invoke":               {"lambda:InvokeFunction"},
	"dynamodb:TransactGetItems":   {"dynamodb:GetItem"},
	"dynamodb:TransactWriteItems": {"dynamodb:PutItem", "dynamodb:UpdateItem"},
	// The SDK links these for endpoint discovery, and for credentials that Lambda never uses.
	"dynamodb:DescribeEndpoints": nil, "sso:GetRoleCredentials": nil, "ssooidc:CreateToken": nil,
	"signin:CreateOAuth2Token": nil, "sts:AssumeRole": nil, "sts:AssumeRoleWithWebIdentity": nil,
}

// linkedCalls is a request for each AWS operation in the function's binary. The
// linker keeps only the operations that the code can reach, so none is missed.
func linkedCalls(t *testing.T) (calls []request) {
	symbols := run(t, nil, "go", "tool", "nm", buildFunction(t))
	for _, match := range regexp.MustCompile(`(?m)/service/(\w+)\.\(\*Client\)\.([A-Z]\w+)$`).FindAllStringSubmatch(symbols, -1) {
		operation := strings.Replace(match[1], "ssoadmin", "sso", 1) + ":" + match[2]
		actions, differs := actionsOf[operation]
		if !differs && match[2] != "Options" {
			actions = []string{operation}
		}
		for _, action := range actions {
			calls = append(calls, allow(action, "", policyKey, grant, boundaryKey, boundary, forceTag, "true", partitionKey, "reconcile"))
		}
	}
	for _, action := range []string{"iam:AttachRolePolicy", "sso:ProvisionPermissionSet", "dynamodb:PutItem"} {
		if !slices.ContainsFunc(calls, func(r request) bool { return r.Action == action }) {
			t.Fatalf("the binary's symbols do not show %s, so they no longer list its calls", action)
		}
	}
	return calls
}

// otherCalls are those that AWS makes with the role, and those on resources other than the samples.
var otherCalls = []request{
	allow("logs:CreateLogStream", logGroups+"/aws/lambda/policylatch:log-stream:1"),
	allow("logs:PutLogEvents", logGroups+"/aws/lambda/policylatch:log-stream:1"),
	allow("lambda:InvokeFunction", functions+"policylatch-on-failure"),
	allow("sqs:SendMessage", ""), allow("sqs:ReceiveMessage", ""), allow("sqs:DeleteMessage", ""), allow("sqs:GetQueueAttributes", ""),
	allow("kms:Decrypt", key, "kms:ViaService", "sso.us-east-1.amazonaws.com", "kms:EncryptionContext:aws:sso:instance-arn", instance),
	allow("iam:DetachRolePolicy", "", policyKey, removal), allow("iam:AttachRolePolicy", "", policyKey, removal),
	allow("iam:DeleteRolePolicy", "", forceTag, "True"), allow("iam:DeleteUserPolicy", "", forceTag, "true"), allow("iam:GetRolePolicy", iamARN+"role/gone"),
	allow("dynamodb:Query", "", partitionKey, "reconcile"),
	allow("iam:GetRole", iamARN+"role/gone"), allow("iam:GetPolicy", boundary),
	allow("cloudformation:DescribeStacks", "arn:aws:cloudformation:eu-west-1:"+home+":stack/app/1"),
}

// ruledOut has requests for each row of "What the role cannot do" in docs/security.md, by the row's first words.
func ruledOut(t *testing.T) map[string][]request {
	narrow, wide, manager := providerRole(t), providerRole(t, bareStars), providerRole(t, management)
	// Each is tried with the widest lists too, which must not help.
	always := func(requests ...request) []request {
		return slices.Concat(narrow.ask(requests...), providerRole(t, bareStars, management).ask(requests...))
	}
	changes := func(role, user, group string, context ...string) (all []request) {
		for kind, arn := range map[string]string{"Role": role, "User": user, "Group": group} {
			all = append(all, deny("iam:Attach"+kind+"Policy", arn, context...), deny("iam:Detach"+kind+"Policy", arn, context...))
		}
		return all
	}
	boundaries := func(role, user string, context ...string) (all []request) {
		for kind, arn := range map[string]string{"Role": role, "User": user} {
			all = append(all, deny("iam:Put"+kind+"PermissionsBoundary", arn, context...), deny("iam:Delete"+kind+"PermissionsBoundary", arn, context...))
		}
		return all
	}
	under := func(path string) []request {
		role, user, group := iamARN+"role"+path+"x", iamARN+"user"+path+"x", iamARN+"group"+path+"x"
		return slices.Concat(changes(role, user, group, policyKey, grant), changes(role, user, group, policyKey, removal), boundaries(role, user, boundaryKey, boundary))
	}
	var otherSets []request
	for _, action := range regexp.MustCompile(`sso:(Attach|Detach|Put|Delete|Provision)\w+`).FindAllString(string(narrow.Identity), -1) {
		otherSets = append(otherSets, deny(action, otherSet))
	}
	inline := func(role, user string, context ...string) []request {
		return []request{deny("iam:DeleteRolePolicy", role, context...), deny("iam:DeleteUserPolicy", user, context...)}
	}
	offList := slices.Concat(under("/other/"), otherSets, inline(iamARN+"role/other/x", iamARN+"user/other/x", forceTag, "true"), []request{
		deny("sso:CreateAccountAssignment", otherSet), deny("sso:DeleteAccountAssignment", otherSet), deny("sso:ListAccountAssignments", otherSet),
	})
	return map[string][]request{
		"Attach or detach a policy": slices.Concat(
			narrow.ask(changes("", "", "", policyKey, admin)...), narrow.ask(changes("", "", "", policyKey, boundary)...),
			narrow.ask(changes("", "", "", policyKey, iamARN+"policy/AmazonSNSOfMyOwn")...),
			roleOf(t, map[string]string{"AllowedPolicies": "none"}).ask(changes("", "", "", policyKey, grant)...)),
		"Set or remove a boundary": slices.Concat(
			narrow.ask(boundaries("", "", boundaryKey, grant)...),
			providerRole(t, map[string]string{"AllowedBoundaries": "none"}).ask(append(boundaries("", "", boundaryKey, boundary),
				deny("sso:PutPermissionsBoundaryToPermissionSet", ""), deny("sso:DeletePermissionsBoundaryFromPermissionSet", ""))...)),
		"Change a principal or permission set": slices.Concat(
			narrow.ask(offList...), manager.ask(offList...), narrow.ask(deny("iam:AttachRolePolicy", ssoRole, policyKey, grant))),
		"Change itself": slices.Concat(always(under("/policylatch/")...), wide.ask(under("/policylatch/")...),
			always(inline(iamARN+"role/policylatch/x", iamARN+"user/policylatch/x", forceTag, "true")...)),
		"Delete an inline policy": slices.Concat(
			always(inline("", "")...), always(inline("", "", forceTag, "false")...), always(deny("iam:DeleteGroupPolicy", "", forceTag, "true")),
			providerRole(t, bareStars, management, map[string]string{"AllowInlineDeletion": "false"}).ask(
				append(inline("", "", forceTag, "true"), deny("iam:GetRolePolicy", ""), deny("iam:GetUserPolicy", ""))...)),
		"Assign a set": providerRole(t, bareStars, management, noAssignments).ask(denied(assignmentCalls)...),
		"Write or create a policy": append(always(
			deny("iam:PutRolePolicy", appRole), deny("iam:PutUserPolicy", ""), deny("iam:PutGroupPolicy", ""),
			deny("iam:CreatePolicy", boundary), deny("iam:CreatePolicyVersion", boundary), deny("iam:SetDefaultPolicyVersion", boundary),
			deny("iam:CreateRole", appRole), deny("iam:CreateUser", ""), deny("iam:CreateAccessKey", ""), deny("iam:AddUserToGroup", ""),
			deny("iam:UpdateAssumeRolePolicy", appRole), deny("iam:UpdateAssumeRolePolicy", ssoRole), deny("iam:TagRole", appRole),
			deny("iam:TagUser", ""), deny("iam:PutRolePolicy", appRole, forceTag, "true"), deny("iam:PutUserPolicy", "", forceTag, "true"), deny("iam:DeleteRole", appRole),
			deny("sts:AssumeRole", appRole), deny("iam:PassRole", appRole),
		), wide.ask(deny("iam:PutRolePolicy", ssoRole), deny("iam:CreateRole", ssoRole))...),
		"Reach Identity Center": providerRole(t, bareStars, management, map[string]string{"IdentityCenterRegion": "none"}).ask(
			deny("sso:ListInstances", ""), deny("sso:DescribePermissionSet", ""), deny("sso:AttachManagedPolicyToPermissionSet", ""),
			deny("sso:ProvisionPermissionSet", ""), deny("sso:CreateAccountAssignment", ""), deny("iam:PutRolePolicy", ssoRole)),
		"Create a permission set": always(
			deny("sso:CreatePermissionSet", ""), deny("sso:PutInlinePolicyToPermissionSet", ""), deny("sso:DeletePermissionSet", ""),
			deny("identitystore:CreateGroupMembership", ""), deny("identitystore:UpdateGroup", ""), deny("identitystore:CreateUser", ""),
			deny("organizations:MoveAccount", ""), deny("organizations:UpdateOrganizationalUnit", "")),
		"Decrypt anything": always(
			deny("kms:Decrypt", key), deny("kms:Decrypt", key, "kms:EncryptionContext:aws:sso:instance-arn", instance),
			deny("kms:Decrypt", key, "kms:ViaService", "sso.us-east-1.amazonaws.com"),
			deny("kms:Decrypt", key, storeKey, store), deny("kms:Decrypt", key, "kms:ViaService", "identitystore.us-east-1.amazonaws.com"),
			deny("kms:Decrypt", key, "kms:ViaService", "s3.us-east-1.amazonaws.com", "kms:EncryptionContext:aws:sso:instance-arn", instance)),
		"Update a SAML provider": append(always(deny("iam:UpdateSAMLProvider", samlProvider)),
			wide.ask(deny("iam:UpdateSAMLProvider", samlProvider, "aws:ViaAWSService", "true"))...),
		"Use another table": always(
			deny("dynamodb:GetItem", tables+"orders"), deny("dynamodb:PutItem", tables+"policylatch-2"), deny("dynamodb:DeleteTable", ""),
			deny("dynamodb:Query", tables+"orders", partitionKey, "reconcile"), deny("dynamodb:Query", "", partitionKey, "role/web"),
			deny("sqs:SendMessage", queues+"orders"), deny("sqs:SetQueueAttributes", ""),
			deny("lambda:InvokeFunction", functions+"orders"), deny("lambda:UpdateFunctionConfiguration", ""),
			deny("logs:PutLogEvents", logGroups+"orders:log-stream:1"),
			deny("cloudformation:UpdateStack", ""), deny("cloudformation:DeleteStack", "")),
	}
}

func TestTheRoleByAnIndependentEvaluator(t *testing.T) {
	calls := slices.Concat(linkedCalls(t), otherCalls)
	narrow, manager := providerRole(t), providerRole(t, management)
	required := slices.Concat(narrow.ask(calls...), providerRole(t, bareStars).ask(calls...), manager.ask(calls...), manager.ask(
		allow("iam:CreateRole", ssoRole), allow("iam:PutRolePolicy", ssoRole), allow("iam:AttachRolePolicy", ssoRole, policyKey, admin),
		allow("iam:GetSAMLProvider", samlProvider), allow("iam:UpdateSAMLProvider", samlProvider, "aws:ViaAWSService", "true"),
	))
	// Each list works as a bare "*" without the help of another.
	for list, call := range map[string]request{
		"AllowedPolicies": allow("iam:AttachRolePolicy", "", policyKey, admin), "AllowedRemovals": allow("iam:DetachRolePolicy", "", policyKey, boundary),
		"AllowedBoundaries": allow("iam:PutRolePermissionsBoundary", "", boundaryKey, admin), "AllowedTargets": allow("sso:ProvisionPermissionSet", otherSet),
	} {
		required = append(required, providerRole(t, map[string]string{list: "*"}).ask(call)...)
	}
	rows := ruledOut(t)
	forbidden := slices.Concat(slices.Collect(maps.Values(rows))...)

	t.Run("each call is allowed", func(t *testing.T) { wantDecisions(t, required) })
	t.Run("what the manual rules out is denied", func(t *testing.T) {
		wantDecisions(t, forbidden)
		table := regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(section(t, "security.md", "What the role cannot do"), -1)[1:]
		for _, row := range table {
			if !slices.ContainsFunc(slices.Collect(maps.Keys(rows)), func(words string) bool { return strings.HasPrefix(row[1], words) }) {
				t.Errorf("no request tries %q", row[1])
			}
		}
		if len(table) != len(rows) {
			t.Errorf("docs/security.md has %d rows, and %d are tried", len(table), len(rows))
		}
	})
	iamCalls := slices.DeleteFunc(slices.Clone(calls), func(r request) bool { return !strings.HasPrefix(r.Action, "iam:") })
	for name, c := range map[string]struct {
		old, planted string
		requests     []request
	}{
		"a misspelt condition key":          {policyKey, "iam:PolicyArns", narrow.ask(iamCalls...)},
		"a key that the action is not sent": {boundaryKey, policyKey, providerRole(t, bareStars).ask(iamCalls...)},
		"a bare star in ArnLike":            {`"arn:*:iam::*:policy/*"`, `"*"`, providerRole(t, bareStars).ask(iamCalls...)},
		"a missing action":                  {"iam:ListEntitiesForPolicy", "iam:GetPolicy", narrow.ask(iamCalls...)},
		"a condition that may be absent":    {`"StringLike"`, `"StringLikeIfExists"`, rows["Decrypt anything"]},
		"a Deny that misses assignments":    {`"sso:Create*"`, `"sso:Put*"`, rows["Change a principal or permission set"]},
		"a Deny that misses an action":      {`"sso:Provision*"`, `"sso:Put*"`, rows["Change a principal or permission set"]},
	} {
		t.Run("the check fails on "+name, func(t *testing.T) {
			requests := slices.Clone(c.requests)
			for i := range requests {
				requests[i].Identity = bytes.ReplaceAll(requests[i].Identity, []byte(c.old), []byte(c.planted))
			}
			if len(surprises(t, requests)) == 0 {
				t.Errorf("nothing noticed %s in place of %s", c.planted, c.old)
			}
		})
	}
}

func TestOnlyTheRoleTouchesParkedEvents(t *testing.T) {
	role := providerRole(t)
	role.ResourcePolicy = evaluateTemplate(t, narrowLists).QueuePolicy
	deployer := request{Principal: iamARN + "role/administrator", ResourcePolicy: role.ResourcePolicy, Samples: samples}
	wantDecisions(t, slices.Concat(
		role.ask(allow("sqs:SendMessage", ""), allow("sqs:ReceiveMessage", ""), allow("sqs:DeleteMessage", ""), allow("sqs:GetQueueAttributes", ""),
			deny("sqs:SendMessage", "", "aws:SecureTransport", "false")),
		deployer.ask(deny("sqs:SendMessage", ""), deny("sqs:ReceiveMessage", ""), deny("sqs:DeleteMessage", ""),
			deny("sqs:ChangeMessageVisibility", ""), deny("sqs:PurgeQueue", ""), deny("sqs:StartMessageMoveTask", ""),
			// What CloudFormation needs to update and delete the stack.
			allow("sqs:GetQueueAttributes", ""), allow("sqs:GetQueueUrl", ""), allow("sqs:SetQueueAttributes", ""),
			allow("sqs:ListQueueTags", ""), allow("sqs:TagQueue", ""), allow("sqs:UntagQueue", ""), allow("sqs:DeleteQueue", "")),
	))
}

// The trial lists are there for selftest, and must give nobody any access.
func TestTheTrialListsGrantNothing(t *testing.T) {
	const throwaway, denyAll = iamARN + "role/policylatch-smoke/x", awsPolicy + "AWSDenyAll"
	parameters := map[string]string{}
	for _, line := range strings.Fields(codeBlocks(t, "verify.md", "It grants nothing", "ini")[0]) {
		name, value, _ := strings.Cut(line, "=")
		parameters[name] = value
	}
	if got := parameters["AllowedPolicies"]; got != "arn:*:iam::aws:policy/AWSDenyAll" {
		t.Errorf("the trial lists allow the policies %s", got)
	}
	wantDecisions(t, roleOf(t, parameters).ask(
		allow("iam:AttachRolePolicy", throwaway, policyKey, denyAll), allow("iam:DetachRolePolicy", throwaway, policyKey, denyAll),
		deny("iam:AttachRolePolicy", throwaway, policyKey, admin), deny("iam:AttachRolePolicy", throwaway, policyKey, iamARN+"policy/AWSDenyAll"),
		deny("iam:AttachRolePolicy", appRole, policyKey, denyAll), deny("iam:DetachRolePolicy", appRole, policyKey, denyAll),
		deny("iam:DeleteRolePermissionsBoundary", throwaway, boundaryKey, denyAll), deny("sso:AttachManagedPolicyToPermissionSet", ""),
	))
}
