package orgaccess

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// readClaims gives each assignment the resources whose rules keep it.
func (r *reading) readClaims(ctx context.Context) {
	if len(r.Assignments) == 0 {
		return
	}
	sets, names := r.assignedSets(), r.setNames()
	stored := make([]*assign.Set, len(sets)) // nil if it could not be read
	switch err := r.checkInstall(ctx); {
	case err != nil:
		r.unread(err, "which assignments are claimed")
	case r.account.Claims == nil:
		for i := range stored {
			stored[i] = &assign.Set{}
		}
	default:
		r.each(ctx, "claims", len(sets), func(i int) (_ string, err error) {
			stored[i], err = r.session.Provider.Rules.Read(ctx, sets[i])
			return "which assignments of " + names[sets[i].Name] + " are claimed", err
		})
	}
	byARN := map[string]*assign.Set{}
	for i, set := range sets {
		byARN[set.Name] = stored[i]
	}
	for i := range r.Assignments {
		a := &r.Assignments[i]
		set := byARN[a.SetARN]
		if a.State, a.Claims = Unknown, []attach.Owner{}; set == nil {
			continue
		}
		a.State = Unclaimed
		for _, rule := range set.Wanting(set.Account(a.Account), a.Principal) {
			a.State, a.Claims = Claimed, append(a.Claims, rule.Owner)
		}
		a.Claims = sortedOwners(a.Claims)
	}
}

func sortedOwners(owners []attach.Owner) []attach.Owner {
	slices.SortFunc(owners, func(a, b attach.Owner) int {
		return cmp.Or(cmp.Compare(a.StackID, b.StackID), cmp.Compare(a.LogicalID, b.LogicalID))
	})
	return slices.Compact(owners)
}

// checkInstall says why it cannot be known what is claimed. Without an install
// in this region, nothing is claimed only if no other region has one, which its role would show.
func (r *reading) checkInstall(ctx context.Context) error {
	if r.account.ClaimsErr != nil || r.account.Claims != nil {
		return r.account.ClaimsErr
	}
	listed, err := pages.All(ctx, iam.NewListRolesPaginator(r.account.IAM, &iam.ListRolesInput{PathPrefix: aws.String(attach.ProviderPath)}),
		func(page *iam.ListRolesOutput) []types.Role { return page.Roles })
	var roles []inventory.Entity
	for _, role := range listed {
		roles = append(roles, inventory.Entity{Target: attach.Target{Kind: attach.Role}, Identity: targets.Identity{Path: aws.ToString(role.Path)}})
	}
	return cmp.Or(err, r.account.UnknownClaims(roles))
}
