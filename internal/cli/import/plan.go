package importcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/parallel"
)

// Source is the account to import from.
type Source struct {
	inventory.Account
	AWS aws.Config
	// Regions are where a stack might hold one of the targets. IAM is global, so that is any region.
	Regions installs.Regions
}

// Result is what import found.
type Result struct {
	// Templates is empty if there is nothing to adopt, and has several if one would be too large.
	Templates []Template
	LeftOut   []Omission
	// Notes are what the reader should know before deploying.
	Notes []string
	Gaps  coverage.Gaps
}

// Why is a reason to leave something out.
type Why string

// The reasons.
const (
	// Claimed is an attachment that a resource has already.
	Claimed Why = "claimed"
	// Protected is a principal that only AWS may change, or one of policylatch's own.
	Protected Why = "protected"
	// InStack is an attachment or boundary that a native resource declares.
	InStack Why = "in-stack"
	// Unsure is one that a native resource may declare: its properties could not be read.
	Unsure Why = "unsure"
	// Unspellable is one whose ARN a template would read as something else.
	Unspellable Why = "unspellable"
	// Defunct is an assignment whose group, user or account is gone, which no rule can name.
	Defunct Why = "defunct"
	// Inline is an inline policy.
	Inline Why = "inline"
)

// Omission is something on a selected target that no template adopts.
type Omission struct {
	Why Why
	// What is a policy, a group or a user, or "-" if the whole target is left out.
	Target, What, Detail string
}

// Plan reads the selected targets and writes their templates.
func Plan(ctx context.Context, source Source, selection Selection) (Result, error) {
	var (
		result           Result
		principals, sets []inventory.Entity
	)
	err := parallel.All(
		func() (err error) { principals, err = source.Principals(ctx); return err },
		func() (err error) {
			if selection.mayMatchSets() {
				sets, result.Notes, err = source.ReadSets(ctx, inventory.SetQuery{Named: selection.matches})
			}
			return err
		},
	)
	if err != nil {
		return Result{}, err
	}
	if err := source.UnknownClaims(principals); err != nil {
		return Result{}, err
	}
	entities := slices.DeleteFunc(slices.Concat(principals, sets), func(e inventory.Entity) bool { return !selection.matches(e) })
	if err := selection.checkAllMatch(entities, result.Notes); err != nil {
		return Result{}, err
	}
	natives, err := source.readNatives(ctx, entities)
	if err != nil {
		return Result{}, err
	}
	result.Gaps = natives.gaps

	var groups [][]resource
	for _, entity := range entities {
		if resources := resourcesFor(entity, result.sift(entity, source.Claims, natives)); len(resources) > 0 {
			groups = append(groups, resources)
			if owner, ok := natives.sets[entity.Target.Key()]; ok {
				result.Notes = append(result.Notes, fmt.Sprintf("%s is the AWS::SSO::PermissionSet %s. An update of that resource can remove "+
					`what it does not list, so run "policylatch drift" after each.`, entity, owner))
			}
		}
	}
	result.Templates = pack(groups)
	return result, nil
}

// sift returns what can be adopted on an entity, and notes the rest as left out.
func (r *Result) sift(e inventory.Entity, claims inventory.Claims, natives *natives) (adopted []inventory.Use) {
	omit := func(why Why, use inventory.Use, detail string) {
		what := cmp.Or(string(use.Policy), "-")
		if use.Boundary {
			what += " (boundary)"
		}
		r.LeftOut = append(r.LeftOut, Omission{why, e.String(), what, detail})
	}
	switch {
	case e.Provider():
		omit(Protected, inventory.Use{}, "it is under policylatch's own path, "+attach.ProviderPath)
		return nil
	case e.Reserved():
		omit(Protected, inventory.Use{}, "only AWS changes its policies")
		return nil
	}
	for _, use := range e.Uses() {
		// A target has one boundary, so a claim on any boundary would refuse ours.
		rivals := slices.DeleteFunc(claims.On(e), func(c inventory.Claim) bool {
			return c.Boundary != use.Boundary || !use.Boundary && !use.Policy.In(c.Policies)
		})
		if len(rivals) > 0 {
			omit(Claimed, use, "by "+rivals[0].Name)
		} else if why, detail := natives.holding(e, use); why != "" {
			omit(why, use, detail)
		} else if !spellable(e, use) {
			omit(Unspellable, use, "a template would not pass its path on as it is")
		} else {
			adopted = append(adopted, use)
		}
	}
	for _, name := range e.Inline {
		omit(Inline, inventory.Use{Policy: attach.Policy(name)}, "inline policies are outside policylatch's care")
	}
	return adopted
}
