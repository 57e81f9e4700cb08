package stacks_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
)

const (
	creating = "0 CREATE_IN_PROGRESS;"
	created  = creating + "10 CREATE_COMPLETE;"
	updating = created + "100* UPDATE_IN_PROGRESS;"
)

func TestDescribe(t *testing.T) {
	undoneCreation := owner.Deploy{RollingBack: true, Deleting: true, MovedOn: true, Began: second(0)}
	undoneUpdate := owner.Deploy{RollingBack: true, Began: second(100), Updated: second(100)}
	teardown := owner.Deploy{Deleting: true, MovedOn: true}
	for name, c := range map[string]struct {
		app, root history
		want      owner.Deploy
		pages     int
	}{
		"no such stack": {},
		"creating":      {app: creating},
		"updating":      {app: updating, want: owner.Deploy{Updated: second(100)}},
		"cleaning up":   {app: updating + "110 UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", want: owner.Deploy{CleaningUp: true, Updated: second(100)}},

		"an update's rollback":                {app: updating + "150 UPDATE_ROLLBACK_IN_PROGRESS", want: undoneUpdate, pages: 1},
		"LastUpdatedTime moves at a rollback": {app: updating + "120 UPDATE_IN_PROGRESS stack child; 600* UPDATE_ROLLBACK_IN_PROGRESS", want: undoneUpdate, pages: 1},
		"a rollback is continued":             {app: updating + "150 UPDATE_ROLLBACK_IN_PROGRESS; 160 UPDATE_ROLLBACK_FAILED; 400* UPDATE_ROLLBACK_IN_PROGRESS", want: undoneUpdate, pages: 1},
		"the rollback of a later deploy":      {app: created + "600* UPDATE_IN_PROGRESS; 610 UPDATE_ROLLBACK_IN_PROGRESS", want: owner.Deploy{Updated: second(600), MovedOn: true}, pages: 1},
		"a creation's rollback":               {app: creating + "20 ROLLBACK_IN_PROGRESS", want: owner.Deploy{RollingBack: true, Deleting: true, Began: second(0)}},
		"a change set's creation is rolled back": {
			app:  "0 REVIEW_IN_PROGRESS; 50* CREATE_IN_PROGRESS; 60* ROLLBACK_IN_PROGRESS",
			want: owner.Deploy{RollingBack: true, Deleting: true, Began: second(50), Updated: second(50)}, pages: 1,
		},

		"a teardown":                       {app: created + "200 DELETE_IN_PROGRESS", want: teardown, pages: 1},
		"a teardown is repeated":           {app: created + "200 DELETE_IN_PROGRESS; 210 DELETE_FAILED; 300 DELETE_IN_PROGRESS", want: teardown, pages: 1},
		"a teardown after a failed update": {app: updating + "110 UPDATE_FAILED; 200 DELETE_IN_PROGRESS", want: owner.Deploy{Deleting: true, MovedOn: true, Updated: second(100)}, pages: 1},
		"OnFailure=DELETE":                 {app: creating + "5 CREATE_COMPLETE stack child; 20 DELETE_IN_PROGRESS", want: undoneCreation, pages: 1},
		"CREATE_FAILED, then deleted":      {app: creating + many(300, "5 CREATE_COMPLETE") + "20 CREATE_FAILED; 200 DELETE_IN_PROGRESS", want: undoneCreation, pages: 1},
		"ROLLBACK_FAILED, then deleted":    {app: creating + "20 ROLLBACK_IN_PROGRESS; 30 ROLLBACK_FAILED; 200 DELETE_IN_PROGRESS", want: undoneCreation, pages: 1},
		"created at the second try, then deleted": {
			app:  creating + "20 CREATE_FAILED; 100* UPDATE_IN_PROGRESS; 110 UPDATE_COMPLETE; 200 DELETE_IN_PROGRESS",
			want: owner.Deploy{Deleting: true, MovedOn: true, Updated: second(100)}, pages: 1,
		},
		"failed at the second try too, then deleted": {
			app:  creating + "20 CREATE_FAILED; 100* UPDATE_IN_PROGRESS; 110 UPDATE_FAILED; 200 DELETE_IN_PROGRESS",
			want: owner.Deploy{RollingBack: true, Deleting: true, MovedOn: true, Began: second(0), Updated: second(0)}, pages: 1,
		},
		"a long history is not read": {app: creating + many(5000, "5 CREATE_COMPLETE") + "10 CREATE_COMPLETE; 200 DELETE_IN_PROGRESS;" + many(150, "201 DELETE_IN_PROGRESS"), want: teardown, pages: 2},

		"nested, and the root rolls back": {root: updating + "150* UPDATE_ROLLBACK_IN_PROGRESS", app: created + "160* UPDATE_IN_PROGRESS", want: undoneUpdate, pages: 1},
		"nested, and first to roll back":  {root: updating, app: created + "120* UPDATE_IN_PROGRESS; 130* UPDATE_ROLLBACK_IN_PROGRESS", want: undoneUpdate},
		"nested in a root that failed":    {root: creating + "40 DELETE_IN_PROGRESS", app: "5 CREATE_IN_PROGRESS; 9 CREATE_COMPLETE; 41 DELETE_IN_PROGRESS", want: undoneCreation, pages: 1},
		"nested in a teardown":            {root: created + "40 DELETE_IN_PROGRESS", app: created + "41 DELETE_IN_PROGRESS", want: teardown, pages: 2},
		"nested, never created, removed":  {root: updating + "110 UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", app: creating + "9 CREATE_FAILED; 111 DELETE_IN_PROGRESS", want: undoneCreation, pages: 1},
		"nested, and updated by itself":   {root: created, app: updating + "150 UPDATE_ROLLBACK_IN_PROGRESS", want: undoneUpdate, pages: 1},
	} {
		a := &account{app: c.app, root: c.root}
		got, err := stacks.Describe(t.Context(), a, "app", second(500))
		if diff := cmp.Diff(c.want, got); diff != "" || err != nil || a.pages != c.pages {
			t.Errorf("%s: %d pages of events, want %d; error %v; -want +got:\n%s", name, a.pages, c.pages, err, diff)
		}
	}
}

