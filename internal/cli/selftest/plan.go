package selftest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// prefix begins the name of every stack, and is in the name of every role, policy and permission set.
const prefix = "policylatch-selftest-"

// Options are the command's flags.
type Options struct {
	// PermissionSets runs the stories on permission sets as well as on roles.
	PermissionSets bool
	// Group and Account, by name or id, add the story of an assignment.
	Group, Account string
	// Stories narrows the run to those with these names.
	Stories []string
	// Policies are existing ones to attach, in place of policies that allow nothing.
	Policies []string
	// RoleBoundary replaces AWSDenyAll as the permissions boundary of the roles.
	RoleBoundary string
	// RoleARN is the service role that CloudFormation deploys with.
	RoleARN string
	// Settle is for how long every read must agree before a check passes.
	Settle time.Duration
	// Progress is told of each step, one call at a time.
	Progress func(line string)

	// id replaces the run's random one, so that a test repeats.
	id string
}

func (o Options) check() error {
	switch {
	case o.Settle < 0 || o.Settle > staleBound:
		return fmt.Errorf("--settle is %s; give a time from 0s to %.0fs", o.Settle, staleBound.Seconds())
	case (o.Group == "") != (o.Account == ""):
		return errors.New("give both --group and --account, or neither")
	case o.RoleARN != "" && !arn.IsARN(o.RoleARN):
		return fmt.Errorf("--role-arn is %q; give a role's full ARN", o.RoleARN)
	case o.RoleBoundary != "" && !arn.IsARN(o.RoleBoundary):
		return fmt.Errorf("--role-boundary is %q; give a managed policy's full ARN", o.RoleBoundary)
	}
	return nil
}

// Plan is a run that has not begun. Making one changes nothing.
type Plan struct {
	*clients
	install installs.Install
	// name is the prefix with this run's id.
	name      string
	lanes     []*lane
	storyRuns []*storyRun
	// instance is the Identity Center instance, if permission sets are tested.
	instance, identityStore string
	named                   int
	// assigning is set if an assignment is tested.
	assigning *assigning
}

// lane is what the stories on one kind of target have in common.
type lane struct {
	kind attach.Kind
	// region is where the stacks that hold the targets are deployed.
	region   string
	policies []policy
	// rolePattern is the allowed pattern that the roles' names are made to fit.
	rolePattern string
}

