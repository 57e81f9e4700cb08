// Package chaos runs the whole system on a simulated account, in virtual time,
// with everything drawn from one seed: the features in use, the stacks' templates
// and edits, CloudFormation's habits, and the mix of faults.
//
// A seed is a few waves. In each, the faults start and several stacks deploy at
// once; then the faults stop, an operator brings stuck stacks to rest, and package
// model checks the account. People change attachments between waves, a minute
// away from the function's own changes. At the end every stack is deleted.
//
//	go test ./test/chaos -run TestSeeds -seeds=1000 -first=5000
//	go test ./test/chaos -run TestSeeds -seed=5042
package chaos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// Totals counts what seeds did.
type Totals struct{ Seeds, Deploys, Rollbacks, Events, Calls, Faults int }

// Add adds another count to t.
func (t *Totals) Add(other Totals) {
	t.Seeds += other.Seeds
	t.Deploys += other.Deploys
	t.Rollbacks += other.Rollbacks
	t.Events += other.Events
	t.Calls += other.Calls
	t.Faults += other.Faults
}

func (t Totals) String() string {
	return fmt.Sprintf("%d seeds, %d deploys, %d rollbacks, %d events, %d AWS calls, %d injected faults",
		t.Seeds, t.Deploys, t.Rollbacks, t.Events, t.Calls, t.Faults)
}

// Outcome is the result of one seed.
type Outcome struct {
	Totals
	Violations []model.Violation
	// Trace returns all that happened, in order.
	Trace func() string
}

// simulation is one world, followed by the model.
type simulation struct {
	world   *world.World
	account *account
	model   *model.Model
	faults  faults
	trace   trace
	// meanings maps the fingerprint of a resource's properties to its Declaration.
	meanings sync.Map
	// cleared holds the abandoned resources that the operator has dealt with.
	cleared map[string]bool

	deploys, rollbacks, injected atomic.Int64
}

func newSimulation(options world.Options) *simulation {
	s := &simulation{cleared: map[string]bool{}}
	options.Stacks.OnSend = func(x *stacksim.Exchange) { s.model.Sent(x, s.survivor(x)) }
	options.Stacks.OnAnswer = func(x *stacksim.Exchange, answer stacksim.Answer) { s.model.Heard(x, answer) }
	options.Stacks.OnEvent = func(e stacksim.StackEvent) {
		if strings.HasSuffix(e.Status, "ROLLBACK_IN_PROGRESS") {
			s.rollbacks.Add(1)
		}
		s.trace.note("stack  %s %s %s %s %s", e.StackName, e.LogicalID, e.Status, e.PhysicalID, e.Reason)
		s.model.StackEvent(e)
	}
	s.world = world.New(options)
	s.model = model.New(s.world.Cloud, s.meaning)
	s.world.Cloud.Observe(s.trace.change)
	s.account = newAccount(s.world.Cloud)
	return s
}

// survivor is the physical id that the stack keeps under the event's logical id.
func (s *simulation) survivor(x *stacksim.Exchange) string {
	if stack, _ := s.world.Engine.Stack(strings.Split(x.StackID, "/")[1]); stack.ID == x.StackID {
		return stack.Resources[x.LogicalID].PhysicalID
	}
	return ""
}

// finish checks the answers and closes the world.
func (s *simulation) finish() Outcome {
	exchanges := s.world.Engine.Exchanges()
	if !s.failed() {
		for _, x := range exchanges {
			s.model.CheckAnswers(x, s.faults.answersWithin())
		}
	}
	s.world.Close()
	calls, violations := s.world.Cloud.Calls(), s.model.Violations()
	return Outcome{
		Totals:     Totals{1, int(s.deploys.Load()), int(s.rollbacks.Load()), len(exchanges), len(calls), int(s.injected.Load())},
		Violations: violations,
		Trace:      func() string { return s.trace.merge(calls, s.world.Logs(), violations) },
	}
}

func (s *simulation) failed() bool { return len(s.model.Violations()) > 0 }

