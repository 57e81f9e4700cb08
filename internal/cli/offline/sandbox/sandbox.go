// Package sandbox deploys stacks through the real function on a simulated account,
// and makes up whatever the templates refer to but do not create.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// Account is one account in memory, with the function installed in it. Make it in virtual time.
type Account struct {
	*world.World
	Env    offline.Environment
	Serial bool
	// OnEvent and onAnswer may be set before the first deploy. Calls may overlap.
	OnEvent  func(stacksim.StackEvent)
	OnAnswer func(*stacksim.Exchange, stacksim.Answer)
	// onResource, if set, sees a resource and the targets that it names before it is changed. It is called under the lock.
	OnResource func(stacksim.Resource, []attach.Target)
	// SetsHaveAccounts assigns each assumed permission set in someAccount.
	SetsHaveAccounts bool
	// EverDeployed holds the name of each stack so far, and whether that name was made up.
	EverDeployed map[string]bool
	// templates holds what each stack was last deployed from.
	templates map[string]*cfntemplate.Template

	// mu guards what follows, since resources change in parallel.
	mu      sync.Mutex
	Install offline.Install
	// notes are since they were last taken.
	notes Notes
	// Touched are the targets that have been named or changed since it was last cleared.
	Touched map[string]attach.Target
	// SetNames outlive the permission sets, whose ARNs are their keys.
	SetNames map[string]string
	assumed  assumptions
}

// New makes an empty account whose function obeys the given limits.
func New(h offline.Environment, provider offline.Install) *Account {
	s := &Account{
		Env: h, EverDeployed: map[string]bool{}, templates: map[string]*cfntemplate.Template{},
		Touched: map[string]attach.Target{}, SetNames: map[string]string{}, assumed: newAssumptions(),
		OnEvent: func(stacksim.StackEvent) {}, OnAnswer: func(*stacksim.Exchange, stacksim.Answer) {},
	}
	s.World = world.New(world.Options{
		Queue: true,
		Cloud: awssim.Options{
			Account: h.Account, Partition: h.Partition, Region: h.Region,
			Behaviour: awssim.Behaviour{PolicyQuota: provider.Quota, ManagementAccount: managementAccount(provider.Org)},
		},
		Stacks: stacksim.Config{
			OnEvent: func(event stacksim.StackEvent) { s.OnEvent(event) }, BeforeChange: s.assume,
			OnAnswer:      func(x *stacksim.Exchange, answer stacksim.Answer) { s.OnAnswer(x, answer) },
			MissingExport: s.assumeExport, MissingParameter: s.assumeParameter, MissingValue: s.assumeValue,
		},
	})
	if h.Instance != "" {
		s.Cloud.SSO.InstanceARN = "arn:" + h.Partition + ":sso:::instance/" + h.Instance
	}
	s.Obey(provider)
	return s
}

// Obey gives the function these limits from its next invocation on. It is called under the lock, or between deploys.
func (s *Account) Obey(provider offline.Install) {
	s.Install = provider
	for name, value := range provider.Variables() {
		s.Setenv(name, value)
	}
}

// Locked runs a function under the lock.
func (s *Account) Locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Notes say what a simulation has assumed.
type Notes struct {
	// Assumed has a sentence for each assumption.
	Assumed []string
	// Guesses name the values that got stand-ins, and BlindSpots what else could hide a change of access.
	Guesses, BlindSpots []string
}

// TakeNotes returns the notes so far, and forgets them.
func (s *Account) TakeNotes() (notes Notes) {
	s.Locked(func() { notes, s.notes = s.notes, Notes{} })
	return notes
}

// Deploy creates or updates a stack, and waits until the function is idle. An error means that it was refused.
func (s *Account) Deploy(next *offline.Stack, options stacksim.Options) (stacksim.Result, error) {
	name := next.NameIn(s.Env)
	if old := s.templates[name]; old != nil {
		if err := checkTypes(old, next.Template); err != nil {
			return stacksim.Result{}, err
		}
	}
	if stack, _ := s.Engine.Stack(name); stack.Status == "ROLLBACK_COMPLETE" {
		_, _ = s.Delete(name) // As the deploy tools do. If it fails, so does the deploy.
	}
	s.ExpectToBeMade(next)
	s.Locked(func() { s.EverDeployed[name] = next.Unnamed })
	result, err := s.Engine.Deploy(name, next.Template, next.Parameters, options)
	if result.OK() {
		s.templates[name] = next.Template
	}
	return result, cmp.Or(err, next.Template.OverBudget(), s.Settle(context.Background()))
}

// Remove deletes a stack, and waits until the function is idle.
func (s *Account) Remove(name string) (stacksim.Result, error) {
	delete(s.templates, name)
	result, err := s.Delete(name)
	return result, cmp.Or(err, s.Settle(context.Background()))
}

// Failures are the resources that failed in an operation, each with its first reason.
// One that fails in cleanup leaves the stack's status good, and something behind.
func (s *Account) Failures(result stacksim.Result) (failed []inspect.Finding) {
	for _, event := range result.Events {
		seen := slices.ContainsFunc(failed, func(f inspect.Finding) bool { return f.Resource == event.LogicalID })
		if event.Reason != "" && event.Type != native.Stack && !seen {
			failed = append(failed, inspect.Finding{Resource: event.LogicalID, Message: ReasonOf(event) + s.wayRound(event.Reason)})
		}
	}
	return failed
}

// refusedWithoutPath finds the principal in the function's refusal of a target whose ARN has no path.
var refusedWithoutPath = regexp.MustCompile(`:(role|user|group)/([^/]+)\) is not among the allowed targets`)

// wayRound adds the fix that a failure's own words lack, because they are AWS's or
// because the cause may be something that the simulation assumed.
func (s *Account) wayRound(reason string) string {
	refused := refusedWithoutPath.FindStringSubmatch(reason)
	switch lower := strings.ToLower(reason); {
	case strings.Contains(lower, "modifying service token"):
		return " Give the resource a new logical id; docs/migrating.md shows how to keep its policies meanwhile."
	case strings.Contains(lower, "the assignment of") && strings.Contains(lower, "already exists"):
		return ". Keep its logical id and its stack, or move it as docs/migrating.md shows."
	case strings.Contains(lower, "limitexceeded") && s.Install.Quota == 0:
		return fmt.Sprintf(" (The simulated quota is %d. If the account's is higher, give --policy-quota.)", offline.DefaultQuota)
	case refused != nil && s.assumed.targets[offline.NameKey(attach.Kind(refused[1]), refused[2])]:
		return " If it has a path, write it as PATH/NAME."
	}
	return ""
}

// ReasonOf is a stack event's reason, without CloudFormation's preamble.
func ReasonOf(event stacksim.StackEvent) string {
	return strings.Replace(event.Reason, "the custom resource answered FAILED: ", "", 1)
}

// Lock takes the lock, and returns the function that gives it back.
func (s *Account) Lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}
