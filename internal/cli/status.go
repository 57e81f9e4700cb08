package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

type targetStatus struct {
	Target   attach.Target  `json:"target"`
	Exists   bool           `json:"exists"`
	Policies []policyStatus `json:"policies"`
	// Exclusive and ForceDetach are the claims that act on other policies than their own.
	Exclusive   []claimStatus `json:"exclusive,omitempty"`
	ForceDetach []claimStatus `json:"forceDetach,omitempty"`
	Owed        bool          `json:"provisioningOwed,omitempty"`
	Lock        *lockStatus   `json:"lock"`
	// Pending counts the requests that are not yet settled.
	Pending int `json:"pending"`
}

type policyStatus struct {
	Policy   attach.Policy `json:"policy"`
	Boundary bool          `json:"boundary,omitempty"`
	Attached bool          `json:"attached"`
	Claims   []claimStatus `json:"claims"`
}

type claimStatus struct {
	ID string `json:"id"`
	attach.Owner
	Since  time.Time `json:"since"`
	Remade bool      `json:"remade,omitempty"`
	// Standing is only filled in by why.
	Standing drift.Standing `json:"standing,omitempty"`
}

type lockStatus struct {
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
}

func (o *options) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status [TARGET]",
		Short:   "Show each policy on a target, who claims it, and who holds the lock",
		Long:    "Show each policy on a target, who claims it, and who holds the lock.\nWith no TARGET, show every target that has a claim.",
		Example: "  policylatch status role/ecsTaskRole",
		Args:    arguments(0, 1), ValidArgsFunction: completeTargets(1),
		RunE: o.online(func(ctx context.Context, s *session, args []string) error {
			statuses, err := s.statuses(ctx, args)
			if err != nil {
				return err
			}
			return s.show(map[string]any{"targets": statuses}, func(p *page) {
				if len(statuses) == 0 {
					p.line("No target has a claim.")
				}
				for i, status := range statuses {
					if i > 0 {
						p.line("")
					}
					status.write(p)
				}
			})
		}),
	}
}

func (s *session) statuses(ctx context.Context, args []string) ([]targetStatus, error) {
	if len(args) == 1 {
		snapshot, p, err := s.survey(ctx, args[0])
		if err != nil {
			return nil, err
		}
		return []targetStatus{statusOf(snapshot, p)}, nil
	}
	contents, err := s.scanner.ReadTable(ctx)
	if err != nil {
		return nil, err
	}
	snapshots := slices.DeleteFunc(contents.Snapshots, func(snapshot ledgers.Snapshot) bool {
		l := snapshot.Ledger
		return len(drift.Claims(l)) == 0 && len(l.Jobs) == 0 && !l.NeedsProvisioning
	})
	statuses := make([]targetStatus, len(snapshots))
	return statuses, s.scanner.Each(snapshots, func(i int) error {
		p, err := s.scanner.Look(ctx, snapshots[i].Ledger)
		if err == nil {
			statuses[i] = statusOf(snapshots[i], p)
		}
		return err
	})
}

func statusOf(snapshot ledgers.Snapshot, p *plan.State) targetStatus {
	l := snapshot.Ledger
	status := targetStatus{
		Target: l.Target, Exists: !p.View.Missing, Policies: policiesOf(p), Owed: l.NeedsProvisioning, Pending: len(snapshot.Inbox) + len(l.Jobs),
	}
	for _, claim := range p.Ledger.Claims {
		switch {
		case claim.Releasing:
		case claim.Exclusive == attach.OtherPolicies:
			status.Exclusive = append(status.Exclusive, claimOf(p, claim))
		case claim.Purpose == attach.ForceDetach:
			status.ForceDetach = append(status.ForceDetach, claimOf(p, claim))
		}
	}
	if holder := snapshot.Holder; holder != nil {
		status.Lock = &lockStatus{Holder: holder.Name, Until: holder.Until.UTC()}
	}
	return status
}

// policiesOf is all that is attached or claimed, with the boundaries last.
func policiesOf(p *plan.State) []policyStatus {
	statuses := []policyStatus{}
	add := func(policy attach.Policy, boundary, attached bool, claims []*ledger.Claim) {
		if (attached || len(claims) > 0) && !slices.ContainsFunc(statuses, func(s policyStatus) bool { return s.Boundary == boundary && s.Policy.Is(policy) }) {
			status := policyStatus{Policy: policy, Boundary: boundary, Attached: attached, Claims: []claimStatus{}}
			for _, claim := range claims {
				status.Claims = append(status.Claims, claimOf(p, claim))
			}
			statuses = append(statuses, status)
		}
	}
	known := slices.Clone(p.View.Policies)
	for _, claim := range p.Ledger.Claims {
		known = append(known, claim.Policies...)
	}
	slices.SortStableFunc(known, func(a, b attach.Policy) int { return cmp.Compare(a.Key(), b.Key()) })
	for _, policy := range known {
		add(policy, false, policy.In(p.View.Policies), p.Wanting(policy))
	}
	if boundary := p.View.Boundary; boundary != "" {
		add(boundary, true, true, bounding(p, boundary))
	}
	newest := p.ClaimedBoundary()
	for _, claim := range p.Ledger.Claims {
		if claim == newest || claim.Purpose == attach.Boundary && p.IsRemade(claim) {
			add(claim.Policies[0], true, false, bounding(p, claim.Policies[0]))
		}
	}
	return statuses
}

// bounding is the live claims that name the policy as the boundary.
func bounding(p *plan.State, policy attach.Policy) []*ledger.Claim {
	return slices.DeleteFunc(slices.Clone(p.Ledger.Claims), func(claim *ledger.Claim) bool {
		return claim.Purpose != attach.Boundary || claim.Releasing || !policy.In(claim.Policies)
	})
}

func claimOf(p *plan.State, claim *ledger.Claim) claimStatus {
	return claimStatus{ID: claim.ID, Owner: claim.Owner, Since: claim.Since.UTC(), Remade: p.IsRemade(claim)}
}

func (t targetStatus) write(p *page) {
	p.line("%s", t.Target)
	for _, policy := range t.Policies {
		state, tone, name := "claimed", green, string(policy.Policy)
		switch {
		case !policy.Attached:
			state, tone = "missing", red
		case len(policy.Claims) == 0:
			state, tone = "unclaimed", yellow
		}
		if policy.Boundary {
			name += " (boundary)"
		}
		p.row(tone, state, name, cmp.Or(owners(policy.Claims), "-"))
	}
	switch {
	case !t.Exists:
		p.line("The %s does not exist.", t.Target.Kind.Noun())
	case len(t.Policies) == 0:
		p.line("No managed policy is attached.")
	}
	if len(t.Exclusive) > 0 {
		p.line("Exclusive: %s", owners(t.Exclusive))
	}
	if len(t.ForceDetach) > 0 {
		p.line("ForceDetach: %s", owners(t.ForceDetach))
	}
	if t.Owed {
		p.line("Provisioning: owed")
	}
	if t.Pending > 0 {
		p.line("Pending: %s", terminal.Count(t.Pending, "request"))
	}
	if t.Lock == nil {
		p.line("Lock: free")
	} else {
		p.line("Lock: held by %s, until %s unless renewed", t.Lock.Holder, stamp(t.Lock.Until))
	}
}

func owners(claims []claimStatus) string {
	var names []string
	for _, claim := range claims {
		name := claim.String()
		if claim.Remade {
			name += " (for an earlier principal)"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
