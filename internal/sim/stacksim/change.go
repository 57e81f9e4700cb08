package stacksim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// desired evaluates a resource of a definition against the stack as it is now.
func (o *operation) desired(d *definition, id string) (Resource, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	source, evaluator := d.template.Resource(id), o.evaluator(o.stack, d)
	properties, err := evaluator.Properties(source)
	deletion, deletionErr := evaluator.Value(source.Node.Get("DeletionPolicy"))
	replace, replaceErr := evaluator.Value(source.Node.Get("UpdateReplacePolicy"))
	r := Resource{
		StackName: o.stack.name, StackID: o.stack.id, LogicalID: id, Type: source.Type, Properties: properties,
		deletionPolicy: text(deletion), replacePolicy: text(replace),
	}
	if r.nestedIn = source.NestedIn(); r.nestedIn != "" {
		r.StackID = o.nestedStack(o.stack, r.nestedIn).ID
	}
	r.Custom = source.IsCustom()
	if token := text(properties["ServiceToken"]); strings.HasPrefix(token, "arn:") {
		r.token = token
	}
	if token := properties["ServiceToken"]; r.Custom && token != nil && o.config.Route != nil {
		function := o.config.Route(r.Type, fmt.Sprint(token))
		if r.Custom = function != ""; r.Custom {
			properties["ServiceToken"] = function
		}
	}
	r.PassedOver = !r.Custom && natives[r.Type] == nil
	if r.PassedOver {
		o.note("%s (%s) is passed over: it is not simulated", id, r.Type)
		err = nil // It may use attributes that were only made up.
	} else if o.config.MissingValue != nil {
		for name, value := range properties {
			properties[name] = spellOut(value, func(expression string) string { return o.config.MissingValue(id, name, expression) })
		}
	} else if !cfntemplate.Known(properties) {
		o.note("%s has a property whose value only AWS knows", id)
	}
	spellOut(properties, func(expression string) string { return expression })
	return r, cmp.Or(err, deletionErr, replaceErr)
}

func text(value any) string {
	s, _ := value.(string)
	return s
}

func (o *operation) current(id string) (r Resource, exists bool) {
	o.locked(func() { r, exists = o.stack.resources[id] })
	return r, exists
}

func (o *operation) store(r Resource) { o.locked(func() { o.stack.resources[r.LogicalID] = r }) }

func (o *operation) discard(r Resource) {
	o.locked(func() { o.stack.garbage = append(o.stack.garbage, r) })
}

// report stores a resource with a new status and records the event.
func (o *operation) report(r Resource, status string, cause error) error {
	return o.reportAttempt(r, r, status, cause)
}

// reportAttempt is report for an event that carries the properties being tried, which r does not have yet.
func (o *operation) reportAttempt(r, tried Resource, status string, cause error) error {
	r.Status = status
	o.store(r)
	r.Properties = tried.Properties
	if cause == nil {
		o.record(r, status, "")
		return nil
	}
	o.record(r, status, cause.Error())
	return fmt.Errorf("%s: %w", r.LogicalID, cause)
}

// stagger keeps parallel resources from starting at the same instant.
func (o *operation) stagger(ctx context.Context, id string) bool {
	return sleep(ctx, 1+o.draw("start", id).below(o.config.StartSpread))
}

// advance brings one resource to what the new definition says.
func (o *operation) advance(ctx context.Context, d *definition, id string) error {
	if !o.stagger(ctx, id) {
		return errCancelled
	}
	want, err := o.desired(d, id)
	old, exists := o.current(id)
	switch {
	case err != nil:
		status := "CREATE_FAILED"
		if exists {
			status = "UPDATE_FAILED"
		}
		o.record(want, status, err.Error())
		return err
	case !exists:
		return o.create(ctx, want)
	case !old.uncreated:
		return o.update(ctx, old, want)
	case !o.config.DeleteBeforeRetry:
		o.discard(old)
	default:
		if err := o.remove(ctx, old); err != nil {
			return err
		}
		o.pause()
	}
	return o.create(ctx, want)
}

func (o *operation) create(ctx context.Context, r Resource) error {
	r.uncreated = true
	_ = o.report(r, "CREATE_IN_PROGRESS", nil)
	made, err := o.perform(ctx, Create, Resource{}, r)
	if err != nil {
		return o.report(made, "CREATE_FAILED", err)
	}
	made.uncreated = false
	return o.report(made, "CREATE_COMPLETE", nil)
}

