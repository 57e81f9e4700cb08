package chaos

import (
	"fmt"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// In these stories what a round last saw of its target is not what it must decide on.

func TestTheHolderThatInheritsAFailedProvisioningTakesTheBoundaryBack(t *testing.T) {
	story(t, stacksim.Config{}, func(s *simulation) {
		set := s.account.sets[0]
		s.account.closeMember(true)
		s.model.Unprovisionable(set)
		s.killOnce(func(call awssim.Call) bool { return call.Operation == "DescribePermissionSetProvisioningStatus" })
		s.deploy("main", declaring(boundary(policyP), set, 0), stacksim.Options{})
		if left := s.account.grants(set).Boundary; left != "" {
			s.model.Report("leaked", "the set still has the boundary %s", left)
		}
	})
}

func TestAClaimOnARoleJustMadeAnewIsReleasedWhicheverRoleReadsShow(t *testing.T) {
	for name, declared := range map[string]*model.Declaration{"policies": list(policyP, policyQ), "boundary": boundary(policyP)} {
		t.Run(name, func(t *testing.T) {
			story(t, stacksim.Config{}, func(s *simulation) {
				iam := s.world.Cloud.IAM
				s.world.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StaleFor = 30 * time.Second })
				for i := range 30 {
					role := awssim.Principal{Kind: awssim.Role, Name: fmt.Sprint("remade", i), Path: "/"}
					target := model.Target{Kind: role.Kind, Name: role.Name}
					must(iam.Create(role))
					time.Sleep(2 * time.Minute)
					check(iam.Delete(person, role.Kind, role.Name))
					must(iam.Create(role))
					time.Sleep(2 * time.Second)
					s.expect(s.deploy("main", declaring(declared, target, 0), stacksim.Options{}), "CREATE_COMPLETE")
					time.Sleep(2 * time.Minute)
					s.expect(must(s.world.Delete("main")), "DELETE_COMPLETE")
				}
			})
		})
	}
}
