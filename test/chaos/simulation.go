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
//	go test ./test/chaos -run TestSeeds -seed=5042          # its story
//	go test ./test/chaos -run TestSeeds -seed=5042 -calls   # with every call and log line
//	go test ./test/chaos -run TestSeeds -draws=all,-stale   # without a family of draws; see [Draw]
//	go test ./test/chaos -run TestSeeds -always=stale       # with a family in every seed
package chaos

import (
	"fmt"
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
	// Story returns the deploys, the stacks' events, the changes and the faults, in order.
	// Trace adds every call and log line.
	Story, Trace func() string
}

// simulation is one world, followed by the model.
type simulation struct {
	world   *world.World
	account *account
	model   *model.Model
	faults  faults
	drawn   drawn
	trace   trace
	// environment is the function's.
	environment map[string]string
	// meddling is what people do during each wave.
	meddling func()
	// meanings maps the fingerprint of a resource's properties to its Declaration.
	meanings sync.Map
	// namesakeInDoubt says that claims came within a minute of a principal being made anew. Every read
	// may have shown them the old one's id, and only the id tells a renamed principal from another.
	namesakeInDoubt bool
	// cleared holds the abandoned resources that the operator has dealt with.
	cleared map[string]bool

	deploys, rollbacks, injected atomic.Int64
}

func newSimulation(options world.Options) *simulation {
	s := &simulation{cleared: map[string]bool{}, environment: options.Environment}
	s.follow(&options)
	options.NewHandler = s.newHandler
	s.world = world.New(options)
	s.model = model.New(s.world.Cloud, s.meaning)
	s.world.Cloud.Observe(s.trace.change)
	s.account = newAccount(s.world.Cloud)
	return s
}

// follow has the model and the story follow the stacks of a world that is made with the options.
func (s *simulation) follow(options *world.Options) {
	options.Stacks.OnSend = func(x *stacksim.Exchange) { s.model.Sent(x, s.survivor(x)) }
	options.Stacks.OnAnswer = func(x *stacksim.Exchange, answer stacksim.Answer) {
		if answer.Status == "SUCCESS" && answer.Reason != "" {
			s.trace.note("answer %s: %s", x.LogicalID, answer.Reason)
		}
		s.model.Heard(x, answer)
	}
	options.Stacks.OnEvent = func(e stacksim.StackEvent) {
		if strings.HasSuffix(e.Status, "ROLLBACK_IN_PROGRESS") {
			s.rollbacks.Add(1)
		}
		if e.LogicalID != "Topic" {
			s.trace.note("stack  %s %s %s %s %s", e.StackName, e.LogicalID, e.Status, e.PhysicalID, e.Reason)
		}
		s.model.StackEvent(e)
	}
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
		Story:      func() string { return s.trace.merge(nil, "", violations) },
		Trace:      func() string { return s.trace.merge(calls, s.world.Logs(), violations) },
	}
}

func (s *simulation) failed() bool { return len(s.model.Violations()) > 0 }

// Run plays one seed, which may use the families in draws and does use those in always.
// Call it inside a testing/synctest bubble.
func Run(seed uint64, draws, always Draws) Outcome {
	d := newDice(seed, 0)
	mix, families := drawFaults(d), draws.forSeed(seed, always)
	mix.add(families)
	mix.SlowPolls = seed%16 != 0
	options := world.Options{
		Seed: seed, Queue: mix.Queue, Timeout: sometimes(d, 3, 30*time.Second),
		Cloud: awssim.Options{Partition: pick(d, "aws", "aws", "aws-cn", "aws-us-gov"), Behaviour: mix.Habits},
		Stacks: stacksim.Config{
			StartSpread: pick(d, 50*time.Millisecond, 500*time.Millisecond), CancelInFlight: d.oneIn(2),
			ReplacementRollback: pick(d, stacksim.DeleteNewID, stacksim.UpdateNamingOldID, stacksim.UpdateNamingNewID),
			ReuseRequestIDs:     d.oneIn(2), TimeoutAtTopLevel: d.oneIn(2),
			RefuseReplacementWithoutRollback: d.oneIn(2), DeleteBeforeRetry: d.oneIn(2),
		},
	}
	if d, ok := families[Habits]; ok {
		c := &options.Stacks
		c.TimeoutMovesAfterCreate, c.RollbackMovesUpdateTime, c.UpdateBackWithoutRollback, c.RoleDeleteDetachesAll = d.oneIn(3), d.oneIn(2), d.oneIn(4), d.oneIn(4)
	}
	s := newInstalled(options, families)
	s.faults, s.drawn = mix, families
	if families.has(StuckProvisionings) {
		s.model.ProvisioningsStick()
	}
	used := drawFeatures(d, s.account)
	stacks, waves := pick(d, 1, 1, 2, 2, 2, 2, 3), pick(d, 1, 1, 1, 2, 2, 2, 3)
	deploys := 4 - waves
	if d, ok := families[Crowds]; ok {
		used.Targets, stacks, waves, deploys = used.Targets[:1], 6+d.IntN(5), 1, 2
	} else if families.has(Remakes) || families.has(Retirements) {
		waves = max(waves, 2) // These come between waves, when there are claims.
	}
	s.meddling = func() { s.meddle(used) }
	s.trace.note("seed %d, with %s\n    function timeout: %s\n    CloudFormation: %s\n    features: %+v\n    faults: %+v",
		seed, families, options.Timeout, habits(options.Stacks), used, mix)

	teams := make([]*team, stacks)
	for i := range teams {
		teams[i] = &team{simulation: s, author: author{account: s.account, features: used, dice: newDice(seed, uint64(1+i)), stack: fmt.Sprint("stack", 1+i)}}
	}
	for wave := 0; wave < waves && !s.failed(); wave++ {
		s.changeByHand(d, used, teams)
		s.wave(d, teams, func(t *team) { t.work(deploys) })
		if d, ok := families[Renames]; ok && !s.failed() {
			used.Careless = !d.oneIn(3)
			s.rename(d, used, teams)
		}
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
	return fmt.Sprintf("CancelInFlight:%t ReplacementRollback:%d ReuseRequestIDs:%t RefuseReplacementWithoutRollback:%t DeleteBeforeRetry:%t "+
		"TimeoutAtTopLevel:%t TimeoutMovesAfterCreate:%t RollbackMovesUpdateTime:%t UpdateBackWithoutRollback:%t RoleDeleteDetachesAll:%t ",
		c.CancelInFlight, c.ReplacementRollback, c.ReuseRequestIDs, c.RefuseReplacementWithoutRollback, c.DeleteBeforeRetry,
		c.TimeoutAtTopLevel, c.TimeoutMovesAfterCreate, c.RollbackMovesUpdateTime, c.UpdateBackWithoutRollback, c.RoleDeleteDetachesAll)
}

// wave has all teams act at once under the faults, and then brings everything to rest.
func (s *simulation) wave(d dice, teams []*team, act func(*team)) {
	s.startFaults(d)
	var running sync.WaitGroup
	running.Go(s.meddling)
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
	s.tag(true)
	if s.drawn.has(Repairs) && !s.failed() {
		s.repair()
	}
	for _, t := range teams {
		if !s.failed() {
			s.unstick(t.stack)
		}
	}
	s.rest()
}
