package chaos

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// These stories begin with a deploy that fails with rollback disabled.

var failsAndStays = stacksim.Options{FailAtEnd: true, DisableRollback: true}

func TestAnUnheardUpdateGoesWithItsResource(t *testing.T) {
	rollBack := func(s *simulation) stacksim.Result { return must(s.world.Engine.Rollback("main", stacksim.Options{})) }
	for name, c := range map[string]struct {
		existed bool
		end     func(*simulation) stacksim.Result
		status  string
	}{
		"in the rollback of the stack's Create": {false, rollBack, "ROLLBACK_COMPLETE"},
		"in the rollback of an update":          {true, rollBack, "UPDATE_ROLLBACK_COMPLETE"},
		"in the cleanup of an update": {true, func(s *simulation) stacksim.Result {
			return s.deploy("main", template{}, stacksim.Options{})
		}, "UPDATE_COMPLETE"},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, stacksim.Config{CancelInFlight: true}, func(s *simulation) {
				if c.existed {
					s.deploy("main", template{}, stacksim.Options{})
				}
				s.deploy("main", declaring(list(policyP), s.account.tagged, 0), failsAndStays)
				cancelled := stacksim.Options{CancelAfter: 100 * time.Millisecond, DisableRollback: true}
				s.deploy("main", declaring(list(policyQ), s.account.tagged, 0), cancelled)
				s.settle()
				s.expect(c.end(s), c.status)
			})
		})
	}
}

func TestAnUpdateThatAFailedDeployHeardOutlivesTheNextCleanup(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.deploy("main", declaring(list(policyP), s.account.tagged, 0), stacksim.Options{})
		s.deploy("main", declaring(list(policyQ), s.account.tagged, 0), failsAndStays)
		time.Sleep(time.Minute)
		s.expect(s.deploy("main", declaring(list(policyQ), s.account.tagged, 0), stacksim.Options{}), "UPDATE_COMPLETE")
	})
}

func TestADeleteThatComesAgainLeavesTheNewerClaimToItsOwnDelete(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.tagged
		s.account.toggle(role, policyQ)
		s.deploy("main", declaring(list(policyP), role, 0), stacksim.Options{})
		s.deploy("main", declaring(adopting(list(policyQ)), role, 0), failsAndStays)
		s.deploy("main", declaring(adopting(list(policyQ)), role, 0), stacksim.Options{})
		s.rest()
		exchanges := s.world.Engine.Exchanges()
		// The stack's own Delete crashes, and waits a minute for Lambda's retry.
		s.killOnce(func(awssim.Call) bool { return true })
		var deleting sync.WaitGroup
		deleting.Go(func() { s.expect(must(s.world.Delete("main")), "DELETE_COMPLETE") })
		time.Sleep(10 * time.Second)
		check(s.world.Engine.Deliver(exchanges[len(exchanges)-1]))
		deleting.Wait()
		if has := s.account.grants(role).Policies; len(has) > 0 {
			s.model.Report("leaked", "the role still has %v", has)
		}
	})
}

func TestAPolicyThatHasYieldedToARefusedUpdateMayYieldForAnotherStack(t *testing.T) {
	story(t, stacksim.Config{RefuseReplacementWithoutRollback: true}, func(s *simulation) {
		role := s.account.tagged
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PolicyQuota = 1 })
		s.deploy("main", declaring(list(policyP), role, 0), stacksim.Options{})
		s.deploy("main", declaring(list(policyQ), role, 0), failsAndStays)
		s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PolicyQuota = 2 })
		s.deploy("other", declaring(list(policyP), role, 0), stacksim.Options{})
		s.expect(s.deploy("other", declaring(list(bystanderPolicy), role, 0), stacksim.Options{}), "UPDATE_COMPLETE")
		must(s.world.Delete("other"))
		s.expect(must(s.world.Engine.Rollback("main", stacksim.Options{})), "UPDATE_ROLLBACK_COMPLETE")
	})
}

func TestARollbackThatSendsNoUpdateLeavesAnEarlierDeploysRemovals(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.tagged
		s.account.toggle(role, policyQ)
		s.deploy("main", declaring(list(policyP), role, 0), stacksim.Options{})
		s.deploy("main", declaring(exclusive(policyP), role, 0), failsAndStays)
		s.expect(s.deploy("main", declaring(exclusive(bystanderPolicy), role, 0), stacksim.Options{FailAtEnd: true}), "UPDATE_ROLLBACK_COMPLETE")
		if has := s.account.grants(role).Policies; !slices.Equal(has, []string{policyP}) {
			s.model.Report("wrong state", "the role has %v, so the manual's limit is out of date", has)
		}
	})
}

