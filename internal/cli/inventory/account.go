package inventory

import (
	"context"
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Account is one account, as audit and import meet it.
type Account struct {
	Reader
	// ID is the account's, and Profile the one that it was reached through, if any.
	ID, Profile string
	// Claims is nil if there is no table to read them from.
	Claims Claims
	// ManagesSets says that the install is set up for permission sets, so they must be readable.
	ManagesSets bool
	// SkipSets leaves Identity Center alone.
	SkipSets bool
	// Denied reports whether an error is AWS's refusal of the caller.
	Denied func(error) bool
}

// ReadSets reads the wanted permission sets of each instance. Most accounts have
// none, so finding none is no error; the notes say where was looked.
func (a Account) ReadSets(ctx context.Context, query SetQuery) (entities []Entity, notes []string, err error) {
	if a.SkipSets {
		return nil, []string{"No permission sets were read, as --identity-center-region none asks."}, nil
	}
	instances, err := a.Instances(ctx)
	if err != nil {
		return nil, nil, err
	}
	if len(instances) == 0 {
		return nil, []string{fmt.Sprintf("No permission sets were read: there is no Identity Center instance in %s. "+
			"If it is in another region, give --identity-center-region.", a.SSO.Options().Region)}, nil
	}
	for _, instance := range instances {
		reader := a.In(instance)
		sets, err := reader.ListSets(ctx, instance)
		if err != nil && a.Denied(err) && instance.Owner != a.ID && !a.ManagesSets {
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

// InstalledElsewhere reports whether the account has an install whose table was
// not read. Every install has a role under the provider's path, and IAM is global.
func (a Account) InstalledElsewhere(principals []Entity) bool {
	return a.Claims == nil && slices.ContainsFunc(principals, func(e Entity) bool { return e.Target.Kind == attach.Role && e.Provider() })
}
