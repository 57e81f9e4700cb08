package assign

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
)

// script plays requests on one set, whose accounts are "a" and "b". A test says what each
// list shows and how AWS answers, and compares what the planner does with a transcript.
type script struct {
	t   *testing.T
	set *Set
	now time.Time
	// tree has the accounts that every rule covers.
	tree *org.Tree
	// listed are the groups that a list of any account shows.
	listed []string
	// answers say how operations such as "create sre in a" end, if they do not succeed.
	answers map[string]answer
	seq     int64
}

// answer is what becomes of an operation.
type answer struct {
	state  State
	excuse string
	// takes is how long it is until its status is read.
	takes time.Duration
	// dies says that the invocation does, with the intent stored.
	dies bool
}

var unlimited = attach.Limits{
	Targets: attach.AllowList{Unlimited: true}, Assignments: attach.AllowedAssignments{{Set: "*", Assignee: "group/*", Place: "*"}},
}

func newScript(t *testing.T) *script {
	s := &script{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	s.set = &Set{Target: attach.Target{Kind: attach.PermissionSet, Name: "set"}, Rules: map[string]*Rule{}, Accounts: map[string]*Account{}}
	s.organise("a")
	return s
}

func (s *script) organise(accounts ...string) {
	s.now = s.now.Add(time.Second)
	s.tree = &org.Tree{Read: s.now, Units: map[string]org.Unit{"root": {}}, Accounts: map[string]org.Account{}}
	for _, id := range accounts {
		s.tree.Accounts[id] = org.Account{Parent: "root"}
	}
}

func groups(names ...string) (all []attach.Assignee) {
	for _, name := range names {
		all = append(all, attach.Assignee{Kind: attach.Group, ID: name, Name: name})
	}
	return all
}

// apply is the request that makes a rule. Each is of another resource.
func (s *script) apply(claim string, names ...string) *Request {
	s.seq, s.now = s.seq+2, s.now.Add(time.Second)
	rule := &attach.Rule{SetNames: map[string]string{"set": "Set"}, Assignees: groups(names...), Scope: attach.Scope{Units: []string{"root"}}}
	return &Request{
		Op: Apply, Claim: claim, Owner: attach.Owner{LogicalID: claim}, Seq: s.seq, Tree: s.tree, Since: s.now,
		Spec: attach.Spec{Targets: []attach.Target{s.set.Target}, Rule: rule, Options: attach.Options{MaxRemovals: 10}},
	}
}

func (s *script) release(claim string) *Request {
	r := s.apply(claim)
	r.Op, r.Tree = Release, nil
	return r
}

func exclusive(r *Request) *Request {
	r.Spec.Exclusive = attach.OtherAssignments
	return r
}

func rollback(r *Request) *Request {
	r.Rollback = true
	return r
}

// play makes one turn of the request, and checks its transcript. The answers are used up.
func (s *script) play(r *Request, want ...string) {
	s.t.Helper()
	if got := s.turn(r); !slices.Equal(got, want) {
		s.t.Fatalf("%s %s:\n got %q\nwant %q", r.Op, r.Claim, got, want)
	}
	s.answers = nil
}

func (s *script) turn(r *Request) (transcript []string) {
	listing := Listing{groups(s.listed...), s.now}
	var survey Survey
	if r.NeedsSurvey() {
		for _, id := range r.Tree.Covered(r.Spec.Rule.Scope) {
			for _, assignee := range r.Unclaimed(s.set, id, listing) {
				survey.Note(r, unlimited, s.set.Target, id, assignee)
			}
		}
	}
	job, undone := r.Begin(s.set, unlimited, survey), []string{}
	for _, v := range job.Visits() {
		creates, deletes := v.Plan(s.now, listing)
		for _, op := range slices.Concat(creates, deletes) {
			line := fmt.Sprint(op.Action, " ", op.Assignee.ID, " in ", v.Account.ID)
			if op.Failed() {
				v.Ended(s.now, op)
				continue
			}
			if transcript = append(transcript, line); s.answers[line].dies {
				return append(transcript, "dies")
			}
			s.answer(op, s.answers[line])
			v.Ended(s.now.Add(s.answers[line].takes), op)
		}
		if !v.Finish() {
			undone = append(undone, v.Account.ID)
		}
		if job.Tell(v.Report) {
			transcript = append(transcript, "the rule is stored first")
		}
	}
	report := job.End(undone)
	if transcript = append(transcript, report.Notes()...); report.Failure != "" {
		transcript = append(transcript, "fails: "+report.Failure[strings.Index(report.Failure, "could not"):])
	}
	return transcript
}

func (s *script) answer(op *Operation, a answer) {
	if a.state == NotAsked {
		a.state = Succeeded
	}
	for again := true; again && op.Excuse == ""; {
		if _, again = op.Saw(s.now, Status{State: a.state, Reason: "No."}); op.NeedsExcuse() {
			op.Excuse = a.excuse
		}
		again = again && a.state == Failed
	}
}