func TestARollbackOverAReplacementLeavesWhatTheReplacedClaimAdopted(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.principals[0]
		s.account.toggle(role, policyP)
		s.deploy("main", declaring(adopting(list(policyP)), role, 0), failsAndStays)
		s.expect(s.deploy("main", declaring(adopting(list(policyQ)), role, 0), stacksim.Options{FailAtEnd: true}), "ROLLBACK_COMPLETE")
	})
}

func TestARollbackOverTwoFailedDeploysLeavesWhatTheyAdopted(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.principals[0]
		s.account.toggle(role, policyP)
		s.deploy("main", template{}, stacksim.Options{})
		for trigger := range 2 {
			s.deploy("main", declaring(adopting(list(policyP)), role, trigger), failsAndStays)
		}
		s.expect(must(s.world.Engine.Rollback("main", stacksim.Options{})), "UPDATE_ROLLBACK_COMPLETE")
	})
}

func TestARollbackOverTwoFailedDeploysPutsBackWhatTheyRemoved(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.principals[0]
		s.account.toggle(role, policyQ)
		s.deploy("main", declaring(list(policyP), role, 0), stacksim.Options{})
		for trigger := range 2 {
			s.deploy("main", declaring(exclusive(policyP), role, trigger), failsAndStays)
		}
		s.expect(must(s.world.Engine.Rollback("main", stacksim.Options{})), "UPDATE_ROLLBACK_COMPLETE")
	})
}

func TestARollbackOverTwoFailedDeploysForcesNothingOffAnOlderRole(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		s.account.toggle(s.account.tagged, policyP)
		force := &model.Declaration{Purpose: model.ForceDetach}
		s.deploy("main", declaring(force, s.account.tagged, 0), failsAndStays)
		s.expect(s.deploy("main", declaring(force, s.account.tagged, 1), stacksim.Options{FailAtEnd: true}), "ROLLBACK_COMPLETE")
	})
}

// unheardForceDetach gives the role policyP by hand, and leaves the stack "main" with a
// ForceDetach whose Create it never heard answered.
func (s *simulation) unheardForceDetach(role model.Target) template {
	s.account.toggle(role, policyP)
	s.killOnce(func(call awssim.Call) bool { return call.Service == "s3" })
	declared := declaring(&model.Declaration{Purpose: model.ForceDetach}, role, 0)
	// Too short for Lambda's retry, and long enough for a cleanup's three Deletes to wait out the tag.
	declared.resources[0].timeout = 50
	s.expect(s.deploy("main", declared, stacksim.Options{DisableRollback: true}), "CREATE_FAILED")
	return declared
}

func TestAForceDetachThatIsDeletedOnlyToBeRetriedForcesNothing(t *testing.T) {
	story(t, stacksim.Config{DeleteBeforeRetry: true}, func(s *simulation) {
		role := s.account.tagged
		declared := s.unheardForceDetach(role)
		s.expect(s.deploy("main", declared, stacksim.Options{}), "UPDATE_COMPLETE")
		if has := s.account.grants(role).Policies; !slices.Equal(has, []string{policyP}) {
			s.model.Report("wrong state", "the role has %v", has)
		}
	})
}

func TestAnUnheardForceDetachActsWhenTheNextDeployRemovesIt(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		role := s.account.tagged
		s.unheardForceDetach(role)
		s.expect(s.deploy("main", template{}, stacksim.Options{}), "UPDATE_COMPLETE")
		if has := s.account.grants(role).Policies; len(has) > 0 {
			s.model.Report("wrong state", "the role has %v", has)
		}
	})
}

func TestAnUpdateBackThatTheStacksStatusHidesRemovesNothing(t *testing.T) {
	for name, fail := range map[string]func(*simulation){
		"after an Update that was refused": func(s *simulation) { s.setQuota(2) },
		"after an Update that never reached the table": func(s *simulation) {
			s.killOnce(func(awssim.Call) bool { return true })
		},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, stacksim.Config{UpdateBackWithoutRollback: true}, func(s *simulation) {
				role := s.account.principals[0]
				s.deploy("main", hurried(declaring(exclusive(policyP), role, 0)), stacksim.Options{})
				s.rest()
				s.account.toggle(role, policyQ)
				time.Sleep(quietTime)
				fail(s)
				longer := hurried(declaring(list(policyP, policyR), role, 0))
				s.expect(s.deploy("main", longer, stacksim.Options{DisableRollback: true}), "UPDATE_FAILED")
				if has := s.account.grants(role).Policies; !slices.Contains(has, policyQ) {
					s.model.Report("wrong state", "the role has only %v", has)
				}
				s.expect(must(s.world.Engine.Rollback("main", stacksim.Options{})), "UPDATE_ROLLBACK_COMPLETE")
			})
		})
	}
}
