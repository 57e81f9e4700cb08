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

// stage plays AWS, which knows no policy named Missing, for one target.
type stage struct {
	plan.State
	now   time.Time
	quota int
	seq   int64
	// deleted is what a stale read shows, and stale counts the reads that will.
	deleted targets.View
	stale   int
	history []ledger.HistoryEntry
	// leavesToAwaitProof ends a round at that step, as the function does.
	leavesToAwaitProof bool
	// meanwhile, if set, sees each step, and may alter what comes of it.
	meanwhile func(plan.Step, *plan.Result)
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
	s := &stage{quota: story.quota, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), State: plan.State{
		Ledger: &ledger.Ledger{Target: attach.Target{Kind: attach.Role, Name: "app"}},
		Limits: attach.Limits{Targets: open, Policies: open, Removals: open, Boundaries: open},
	}}
	s.View.Identity = targets.Identity{ID: "first", Path: "/", Created: s.now, ForceDetach: true}
	if story.removable != "" {
		s.Limits.Removals = attach.AllowList{Patterns: attach.Patterns{prefix + story.removable}}
	}
	return s
}

func (s *stage) play(words []string) string {
	s.now = s.now.Add(time.Hour)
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
		s.View = targets.View{Identity: targets.Identity{ID: "second", Path: "/", Created: s.now, ForceDetach: true}}
		return ""
	case "stale":
		s.stale = 1
		return ""
	}
	request := s.request(words)
	did := s.serve(request)
	outcome := s.Ledger.Outcome(request.ID)
	for _, left := range outcome.Left {
		did = append(did, "left:"+short(left))
	}
	if outcome.Failure != "" {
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
		Owner: attach.Owner{StackID: stack, LogicalID: name}, Received: s.now.Add(-time.Minute), Deadline: s.now.Add(30 * time.Minute),
		Terms: ledger.Terms{Purpose: attach.Attachments, Options: attach.Options{IfAlreadyAttached: attach.Keep, MaxRemovals: 10}},
	}
	// An id with a number stands for an update of its resource.
	r.SkipListed = r.Op == ledger.OpAmend || name != words[1]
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
			r.Rollback, r.ForceSince = true, s.now
		case "boundary":
			r.Purpose = attach.Boundary
		case "force":
			r.Purpose = attach.ForceDetach
		case "purpose":
			r.Purpose = attach.Purpose(value)
		case "leave":
			r.Leave = true
		case "late":
			r.Seq = 0
		case "overdue":
			r.Deadline = s.now
		default:
			r.Policies = append(r.Policies, policy(word))
		}
	}
	return r
}

// serve runs a round for the last of the requests, and returns the calls that changed something or attached.
func (s *stage) serve(requests ...ledger.Request) (calls []string) {
	round := plan.NewRound(s.Ledger, s.Limits, requests[len(requests)-1].ID)
	defer func() { s.history = append(s.history, round.History...) }()
	result := plan.Result{Requests: requests}
	for range 1000 {
		s.now = s.now.Add(time.Millisecond)
		step := round.Next(s.now, result)
		switch result = (plan.Result{View: s.View}); step.Kind {
		case plan.Done:
			return calls
		case plan.Wait, plan.AwaitProof:
			if step.Kind == plan.AwaitProof && s.leavesToAwaitProof {
				return calls
			}
			s.now = step.Until
		case plan.Read:
			if !step.Scope.Identity && !step.Scope.Boundary {
				result.View.Identity = targets.Identity{}
			}
			if s.stale > 0 {
				result.View, s.stale = s.deleted, s.stale-1
			}
		case plan.Write:
			call := map[targets.Action]string{targets.Attach: "+", targets.Detach: "-", targets.SetBoundary: "="}[step.Change.Action] + short(step.Change.Policy)
			// A call that is repeated to be sure of it counts once.
			if result = s.write(step.Change); result.Refusal == nil && !result.AlreadyMade && (len(calls) == 0 || calls[len(calls)-1] != call) {
				calls = append(calls, call)
			}
		}
		if s.meanwhile != nil {
			s.meanwhile(step, &result)
		}
	}
	panic("the round does not end")
}

func (s *stage) write(change targets.Change) plan.Result {
	switch shown := s.View.Shows(change); {
	case change.Policy.Name() == "Missing" && !change.Removes():
		return plan.Result{Refusal: &targets.Refusal{Cause: targets.NotFound, Reason: "no such policy"}}
	case change.Action == targets.Attach && !shown && s.quota > 0 && len(s.View.Policies) >= s.quota:
		return plan.Result{Refusal: &targets.Refusal{Cause: targets.Full, Reason: "quota"}}
	case change.Removes() && shown:
		return plan.Result{AlreadyMade: true}
	}
	s.change(change)
	return plan.Result{}
}

func (s *stage) change(change targets.Change) {
	if change.Action == targets.SetBoundary {
		s.View.Boundary = change.Policy
		return
	}
	s.View.Policies = slices.DeleteFunc(slices.Clone(s.View.Policies), change.Policy.Is)
	if change.Action == targets.Attach {
		s.View.Policies = append(s.View.Policies, change.Policy)
	}
}
