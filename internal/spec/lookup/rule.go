package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Directory looks up users and groups.
type Directory interface {
	ID(ctx context.Context, store string, kind attach.Kind, name string) (string, error)
	Name(ctx context.Context, store string, assignee attach.Assignee) (name string, exists bool, err error)
}

// directoryWidth is how many users and groups are looked up at once.
const directoryWidth = 2

// rule resolves every name of a rule, and checks every id.
func (r *Resolver) rule(ctx context.Context, decl props.Declaration, spec attach.Spec) (attach.Spec, error) {
	rule := &attach.Rule{SetNames: map[string]string{}, Where: decl.Rule.Where()}
	spec.Rule = rule
	if err := r.ruleSets(ctx, decl, &spec); err != nil {
		return attach.Spec{}, err
	}
	err := parallel.All(func() (err error) {
		if rule.Store, err = r.identityStore(ctx, spec.Targets[0]); err == nil {
			rule.Assignees, err = r.assignees(ctx, rule.Store, decl)
		}
		return err
	}, func() (err error) {
		rule.Scope, err = r.scope(ctx, decl.Rule)
		return err
	})
	return spec, err
}

func (r *Resolver) ruleSets(ctx context.Context, decl props.Declaration, spec *attach.Spec) error {
	for _, target := range decl.Targets {
		search := setSearch{Resolver: r, property: props.PermissionSets, name: target.Name, index: setIndex{Instance: target.InstanceARN()}}
		found, err := keepLooking(ctx, r.patience(), func() (_ bool, err error) {
			spec.Rule.SetNames[target.Name], err = search.describe(ctx, target.Name[strings.LastIndexByte(target.Name, '/')+1:])
			return spec.Rule.SetNames[target.Name] != "", err
		})
		if err != nil {
			return explain(ctx, err, search.property, search.name, search.fix(err))
		}
		if !found {
			return search.refuse("Check the ARN, and the provider's IdentityCenterRegion", "there is no such permission set")
		}
	}
	for _, name := range decl.Rule.Sets {
		search := setSearch{Resolver: r, property: props.PermissionSets, name: name, instance: decl.InstanceARN}
		target, err := search.find(ctx, r.patience())
		if err != nil {
			return err
		}
		if spec.Rule.SetNames[target.Name] == "" {
			spec.Targets, spec.Rule.SetNames[target.Name] = append(spec.Targets, target), name
		}
	}
	return nil
}

func (r *Resolver) identityStore(ctx context.Context, set attach.Target) (string, error) {
	search := setSearch{Resolver: r, property: props.PermissionSets, name: set.Name, instance: set.InstanceARN()}
	for pages := ssoadmin.NewListInstancesPaginator(r.sso, &ssoadmin.ListInstancesInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", explain(ctx, err, search.property, search.name, search.fix(err))
		}
		for _, instance := range page.Instances {
			if aws.ToString(instance.InstanceArn) != search.instance {
				continue
			}
			if advice := ssotarget.ReplicaAdvice(r.sso.Options().Region, aws.ToString(instance.PrimaryRegion)); advice != "" {
				return "", search.refuse(strings.TrimSuffix(advice, "."), "it cannot be assigned here")
			}
			return aws.ToString(instance.IdentityStoreId), nil
		}
	}
	return "", search.refuse("Check the ARN, and the provider's IdentityCenterRegion", "its instance was not found")
}

