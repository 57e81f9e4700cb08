package chaos

import (
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// team owns one stack, and deploys whenever it likes.
type team struct {
	*simulation
	author
	// stable is what a rollback returns to, and tried the latest template deployed.
	stable, tried template
}

// work does up to the given number of operations on the stack, and at least one.
func (t *team) work(most int) {
	for range 1 + t.dice.IntN(most+1) {
		t.pause()
		if t.failed() {
			return
		}
		switch status := t.status(t.stack); {
		case status == "" || status == "DELETE_COMPLETE":
			t.try(t.first())
		case status == "ROLLBACK_COMPLETE" || status == "ROLLBACK_FAILED" || status == "DELETE_FAILED" || t.dice.oneIn(12):
			t.delete()
		case status == "UPDATE_ROLLBACK_FAILED" || strings.HasSuffix(status, "_FAILED") && t.dice.oneIn(3):
			must(t.world.Engine.Rollback(t.stack, stacksim.Options{}))
		case strings.HasSuffix(status, "_FAILED"):
			t.try(pick(t.dice, t.tried, t.edit(t.tried)))
		case t.Swaps && !t.dice.oneIn(3):
			t.try(t.swapAtQuota(t.stable))
		default:
			t.try(t.edit(t.stable))
		}
	}
}

// swapAtQuota changes one policy of a resource, and lowers the quota until its target is full.
func (t *team) swapAtQuota(next template) template {
	next.resources = sample(t.dice, len(next.resources), next.resources)
	i := slices.IndexFunc(next.resources, func(r resource) bool { return r.Purpose == model.Policies && len(r.Policies) > 0 })
	if i < 0 {
		return t.edit(next)
	}
	r := &next.resources[i]
	held := t.simulation.account.grants(r.Targets[0]).Policies
	for _, arn := range t.simulation.account.policies {
		if policy := policyFor(r.Targets[0], arn); !slices.Contains(held, policy) && !slices.Contains(r.Policies, policy) {
			r.Policies = append([]string{policy}, r.Policies[1:]...)
			break
		}
	}
	t.trace.note("the quota is now %d", len(held))
	t.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PolicyQuota, b.SetQuota = len(held), len(held) })
	return next
}

func (t *team) pause() {
	time.Sleep(1 + time.Duration(t.dice.Int64N(int64(pick(t.dice, 100*time.Millisecond, time.Second, 5*time.Second)))))
}

func (t *team) try(next template) {
	var options stacksim.Options
	fresh := t.status(t.stack) == "" || t.status(t.stack) == "DELETE_COMPLETE"
	options.Nested = fresh && t.dice.oneIn(6)
	options.DisableRollback = t.DisableRollback && t.dice.oneIn(2)
	options.OnFailureDelete = fresh && t.drawn.has(OnFailureDelete) && !options.DisableRollback
	switch mishap := t.dice.IntN(8); {
	case fresh && t.dice.oneIn(2):
	case mishap < 2:
		options.FailAtEnd = true
	case mishap == 2:
		options.Faults = []stacksim.Fault{{LogicalID: "Topic", Phase: stacksim.Forward, Delay: t.moment(), Fail: "another resource failed"}}
	case mishap < 5 && t.Cancels:
		options.CancelAfter = t.moment()
	}
	if t.tried = next; t.deploy(t.stack, next, options).OK() {
		t.stable = next
	}
}

// moment is a time within a deploy.
func (t *team) moment() time.Duration {
	return 1 + time.Duration(t.dice.Int64N(int64(pick(t.dice, 200*time.Millisecond, time.Second, 4*time.Second))))
}

func (t *team) delete() {
	if t.pause(); t.status(t.stack) != "" {
		must(t.world.Delete(t.stack))
	}
}

func (s *simulation) status(name string) string {
	stack, _ := s.world.Engine.Stack(name)
	return stack.Status
}

func (s *simulation) deploy(stack string, t template, options stacksim.Options) stacksim.Result {
	s.deploys.Add(1)
	s.trace.note("deploy %s %+v role=%q%s", stack, options, t.role, t)
	return must(s.world.Deploy(stack, s.render(t), nil, options))
}
