package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/sampleorg"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

var fullSize = flag.Bool("full-size", false, "also run the commands on 120 accounts and 35 permission sets, which takes real minutes")

func largeOrganisation(t *testing.T) (*organisation, *sampleorg.Company) {
	o := emptyOrganisation(t)
	o.limit = time.Hour
	company, err := sampleorg.Build(o.Cloud, 120)
	must(t, err)
	return o, company
}

func needFullSize(t *testing.T) {
	if !*fullSize {
		t.Skip("give -full-size, and -timeout 1h")
	}
}

// timed is want, and logs what the command took.
func (o *organisation) timed(line string, code int, text string) string {
	o.t.Helper()
	began, calls := time.Now(), len(o.Cloud.Calls())
	got := o.want(line, code, text)
	lines := strings.Count(got.stderr+got.stdout, "\n")
	o.t.Logf("%s: %d calls in %s, %d lines", line, len(o.Cloud.Calls())-calls, time.Since(began).Round(time.Second), lines)
	return got.stdout
}

// templateOf names the rules Rule0, Rule1 and so on.
func templateOf(rules []sampleorg.Rule) string {
	template := "Resources:\n"
	for i, rule := range rules {
		properties, _ := json.Marshal(rule)
		template += fmt.Sprintf("  Rule%d: {Type: 'Custom::PermissionSetAssignment', Properties: {ServiceToken: !ImportValue policylatch-service-token, %s}\n", i, properties[1:])
	}
	return template
}

func TestALargeOrganisationIsImportedAndRepaired(t *testing.T) {
	needFullSize(t)
	o, company := largeOrganisation(t)
	must(t, company.AssignByHand())
	all := company.Assignments()
	template := o.timed("import --assignments --by-ou *", 0, "resources in 1 template")
	if rules := strings.Count(template, "Type: "); rules > len(company.Rules) {
		t.Errorf("%d rules were folded into %d", len(company.Rules), rules)
	}
	o.deploy("adopted", template)
	set, _ := o.Cloud.SSO.Get(all[0].Set)
	o.age(set.Name)
	must(t, o.Cloud.SSO.RemoveAssignment("person", all[0]))
	target := "permission-set/" + set.Name
	o.timed("status", 0, "Assignments")
	o.timed(fmt.Sprintf("why %s group/%s %s", target, all[0].Principal, all[0].Account), 0, "To put it back")
	o.timed("drift", 2, "1 finding in")
	o.timed("repair --yes "+target, 0, "1 done")
	o.timed("history "+target, 0, "repair by")
	o.timed("doctor", 0, "cover every live claim")
	o.wantUntouched(all)
}

func TestALargeOrganisationIsTestedAndReleased(t *testing.T) {
	needFullSize(t)
	o, company := largeOrganisation(t)
	o.deploy("access", templateOf(company.Rules))
	all := company.Assignments()
	o.wantUntouched(all)

	// Its auditors have ReadOnly from another rule too, and nothing else gives the vendor anything.
	o.ids["vendor"] = o.Cloud.Directory.AddGroup("vendor")
	orphan := sampleorg.Rule{PermissionSets: []string{"ReadOnly"}, Groups: []string{"auditors", "vendor"}, OrganizationalUnits: []string{"Root"}}
	o.deploy("old", templateOf([]sampleorg.Rule{orphan, {PermissionSets: []string{"Billing"}, Groups: []string{"vendor"}, OrganizationalUnits: []string{"Root"}}}))
	_, err := o.Engine.Delete("old", stacksim.Options{Skip: []string{"Rule0", "Rule1"}})
	must(t, err)
	o.timed("release --leave --yes old/Rule1", 0, "1 done")
	o.wantNoLoss()
	o.timed("release --detach --yes old/Rule0", 0, "1 done")
	left := slices.DeleteFunc(o.Cloud.SSO.Assignments(), func(a awssim.Assignment) bool { return slices.Contains(all, a) })
	if len(o.lost) != 120 || len(left) != 120 || left[0].Set != company.Sets["Billing"] ||
		slices.ContainsFunc(o.lost, func(lost string) bool { return !strings.HasPrefix(lost, o.ids["vendor"]) }) {
		t.Fatalf("%d assignments were deleted and %d left, want the vendor's 120 of ReadOnly and of Billing", len(o.lost), len(left))
	}

	o.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AssignmentTime = time.Second })
	o.timed("selftest --yes --settle 0s --story assignment --group okta-sre --account payments-dev-1", 0, "neither can overtake the other")
	if got := len(o.Cloud.SSO.Assignments()); got != len(all)+120 || len(o.Cloud.SSO.PermissionSets()) != 35 {
		t.Errorf("selftest left %d assignments of %d sets", got, len(o.Cloud.SSO.PermissionSets()))
	}
}

func TestALargeOrganisationIsReviewed(t *testing.T) {
	needFullSize(t)
	o, company := largeOrganisation(t)
	must(t, company.AssignByHand())
	directory := t.TempDir()
	file := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600))
		return filepath.Join(directory, name) + " "
	}
	org := "--org " + file("org.json", o.want("access --rate 5000 --output json", 0, "okta-sre").stdout)
	deployed := file("deployed.yaml", templateOf(company.Rules))
	diff := func(rules []sampleorg.Rule, code int, text string) string {
		t.Helper()
		return o.timed("diff "+org+deployed+file("edited.yaml", templateOf(rules)), code, text)
	}
	o.timed("check --strict "+org+deployed, 0, "")
	o.timed("simulate "+org+deployed, 0, "assigned to group cloud-admins in 120 accounts")

	var split []sampleorg.Rule
	for _, rule := range slices.Backward(company.Rules) {
		for _, group := range rule.Groups {
			rule.Groups = []string{group}
			split = append(split, rule)
		}
	}
	diff(split, 0, "")
	vendor := sampleorg.Rule{PermissionSets: []string{"Admin"}, Groups: []string{"qa-vendor"}, OrganizationalUnits: []string{"Root/Prod"}}
	if got := diff(append(split, vendor), 2, "+ qa-vendor → Admin in Root/Prod (48 accounts"); strings.Count(got, "→") != 1 || strings.Contains(got, "not analysed") {
		t.Errorf("got\n%s", got)
	}
	// The first rule gives Admin everywhere, and only in the 12 sandboxes does another group have it.
	diff(company.Rules[1:], 2, "last assignment in 108 accounts")
	o.wantNoWrites()
}
