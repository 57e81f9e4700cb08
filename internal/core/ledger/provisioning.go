package ledger

import (
	"time"

	"github.com/policylatch/policylatch/internal/core/targets"
)

// Provisioning is how far a permission set's provisioning has come.
// docs/architecture.md has the transitions.
//
// Invariant: the set is changed only while State is Idle. So a provisioning that
// succeeds has carried every change that was made before it.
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
