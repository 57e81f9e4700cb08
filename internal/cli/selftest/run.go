package selftest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// The shared stacks' names end so. They hold the targets and policies that the stories' stacks refer to.
const (
	sharedRoles = "-shared"
	sharedSets  = "-set-shared"
)

// Run plays the stories side by side and then removes all that it made, even if ctx
// has ended. An error means that the run could not be finished, not that a story
// failed. The report is nil if no story began and nothing is left.
func (p *Plan) Run(ctx context.Context) (*Report, error) {
	err := p.prepare(ctx)
	began := err == nil
	if began {
		err = p.play(ctx)
	}
	if err != nil && len(p.stacks) > 0 {
		// The clean-up can take most of an hour, and the reader needs the cause now.
		p.progress("Stopped: %s", refusal.Plain(err))
	}
	removal := p.cleanUp(context.WithoutCancel(ctx))
	if !began && len(removal.Left) == 0 {
		return nil, err
	}
	return p.report(removal), err
}

// prepare deploys the shared stacks.
func (p *Plan) prepare(ctx context.Context) error {
	// Deleting a stack that does not exist changes nothing, and reading its events finds nothing.
	// Both show that the caller may clean up, before there is anything to clean up.
	probe := &stack{clients: p.clients, client: p.cloudFormation(p.install.Region), name: p.name + sharedRoles}
	if err := probe.askToDelete(ctx, nil); err != nil {
		return err
	}
	if err := probe.readEvents(ctx); err != nil && !stacks.NoSuchStack(err) {
		return err
	}
	for _, l := range p.lanes {
		r, targets := p.shared(l)
		if len(r) == 0 {
			continue
		}
		name := p.name + sharedRoles
		if l.kind == attach.PermissionSet {
			name = p.name + sharedSets
		}
		p.progress("Creating stack %s", name)
		happened, err := p.newStack(l.region, name).deploy(ctx, r, rollBack)
		if err != nil {
			return err
		}
		if happened.status() != "CREATE_COMPLETE" {
			return fmt.Errorf("the %ss to test on could not be made: their stack ended in %s", l.kind.Noun(), happened)
		}
		for _, t := range targets {
			t.identify(happened)
		}
	}
	return nil
}

// shared is a lane's shared stack, and the targets in it.
func (p *Plan) shared(l *lane) (r resources, targets []*target) {
	r = resources{}
	for i, policy := range l.policies {
		// A set that is in no account never needs the policies that it refers to.
		if policy.own && l.kind == attach.Role {
			r[fmt.Sprint("Policy", i)] = p.policyResource(policy)
		}
	}
	for _, s := range p.storyRuns {
		if s.lane != l || s.makesTarget {
			continue
		}
		for i, t := range s.targets {
			made := p.targetResource(t)
			if s.startsAttached && i == 0 {
				made.holding(l.policies[0])
				if _, own := r["Policy0"]; own {
					made.DependsOn = []string{"Policy0"}
				}
			}
			// Identity Center may refuse a change while it makes another, so the sets are made in turn.
			if l.kind == attach.PermissionSet && len(targets) > 0 {
				made.DependsOn = []string{targets[len(targets)-1].logicalID}
			}
			r[t.logicalID], targets = made, append(targets, t)
		}
	}
	return r, targets
}

// play runs every story to its end, or until one of them meets an error that is no verdict on the install.
func (p *Plan) play(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var playing sync.WaitGroup
	for _, s := range p.storyRuns {
		playing.Go(func() {
			s.ctx = ctx
			s.play(s)
			switch result := s.result(); result {
			case NotFinished:
				stop(s.err)
			case Passed:
				p.progress("%s: %s", s.title(), result)
			default:
				p.progress("%s: %s: %v", s.title(), result, s.err)
			}
		})
	}
	playing.Wait()
	return context.Cause(ctx)
}

func (s *storyRun) result() Result {
	_, failed := errors.AsType[verdict](s.err)
	switch {
	case failed:
		return Failed
	case errors.Is(s.err, errOtherRegion):
		return NotRun
	case s.err != nil || s.ctx == nil:
		return NotFinished
	}
	return Passed
}
