package main

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/sampleorg"
)

func TestAccessInACompanyOf120Accounts(t *testing.T) {
	a := emptyAccount(t, nil)
	company, err := sampleorg.Build(a.Cloud, 120)
	must(t, err, company.AssignByHand(), a.Cloud.SSO.AddAssignment("person", awssim.Assignment{
		Set: "Admin", Account: company.Accounts["payments-prod-1"], Kind: awssim.User, Principal: a.Cloud.Directory.AddUser("vendor"),
	}))
	// A binary runs in real time, and this account has no rate limit.
	access := func(flags string) string {
		o := a.run("access --rate 5000 " + flags)
		if o.code != 0 {
			t.Fatalf("access %s: %+v", flags, o)
		}
		return o.stdout
	}

	report, err := orgaccess.Decode([]byte(access("--output json")))
	must(t, err)
	var got, want []string
	for _, listed := range report.Assignments {
		got = append(got, fmt.Sprint(listed.Set, listed.AccountName, listed.Principal.Name))
	}
	names := map[string]string{}
	for name, arn := range company.Sets {
		names[arn] = name
	}
	for _, truth := range a.Cloud.SSO.Assignments() {
		account, _ := a.Cloud.Org.Account(truth.Account)
		principal, _ := a.Cloud.Directory.Get(truth.Principal)
		want = append(want, fmt.Sprint(names[truth.Set], account.Name, principal.Name))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) || len(report.PermissionSets) != 35 {
		t.Errorf("the report has %d assignments of %d sets, and they are not the true %d of 35", len(got), len(report.PermissionSets), len(want))
	}

	const admins = `Access
  unclaimed  group/cloud-admins → Admin in Root/Prod; 48 accounts
  unclaimed  user/vendor → Admin in payments-prod-1
Permission sets
  Admin  AdministratorAccess
49 assignments of 1 permission set in 48 accounts: 0 claimed, 49 unclaimed.
`
	if text := access("--ou Root/Prod --policy AdministratorAccess"); !strings.HasPrefix(text, admins) {
		t.Errorf("got\n%s", text)
	}
	if rows, err := csv.NewReader(strings.NewReader(access("--group auditors --output csv"))).ReadAll(); err != nil || len(rows) != 1+120+24 {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
	if page := access("--user vendor --output html"); !strings.HasPrefix(page, "<!DOCTYPE html>") || !strings.Contains(page, `"name":"vendor"`) {
		t.Errorf("got\n%s", page)
	}
	a.wantNoWrites()
}
