package scenarios

import (
	"fmt"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// All claims on a target share one item, and DynamoDB refuses a write that takes an item past 400 KB.

func TestManyStacksWithLongListsUpdateTogether(t *testing.T) {
	if testing.Short() {
		t.Skip("a crowd is slow under the race detector")
	}
	tell(t, func(s *story) {
		var policies []string
		for i := range 20 {
			policies = append(policies, s.policy(fmt.Sprint("/platform/data-access/SharedReadAccessForAnalyticsPipeline", i)))
		}
		access := s.target.gets(policies...).with("ServiceTimeout", 900)
		each := func(stacks int, do func(stack string)) (parts []func()) {
			for i := range stacks {
				parts = append(parts, func() { do(fmt.Sprint("team", i)) })
			}
			return parts
		}
		s.operate(func() {
			for _, deploy := range each(100, func(stack string) { s.deploy(stack, resources{"Access": access}) }) {
				deploy()
			}
		})
		s.changesNothing(func() {
			s.together(each(45, func(stack string) { s.deploy(stack, resources{"Access": access.with("Trigger", "1")}) })...)
		})
		s.has(s.target, policies...)
		s.together(each(100, func(stack string) { s.destroy(stack) })...)
		s.has(s.target)
	}, where(func(b *awssim.Behaviour) { b.PolicyQuota = 20 }))
}

func TestSevenHundredClaimsAreDeletedAtOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("a crowd is slow under the race detector")
	}
	tell(t, func(s *story) {
		var deletes []func()
		s.operate(func() {
			for i := range 20 {
				stack, template := fmt.Sprint("team", i), resources{}
				for j := range 35 {
					template[fmt.Sprint("Access", j)] = s.target.gets(sns).with("ServiceTimeout", 900)
				}
				s.deploy(stack, template)
				deletes = append(deletes, func() { s.destroy(stack) })
			}
		})
		s.changesAre([]string{removed(sns)}, func() { s.together(deletes...) })
	})
}
