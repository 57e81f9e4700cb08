package assignments

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/store/agenda"
)

const (
	sns = "arn:aws:iam::aws:policy/AmazonSNSFullAccess"
	sqs = "arn:aws:iam::aws:policy/AmazonSQSFullAccess"
)

var (
	repairing = map[string]string{"AllowedBoundaries": "*", "AllowedRemovals": "*"}
	appRole   = attach.Target{Kind: attach.Role, Name: "app"}
)

func onRole(policy string, more object) object {
	properties := object{"Type": "Custom::RolePolicyAttachment", "RoleName": "app", "PolicyArn": policy, "AutoRepair": true}
	for name, value := range more {
		properties[name] = value
	}
	return properties
}

func (s *story) makeRole() {
	_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "app"})
	s.must(err)
	time.Sleep(2 * time.Minute)
}

func (s *story) detach(policy string) {
	s.must(s.Cloud.IAM.Detach("person", awssim.Role, "app", policy))
}

func (s *story) roleHas(want ...string) {
	s.t.Helper()
	if got := s.Cloud.IAM.Attached(awssim.Role, "app"); !slices.Equal(got, want) {
		s.t.Fatalf("the role has %v, want %v\n%s", got, want, s.Logs())
	}
}

func (s *story) counted(metric string) int { return strings.Count(s.Logs(), `"`+metric+`":[1]`) }

func TestAutoRepairOnlyPutsBackWhatOptedIn(t *testing.T) {
	run(t, repairing, func(s *story) {
		s.makeRole()
		s.deploy("app", resources{"Opted": onRole(sns, object{"Exclusive": true}), "Plain": onRole(sqs, object{"AutoRepair": false})}).succeeds()
		const extra = "arn:aws:iam::aws:policy/ReadOnlyAccess"
		s.must(s.Cloud.IAM.Attach("person", awssim.Role, "app", extra))
		s.detach(sns)
		s.detach(sqs)
		s.goodPass()
		s.roleHas(sns, extra)
		s.goodPass()
		if history := s.history(appRole); !strings.HasSuffix(history[len(history)-1], "the scheduled pass") || s.counted("Repaired") != 1 {
			t.Errorf("want one repair in the history and the metric; got %d, and %q", s.counted("Repaired"), history)
		}
	})
}

func TestAutoRepairProvisionsASetThatItChanged(t *testing.T) {
	run(t, repairing, func(s *story) {
		policy := object{"Type": "Custom::PermissionSetPolicyAttachment", "PermissionSetName": "OnCall", "PolicyArn": sns, "AutoRepair": true}
		s.deploy("app", resources{"Policy": policy, "Rule": rule(sre, dev)}).succeeds()
		s.must(s.Cloud.SSO.Detach("person", "OnCall", sns))
		s.must(s.Cloud.SSO.Provision("OnCall"))
		// The first pass dies between the change and its provisioning, and so do Lambda's retries of it.
		s.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			return awssim.Fault{KillBefore: call.Operation == "ProvisionPermissionSet"}
		})
		if s.pass() {
			t.Error("a pass that crashed counted as good")
		}
		s.Cloud.Intercept(nil)
		s.goodPass()
		if set, _ := s.Cloud.SSO.Get("OnCall"); !slices.Equal(set.Accounts[s.accounts["dev"]].Policies, []string{sns}) {
			t.Errorf("the account has %+v", set.Accounts)
		}
	})
}

func TestAutoRepairReplacesNoBoundaryThatAPersonSet(t *testing.T) {
	run(t, repairing, func(s *story) {
		s.makeRole()
		s.deploy("app", resources{"Boundary": onRole(sns, object{"Type": "Custom::PermissionsBoundaryAttachment", "IfAlreadyAttached": "Adopt"})}).succeeds()
		for set, want := range map[string]string{"": sns, sqs: sqs} {
			s.must(s.Cloud.IAM.SetBoundary("person", awssim.Role, "app", set))
			s.goodPass()
			if role, _ := s.Cloud.IAM.Get(awssim.Role, "app"); role.Boundary != want {
				t.Errorf("a person set %q, and after a pass the boundary is %q", set, role.Boundary)
			}
		}
	})
}

