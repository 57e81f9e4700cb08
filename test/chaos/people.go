package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// This file holds what people and other tools do to the account.

// quietTime keeps changes by hand out of reach of stale reads.
const quietTime = model.StaleBound + time.Second

// changeByHand changes attachments and boundaries, a minute after the function did and a minute before it may again.
func (s *simulation) changeByHand(d dice, used features, teams []*team) {
	time.Sleep(quietTime)
	remake, remakes := s.drawn[Remakes]
	// A boundary that a stale read shows on a deleted principal cannot be told from one on its namesake.
	hurried := remakes && !used.Boundaries && remake.oneIn(2)
	if remakes && !hurried {
		s.remake(remake, used)
	}
	if used.HandChanges {
		s.toggleSome(d, used, teams)
	}
	if retire, ok := s.drawn[Retirements]; ok && len(s.world.Engine.Exchanges()) > 0 {
		s.retire(retire, used)
	}
	if leak, ok := s.drawn[Quarantines]; ok {
		if target := pick(leak, used.Targets...); isPrincipal(target.Kind) {
			s.account.toggle(target, s.account.managed("AWSCompromisedKeyQuarantine"+pick(leak, "", "V2", "V3")))
		}
	}
	time.Sleep(quietTime)
	if late, ok := s.drawn[LastMinute]; ok && !hurried {
		s.changeAtTheLastMinute(late, used)
	}
	if hurried {
		s.remake(remake, used)
		s.namesakeInDoubt = true
		time.Sleep(pick(remake, 0, 5*time.Second, 30*time.Second))
	}
}

// changeAtTheLastMinute makes the changes that a deploy must survive although its reads may not show them yet.
func (s *simulation) changeAtTheLastMinute(d dice, used features) {
	if used.ForceDetach && d.oneIn(2) {
		s.tag(false)
	}
	for _, a := range sample(d, 2, s.model.Ours()) {
		s.account.toggle(a.Target, a.Policy)
		if !isPrincipal(a.Target.Kind) {
			check(s.world.Cloud.SSO.Provision(a.Target.Name))
			time.Sleep(2 * s.faults.Habits.ProvisionTime)
		}
	}
}

// tag puts the force-detach tag on the shared role that should have it, or takes it off.
func (s *simulation) tag(on bool) {
	role := s.account.tagged
	if principal, _ := s.world.Cloud.IAM.Get(role.Kind, role.Name); (principal.Tags[forceTag] == "true") != on {
		s.trace.note("the tag %s is now %t", forceTag, on)
		check(s.world.Cloud.IAM.SetTags(role.Kind, role.Name, map[string]string{forceTag: fmt.Sprint(on)}))
		s.model.Retagged()
	}
}

func (s *simulation) toggleSome(d dice, used features, teams []*team) {
	targets := slices.Clone(used.Targets)
	if used.Principals && used.Exclusive {
		targets = append(targets, pick(d, s.account.principals...))
	}
	for _, t := range teams {
		if stack, _ := s.world.Engine.Stack(t.stack); stack.Resources["Role"].PhysicalID != "" {
			targets = append(targets, model.Target{Kind: awssim.Role, Name: stack.Resources["Role"].PhysicalID})
		}
	}
	for range 1 + d.IntN(3) {
		target := pick(d, targets...)
		policy := policyFor(target, pick(d, used.Policies...))
		if used.Boundaries && target.Kind != awssim.Group && slices.Contains(used.Targets, target) && !s.model.Bounded(target) && d.oneIn(2) {
			if boundary := pick(d, policy, policy, ""); !s.model.IsRetired(boundary) {
				s.account.setBoundary(target, boundary)
			}
		} else {
			s.account.toggle(target, policy)
		}
	}
	s.provisionByHand()
}

// remake deletes one of the seed's principals with all that it has, and makes another of its name.
func (s *simulation) remake(d dice, used features) {
	target := pick(d, used.Targets...)
	if !isPrincipal(target.Kind) {
		return
	}
	iam := s.world.Cloud.IAM
	old, _ := iam.Get(target.Kind, s.account.nameOf(target))
	s.trace.note("%s is made anew", target)
	for _, policy := range old.Policies {
		check(iam.Detach(person, old.Kind, old.Name, policy))
	}
	check(iam.Delete(person, old.Kind, old.Name))
	must(iam.Create(old))
	s.model.Remade(target, old.Policies)
}

