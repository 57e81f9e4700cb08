package stacks_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
)

var builder = attach.Target{Kind: attach.Role, Name: "builder"}

func TestPrincipalChanged(t *testing.T) {
	const (
		now      = 150
		never    = -1
		cleanup  = "130 UPDATE_COMPLETE_CLEANUP_IN_PROGRESS;"
		inPlace  = "105 UPDATE_IN_PROGRESS role Builder; 120 UPDATE_COMPLETE role Builder;"
		replaced = "105 UPDATE_IN_PROGRESS role builder; 106 UPDATE_IN_PROGRESS role next; 120 UPDATE_COMPLETE role next;"
		deleted  = "140 DELETE_IN_PROGRESS;"
	)
	for name, c := range map[string]struct {
		account
		want, pages int
	}{
		"a teardown of a stack never updated": {account{app: created + deleted}, never, 0},
		"a teardown of a stack at rest": {account{
			app: created + "20* UPDATE_IN_PROGRESS; 25 UPDATE_COMPLETE role builder;" + many(1000, "26 UPDATE_COMPLETE") + "30 UPDATE_COMPLETE;" + deleted,
		}, never, 1},
		"a teardown right after an update": {account{app: updating + inPlace + "131 UPDATE_COMPLETE;" + deleted}, 120, 1},
		"updated in place":                 {account{app: updating + inPlace + cleanup}, 120, 1},
		"still being updated":              {account{app: updating + "105 UPDATE_IN_PROGRESS role builder"}, now, 1},
		"an update that failed halfway":    {account{app: updating + "105 UPDATE_IN_PROGRESS role builder; 110 UPDATE_FAILED role builder"}, 110, 1},
		"replaced":                         {account{app: updating + replaced + cleanup}, never, 1},
		"updated, and then replaced":       {account{app: updating + "101 UPDATE_COMPLETE role builder;" + replaced + cleanup}, 101, 1},
		"a user of the same name":          {account{app: updating + "120 UPDATE_COMPLETE user builder;" + cleanup}, never, 1},
		"it may be a nested stack's":       {account{app: updating + "125 UPDATE_COMPLETE stack child;" + cleanup}, 125, 1},
		"it is not the nested stack's":     {account{app: updating + replaced + "125 UPDATE_COMPLETE stack child;" + cleanup}, never, 1},

		"the root is being updated":      {account{root: updating + cleanup, app: updating + cleanup}, now, 1},
		"its own, in a nested stack":     {account{root: updating + cleanup, app: updating + replaced + cleanup}, never, 1},
		"its own, by an older event":     {account{root: updating, app: created + "20* UPDATE_IN_PROGRESS; 25 UPDATE_COMPLETE role builder; 140 UPDATE_ROLLBACK_IN_PROGRESS"}, never, 1},
		"its own no longer":              {account{root: updating, app: created + "20* UPDATE_IN_PROGRESS; 25 UPDATE_COMPLETE role builder; 30 DELETE_SKIPPED role builder; 140 UPDATE_ROLLBACK_IN_PROGRESS"}, now, 1},
		"the root's, before a teardown":  {account{root: updating + inPlace + "131 UPDATE_COMPLETE;" + deleted, app: created + deleted}, 120, 2},
		"a sibling's, before a teardown": {account{root: updating + "125 UPDATE_COMPLETE stack sibling; 131 UPDATE_COMPLETE;" + deleted, app: created + deleted}, 125, 2},
		"a root at rest is torn down":    {account{root: created + deleted, app: created + deleted}, never, 1},

		"the events are denied": {account{app: updating + cleanup, eventsError: "AccessDenied"}, now, 1},
		"no such stack":         {account{}, now, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(second(now)))
			var want time.Time
			if c.want != never {
				want = second(c.want)
			}
			got, err := stacks.PrincipalChanged(t.Context(), &c.account, "app", builder, time.Minute)
			if err != nil || !got.Equal(want) || c.account.pages != c.pages {
				t.Errorf("%s: got %v, %v from %d pages; want %v from %d", name, got, err, c.account.pages, want, c.pages)
			}
		})
	}
}

func TestAnInterruptedSearchRulesNothingOut(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := stacks.PrincipalChanged(ctx, &account{app: updating}, "app", builder, time.Minute); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
