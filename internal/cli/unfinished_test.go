package cli

import (
	"fmt"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

func TestRepairFinishesTheReleaseOfACreateWhoseRollbackTimedOutToo(t *testing.T) {
	for name, holdUp := range map[string]func(story, string){
		"a slow provisioning": func(s story, _ string) {
			s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ProvisionTime = 20 * time.Minute })
		},
		"a stuck provisioning": func(s story, _ string) {
			s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StuckProvisionings = 1 })
		},
		"a set that turns busy": func(s story, set string) {
			s.Cloud.Observe(func(change awssim.Change) {
				if change.Added {
					s.must(s.Cloud.SSO.Busy(set, 20*time.Minute))
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s story) {
				const member = "111111111111"
				set, err := s.Cloud.SSO.CreatePermissionSet("Developers")
				s.must(err, s.Cloud.SSO.Assign(set, member))
				holdUp(s, set)
				result, err := s.Deploy("app", fmt.Sprintf("Resources: {A: {Type: 'Custom::PermissionSetPolicyAttachment', Properties: "+
					"{ServiceToken: x, ServiceTimeout: 300, PermissionSetArn: %q, PolicyArn: AdministratorAccess}}}", set), nil, stacksim.Options{})
				if s.must(err); result.Status != "ROLLBACK_FAILED" {
					t.Fatal(result)
				}
				s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { *b = awssim.Behaviour{} })
				time.Sleep(2 * time.Hour)
				s.run("drift", true, "owed", "app/A ran out of time")
				s.run("repair --yes", false, "detach", "AdministratorAccess")
				s.run("drift", false)
				if state, _ := s.Cloud.SSO.Get(set); len(state.Policies)+len(state.Accounts[member].Policies) > 0 {
					t.Errorf("the set has %v, and its account %v", state.Policies, state.Accounts[member].Policies)
				}
			})
		})
	}
}

func TestRepairFinishesWhatTwoEventsLeftOnARole(t *testing.T) {
	tell(t, func(s story) {
		attached := false
		s.Cloud.Observe(func(awssim.Change) { attached = true })
		s.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			if attached && call.Service == "iam" {
				return awssim.Fault{Code: "Throttling"}
			}
			return awssim.Fault{}
		})
		result, err := s.Deploy("app", "Resources: {A: {Type: 'Custom::RolePolicyAttachment', Properties: "+
			"{ServiceToken: x, ServiceTimeout: 60, RoleName: app, PolicyArn: 'arn:aws:iam::aws:policy/AdministratorAccess'}}}", nil, stacksim.Options{})
		if s.must(err); result.Status != "ROLLBACK_FAILED" {
			t.Fatal(result)
		}
		s.Cloud.Intercept(nil)
		time.Sleep(5 * time.Minute)
		s.run("repair --yes", false, "detach", "AdministratorAccess")
		if left := s.Cloud.IAM.Attached(awssim.Role, "app"); len(left) > 0 {
			t.Errorf("the role has %v", left)
		}
	})
}
