package orgaccess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/identitystore"
	"github.com/aws/aws-sdk-go-v2/service/organizations"

	"github.com/policylatch/policylatch/internal/aws/directory"
	"github.com/policylatch/policylatch/internal/aws/organization"
	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/parallel"
)

const (
	// callsAtOnce fills a rate of 20 a second even when a call takes most of a second.
	callsAtOnce = 16
	// mostFailures in a row end a stage, since a missing permission would fail thousands of calls alike.
	mostFailures = 20
)

// reading is one call of Read.
type reading struct {
	*Report
	session   *session.Session
	account   inventory.Account
	directory directory.Directory
	// accounts and asked are what the query's places and principals stand for. They are nil if it has none.
	accounts map[string]bool
	asked    map[string]attach.Assignee

	mu         sync.Mutex
	gaps       coverage.Gaps
	principals map[string]*Principal // by id
}

// Read reads what the query asks for. The context should be paced.
//
// A value of the query that matches nothing is an error, so that a misspelling is never answered
// with "nobody". So is a failure to read the sets. Anything else that fails becomes a gap.
func Read(ctx context.Context, s *session.Session, account inventory.Account, query Query) (*Report, coverage.Gaps, error) {
	r := &reading{session: s, account: account, principals: map[string]*Principal{}, Report: &Report{
		Format: Format, NarrowedBy: query, PermissionSets: []Set{}, Principals: []Principal{}, Assignments: []Assignment{},
		Organization: org.Tree{Read: time.Now().UTC(), Units: map[string]org.Unit{}, Accounts: map[string]org.Account{}},
	}}
	sets, err := r.findInstance(ctx)
	if err != nil {
		return nil, nil, err
	}
	// A query about places or principals alone needs only the sets that turn up in its assignments.
	setsFirst := query.bySet() || !query.Narrows()
	err = parallel.All(
		func() error { return r.readTree(ctx) },
		func() error { return r.findPrincipals(ctx) },
		func() (err error) {
			if setsFirst {
				sets, err = r.readSets(ctx, sets)
			}
			return err
		})
	if err != nil {
		return nil, nil, err
	}
	r.listAssignments(ctx, sets)
	if !setsFirst {
		if _, err := r.readSets(ctx, r.assignedSets()); err != nil {
			return nil, nil, err
		}
	}
	err = parallel.All(
		func() error { r.readSetDetails(ctx); return nil },
		func() error { return r.readPrincipals(ctx) })
	if err == nil {
		r.readClaims(ctx)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, nil, err
	}
	r.finish()
	return r.Report, r.gaps, nil
}

// findInstance turns the clients to the instance's region, and lists its permission sets.
func (r *reading) findInstance(ctx context.Context) ([]attach.Target, error) {
	if r.account.SkipSets {
		return nil, errors.New("--identity-center-region is none, and assignments are in Identity Center; give its region, or leave the flag out")
	}
	instance, err := r.account.OrganizationInstance(ctx, r.account.ID)
	if err != nil {
		return nil, err
	}
	if instance.ARN == "" {
		return nil, errors.New("this account has no Identity Center instance; give the --profile of the management account, or of a delegated administrator")
	}
	r.account.Reader, r.Instance, r.IdentityStore = r.account.In(instance), instance.ARN, instance.IdentityStore
	r.directory.Client = identitystore.NewFromConfig(retry.Configure(r.session.AWS), func(o *identitystore.Options) { o.Region = r.account.SSO.Options().Region })
	sets, err := r.account.ListSets(ctx, instance)
	if refusal.DeniedBy(err, refusal.ResourcePolicy) && instance.Owner != r.account.ID {
		return nil, fmt.Errorf("the permission sets belong to account %s; give its --profile, or a delegated administrator's", instance.Owner)
	}
	return sets, err
}

func (r *reading) readTree(ctx context.Context) error {
	tree, err := organization.New(organizations.NewFromConfig(retry.Configure(r.session.AWS))).Tree(ctx)
	switch {
	case err == nil:
		r.Organization, r.Organization.Read = *tree, tree.Read.UTC()
		r.accounts, err = r.NarrowedBy.accountsIn(tree)
	case !r.NarrowedBy.byPlace():
		r.unread(err, "the accounts' names and units")
		return nil
	}
	return err
}

func (r *reading) unread(cause error, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gaps = append(r.gaps, coverage.Unread(cause, format, args...)...)
}

// each makes a stage's reads side by side, with progress. A read returns what it was
// about, for the gap that its error leaves. The stage goes on after a failure.
func (r *reading) each(ctx context.Context, stage string, count int, read func(i int) (what string, err error)) {
	var done, failures atomic.Int64
	_, err := parallel.Each(count, callsAtOnce, func(i int) error {
		what, err := read(i)
		r.session.Progress("Reading "+stage, int(done.Add(1)), count)
		if err == nil {
			failures.Store(0)
			return nil
		}
		if r.unread(err, "%s", what); failures.Add(1) >= mostFailures || ctx.Err() != nil {
			return err
		}
		return nil
	})
	if left := count - int(done.Load()); left > 0 {
		r.unread(err, "the other %d reads of %s", left, stage)
	}
}

// finish puts the names into the assignments, and everything in order.
func (r *reading) finish() {
	names := r.setNames()
	// A set that has been deleted since its assignments were listed has none now.
	r.Assignments = slices.DeleteFunc(r.Assignments, func(a Assignment) bool { return names[a.SetARN] == "" })
	for i := range r.Assignments {
		a := &r.Assignments[i]
		principal := r.principals[a.Principal.ID]
		a.Principal, a.Deleted, a.Set, a.AccountName = principal.Assignee, principal.Deleted, names[a.SetARN], r.Organization.Accounts[a.Account].Name
	}
	slices.SortFunc(r.Assignments, func(a, b Assignment) int {
		return cmp.Or(byName(a.Principal, b.Principal), cmp.Compare(a.Set, b.Set), cmp.Compare(a.AccountName, b.AccountName), cmp.Compare(a.Account, b.Account))
	})
	for p := range maps.Values(r.principals) {
		slices.SortFunc(p.Members, func(a, b string) int { return byName(r.principals[a].Assignee, r.principals[b].Assignee) })
		p.Members = slices.Compact(p.Members)
		r.Principals = append(r.Principals, *p)
	}
	slices.SortFunc(r.Principals, func(a, b Principal) int { return byName(a.Assignee, b.Assignee) })
}

// byName puts groups before users.
func byName(a, b attach.Assignee) int {
	if a == b {
		return 0
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(strings.ToLower(a.Label()), strings.ToLower(b.Label())), cmp.Compare(a.ID, b.ID))
}
