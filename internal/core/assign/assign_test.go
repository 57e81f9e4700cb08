package assign

import (
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

var (
	dies    = answer{dies: true}
	fails   = answer{state: Failed}
	busy    = answer{state: Busy}
	deleted = answer{state: Failed, excuse: "the group no longer exists"}
	closed  = answer{state: Refused, excuse: "the account is closed"}
)

func TestAnAssignmentGoesWithItsLastRuleUnlessItWasFound(t *testing.T) {
	s := newScript(t)
	s.listed = []string{"found"}
	s.play(s.apply("first", "sre", "found"), "create sre in a", "create found in a")
	s.play(s.apply("second", "sre"), "create sre in a")
	s.play(s.release("first"), "These assignments stay, because they were there before any rule and IfAlreadyAttached is not Adopt: Set:group/found:a.")
	s.play(s.release("second"), "delete sre in a")
}

func TestExclusiveOverrulesKeepUnlessItsStackIsGoingToo(t *testing.T) {
	for teardown, want := range map[bool]string{
		false: "delete found in a",
		true:  "These assignments stay, because they were there before any rule and IfAlreadyAttached is not Adopt: Set:group/found:a.",
	} {
		s := newScript(t)
		s.listed = []string{"found"}
		s.play(s.apply("keeping", "found"), "create found in a")
		s.play(exclusive(s.apply("strict")))
		release := s.release("keeping")
		release.Teardown = teardown
		s.play(release, want)
	}
}

func TestOnlyAnOperationThatBeganAfterARequestSparesItACall(t *testing.T) {
	s := newScript(t)
	early, first := s.apply("early", "sre"), s.apply("first", "sre")
	s.answers = map[string]answer{"create sre in a": {takes: 3 * time.Second}}
	s.play(first, "create sre in a")
	s.play(early)
	// It was asked for before that status was read, but a person may have deleted the assignment by then.
	s.play(s.apply("late", "sre"), "create sre in a")
}

func TestARollbackDoesNotBringBackWhatWasToGoWithItsRule(t *testing.T) {
	s := newScript(t)
	s.play(s.apply("old", "sre"), "create sre in a")
	s.answers = map[string]answer{"delete sre in a": dies}
	s.play(s.release("old"), "delete sre in a", "dies")

	s.listed = []string{"sre", "vendor"}
	s.play(exclusive(s.apply("new", "devs")), "create devs in a", "delete sre in a", "delete vendor in a")
	s.play(rollback(s.release("new")), "create vendor in a", "delete devs in a")
}

func TestWhatWeMayHaveDeletedIsOursOnceARuleMakesIt(t *testing.T) {
	s := newScript(t)
	s.listed, s.answers = []string{"vendor"}, map[string]answer{"delete vendor in a": dies}
	s.play(exclusive(s.apply("strict")), "delete vendor in a", "dies")
	// The delete went through, and the list is stale.
	s.play(s.apply("other", "vendor"), "create vendor in a")
	s.play(s.release("strict"))
	s.play(s.release("other"), "delete vendor in a")
}

func TestARollbackMakesThatSomebodyElsesAgain(t *testing.T) {
	s := newScript(t)
	s.listed, s.answers = []string{"vendor"}, map[string]answer{"delete vendor in a": dies}
	s.play(exclusive(s.apply("strict")), "delete vendor in a", "dies")
	s.play(s.apply("other", "vendor"), "create vendor in a")
	s.play(rollback(s.release("strict")), "create vendor in a")
	s.play(rollback(s.release("other")))
}

func TestARollbackGivesUpOnlyOnWhatCannotBeMade(t *testing.T) {
	s := newScript(t)
	s.listed = []string{"vendor"}
	s.play(exclusive(s.apply("strict")), "delete vendor in a")
	s.answers = map[string]answer{"create vendor in a": fails}
	s.play(rollback(s.release("strict")), "create vendor in a", "fails: could not be created. AWS says: No.")
	s.answers = map[string]answer{"create vendor in a": deleted}
	s.play(rollback(s.release("strict")), "create vendor in a", "the rule is stored first",
		"These assignments could not be put back: Set:group/vendor:a (the group no longer exists).")
}

func TestARollbackSucceedsWithoutADeletedGroupAndLeavesItsAccountToThePass(t *testing.T) {
	s := newScript(t)
	s.answers = map[string]answer{"create sre in a": deleted}
	s.play(rollback(s.apply("back", "sre")), "create sre in a", "the rule is stored first",
		"These assignments could not be put back: Set:group/sre:a (the group no longer exists).")
	rule := s.set.Rules["back"]
	if came, _ := s.set.Moved("back", s.tree, attach.Scope{Units: []string{"root"}}); rule.Stage != Applied || rule.Covered != "" || len(came) != 1 {
		t.Errorf("a pass would find nothing lacking: %+v, %v", rule, came)
	}
}

func TestAFailureSaysThatItsAccountHasGone(t *testing.T) {
	s := newScript(t)
	s.answers = map[string]answer{"create sre in a": closed}
	s.play(s.apply("rule", "sre"), "create sre in a", "fails: could not be created. The account is closed. AWS says: No.")
}

func TestWhatStayedIsNamedAfterACrash(t *testing.T) {
	s := newScript(t)
	s.organise("a", "b")
	s.play(s.apply("rule", "sre"), "create sre in a", "create sre in b")
	release := s.release("rule")
	s.answers = map[string]answer{"delete sre in a": closed, "delete sre in b": dies}
	s.play(release, "delete sre in a", "the rule is stored first", "delete sre in b", "dies")
	s.play(release, "delete sre in b", "AWS would not delete these assignments, so they may still exist: Set:group/sre:a (the account is closed).")
}

func TestAnExcusedOperationIsNotAskedForAgainWhileAnotherWaitsBehindIt(t *testing.T) {
	s := newScript(t)
	s.play(s.apply("rule", "sre", "devs"), "create sre in a", "create devs in a")
	const stayed = "AWS would not delete these assignments, so they may still exist: Set:group/sre:a (the account is closed)"
	release := s.release("rule")
	s.answers = map[string]answer{"delete sre in a": closed, "delete devs in a": busy}
	s.play(release, "delete sre in a", "delete devs in a", "the rule is stored first", stayed+".")
	s.answers = map[string]answer{"delete devs in a": closed}
	s.play(release, "delete devs in a", "the rule is stored first", stayed+", Set:group/devs:a (the account is closed).")

	// The account is reopened, and a later request asks again.
	s.listed = []string{"sre", "devs"}
	s.play(exclusive(s.apply("strict")), "delete sre in a", "delete devs in a")
}

func TestALaterTurnGoesOnFromTheFirstAccountThatIsNotDone(t *testing.T) {
	s := newScript(t)
	s.organise("b", "c", "d")
	request := s.apply("rule", "sre")
	s.answers = map[string]answer{"create sre in c": busy}
	s.play(request, "create sre in b", "create sre in c", "create sre in d")
	if from := request.From(s.set.Rules["rule"]); from != "c" {
		t.Fatalf("it goes on from %q", from)
	}
	// Another tree can have changed anything below that.
	s.organise("a", "c", "d")
	request.Tree = s.tree
	s.answers = map[string]answer{"create sre in c": busy}
	s.play(request, "create sre in a", "create sre in c", "delete sre in b")
	// So can a release, which has all the accounts still to do.
	s.play(s.release("rule"), "delete sre in a", "delete sre in d")
}

func TestARestoredRuleStillRefusesAnOlderTree(t *testing.T) {
	s := newScript(t)
	older := s.apply("rule", "sre")
	s.organise("a", "b")
	s.play(s.apply("rule", "sre"), "create sre in a", "create sre in b")
	restore := rollback(s.apply("rule", "sre"))
	restore.Op, restore.Tree = Restore, nil
	s.play(restore)
	older.Op, older.Since = Revoke, s.now.Add(time.Second)
	if _, over := older.Over(s.set.Rules["rule"]); !over {
		t.Error("a pass would revoke an account that came after it read the organisation")
	}
}

func TestAWildcardInExceptDoesNotMatchAnID(t *testing.T) {
	vendor := attach.Assignee{Kind: attach.Group, ID: "de11f0a2-0000-4000-8000-000000000000", Name: "vendor"}
	for pattern, spared := range map[string]bool{"group/de*": false, "group/ve*": true, "group/" + vendor.ID: true} {
		s, survey := newScript(t), Survey{}
		r := exclusive(s.apply("strict"))
		r.Spec.Except = attach.Patterns{pattern}
		if survey.Note(r, unlimited, s.set.Target, "a", vendor); spared != (len(survey.Excess) == 0) {
			t.Errorf("with %s the excess is %v", pattern, survey.Excess)
		}
	}
}
