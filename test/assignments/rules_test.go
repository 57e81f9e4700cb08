package assignments

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

func TestARuleIsEverySetForEveryPrincipalInEveryAccount(t *testing.T) {
	run(t, nil, func(s *story) {
		s.name(s.people, "Sales, arn:x", s.Cloud.Directory.AddGroup("Sales, arn:x"))
		s.deploy("app", resources{"Rule": rule(list{"Sales, arn:x"}, prod, object{
			"PermissionSets": list{"oncall", s.sets["ReadOnly"]}, "Users": s.people["break-glass"], "Accounts": list{"dev"},
			"ExceptAccounts": list{s.accounts["prod-b"]}, "ExceptOrganizationalUnits": s.Cloud.Org.Unit("Root/Prod/Eu"),
		})}).succeeds()
		var want []string
		for _, set := range []string{"OnCall", "ReadOnly"} {
			want = append(want, set+" Sales, arn:x prod-a", set+" Sales, arn:x dev", set+" break-glass prod-a", set+" break-glass dev")
		}
		s.has(want...)
		s.remove("app").succeeds()
		s.has()
	})
}

func TestUnitsLeaveOutClosedAccountsAndTheManagementAccount(t *testing.T) {
	run(t, nil, func(s *story) {
		s.must(s.Cloud.Org.Close(s.accounts["prod-b"]))
		s.deploy("app", resources{"Rule": rule(sre, list{"Root"})}).succeeds()
		s.has("OnCall sre prod-a", "OnCall sre prod-eu", "OnCall sre dev")
	})
}

func TestTheManagementAccountIsCoveredOnlyByName(t *testing.T) {
	options := world.Options{Install: map[string]string{"ProvisionManagementAccount": "true"}}
	runWith(t, options, func(s *story) {
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ManagementAccount = s.Cloud.Account })
		s.name(s.accounts, "management", s.Cloud.Account)
		s.deploy("app", resources{"Rule": rule(sre, nil, object{"Accounts": s.Cloud.Account})}).succeeds()
		s.has("OnCall sre management")
		s.remove("app").succeeds()
		s.has()
	})
}

func TestAnAssignmentStaysWhileAnyRuleCoversIt(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("wide", resources{"Rule": rule(sre, prod)}).succeeds()
		s.deploy("narrow", resources{"Rule": rule(sre, list{"Root/Prod/Eu"})}).succeeds()
		s.deploy("narrow", resources{"Renamed": rule(sre, list{"Root/Prod/Eu"})}).succeeds()
		s.remove("wide").succeeds()
		s.hasDeleted("OnCall sre prod-a", "OnCall sre prod-b")
		s.remove("narrow").succeeds()
		s.has()
	})
}

func TestSwappingAGroupKeepsTheRoleEvenIfItRollsBack(t *testing.T) {
	for _, way := range []stacksim.ReplacementRollback{stacksim.DeleteNewID, stacksim.UpdateNamingOldID, stacksim.UpdateNamingNewID} {
		t.Run("", func(t *testing.T) {
			runWith(t, world.Options{Stacks: stacksim.Config{ReplacementRollback: way}}, func(s *story) {
				s.deploy("app", resources{"Rule": rule(sre, dev)}).succeeds()
				s.deployWith("app", resources{"Rule": rule(devs, dev)}, stacksim.Options{FailAtEnd: true}).is("UPDATE_ROLLBACK_COMPLETE")
				s.hasDeleted("OnCall devs dev")
				s.deploy("app", resources{"Rule": rule(devs, dev)}).succeeds()
				if s.has("OnCall devs dev"); s.rolesLost.Load() > 0 {
					t.Error("the set's role was deleted")
				}
			})
		})
	}
}

func TestAnUpdateWritesOnlyWhatDiffers(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod)}).succeeds()
		if n := s.operations(func() { s.deploy("app", resources{"Rule": rule(list{"sre", "devs"}, prod)}).succeeds() }); n != 3 {
			t.Errorf("one more group in 3 accounts took %d operations", n)
		}
		respelt := rule(list{s.people["devs"], "sre"}, list{s.Cloud.Org.Unit("Root/Prod")}, object{"IfAlreadyAttached": "Adopt"})
		if n := s.operations(func() { s.deploy("app", resources{"Rule": respelt}).succeeds() }); n != 0 {
			t.Errorf("another spelling took %d operations", n)
		}
	})
}

func TestACreateAndATriggerDoNotBelieveAStaleList(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod)}).succeeds()
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor = 55 * time.Second })
		for i := range 6 {
			time.Sleep(2 * time.Minute)
			s.removeByHand("OnCall sre prod-a")
			if i%2 == 0 {
				s.deploy("app", resources{"Rule": rule(sre, prod, object{"Trigger": i})}).succeeds()
			} else {
				s.deploy("twin"+string(rune('a'+i)), resources{"Rule": rule(sre, prod)}).succeeds()
			}
			s.has(sreInProd...)
		}
	})
}

