package targets

import (
	"context"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Provisioner is an adapter whose changes take effect only once provisioned.
// Its errors are as an Adapter's.
type Provisioner interface {
	// Provision starts a provisioning to every account that has the target.
	Provision(ctx context.Context, target attach.Target) (Provisioning, error)
	// ProvisionAccount starts a provisioning to one account. The account must
	// have the target already, or this would put it there (assumption one-account).
	ProvisionAccount(ctx context.Context, target attach.Target, account string) (Provisioning, error)
	// Provisioning reads the state of the provisioning with this id.
	Provisioning(ctx context.Context, target attach.Target, id string) (Provisioning, error)
	// Running reports whether a provisioning of the target that began after the given
	// time is in progress. It goes by a list, so it may miss one that is very new.
	Running(ctx context.Context, target attach.Target, since time.Time) (bool, error)
	// Accounts lists, in order, the accounts that have the target.
	Accounts(ctx context.Context, target attach.Target) ([]string, error)
	// OutdatedAccounts lists, in order, the accounts that have the target but
	// lack its latest version. Like any list, it may be some seconds old.
	OutdatedAccounts(ctx context.Context, target attach.Target) ([]string, error)
}

// Provisioning is the state of one ProvisionPermissionSet request.
type Provisioning struct {
	ID   string
	Done bool
	// Failure is AWS's reason, when it is done and failed. It holds names that
	// users chose, so it is only for showing: decide by the fields below.
	Failure string
	// Cause is what Failure means.
	Cause ProvisioningCause
	// Policy is the policy that an account lacks, when Cause is MissingPolicy.
	Policy attach.Policy
	// Account is the account that failed, if AWS names one. Others may have failed too.
	Account string
	// Advice is the likely cause of a failure and its remedy, in whole sentences.
	// The remedy needs no change to the resource's properties, which a stack in
	// DELETE_FAILED or UPDATE_ROLLBACK_FAILED cannot take.
	Advice string
}

// ProvisioningCause says why a provisioning failed.
type ProvisioningCause int

// The causes. A ledger stores them as numbers, so a new one goes last.
const (
	// Unexplained names no policy and no quota, and is worth another try with
	// nothing changed. An assignment that is being deleted gives such a failure.
	Unexplained ProvisioningCause = iota
	// MissingPolicy is a policy that does not exist in one of the accounts.
	MissingPolicy
	// RoleFull is IAM's quota of managed policies on the set's role in one of the accounts.
	RoleFull
	// AccountClosed is an account that is closed or suspended.
	AccountClosed
	// Denied is IAM's refusal of the caller, in the management account.
	Denied
)
