package round

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/lockddb"
)

const (
	// viewLifetime is how long one look at the target may serve new requests.
	viewLifetime = time.Second
	// maxGathers bounds how often new arrivals may hold up the work in hand.
	maxGathers = 8
	// leaveTimeout is for handing over the lock after our own time has run out.
	leaveTimeout = 2 * time.Second
)

var idleBackoff = retry.Backoff{First: 200 * time.Millisecond, Longest: 4 * time.Second}

// round is one turn with a target's lock. All that the next holder needs is in
// the ledger; what is here only saves calls.
type round struct {
	*Engine
	turn    *ledger.Turn
	plan    plan.Plan
	adapter targets.Adapter
	log     *slog.Logger
	// own is the request that we came for. We leave once it is settled.
	own        string
	waitingFor string

	// stored is the steps that are in the table, and so may be taken.
	stored []*ledger.Step
	calls  map[*ledger.Step]call
	// freed is when we last made room, unless an attachment has used it since.
	freed            time.Time
	seen             targets.Scope
	listed, identity time.Time
	served           int
	// conflicts counts the provisionings refused in a row, and unknown those
	// whose status was not found.
	conflicts, unknown int

	// strained says that a call had to be repeated, as under throttling.
	strained atomic.Bool

	mu sync.Mutex
	// landsBy is when the last unanswered change can no longer take effect.
	landsBy time.Time
}

func newRound(e *Engine, turn *ledger.Turn, own string) *round {
	target := turn.Ledger.Target
	return &round{
		Engine: e, turn: turn, own: own, adapter: e.Adapters[target.Kind], waitingFor: "AWS",
		plan:   plan.Plan{Ledger: turn.Ledger, Limits: e.Limits},
		log:    e.Log.With("target", target.String(), "fence", turn.Lease.Fence()),
		stored: slices.Clone(turn.Ledger.Steps), calls: map[*ledger.Step]call{},
	}
}

// now is the plan as of this moment.
func (r *round) now() *plan.Plan {
	r.plan.Now, r.plan.Full = time.Now(), r.turn.Full
	return &r.plan
}

func (r *round) run(ctx context.Context) error {
	// After a panic the ledger in memory is not to be trusted, so it is not stored.
	defer r.turn.Lease.Abandon()
	err := r.work(retry.WithObserver(ctx, func(error) { r.strained.Store(true) }))
	if r.served > 0 {
		metrics.Sample(ctx, metrics.ClaimsInRound, int64(r.served))
	}
	if err == nil {
		return r.turn.End(ctx)
	}
	// While a change may still land, others must wait for the lease to run out.
	if !errors.Is(err, lockddb.ErrLost) && time.Now().After(r.unsureUntil()) {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		if err := r.turn.End(leaving); err != nil {
			r.log.Warn("lock left to run out", "error", err.Error())
		}
	}
	return err
}

func (r *round) work(ctx context.Context) error {
	r.receive()
	if len(r.turn.Inbox) == 0 {
		r.now().Forget()
	}
	for idle, gathers := 0, 0; r.ownIsPending(); {
		if r.turn.Ledger.Provisioning != nil {
			if err := r.awaitProvisioning(ctx); err != nil {
				return err
			}
			r.now().Settle()
			continue
		}
		progressed, err := r.pass(ctx)
		if err != nil || !r.ownIsPending() {
			return err
		}
		due := r.now().ProvisioningDue()
		if !progressed && !due {
			if err := idleBackoff.Wait(ctx, idle); err != nil {
				return err
			}
			idle++
		} else if progressed {
			idle = 0
		}
		if err := r.save(ctx); err != nil {
			return err
		}
		// Whoever has arrived meanwhile can share the provisioning.
		if gathers++; due && (len(r.turn.Inbox) == 0 || gathers >= maxGathers) {
			gathers = 0
			if err := r.provision(ctx); err != nil {
				return err
			}
			r.now().Settle()
		}
	}
	return nil
}

func (r *round) ownIsPending() bool { return r.turn.Pending(r.own) }

func (r *round) receive() {
	requests := r.turn.Take(func(request ledger.Request) bool { return r.Approved == nil || request.ID == r.own })
	r.served += len(requests)
	r.now().Receive(requests)
}

// pass plans, stores the plan, applies it and verifies it, once.
func (r *round) pass(ctx context.Context) (progressed bool, err error) {
	for gathers := 0; ; gathers++ {
		r.receive()
		if err := r.refresh(ctx, r.now().Scope()); err != nil {
			return false, err
		}
		r.now().Advance()
		if !slices.ContainsFunc(r.turn.Ledger.Steps, r.unstored) {
			break
		}
		if err := r.save(ctx); err != nil {
			return false, err
		}
		if len(r.turn.Inbox) == 0 || gathers >= maxGathers {
			break
		}
	}
	before := slices.Clone(r.turn.Ledger.Steps)
	stages := r.stages()
	if !r.plan.View.Missing {
		if err := r.apply(ctx); err != nil {
			return false, err
		}
		if err := r.verify(ctx); err != nil {
			return false, err
		}
	}
	r.now().Settle()
	return !slices.Equal(before, r.turn.Ledger.Steps) || !slices.Equal(stages, r.stages()), nil
}

func (r *round) stages() []ledger.Stage {
	stages := make([]ledger.Stage, len(r.turn.Ledger.Jobs))
	for i, job := range r.turn.Ledger.Jobs {
		stages[i] = job.Stage
	}
	return stages
}

func (r *round) unstored(step *ledger.Step) bool { return !slices.Contains(r.stored, step) }

func (r *round) save(ctx context.Context) error {
	if err := r.turn.Save(ctx); err != nil {
		return err
	}
	r.stored = slices.Clone(r.turn.Ledger.Steps)
	return nil
}

// refresh looks at the target, unless a moment-old view covers the scope.
func (r *round) refresh(ctx context.Context, scope targets.Scope) error {
	if time.Since(r.identity) < viewLifetime {
		scope.Identity = false
		if time.Since(r.listed) < viewLifetime && r.seen.With(scope) == r.seen {
			return nil
		}
	}
	return r.look(ctx, scope)
}

func (r *round) look(ctx context.Context, scope targets.Scope) error {
	r.waitingFor = "AWS to list its policies"
	view, err := r.adapter.Look(r.fenced(ctx, false), r.turn.Ledger.Target, scope)
	r.plan.Unreadable = ""
	if refusal := targets.AsRefusal(err); refusal != nil {
		r.plan.Unreadable = refusal.Reason
	} else if err != nil {
		return err
	}
	r.listed, r.seen = time.Now(), scope
	switch {
	case view.Missing || err != nil:
		r.waitingFor = "AWS to find it"
		r.identity = time.Time{}
	case scope.Identity:
		r.identity = time.Now()
	case view.Identity.ID == "":
		view.Identity = r.plan.View.Identity
	}
	r.now().See(view)
	return nil
}

// fenced ends each request before the lease does. AWS cannot check our lock, so
// this is all that keeps a change of ours out of the next holder's round.
func (r *round) fenced(ctx context.Context, changes bool) context.Context {
	fence := retry.Fence{Until: func(context.Context) (time.Time, error) { return r.turn.Lease.Until() }}
	if changes {
		fence.Unanswered = func(deadline time.Time) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.landsBy = deadline.Add(r.Store.Locker.Landing())
		}
	}
	return retry.WithFence(ctx, fence)
}

func (r *round) unsureUntil() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.landsBy
}
