package scenarios

import (
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestTheAttachmentWasRemovedByHand(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns, sqs)})
		s.detachByHand(s.target, sns)
		s.changesAre([]string{removed(sqs)}, func() { s.destroy("app") })
	}, everyKind, staleLists)
}

func TestThePolicyWasRemovedByHand(t *testing.T) {
	tell(t, func(s *story) {
		policy := s.policy("/team/Deploy")
		s.deploy("app", resources{"Access": s.target.gets(policy)})
		s.detachByHand(s.target, policy)
		s.must(s.Cloud.IAM.DeletePolicy(policy))
		s.answeredWithin(time.Minute, s.destroy("app"))
	}, everyPrincipal)
}

func TestTheTargetWasRemovedByHand(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.remove(s.target)
		s.answeredWithin(time.Minute, s.destroy("app"))
	}, everyKind, staleLists)
}

func TestATargetUnderAnAllowedPathWasRemovedByHand(t *testing.T) {
	tell(t, func(s *story) {
		worker := target{s.target.kind, "worker"}
		_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: worker.kind, Name: worker.name, Path: "/apps/"})
		s.must(err)
		s.deploy("app", resources{"Access": worker.gets(sns)})
		s.remove(worker)
		s.answeredWithin(time.Minute, s.destroy("app"))
	}, everyPrincipal, eitherPathBlind, provider("AllowedTargets", underApps))
}

const underApps = "arn:*:iam::*:role/apps/*,arn:*:iam::*:user/apps/*,arn:*:iam::*:group/apps/*"

func TestTheTargetIsRemovedBetweenOurReadAndOurDetach(t *testing.T) {
	tell(t, func(s *story) {
		worker := target{awssim.Role, "worker"}
		_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: worker.kind, Name: worker.name, Path: "/apps/"})
		s.must(err)
		s.deploy("app", resources{"Access": worker.gets(sns)})
		s.intercept(func(call awssim.Call) awssim.Fault {
			if calls("Detach")(call) && s.Cloud.IAM.Detach(byHand, worker.kind, worker.name, sns) == nil {
				_ = s.Cloud.IAM.Delete(byHand, worker.kind, worker.name)
			}
			return awssim.Fault{}
		})
		s.destroy("app")
	}, eitherPathBlind, provider("AllowedTargets", underApps))
}

var slowToBeFound = where(func(b *awssim.Behaviour) { b.NotFoundFor, b.StaleFor = 10*time.Second, 5*time.Second })

func TestTheTargetWasCreatedAMomentAgo(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", s.inStack("fresh", sns))
		s.has(target{s.target.kind, "fresh"}, sns)
	}, everyKind, slowToBeFound)
}

func TestThePolicyWasCreatedAMomentAgo(t *testing.T) {
	tell(t, func(s *story) {
		byARN, byName := s.policy("/team/ByArn"), s.policy("/team/ByName")
		s.deploy("app", resources{"ByArn": s.target.gets(byARN), "ByName": s.target.gets("ByName")})
		s.has(s.target, byARN, byName)
	}, everyPrincipal, slowToBeFound)
}

func TestATargetUnderAnAllowedPathWasCreatedAMomentAgo(t *testing.T) {
	tell(t, func(s *story) {
		template := s.inStack("fresh", sns)
		template["Target"] = template["Target"].with("Path", "/apps/")
		s.deploy("app", template)
	}, everyPrincipal, slowToBeFound, eitherPathBlind, provider("AllowedTargets", underApps))
}

func TestTheFunctionsOwnRoleWasCreatedAMomentAgo(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		if s.metric("Retries") == 0 {
			s.t.Error("no call was denied, so the story shows nothing")
		}
	}, bothServices, where(func(b *awssim.Behaviour) { b.FreshRoleDenied = time.Minute + 8*time.Second }))
}

func TestTheTargetDoesNotExist(t *testing.T) {
	tell(t, func(s *story) {
		ghost := s.create(s.target.kind, "ghost")
		s.remove(ghost)
		s.answeredWithin(time.Minute, s.deployFails("app", resources{"Access": ghost.gets(sns)}, ghost.name, "does not exist"))
	}, everyKind, eitherPathBlind, provider("AllowedTargets", underApps+",arn:*:sso:::permissionSet/*"))
}

func TestThePermissionSetsNameIsUnknown(t *testing.T) {
	tell(t, func(s *story) {
		access := s.target.gets(sns).with("PermissionSetArn", nil).with("PermissionSetName", "ghost")
		s.answeredWithin(time.Minute, s.deployFails("app", resources{"Access": access}, "ghost"))
	}, permissionSet)
}

func TestThePolicyDoesNotExist(t *testing.T) {
	tell(t, func(s *story) {
		ghost := awsPolicy + "NoSuchThing"
		s.answeredWithin(time.Minute, s.deployFails("new", resources{"Access": s.target.gets(ghost)}, "NoSuchThing", "does not exist"))
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.answeredWithin(time.Minute, s.deployFails("app", resources{"Access": s.target.gets(ghost)}, "NoSuchThing", "does not exist"))
		s.has(s.target, sns)
	}, everyKind)
}

func TestARequiredPropertyIsMissing(t *testing.T) {
	tell(t, func(s *story) {
		access := s.target.gets(sns)
		s.answeredWithin(time.Second, s.deployFails("no-policy", resources{"Access": s.target.gets()}, "PolicyArn"))
		s.answeredWithin(time.Second, s.deployFails("no-target", resources{"Access": access.with(s.target.property(), nil)}, s.target.property()))
		s.deploy("app", resources{"Access": access})
		s.changesNothing(func() { s.deployFails("app", resources{"Access": s.target.gets()}, "PolicyArn") })
		s.destroy("app")
		s.has(s.target)
	}, everyKind)
}
