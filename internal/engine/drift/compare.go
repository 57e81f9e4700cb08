package drift

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

const (
	// listLag is how long after a change of ours a list is given to catch up.
	listLag = 5 * time.Second
	// maxLooks bounds the tries at a target whose ledger keeps changing.
	maxLooks = 3
)

// inspect checks one target. The snapshot may be minutes old and no lock is held,
// so a difference counts only if the ledger was the same before and after the look.
func (s *Scanner) inspect(ctx context.Context, snapshot ledgers.Snapshot) ([]Finding, error) {
	for looks := 1; ; looks++ {
		began := time.Now()
		findings, err := s.compare(ctx, snapshot)
		if err != nil || len(findings) == 0 {
			return nil, err
		}
		fresh, err := s.provider.Ledgers.Read(ctx, snapshot.Ledger.Target)
		if err != nil {
			return nil, err
		}
		listed := listedBy(fresh.Ledger)
		steady := reflect.DeepEqual(fresh.Ledger, snapshot.Ledger) && !began.Before(listed)
		if steady || looks == maxLooks {
			// On a target that is never quiet, the findings of untouched claims still stand.
			return slices.DeleteFunc(findings, func(f Finding) bool {
				return !steady && (f.Claim == "" || !reflect.DeepEqual(fresh.Ledger.Claim(f.Claim), snapshot.Ledger.Claim(f.Claim)) ||
					f.Kind == Extra && fresh.Ledger.Origin(f.Policy) != ledger.Untracked)
			}), nil
		}
		if err := retry.Sleep(ctx, min(time.Until(listed), listLag)); err != nil {
			return nil, err
		}
		snapshot = fresh
	}
}

// listedBy is when lists can be expected to show all our changes.
func listedBy(l *ledger.Ledger) (at time.Time) {
	for _, write := range l.Writes() {
		if shown := write.At.Add(listLag); shown.After(at) {
			at = shown
		}
	}
	return at
}

func (s *Scanner) compare(ctx context.Context, snapshot ledgers.Snapshot) ([]Finding, error) {
	l := snapshot.Ledger
	scope := targets.Everything
	scope.Boundary = l.Target.Kind != attach.PermissionSet || (&plan.State{Ledger: l}).ClaimedBoundary() != nil
	p, err := s.look(ctx, l, scope)
	if err != nil {
		return nil, err
	}
	var findings []Finding
	pending := pendingClaims(snapshot, p.ReadAt)
	for _, claim := range Claims(p.Ledger) {
		if slices.Contains(pending, claim.ID) {
			continue
		}
		standing, err := s.Standing(ctx, claim.Owner, claim.ID)
		if err != nil {
			return nil, err
		}
		for _, finding := range differences(p, claim, standing) {
			if finding.Kind == Extra && l.Origin(finding.Policy) != ledger.Untracked && len(pending) > 0 {
				continue // A round is detaching it.
			}
			finding.Target, finding.Claim, finding.Owner = l.Target, claim.ID, claim.Owner
			findings = append(findings, finding)
		}
	}
	if l.NeedsProvisioning && len(pending) == 0 && !p.View.Missing {
		findings = append(findings, Finding{Kind: Owed, Target: l.Target, Detail: "its last change has not been provisioned"})
	}
	return findings, nil
}

// pendingClaims is the claims that an event is still working on.
func pendingClaims(snapshot ledgers.Snapshot, now time.Time) (claims []string) {
	requests := slices.Clone(snapshot.Inbox)
	for _, job := range snapshot.Ledger.Jobs {
		requests = append(requests, job.Request)
	}
	for _, request := range requests {
		if now.Before(request.Deadline) {
			claims = append(claims, request.Claim)
		}
	}
	return claims
}

// differences is how the view falls short of one settled claim.
func differences(p *plan.State, claim *ledger.Claim, standing Standing) (findings []Finding) {
	noun := p.Ledger.Target.Kind.Noun()
	switch {
	case standing == StackGone:
		return []Finding{{Kind: Orphaned, Detail: "the stack of claim " + claim.ID + " is gone"}}
	case standing == ResourceGone:
		return []Finding{{Kind: Orphaned, Detail: "the stack no longer has claim " + claim.ID}}
	case standing == Deploying, claim.Releasing:
		return nil
	case p.View.Missing:
		return []Finding{{Kind: Gone, Detail: "the " + noun + " does not exist"}}
	case p.IsRemade(claim):
		return []Finding{{Kind: Remade, Detail: "the " + noun + " was deleted and made again since the claim"}}
	case claim == p.ClaimedBoundary() && !p.View.Boundary.In(claim.Policies):
		detail := "there is no permissions boundary"
		if p.View.Boundary != "" {
			detail = "the permissions boundary is " + string(p.View.Boundary)
		}
		return []Finding{{Kind: Missing, Policy: claim.Policies[0], Detail: detail}}
	}
	for _, policy := range claim.Policies {
		if !policy.In(p.View.Policies) && slices.Contains(p.Wanting(policy), claim) {
			findings = append(findings, Finding{Kind: Missing, Policy: policy, Detail: "claimed, and not attached"})
		}
	}
	removals, left := p.Exclusions(claim.Terms)
	for _, policy := range slices.Concat(removals, left) {
		findings = append(findings, Finding{Kind: Extra, Policy: policy, Detail: "unclaimed, under an exclusive list"})
	}
	return findings
}
