package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// A story is lines of "what happens => what the plan does". In it:
//
//	claim ID P Q ...    a claim; its owner is ID without its digits, in a stack of that name
//	amend ID P Q ...    the same claim with new options
//	release ID ...      its end
//	hand +P -Q =B       changes made by hand: attach, detach, set the boundary
//	remake              the role is deleted and made again
//	stale               the next request is planned on the role as it was before that
//
// Lower-case words after the id are options, as request reads them. On the right
// are the calls in order (+P, -Q, =B), "left:P", or "fails: TEXT" after any calls.
type story struct {
	name  string
	lines string
	// quota is the role's, if it has one.
	quota int
	// removable limits the allowed removals to these policies.
	removable string
}

const prefix = "arn:aws:iam::aws:policy/"

func policy(name string) attach.Policy {
	if name == "" {
		return ""
	}
	if strings.Contains(name, "/") {
		return attach.Policy("arn:aws:iam::*:policy/" + name)
	}
	return attach.Policy(prefix + name)
}

func short(p attach.Policy) string {
	_, name, _ := strings.Cut(string(p), ":policy/")
	return name
}

type stage struct {
	plan.Plan
	quota int
	seq   int64
	// deleted is what a stale read shows.
	deleted targets.View
	stale   bool
}

func tell(t *testing.T, stories []story) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			s := newStage(story)
			for line := range strings.Lines(strings.TrimSpace(story.lines)) {
				event, want, _ := strings.Cut(line, "=>")
				got := s.play(strings.Fields(event))
				wantCalls, wantFailure, fails := strings.Cut(want, "fails:")
				gotCalls, gotFailure, failed := strings.Cut(got, "fails:")
				if strings.TrimSpace(gotCalls) != strings.TrimSpace(wantCalls) || fails != failed || !strings.Contains(gotFailure, strings.TrimSpace(wantFailure)) {
					t.Fatalf("%s\n got: %s\nwant: %s", strings.TrimSpace(event), got, strings.TrimSpace(want))
				}
			}
		})
	}
}

func newStage(story story) *stage {
	open := attach.AllowList{Unlimited: true}
	s := &stage{quota: story.quota, Plan: plan.Plan{
		Ledger: &ledger.Ledger{Target: attach.Target{Kind: attach.Role, Name: "app"}},
		Limits: attach.Limits{Targets: open, Removals: open, Boundaries: open},
		Now:    time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
	}}
	s.View.Identity = targets.Identity{ID: "first", Path: "/", Created: s.Now, ForceDetach: true}
	if story.removable != "" {
		s.Limits.Removals = attach.AllowList{Patterns: attach.Patterns{prefix + story.removable}}
	}
	return s
}

func (s *stage) play(words []string) string {
	s.Now = s.Now.Add(time.Hour)
	s.Forget()
	switch words[0] {
	case "hand":
		for _, word := range words[1:] {
			s.change(targets.Change{Action: actions[word[0]], Policy: policy(word[1:])})
		}
		return ""
	case "untag":
		s.View.Identity.ForceDetach = false
		return ""
	case "remake":
		s.deleted = s.View
		s.View = targets.View{Identity: targets.Identity{ID: "second", Path: "/", Created: s.Now, ForceDetach: true}}
		return ""
	case "stale":
		s.stale = true
		return ""
	}
	request := s.request(words)
	s.Receive([]ledger.Request{request})
	actual := s.View
	if s.stale {
		s.View = s.deleted
	}
	s.Advance()
	s.View, s.stale = actual, false
	did := s.takeSteps()
	s.Settle()
	outcome, settled := s.Ledger.Outcomes[request.ID]
	for _, left := range outcome.Left {
		did = append(did, "left:"+short(left))
	}
	if !settled {
		did = append(did, "unsettled")
	} else if outcome.Failure != "" {
		did = append(did, "fails:", outcome.Failure)
	}
	return strings.Join(did, " ")
}

var actions = map[byte]targets.Action{'+': targets.Attach, '-': targets.Detach, '=': targets.SetBoundary}

func (s *stage) request(words []string) ledger.Request {
	s.seq++
	name := strings.TrimRight(words[1], "0123456789")
	stack, _, _ := strings.Cut(name, ".")
	r := ledger.Request{
		ID: ledger.RequestID(words[1], s.seq), Op: ledger.Op(words[0]), Claim: words[1], Seq: s.seq,
		Owner: attach.Owner{StackID: stack, LogicalID: name}, Received: s.Now.Add(-time.Minute), Deadline: s.Now.Add(time.Minute),
		Wish: ledger.Wish{Purpose: attach.Attachments, Options: attach.Options{IfAlreadyAttached: attach.Keep, MaxRemovals: 10}},
	}
	if r.Op == ledger.OpRelease {
		r.ForceSince = time.Unix(1, 0)
	}
	for _, word := range words[2:] {
		switch option, value, _ := strings.Cut(word, ":"); option {
		case "adopt":
			r.IfAlreadyAttached = attach.Adopt
		case "fail":
			r.IfAlreadyAttached = attach.Fail
		case "exclusive":
			r.Exclusive = attach.OtherPolicies
		case "evict":
			r.Exclusive, r.Evict = attach.OtherPrincipals, policy(value)
		case "except":
			r.Except = attach.Patterns{prefix + value}
		case "max":
			_, _ = fmt.Sscan(value, &r.MaxRemovals)
		case "committed":
			_, _ = fmt.Sscan(value, &r.Committed)
		case "rollback":
			r.Rollback, r.ForceSince = true, s.Now
		case "boundary":
			r.Purpose = attach.Boundary
		case "force":
			r.Purpose = attach.ForceDetach
		case "leave":
			r.Leave = true
		case "late":
			r.Seq = 0
		case "overdue":
			r.Deadline = s.Now
		default:
			r.Policies = append(r.Policies, policy(word))
		}
	}
	return r
}

// takeSteps plays AWS, which knows no policy named Missing.
func (s *stage) takeSteps() (calls []string) {
	for len(s.Ledger.Steps) > 0 {
		step := slices.MinFunc(s.Ledger.Steps, func(a, b *ledger.Step) int { return plan.Rank(a) - plan.Rank(b) })
		step.Untried = false
		switch {
		case step.Action == targets.Attach && step.Policy.Name() == "Missing":
			s.NotFound(step, "no such policy")
		case step.Action == targets.Attach && !s.View.Shows(step.Change) && s.quota > 0 && len(s.View.Policies) == s.quota:
			s.OverQuota(step, "quota")
		default:
			if !step.Removes() || !s.View.Shows(step.Change) {
				calls = append(calls, map[targets.Action]string{targets.Attach: "+", targets.Detach: "-", targets.SetBoundary: "="}[step.Action]+short(step.Policy))
			}
			s.change(step.Change)
			s.Verified(step)
		}
	}
	return calls
}

func (s *stage) change(change targets.Change) {
	if change.Action == targets.SetBoundary {
		s.View.Boundary = change.Policy
		return
	}
	s.View.Policies = slices.DeleteFunc(s.View.Policies, change.Policy.Is)
	if change.Action == targets.Attach {
		s.View.Policies = append(s.View.Policies, change.Policy)
	}
}
