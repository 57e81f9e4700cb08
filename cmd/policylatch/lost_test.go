package main

import (
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

func (a *account) loseTable() {
	a.Cloud.DynamoDB.DeleteTable(world.Table)
	a.Cloud.DynamoDB.CreateTable(world.Table)
}

func TestALostTableIsRebuilt(t *testing.T) {
	a := cleanAccount(t, nil)
	a.loseTable()
	must(t, a.Cloud.IAM.Attach("person", awssim.Role, "builder", managed+"AdministratorAccess"))
	before := len(a.Cloud.Calls())
	a.run("drift")
	a.run("repair --dry-run permission-set/Developers --output json")
	a.run("repair --yes")
	for _, call := range a.Cloud.Calls()[before:] {
		if call.Service != "dynamodb" && !reading.MatchString(call.Operation) {
			t.Errorf("rebuilding made a change: %s", call)
		}
	}
	a.run("repair --yes role/builder")
	a.run("status role/ecsTaskRole")
	a.run("history permission-set/Developers")
	a.golden()
}

func TestAClaimThatCannotBeRebuiltIsNamedAndHoldsBackEveryDetach(t *testing.T) {
	a := accountWithRole(t)
	a.deploy("list", onRole("PolicyArn: ReadOnlyAccess, Exclusive: true"))
	a.deploy("long", onRole("PolicyArn: SecurityAudit, Trigger: "+strings.Repeat("x", 300)))
	a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.EventPropertiesLimit = 300 })
	a.loseTable()
	a.run("repair --yes")
	a.run("repair --yes")
	a.deploy("long", onRole("PolicyArn: SecurityAudit, Trigger: again"))
	a.age(role("app"))
	a.run("drift")
	a.golden()
	a.wantAttached(awssim.Role, "app", "ReadOnlyAccess", "SecurityAudit")
}

func TestAnExclusiveListThatTheTableNeverKnewRemovesNothing(t *testing.T) {
	a := accountWithRole(t)
	a.deploy("list", onRole("PolicyArn: ReadOnlyAccess, Exclusive: true"))
	a.deploy("other", onRole("PolicyArn: SecurityAudit"))
	a.loseTable()
	a.deploy("list", onRole("PolicyArn: ReadOnlyAccess, Exclusive: true, Trigger: again"))
	if !strings.Contains(a.Logs(), "Exclusive removed nothing in this deploy") {
		t.Errorf("it was not said:\n%s", a.Logs())
	}
	a.age(role("app"))
	a.run("drift")
	a.run("repair --yes")
	a.golden()
	a.wantAttached(awssim.Role, "app", "ReadOnlyAccess", "SecurityAudit")
}

func TestLostClaimsAreFoundInEachRegionThatHasAnInstall(t *testing.T) {
	a := accountWithRole(t)
	a.Cloud.EnableRegion("eu-west-1", awssim.OtherRegion{Functions: map[string]map[string]string{world.Function: {"POLICYLATCH_TABLE": world.Table}}})
	a.Cloud.EnableRegion("eu-north-1", awssim.OtherRegion{})
	must(t, a.Cloud.IAM.Attach("person", awssim.Role, "app", managed+"ReadOnlyAccess"))
	for _, region := range []string{"eu-west-1", "eu-north-1"} {
		id := strings.Replace(a.Cloud.Stacks.NewID(region), a.Cloud.Region, region, 1)
		resource := awssim.StackResource{LogicalID: "A", PhysicalID: "pl1-A-" + strings.Repeat("a", 24), Type: "Custom::RolePolicyAttachment", Status: "CREATE_COMPLETE"}
		// The second resource is another provider's, which has the same name for its type.
		a.Cloud.Stacks.Put(awssim.Stack{ID: id, Name: region, Status: "CREATE_COMPLETE",
			Resources: []awssim.StackResource{resource, {LogicalID: "B", PhysicalID: "theirs", Type: resource.Type, Status: resource.Status}}})
		a.Cloud.Stacks.Record(id, awssim.StackEvent{LogicalID: "A", PhysicalID: resource.PhysicalID, Type: resource.Type, Status: resource.Status,
			Properties: `{"ServiceToken": "x", "RoleName": "app", "PolicyArn": "readonlyaccess"}`})
	}
	a.run("repair --yes")
	a.run("status")
	a.golden()
}
