// Package repair puts drift right, and rebuilds the claims that the table has lost.
package repair

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/change"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/scan"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/store/agenda"
)

// Command is "policylatch repair".
func Command() *cobra.Command {
	var (
		consent terminal.Consent
		options scan.Options
	)
	cmd := &cobra.Command{
		Use:   "repair [TARGET...]",
		Short: "Put right what has drifted, and rebuild lost claims",
		Long: "Put right what has drifted, on the given targets or on all, and rebuild the claims that the table has lost.\n" +
			"It shows its plan, asks, and works under each target's lock, with your credentials and the function's allow-lists.\n" +
			"It exits with 0 when no drift is left, 2 when some is, and 1 on error or if anything could not be read.",
		Example:           "  policylatch repair\n  policylatch repair role/ecsTaskRole --dry-run",
		ValidArgsFunction: session.CompleteTargets(command.Many),
		RunE: session.Online(func(ctx context.Context, s *session.Session, args []string) (session.Result, error) {
			if err := s.KeepToFunctionLimits(ctx); err != nil {
				return session.Result{}, err
			}
			report, err := options.Run(ctx, s, args)
			if err != nil {
				return session.Result{}, err
			}
			p := change.NewPlan(s, report.View, report.NotChecked)
			rebuilds := planRebuilds(s, p, report.Findings)
			repairs, err := planRepairs(ctx, s, p, report)
			if err != nil {
				return session.Result{}, err
			}
			repairs = append(repairs, planMendings(p, report.Findings)...)
			skipHeld(repairs, report.Holds)
			p.Actions = append(append(p.Actions, rebuilds...), repairs...)
			// A rebuilt claim has not been compared with its target yet.
			return p.CarryOut(ctx, consent, func() error {
				if err := restartAutoRepair(ctx, s, repairs); err != nil || !slices.ContainsFunc(rebuilds, done) {
					return err
				}
				s.NewScanner()
				report, err := options.Run(ctx, s, args)
				p.Remaining, p.Gaps = report.Findings, append(p.Gaps, report.NotChecked...)
				return err
			})
		}),
	}
	consent.AddFlags(cmd)
	options.AddFlags(cmd)
	return cmd
}

func done(a *change.Action) bool { return a.Result == change.Done }

func skipHeld(repairs []*change.Action, holds []agenda.Hold) {
	for _, a := range repairs {
		if i := slices.IndexFunc(holds, func(hold agenda.Hold) bool { return hold.Target.Key() == a.Target.Key() }); i >= 0 && a.Result == change.Planned {
			a.Skip(`The target is %s. "policylatch hold --lift" ends that.`, terminal.Hold(holds[i]))
		}
	}
}

