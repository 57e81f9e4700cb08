package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

func (c *consent) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only show the plan")
}

func (o *options) repairCommand() *cobra.Command {
	var c consent
	cmd := &cobra.Command{
		Use:   "repair [TARGET...]",
		Short: "Put right what has drifted",
		Long: "Put right what has drifted, on the given targets or on all. It shows its plan, asks,\n" +
			"and works under each target's lock, with your credentials and the function's allow-lists.\n" +
			"It exits with 0 when no drift is left, 2 when some is, and 1 on error.",
		Example:           "  policylatch repair role/ecsTaskRole",
		ValidArgsFunction: completeTargets(many),
		RunE: o.online(func(ctx context.Context, s *session, args []string) error {
			if err := s.keepToFunctionLimits(ctx); err != nil {
				return err
			}
			report, err := s.scan(ctx, args)
			if err != nil {
				return err
			}
			actions, err := s.planRepair(ctx, report.Findings)
			if err == nil {
				err = s.write(s.notes, func(p *page) { writeDeploying(p, report.Deploying) })
			}
			if err != nil {
				return err
			}
			return s.carryOut(ctx, actions, c)
		}),
	}
	c.addFlags(cmd)
	return cmd
}

// planRepair gives each drifted claim on each target one action, since a round
// applies a claim whole.
func (s *session) planRepair(ctx context.Context, findings []drift.Finding) ([]*action, error) {
	type claimOn struct{ target, claim string }
	var (
		actions    = []*action{}
		seen       = map[claimOn]*action{}
		evictions  = map[string]int{}
		rehearsals = s.rehearsals()
	)
	for _, f := range findings {
		if f.Eviction != nil {
			evictions[f.Claim]++
		}
	}
	for i, f := range findings {
		key := claimOn{f.Target.Key(), f.Claim}
		a := seen[key]
		if a == nil {
			a = &action{Target: f.Target, What: "repair", Claim: f.Claim, Owner: f.Owner, Result: planned}
			if err := rehearsals.repair(ctx, a, f, evictions[f.Claim]); err != nil {
				return nil, err
			}
			seen[key] = a
			if a.Result == skipped || a.What == "provision" || len(a.Changes) > 0 {
				actions = append(actions, a)
			}
		}
		if f.Kind == drift.Extra && a.Result == planned && !detaches(actions, f) {
			left := &action{Target: f.Target, What: "repair", Claim: f.Claim, Owner: f.Owner}
			left.skip("The provider's allow-lists do not cover detaching %s.", f.Policy)
			actions = append(actions, left)
		}
		s.progress(i+1, len(findings))
	}
	return actions, nil
}

// detaches reports whether one of the last actions, which are the finding's target's, takes its policy off.
func detaches(actions []*action, f drift.Finding) bool {
	for _, a := range slices.Backward(actions) {
		if a.Target.Key() != f.Target.Key() {
			break
		}
		for _, change := range a.Changes {
			if change.Removes() && change.Policy.Is(f.Policy) {
				return true
			}
		}
	}
	return false
}

// repair decides the action for a claim's first finding. evictions counts the
// principals that the claim's exclusive policy would be taken from.
func (r rehearsals) repair(ctx context.Context, a *action, f drift.Finding, evictions int) error {
	switch noun := f.Target.Kind.Noun(); {
	case f.Kind == drift.Orphaned:
		a.skip("Its resource is gone. Drop the claim with \"policylatch release\": %s", f.Claim)
	case f.Kind == drift.Remade:
		a.skip("The %s was made anew. If the new one should have the policies, change the resource's Trigger and deploy.", noun)
	case f.Kind == drift.Gone:
		a.skip("The %s does not exist. Remove the resource from its stack.", noun)
	case f.Kind == drift.Owed:
		a.What, a.request = "provision", ledger.Request{Op: ledger.OpRepair}
		a.request.Provision = true
		return r.rehearse(ctx, a)
	case f.Eviction != nil && evictions > f.Eviction.MaxRemovals:
		a.skip("%s would be detached from %s, and MaxRemovals is %d.", f.Policy, terminal.Count(evictions, "principal"), f.Eviction.MaxRemovals)
	case f.Eviction != nil:
		a.request = ledger.Request{Op: ledger.OpClaim, Claim: f.Claim + owner.EvictionInfix + newID(), Owner: f.Owner, Seq: 1, Terms: *f.Eviction}
		return r.rehearse(ctx, a)
	default:
		return r.repairClaim(ctx, a)
	}
	return nil
}

func (r rehearsals) repairClaim(ctx context.Context, a *action) error {
	p, err := r.state(ctx, a.Target)
	if err != nil {
		return err
	}
	claim := p.Ledger.Claim(a.Claim)
	if claim == nil {
		a.skip("The claim has been released meanwhile.")
		return nil
	}
	allowed, setting := p.Limits.Granting(claim.Purpose)
	if i := slices.IndexFunc(claim.Policies, func(policy attach.Policy) bool { return !allowed.Allows(string(policy)) }); i >= 0 {
		a.skip("%s is no longer among the provider's %s.", claim.Policies[i], setting)
		return nil
	}
	a.request = ledger.Request{Op: ledger.OpRepair, Claim: claim.ID, Owner: claim.Owner}
	return r.rehearse(ctx, a)
}
