package orgchaos

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos"
	events "github.com/policylatch/policylatch/test/chaos/model"
)

// drawFaults adds the switches for assignments, the identity store and Organizations to test/chaos's mix.
func drawFaults(seed uint64) chaos.Faults {
	f, d := chaos.DrawFaults(seed), chaos.NewDice(seed, faultStream)
	f.SlowPolls = seed%16 != 0
	habits := d.Uint64()
	for _, b := range []*awssim.Behaviour{&f.Habits, &f.Storm} {
		for i, habit := range []*bool{
			&b.RoleConflicts, &b.CreateRefreshesRole, &b.ClosedRefusesDelete, &b.GonePrincipalRefusesDelete, &b.DepartedRefusesDelete,
			&b.DepartedFailsLate, &b.DepartureDropsAssignments, &b.DirectoryRateLimit, &b.NamesIgnoreCase, &b.StatusRetired, &b.StaleLookups,
		} {
			*habit = habits>>i&1 == 1
		}
		b.AccountConflicts, b.OrgRateLimit, b.TeardownNotFound = habits>>20&7 == 0, habits>>24&3 == 0, habits>>28&3 == 0
		b.AssignmentTime, b.ClosedFailureTime = time.Second, time.Second
		// Small pages multiply the calls, so they are rare.
		if habits>>32&3 != 0 {
			b.PageSize, b.ShortPages = 0, false
		}
		// What a full target or a lost write does to policies is for test/chaos.
		b.PolicyQuota, b.SetQuota, b.LostWrites, b.NotFoundFor = 0, 0, 0, 0
	}
	storm := &f.Storm
	storm.ClosedFailureTime = 8 * time.Second
	storm.AssignmentTime = chaos.Pick(d, time.Second, time.Second, 1500*time.Millisecond, 1500*time.Millisecond, 3*time.Second)
	if d.OneIn(25) {
		storm.AssignmentTime, storm.ClosedFailureTime = 25*time.Second, time.Minute
	}
	storm.AssignmentJitter, storm.StatusNotFoundFor = chaos.Sometimes(d, 5, 4*time.Second), chaos.Sometimes(d, 8, 3*time.Second)
	storm.FailedAssignments, storm.StuckAssignments = chaos.Sometimes(d, 6, 0.2, 0.6), chaos.Sometimes(d, 400, 0.2)
	return f
}

func (s *simulation) behave(b awssim.Behaviour) {
	s.behaviour.Store(&b)
	s.Cloud.SetBehaviour(func(now *awssim.Behaviour) { *now = b })
}

func (s *simulation) startFaults(d chaos.Dice) {
	s.Note("the faults start")
	s.behave(s.faults.Storm)
	s.storming.Store(true)
	if s.faults.BusySets {
		check(s.Cloud.SSO.Busy(chaos.Pick(d, "", s.sets[0]), time.Duration(2+d.IntN(20))*time.Second))
	}
}

func (s *simulation) stopFaults() {
	s.Note("the faults stop")
	s.storming.Store(false)
	s.behave(s.faults.Habits)
}

// longestStorm is for how long faults may hold up one event. Faults that never stop could use up
// any ServiceTimeout, so what the model demands is that the rest of a long one is enough.
const longestStorm = 5 * time.Minute

// relents reports whether an event has been held up for that long, and still has no answer.
func (s *simulation) relents() bool {
	return slices.ContainsFunc(s.Engine.Exchanges(), func(x *stacksim.Exchange) bool {
		age := time.Since(x.Sent)
		return age > longestStorm && age < events.ServiceTimeout(x) && len(x.Answers()) == 0
	})
}

// intercept decides each call's fate, and tells the model of those that reach AWS at once.
func (s *simulation) intercept(call awssim.Call) (fault awssim.Fault) {
	if s.storming.Load() && !s.relents() {
		fault = s.inject(call)
	}
	after := awssim.Fault{LoseReply: fault.LoseReply, KillAfter: fault.KillAfter, PauseAfter: fault.PauseAfter}
	if call.Function != "" && fault == after {
		s.model.Applies(call, *s.behaviour.Load())
	}
	return fault
}
