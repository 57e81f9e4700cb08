package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
)

func TestAFailedExclusiveListLeavesASharedRemovalToItsTwin(t *testing.T) {
	s := newStage(story{})
	s.play(strings.Fields("hand +X"))
	hurried, twin := s.request(strings.Fields("claim a P exclusive")), s.request(strings.Fields("claim b P exclusive"))
	hurried.Deadline = s.Now.Add(time.Second)
	s.Receive([]ledger.Request{hurried, twin})
	s.Advance()

	// The first lapses, and its event withdraws it too.
	s.Now = hurried.Deadline
	s.Receive([]ledger.Request{s.request(strings.Fields("release a rollback"))})
	s.Advance()
	if calls := s.takeSteps(); !slices.Equal(calls, []string{"+P", "-X"}) {
		t.Errorf("the round makes the calls %v", calls)
	}
	s.Settle()
	if calls := s.play(strings.Fields("release b rollback")); calls != "-P +X" {
		t.Errorf("the twin's rollback makes the calls %s", calls)
	}
}
