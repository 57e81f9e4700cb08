package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// If each holder began again at the first write, holders that keep dying would never reach the last.
func TestANewHolderRepeatsOnlyTheCallsThatNoReadProves(t *testing.T) {
	for name, c := range map[string]struct {
		before, event, made string
		later               time.Duration
		meanwhile           func(*stage)
		joins               string
		want                string
	}{
		"attaches":                    {event: "claim a P Q", made: "+P", later: time.Minute, want: "Q"},
		"detaches":                    {before: "claim a P Q", event: "release a", made: "-P", later: time.Minute, want: "Q"},
		"a boundary":                  {event: "claim a B boundary", made: "=B", later: time.Minute},
		"the read may be older":       {event: "claim a P Q", made: "+P", later: 59 * time.Second, want: "P Q"},
		"a claim has just joined":     {event: "claim a P Q", made: "+P", later: time.Minute, joins: "claim b P", want: "P Q"},
		"pages may have skipped it":   {before: "claim a P Q", event: "release a", made: "-P", later: time.Minute, want: "P Q", meanwhile: func(s *stage) { s.View.Paged = true }},
		"the list may be of the last": {event: "claim a P Q", made: "+P", later: time.Minute, want: "P Q", meanwhile: func(s *stage) { s.View.Identity.ID, s.View.Identity.Created = "second", s.now }},
	} {
		s := newStage(story{})
		if c.before != "" {
			s.play(strings.Fields(c.before))
			s.now = s.now.Add(time.Hour)
		}
		requests := []ledger.Request{s.request(strings.Fields(c.event))}
		s.diesAfterStoring(t, s.View, requests...)
		s.change(targets.Change{Action: actions[c.made[0]], Policy: policy(c.made[1:])})

		s.now, s.history = s.now.Add(c.later), nil
		if c.meanwhile != nil {
			c.meanwhile(s)
		}
		if c.joins != "" {
			requests = append(requests, s.request(strings.Fields(c.joins)))
		}
		var called []string
		s.meanwhile = func(step plan.Step, _ *plan.Result) {
			if step.Kind == plan.Write {
				called = append(called, short(step.Change.Policy))
			}
		}
		s.serve(requests...)
		if got := strings.Join(slices.Compact(called), " "); got != c.want {
			t.Errorf("%s: the calls are for %q, want %q", name, got, c.want)
		}
		if !slices.ContainsFunc(s.history, func(entry ledger.HistoryEntry) bool { return entry.Policy == policy(c.made[1:]) }) {
			t.Errorf("%s: the history lacks %s", name, c.made)
		}
	}
}
