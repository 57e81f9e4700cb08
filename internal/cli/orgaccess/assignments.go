package orgaccess

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/aws/assignments"
	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/parallel"
)

// role is one set in one account, which is what AWS lists assignments by.
type role struct{ set, account string }

func (r *reading) wantsAccount(id string) bool { return r.accounts == nil || r.accounts[id] }

// listAssignments lists the query's assignments of the sets, with ids only.
//
// A list by principal takes far fewer calls, but it cannot show a principal that we do not know
// of, such as a deleted one. AWS also documents it for the management account alone (assumption
// assignment-lists). So it serves only a query that names principals, and only if AWS answers it.
func (r *reading) listAssignments(ctx context.Context, sets []attach.Target) {
	wanted := map[string]bool{}
	for _, set := range sets {
		wanted[set.Name] = true
	}
	type key struct {
		role
		principal string
	}
	// Pages are no snapshot, so an assignment can be on two of them.
	seen := map[key]bool{}
	add := func(in role, principal attach.Assignee) {
		r.mu.Lock()
		defer r.mu.Unlock()
		_, asked := r.asked[principal.Key()]
		if k := (key{in, principal.Key()}); wanted[in.set] && r.wantsAccount(in.account) && (asked || r.asked == nil) && !seen[k] {
			seen[k], r.Assignments = true, append(r.Assignments, Assignment{Principal: principal, SetARN: in.set, Account: in.account})
		}
	}
	if len(sets) == 0 || r.asked != nil && r.listByPrincipal(ctx, add) == nil {
		return
	}
	roles, names := r.findRoles(ctx, sets, wanted), r.setNames()
	r.each(ctx, "assignments", len(roles), func(i int) (string, error) {
		principals, err := assignments.Adapter{Client: r.account.SSO}.List(ctx, setTarget(roles[i].set), roles[i].account)
		for _, principal := range principals {
			add(roles[i], principal)
		}
		return "who has " + cmp.Or(names[roles[i].set], roles[i].set) + " in account " + roles[i].account, err
	})
}

func (r *reading) listByPrincipal(ctx context.Context, add func(role, attach.Assignee)) error {
	principals := slices.SortedFunc(maps.Values(r.asked), byName)
	_, err := parallel.Each(len(principals), callsAtOnce, func(i int) error {
		in := &ssoadmin.ListAccountAssignmentsForPrincipalInput{
			InstanceArn: &r.Instance, PrincipalId: &principals[i].ID, PrincipalType: types.PrincipalType(strings.ToUpper(string(principals[i].Kind))), MaxResults: aws.Int32(pageSize),
		}
		if len(r.accounts) == 1 {
			in.Filter = &types.ListAccountAssignmentsFilter{AccountId: &slices.Collect(maps.Keys(r.accounts))[0]}
		}
		listed, err := pages.All(ctx, ssoadmin.NewListAccountAssignmentsForPrincipalPaginator(r.account.SSO, in),
			func(page *ssoadmin.ListAccountAssignmentsForPrincipalOutput) []types.AccountAssignmentForPrincipal {
				return page.AccountAssignments
			})
		for _, a := range listed {
			add(role{aws.ToString(a.PermissionSetArn), aws.ToString(a.AccountId)},
				attach.Assignee{Kind: attach.Kind(strings.ToLower(string(a.PrincipalType))), ID: aws.ToString(a.PrincipalId)})
		}
		return err
	})
	return err
}

// findRoles says where it is worth listing assignments. It asks by account or by set, whichever are fewer.
func (r *reading) findRoles(ctx context.Context, sets []attach.Target, wanted map[string]bool) []role {
	if r.accounts != nil && len(r.accounts) < len(sets) {
		accounts := slices.Sorted(maps.Keys(r.accounts))
		found := make([][]role, len(accounts))
		r.each(ctx, "each account's sets", len(accounts), func(i int) (_ string, err error) {
			found[i], err = r.rolesIn(ctx, accounts[i])
			return "the permission sets in account " + accounts[i], err
		})
		return slices.DeleteFunc(slices.Concat(found...), func(in role) bool { return !wanted[in.set] })
	}
	found, names := make([][]role, len(sets)), r.setNames()
	r.each(ctx, "each set's accounts", len(sets), func(i int) (string, error) {
		accounts, err := r.provisionedAccounts(ctx, sets[i].Name, "")
		for _, account := range accounts {
			found[i] = append(found[i], role{sets[i].Name, account})
		}
		return "the accounts of " + cmp.Or(names[sets[i].Name], sets[i].Name), err
	})
	return slices.Concat(found...)
}

func (r *reading) rolesIn(ctx context.Context, account string) (roles []role, _ error) {
	sets, err := pages.All(ctx, ssoadmin.NewListPermissionSetsProvisionedToAccountPaginator(r.account.SSO,
		&ssoadmin.ListPermissionSetsProvisionedToAccountInput{InstanceArn: &r.Instance, AccountId: &account, MaxResults: aws.Int32(pageSize)}),
		func(page *ssoadmin.ListPermissionSetsProvisionedToAccountOutput) []string { return page.PermissionSets })
	for _, set := range sets {
		roles = append(roles, role{set, account})
	}
	return roles, err
}
