package chaos

import (
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

const (
	policyP = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
	policyQ = "arn:aws:iam::aws:policy/AmazonSQSFullAccess"
	// bystanderPolicy is what another stack keeps on the target throughout.
	bystanderPolicy = "arn:aws:iam::aws:policy/SecurityAudit"
)

// flow is one operation on the stack "main".
type flow struct {
	name  string
	onSet bool
	// parks gives the provider its queue, and makes provisioning slow.
	parks bool
	// quota counts the bystander's policy too.
	quota int
	// byHand and boundaryByHand are there before any stack.
	byHand, boundaryByHand string
	// twin is what a second stack declares.
	twin *model.Declaration
	// The operation takes the stack from before to after. Nil is no stack.
	before, after *model.Declaration
	rollBack      bool
	// want is what the target then has, beside the bystander's policy.
	want awssim.Grants
}

func list(policies ...string) *model.Declaration { return &model.Declaration{Policies: policies} }

func has(policies ...string) awssim.Grants { return awssim.Grants{Policies: policies} }

func adopting(d *model.Declaration) *model.Declaration {
	d.IfAlreadyAttached = "Adopt"
	return d
}

func exclusive(policies ...string) *model.Declaration {
	return &model.Declaration{Policies: policies, Exclusive: true}
}

func boundary(policy string) *model.Declaration {
	return &model.Declaration{Purpose: model.Boundary, Policies: []string{policy}}
}

var flows = []flow{
	{name: "create", after: list(policyP, policyQ), want: has(policyP, policyQ)},
	{name: "replace", before: list(policyP), after: list(policyQ), want: has(policyQ)},
	{name: "delete", before: list(policyP)},
	{name: "delete a twin", twin: list(policyP), before: list(policyP), want: has(policyP)},
	{name: "keep", byHand: policyP, before: list(policyP), want: has(policyP)},
	{name: "adopt", byHand: policyP, before: adopting(list(policyP))},
	{name: "adopt, rolled back", byHand: policyP, after: adopting(list(policyP)), rollBack: true, want: has(policyP)},
	{name: "swap at the quota", quota: 2, before: list(policyP), after: list(policyQ), want: has(policyQ)},
	{name: "swap at the quota, rolled back", quota: 2, before: list(policyP), after: list(policyQ), rollBack: true, want: has(policyP)},
	{name: "permission set", onSet: true, before: list(policyP), after: list("/team/Deploy"), want: has("/team/Deploy")},
	{name: "exclusive", byHand: policyQ, after: exclusive(policyP), want: has(policyP)},
	{name: "exclusive, rolled back", byHand: policyQ, before: list(policyP), after: exclusive(policyP), rollBack: true, want: has(policyP, policyQ)},
	{name: "change a boundary", before: boundary(policyP), after: boundary(policyQ), want: awssim.Grants{Boundary: policyQ}},
	{name: "give back a boundary", boundaryByHand: policyQ, before: adopting(boundary(policyP)), want: awssim.Grants{Boundary: policyQ}},
	{name: "force-detach", byHand: policyP, before: &model.Declaration{Purpose: model.ForceDetach}},
}

func declaring(d *model.Declaration, target model.Target, trigger int) template {
	r := resource{Declaration: *d, id: "Resource", kind: target.Kind, timeout: 900, trigger: trigger}
	r.Targets = []model.Target{target}
	return template{resources: []resource{r}}
}

// prepare brings the account to where the flow starts, and returns its target.
func (f flow) prepare(s *simulation) model.Target {
	target := s.account.tagged
	if f.onSet {
		target = s.account.sets[0]
	}
	if f.byHand != "" {
		s.account.toggle(target, f.byHand)
	}
	s.account.setBoundary(target, f.boundaryByHand)
	for _, stack := range []struct {
		name     string
		declares *model.Declaration
	}{{"bystander", list(bystanderPolicy)}, {"twin", f.twin}, {"main", f.before}} {
		if stack.declares != nil {
			s.deploy(stack.name, declaring(stack.declares, target, 0), stacksim.Options{})
		}
	}
	s.rest()
	return target
}

// act does the operation, and returns the stack's status and the one that it should have.
func (f flow) act(s *simulation, target model.Target) (status, want string) {
	if f.after == nil {
		return must(s.world.Delete("main")).Status, "DELETE_COMPLETE"
	}
	switch {
	case f.before == nil && f.rollBack:
		want = "ROLLBACK_COMPLETE"
	case f.before == nil:
		want = "CREATE_COMPLETE"
	case f.rollBack:
		want = "UPDATE_ROLLBACK_COMPLETE"
	default:
		want = "UPDATE_COMPLETE"
	}
	return s.deploy("main", declaring(f.after, target, 0), stacksim.Options{FailAtEnd: f.rollBack}).Status, want
}
