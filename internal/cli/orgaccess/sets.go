package orgaccess

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// pageSize is the longest page of Identity Center and of the identity store.
const pageSize = 100

func setTarget(arn string) attach.Target { return attach.Target{Kind: attach.PermissionSet, Name: arn} }

// readSets reads the names and managed policies of those sets that the query wants, and returns them.
func (r *reading) readSets(ctx context.Context, sets []attach.Target) (wanted []attach.Target, _ error) {
	var (
		q       = r.NarrowedBy
		query   inventory.SetQuery
		matched sync.Map
	)
	if len(q.PermissionSets) > 0 {
		query.Named = func(set inventory.Entity) (named bool) {
			for _, text := range q.PermissionSets {
				pattern := attach.Patterns{strings.ToLower(strings.TrimPrefix(text, "permission-set/"))}
				if pattern.Match(strings.ToLower(set.Name)) || text == set.ARN {
					named = true
					matched.Store(text, true)
				}
			}
			return named
		}
	}
	if len(q.Policies) > 0 {
		query.Holding = func(set inventory.Entity) bool {
			return slices.ContainsFunc(q.Policies, func(text string) bool { return holds(set, text) })
		}
	}
	found, err := r.account.Sets(ctx, sets, query)
	if err != nil {
		return nil, err
	}
	for _, text := range q.PermissionSets {
		if _, ok := matched.Load(text); !ok {
			return nil, fmt.Errorf("there is no permission set %s; give its name or its ARN", props.Quote(text))
		}
	}
	for _, set := range found {
		policies := append([]attach.Policy{}, set.Policies...)
		slices.SortFunc(policies, func(a, b attach.Policy) int { return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a, b)) })
		r.PermissionSets, wanted = append(r.PermissionSets, Set{Name: set.Name, ARN: set.ARN, Policies: policies, Boundary: set.Boundary}), append(wanted, set.Target)
	}
	return wanted, r.findUnused(ctx, found)
}

func holds(set inventory.Entity, policy string) bool {
	return slices.ContainsFunc(set.Uses(), func(use inventory.Use) bool { return inventory.Spells(policy, use.Policy) })
}

// findUnused asks IAM about each policy of the query that none of the sets has, to tell "nobody" from a misspelling.
func (r *reading) findUnused(ctx context.Context, sets []inventory.Entity) error {
	r.Unused = slices.DeleteFunc(slices.Clone(r.NarrowedBy.Policies), func(text string) bool {
		return slices.ContainsFunc(sets, func(set inventory.Entity) bool { return holds(set, text) })
	})
	if len(r.Unused) == 0 {
		return nil
	}
	known, err := r.account.Policies(ctx)
	if err != nil {
		r.unread(err, "whether %s exists", strings.Join(r.Unused, " or "))
		return nil
	}
	for _, text := range r.Unused {
		if !slices.ContainsFunc(known, func(policy attach.Policy) bool { return inventory.Spells(text, policy) }) {
			return inventory.NoSuchPolicy(text, known)
		}
	}
	return nil
}

// readSetDetails reads what else decides the access that a set gives.
func (r *reading) readSetDetails(ctx context.Context) {
	r.each(ctx, "inline policies", len(r.PermissionSets), func(i int) (string, error) {
		set := &r.PermissionSets[i]
		out, err := r.account.SSO.GetInlinePolicyForPermissionSet(ctx, &ssoadmin.GetInlinePolicyForPermissionSetInput{InstanceArn: &r.Instance, PermissionSetArn: &set.ARN})
		if err == nil {
			set.InlinePolicy = aws.ToString(out.InlinePolicy)
		}
		return "the inline policy of " + set.Name, err
	})
	r.each(ctx, "outdated accounts", len(r.PermissionSets), func(i int) (_ string, err error) {
		set := &r.PermissionSets[i]
		set.Outdated, err = r.provisionedAccounts(ctx, set.ARN, types.ProvisioningStatusLatestPermissionSetNotProvisioned)
		return "which accounts have an earlier version of " + set.Name, err
	})
}

// provisionedAccounts lists those of the query's accounts that have the set's role. An empty status means any.
func (r *reading) provisionedAccounts(ctx context.Context, set string, status types.ProvisioningStatus) ([]string, error) {
	accounts, err := pages.All(ctx, ssoadmin.NewListAccountsForProvisionedPermissionSetPaginator(r.account.SSO, &ssoadmin.ListAccountsForProvisionedPermissionSetInput{
		InstanceArn: &r.Instance, PermissionSetArn: &set, ProvisioningStatus: status, MaxResults: aws.Int32(pageSize),
	}), func(page *ssoadmin.ListAccountsForProvisionedPermissionSetOutput) []string { return page.AccountIds })
	slices.Sort(accounts)
	return slices.DeleteFunc(slices.Compact(accounts), func(id string) bool { return !r.wantsAccount(id) }), err
}

func (r *reading) setNames() map[string]string {
	names := map[string]string{}
	for _, set := range r.PermissionSets {
		names[set.ARN] = set.Name
	}
	return names
}

func (r *reading) assignedSets() (sets []attach.Target) {
	seen := map[string]bool{}
	for _, a := range r.Assignments {
		if !seen[a.SetARN] {
			seen[a.SetARN], sets = true, append(sets, setTarget(a.SetARN))
		}
	}
	slices.SortFunc(sets, func(a, b attach.Target) int { return cmp.Compare(a.Name, b.Name) })
	return sets
}
