package scenarios

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// cases are variants that a story tells apart by itself.
func cases(names ...string) (all variants) {
	for _, name := range names {
		all = append(all, variant{name, func(*setup) {}})
	}
	return all
}

// is reports whether this run is of the case with that name.
func (s *story) is(name string) bool {
	return slices.Contains(strings.Split(s.t.Name(), "/"), strings.ReplaceAll(name, " ", "_"))
}

func (s *story) tryDelete(stack string, options ...stacksim.Options) stacksim.Result {
	s.t.Helper()
	return s.attempt(func() (stacksim.Result, error) { return s.Engine.Delete(stack, append(options, stacksim.Options{})[0]) })
}

// deleteFails deletes a stack, which must fail for a reason that holds all the words.
func (s *story) deleteFails(stack string, words ...string) stacksim.Result {
	s.t.Helper()
	result := s.tryDelete(stack)
	s.says(result.Status, "DELETE_FAILED")
	s.says(result.Reason, words...)
	return result
}

// firstFailure fails the test unless the operation's first event was answered FAILED, with all the words.
func (s *story) firstFailure(result stacksim.Result, words ...string) {
	s.t.Helper()
	if answers := result.Exchanges[0].Answers(); len(answers) == 0 || answers[0].Status != "FAILED" {
		s.t.Errorf("want FAILED, got the answers %+v", answers)
	} else {
		s.says(answers[0].Reason, words...)
	}
}

// successReasons joins the reasons of an operation's SUCCESS answers.
func successReasons(result stacksim.Result) (reasons string) {
	for _, x := range result.Exchanges {
		if answers := x.Answers(); len(answers) > 0 && answers[0].Status == "SUCCESS" {
			reasons += answers[0].Reason + "\n"
		}
	}
	return reasons
}

// mentionsInHistory counts how often the table's history names a policy.
func (s *story) mentionsInHistory(policy string) (n int) {
	s.t.Helper()
	for _, item := range s.Cloud.DynamoDB.Items(world.Table) {
		text, err := json.Marshal(item)
		s.must(err)
		if strings.Contains(string(text), `"history#`) {
			n += strings.Count(strings.ToLower(string(text)), strings.ToLower(nameOf(policy)))
		}
	}
	return n
}

func (s *story) behaves(edit func(*awssim.Behaviour)) { s.Cloud.SetBehaviour(edit) }

func (s *story) provisionings() int {
	set, _ := s.Cloud.SSO.Get(s.target.name)
	return set.Provisionings
}

// accountHas fails the test unless the target's role in an account has just these policies.
func (s *story) accountHas(id string, policies ...string) {
	s.t.Helper()
	set, _ := s.Cloud.SSO.Get(s.target.name)
	if got, want := set.Accounts[id].Policies, slices.SortedFunc(slices.Values(policies), cmp.Compare); !slices.Equal(got, want) {
		s.t.Errorf("account %s has %v, want %v", id, got, want)
	}
}

// failsLate deploys a stack whose last resource fails after five minutes. meanwhile runs after four.
func (s *story) failsLate(stack string, template resources, meanwhile func()) (result stacksim.Result) {
	s.t.Helper()
	template["Slow"] = resource{Type: "AWS::SQS::Queue", Properties: properties{}}
	late := stacksim.Fault{LogicalID: "Slow", Action: stacksim.Create, Delay: 5 * time.Minute, Fail: "no queue"}
	s.together(
		func() { result = s.try(stack, template, stacksim.Options{Faults: []stacksim.Fault{late}}) },
		func() { time.Sleep(4 * time.Minute); meanwhile() },
	)
	return result
}
