package chaos

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// features is the part of the product that a seed uses. Leaving most of it out
// of each seed makes the rest collide more often.
type features struct {
	Targets  []model.Target
	Policies []string
	// Choices are the values of IfAlreadyAttached, and Timeouts those of ServiceTimeout.
	Choices  []string
	Timeouts []int

	Exclusive, Principals, Boundaries, ForceDetach, OwnRoles bool
	Spellings, Mistakes, NoProvision                         bool
	Cancels, DisableRollback, HandChanges, Swaps             bool
	// Careless teams do not simply follow a rename.
	Careless bool
}

func drawFeatures(d dice, a *account) features {
	f := features{
		Targets:  sample(d, pick(d, 1, 1, 1, 2, 2, 3), slices.Concat(a.principals, a.sets)),
		Policies: sample(d, 2+d.IntN(4), a.policies),
		Choices:  pick(d, []string{""}, []string{"", "Adopt"}, []string{"Adopt"}, []string{"", "Keep", "Adopt", "Fail"}),
		Timeouts: pick(d, []int{0, 900}, []int{900}, []int{900}, []int{900, 900, 10, 30, 90}),

		Exclusive: d.oneIn(3), Principals: d.oneIn(3), Boundaries: d.oneIn(5), ForceDetach: d.oneIn(8), OwnRoles: d.oneIn(7),
		Spellings: d.oneIn(3), Mistakes: d.oneIn(4), NoProvision: d.oneIn(8),
		Cancels: d.oneIn(2), DisableRollback: d.oneIn(3), HandChanges: !d.oneIn(4), Swaps: d.oneIn(5),
	}
	if f.ForceDetach && !slices.Contains(f.Targets, a.tagged) {
		f.Targets[0] = a.tagged
	}
	return f
}

// author writes and edits one stack's templates.
type author struct {
	*account
	features
	dice  dice
	stack string
	// serial makes new logical ids, triggers and role names.
	serial int
}

func (a *author) next() int {
	a.serial++
	return a.serial
}

func (a *author) first() template {
	var t template
	if a.OwnRoles && a.dice.oneIn(2) {
		t.role = a.stack + "-role"
		t.resources = append(t.resources, a.forceDetach(model.Target{Kind: awssim.Role, Name: t.role}))
	}
	for range 1 + a.dice.IntN(2) {
		t.resources = append(t.resources, a.resource(t))
	}
	return t
}

func (a *author) forceDetach(target model.Target) resource {
	return resource{
		id: fmt.Sprint("R", a.next()), timeout: pick(a.dice, a.Timeouts...),
		Declaration: model.Declaration{Purpose: model.ForceDetach, Targets: []model.Target{target}},
	}
}

func (a *author) targets(t template, match func(awssim.Kind) bool) []model.Target {
	targets := slices.Clone(a.Targets)
	if t.role != "" {
		targets = append(targets, model.Target{Kind: awssim.Role, Name: t.role})
	}
	return slices.DeleteFunc(targets, func(target model.Target) bool { return !match(target.Kind) })
}

func isPrincipal(kind awssim.Kind) bool { return kind != awssim.PermissionSetKind }

func (a *author) resource(t template) resource {
	if a.ForceDetach && a.dice.oneIn(3) {
		return a.forceDetach(a.tagged)
	}
	target := pick(a.dice, a.targets(t, func(awssim.Kind) bool { return true })...)
	r := resource{id: fmt.Sprint("R", a.next()), kind: target.Kind, timeout: pick(a.dice, a.Timeouts...)}
	r.Targets = []model.Target{target}
	switch {
	case a.Boundaries && target.Kind != awssim.Group && a.dice.oneIn(2):
		r.Purpose = model.Boundary
	case a.Principals && isPrincipal(target.Kind) && a.dice.oneIn(2):
		r.Purpose = model.Principals
		a.retarget(t, &r)
	}
	a.choosePolicies(&r)
	a.chooseOptions(&r)
	a.respell(&r)
	return r
}

