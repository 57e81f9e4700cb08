package main

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// organisation is an account whose install may assign. It spells an assignment as "SET PRINCIPAL ACCOUNT", by names.
type organisation struct {
	*account
	ids map[string]string
	// lost are the assignments that anybody but a person has deleted.
	mu   sync.Mutex
	lost []string
}

func emptyOrganisation(t *testing.T) *organisation {
	a, _ := installedAccount(t, map[string]string{"AllowedPolicies": "*", "AllowedTargets": "*", "AllowedAssignments": "*", "IdentityCenterRegion": "us-east-1"})
	a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AssignmentTime = time.Millisecond })
	o := &organisation{account: a, ids: map[string]string{}}
	a.Cloud.SSO.ObserveAssignments(func(c awssim.AssignmentChange) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if !c.Added && c.Caller != "person" {
			o.lost = append(o.lost, c.Principal+" "+c.Account)
		}
	})
	return o
}

// smallOrganisation has the accounts prod-a and prod-b in Root/Prod and dev in Root/Dev.
func smallOrganisation(t *testing.T) *organisation {
	o := emptyOrganisation(t)
	for _, account := range [][2]string{{"prod-a", "Root/Prod"}, {"prod-b", "Root/Prod"}, {"dev", "Root/Dev"}} {
		o.ids[account[0]] = o.Cloud.Org.AddAccount(account[0], account[1])
	}
	for _, name := range []string{"OnCall", "ReadOnly"} {
		_, err := o.Cloud.SSO.CreatePermissionSet(name)
		must(t, err)
	}
	for _, name := range []string{"sre", "devs", "vendor"} {
		o.ids[name] = o.Cloud.Directory.AddGroup(name)
	}
	return o
}

func (o *organisation) assignment(spelt string) awssim.Assignment {
	parts := strings.Fields(spelt)
	return awssim.Assignment{Set: parts[0], Kind: awssim.Group, Principal: o.ids[parts[1]], Account: o.ids[parts[2]]}
}

func (o *organisation) assign(spelt ...string) {
	for _, one := range spelt {
		must(o.t, o.Cloud.SSO.AddAssignment("person", o.assignment(one)))
	}
}

func (o *organisation) wantNoLoss() {
	o.t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.lost) > 0 {
		o.t.Errorf("access was lost: %v", o.lost)
	}
}

func (o *organisation) want(line string, code int, text string) outcome {
	o.t.Helper()
	got := o.run(line)
	if got.code != code || !strings.Contains(got.stdout+got.stderr, text) {
		o.t.Fatalf("%s: want exit %d and %q, got %+v", line, code, text, got)
	}
	return got
}

// age stands for the minute in which the table trusts its own word over a list's: a binary runs in real time.
func (o *organisation) age(sets ...string) {
	p, err := provider.New(o.Cloud.Config("setup"), func(name string) string { return map[string]string{"POLICYLATCH_TABLE": world.Table}[name] })
	must(o.t, err)
	for _, name := range sets {
		made, _ := o.Cloud.SSO.Get(name)
		set, err := p.Rules.Read(o.t.Context(), attach.Target{Kind: attach.PermissionSet, Name: made.ARN})
		must(o.t, err)
		for _, account := range set.Accounts {
			for _, a := range account.Assignments {
				if !a.Confirmed.IsZero() {
					a.Confirmed = a.Confirmed.Add(-time.Hour)
				}
			}
			must(o.t, p.Rules.SaveAccount(o.t.Context(), account))
		}
	}
}

const rules = `
Resources:
  Sre:
    Type: Custom::PermissionSetAssignment
    DeletionPolicy: Retain
    Properties: {ServiceToken: x, PermissionSets: [OnCall], Groups: [sre], OrganizationalUnits: [Root/Prod], Exclusive: true}
  Devs:
    Type: Custom::PermissionSetAssignment
    Properties: {ServiceToken: x, PermissionSets: [ReadOnly], Groups: [devs], Accounts: [dev]}
`

