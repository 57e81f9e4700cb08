package chaos

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// Each of these stories is the heart of a seed that once failed.

const policyR = "arn:aws:iam::aws:policy/AmazonSNSFullAccess"

func (s *simulation) setQuota(n int) {
	s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PolicyQuota, b.SetQuota = n, n })
}

// Detaching a policy that is not there makes no room, so its claim has given up nothing.
func TestAPolicyThatWasMissingHasNotGivenWay(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.principals[0]
		s.setQuota(2)
		s.deploy("main", declaring(list(policyP), role, 0), stacksim.Options{})
		time.Sleep(2 * time.Minute)
		for _, policy := range []string{policyP, policyR, bystanderPolicy} {
			s.account.toggle(role, policy)
		}
		time.Sleep(2 * time.Minute)
		// Room comes while the Update waits for it. No cleanup follows, so the claim on policyP stands.
		time.AfterFunc(3*time.Second, func() { s.setQuota(10) })
		s.expect(s.deploy("main", declaring(list(policyQ), role, 0), failsAndStays), "UPDATE_FAILED")
		time.Sleep(3 * time.Second)
		s.expect(s.deploy("twin", declaring(list(policyP), role, 0), stacksim.Options{FailAtEnd: true}), "ROLLBACK_COMPLETE")
		s.expect(must(s.world.Engine.Rollback("main", stacksim.Options{})), "UPDATE_ROLLBACK_COMPLETE")
	})
}

func TestARollbackOnAFullTargetDoesNotSucceedInSilenceWithoutItsPolicy(t *testing.T) {
	for _, onSet := range []bool{false, true} {
		story(t, stacksim.Config{}, func(s *simulation) {
			target := s.account.tagged
			if onSet {
				target = s.account.sets[0]
			}
			s.setQuota(1)
			s.deploy("main", declaring(list(policyP), target, 0), stacksim.Options{})
			// A twin keeps the new policy on the full target, so the old one cannot return.
			var main sync.WaitGroup
			main.Go(func() { s.deploy("main", declaring(list(policyQ), target, 0), stacksim.Options{FailAtEnd: true}) })
			time.Sleep(500 * time.Millisecond)
			s.deploy("twin", declaring(list(policyQ), target, 0), stacksim.Options{})
			main.Wait()
			// This Update fails for want of room, and the Update back cannot attach policyP either.
			if s.status("main") == "UPDATE_ROLLBACK_COMPLETE" {
				s.deploy("main", declaring(list(policyP, policyR), target, 0), stacksim.Options{})
			}
			s.setQuota(2)
			s.unstick("main")
		})
	}
}

func TestAClaimInTheSecondThatItsRoleWasMadeAnewIsReleased(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor = 30 * time.Second })
		for i := range 12 {
			own := model.Target{Kind: awssim.Role, Name: fmt.Sprint("own", i)}
			declared := declaring(list(policyP), own, 0)
			declared.role = own.Name
			for _, life := range []time.Duration{time.Minute, 2 * time.Minute} {
				// The stack makes its role a few seconds after deleting the last of that name.
				s.expect(s.deploy("main", declared, stacksim.Options{}), "CREATE_COMPLETE")
				time.Sleep(life)
				s.expect(must(s.world.Delete("main")), "DELETE_COMPLETE")
			}
			if s.failed() {
				return
			}
		}
	})
}

func TestAnExclusiveListThatFollowsARenameSparesThoseThatHaveYetTo(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		user := s.account.principals[2]
		teams := []*team{
			{author: author{stack: "exclusive"}, stable: declaring(exclusive(), user, 0)},
			{author: author{stack: "shared"}, stable: declaring(list(policyP), user, 0)},
		}
		for _, t := range teams {
			s.deploy(t.stack, t.stable, stacksim.Options{})
		}
		if !s.rename(newDice(1, 0), features{Targets: []model.Target{user}}, teams) {
			s.model.Report("wrong status", "a stack could not follow the rename")
		}
	})
}

func TestADetachThatDoesNotFindAYoungRoleIsNotTakenAsMade(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		// From its 20th to its 40th second a role is found by half of all calls.
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor, b.NotFoundFor = time.Minute, 40*time.Second })
		for i := 0; i < 8 && !s.failed(); i++ {
			role := must(s.world.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: fmt.Sprint("young", i)}))
			time.Sleep(20 * time.Second)
			s.deploy(role.Name, declaring(list(policyP), model.Target{Kind: role.Kind, Name: role.Name}, 0), stacksim.Options{FailAtEnd: true})
		}
	})
}