// NewPlan fits the stories to an install's allow-lists, or says why they cannot be.
func NewPlan(ctx context.Context, cfg aws.Config, install installs.Install, options Options) (*Plan, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	chosen, err := choose(options)
	if err != nil {
		return nil, err
	}
	limits, err := attach.ReadLimits(install.Getenv)
	if err != nil {
		return nil, fmt.Errorf("the function's settings are not valid (%w); run policylatch doctor", err)
	}
	var id [4]byte
	_, _ = rand.Read(id[:]) // It never fails.
	p := &Plan{clients: newClients(cfg, options), install: install, name: prefix + cmp.Or(options.id, hex.EncodeToString(id[:]))}

	roles := &lane{kind: attach.Role, region: install.Region}
	if roles.rolePattern, err = p.fitRoles(limits.Targets); err != nil {
		return nil, err
	}
	// An install for Identity Center alone allows no role.
	if roles.rolePattern != "" {
		p.lanes = append(p.lanes, roles)
	}
	if options.PermissionSets || options.Group != "" {
		if err := p.findInstance(ctx, limits.Targets); err != nil {
			return nil, err
		}
		p.lanes = append(p.lanes, &lane{kind: attach.PermissionSet, region: install.IdentityCenterRegion()})
	}
	for _, l := range p.lanes {
		for _, story := range chosen {
			if story.only != "" && story.only != l.kind || l.kind == attach.PermissionSet && !story.assigns && !options.PermissionSets {
				continue
			}
			run := p.newStoryRun(story, l)
			if p.storyRuns = append(p.storyRuns, run); story.assigns {
				err = p.prepareAssigning(ctx, cfg, run.targets[0].name)
			} else if l.policies == nil {
				l.policies, err = p.fitPolicies(limits.Policies, l.kind)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if len(p.storyRuns) == 0 {
		return nil, errors.New("the chosen stories need a role, and AllowedTargets has no pattern that a new one would match")
	}
	return p, nil
}

// StoryNames lists what Options.Stories may hold.
func StoryNames() (names []string) {
	for _, story := range stories {
		names = append(names, story.name)
	}
	return names
}

func choose(options Options) (chosen []story, err error) {
	for _, name := range options.Stories {
		if !slices.Contains(StoryNames(), name) {
			return nil, fmt.Errorf("--story is %q; give one of %s", name, strings.Join(StoryNames(), ", "))
		}
	}
	for _, story := range stories {
		named := slices.Contains(options.Stories, story.name)
		if story.assigns && options.Group == "" {
			if named {
				return nil, fmt.Errorf("--story %s needs --group and --account", story.name)
			}
			continue
		}
		if named && story.only == attach.PermissionSet && !story.assigns && !options.PermissionSets {
			return nil, fmt.Errorf("--story %s needs --permission-set", story.name)
		}
		if named || len(options.Stories) == 0 || story.assigns {
			chosen = append(chosen, story)
		}
	}
	return chosen, nil
}

func (p *Plan) findInstance(ctx context.Context, allowed attach.AllowList) error {
	region := p.install.IdentityCenterRegion()
	if region == "" {
		return errors.New("permission sets are switched off in this install; set its IdentityCenterRegion, or leave out --permission-set and --group")
	}
	p.sso = ssoadmin.NewFromConfig(p.cfg, func(o *ssoadmin.Options) { o.Region = region })
	instance, err := inventory.Reader{SSO: p.sso}.OrganizationInstance(ctx, p.install.Account)
	switch p.instance, p.identityStore = instance.ARN, instance.IdentityStore; {
	case err != nil:
		return err
	case instance.PrimaryRegion != region:
		return fmt.Errorf("there is no Identity Center instance whose primary region is %s; run policylatch doctor, or leave out --permission-set and --group", region)
	case !allowsAnySet(allowed, instance.ARN):
		return errors.New("AllowedTargets has no pattern that a new permission set would match, such as arn:*:sso:::permissionSet/*; leave out --permission-set and --group")
	}
	return nil
}

// Describe says what the run will make, for a person to agree to.
func (p *Plan) Describe() []string {
	lines := []string{
		fmt.Sprintf("This tests policylatch %s in account %s, region %s, and then removes all that it made.", p.install.Version, p.install.Account, p.install.Region),
		fmt.Sprintf("Stacks: %s-*", p.name),
	}
	for _, l := range p.lanes {
		var names []string
		var targets []*target
		for _, s := range p.storyRuns {
			if s.lane == l && !s.assigns {
				names, targets = append(names, s.name), append(targets, s.targets...)
			}
		}
		if len(names) == 0 {
			continue
		}
		count := terminal.Count(len(targets), l.kind.Noun())
		if l.kind == attach.Role {
			lines = append(lines, fmt.Sprintf("Targets: %s that nobody can assume, such as role%s%s, under the boundary %s",
				count, targets[0].path, targets[0].name, attach.Policy(p.roleBoundary()).Name()))
		} else {
			lines = append(lines, fmt.Sprintf("Targets: %s assigned to nobody, such as %s", count, targets[0].name))
		}
		lines = append(lines, "Policies: "+p.describePolicies(l.policies), "Stories: "+strings.Join(names, ", "))
	}
	if a := p.assigning; a != nil {
		lines = append(lines, fmt.Sprintf("Assignment: a permission set that allows nothing, for %s in account %s (%s). Its members will see it in their portal meanwhile.", a.group, a.account, a.accountName))
	}
	return lines
}

func (p *Plan) describePolicies(policies []policy) string {
	switch first := policies[0]; {
	case first.own:
		return fmt.Sprintf("%d of its own that allow nothing, such as policy%s%s", len(policies), first.Path(), first.Name())
	case len(policies) == 1 && first.Policy == p.denyAll():
		return "AWSDenyAll, which allows nothing"
	}
	var names []string
	for _, policy := range policies {
		names = append(names, policy.Name())
	}
	return strings.Join(names, ", ") + ", from --policy"
}
