package scenarios

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func writesAtMost(attaches int) map[string]int {
	return map[string]int{"Attach": attaches, "Detach": 0, "PutRolePermissionsBoundary": 0, "PutUserPermissionsBoundary": 0}
}

func TestAnUpdateWritesOnlyWhatItChanges(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns, sqs)})
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(1), func() { s.deploy("app", resources{"Access": s.target.gets(sns, sqs, s3)}) })
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(0), func() {
			s.deploy("app", resources{"Access": s.target.gets(sns, sqs, s3).with("IfAlreadyAttached", "Adopt")})
		})
	}, everyKind)
}

func TestAnUnchangedBoundaryIsNotWrittenAgain(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(0), func() {
			s.deploy("app", resources{"Boundary": s.target.boundedBy(s3).with("IfAlreadyAttached", "Adopt")})
		})
	}, rolesAndUsers)
}

func TestOneMoreRoleIsOneWriteAndAMissingAttachmentIsPutBack(t *testing.T) {
	tell(t, func(s *story) {
		var roles []string
		for i := range 12 {
			roles = append(roles, s.create(awssim.Role, fmt.Sprint("worker", i)).name)
		}
		on := func(n int) resources {
			return resources{"Access": {Type: "Custom::PolicyAttachment", Properties: properties{"PolicyArn": sns, "Roles": roles[:n]}}}
		}
		s.deploy("app", on(10))
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(1), func() { s.deploy("app", on(11)) })
		lost := target{awssim.Role, roles[3]}
		s.detachByHand(lost, sns)
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(2), func() { s.deploy("app", on(12)) })
		s.has(lost, sns)
	})
}

func TestACreateAndAChangedTriggerDoNotBelieveAStaleList(t *testing.T) {
	tell(t, func(s *story) {
		access := s.target.gets(sns)
		s.deploy("app", resources{"Access": access})
		// Each read draws its own age, so one deploy might meet no stale one.
		for i := range 6 {
			time.Sleep(2 * time.Minute)
			s.detachUnseen(s.target, sns)
			switch {
			case s.is("a twin"):
				s.deploy(fmt.Sprint("twin", i), resources{"Access": access})
			case s.is("Trigger"):
				s.deploy("app", resources{"Access": access.with("Trigger", i)})
			default:
				s.deploy("app", resources{"Access": s.target.gets(sns, []string{sqs, s3}[i%2]).with("Trigger", i)})
			}
			if !slices.Contains(s.attached(s.target), sns) {
				s.t.Fatalf("deploy %d succeeded without its policy", i)
			}
		}
	}, bothServices, cases("a twin", "Trigger", "Trigger and another policy"), veryStale)
}

func TestAConflictAndAStaleListDoNotAddUpToAttached(t *testing.T) {
	tell(t, func(s *story) {
		policy := sns
		if s.is("a reference") {
			policy = s.customerPolicy("/team/Deploy")
		}
		s.deploy("app", resources{"Access": s.target.gets(policy)})
		for i := range 6 {
			time.Sleep(2 * time.Minute)
			s.detachUnseen(s.target, policy)
			s.must(s.Cloud.SSO.Busy("", 6*time.Second))
			s.deploy("app", resources{"Access": s.target.gets(policy).with("Trigger", i)})
			if s.accountHas(members[0], policy); s.t.Failed() {
				return
			}
		}
	}, permissionSet, cases("an AWS managed policy", "a reference"), veryStale)
}

// detachUnseen detaches a policy by hand, and does not wait until reads show that.
func (s *story) detachUnseen(t target, policy string) {
	s.t.Helper()
	if t.isSet() {
		s.must(s.Cloud.SSO.Detach(byHand, t.name, policy))
	} else {
		s.must(s.Cloud.IAM.Detach(byHand, t.kind, t.name, policy))
	}
}
