//go:build redesign

package formats

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/store/table"
)

func TestAJammedItemRecoversAtItsNextEvent(t *testing.T) {
	const jammed = "testdata/in-flight-1/jammed.json.gz"
	if _, err := os.Stat(jammed); err != nil && *record && table.Format == 1 {
		recordings(t, "jammed", crowd)
	}
	for name, next := range map[string]func(r *replay, stuck []string){
		"a Delete": func(r *replay, _ []string) { r.do(operation{Stack: "team99"}, "DELETE_COMPLETE") },
		"a Create": func(r *replay, _ []string) {
			r.do(operation{Stack: "newcomer", Resource: gets(role, r.Principals[0].Policies...)}, "CREATE_COMPLETE")
		},
		"all the rollbacks at once": func(r *replay, stuck []string) {
			for _, stack := range stuck {
				r.running.Go(func() { r.continueRollback(stack) })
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
					r.continueRollback(stack)
				}
				r.is("after the rollbacks", full)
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

func (r *replay) continueRollback(stack string) {
	if result, err := r.Engine.Rollback(stack, stacksim.Options{}); err != nil || result.Status != "UPDATE_ROLLBACK_COMPLETE" {
		r.t.Errorf("the rollback of %s: %v\n%s", stack, err, result)
	}
}