func TestAssignmentsThatHaveDrifted(t *testing.T) {
	o := smallOrganisation(t)
	o.deploy("access", rules)
	o.age("OnCall", "ReadOnly")
	o.run("status")
	o.run("drift")
	o.assign("OnCall vendor prod-a")
	must(t, o.Cloud.SSO.RemoveAssignment("person", o.assignment("OnCall sre prod-a")), o.Cloud.Directory.Delete(o.ids["devs"]),
		o.Cloud.Org.Move(o.ids["prod-b"], "Root/Dev"), o.Cloud.Org.Move(o.ids["dev"], "Root/Prod"))
	for _, line := range []string{
		"why permission-set/OnCall group/sre prod-a", "why permission-set/OnCall group/vendor prod-a", "why permission-set/OnCall group/sre prod-b",
		"why permission-set/OnCall group/sree prod-a", "why permission-set/OnCall group/sre prod", "drift", "drift permission-set/ReadOnly --output json",
		"hold permission-set/OnCall --reason INC-42", "repair --yes permission-set/OnCall", "status permission-set/OnCall", "hold permission-set/OnCall --lift",
		"repair --yes", "drift permission-set/OnCall",
	} {
		o.run(line)
	}
	o.golden()
	if got := o.Cloud.SSO.Assignments("OnCall"); len(got) != 2 || !o.Cloud.SSO.Assigned(o.assignment("OnCall sre dev")) || !o.Cloud.SSO.Assigned(o.assignment("OnCall sre prod-a")) {
		t.Errorf("OnCall has %v", got)
	}
	o.want("history permission-set/OnCall", 0, "group/vendor in "+o.ids["prod-a"])
}

func TestARuleIsRebuiltAndReleased(t *testing.T) {
	o := smallOrganisation(t)
	o.deploy("access", rules)
	o.loseTable()
	o.run("drift")
	o.run("repair --yes")
	o.wantNoLoss()
	_, err := o.Delete("access")
	must(t, err)
	o.run("drift")
	o.run("release --detach --yes access/Sre")
	o.run("status")
	o.golden()
}

func TestImportOfAssignments(t *testing.T) {
	o := smallOrganisation(t)
	o.ids["odd"], o.ids["gone"] = o.Cloud.Directory.AddGroup("{{resolve:ssm:x}}\x1b[2J"), o.Cloud.Directory.AddGroup("gone")
	o.assign("OnCall sre prod-a", "OnCall sre prod-b", "ReadOnly sre prod-a", "ReadOnly sre prod-b", "ReadOnly odd dev", "ReadOnly gone dev", "OnCall devs dev")
	must(t, o.Cloud.Directory.Delete(o.ids["gone"]))
	o.deploy("earlier", "Resources: {A: {Type: 'Custom::PermissionSetAssignment', Properties: {ServiceToken: x, PermissionSets: [OnCall], Groups: [devs], Accounts: [dev]}}}")
	for _, line := range []string{
		"import --assignments * --table policylatch", "import --assignments --by-ou permission-set/OnCall",
		"import --assignments role/app", "import --assignments permission-set/OnCal", "import --by-ou *",
	} {
		o.run(line)
	}
	o.golden()
	o.wantNoWrites()
}

func TestDoctorAndSelftestOfAssignments(t *testing.T) {
	o := smallOrganisation(t)
	o.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AssignmentTime = time.Second })
	o.want("doctor", 0, "This account can read the organization")
	o.want("selftest --group sre", 1, "give both --group and --account")
	o.want("selftest --group sree --account dev", 1, "no such group")
	got := o.want("selftest --yes --settle 0s --story assignment --group sre --account dev", 0, "neither can overtake the other")
	if strings.Contains(got.stdout, o.ids["dev"]) || len(o.Cloud.SSO.Assignments())+len(o.Engine.Stacks()) > 0 {
		t.Errorf("got %+v, and %v", got, o.Cloud.SSO.Assignments())
	}
}
