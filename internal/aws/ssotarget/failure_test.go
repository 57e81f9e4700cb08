package ssotarget

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

const (
	member    = "111122223333"
	lacks     = "Received a 404 status error: Not supported policy arn:aws:iam::" + member + ":policy"
	reference = "arn:aws:iam::*:policy"
	deniedFor = "Received a 403 status error: Access denied by IAM. Please check your policy, or wait for role propagation to complete. " +
		"IAM Error: User: arn:aws:sts::" + member + ":assumed-role/policylatch/x is not authorized to perform: iam:GetRole on resource: role AWSReservedSSO_"
)

func failure(reason string) targets.Provisioning {
	return stateOf(&types.PermissionSetProvisioningStatus{RequestId: aws.String("p-1"), Status: types.StatusValuesFailed, FailureReason: &reason})
}

func TestAFailureIsReadByAWSsSentence(t *testing.T) {
	for reason, want := range map[string]struct {
		cause           targets.ProvisioningCause
		policy          attach.Policy
		account, advice string
	}{
		"": {advice: "Identity Center console"},
		"Received a 404 status error: Assignment not found.":                                             {},
		"Received a 404 status error: Permission set provision not found in AWS account " + member + ".": {account: member},
		"Received a 409 status error: Cannot exceed quota for ACLSizePerRole: 10240":                     {},

		lacks + "/Deploy.":             {targets.MissingPolicy, reference + "/Deploy", member, "Create it in every account"},
		lacks + "/Deploy":              {targets.MissingPolicy, reference + "/Deploy", member, ""},
		lacks + "/v1..":                {targets.MissingPolicy, reference + "/v1.", member, ""},
		lacks + "/a/b:c./x+y,z. Retry": {targets.MissingPolicy, reference + "/a/b:c./x+y,z", member, "path /a/b:c./"},
		"Not supported policy arn:aws-cn:iam::aws:policy/job-function/Old.": {targets.MissingPolicy, "arn:aws-cn:iam::aws:policy/job-function/Old", "", "no longer offers"},

		"Received a 409 status error: Cannot exceed quota for PoliciesPerRole: 10":                           {cause: targets.RoleFull, advice: "Managed policies per role"},
		"Received a 409 status error in account " + member + ": Cannot exceed quota for PoliciesPerRole: 10": {cause: targets.RoleFull, account: member},

		"AWS SSO is unable to complete your request at this time. Obtaining permissions to manage your AWS account '" + member +
			"' takes longer than usual. Please try again in a few minutes.": {targets.AccountClosed, "", member, "Add " + member + " to the provider's SkipAccounts"},

		deniedFor + "Viewer_1": {targets.Denied, "", member, "ProvisionManagementAccount"},
	} {
		got := failure(reason)
		if got.Cause != want.cause || got.Policy != want.policy || got.Account != want.account || !strings.Contains(got.Advice, want.advice) {
			t.Errorf("%q: got %+v, want %+v", reason, got, want)
		}
		if !got.Done || !strings.Contains(got.Failure, reason) || !strings.Contains(got.Failure, "p-1") || !strings.Contains(got.Advice, "continue-update-rollback") {
			t.Errorf("%q: got %+v", reason, got)
		}
	}
}

func FuzzANameIsNeverReadAsAWSsWords(f *testing.F) {
	for _, name := range []string{"ServiceQuotasReader", "LimitExceeded", "quota", "PoliciesPerRole", "Access-denied-by-IAM", "999999999999", "a."} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789+=,.@_-") != "" || len(name) != len([]rune(name)) {
			t.Skip("IAM allows no such name")
		}
		want := attach.Reference("aws", "/"+name+"/", name)
		if got := failure(lacks + "/" + name + "/" + name + "."); got.Cause != targets.MissingPolicy || got.Policy != want || got.Account != member {
			t.Errorf("a missing %s: got %+v", want, got)
		}
		if got := failure(deniedFor + name + "_1"); got.Cause != targets.Denied || got.Account != member {
			t.Errorf("a denial for the set %s: got %+v", name, got)
		}
		if got := failure("Received a 500 status error: Could not update " + name + "."); got.Cause != targets.Unexplained || got.Account != "" {
			t.Errorf("an unknown sentence about %s: got %+v", name, got)
		}
	})
}

func TestAKeyIsNamedIfAWSNamesIt(t *testing.T) {
	const key = "arn:aws:kms:eu-west-1:" + member + ":key/1234abcd-12ab-34cd-56ef-1234567890ab"
	err := &types.ResourceNotFoundException{Message: aws.String("Key '" + key + "' does not exist"), Reason: types.ResourceNotFoundExceptionReasonKmsNotFoundException}
	if advice := KeyAdvice("", err); NotFound(err) || !strings.Contains(advice, "KMS key "+key+" (") {
		t.Errorf("got %q", advice)
	}
	plain := &types.ResourceNotFoundException{Message: aws.String("Could not find the policy KMS_NotFoundException")}
	if advice := KeyAdvice("", plain); !NotFound(plain) || advice != "" {
		t.Errorf("got %q for an error with no Reason", advice)
	}
}
