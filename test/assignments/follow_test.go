package assignments

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

func TestARuleFollowsItsUnits(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod)}).succeeds()
		s.addAccount("prod-new", "Root/Prod/Us")
		s.must(s.Cloud.Org.Move(s.accounts["prod-a"], "Root/Dev"))
		s.removeByHand("OnCall sre prod-b")
		s.goodPass()
		s.has("OnCall sre prod-eu", "OnCall sre prod-new")
		history := s.history(s.onCall())
		for _, want := range []string{
			"assign|group/sre|prod-new|the account came under the rule|the scheduled pass",
			"unassign|group/sre|prod-a|the account left the rule|the scheduled pass",
		} {
			if !slices.Contains(history, want) {
				t.Errorf("the history lacks %q: %q", want, history)
			}
		}

		calls := len(s.Cloud.Calls())
		s.goodPass()
		for _, call := range s.Cloud.Calls()[calls:] {
			if call.Service != "organizations" && call.Service != "dynamodb" || call.Operation == "Scan" {
				t.Errorf("a pass with nothing to do called %s", call.Operation)
			}
		}
		s.remove("app").succeeds()
		s.has()
	})
}

func TestAnAccountThatMovesBetweenRulesKeepsItsRole(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Prod": rule(sre, prod), "Dev": rule(devs, dev), "Both": rule(list{"vendor"}, dev, object{"PermissionSets": "ReadOnly"})}).succeeds()
		s.must(s.Cloud.Org.Move(s.accounts["prod-a"], "Root/Dev"))
		s.must(s.Reconcile())
		s.goodPass()
		if s.hasDeleted("OnCall sre prod-a"); s.rolesLost.Load() > 0 {
			t.Error("the set's role was deleted")
		}
		s.has("OnCall sre prod-b", "OnCall sre prod-eu", "OnCall devs dev", "OnCall devs prod-a", "ReadOnly vendor dev", "ReadOnly vendor prod-a")
	})
}

func TestAListThatFailsIsNoEmptyUnit(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod)}).succeeds()
		for _, operation := range []string{"ListAccountsForParent", "ListOrganizationalUnitsForParent", "ListRoots", "ListAccounts"} {
			s.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
				if call.Operation == operation {
					return awssim.Fault{Code: "AccessDeniedException"}
				}
				return awssim.Fault{}
			})
			if s.pass() {
				t.Errorf("a pass that was denied %s counted as good", operation)
			}
		}
		s.has(sreInProd...)
	})
}

func TestAnAccountThatMovesWhileWeListLosesNothing(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod)}).succeeds()
		// It is always in the unit that is not being listed.
		var mu sync.Mutex
		eu := s.Cloud.Org.Unit("Root/Prod/Eu")
		s.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			mu.Lock()
			defer mu.Unlock()
			if call.Operation == "ListAccountsForParent" {
				_ = s.Cloud.Org.Move(s.accounts["prod-a"], map[bool]string{true: "Root/Prod", false: eu}[strings.Contains(call.Resource, eu)])
			}
			return awssim.Fault{}
		})
		s.goodPass()
		s.deploy("app", resources{"Rule": rule(list{"sre", "devs"}, prod)}).succeeds()
		if s.hasDeleted(); s.Cloud.Count("organizations", "ListParents", "ok") == 0 {
			t.Error("the account was never missed, so the test shows nothing")
		}
	})
}

func TestAPassGrantsNothingForAResourceThatLeftItsStack(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod)}).succeeds()
		s.ended(s.Engine.Delete("app", stacksim.Options{Skip: list{"Rule"}})).succeeds()
		s.addAccount("prod-new", "Root/Prod")
		s.must(s.Cloud.Org.Move(s.accounts["prod-a"], "Root/Dev"))
		s.goodPass()
		s.has("OnCall sre prod-b", "OnCall sre prod-eu")
	})
}

func TestAPassChecksTheAllowListAgain(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(list{"sre", "devs"}, dev)}).succeeds()
		s.Setenv("POLICYLATCH_ALLOWED_ASSIGNMENTS", "OnCall:group/sre:"+s.Cloud.Org.Unit("Root/Dev"))
		s.addAccount("dev-2", "Root/Dev")
		if s.pass() {
			t.Error("a pass that could not grant counted as good")
		}
		s.has("OnCall sre dev", "OnCall devs dev", "OnCall sre dev-2")
		s.Setenv("POLICYLATCH_ALLOWED_ASSIGNMENTS", "*")
		if n := s.operations(s.goodPass); n != 1 {
			t.Errorf("the next pass made %d operations, want the one that was left", n)
		}
	})
}

func TestARuleSaysWhenNothingWillFollowItsUnits(t *testing.T) {
	run(t, map[string]string{"ReconcileSchedule": "none"}, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod)}).succeeds().says("will not follow its units")
		s.must(s.Cloud.Org.Move(s.accounts["prod-a"], "Root/Dev"))
		s.deploy("app", resources{"Rule": rule(sre, prod, object{"Trigger": 1})}).succeeds()
		s.has("OnCall sre prod-b", "OnCall sre prod-eu")
	})
}

func TestAnAccountKeepsItsRoleWhileTheRuleThatItJoinsIsDeployed(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("prod", resources{"Rule": rule(sre, prod)}).succeeds()
		s.deploy("dev", resources{"Rule": rule(devs, dev)}).succeeds()
		var deploy sync.WaitGroup
		deploy.Go(func() { s.deploy("dev", resources{"Rule": rule(devs, dev, object{"SettleSeconds": 120})}) })
		time.Sleep(30 * time.Second)
		s.must(s.Cloud.Org.Move(s.accounts["prod-a"], "Root/Dev"))
		s.goodPass()
		deploy.Wait()
		s.goodPass()
		if s.has("OnCall sre prod-b", "OnCall sre prod-eu", "OnCall devs dev", "OnCall devs prod-a"); s.rolesLost.Load() > 0 {
			t.Error("the set's role was deleted")
		}
	})
}

func TestADeployOnAnotherSetHoldsBackNoRevocation(t *testing.T) {
	run(t, nil, func(s *story) {
		readOnly := object{"PermissionSets": list{"ReadOnly"}}
		s.deploy("prod", resources{"Rule": rule(sre, prod)}).succeeds()
		s.deploy("dev", resources{"Rule": rule(devs, dev, readOnly)}).succeeds()
		var deploy sync.WaitGroup
		defer deploy.Wait()
		deploy.Go(func() { s.deploy("dev", resources{"Rule": rule(devs, dev, readOnly, object{"SettleSeconds": 120})}) })
		time.Sleep(30 * time.Second)
		s.must(s.Cloud.Org.Move(s.accounts["prod-a"], "Root/Dev"))
		s.goodPass()
		s.hasDeleted("OnCall sre prod-a")
	})
}

func TestAPassGrantsNothingForAResourceWhoseDeleteFailed(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod, object{"ServiceTimeout": 30})}).succeeds()
		// The Delete cannot even store that it came.
		s.Cloud.Intercept(func(call awssim.Call) awssim.Fault { return awssim.Fault{Hang: call.Service == "dynamodb"} })
		s.remove("app").is("DELETE_FAILED")
		s.settle()
		s.Cloud.Intercept(func(awssim.Call) awssim.Fault { return awssim.Fault{} })
		s.addAccount("prod-new", "Root/Prod")
		s.goodPass()
		s.has(sreInProd...)
	})
}
