package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
)

func TestAYieldIsHistoryThoughNoListCoveredIt(t *testing.T) {
	s := newStage(story{})
	s.play(strings.Fields("claim a1 P"))
	s.Now = s.Now.Add(time.Hour)
	s.Receive([]ledger.Request{s.request(strings.Fields("claim a2 new/Q"))})
	s.View.Policies = nil // Only references are listed for this claim.
	s.Advance()
	s.OverQuota(s.Ledger.Steps[0], "quota")
	s.takeSteps()
	if !slices.ContainsFunc(s.Ledger.Unrecorded, func(e ledger.Entry) bool { return e.Detail == string(ledger.Yielded) }) {
		t.Errorf("the history is %v", s.Ledger.Unrecorded)
	}
}
