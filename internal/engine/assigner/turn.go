package assigner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/store/ledgers"
	"github.com/policylatch/policylatch/lockddb"
)

const (
	// batch is how long a turn may keep others from the set.
	batch = 30 * time.Second
	// checkInterval is how often a turn looks who waits.
	checkInterval = 5 * time.Second
	// crowdedPause is the least that a request stays away when others have all the instance's operations.
	crowdedPause = 10 * time.Second
)

var (
	errWanted  = errors.New("others wait for the set")
	errCrowded = errors.New("others have all the operations that the instance allows")
	errBusy    = errors.New("other work conflicts with ours")
)

// turn is one spell with a set's lock.
type turn struct {
	*run
	lock   *ledgers.Turn
	lister *lister
	// storing outlives the request's context by a moment, so that what was done can be stored.
	storing context.Context
	// starting ends when the turn must begin nothing more.
	starting context.Context
	stop     context.CancelCauseFunc

	// job is set by work. telling guards its report.
	job     *assign.Job
	telling parallel.Mutex

	mu sync.Mutex
	// unfinished counts the visits that were begun and are to be made again, and failed those that are not.
	unfinished, failed int
	// lands is when the last call without an answer can no longer take effect, and
	// assigningUntil when the last operation whose end we have not seen is taken to be over.
	lands, assigningUntil time.Time
}

func newTurn(r *run, lock *ledgers.Turn) *turn {
	return &turn{run: r, lock: lock, lister: r.newLister(lock.Ledger.Target), assigningUntil: lock.AssigningUntil()}
}

// fenced ties the calls under a context to the lease. AWS cannot check our lock, so
// each must end before the lease does (assumption late-requests).
func (t *turn) fenced(ctx context.Context) context.Context {
	return retry.WithFence(ctx, retry.Fence{
		Until:      func(context.Context) (time.Time, error) { return t.lock.Lease.Until() },
		Unanswered: func(deadline time.Time) { t.extend(&t.lands, deadline.Add(t.Ledgers.Locker.Landing())) },
	})
}

func (t *turn) extend(moment *time.Time, to time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if to.After(*moment) {
		*moment = to
	}
}

func (t *turn) read(moment *time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return *moment
}

// landed waits until no call of this turn can still take effect, so that none overtakes a later one.
func (t *turn) landed(ctx context.Context) error {
	return retry.Sleep(ctx, time.Until(t.read(&t.lands)))
}

// hold does the work, and then releases the lock if that is safe.
func (t *turn) hold(ctx context.Context, work func(*turn, context.Context) (time.Time, error)) (time.Time, error) {
	storing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(timing.Leaving, cancel) })()
	t.storing = t.fenced(storing)
	t.starting, t.stop = context.WithCancelCause(t.proceeding)
	defer t.stop(nil)

	again, err := work(t, t.fenced(ctx))
	if _, panicked := errors.AsType[*parallel.Panic](err); panicked || errors.Is(err, lockddb.ErrLost) {
		return again, err
	}
	// While a call may still land, others must wait for the lease to run out.
	if time.Now().After(t.read(&t.lands)) || t.landed(ctx) == nil {
		if err := t.lock.EndAssigning(storing, t.assigningUntil); err != nil {
			t.rounds.Log.Warn("lock left to run out", "error", err.Error())
		}
	}
	return again, err
}

// begin reads the set and stores the rule. It returns no job if the request has nothing to do.
func (t *turn) begin(ctx context.Context) (*assign.Job, assign.Report, error) {
	target := t.lock.Ledger.Target
	rules, err := t.Rules.ReadRules(ctx, target)
	if err != nil {
		return nil, assign.Report{}, err
	}
	if report, over := t.request.Over(rules[t.request.Claim]); over {
		return nil, report, nil
	}
	request, err := t.withTree(ctx, rules)
	if err != nil {
		return nil, assign.Report{}, err
	}
	rule := rules[request.Claim]
	set := &assign.Set{Target: target, Rules: rules}
	if set.Accounts, err = t.Rules.ReadAccounts(ctx, target, request.From(rule)); err != nil {
		return nil, assign.Report{}, err
	}
	job := request.Begin(set, t.Limits, t.surveyOf(target))
	return job, assign.Report{}, t.saveRule(ctx, job.Rule)
}

// saveRule has no revision to go by, so it also waits out a try that got no answer.
func (t *turn) saveRule(ctx context.Context, rule *assign.Rule) error {
	return cmp.Or(t.Rules.SaveRule(t.storing, rule), t.landed(ctx))
}

// work visits the accounts until all are done, or the turn must end. It says when to try again.
func (t *turn) work(ctx context.Context) (again time.Time, err error) {
	job, report, err := t.begin(ctx)
	if err != nil {
		return again, err
	}
	if job == nil {
		t.tell(report)
		return again, nil
	}
	t.job = job
	undone, err := t.visitAll(ctx, job.Visits())
	if _, panicked := errors.AsType[*parallel.Panic](err); panicked {
		return again, err
	}
	report = job.End(undone)
	if err = cmp.Or(err, t.saveRule(ctx, job.Rule)); err != nil {
		return again, err
	}
	switch cause := context.Cause(t.starting); {
	case len(undone) == t.failed || report.Failure != "" && t.request.StopsAtFailure():
		t.tell(report)
		return again, nil
	case errors.Is(cause, errWanted):
		// A waiter asks at least this often.
		return time.Now().Add(timing.LongestPause + timing.ClockSkew), nil
	}
	return t.later(ctx, crowdedPause), nil
}

