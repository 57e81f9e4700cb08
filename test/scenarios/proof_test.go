package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// In these stories a policy is put back seconds after we took it away, so a stale list shows it either way.

// proofTime is the minute for which a list can be stale, and the event's way back through the queue.
const proofTime = 70 * time.Second

var queueOrNot = variants{{"with the queue", func(*setup) {}}, {"without it", withoutQueue[0].edit}}

// provenAMinuteLater fails the test unless all is as it should be while the deploy is still waiting.
func (s *story) provenAMinuteLater(deploy func() stacksim.Result, check func()) {
	s.t.Helper()
	began := time.Now()
	s.together(func() {
		result := deploy()
		s.doesNotSay(successReasons(result), "Not proven")
		s.answeredWithin(proofTime, result)
		if took := time.Since(began); took < time.Minute {
			s.errorf("it was over after %s, when a list could still be from before it", took)
		}
	}, func() {
		time.Sleep(20 * time.Second)
		check()
	})
}

func TestARollbackMakesAllItsChangesAtOnceAndAnswersWhenTheyAreProven(t *testing.T) {
	tell(t, func(s *story) {
		others := s.holders(sns, 20)
		time.Sleep(2 * time.Minute)
		template := resources{"Only": onlyOn(sns, s.target).with("MaxRemovals", 20)}
		// Each attach that awaits proof is made twice, and never again.
		s.callsAtMost(map[string]int{"Attach": 1 + 2*len(others)}, func() {
			s.provenAMinuteLater(func() stacksim.Result { return s.deployAndRollBack("app", template) }, func() {
				s.allHave(others, sns)
				s.has(s.target)
			})
		})
	}, queueOrNot, where(func(b *awssim.Behaviour) { b.StaleFor = 0 }))
}

func TestAStackThatIsMadeAgainGetsAllItsPoliciesAtOnce(t *testing.T) {
	tell(t, func(s *story) {
		var roles []target
		for i := range 20 {
			roles = append(roles, s.create(awssim.Role, fmt.Sprint("worker", i)))
		}
		template := resources{"Access": onlyOn(sns, roles...).with("Exclusive", false)}
		s.deploy("app", template)
		s.destroy("app")
		s.provenAMinuteLater(func() stacksim.Result { return s.deploy("again", template) }, func() { s.allHave(roles, sns) })
	}, queueOrNot)
}

func TestOthersUseTheTargetDuringTheWait(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.destroy("app")
		s.provenAMinuteLater(func() stacksim.Result { return s.deploy("again", resources{"Access": s.target.gets(sns)}) }, func() {
			s.answeredWithin(5*time.Second, s.deploy("neighbour", resources{"Access": s.target.gets(ec2)}))
			// A twin that cannot wait speaks only for itself.
			s.says(successReasons(s.deploy("twin", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 60)})), "Not proven")
		})
	}, queueOrNot)
}

func TestAPolicyThatIsDeprecatedDuringTheWaitHasBeenPutBack(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, ec2)
		time.Sleep(2 * time.Minute)
		s.provenAMinuteLater(func() stacksim.Result { return s.deployAndRollBack("app", resources{"Only": s.target.getsOnly(sns)}) },
			func() { s.must(s.Cloud.IAM.Deprecate(ec2)) })
		s.has(s.target, ec2)
		s.counted("NotRestored", 0)
	})
}

func TestAFailedUpdateAnswersWhenWhatYieldedToItIsProvenBack(t *testing.T) {
	tell(t, func(s *story) {
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PolicyQuota = 1 })
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.yields(s.target, sns)
		time.Sleep(2 * time.Minute)
		s.provenAMinuteLater(func() stacksim.Result {
			return s.deployFails("app", resources{"Access": s.target.gets(sqs, s3)}, "quota")
		},
			func() { s.has(s.target, sns) })
	}, queueOrNot)
}

func TestAPolicyThatALaterRoundPutsBackIsInTheHistory(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, ec2)
		time.Sleep(2 * time.Minute)
		s.strike(1, calls("Attach"), awssim.Fault{KillAfter: true})
		s.deployAndRollBack("app", resources{"Only": s.target.getsOnly()})
		if entries := s.mentionsInHistory(ec2); entries != 2 {
			s.errorf("the history names the policy %d times, want its detach and its attach", entries)
		}
	})
}

func TestARollbackWithAShortTimeoutSaysWhatItCouldNotProve(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, ec2)
		time.Sleep(2 * time.Minute)
		result := s.deployAndRollBack("app", resources{"Only": s.target.getsOnly(sns).with("ServiceTimeout", 60)})
		s.says(successReasons(result), "Not proven", nameOf(ec2), "ServiceTimeout")
		s.has(s.target, ec2)
	}, everyPrincipal)
}

func TestProofLeavesTimeToSettle(t *testing.T) {
	for timeout, proven := range map[int]bool{200: false, 900: true} {
		tell(t, func(s *story) {
			template := resources{"Access": s.target.gets(sns).with("ServiceTimeout", timeout).with("SettleSeconds", 90)}
			s.deploy("app", template)
			s.destroy("app")
			if reasons := successReasons(s.deploy("again", template)); strings.Contains(reasons, "Not proven") == proven {
				s.errorf("with a ServiceTimeout of %d the reason is %q", timeout, reasons)
			}
		}, queueOrNot)
	}
}

func TestTheServiceTimeoutThatTheManualGivesIsEnoughForProof(t *testing.T) {
	tell(t, func(s *story) {
		template := resources{"Access": s.target.gets(sns).with("ServiceTimeout", 180)}
		s.deploy("app", template)
		s.destroy("app")
		s.provenAMinuteLater(func() stacksim.Result { return s.deploy("again", template) }, func() { s.has(s.target, sns) })
	})
}

func TestAnExclusiveListHoldsDuringTheWait(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, ec2)
		time.Sleep(2 * time.Minute)
		s.deploy("keeper", resources{"Access": s.target.gets(ec2)})
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.destroy("app")
		s.provenAMinuteLater(func() stacksim.Result { return s.deploy("only", resources{"Only": s.target.getsOnly(sns)}) },
			func() { s.destroy("keeper") })
		s.has(s.target, sns)
	})
}
