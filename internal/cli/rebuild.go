package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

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
func planRebuilds(findings []drift.Finding) []*action {
	var (
		actions, skips []*action
		claims         = map[*drift.Declared]*rebuilding{}
	)
	for _, f := range findings {
		if f.Kind != drift.Lost {
			continue
		}
		a := &action{Target: f.Target, What: "rebuild", Claim: f.Claim, Owner: f.Owner, Result: planned}
		if f.Declared == nil {
			a.skip("Its lost claim cannot be rebuilt: %s. Change the resource's Trigger, and deploy.", strings.TrimSuffix(f.Obstacle, "."))
			skips = append(skips, a)
			continue
		}
		if claims[f.Declared] == nil {
			claims[f.Declared] = &rebuilding{Declared: f.Declared}
		}
		a.rebuilding, a.Policies = claims[f.Declared], f.Declared.Spec.Policies
		actions = append(actions, a)
	}
	// Of two boundary claims on a target the later one is in force, so those go in the order of their deploys.
	deployed := func(a *action) (at time.Time) {
		if a.rebuilding.Spec.Purpose == attach.Boundary {
			at = a.rebuilding.Updated
		}
		return at
	}
	slices.SortStableFunc(actions, func(a, b *action) int {
		return cmp.Or(cmp.Compare(a.Target.Key(), b.Target.Key()), deployed(a).Compare(deployed(b)))
	})
	return append(actions, skips...)
}

// rebuild records a lost claim on one target. As in a deploy, the resource's
// record is written first, so that its Delete finds every claim that exists.
// The round that it asks for is approved for no change in AWS.
func (s *session) rebuild(ctx context.Context, a *action) (failure string, err error) {
	r := a.rebuilding
	if r.seq == 0 && !r.overtaken {
		seq := r.Record.Rebuild(a.Owner, a.Claim, r.Spec, r.Properties)
		switch err := s.provider.Records.Save(ctx, owner.Event{Owner: a.Owner}, r.Record, nil); {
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
	}
	request := ledger.Request{Op: ledger.OpRebuild, Claim: a.Claim, Owner: a.Owner, Seq: r.seq, Terms: ledger.TermsOf(r.Spec)}
	return s.submit(ctx, a.Target, request, nil)
}
