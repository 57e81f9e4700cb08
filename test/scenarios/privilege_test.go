package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// usedByAWS are the statements whose calls AWS makes with the function's role, unseen by the simulator.
var usedByAWS = []string{
	"WriteLogs", "DecryptThroughIdentityCenter", "ProvisionManagementAccount", "RollOverCertificate", "FindManagementAccountRoles",
}

func TestEveryActionOfTheRoleIsUsed(t *testing.T) {
	tell(t, func(s *story) {
		s.useEveryFeature()
		used, _ := s.Cloud.ActionUse()
		var policy struct {
			Statement []struct {
				Sid, Effect string
				Action      any
			}
		}
		s.must(json.Unmarshal(s.setup.install(s.t), &policy))
		checked := 0
		for _, statement := range policy.Statement {
			if statement.Effect == "Deny" || slices.Contains(usedByAWS, statement.Sid) {
				continue
			}
			for _, action := range texts(statement.Action) {
				if checked++; strings.Contains(action, "*") {
					s.t.Errorf("%s allows %s; name each action, so that its use can be shown", statement.Sid, action)
				} else if !slices.Contains(used, action) {
					s.t.Errorf("%s allows %s, which nothing uses", statement.Sid, action)
				}
			}
		}
		if checked == 0 {
			s.t.Error("the role's policy has no actions")
		}
	}, provider("DriftSchedule", "rate(1 day)"), provider("ProvisionManagementAccount", "true"), provider("SkipAccounts", members[0]))
}

func (s *story) useEveryFeature() {
	user, group, set := s.create(awssim.User, "app"), s.create(awssim.Group, "app"), s.create(awssim.PermissionSetKind, "app")
	s.policy("/team/Deploy")
	s.inMembers("/team/Deploy")
	s.holders(sqs, 1)
	template := resources{
		"Role": s.target.gets("Deploy"), "User": user.gets(sns), "Group": group.gets(sns), "Only": onlyOn(sqs, s.target),
		"Set":          target{set.kind, "app"}.gets(sns, "/team/Deploy"),
		"RoleBoundary": s.target.boundedBy(s3), "UserBoundary": user.boundedBy(s3), "SetBoundary": set.boundedBy(s3),
	}
	// After a lost reply, the function asks which provisionings are running.
	s.strike(1, calls("Provision"), awssim.Fault{LoseReply: true})
	s.deployAndRollBack("undone", template)
	s.deploy("app", template)

	s.must(s.Cloud.Lambda.Invoke(world.Function, []byte(`{"policylatch":"drift"}`)))
	s.check()
	s.says(s.Logs(), "drift scan finished")
	s.must(s.Reconcile())
	s.check()

	s.provisioningTakes(time.Minute) // Long enough for events to park.
	// With a skipped account closed, the function asks which accounts lack the change.
	s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[0], Closed: true})
	s.owesProvisioning(set)
	s.destroy("app")
}

// withoutHandlerLists leaves the role's policy as the only limit.
var withoutHandlerLists = with(func(s *setup) {
	s.Environment = map[string]string{}
	for _, list := range []string{"POLICIES", "TARGETS", "BOUNDARIES", "REMOVALS"} {
		s.Environment["POLICYLATCH_ALLOWED_"+list] = "*"
	}
})

// roleRefuses fails the test unless the resource fails because AWS denied the operation.
func (s *story) roleRefuses(r resource, operation string) {
	s.t.Helper()
	from := len(s.Cloud.Calls())
	s.changesNothing(func() { s.deployFails("refused", resources{"Access": r}, "AccessDenied") })
	if !slices.ContainsFunc(s.Cloud.Calls()[from:], func(call awssim.Call) bool {
		return calls(operation)(call) && strings.HasPrefix(call.Outcome, "AccessDenied")
	}) {
		s.t.Errorf("no %s call was denied", operation)
	}
	s.destroy("refused")
}

func TestTheRoleAloneRefusesAPolicyOutsideTheList(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.roleRefuses(s.target.gets(admin), "Attach")
	}, everyPrincipal, withoutHandlerLists, provider("AllowedPolicies", sns), provider("AllowedRemovals", "none"))
}

func TestTheRoleAloneRefusesATargetOutsideTheList(t *testing.T) {
	tell(t, func(s *story) {
		if !s.target.isSet() {
			_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: s.target.kind, Name: "inside", Path: "/apps/"})
			s.must(err)
			s.deploy("app", resources{"Access": target{s.target.kind, "inside"}.gets(sns)})
		}
		s.roleRefuses(s.target.gets(sns), "Attach")
	}, everyKind, withoutHandlerLists, provider("AllowedTargets", underApps))
}

func TestTheRoleAloneRefusesABoundaryOutsideTheList(t *testing.T) {
	tell(t, func(s *story) {
		s.roleRefuses(s.target.boundedBy(admin), "Put")
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
	}, rolesAndUsers, withoutHandlerLists, provider("AllowedBoundaries", s3))
}

func TestTheRoleAloneRefusesARemovalOutsideTheList(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, ec2)
		s.roleRefuses(s.target.getsOnly(), "Detach")
	}, everyPrincipal, withoutHandlerLists, provider("AllowedPolicies", sns), provider("AllowedRemovals", sqs))
}
