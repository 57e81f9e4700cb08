package scenarios

import (
	"slices"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// In these stories a rollback puts back what its deploy took away seconds earlier, so a stale list shows it either way.

// proofTime is the minute for which a list can be stale, one more pause, and the delays of the queue.
const proofTime = 80 * time.Second

func TestARollbackGivesAccessBackAtOnceAndAnswersWhenThatIsProven(t *testing.T) {
	tell(t, func(s *story) {
		others := s.holders(sns, 20)
		time.Sleep(2 * time.Minute)
		began := time.Now()
		s.together(
			func() {
				result := s.deployAndRollBack("app", resources{"Only": onlyOn(sns, s.target).with("MaxRemovals", 20)})
				s.doesNotSay(successReasons(result), "Not proven")
				s.answeredWithin(proofTime, result)
				if took := time.Since(began); took < time.Minute {
					s.errorf("the rollback was over after %s, when a list could still be older than the deploy", took)
				}
			},
			func() {
				time.Sleep(25 * time.Second)
				if detached := s.callsMade("Detach"); detached < len(others) {
					s.errorf("the deploy has made only %d detaches", detached)
				}
				if slices.ContainsFunc(others, func(t target) bool { return len(s.attached(t)) == 0 }) {
					s.errorf("a principal is still without its policy")
				}
			},
		)
		s.allHave(others, sns)
	})
}

func TestAPolicyThatIsPutBackInALaterRoundIsInTheHistory(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, ec2)
		time.Sleep(2 * time.Minute)
		// The attach is repeated at each wake, of which the minute has five or six.
		s.callsAtMost(map[string]int{"Attach": 8}, func() { s.deployAndRollBack("app", resources{"Only": s.target.getsOnly(sns)}) })
		if entries := s.mentionsInHistory(ec2); entries != 2 {
			s.errorf("the history names the policy %d times, want its detach and its attach", entries)
		}
	}, where(func(b *awssim.Behaviour) { b.StaleFor = 0 }))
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
