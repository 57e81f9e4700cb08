// Package organization reads the tree of units and accounts from AWS Organizations,
// at no more than the rates that it allows.
package organization

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/organizations"
	"github.com/aws/aws-sdk-go-v2/service/organizations/types"
	"golang.org/x/time/rate"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/parallel"
)

// Calls a second, each a little under AWS's limit (assumption organization-rate).
const (
	byParentRate = 4.8
	accountsRate = 7.5
	describeRate = 15
)

// width is how many units below one parent are read at once.
const width = 4

// Reader reads one organisation. It is safe for concurrent use.
type Reader struct {
	client *organizations.Client

	units, accountsByParent, parents, accounts, describe *rate.Limiter
}

// New returns a reader for a client that retries by itself.
func New(client *organizations.Client) *Reader {
	return &Reader{
		client: client, units: rate.NewLimiter(byParentRate, 1), accountsByParent: rate.NewLimiter(byParentRate, 1),
		parents: rate.NewLimiter(byParentRate, 1), accounts: rate.NewLimiter(accountsRate, 1), describe: rate.NewLimiter(describeRate, 1),
	}
}

// reading is one call of Tree.
type reading struct {
	*Reader
	mu   sync.Mutex
	tree *org.Tree
	// sightings counts how often each account was listed under a parent.
	sightings map[string]int
}

// Tree reads the whole organisation, or fails: a list that failed is never an empty unit.
//
// An account that moves meanwhile can be under no parent, or under two. So the accounts
// are also listed by themselves, and any that was not under exactly one parent is located.
func (r *Reader) Tree(ctx context.Context) (*org.Tree, error) {
	tree := &org.Tree{Read: time.Now(), Units: map[string]org.Unit{}, Accounts: map[string]org.Account{}}
	read := &reading{Reader: r, tree: tree, sightings: map[string]int{}}
	err := parallel.All(
		func() error { return read.roots(ctx) },
		func() error { return read.allAccounts(ctx) },
		func() error {
			out, err := r.client.DescribeOrganization(ctx, &organizations.DescribeOrganizationInput{})
			if err == nil && out.Organization != nil {
				tree.Management = aws.ToString(out.Organization.MasterAccountId)
			}
			return err
		})
	if err != nil {
		return nil, explain(err)
	}
	for account, sightings := range read.sightings {
		if sightings != 1 {
			if err := r.Locate(ctx, tree, account); err != nil {
				return nil, err
			}
		}
	}
	return tree, nil
}

type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*organizations.Options)) (Page, error)
}

func turn(ctx context.Context, limiter *rate.Limiter) error {
	return retry.Sleep(ctx, limiter.Reserve().Delay())
}

// eachPage calls visit under the reading's lock.
func eachPage[Page any](ctx context.Context, r *reading, limiter *rate.Limiter, pages paginator[Page], visit func(Page)) error {
	for pages.HasMorePages() {
		if err := turn(ctx, limiter); err != nil {
			return err
		}
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		r.mu.Lock()
		visit(page)
		r.mu.Unlock()
	}
	return nil
}

func (r *reading) roots(ctx context.Context) error {
	var roots []string
	pages := organizations.NewListRootsPaginator(r.client, &organizations.ListRootsInput{})
	if err := eachPage(ctx, r, r.parents, pages, func(page *organizations.ListRootsOutput) {
		for _, root := range page.Roots {
			roots, r.tree.Units[aws.ToString(root.Id)] = append(roots, aws.ToString(root.Id)), org.Unit{Name: org.RootName}
		}
	}); err != nil {
		return err
	}
	return r.below(ctx, roots)
}

func (r *reading) below(ctx context.Context, parents []string) error {
	_, err := parallel.Each(len(parents), width, func(i int) error {
		return parallel.All(func() error { return r.accountsOf(ctx, parents[i]) }, func() error { return r.unitsOf(ctx, parents[i]) })
	})
	return err
}

