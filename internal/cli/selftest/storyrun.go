package selftest

import (
	"context"
	"errors"
	"fmt"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
)

// target is a role or permission set of the run's.
type target struct {
	kind                  attach.Kind
	logicalID, path, name string
	// id is how AWS's calls name it: a role's name or a set's ARN. It is empty until the target is made.
	id string
}

// identify finds the target's id among the events of the stack that made it.
func (t *target) identify(made events) {
	for _, e := range made {
		if e.logicalID != t.logicalID || e.status != "CREATE_COMPLETE" {
			continue
		}
		if t.kind == attach.Role {
			t.id = e.physicalID
		} else if set := stackwalk.PermissionSetARN(e.physicalID); set != "" {
			t.id = set
		}
	}
}

// grant is one policy on one target.
type grant struct {
	target *target
	policy policy
}

// storyRun is one story on one kind of target, with targets and stacks of its own.
// Once a step has failed the later ones do nothing, so a story need not test each.
type storyRun struct {
	story
	plan    *Plan
	lane    *lane
	targets []*target
	stacks  map[string]*stack

	ctx context.Context
	// err is a verdict if the install failed the story. Any other error means that the run cannot go on.
	err      error
	answers  map[*question]string
	sampling sampling
}

// verdict is why the install failed a story.
type verdict string

func (v verdict) Error() string { return string(v) }

func (p *Plan) newStoryRun(story story, l *lane) *storyRun {
	s := &storyRun{story: story, plan: p, lane: l, stacks: map[string]*stack{}, answers: map[*question]string{}}
	for range story.targetCount {
		p.named++
		t := &target{kind: l.kind, logicalID: fmt.Sprintf("Target%02d", p.named), name: p.numbered(p.named)}
		if l.kind == attach.Role {
			t.path, t.name, _ = fill(l.rolePattern, t.name) // All are as long as the one that fitted.
		}
		s.targets = append(s.targets, t)
	}
	return s
}

func (s *storyRun) title() string { return s.name + " on a " + s.lane.kind.Noun() }

func (s *storyRun) fail(format string, args ...any) {
	if s.err == nil {
		s.err = verdict(fmt.Sprintf(format, args...))
	}
}

// grant is a policy on one of the story's targets. A lane may have a single policy,
// so a story tells two grants apart by their targets.
func (s *storyRun) grant(target, policy int) grant {
	return grant{s.targets[target], s.lane.policies[policy%len(s.lane.policies)]}
}

func (s *storyRun) declare(logicalID string, g grant) resources {
	return resources{logicalID: s.plan.attachment(g)}
}

// The labels of a story's stacks. The holder has the story's target, where the shared stack does not.
const (
	first  = ""
	twin   = "-twin"
	holder = "-target"
)

func (s *storyRun) stack(label string) *stack {
	if s.stacks[label] == nil {
		region, kind := s.plan.install.Region, ""
		if label == holder {
			region = s.lane.region
		}
		if s.lane.kind == attach.PermissionSet {
			kind = "-set"
		}
		s.stacks[label] = s.plan.newStack(region, s.plan.name+kind+"-"+s.name+label)
	}
	return s.stacks[label]
}

// try deploys a stack, and leaves it to the story to judge how that ended.
func (s *storyRun) try(label string, r resources, failing onFailure) (happened events) {
	if s.err == nil {
		happened, s.err = s.stack(label).deploy(s.ctx, r, failing)
	}
	// CloudFormation may refuse at once what it would otherwise refuse in an event.
	if failing == keepAsItIs && retry.Code(s.err) == "ValidationError" && refusesReplacement(retry.Message(s.err)) {
		happened, s.err = events{{resourceType: stackType, status: "UPDATE_FAILED", reason: retry.Message(s.err)}}, nil
	}
	for _, t := range s.targets {
		t.identify(happened)
	}
	return happened
}

// deploy creates or updates a stack, which must succeed with no failure on the way.
func (s *storyRun) deploy(label string, r resources) {
	happened := s.try(label, r, rollBack)
	if status := happened.status(); status != "CREATE_COMPLETE" && status != "UPDATE_COMPLETE" || happened.failure().status != "" {
		s.fail("a deploy ended in %s", happened)
	}
}

// deployToFail deploys a stack that must fail only where it is meant to, and end in this status.
func (s *storyRun) deployToFail(r resources, failing onFailure, status string) events {
	happened := s.try(first, r, failing)
	var others events
	for _, e := range happened {
		if e.logicalID != breaker && (e.resourceType != stackType || e.status != "CREATE_FAILED") {
			others = append(others, e)
		}
	}
	if happened.status() != status || others.failure().status != "" {
		s.fail("a deploy that was to fail only at its last resource, and end in %s, ended in %s", status, others)
	}
	return happened
}

func (s *storyRun) tryToDelete(label string) (happened events) {
	if s.err == nil {
		happened, s.err = s.stack(label).delete(s.ctx)
	}
	return happened
}

func (s *storyRun) delete(label string) {
	if happened := s.tryToDelete(label); happened.status() != deleted {
		s.fail("a delete ended in %s", happened)
	}
}

// dropOthersPolicies precedes the delete of a role, which a policy from an account's own automation would block.
func (s *storyRun) dropOthersPolicies(t *target) {
	if s.err != nil || t.kind != attach.Role {
		return
	}
	if err := s.plan.detachAllBut(s.ctx, t.id, s.lane.policies); !gone(err) {
		s.err = err
	}
}

// errOtherRegion ends a story that needs a permission set and an attachment in one stack.
var errOtherRegion = errors.New("one stack cannot hold both a permission set and an attachment, since Identity Center is in another region")
