package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

const thirdMember = "333333333333"

var assignmentsGoSlowly = where(func(b *awssim.Behaviour) { b.AssignmentDeletionTime = 4 * time.Second })

func (t target) assignedIn(id string) resource {
	return resource{Type: "AWS::SSO::Assignment", Properties: properties{"PermissionSetArn": t.name, "TargetId": id, "PrincipalId": "a-group"}}
}

func TestAnAssignmentIsDeletedBesideOurResource(t *testing.T) {
	tell(t, func(s *story) {
		id := members[0]
		if s.is("the last in its account") {
			id = thirdMember
		}
		s.deploy("app", resources{"Access": s.target.gets(sns), "Assignment": s.target.assignedIn(id)})
		before := s.provisionings()
		s.changesAre([]string{removed(sns)}, func() { s.destroy("app") })
		if s.provisionings()-before < 2 {
			s.t.Error("no provisioning met the deletion, so the story shows nothing")
		}
	}, permissionSet, conflicting, assignmentsGoSlowly, cases("one of several", "the last in its account"), eitherStop)
}

func TestADeletedAssignmentBlamesNoPolicy(t *testing.T) {
	tell(t, func(s *story) {
		s.must(s.Cloud.SSO.DeleteAssignment(s.target.name, members[1]))
		changes := s.changes(func() { s.deploy("app", oneEach(s.target, sns, sqs)) })
		if slices.Sort(changes); !slices.Equal(changes, []string{added(sns), added(sqs)}) {
			s.t.Errorf("the function's changes were %v, want each policy attached once", changes)
		}
	}, permissionSet, conflicting, assignmentsGoSlowly, eitherStale)
}

func TestAnUnexplainedFailureIsNotTriedForEver(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.behaves(func(b *awssim.Behaviour) { b.AssignmentDeletionTime = 24 * time.Hour })
		s.must(s.Cloud.SSO.DeleteAssignment(s.target.name, members[1]))
		before := s.provisionings()
		result := s.halfDeleted("app", s.target, sns)
		s.says(result.Reason, "404 status error")
		s.answeredWithin(30*time.Minute, result)
		if tries := s.provisionings() - before; tries < 2 || tries > 12 {
			s.t.Errorf("%d provisionings, want more than one and at most 12", tries)
		}
		s.behaves(func(b *awssim.Behaviour) { b.AssignmentDeletionTime = 0 })
		s.owesProvisioning()
		s.destroy("app")
	}, permissionSet, conflicting)
}

func TestAUsersNameIsNeverReadAsAWSsWords(t *testing.T) {
	for _, missing := range []string{"/ServiceQuotasReader", "/LimitExceededAlarms", "/quota/PoliciesPerRole", "/Old2"} {
		t.Run(nameOf(missing), func(t *testing.T) {
			tell(t, func(s *story) {
				s.inMembers("/Old")
				s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[0], Policies: []string{"/Old", missing}})
				s.deploy("app", resources{"Access": s.target.gets("/Old")})
				s.changesAre([]string{added(missing), removed(missing)}, func() {
					s.deployFails("app", resources{"Access": s.target.gets(missing)}, nameOf(missing), members[1])
				})
				s.has(s.target, "/Old")
			}, permissionSet, conflicting)
		})
	}
}

func TestAKeyFaultIsNotAMissingSet(t *testing.T) {
	for _, fault := range []string{awssim.KeyNotFound, awssim.KeyDisabled, awssim.KeyAccessDenied} {
		for _, from := range []string{"sso", "Detach", "Provision", "DescribePermissionSetProvisioning"} {
			t.Run(fault+" from "+from, func(t *testing.T) {
				tell(t, func(s *story) {
					s.deploy("app", resources{"Access": s.target.gets(sns)})
					s.intercept(func(call awssim.Call) awssim.Fault {
						if calls(from)(call) {
							s.behaves(func(b *awssim.Behaviour) { b.KeyFault = fault })
						}
						return awssim.Fault{}
					})
					s.owesProvisioning(s.target)
					s.withdraws(s.target, sns)
					s.deleteFails("app", "KMS", "key", fault)
					s.intercept(nil)
					s.behaves(func(b *awssim.Behaviour) { b.KeyFault = "" })
					s.owesProvisioning()
					s.destroy("app")
					s.has(s.target)
				}, permissionSet)
			})
		}
	}
}

