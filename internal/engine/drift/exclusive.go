package drift

import (
	"context"
	"slices"

	"github.com/policylatch/policylatch/internal/aws/iamtarget"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/parallel"
)

// strays finds the principals that have one of the record's exclusive policies
// without a claim. The record is asked because no ledger holds the resource's Except.
func (s *Scanner) strays(ctx context.Context, record *owner.Record, wanted selection) (Report, error) {
	var found tally
	for _, claim := range record.Claims {
		if claim.Spec.Exclusive != attach.OtherPrincipals || claim.Parent != "" || !claim.Answered() || claim.Release != nil {
			continue
		}
		switch standing, err := s.Standing(ctx, record.Owner, claim.ID); {
		case err != nil:
			err = found.unlessDenied(err, "the claims of stack %s", s.stackName(record.Owner.StackID))
			return Report{NotChecked: found.NotChecked}, err
		case standing == Deploying:
			s.passOver(&found.Report, record.Owner)
		case standing == Live:
			if err := s.straysOf(ctx, record.Owner, claim, wanted, &found); err != nil {
				return Report{}, err
			}
		}
	}
	if len(found.Findings) > 0 {
		// A deploy since the table was read may have changed what is exclusive.
		fresh, err := s.record(ctx, record.Owner)
		if err != nil {
			return Report{}, err
		}
		if fresh.Revision != record.Revision {
			found.Findings = nil
			s.passOver(&found.Report, record.Owner)
		}
	}
	return found.Report, nil
}

func (s *Scanner) straysOf(ctx context.Context, by attach.Owner, claim *owner.Claim, wanted selection, found *tally) error {
	spec := claim.Spec
	listed, err := iamtarget.Adapter{Client: s.provider.IAM}.Holders(s.Paced(ctx), spec.Policies[0])
	if err != nil {
		return err
	}
	own := map[string]bool{}
	for _, target := range spec.Targets {
		own[target.Key()] = true
	}
	holders := slices.DeleteFunc(listed.Principals, func(holder attach.Target) bool { return own[holder.Key()] || !wanted.has(holder) })

	eviction := ledger.EvictionOf(spec)
	_, err = parallel.Each(len(holders), width, func(i int) error {
		// The ledger is read after the list that named the holder, and a claim is
		// written before its policy is attached, so a new claim is not missed.
		snapshot, err := s.provider.Ledgers.Read(ctx, holders[i])
		if err != nil {
			return err
		}
		state, err := s.Look(ctx, snapshot.Ledger)
		if err != nil {
			return err
		}
		switch removals, left := state.Exclusions(eviction); {
		case len(removals)+len(left) == 0, eviction.Evict.IsQuarantine():
		case len(pendingClaims(snapshot)) > 0:
			found.add(Report{NotChecked: coverage.Noted("whether %s may have %s, since a deploy is changing it", holders[i], eviction.Evict)})
		default:
			found.add(Report{Findings: []Finding{{
				Kind: Extra, Target: holders[i], Policy: eviction.Evict, Claim: claim.ID, Owner: by,
				Detail: "unclaimed, and exclusive to other principals", Eviction: &eviction,
			}}})
		}
		return nil
	})
	return err
}
