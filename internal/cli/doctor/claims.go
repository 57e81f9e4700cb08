package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
)

// claim is what the checks need of a live claim.
type claim struct {
	target attach.Target
	// owner is the resource as it is shown, and region its stack's.
	owner, region string
	purpose       attach.Purpose
	policies      []attach.Policy
}

// readClaims is the one place where doctor reads the ledgers.
func (e *examination) readClaims(ctx context.Context) (claims []claim, _ error) {
	p, err := provider.New(e.cfg, func(name string) string { return map[string]string{"POLICYLATCH_TABLE": e.install.TableARN}[name] })
	if err != nil {
		return nil, err
	}
	contents, err := drift.New(p).ReadTable(ctx)
	for _, snapshot := range contents.Snapshots {
		for _, c := range snapshot.Ledger.Claims {
			if !c.Releasing {
				claims = append(claims, claim{snapshot.Ledger.Target, stackwalk.Name(c.Owner, e.install.Region), cmp.Or(stackwalk.RegionOf(c.Owner.StackID), e.install.Region), c.Purpose, c.Policies})
			}
		}
	}
	return claims, aboutTable(err)
}

func (e *examination) checkClaims(ctx context.Context) (results []Result, _ error) {
	if e.limitsErr != nil {
		return nil, impossible("The allow-lists are not valid.")
	}
	claims, err := e.claims()
	if err != nil {
		return nil, err
	}
	arns, err := e.principalARNs(ctx, claims)
	if err != nil {
		return nil, err
	}
	// One finding for each missing entry, however many claims need it.
	owners := map[string][]string{}
	for _, c := range claims {
		for _, gap := range e.gaps(c, arns) {
			owners[gap] = append(owners[gap], c.owner)
		}
	}
	for _, gap := range slices.Sorted(maps.Keys(owners)) {
		results = append(results, finding("%s, so an update or delete of %s may fail.", gap, some(owners[gap])).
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
	client, arns := iam.NewFromConfig(e.retrying), map[string]string{}
	for _, kind := range []attach.Kind{attach.Role, attach.User, attach.Group} {
		add := func(name, arn *string) {
			arns[attach.Target{Kind: kind, Name: aws.ToString(name)}.Key()] = aws.ToString(arn)
		}
		var marker *string
		for more := slices.ContainsFunc(claims, func(c claim) bool { return c.target.Kind == kind }); more; more = marker != nil {
			var err error
			if marker, err = listPrincipals(ctx, client, kind, marker, add); err != nil {
				return nil, err
			}
		}
	}
	return arns, nil
}

// listPrincipals reads one page, and returns the marker of the next if there is one.
func listPrincipals(ctx context.Context, client *iam.Client, kind attach.Kind, marker *string, add func(name, arn *string)) (*string, error) {
	most := aws.Int32(1000)
	switch kind {
	case attach.Role:
		page, err := client.ListRoles(ctx, &iam.ListRolesInput{Marker: marker, MaxItems: most})
		if err != nil {
			return nil, err
		}
		for _, role := range page.Roles {
			add(role.RoleName, role.Arn)
		}
		return page.Marker, nil
	case attach.User:
		page, err := client.ListUsers(ctx, &iam.ListUsersInput{Marker: marker, MaxItems: most})
		if err != nil {
			return nil, err
		}
		for _, user := range page.Users {
			add(user.UserName, user.Arn)
		}
		return page.Marker, nil
	}
	page, err := client.ListGroups(ctx, &iam.ListGroupsInput{Marker: marker, MaxItems: most})
	if err != nil {
		return nil, err
	}
	for _, group := range page.Groups {
		add(group.GroupName, group.Arn)
	}
	return page.Marker, nil
}

// some names the first few resources, and counts the rest.
func some(owners []string) string {
	const shown = 3
	owners = slices.Compact(slices.Sorted(slices.Values(owners)))
	if len(owners) <= shown {
		return strings.Join(owners, ", ")
	}
	return strings.Join(owners[:shown], ", ") + " and " + terminal.Count(len(owners)-shown, "other resource")
}
