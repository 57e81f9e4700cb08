package orgchaos

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/chaos"
)

// This file holds what people, their identity provider and the schedule do.

// between makes the changes that come a minute away from any deploy.
func (s *simulation) between(d chaos.Dice, used features, first bool) {
	for range chaos.Pick(d, 1, 2, 3) {
		a := s.assignment(chaos.Pick(d, s.sets[:used.Sets]...), chaos.Pick(d, used.Principals...), accountID(1+d.IntN(used.Accounts)))
		switch account, _ := s.Cloud.Org.Account(a.Account); {
		case !used.HandChanges || a.Principal == "" || account.State != awssim.Active:
		case s.Cloud.SSO.Assigned(a):
			check(s.Cloud.SSO.RemoveAssignment(byHand, a))
		default:
			check(s.Cloud.SSO.AddAssignment(byHand, a))
		}
	}
	if used.Remakes && !first {
		s.remake(d, chaos.Pick(d, used.Principals...))
	}
	if !first && d.OneIn(2) {
		s.reorganise(d, used)
	}
	if used.Boundaries && !first && d.OneIn(3) {
		s.narrowBoundaries(used)
	}
	if used.Policies {
		s.provisionByHand()
	}
	time.Sleep(chaos.QuietTime)
}

// narrowBoundaries has a responder set another boundary, which a pass must leave alone, and take it off again.
func (s *simulation) narrowBoundaries(used features) {
	set := func(policy string) {
		check(s.Cloud.IAM.SetBoundary(byHand, awssim.Role, role, policy))
		for _, arn := range s.sets[:used.Sets] {
			check(s.Cloud.SSO.SetBoundary(byHand, arn, policy))
		}
	}
	set(narrower)
	check(s.Reconcile())
	s.Settle()
	set("")
}

// remake deletes a user or group, and mostly makes another of its name.
func (s *simulation) remake(d chaos.Dice, principal string) {
	id := s.idOf(principal)
	if id == "" {
		return
	}
	s.model.Deleted(id)
	if d.OneIn(4) {
		s.Note("%s is deleted", principal)
		check(s.Cloud.Directory.Delete(id))
		return
	}
	s.Note("%s is made anew", principal)
	s.model.Made(must(s.Cloud.Directory.Remake(id)))
}

// provisionByHand gives the accounts what people have done to the sets.
func (s *simulation) provisionByHand() {
	s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StopAtFailedAccount = false })
	for _, set := range s.sets {
		check(s.Cloud.SSO.Provision(set))
	}
	time.Sleep(10 * time.Second)
	s.behave(s.faults.Habits)
}

// reorganise moves, adds, closes or removes one account.
func (s *simulation) reorganise(d chaos.Dice, used features) {
	id := accountID(1 + d.IntN(used.Accounts))
	account, member := s.Cloud.Org.Account(id)
	switch active := account.State == awssim.Active; {
	case used.Closures && active && slices.Contains(closable, id):
		if d.OneIn(2) {
			s.Note("account %s is closed", id)
			check(s.Cloud.Org.Close(id))
		} else {
			s.Note("account %s leaves", id)
			check(s.Cloud.Org.Remove(id))
		}
		s.model.Placed(id)
	case !used.Moves || s.storming.Load() && (!member || !active):
		// No account comes back as quickly as a deploy ends.
	case d.OneIn(5):
		s.place(accountID(used.Accounts+1), chaos.Pick(d, used.Units...))
	default:
		s.place(id, chaos.Pick(d, slices.DeleteFunc(slices.Clone(used.Units), func(unit string) bool { return unit == account.Unit })...))
	}
}

// meddle acts while the stacks deploy.
func (s *simulation) meddle(d chaos.Dice, used features) {
	for range 1 + d.IntN(4) {
		time.Sleep(moment(d))
		switch earlier := s.Engine.Exchanges(); d.IntN(5) {
		case 0, 1:
			s.reorganise(d, used)
		case 2:
			if s.faults.Replays && len(earlier) > 0 {
				// Its response URL is good for two hours.
				if x := chaos.Pick(d, earlier...); time.Since(x.Sent) < time.Hour {
					s.Note("fault  the %s of %s from %s comes again", x.RequestType, x.LogicalID, x.Sent.Format("15:04:05.000"))
					check(x.Redeliver())
				}
			}
		}
		if used.HandRemovals && d.OneIn(2) {
			s.removeByHand(d)
		}
		for i := 0; used.Passes && i < chaos.Pick(d, 0, 0, 1, 1, 2); i++ {
			time.Sleep(moment(d) / 4)
			s.Note("a pass begins")
			check(s.Reconcile())
		}
	}
}

// removeByHand takes away any one assignment, policy or boundary.
func (s *simulation) removeByHand(d chaos.Dice) {
	var removals []func() error
	sso, iam := s.Cloud.SSO, s.Cloud.IAM
	for _, a := range sso.Assignments() {
		removals = append(removals, func() error { return sso.RemoveAssignment(byHand, a) })
	}
	for _, arn := range s.sets {
		set, _ := sso.Get(arn)
		for _, policy := range set.Policies {
			removals = append(removals, func() error { return sso.Detach(byHand, arn, policy) })
		}
		if set.Boundary != "" {
			removals = append(removals, func() error { return sso.SetBoundary(byHand, arn, "") })
		}
	}
	principal, _ := iam.Get(awssim.Role, role)
	for _, policy := range principal.Policies {
		removals = append(removals, func() error { return iam.Detach(byHand, awssim.Role, role, policy) })
	}
	if principal.Boundary != "" {
		removals = append(removals, func() error { return iam.SetBoundary(byHand, awssim.Role, role, "") })
	}
	if len(removals) > 0 {
		check(chaos.Pick(d, removals...)())
	}
}
