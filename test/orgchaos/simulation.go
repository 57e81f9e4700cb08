// Package orgchaos runs rules of assignments on a simulated organisation, as package chaos runs
// policies: in virtual time, with the templates, the faults and all that people do drawn from one seed.
//
// A seed is one or two waves. In each, several stacks deploy at once while accounts move, passes run and
// people take access away. Then the faults stop, an operator brings stuck stacks to rest, one more pass
// runs, and package model checks the organisation. At the end every stack is deleted.
//
// The function's goroutines that wake at one instant have no fixed order, so a seed that has
// failed may need a few runs to fail again. TestSeeds prints the story of the run that did.
//
//	go test ./test/orgchaos -run TestSeeds -seeds=1000 -first=5000
//	go test ./test/orgchaos -run TestSeeds -seed=5042          # its story
//	go test ./test/orgchaos -run TestSeeds -seed=5042 -calls   # with every call and log line
package orgchaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/test/chaos"
	events "github.com/policylatch/policylatch/test/chaos/model"
	"github.com/policylatch/policylatch/test/orgchaos/model"
)

// The streams of a seed's dice. Each team has one of its own after these.
const (
	mainStream = 100 + iota
	faultStream
	peopleStream
	teamStream
)

// simulation is one world, followed by the model.
type simulation struct {
	*chaos.Rig
	model  *model.Model
	faults chaos.Faults
	// inject decides the fate of each call while storming is set.
	inject    func(awssim.Call) awssim.Fault
	storming  atomic.Bool
	behaviour atomic.Pointer[awssim.Behaviour]
	// sets are ARNs, and setNames their names.
	sets     []string
	setNames map[string]string
	// meanings maps the fingerprint of a resource's properties to its Declaration.
	meanings sync.Map
}

func allowListNames() []string { return slices.Sorted(maps.Keys(allowLists)) }

func newSimulation(options world.Options, mix chaos.Faults, allowList string, units []string) *simulation {
	s := &simulation{faults: mix, setNames: map[string]string{}}
	options.Queue, options.Cloud.Partition = mix.Queue, "aws"
	options.Stacks.OnAnswer = func(x *stacksim.Exchange, answer stacksim.Answer) { s.model.Heard(x, answer) }
	s.Rig = chaos.NewRig(options, map[string]string{
		"AllowedPolicies": "*", "AllowedBoundaries": "*", "AllowedTargets": "*", "AllowedAssignments": allowList, "SkipAccounts": strings.Join(closable, ","),
	}, mix, s.function)
	s.model = model.New(s.Cloud, s.Events, model.Settings{
		Meaning: s.meaning, Allowed: s.allowed(allowList), Skipped: closable, Storm: mix.Storm, Changed: s.lastEvent, Note: s.Note,
	})
	if mix.Storm.StuckAssignments > 0 {
		s.Events.ProvisioningsStick()
	}
	s.inject = s.Inject
	s.Cloud.Intercept(s.intercept)
	s.behave(mix.Habits)
	s.populate(units)
	return s
}

// function tells the model of each invocation, and of each pass that counts as good.
func (s *simulation) function(newHandler func(io.Writer) awssim.Handler, logs io.Writer) awssim.Handler {
	return awssim.HandlerFunc(func(ctx context.Context, payload []byte) ([]byte, error) {
		lambda, _ := lambdacontext.FromContext(ctx)
		s.model.Invoked(lambda.AwsRequestID, payload)
		return newHandler(watchedLog{logs, func(line []byte) {
			if bytes.Contains(line, []byte(`"ReconcileFailed":[0]`)) && ctx.Err() == nil {
				s.model.Passed(lambda.AwsRequestID)
			}
		}}).Invoke(ctx, payload)
	})
}

type watchedLog struct {
	io.Writer
	see func([]byte)
}

func (w watchedLog) Write(line []byte) (int, error) {
	w.see(line)
	return w.Writer.Write(line)
}

func (s *simulation) lastEvent(stackID string) time.Time {
	stack, _ := s.Engine.Stack(strings.Split(stackID, "/")[1])
	return stack.Events[len(stack.Events)-1].Time
}

