package stacksim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

var errCancelled = errors.New("the deploy was cancelled")

// operation is one deploy, rollback or delete of a stack.
type operation struct {
	*Engine
	stack   *stack
	options Options
	number  int
	// phase changes only between walks.
	phase Phase
	// The rest is guarded by the engine's lock.
	result   Result
	struck   map[int]int    // by index of the fault
	requests map[string]int // by request key
}

// draw returns bytes that depend on the seed, this point of the operation and the labels, and on nothing else.
func (o *operation) draw(labels ...string) digest {
	return o.Engine.draw(append(labels, o.stack.id, strconv.Itoa(o.number), string(o.phase))...)
}

func (o *operation) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

// pause differs from stack to stack, so that no two act at the same instant.
func (o *operation) pause() {
	time.Sleep(o.config.PhaseGap + o.draw("pause").below(o.config.StartSpread))
}

func (o *operation) record(r Resource, status, reason string) {
	event := StackEvent{time.Now(), o.stack.name, r.LogicalID, r.Type, r.PhysicalID, status, reason}
	o.locked(func() {
		o.stack.events = append(o.stack.events, event)
		o.result.Events = append(o.result.Events, event)
		if o.result.Reason == "" && reason != "" && (strings.HasSuffix(status, "_FAILED") || r.Type == stackType) {
			o.result.Reason = reason
		}
		o.publish(o.stack, r, event)
	})
	if o.config.OnEvent != nil {
		o.config.OnEvent(event)
	}
}

// note is called under the engine's lock.
func (o *operation) note(format string, args ...any) {
	o.result.Notes = append(o.result.Notes, fmt.Sprintf(format, args...))
}

func (o *operation) setStatus(status string, cause error) { o.setStatuses(status, status, cause) }

func (o *operation) setStatuses(status, rootStatus string, cause error) {
	o.locked(func() {
		o.stack.status, o.stack.rootStatus, o.stack.reason = status, rootStatus, o.statusReason(status, cause)
		if status == "DELETE_IN_PROGRESS" || status == "ROLLBACK_IN_PROGRESS" {
			o.stack.deleted = time.Now()
		}
	})
	reason := ""
	if cause != nil {
		reason = cause.Error()
	}
	o.record(Resource{LogicalID: o.stack.name, Type: stackType, PhysicalID: o.stack.id}, status, reason)
}

func (o *operation) deploy(d *definition) {
	s, verb := o.stack, "UPDATE"
	if s.stable == nil && len(s.attempts) == 0 { // A failed creation is tried again by an update.
		verb = "CREATE"
	}
	o.pause()
	o.locked(func() {
		if s.status == "" {
			s.created = time.Now()
		} else {
			s.updated = time.Now()
		}
		s.disableRollback = o.options.DisableRollback
		s.attempts = append([]*definition{d}, s.attempts...)
	})
	o.setStatus(verb+"_IN_PROGRESS", nil)
	err := o.forward(d)
	switch {
	case err == nil:
		if verb == "UPDATE" {
			o.setStatus("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", nil)
			outgoing := s.definitions()
			_ = o.sweep(Cleanup, append(slices.Clone(outgoing[1:]), d), d) // Cleanup cannot fail a stack.
		}
		o.settle(d)
		o.setStatus(verb+"_COMPLETE", nil)
	case o.options.DisableRollback:
		if o.config.UpdateBackWithoutRollback {
			o.updateFailedBack()
		}
		o.setStatus(verb+"_FAILED", err)
	default:
		o.rollBack(err)
	}
}

func (o *operation) forward(d *definition) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	if o.options.CancelAfter > 0 {
		defer time.AfterFunc(o.options.CancelAfter, func() { cancel(errCancelled) }).Stop()
	}
	go func() {
		select {
		case <-o.options.Cancel:
			cancel(errCancelled)
		case <-ctx.Done():
		}
	}()
	policy := startNoMore
	if o.options.DisableRollback {
		policy = carryOn
	} else if o.config.CancelInFlight {
		policy = cancelOthers
	}
	o.phase = Forward
	if err := d.graph.walk(ctx, policy, func(ctx context.Context, id string) error { return o.advance(ctx, d, id) }); err != nil {
		return err
	}
	if o.options.FailAtEnd {
		return errors.New("another resource failed")
	}
	return o.setOutputs(d)
}

