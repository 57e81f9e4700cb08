package plan

import (
	"fmt"
	"time"

	"github.com/policylatch/policylatch/internal/core/timing"
)

// This file is about a request to provision whose answer we never got, because the
// reply was lost or its holder died. It may have started a provisioning whose id we do
// not know. If the set were changed meanwhile, that one could end last, and leave
// the accounts with the set as it was (assumption provisioning-order).
//
// So the set may be provisioned again at once, but is changed only when a list that
// cannot be older than the request shows no provisioning of it in progress.

// requestProvisioning stores that the request is in flight, and then makes it.
// Whoever has arrived by the time of that store can share the provisioning.
func (r *Round) requestProvisioning(account string) Step {
	r.Ledger.Unanswered.InFlight = true
	if !r.announced {
		return Step{Kind: Store}
	}
	return Step{Kind: Provision, Account: account}
}

// noteUnanswered takes the result of any step. A request stays in flight only if the next step asks for it again.
func (r *Round) noteUnanswered(result Result) {
	unanswered, newHolder := &r.Ledger.Unanswered, r.began.IsZero()
	if unanswered.InFlight && (newHolder || result.Uncertain) {
		unanswered.At = r.now
	}
	r.announced, unanswered.InFlight = unanswered.InFlight && r.last.Kind == Store && !newHolder, false
}

// awaitUnanswered is the next step towards letting the set be changed again, if a change waits for that.
func (r *Round) awaitUnanswered() (Step, bool) {
	at := r.Ledger.Unanswered.At
	if at.IsZero() || r.blocked || !r.viewIsUsable() || len(r.pendingChanges()) == 0 {
		return Step{}, false
	}
	r.WaitingFor = "the end of a provisioning whose request got no answer"
	if listed := at.Add(timing.Staleness); r.now.Before(listed) {
		return Step{Kind: Wait, Until: listed}, true
	}
	return Step{Kind: ListRunning}, true
}

// runningListed takes the result of a ListRunning.
func (r *Round) runningListed(result Result) {
	if r.blocked = result.Running; r.blocked {
		return
	}
	r.Ledger.Unanswered.At = time.Time{}
	if result.Refusal == nil {
		return
	}
	// To fail would leave the set unchangeable, and AWS itself is reported to refuse a change during a provisioning.
	note := fmt.Sprintf("Not proven on %s: an earlier provisioning may still be running, and could undo this change in its accounts. "+
		"Check them in the Identity Center console. To tell, we need sso:ListPermissionSetProvisioningStatus. %s", r.Ledger.Target, result.Refusal.Reason)
	for _, job := range r.Ledger.Jobs {
		if len(job.Marks) > 0 {
			r.noteNotProven(job, "", note)
		}
	}
}