func TestWhatWeJustDeletedIsNotTakenForSomebodyElses(t *testing.T) {
	run(t, nil, func(s *story) {
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor = 55 * time.Second })
		for range 5 {
			s.deploy("app", resources{"Rule": rule(sre, prod)}).succeeds()
			s.has(sreInProd...)
			s.remove("app").succeeds()
			s.has()
		}
	})
}

func TestIfAlreadyAttached(t *testing.T) {
	with := func(choice string) resources {
		return resources{"Rule": rule(sre, prod, object{"IfAlreadyAttached": choice})}
	}
	run(t, nil, func(s *story) {
		s.byHand("OnCall sre prod-b")
		if n := s.operations(func() {
			s.deploy("fail", with("Fail")).is("ROLLBACK_COMPLETE").says("OnCall:group/sre:" + s.accounts["prod-b"])
		}); n > 0 {
			t.Errorf("Fail made %d operations", n)
		}
		s.deployWith("undone", with("Adopt"), stacksim.Options{FailAtEnd: true}).is("ROLLBACK_COMPLETE")
		s.has("OnCall sre prod-b")

		s.deploy("keep", with("Keep")).succeeds()
		s.deploy("adopt", with("Adopt")).succeeds()
		s.remove("keep").succeeds()
		s.remove("adopt").succeeds().says("stay, because they were there before", s.accounts["prod-b"])
		s.has("OnCall sre prod-b")

		s.deploy("adopt", with("Adopt")).succeeds()
		s.remove("adopt").succeeds()
		s.has()
	})
}

func TestExclusive(t *testing.T) {
	exclusive := func(groups list, more ...object) resources {
		return resources{"Rule": rule(groups, dev, append(more, object{"Exclusive": true, "Except": "user/break-*"})...)}
	}
	run(t, map[string]string{"AllowedAssignments": "OnCall:group/sre:*,OnCall:group/devs:*,OnCall:user/*:*"}, func(s *story) {
		before := list{"OnCall sre dev", "OnCall devs dev", "OnCall vendor dev", "OnCall break-glass dev", "OnCall devs prod-a", "ReadOnly devs dev"}
		without := func(gone ...string) list {
			return slices.DeleteFunc(slices.Clone(before), func(a string) bool { return slices.Contains(gone, a) })
		}
		s.byHand(before...)
		if n := s.operations(func() {
			s.deploy("few", exclusive(sre, object{"MaxRemovals": 0})).is("ROLLBACK_COMPLETE").says("MaxRemovals is 0", "OnCall:group/devs:")
		}); n > 0 {
			t.Errorf("a refusal made %d operations", n)
		}
		s.deployWith("undone", exclusive(sre), stacksim.Options{FailAtEnd: true}).is("ROLLBACK_COMPLETE")
		s.hasDeleted("OnCall devs dev")
		s.has(before...)

		s.deploy("app", resources{"Rule": rule(sre, dev)}).succeeds()
		s.deployWith("app", exclusive(sre), stacksim.Options{FailAtEnd: true}).is("UPDATE_ROLLBACK_COMPLETE")
		s.has(before...)
		result := s.deploy("app", exclusive(list{"sre", "devs"})).succeeds()
		if left := result.Exchanges[0].Answers()[0].Data["NotRemoved"]; left != "OnCall:group/vendor:"+s.accounts["dev"] {
			t.Errorf("NotRemoved is %q", left)
		}
		s.has(before...)

		s.deploy("app", exclusive(sre)).succeeds()
		s.has(without("OnCall devs dev")...)
		s.remove("app").succeeds()
		s.has(without("OnCall devs dev")...)
	})
}

func TestExclusiveSparesWhatAnotherRuleClaims(t *testing.T) {
	run(t, nil, func(s *story) {
		s.byHand("OnCall vendor dev")
		s.deploy("other", resources{"Rule": rule(devs, dev)}).succeeds()
		s.deploy("app", resources{"Rule": rule(list{}, dev, object{"Exclusive": true})}).succeeds()
		s.has("OnCall devs dev")
	})
}

