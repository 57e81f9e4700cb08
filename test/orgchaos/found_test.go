package orgchaos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos"
	events "github.com/policylatch/policylatch/test/chaos/model"
	"github.com/policylatch/policylatch/test/orgchaos/model"
)

// These are faults that the function had, in the engine. Those of the planner are in its own tests.

// once has the first call that matches meet the fate that strike gives.
func (s *simulation) once(match func(awssim.Call) bool, strike func() awssim.Fault) {
	var struck atomic.Bool
	s.inject = func(call awssim.Call) awssim.Fault {
		if match(call) && !struck.Swap(true) {
			return strike()
		}
		return awssim.Fault{}
	}
	s.storming.Store(true)
}

func is(operation string) func(awssim.Call) bool {
	return func(call awssim.Call) bool { return call.Operation == operation }
}

func TestFailDoesNotRefuseWhatAnotherRuleMakesDuringItsSurvey(t *testing.T) {
	passes(t, chaos.Faults{}, func(s *simulation) {
		var other sync.WaitGroup
		s.once(is("ListAccountsForProvisionedPermissionSet"), func() awssim.Fault {
			other.Go(func() { s.create("other", s.rule(prod, sre)) })
			return awssim.Fault{PauseBefore: 8 * time.Second}
		})
		strict := s.rule(prod, sre)
		strict.IfAlreadyAttached = "Fail"
		s.create("main", strict)
		other.Wait()
	})
}

func TestARollbackIsNotHeldUpByADeletedGroup(t *testing.T) {
	passes(t, chaos.Faults{}, func(s *simulation) {
		s.create("main", s.rule(prod, sre))
		s.model.Deleted(s.idOf(sre))
		check(s.Cloud.Directory.Delete(s.idOf(sre)))
		s.place(two, prod)
		time.Sleep(chaos.QuietTime)
		result := s.expect(s.deploy("main", template{s.rule(prod, devs)}, stacksim.Options{FailAtEnd: true}), "UPDATE_ROLLBACK_COMPLETE")
		if reason := result.Exchanges[1].Answers()[0].Reason; !strings.Contains(reason, "group/sre:"+two+" (the group no longer exists)") {
			t.Errorf("the rollback said %q", reason)
		}
	})
}

func TestAFailureStandsThoughItsTurnCanStoreNothing(t *testing.T) {
	passes(t, chaos.Faults{Storm: awssim.Behaviour{FailedAssignments: 1}}, func(s *simulation) {
		s.Cloud.SSO.FailAssignments(one, awssim.InternalFailure)
		s.once(func(call awssim.Call) bool { return strings.Contains(call.Resource, "history#") }, func() awssim.Fault {
			s.Cloud.SSO.FailAssignments(one, "")
			return awssim.Fault{PauseAfter: time.Minute}
		})
		s.expect(s.deploy("main", template{s.rule(prod, sre)}, stacksim.Options{}), "ROLLBACK_COMPLETE")
	})
}

func TestAPassTakesBackAnAmendmentThatItsEventCouldNot(t *testing.T) {
	passes(t, chaos.Faults{}, func(s *simulation) {
		s.create("main", s.rule(prod, sre))
		amended := s.rule(prod, sre)
		amended.Trigger, amended.timeout = 1, 10
		// The table takes no more of this event's rules once it has begun.
		var begun atomic.Bool
		s.inject = func(call awssim.Call) awssim.Fault {
			begun.CompareAndSwap(false, call.Operation == "CreateAccountAssignment")
			return awssim.Fault{Hang: begun.Load() && (call.Service == "sso" || strings.Contains(call.Resource, "assignments#"))}
		}
		s.storming.Store(true)
		s.expect(s.deploy("main", template{amended}, stacksim.Options{DisableRollback: true}), "UPDATE_FAILED")
		s.Settle()
		s.stopFaults()
		s.place(one, dev)
		time.Sleep(time.Hour)
		s.pass()
		s.pass()
		s.has()
	})
}