func (o *operation) setOutputs(d *definition) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	list, err := o.evaluator(o.stack, d).Outputs()
	if err != nil {
		return err
	}
	outputs, exports := map[string]string{}, map[string]string{}
	for _, output := range list {
		outputs[output.Name] = fmt.Sprint(output.Value)
		if o.config.MissingValue != nil && !cfntemplate.Known(output.Value) {
			continue // It is not exported, so that an import of it gets a stand-in too.
		}
		if output.Export != "" {
			exports[output.Export] = outputs[output.Name]
		}
	}
	if err := o.checkExports(o.stack, exports); err != nil {
		return err
	}
	o.stack.outputs, o.stack.exports = outputs, exports
	return nil
}

// settle makes the present state the one that later rollbacks return to.
func (o *operation) settle(d *definition) {
	o.locked(func() {
		o.stack.stable, o.stack.stableResources, o.stack.attempts = d, maps.Clone(o.stack.resources), nil
	})
}

func (o *operation) rollBack(cause error) {
	s := o.stack
	if o.config.RollbackMovesUpdateTime {
		o.locked(func() { s.updated = time.Now() })
	}
	if s.stable == nil {
		o.rollBackCreate(cause)
		return
	}
	o.setStatus("UPDATE_ROLLBACK_IN_PROGRESS", cause)
	o.phase = Rollback
	o.pause()
	if err := s.stable.graph.walk(context.Background(), carryOn, o.revert); err != nil {
		o.setStatus("UPDATE_ROLLBACK_FAILED", err)
		return
	}
	o.setStatus("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", nil)
	_ = o.sweep(RollbackCleanup, s.definitions(), s.stable) // Cleanup cannot fail a stack.
	o.settle(s.stable)
	o.setStatus("UPDATE_ROLLBACK_COMPLETE", nil)
}

// updateFailedBack undoes only the custom resources whose Update failed. The stack's status does not tell of it.
func (o *operation) updateFailedBack() {
	o.phase = Rollback
	o.pause()
	failed := graph{}
	o.locked(func() {
		for id, r := range o.stack.resources {
			if r.Custom && r.attempted != nil {
				failed[id] = nil
			}
		}
	})
	// The stack fails whatever comes of these.
	_ = failed.walk(context.Background(), carryOn, func(ctx context.Context, id string) error {
		o.stagger(ctx, id)
		now, _ := o.current(id)
		want := now
		want.attempted = nil
		return o.update(ctx, now, want)
	})
}

func (o *operation) rollBackCreate(cause error) {
	root := "ROLLBACK"
	if o.options.OnFailureDelete {
		root = "DELETE"
	}
	own := root
	o.locked(func() { o.result.undone = true })
	if o.stack.rootID != "" && o.options.FailAtEnd {
		own = "DELETE" // The nested stack had succeeded, so its root simply deletes it.
		o.setStatuses("CREATE_COMPLETE", "CREATE_IN_PROGRESS", nil)
	}
	o.setStatuses(own+"_IN_PROGRESS", root+"_IN_PROGRESS", cause)
	if err := o.sweep(RollbackCleanup, o.stack.definitions(), nil); err != nil {
		o.setStatuses(own+"_FAILED", root+"_FAILED", err)
		return
	}
	o.locked(func() { o.stack.attempts = nil })
	o.setStatuses(own+"_COMPLETE", root+"_COMPLETE", nil)
}

func (o *operation) tearDown() {
	o.pause()
	o.setStatus("DELETE_IN_PROGRESS", nil)
	if err := o.sweep(Teardown, o.stack.definitions(), nil); err != nil {
		o.setStatus("DELETE_FAILED", err)
		return
	}
	o.locked(func() { o.stack.stable, o.stack.attempts, o.stack.outputs, o.stack.exports = nil, nil, nil, nil })
	o.setStatus("DELETE_COMPLETE", nil)
}
