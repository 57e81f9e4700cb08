// Package assigner carries out requests about account assignments. It decides nothing
// about them: package assign does. Each set is worked on under the lock of its ledger,
// in turns, and all that a later invocation needs to go on is in the table.
package assigner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/engine/round"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/store/ledgers"
	"github.com/policylatch/policylatch/lockddb"
)

// Engine serves requests. Those that it serves at once share one window of operations.
type Engine struct {
	// Approved is set by a caller that has shown a person what it will do. No other operation is made.
	Approved func(Change) bool
	// Tree, if it is set, gives a request a tree from that time or later, once it needs one. An event that wakes only to wait again needs none.
	Tree func(ctx context.Context, from time.Time) (*org.Tree, error)

	*provider.Provider
	rounds round.Engine
	gate   *gate
}

// Change is one operation, as a person is shown it.
type Change struct {
	Set      attach.Target
	Account  string
	Assignee attach.Assignee
	Action   assign.Action
	Reason   ledger.Reason
}

// New returns an engine that locks, waits and parks as the given one does.
func New(p *provider.Provider, rounds round.Engine) *Engine {
	return &Engine{Provider: p, rounds: rounds, gate: newGate()}
}

var errFailed = errors.New("another part of the request has failed")

// run is one call of Submit.
type run struct {
	*Engine
	request *assign.Request
	// proceeding ends when the request must begin nothing more, on any set. What it has begun goes on.
	proceeding context.Context
	halt       context.CancelCauseFunc

	// loading guards the tree that the Engine gave, which all the request's sets share.
	loading parallel.Mutex
	tree    *org.Tree

	// results guards the rest.
	results sync.Mutex
	surveys map[attach.Target]assign.Survey
	report  assign.Report
}

// Submit serves the request on all its sets. An error, which may be *round.Parked,
// means that it has no outcome yet, and submitting it again goes on with it.
func (e *Engine) Submit(ctx context.Context, request *assign.Request) (assign.Report, error) {
	r := &run{Engine: e, request: request, surveys: map[attach.Target]assign.Survey{}}
	r.proceeding, r.halt = context.WithCancelCause(ctx)
	defer r.halt(nil)
	if request.NeedsSurvey() {
		if err := r.onEachSet(ctx, r.survey); err != nil || r.report.Failure != "" {
			return r.report, err
		}
		if refusal := request.Refusal(r.surveys); refusal != "" {
			return assign.Report{Failure: refusal}, nil
		}
	}
	err := r.onEachSet(ctx, func(ctx context.Context, set attach.Target) (time.Time, error) {
		return r.withLock(ctx, set, (*turn).work)
	})
	return r.report, err
}

// onEachSet repeats the step on each set until it gives no time to try again. A set
// that must wait holds up no other, and the request pauses only when all of them do.
func (r *run) onEachSet(ctx context.Context, step func(context.Context, attach.Target) (again time.Time, err error)) error {
	type pending struct {
		set attach.Target
		due time.Time
	}
	var sets []*pending
	for _, set := range r.request.Spec.Targets {
		sets = append(sets, &pending{set, time.Now()})
	}
	for len(sets) > 0 {
		if _, err := parallel.Each(len(sets), assign.Outstanding, func(i int) (err error) {
			if p := sets[i]; r.proceeding.Err() == nil && !p.due.After(time.Now()) {
				if p.due, err = step(retry.WithSeed(ctx, p.set.Key()), p.set); err != nil {
					r.halt(err)
					return fmt.Errorf("%s: %w", p.set.Title(), err)
				}
			}
			return nil
		}); err != nil || r.proceeding.Err() != nil && r.report.Failure != "" {
			return err
		}
		if sets = slices.DeleteFunc(sets, func(p *pending) bool { return p.due.IsZero() }); len(sets) > 0 {
			next := slices.MinFunc(sets, func(a, b *pending) int { return a.due.Compare(b.due) })
			if err := r.rounds.Pause(ctx, next.due); err != nil {
				return fmt.Errorf("%s was waiting for other work in Identity Center: %w", next.set.Title(), err)
			}
		}
	}
	return nil
}

// withTree is a copy of the request, with a tree if it needs one on the set that has these rules.
func (r *run) withTree(ctx context.Context, rules map[string]*assign.Rule) (_ *assign.Request, err error) {
	request := *r.request
	if r.Tree == nil || !request.NeedsTree(rules, r.Limits) {
		return &request, nil
	}
	r.loading.Lock()
	defer r.loading.Unlock()
	if r.tree == nil {
		if r.tree, err = r.Tree(ctx, request.Since); err != nil {
			return nil, err
		}
	}
	// Another delivery, or a pass, may have acted on a newer tree, and we must not undo that.
	request.Tree = r.tree
	if rule := rules[request.Claim]; rule != nil && rule.Observed.After(r.tree.Read) {
		request.Tree, err = r.Tree(ctx, rule.Observed)
	}
	return &request, err
}

