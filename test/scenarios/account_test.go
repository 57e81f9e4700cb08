package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

const (
	account = "123456789012"
	// byHand is the caller of changes that no stack makes.
	byHand = "a person"
)

// members are the accounts that every permission set from create is assigned in.
var members = []string{"111111111111", "222222222222"}

// create makes a target by hand.
func (s *story) create(kind awssim.Kind, name string) target {
	s.t.Helper()
	if kind != awssim.PermissionSetKind {
		_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: kind, Name: name})
		s.must(err)
		return target{kind, name}
	}
	arn, err := s.Cloud.SSO.CreatePermissionSet(name)
	s.must(err)
	for _, member := range members {
		s.must(s.Cloud.SSO.Assign(arn, member))
	}
	return target{kind, arn}
}

// remove deletes a target by hand, with all that it has.
func (s *story) remove(t target) {
	s.t.Helper()
	s.detachByHand(t, s.attached(t)...)
	if !t.isSet() {
		s.must(s.Cloud.IAM.Delete(byHand, t.kind, t.name))
		return
	}
	set, _ := s.Cloud.SSO.Get(t.name)
	for member := range set.Accounts {
		s.must(s.Cloud.SSO.Unassign(t.name, member))
	}
	s.must(s.Cloud.SSO.DeletePermissionSet(byHand, t.name))
}

// policy makes a customer managed policy, given as "/path/Name", and returns its ARN.
func (s *story) policy(pathAndName string) string {
	s.t.Helper()
	cut := strings.LastIndex(pathAndName, "/") + 1
	policy, err := s.Cloud.IAM.CreatePolicy(awssim.Policy{Path: pathAndName[:cut], Name: pathAndName[cut:]})
	s.must(err)
	return policy.ARN
}

// inMembers says which customer managed policies, as "/path/Name", the member accounts have.
func (s *story) inMembers(references ...string) {
	for _, member := range members {
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: member, Policies: references})
	}
}

// awsPolicies returns n AWS managed policies that have no constant here.
func (s *story) awsPolicies(n int) (arns []string) {
	for _, p := range s.Cloud.IAM.Policies() {
		if strings.Contains(p.ARN, ":aws:policy/") && !p.Unattachable && !strings.Contains(p.Name, "Quarantine") && !slices.Contains([]string{sns, sqs, s3, ec2, kinesis, admin}, p.ARN) {
			arns = append(arns, p.ARN)
		}
	}
	return arns[:n:n]
}

// attachByHand attaches policies, and provisions them if the target is a permission set.
func (s *story) attachByHand(t target, policies ...string) {
	s.t.Helper()
	s.editByHand(t, policies, s.Cloud.IAM.Attach, s.Cloud.SSO.Attach)
}

func (s *story) detachByHand(t target, policies ...string) {
	s.t.Helper()
	s.editByHand(t, policies, s.Cloud.IAM.Detach, s.Cloud.SSO.Detach)
}

func (s *story) editByHand(t target, policies []string,
	iam func(string, awssim.Kind, string, string) error, sso func(string, string, string) error,
) {
	s.t.Helper()
	for _, policy := range policies {
		if t.isSet() {
			s.must(sso(byHand, t.name, policy))
		} else {
			s.must(iam(byHand, t.kind, t.name, policy))
		}
	}
	if t.isSet() {
		s.must(s.Cloud.SSO.Provision(t.name))
	}
	behaviour := s.setup.Cloud.Behaviour
	time.Sleep(behaviour.StaleFor + cmp.Or(behaviour.ProvisionTime, 2*time.Second) + behaviour.ProvisionJitter)
}

// state is what a target truly has, and whether it exists.
func (s *story) state(t target) (awssim.Grants, bool) {
	if t.isSet() {
		set, ok := s.Cloud.SSO.Get(t.name)
		return set.Grants, ok
	}
	p, ok := s.Cloud.IAM.Get(t.kind, t.name)
	return awssim.Grants{Policies: p.Policies, Boundary: p.Boundary}, ok
}

