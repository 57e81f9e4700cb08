package drift

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/coverage"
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
func (s *Scanner) inspect(ctx context.Context, snapshot ledgers.Snapshot) (Report, error) {
	for looks := 1; ; looks++ {
		began := time.Now()
		report, err := s.compare(ctx, snapshot)
		if err != nil || len(report.Findings) == 0 {
			return report, err
		}
		fresh, err := s.provider.Ledgers.Read(ctx, snapshot.Ledger.Target)
		if err != nil {
			return Report{}, err
		}
		listed := listedBy(fresh.Ledger)
		switch {
		case fresh.SameLedger(snapshot) && !began.Before(listed):
			return report, nil
		case looks == maxLooks:
			return withoutMoving(report, snapshot.Ledger, fresh.Ledger), nil
		}
		if err := retry.Sleep(ctx, min(time.Until(listed), listLag)); err != nil {
			return Report{}, err
		}
		snapshot = fresh
	}
}

// withoutMoving keeps, on a target that is never quiet, the findings of the claims that were not touched.
func withoutMoving(report Report, before, after *ledger.Ledger) Report {
	found := len(report.Findings)
	report.Findings = slices.DeleteFunc(report.Findings, func(f Finding) bool {
		return f.Claim == "" || !reflect.DeepEqual(after.Claim(f.Claim), before.Claim(f.Claim)) || f.Kind == Extra && beingChanged(after, f.Policy)
	})
	if len(report.Findings) < found {
		report.NotChecked = append(report.NotChecked, coverage.Noted("part of %s, which deploys kept changing", before.Target)...)
	}
	return report
}

// listedBy is when lists can be expected to show all our changes.
func listedBy(l *ledger.Ledger) (at time.Time) {
	for _, write := range l.Writes() {
		if write.At.Add(listLag).After(at) {
			at = write.At.Add(listLag)
		}
	}
	return at
}

func (s *Scanner) compare(ctx context.Context, snapshot ledgers.Snapshot) (Report, error) {
	l, report := snapshot.Ledger, Report{Targets: 1}
	scope := targets.Everything
	scope.Boundary = l.Target.Kind != attach.PermissionSet || slices.ContainsFunc(l.Claims, func(c *ledger.Claim) bool { return c.Purpose == attach.Boundary })
	// state is nil if AWS will not show the target. Its stacks can still be asked.
	state, err := s.look(ctx, l, scope)
	if refusal := targets.AsRefusal(err); refusal != nil {
		report.Findings = []Finding{{Kind: Unreadable, Target: l.Target, Detail: refusal.Reason}}
	} else if err != nil {
		return Report{}, err
	}
	pending := pendingClaims(snapshot)
	var abandoned []*ledger.Job
	if state != nil && len(pending) == 0 {
		abandoned = plan.Abandoned(l, time.Now())
	}
	for _, claim := range Claims(l) {
		if slices.ContainsFunc(abandoned, func(job *ledger.Job) bool { return job.Claim == claim.ID }) {
			report.Claims++
			continue // It can be judged only once that job has been finished.
		}
		standing := Deploying
		if !slices.Contains(pending, claim.ID) {
			if standing, err = s.Standing(ctx, claim.Owner, claim.ID); err != nil {
				if err := report.unlessDenied(err, "the claims of stack %s", s.stackName(claim.Owner.StackID)); err != nil {
					return Report{}, err
				}
				continue
			}
		}
		var findings []Finding
		// A stack that waits after a refusal is not at rest, and the refusal is what its operator must see.
		if claim.Releasing && !slices.Contains(pending, claim.ID) && (standing == Live || claim.Refusal != "") {
			findings = refusals(state, claim)
		}
		switch {
		case standing == Deploying && len(findings) == 0:
			s.passOver(&report, claim.Owner)
			continue
		case standing.Orphaned():
			findings = append(findings, orphaned(standing, claim.ID))
		case state != nil && !claim.Releasing:
			findings = Differences(state, state.Ledger.Claim(claim.ID))
		}
		report.Claims++
		for _, finding := range findings {
			if finding.Kind != Extra || len(pending) == 0 || !beingChanged(l, finding.Policy) {
				finding.Target, finding.Claim, finding.Owner = l.Target, claim.ID, claim.Owner
				report.Findings = append(report.Findings, finding)
			}
		}
	}
	switch {
	case len(abandoned) > 0:
		detail := fmt.Sprintf("an event of %s ran out of time, and its work is not finished", s.Name(abandoned[0].Owner))
		report.Findings = append(report.Findings, Finding{Kind: Owed, Target: l.Target, Detail: detail})
	case len(pending) == 0 && state != nil && !state.View.Missing && s.Unprovisioned(ctx, l):
		detail := "its last change has not been provisioned, so its accounts may still have what it has lost"
		report.Findings = append(report.Findings, Finding{Kind: Owed, Target: l.Target, Detail: detail})
	}
	return report, nil
}

// Unprovisioned reports whether a permission set's accounts may lack a change of ours. Its owner may have
// provisioned it since, so AWS is asked. Only a list that is surely newer than the change can acquit it.
func (s *Scanner) Unprovisioned(ctx context.Context, l *ledger.Ledger) bool {
	provisioner, isSet := s.provider.Adapters[l.Target.Kind].(targets.Provisioner)
	recent := slices.ContainsFunc(l.Writes(), func(write *ledger.Write) bool { return write.InFlight || time.Since(write.At) < timing.Staleness })
	if !isSet || !l.NeedsProvisioning || recent {
		return l.NeedsProvisioning
	}
	outdated, err := provisioner.OutdatedAccounts(s.Paced(ctx), l.Target)
	return err != nil || len(outdated) > 0
}

