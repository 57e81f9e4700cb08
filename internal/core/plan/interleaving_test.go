package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// These stories need more than one request in a round, or a round that is cut short.

// diesAfterStoring runs a round until it has stored its intent.
func (s *stage) diesAfterStoring(t *testing.T, view targets.View, requests ...ledger.Request) {
	t.Helper()
	round := plan.NewRound(s.Ledger, s.Limits, requests[0].ID)
	if step := round.Next(s.now, plan.Result{Requests: requests}); step.Kind != plan.Read {
		t.Fatalf("the round begins with %+v", step)
	}
	if step := round.Next(s.now, plan.Result{View: view}); step.Kind != plan.Store {
		t.Fatalf("the round goes on with %+v, and has stored nothing", step)
	}
}

func TestAFailedExclusiveListLeavesASharedRemovalToItsTwin(t *testing.T) {
	s := newStage(story{})
	s.play(strings.Fields("hand +X"))
	hurried, twin := s.request(strings.Fields("claim a P exclusive")), s.request(strings.Fields("claim b P exclusive"))
	hurried.Deadline = s.now.Add(time.Second)
	s.diesAfterStoring(t, s.View, hurried, twin)

	// The first is overdue, and its event withdraws it too.
	s.now = hurried.Deadline
	if calls := s.serve(s.request(strings.Fields("release a rollback")), twin); !slices.Equal(calls, []string{"+P", "-X"}) {
		t.Errorf("the round makes the calls %v", calls)
	}
	if calls := s.play(strings.Fields("release b rollback")); calls != "-P +X" {
		t.Errorf("the twin's rollback makes the calls %s", calls)
	}
}

func TestWritesPlannedOnTheDeletedRoleStandOnlyForNewClaims(t *testing.T) {
	for event, want := range map[string][]string{"repair a": nil, "claim b Q": {"+Q"}} {
		s := newStage(story{})
		s.play(strings.Fields("claim a Admin"))
		s.play([]string{"remake"})
		s.now = s.now.Add(5 * time.Second)
		request := s.request(strings.Fields(event))
		s.diesAfterStoring(t, s.deleted, request)
		if got := s.serve(request); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", event, got, want)
		}
	}
}

func TestWhatADeadHolderMayHaveAttachedIsOurs(t *testing.T) {
	s := newStage(story{})
	s.diesAfterStoring(t, s.View, s.request(strings.Fields("claim a P")))
	s.change(targets.Change{Action: targets.Attach, Policy: policy("P")})
	if calls := s.serve(s.request(strings.Fields("release a rollback"))); !slices.Equal(calls, []string{"-P"}) {
		t.Errorf("the release makes the calls %v", calls)
	}
}

func TestTheHistorySaysWhatEachChangeWasFor(t *testing.T) {
	s := newStage(story{quota: 2})
	for line := range strings.Lines("hand +X\nclaim a1 P X\nclaim a2 Q X\nrelease a1\nrelease a2\nclaim b X adopt\nrelease b leave") {
		s.play(strings.Fields(line))
	}
	var got []string
	for _, entry := range s.history {
		if entry.Action == "attach" || entry.Action == "detach" {
			entry.Action += " " + entry.Detail
		}
		got = append(got, entry.Action+" "+short(entry.Policy))
	}
	want := []string{"attach claimed P", "detach yielded P", "attach claimed Q", "keep X", "detach released Q", "adopt X", "leave X"}
	if !slices.Equal(got, want) {
		t.Errorf("the history is %q, want %q", got, want)
	}
}

func TestAnUndoDoesNotGrantWhatWeNeverRemoved(t *testing.T) {
	s := newStage(story{})
	s.play(strings.Fields("hand +Admin"))
	request := s.request(strings.Fields("claim a Missing exclusive"))
	request.Received = s.now
	s.meanwhile = func(step plan.Step, _ *plan.Result) {
		if step.Kind == plan.Wait {
			s.change(targets.Change{Action: targets.Detach, Policy: policy("Admin")})
		}
	}
	if calls := s.serve(request); len(calls) > 0 {
		t.Errorf("the round makes the calls %v", calls)
	}
}

