package ledger

import (
	"time"

	"github.com/policylatch/policylatch/internal/core/targets"
)

// Provisioning is how far a permission set's provisioning has come.
// docs/development/architecture.md has the transitions.
//
// Invariant: the set is changed only while State is Idle and nothing is Unanswered. So a
// provisioning that succeeds has carried every change that was made before it, and no
// earlier one of ours can end after it.
type Provisioning struct {
	State ProvisioningState
	// ID is the ProvisionPermissionSet request that is running.
	ID string
	// Started is when that request was made, and Ended when it was seen to have failed.
	Started, Ended time.Time
	// Next is when to ask AWS again.
	Next time.Time
	// Failure is AWS's word on a request that has failed.
	Failure targets.Provisioning
	// Failures counts the failed provisionings of the jobs in hand, from the last that AWS explained.
	Failures int
	// Remaining are the accounts that are to be provisioned one at a time, and
	// Skipped those of SkipAccounts that lack the change.
	Remaining, Skipped []string
}

// Unanswered is what we know of requests to provision whose ids we never learned.
type Unanswered struct {
	// InFlight says that a request may be on its way. It is stored before the call is made.
	InFlight bool
	// At is the latest moment at which such a request may have started a provisioning
	// that is still running. It is zero if none can be.
	At time.Time
}

// ProvisioningState is the state of a Provisioning.
type ProvisioningState string

// The states.
const (
	// Idle has no request running.
	Idle ProvisioningState = ""
	// Running waits for a request to end.
	Running ProvisioningState = "running"
	// NotFound has been told so by AWS, perhaps because the set is in no account.
	NotFound ProvisioningState = "not found"
	// Checking has failed or was not found, and asks which accounts lack the change.
	Checking ProvisioningState = "checking"
	// CatchingUp is about to provision the first of Remaining.
	CatchingUp ProvisioningState = "catching up"
	// Failed has yet to decide which claim is to blame.
	Failed ProvisioningState = "failed"
)
