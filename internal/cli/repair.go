package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

func (o *options) repairCommand() *cobra.Command {
	var (
		c          consent
		claimsOnly bool
	)
	cmd := &cobra.Command{
		Use:   "repair [TARGET...]",
		Short: "Put right what has drifted, and rebuild lost claims",
		Long: "Put right what has drifted, on the given targets or on all, and rebuild the claims that the table has lost.\n" +
			"It shows its plan, asks, and works under each target's lock, with your credentials and the function's allow-lists.\n" +
			"It exits with 0 when no drift is left, 2 when some is, and 1 on error.",
		Example:           "  policylatch repair role/ecsTaskRole",
		ValidArgsFunction: completeTargets(many),
		RunE: o.online(func(ctx context.Context, s *session, args []string) error {
			if err := s.keepToFunctionLimits(ctx); err != nil {
				return err
			}
			report, err := s.scan(ctx, args, claimsOnly)
			if err != nil {
				return err
			}
			repairs, err := s.planRepair(ctx, report)
			if err != nil {
				return err
			}
			w := &work{Actions: slices.Concat([]*action{}, planRebuilds(report.Findings), repairs), NotChecked: report.NotChecked}
			// A rebuilt claim has not been compared with its target yet.
			return s.carryOut(ctx, w, c, func() error {
				if !slices.ContainsFunc(w.Actions, func(a *action) bool { return a.rebuilding != nil && a.Result == done }) {
					return nil
				}
				s.newScanner()
				report, err := s.scan(ctx, args, claimsOnly)
				w.Remaining, w.NotChecked = report.Findings, report.NotChecked
				return err
			})
		}),
	}
	c.addFlags(cmd)
	claimsOnlyFlag(cmd, &claimsOnly)
	return cmd
}

// planRepair gives each drifted claim on each target one action, since a round
// applies a claim whole.
func (s *session) planRepair(ctx context.Context, report drift.Report) ([]*action, error) {
	type claimOn struct{ target, claim string }
	var (
		actions   []*action
		seen      = map[claimOn]*action{}
		evictions = map[string]int{}
		lost      = map[claimOn]bool{}
		planner   = repairPlanner{s.rehearsals(), evictions, report.MayLackClaims || report.Count(drift.Lost) > 0}
	)
	for _, f := range report.Findings {
		if f.Eviction != nil {
			evictions[f.Claim]++
		}
		if f.Kind == drift.Lost {
			lost[claimOn{f.Target.Key(), f.Claim}] = true
		}
	}
	for i, f := range report.Findings {
		key := claimOn{f.Target.Key(), f.Claim}
		if lost[key] {
			continue // It is rebuilt first, and judged after that.
		}
		a := seen[key]
		if a == nil {
			a = &action{Target: f.Target, What: "repair", Claim: f.Claim, Owner: f.Owner, Result: planned}
			if err := planner.decide(ctx, a, f); err != nil {
				return nil, err
			}
			seen[key] = a
			if a.Result == skipped || a.What == "provision" || len(a.Changes) > 0 {
				actions = append(actions, a)
			}
		}
		if a.Result == planned && !planner.mended(f) {
			left := &action{Target: f.Target, What: "repair", Claim: f.Claim, Owner: f.Owner}
			planner.leave(left, f)
			actions = append(actions, left)
		}
		s.progress(i+1, len(report.Findings))
	}
	return actions, nil
}

type repairPlanner struct {
	rehearsals
	// evictions counts, for each claim, the principals that its exclusive policy would be taken from.
	evictions map[string]int
	// noRemovals says that a policy which looks unclaimed may belong to a lost claim.
	noRemovals bool
}

// decide fills in the action for a claim's first finding.
func (r repairPlanner) decide(ctx context.Context, a *action, f drift.Finding) error {
	switch {
	case f.Kind == drift.Owed:
		a.What, a.request = "provision", ledger.Request{Op: ledger.OpRepair}
		a.request.Provision = true
		return r.rehearse(ctx, a)
	case f.Kind != drift.Missing && f.Kind != drift.Extra, f.Eviction != nil && r.noRemovals:
		r.leave(a, f)
	case f.Eviction != nil && r.evictions[f.Claim] > f.Eviction.MaxRemovals:
		a.skip("%s would be detached from %s, and MaxRemovals is %d.", f.Policy, terminal.Count(r.evictions[f.Claim], "principal"), f.Eviction.MaxRemovals)
	case f.Eviction != nil:
		a.request = ledger.Request{Op: ledger.OpClaim, Claim: f.Claim + owner.EvictionInfix + newID(), Owner: f.Owner, Seq: 1, Terms: *f.Eviction}
		return r.rehearse(ctx, a)
	default:
		return r.applyAgain(ctx, a)
	}
	return nil
}

// leave skips a finding that repair cannot mend, and says what can.
func (r repairPlanner) leave(a *action, f drift.Finding) {
	switch noun := f.Target.Kind.Noun(); {
	case f.Kind == drift.Orphaned:
		a.skip("Its resource is gone. Drop the claim with \"policylatch release\": %s", f.Claim)
	case f.Kind == drift.Remade:
		a.skip("The %s was made anew. If the new one should have the policies, change the resource's Trigger and deploy.", noun)
	case f.Kind == drift.Gone:
		a.skip("The %s does not exist. Remove the resource from its stack.", noun)
	case f.Kind == drift.Refused:
		a.skip("Its removal was refused. Mend the cause, then retry the stack's delete or rollback: %s", f.Detail)
	case f.Kind == drift.NotAllowed:
		a.skip("%s. Allow it again, so that the resource can be changed or deleted.", f.Detail)
	case f.Kind == drift.Unreadable:
		a.skip("%s", f.Detail)
	case f.Kind == drift.Missing:
		a.skip("%s cannot be put back while a deploy is changing its claim. Run the command again.", f.Policy)
	case r.noRemovals:
		a.skip("%s stays for now: it may belong to a claim that the table lacks.", f.Policy)
	default:
		a.skip("The provider's allow-lists do not cover detaching %s.", f.Policy)
	}
}

// applyAgain plans to apply the claim as it stands.
func (r repairPlanner) applyAgain(ctx context.Context, a *action) error {
	state, err := r.state(ctx, a.Target)
	if err != nil {
		return err
	}
	claim := state.Ledger.Claim(a.Claim)
	if claim == nil {
		a.skip("The claim has been released meanwhile.")
		return nil
	}
	if gaps := drift.Uncovered(state.Limits, state.View.Identity.ARN, claim.Purpose, claim.Policies); len(gaps) > 0 {
		r.leave(a, drift.Finding{Kind: drift.NotAllowed, Detail: strings.Join(gaps, "; ")})
		return nil
	}
	a.request = ledger.Request{Op: ledger.OpRepair, Claim: claim.ID, Owner: claim.Owner, NoRemovals: r.noRemovals}
	return r.rehearse(ctx, a)
}

// mended reports whether the plan so far puts a missing or extra policy right.
func (r repairPlanner) mended(f drift.Finding) bool {
	state := r.states[f.Target.Key()]
	switch f.Kind {
	case drift.Missing:
		claim := state.Ledger.Claim(f.Claim)
		return claim == nil || claim.Purpose == attach.Boundary && f.Policy.Is(state.View.Boundary) || claim.Names(f.Policy) && f.Policy.In(state.View.Policies)
	case drift.Extra:
		return !f.Policy.In(state.View.Policies)
	}
	return true
}