// tell takes a set's last report.
func (r *run) tell(report assign.Report) {
	r.results.Lock()
	defer r.results.Unlock()
	if r.report.Add(report); report.Failure != "" && r.request.StopsAtFailure() {
		r.halt(errFailed)
	}
}

// later is when to try again. The longer a request has waited, the less often it asks.
func (r *run) later(ctx context.Context, shortest time.Duration) time.Time {
	pause := min(max(time.Since(r.request.Since)/4, shortest), max(timing.LongestPause, 4*shortest))
	return time.Now().Add(pause/2 + retry.Jitter(ctx, pause/2))
}

// withLock does some work in a turn with the set's lock, or says when to try again.
func (r *run) withLock(ctx context.Context, set attach.Target, work func(*turn, context.Context) (time.Time, error)) (time.Time, error) {
	if r.rounds.Resumed {
		rules, err := r.Rules.ReadRules(ctx, set)
		if err != nil {
			return time.Time{}, err
		}
		if report, over := r.request.Over(rules[r.request.Claim]); over {
			r.tell(report)
			return time.Time{}, nil
		}
	}
	if r.gate.crowded() {
		return r.later(ctx, crowdedPause), nil
	}
	again, err := r.tryTurn(ctx, set, work)
	if ctx.Err() == nil && (errors.Is(err, lockddb.ErrUnanswered) || errors.Is(err, lockddb.ErrLost)) {
		// The table is slow, or the lock has passed on. The next turn reads how far this one came.
		return time.Now().Add(timing.Poll), nil
	}
	if parked, parks := errors.AsType[*round.Parked](err); parks {
		return parked.Until, nil
	}
	return again, err
}

func (r *run) tryTurn(ctx context.Context, set attach.Target, work func(*turn, context.Context) (time.Time, error)) (time.Time, error) {
	purpose := fmt.Sprintf(", to %s %s", r.request.Op, ledger.RequestID(r.request.Claim, r.request.Seq))
	lock, err := r.Ledgers.TryLock(ctx, set, r.rounds.Holder+purpose, nil)
	if err != nil {
		return time.Time{}, err
	}
	if lock == nil {
		snapshot, err := r.Ledgers.Read(ctx, set)
		if err != nil {
			return time.Time{}, err
		}
		if snapshot.Holder != nil && strings.HasSuffix(snapshot.Holder.Name, purpose) {
			// Another delivery is doing this very work, and need not make way for us.
			return r.later(ctx, crowdedPause), nil
		}
		again := r.later(ctx, 2*timing.Poll)
		return again, r.Ledgers.Want(ctx, set, again.Add(2*checkInterval))
	}
	// After a panic nothing more is stored, and the lock is left to run out.
	defer lock.Lease.Abandon()
	again, abandoned, err := r.awaitProvisioning(ctx, lock)
	if err == nil && again.IsZero() {
		return newTurn(r, lock).hold(ctx, work)
	}
	if err = errors.Join(err, lock.EndAssigning(ctx, lock.AssigningUntil())); err != nil || !abandoned {
		return again, err
	}
	// A request with nothing to do has a round see the provisioning to its end. Its id changes
	// each minute, since a round would only repeat the outcome of an id that it has served.
	_, err = r.rounds.Submit(ctx, set, ledger.Request{
		ID: fmt.Sprintf("%s@%d/0", r.request.Claim, time.Now().Unix()/60), Op: ledger.OpRepair, Owner: r.request.Owner,
		Received: time.Now(), Deadline: time.Now().Add(timing.LongestPause),
	})
	return again, err
}

// awaitProvisioning says when to try again if a provisioning of the set may be running.
// abandoned reports that no event seems to be waiting for that provisioning any more.
func (r *run) awaitProvisioning(ctx context.Context, lock *ledgers.Turn) (again time.Time, abandoned bool, err error) {
	l := lock.Ledger
	again = r.later(ctx, timing.FirstStatusRead)
	switch state, unanswered := l.Provisioning.State, time.Since(l.Unanswered.At); {
	case l.Unanswered.InFlight:
		return again, true, nil
	case state != ledger.Idle && state != ledger.Failed:
		return again, time.Since(l.Provisioning.Next) > timing.WakeMargin, nil
	case unanswered < timing.Staleness:
		return again, false, nil
	case unanswered < timing.EventLifetime:
		provisioner, _ := r.Adapters[attach.PermissionSet].(targets.Provisioner)
		if running, err := provisioner.Running(ctx, l.Target, time.Now().Add(-timing.EventLifetime)); running || err != nil {
			return again, false, err
		}
	}
	return time.Time{}, false, nil
}