func TestAPrincipalThatWasMissingIsCheckedOnceItAppears(t *testing.T) {
	s := newStage(story{})
	s.View.Identity.Path = attach.ProviderPath
	first, second := s.request(strings.Fields("claim a P")), s.request(strings.Fields("claim b Q exclusive"))
	first.Received, second.Received = s.now, s.now
	s.deleted, s.stale = targets.View{Missing: true}, 2
	// The second request widens the scope just after a read has found nothing.
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		if step.Kind == plan.Store {
			result.Requests = []ledger.Request{second}
		}
	}
	if calls := s.serve(first); len(calls) > 0 || !strings.Contains(s.Ledger.Outcome(first.ID).Failure, "never a target") {
		t.Errorf("the round makes the calls %v, and ends with %+v", calls, s.Ledger.Outcome(first.ID))
	}
}

func TestNotFoundIsNoProofThatASetIsInNoAccount(t *testing.T) {
	for accounts, fails := range map[string]bool{"": false, "111111111111": true} {
		s := newStage(story{})
		s.Ledger.Target.Kind = attach.PermissionSet
		s.play(strings.Fields("claim a Admin"))
		s.Ledger.Claims[0].Provision = true
		s.meanwhile = func(step plan.Step, result *plan.Result) {
			if result.Accounts = strings.Fields(accounts); step.Kind == plan.Provision {
				result.Refusal = &targets.Refusal{Cause: targets.NotFound, Reason: "not found"}
			}
		}
		if got := s.play(strings.Fields("release a")); strings.Contains(got, "fails:") != fails || s.Ledger.NeedsProvisioning != fails {
			t.Errorf("in the accounts %q: %s", accounts, got)
		}
	}
}

func TestAListThatKeepsAPolicyFromBeingPutBackMustPutItBackItself(t *testing.T) {
	s := newStage(story{})
	s.play(strings.Fields("hand +X"))
	s.play(strings.Fields("claim a exclusive"))
	rollback, list := s.request(strings.Fields("release a rollback")), s.request(strings.Fields("claim b exclusive"))
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		if step.Kind == plan.Store {
			result.Requests = []ledger.Request{list}
		}
	}
	if calls := s.serve(rollback); len(calls) > 0 {
		t.Fatalf("the round makes the calls %v", calls)
	}
	s.meanwhile = nil
	if got := s.play(strings.Fields("release b rollback")); got != "+X" {
		t.Errorf("the second rollback does %q", got)
	}
}

func TestADeadHoldersAttachIsTakenBackThoughAReadMissesThePrincipal(t *testing.T) {
	s := newStage(story{})
	s.play(strings.Fields("claim a P"))
	s.Ledger.Attachment(policy("P")).Write.InFlight = true
	s.deleted, s.stale = targets.View{Missing: true}, 3
	if got := s.play(strings.Fields("release a rollback")); got != "-P" {
		t.Errorf("the rollback does %q", got)
	}
}

func TestAClosedAccountDoesNotExcuseAPolicyThatFoundNoRoom(t *testing.T) {
	s := newStage(story{quota: 1})
	s.Ledger.Target.Kind = attach.PermissionSet
	for _, line := range []string{"hand +X", "claim a exclusive", "claim b P"} {
		s.play(strings.Fields(line))
	}
	s.Ledger.Claim("a").Provision = true
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		if step.Kind == plan.Provision {
			result.Refusal = &targets.Refusal{Cause: targets.Permanent, Reason: "denied"}
		}
	}
	request := s.request(strings.Fields("release a rollback"))
	s.serve(request)
	if outcome := s.Ledger.Outcome(request.ID); outcome.Failure != "quota" || outcome.Unprovisioned {
		t.Errorf("the rollback ends with %+v", outcome)
	}
}

func TestABoundaryThatCannotReturnNamesTheOneThatStays(t *testing.T) {
	for before, says := range map[string]string{"claim a1 C boundary": "policy/C stays as its boundary", "hand =": "It has no boundary now"} {
		s := newStage(story{})
		s.play(strings.Fields(before))
		request := s.request(strings.Fields("claim a2 Missing boundary rollback"))
		s.serve(request)
		if notes := s.Ledger.Outcome(request.ID).Notes; len(notes) != 1 || !strings.Contains(notes[0], says) {
			t.Errorf("after %s: %q", before, notes)
		}
	}
}

