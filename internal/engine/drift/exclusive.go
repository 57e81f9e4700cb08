package drift

import (
	"context"
	"slices"

	"github.com/policylatch/policylatch/internal/aws/iamtarget"
	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/parallel"
)

// exclusivePolicy reports whether the entry keeps its policy from other principals.
func exclusivePolicy(entry *owner.Claim) bool {
	return entry.Spec.Exclusive == attach.OtherPrincipals && entry.Parent == "" && entry.Answered() && entry.Release == nil
}

// strays finds the principals that have an exclusive policy without a claim. The
// owner's record is asked because no ledger holds the resource's Except.
func (s *Scanner) strays(ctx context.Context, record *owner.Record, wanted func(attach.Target) bool) ([]Finding, error) {
	var findings []Finding
	for _, entry := range record.Claims {
		if !exclusivePolicy(entry) {
			continue
		}
		found, err := s.straysOf(ctx, record.Owner, entry, wanted)
		if err != nil {
			return nil, err
		}
		findings = append(findings, found...)
	}
	if len(findings) == 0 {
		return nil, nil
	}
	// A deploy since the table was read may have changed what is exclusive.
	fresh, _, err := s.provider.Records.Load(ctx, owner.Event{Owner: record.Owner})
	if err != nil || fresh.Revision != record.Revision {
		return nil, err
	}
	return findings, nil
}

func (s *Scanner) straysOf(ctx context.Context, by attach.Owner, entry *owner.Claim, wanted func(attach.Target) bool) ([]Finding, error) {
	if standing, err := s.Standing(ctx, by, entry.ID); err != nil || standing != Live {
		return nil, err
	}
	spec := entry.Spec
	holders, err := iamtarget.Adapter{Client: s.provider.IAM}.Holders(pace.With(ctx, s.pace), spec.Policies[0])
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, target := range spec.Targets {
		seen[target.Key()] = true
	}
	holders = slices.DeleteFunc(holders, func(holder attach.Target) bool {
		repeated := seen[holder.Key()]
		seen[holder.Key()] = true
		return repeated || !wanted(holder)
	})

	eviction := new(ledger.EvictionOf(spec))
	findings := make([]Finding, len(holders))
	_, err = parallel.Each(len(holders), width, func(i int) error {
		stray, err := s.isStray(ctx, holders[i], *eviction)
		if stray {
			findings[i] = Finding{
				Kind: Extra, Target: holders[i], Policy: eviction.Evict, Claim: entry.ID, Owner: by,
				Detail: "unclaimed, and exclusive to other principals", Eviction: eviction,
			}
		}
		return err
	})
	return slices.DeleteFunc(findings, func(f Finding) bool { return f.Kind == "" }), err
}

// isStray reads the ledger after the list that named the holder, and a claim is
// written before its policy is attached, so a new claim is not missed.
func (s *Scanner) isStray(ctx context.Context, holder attach.Target, eviction ledger.Terms) (bool, error) {
	snapshot, err := s.provider.Ledgers.Read(ctx, holder)
	if err != nil {
		return false, err
	}
	p, err := s.Look(ctx, snapshot.Ledger)
	if err != nil || len(pendingClaims(snapshot, p.ReadAt)) > 0 {
		return false, err
	}
	removals, left := p.Exclusions(eviction)
	return len(removals)+len(left) > 0, nil
}
