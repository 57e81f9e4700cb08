package importcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
)

const (
	managedPolicyType = "AWS::IAM::ManagedPolicy"
	permissionSetType = "AWS::SSO::PermissionSet"
)

var principalTypes = map[string]attach.Kind{"AWS::IAM::Role": attach.Role, "AWS::IAM::User": attach.User, "AWS::IAM::Group": attach.Group}

// natives are the stacks' own resources that can declare a selected attachment.
// CloudFormation would detach such a policy without telling us, whoever claims it.
// Reported: IAM's resources carry no tag that names their stack, so every stack is read.
type natives struct {
	mu sync.Mutex
	// byKey holds each resource under the key of its target, or of its policy.
	byKey map[string]native
	// sets are the native permission sets, by their targets' keys.
	sets map[string]string
	gaps coverage.Gaps
}

// native is what one resource declares.
type native struct {
	name string
	// unknown says why its properties could not be read.
	unknown error

	ManagedPolicyArns, ManagedPolicies []attach.Policy
	CustomerManagedPolicyReferences    []reference
	// PermissionsBoundary is an ARN on a principal, and an object on a permission set.
	PermissionsBoundary  any
	Roles, Users, Groups []string
}

var declaring = []string{"ManagedPolicyArns", "ManagedPolicies", "CustomerManagedPolicyReferences", "Roles", "Users", "Groups"}

func (s Source) readNatives(ctx context.Context, entities []inventory.Entity) (*natives, error) {
	n := &natives{byKey: map[string]native{}, sets: map[string]string{}}
	wanted := map[string]bool{}
	for _, e := range entities {
		for _, use := range e.Uses() {
			wanted[e.Target.Key()], wanted[use.Policy.Key()] = true, true
		}
	}
	walker := stackwalk.Walker{Client: cloudformation.NewFromConfig(retry.Configure(s.AWS)), Progress: s.Progress}
	needed, unlisted := append(s.Table.Regions(), s.AWS.Region), map[string]error{}
	regions, gaps := s.Regions.List(ctx, s.AWS, append(needed, s.SSO.Options().Region)...)
	ids, err := walker.Stacks(ctx, regions, func(region string, err error) error {
		unlisted[region] = err
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	n.gaps = append(gaps, installs.Unreached("the stacks", unlisted, needed...)...)
	return n, walker.Each(ids, func(stackID string) error {
		resources, err := walker.Resources(ctx, stackID)
		if err != nil {
			return err
		}
		deployed, err := walker.Properties(ctx, slices.DeleteFunc(resources, func(r stackwalk.Resource) bool { return !wanted[keyOf(r)] }))
		for _, d := range deployed {
			n.add(d, stackwalk.Name(d.Owner, s.AWS.Region))
		}
		return err
	})
}

// keyOf is the key of the target or policy that a native resource is, or "".
func keyOf(r stackwalk.Resource) string {
	switch kind, isPrincipal := principalTypes[r.Type]; {
	case isPrincipal:
		return attach.Target{Kind: kind, Name: r.PhysicalID}.Key()
	case r.Type == managedPolicyType:
		return attach.Policy(r.PhysicalID).Key()
	case r.Type == permissionSetType:
		if set := stackwalk.PermissionSetARN(r.PhysicalID); set != "" {
			return attach.Target{Kind: attach.PermissionSet, Name: set}.Key()
		}
	}
	return ""
}

func (n *natives) add(d stackwalk.Deployed, name string) {
	declared := native{unknown: d.Legible(func(property string) bool { return slices.Contains(declaring, property) })}
	if declared.unknown == nil {
		text, _ := json.Marshal(d.Properties) // It came from JSON.
		if err := json.Unmarshal(text, &declared); err != nil {
			declared.unknown = fmt.Errorf("its properties were not understood: %w", err)
		}
	}
	declared.name = name
	n.mu.Lock()
	defer n.mu.Unlock()
	n.byKey[keyOf(d.Resource)] = declared
	if d.Type == permissionSetType {
		n.sets[keyOf(d.Resource)] = name
	}
}

// holding says whether a native resource declares the use, or may, and which.
func (n *natives) holding(e inventory.Entity, use inventory.Use) (Why, string) {
	// A stack can declare an attachment from either end.
	candidates := []string{e.Target.Key()}
	if !use.Boundary {
		candidates = append(candidates, use.Policy.Key())
	}
	var unsure string
	for _, key := range candidates {
		declared, ok := n.byKey[key]
		switch {
		case !ok:
		case declared.unknown != nil:
			unsure = fmt.Sprintf("%s may declare it, and %v", declared.name, declared.unknown)
		case declared.property(e, use) != "":
			return InStack, fmt.Sprintf("%s of %s", declared.property(e, use), declared.name)
		}
	}
	if unsure != "" {
		return Unsure, unsure
	}
	return "", ""
}

// property names the one that declares the use, or is "".
func (d native) property(e inventory.Entity, use inventory.Use) string {
	lists := func(kind attach.Kind, names []string) bool {
		return e.Target.Kind == kind && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, e.Name) })
	}
	referred := func(r reference) bool {
		return use.Policy.IsReference() && strings.EqualFold(r.Name, use.Policy.Name()) && cmp.Or(r.Path, "/") == use.Policy.Path()
	}
	switch {
	case use.Boundary && d.PermissionsBoundary != nil && d.PermissionsBoundary != "":
		return "PermissionsBoundary"
	case use.Boundary:
	case use.Policy.In(d.ManagedPolicyArns):
		return "ManagedPolicyArns"
	case use.Policy.In(d.ManagedPolicies):
		return "ManagedPolicies"
	case slices.ContainsFunc(d.CustomerManagedPolicyReferences, referred):
		return "CustomerManagedPolicyReferences"
	case lists(attach.Role, d.Roles):
		return "Roles"
	case lists(attach.User, d.Users):
		return "Users"
	case lists(attach.Group, d.Groups):
		return "Groups"
	}
	return ""
}