func TestAListThatSkipsAPolicyDoesNotProveADetachThatWasRefused(t *testing.T) {
	s := newStage(story{})
	s.Ledger.Target.Kind = attach.PermissionSet
	s.play(strings.Fields("claim a P"))
	refused := false
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		if step.Kind == plan.Write && !refused {
			s.change(targets.Change{Action: targets.Attach, Policy: policy("P")})
			refused, *result = true, plan.Result{Refusal: &targets.Refusal{Cause: targets.Busy, Reason: "conflict"}}
			s.deleted, s.stale = targets.View{Identity: s.View.Identity}, 1
			s.deleted.Paged = true
		}
	}
	if s.play(strings.Fields("release a")); len(s.View.Policies) > 0 {
		t.Errorf("the set still has %v", s.View.Policies)
	}
}

func TestAYieldStandsThoughAnotherClaimInterruptedItsDetach(t *testing.T) {
	s := newStage(story{quota: 1})
	s.play(strings.Fields("claim a1 P"))
	successor, rival := s.request(strings.Fields("claim a2 Q")), s.request(strings.Fields("claim b P"))
	// Lists go on showing P until the rival has tried to attach it.
	s.deleted, s.stale = s.View, 1000
	s.deleted.Policies = []attach.Policy{policy("P")}
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		switch {
		case step.Kind == plan.Write && policy("Q").In(s.View.Policies) && len(s.deleted.Policies) == 1:
			s.deleted.Policies = append(s.deleted.Policies, policy("Q"))
		case step.Kind == plan.Store && policy("Q").In(s.View.Policies):
			result.Requests = []ledger.Request{rival}
		case step.Kind == plan.Write && step.Change.Action == targets.Attach && step.Change.Policy == policy("P"):
			s.stale = 0
		}
	}
	s.serve(successor)
	s.meanwhile = nil
	if outcome := s.Ledger.Outcome(rival.ID); outcome == nil || outcome.Failure != "quota" {
		t.Fatalf("the rival ends with %+v", outcome)
	}
	if got := s.play(strings.Fields("release a2 rollback")); got != "-Q +P" {
		t.Errorf("the rollback does %q", got)
	}
}

func TestALostRemovalOfANewBoundaryIsMadeAgain(t *testing.T) {
	s := newStage(story{})
	s.play(strings.Fields("claim a B boundary"))
	lost := false
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		switch {
		case step.Kind == plan.Write && !lost:
			// The next read is from before the boundary was set.
			lost, s.deleted, s.stale, s.View.Boundary = true, s.View, 1, policy("B")
		case result.AlreadyMade:
			*result = plan.Result{Refusal: &targets.Refusal{Cause: targets.Permanent, Reason: "denied"}}
		}
	}
	request := s.request(strings.Fields("release a rollback"))
	s.serve(request)
	if outcome := s.Ledger.Outcome(request.ID); s.View.Boundary != "" || outcome.Failure != "" {
		t.Errorf("the boundary is %q, and the rollback ends with %+v", s.View.Boundary, outcome)
	}
}

func TestADetachOfWhatWasJustAttachedOutlastsAReadThatMissesThePrincipal(t *testing.T) {
	s := newStage(story{})
	s.play(strings.Fields("claim old Q"))
	s.play(strings.Fields("claim a P"))
	missed := false
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		if step.Kind == plan.Write && !missed {
			s.change(targets.Change{Action: targets.Attach, Policy: policy("P")})
			missed, *result = true, plan.Result{Refusal: &targets.Refusal{Cause: targets.Busy, Reason: "not found yet"}}
			s.deleted, s.stale = targets.View{Missing: true}, 1
		}
	}
	if s.serve(s.request(strings.Fields("release a rollback"))); policy("P").In(s.View.Policies) {
		t.Errorf("the role still has %v", s.View.Policies)
	}
}

func TestAListThatKeepsAPolicyFromBeingPutBackOwesItsReturn(t *testing.T) {
	s := newStage(story{})
	s.play(strings.Fields("hand +X"))
	stale := s.View
	s.play(strings.Fields("claim a exclusive"))
	// The second list still sees the policy, and its detach is in flight when the first rolls back.
	second := s.request(strings.Fields("claim b exclusive"))
	s.diesAfterStoring(t, stale, second)
	if calls := s.serve(s.request(strings.Fields("release a rollback")), second); len(calls) > 0 {
		t.Errorf("the round makes the calls %v", calls)
	}
	if calls := s.play(strings.Fields("release b rollback")); calls != "+X" {
		t.Errorf("the second list's rollback makes the calls %q", calls)
	}
}
