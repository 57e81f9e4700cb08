package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// warning words something about one attachment. In the format, %[1]s is the target and %[2]s the policy.
func (w *watch) warning(kind string, key attachment, format string, args ...any) remark {
	r := remark{Kind: kind, Target: w.name(key.target), Policy: w.spell(key.policy)}
	policy := offline.ShortPolicy(r.Policy)
	if key.boundary {
		policy = "the boundary " + policy
	}
	r.Message = fmt.Sprintf(format, append([]any{r.Target, policy}, args...)...)
	return r
}

func sortedRemarks(remarks []remark) []remark {
	slices.SortFunc(remarks, func(a, b remark) int {
		return cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(remarks)
}

// gaps are the policies and boundaries that a target has on both sides of the deploy, and not throughout.
func (w *watch) gaps(before, after *access) (warnings []remark) {
	for key, h := range w.histories {
		if key.boundary || !h.before || !h.after || after.targets[key.target] == nil {
			continue
		}
		advice := "Add it in its new place in one deploy, and remove it from the old in the next."
		if h.removedBy == stacksim.Caller || h.addedBy == stacksim.Caller {
			advice = "docs/migrating.md shows how to move it without a gap."
		}
		warnings = append(warnings, w.warning("gap", key, "%[1]s is without %[2]s for a moment during the deploy. %[3]s", advice))
	}
	for target := range w.boundless {
		if was, is := before.targets[target], after.targets[target]; was != nil && is != nil && was.Boundary != "" && is.Boundary != "" {
			warnings = append(warnings, w.warning("gap", attachment{target, is.Boundary, true},
				"%[1]s has no boundary for a moment during the deploy, before it gets %[2]s."))
		}
	}
	return sortedRemarks(warnings)
}

// unbounded are the new policies that took effect before the boundary that the target ends with.
func (w *watch) unbounded(before, after *access) (warnings []remark) {
	for key, boundary := range w.arrivals {
		was, is := cmp.Or(before.targets[key.target], &sandbox.TargetState{}), after.targets[key.target]
		if is == nil || is.Boundary == "" || is.Boundary == boundary || !slices.Contains(is.Policies, key.policy) {
			continue
		}
		switch {
		case key.target.Kind != attach.PermissionSet && !slices.Contains(was.Policies, key.policy):
			warnings = append(warnings, w.warning("boundary-order", key,
				"%[1]s can get %[2]s before its boundary %[3]s. Attach it with a resource that depends on the boundary's.", offline.ShortPolicy(w.spell(is.Boundary))))
		case key.target.Kind == attach.PermissionSet && (!slices.Contains(was.Policies, key.policy) || len(is.Accounts) > len(was.Accounts)):
			warnings = append(warnings, w.warning("boundary-order", key,
				"%[2]s can reach the accounts of %[1]s before its boundary %[3]s does. Make the policy's resource and the assignments depend on the boundary's.",
				offline.ShortPolicy(w.spell(is.Boundary))))
		}
	}
	return sortedRemarks(warnings)
}

// held finds a declared attachment on its target, and returns it as the simulator spells it.
func (a *access) held(declared attachment) (_ attachment, isHeld bool) {
	state := a.targets[declared.target]
	if state == nil {
		return declared, false
	}
	policies := state.Policies
	if declared.boundary {
		policies = []string{state.Boundary}
	}
	for _, policy := range policies {
		if strings.EqualFold(offline.LastPart(policy), declared.policy) {
			declared.policy = policy
			return declared, true
		}
	}
	return declared, false
}

// unmet is where the result differs from what the templates seem to say.
func (w *watch) unmet(before, after *access) (warnings []remark) {
	for key, by := range before.declared {
		held, stays := after.held(key)
		if _, still := after.declared[key]; still || !stays {
			continue
		}
		why := "it was there before the resource claimed it, and IfAlreadyAttached is Keep"
		switch policy := string(w.PolicyARN(held.policy)); {
		case after.retained[by.id]:
			why = "the resource that declared it is retained"
		case !by.ours:
			why = "something else holds it there"
		case !key.boundary && !w.Install.Removals.Allows(policy) && !w.Install.Policies.Allows(policy),
			key.boundary && !w.Install.Boundaries.Allows(policy):
			why = "the provider's allow-lists do not cover removing it"
		case !key.boundary && !w.Install.Removals.Allows(policy):
			why = "it was there before the resource claimed it, and IfAlreadyAttached is Keep or the provider's AllowedRemovals does not cover it"
		}
		warnings = append(warnings, w.warning("stays", held, "%[1]s keeps %[2]s, though no template declares it any more: %[3]s.", why))
	}
	for key := range after.declared {
		held, had := before.held(key)
		if _, has := after.held(key); had && !has && after.targets[key.target] != nil && (!key.boundary || after.targets[key.target].Boundary == "") {
			warnings = append(warnings, w.warning("dropped", held,
				"%[1]s loses %[2]s, though a template still declares it: CloudFormation and policylatch do not know what the other wants."))
		}
	}
	for set, kept := range after.kept {
		for _, assignment := range kept {
			warnings = append(warnings, remark{Kind: "stays", Target: w.name(set), Assignment: assignment, Message: fmt.Sprintf(
				"%s keeps %s, though no template declares it any more: the resource that declared it is retained.", assignment, w.name(set))})
		}
	}
	for spared := range after.spared {
		if !before.spared[spared] {
			warnings = append(warnings, remark{Kind: "stays", Target: spared[1], Policy: w.spell(spared[0]), Message: fmt.Sprintf(
				"Exclusive leaves %s on %s: the provider's AllowedRemovals does not cover it.", offline.ShortPolicy(w.spell(spared[0])), spared[1])})
		}
	}
	for target, state := range after.targets {
		if was := before.targets[target]; state.Lags() && (was == nil || !was.Lags() || !slices.Equal(was.Policies, state.Policies)) {
			warnings = append(warnings, remark{Kind: "not-provisioned", Target: w.name(target),
				Message: w.name(target) + " is not provisioned after its change, so its accounts keep what they had. Remove Provision: false, or provision it yourself."})
		}
	}
	return sortedRemarks(warnings)
}

// unknownRemovals says so if the function detached what no claim had put there, and nobody said whether it may.
func (w *watch) unknownRemovals(before, after *access) []string {
	for key, h := range w.histories {
		byClaim := before.declared[attachment{key.target, strings.ToLower(offline.LastPart(key.policy)), false}].ours
		if w.Install.Removals.Unlimited && h.before && !h.after && !key.boundary && !byClaim && h.removedBy != stacksim.Caller && after.targets[key.target] != nil {
			return []string{"whether the provider's AllowedRemovals, which is none by default, covers the removals (give --provider)"}
		}
	}
	return nil
}

// notRestored is how a deploy that was rolled back has left the targets that still exist.
func (w *watch) notRestored(s *offline.Stack) (warnings []remark) {
	deploy := "this deploy"
	if s.FromCDK {
		deploy = "stack " + s.Name
	}
	for key, h := range w.histories {
		var exists bool
		w.Locked(func() { _, exists = w.State(key.target) })
		if exists && h.before && !h.after {
			warnings = append(warnings, w.warning("rollback", key, "a rollback of %[3]s would leave %[1]s without %[2]s.", deploy))
		} else if exists && !h.before && h.after {
			warnings = append(warnings, w.warning("rollback", key, "a rollback of %[3]s would leave %[2]s on %[1]s.", deploy))
		}
	}
	return sortedRemarks(warnings)
}
