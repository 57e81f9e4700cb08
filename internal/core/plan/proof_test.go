package plan_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// regrants are deploys whose last line gives back what the one before it took.
var regrants = map[string][]string{
	"a policy is claimed again":   {"claim a P", "release a", "claim b P"},
	"a removal is put back":       {"hand +X", "claim a exclusive", "release a rollback"},
	"a boundary returns":          {"claim a1 B boundary", "claim a2 C boundary", "release a2 rollback"},
	"a foreign boundary returns":  {"hand =X", "claim a B boundary adopt", "release a"},
	"a boundary is claimed again": {"claim a B boundary", "release a", "claim b B boundary"},
}

// leadingUp plays all but the last of the lines, and forgets their history.
func leadingUp(lines []string) *stage {
	s := newStage(story{})
	s.play(strings.Fields(lines[0]))
	s.play(strings.Fields(lines[1]))
	s.history = nil
	return s
}

// reversing plays the lines, and returns the last as a request that comes a second after the one before.
// For as long as it may, IAM then loses every write, and shows the target as it was before that one.
func reversing(lines []string) (s *stage, request ledger.Request, undone func() bool) {
	s = newStage(story{})
	s.play(strings.Fields(lines[0]))
	before := s.View
	s.play(strings.Fields(lines[1]))
	between, fresh := s.View, s.now.Add(timing.Staleness-time.Second)
	s.now = s.now.Add(time.Second)
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		switch {
		case s.now.After(fresh):
		case step.Kind == plan.Read:
			result.View = before
		case step.Kind == plan.Write:
			s.View = between
		}
	}
	s.history = nil
	return s, s.request(strings.Fields(lines[2])), func() bool {
		return slices.Equal(s.View.Policies, before.Policies) && s.View.Boundary == before.Boundary
	}
}

func (s *stage) actions() (actions []string) {
	for _, entry := range s.history {
		actions = append(actions, entry.Action)
	}
	return actions
}

func TestAReadFromBeforeOurOppositeChangeDoesNotHideLostWrites(t *testing.T) {
	reversals := maps.Clone(regrants)
	reversals["a policy is released"] = []string{"hand", "claim a P", "release a"}
	for name, lines := range reversals {
		s, request, undone := reversing(lines)
		s.serve(request)
		if report := s.Ledger.Outcome(request.ID).Report; !undone() || report.Failure != "" || len(report.Notes) > 0 {
			t.Errorf("%s: the role is %+v, and the report %+v", name, s.View, report)
		}
	}
}

func TestARequestWithNoTimeForProofSucceedsAndSaysSo(t *testing.T) {
	for name, lines := range regrants {
		s, request, _ := reversing(lines)
		request.Received, request.Deadline = s.now, s.now.Add(90*time.Second)
		s.serve(request)
		report := s.Ledger.Outcome(request.ID).Report
		if report.Failure != "" || !strings.Contains(strings.Join(report.Notes, " "), "Not proven") || !slices.Contains(s.actions(), "unproven") {
			t.Errorf("%s: the report is %+v, and the history %v", name, report, s.actions())
		}
		if took := s.now.Sub(request.Received); took > time.Second {
			t.Errorf("%s: it took %s", name, took)
		}
	}
}

func TestABoundarysRemovalThatIAMNeverConfirmsSaysSo(t *testing.T) {
	s, request, undone := reversing([]string{"hand", "claim a B boundary", "release a"})
	s.serve(request)
	report := s.Ledger.Outcome(request.ID).Report
	if undone() || report.Failure != "" || !strings.Contains(strings.Join(report.Notes, " "), "Not proven") || !slices.Contains(s.actions(), "unproven") {
		t.Errorf("the role is %+v, the report %+v, and the history %v", s.View, report, s.actions())
	}
}

func TestATwinDoesNotBelieveWhatWasNotProven(t *testing.T) {
	s, hurried, undone := reversing(regrants["a policy is claimed again"])
	hurried.Received, hurried.Deadline = s.now, s.now.Add(10*time.Second)
	s.serve(hurried)
	if s.serve(s.request(strings.Fields("claim c P"))); !undone() {
		t.Errorf("the twin succeeded, and the role has %v", s.View.Policies)
	}
}