func (s *story) attached(t target) []string {
	grants, _ := s.state(t)
	return grants.Policies
}

// has fails the test unless the target has just these policies.
func (s *story) has(t target, policies ...string) {
	s.t.Helper()
	if got, want := s.attached(t), slices.Sorted(slices.Values(policies)); !slices.Equal(got, want) {
		s.t.Errorf("%s %s has %v, want %v", t.kind, t.name, got, want)
	}
}

// changes lists what the function changes while do runs, as "+Name" and "-Name".
func (s *story) changes(do func()) (list []string) {
	s.mu.Lock()
	from := len(s.history.ours)
	s.mu.Unlock()
	do()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, change := range s.history.ours[from:] {
		list = append(list, map[bool]string{true: "+", false: "-"}[change.Added]+nameOf(change.Policy))
	}
	return list
}

// changesAre fails the test unless the function makes just these changes, in this order, while do runs.
func (s *story) changesAre(want []string, do func()) {
	s.t.Helper()
	if got := s.changes(do); !slices.Equal(got, want) {
		s.t.Errorf("the function's changes were %v, want %v", got, want)
	}
}

func (s *story) changesNothing(do func()) {
	s.t.Helper()
	s.changesAre(nil, do)
}

func added(policy string) string   { return "+" + nameOf(policy) }
func removed(policy string) string { return "-" + nameOf(policy) }
func nameOf(arn string) string     { return arn[strings.LastIndex(arn, "/")+1:] }

// says fails the test unless the text holds all the words.
func (s *story) says(text string, words ...string) {
	s.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.t.Errorf("want %q in: %s", word, text)
		}
	}
}

// answeredWithin fails the test if any event of the operation waited longer.
func (s *story) answeredWithin(limit time.Duration, result stacksim.Result) {
	s.t.Helper()
	for _, x := range result.Exchanges {
		if answers := x.Answers(); len(answers) == 0 {
			s.t.Errorf("%s has no answer", title(x))
		} else if took := answers[0].Time.Sub(x.Sent); took > limit {
			s.t.Errorf("%s was answered after %s, want %s at most", title(x), took, limit)
		}
	}
}

func title(x *stacksim.Exchange) string {
	return fmt.Sprintf("the %s of %s", x.RequestType, x.LogicalID)
}

// metric adds up the logged values of a metric.
func (s *story) metric(name string) (sum int) {
	for line := range strings.Lines(s.Logs()) {
		var fields map[string]json.RawMessage
		var values []int
		if strings.Contains(line, `"_aws"`) && json.Unmarshal([]byte(line), &fields) == nil && json.Unmarshal(fields[name], &values) == nil {
			for _, value := range values {
				sum += value
			}
		}
	}
	return sum
}

// intercept decides what becomes of each of the function's calls; nil ends that.
func (s *story) intercept(hook func(awssim.Call) awssim.Fault) {
	s.excused.abandonedLease = true
	s.Cloud.Intercept(hook)
}

// strike applies a fault to the first calls that match, and counts those struck.
func (s *story) strike(times int32, matches func(awssim.Call) bool, fault awssim.Fault) *atomic.Int32 {
	var seen, struck atomic.Int32
	s.intercept(func(call awssim.Call) awssim.Fault {
		if !matches(call) || seen.Add(1) > times {
			return awssim.Fault{}
		}
		struck.Add(1)
		return fault
	})
	s.t.Cleanup(func() {
		if struck.Load() == 0 && !s.t.Failed() {
			s.t.Errorf("the fault %+v never struck", fault)
		}
	})
	return &struck
}

// always is more times than any story makes a call.
const always = 1 << 30

// calls matches the calls whose service, or operation, begins with the text.
func calls(prefix string) func(awssim.Call) bool {
	return func(call awssim.Call) bool {
		return call.Service == prefix || strings.HasPrefix(call.Operation, prefix)
	}
}