func (o *operation) update(ctx context.Context, old, want Resource) error {
	if o.options.RevertDrift && o.phase == Forward {
		if err := o.revertDrift(old); err != nil {
			return o.report(old, "UPDATE_FAILED", err)
		}
	}
	if old.attempted == nil && !tokenChanged(old, want) && reflect.DeepEqual(old.Properties, want.Properties) {
		old.deletionPolicy, old.replacePolicy = want.deletionPolicy, want.replacePolicy
		o.store(old)
		return nil
	}
	want.PhysicalID, want.Attributes = old.PhysicalID, old.Attributes
	_ = o.reportAttempt(old, want, "UPDATE_IN_PROGRESS", nil)
	from := old
	if o.phase == Rollback && old.attempted != nil {
		from.Properties = old.attempted
	}
	made, err := o.perform(ctx, Update, from, want)
	replaced := made.PhysicalID != old.PhysicalID
	if err == nil && replaced && o.phase == Forward && o.options.DisableRollback && o.config.RefuseReplacementWithoutRollback {
		err = errNoReplacement
	}
	if err != nil {
		if replaced {
			made.deletionPolicy = ""
			o.discard(made)
		}
		old.attempted = want.Properties
		if o.phase == Rollback {
			old.attempted = from.Properties // The next try must undo the same change.
		}
		return o.reportAttempt(old, want, "UPDATE_FAILED", err)
	}
	if replaced {
		old.deletionPolicy = want.replacePolicy
		if o.phase == Rollback {
			old.deletionPolicy = ""
		}
		o.discard(old)
	}
	return o.report(made, "UPDATE_COMPLETE", nil)
}

var errNoReplacement = errors.New("replacement type updates are not supported on a stack with rollback disabled")

// revert brings one resource back to the stable definition.
func (o *operation) revert(ctx context.Context, id string) error {
	o.stagger(ctx, id)
	stable := o.stack.stableResources[id]
	now, _ := o.current(id)
	if slices.Contains(o.options.Skip, id) {
		now.attempted = nil
		now.Properties = stable.Properties
		return o.report(now, "UPDATE_COMPLETE", nil)
	}
	want, err := o.desired(o.stack.stable, id)
	if err != nil {
		return o.report(now, "UPDATE_FAILED", err)
	}
	if now.PhysicalID == stable.PhysicalID || now.Custom && o.config.ReplacementRollback == UpdateNamingNewID {
		return o.update(ctx, now, want)
	}
	now.deletionPolicy = ""
	o.discard(now)
	if now.Custom && o.config.ReplacementRollback == UpdateNamingOldID {
		stable.attempted = now.Properties
	} else {
		_ = o.report(stable, "UPDATE_COMPLETE", nil)
	}
	return o.update(ctx, stable, want)
}

// perform does one action and returns the resource as it then is. Its physical
// id stays empty after a failed Create that left nothing to delete.
func (o *operation) perform(ctx context.Context, action Action, old, r Resource) (Resource, error) {
	if action != Delete && o.config.BeforeChange != nil {
		o.config.BeforeChange(r)
	}
	if err := o.strike(ctx, action, r.LogicalID); err != nil {
		return r, err
	}
	if r.Custom {
		return o.request(ctx, action, old, r)
	}
	if !sleep(ctx, o.config.NativeTime) {
		return r, cancelled(action)
	}
	if r.PassedOver {
		r.PhysicalID = cmp.Or(r.PhysicalID, o.generatedName(r, 128))
		return r, nil
	}
	err := o.performNative(action, old, &r)
	return r, err
}

func cancelled(action Action) error {
	if action == Create {
		return errors.New("resource creation cancelled")
	}
	return errors.New("resource " + strings.ToLower(string(action)) + " cancelled")
}

// strike applies the faults that the options ask for.
func (o *operation) strike(ctx context.Context, action Action, id string) error {
	for i, fault := range o.options.Faults {
		if fault.LogicalID != id || cmp.Or(fault.Action, action) != action || cmp.Or(fault.Phase, o.phase) != o.phase {
			continue
		}
		var spent bool
		o.locked(func() {
			o.struck[i]++
			spent = fault.Times > 0 && o.struck[i] > fault.Times
		})
		switch {
		case spent:
		case fault.Delay > 0 && !sleep(ctx, fault.Delay):
			return cancelled(action)
		case fault.Fail != "":
			return errors.New(fault.Fail)
		}
	}
	return nil
}

// generatedName is the name that CloudFormation gives a resource that has none.
func (o *operation) generatedName(r Resource, limit int) string {
	suffix, stack, id := o.draw("name", r.LogicalID).suffix(), r.StackName, r.LogicalID
	for len(stack)+len(id)+len(suffix)+2 > limit {
		if len(stack) > len(id) {
			stack = stack[:len(stack)-1]
		} else {
			id = id[:len(id)-1]
		}
	}
	return stack + "-" + id + "-" + suffix
}