func TestAProcessReadsTheEventsOfEachOperationOnce(t *testing.T) {
	a := &account{}
	client := stacks.Remembering(a)
	const again = "160 UPDATE_ROLLBACK_COMPLETE; 300* UPDATE_IN_PROGRESS; 310 UPDATE_ROLLBACK_IN_PROGRESS;"
	for _, step := range []struct {
		events history
		began  int
	}{{updating + "150 UPDATE_ROLLBACK_IN_PROGRESS;", 100}, {again, 300}} {
		a.app, a.pages = a.app+step.events, 0
		for range 500 {
			if got, err := stacks.Describe(t.Context(), client, "app", second(500)); err != nil || !got.Began.Equal(second(step.began)) {
				t.Fatalf("got %+v, %v; want the deploy of second %d", got, err, step.began)
			}
		}
		if a.pages != 1 {
			t.Errorf("%d pages read", a.pages)
		}
	}
}

func TestADeletionIsNotGuessedAtWhenItsEventsAreDenied(t *testing.T) {
	a := &account{app: creating + "20 DELETE_IN_PROGRESS", eventsError: "AccessDenied"}
	client := stacks.Remembering(a)
	if got, err := stacks.Describe(t.Context(), client, "app", second(500)); err == nil || !strings.Contains(err.Error(), "cloudformation:DescribeStackEvents") {
		t.Errorf("got %+v, %v", got, err)
	}
	a.eventsError = ""
	if got, err := stacks.Describe(t.Context(), client, "app", second(500)); err != nil || !got.RollingBack {
		t.Errorf("once allowed, got %+v, %v", got, err)
	}
}

func TestUpdateFailed(t *testing.T) {
	for name, c := range map[string]struct {
		app  history
		want bool
	}{
		"in this update":           {updating + "110 UPDATE_FAILED queue q", true},
		"and the stack has failed": {updating + "110 UPDATE_FAILED queue q; 600 UPDATE_FAILED", true},
		"in the update before":     {updating + "110 UPDATE_FAILED queue q; 120 UPDATE_FAILED; 200* UPDATE_IN_PROGRESS", false},
		"of another resource":      {updating + "110 UPDATE_FAILED role r", false},
		"after the event was sent": {updating + "501 UPDATE_FAILED queue q", false},
	} {
		got, err := stacks.UpdateFailed(t.Context(), &account{app: c.app}, attach.Owner{StackID: "app", LogicalID: "queue"}, second(500))
		if got != c.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
}

func TestOnlyAStackThatDoesNotExistIsTakenForGone(t *testing.T) {
	a := &account{app: creating + "20 DELETE_IN_PROGRESS", eventsError: "ValidationError"}
	if got, err := stacks.Describe(t.Context(), a, "app", second(500)); err == nil {
		t.Errorf("a refused request gave %+v", got)
	}
}
