package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/install"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// allowLists say what the provider's lists leave out. The zero value allows everything.
type allowLists struct {
	// These hold ends of ARNs from policyNames.
	Policies, Boundaries, Removals []string
	// Target is a key of targetPatterns.
	Target string
}

// targetPatterns are patterns that between them cover every target, each under a word for what it covers.
var targetPatterns = map[string]string{
	"AppTask": "arn:*:iam::*:role/team/*", "arnold,Ops": "arn:*:iam::*:role/arnold*", "stack": "arn:*:iam::*:role/stack*",
	"Deployer": "arn:*:iam::*:user/*", "Readers": "arn:*:iam::*:group/org/*", "permissionSet": "arn:*:sso:::permissionSet/*",
}

// policyNames are the ends of the ARNs of all policies that a template can name.
var policyNames = []string{
	"aws:policy/AmazonS3ReadOnlyAccess", "aws:policy/AmazonSQSFullAccess", "aws:policy/service-role/AWSLambdaBasicExecutionRole",
	"*:policy/team/Deploy", "*:policy/Audit,EU", "aws:policy/" + unattachablePolicy, "*:policy" + absentReference,
}

func drawAllowLists(d dice) allowLists {
	usual := policyNames[:5]
	return allowLists{
		Policies: sample(d, d.IntN(2), usual), Boundaries: sample(d, d.IntN(3), usual),
		Removals: pick(d, sample(d, 1, usual), sample(d, 3, usual), policyNames),
		Target:   sometimes(d, 4, slices.Sorted(maps.Keys(targetPatterns))...),
	}
}

func (l allowLists) parameters() map[string]string {
	allBut := func(left []string) string {
		var patterns []string
		for _, name := range policyNames {
			if !slices.Contains(left, name) {
				patterns = append(patterns, "arn:*:iam::"+strings.ReplaceAll(name, ",", "*"))
			}
		}
		switch {
		case len(left) == 0:
			return "*"
		case len(patterns) == 0:
			return "none"
		}
		return strings.Join(patterns, ",")
	}
	parameters := map[string]string{"AllowedPolicies": allBut(l.Policies), "AllowedBoundaries": allBut(l.Boundaries), "AllowedRemovals": allBut(l.Removals)}
	if l.Target != "" {
		patterns := maps.Clone(targetPatterns)
		delete(patterns, l.Target)
		parameters["AllowedTargets"] = strings.Join(slices.Sorted(maps.Values(patterns)), ",")
	}
	return parameters
}

// limits tells the model what the lists mean, without reading their patterns.
func (l allowLists) limits() model.Limits {
	allBut := func(left []string) func(string) bool {
		return func(policy string) bool {
			return !slices.ContainsFunc(left, func(name string) bool {
				_, path, _ := strings.Cut(name, ":policy")
				return strings.HasSuffix(policy, path)
			})
		}
	}
	return model.Limits{
		Policy: allBut(l.Policies), Boundary: allBut(l.Boundaries), Removal: allBut(l.Removals),
		Target: func(target model.Target) bool { return l.Target == "" || !strings.Contains(target.Name, l.Target) },
	}
}

// installs remembers what template.yaml gives for each site and parameters, since evaluating it is slow.
var installs sync.Map

// installFromTemplate gives the functions the environment that template.yaml does, and returns their role's policy.
func installFromTemplate(options *world.Options, parameters map[string]string) []byte {
	site := install.Site{Partition: options.Cloud.Partition}
	parameters["IdentityCenterRegion"] = "us-east-1"
	evaluate, _ := installs.LoadOrStore(fmt.Sprint(site, parameters), sync.OnceValue(func() install.Provider {
		return must(install.Evaluate(site, parameters))
	}))
	provider := evaluate.(func() install.Provider)()
	options.Environment = maps.Clone(provider.Environment)
	// The world names its own queue, if it has one.
	delete(options.Environment, "POLICYLATCH_QUEUE")
	return provider.RolePolicy
}

// newInstalled makes a simulation whose provider has the allow-lists and other settings that the seed draws.
func newInstalled(options world.Options, used drawn) *simulation {
	if !used.has(Role) && !used.has(AllowLists) && !used.has(SkippedAccounts) {
		return newSimulation(options)
	}
	var lists allowLists
	if d, ok := used[AllowLists]; ok {
		lists = drawAllowLists(d)
	}
	parameters, limits := lists.parameters(), lists.limits()
	if used.has(SkippedAccounts) {
		parameters["SkipAccounts"], limits.SkippedAccount = memberAccount, memberAccount
	}
	policy := installFromTemplate(&options, parameters)
	s := newSimulation(options)
	check(s.world.Cloud.Enforce(policy))
	s.model.Limit(limits)
	if used.has(AllowLists) {
		s.trace.note("the allow-lists leave out %+v", lists)
	}
	if used.has(SkippedAccounts) {
		// A provisioning that stops at the closed account does not reach this one.
		s.world.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: lastAccount, Policies: memberPolicies})
		for _, set := range s.account.sets {
			check(s.world.Cloud.SSO.Assign(set.Name, lastAccount))
		}
	}
	return s
}
