package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/lookup"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// declare turns the event's properties into a spec whose policies are allowed.
// Its targets are checked in the round, against the ARNs that IAM returns.
func (in *invocation) declare(ctx context.Context, event *event) (attach.Spec, error) {
	declaration, err := props.Parse(event.resourceType, event.properties, in.account)
	if err != nil {
		return attach.Spec{}, err
	}
	p := in.provider
	if p.IdentityCenterOff && declaration.OnPermissionSet() {
		return attach.Spec{}, errors.New("permission sets are switched off in this install of policylatch; set the provider's IdentityCenterRegion")
	}
	resolver := lookup.New(p.IAM, p.SSO, p.DynamoDB, p.Table, p.Ledgers.Locker)
	spec, err := resolver.Resolve(ctx, declaration)
	if err != nil {
		return attach.Spec{}, err
	}
	allowed, what, setting := p.Limits.Policies, "policies", "AllowedPolicies"
	if spec.Purpose == attach.Boundary {
		allowed, what, setting = p.Limits.Boundaries, "boundaries", "AllowedBoundaries"
	}
	for i, policy := range spec.Policies {
		if !allowed.Allows(string(policy)) {
			return attach.Spec{}, fmt.Errorf("%s is not among the allowed %s; name another, or add it to the provider's %s", policy, what, setting)
		}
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
