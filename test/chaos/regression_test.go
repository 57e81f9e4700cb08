package chaos

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// story plays a hand-written run, which the model judges as it does a seed.
func story(t *testing.T, habits stacksim.Config, tell func(*simulation)) {
	t.Helper()
	var outcome Outcome
	synctest.Test(t, func(*testing.T) {
		s := newSimulation(world.Options{Seed: 1, Stacks: habits})
		// A story may kill invocations, and so hold up the answer to a short ServiceTimeout.
		s.faults.Kills = 1
		tell(s)
		s.rest()
		outcome = s.finish()
	})
	if len(outcome.Violations) > 0 {
		t.Errorf("%s\n%s", outcome.Violations[0], ending(outcome.Story()))
	}
}

func (s *simulation) expect(result stacksim.Result, status string) {
	if result.Status != status {
		s.model.Report("wrong status", "%s is in %s, not %s: %s", result.After.Name, result.Status, status, result.Reason)
	}
}

// killOnce ends the first invocation that makes a matching call, before that call.
func (s *simulation) killOnce(match func(awssim.Call) bool) {
	var done atomic.Bool
	s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
		return awssim.Fault{KillBefore: match(call) && done.CompareAndSwap(false, true)}
	})
}

func hurried(t template) template {
	t.resources[0].timeout = 10
	return t
}

// failAfter fails a deploy once its attachments have long been made.
func failAfter(delay time.Duration) stacksim.Options {
	return stacksim.Options{Faults: []stacksim.Fault{{LogicalID: "Topic", Phase: stacksim.Forward, Delay: delay, Fail: "another resource failed"}}}
}

func TestAnOldProvisioningDoesNotHoldUpAShortEvent(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		set := s.account.sets[0]
		s.killOnce(func(call awssim.Call) bool { return call.Operation == "DescribePermissionSetProvisioningStatus" })
		var first sync.WaitGroup
		first.Go(func() { s.deploy("first", declaring(list(policyP), set, 0), stacksim.Options{}) })
		time.Sleep(40 * time.Second)
		s.expect(s.deploy("second", hurried(declaring(list(policyQ), set, 0)), stacksim.Options{}), "CREATE_COMPLETE")
		first.Wait()
	})
}

func TestAPolicyThatOneRollbackPutsBackSurvivesAnother(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.principals[0]
		s.account.toggle(role, policyP)
		var remover sync.WaitGroup
		remover.Go(func() { s.deploy("remover", declaring(exclusive(), role, 0), failAfter(10*time.Second)) })
		time.Sleep(5 * time.Second)
		s.expect(s.deploy("adopter", declaring(adopting(list(policyP)), role, 0), failAfter(20*time.Second)), "ROLLBACK_COMPLETE")
		remover.Wait()
	})
}

func TestAnExclusiveListWaitsForTheRemovalThatItsTwinBegan(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.principals[0]
		s.account.toggle(role, policyQ)
		// The first holder dies with its request posted, so that one round serves both.
		s.killOnce(func(call awssim.Call) bool { return call.Service == "iam" })
		var first sync.WaitGroup
		first.Go(func() { s.deploy("first", declaring(exclusive(policyP), role, 0), stacksim.Options{}) })
		time.Sleep(5 * time.Second)
		s.expect(s.deploy("second", declaring(exclusive(policyP), role, 0), stacksim.Options{}), "CREATE_COMPLETE")
		first.Wait()
	})
}

func TestALateDeleteOfAFailedCreateSparesItsRetry(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		declared := hurried(declaring(list(policyP), s.account.principals[0], 0))
		s.killOnce(func(awssim.Call) bool { return true })
		s.expect(s.deploy("main", declared, stacksim.Options{DisableRollback: true}), "CREATE_FAILED")
		// Lambda runs the cleanup's Delete again a minute later, when the stack is at rest.
		s.killOnce(func(awssim.Call) bool { return strings.Contains(s.status("main"), "CLEANUP") })
		s.expect(s.deploy("main", declared, stacksim.Options{}), "UPDATE_COMPLETE")
	})
}

func TestALookupOutlastsAnUnansweredReadOfTheTable(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		set := s.account.sets[0]
		byName := declaring(list(policyP), set, 0)
		for !strings.Contains(s.render(byName), s.account.setNames[set.Name]) {
			byName.resources[0].spelling++
		}
		mended := time.Now().Add(30 * time.Second)
		s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			return awssim.Fault{Hang: strings.Contains(call.Resource, "lookup#") && call.Time.Before(mended)}
		})
		s.expect(s.deploy("main", byName, stacksim.Options{}), "CREATE_COMPLETE")
	})
}

