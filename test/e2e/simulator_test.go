//go:build e2e

package e2e

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// The AWS CLI builds its requests and reads the replies from its own copy of
// AWS's API models, so it checks the simulator's wire format apart from the Go SDK.
func TestTheAWSCLIUnderstandsTheSimulatedOrganisation(t *testing.T) {
	cloud := awssim.New(awssim.Options{Behaviour: awssim.Behaviour{AssignmentTime: time.Millisecond, PageSize: 2}})
	defer cloud.Close()
	server := httptest.NewServer(cloud)
	defer server.Close()
	for _, name := range []string{"a", "b", "c"} {
		cloud.Org.AddAccount(name, "Root/Prod")
	}
	prod, app, closed := cloud.Org.Unit("Root/Prod"), cloud.Org.AddAccount("app", "Root/Prod"), cloud.Org.AddAccount("old", "Root/Prod")
	must(t, cloud.Org.Close(closed))
	ana := cloud.Directory.AddUser("ana")
	sre := cloud.Directory.AddGroup("sre", ana)
	set, err := cloud.SSO.CreatePermissionSet("OnCall")
	must(t, err)

	// ask returns what the CLI prints, an error too, with single spaces.
	ask := func(line string) string {
		command := exec.Command("aws", append(strings.Fields(line), "--output", "text", "--endpoint-url", server.URL)...)
		command.Env = append(os.Environ(), "AWS_MAX_ATTEMPTS=1")
		out, err := command.CombinedOutput()
		if len(out) == 0 {
			t.Fatalf("aws %s: %v", line, err)
		}
		return strings.Join(strings.Fields(string(out)), " ")
	}
	expect := func(line, want string) {
		t.Helper()
		if got := ask(line); !strings.Contains(got, want) {
			t.Errorf("aws %s\n got: %s\nwant: %s", line, got, want)
		}
	}

	expect("organizations describe-organization --query Organization.MasterAccountId", cloud.Account)
	expect("organizations list-roots --query Roots[].[Id,Name]", awssim.RootID+" Root")
	expect("organizations list-organizational-units-for-parent --query OrganizationalUnits[].[Id,Name] --parent-id "+awssim.RootID, prod+" Prod")
	expect("organizations list-accounts-for-parent --query length(Accounts) --parent-id "+prod, "2 2 1")
	expect("organizations list-parents --query Parents[].[Id,Type] --child-id "+app, prod+" ORGANIZATIONAL_UNIT")
	expect("organizations describe-account --query Account.[Name,State] --account-id "+closed, "old CLOSED")
	expect("organizations describe-organizational-unit --organizational-unit-id ou-a1b2-00000000", "(OrganizationalUnitNotFoundException)")

	store := " --identity-store-id " + awssim.IdentityStoreID
	expect(`identitystore get-group-id --alternate-identifier {"UniqueAttribute":{"AttributePath":"displayName","AttributeValue":"sre"}}`+store, sre)
	expect(`identitystore get-user-id --alternate-identifier {"UniqueAttribute":{"AttributePath":"userName","AttributeValue":"bob"}}`+store, "(ResourceNotFoundException)")
	expect("identitystore list-users --query Users[].[UserId,UserName]"+store, ana+" ana")
	expect("identitystore list-group-memberships --query GroupMemberships[].MemberId.UserId --group-id "+sre+store, ana)

	instance := " --instance-arn " + cloud.SSO.InstanceARN
	operate := func(verb, kind, want string) {
		t.Helper()
		id := ask("sso-admin " + verb + "-account-assignment --query *.RequestId --target-type AWS_ACCOUNT --target-id " + app +
			" --principal-type GROUP --principal-id " + sre + " --permission-set-arn " + set + instance)
		expect("sso-admin describe-account-assignment-"+kind+"-status --query *.[Status,FailureReason] --account-assignment-"+kind+"-request-id "+id+instance, want)
	}
	operate("create", "creation", "SUCCEEDED")
	expect("sso-admin list-account-assignments --query AccountAssignments[].[PrincipalType,PrincipalId] --account-id "+app+" --permission-set-arn "+set+instance, "GROUP "+sre)
	expect("sso-admin list-account-assignments-for-principal --query AccountAssignments[].AccountId --principal-type GROUP --principal-id "+sre+instance, app)
	operate("delete", "deletion", "SUCCEEDED")
	operate("delete", "deletion", "FAILED Received a 404 status error: EntitlementItem doesn't exist")
	if left := cloud.SSO.Assignments(); len(left) > 0 {
		t.Errorf("still assigned: %v", left)
	}
}
