package doctor

import (
	"context"
	"fmt"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// These checks use the operator's credentials. They show what the account can read; selftest proves the function's role.

func (e *examination) checkOrganization(ctx context.Context) ([]Result, error) {
	switch _, err := e.provider.Organization.Account(ctx, e.install.Account); {
	case retry.Code(err) == "AWSOrganizationsNotInUseException":
		return []Result{finding("The account is in no organization, so no rule can be deployed.").fix("Deploy policylatch with AllowedAssignments=none.")}, nil
	case refusal.Denied(err):
		return nil, fmt.Errorf("only the management account or a delegated administrator may read the organization: %s", refusal.Plain(err))
	case err != nil:
		return nil, err
	}
	return []Result{ok("This account can read the organization.")}, nil
}

func (e *examination) checkIdentityStore(ctx context.Context) ([]Result, error) {
	found, err := e.instance(ctx)
	if err != nil {
		return nil, err
	}
	// That there is no such group is an answer too.
	switch _, err := e.provider.Directory.ID(ctx, found.IdentityStore, attach.Group, "policylatch doctor"); {
	case refusal.Denied(err) || retry.WasInterrupted(err):
		return nil, err
	case err != nil:
		return []Result{finding("The identity store %s cannot look a name up: %s", found.IdentityStore, refusal.Plain(err)).
			fix("Enable its KMS key, if it has one. If the store cannot look names up at all, give groups and users by their ids.")}, nil
	}
	return []Result{ok("The identity store %s looks names up.", found.IdentityStore)}, nil
}
