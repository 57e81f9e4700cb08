package main

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// auditedAccount has a little of everything that can hold a policy.
func auditedAccount(t *testing.T) *account {
	a := cleanAccount(t, nil)
	iam, sso := a.Cloud.IAM, a.Cloud.SSO
	_, err1 := iam.Create(awssim.Principal{Kind: awssim.Role, Name: "deployer", Path: "/ci/"})
	deploy, err2 := iam.CreatePolicy(awssim.Policy{Name: "Deploy", Path: "/team/"})
	_, err3 := sso.CreatePermissionSet("Admins")
	must(t, err1, err2, err3,
		iam.Attach("person", awssim.Role, "deployer", deploy.ARN), iam.SetBoundary("person", awssim.Role, "deployer", managed+"ReadOnlyAccess"),
		iam.PutInline(awssim.Role, "deployer", "PassRole"), iam.AddToGroup("intern", "auditors"),
		sso.Attach("person", "Admins", "/team/Deploy"), sso.SetBoundary("person", "Admins", managed+"PowerUserAccess"), sso.PutInline("Admins"))
	return a
}

func TestAudit(t *testing.T) {
	a := auditedAccount(t)
	a.run("audit")
	a.run("audit readonlyaccess --output json")
	a.run("audit arn:aws:iam::123456789012:policy/team/Deploy Amazon*FullAccess --output csv")
	a.run("audit IAMFullAccess")
	a.run("audit AdministratorAcess")
	a.golden()
	a.wantNoWrites()
}

func TestAuditSaysWhatItCouldNotRead(t *testing.T) {
	a := auditedAccount(t)
	for _, service := range []string{"sso", "dynamodb"} {
		failing(service, "AccessDeniedException")(a)
		a.run("audit ReadOnlyAccess IAMFullAccess")
	}
	failing("lambda", "ResourceNotFoundException")(a)
	a.run("audit team/Deploy --identity-center-region eu-west-1")
	// With a provider's role in the account, the install is only in another region.
	_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "provider", Path: "/policylatch/"})
	must(t, err)
	a.run("audit team/Deploy --identity-center-region none")
	a.wantOneLine("import role/deployer", "installed in another region")
	a.golden()
}

func TestAuditDoesNotCreditANewRoleToAnEarlierOnesClaim(t *testing.T) {
	a := driftedAccount(t, nil)
	must(t, a.Cloud.IAM.Attach("person", awssim.Role, "batch", managed+"SecurityAudit"))
	if o := a.run("audit SecurityAudit"); !strings.Contains(o.stdout, "unclaimed  role/batch") {
		t.Errorf("got %+v", o)
	}
}

func TestAuditOfSeveralProfiles(t *testing.T) {
	a := auditedAccount(t)
	// A member account: it has no install, and sees the organization's instance without being let in.
	member := awssim.New(awssim.Options{Account: "012345678901", Behaviour: awssim.Behaviour{Latency: time.Millisecond}})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), "Credential=member/") {
			member.ServeHTTP(w, r)
		} else {
			a.Cloud.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Cleanup(member.Close)
	member.Handle("sso", "ListInstances", func(awssim.Request) (map[string]any, error) {
		return map[string]any{"Instances": []any{map[string]any{"InstanceArn": a.Cloud.SSO.InstanceARN, "OwnerAccountId": a.Cloud.Account}}}, nil
	})
	member.Handle("sso", "ListPermissionSets", func(awssim.Request) (map[string]any, error) {
		return nil, &awssim.Error{Code: "AccessDeniedException", Message: "not authorized, because no resource-based policies allow access"}
	})
	_, err := member.IAM.Create(awssim.Principal{Kind: awssim.User, Name: "sam"})
	must(t, err, member.IAM.Attach("person", awssim.User, "sam", managed+"ReadOnlyAccess"))

	var config string
	for _, name := range []string{"main", "again", "member"} {
		config += fmt.Sprintf("[profile %s]\naws_access_key_id = %[1]s\naws_secret_access_key = test\n", name)
	}
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte(config), 0o600))
	setting("AWS_CONFIG_FILE="+path, "AWS_ENDPOINT_URL="+server.URL)(a)
	a.run("audit ReadOnlyAccess --profile main --profile again --profile member")
	a.run("audit ReadOnlyAccess --profile member --profile nobody --output csv")
	a.golden()
}

func TestANameStaysTextInASpreadsheet(t *testing.T) {
	a := emptyAccount(t, nil)
	risky := []string{"+1", "-2", "007", "1e5", "=A1+1", "@SUM", "Mar-1", "true"}
	_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "=a,b"})
	must(t, err)
	for _, name := range append(risky, "x,y") {
		must(t, a.Cloud.IAM.PutInline(awssim.Role, "=a,b", name))
	}
	rows, err := csv.NewReader(strings.NewReader(a.run("audit --output csv").stdout)).ReadAll()
	if err != nil || len(rows) != len(risky)+2 {
		t.Fatalf("got %v, %v", rows, err)
	}
	for i, row := range rows[1:] {
		want := "x,y"
		if i < len(risky) {
			want = "'" + risky[i]
		}
		if row[0] != "'123456789012" || row[2] != "role/=a,b" || row[5] != want {
			t.Errorf("got %q, want the policy %q", row, want)
		}
	}
}