func TestAutoRepairGivesNothingToARemadeRoleOrForAResourceThatLeft(t *testing.T) {
	run(t, repairing, func(s *story) {
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor = 55 * time.Second })
		s.makeRole()
		for i := range 8 {
			s.deploy("app", resources{"Opted": onRole(sns, object{"Trigger": i})}).succeeds()
			time.Sleep(2 * time.Minute)
			s.detach(sns)
			time.Sleep(50 * time.Second)
			s.must(s.Cloud.IAM.Delete("person", awssim.Role, "app"))
			_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "app"})
			s.must(err)
			s.goodPass()
			s.roleHas()
			time.Sleep(2 * time.Minute)
		}
		s.deploy("app", resources{"Opted": onRole(sns, nil)}).succeeds()
		s.ended(s.Engine.Delete("app", stacksim.Options{Skip: list{"Opted"}})).succeeds()
		s.detach(sns)
		s.goodPass()
		s.roleHas()
	})
}

func TestAutoRepairGivesUpUntilTheNextDeploy(t *testing.T) {
	run(t, repairing, func(s *story) {
		s.makeRole()
		all := func(trigger int) resources {
			return resources{"Opted": onRole(sns, object{"Trigger": trigger}), "Rule": rule(list{"sre", "devs"}, dev, object{"AutoRepair": true, "Trigger": trigger})}
		}
		fight := func() {
			time.Sleep(5 * time.Minute)
			s.detach(sns)
			s.removeByHand("OnCall sre dev")
			s.goodPass()
		}
		s.deploy("app", all(0)).succeeds()
		for range 3 {
			fight()
			s.roleHas(sns)
			s.has("OnCall sre dev", "OnCall devs dev")
		}
		fight()
		time.Sleep(72 * time.Hour)
		s.Cloud.DynamoDB.ApplyTTL()
		s.removeByHand("OnCall devs dev")
		s.goodPass()
		s.roleHas()
		s.has("OnCall devs dev")
		for _, target := range []attach.Target{appRole, s.onCall()} {
			if n := strings.Count(strings.Join(s.history(target), "\n"), "given-up"); n != 1 || !strings.Contains(s.Logs(), `"RepairGivenUp":[2]`) {
				t.Errorf("the history of %s says %d times that we gave up, or no metric does", target, n)
			}
		}
		s.deploy("app", all(1)).succeeds()
		fight()
		s.roleHas(sns)
		s.has("OnCall sre dev", "OnCall devs dev")
	})
}

func TestAHoldStopsRepairsOfOneTarget(t *testing.T) {
	run(t, repairing, func(s *story) {
		s.makeRole()
		s.deploy("app", resources{"Opted": onRole(sns, nil), "Rule": rule(sre, dev, object{"AutoRepair": true})}).succeeds()
		s.detach(sns)
		s.removeByHand("OnCall sre dev")
		// The hold comes when a pass has already seen the loss.
		s.must(s.Reconcile())
		time.Sleep(30 * time.Second)
		s.must(s.provider().Agenda.SaveHold(context.Background(), agenda.Hold{Target: appRole}))
		s.goodPass()
		s.roleHas()
		s.has("OnCall sre dev")
		s.must(s.provider().Agenda.LiftHold(context.Background(), appRole))
		s.goodPass()
		s.roleHas(sns)
	})
}

func TestAutoRepairNeedsASchedule(t *testing.T) {
	run(t, map[string]string{"ReconcileSchedule": "none"}, func(s *story) {
		s.makeRole()
		s.deploy("app", resources{"Opted": onRole(sns, nil)}).is("ROLLBACK_COMPLETE").says("AutoRepair is true", "ReconcileSchedule is none")
		s.roleHas()
	})
}