// restartAutoRepair has the scheduled pass forget how often it repaired the targets that an operator now has.
func restartAutoRepair(ctx context.Context, s *session.Session, repairs []*change.Action) error {
	for _, a := range slices.DeleteFunc(slices.Clone(repairs), func(a *change.Action) bool { return !done(a) }) {
		todo, err := s.Provider.Agenda.ReadTarget(ctx, a.Target)
		if err == nil && len(todo.Repairs) > 0 {
			err = s.Provider.Agenda.ClearRepairs(ctx, a.Target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// planRepairs gives each drifted claim on each target one action, since a round
// applies a claim whole.
func planRepairs(ctx context.Context, s *session.Session, p *change.Plan, report drift.Report) ([]*change.Action, error) {
	type claimOn struct{ target, claim string }
	var (
		actions   []*change.Action
		seen      = map[claimOn]*change.Action{}
		evictions = map[string]int{}
		lost      = map[claimOn]bool{}
		planner   = repairPlanner{p, evictions, !report.View.Complete()}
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
		if lost[key] || f.Mending != nil {
			continue // It is rebuilt first, and judged after that; or planMendings has it.
		}
		a := seen[key]
		// A rule's other findings are each skipped for a reason of their own.
		if a == nil || f.OfRule {
			a = &change.Action{Target: f.Target, What: "repair", Claim: f.Claim, Owner: f.Owner, Result: change.Planned}
			if err := planner.decide(ctx, a, f); err != nil {
				return nil, err
			}
			seen[key] = a
			if a.Result == change.Skipped || f.Kind == drift.Owed || len(a.Changes) > 0 {
				actions = append(actions, a)
			}
		}
		if a.Result == change.Planned && !planner.mended(ctx, f) {
			left := &change.Action{Target: f.Target, What: "repair", Claim: f.Claim, Owner: f.Owner}
			planner.leave(left, f)
			actions = append(actions, left)
		}
		s.Progress("Working", i+1, len(report.Findings))
	}
	return actions, nil
}

type repairPlanner struct {
	*change.Plan
	// evictions counts, for each claim, the principals that its exclusive policy would be taken from.
	evictions map[string]int
	// noRemovals says that a policy which looks unclaimed may belong to a lost claim.
	noRemovals bool
}

// decide fills in the action for a claim's first finding.
func (r repairPlanner) decide(ctx context.Context, a *change.Action, f drift.Finding) error {
	switch {
	case f.Kind == drift.Owed:
		a.Request = ledger.Request{Op: ledger.OpRepair}
		if f.Target.Kind == attach.PermissionSet {
			a.What, a.Request.Provision = "provision", true
		}
		return r.Rehearse(ctx, a)
	case f.Kind != drift.Missing && f.Kind != drift.Extra, f.OfRule, f.Eviction != nil && r.noRemovals:
		r.leave(a, f)
	case f.Eviction != nil && r.evictions[f.Claim] > f.Eviction.MaxRemovals:
		a.Skip("%s would be detached from %s, and MaxRemovals is %d.", f.Policy, terminal.Count(r.evictions[f.Claim], "principal"), f.Eviction.MaxRemovals)
	case f.Eviction != nil:
		a.Request = ledger.Request{Op: ledger.OpClaim, Claim: f.Claim + owner.EvictionInfix + change.NewID(), Owner: f.Owner, Seq: 1, Terms: *f.Eviction}
		return r.Rehearse(ctx, a)
	default:
		return r.applyAgain(ctx, a)
	}
	return nil
}

// leave skips a finding that repair cannot mend, and says what can.
func (r repairPlanner) leave(a *change.Action, f drift.Finding) {
	switch noun := f.Target.Kind.Noun(); {
	case f.Kind == drift.Orphaned:
		a.Skip("Its resource is gone. Drop the claim with \"policylatch release\": %s", f.Claim)
	case f.OfRule && (f.Kind == drift.Gone || f.Kind == drift.Extra):
		a.Skip("Only a deploy can mend this: %s.", f.Detail)
	case f.Kind == drift.Remade:
		a.Skip("The %s was made anew. If the new one should have the policies, change the resource's Trigger and deploy.", noun)
	case f.Kind == drift.Gone:
		a.Skip("The %s does not exist. Remove the resource from its stack.", noun)
	case f.Kind == drift.Refused:
		a.Skip("Its removal was refused. Mend the cause, then retry the stack's delete or rollback: %s", f.Detail)
	case f.Kind == drift.NotAllowed:
		a.Skip("%s. Allow it again, so that the resource can be changed or deleted.", f.Detail)
	case f.Kind == drift.Unreadable:
		a.Skip("%s", f.Detail)
	case f.Kind == drift.Missing:
		a.Skip("%s cannot be put back while a deploy is changing its claim. Run the command again.", f.Policy)
	case r.noRemovals:
		a.Skip("%s stays for now: it may belong to a claim that the table lacks.", f.Policy)
	default:
		a.Skip("The provider's allow-lists do not cover detaching %s.", f.Policy)
	}
}

// applyAgain plans to apply the claim as it stands.
func (r repairPlanner) applyAgain(ctx context.Context, a *change.Action) error {
	state, err := r.State(ctx, a.Target)
	if err != nil {
		return err
	}
	claim := state.Ledger.Claim(a.Claim)
	if claim == nil {
		a.Skip("The claim has been released meanwhile.")
		return nil
	}
	if gaps := drift.Uncovered(state.Limits, state.View.Identity.ARN, claim.Purpose, claim.Policies); len(gaps) > 0 {
		r.leave(a, drift.Finding{Kind: drift.NotAllowed, Detail: strings.Join(gaps, "; ")})
		return nil
	}
	a.Request = ledger.Request{Op: ledger.OpRepair, Claim: claim.ID, Owner: claim.Owner, NoRemovals: r.noRemovals}
	return r.Rehearse(ctx, a)
}

// mended reports whether the plan so far puts a missing or extra policy right.
func (r repairPlanner) mended(ctx context.Context, f drift.Finding) bool {
	state, _ := r.State(ctx, f.Target) // The action's rehearsal has read it.
	switch f.Kind {
	case drift.Missing:
		claim := state.Ledger.Claim(f.Claim)
		return claim == nil || claim.Purpose == attach.Boundary && f.Policy.Is(state.View.Boundary) || claim.Names(f.Policy) && f.Policy.In(state.View.Policies)
	case drift.Extra:
		return !f.Policy.In(state.View.Policies)
	}
	return true
}
