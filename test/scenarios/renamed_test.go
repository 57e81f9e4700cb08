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

// renameUnseen renames the story's target, and does not wait until reads show that.
func (s *story) renameUnseen(name string) target {
	s.t.Helper()
	time.Sleep(2 * time.Minute)
	s.must(s.Cloud.IAM.Rename(s.target.kind, s.target.name, name, ""))
	// The checks go by name, so they must not look for what people attached under the old one.
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.history.foreign)
	return target{s.target.kind, name}
}

func TestAStackIsDeletedAfterARenameThatItNeverFollowed(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin, ec2)
		s.deploy("app", resources{
			"Access": s.target.gets(sns, admin), "Twin": s.target.gets(sns, sqs), "Adopter": s.target.gets(ec2).with("IfAlreadyAttached", "Adopt"),
		})
		s.deploy("other", resources{"Access": s.target.gets(sqs)})
		renamed := s.renameUnseen("renamed")
		if s.is("another takes the name") {
			s.attachByHand(s.create(s.target.kind, s.target.name), sns)
			s.withdraws(s.target, sqs) // The newcomer gets nothing that was declared for its namesake.
			time.Sleep(time.Minute)
		}
		s.destroy("app")
		s.has(renamed, admin, sqs)
		s.destroy("other")
		s.has(renamed, admin)
		if s.is("another takes the name") {
			s.has(s.target, sns)
		}
	}, usersAndGroups, cases("the name is free", "another takes the name"), oneAtATime(eitherStale[:1], veryStale))
}

func TestABoundaryGoesAfterARenameThatItsStackNeverFollowed(t *testing.T) {
	tell(t, func(s *story) {
		original := ""
		if s.is("it replaced another") {
			original = ec2
			s.boundByHand(s.target, original)
		}
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3).with("IfAlreadyAttached", "Adopt")})
		renamed := s.renameUnseen("renamed")
		s.excused.orphans = append(s.excused.orphans, newGrant(renamed, ec2, true))
		s.destroy("app")
		s.hasBoundary(renamed, original)
	}, kinds(awssim.User), cases("there was none", "it replaced another"), eitherStale)
}

func TestTheLogicalIdChangesInTheSameDeployAsTheName(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Old": s.target.gets(sns, sqs)})
		renamed := s.rename("renamed")
		s.changesAre([]string{removed(sqs)}, func() { s.deploy("app", resources{"New": renamed.gets(sns)}) })
		s.destroy("app")
		s.has(renamed)
	}, usersAndGroups, eitherStale)
}

func TestTwinsFollowARenameTogether(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns), "Twin": s.target.gets(sns)})
		renamed := s.renameUnseen("renamed")
		s.changesNothing(func() { s.deploy("app", resources{"Access": renamed.gets(sns), "Twin": renamed.gets(sns)}) })
		s.destroy("app")
		s.has(renamed)
	}, usersAndGroups, oneAtATime(eitherStale[:1], veryStale))
}

func TestAStackThatKeepsTheOldNameKeepsItsPolicy(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("first", resources{"Access": s.target.gets(sns)})
		s.deploy("second", resources{"Access": s.target.gets(sns)})
		renamed := s.rename("renamed")
		s.orphans(renamed, sns)
		s.changesNothing(func() {
			s.deploy("first", resources{"Access": renamed.gets(sns).with("IfAlreadyAttached", "Fail")})
			s.destroy("first")
		})
		s.destroy("second")
		s.has(renamed)
	}, usersAndGroups)
}

func TestTheBoundaryInForceGoesWithTheLastOfSeveralClaimsOnAnOldName(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Older": s.target.boundedBy(s3), "Newer": s.target.boundedBy(ec2).after("Older")})
		renamed := s.rename("renamed")
		s.destroy("app")
		s.hasBoundary(renamed, "")
	}, kinds(awssim.User))
}

func TestAFailedUpdateGrantsNothingToAPrincipalThatWasMadeAnewAndRenamed(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		time.Sleep(2 * time.Minute)
		s.remove(s.target)
		s.create(s.target.kind, s.target.name)
		time.Sleep(2 * time.Minute)
		s.deploy("other", resources{"Access": s.target.gets(sqs)})
		renamed := s.rename("renamed")
		s.orphans(renamed, sqs)
		s.deployFails("app", resources{"Access": renamed.gets(sns, missingPolicy)}, nameOf(missingPolicy))
		s.has(renamed, sqs)
	}, usersAndGroups)
}
