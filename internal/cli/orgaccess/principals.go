package orgaccess

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/identitystore"
	"github.com/aws/aws-sdk-go-v2/service/identitystore/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// principal returns the report's entry for a user or group, which it adds if need be.
func (r *reading) principal(kind attach.Kind, id string) *Principal {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.principals[id] == nil {
		r.principals[id] = &Principal{Assignee: attach.Assignee{Kind: kind, ID: id}}
	}
	return r.principals[id]
}

// findPrincipals resolves the query's groups and users, and the groups that those users are in.
func (r *reading) findPrincipals(ctx context.Context) error {
	if !r.NarrowedBy.byPrincipal() {
		return nil
	}
	for _, text := range r.NarrowedBy.Groups {
		if _, err := r.find(ctx, attach.Group, text); err != nil {
			return err
		}
	}
	for _, text := range r.NarrowedBy.Users {
		user, err := r.find(ctx, attach.User, text)
		if err == nil && !user.Deleted {
			err = r.findGroupsOf(ctx, user)
		}
		if err != nil {
			return err
		}
	}
	r.asked = map[string]attach.Assignee{}
	for _, p := range r.principals {
		r.asked[p.Key()] = p.Assignee
	}
	return nil
}

// find takes a name or an id. An id may be a deleted principal's, whose assignments stay.
func (r *reading) find(ctx context.Context, kind attach.Kind, text string) (*Principal, error) {
	if props.IsAssigneeID(text) {
		p := r.principal(kind, strings.ToLower(text))
		return p, r.describe(ctx, p)
	}
	id, err := r.directory.ID(ctx, r.IdentityStore, kind, text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the %s %s could not be looked up: %w", kind, props.Quote(text), err)
	case id == "":
		return nil, fmt.Errorf("the identity store has no %s %s; check its spelling and its letter case, or give its id", kind, props.Quote(text))
	}
	return r.principal(kind, id), nil
}

func (r *reading) describe(ctx context.Context, p *Principal) error {
	name, exists, err := r.directory.Name(ctx, r.IdentityStore, p.Assignee)
	p.Name, p.Deleted = name, err == nil && !exists
	return err
}

func (r *reading) findGroupsOf(ctx context.Context, user *Principal) error {
	memberships, err := pages.All(ctx, identitystore.NewListGroupMembershipsForMemberPaginator(r.directory.Client, &identitystore.ListGroupMembershipsForMemberInput{
		IdentityStoreId: &r.IdentityStore, MemberId: &types.MemberIdMemberUserId{Value: user.ID}, MaxResults: aws.Int32(pageSize),
	}), func(page *identitystore.ListGroupMembershipsForMemberOutput) []types.GroupMembership {
		return page.GroupMemberships
	})
	if err != nil {
		return fmt.Errorf("the groups of %s could not be listed: %w", user, err)
	}
	for _, membership := range memberships {
		group := r.principal(attach.Group, aws.ToString(membership.GroupId))
		group.Members = append(group.Members, user.ID)
	}
	return nil
}

// readPrincipals names the principals, and opens the groups if the query asks for that.
func (r *reading) readPrincipals(ctx context.Context) error {
	assigned := map[string]bool{}
	for _, a := range r.Assignments {
		assigned[r.principal(a.Principal.Kind, a.Principal.ID).ID] = true
	}
	for id, p := range r.principals {
		if p.Deleted && !assigned[id] {
			return fmt.Errorf("no %s has the id %s, and no assignment that was asked about names it", p.Kind, id)
		}
	}
	r.name(ctx, attach.Group, r.listGroups())
	if r.NarrowedBy.Members {
		groups := r.those(func(p *Principal) bool { return p.Kind == attach.Group && assigned[p.ID] && !p.Deleted })
		r.each(ctx, "members", len(groups), func(i int) (string, error) {
			return "the members of " + groups[i].String(), r.readMembers(ctx, groups[i])
		})
	}
	r.name(ctx, attach.User, r.listUsers())
	return nil
}

