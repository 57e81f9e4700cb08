package offline

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// simulation is one account in memory, with the function installed in it. Make it in virtual time.
type simulation struct {
	*world.World
	home   home
	serial bool
	// onEvent and onAnswer may be set before the first deploy. Calls may overlap.
	onEvent  func(stacksim.StackEvent)
	onAnswer func(*stacksim.Exchange, stacksim.Answer)
	// onResource, if set, sees a resource and the targets that it names before it is changed. It is called under the lock.
	onResource func(stacksim.Resource, []attach.Target)
	// everDeployed holds the name of each stack so far, and whether that name was made up.
	everDeployed map[string]bool
	// templates holds what each stack was last deployed from.
	templates map[string]*cfntemplate.Template

	// mu guards what follows, since resources change in parallel.
	mu      sync.Mutex
	install install
	// notes are what has been assumed since they were last taken, and blindSpots those
	// assumptions behind which a change of access could hide.
	notes, blindSpots []string
	// touched are the targets that have been named or changed since it was last cleared.
	touched map[string]attach.Target
	// setNames outlive the permission sets, whose ARNs are their keys.
	setNames map[string]string
	assumed  assumptions
}

func newSimulation(h home, provider install) *simulation {
	s := &simulation{
		home: h, everDeployed: map[string]bool{}, templates: map[string]*cfntemplate.Template{},
		touched: map[string]attach.Target{}, setNames: map[string]string{}, assumed: newAssumptions(),
		onEvent: func(stacksim.StackEvent) {}, onAnswer: func(*stacksim.Exchange, stacksim.Answer) {},
	}
	s.World = world.New(world.Options{
		Queue: true,
		Cloud: awssim.Options{Account: h.account, Partition: h.partition, Region: h.region, Behaviour: awssim.Behaviour{PolicyQuota: provider.quota}},
		Stacks: stacksim.Config{
			OnEvent: func(event stacksim.StackEvent) { s.onEvent(event) }, BeforeChange: s.assume,
			OnAnswer:      func(x *stacksim.Exchange, answer stacksim.Answer) { s.onAnswer(x, answer) },
			MissingExport: s.assumeExport, MissingParameter: s.assumeParameter, MissingValue: s.assumeValue,
		},
	})
	if h.instance != "" {
		s.Cloud.SSO.InstanceARN = "arn:" + h.partition + ":sso:::instance/" + h.instance
	}
	s.obey(provider)
	return s
}

// obey gives the function these limits from its next invocation on. It is called under the lock, or between deploys.
func (s *simulation) obey(provider install) {
	s.install = provider
	for name, value := range provider.variables() {
		s.Setenv(name, value)
	}
}

func (s *simulation) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// takeNotes returns the notes and the blind spots so far, sorted, and forgets them.
func (s *simulation) takeNotes() (notes, blindSpots []string) {
	s.locked(func() { notes, blindSpots, s.notes, s.blindSpots = s.notes, s.blindSpots, nil, nil })
	return sortedSet(notes), sortedSet(blindSpots)
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// deploy creates or updates a stack, and waits until the function is idle. An error means that it was refused.
func (s *simulation) deploy(next *stack, options stacksim.Options) (stacksim.Result, error) {
	name := next.nameIn(s.home)
	if old := s.templates[name]; old != nil {
		if err := checkTypes(old, next.Template); err != nil {
			return stacksim.Result{}, err
		}
	}
	if stack, _ := s.Engine.Stack(name); stack.Status == "ROLLBACK_COMPLETE" {
		_, _ = s.Delete(name) // As the deploy tools do. If it fails, so does the deploy.
	}
	s.expectToBeMade(next)
	s.locked(func() { s.everDeployed[name] = next.unnamed })
	result, err := s.Engine.Deploy(name, next.Template, next.Parameters, options)
	if result.OK() {
		s.templates[name] = next.Template
	}
	return result, cmp.Or(err, next.Template.OverBudget(), s.Settle(context.Background()))
}

func (s *simulation) remove(name string) (stacksim.Result, error) {
	delete(s.templates, name)
	result, err := s.Delete(name)
	return result, cmp.Or(err, s.Settle(context.Background()))
}

// failures are the resources that failed in an operation, each with its first reason.
// One that fails in cleanup leaves the stack's status good, and something behind.
func (s *simulation) failures(result stacksim.Result) (failed []finding) {
	for _, event := range result.Events {
		seen := slices.ContainsFunc(failed, func(f finding) bool { return f.Resource == event.LogicalID })
		if event.Reason != "" && event.Type != stackType && !seen {
			failed = append(failed, finding{Resource: event.LogicalID, Message: reason(event) + s.wayRound(event.Reason)})
		}
	}
	return failed
}

const stackType = "AWS::CloudFormation::Stack"

// refusedWithoutPath finds the principal in the function's refusal of a target whose ARN has no path.
var refusedWithoutPath = regexp.MustCompile(`:(role|user|group)/([^/]+)\) is not among the allowed targets`)

// wayRound adds the fix that a failure's own words lack, because they are AWS's or
// because the cause may be something that the simulation assumed.
func (s *simulation) wayRound(reason string) string {
	refused := refusedWithoutPath.FindStringSubmatch(reason)
	switch lower := strings.ToLower(reason); {
	case strings.Contains(lower, "modifying service token"):
		return " Give the resource a new logical id; docs/migrating.md shows how to keep its policies meanwhile."
	case strings.Contains(lower, "limitexceeded") && s.install.quota == 0:
		return fmt.Sprintf(" (The simulated quota is %d. If the account's is higher, give --policy-quota.)", defaultQuota)
	case refused != nil && s.assumed.targets[nameKey(attach.Kind(refused[1]), refused[2])]:
		return " If it has a path, write it as PATH/NAME."
	}
	return ""
}
