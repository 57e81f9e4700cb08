package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

var everyBoundable = kinds(awssim.Role, awssim.User, awssim.PermissionSetKind)

// boundedBy is the resource that sets the target's boundary: an ARN, or a reference as "/path/Name".
func (t target) boundedBy(policy string) resource {
	property := "PolicyArn"
	if strings.HasPrefix(policy, "/") {
		property = "CustomerManagedPolicyReference"
	}
	return resource{Type: "Custom::PermissionsBoundaryAttachment", Properties: properties{t.property(): t.name, property: policy}}
}

func (s *story) boundByHand(t target, policy string) {
	s.t.Helper()
	s.editByHand(t, []string{policy}, s.Cloud.IAM.SetBoundary, s.Cloud.SSO.SetBoundary)
}

// hasBoundary fails the test unless that is the boundary, in a permission set's accounts too. "" is none.
func (s *story) hasBoundary(t target, want string) {
	s.t.Helper()
	if state, _ := s.state(t); state.Boundary != want {
		s.t.Errorf("%s %s has the boundary %q, want %q", t.kind, t.name, state.Boundary, want)
	}
	set, _ := s.Cloud.SSO.Get(t.name)
	for member, state := range set.Accounts {
		if state.Boundary != want {
			s.t.Errorf("account %s has the boundary %q, want %q", member, state.Boundary, want)
		}
	}
}

func TestABoundaryIsSetChangedAndRemoved(t *testing.T) {
	tell(t, func(s *story) {
		for _, boundary := range []string{s3, s.customerPolicy("/boundaries/Ceiling"), sqs} {
			s.deploy("app", resources{"Boundary": s.target.boundedBy(boundary)})
			s.hasBoundary(s.target, boundary)
		}
		s.changesNothing(func() { s.deploy("app", resources{"Renamed": s.target.boundedBy(sqs)}) })
		s.deploy("app", resources{"RenamedAndChanged": s.target.boundedBy(s3)})
		s.hasBoundary(s.target, s3)
		s.destroy("app")
		s.hasBoundary(s.target, "")
		s.has(s.target)
	}, everyBoundable, eitherStale)
}

func TestABoundaryIsShared(t *testing.T) {
	tell(t, func(s *story) {
		template := resources{"Boundary": s.target.boundedBy(s3)}
		s.deploy("first", template)
		s.changesNothing(func() {
			s.deploy("second", template)
			s.destroy("first")
		})
		s.destroy("second")
		s.hasBoundary(s.target, "")
	}, everyBoundable, eitherStale)
}

func TestABoundaryIsContested(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("security", resources{"Boundary": s.target.boundedBy(s3)})
		s.deploy("twin", resources{"Boundary": s.target.boundedBy(s3)})
		s.changesNothing(func() {
			s.deployFails("twin", resources{"Boundary": s.target.boundedBy(admin)}, "security", nameOf(s3))
			s.destroy("twin")
			s.deployFails("rival", resources{"Boundary": s.target.boundedBy(admin).with("IfAlreadyAttached", "Adopt")}, "security", nameOf(s3))
		})
		s.hasBoundary(s.target, s3)
	}, everyBoundable)
}

func TestTheBoundaryBeforeReturnsWhenTheNewestClaimGoes(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Old": s.target.boundedBy(s3)})
		s.deploy("app", resources{"Old": s.target.boundedBy(s3), "New": s.target.boundedBy(sqs)})
		s.hasBoundary(s.target, sqs)
		s.deploy("app", resources{"Old": s.target.boundedBy(s3)})
		s.hasBoundary(s.target, s3)
	}, everyBoundable, eitherStale)
}

func TestABoundaryRollsBack(t *testing.T) {
	tell(t, func(s *story) {
		s.deployAndRollBack("created", resources{"Boundary": s.target.boundedBy(s3)})
		s.hasBoundary(s.target, "")
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		s.deployAndRollBack("app", resources{"Boundary": s.target.boundedBy(sqs)})
		s.hasBoundary(s.target, s3)
		s.deployFails("app", resources{"Boundary": s.target.boundedBy(missingPolicy)}, nameOf(missingPolicy))
		s.hasBoundary(s.target, s3)
		s.destroy("app")
		s.hasBoundary(s.target, "")
	}, everyBoundable, everyRollback)
}

func TestAnUnclaimedBoundaryIsReplacedOnlyWithAdoptAndIsPutBack(t *testing.T) {
	tell(t, func(s *story) {
		s.boundByHand(s.target, ec2)
		ours := s.target.boundedBy(s3)
		s.changesNothing(func() {
			s.deployFails("keep", resources{"Boundary": ours}, nameOf(ec2), "Adopt")
			s.deployFails("fail", resources{"Boundary": ours.with("IfAlreadyAttached", "Fail")}, nameOf(ec2))
		})
		ours = ours.with("IfAlreadyAttached", "Adopt")
		s.deployAndRollBack("undone", resources{"Boundary": ours})
		s.hasBoundary(s.target, ec2)
		s.deploy("app", resources{"Boundary": ours})
		s.hasBoundary(s.target, s3)
		s.deploy("app", resources{"Boundary": ours.with("PolicyArn", sqs)})
		s.changesAre([]string{removed(sqs), added(ec2)}, func() { s.destroy("app") })
		s.hasBoundary(s.target, ec2)
	}, everyBoundable, eitherStale)
}

func TestTheSameBoundaryWasThereBefore(t *testing.T) {
	tell(t, func(s *story) {
		s.boundByHand(s.target, s3)
		s.changesNothing(func() {
			s.deployFails("fail", resources{"Boundary": s.target.boundedBy(s3).with("IfAlreadyAttached", "Fail")}, "IfAlreadyAttached")
			s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
			s.destroy("app")
		})
	}, everyBoundable)
}

