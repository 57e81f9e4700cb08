package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/diff/declared"
	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// access is who holds what in the account at one moment, and what the stacks declare.
type access struct {
	targets map[attach.Target]*sandbox.TargetState
	// assignments are the principals of each permission set, as declared.Assigned spells them. kept are those that have left their stacks.
	assignments, kept map[attach.Target][]string
	// declared holds the resource, as STACK.ID, that asks for each attachment. Its policy is a name in lower case.
	declared map[attachment]declarer
	// spared are the policies that an exclusive list could not remove, with that list's resource.
	spared map[[2]string]bool
	// retained holds, as STACK.ID, the resources that left their stacks without a Delete.
	retained map[string]bool
}

type declarer struct {
	id   string
	ours bool
}

func (w *watch) access() *access {
	a := &access{
		targets: map[attach.Target]*sandbox.TargetState{}, assignments: map[attach.Target][]string{}, kept: map[attach.Target][]string{},
		declared: map[attachment]declarer{}, spared: map[[2]string]bool{}, retained: map[string]bool{},
	}
	w.Locked(func() {
		for _, set := range w.Cloud.SSO.PermissionSets() {
			w.SetNames[set.ARN] = set.Name
		}
	})
	for _, state := range w.Snapshot() {
		a.targets[state.Target] = state
	}
	for _, name := range slices.Sorted(maps.Keys(w.EverDeployed)) {
		stack, _ := w.Engine.Stack(name)
		for _, id := range slices.Sorted(maps.Keys(stack.Resources)) {
			w.Locked(func() { w.readDeclared(a, stack.Resources[id]) })
		}
		for _, r := range stack.Abandoned {
			a.retained[r.StackName+"."+r.LogicalID] = true
			if r.Type == native.Assignment {
				w.Locked(func() {
					set, assignment := w.assignmentOf(r)
					a.assignments[set], a.kept[set] = append(a.assignments[set], assignment), append(a.kept[set], assignment)
				})
			}
		}
	}
	return a
}

// readDeclared is called under the lock.
func (w *watch) readDeclared(a *access, r stacksim.Resource) {
	declare := func(target attach.Target, boundary bool, policies ...string) {
		state, exists := w.State(target)
		for _, policy := range policies {
			key := attachment{state.Target, strings.ToLower(offline.LastPart(policy)), boundary}
			if exists && policy != "" && !a.declared[key].ours {
				a.declared[key] = declarer{r.StackName + "." + r.LogicalID, r.Custom}
			}
		}
	}
	for _, held := range native.Of(r.Type).Holdings(sandbox.MadeBy(r), r.Properties) {
		declare(held.Target, held.Property == native.Boundary, held.Policy)
	}
	if r.Type == native.Assignment {
		set, assignment := w.assignmentOf(r)
		a.assignments[set] = append(a.assignments[set], assignment)
	}
	if !r.Custom {
		return
	}
	declaration, _ := props.Parse(r.Type, r.Properties, attach.Account{}) // The function has accepted it.
	for _, target := range offline.TargetsOf(declaration) {
		for _, policy := range declaration.Policies {
			declare(target, declaration.Purpose == attach.Boundary, string(policy))
		}
		for _, name := range declaration.PolicyNames {
			declare(target, declaration.Purpose == attach.Boundary, name.Name)
		}
	}
	for arn := range offline.SplitARNs(offline.Text(r.Attributes[props.NotRemoved])) {
		if arn != "" {
			a.spared[[2]string{arn, w.sparedOn(declaration)}] = true
		}
	}
}

// assignmentOf reads a native assignment. It is called under the lock.
func (w *watch) assignmentOf(r stacksim.Resource) (set attach.Target, assignment string) {
	get := func(name string) string { return offline.Text(r.Properties[name]) }
	state, _ := w.State(attach.Target{Kind: attach.PermissionSet, Name: get(props.PermissionSetArn)})
	return state.Target, declared.Assigned(get("PrincipalType"), get("PrincipalId"), get("TargetId"))
}

// sparedOn names what an exclusive list is about. It is called under the lock.
func (w *watch) sparedOn(declaration props.Declaration) string {
	if declaration.Exclusive == attach.OtherPrincipals {
		return "other principals"
	}
	target := offline.TargetsOf(declaration)[0]
	if alias := w.aliases[target.Key()]; alias != "" {
		return string(target.Kind) + "/" + alias
	}
	return w.Label(target)
}

// side is what the targets of one name hold, in the words of the report.
type side struct {
	policies, accounts, assignments []string
	boundary                        string
}

// sides groups a moment's targets by the names that a reader sees, which a replacement does not change.
func (w *watch) sides(a *access) map[string]side {
	sides := map[string]side{}
	for _, target := range slices.SortedFunc(maps.Keys(a.targets), func(a, b attach.Target) int { return cmp.Compare(a.String(), b.String()) }) {
		state, name := a.targets[target], w.name(target)
		s := sides[name]
		s.boundary, s.assignments = w.spell(state.Boundary), a.assignments[target]
		for _, policy := range state.Policies {
			s.policies = append(s.policies, w.spell(policy))
		}
		s.accounts = slices.DeleteFunc(slices.Collect(maps.Keys(state.Accounts)), func(id string) bool { return id == sandbox.SomeAccount })
		sides[name] = s
	}
	return sides
}

// changesBetween lists the targets whose access differs.
func (w *watch) changesBetween(before, after *access) (changes []targetChange) {
	old, next := w.sides(before), w.sides(after)
	for _, name := range offline.SortedSet(slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(next)))) {
		was, is := old[name], next[name]
		c := targetChange{
			Target: name,
			Gained: without(is.policies, was.policies), Lost: without(was.policies, is.policies),
			AccountsGained: without(is.accounts, was.accounts), AccountsLost: without(was.accounts, is.accounts),
			AssignmentsGained: without(is.assignments, was.assignments), AssignmentsLost: without(was.assignments, is.assignments),
		}
		if !strings.EqualFold(was.boundary, is.boundary) {
			c.Boundary = &boundaryChange{was.boundary, is.boundary}
		}
		if len(c.simulatedLines()) > 0 {
			c.Accounts = offline.SortedSet(is.accounts)
			if len(c.AccountsGained)+len(c.AssignmentsGained) > 0 {
				c.Policies = offline.SortedSet(is.policies)
			}
			changes = append(changes, c)
		}
	}
	return changes
}

// without is the sorted items of one list that the other lacks.
func without(list, other []string) []string {
	other = offline.SortedSet(other)
	return slices.DeleteFunc(offline.SortedSet(list), func(item string) bool {
		_, found := slices.BinarySearch(other, item)
		return found
	})
}
