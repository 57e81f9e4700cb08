package chaos

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

const (
	// person is who makes changes by hand.
	person             = "person"
	memberAccount      = "210987654321"
	lastAccount        = "333333333333"
	unattachablePolicy = "aws-service-role/AWSSupportServiceRolePolicy"
	forceTag           = "policylatch:force-detach"
	// absentReference exists in no account, so it fails a provisioning.
	absentReference = "/Absent"
)

// memberPolicies are the customer managed policies of each member account.
var memberPolicies = []string{"/team/Deploy", "/Audit,EU"}

// account is what exists before any stack.
type account struct {
	cloud *awssim.Cloud
	// principals and sets are the targets that stacks share.
	principals, sets []model.Target
	// tagged is the shared role that has the force-detach tag.
	tagged model.Target
	// othersSet is the ARN of a permission set that only another tool provisions.
	othersSet string
	// paths, setNames and the names of renamed principals are by a target's Name.
	paths, setNames, names map[string]string
	policies               []string
	// spared is in no template, and in every exclusive list's Except: other tools use it at any time.
	spared string
}

func newAccount(cloud *awssim.Cloud) *account {
	a := &account{cloud: cloud, paths: map[string]string{}, setNames: map[string]string{}, names: map[string]string{}}
	for _, p := range []awssim.Principal{
		{Kind: awssim.Role, Name: "AppTask", Path: "/team/"},
		{Kind: awssim.Role, Name: "arnold,Ops", Path: "/", Tags: map[string]string{forceTag: "true"}},
		{Kind: awssim.User, Name: "Deployer", Path: "/"},
		{Kind: awssim.Group, Name: "Readers", Path: "/org/unit/"},
	} {
		must(cloud.IAM.Create(p))
		a.principals, a.paths[p.Name] = append(a.principals, model.Target{Kind: p.Kind, Name: p.Name}), p.Path
	}
	a.tagged = a.principals[1]
	a.policies = []string{
		a.managed("AmazonS3ReadOnlyAccess"), a.managed("AmazonSQSFullAccess"), a.managed("service-role/AWSLambdaBasicExecutionRole"),
		must(cloud.IAM.CreatePolicy(awssim.Policy{Name: "Deploy", Path: "/team/"})).ARN,
		must(cloud.IAM.CreatePolicy(awssim.Policy{Name: "Audit,EU", Path: "/"})).ARN,
	}
	a.spared = a.managed("AWSSupportAccess")
	a.closeMember(false)
	for _, name := range []string{"Developers", "Auditors"} {
		arn := must(cloud.SSO.CreatePermissionSet(name))
		a.sets, a.setNames[arn] = append(a.sets, model.Target{Kind: awssim.PermissionSetKind, Name: arn}), name
		check(cloud.SSO.Assign(arn, cloud.Account))
		check(cloud.SSO.Assign(arn, memberAccount))
	}
	a.othersSet = must(cloud.SSO.CreatePermissionSet("Others"))
	check(cloud.SSO.Assign(a.othersSet, cloud.Account))
	return a
}

func (a *account) managed(name string) string {
	return "arn:" + a.cloud.Partition + ":iam::aws:policy/" + name
}

// nameOf is what a principal is called now.
func (a *account) nameOf(target model.Target) string {
	return cmp.Or(a.names[target.Name], target.Name)
}

func (a *account) closeMember(closed bool) {
	a.cloud.SSO.PutAccount(awssim.MemberAccount{ID: memberAccount, Policies: memberPolicies, Closed: closed})
}

// policyFor is a policy as the target holds it: a permission set has references to customer managed ones.
func policyFor(target model.Target, arn string) string {
	if target.Kind != awssim.PermissionSetKind || strings.Contains(arn, "::aws:") {
		return arn
	}
	_, reference, _ := strings.Cut(arn, ":policy")
	return reference
}

func (a *account) grants(target model.Target) awssim.Grants {
	if target.Kind == awssim.PermissionSetKind {
		set, _ := a.cloud.SSO.Get(target.Name)
		return set.Grants
	}
	principal, _ := a.cloud.IAM.Get(target.Kind, a.nameOf(target))
	return awssim.Grants{Policies: principal.Policies, Boundary: principal.Boundary}
}

// toggle attaches or detaches a policy by hand. A full target stays as it is.
func (a *account) toggle(target model.Target, policy string) {
	switch attached := slices.Contains(a.grants(target).Policies, policy); {
	case target.Kind != awssim.PermissionSetKind && attached:
		check(a.cloud.IAM.Detach(person, target.Kind, a.nameOf(target), policy))
	case target.Kind != awssim.PermissionSetKind:
		_ = a.cloud.IAM.Attach(person, target.Kind, a.nameOf(target), policy)
	case attached:
		check(a.cloud.SSO.Detach(person, target.Name, policy))
	default:
		_ = a.cloud.SSO.Attach(person, target.Name, policy)
	}
}

func (a *account) setBoundary(target model.Target, policy string) {
	switch {
	case a.grants(target).Boundary == policy:
	case target.Kind == awssim.PermissionSetKind:
		check(a.cloud.SSO.SetBoundary(person, target.Name, policy))
	default:
		check(a.cloud.IAM.SetBoundary(person, target.Kind, a.nameOf(target), policy))
	}
}

// check and must are for calls that only a fault of the simulation can fail.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// dice is one stream of random choices. Each goroutine has its own.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, items ...T) T { return items[d.IntN(len(items))] }

// sample returns up to n of the items, in a random order.
func sample[T any](d dice, n int, items []T) []T {
	items = slices.Clone(items)
	d.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return slices.Clip(items[:min(n, len(items))])
}

// sometimes returns one of the values once in n times, and otherwise the zero value.
func sometimes[T any](d dice, n int, values ...T) (value T) {
	if d.oneIn(n) {
		return pick(d, values...)
	}
	return value
}
