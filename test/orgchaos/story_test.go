package orgchaos

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/test/chaos"
	"github.com/policylatch/policylatch/test/orgchaos/model"
)

const sre, devs, vendor = "group/sre", "group/devs", "group/vendor"

var one, two = accountID(1), accountID(2)

// tell plays a story in an organisation with account one in Prod and two in Dev, and has the model
// check it. In the end every stack is deleted, since what the table has got wrong shows only then.
func tell(t *testing.T, mix chaos.Faults, story func(*simulation)) (outcome chaos.Outcome) {
	synctest.Test(t, func(*testing.T) {
		for _, b := range []*awssim.Behaviour{&mix.Habits, &mix.Storm} {
			b.SSOConflicts, b.ClosedRefusesDelete, b.ClosedFailureTime = true, true, time.Second
			b.AssignmentTime, b.ProvisionTime = max(b.AssignmentTime, time.Second), time.Second
		}
		mix.SlowPolls = true
		s := newSimulation(world.Options{Seed: 1, Stacks: stacksim.Config{ReplacementRollback: stacksim.UpdateNamingNewID}}, mix, "*", []string{prod, dev})
		s.place(one, prod)
		s.place(two, dev)
		time.Sleep(chaos.QuietTime)
		story(s)
		s.stopFaults()
		for _, stack := range s.Engine.Stacks() {
			s.Unstick(stack.Name)
		}
		s.rest()
		for _, stack := range s.Engine.Stacks() {
			s.remove(stack.Name)
		}
		s.rest()
		outcome = s.finish()
	})
	return outcome
}

// passes is tell for a story that must break no rule.
func passes(t *testing.T, mix chaos.Faults, plot func(*simulation)) {
	t.Helper()
	if outcome := tell(t, mix, plot); len(outcome.Violations) > 0 {
		t.Errorf("%s\n%s", outcome.Violations[0], story(outcome))
	}
}

// rule gives the first set to the principals in a unit.
func (s *simulation) rule(unit string, principals ...string) resource {
	return resource{id: "Rule", byID: true, Declaration: model.Declaration{Targets: s.sets[:1], Items: principals, Units: []string{unit}}}
}

func exclusive(r resource) resource {
	r.Exclusive = true
	return r
}

func (s *simulation) expect(result stacksim.Result, status string) stacksim.Result {
	if result.Status != status {
		s.Events.Report("wrong status", "the stack is in %s, not %s", result.Status, status)
	}
	return result
}

func (s *simulation) create(stack string, resources ...resource) {
	s.expect(s.deploy(stack, resources, stacksim.Options{}), "CREATE_COMPLETE")
}

func (s *simulation) remove(stack string) stacksim.Result {
	return s.expect(must(s.Delete(stack)), "DELETE_COMPLETE")
}

func (s *simulation) assignByHand(principal, account string) {
	check(s.Cloud.SSO.AddAssignment(byHand, s.assignment(s.sets[0], principal, account)))
	time.Sleep(chaos.QuietTime)
}

func (s *simulation) close(account string) {
	check(s.Cloud.Org.Close(account))
	s.model.Placed(account)
}

func (s *simulation) pass() {
	check(s.Reconcile())
	s.Settle()
}

// has checks the first set's assignments, each as a principal and an account.
func (s *simulation) has(want ...[2]string) {
	got := s.Cloud.SSO.Assignments()
	if len(got) != len(want) || slices.ContainsFunc(want, func(w [2]string) bool { return !slices.Contains(got, s.assignment(s.sets[0], w[0], w[1])) }) {
		s.Events.Report("wrong end state", "the assignments are %v, not %v", got, want)
	}
}
