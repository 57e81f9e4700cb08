package plan

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// State is a ledger together with what AWS showed of its target. Its exported
// methods only answer questions.
type State struct {
	Ledger *ledger.Ledger
	Limits attach.Limits
	View   targets.View
	// ReadAt is when the read that gave the view was sent.
	ReadAt time.Time
}

// Inspect is the state for a report, on a copy of the ledger. In it AWS has the
// last word: unlike in a round, our own recent writes do not overrule the view.
func Inspect(l *ledger.Ledger, limits attach.Limits, view targets.View, readAt time.Time) *State {
	s := &State{Ledger: l.Clone(), Limits: limits, View: view, ReadAt: readAt}
	if !view.Missing && view.Identity.ID != l.Principal.ID {
		s.resetForRecreatedPrincipal(readAt)
	}
	s.Ledger.Boundary.Write = nil
	for _, attachment := range s.Ledger.Attachments {
		attachment.Write, attachment.Listed = nil, time.Time{}
	}
	for _, job := range s.Ledger.Jobs {
		job.Marks, job.Unproven = nil, nil
	}
	return s
}

// IsRemade reports whether the claim was made for an earlier principal of this name.
func (s *State) IsRemade(claim *ledger.Claim) bool { return claim.Principal != s.Ledger.Principal.ID }

// live is the claims that are not being released, and that match.
func (s *State) live(match func(*ledger.Claim) bool) []*ledger.Claim {
	return filter(s.Ledger.Claims, func(c *ledger.Claim) bool { return !c.Releasing && match(c) })
}

// naming is the live claims that list the policy, whether or not they have yielded it.
func (s *State) naming(policy attach.Policy) []*ledger.Claim {
	return s.live(func(c *ledger.Claim) bool { return c.Names(policy) })
}

// Wanting is the claims for whose sake the policy must not be detached.
func (s *State) Wanting(policy attach.Policy) []*ledger.Claim {
	return filter(s.naming(policy), func(c *ledger.Claim) bool { return !s.hasYielded(c, policy) })
}

// startedJobs is the jobs that are changing the claim.
func (s *State) startedJobs(claim *ledger.Claim) []*ledger.Job {
	return filter(s.Ledger.Jobs, func(job *ledger.Job) bool { return job.Claim == claim.ID && job.Stage != ledger.Queued })
}

func (s *State) busy(claim *ledger.Claim) bool { return len(s.startedJobs(claim)) > 0 }

func (s *State) jobsAt(stages ...ledger.Stage) []*ledger.Job {
	return filter(s.Ledger.Jobs, func(job *ledger.Job) bool { return slices.Contains(stages, job.Stage) })
}