func (a *author) retarget(t template, r *resource) {
	if r.Purpose == model.Principals {
		r.Targets = sample(a.dice, 1+a.dice.IntN(3), a.targets(t, isPrincipal))
	} else {
		r.Targets = sample(a.dice, 1, a.targets(t, func(kind awssim.Kind) bool { return kind == r.kind }))
	}
}

func (a *author) choosePolicies(r *resource) {
	count := 1
	if r.Purpose == model.Policies {
		count = pick(a.dice, 1, 1, 1, 1, 2, 2, 2, 3, 0)
	}
	r.Policies = nil
	for _, arn := range sample(a.dice, count, a.Policies) {
		r.Policies = append(r.Policies, policyFor(r.Targets[0], arn))
	}
	if a.Mistakes && r.Purpose == model.Policies && !r.NoProvision && a.dice.oneIn(4) {
		mistake := a.managed(unattachablePolicy)
		if r.kind == awssim.PermissionSetKind {
			mistake = absentReference
		}
		r.Policies = append(r.Policies, mistake)
	}
}

func (a *author) chooseOptions(r *resource) {
	r.IfAlreadyAttached = pick(a.dice, a.Choices...)
	r.NoProvision = a.NoProvision && r.kind == awssim.PermissionSetKind && !slices.Contains(r.Policies, absentReference) && a.dice.oneIn(2)
	r.Exclusive, r.Except, r.maxRemovals = a.Exclusive && r.Purpose != model.Boundary && a.dice.oneIn(2), nil, 0
	if !r.Exclusive {
		return
	}
	r.maxRemovals = sometimes(a.dice, 6, 1)
	if r.Purpose == model.Principals {
		r.Except = sometimes(a.dice, 2, []string{pick(a.dice, a.principals...).Name})
		return
	}
	r.Except = []string{a.spared}
	if a.dice.oneIn(3) {
		r.Except = append(r.Except, policyFor(r.Targets[0], pick(a.dice, a.Policies...)))
	}
}

func (a *author) respell(r *resource) {
	if a.Spellings {
		r.spelling = a.dice.Uint64N(1000)
	}
}

// edit returns the template after one or two edits.
func (a *author) edit(t template) template {
	t.resources = slices.Clone(t.resources)
	for range 1 + a.dice.IntN(2) {
		a.editOnce(&t)
	}
	return t
}

func (a *author) editOnce(t *template) {
	if len(t.resources) == 0 || len(t.resources) < 4 && a.dice.oneIn(8) {
		t.resources = append(t.resources, a.resource(*t))
		return
	}
	if t.role != "" && a.dice.oneIn(3) {
		a.renameRole(t)
		return
	}
	i := a.dice.IntN(len(t.resources))
	r := &t.resources[i]
	switch edit := a.dice.IntN(12); {
	case edit < 2:
		r.id = fmt.Sprint("R", a.next())
	case edit == 2 && (r.Purpose != model.ForceDetach || r.Targets[0].Name != t.role):
		t.resources = slices.Delete(t.resources, i, i+1)
	case edit == 3 || r.Purpose == model.ForceDetach:
		r.trigger = a.next()
	case edit == 4:
		shift(t.resources, *r)
	case edit == 5:
		a.retarget(*t, r)
	case edit == 6 && a.Spellings:
		a.respell(r)
	case edit <= 8:
		a.chooseOptions(r)
		r.trigger = a.next()
	default:
		a.choosePolicies(r)
	}
}

// shift moves the logical ids of one type's resources along by one. With two, they swap.
func shift(resources []resource, like resource) {
	var previous *resource
	for i := range resources {
		if r := &resources[i]; r.Purpose == like.Purpose && r.kind == like.kind {
			if previous != nil {
				r.id, previous.id = previous.id, r.id
			}
			previous = r
		}
	}
}

func (a *author) renameRole(t *template) {
	old := model.Target{Kind: awssim.Role, Name: t.role}
	t.role = fmt.Sprint(a.stack, "-role", a.next())
	for i, r := range t.resources {
		if at := slices.Index(r.Targets, old); at >= 0 {
			t.resources[i].Targets = slices.Clone(r.Targets)
			t.resources[i].Targets[at].Name = t.role
		}
	}
}
