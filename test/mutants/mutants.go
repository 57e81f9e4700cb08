package main

// mutant is one planted bug.
type mutant struct {
	name  string
	edits []edit
	// suite is the package whose tests must catch it, and test the one that is tried first.
	suite, test string
}

// edit replaces text that a file must hold exactly once.
type edit struct{ file, old, new string }

// opening puts a statement first in the function whose declaration ends with signature.
func opening(file, signature, statement string) edit {
	return edit{file, signature + " {\n", signature + " {\n" + statement + "\n"}
}

const (
	seeds = "TestSeeds"
	sweep = "TestCrashSweep"

	chaos    = "./test/chaos"
	orgChaos = "./test/orgchaos"
)

func all() (every []mutant) {
	add := func(suite string, mutants []mutant) {
		for _, m := range mutants {
			m.suite = suite
			every = append(every, m)
		}
	}
	add(chaos, policyMutants)
	add(orgChaos, assignmentMutants)
	return every
}

// unfenced lets a holder write the table whoever has the lock.
var unfenced = []edit{
	{"lockddb/lease.go", `"lockToken = :lockToken AND lockWrites < :lockWrites"`, `"lockToken = :lockToken OR attribute_exists(pk)"`},
	{"lockddb/lease.go", `u.condition = "lockToken = :lockToken"` + "\n", `u.condition = "lockToken = :lockToken OR attribute_exists(pk)"` + "\n"},
	{"lockddb/lease.go", "if textOf(item, attrToken) != s.token {", "if false {"},
	opening("lockddb/lease.go", "untilLocked() (time.Time, error)", "return s.locker.now().Add(s.locker.config.Lease), nil"),
}

var policyMutants = []mutant{
	{name: "no lock", test: seeds, edits: append([]edit{
		{"lockddb/acquire.go", "OR lockUntil <= :time)", "OR lockUntil <= :time OR attribute_exists(pk))"},
	}, unfenced...)},
	{name: "no ledger", test: sweep, edits: []edit{
		{"internal/core/plan/ownership.go", "case wanted:\n", "case wanted && false:\n"},
	}},
	{name: "no verify", test: seeds, edits: []edit{
		opening("internal/core/plan/verify.go", "verified(pending *pendingWrite) bool", "if pending.accepted { return true }"),
	}},
	{name: "no write-ahead", test: sweep, edits: []edit{
		{"internal/core/plan/writes.go", "if r.unstored {\n", "if false {\n"},
	}},
	{name: "no fencing", test: seeds, edits: unfenced},
	{name: "no owed provisioning", test: sweep, edits: []edit{
		{"internal/store/ledgers/ledgers.go", "return &Turn{", "snapshot.Ledger.NeedsProvisioning = false\nreturn &Turn{"},
	}},
	{name: "first page only", test: seeds, edits: []edit{
		{"internal/core/targets/list.go", "next, next != nil && ", "next, false && "},
	}},
	{name: "late Create obeyed", test: seeds, edits: []edit{
		opening("internal/core/owner/begin.go", "Late(event Event) bool", "return false"),
	}},
	{name: "stale lists believed", test: seeds, edits: []edit{
		opening("internal/core/plan/reads.go", "mayPredate(moment time.Time) bool", "return false"),
	}},
	{name: "one not found believed", test: seeds, edits: []edit{
		opening("internal/core/plan/reads.go", "missingBelievedFrom() time.Time", "return time.Time{}"),
	}},
	{name: "nothing put back", test: seeds, edits: []edit{
		opening("internal/core/plan/exclusive.go", "putBack(job *ledger.Job, claim *ledger.Claim)", "claim.Removed = nil"),
	}},
	{name: "a yield is for good", test: sweep, edits: []edit{
		opening("internal/core/plan/yield.go", "returnYielded(job *ledger.Job, claim *ledger.Claim)", "return"),
	}},
	{name: "Adopt beats Keep", test: seeds, edits: []edit{
		{"internal/core/plan/ownership.go", "attach.Adopt && origin != ledger.Kept:", "attach.Adopt || origin == ledger.Adopted:"},
	}},
	{name: "a Create believes the list", test: seeds, edits: []edit{
		{"internal/core/plan/verify.go", "m.job.SkipListed && ", ""},
		opening("internal/core/plan/verify.go", "ownerAlreadyHad(m marking) bool", "if true { return true }"),
	}},
	{name: "quarantine lifted", test: seeds, edits: []edit{
		opening("internal/core/attach/quarantine.go", "IsQuarantine() bool", "if true { return false }"),
	}},
	{name: "rename not traced", test: seeds, edits: []edit{
		opening("internal/core/plan/renamed.go", "failure string) (lost []*ledger.Renamed)", "if true { return nil }"),
	}},
	{name: "a parked event is lost", test: sweep, edits: []edit{
		opening("internal/aws/queue/queue.go", "Send(ctx context.Context, body []byte, at time.Time) error", "return nil"),
	}},
	{name: "a parked event has no backup", test: seeds, edits: []edit{
		{"internal/core/owner/timers.go", "{wake, wake.Add(timing.BackupTimer)}", "{wake}"},
	}},
	{name: "a crash while parking loses the event", test: sweep, edits: []edit{
		{"internal/core/owner/timers.go", "t[i].By != invocation && ", ""},
	}},
}
