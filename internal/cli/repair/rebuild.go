package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/cli/change"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/store/records"
)

// rebuilding is one lost claim. Its actions, one for each target, share it.
type rebuilding struct {
	*drift.Declared
	// seq numbers its requests, once the resource's record has been stored.
	seq int64
	// overtaken says that an event reached the resource first.
	overtaken bool
}

// planRebuilds makes an action of each lost finding.
func planRebuilds(s *session.Session, p *change.Plan, findings []drift.Finding) []*change.Action {
	var (
		actions, skips []*change.Action
		claims         = map[*drift.Declared]*rebuilding{}
		deployed       = map[*change.Action]time.Time{}
	)
	for _, f := range findings {
		if f.Kind != drift.Lost {
			continue
		}
		a := &change.Action{Target: f.Target, What: "rebuild", Claim: f.Claim, Owner: f.Owner, Result: change.Planned}
		if f.Declared == nil {
			a.Skip("Its lost claim cannot be rebuilt: %s. Change the resource's Trigger, and deploy.", strings.TrimSuffix(f.Obstacle, "."))
			skips = append(skips, a)
			continue
		}
		if claims[f.Declared] == nil {
			claims[f.Declared] = &rebuilding{Declared: f.Declared}
		}
		a.Policies = f.Declared.Spec.Policies
		a.Run = func(ctx context.Context) (string, error) { return claims[f.Declared].run(ctx, s, p, a) }
		if f.Declared.Spec.Purpose == attach.Boundary {
			deployed[a] = f.Declared.Updated
		}
		actions = append(actions, a)
	}
	// Of two boundary claims on a target the later one is in force, so those go in the order of their deploys.
	slices.SortStableFunc(actions, func(a, b *change.Action) int {
		return cmp.Or(cmp.Compare(a.Target.Key(), b.Target.Key()), deployed[a].Compare(deployed[b]))
	})
	return append(actions, skips...)
}

// run records a lost claim on one target. As in a deploy, the resource's
// record is written first, so that its Delete finds every claim that exists.
func (r *rebuilding) run(ctx context.Context, s *session.Session, p *change.Plan, a *change.Action) (failure string, err error) {
	if r.seq == 0 && !r.overtaken {
		if r.Spec.Scheduled() {
			if err := s.Provider.Agenda.Add(ctx, a.Owner); err != nil {
				return "", err
			}
		}
		seq := r.Record.Rebuild(a.Owner, a.Claim, r.Spec, r.Properties)
		switch err := s.Provider.Records.Save(ctx, owner.Event{Owner: a.Owner}, r.Record, nil); {
		case errors.Is(err, records.ErrChanged):
			r.overtaken = true
		case err != nil:
			return "", err
		default:
			r.seq = seq
		}
	}
	switch {
	case r.overtaken:
		return "The resource has been deployed since the plan was made, so it was left alone. Run the command again.", nil
	case a.Target == attach.Target{}:
		return "", nil
	case r.Spec.Rule != nil:
		tree, err := s.Scanner.Tree(ctx)
		if err != nil {
			return "", err
		}
		return p.RecordRule(ctx, a, assign.Request{Op: assign.Rebuild, Claim: a.Claim, Owner: a.Owner, Seq: r.seq, Spec: r.Spec, Tree: tree})
	}
	request := ledger.Request{Op: ledger.OpRebuild, Claim: a.Claim, Owner: a.Owner, Seq: r.seq, Terms: ledger.TermsOf(r.Spec)}
	return p.Record(ctx, a.Target, request)
}