// retire has AWS deprecate one of the seed's policies, or a person delete one that is attached nowhere.
func (s *simulation) retire(d dice, used features) {
	policy, iam := pick(d, used.Policies...), s.world.Cloud.IAM
	switch {
	case s.model.IsRetired(policy):
		return
	case strings.Contains(policy, "::aws:"):
		check(iam.Deprecate(policy))
	// A reference to a deleted policy fails every provisioning of its set, until a person removes it.
	case slices.ContainsFunc(used.Targets, func(t model.Target) bool { return !isPrincipal(t.Kind) }), iam.DeletePolicy(policy) != nil:
		return
	}
	s.trace.note("%s is deprecated or deleted", policy)
	s.model.Retired(policy)
}

// meddle does, while stacks deploy, what the seed draws of the things that change no attachment.
func (s *simulation) meddle(used features) {
	moment := func(d dice) { time.Sleep(time.Second + time.Duration(d.Int64N(int64(6*time.Second)))) }
	if d, ok := s.drawn[ProvisioningLimit]; ok {
		for range 4 {
			time.Sleep(time.Duration(d.Int64N(int64(time.Second))))
			for range 3 {
				check(s.world.Cloud.SSO.Provision(s.account.othersSet))
			}
		}
	}
	if d, ok := s.drawn[Assignments]; ok {
		moment(d)
		s.trace.note("an assignment of each permission set is deleted")
		for _, set := range s.account.sets {
			check(s.world.Cloud.SSO.DeleteAssignment(set.Name, s.world.Cloud.Account))
		}
	}
	if d, ok := s.drawn[Retirements]; ok && d.oneIn(2) {
		moment(d)
		s.retire(d, used)
	}
}

// rename gives a user or group another name. Each stack then deploys its template with that
// name, perhaps under new logical ids, or is deleted without ever having heard of it.
// It reports whether every such deploy succeeded.
func (s *simulation) rename(d dice, used features, teams []*team) bool {
	target := pick(d, used.Targets...)
	if target.Kind != awssim.User && target.Kind != awssim.Group || s.namesakeInDoubt {
		return true
	}
	time.Sleep(quietTime)
	s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor = s.faults.Storm.StaleFor })
	name := fmt.Sprint(target.Name, len(s.world.Engine.Exchanges()))
	if name == s.account.nameOf(target) {
		return true
	}
	s.renameInIAM(target, name)
	time.Sleep(pick(d, 0, quietTime))
	// A resource that is new under the new name takes what is attached for somebody else's, which Exclusive and Fail act on.
	followed := true
	mayChangeIDs := used.Careless && !used.Exclusive && !used.Boundaries && !slices.Contains(used.Choices, "Fail")
	for _, t := range teams {
		if status := s.status(t.stack); status != "CREATE_COMPLETE" && !strings.HasPrefix(status, "UPDATE_") {
			continue
		}
		if mayChangeIDs && len(teams) == 1 && d.oneIn(2) {
			t.stable.resources = slices.Clone(t.stable.resources)
			for i := range t.stable.resources {
				t.stable.resources[i].id = fmt.Sprint("R", t.next())
			}
		}
		if used.Careless && d.oneIn(2) {
			s.deleteForGood(t.stack)
		} else if !s.deploy(t.stack, t.stable, stacksim.Options{}).OK() {
			followed = false
			s.deleteForGood(t.stack)
		}
	}
	s.settle()
	s.stopFaults()
	s.rest()
	return followed
}

func (s *simulation) renameInIAM(target model.Target, name string) {
	s.trace.note("%s is renamed to %s", target, name)
	check(s.world.Cloud.IAM.Rename(target.Kind, s.account.nameOf(target), name, ""))
	s.account.names[target.Name] = name
	s.model.Renamed(target, name)
}
