package scenarios

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

var conflicting = where(func(b *awssim.Behaviour) { b.SSOConflicts = true })

func TestOneReferencesPolicyIsMissingInAnAccount(t *testing.T) {
	tell(t, func(s *story) {
		s.inMembers("/Everywhere")
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[0], Policies: []string{"/Everywhere", "/Rare"}})
		s.must(s.Cloud.SSO.Busy(s.target.name, 5*time.Second)) // So that the claims meet in one round.
		s.together(
			func() { s.deploy("good", oneEach(s.target, sns, sqs, "/Everywhere")) },
			func() { s.deployFails("bad", oneEach(s.target, "/Rare"), "Not supported policy", members[1], "Rare") },
		)
		s.has(s.target, sns, sqs, "/Everywhere")
	}, permissionSet, conflicting, eitherStale)
}

func TestAnUpdateToAMissingReferenceFails(t *testing.T) {
	tell(t, func(s *story) {
		s.inMembers("/Old")
		s.deploy("app", resources{"Access": s.target.gets("/Old")})
		s.deployFails("app", resources{"Access": s.target.gets("/New")}, "Not supported policy", "New")
		s.has(s.target, "/Old")
	}, permissionSet, conflicting)
}

func TestWeDieBetweenTheChangeAndItsProvisioning(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(1, calls("Provision"), awssim.Fault{KillBefore: true})
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.strike(1, calls("Provision"), awssim.Fault{KillBefore: true})
		s.destroy("app")
	}, permissionSet, conflicting)
}

func TestWeFailBetweenTheChangeAndItsProvisioning(t *testing.T) {
	for name, next := range map[string]func(*story){
		"the Delete comes again":          func(s *story) { s.destroy("app") },
		"another stack changes a Trigger": func(s *story) { s.deploy("other", resources{"Access": s.target.gets(sqs).with("Trigger", "2")}) },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.deploy("other", resources{"Access": s.target.gets(sqs)})
				s.deploy("app", resources{"Access": s.target.gets(sns)})
				s.strike(always, calls("Provision"), awssim.Fault{Code: "AccessDeniedException", Status: http.StatusForbidden})
				s.halfDeleted("app", s.target, sns)
				s.intercept(nil)
				s.owesProvisioning()
				s.changesNothing(func() { next(s) })
			}, permissionSet)
		})
	}
}

// halfDeleted deletes a stack, which must fail with the policy detached and that not provisioned.
func (s *story) halfDeleted(stack string, set target, policy string) stacksim.Result {
	s.t.Helper()
	s.owesProvisioning(set)
	s.withdraws(set, policy)
	result := s.attempt(func() (stacksim.Result, error) { return s.Delete(stack) })
	s.says(result.Status, "DELETE_FAILED")
	if s.metric("ProvisioningOwed") == 0 {
		s.t.Error("ProvisioningOwed was not counted")
	}
	return result
}

func TestAnotherToolKeepsTheSetBusyForTwoMinutes(t *testing.T) {
	tell(t, func(s *story) {
		s.must(s.Cloud.SSO.Busy(s.target.name, 2*time.Minute))
		s.answeredWithin(3*time.Minute, s.deploy("app", resources{"Access": s.target.gets(sns, sqs)}))
		s.must(s.Cloud.SSO.Busy("", 2*time.Minute))
		s.answeredWithin(3*time.Minute, s.destroy("app"))
	}, permissionSet, eitherFunctionTimeout)
}

func TestTheSetTurnsBusyBetweenTheChangeAndItsProvisioning(t *testing.T) {
	tell(t, func(s *story) {
		s.Cloud.Observe(func(awssim.Change) { _ = s.Cloud.SSO.Busy(s.target.name, 2*time.Minute) })
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.destroy("app")
	}, permissionSet)
}

func TestWorkOnOtherSetsConflicts(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", s.setsThatGet(5, sns, sqs))
		s.destroy("app")
	}, where(func(b *awssim.Behaviour) { b.InstanceConflicts, b.ProvisionTime = true, 10*time.Second }))
}

func (s *story) setsThatGet(n int, policies ...string) resources {
	all := resources{}
	for i := range n {
		name := fmt.Sprint("Set", i)
		all[name] = s.create(awssim.PermissionSetKind, name).gets(policies...)
	}
	return all
}

// atMoments tells a story at several moments of a detach and its provisioning.
func atMoments(t *testing.T, tale func(*story, time.Duration)) {
	for _, delay := range []time.Duration{0, 100 * time.Millisecond, 300 * time.Millisecond, 1500 * time.Millisecond} {
		t.Run(fmt.Sprint("after ", delay), func(t *testing.T) {
			tell(t, func(s *story) { tale(s, delay) }, permissionSet, conflicting, eitherTeardown, eitherNoAccount)
		})
	}
}

func TestTheAssignmentsAreTornDownWhileWeDetach(t *testing.T) {
	atMoments(t, func(s *story, delay time.Duration) {
		s.deploy("app", s.inStack("torn", sns))
		s.answeredWithin(time.Minute, s.succeeded(s.attempt(func() (stacksim.Result, error) {
			return s.Engine.Delete("app", stacksim.Options{Faults: []stacksim.Fault{{LogicalID: "Assignment", Delay: delay}}})
		})))
	})
}

func TestThePermissionSetIsDeletedWhileWeDetach(t *testing.T) {
	atMoments(t, func(s *story, delay time.Duration) {
		s.deploy("app", resources{"Access": s.target.gets(sns, sqs)})
		s.together(func() { s.answeredWithin(time.Minute, s.destroy("app")) }, func() {
			time.Sleep(time.Second + delay)
			for _, member := range members {
				s.must(s.Cloud.SSO.Unassign(s.target.name, member))
			}
			s.must(s.Cloud.SSO.DeletePermissionSet(byHand, s.target.name))
		})
	})
}

func TestAClosedAccountFailsEveryProvisioning(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[1], Closed: true})
		s.deployFails("new", oneEach(s.target, sqs, s3), "closed", members[1], "Provision")
		s.deployFails("app", resources{"Access": s.target.gets(sqs)}, "closed", members[1], "Provision")
		s.has(s.target, sns)
		if s.metric("ProvisioningOwed") == 0 {
			s.t.Error("ProvisioningOwed was not counted")
		}
	}, permissionSet, conflicting, eitherCancelInFlight)
}

func TestADeleteFailsUntilTheClosedAccountIsRemoved(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[1], Closed: true})
		s.says(s.halfDeleted("app", s.target, sns).Reason, "closed", members[1])
		s.must(s.Cloud.SSO.Unassign(s.target.name, members[1]))
		s.owesProvisioning()
		s.destroy("app")
		s.has(s.target)
	}, permissionSet, conflicting)
}

func TestFiftyPermissionSetsChangeAtOnce(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", s.setsThatGet(50, sns))
		s.destroy("app")
		if s.metric("Retries") == 0 {
			s.t.Error("nothing was throttled, so the story shows nothing")
		}
	}, conflicting, where(func(b *awssim.Behaviour) { b.SSORateLimit = true }))
}

func TestFiftyPermissionSetsAreFoundByNameAtOnce(t *testing.T) {
	tell(t, func(s *story) {
		template := s.setsThatGet(50, sns)
		for name, r := range template {
			template[name] = r.with("PermissionSetArn", nil).with("PermissionSetName", name)
		}
		s.answeredWithin(5*time.Minute, s.deploy("app", template))
	}, conflicting, where(func(b *awssim.Behaviour) { b.SSORateLimit = true }))
}