// visitAll returns the ids of the accounts that it has not done with.
func (t *turn) visitAll(ctx context.Context, visits []*assign.Visit) (undone []string, err error) {
	if len(visits) == 0 {
		return nil, nil
	}
	for _, v := range visits {
		undone = append(undone, v.Account.ID)
	}
	if err := t.markAssigning(ctx); err != nil {
		return undone, err
	}
	var watcher sync.WaitGroup
	watching, stopWatching := context.WithCancel(ctx)
	watcher.Go(func() {
		// Without the watcher's mark, no more operations may begin.
		if err := parallel.Catch(func() error { return t.watch(ctx, watching) }); err != nil {
			t.rounds.Log.Warn("turn ended early", "error", err.Error())
			t.stop(err)
		}
	})
	defer watcher.Wait()
	defer stopWatching()

	_, err = parallel.Each(len(visits), assign.Outstanding+visitsAhead, func(i int) error {
		if t.gate.enter(t.starting) != nil {
			return nil
		}
		defer t.gate.leave()
		done, err := t.visit(ctx, visits[i])
		if err != nil {
			t.stop(err)
		} else if done {
			undone[i] = ""
		}
		return err
	})
	return slices.DeleteFunc(undone, func(id string) bool { return id == "" }), err
}

// markAssigning keeps the set's policies from being changed even if we die. An operation whose
// end nobody saw is taken to be over a minute later (assumption assignment-operations).
func (t *turn) markAssigning(ctx context.Context) error {
	until := time.Now().Add(timing.Staleness + checkInterval)
	if earlier := t.read(&t.assigningUntil); earlier.After(until) {
		until = earlier
	}
	return t.lock.Assign(ctx, until)
}

// watch renews that mark, and ends the turn once it has had its batch and somebody waits.
func (t *turn) watch(ctx, watching context.Context) error {
	for began := time.Now(); retry.Sleep(watching, checkInterval) == nil; {
		if err := t.markAssigning(ctx); err != nil {
			return err
		}
		if time.Since(began) >= batch && t.lock.Wanted(time.Now()) {
			t.stop(errWanted)
		}
	}
	return nil
}

// visit reports whether it has done all that the visit had to.
func (t *turn) visit(ctx context.Context, v *assign.Visit) (done bool, err error) {
	listing, err := t.listFor(ctx, v)
	if err != nil || t.starting.Err() != nil {
		return false, err
	}
	creates, deletes := v.Plan(time.Now(), listing)
	if len(creates)+len(deletes) > 0 {
		if err := t.Rules.SaveAccount(ctx, v.Account); err != nil {
			return false, err
		}
	}
	err = t.perform(ctx, v, creates)
	// Deleting a set's last assignment in an account deletes its role there.
	if err == nil && !v.Unfinished() {
		err = t.perform(ctx, v, deletes)
	} else {
		for _, op := range deletes {
			v.Ended(time.Now(), op)
		}
	}
	if _, panicked := errors.AsType[*parallel.Panic](err); panicked {
		return false, err
	}
	done = v.Finish()
	// The account goes last: were we to die before it, an entry or a note would be repeated rather than lost.
	stored := cmp.Or(t.lock.RecordVisit(t.storing, v.Account.ID, v.History), t.tellJob(ctx, v.Report))
	if stored == nil {
		stored = t.Rules.SaveAccount(t.storing, v.Account)
	}
	t.note(ctx, v, done)
	return done, cmp.Or(err, stored)
}

func (t *turn) tellJob(ctx context.Context, report assign.Report) error {
	t.telling.Lock()
	defer t.telling.Unlock()
	if t.job.Tell(report) {
		return t.saveRule(ctx, t.job.Rule)
	}
	return nil
}

func (t *turn) listFor(ctx context.Context, v *assign.Visit) (assign.Listing, error) {
	if !v.NeedsList() {
		return assign.Listing{}, nil
	}
	return t.lister.list(ctx, v.Account.ID)
}

func (t *turn) note(ctx context.Context, v *assign.Visit, done bool) {
	for _, entry := range v.History {
		t.rounds.Log.Info("history", "target", v.Account.Set.String(), "action", entry.Action, "principal", entry.Assignee.String(),
			"account", entry.Account, "reason", entry.Detail, "owner", entry.Owner.String())
	}
	if lost := v.Report.NotRestored.Len(); lost > 0 {
		metrics.Count(ctx, metrics.NotRestored, lost)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if v.Report.Failure != "" {
		t.failed++
	} else if !done {
		t.unfinished++
	}
	switch {
	case v.Report.Failure != "" && t.request.StopsAtFailure():
		// The failure stands even if this turn can store nothing more.
		t.tell(assign.Report{Failure: v.Report.Failure})
	case t.unfinished >= assign.Outstanding:
		// What holds up so many accounts would hold up the rest.
		t.stop(errBusy)
	}
}
