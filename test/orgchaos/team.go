package orgchaos

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos"
)

// team owns one stack, and deploys whenever it likes.
type team struct {
	*simulation
	author
	stack string
	// stable is what a rollback returns to, and tried the latest template deployed.
	stable, tried template
	orphans       []stacksim.Resource
}

// work does up to the given number of operations on the stack, and at least one.
func (t *team) work(most int) {
	for range 1 + t.dice.IntN(most) {
		if time.Sleep(moment(t.dice)); t.Failed() {
			return
		}
		failed, status := strings.HasSuffix(t.Status(t.stack), "_FAILED"), t.Status(t.stack)
		switch {
		case t.absent():
			t.try(t.first())
		case strings.HasPrefix(status, "ROLLBACK_") || status == "DELETE_FAILED" || t.dice.OneIn(10):
			t.delete()
		case status == "UPDATE_ROLLBACK_FAILED" || failed && t.dice.OneIn(3):
			must(t.Engine.Rollback(t.stack, stacksim.Options{}))
		case failed:
			t.try(chaos.Pick(t.dice, t.tried, t.edit(t.tried)))
		default:
			t.try(t.edit(t.stable))
		}
	}
}

func (t *team) absent() bool {
	return t.Status(t.stack) == "" || t.Status(t.stack) == "DELETE_COMPLETE"
}

// moment is a time within a deploy.
func moment(d chaos.Dice) time.Duration {
	return 1 + time.Duration(d.Int64N(int64(chaos.Pick(d, 500*time.Millisecond, 4*time.Second, 10*time.Second))))
}

func (t *team) try(next template) {
	fresh := t.absent()
	options := stacksim.Options{Nested: fresh && t.dice.OneIn(8), DisableRollback: t.DisableRollback && t.dice.OneIn(2)}
	options.OnFailureDelete = fresh && !options.DisableRollback && t.dice.OneIn(4)
	switch mishap := t.dice.IntN(8); {
	case fresh && t.dice.OneIn(2):
	case mishap < 2:
		options.FailAtEnd = true
	case mishap == 2:
		options.Faults = []stacksim.Fault{{LogicalID: "Topic", Phase: stacksim.Forward, Delay: moment(t.dice), Fail: "another resource failed"}}
	case mishap < 5 && t.Cancels:
		options.CancelAfter = moment(t.dice)
	}
	if t.tried = next; t.deploy(t.stack, next, options).OK() {
		t.stable = next
	}
}

func (t *team) delete() {
	time.Sleep(moment(t.dice))
	switch status := t.Status(t.stack); {
	case t.Orphans && (status == "CREATE_COMPLETE" || status == "UPDATE_COMPLETE"):
		t.orphan()
	case !t.absent():
		must(t.Delete(t.stack))
	}
}

// orphan deletes the stack and retains its resources. It then gives a pass cause to grant for them.
func (t *team) orphan() {
	stack, _ := t.Engine.Stack(t.stack)
	must(t.Engine.Delete(t.stack, stacksim.Options{Skip: slices.Collect(maps.Keys(stack.Resources))}))
	t.model.Orphaned(stack.ID)
	for _, id := range slices.Sorted(maps.Keys(stack.Resources)) {
		if stack.Resources[id].Custom {
			t.orphans = append(t.orphans, stack.Resources[id])
		}
	}
	if t.reorganise(t.dice, t.features); t.HandRemovals {
		t.removeByHand(t.dice)
	}
	time.Sleep(moment(t.dice))
	check(t.Reconcile())
}

// deleteOrphans sends the Deletes that CloudFormation did not, once the faults have stopped.
func (t *team) deleteOrphans() {
	for _, r := range t.orphans {
		properties := maps.Clone(r.Properties)
		delete(properties, "ServiceTimeout")
		x := t.Engine.Prepare(stacksim.Event{
			RequestType: stacksim.Delete, StackID: r.StackID, LogicalID: r.LogicalID, PhysicalID: r.PhysicalID, ResourceType: r.Type, ResourceProperties: properties,
		})
		t.Note("the operator deletes %s %s", r.LogicalID, r.PhysicalID)
		t.Events.Sent(x, "")
		check(t.Engine.Deliver(x))
		t.Settle()
	}
	t.orphans = nil
}

func (s *simulation) deploy(stack string, t template, options stacksim.Options) stacksim.Result {
	text, story := s.render(t)
	s.Note("deploy %s %+v%s", stack, options, story)
	return s.Deploy(stack, text, options)
}
