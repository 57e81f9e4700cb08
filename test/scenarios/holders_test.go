package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// In these stories the principals that have a policy fill several pages, and each page has its own age.
var shiftingPages = where(func(b *awssim.Behaviour) { b.PageSize, b.StaleFor = 1, time.Minute })

// strayBehindANewHolder leaves a user with the policy, and has another stack give it to a role, which is listed first.
func (s *story) strayBehindANewHolder(stack, policy string) target {
	stray := s.create(awssim.User, "stray-of-"+stack)
	s.attachByHand(stray, policy)
	time.Sleep(2 * time.Minute)
	s.deploy(stack, resources{"Access": s.target.gets(policy)})
	return stray
}

func TestAnExclusivePolicyFindsAHolderThatAnotherDeployShiftsBetweenPages(t *testing.T) {
	tell(t, func(s *story) {
		// Two readings both skip the user only now and then.
		for i := range 40 {
			other, only := fmt.Sprint("other", i), fmt.Sprint("only", i)
			stray := s.strayBehindANewHolder(other, sns)
			s.doesNotSay(successReasons(s.deploy(only, resources{"Only": onlyOn(sns, s.target)})), "Not proven")
			s.has(stray)
			s.destroy(other)
			s.destroy(only)
		}
	}, shiftingPages)
}

func TestAnExclusivePolicyWithNoTimeForAWholeListSaysSo(t *testing.T) {
	tell(t, func(s *story) {
		stray := s.strayBehindANewHolder("other", sns)
		result := s.deploy("only", resources{"Only": onlyOn(sns, s.target).with("ServiceTimeout", 60)})
		s.says(successReasons(result), "Not proven", nameOf(sns), "ServiceTimeout")
		s.has(stray)
	}, where(func(b *awssim.Behaviour) { b.PageSize, b.StaleFor = 1, 0 }))
}

func TestAnExclusivePolicyDoesNotWaitForAListThatNothingHasShifted(t *testing.T) {
	tell(t, func(s *story) {
		stray := s.strayBehindANewHolder("other", sns)
		time.Sleep(2 * time.Minute)
		s.answeredWithin(5*time.Second, s.deploy("only", resources{"Only": onlyOn(sns, s.target)}))
		s.has(stray)
	}, where(func(b *awssim.Behaviour) { b.PageSize, b.StaleFor = 1, 0 }))
}
