package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
)

// sighted has a round list somebody else's policy X, which the next lists then lack.
func sighted(lines ...string) *stage {
	s := newStage(story{})
	for _, line := range slices.Concat([]string{"hand +X"}, lines) {
		s.play(strings.Fields(line))
	}
	s.View.Policies, s.View.Paged = slices.DeleteFunc(s.View.Policies, policy("X").Is), true
	return s
}

func TestAPolicyThatPagesSkipIsStillSomebodyElses(t *testing.T) {
	for name, c := range map[string]struct {
		paged, skipped bool
		later          time.Duration
		want           ledger.Origin
	}{
		"pages skip it":                   {true, true, time.Second, ledger.Found},
		"one page shows that it went":     {false, false, time.Second, ledger.Ours},
		"pages show that it went":         {true, false, time.Second, ledger.Ours},
		"pages show, later, that it went": {true, false, 2 * time.Minute, ledger.Ours},
	} {
		s := sighted("claim a P")
		s.now, s.View.Paged = s.now.Add(c.later), c.paged
		if c.skipped {
			s.deleted, s.stale = s.View, 3
			s.View.Policies = append(slices.Clone(s.View.Policies), policy("X"))
		}
		s.serve(s.request(strings.Fields("claim b X")))
		if got := s.Ledger.Origin(policy("X")); got != c.want {
			t.Errorf("%s: the origin is %q, want %q", name, got, c.want)
		}
	}
}

func TestAPolicyThatPagesNoLongerShowIsNoReasonToRefuse(t *testing.T) {
	for _, claim := range []string{"claim b X fail", "claim b Q exclusive max:0"} {
		s := sighted("claim a P")
		request := s.request(strings.Fields(claim))
		if s.serve(request); s.Ledger.Outcome(request.ID).Failure != "" {
			t.Errorf("%s: %s", claim, s.Ledger.Outcome(request.ID).Failure)
		}
	}
}

func TestARollbackDoesNotPutBackAPolicyThatPagesNoLongerShowed(t *testing.T) {
	for name, c := range map[string]struct {
		before []string
		event  string
	}{
		"the list comes":      {[]string{"claim a P"}, "claim b Q exclusive"},
		"its last claim goes": {[]string{"claim a X", "claim b Q exclusive"}, "release a"},
	} {
		s := sighted(c.before...)
		s.serve(s.request(strings.Fields(c.event)))
		if calls := s.play(strings.Fields("release b rollback")); calls != "-Q" {
			t.Errorf("%s: the rollback makes the calls %q", name, calls)
		}
	}
}

func TestAClaimDoesNotWaitForAPolicyThatIsNothingToIt(t *testing.T) {
	s := sighted("claim a P")
	began := s.now
	if s.serve(s.request(strings.Fields("claim b Q"))); s.now.Sub(began) > time.Second {
		t.Errorf("it takes %s", s.now.Sub(began))
	}
}
