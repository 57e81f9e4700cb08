package scenarios

import (
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// A cancelled Update that starts late finds its stack rolling back, as the rollback's own does.
func TestACancelledUpdateIsNotTakenForTheRollback(t *testing.T) {
	cancelled := stacksim.Options{Faults: []stacksim.Fault{
		{LogicalID: "Bad", Action: stacksim.Create, Delay: 300 * time.Millisecond, Fail: "another resource failed"},
		{LogicalID: "Access", Phase: stacksim.Rollback, Delay: 2 * time.Second},
	}}
	for _, toEarlierProperties := range []bool{false, true} {
		tell(t, func(s *story) {
			s.attachByHand(s.target, admin)
			s.deploy("app", resources{"Access": s.target.gets(sns)})
			s.deploy("app", resources{"Access": s.target.gets(sns).with("Exclusive", true)})
			time.Sleep(24 * time.Hour)

			next := s.target.gets(sns)
			if !toEarlierProperties {
				next = next.with("Exclusive", true).with("Trigger", "2")
			}
			s.strike(1, calls("TransactGet"), awssim.Fault{PauseBefore: 700 * time.Millisecond})
			s.try("app", resources{"Access": next, "Bad": {Type: "AWS::CloudFormation::WaitConditionHandle", Properties: properties{}}}, cancelled)
			time.Sleep(time.Minute)
			s.has(s.target, sns)
		}, with(func(s *setup) { s.Stacks.CancelInFlight = true }))
	}
}

func TestTheOldTargetIsGoneWhenTheStackRollsBack(t *testing.T) {
	tell(t, func(s *story) {
		next := s.create(awssim.Role, "next")
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.remove(s.target)
		s.deployAndRollBack("app", resources{"Access": next.gets(sns)})
		s.has(next)
		s.destroy("app")
	}, everyRollback)
}
