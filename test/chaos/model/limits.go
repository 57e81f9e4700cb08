package model

import (
	"slices"
	"strings"
)

// Limits are what the provider's settings allow. Each function reports whether its list covers the argument.
type Limits struct {
	Policy, Boundary, Removal func(policy string) bool
	Target                    func(Target) bool
	// SkippedAccount need not take a provisioning.
	SkippedAccount string
}

func noLimits() Limits {
	anything := func(string) bool { return true }
	return Limits{Policy: anything, Boundary: anything, Removal: anything, Target: func(Target) bool { return true }}
}

// Limit tells the model of the provider's settings. Call it before the first event.
func (m *Model) Limit(limits Limits) { m.limits = limits }

// removable reports whether Exclusive and ForceDetach may take an unclaimed attachment.
func (m *Model) removable(a Attachment) bool {
	return m.limits.Target(a.Target) && m.limits.Removal(a.Policy) && !isQuarantine(a.Policy)
}

func isQuarantine(policy string) bool { return strings.Contains(policy, "AWSCompromisedKeyQuarantine") }

// checkLimits checks a change by the function against the allow-lists. On a
// permission set nothing else holds the function to the lists of policies.
func (m *Model) checkLimits(a Attachment, boundary bool) {
	var allowed bool
	if boundary {
		allowed = m.limits.Target(a.Target) && m.limits.Boundary(a.Policy)
	} else {
		claimable := m.limits.Target(a.Target) && m.limits.Policy(a.Policy)
		allowed = m.removable(a) || claimable && len(m.state(a).tenure) > 0
	}
	if !allowed {
		m.violate("not allowed", "%s was changed, and the allow-lists do not cover that", a)
	}
}

// checkAllowed checks that a resource which succeeded is within the allow-lists.
func (m *Model) checkAllowed(c *claim) {
	covers := m.limits.Policy
	if c.Purpose == Boundary {
		covers = m.limits.Boundary
	}
	for _, a := range c.attachments() {
		if !covers(a.Policy) || !m.limits.Target(a.Target) {
			m.violate("not allowed", "the %s succeeded, and the allow-lists do not cover %s", c, a)
		}
	}
}

// Uncleared reports whether the role has a policy that ForceDetach is not allowed to take.
func (m *Model) Uncleared(role Target) bool {
	return slices.ContainsFunc(m.cloud.IAM.Attached(role.Kind, role.Name), func(policy string) bool { return !m.removable(Attachment{role, policy}) })
}
