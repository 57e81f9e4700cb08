package chaos

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// operatorTries is how often an operation is repeated once the faults have
// stopped. A short ServiceTimeout can fail it even then.
const operatorTries = 5

// settle waits until Lambda has nothing left to do, and no call can still land.
func (s *simulation) settle() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Hour)
	defer cancel()
	if err := s.world.Settle(ctx); err != nil {
		s.model.Report("restless", "invocations go on three hours after the last event")
	}
	time.Sleep(20 * time.Second)
}

// unstick brings a stack to a stable state.
func (s *simulation) unstick(stack string) {
	for try := 0; strings.HasSuffix(s.status(stack), "_FAILED"); try++ {
		if try == operatorTries {
			s.model.Report("stuck", "%s stays in %s with no fault left", stack, s.status(stack))
			return
		}
		if try >= 2 {
			// Later tries come when no read can be stale. An event with little time cannot wait
			// for that, and may need one such try for each claim that its resource has left.
			time.Sleep(quietTime)
		}
		s.clearOwnRoles(stack)
		if status := s.status(stack); status == "DELETE_FAILED" || status == "ROLLBACK_FAILED" {
			must(s.world.Delete(stack))
		} else {
			must(s.world.Engine.Rollback(stack, stacksim.Options{}))
		}
		s.settle()
	}
}

// clearOwnRoles detaches by hand what the allow-lists keep ForceDetach from taking off a role that cannot be deleted.
func (s *simulation) clearOwnRoles(stack string) {
	for _, p := range s.world.Cloud.IAM.Principals() {
		role := model.Target{Kind: p.Kind, Name: p.Name}
		if strings.HasPrefix(p.Name, stack+"-role") && s.status(stack) != "UPDATE_ROLLBACK_FAILED" && s.status(stack) != "UPDATE_FAILED" && s.model.Uncleared(role) {
			time.Sleep(quietTime)
			for _, policy := range p.Policies {
				s.account.toggle(role, policy)
			}
			time.Sleep(quietTime)
		}
	}
}

func (s *simulation) deleteForGood(stack string) {
	if status := s.status(stack); status != "" && status != "DELETE_COMPLETE" {
		must(s.world.Delete(stack))
		s.settle()
		s.unstick(stack)
	}
}

// rest deletes what CloudFormation abandoned, and has the model check the account.
func (s *simulation) rest() {
	if s.deleteAbandoned(); !s.failed() {
		s.trace.note("at rest")
		s.model.Rest()
		s.provisionByHand()
	}
}

func (s *simulation) deleteAbandoned() {
	s.settle()
	for _, x := range s.abandoned() {
		if s.failed() {
			return
		}
		// As in unstick, the last try comes when no read can be stale.
		time.Sleep(quietTime)
		event := x.Event
		event.RequestID, event.ResponseURL = "", ""
		again := s.world.Engine.Prepare(event)
		s.trace.note("the operator repeats the Delete of %s %s", x.LogicalID, x.PhysicalID)
		s.model.Sent(again, s.survivor(again))
		check(s.world.Engine.Deliver(again))
		if answer, err := again.Wait(time.Hour); err != nil || answer.Status != "SUCCESS" {
			s.model.Report("stuck", "%s %s cannot be deleted with no fault left: %s %v", x.LogicalID, x.PhysicalID, answer.Reason, err)
		}
		s.settle()
	}
}

// abandoned is the last Delete of each resource that CloudFormation never heard
// was deleted. An id of CloudFormation's own making is left out while the logical
// id lives on, since outside a cleanup it could mean the live resource.
func (s *simulation) abandoned() []*stacksim.Exchange {
	var deletes []*stacksim.Exchange
	for _, x := range slices.Backward(s.world.Engine.Exchanges()) {
		key := x.StackID + x.LogicalID + x.PhysicalID
		if x.RequestType != stacksim.Delete || s.cleared[key] {
			continue
		}
		s.cleared[key] = true
		answers := x.Answers()
		heard := len(answers) > 0 && answers[0].Status == "SUCCESS" && answers[0].Time.Sub(x.Sent) < model.ServiceTimeout(x)
		if !heard && (!model.MadeUp(x.StackID, x.PhysicalID) || s.survivor(x) == "") {
			deletes = append(deletes, x)
		}
	}
	slices.Reverse(deletes)
	return deletes
}

func (s *simulation) provisionByHand() {
	for _, set := range s.account.sets {
		check(s.world.Cloud.SSO.Provision(set.Name))
		s.model.Provisioned(set)
	}
	time.Sleep(10 * time.Second)
}