func orphaned(standing Standing, claim string) Finding {
	if standing == StackGone {
		return Finding{Kind: Orphaned, Detail: "the stack of claim " + claim + " is gone"}
	}
	return Finding{Kind: Orphaned, Detail: "the stack no longer has claim " + claim}
}

// pendingClaims is the claims that an event is still working on.
func pendingClaims(snapshot ledgers.Snapshot) (claims []string) {
	// A second delivery of an event can post its request again, after it has been served.
	requests := slices.DeleteFunc(slices.Clone(snapshot.Inbox), func(r ledger.Request) bool {
		claim := snapshot.Ledger.Claim(r.Claim)
		return (r.Op == ledger.OpClaim || r.Op == ledger.OpAmend) && claim != nil && claim.Seq >= r.Seq
	})
	for _, job := range snapshot.Ledger.Jobs {
		requests = append(requests, job.Request)
	}
	for _, request := range requests {
		if time.Now().Before(request.Deadline) {
			claims = append(claims, request.Claim)
		}
	}
	return claims
}

// beingChanged reports whether a round has taken up a policy that no live claim wants.
func beingChanged(l *ledger.Ledger, policy attach.Policy) bool {
	return l.Origin(policy) != ledger.Untracked || slices.ContainsFunc(l.Jobs, func(job *ledger.Job) bool {
		return slices.ContainsFunc(job.Marks, func(mark ledger.Mark) bool { return !mark.Boundary && mark.Policy.Is(policy) })
	})
}

// Left is the policies, or the boundary, that a claim should have taken with it and that are still there.
func Left(state *plan.State, claim *ledger.Claim) []attach.Policy {
	return slices.DeleteFunc(slices.Clone(claim.Policies), func(policy attach.Policy) bool {
		if claim.Purpose == attach.Boundary {
			inForce := state.ClaimedBoundary()
			return !policy.Is(state.View.Boundary) || policy.Is(state.Ledger.Boundary.Original) || inForce != nil && policy.In(inForce.Policies)
		}
		return !policy.In(state.View.Policies) || len(state.Wanting(policy)) > 0 || state.Outlives(policy)
	})
}

// RefusalOf says why a claim that is being released is still there.
func RefusalOf(claim *ledger.Claim) string {
	return cmp.Or(claim.Refusal, "Its release did not finish; the stack's events have the reason.")
}

// refusals reports a claim whose release has stopped, once for each policy that it left.
func refusals(state *plan.State, claim *ledger.Claim) (findings []Finding) {
	if state != nil {
		for _, policy := range Left(state, claim) {
			findings = append(findings, Finding{Kind: Refused, Policy: policy, Detail: RefusalOf(claim)})
		}
	}
	if len(findings) == 0 {
		return []Finding{{Kind: Refused, Detail: RefusalOf(claim)}}
	}
	return findings
}

// Differences is how the view, or the allow-lists, fall short of one live claim.
func Differences(state *plan.State, claim *ledger.Claim) (findings []Finding) {
	noun := state.Ledger.Target.Kind.Noun()
	switch {
	case state.View.Missing:
		return []Finding{{Kind: Gone, Detail: "the " + noun + " does not exist"}}
	case state.IsRemade(claim):
		return []Finding{{Kind: Remade, Detail: "the " + noun + " was deleted and made again since the claim"}}
	case claim == state.ClaimedBoundary() && !state.View.Boundary.In(claim.Policies):
		detail := "there is no permissions boundary"
		if state.View.Boundary != "" {
			detail = "the permissions boundary is " + string(state.View.Boundary)
		}
		findings = append(findings, Finding{Kind: Missing, Policy: claim.Policies[0], Detail: detail})
	}
	for _, policy := range claim.Policies {
		if !policy.In(state.View.Policies) && slices.Contains(state.Wanting(policy), claim) {
			findings = append(findings, Finding{Kind: Missing, Policy: policy, Detail: "claimed, and not attached"})
		}
	}
	removals, left := state.Exclusions(claim.Terms)
	for _, policy := range slices.Concat(removals, left) {
		// Whoever deals with the leak lifts a quarantine. It is no drift to be repaired.
		if !policy.IsQuarantine() {
			findings = append(findings, Finding{Kind: Extra, Policy: policy, Detail: "unclaimed, under an exclusive list"})
		}
	}
	if gaps := Uncovered(state.Limits, state.View.Identity.ARN, claim.Purpose, claim.Policies); len(gaps) > 0 {
		findings = append(findings, Finding{Kind: NotAllowed, Detail: strings.Join(gaps, "; ")})
	}
	return findings
}

// Uncovered says what the allow-lists lack for a claim on the target with that
// ARN. The function's role may not change what they leave out.
func Uncovered(limits attach.Limits, targetARN string, purpose attach.Purpose, policies []attach.Policy) (gaps []string) {
	if !limits.Targets.Allows(targetARN) {
		gaps = append(gaps, "AllowedTargets does not cover "+targetARN)
	}
	list, parameter := limits.Granting(purpose)
	for _, policy := range policies {
		if !list.Allows(string(policy)) {
			gaps = append(gaps, fmt.Sprintf("%s does not cover %s", parameter, policy))
		}
	}
	return gaps
}
