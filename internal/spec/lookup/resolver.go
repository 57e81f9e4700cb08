// Package lookup turns what a resource declares into its canonical form, asking
// AWS for the names that only AWS can resolve. It remembers what it finds in the
// table, as hints that are checked on each use.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/spec/props"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// IAM is the part of iam.Client that a Resolver uses.
type IAM interface {
	GetPolicy(context.Context, *iam.GetPolicyInput, ...func(*iam.Options)) (*iam.GetPolicyOutput, error)
	iam.ListPoliciesAPIClient
}

// SSO is the part of ssoadmin.Client that a Resolver uses.
type SSO interface {
	DescribePermissionSet(context.Context, *ssoadmin.DescribePermissionSetInput, ...func(*ssoadmin.Options)) (*ssoadmin.DescribePermissionSetOutput, error)
	ssoadmin.ListInstancesAPIClient
	ssoadmin.ListPermissionSetsAPIClient
	Options() ssoadmin.Options
}

// DynamoDB is the part of dynamodb.Client that a Resolver uses.
type DynamoDB interface {
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
}

// Resolver looks names up. It is safe for concurrent use.
type Resolver struct {
	// Since, if set, is when the wait for a name to appear began, perhaps in an earlier invocation.
	Since time.Time

	// These are needed only for a rule of assignments. No tree that was read before TreeFrom is used.
	TreeFrom     time.Time
	Directory    Directory
	Organization Organization

	iam    IAM
	sso    SSO
	dynamo DynamoDB
	table  string
	locker *lockddb.Locker
}

// New returns a Resolver whose clients retry by themselves (retry.Configure).
// If dynamo or locker is nil, it leaves the table alone and remembers nothing.
func New(iamClient IAM, ssoClient SSO, dynamo DynamoDB, table string, locker *lockddb.Locker) *Resolver {
	if dynamo == nil || locker == nil {
		dynamo, locker = nil, nil
	}
	return &Resolver{iam: iamClient, sso: ssoClient, dynamo: dynamo, table: table, locker: locker}
}

// Resolve makes no call unless the declaration has a bare name. A name that is
// missing or ambiguous, or that AWS refuses to look up, gives a *props.Error.
func (r *Resolver) Resolve(ctx context.Context, decl props.Declaration) (attach.Spec, error) {
	if decl.Incomplete {
		return attach.Spec{}, errors.New("the properties hold a value that is not known yet")
	}
	spec := attach.Spec{Purpose: decl.Purpose, Targets: slices.Clone(decl.Targets), Options: decl.Options}
	if decl.Rule != nil {
		return r.rule(ctx, decl, spec)
	}
	if decl.PermissionSetName != "" {
		search := setSearch{Resolver: r, property: decl.TargetProperty, name: decl.PermissionSetName, instance: decl.InstanceARN}
		target, err := search.find(ctx, r.patience())
		if err != nil {
			return attach.Spec{}, err
		}
		spec.Targets = []attach.Target{target}
	}
	named, err := r.policies(ctx, decl)
	if err != nil {
		return attach.Spec{}, err
	}
	seen := map[string]bool{}
	for _, policy := range slices.Concat(decl.Policies, named) {
		if !seen[policy.Key()] {
			seen[policy.Key()] = true
			spec.Policies = append(spec.Policies, policy)
		}
	}
	spec.Attributes = attributes(decl, spec)
	return spec, nil
}

// patience is how much longer a name may take to appear.
func (r *Resolver) patience() time.Duration {
	if r.Since.IsZero() {
		return timing.CreationPatience
	}
	return timing.CreationPatience - time.Since(r.Since)
}

// PermissionSet finds a set by its name in the account's only instance. It is
// for a person who is waiting, so it looks just once.
func (r *Resolver) PermissionSet(ctx context.Context, name string) (attach.Target, error) {
	search := setSearch{Resolver: r, property: props.PermissionSetName, name: name}
	return search.find(ctx, 0)
}

func attributes(decl props.Declaration, spec attach.Spec) map[string]string {
	if decl.Type == props.PolicyType {
		values := map[string]string{props.PolicyArn: string(spec.Policies[0])}
		for attribute, kind := range map[string]attach.Kind{props.Roles: attach.Role, props.Users: attach.User, props.Groups: attach.Group} {
			var names []string
			for _, target := range spec.Targets {
				if target.Kind == kind {
					names = append(names, target.Name)
				}
			}
			if joined := strings.Join(names, ","); len(joined) <= props.MaxListAttributeBytes {
				values[attribute] = joined
			}
		}
		return values
	}
	target := spec.Targets[0]
	values := map[string]string{decl.TargetProperty: target.Name}
	if decl.PermissionSetName != "" {
		values[props.PermissionSetName] = decl.PermissionSetName
	}
	if target.Kind == attach.PermissionSet {
		values[props.PermissionSetArn] = target.Name
		values[props.InstanceArn] = target.InstanceARN()
	}
	return values
}

var lookBackoff = retry.Backoff{First: 500 * time.Millisecond, Longest: 5 * time.Second}

// keepLooking repeats look until it finds, fails, or has begun once after the
// limit, so that one slow listing does not use up all the tries.
func keepLooking(ctx context.Context, limit time.Duration, look func() (bool, error)) (bool, error) {
	end := time.Now().Add(limit)
	for misses := 0; ; misses++ {
		last := !time.Now().Before(end)
		if found, err := look(); found || err != nil || last {
			return found, err
		}
		if err := retry.Sleep(ctx, min(lookBackoff.Delay(ctx, misses), time.Until(end))); err != nil {
			return false, err
		}
	}
}

// explain words a failed lookup. What is no verdict of AWS's on the name, such as
// an interruption or trouble with the table, stays an ordinary wrapped error.
func explain(ctx context.Context, err error, property, name, fix string) error {
	if _, worded := errors.AsType[*props.Error](err); worded {
		return err
	}
	_, inTable := errors.AsType[*table.Error](err)
	if inTable || ctx.Err() != nil || retry.WasInterrupted(err) || retry.Code(err) == "" {
		return fmt.Errorf("looking up %s %s: %w", property, props.Quote(name), err)
	}
	return &props.Error{
		Property: property, Fix: fix,
		Cause: fmt.Sprintf("holds %s, which could not be looked up: %s", props.Quote(name), retry.Message(err)),
	}
}