func TestAnOvertakenPassLeavesTheRoleAlone(t *testing.T) {
	passes(t, chaos.Faults{}, func(s *simulation) {
		s.create("main", s.rule(prod, sre), resource{id: "Other", Declaration: s.rule(dev, devs).Declaration})
		s.place(one, dev)
		time.Sleep(chaos.QuietTime)
		// The first pass is held up before it grants. The second begins to grant, and dies.
		var paused, killed atomic.Bool
		s.inject = func(call awssim.Call) awssim.Fault {
			if call.Operation == "DescribeStacks" && !paused.Swap(true) {
				check(s.Reconcile())
				return awssim.Fault{PauseAfter: 25 * time.Second}
			}
			return awssim.Fault{KillBefore: call.Operation == "CreateAccountAssignment" && !killed.Swap(true)}
		}
		s.storming.Store(true)
		role := s.Cloud.SSO.Role(s.sets[0], one)
		if s.pass(); !killed.Load() || s.Cloud.SSO.Role(s.sets[0], one) != role {
			t.Errorf("a pass was killed: %t; the role %s is now %q", killed.Load(), role, s.Cloud.SSO.Role(s.sets[0], one))
		}
	})
}

func TestAPolicyWaitsForATryThatGotNoAnswer(t *testing.T) {
	passes(t, chaos.Faults{}, func(s *simulation) {
		// The first try is slow, and AWS takes the second beside it.
		slow := s.faults.Habits
		slow.SSOConflicts, slow.AssignmentTime = false, 40*time.Second
		s.behave(slow)
		s.once(is("CreateAccountAssignment"), func() awssim.Fault {
			time.AfterFunc(time.Millisecond, func() { slow.AssignmentTime = time.Second; s.behave(slow) })
			return awssim.Fault{LoseReply: true}
		})
		s.create("main", s.rule(prod, sre))
		s.create("policy", resource{id: "Policy", Declaration: model.Declaration{Kind: model.Policy, Targets: s.sets[:1], Items: []string{policyP}}})
	})
}

func TestADepartedAccountDoesNotHoldUpADelete(t *testing.T) {
	refusing := awssim.Behaviour{DepartedRefusesDelete: true}
	passes(t, chaos.Faults{Habits: refusing, Storm: refusing}, func(s *simulation) {
		hurried := s.rule(prod, sre, devs, vendor)
		hurried.timeout = 10
		s.create("main", hurried)
		check(s.Cloud.Org.Remove(one))
		s.model.Placed(one)
		s.remove("main")
	})
}

func TestAPassRepairsNothingOnceADeployHasSwitchedThatOff(t *testing.T) {
	passes(t, chaos.Faults{}, func(s *simulation) {
		watched := s.rule(prod, sre)
		watched.AutoRepair = true
		s.create("main", watched)
		time.Sleep(2 * time.Minute)
		var deploy sync.WaitGroup
		s.once(is("ListAccountAssignments"), func() awssim.Fault {
			deploy.Go(func() {
				s.deploy("main", template{s.rule(prod, sre)}, stacksim.Options{})
				check(s.Cloud.SSO.RemoveAssignment(byHand, s.assignment(s.sets[0], sre, one)))
			})
			return awssim.Fault{PauseBefore: 10 * time.Second}
		})
		s.pass()
		deploy.Wait()
		s.has()
	})
}

func TestADeliveryWithAnOlderTreeDoesNotUndoAnother(t *testing.T) {
	passes(t, chaos.Faults{}, func(s *simulation) {
		var other sync.WaitGroup
		var paused, killed atomic.Bool
		s.inject = func(call awssim.Call) awssim.Fault {
			// The first delivery is frozen with its tree. A second acts on a newer one, and dies before it ends.
			if call.Operation == "DescribeAccountAssignmentCreationStatus" && !paused.Swap(true) {
				other.Go(func() {
					s.place(one, dev)
					s.place(two, prod)
					s.create("reader", resource{id: "Rule", Declaration: model.Declaration{Targets: s.sets[1:], Items: []string{devs}, Units: []string{dev}}})
					check(s.Engine.Exchanges()[0].Redeliver())
				})
				return awssim.Fault{PauseAfter: time.Minute}
			}
			return awssim.Fault{KillBefore: call.Operation == "DescribeAccountAssignmentDeletionStatus" && !killed.Swap(true)}
		}
		s.storming.Store(true)
		s.create("main", s.rule(prod, sre))
		other.Wait()
		if got := s.Cloud.SSO.Assignments(s.sets[0]); !killed.Load() || len(got) != 1 || got[0].Account != two {
			s.Events.Report("wrong end state", "a delivery was killed: %t; the assignments are %v", killed.Load(), got)
		}
	})
}