// told is the reasons of the answers since the last rest, and what the log says that passes have left.
func (s *simulation) told() string {
	text := s.model.Told(s.Engine.Exchanges())
	for line := range strings.Lines(s.Logs()) {
		var entry struct{ Action, Principal, Account string }
		if strings.Contains(line, `"leave"`) && !strings.Contains(line, `"stack"`) && json.Unmarshal([]byte(line), &entry) == nil {
			text += entry.Principal + ":" + entry.Account + "\n"
		}
	}
	return text
}

// Run plays one seed. Call it inside a testing/synctest bubble.
func Run(seed uint64) chaos.Outcome {
	d := chaos.NewDice(seed, mainStream)
	used, mix := drawFeatures(d), drawFaults(seed)
	options := world.Options{Seed: seed, Timeout: chaos.Sometimes(d, 4, 30*time.Second), Stacks: stacksim.Config{
		StartSpread: chaos.Pick(d, 50*time.Millisecond, 500*time.Millisecond), CancelInFlight: d.OneIn(2),
		ReplacementRollback: chaos.Pick(d, stacksim.DeleteNewID, stacksim.UpdateNamingOldID, stacksim.UpdateNamingNewID),
		ReuseRequestIDs:     d.OneIn(2), TimeoutAtTopLevel: d.OneIn(2), RefuseReplacementWithoutRollback: d.OneIn(2), DeleteBeforeRetry: d.OneIn(2),
		RollbackMovesUpdateTime: d.OneIn(2), UpdateBackWithoutRollback: d.OneIn(4),
	}}
	if used.AutoRepair {
		// A pass looks twice, a minute apart, before it repairs.
		options.Timeout = 0
	}
	s := newSimulation(options, mix, used.AllowList, used.Units)
	s.Note("seed %d\n    function timeout: %s\n    CloudFormation: %+v \n    features: %+v \n    faults: %+v ", seed, options.Timeout, options.Stacks, used, mix)
	for n := range used.Accounts {
		s.place(accountID(1+n), chaos.Pick(d, append(used.Units, prod)...))
	}
	teams := make([]*team, chaos.Pick(d, 1, 1, 2, 2, 2, 3))
	for i := range teams {
		teams[i] = &team{simulation: s, stack: fmt.Sprint("stack", 1+i), author: author{features: used, sets: s.sets[:used.Sets], dice: chaos.NewDice(seed, teamStream+uint64(i))}}
	}
	people, waves := chaos.NewDice(seed, peopleStream), chaos.Pick(d, 1, 1, 2)
	if used.Remakes {
		waves = 2
	}
	for wave := 0; wave < waves && !s.Failed(); wave++ {
		s.between(people, used, wave == 0)
		s.wave(people, used, teams, func(t *team) { t.work(max(2, 5-waves-len(teams))) })
	}
	if !s.Failed() {
		s.between(people, used, false)
		s.wave(people, used, teams, (*team).delete)
	}
	return s.finish()
}

// finish closes the world.
func (s *simulation) finish() chaos.Outcome {
	outcome := s.Finish()
	// To the model of events every denial is needless, but this is how AWS refuses an account that has left. Ours has judged it.
	outcome.Violations = slices.DeleteFunc(outcome.Violations, func(v events.Violation) bool {
		return v.Rule == "needless failure" && strings.Contains(v.Detail, "the resource does not exist in this Region")
	})
	return outcome
}

// wave has all teams act at once under the faults, and then brings everything to rest.
func (s *simulation) wave(people chaos.Dice, used features, teams []*team, act func(*team)) {
	s.startFaults(people)
	var running sync.WaitGroup
	running.Go(func() { s.meddle(people, used) })
	for _, t := range teams {
		running.Go(func() { act(t) })
	}
	running.Wait()
	s.Settle()
	s.stopFaults()
	for _, t := range teams {
		if !s.Failed() {
			s.Unstick(t.stack)
			t.deleteOrphans()
		}
	}
	s.rest()
}

// rest deletes what CloudFormation abandoned, runs one pass, and has the model check the organisation.
func (s *simulation) rest() {
	if s.DeleteAbandoned(); s.Failed() {
		return
	}
	time.Sleep(chaos.QuietTime)
	began := time.Now()
	s.Note("the last pass begins")
	check(s.Reconcile())
	s.Settle()
	time.Sleep(chaos.QuietTime)
	s.Note("at rest")
	s.model.Rest(began, s.told)
}
