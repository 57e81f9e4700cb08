package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/aws/iamtarget"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// tryUnderAnyName has the request served on the target. If it releases a claim on a user or
// group that no longer has this name, the claim is first released under the new name, if there is one.
// The old name's ledger keeps the claim until then, so any later event can do the same again.
func (p *phase) tryUnderAnyName(ctx context.Context, target attach.Target, request ledger.Request) (ledger.Report, error) {
	first := request
	first.StopIfGone = request.Op == ledger.OpRelease && (target.Kind == attach.User || target.Kind == attach.Group)
	stopped, err := p.rounds.Try(ctx, target, first)
	if err != nil || stopped.Failure != plan.NameNotFound && stopped.Failure != plan.NameTaken {
		return stopped, err
	}
	snapshot, err := p.readLedger(ctx, target)
	if err != nil {
		return ledger.Report{}, err
	}
	notes := stopped.Notes
	for _, lost := range plan.LostPrincipals(snapshot.Ledger, request.Claim, stopped.Failure) {
		report, err := p.releaseUnderNewName(ctx, target, request, lost)
		if err != nil || report.Failure != "" {
			return report, err
		}
		notes = slices.Concat(notes, report.Notes)
	}
	request.ID += "/old-name"
	report, err := p.rounds.Try(ctx, target, request)
	report.Notes = slices.Concat(notes, report.Notes)
	return report, err
}

func (p *phase) releaseUnderNewName(ctx context.Context, oldName attach.Target, request ledger.Request, lost *ledger.Renamed) (ledger.Report, error) {
	for _, policy := range lost.Claim.Policies {
		newName, found, err := p.findHolder(ctx, oldName, lost.Claim, policy)
		if refusal := targets.AsRefusal(err); refusal != nil {
			return ledger.Report{Failure: fmt.Sprintf("%s is gone, and may only have been renamed. %s", oldName.Title(), refusal.Reason)}, nil
		}
		if err != nil {
			return ledger.Report{}, err
		}
		if found {
			request.ID, request.Renamed = request.ID+"/new-name", lost
			return p.rounds.Submit(ctx, newName, request)
		}
	}
	return ledger.Report{}, nil
}

// holderList names one of IAM's lists of a policy's holders.
type holderList struct {
	kind    attach.Kind
	policy  attach.Policy
	purpose attach.Purpose
}

// findHolder looks for the claim's principal among the policy's holders, since no other call of
// IAM's leads from a unique id to a name. A list that shows the old name is stale, and is read again.
func (p *phase) findHolder(ctx context.Context, oldName attach.Target, claim ledger.Claim, policy attach.Policy) (attach.Target, bool, error) {
	list, began := holderList{oldName.Kind, policy, claim.Purpose}, time.Now()
	// One list serves all the deleted principals of a large resource.
	if earlier, listed := p.holders.Load(list); listed && earlier.(map[string]attach.Target)[claim.Principal] == (attach.Target{}) {
		return attach.Target{}, false, nil
	}
	for tries := 0; ; tries++ {
		sent := time.Now()
		byID, err := iamtarget.Adapter{Client: p.IAM}.HoldersByID(ctx, list.kind, list.policy, list.purpose)
		if err != nil {
			return attach.Target{}, false, err
		}
		p.holders.Store(list, byID)
		if holder, found := byID[claim.Principal]; !found || holder.Key() != oldName.Key() {
			return holder, found, nil
		}
		if sent.Sub(began) > timing.Staleness {
			return attach.Target{}, false, fmt.Errorf("%s has got its name back while its policies were being detached; try again", oldName)
		}
		if err := lookBackoff.Wait(ctx, tries); err != nil {
			return attach.Target{}, false, fmt.Errorf("%s was waiting for IAM to show whether it was renamed: %w", oldName.Title(), err)
		}
	}
}
