package lookup

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// awsAccount is where an ARN has an account's id if AWS owns the policy.
const awsAccount = "aws"

// awsPaths hold nearly all the AWS managed policies that can be attached.
var awsPaths = []string{"/", "/service-role/", "/job-function/"}

// policySearch resolves the bare policy names of one declaration.
type policySearch struct {
	*Resolver
	account attach.Account
	forSet  bool
	// listed holds, for each account listed so far, its policies by lower-case name.
	listed map[string]map[string]attach.Policy
}

// policies resolves decl.PolicyNames, in their order.
func (r *Resolver) policies(ctx context.Context, decl props.Declaration) ([]attach.Policy, error) {
	s := policySearch{Resolver: r, account: decl.Account, forSet: decl.OnPermissionSet(), listed: map[string]map[string]attach.Policy{}}
	var policies []attach.Policy
	found, err := keepLooking(ctx, r.patience(), func() (bool, error) {
		delete(s.listed, s.account.ID) // only the account's own policies can be new
		for _, name := range decl.PolicyNames[len(policies):] {
			policy, err := s.resolve(ctx, name)
			if policy == "" || err != nil {
				return false, err
			}
			policies = append(policies, policy)
		}
		return true, nil
	})
	if found {
		return policies, nil
	}
	name := decl.PolicyNames[len(policies)]
	if err != nil {
		return nil, explain(ctx, err, name.Property, name.Path+name.Name, "Give the policy's full ARN, which needs no lookup")
	}
	return nil, &props.Error{
		Property: name.Property,
		Cause:    fmt.Sprintf("holds %s, but neither AWS nor this account has such a managed policy", props.Quote(name.Path+name.Name)),
		Fix:      "Check the name; if the stack creates the policy, use Ref so that it is made first",
	}
}

// resolve is "" for a name that is not found.
func (s *policySearch) resolve(ctx context.Context, name props.PolicyName) (attach.Policy, error) {
	if name.Path != "" {
		return s.search(ctx, name)
	}
	key := s.key(name.Name)
	hint, err := s.recallPolicy(ctx, key)
	if err != nil {
		return "", err
	}
	if holds, err := s.stillHolds(ctx, name.Name, hint); holds || err != nil {
		return hint, err
	}
	policy, err := s.search(ctx, name)
	if policy == "" || err != nil {
		return "", err
	}
	return policy, s.rememberPolicy(ctx, key, policy)
}

func (s *policySearch) key(name string) lockddb.Item {
	use := "principal"
	if s.forSet {
		use = "permission-set"
	}
	return table.Key(KeyPrefix+"policy#"+strings.ToLower(name), use)
}

// stillHolds checks a remembered policy with one call, for the likeliest change: a
// customer's policy may have been deleted, and for an AWS policy or a reference
// another policy of the same name may have appeared.
func (s *policySearch) stillHolds(ctx context.Context, name string, hint attach.Policy) (bool, error) {
	switch {
	case hint.Is(s.arn(s.account.ID, hint.Path(), name)):
		policy, err := s.Spelling(ctx, hint)
		return policy != "", err
	case hint.Is(s.arn(awsAccount, hint.Path(), name)):
		other, err := s.Spelling(ctx, s.arn(s.account.ID, "/", name))
		return other == "" && err == nil, err
	case hint == attach.Reference(s.account.Partition, "/", name):
		other, err := s.Spelling(ctx, s.arn(awsAccount, "/", name))
		return other == "" && err == nil, err
	}
	return false, nil
}

func (s *policySearch) search(ctx context.Context, name props.PolicyName) (attach.Policy, error) {
	managed, err := s.findIn(ctx, awsAccount, awsPaths, name)
	if err != nil {
		return "", err
	}
	if managed == "" && s.forSet {
		// A reference is to policies in other accounts, of which this one says nothing.
		return attach.Reference(s.account.Partition, cmp.Or(name.Path, "/"), name.Name), nil
	}
	own, err := s.findIn(ctx, s.account.ID, []string{"/"}, name)
	if err != nil {
		return "", err
	}
	if managed != "" && own != "" {
		return "", &props.Error{
			Property: name.Property,
			Cause: fmt.Sprintf("holds %s, which is both an AWS managed policy (%s) and a customer managed policy (%s)",
				props.Quote(name.Path+name.Name), managed, own),
			Fix: "Give the full ARN of the one that you mean",
		}
	}
	return cmp.Or(managed, own), nil
}

// findIn tries the likely paths, and lists the account only if they all miss.
func (s *policySearch) findIn(ctx context.Context, account string, likely []string, name props.PolicyName) (attach.Policy, error) {
	if name.Path != "" {
		return s.Spelling(ctx, s.arn(account, name.Path, name.Name))
	}
	if s.listed[account] == nil {
		for _, path := range likely {
			if policy, err := s.Spelling(ctx, s.arn(account, path, name.Name)); policy != "" || err != nil {
				return policy, err
			}
		}
		if err := s.list(ctx, account); err != nil {
			return "", err
		}
	}
	return s.listed[account][strings.ToLower(name.Name)], nil
}

func (s *policySearch) arn(account, path, name string) attach.Policy {
	return attach.Policy("arn:" + s.account.Partition + ":iam::" + account + ":policy" + path + name)
}

// Spelling is the policy as IAM spells it, or "" if there is none.
func (r *Resolver) Spelling(ctx context.Context, policy attach.Policy) (attach.Policy, error) {
	out, err := r.iam.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: aws.String(string(policy))})
	if retry.Code(err) == "NoSuchEntity" {
		return "", nil
	}
	if err != nil || out.Policy == nil {
		return "", err
	}
	return attach.Policy(aws.ToString(out.Policy.Arn)), nil
}

// policiesInPage is few enough for IAM to answer within one request's time.
const policiesInPage = 500

func (s *policySearch) list(ctx context.Context, account string) error {
	scope := types.PolicyScopeTypeLocal
	if account == awsAccount {
		scope = types.PolicyScopeTypeAws
	}
	byName := map[string]attach.Policy{}
	pages := iam.NewListPoliciesPaginator(s.iam, &iam.ListPoliciesInput{Scope: scope, MaxItems: aws.Int32(policiesInPage)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, listed := range page.Policies {
			policy := attach.Policy(aws.ToString(listed.Arn))
			byName[strings.ToLower(policy.Name())] = policy
		}
	}
	s.listed[account] = byName
	return nil
}
