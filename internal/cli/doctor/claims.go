package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
)

// claim is what the checks need of a live claim.
type claim struct {
	target attach.Target
	// owner is the resource as it is shown.
	owner    string
	rule     *assign.Rule
	purpose  attach.Purpose
	policies []attach.Policy
}

// stored is what doctor reads of the table.
type stored struct {
	drift.Contents
	// claims are the live ones, a rule's on each of its sets too.
	claims []claim
}

func (e *examination) table(ctx context.Context) (stored, error) {
	return e.tableRead.Do(func() (stored, error) { return e.readTable(ctx) })
}

func (e *examination) readTable(ctx context.Context) (found stored, err error) {
	found.Contents, err = drift.New(e.provider).ReadTable(ctx)
	add := func(c claim, owner attach.Owner) {
		c.owner = stackwalk.Name(owner, e.install.Region)
		found.claims = append(found.claims, c)
	}
	for _, snapshot := range found.Snapshots {
		for _, c := range snapshot.Ledger.Claims {
			if !c.Releasing {
				add(claim{target: snapshot.Ledger.Target, purpose: c.Purpose, policies: c.Policies}, c.Owner)
			}
		}
	}
	for _, set := range found.Sets {
		for _, rule := range drift.Rules(set) {
			add(claim{target: set.Target, purpose: attach.Assignments, rule: rule}, rule.Owner)
		}
	}
	return found, aboutTable(err)
}

func (e *examination) checkClaims(ctx context.Context) (results []Result, _ error) {
	if e.limitsErr != nil {
		return nil, impossible("The allow-lists are not valid.")
	}
	table, err := e.table(ctx)
	claims := table.claims
	if err != nil {
		return nil, err
	}
	arns, err := e.principalARNs(ctx, claims)
	if err != nil {
		return nil, err
	}
	// One finding for each missing entry, however many claims need it.
	owners := map[string][]string{}
	var tree *org.Tree
	if e.install.IdentityCenterRegion() != "" && len(table.Sets) > 0 {
		if tree, err = e.provider.Organization.Tree(ctx); err != nil {
			return nil, err
		}
	}
	for _, c := range claims {
		gaps := e.gaps(c, arns)
		if c.rule != nil && tree != nil && table.Spec(c.rule) != nil {
			gaps = drift.UncoveredRule(e.limits, tree, c.rule, table.Spec(c.rule).Rule.Scope)
		}
		for _, gap := range gaps {
			owners[gap] = append(owners[gap], c.owner)
		}
	}
	for _, gap := range slices.Sorted(maps.Keys(owners)) {
		results = append(results, finding("%s, so an update or delete of %s may fail.", gap, terminal.Some(owners[gap], "resource")).
			fix("Allow it again, delete the resources that claim it, and only then narrow the setting."))
	}
	return orOK(results, "The allow-lists cover every live claim (%s).", terminal.Count(len(claims), "claim")), nil
}

// gaps says what the settings lack for a claim. A principal that is gone needs nothing: its Delete changes nothing.
func (e *examination) gaps(c claim, principals map[string]string) []string {
	arn := c.target.Name
	if c.target.Kind == attach.PermissionSet && e.install.IdentityCenterRegion() == "" {
		return []string{"IdentityCenterRegion is none"}
	}
	if c.target.Kind != attach.PermissionSet && principals != nil {
		if arn = principals[c.target.Key()]; arn == "" {
			return nil
		}
	}
	return drift.Uncovered(e.limits, arn, c.purpose, c.policies)
}

// principalARNs gives the ARN, and so the path, of each principal by its key. It lists each
// kind that is claimed, which takes a call for a thousand. It is nil if every target is allowed.
func (e *examination) principalARNs(ctx context.Context, claims []claim) (map[string]string, error) {
	if slices.Contains(patterns(e.limits.Targets), "*") {
		return nil, nil
	}
	client, arns, most := iam.NewFromConfig(e.retrying), map[string]string{}, aws.Int32(1000)
	claimed := func(kind attach.Kind) bool {
		return slices.ContainsFunc(claims, func(c claim) bool { return c.target.Kind == kind })
	}
	add := func(kind attach.Kind, name, arn *string) {
		arns[attach.Target{Kind: kind, Name: aws.ToString(name)}.Key()] = aws.ToString(arn)
	}
	var failed error
	if claimed(attach.Role) {
		roles, err := pages.All(ctx, iam.NewListRolesPaginator(client, &iam.ListRolesInput{MaxItems: most}), func(page *iam.ListRolesOutput) []types.Role { return page.Roles })
		for _, role := range roles {
			add(attach.Role, role.RoleName, role.Arn)
		}
		failed = err
	}
	if claimed(attach.User) {
		users, err := pages.All(ctx, iam.NewListUsersPaginator(client, &iam.ListUsersInput{MaxItems: most}), func(page *iam.ListUsersOutput) []types.User { return page.Users })
		for _, user := range users {
			add(attach.User, user.UserName, user.Arn)
		}
		failed = cmp.Or(failed, err)
	}
	if claimed(attach.Group) {
		groups, err := pages.All(ctx, iam.NewListGroupsPaginator(client, &iam.ListGroupsInput{MaxItems: most}), func(page *iam.ListGroupsOutput) []types.Group { return page.Groups })
		for _, group := range groups {
			add(attach.Group, group.GroupName, group.Arn)
		}
		failed = cmp.Or(failed, err)
	}
	return arns, failed
}
