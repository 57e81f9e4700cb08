package targets

import (
	"context"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Provisioner is an adapter whose changes take effect only once provisioned.
type Provisioner interface {
	// Provision starts a provisioning.
	Provision(ctx context.Context, target attach.Target) (Provisioning, error)
	// Provisioning says how one is getting on.
	Provisioning(ctx context.Context, target attach.Target, id string) (Provisioning, error)
}

// Provisioning is the state of one.
type Provisioning struct {
	ID   string
	Done bool
	// Failure is AWS's reason, when it is done and failed.
	Failure string
	// OverQuota says that the failure is a role's quota of policies in some account.
	OverQuota bool
}
