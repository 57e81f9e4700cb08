package orgchaos

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/chaos"
	"github.com/policylatch/policylatch/test/orgchaos/model"
)

// features is the part of the product that a seed uses. Leaving most of it out of each seed makes the rest collide more often.
type features struct {
	Sets, Accounts    int
	Units, Principals []string
	// Choices are the values of IfAlreadyAttached, and Timeouts those of ServiceTimeout.
	Choices   []string
	Timeouts  []int
	AllowList string

	Exclusive, Policies, Roles, Boundaries, AutoRepair, Mistakes bool
	Cancels, DisableRollback, Orphans                            bool
	// These are what people and the schedule do.
	HandChanges, HandRemovals, Moves, Closures, Remakes, Passes bool
}

func drawFeatures(d chaos.Dice) features {
	f := features{
		Sets: chaos.Pick(d, 1, 1, 1, 1, 2), Accounts: chaos.Pick(d, 1, 1, 2, 2, 3),
		Units:      chaos.Pick(d, []string{prod}, []string{prod}, []string{prod, dev}, []string{prod, eu}),
		Principals: chaos.Sample(d, chaos.Pick(d, 1, 2, 2, 2, 3), principals),
		Choices:    chaos.Pick(d, []string{""}, []string{"", "Adopt"}, []string{"Adopt"}, []string{"", "Keep", "Adopt", "Fail"}),
		Timeouts:   chaos.Pick(d, []int{0, 900}, []int{900}, []int{900}, []int{900, 900, 10, 30, 90}),
		AllowList:  "*",

		Exclusive: d.OneIn(2), Policies: d.OneIn(4), AutoRepair: d.OneIn(4), Mistakes: d.OneIn(16),
		Cancels: d.OneIn(2), DisableRollback: d.OneIn(4), Orphans: d.OneIn(8),
		HandChanges: d.OneIn(2), HandRemovals: d.OneIn(6), Moves: d.OneIn(2), Closures: d.OneIn(6), Remakes: d.OneIn(8), Passes: d.OneIn(2),
	}
	if f.Units = append(f.Units, awssim.RootID); d.OneIn(6) {
		f.AllowList = chaos.Pick(d, allowListNames()[1:]...)
	}
	if f.AutoRepair {
		f.Policies, f.Roles, f.Boundaries, f.HandRemovals, f.Passes = !d.OneIn(3), d.OneIn(2), d.OneIn(2), true, true
	}
	f.HandChanges = f.HandChanges || f.Exclusive
	return f
}

// author writes and edits one stack's templates.
type author struct {
	features
	dice chaos.Dice
	sets []string
	// serial makes new logical ids and triggers.
	serial int
}

func (a *author) next() int {
	a.serial++
	return a.serial
}

func (a *author) first() template {
	t := template{a.resource()}
	if a.dice.OneIn(4) {
		t = append(t, a.resource())
	}
	return t
}

// few returns one of the items, or at times two.
func (a *author) few(items []string) []string {
	return chaos.Sample(a.dice, chaos.Pick(a.dice, 1, 1, 2), items)
}

func (a *author) resource() resource {
	r := resource{timeout: chaos.Pick(a.dice, a.Timeouts...), settle: chaos.Sometimes(a.dice, 20, 4), byID: !a.dice.OneIn(4)}
	if a.Policies && a.dice.OneIn(2) {
		if r.Kind = model.Policy; a.Boundaries && a.dice.OneIn(2) {
			r.Kind = model.Boundary
		}
		if r.Targets = chaos.Sample(a.dice, 1, a.sets); a.Roles && a.dice.OneIn(2) {
			r.Targets = []string{role}
		}
	} else {
		r.Targets = a.few(a.sets)
		a.choosePlaces(&r)
	}
	r.id = fmt.Sprint("R", a.next())
	a.chooseOptions(&r)
	a.chooseItems(&r)
	return r
}

func (a *author) chooseItems(r *resource) {
	switch r.Kind {
	case model.Policy:
		r.Items = a.few([]string{policyP, policyQ})
	case model.Boundary:
		r.Items = []string{boundary}
	case model.Assignment:
		if r.Items = a.few(a.Principals); r.Exclusive && a.dice.OneIn(8) {
			r.Items = nil
		}
		if r.Mistake = ""; a.Mistakes && a.dice.OneIn(3) {
			r.Mistake = "Nowhere"
		}
	}
}

func (a *author) choosePlaces(r *resource) {
	account := func() []string { return []string{accountID(1 + a.dice.IntN(a.Accounts))} }
	r.Accounts, r.Units, r.ExceptAccounts, r.ExceptUnits = nil, nil, nil, nil
	if a.dice.OneIn(5) {
		r.Accounts = account()
	}
	if r.Accounts == nil || a.dice.OneIn(3) {
		r.Units = a.few(a.Units)
	}
	switch a.dice.IntN(10) {
	case 0:
		r.ExceptAccounts = account()
	case 1:
		r.ExceptUnits = chaos.Sample(a.dice, 1, a.Units[:len(a.Units)-1])
	}
}

func (a *author) chooseOptions(r *resource) {
	if r.AutoRepair = a.AutoRepair && !a.dice.OneIn(4); r.Kind != model.Assignment {
		return
	}
	r.IfAlreadyAttached = chaos.Pick(a.dice, a.Choices...)
	r.Exclusive, r.Except, r.MaxRemovals = a.Exclusive && a.dice.OneIn(2) || r.Exclusive && r.Items == nil, nil, nil
	if r.Exclusive {
		r.Except = chaos.Sometimes(a.dice, 4, chaos.Sample(a.dice, 1, a.Principals))
		r.MaxRemovals = chaos.Sometimes(a.dice, 5, new(0), new(1))
	}
}

// edit returns the template after one or two edits.
func (a *author) edit(t template) template {
	t = slices.Clone(t)
	for range 1 + a.dice.IntN(2) {
		t = a.editOnce(t)
	}
	return t
}

func (a *author) editOnce(t template) template {
	if len(t) == 0 || len(t) < 3 && a.dice.OneIn(8) {
		return append(t, a.resource())
	}
	i := a.dice.IntN(len(t))
	r := &t[i]
	switch edit := a.dice.IntN(14); {
	case edit < 2:
		r.id = fmt.Sprint("R", a.next())
	case edit == 2:
		return slices.Delete(t, i, i+1)
	case edit == 3:
		r.Trigger = a.next()
	case edit == 4:
		r.byID = !r.byID
	case edit < 8:
		a.chooseOptions(r)
		r.Trigger = chaos.Pick(a.dice, r.Trigger, a.next())
	case edit < 10 && r.Kind == model.Assignment:
		a.choosePlaces(r)
	case edit == 10 && r.Kind == model.Assignment:
		r.Targets = a.few(a.sets)
	default:
		a.chooseItems(r)
	}
	return t
}
