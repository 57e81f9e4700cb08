package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
)

func TestAPolicyThatPagesSkipIsStillSomebodyElses(t *testing.T) {
	for name, c := range map[string]struct {
		paged bool
		later time.Duration
		found bool
	}{
		"pages skip it":                   {true, time.Second, true},
		"one page shows that it went":     {false, time.Second, false},
		"pages show, later, that it went": {true, 2 * time.Minute, false},
	} {
		s := newStage(story{})
		s.play(strings.Fields("hand +X"))
		s.play(strings.Fields("claim a P"))
		s.See(s.View)

		s.Now = s.Now.Add(c.later)
		view := s.View
		view.Policies, view.Paged = view.Policies[1:], c.paged
		s.See(view)
		s.Receive([]ledger.Request{s.request(strings.Fields("claim b X"))})
		s.Advance()
		if found := s.Ledger.Attachment(policy("X")).Found; found != c.found {
			t.Errorf("%s: found is %v", name, found)
		}
	}
}