func TestABoundaryThatADeadHolderRemovedIsNotRemovedAgain(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.deploy("main", hurried(declaring(boundary(policyP), s.account.tagged, 0)), stacksim.Options{})
		time.Sleep(2 * time.Minute)
		// The function's role may remove only a boundary that is on its allow-list, and so none that is gone.
		var removed atomic.Bool
		s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			switch {
			case call.Operation != "DeleteRolePermissionsBoundary":
				return awssim.Fault{}
			case removed.Swap(true):
				return awssim.Fault{Code: "AccessDenied"}
			}
			return awssim.Fault{KillAfter: true}
		})
		s.expect(must(s.world.Delete("main")), "DELETE_FAILED")
		time.Sleep(20 * time.Second)
		s.expect(must(s.world.Delete("main")), "DELETE_COMPLETE")
	})
}

func TestWhatAClaimHoldsOnANamesakeFollowsItsRename(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		used := features{Targets: s.account.principals[2:3]}
		first := &team{author: author{stack: "first"}, stable: declaring(list(policyP), used.Targets[0], 0)}
		s.deploy(first.stack, first.stable, stacksim.Options{})
		time.Sleep(quietTime)
		s.remake(newDice(1, 0), used)
		time.Sleep(quietTime)
		s.deploy("second", first.stable, stacksim.Options{})
		s.expect(must(s.world.Delete("second")), "DELETE_COMPLETE")
		s.rename(newDice(1, 0), used, []*team{first})
		s.expect(must(s.world.Delete(first.stack)), "DELETE_COMPLETE")
	})
}

func TestAClaimThatBeginsWhileAPolicyIsPutBackFindsItThere(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		set := s.account.sets[0]
		s.account.toggle(set, policyP)
		time.Sleep(quietTime)
		// The remover dies, so that one round both learns that its provisioning has failed and starts the twin.
		s.killOnce(func(call awssim.Call) bool { return call.Operation == "DescribePermissionSetProvisioningStatus" })
		var remover sync.WaitGroup
		remover.Go(func() { s.deploy("remover", declaring(exclusive(absentReference), set, 0), stacksim.Options{}) })
		time.Sleep(30 * time.Second)
		s.expect(s.deploy("twin", declaring(list(policyP), set, 0), stacksim.Options{}), "CREATE_COMPLETE")
		remover.Wait()
		s.rest()
		s.expect(must(s.world.Delete("twin")), "DELETE_COMPLETE")
		if has := s.account.grants(set).Policies; len(has) == 0 {
			s.model.Report("not put back", "the set has lost %s, which a person attached", policyP)
		}
	})
}

func TestAnUpdateThatFailsToFollowARenameLeavesWhatItsResourceHad(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		user := s.account.principals[2]
		s.deploy("main", declaring(list(policyP), user, 0), stacksim.Options{})
		refused := &team{author: author{stack: "main"}, stable: declaring(list(policyP, s.account.managed(unattachablePolicy)), user, 0)}
		if s.rename(newDice(1, 0), features{Targets: []model.Target{user}}, []*team{refused}) {
			s.model.Report("wrong status", "a policy that cannot be attached did not fail the deploy")
		}
	})
}

func TestARollbackWithLittleTimeGivesUpADeprecatedPolicy(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.account.toggle(s.account.tagged, policyP)
		time.Sleep(quietTime)
		s.retire(newDice(1, 0), features{Policies: []string{policyP}})
		declared := declaring(exclusive(), s.account.tagged, 0)
		declared.resources[0].timeout = 30
		s.expect(s.deploy("main", declared, stacksim.Options{FailAtEnd: true}), "ROLLBACK_COMPLETE")
	})
}

func TestAListFromBeforeOurDetachDoesNotStandForAnAttachThatWasGivenUp(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.tagged
		s.setQuota(1)
		s.deploy("main", declaring(list(policyP), role, 0), stacksim.Options{})
		time.Sleep(quietTime)
		// policyP gives way, and a twin then keeps it from coming back. One try at that gets no verdict.
		var struck atomic.Bool
		s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			return awssim.Fault{LoseReply: call.Operation == "AttachRolePolicy" && strings.HasSuffix(call.Resource, policyP) && !struck.Swap(true)}
		})
		var main sync.WaitGroup
		main.Go(func() { s.deploy("main", declaring(list(policyQ), role, 0), stacksim.Options{FailAtEnd: true}) })
		time.Sleep(500 * time.Millisecond)
		s.deploy("twin", declaring(list(policyQ), role, 0), stacksim.Options{})
		main.Wait()
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor, b.PolicyQuota = time.Minute, 2 })
		for i := range 6 {
			s.deploy(fmt.Sprint("later", i), declaring(list(policyP), role, 0), stacksim.Options{})
		}
	})
}

