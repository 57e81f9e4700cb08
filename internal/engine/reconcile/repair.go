package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/repair"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/parallel"
)

// watched is a target with claims that have AutoRepair.
type watched struct {
	*pass
	target     attach.Target
	claims     []claim
	sweepBegan time.Time
	// suspected are the policies that the look at firstLook lacked.
	suspected []attach.Policy
	firstLook time.Time

	// logging guards repairs.
	logging parallel.Mutex
	repairs *repair.Log
}

// repair puts back what the claims with AutoRepair have lost.
func (s *pass) repair(ctx context.Context, claims []claim) error {
	byKey := map[string]*watched{}
	for _, c := range slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return !c.Spec.AutoRepair }) {
		for _, target := range c.Spec.Targets {
			if byKey[target.Key()] == nil {
				byKey[target.Key()] = &watched{pass: s, target: target}
			}
			byKey[target.Key()].claims = append(byKey[target.Key()].claims, c)
		}
	}
	if len(byKey) == 0 {
		return nil
	}
	return s.sweep(ctx, func(ctx context.Context) (checks []check, err error) {
		// The logs are read again under the sweep's lock, which is what keeps them whole.
		began := time.Now()
		todo, err := s.Agenda.Read(ctx)
		if err != nil {
			return nil, err
		}
		for key, w := range byKey {
			if _, held := todo.Holds[key]; held {
				continue
			}
			w.sweepBegan = began
			w.repairs = repair.Current(todo.Repairs[key], w.deployed(), time.Now())
			if slices.ContainsFunc(w.claims, func(c claim) bool { return c.Spec.Rule == nil }) {
				checks = append(checks, check{key, w.checkPolicies})
			}
			accounts, err := w.accountChecks(ctx)
			s.fail(err)
			checks = append(checks, accounts...)
		}
		return checks, nil
	})
}

// deployed is when the latest of the target's claims was.
func (w *watched) deployed() (latest time.Time) {
	for _, c := range w.claims {
		if sent := c.Versions[len(c.Versions)-1].Sent; sent.After(latest) {
			latest = sent
		}
	}
	return latest
}

// checkPolicies repairs only what two looks, a minute apart, both lack. One look can be stale: it
// may miss what a deploy has just attached, or show a principal stripped for deletion when its
// name is already another's, or no boundary when a person has just set one.
func (w *watched) checkPolicies(ctx context.Context) (again time.Time, err error) {
	claims := slices.DeleteFunc(slices.Clone(w.claims), func(c claim) bool { return c.Spec.Rule != nil })
	state, err := w.look(ctx, claims)
	if err != nil {
		return again, err
	}
	if w.suspected == nil {
		for _, c := range claims {
			w.suspected = append(w.suspected, lost(state, c.ID)...)
		}
		if w.firstLook = time.Now(); w.suspected != nil {
			again = w.firstLook.Add(timing.Staleness + timing.ClockSkew)
		}
		return again, nil
	}
	for _, c := range claims {
		missing := slices.DeleteFunc(lost(state, c.ID), func(policy attach.Policy) bool {
			return !policy.In(w.suspected) || state.Ledger.Claim(c.ID).Renewed.After(w.firstLook)
		})
		done, failure := w.repairClaim(ctx, c, missing)
		if err = errors.Join(err, failure); done {
			w.suspected = slices.DeleteFunc(w.suspected, func(policy attach.Policy) bool { return policy.In(missing) })
		}
	}
	return again, err
}

// look reads what the claims are about, without the target's lock.
func (w *watched) look(ctx context.Context, claims []claim) (*plan.State, error) {
	snapshot, err := w.Ledgers.Read(ctx, w.target)
	if err != nil {
		return nil, err
	}
	// An earlier pass may have died after it changed a set, which must still be provisioned.
	for _, job := range snapshot.Ledger.Jobs {
		if job.Operator == Operator {
			if _, err := w.rounds.Submit(ctx, w.target, job.Request); err != nil {
				return nil, err
			}
			return w.look(ctx, claims)
		}
	}
	scope := targets.Scope{Identity: true}
	for _, c := range claims {
		for _, policy := range c.Spec.Policies {
			change := targets.Change{Action: targets.Attach, Policy: policy}
			if c.Spec.Purpose == attach.Boundary {
				change.Action = targets.SetBoundary
			}
			scope = scope.With(change.Scope())
		}
	}
	view, err := w.Adapters[w.target.Kind].Look(ctx, w.target, scope)
	if err != nil {
		return nil, err
	}
	return plan.Inspect(snapshot.Ledger, w.Limits, view, time.Now()), nil
}