func TestBadInputChangesNothing(t *testing.T) {
	run(t, map[string]string{"AllowedAssignments": "On*:group/s*:*,ReadOnly:group/*:ou-none-00000000"}, func(s *story) {
		s.addAccount("prod-a", "Root/Dev")
		s.addAccount("closed", "Root/Dev")
		s.must(s.Cloud.Org.Close(s.accounts["closed"]))
		for i, c := range []struct {
			more object
			says string
		}{
			{object{"Groups": list{"sre", "sree"}}, `Groups holds "sree", but identity store`},
			{object{"Groups": "sre,devs"}, "not joined by commas"},
			{object{"Users": "11111111-2222-3333-4444-555555555555"}, "has no such user"},
			{object{"PermissionSets": list{"OnCall", "Nope"}}, `PermissionSets holds "Nope"`},
			{object{"PermissionSets": s.sets["OnCall"][:len(s.sets["OnCall"])-4] + "0000"}, "no such permission set"},
			{object{"OrganizationalUnits": "Prod"}, "its whole path"},
			{object{"ExceptOrganizationalUnits": "Root/Prod/Us"}, `ExceptOrganizationalUnits holds "Root/Prod/Us"`},
			{object{"ExceptAccounts": "prod-a"}, `ExceptAccounts holds "prod-a", which is the name of`},
			{object{"Accounts": 12345678912}, "Put the id in quotes"},
			{object{"Accounts": "closed"}, "closed or not yet active"},
			{object{"Accounts": s.Cloud.Account}, "ProvisionManagementAccount"},
			{object{"Groups": list{""}, "Exclusive": true}, "holds only blanks"},
			{object{"Exclusive": true, "Except": "user/break-glas"}, `Except holds "break-glas"`},
			{object{"Exclusive": true, "Except": "break-glass"}, "Write group/NAME or user/NAME"},
			{object{"Groups": list{"sre", s.people["devs"]}}, `AllowedAssignments covers permission set "OnCall" for group "devs"`},
			{object{"PermissionSets": "ReadOnly"}, `AllowedAssignments covers permission set "ReadOnly"`},
		} {
			s.deploy("bad"+string(rune('a'+i)), resources{"Rule": rule(sre, prod, c.more)}).is("ROLLBACK_COMPLETE").says(c.says)
		}
		if n := s.Cloud.Count("sso", "CreateAccountAssignment", ""); n > 0 {
			t.Errorf("%d creates were asked for", n)
		}
	})
}

func TestARuleOfOverTenThousandIsRefused(t *testing.T) {
	run(t, nil, func(s *story) {
		var groups list
		for i := range 100 {
			groups = append(groups, strings.Repeat("g", i+1))
			s.Cloud.Directory.AddGroup(groups[i])
			s.Cloud.Org.AddAccount(groups[i], "Root/Dev")
		}
		s.deploy("app", resources{"Rule": rule(groups, dev)}).is("ROLLBACK_COMPLETE").says("10100 assignments", "the limit is 10000")
		s.has()
	})
}

func TestAssignmentsAreOffByDefault(t *testing.T) {
	run(t, map[string]string{"AllowedAssignments": "none"}, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod)}).is("ROLLBACK_COMPLETE").says("set the provider's AllowedAssignments")
		calls := len(s.Cloud.Calls())
		if s.goodPass(); len(s.Cloud.Calls()) != calls+1 {
			t.Errorf("an idle pass made the calls %v", s.Cloud.Calls()[calls:])
		}
	})
}

func TestAFailureTakesBackOnlyItsOwnChanges(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("other", resources{"Rule": rule(sre, nil, object{"Accounts": "prod-a"})}).succeeds()
		s.Cloud.SSO.FailAssignments(s.accounts["prod-eu"], awssim.InternalFailure)
		s.deploy("app", resources{"Rule": rule(sre, prod)}).is("ROLLBACK_COMPLETE").
			says(`permission set "OnCall" to group "sre" in account `+s.accounts["prod-eu"], "unexpected internal service exception")
		s.has("OnCall sre prod-a")
	})
}

func TestADeleteThatFailsCanBeRepeated(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, prod)}).succeeds()
		s.Cloud.SSO.FailAssignments(s.accounts["prod-a"], awssim.InternalFailure)
		s.remove("app").is("DELETE_FAILED").says("could not be deleted")
		s.has("OnCall sre prod-a")
		s.Cloud.SSO.FailAssignments(s.accounts["prod-a"], "")
		s.remove("app").succeeds()
		s.has()
	})
}

func TestWhatHasGoneNeverBlocksADelete(t *testing.T) {
	for name, behaviour := range map[string]awssim.Behaviour{
		"refused": {ClosedRefusesDelete: true, GonePrincipalRefusesDelete: true, DepartedRefusesDelete: true},
		"late":    {ClosedRefusesDelete: true, GonePrincipalRefusesDelete: true, DepartedRefusesDelete: true, DepartedFailsLate: true},
	} {
		t.Run(name, func(t *testing.T) {
			runWith(t, world.Options{Cloud: awssim.Options{Behaviour: behaviour}}, func(s *story) {
				s.deploy("app", resources{"Prod": rule(sre, prod), "Dev": rule(devs, dev)}).succeeds()
				s.must(s.Cloud.Org.Close(s.accounts["prod-a"]))
				s.must(s.Cloud.Org.Remove(s.accounts["prod-b"]))
				s.must(s.Cloud.Directory.Delete(s.people["devs"]))
				s.remove("app").succeeds().says(s.accounts["prod-a"]+" (the account is closed)",
					s.accounts["prod-b"]+" (the account has left", "(the group no longer exists)")
				s.has("OnCall sre prod-a", "OnCall sre prod-b", "OnCall devs dev")
			})
		})
	}
}

