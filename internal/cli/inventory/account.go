package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

// Account is one account, as audit and import meet it.
type Account struct {
	Reader
	// ID is the account's, and Profile the one that it was reached through, if any.
	ID, Profile string
	// Claims are those in Table. They are nil if there is no install here, or if ClaimsErr says why they could not be read.
	Table     drift.Contents
	Claims    Claims
	ClaimsErr error
	// ManagesSets says that the install is set up for permission sets, so they must be readable.
	ManagesSets bool
	// SkipSets leaves Identity Center alone.
	SkipSets bool
}

// ReadSets reads the wanted permission sets of each instance. Most accounts have
// none, so finding none is no error; the notes say why.
func (a Account) ReadSets(ctx context.Context, query SetQuery) (entities []Entity, notes []string, err error) {
	if a.SkipSets {
		return nil, []string{"No permission sets were read, as --identity-center-region none asks."}, nil
	}
	instances, err := a.Instances(ctx)
	if err != nil {
		return nil, nil, err
	}
	if len(instances) == 0 {
		return nil, []string{"No permission sets were read: the account has no Identity Center instance."}, nil
	}
	for _, instance := range instances {
		reader := a.In(instance)
		sets, err := reader.ListSets(ctx, instance)
		if refusal.DeniedBy(err, refusal.ResourcePolicy) && instance.Owner != a.ID && !a.ManagesSets {
			notes = append(notes, fmt.Sprintf("The organization's permission sets belong to account %s, and cannot be read from here. "+
				"Their roles in this account are named AWSReservedSSO_*.", instance.Owner))
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		found, err := reader.Sets(ctx, sets, query)
		if err != nil {
			return nil, nil, err
		}
		entities = append(entities, found...)
	}
	return entities, notes, nil
}

// UnknownClaims says why it is not known what is claimed, or is nil. Every install has a role
// under the provider's path, and IAM is global, so the principals show one in another region.
func (a Account) UnknownClaims(principals []Entity) error {
	if a.ClaimsErr == nil && a.Claims == nil && slices.ContainsFunc(principals, func(e Entity) bool { return e.Target.Kind == attach.Role && e.Provider() }) {
		return errors.New("policylatch is installed in another region; give that --region, or --table")
	}
	return a.ClaimsErr
}