func TestALossThatAnotherStacksRoundFoundIsToldToTheNextDelete(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.principals[0]
		s.account.toggle(role, policyP)
		check(s.world.Cloud.IAM.Deprecate(policyP))
		s.model.Retired(policyP)
		// The rollback's Delete dies as it begins to put the policy back, and so do its retries.
		var dying, recovered atomic.Bool
		s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			dying.CompareAndSwap(false, call.Operation == "AttachRolePolicy" && strings.Contains(call.Resource, policyP))
			return awssim.Fault{KillBefore: dying.Load() && !recovered.Load()}
		})
		s.expect(s.deploy("main", hurried(declaring(exclusive(policyQ), role, 0)), stacksim.Options{FailAtEnd: true}), "ROLLBACK_FAILED")
		time.Sleep(time.Hour)
		recovered.Store(true)
		s.expect(s.deploy("other", declaring(list(policyR), role, 0), stacksim.Options{}), "CREATE_COMPLETE")
		time.Sleep(24 * time.Hour)
		s.expect(must(s.world.Delete("main")), "DELETE_COMPLETE")
		exchanges := s.world.Engine.Exchanges()
		if answer := exchanges[len(exchanges)-1].Answers()[0]; !strings.Contains(answer.Reason, policyP+" could not be put back") {
			s.model.Report("silent loss", "the Delete said %q", answer.Reason)
		}
	})
}

func TestABoundaryThatWasGivenUpIsNotTakenToBeInForce(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.tagged
		s.deploy("main", declaring(boundary(policyP), role, 0), stacksim.Options{})
		time.Sleep(quietTime)
		for _, policy := range []string{policyP, policyQ} {
			s.retire(newDice(1, 0), features{Policies: []string{policy}})
		}
		// The time runs out with policyQ in flight, and the round that takes it back cannot set policyP again.
		declared := declaring(boundary(policyQ), role, 0)
		declared.resources[0].timeout = 30
		s.expect(s.deploy("main", declared, stacksim.Options{}), "UPDATE_ROLLBACK_COMPLETE")
		s.expect(must(s.world.Delete("main")), "DELETE_COMPLETE")
	})
}

func TestARollbackToAPrincipalsOldNameKeepsTrackOfItsPolicies(t *testing.T) {
	story(t, stacksim.Config{ReplacementRollback: stacksim.UpdateNamingNewID}, func(s *simulation) {
		user := s.account.principals[2]
		declared := declaring(list(policyP), user, 0)
		s.deploy("main", declared, stacksim.Options{})
		time.Sleep(quietTime)
		s.renameInIAM(user, "Renamed")
		s.expect(s.deploy("main", declared, stacksim.Options{FailAtEnd: true}), "UPDATE_ROLLBACK_COMPLETE")
		time.Sleep(quietTime)
		s.expect(s.deploy("main", declared, stacksim.Options{}), "UPDATE_COMPLETE")
		s.expect(must(s.world.Delete("main")), "DELETE_COMPLETE")
	})
}

func TestAnEvictionOutlastsAnUnansweredReadOfTheTable(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.account.toggle(s.account.principals[2], policyP)
		time.Sleep(quietTime)
		var paused atomic.Bool
		s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			if call.Operation == "GetItem" && strings.Contains(call.Resource, "target#user/") && !paused.Swap(true) {
				return awssim.Fault{PauseBefore: 13 * time.Second}
			}
			return awssim.Fault{}
		})
		evicting := &model.Declaration{Purpose: model.Principals, Policies: []string{policyP}, Exclusive: true}
		s.expect(s.deploy("main", declaring(evicting, s.account.tagged, 0), stacksim.Options{}), "CREATE_COMPLETE")
	})
}

func TestAStaleReadOfAUsersOldNameDoesNotStartToRemoveItsBoundary(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		user := s.account.principals[2]
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor = time.Minute })
		s.deploy("main", declaring(boundary(policyP), user, 0), stacksim.Options{})
		s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			if call.Operation == "DeleteUserPermissionsBoundary" {
				s.model.Report("boundary dropped", "the function called %s on %s", call.Operation, call.Resource)
			}
			return awssim.Fault{}
		})
		for i := range 6 {
			time.Sleep(quietTime)
			s.renameInIAM(user, fmt.Sprint("Renamed", i))
			s.expect(s.deploy("main", declaring(boundary(policyP), user, 0), stacksim.Options{}), "UPDATE_COMPLETE")
		}
	})
}
