package main

const (
	visit     = "internal/core/assign/visit.go"
	exclusive = "internal/core/assign/exclusive.go"
	request   = "internal/core/assign/request.go"
	turn      = "internal/engine/assigner/turn.go"
	follow    = "internal/engine/reconcile/follow.go"

	slowWork = "TestSlowWorkExcludesTheOtherKind"
)

var assignmentMutants = []mutant{
	{name: "other rules do not count", test: seeds, edits: []edit{
		{visit, "case len(others) > 0 || a.Origin == ledger.Untracked:", "case a.Origin == ledger.Untracked:"},
	}},
	{name: "a found assignment is ours", test: seeds, edits: []edit{
		{visit, "a.Origin = ledger.Found\n", "a.Origin = ledger.Ours\n"},
	}},
	{name: "a stale list of assignments believed", test: seeds, edits: []edit{
		opening(visit, "exists(a *Assignment) bool", "if true { return a.Assignee.In(l.Assignees) }"),
	}},
	{name: "no intent stored", test: sweep, edits: []edit{
		{turn, "if len(creates)+len(deletes) > 0 {", "if false {"},
	}},
	{name: "an accepted operation has succeeded", test: seeds, edits: []edit{
		opening("internal/core/assign/operation.go", "(wait time.Duration, again bool)", "if status.State == Running { status.State = Succeeded }"),
	}},
	{name: "deletes before creates", test: sweep, edits: []edit{
		{turn, "creates, deletes := v.Plan(", "deletes, creates := v.Plan("},
	}},
	{name: "no assignment put back", test: sweep, edits: []edit{
		opening(exclusive, "putBack() (creates []*Operation)", "if true { return nil }"),
	}},
	{name: "Except ignored", test: seeds, edits: []edit{
		{exclusive, "case r.Spec.Except.MatchAssignee(assignee):\n", ""},
	}},
	{name: "the allow-list checked only at a deploy", test: seeds, edits: []edit{
		opening(visit, "setName string, assignee attach.Assignee, places []string) bool", "if true { return true }"),
	}},
	{name: "an older tree undoes a newer", test: "TestADeliveryWithAnOlderTreeDoesNotUndoAnother", edits: []edit{
		{"internal/engine/assigner/assigner.go", "rule != nil && rule.Observed.After(", "false && rule.Observed.After("},
	}},
	{name: "a later turn skips an account", test: seeds, edits: []edit{
		{request, "if id >= j.from && ", "if id > j.from && "},
	}},
	{name: "policies change while assigning", test: slowWork, edits: []edit{
		{"internal/store/ledgers/assigning.go", "return s.time(assigningAttribute)", "return time.Time{}"},
	}},
	{name: "assigning while provisioning", test: slowWork, edits: []edit{
		opening("internal/engine/assigner/assigner.go", "(again time.Time, abandoned bool, err error)", "if true { return }"),
	}},
	{name: "a pass only grants", test: sweep, edits: []edit{
		{follow, "f.submit(ctx, assign.Revoke, ", "f.submit(ctx, assign.Grant, "},
	}},
	{name: "a pass revokes first", test: sweep, edits: []edit{
		{follow, "	moves, err := f.findMoves(ctx, claims)\n", "moves, err := f.findMoves(ctx, claims)\nfor _, m := range moves { f.submit(ctx, assign.Revoke, m.claim, m.differing, nil) }\n"},
	}},
	{name: "a pass repairs without AutoRepair", test: seeds, edits: []edit{
		{"internal/engine/reconcile/repair.go", "func(c claim) bool { return !c.Spec.AutoRepair }", "func(c claim) bool { return false }"},
		{"internal/engine/reconcile/repair.go", " || !now.Spec.AutoRepair", ""},
	}},
	{name: "no assignment repaired", test: seeds, edits: []edit{
		{"internal/engine/reconcile/repair_rules.go", "case i < 0 || a.Assignee.In(listed):", "case i < 0 || a.Assignee.In(listed) || true:"},
	}},
}
