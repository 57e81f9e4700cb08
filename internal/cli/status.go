package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

type targetStatus struct {
	Target attach.Target `json:"target"`
	// Name is a permission set's.
	Name     string         `json:"name,omitempty"`
	Exists   bool           `json:"exists"`
	Policies []policyStatus `json:"policies"`
	// Inline names the inline policies.
	Inline []string `json:"inline,omitempty"`
	// Exclusive and ForceDetach are the claims that act on other policies than their own.
	Exclusive   []claimStatus `json:"exclusive,omitempty"`
	ForceDetach []claimStatus `json:"forceDetach,omitempty"`
	// Refused are the claims that should have gone, and that AWS would not let go.
	Refused []claimStatus `json:"refused,omitempty"`
	Owed    bool          `json:"provisioningOwed,omitempty"`
	Lock    *lockStatus   `json:"lock"`
	// Pending counts the requests that are not yet settled.
	Pending    int      `json:"pending"`
	NotChecked []string `json:"notChecked,omitempty"`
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
			statuses, unreadable, err := s.statuses(ctx, args)
			if err != nil {
				return err
			}
			return cmp.Or(s.show(map[string]any{"targets": statuses}, func(p *page) {
				if len(statuses) == 0 && unreadable == nil {
					p.line("No target has a claim.")
				}
				for i, status := range statuses {
					if i > 0 {
						p.line("")
					}
					status.write(p)
				}
			}), unreadable)
		}),
	}
}

// statuses leaves out the targets that AWS will not show, so that one of them does
// not hide all the others. unreadable then names the first.
func (s *session) statuses(ctx context.Context, args []string) (statuses []targetStatus, unreadable, err error) {
	if len(args) == 1 {
		snapshot, state, err := s.surveyArgument(ctx, args[0])
		if err != nil {
			return nil, nil, err
		}
		status, err := s.statusOf(ctx, snapshot, state)
		return []targetStatus{status}, nil, err
	}
	contents, err := s.scanner.ReadTable(ctx)
	if err != nil {
		return nil, nil, err
	}
	snapshots := slices.DeleteFunc(contents.Snapshots, func(snapshot ledgers.Snapshot) bool {
		l := snapshot.Ledger
		return len(drift.Claims(l)) == 0 && len(l.Jobs) == 0 && !l.NeedsProvisioning
	})
	statuses = make([]targetStatus, len(snapshots))
	refusals := make([]error, len(snapshots))
	err = s.scanner.Each(snapshots, func(i int) error {
		state, err := s.scanner.Look(ctx, snapshots[i].Ledger)
		if targets.AsRefusal(err) != nil {
			refusals[i] = err
			return nil
		}
		if err == nil {
			statuses[i], err = s.statusOf(ctx, snapshots[i], state)
		}
		return err
	})
	return slices.DeleteFunc(statuses, func(t targetStatus) bool { return t.Policies == nil }), cmp.Or(refusals...), err
}

func (s *session) statusOf(ctx context.Context, snapshot ledgers.Snapshot, state *plan.State) (targetStatus, error) {
	l := snapshot.Ledger
	status := targetStatus{
		Target: l.Target, Exists: !state.View.Missing, Policies: policiesOf(state), Owed: l.NeedsProvisioning, Pending: len(snapshot.Inbox) + len(l.Jobs),
	}
	for _, claim := range state.Ledger.Claims {
		switch {
		case stopped(state, claim):
			status.Refused = append(status.Refused, claimOf(state, claim))
		case claim.Releasing:
		case claim.Exclusive == attach.OtherPolicies:
			status.Exclusive = append(status.Exclusive, claimOf(state, claim))
		case claim.Purpose == attach.ForceDetach:
			status.ForceDetach = append(status.ForceDetach, claimOf(state, claim))
		}
	}
	if holder := snapshot.Holder; holder != nil {
		status.Lock = &lockStatus{Holder: holder.Name, Until: holder.Until.UTC()}
	}
	if !status.Exists {
		return status, nil
	}
	s.learnNames(ctx, l.Target)
	status.Name = s.names.of(l.Target)
	inline, err := inventory.Reader{IAM: s.provider.IAM, SSO: s.provider.SSO}.Inline(s.scanner.Paced(ctx), l.Target)
	if status.Inline = inline; err != nil {
		status.NotChecked = []string{"its inline policies: " + plainly(err)}
	}
	return status, ctx.Err()
}

func (t targetStatus) write(p *page) {
	p.line("%s", t.Target)
	for _, policy := range t.Policies {
		state, tone, name, by, note := "claimed", green, string(policy.Policy), policy.Claims, ""
		switch {
		case !policy.Attached:
			state, tone = "missing", red
		case len(policy.Refused) > 0:
			state, tone, by = "refused", red, policy.Refused
		case len(policy.Claims) == 0:
			state, tone = "unclaimed", yellow
		case policy.Outlives:
			note = "stays after its claims"
		}
		if policy.Boundary {
			name += " (boundary)"
		}
		p.row(tone, state, name, cmp.Or(owners(by), "-"), note)
	}
	for _, name := range t.Inline {
		p.row(plain, "inline", name, "-", "outside policylatch's care")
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
	for _, claim := range t.Refused {
		p.line("Refused: %s could not be released. %s", claim.Owner, claim.Refusal)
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
	writeNotChecked(p, t.NotChecked)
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