func (r *reading) unitsOf(ctx context.Context, parent string) error {
	var units []string
	pages := organizations.NewListOrganizationalUnitsForParentPaginator(r.client, &organizations.ListOrganizationalUnitsForParentInput{ParentId: &parent})
	if err := eachPage(ctx, r, r.units, pages, func(page *organizations.ListOrganizationalUnitsForParentOutput) {
		for _, unit := range page.OrganizationalUnits {
			units, r.tree.Units[aws.ToString(unit.Id)] = append(units, aws.ToString(unit.Id)), org.Unit{Name: aws.ToString(unit.Name), Parent: parent}
		}
	}); err != nil {
		return err
	}
	return r.below(ctx, units)
}

func (r *reading) accountsOf(ctx context.Context, parent string) error {
	pages := organizations.NewListAccountsForParentPaginator(r.client, &organizations.ListAccountsForParentInput{ParentId: &parent})
	return eachPage(ctx, r, r.accountsByParent, pages, func(page *organizations.ListAccountsForParentOutput) {
		for _, account := range page.Accounts {
			r.tree.Accounts[aws.ToString(account.Id)] = accountOf(account, parent)
			r.sightings[aws.ToString(account.Id)]++
		}
	})
}

func (r *reading) allAccounts(ctx context.Context) error {
	pages := organizations.NewListAccountsPaginator(r.client, &organizations.ListAccountsInput{})
	return eachPage(ctx, r, r.accounts, pages, func(page *organizations.ListAccountsOutput) {
		for _, account := range page.Accounts {
			if _, seen := r.sightings[aws.ToString(account.Id)]; !seen {
				r.sightings[aws.ToString(account.Id)] = 0
			}
		}
	})
}

func accountOf(account types.Account, parent string) org.Account {
	return org.Account{Name: aws.ToString(account.Name), Parent: parent, Inactive: account.State != types.AccountStateActive}
}

// Account asks about one account, but not where it is. It is nil if the account is not in the organisation.
func (r *Reader) Account(ctx context.Context, id string) (*org.Account, error) {
	if err := turn(ctx, r.describe); err != nil {
		return nil, err
	}
	out, err := r.client.DescribeAccount(ctx, &organizations.DescribeAccountInput{AccountId: &id})
	switch {
	case retry.Code(err) == "AccountNotFoundException":
		return nil, nil
	case err != nil:
		return nil, explain(err)
	}
	return new(accountOf(*out.Account, "")), nil
}

// Locate asks where one account is now, and corrects the tree, which must be the caller's alone.
func (r *Reader) Locate(ctx context.Context, tree *org.Tree, id string) error {
	account, err := r.Account(ctx, id)
	if err != nil {
		return err
	}
	if account != nil {
		account.Parent, err = r.parentOf(ctx, id)
	}
	// It can leave between the two calls.
	if account == nil || retry.Code(err) == "ChildNotFoundException" {
		delete(tree.Accounts, id)
		return nil
	}
	if err != nil {
		return err
	}
	// A unit never moves, so only one that is newer than the tree needs asking about.
	for unit := account.Parent; tree.Units[unit].Name == ""; unit = tree.Units[unit].Parent {
		parent, err := r.parentOf(ctx, unit)
		if err != nil {
			return err
		}
		tree.Units[unit] = org.Unit{Name: unit, Parent: parent}
	}
	tree.Accounts[id] = *account
	return nil
}

func (r *Reader) parentOf(ctx context.Context, child string) (string, error) {
	for pages := organizations.NewListParentsPaginator(r.client, &organizations.ListParentsInput{ChildId: &child}); pages.HasMorePages(); {
		if err := turn(ctx, r.parents); err != nil {
			return "", err
		}
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", explain(err)
		}
		if len(page.Parents) > 0 {
			return aws.ToString(page.Parents[0].Id), nil
		}
	}
	return "", fmt.Errorf("AWS Organizations named no parent for %s", child)
}

func explain(err error) error {
	if retry.Denied(err) {
		return fmt.Errorf("the organisation could not be read, which only its management account or a delegated administrator may do: %w", err)
	}
	return fmt.Errorf("the organisation could not be read: %w", err)
}
