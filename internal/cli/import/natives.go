package importcmd

import (
	"context"
	"errors"
	"fmt"
	"regexp"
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
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// natives are the stacks' own resources that can declare a selected attachment.
// CloudFormation would detach such a policy without telling us, whoever claims it.
// Reported: IAM's resources carry no tag that names their stack, so every stack is read.
type natives struct {
	mu sync.Mutex
	// byKey holds each resource under the key of its target, or of its policy.
	byKey map[string]declaration
	// sets are the native permission sets, by their targets' keys.
	sets map[string]string
	gaps coverage.Gaps
}

// declaration is what one resource declares.
type declaration struct {
	name string
	held []native.Holding
	// unknown says why its properties could not be read.
	unknown error
}

func (s Source) readNatives(ctx context.Context, entities []inventory.Entity) (*natives, error) {
	n := &natives{byKey: map[string]declaration{}, sets: map[string]string{}}
	wanted := map[string]bool{}
	for _, e := range entities {
		for _, use := range e.Uses() {
			wanted[e.Target.Key()], wanted[use.Policy.Key()] = true, true
		}
	}
	var err error
	n.gaps, err = s.eachStack(ctx, func(walker stackwalk.Walker, resources []stackwalk.Resource) error {
		deployed, err := walker.Properties(ctx, slices.DeleteFunc(resources, func(r stackwalk.Resource) bool { return !wanted[keyOf(r)] }))
		for _, d := range deployed {
			n.add(d, stackwalk.Name(d.Owner, s.AWS.Region))
		}
		return err
	})
	return n, err
}

// eachStack gives visit the resources of each stack in the regions, from several goroutines.
func (s Source) eachStack(ctx context.Context, visit func(stackwalk.Walker, []stackwalk.Resource) error) (coverage.Gaps, error) {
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
	return append(gaps, installs.Unreached("the stacks", unlisted, needed...)...), walker.Each(ids, func(stackID string) error {
		resources, err := walker.Resources(ctx, stackID)
		if err != nil {
			return err
		}
		return visit(walker, resources)
	})
}

// nativeAssignments names the AWS::SSO::Assignment resource of each assignment that has one, by assignmentKey.
func (s Source) nativeAssignments(ctx context.Context) (map[string]string, coverage.Gaps, error) {
	var (
		mu     sync.Mutex
		owners = map[string]string{}
		unsure coverage.Gaps
	)
	gaps, err := s.eachStack(ctx, func(_ stackwalk.Walker, resources []stackwalk.Resource) error {
		mu.Lock()
		defer mu.Unlock()
		for _, r := range resources {
			if r.Type != native.Assignment || !r.Created() {
				continue
			}
			// The physical id joins the resource's six properties with bars, so no event need be read.
			parts, name := strings.Split(r.PhysicalID, "|"), stackwalk.Name(r.Owner, s.AWS.Region)
			set, account, principal := stackwalk.PermissionSetARN(r.PhysicalID), slices.IndexFunc(parts, accountID.MatchString), slices.IndexFunc(parts, props.IsAssigneeID)
			if set == "" || account < 0 || principal < 0 {
				unsure = append(unsure, coverage.Unread(errors.New("its physical id does not say"), "what %s assigns", name)...)
				continue
			}
			owners[assignmentKey(set, parts[account], parts[principal])] = name
		}
		return nil
	})
	return owners, append(gaps, unsure...), err
}

var accountID = regexp.MustCompile(`^\d{12}$`)

func assignmentKey(set, account, principal string) string {
	return set + " " + account + " " + strings.ToLower(principal)
}

// selfOf is the name or ARN of the target or policy that a native resource has made.
func selfOf(r stackwalk.Resource) string {
	if r.Type == native.PermissionSet {
		return stackwalk.PermissionSetARN(r.PhysicalID)
	}
	return r.PhysicalID
}

// keyOf is the key of that target or policy.
func keyOf(r stackwalk.Resource) string {
	if r.Type == native.ManagedPolicy {
		return attach.Policy(r.PhysicalID).Key()
	}
	return attach.Target{Kind: native.Of(r.Type).Kind, Name: selfOf(r)}.Key()
}

func (n *natives) add(d stackwalk.Deployed, name string) {
	t := native.Of(d.Type)
	unknown := d.Legible(func(property string) bool { return slices.Contains(t.Policies, property) || t.Holders[property] != "" })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.byKey[keyOf(d.Resource)] = declaration{name, t.Holdings(selfOf(d.Resource), d.Properties), unknown}
	if d.Type == native.PermissionSet {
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
func (d declaration) property(e inventory.Entity, use inventory.Use) string {
	for _, h := range d.held {
		same := use.Policy.Is(attach.Policy(h.Policy)) || use.Policy.IsReference() && strings.EqualFold(h.Policy, use.Policy.Path()+use.Policy.Name())
		// A target has one boundary, so any that is declared stands in the way of ours.
		if h.Target.Key() == e.Target.Key() && (h.Property == native.Boundary) == use.Boundary && (same || use.Boundary) {
			return h.Property
		}
	}
	return ""
}