// lost is what a claim should have and the view lacks. A boundary is lost only if there is none, since a person set any other.
func lost(state *plan.State, id string) (missing []attach.Policy) {
	claim := state.Ledger.Claim(id)
	if claim == nil || claim.Releasing || claim.Purpose == attach.Boundary && state.View.Boundary != "" {
		return nil
	}
	// A newer claim's boundary is in force. If it is the same one, it is this claim's too.
	if inForce := state.ClaimedBoundary(); claim.Purpose == attach.Boundary && inForce != nil && !state.IsRemade(claim) && inForce.Policies[0].In(claim.Policies) {
		claim = inForce
	}
	for _, finding := range drift.Differences(state, claim) {
		if finding.Kind == drift.Missing {
			missing = append(missing, finding.Policy)
		}
	}
	return missing
}

// repairClaim applies the claim again, as "policylatch repair" does. A round applies a claim
// whole, so once one of its policies is given up, the others are too.
func (w *watched) repairClaim(ctx context.Context, c claim, missing []attach.Policy) (done bool, err error) {
	var losses []loss
	for _, policy := range missing {
		losses = append(losses, loss{policy.Key(), ledger.HistoryEntry{Policy: policy, Owner: c.owner}})
	}
	if wanted, err := w.worthRepairing(ctx, c, losses); len(wanted) < len(losses) || len(losses) == 0 {
		return false, err
	}
	deadline, _ := ctx.Deadline()
	report, err := w.rounds.Submit(ctx, w.target, ledger.Request{
		ID: fmt.Sprintf("pass-%d-%s", time.Now().UnixMilli(), c.ID), Op: ledger.OpRepair, Claim: c.ID, Owner: c.owner,
		NoRemovals: true, SkipListed: true, Operator: Operator, Received: time.Now(), Deadline: deadline,
	})
	return err == nil, w.tried(ctx, c, losses, report.Failure, err)
}

// loss is one thing that has gone, with the history's words for it.
type loss struct {
	thing string
	entry ledger.HistoryEntry
}

// worthRepairing is those of a claim's losses that are to be put back now.
func (w *watched) worthRepairing(ctx context.Context, c claim, losses []loss) (wanted []loss, err error) {
	if len(losses) == 0 {
		return nil, nil
	}
	if live, err := w.live(ctx, c); !live {
		return nil, err
	}
	// A deploy may have switched AutoRepair off since the pass read the claim, minutes ago.
	record, _, err := w.Records.Load(ctx, owner.Event{Owner: c.owner})
	if err != nil {
		return nil, err
	}
	if now := record.Claim(c.ID); now == nil || now.Release != nil || !now.Spec.AutoRepair {
		return nil, nil
	}
	// A responder may have set a hold since the sweep began.
	if held, err := w.Agenda.Held(ctx, w.target); held || err != nil {
		return nil, err
	}
	w.logging.Lock()
	defer w.logging.Unlock()
	var news []ledger.HistoryEntry
	for _, lost := range losses {
		putBack, givenUpNow := w.repairs.Missing(lost.thing)
		if putBack {
			wanted = append(wanted, lost)
			continue
		}
		entry := lost.entry
		entry.At, entry.Action, entry.Operator = time.Now(), ledger.ActionGivenUp, Operator
		entry.Detail = fmt.Sprintf("it has gone again after %d repairs; stop what removes it, then deploy or run \"policylatch repair\"", repair.Tries)
		metrics.Count(ctx, metrics.RepairGivenUp, 1)
		w.log.Error("not repaired", "target", w.target.String(), "what", lost.thing, "owner", c.owner.String(), "reason", entry.Detail)
		if givenUpNow {
			news = append(news, entry)
		}
	}
	if len(news) > 0 {
		err = errors.Join(w.record(ctx, news), w.Agenda.SaveRepairs(ctx, w.target, w.repairs))
	}
	return wanted, err
}

// record adds to the history, which takes the target's lock.
func (w *watched) record(ctx context.Context, entries []ledger.HistoryEntry) error {
	for {
		turn, err := w.Ledgers.TryLock(ctx, w.target, w.rounds.Holder, nil)
		if turn != nil {
			return turn.End(ctx, entries)
		}
		if err == nil {
			err = w.rounds.Pause(ctx, time.Now().Add(timing.SlowPoll))
		}
		if err != nil {
			return err
		}
	}
}

// tried counts a repair, and returns its failure.
func (w *watched) tried(ctx context.Context, c claim, losses []loss, failure string, err error) error {
	metrics.Count(ctx, metrics.Repaired, len(losses))
	w.logging.Lock()
	defer w.logging.Unlock()
	for _, lost := range losses {
		w.log.Warn("repair", "target", w.target.String(), "what", lost.thing, "owner", c.owner.String(), "failure", failure)
		w.repairs.Tried(lost.thing, time.Now())
	}
	if failure != "" {
		err = fmt.Errorf("%s: %s", c.owner, failure)
	}
	return errors.Join(err, w.Agenda.SaveRepairs(ctx, w.target, w.repairs))
}