func TestOnlyWhatAStaleReadCouldFakeIsWaitedFor(t *testing.T) {
	for name, lines := range map[string][]string{
		"a boundary that is new":      {"claim a1 B boundary", "claim a2 C boundary"},
		"a twin of that boundary":     {"claim a1 B boundary", "claim a2 C boundary", "release a1", "claim b C boundary"},
		"a detach that IAM confirms":  {"claim a P", "release a"},
		"a removal that IAM confirms": {"claim a B boundary", "release a"},
		"another policy in its place": {"claim a P", "release a", "claim b Q"},
	} {
		s := newStage(story{})
		began := s.now
		for _, line := range lines {
			s.serve(s.request(strings.Fields(line)))
		}
		if took := s.now.Sub(began); took > time.Second || slices.Contains(s.actions(), "unproven") {
			t.Errorf("%s: it took %s, and the history is %v", name, took, s.actions())
		}
	}
}

// whileAwaitingProof plays the lines a moment apart, and calls meanwhile when the last begins to wait.
func whileAwaitingProof(t *testing.T, lines []string, meanwhile func(*stage)) (s *stage, calls []string, report ledger.Report) {
	t.Helper()
	s = leadingUp(lines)
	s.meanwhile = func(step plan.Step, _ *plan.Result) {
		if step.Kind == plan.AwaitProof {
			s.meanwhile = nil
			meanwhile(s)
		}
	}
	request := s.request(strings.Fields(lines[2]))
	if calls = s.serve(request); s.meanwhile != nil {
		t.Fatalf("%v did not wait", lines)
	}
	return s, calls, s.Ledger.Outcome(request.ID).Report
}

func TestAGrantIsInTheHistoryOnceAndFromWhenItWasMade(t *testing.T) {
	for name, lines := range regrants {
		s, _, _ := whileAwaitingProof(t, lines, func(*stage) {})
		if len(s.history) != 1 || s.now.Sub(s.history[0].At) < timing.Staleness {
			t.Errorf("%s: at %s the history is %+v", name, s.now, s.history)
		}
	}
}

func TestABoundaryThatIsSetByHandDuringTheWaitStays(t *testing.T) {
	for name, lines := range regrants {
		s, _, report := whileAwaitingProof(t, lines, func(s *stage) {
			s.change(targets.Change{Action: targets.SetBoundary, Policy: policy("Lockdown")})
		})
		if s.View.Boundary != policy("Lockdown") || report.Failure != "" {
			t.Errorf("%s: the boundary is %s, and the report %+v", name, s.View.Boundary, report)
		}
	}
}

func TestAPrincipalThatIsDeletedDuringTheWaitEndsIt(t *testing.T) {
	for name, lines := range regrants {
		if _, calls, report := whileAwaitingProof(t, lines, func(s *stage) { s.View = targets.View{Missing: true} }); len(calls) != 1 || report.Failure != "" {
			t.Errorf("%s: the calls are %v, and the report %+v", name, calls, report)
		}
	}
}

func TestARequestThatWasAbandonedDuringTheWaitGrantsNothingLater(t *testing.T) {
	s, calls, report := whileAwaitingProof(t, regrants["a removal is put back"], func(s *stage) {
		s.now = s.now.Add(24 * time.Hour)
		s.change(targets.Change{Action: targets.Detach, Policy: policy("X")})
	})
	if len(s.View.Policies) > 0 || !strings.Contains(strings.Join(report.Notes, " "), "Not proven") {
		t.Errorf("the calls are %v, the role has %v, and the report is %+v", calls, s.View.Policies, report)
	}
}

// leftAwaitingProof serves a rollback that puts X back, until its round gives up the lock.
func leftAwaitingProof() *stage {
	lines := regrants["a removal is put back"]
	s := leadingUp(lines)
	s.leavesToAwaitProof = true
	s.serve(s.request(strings.Fields(lines[2])))
	s.history = nil
	return s
}

func TestAnyLaterRoundProvesAnAbandonedGrant(t *testing.T) {
	s := leftAwaitingProof()
	if s.play(strings.Fields("claim b Q")); len(s.Ledger.Jobs) > 0 || !slices.Equal(s.actions(), []string{"attach"}) {
		t.Errorf("%d jobs are left, and the history is %v", len(s.Ledger.Jobs), s.actions())
	}
}

func TestAnExclusiveListKeepsOffWhatWouldBeGrantedAgain(t *testing.T) {
	s := leftAwaitingProof()
	s.now, s.View.Policies = s.now.Add(timing.Staleness+time.Second), nil
	if calls := s.serve(s.request(strings.Fields("claim b Q exclusive"))); !slices.Equal(calls, []string{"+Q"}) {
		t.Errorf("the calls are %v", calls)
	}
}