func (r *reading) those(wanted func(*Principal) bool) []*Principal {
	those := slices.DeleteFunc(slices.Collect(maps.Values(r.principals)), func(p *Principal) bool { return !wanted(p) })
	slices.SortFunc(those, func(a, b *Principal) int { return byName(a.Assignee, b.Assignee) })
	return those
}

// listing gives the next page of a list of names by id, and says whether more follow.
type listing func(context.Context) (names map[string]string, more bool, err error)

// name finds the names of one kind of principal.
//
// A page names a hundred, but a store may have thousands of pages. So the list is read only while
// it has cost fewer calls than asking about each nameless one would, which is at most twice the best.
// Whoever is still nameless is then asked about, and only that answer marks one as deleted.
func (r *reading) name(ctx context.Context, kind attach.Kind, next listing) {
	isNameless := func(p *Principal) bool { return p.Kind == kind && p.Name == "" && !p.Deleted }
	// A whole report has every group, so that a template's names can be resolved against it.
	everyOne, nameless := kind == attach.Group && !r.NarrowedBy.Narrows(), len(r.those(isNameless))
	for calls, more := 0, true; more && (everyOne || nameless > calls+1); calls++ {
		names, hasMore, err := next(ctx)
		if more = hasMore; everyOne {
			r.unread(err, "the groups that have no assignment")
		}
		for id, name := range names {
			if p := r.principals[id]; p != nil && isNameless(p) {
				p.Name = name
				nameless--
			} else if everyOne {
				r.principal(kind, id).Name = name
			}
		}
	}
	rest := r.those(isNameless)
	r.each(ctx, string(kind)+"s' names", len(rest), func(i int) (string, error) {
		return "the name of " + rest[i].String() + ", and whether it exists", r.describe(ctx, rest[i])
	})
}

func (r *reading) listGroups() listing {
	list := identitystore.NewListGroupsPaginator(r.directory.Client, &identitystore.ListGroupsInput{IdentityStoreId: &r.IdentityStore, MaxResults: aws.Int32(pageSize)})
	return func(ctx context.Context) (map[string]string, bool, error) {
		page, err := list.NextPage(ctx)
		if err != nil {
			return nil, false, err
		}
		names := map[string]string{}
		for _, group := range page.Groups {
			names[aws.ToString(group.GroupId)] = aws.ToString(group.DisplayName)
		}
		return names, list.HasMorePages(), nil
	}
}

func (r *reading) listUsers() listing {
	list := identitystore.NewListUsersPaginator(r.directory.Client, &identitystore.ListUsersInput{IdentityStoreId: &r.IdentityStore, MaxResults: aws.Int32(pageSize)})
	return func(ctx context.Context) (map[string]string, bool, error) {
		page, err := list.NextPage(ctx)
		if err != nil {
			return nil, false, err
		}
		names := map[string]string{}
		for _, user := range page.Users {
			names[aws.ToString(user.UserId)] = aws.ToString(user.UserName)
		}
		return names, list.HasMorePages(), nil
	}
}

func (r *reading) readMembers(ctx context.Context, group *Principal) error {
	memberships, err := pages.All(ctx, identitystore.NewListGroupMembershipsPaginator(r.directory.Client,
		&identitystore.ListGroupMembershipsInput{IdentityStoreId: &r.IdentityStore, GroupId: &group.ID, MaxResults: aws.Int32(pageSize)}),
		func(page *identitystore.ListGroupMembershipsOutput) []types.GroupMembership {
			return page.GroupMemberships
		})
	if err != nil {
		return err
	}
	group.Members = []string{}
	for _, membership := range memberships {
		if user, ok := membership.MemberId.(*types.MemberIdMemberUserId); ok {
			group.Members = append(group.Members, r.principal(attach.User, user.Value).ID)
		}
	}
	return nil
}