func TestAPassCostsOneReadOnceNothingOptsIn(t *testing.T) {
	run(t, map[string]string{"AllowedAssignments": "none"}, func(s *story) {
		s.makeRole()
		s.deploy("app", resources{"Opted": onRole(sns, nil)}).succeeds()
		s.detach(sns)
		s.goodPass()
		s.roleHas(sns)
		s.deploy("app", resources{"Opted": onRole(sns, object{"AutoRepair": false})}).succeeds()
		s.detach(sns)
		time.Sleep(3 * time.Hour)
		s.goodPass()
		calls := len(s.Cloud.Calls())
		if s.goodPass(); len(s.Cloud.Calls()) != calls+1 {
			t.Errorf("the pass made the calls %v", s.Cloud.Calls()[calls:])
		}
		s.roleHas()
	})
}

func TestAPassFinishesWhatEventsLeftBehind(t *testing.T) {
	run(t, repairing, func(s *story) {
		s.makeRole()
		for range 200 {
			s.Cloud.Org.AddAccount("many", "Root/Dev")
		}
		s.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			return awssim.Fault{Hang: call.Operation == "DetachRolePolicy" || call.Operation == "DeleteAccountAssignment" ||
				call.Operation == "ListAttachedRolePolicies" && len(s.Cloud.IAM.Attached(awssim.Role, "app")) > 0}
		})
		s.deploy("app", resources{
			"Policy": onRole(sns, object{"AutoRepair": false, "ServiceTimeout": 40}), "Rule": rule(sre, dev, object{"ServiceTimeout": 40}),
		}).is("ROLLBACK_FAILED")
		s.settle()
		if s.roleHas(sns); len(s.Cloud.SSO.Assignments()) == 0 {
			t.Fatal("nothing was left behind")
		}
		s.Cloud.Intercept(nil)
		s.goodPass()
		s.roleHas()
		s.has()
		calls := len(s.Cloud.Calls())
		time.Sleep(3 * time.Hour)
		s.goodPass()
		if slices.ContainsFunc(s.Cloud.Calls()[calls:], func(call awssim.Call) bool { return call.Service != "dynamodb" }) {
			t.Errorf("the next pass made the calls %v", s.Cloud.Calls()[calls:])
		}
		s.remove("app").succeeds()
	})
}

func TestAutoRepairPutsBackABoundaryThatANewerResourceDeclaresToo(t *testing.T) {
	run(t, repairing, func(s *story) {
		s.makeRole()
		for _, stack := range []string{"opted", "plain"} {
			s.deploy(stack, resources{"Boundary": onRole(sns, object{"Type": "Custom::PermissionsBoundaryAttachment", "AutoRepair": stack == "opted"})}).succeeds()
		}
		s.must(s.Cloud.IAM.SetBoundary("person", awssim.Role, "app", ""))
		s.goodPass()
		if role, _ := s.Cloud.IAM.Get(awssim.Role, "app"); role.Boundary != sns {
			t.Errorf("the boundary is %q", role.Boundary)
		}
	})
}

func TestAPassFailsIfItCannotStoreThatItGaveUp(t *testing.T) {
	run(t, repairing, func(s *story) {
		s.deploy("app", resources{"Rule": rule(list{"sre", "devs"}, dev, object{"AutoRepair": true})}).succeeds()
		for range 3 {
			time.Sleep(5 * time.Minute)
			s.removeByHand("OnCall sre dev")
			s.goodPass()
		}
		time.Sleep(5 * time.Minute)
		s.removeByHand("OnCall sre dev")
		s.removeByHand("OnCall devs dev")
		var refused atomic.Bool
		s.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
			if call.Service == "dynamodb" && strings.Contains(s.Logs(), "not repaired") && !refused.Swap(true) {
				fault.Code = "ValidationException"
			}
			return fault
		})
		if s.pass() || !refused.Load() {
			t.Errorf("the pass counted as good; a write was refused: %t", refused.Load())
		}
		s.has("OnCall devs dev")
	})
}
