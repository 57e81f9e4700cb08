package selftest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
)

const (
	// staleBound is the age that policylatch assumes no read from IAM or Identity Center
	// exceeds (assumption stale-reads).
	staleBound = time.Minute
	// readPause keeps all the stories together under those services' rate limits.
	readPause = 2 * time.Second
)

// sampling is what the checks that passed saw of stale reads.
type sampling struct {
	reads, stale int
	// longest is how long after a stack came to rest a read was still stale.
	longest time.Duration
}

func (s *sampling) add(other sampling) {
	s.reads, s.stale, s.longest = s.reads+other.reads, s.stale+other.stale, max(s.longest, other.longest)
}

// expect fails the story unless its targets hold these grants, and no other of the run's policies.
func (s *storyRun) expect(when string, grants ...grant) {
	if wrong := s.watch(when, func() (string, error) { return s.compare(grants) }); wrong != "" {
		s.fail("%s, %s", when, wrong)
	}
}

// expectGone fails the story unless the target has been deleted.
func (s *storyRun) expectGone(when string, t *target) {
	wrong := s.watch(when, func() (string, error) {
		_, exists, err := s.plan.attached(s.ctx, t)
		if exists {
			return "the " + t.kind.Noun() + " still exists", err
		}
		return "", err
	})
	if wrong != "" {
		s.fail("%s, %s", when, wrong)
	}
}

// watch reads until nothing has been wrong for the settle time, or until something
// is wrong that can no longer be a stale read, which it returns. One right read
// proves little: it may be the stale one, and hide a policy that was just dropped.
func (s *storyRun) watch(when string, read func() (wrong string, err error)) string {
	if s.err != nil {
		return ""
	}
	s.plan.progress("%s: checking %s", s.title(), when)
	var (
		seen       sampling
		began      = time.Now()
		rightSince time.Time
	)
	for s.err == nil {
		at := time.Now()
		wrong, err := read()
		seen.reads++
		switch {
		case err != nil:
			s.err = err
			return ""
		case wrong != "" && at.Sub(began) > staleBound:
			return wrong
		case wrong != "":
			seen.stale, seen.longest, rightSince = seen.stale+1, at.Sub(began), time.Time{}
		case rightSince.IsZero():
			rightSince = at
		}
		if wrong == "" && at.Sub(rightSince) >= s.plan.options.Settle {
			s.sampling.add(seen)
			return ""
		}
		s.err = retry.Sleep(s.ctx, readPause)
	}
	return ""
}

// compare says how the targets differ from the grants. It passes over policies that
// are not the run's, which an account's own automation may put on every new role.
func (s *storyRun) compare(grants []grant) (wrong string, err error) {
	for _, t := range s.targets {
		attached, exists, err := s.plan.attached(s.ctx, t)
		if err != nil {
			return "", err
		}
		if !exists {
			return "the " + t.kind.Noun() + " does not exist", nil
		}
		for _, policy := range s.lane.policies {
			switch wanted, held := slices.Contains(grants, grant{t, policy}), policy.In(attached); {
			case wanted && !held:
				return fmt.Sprintf("%s is missing from the %s", policy.label(), t.kind.Noun()), nil
			case held && !wanted:
				return fmt.Sprintf("%s is still on the %s", policy.label(), t.kind.Noun()), nil
			}
		}
	}
	return "", nil
}

// label names a policy in the report, which holds no name of the user's.
func (p policy) label() string {
	if p.Name() == "AWSDenyAll" {
		return p.Name()
	}
	return "a policy"
}

// attached lists a target's policies. It shares no code with the function, whose reading is under test.
func (p *Plan) attached(ctx context.Context, t *target) (policies []attach.Policy, exists bool, err error) {
	if t.kind == attach.Role {
		policies, err = p.onRole(ctx, t.id)
	} else {
		policies, err = p.onSet(ctx, t.id)
	}
	if gone(err) {
		return nil, false, nil
	}
	return policies, err == nil, err
}

func gone(err error) bool {
	return retry.Code(err) == "NoSuchEntity" || retry.Code(err) == "ResourceNotFoundException"
}

func (s *clients) onRole(ctx context.Context, name string) (policies []attach.Policy, _ error) {
	attached, err := pages.All(ctx, iam.NewListAttachedRolePoliciesPaginator(s.iam, &iam.ListAttachedRolePoliciesInput{RoleName: &name}),
		func(page *iam.ListAttachedRolePoliciesOutput) []iamtypes.AttachedPolicy { return page.AttachedPolicies })
	for _, policy := range attached {
		policies = append(policies, attach.Policy(aws.ToString(policy.PolicyArn)))
	}
	return policies, err
}

func (p *Plan) onSet(ctx context.Context, set string) (policies []attach.Policy, _ error) {
	managed, managedErr := pages.All(ctx, ssoadmin.NewListManagedPoliciesInPermissionSetPaginator(p.sso,
		&ssoadmin.ListManagedPoliciesInPermissionSetInput{InstanceArn: &p.instance, PermissionSetArn: &set}),
		func(page *ssoadmin.ListManagedPoliciesInPermissionSetOutput) []types.AttachedManagedPolicy {
			return page.AttachedManagedPolicies
		})
	for _, policy := range managed {
		policies = append(policies, attach.Policy(aws.ToString(policy.Arn)))
	}
	references, err := pages.All(ctx, ssoadmin.NewListCustomerManagedPolicyReferencesInPermissionSetPaginator(p.sso,
		&ssoadmin.ListCustomerManagedPolicyReferencesInPermissionSetInput{InstanceArn: &p.instance, PermissionSetArn: &set}),
		func(page *ssoadmin.ListCustomerManagedPolicyReferencesInPermissionSetOutput) []types.CustomerManagedPolicyReference {
			return page.CustomerManagedPolicyReferences
		})
	for _, reference := range references {
		policies = append(policies, attach.Reference(p.install.Partition, cmp.Or(aws.ToString(reference.Path), "/"), aws.ToString(reference.Name)))
	}
	return policies, cmp.Or(managedErr, err)
}