func (r *Resolver) assignees(ctx context.Context, store string, decl props.Declaration) ([]attach.Assignee, error) {
	type entry struct {
		property, text string
		attach.Assignee
	}
	var entries []entry
	for _, text := range decl.Rule.Groups {
		entries = append(entries, entry{props.Groups, text, attach.Assignee{Kind: attach.Group}})
	}
	for _, text := range decl.Rule.Users {
		entries = append(entries, entry{props.Users, text, attach.Assignee{Kind: attach.User}})
	}
	// A misspelt exception would not protect what it was written for.
	for _, pattern := range decl.Except {
		if kind, text, _ := strings.Cut(pattern, "/"); !strings.Contains(text, "*") {
			entries = append(entries, entry{props.Except, text, attach.Assignee{Kind: attach.Kind(kind)}})
		}
	}
	_, err := parallel.Each(len(entries), directoryWidth, func(i int) error {
		e := &entries[i]
		found, err := keepLooking(ctx, r.patience(), func() (exists bool, err error) {
			if props.IsAssigneeID(e.text) {
				e.ID = e.text
				e.Name, exists, err = r.Directory.Name(ctx, store, e.Assignee)
				return exists, err
			}
			e.Name = e.text
			e.ID, err = r.Directory.ID(ctx, store, e.Kind, e.text)
			return e.ID != "", err
		})
		if err != nil {
			return explain(ctx, err, e.property, e.text, "Check that the provider's role may read the identity store, and use its KMS key if it has one; or give the id")
		}
		if !found {
			return &props.Error{
				Property: e.property, Cause: fmt.Sprintf("holds %s, but identity store %s has no such %s", props.Quote(e.text), store, e.Kind),
				Fix: "Check the spelling and the letter case, and that your identity provider has synchronised it. Give several as a list, not joined by commas",
			}
		}
		return nil
	})
	var assignees []attach.Assignee
	for _, e := range entries {
		if e.property != props.Except && !e.In(assignees) {
			assignees = append(assignees, e.Assignee)
		}
	}
	return assignees, err
}

// scope reads the tree again while a name is not in it, since the same deploy may have just made it.
func (r *Resolver) scope(ctx context.Context, names *props.RuleNames) (scope attach.Scope, err error) {
	var faults []*props.Error
	from := r.TreeFrom
	_, err = keepLooking(ctx, r.patience(), func() (bool, error) {
		tree, err := r.Tree(ctx, from)
		if err != nil {
			return false, err
		}
		from = time.Now()
		scope, faults = names.Scope(tree)
		return len(faults) == 0, nil
	})
	if err == nil && len(faults) > 0 {
		err = faults[0]
	}
	return scope, err
}

// CheckRule refuses a rule that is too large, or any of whose assignments the provider may not make.
func (r *Resolver) CheckRule(ctx context.Context, spec attach.Spec, limits attach.Limits) error {
	tree, err := r.Tree(ctx, r.TreeFrom)
	if err != nil {
		return err
	}
	rule, accounts := spec.Rule, tree.Covered(spec.Rule.Scope)
	if count := len(spec.Targets) * len(rule.Assignees) * len(accounts); count > props.MaxAssignments {
		return fmt.Errorf("this rule comes to %d assignments (%d sets, %d groups and users, %d accounts), and the limit is %d; split it into several resources",
			count, len(spec.Targets), len(rule.Assignees), len(accounts), props.MaxAssignments)
	}
	if slices.Contains(accounts, tree.Management) && !limits.ManagementAccount {
		return &props.Error{
			Property: props.Accounts, Cause: "names the organisation's management account, " + tree.Management,
			Fix: "Set the provider's ProvisionManagementAccount to true, or leave that account out",
		}
	}
	for _, set := range spec.Targets {
		if !limits.Targets.Allows(set.Name) {
			return fmt.Errorf("permission set %q (%s) is not among the provider's AllowedTargets; name another, or add it there", rule.SetNames[set.Name], set.Name)
		}
		for _, account := range accounts {
			places := tree.Places(account)
			for _, assignee := range rule.Assignees {
				if !limits.Assignments.Allows(rule.SetNames[set.Name], assignee, places) {
					return fmt.Errorf("no entry of the provider's AllowedAssignments covers permission set %q for %s %q in account %s (%q, in %q); change the rule, or add an entry there",
						rule.SetNames[set.Name], assignee.Kind, assignee.Label(), account, tree.Accounts[account].Name, tree.Path(tree.Accounts[account].Parent))
				}
			}
		}
	}
	return nil
}
