package selftest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/internal/aws/stacks"
)

const (
	// cleanUpTimeout outlasts a function that answers nothing, so that each Delete waits out its ServiceTimeout.
	cleanUpTimeout = 45 * time.Minute
	// deleteTries covers a plain delete, one without the failing attachments, and two after a role is freed.
	deleteTries = 4
)

// Removal is how a clean-up went.
type Removal struct {
	// Left are the stacks that may still exist.
	Left []Leftover `json:"left"`
	// Skipped are the attachments, as STACK/RESOURCE, whose Delete the function did not
	// serve. They are gone from their stacks, but the table may still hold their claims.
	Skipped []string `json:"skipped"`
}

// Leftover is a stack that could not be deleted.
type Leftover struct {
	Stack  string `json:"stack"`
	Reason string `json:"reason"`
}

// cleanUp deletes all the stacks: first those of the stories, then the shared ones that they refer to.
func (s *clients) cleanUp(ctx context.Context) Removal {
	removal := Removal{Left: []Leftover{}, Skipped: []string{}}
	if len(s.stacks) == 0 {
		return removal
	}
	s.progress("Removing what was made. If this is cut short, run policylatch selftest --clean-up.")
	for _, shared := range []bool{false, true} {
		ctx, cancel := context.WithTimeout(ctx, cleanUpTimeout)
		var deleting sync.WaitGroup
		for _, stack := range s.stacks {
			if strings.HasSuffix(stack.name, sharedRoles) != shared {
				continue
			}
			deleting.Go(func() {
				skipped, err := stack.remove(ctx)
				s.mu.Lock()
				defer s.mu.Unlock()
				removal.Skipped = append(removal.Skipped, skipped...)
				if err != nil {
					removal.Left = append(removal.Left, Leftover{stack.name, redact(err.Error())})
				}
			})
		}
		deleting.Wait()
		cancel()
	}
	slices.Sort(removal.Skipped)
	slices.SortFunc(removal.Left, func(a, b Leftover) int { return cmp.Compare(a.Stack, b.Stack) })
	return removal
}

// remove deletes the stack from whatever state it is in, whether or not the function works.
func (s *stack) remove(ctx context.Context) (skipped []string, err error) {
	if s.events.status() == deleted {
		return nil, nil
	}
	if err := s.readEvents(ctx); stacks.NoSuchStack(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// An operation is left to end. Cutting it short would send a Delete after a Create that is still running.
	if s.pending == nil && !atRest(s.events.status()) {
		s.pending = &operation{len(s.events), atRest}
	}
	if s.pending != nil {
		if _, err := s.follow(ctx); err != nil {
			return nil, err
		}
	}
	var last events
	for try := 0; s.events.status() != deleted; try++ {
		if try == deleteTries {
			return skipped, fmt.Errorf("its delete ended in %s", last)
		}
		// The first try is a plain one even for a stack that is DELETE_FAILED: the cause may have passed.
		retained, err := s.clearTheWay(ctx, last)
		if err != nil {
			return skipped, err
		}
		for _, id := range retained {
			skipped = append(skipped, s.name+"/"+id)
		}
		if last, err = s.delete(ctx, retained...); err != nil {
			return skipped, err
		}
	}
	return skipped, nil
}

// clearTheWay deals with the resources at which a delete failed. It takes every policy
// off such a role, and returns the attachments, for the next delete to pass over.
func (s *stack) clearTheWay(ctx context.Context, failedDelete events) (attachments []string, err error) {
	for _, e := range failedDelete {
		switch {
		case e.status != deleteFailed:
		case strings.HasPrefix(e.resourceType, "Custom::") && !slices.Contains(attachments, e.logicalID):
			attachments = append(attachments, e.logicalID)
		case e.resourceType == roleType && strings.Contains(e.physicalID, prefix):
			if err := s.detachAllBut(ctx, e.physicalID, nil); err != nil && !gone(err) {
				return nil, err
			}
		}
	}
	return attachments, nil
}

// detachAllBut takes policies off one of the run's own roles.
func (s *clients) detachAllBut(ctx context.Context, role string, kept []policy) error {
	policies, err := s.onRole(ctx, role)
	if err != nil {
		return err
	}
	for _, attached := range policies {
		if slices.ContainsFunc(kept, func(k policy) bool { return k.Is(attached) }) {
			continue
		}
		if _, err := s.iam.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: &role, PolicyArn: aws.String(string(attached))}); err != nil && !gone(err) {
			return err
		}
	}
	return nil
}
