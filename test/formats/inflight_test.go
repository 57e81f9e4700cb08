package formats

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/store/table"
)

// recordings returns the files of a story, one for each format. With -record it first adds this build's.
func recordings(t *testing.T, name string, s story) []string {
	current := filepath.Join("testdata", fmt.Sprint("in-flight-", table.PolicyFormat), name)
	if found, _ := filepath.Glob(current + ".json*"); found == nil && *record && cmp.Or(s.lastFormat, table.PolicyFormat) >= table.PolicyFormat {
		must(t, os.MkdirAll(filepath.Dir(current), 0o755))
		synctest.Test(t, func(t *testing.T) {
			r := newRecorder(t)
			s.tell(r)
			r.save(current)
		})
	}
	files, _ := filepath.Glob(filepath.Join("testdata", "in-flight-*", name+".json*"))
	if files == nil {
		t.Fatalf("%s has no recording: run this test with -record", name)
	}
	return files
}

func TestWorkInFlightIsFinished(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(stories)) {
		for _, file := range recordings(t, name, stories[name]) {
			t.Run(strings.TrimPrefix(file, "testdata/"), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { stories[name].finish(t, file) })
			})
		}
	}
}

func (s story) finish(t *testing.T, file string) {
	r := newReplay(t, readRecording(t, file))
	r.running.Wait()
	r.rest()
	for _, stack := range r.Engine.Stacks() {
		if failed := strings.Contains(stack.Status, "ROLLBACK"); failed != slices.Contains(s.failing, stack.Name) || !strings.HasSuffix(stack.Status, "_COMPLETE") {
			t.Fatalf("%s is in %s:\n%s", stack.Name, stack.Status, stacksim.Result{Events: stack.Events})
		}
	}
	r.is("once the pending events are answered", s.finished)
	r.updateAndRollBack(r.Engine.Stacks())
	r.deleteAll()
	r.is("after the last Delete", s.end)
}

// Each of these is something that only format 1 has, and that its migration must read.
func TestFormat1IsRecordedWithEveryKindOfWork(t *testing.T) {
	files, _ := filepath.Glob("testdata/in-flight-1/*.json")
	var text strings.Builder
	for _, file := range files {
		fmt.Fprint(&text, readRecording(t, file).Items)
	}
	for _, mark := range []string{
		`"stage":"queued"`, `"stage":"applying"`, `"stage":"undoing"`, `"stage":"suspended"`, `"alone":true`, `"before":`, "req#", `"steps":`,
		`"attempts":`, `"amendment":`, `"going":`, `"yields":`, `"provisioning":`, `"owed":true`, `"remade":true`, `"original":`, `"removed":`, `"evict":`,
	} {
		if !strings.Contains(text.String(), mark) {
			t.Errorf("no recording holds %s", mark)
		}
	}
}

func (r *replay) rest() {
	ctx, cancel := context.WithTimeout(r.t.Context(), 3*time.Hour)
	defer cancel()
	must(r.t, r.Settle(ctx))
	time.Sleep(2 * time.Minute)
	if len(r.unsent) > 0 {
		r.t.Fatalf("no stack sent the recorded event %+v", r.unsent[0].Event)
	}
}

func (r *replay) state() state {
	now := state{}
	for _, p := range r.Cloud.IAM.Principals() {
		if len(p.Policies) > 0 || p.Boundary != "" {
			now[p.Name] = awssim.Grants{Policies: append([]string(nil), p.Policies...), Boundary: p.Boundary}
		}
	}
	if set, _ := r.Cloud.SSO.Get(set); len(set.Policies) > 0 {
		now[set.ARN] = set.Grants
	}
	return now
}

func (r *replay) is(when string, want state) {
	r.t.Helper()
	if got := r.state(); len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		r.t.Fatalf("%s the targets have\n%v, want\n%v", when, got, want)
	}
	if set, _ := r.Cloud.SSO.Get(set); !slices.Equal(set.Policies, set.Accounts[memberAccount].Policies) {
		r.t.Fatalf("%s the permission set has %v, and its account %v", when, set.Policies, set.Accounts[memberAccount].Policies)
	}
}

// do runs an operation, which must end in the status with no resource failing on the way.
func (r *replay) do(o operation, status string) stacksim.Result {
	r.t.Helper()
	result, err := o.run(r.World)
	must(r.t, err)
	if result.Status != status || strings.Contains(result.String(), "_FAILED") {
		r.t.Fatalf("want %s:\n%s", status, result)
	}
	return result
}

// updateAndRollBack has each stack repair its attachments, and then roll back an Update and a replacement.
// Nothing may be detached but what that replacement attached.
func (r *replay) updateAndRollBack(stacks []stacksim.Stack) {
	const passing = managed + "SecurityAudit"
	var watching atomic.Bool
	watching.Store(true)
	defer watching.Store(false)
	r.Cloud.Observe(func(change awssim.Change) {
		if watching.Load() && !change.Added && change.Policy != passing && strings.HasPrefix(change.Caller, world.Function) {
			r.t.Errorf("%s lost %s", change.Target, change.Policy)
		}
	})
	for _, stack := range stacks {
		live, exists := stack.Resources["Access"]
		if !exists {
			continue
		}
		declared := (&resource{live.Type, live.Properties}).with("Trigger", "2")
		if after := r.do(operation{Stack: stack.Name, Resource: declared}, "UPDATE_COMPLETE").After; after.Resources["Access"].PhysicalID != live.PhysicalID {
			r.t.Errorf("%s was replaced by an Update that changed only Trigger", stack.Name)
		}
		before := r.state()
		r.do(operation{Stack: stack.Name, Resource: declared.with("Trigger", "3"), RollsBack: true}, "UPDATE_ROLLBACK_COMPLETE")
		// A role with a quota of its own is full, and has no room for one policy more.
		if list, ok := live.Properties["PolicyArns"].([]any); ok && !slices.ContainsFunc(r.Principals, func(p awssim.Principal) bool { return p.Quota > 0 }) {
			more := declared.with("PolicyArns", append(slices.Clone(list), passing))
			r.do(operation{Stack: stack.Name, Resource: more, RollsBack: true}, "UPDATE_ROLLBACK_COMPLETE")
		}
		r.is("after the rollbacks of "+stack.Name, before)
	}
}

// deleteAll deletes the stacks one by one. Those that are left must have all that they declare.
func (r *replay) deleteAll() {
	for stacks := r.Engine.Stacks(); len(stacks) > 0; stacks = stacks[1:] {
		now := r.state()
		for _, stack := range stacks {
			properties := stack.Resources["Access"].Properties
			target := fmt.Sprint(cmp.Or[any](properties["RoleName"], properties["PermissionSetArn"], role))
			policies, _ := properties["PolicyArns"].([]any)
			for _, policy := range append(slices.Clone(policies), properties["PolicyArn"]) {
				if policy, ok := policy.(string); ok && !slices.Contains(now[target].Policies, policy) && now[target].Boundary != policy {
					r.t.Fatalf("%s declares %s, which %s lacks", stack.Name, policy, target)
				}
			}
		}
		r.do(operation{Stack: stacks[0].Name}, "DELETE_COMPLETE")
	}
	r.rest()
}
