package formats

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

func TestAJammedItemRecoversAtItsNextEvent(t *testing.T) {
	jammed := recordings(t, "jammed", story{tell: crowd, lastFormat: 1})[0]
	for name, next := range map[string]func(r *replay, stuck []string){
		"a Delete": func(r *replay, _ []string) { r.do(operation{Stack: "team99"}, "DELETE_COMPLETE") },
		"all the stuck stacks at once": func(r *replay, stuck []string) {
			for _, stack := range stuck {
				r.running.Go(func() { r.tryAgain(stack) })
			}
			r.running.Wait()
		},
	} {
		if testing.Short() && name != "a Delete" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newReplay(t, readRecording(t, jammed))
				r.running.Wait()
				r.rest()
				full := r.state()
				if len(r.stuck()) < 40 || len(full[role].Policies) != 20 {
					t.Fatalf("the recording has %d stuck stacks and %d policies", len(r.stuck()), len(full[role].Policies))
				}
				next(r, r.stuck())
				for _, stack := range r.stuck() {
					r.tryAgain(stack)
				}
				r.is("once no stack is stuck", full)
				r.updateAndRollBack(r.Engine.Stacks()[:2])
				r.deleteAll()
				r.is("after the last Delete", nil)
			})
		})
	}
}

func (r *replay) stuck() (names []string) {
	for _, stack := range r.Engine.Stacks() {
		if strings.HasSuffix(stack.Status, "_FAILED") {
			names = append(names, stack.Name)
		}
	}
	return names
}

// tryAgain continues a stack's rollback or deletion.
func (r *replay) tryAgain(name string) {
	again := r.Engine.Rollback
	if stack, _ := r.Engine.Stack(name); stack.Status == "DELETE_FAILED" {
		again = r.Engine.Delete
	}
	if result, err := again(name, stacksim.Options{}); err != nil || !strings.HasSuffix(result.Status, "_COMPLETE") {
		r.t.Errorf("%s: %v\n%s", name, err, result)
	}
}
