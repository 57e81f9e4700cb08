package chaos

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// impostor changes the account under a name that the model takes for the function's.
const impostor = world.Function + "/impostor"

// The model excuses some things. Each of these stories lies just outside an excuse, and must break a rule.
func TestTheModelExcusesNoMoreThanItSays(t *testing.T) {
	deploy := func(s *simulation, d *model.Declaration, options stacksim.Options) {
		s.deploy("main", declaring(d, s.account.tagged, 0), options)
	}
	take := func(s *simulation, caller, policy string) {
		check(s.world.Cloud.IAM.Detach(caller, awssim.Role, s.account.tagged.Name, policy))
	}
	for name, c := range map[string]struct {
		tell func(*simulation)
		rule string
	}{
		"a grant off the allow-list": {func(s *simulation) {
			s.model.Limit(allowLists{Policies: policyNames[:1]}.limits())
			deploy(s, list(policyP), stacksim.Options{})
		}, "not allowed"},
		"a removal off the allow-list": {func(s *simulation) {
			s.model.Limit(allowLists{Removals: policyNames[:1]}.limits())
			s.account.toggle(s.account.tagged, policyP)
			deploy(s, exclusive(), stacksim.Options{})
		}, "not allowed"},
		"a retired policy that goes in silence": {func(s *simulation) {
			s.account.toggle(s.account.tagged, policyP)
			s.model.Retired(policyP)
			take(s, impostor, policyP)
		}, "not put back"},
		"a policy that is not put back, though IAM lost no write": {func(s *simulation) {
			s.account.toggle(s.account.tagged, policyP)
			deploy(s, exclusive(), stacksim.Options{FailAtEnd: true})
			take(s, impostor, policyP)
		}, "not put back"},
		"a leak on a principal that was made anew over a minute ago": {func(s *simulation) {
			s.account.toggle(s.account.tagged, policyP)
			s.remake(newDice(1, 0), features{Targets: []model.Target{s.account.tagged}})
			time.Sleep(quietTime)
			deploy(s, list(policyP), stacksim.Options{FailAtEnd: true})
			check(s.world.Cloud.IAM.Attach(impostor, awssim.Role, s.account.tagged.Name, policyP))
		}, "leaked"},
		"a drop from a renamed user": {func(s *simulation) {
			user := s.account.principals[2]
			s.deploy("main", declaring(list(policyP), user, 0), stacksim.Options{})
			check(s.world.Cloud.IAM.Rename(user.Kind, user.Name, "Renamed", ""))
			s.model.Renamed(user, "Renamed")
			check(s.world.Cloud.IAM.Detach(impostor, user.Kind, "Renamed", policyP))
		}, "dropped"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(world.Options{Seed: 1})
			c.tell(s)
			s.settle()
			s.model.Rest()
			if found := s.finish().Violations; !slices.ContainsFunc(found, func(v model.Violation) bool { return v.Rule == c.rule }) {
				t.Errorf("%s: want the rule %q broken, got %v", name, c.rule, found)
			}
		})
	}
}

func TestAFamilyOfDrawsCanBeSwitchedOffAlone(t *testing.T) {
	var most Draws
	if err := most.Set("all,-stale"); err != nil || most.Set("stail") == nil {
		t.Fatalf("want a good list taken and a misspelt one refused: %v", err)
	}
	check(most.Set("all,-stale"))
	seen := map[Draw]bool{}
	for seed := range uint64(300) {
		all, without := AllDraws.forSeed(seed, nil), most.forSeed(seed, nil)
		for family, d := range all {
			seen[family] = true
			if other, has := without[family]; has == (family == Stale) || has && other.Uint64() != d.Uint64() {
				t.Fatalf("seed %d: switching %s off changes %s", seed, Stale, family)
			}
		}
	}
	if len(seen) != len(AllDraws) {
		t.Errorf("300 seeds drew only %v", seen)
	}
}
