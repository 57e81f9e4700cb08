package chaos

import (
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// This file is what test/orgchaos shares with this simulation: the dice, the faults, the story and the operator.

// Dice is one stream of random choices.
type Dice = dice

// NewDice returns a seed's stream of that number.
func NewDice(seed, stream uint64) Dice { return newDice(seed, stream) }

// OneIn is true once in n times.
func (d dice) OneIn(n int) bool { return d.oneIn(n) }

// Pick returns one of the items.
func Pick[T any](d Dice, items ...T) T { return pick(d, items...) }

// Sample returns up to n of the items, in a random order.
func Sample[T any](d Dice, n int, items []T) []T { return sample(d, n, items) }

// Sometimes returns one of the values once in n times, and otherwise the zero value.
func Sometimes[T any](d Dice, n int, values ...T) T { return sometimes(d, n, values...) }

// Faults is a seed's mix.
type Faults = faults

// DrawFaults draws a seed's mix, with those families that only switch something on in AWS.
func DrawFaults(seed uint64) Faults {
	mix := drawFaults(newDice(seed, 0))
	mix.add(Draws{Stale, Throttling, Queue, Habits}.forSeed(seed, nil))
	mix.Neighbours, mix.ClosedAccount = 0, false
	return mix
}

// Rig is a world with nothing in its account, whose events are followed.
type Rig struct {
	*world.World
	// Events follows the claims, checks the answers, and gathers all violations.
	Events *model.Model
	s      *simulation
}

// NewRig makes the world. The provider is installed from template.yaml with the parameters, and its
// role is enforced. The options' OnAnswer is called after Events has heard. wrap is put around the function.
func NewRig(options world.Options, parameters map[string]string, mix Faults, wrap func(func(io.Writer) awssim.Handler, io.Writer) awssim.Handler) *Rig {
	s, heard := &simulation{cleared: map[string]bool{}, faults: mix}, options.Stacks.OnAnswer
	policy := installFromTemplate(&options, parameters)
	s.follow(&options)
	follow := options.Stacks.OnAnswer
	options.Stacks.OnAnswer = func(x *stacksim.Exchange, answer stacksim.Answer) { follow(x, answer); heard(x, answer) }
	options.NewHandler = func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
		return wrap(func(logs io.Writer) awssim.Handler { return s.newHandler(config, getenv, logs) }, logs)
	}
	s.world = world.New(options)
	s.model = model.ForEvents(s.world.Cloud)
	s.world.Cloud.Observe(s.trace.change)
	check(s.world.Cloud.Enforce(policy))
	return &Rig{World: s.world, Events: s.model, s: s}
}

// Note adds a line to the story.
func (r *Rig) Note(format string, args ...any) { r.s.trace.note(format, args...) }

// Inject decides the fate of a call by the rig's mix.
func (r *Rig) Inject(call awssim.Call) awssim.Fault { return r.s.inject(call) }

// Deploy deploys a template that CloudFormation will not refuse.
func (r *Rig) Deploy(stack, template string, options stacksim.Options) stacksim.Result {
	r.s.deploys.Add(1)
	return must(r.World.Deploy(stack, template, nil, options))
}

// Status is the stack's, or "" if there has been none of that name.
func (r *Rig) Status(stack string) string { return r.s.status(stack) }

// Failed reports whether a rule has been broken.
func (r *Rig) Failed() bool { return r.s.failed() }

// Settle waits until Lambda has nothing left to do, and no call can still land.
func (r *Rig) Settle() { r.s.settle() }

// Unstick brings a stack to a stable state.
func (r *Rig) Unstick(stack string) { r.s.unstick(stack) }

// DeleteAbandoned repeats each Delete that CloudFormation never heard succeed.
func (r *Rig) DeleteAbandoned() { r.s.deleteAbandoned() }

// Finish checks the answers and closes the world.
func (r *Rig) Finish() Outcome { return r.s.finish() }

// QuietTime keeps a change out of reach of stale reads.
const QuietTime time.Duration = quietTime
