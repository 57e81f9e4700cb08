package scenarios

import (
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

var usersAndGroups = kinds(awssim.User, awssim.Group)

// rename renames the story's target in place, and waits until every read shows it.
func (s *story) rename(name string) target {
	s.t.Helper()
	s.must(s.Cloud.IAM.Rename(s.target.kind, s.target.name, name, ""))
	time.Sleep(s.setup.Cloud.Behaviour.StaleFor)
	return target{s.target.kind, name}
}

func TestAPolicyGoesWithItsClaimAfterARenameInPlace(t *testing.T) {
	tell(t, func(s *story) {
		access := func(t target) resources {
			if s.is("one policy to many") {
				return resources{"Access": {Type: "Custom::PolicyAttachment", Properties: properties{"PolicyArn": sns, string(t.kind) + "s": []string{t.name}}}}
			}
			return resources{"Access": t.gets(sns)}
		}
		s.deploy("app", access(s.target))
		renamed := s.rename("renamed")
		s.changesNothing(func() { s.deploy("app", access(renamed)) })
		s.has(renamed, sns)
		s.destroy("app")
		s.has(renamed)
	}, usersAndGroups, cases("many policies to one", "one policy to many"), eitherStale)
}

func TestARenameAndAChangeOfPolicyInOneDeploy(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns, sqs)})
		renamed := s.rename("renamed")
		s.deploy("app", resources{"Access": renamed.gets(sns, s3)})
		s.has(renamed, sns, s3)
		s.destroy("app")
		s.has(renamed)
	}, usersAndGroups)
}

func TestKeepSurvivesARenameInPlace(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.deploy("app", resources{"Access": s.target.gets(sns, admin)})
		renamed := s.rename("renamed")
		s.deploy("app", resources{"Access": renamed.gets(sns, admin)})
		s.destroy("app")
		s.has(renamed, admin)
	}, usersAndGroups)
}

func TestTwoStacksFollowARenameInTurn(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("first", resources{"Access": s.target.gets(sns)})
		s.deploy("second", resources{"Access": s.target.gets(sns)})
		renamed := s.rename("renamed")
		s.changesNothing(func() {
			s.deploy("first", resources{"Access": renamed.gets(sns)})
			s.deploy("second", resources{"Access": renamed.gets(sns)})
			s.destroy("first")
		})
		s.destroy("second")
		s.has(renamed)
	}, usersAndGroups)
}

func TestABoundaryGoesWithItsClaimAfterARenameInPlace(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		renamed := s.rename("renamed")
		s.deploy("app", resources{"Boundary": renamed.boundedBy(s3)})
		s.hasBoundary(renamed, s3)
		s.destroy("app")
		s.hasBoundary(renamed, "")
	}, kinds(awssim.User))
}
