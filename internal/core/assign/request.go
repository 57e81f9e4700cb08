package assign

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/org"
)

// Op is what a request asks for.
type Op string

// The first three come from events. The rest act only on a rule that no event is changing.
const (
	// Apply makes or amends a rule, and brings its accounts in line with the tree.
	Apply Op = "apply"
	// Restore takes an amendment back: the rule gets its old options, and what it removed is put back.
	Restore Op = "restore"
	// Release ends a rule.
	Release Op = "release"
	// Grant serves the accounts that have come under a rule, and Revoke those that have left it.
	Grant  Op = "grant"
	Revoke Op = "revoke"
	// Repair does both, and creates again what a list shows to be missing.
	Repair Op = "repair"
	// Rebuild records a rule that the table has lost. It changes nothing in AWS.
	Rebuild Op = "rebuild"
)

// Superseded is the failure of a request that a later one of its owner overtook.
const Superseded = "A later event for this resource took the place of this one."

// Request is one piece of business with a rule, on all its sets. Making it again is harmless.
type Request struct {
	Op    Op
	Claim string
	Owner attach.Owner
	Seq   int64
	Spec  attach.Spec
	// Tree says which accounts the rule covers now. Restore needs none, and Release only as NeedsTree says.
	Tree *org.Tree
	// Only, if it is set, limits the request to the accounts for which it is true.
	Only func(set attach.Target, account string) bool
	// Spares, if it is set, keeps a repair from creating the assignments for which it is true.
	Spares func(account string, assignee attach.Assignee) bool

	// Since is when it was asked for. An assignment that was confirmed earlier may have gone.
	Since time.Time
	// Inherits says that what the same resource has already needs no call.
	Inherits bool
	// Rollback, Committed, Teardown, NoRemovals, Leave and Operator are as in ledger.Request.
	Rollback   bool
	Committed  int64
	Teardown   bool
	NoRemovals bool
	Leave      bool
	Operator   string
}

// fromEvent reports whether the request belongs to a deploy, and so has a Seq of its own.
func (r *Request) fromEvent() bool { return r.Op == Apply || r.Op == Restore || r.Op == Release }

// NeedsTree reports whether the request needs a Tree on a set with these rules. A Release needs
// one only to tell whether the allow-list lets an exclusive rule delete what this one leaves.
func (r *Request) NeedsTree(rules map[string]*Rule, limits attach.Limits) bool {
	if r.Op != Release {
		return r.Op != Restore
	}
	return limits.Assignments.NamesUnits() && slices.ContainsFunc(slices.Collect(maps.Values(rules)), func(rule *Rule) bool {
		return rule.Claim != r.Claim && rule.excludes()
	})
}

// StopsAtFailure reports whether the request is to be undone if any of it fails.
// Any other goes on to do all that it can.
func (r *Request) StopsAtFailure() bool { return r.Op == Apply }

// Over reports whether the request has nothing to do to the rule as it is stored,
// which may be nil, and if so what its answer is.
func (r *Request) Over(rule *Rule) (Report, bool) {
	if rule == nil {
		return Report{}, r.Op != Apply && r.Op != Release && r.Op != Rebuild
	}
	going := rule.Stage == Releasing || rule.Stage == Released
	switch {
	case r.Op == Rebuild:
		return Report{}, false
	case !r.fromEvent():
		// A deploy is changing the rule, or somebody has acted on a newer tree.
		return Report{Skipped: true}, rule.Stage != Applied || rule.Observed.After(r.Tree.Read)
	case r.Op == Release:
		return rule.Report, rule.Stage == Released
	case r.Op == Apply && (going || rule.Seq > r.Seq):
		return Report{Failure: Superseded}, true
	case going || rule.Seq > r.Seq:
		return Report{}, true
	}
	return rule.Report, rule.Seq == r.Seq && rule.Stage == Applied
}

// From is the id below which the request, which is not Over, is known to have done with every
// account. So a request that takes many turns does not read those accounts again in each.
func (r *Request) From(rule *Rule) string {
	switch {
	case rule == nil || !r.fromEvent():
	case r.Op == Release && rule.Stage == Releasing,
		r.Op != Release && rule.Seq == r.Seq && (r.Tree == nil || rule.Observed.Equal(r.Tree.Read)):
		return rule.Next
	}
	return ""
}

// Job is a request's work on one set, during one turn with its lock.
type Job struct {
	*Request
	Set    *Set
	Rule   *Rule
	Limits attach.Limits
	// Excess is what Exclusive is to delete, by account.
	excess map[string][]Removal
	// from is the request's From. The Set need not have the accounts below it.
	from string
	// report is the Rule's own if the request is an event's.
	report  *Report
	failure string
}

