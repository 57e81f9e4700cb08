package selftest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/policylatch/policylatch/internal/core/attach"
)

const (
	// ownPath is the path of the roles and policies, where the allow-lists leave the choice.
	ownPath = "/policylatch-selftest/"
	// ownPolicies is how many policies a run makes: IAM's smallest quota for a role.
	ownPolicies = 10
)

var (
	// resourceName is the path and name of a role or policy, as IAM takes them.
	resourceName  = regexp.MustCompile(`^(/|/[\w+=,.@/-]{1,510}/)([\w+=,.@-]{1,64})$`)
	reservedPaths = []string{attach.ProviderPath, "/aws-service-role/", "/aws-reserved/"}
)

// policy is one that the stories attach, spelt as its targets list it.
type policy struct {
	attach.Policy
	// own says that the run makes it.
	own bool
}

func (p *Plan) iamARN(account, resource string) string {
	return arn.ARN{Partition: p.install.Partition, Service: "iam", AccountID: account, Resource: resource}.String()
}

func (p *Plan) denyAll() attach.Policy { return attach.Policy(p.iamARN("aws", "policy/AWSDenyAll")) }

// numbered is the name of the run's nth target or policy. It has 32 characters, the most for a permission set.
func (p *Plan) numbered(n int) string { return fmt.Sprintf("%s-%02d", p.name, n) }

// fill puts a name in the place of the last wildcard of a pattern such as /app/*-task. It
// fails unless the name ends up in the last segment, where it makes the result unique.
func fill(pattern, name string) (path, filled string, ok bool) {
	star := strings.LastIndexByte(pattern, '*')
	if star < 0 {
		return "", "", false
	}
	whole := strings.ReplaceAll(pattern[:star], "*", "selftest") + name + pattern[star+1:]
	parts := resourceName.FindStringSubmatch(whole)
	if parts == nil || !strings.Contains(parts[2], name) {
		return "", "", false
	}
	reserved := slices.ContainsFunc(reservedPaths, func(path string) bool { return strings.HasPrefix(strings.ToLower(parts[1]), path) })
	return parts[1], parts[2], !reserved
}

// fit finds a pattern of path and name that the list allows once it is filled. It
// tries the run's own path first, and then each of the list's patterns for the resource type.
func (p *Plan) fit(list attach.AllowList, account, resourceType string) (pattern string, ok bool) {
	candidates := []string{ownPath + "*"}
	for _, entry := range list.Patterns {
		if _, rest, ok := strings.Cut(entry, ":"+resourceType+"/"); ok {
			candidates = append(candidates, "/"+rest)
		}
	}
	for _, candidate := range candidates {
		path, name, ok := fill(candidate, p.numbered(0))
		if arn := p.iamARN(account, resourceType+path+name); ok && list.Allows(arn) && list.AllowsAsSpelt(arn) {
			return candidate, true
		}
	}
	return "", false
}

func (p *Plan) fitRoles(allowed attach.AllowList) (string, error) {
	if pattern, ok := p.fit(allowed, p.install.Account, "role"); ok {
		return pattern, nil
	}
	if p.options.PermissionSets || p.options.Group != "" {
		return "", nil
	}
	return "", errors.New("AllowedTargets has no pattern that a new role would match, such as arn:*:iam::*:role/app/*; " +
		"give --permission-set if it has one for those, or test an install that has the trial lists")
}

// allowsAnySet reports whether a new permission set is allowed, whatever id AWS gives it.
func allowsAnySet(allowed attach.AllowList, instance string) bool {
	set := strings.Replace(instance, ":instance/", ":permissionSet/", 1) + "/ps-"
	return allowed.Allows(set+strings.Repeat("0", 16)) && allowed.Allows(set+strings.Repeat("f", 16))
}

// fitPolicies chooses what to attach: what the user gave, or else policies of the
// run's own if the list admits new ones, or else AWSDenyAll.
func (p *Plan) fitPolicies(allowed attach.AllowList, kind attach.Kind) (policies []policy, err error) {
	if len(p.options.Policies) > 0 {
		return p.borrow(allowed, kind)
	}
	// A permission set refers to a customer managed policy without an account.
	account := p.install.Account
	if kind == attach.PermissionSet {
		account = "*"
	}
	if pattern, ok := p.fit(allowed, account, "policy"); ok {
		for n := range ownPolicies {
			path, name, _ := fill(pattern, p.numbered(n)) // All are as long as the one that fitted.
			policies = append(policies, policy{attach.Policy(p.iamARN(account, "policy"+path+name)), true})
		}
		return policies, nil
	}
	if allowed.Allows(string(p.denyAll())) {
		return []policy{{Policy: p.denyAll()}}, nil
	}
	example := "ARN"
	if i := slices.IndexFunc(allowed.Patterns, func(entry string) bool { return !strings.Contains(attach.Policy(entry).Name(), "*") }); i >= 0 {
		example = strings.NewReplacer("arn:*:", "arn:"+p.install.Partition+":", "::*:", "::"+p.install.Account+":").Replace(allowed.Patterns[i])
	}
	return nil, fmt.Errorf("AllowedPolicies admits neither a new policy nor AWSDenyAll; name an allowed policy to put on targets that nobody can use: --policy %s", example)
}

func (p *Plan) borrow(allowed attach.AllowList, kind attach.Kind) (policies []policy, err error) {
	for _, given := range p.options.Policies {
		chosen := attach.Policy(strings.TrimSpace(given))
		parsed, err := arn.Parse(string(chosen))
		if err != nil || !strings.HasPrefix(parsed.Resource, "policy/") || strings.Contains(given, "*") {
			return nil, fmt.Errorf("--policy is %q; give a managed policy's full ARN", given)
		}
		if kind == attach.PermissionSet && parsed.AccountID != "aws" {
			chosen = attach.Reference(parsed.Partition, chosen.Path(), chosen.Name())
		}
		if !allowed.Allows(string(chosen)) {
			return nil, fmt.Errorf("--policy %s is not on AllowedPolicies; give one that is, as policylatch doctor shows them", chosen)
		}
		if !slices.ContainsFunc(policies, func(other policy) bool { return other.Is(chosen) }) {
			policies = append(policies, policy{Policy: chosen})
		}
	}
	if len(policies) > ownPolicies {
		return nil, fmt.Errorf("--policy names %d policies; give at most %d", len(policies), ownPolicies)
	}
	return policies, nil
}
