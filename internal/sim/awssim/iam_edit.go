package awssim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Attach attaches a policy, as a person or a native resource would.
func (s *IAM) Attach(caller string, kind Kind, name, arn string) error {
	return s.lockedEdit(caller, kind, name, s.attach(arn))
}

// Detach detaches a policy.
func (s *IAM) Detach(caller string, kind Kind, name, arn string) error {
	return s.lockedEdit(caller, kind, name, s.detach(arn))
}

// SetBoundary sets a permissions boundary; an empty arn removes it.
func (s *IAM) SetBoundary(caller string, kind Kind, name, arn string) error {
	return s.lockedEdit(caller, kind, name, s.setBoundary(arn))
}

// SetTags replaces a principal's tags.
func (s *IAM) SetTags(kind Kind, name string, tags map[string]string) error {
	return s.lockedEdit("", kind, name, func(p *Principal) error { p.Tags = maps.Clone(tags); return nil })
}

func (s *IAM) lockedEdit(caller string, kind Kind, name string, edit func(*Principal) error) error {
	s.c.mu.Lock()
	defer s.c.unlock()
	return s.edit(caller, kind, name, edit, false)
}

func (s *IAM) edit(caller string, kind Kind, name string, edit func(*Principal) error, lose bool) error {
	old := s.current(kind, name)
	if old == nil {
		return noPrincipal(kind, name)
	}
	if kind == Role && (strings.HasPrefix(old.Path, "/aws-service-role/") || strings.HasPrefix(old.Path, "/aws-reserved/") || strings.HasPrefix(old.Name, "AWSReservedSSO_")) {
		return fail("UnmodifiableEntity", "Cannot perform the operation on the protected role '%s' - this role is only modifiable by AWS", old.Name)
	}
	p := old.clone()
	if err := edit(p); err != nil {
		return err
	}
	if lose {
		s.noteLost(Change{Time: time.Now(), Kind: kind, Target: p.Name, Added: true, Caller: caller}, old, p)
		return nil
	}
	s.store(kind, name, p)
	s.c.report(Change{Kind: kind, Target: p.Name, Caller: caller}, old.Policies, p.Policies, old.Boundary, p.Boundary)
	s.c.report(Change{Kind: kind, Target: p.Name, Inline: true, Caller: caller}, old.inlineNames(), p.inlineNames(), "", "")
	return nil
}

// LostGrants is the attachments and boundaries that IAM accepted and then lost to another write.
func (s *IAM) LostGrants() []Change {
	s.c.mu.Lock()
	defer s.c.unlock()
	return slices.Clone(s.lost)
}

func (s *IAM) noteLost(change Change, kept, lost *Principal) {
	for _, change.Policy = range lost.Policies {
		if !slices.Contains(kept.Policies, change.Policy) {
			s.lost = append(s.lost, change)
		}
	}
	if lost.Boundary != kept.Boundary && lost.Boundary != "" {
		change.Policy, change.Boundary = lost.Boundary, true
		s.lost = append(s.lost, change)
	}
}

// report queues a Change for each difference between two states of a target.
func (c *Cloud) report(change Change, before, after []string, oldBoundary, newBoundary string) {
	note := func(policy string, others []string, added bool) {
		if policy != "" && !slices.Contains(others, policy) {
			change.Policy, change.Added = policy, added
			c.changed(change)
		}
	}
	for _, policy := range before {
		note(policy, after, false)
	}
	for _, policy := range after {
		note(policy, before, true)
	}
	change.Boundary = true
	note(oldBoundary, []string{newBoundary}, false)
	note(newBoundary, []string{oldBoundary}, true)
}

func (s *IAM) attachable(arn string) (string, error) {
	policy := s.policy(arn)
	switch {
	case !policyARN.MatchString(arn):
		return "", fail("InvalidInput", "ARN %s is not valid.", arn)
	case policy == nil || policy.Deprecated:
		return "", noPolicy(arn)
	case policy.Unattachable:
		return "", fail("PolicyNotAttachable", "Cannot attach AWS reserved policy to an IAM entity.")
	}
	return policy.ARN, nil
}

func (s *IAM) attach(arn string) func(*Principal) error {
	return func(p *Principal) error {
		if policy := s.policy(arn); policy != nil && policy.Deprecated && s.c.behaviour.DeprecatedReattaches && slices.Contains(p.Policies, policy.ARN) {
			return nil
		}
		arn, err := s.attachable(arn)
		if err != nil || slices.Contains(p.Policies, arn) {
			return err
		}
		if quota := cmp.Or(p.Quota, s.c.behaviour.PolicyQuota, 10); len(p.Policies) >= quota {
			return fail("LimitExceeded", "Cannot exceed quota for PoliciesPer%s: %d", p.Kind, quota)
		}
		p.Policies = append(p.Policies, arn)
		slices.Sort(p.Policies)
		return nil
	}
}

func (s *IAM) detach(arn string) func(*Principal) error {
	return func(p *Principal) error {
		policy := s.policy(arn)
		if policy == nil || !slices.Contains(p.Policies, policy.ARN) {
			return fail("NoSuchEntity", "Policy %s was not found.", arn)
		}
		p.Policies = slices.DeleteFunc(p.Policies, func(a string) bool { return a == policy.ARN })
		return nil
	}
}

func (s *IAM) setBoundary(arn string) func(*Principal) error {
	return func(p *Principal) (err error) {
		switch {
		case p.Kind == Group:
			return fail("InvalidInput", "A group has no permissions boundary.")
		case arn != "":
			p.Boundary, err = s.attachable(arn)
		case p.Boundary == "":
			return fail("NoSuchEntity", "%s %s has no permissions boundary.", p.Kind, p.Name)
		default:
			p.Boundary = ""
		}
		return err
	}
}