func TestACancelledUpdateThatStartsLateIsNotTakenForItsRollback(t *testing.T) {
	story(t, stacksim.Config{CancelInFlight: true}, func(s *simulation) {
		role := s.account.tagged
		s.account.setBoundary(role, bystanderPolicy)
		s.deploy("main", declaring(adopting(boundary(policyP)), role, 0), stacksim.Options{})
		s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			if call.Operation == "TransactGetItems" {
				return awssim.Fault{PauseBefore: 2 * time.Second}
			}
			return awssim.Fault{}
		})
		cancelled := stacksim.Options{CancelAfter: 200 * time.Millisecond}
		s.expect(s.deploy("main", declaring(adopting(boundary(policyQ)), role, 0), cancelled), "UPDATE_ROLLBACK_COMPLETE")
	})
}

func TestADeleteThatOutlastsItsRollbackLeavesWhatWasAdopted(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.account.toggle(s.account.tagged, policyP)
		s.killOnce(func(awssim.Call) bool { return s.status("main") == "ROLLBACK_IN_PROGRESS" })
		declared := hurried(declaring(adopting(list(policyP)), s.account.tagged, 0))
		s.expect(s.deploy("main", declared, stacksim.Options{FailAtEnd: true}), "ROLLBACK_FAILED")
		s.settle()
	})
}

func TestAnUnheardForceDetachActsWhenItsStackIsDeleted(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.unheardForceDetach(s.account.tagged)
		s.expect(must(s.world.Delete("main")), "DELETE_COMPLETE")
	})
}

func TestAnAbandonedRollbackPutsBackOnceThereIsRoom(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.tagged
		quota := func(n int) { s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PolicyQuota = n }) }
		quota(1)
		s.deploy("main", declaring(list(policyP), role, 0), stacksim.Options{})
		var main sync.WaitGroup
		main.Go(func() {
			swap := declaring(list(policyQ), role, 0)
			s.expect(s.deploy("main", swap, stacksim.Options{FailAtEnd: true}), "UPDATE_ROLLBACK_COMPLETE")
		})
		// A twin keeps the new policy on the full role, so the old one cannot return.
		s.deploy("twin", declaring(list(policyQ), role, 0), stacksim.Options{})
		main.Wait()
		quota(2)
	})
}

func TestAListFromBeforeOurAttachDoesNotHideALostDetach(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor, b.LostWrites = 30*time.Second, 1 })
		for range 10 {
			var clashes atomic.Int32
			s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
				if call.Function != "" && call.Operation == "DetachRolePolicy" && clashes.Add(1) <= 3 {
					s.interfere(call)
				}
				return awssim.Fault{}
			})
			s.deploy("main", declaring(list(policyP), s.account.principals[0], 0), stacksim.Options{})
			must(s.world.Delete("main"))
			time.Sleep(2 * time.Minute)
		}
	})
}

func TestPagesOfDifferentAgesDoNotHideALostDetach(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.principals[0]
		s.account.toggle(role, bystanderPolicy)
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor, b.LostWrites, b.PageSize = 200*time.Millisecond, 1, 1 })
		for range 20 {
			var clashed atomic.Bool
			s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
				if call.Function != "" && call.Operation == "DetachRolePolicy" && clashed.CompareAndSwap(false, true) {
					s.interfere(call)
				}
				return awssim.Fault{}
			})
			s.deploy("main", declaring(list(policyP), role, 0), stacksim.Options{})
			time.Sleep(2 * time.Minute)
			must(s.world.Delete("main"))
			time.Sleep(2 * time.Minute)
		}
	})
}

func TestAnAttachThatOneListDeniesIsRepeatedBeforeTheNext(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.LostWrites = 1 })
		time.Sleep(time.Minute)
		declared := declaring(list(policyP), s.account.principals[0], 0)
		s.deploy("main", declared, stacksim.Options{})
		time.Sleep(time.Minute)
		must(s.world.Delete("main"))
		var attaches, lists atomic.Int32
		s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			switch {
			case call.Function == "":
			case call.Operation == "AttachRolePolicy" && attaches.Add(1) <= 2:
				s.interfere(call)
			case call.Operation == "ListAttachedRolePolicies" && attaches.Load() > 0 && lists.Add(1) == 2:
				s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor = 30 * time.Second })
			}
			return awssim.Fault{}
		})
		s.expect(s.deploy("main", declared, stacksim.Options{}), "CREATE_COMPLETE")
	})
}

func TestAListFromBeforeOurDetachDoesNotHideLostAttaches(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor, b.LostWrites = 30*time.Second, 1 })
		role := s.account.principals[0]
		s.account.toggle(role, policyP)
		for range 10 {
			time.Sleep(2 * time.Minute)
			var clashes atomic.Int32
			s.world.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
				if call.Function != "" && call.Operation == "AttachRolePolicy" && clashes.Add(1) <= 3 {
					s.interfere(call)
				}
				return awssim.Fault{}
			})
			removing := exclusive()
			removing.Except = []string{s.account.spared}
			s.expect(s.deploy("main", declaring(removing, role, 0), stacksim.Options{FailAtEnd: true}), "ROLLBACK_COMPLETE")
			s.rest()
			must(s.world.Delete("main"))
		}
	})
}