// Begin takes up a request that is not Over. The job's Rule must be stored before any visit.
func (r *Request) Begin(set *Set, limits attach.Limits, survey Survey) *Job {
	rule := set.Rules[r.Claim]
	from := r.From(rule)
	switch {
	case r.Op == Release && rule != nil:
		// It keeps its terms, which may be newer than the request's. What a failed amendment had to tell is no news now.
		if rule.Stage != Releasing {
			rule.Stage, rule.Excess, rule.Report = Releasing, nil, Report{}
		}
	case r.fromEvent() && (rule == nil || rule.Seq < r.Seq), r.Op == Rebuild:
		rule = &Rule{
			Set: set.Target, Claim: r.Claim, Owner: r.Owner, Seq: r.Seq, Stage: Applying, Options: r.Spec.Options,
			SetName: r.Spec.Rule.SetNames[set.Target.Name], Where: r.Spec.Rule.Where, Assignees: r.Spec.Rule.Assignees,
			Excess: survey.Excess, Report: Report{Left: survey.Left},
		}
		if earlier := set.Rules[r.Claim]; earlier != nil {
			rule.Observed = earlier.Observed
		}
		if set.Rules[r.Claim] = rule; r.Op == Release {
			rule.Stage = Releasing
		}
	}
	if rule.Covered, rule.Next = "", from; r.Tree != nil {
		rule.Observed = r.Tree.Read
	}
	job := &Job{Request: r, Set: set, Rule: rule, Limits: limits, from: from, excess: map[string][]Removal{}, report: &Report{}}
	if r.fromEvent() {
		survey.Excess, job.report = rule.Excess, &rule.Report
	}
	for _, removal := range survey.Excess {
		job.excess[removal.Places[0]] = append(job.excess[removal.Places[0]], removal)
	}
	return job
}

// Visits are the accounts in which the job has something left to do.
func (j *Job) Visits() (visits []*Visit) {
	add := func(id string, leaves bool) {
		visit := &Visit{job: j, Account: j.Set.Account(id), leaves: leaves}
		if id >= j.from && (j.Only == nil || j.Only(j.Set.Target, id)) && visit.needed() {
			j.Set.Accounts[id], visits = visit.Account, append(visits, visit)
		}
	}
	if j.Op != Revoke && j.Op != Release && j.Op != Restore {
		for _, id := range j.Tree.Covered(j.Spec.Rule.Scope) {
			add(id, false)
		}
	}
	for _, id := range j.Set.CoveredBy(j.Claim) {
		if j.Op == Restore {
			add(id, false)
		} else if j.Op == Release || j.Op != Grant && j.Op != Rebuild && !j.Tree.Covers(j.Spec.Rule.Scope, id) {
			add(id, true)
		}
	}
	return visits
}

// Tell takes what a visit has to tell. It reports whether the job's Rule must be stored before the visit's
// account is: the account forgets what was left undone, and the answer must name that even after a crash.
func (j *Job) Tell(report Report) (store bool) {
	// A failure is not stored with the rule, since the next request may succeed. The event's record has it.
	j.failure, report.Failure = cmp.Or(j.failure, report.Failure), ""
	j.report.Add(report)
	return j.fromEvent() && report.Stayed.Len()+report.NotRestored.Len() > 0
}

// End takes the ids of the accounts whose visit was not done and stored, and returns
// all that the request has to tell so far. The job's Rule must then be stored.
func (j *Job) End(undone []string) Report {
	rule, report := j.Rule, *j.report
	report.Failure = j.failure
	if len(undone) > 0 {
		rule.Next = slices.Min(undone)
		return report
	}
	if rule.Stage, rule.Excess, rule.Next = Applied, nil, ""; j.Op == Release {
		rule.Stage, rule.Assignees = Released, nil
	}
	covered := j.Set.CoveredBy(j.Claim)
	if j.Op == Apply && report.NotRestored.Len() == 0 {
		rule.Covered = Digest(j.Tree.Covered(j.Spec.Rule.Scope))
	} else if j.from == "" && !slices.ContainsFunc(covered, func(id string) bool { return !j.Set.Accounts[id].Cover(j.Claim).settled() }) {
		rule.Covered = Digest(covered)
	}
	return report
}

// settled reports whether the rule has had all its assignments in the account, and still wants them.
func (c *Cover) settled() bool { return c != nil && c.Pending.IsZero() && !c.Leaving }

// historyOp is what the history calls a request that no deploy made.
func (r *Request) historyOp() ledger.Op {
	if r.Operator == "" {
		return ""
	}
	return ledger.Op(r.Op)
}

// Moved compares a rule's accounts with the tree: those that have come under it and are
// yet to have all its assignments, and those that have left it.
func (s *Set) Moved(claim string, tree *org.Tree, scope attach.Scope) (came, went []string) {
	came = slices.DeleteFunc(tree.Covered(scope), func(id string) bool { return s.Account(id).Cover(claim).settled() })
	went = slices.DeleteFunc(s.CoveredBy(claim), func(id string) bool { return tree.Covers(scope, id) })
	return came, went
}