// Run plays one seed. Call it inside a testing/synctest bubble.
func Run(seed uint64) Outcome {
	d := newDice(seed, 0)
	mix := drawFaults(d)
	options := world.Options{
		Seed: seed, Timeout: sometimes(d, 3, 30*time.Second),
		Cloud: awssim.Options{Partition: pick(d, "aws", "aws", "aws-cn", "aws-us-gov"), Behaviour: mix.Habits},
		Stacks: stacksim.Config{
			StartSpread: pick(d, 50*time.Millisecond, 500*time.Millisecond), CancelInFlight: d.oneIn(2),
			ReplacementRollback: pick(d, stacksim.DeleteNewID, stacksim.UpdateNamingOldID, stacksim.UpdateNamingNewID),
			ReuseRequestIDs:     d.oneIn(2), TimeoutAtTopLevel: d.oneIn(2),
			RefuseReplacementWithoutRollback: d.oneIn(2), DeleteBeforeRetry: d.oneIn(2),
		},
	}
	s := newSimulation(options)
	s.faults = mix
	used := drawFeatures(d, s.account)
	s.trace.note("seed %d\n    function timeout: %s\n    CloudFormation: %s\n    features: %+v\n    faults: %+v",
		seed, options.Timeout, habits(options.Stacks), used, mix)

	teams := make([]*team, pick(d, 1, 1, 2, 2, 2, 2, 3))
	for i := range teams {
		teams[i] = &team{simulation: s, author: author{account: s.account, features: used, dice: newDice(seed, uint64(1+i)), stack: fmt.Sprint("stack", 1+i)}}
	}
	for wave, waves := 0, pick(d, 1, 1, 1, 2, 2, 2, 3); wave < waves && !s.failed(); wave++ {
		s.changeByHand(d, used, teams)
		s.wave(d, teams, func(t *team) { t.work(4 - waves) })
	}
	if !s.failed() {
		s.wave(d, teams, (*team).delete)
		for _, t := range teams {
			s.deleteForGood(t.stack)
		}
		s.rest()
	}
	return s.finish()
}

func habits(c stacksim.Config) string {
	return fmt.Sprintf("CancelInFlight:%t ReplacementRollback:%d ReuseRequestIDs:%t RefuseReplacementWithoutRollback:%t DeleteBeforeRetry:%t",
		c.CancelInFlight, c.ReplacementRollback, c.ReuseRequestIDs, c.RefuseReplacementWithoutRollback, c.DeleteBeforeRetry)
}

// wave has all teams act at once under the faults, and then brings everything to rest.
func (s *simulation) wave(d dice, teams []*team, act func(*team)) {
	s.startFaults(d)
	var running sync.WaitGroup
	for _, t := range teams {
		running.Go(func() { act(t) })
	}
	if earlier := s.world.Engine.Exchanges(); s.faults.Replays && len(earlier) > 0 {
		for range 3 {
			time.Sleep(time.Duration(d.Int64N(int64(3 * time.Second))))
			x := pick(d, earlier...)
			// Its response URL is good for two hours.
			if time.Since(x.Sent) < time.Hour {
				s.trace.note("fault  the %s of %s from %s comes again", x.RequestType, x.LogicalID, clock(x.Sent))
				s.injected.Add(1)
				check(x.Redeliver())
			}
		}
	}
	running.Wait()
	s.settle()
	s.stopFaults()
	for _, t := range teams {
		if !s.failed() {
			s.unstick(t.stack)
		}
	}
	s.rest()
}

// changeByHand changes attachments and boundaries, a minute after the function did and a minute before it may again.
func (s *simulation) changeByHand(d dice, used features, teams []*team) {
	time.Sleep(time.Minute + time.Second)
	defer time.Sleep(time.Minute + time.Second)
	if !used.HandChanges {
		return
	}
	targets := slices.Clone(used.Targets)
	if used.Principals && used.Exclusive {
		targets = append(targets, pick(d, s.account.principals...))
	}
	for _, t := range teams {
		if stack, _ := s.world.Engine.Stack(t.stack); stack.Resources["Role"].PhysicalID != "" {
			targets = append(targets, model.Target{Kind: awssim.Role, Name: stack.Resources["Role"].PhysicalID})
		}
	}
	for range 1 + d.IntN(3) {
		target := pick(d, targets...)
		policy := policyFor(target, pick(d, used.Policies...))
		if used.Boundaries && target.Kind != awssim.Group && slices.Contains(used.Targets, target) && !s.model.Bounded(target) && d.oneIn(2) {
			s.account.setBoundary(target, pick(d, policy, policy, ""))
		} else {
			s.account.toggle(target, policy)
		}
	}
	s.provisionByHand()
}