func TestTheRoleMayUseTheInstancesKey(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.destroy("app")
	}, permissionSet, where(func(b *awssim.Behaviour) { b.CustomerKey = true }))
}

func TestADelegatedAdministratorMeetsASetInTheManagementAccount(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.must(s.Cloud.SSO.Assign(s.target.name, thirdMember))
		s.changesNothing(func() {
			s.firstFailure(s.try("new", resources{"Access": s.target.gets(sqs)}), "delegated administrator", "management account")
			s.doesNotSay(s.deleteFails("app", "delegated administrator", "assignments").Reason, "allow-list")
		})
		s.must(s.Cloud.SSO.Unassign(s.target.name, thirdMember))
		s.destroy("app")
		s.destroy("new")
		s.has(s.target)
	}, permissionSet, where(func(b *awssim.Behaviour) { b.ManagementAccount = thirdMember }))
}

func (s *story) doesNotSay(text, word string) {
	s.t.Helper()
	if strings.Contains(text, word) {
		s.t.Errorf("want no %q in: %s", word, text)
	}
}

var inManagementAccount = where(func(b *awssim.Behaviour) { b.ManagementAccount = account })

func TestTheManagementAccountNeedsItsParameter(t *testing.T) {
	tell(t, func(s *story) {
		s.must(s.Cloud.SSO.Assign(s.target.name, account))
		s.owesProvisioning(s.target)
		s.firstFailure(s.try("app", resources{"Access": s.target.gets(sns)}), "management account", "ProvisionManagementAccount")
		s.has(s.target)
	}, permissionSet, inManagementAccount)
}

func TestTheManagementAccountIsProvisionedWithItsParameter(t *testing.T) {
	tell(t, func(s *story) {
		s.must(s.Cloud.SSO.Assign(s.target.name, account))
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.accountHas(account, sns)
		s.destroy("app")
		s.accountHas(account)
	}, permissionSet, inManagementAccount, provider("ProvisionManagementAccount", "true"),
		either("certificate rolled over", func(s *setup) { s.Cloud.Behaviour.CertificateRolledOver = true }))
}

func TestTheProviderIsPointedAtAReplicaRegion(t *testing.T) {
	for _, code := range []string{"ValidationException", "AccessDeniedException", "ResourceNotFoundException"} {
		t.Run(code, func(t *testing.T) {
			tell(t, func(s *story) {
				for i, r := range []resource{s.target.gets(sns), s.target.gets(sns).with("PermissionSetArn", nil).with("PermissionSetName", "app")} {
					s.firstFailure(s.try(fmt.Sprint("app", i), resources{"Access": r}), "replica", "IdentityCenterRegion", "eu-west-1")
				}
			}, permissionSet, provider("IdentityCenterRegion", "us-east-1"), with(func(s *setup) {
				s.Cloud.SSORegion, s.Cloud.Behaviour.ReplicaRegion, s.Cloud.Behaviour.ReplicaError = "eu-west-1", "us-east-1", code
			}))
		})
	}
}

func TestTheInstanceIsDeletedBeforeTheStack(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.Cloud.SSO.DeleteInstance(byHand)
		s.doesNotSay(s.deleteFails("app", "instance", "deleted", "--retain-resources").Reason, "allow-list")
		s.succeeded(s.tryDelete("app", stacksim.Options{Skip: []string{"Access"}}))
	}, permissionSet)
}

func TestAClosedAccountAtDeleteHasARemedyThatNeedsNoUpdate(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[0], Closed: true})
		reason := s.halfDeleted("app", s.target, sns).Reason
		s.says(reason, "closed", members[0], "SkipAccounts")
		s.doesNotSay(reason, "Provision to false")
		s.Setenv("POLICYLATCH_SKIP_ACCOUNTS", members[0])
		s.destroy("app")
		s.accountHas(members[1])
	}, permissionSet, conflicting, eitherStop)
}