func TestARemadeGroupGetsNothingUntilTheNextUpdate(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, dev)}).succeeds()
		id, err := s.Cloud.Directory.Remake(s.people["sre"])
		s.must(err)
		s.name(s.people, "new-sre", id)
		s.goodPass()
		s.has("OnCall sre dev")
		s.deploy("app", resources{"Rule": rule(sre, dev, object{"Trigger": 1})}).succeeds()
		s.has("OnCall new-sre dev")
	})
}

func TestAPolicyChangeReachesAccountsThatAreBeingAssigned(t *testing.T) {
	runWith(t, world.Options{}, func(s *story) {
		// AWS may not refuse the overlap, so only we keep the two apart.
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.SSOConflicts = false })
		for range 400 {
			s.Cloud.Org.AddAccount("many", "Root/Dev")
		}
		s.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			if running, _ := s.Cloud.SSO.Outstanding(); running > 0 && (call.Operation == "ProvisionPermissionSet" || call.Operation == "AttachManagedPolicyToPermissionSet") {
				t.Errorf("%s was called during %d operations", call.Operation, running)
			}
			return awssim.Fault{}
		})
		policy := object{"Type": "Custom::PermissionSetPolicyAttachment", "PermissionSetName": "OnCall", "PolicyArn": "arn:aws:iam::aws:policy/AmazonSNSFullAccess"}
		result := s.deployWith("app", resources{"Rule": rule(sre, dev), "Policy": policy},
			stacksim.Options{Faults: []stacksim.Fault{{LogicalID: "Policy", Delay: 15 * time.Second}}}).succeeds()
		if first, second := result.Exchanges[0], result.Exchanges[1]; !second.Answers()[0].Time.Before(first.Answers()[0].Time) {
			t.Error("the policy waited for all the assignments")
		}
		if n := len(s.Cloud.SSO.Assignments()); n != 401 {
			t.Errorf("%d assignments, want 401", n)
		}
	})
}

func TestAnExclusiveRulesRollbackPutsBackWhatWentWithAnotherRule(t *testing.T) {
	run(t, nil, func(s *story) {
		s.byHand("OnCall vendor dev")
		s.deploy("other", resources{"Rule": rule(list{"vendor"}, dev)}).succeeds()
		var deploy sync.WaitGroup
		deploy.Go(func() {
			s.deployWith("app", resources{"Rule": rule(sre, dev, object{"Exclusive": true, "SettleSeconds": 120})}, stacksim.Options{FailAtEnd: true})
		})
		time.Sleep(30 * time.Second)
		s.remove("other").succeeds()
		s.has("OnCall sre dev")
		deploy.Wait()
		s.has("OnCall vendor dev")
	})
}

func TestTheRollbackOfAnOptionIsNotHeldUpByAClosedAccount(t *testing.T) {
	run(t, nil, func(s *story) {
		s.deploy("app", resources{"Rule": rule(sre, nil, object{"Accounts": "dev"})}).succeeds()
		time.AfterFunc(30*time.Second, func() { _ = s.Cloud.Org.Close(s.accounts["dev"]) })
		s.deployWith("app", resources{"Rule": rule(sre, nil, object{"Accounts": "dev", "SettleSeconds": 60})}, stacksim.Options{FailAtEnd: true}).
			is("UPDATE_ROLLBACK_COMPLETE")
	})
}

func TestWhatGoesWithAnotherRuleObeysTheAllowList(t *testing.T) {
	run(t, nil, func(s *story) {
		before := list{"OnCall vendor prod-a", "OnCall vendor prod-eu"}
		s.byHand(before...)
		s.deploy("vendor", resources{"Rule": rule(list{"vendor"}, prod)}).succeeds()
		s.Setenv("POLICYLATCH_ALLOWED_ASSIGNMENTS", "OnCall:group/sre:*,OnCall:group/vendor:"+s.Cloud.Org.Unit("Root/Prod/Eu"))
		var deploy sync.WaitGroup
		deploy.Go(func() {
			s.deployWith("strict", resources{"Rule": rule(sre, prod, object{"Exclusive": true, "SettleSeconds": 120})}, stacksim.Options{FailAtEnd: true})
		})
		time.Sleep(time.Minute)
		s.remove("vendor").succeeds().says("OnCall:group/vendor:" + s.accounts["prod-a"])
		s.hasDeleted("OnCall vendor prod-b", "OnCall vendor prod-eu")
		deploy.Wait()
		s.has(before...)
	})
}