// Work that is slow enough gives up the set's lock while AWS goes on with it.
func TestSlowWorkExcludesTheOtherKind(t *testing.T) {
	passes(t, chaos.Faults{Queue: true}, func(s *simulation) {
		s.assignByHand(vendor, one)
		slow := s.faults.Habits
		slow.AssignmentTime, slow.ProvisionTime = 45*time.Second, 45*time.Second
		s.behave(slow)
		policy := func(arn string) resource {
			return resource{id: "Policy", Declaration: model.Declaration{Kind: model.Policy, Targets: s.sets[:1], Items: []string{arn}}}
		}
		for i, pair := range [][2]resource{{policy(policyP), s.rule(prod, sre)}, {s.rule(prod, devs), policy(policyQ)}} {
			var first sync.WaitGroup
			first.Go(func() { s.create(fmt.Sprint("first", i), pair[0]) })
			time.Sleep(15 * time.Second)
			s.create(fmt.Sprint("second", i), pair[1])
			first.Wait()
		}
	})
}

// Accounts move, and operations fail or are slow, while a rule takes many turns in many invocations.
func TestARuleThatTakesManyTurnsMissesNoAccount(t *testing.T) {
	storm := awssim.Behaviour{AssignmentTime: 15 * time.Second, AssignmentJitter: 10 * time.Second}
	passes(t, chaos.Faults{Queue: true, Storm: storm}, func(s *simulation) {
		for n := 3; n <= 9; n++ {
			s.place(accountID(n), []string{prod, dev}[n%2])
		}
		time.Sleep(chaos.QuietTime)
		s.behave(s.faults.Storm)
		var other sync.WaitGroup
		other.Go(func() {
			time.Sleep(15 * time.Second)
			s.place(two, prod)
			s.place(one, dev)
			// Its reading of the organisation takes the place of the first rule's.
			s.create("other", s.rule(dev, vendor))
		})
		s.create("main", s.rule(prod, sre, devs))
		other.Wait()
		s.remove("main")
	})
}

// impostor changes the organisation as if it were an invocation of the function.
func (s *simulation) impostor(payload string) string {
	s.model.Invoked("impostor", []byte(payload))
	return "policylatch/impostor#1"
}

// Each of these stories breaks one rule, and most lie just outside an excuse.
func TestTheModelExcusesNoMoreThanItSays(t *testing.T) {
	const event, pass = `{}`, `{"policylatch": "reconcile"}`
	add := func(s *simulation, as, principal, account string) {
		check(s.Cloud.SSO.AddAssignment(s.impostor(as), s.assignment(s.sets[0], principal, account)))
	}
	take := func(s *simulation, as, principal, account string) {
		check(s.Cloud.SSO.RemoveAssignment(s.impostor(as), s.assignment(s.sets[0], principal, account)))
	}
	for rule, story := range map[string]func(*simulation){
		"dropped":               func(s *simulation) { s.create("main", s.rule(prod, sre)); take(s, event, sre, one) },
		"undeclared grant":      func(s *simulation) { s.create("main", s.rule(prod, sre)); add(s, event, sre, two) },
		"foreign grant removed": func(s *simulation) { s.assignByHand(sre, one); take(s, event, sre, one) },
		"undeclared grant by a pass": func(s *simulation) {
			s.create("main", s.rule(prod, sre))
			s.rest()
			check(s.Cloud.SSO.RemoveAssignment(byHand, s.assignment(s.sets[0], sre, one)))
			add(s, pass, sre, one)
		},
		"not put back": func(s *simulation) {
			s.assignByHand(vendor, one)
			s.deploy("main", template{exclusive(s.rule(prod, sre))}, stacksim.Options{FailAtEnd: true})
			take(s, event, vendor, one)
		},
		"leaked": func(s *simulation) {
			s.create("main", s.rule(prod, sre))
			s.inject = func(call awssim.Call) awssim.Fault {
				return awssim.Fault{Code: map[bool]string{true: "ResourceNotFoundException"}[call.Operation == "DeleteAccountAssignment"]}
			}
			s.storming.Store(true)
			s.remove("main")
		},
		"role leaked": func(s *simulation) { check(s.Cloud.SSO.Assign(s.sets[0], one)) },
	} {
		found := tell(t, chaos.Faults{}, story).Violations
		if !slices.ContainsFunc(found, func(v events.Violation) bool { return v.Rule == rule }) {
			t.Errorf("want the rule %q broken, got %v", rule, found)
		}
	}
}