func TestAPersonSetsABoundaryMomentsAfterOurs(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		s.boundByHand(s.target, ec2)
		s.destroy("app")
		s.hasBoundary(s.target, ec2)
	}, everyBoundable)
}

func TestABoundaryThatAPersonSetMeanwhileStays(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		time.Sleep(time.Hour)
		s.boundByHand(s.target, ec2)
		s.destroy("app")
		s.hasBoundary(s.target, ec2)
	}, everyBoundable)
}

func TestOnePolicyIsBothTheBoundaryAndAttached(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("boundary", resources{"Boundary": s.target.boundedBy(s3)})
		s.deploy("access", resources{"Access": s.target.gets(s3)})
		s.destroy("access")
		s.hasBoundary(s.target, s3)
		s.deploy("access", resources{"Access": s.target.gets(s3)})
		s.destroy("boundary")
		s.hasBoundary(s.target, "")
		s.has(s.target, s3)
	}, everyBoundable)
}

func TestBoundariesHaveAnAllowListOfTheirOwn(t *testing.T) {
	tell(t, func(s *story) {
		s.changesNothing(func() {
			s.deployFails("loose", resources{"Boundary": s.target.boundedBy(admin)}, nameOf(admin), "AllowedBoundaries")
			s.deployFails("attached", resources{"Access": s.target.gets(s3)}, nameOf(s3), "AllowedPolicies")
		})
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		s.destroy("app")

		time.Sleep(time.Hour)
		s.boundByHand(s.target, ec2)
		s.deployFails("adopt", resources{"Boundary": s.target.boundedBy(s3).with("IfAlreadyAttached", "Adopt")}, nameOf(ec2), "AllowedBoundaries")
	}, everyBoundable, provider("AllowedBoundaries", s3), provider("AllowedPolicies", admin))
}

// The role may remove only an allowed boundary, so it is denied once there is none.
func TestTheReplyToABoundarysRemovalIsLost(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		s.strike(1, calls("Delete"), awssim.Fault{LoseReply: true})
		s.destroy("app")
		s.hasBoundary(s.target, "")
	}, everyBoundable, eitherStale, provider("AllowedBoundaries", s3))
}

// When a person has just removed the boundary, the removal is denied while reads still show one.
// To the function, that is a denial which lasts and a boundary that goes within the minute.
func TestADeniedRemovalOfABoundaryFailsOnlyIfAFreshReadShowsIt(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		time.Sleep(time.Hour)
		s.strike(1000, calls("Delete"+string(s.target.kind)+"PermissionsBoundary"), awssim.Fault{Code: "AccessDenied"})
		s.deleteFails("app", "the permissions boundary was not removed", "Access was denied")
		s.hasBoundary(s.target, s3)

		time.Sleep(time.Hour)
		time.AfterFunc(50*time.Second, func() { s.must(s.Cloud.IAM.SetBoundary(byHand, s.target.kind, s.target.name, "")) })
		s.destroy("app")
		s.hasBoundary(s.target, "")
	}, rolesAndUsers)
}

func TestClaimingABoundaryAsItIsGivesNoLeaveToReplaceIt(t *testing.T) {
	tell(t, func(s *story) {
		s.boundByHand(s.target, s3)
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		s.changesNothing(func() {
			s.says(s.rolledBack(s.try("app", resources{"Boundary": s.target.boundedBy(sqs)})).Reason, "Adopt")
		})
		s.deploy("app", resources{"Boundary": s.target.boundedBy(sqs).with("IfAlreadyAttached", "Adopt")})
		s.hasBoundary(s.target, sqs)
		s.destroy("app")
		s.hasBoundary(s.target, s3)
	}, everyBoundable)
}

func TestARollbackOfAMoveToAnotherPrincipalLeavesTheFirstItsBoundary(t *testing.T) {
	tell(t, func(s *story) {
		other := s.create(s.target.kind, "other")
		s.boundByHand(s.target, admin)
		s.boundByHand(other, ec2)
		on := func(t target) resources {
			return resources{"Boundary": t.boundedBy(s3).with("IfAlreadyAttached", "Adopt")}
		}
		s.deploy("app", on(s.target))
		s.deployAndRollBack("app", on(other))
		s.hasBoundary(s.target, s3)
		s.hasBoundary(other, ec2)
		s.destroy("app")
		s.hasBoundary(s.target, admin)
	}, rolesAndUsers, everyRollback)
}

func TestFailRefusesABoundaryThatAnotherClaimFoundThere(t *testing.T) {
	tell(t, func(s *story) {
		s.boundByHand(s.target, s3)
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		failing := resources{"Boundary": s.target.boundedBy(s3).with("IfAlreadyAttached", "Fail")}
		s.deployFails("twin", failing, "IfAlreadyAttached is Fail")
		s.deployFails("app", failing, "IfAlreadyAttached is Fail")
	}, bothServices)
}

func TestABoundaryClaimOnAnEarlierPrincipalContestsNothing(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("old", resources{"Boundary": s.target.boundedBy(s3)})
		time.Sleep(2 * time.Minute)
		s.boundByHand(s.target, "")
		s.remove(s.target)
		s.create(s.target.kind, s.target.name)
		time.Sleep(2 * time.Minute)
		s.deploy("new", resources{"Boundary": s.target.boundedBy(ec2)})
		s.destroy("old")
		s.hasBoundary(s.target, ec2)
	})
}
