package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Nearly all of a comparison's time goes to the function's events, and most of them only make the account as it was.
// Claims affect each other only through a target or a policy that they share. So an unchanged claim
// that shares neither with anything that changes can be left out of both versions. In doubt, it stays.

// footprint is what one resource does, as far as its template tells.
type footprint struct {
	// text is equal in two versions if the resource does the same in both, unless it is vague.
	text string
	// keys are its targets and policies, by nameKey. Reach is the part of them that a change of it can affect.
	keys, reach []string
	// vague says that some value is known only in a deploy. vagueReach says that this may widen reach.
	vague, vagueReach bool
	ours              bool
}

// footprintsOf reads each active resource of a stack, by logical id.
func footprintsOf(s *offline.Stack, h offline.Environment) map[string]*footprint {
	survey := inspect.NewSurvey(s.Template, s.Parameters, cfntemplate.Case{}, s.Name, offline.Environment{Region: s.Region}.Or(h))
	footprints := map[string]*footprint{}
	for _, r := range s.Template.Resources {
		if survey.Evaluator.LeftOut(r) {
			continue
		}
		_, known, _ := survey.Evaluator.Condition(r.Condition)
		properties := survey.Properties(r)
		footprints[r.LogicalID] = &footprint{
			text: fmt.Sprint(r.Type, properties, r.Node.Only("DeletionPolicy", "UpdateReplacePolicy").Source()),
			// One of ours stays vague unless it is read as a claim below.
			vague: !known || survey.Vague[r.LogicalID] || offline.IsOurs(r), vagueReach: offline.IsOurs(r), ours: offline.IsOurs(r),
		}
	}
	add := func(r *cfntemplate.Resource, kind attach.Kind, name string, reached bool) {
		f, key := footprints[r.LogicalID], offline.NameKey(kind, name)
		if made := survey.Made[key]; made != nil && survey.Generated[made] {
			key = s.NameIn(h) + " " + key // Another stack's resource may have the same logical id.
		} else if name == "" || survey.IsMadeUp(name) || survey.HoldsGenerated(name) {
			f.vague, f.vagueReach = true, f.vagueReach || reached
		}
		if f.keys = append(f.keys, key); reached {
			f.reach = append(f.reach, key)
		}
	}
	for _, c := range survey.Claims {
		_, known, _ := survey.Evaluator.Condition(c.Condition)
		footprints[c.LogicalID].vague, footprints[c.LogicalID].vagueReach = !known || survey.Vague[c.LogicalID], c.Incomplete
		for _, target := range c.Targets {
			add(c.Resource, target.Kind, target.Name, true)
		}
		for _, policy := range c.Resolved {
			add(c.Resource, native.PolicyKind, policy.Name(), c.Exclusive == attach.OtherPrincipals)
		}
	}
	for _, held := range survey.Holdings {
		add(held.Resource, held.Target.Kind, held.Target.Name, true)
	}
	for _, r := range s.Template.Resources {
		if kind := native.Of(r.Type).Kind; footprints[r.LogicalID] == nil {
			continue
		} else if kind != "" {
			add(r, kind, survey.Name(r), true)
			footprints[r.LogicalID].vagueReach = footprints[r.LogicalID].vagueReach || kind == native.PolicyKind && survey.Vague[r.LogicalID]
		} else if r.Type == native.Assignment {
			add(r, attach.PermissionSet, offline.Text(survey.Properties(r)[props.PermissionSetArn]), true)
		}
	}
	return footprints
}

// leaveOutUnaffected takes from every stack the claims and assignments that the change
// cannot affect, and those that repeat another. It also picks the stacks to roll back.
func (c *comparison) leaveOutUnaffected() {
	all := slices.Concat(c.others, c.before, c.after)
	footprints := map[*offline.Stack]map[string]*footprint{}
	for _, s := range all {
		s.Template = s.Template.Without(isRule) // The declared difference has all that a rule does.
		footprints[s] = footprintsOf(s, c.env)
	}
	c.pickRollbacks(footprints)
	reached, known := c.reachOfChange(footprints)
	// The two versions of a stack must leave out the same resources, or one would seem to come or go.
	pinned, affected := map[[2]string]bool{}, map[[2]string]bool{}
	for _, s := range all {
		name := s.NameIn(c.env)
		e := &cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters}
		e.AllReferences(func(ref cfntemplate.Reference) { pinned[[2]string{name, ref.LogicalID}] = true })
		for _, found := range c.findings[s] {
			if found.Severity == inspect.Error {
				pinned[[2]string{name, found.Resource}] = true
			}
		}
		for id, f := range footprints[s] {
			if !known || f.vague || len(f.reach) == 0 || slices.ContainsFunc(f.keys, func(key string) bool { return reached[key] }) {
				affected[[2]string{name, id}] = true
			}
		}
	}
	repeats := c.repeats(pinned, footprints)
	for _, s := range all {
		s.Template = s.Template.Without(func(r *cfntemplate.Resource) bool {
			id := [2]string{s.NameIn(c.env), r.LogicalID}
			return (offline.IsOurs(r) || r.Type == native.Assignment) && footprints[s][r.LogicalID] != nil && !pinned[id] && (!affected[id] || repeats[id])
		})
	}
}

// reachOfChange is the targets and policies of every resource that may be created, updated or deleted.
func (c *comparison) reachOfChange(footprints map[*offline.Stack]map[string]*footprint) (reached map[string]bool, known bool) {
	reached, known = map[string]bool{}, true
	compare := func(one, other map[string]*footprint) {
		for id, f := range one {
			if twin := other[id]; twin == nil || twin.text != f.text || f.vague || twin.vague {
				known = known && !f.vagueReach
				for _, key := range f.reach {
					reached[key] = true
				}
			}
		}
	}
	for _, s := range c.changed {
		old := footprints[c.old[s.NameIn(c.env)]]
		compare(footprints[s], old)
		compare(old, footprints[s])
	}
	for _, s := range c.dropped {
		compare(footprints[s], nil)
	}
	return reached, known
}

// pickRollbacks passes over a new stack whose targets nothing else can know: its rollback has nothing to lose.
func (c *comparison) pickRollbacks(footprints map[*offline.Stack]map[string]*footprint) {
	users, anyVague := map[string]map[*offline.Stack]bool{}, len(c.byHand) > 0
	for s, ofStack := range footprints {
		for _, f := range ofStack {
			anyVague = anyVague || f.vagueReach || slices.ContainsFunc(f.reach, isAnyonesPolicy)
			for _, key := range f.reach {
				if users[key] == nil {
					users[key] = map[*offline.Stack]bool{}
				}
				users[key][s] = true
			}
		}
	}
	c.toRollBack = map[*offline.Stack]bool{}
	for _, s := range c.changed {
		shares := slices.ContainsFunc(slices.Collect(maps.Values(footprints[s])), func(f *footprint) bool {
			return slices.ContainsFunc(f.reach, func(key string) bool { return len(users[key]) > 1 })
		})
		if anyVague || shares || c.old[s.NameIn(c.env)] != nil {
			c.toRollBack[s] = true
		}
	}
}

// isAnyonesPolicy reports whether a key is a policy with a name of its own, which targets anywhere may hold.
func isAnyonesPolicy(key string) bool { return strings.HasPrefix(key, string(native.PolicyKind)+"/") }
