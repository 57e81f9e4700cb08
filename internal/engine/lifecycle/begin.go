package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// begin gathers what the event's meaning depends on, and stores that meaning.
func (r *run) begin() error {
	var (
		deploy owner.Deploy
		spec   attach.Spec
	)
	err := r.within(r.workBy(), func(ctx context.Context) (err error) {
		if r.event.Abandon != "" {
			return errors.New(r.event.Abandon)
		}
		if deploy, err = r.deploy(ctx); err != nil {
			return err
		}
		var restored bool
		if spec, restored = r.record.RollbackSpec(r.event.Event, deploy); restored || r.event.Kind == owner.Delete || r.record.Late(r.event.Event) {
			return nil
		}
		if spec, err = r.declare(ctx, deploy); err != nil {
			return err
		}
		return r.checkSettle(spec)
	})
	if err != nil && r.interrupted() {
		return err
	}
	r.invalid = r.reason(err)
	r.record.Begin(r.event.Event, deploy, spec, r.invalid)
	return r.save(nil)
}

// deploy asks CloudFormation what the record needs to know of the stack, and no more.
func (r *run) deploy(ctx context.Context) (deploy owner.Deploy, err error) {
	event := r.event.Event
	if deploy.Removed = r.event.removed; !deploy.Removed && r.record.NeedsDeploy(event) {
		if deploy, err = stacks.Describe(ctx, r.Stacks, event.Owner.StackID, event.Sent); err != nil {
			return deploy, err
		}
	}
	if r.record.MayBeUpdateBack(event, deploy) {
		if deploy.RollingBack, err = stacks.UpdateFailed(ctx, r.Stacks, event.Owner, event.Sent); err != nil {
			return deploy, err
		}
		if deploy.RollingBack {
			deploy.Began = deploy.Updated
		}
	}
	if r.record.NeedsHeldID(event) {
		if deploy.HeldID, err = stacks.HeldID(ctx, r.Stacks, event.Owner); err != nil {
			return deploy, err
		}
	}
	deploy.ShortTimeout = r.workBy().Sub(event.Received) < 2*timing.Staleness
	return deploy, nil
}

// declare turns the event's properties into a spec whose policies are allowed.
// Its targets are checked in the round, against the ARNs that IAM returns.
func (r *run) declare(ctx context.Context, deploy owner.Deploy) (attach.Spec, error) {
	declaration, err := props.Parse(r.event.ResourceType, r.event.ResourceProperties, r.event.Account)
	if err != nil {
		return attach.Spec{}, err
	}
	if declaration.AutoRepair && !r.Scheduled {
		return attach.Spec{}, errors.New("AutoRepair is true, but the provider's ReconcileSchedule is none, so nothing would repair this resource; set a schedule, or remove AutoRepair")
	}
	if declaration.DeleteInline && !r.Limits.InlineDeletion {
		return attach.Spec{}, errors.New("DeleteInlinePolicies is true, but the provider's AllowInlineDeletion is false; set that to true, or remove DeleteInlinePolicies")
	}
	if spec, known := r.record.RollbackRule(r.event.Event, deploy); known {
		spec.Options = declaration.Options
		return spec, nil
	}
	if r.IdentityCenterOff && declaration.OnPermissionSet() {
		return attach.Spec{}, errors.New("permission sets are switched off in this install of policylatch; set the provider's IdentityCenterRegion")
	}
	if declaration.Rule != nil {
		return r.declareRule(ctx, declaration)
	}
	resolver := r.resolver()
	spec, err := resolver.Resolve(ctx, declaration)
	if err != nil {
		return attach.Spec{}, err
	}
	allowed, parameter := r.Limits.Granting(spec.Purpose)
	for i, policy := range spec.Policies {
		if !allowed.Allows(string(policy)) {
			return attach.Spec{}, fmt.Errorf("%s is not among the provider's %s; name another, or add it there", policy, parameter)
		}
		// The function's role compares letter case, so the call must use AWS's spelling.
		if !policy.IsReference() && !allowed.AllowsAsSpelt(string(policy)) {
			spelt, err := resolver.Spelling(ctx, policy)
			if err != nil {
				return attach.Spec{}, fmt.Errorf("looking up %s: %w", policy, err)
			}
			spec.Policies[i] = cmp.Or(spelt, policy)
		}
	}
	return spec, nil
}

func (r *run) checkSettle(spec attach.Spec) error {
	if settle := time.Duration(spec.SettleSeconds) * time.Second; settle > r.event.Timeout/2 {
		return fmt.Errorf("SettleSeconds: %d is more than half of ServiceTimeout (%.0f). Lower it, or raise ServiceTimeout", //nolint:staticcheck // a property's name
			spec.SettleSeconds, r.event.Timeout.Seconds())
	}
	return nil
}
