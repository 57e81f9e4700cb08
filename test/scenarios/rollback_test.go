package scenarios

import (
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

const missingPolicy = awsPolicy + "NoSuchThing"

func quotaOf(n int) variants {
	return where(func(b *awssim.Behaviour) { b.PolicyQuota, b.SetQuota = n, n })
}

func TestAnUpdateSucceedsAndTheStackRollsBack(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns, s3), "Removed": s.target.gets(ec2)})
		s.deployAndRollBack("app", resources{"Access": s.target.gets(sqs, s3), "Added": s.target.gets(kinesis)})
		s.has(s.target, sns, s3, ec2)
		s.destroy("app")
		s.has(s.target)
	}, everyRollback, oneAtATime(everyKind, everyURLStyle[1:]))
}

func TestAMoveToAnotherTargetRollsBack(t *testing.T) {
	tell(t, func(s *story) {
		other := s.create(s.target.kind, "other")
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.deployAndRollBack("app", resources{"Access": other.gets(sns)})
		s.has(other)
		s.deploy("app", resources{"Access": other.gets(sns)})
		s.has(s.target)
	}, bothServices, everyRollback)
}

func TestAReplacedTargetRollsBack(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", s.inStack("old", sns))
		s.deployAndRollBack("app", s.inStack("new", sns))
		s.has(target{s.target.kind, "old"}, sns)
		s.destroy("app")
	}, bothServices, everyRollback)
}

func TestTheThirdPolicyOfAListCannotBeAttached(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("other", resources{"Access": s.target.gets(sqs)})
		s.deployFails("new", resources{"Access": s.target.gets(sns, sqs, missingPolicy)}, "NoSuchThing")
		s.has(s.target, sqs)

		s.deploy("app", resources{"Access": s.target.gets(s3)})
		s.deployFails("app", resources{"Access": s.target.gets(sns, sqs, missingPolicy)}, "NoSuchThing")
		s.has(s.target, sqs, s3)
	}, bothServices, staleLists)
}

func TestTheThirdTargetOfAListDoesNotExist(t *testing.T) {
	tell(t, func(s *story) {
		user := s.create(awssim.User, "ada")
		s.deployFails("app", resources{"Sns": {Type: "Custom::PolicyAttachment", Properties: properties{
			"PolicyArn": sns, "Roles": []string{"app"}, "Users": []string{"ada"}, "Groups": []string{"ghosts"},
		}}}, "ghosts")
		s.has(s.target)
		s.has(user)
	})
}

func TestAPolicyIsSwappedOnATargetAtItsQuota(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns, s3), "Other": s.target.gets(ec2)})
		swapped := resources{"Access": s.target.gets(sqs, s3), "Other": s.target.gets(ec2)}
		s.yields(s.target, sns)
		s.deployAndRollBack("app", swapped)
		s.has(s.target, sns, s3, ec2)
		s.changesAre([]string{removed(sns), added(sqs)}, func() { s.deploy("app", swapped) })
	}, oneAtATime(everyKind, everyRollback[1:], eitherStale[1:]), quotaOf(3))
}

func TestWhatYieldedComesBackWhenTheSwapFails(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns, s3)})
		s.yields(s.target, sns)
		s.deployFails("app", resources{"Access": s.target.gets(sqs, ec2, s3)}, "quota")
		s.has(s.target, sns, s3)
	}, everyKind, quotaOf(2))
}

func TestWhatAnotherOwnerClaimsNeverYields(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.deploy("other", resources{"Access": s.target.gets(sns)})
		s.changesNothing(func() { s.deployFails("app", resources{"Access": s.target.gets(sqs)}, "quota") })
	}, everyKind, quotaOf(1))
}

func TestTheQuotaShowsOnlyInProvisioning(t *testing.T) {
	tell(t, func(s *story) {
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[1], RoleQuota: 2})
		s.deploy("app", resources{"Access": s.target.gets(sns, s3)})
		s.yields(s.target, sns)
		s.deployAndRollBack("app", resources{"Access": s.target.gets(sqs, s3)})
		s.has(s.target, sns, s3)
		s.deploy("app", resources{"Access": s.target.gets(sqs, s3)})
		s.has(s.target, sqs, s3)
		s.deployFails("more", resources{"Access": s.target.gets(ec2)}, "quota", members[1])
	}, permissionSet, everyRollback)
}

func TestAFailedDeployIsRetriedWithTheSameRequestId(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{})
		template := resources{"Access": s.target.gets(sns)}
		s.strike(always, calls("Attach"), awssim.Fault{Code: "AccessDenied", Status: 403})
		failed := s.deployFails("app", template, "AccessDenied")
		s.intercept(nil)
		if retried := s.deploy("app", template); retried.Exchanges[0].RequestID != failed.Exchanges[0].RequestID {
			s.t.Error("the retry has another RequestId, so the story shows nothing")
		}
		s.has(s.target, sns)
	}, bothServices, everyURLStyle, with(func(s *setup) { s.Stacks.ReuseRequestIDs = true }))
}

func TestAFailedUpdateIsRetriedWithTheSameRequestId(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		template := resources{"Access": s.target.gets("arn:aws:iam::" + account + ":policy/Late")}
		s.deployFails("app", template, "Late")
		late := s.policy("/Late")
		s.deploy("app", template)
		s.has(s.target, late)
	}, everyURLStyle, with(func(s *setup) { s.Stacks.ReuseRequestIDs = true }))
}

// unhealable is how long a resource may take to fail when waiting cannot help.
const unhealable = 10 * time.Second

func TestThePolicyCannotBeAttached(t *testing.T) {
	tell(t, func(s *story) {
		reserved := awsPolicy + "aws-service-role/AmazonECSServiceRolePolicy"
		s.answeredWithin(unhealable, s.deployFails("app", resources{"Access": s.target.gets(reserved)}, nameOf(reserved), "Use a policy of your own"))
	}, everyPrincipal)
}

func TestTheRoleIsProtected(t *testing.T) {
	tell(t, func(s *story) {
		for name, path := range map[string]string{"AWSServiceRoleForECS": "/aws-service-role/ecs.amazonaws.com/", "AWSReservedSSO_Admin_0123": "/aws-reserved/sso.amazonaws.com/"} {
			_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: name, Path: path})
			s.must(err)
			s.answeredWithin(unhealable, s.deployFails("app", resources{"Access": target{awssim.Role, name}.gets(sns)}, name, "protected", "permission set"))
			s.destroy("app")
		}
	})
}

func TestTheTargetIsAtItsQuota(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, sqs, s3)
		s.answeredWithin(unhealable, s.deployFails("app", resources{"Access": s.target.gets(sns)}, s.target.name, "quota", nameOf(sns), "Detach one"))
	}, everyKind, quotaOf(2))
}

func TestThePrincipalIsDeletedAndMadeAgain(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, sns) // That it was found on the old one must not keep it on the new one.
		s.deploy("app", resources{"Access": s.target.gets(sns).with("Trigger", "1")})
		s.deploy("idle", resources{"Access": s.target.gets(sqs)})
		s.remove(s.target)
		s.create(s.target.kind, "app")
		s.deploy("app", resources{"Access": s.target.gets(sns).with("Trigger", "2")})
		s.has(s.target, sns)
		s.destroy("app")
		s.destroy("idle")
		s.has(s.target)
	}, everyPrincipal)
}

func TestDeleteLeavesWhatAPersonGaveTheNewPrincipal(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.remove(s.target)
		time.Sleep(5 * time.Second) // IAM dates a principal in whole seconds, and by a clock of its own.
		s.attachByHand(s.create(s.target.kind, "app"), sns)
		s.changesNothing(func() { s.destroy("app") })
	}, everyPrincipal)
}

func TestThePermissionSetIsDeletedAndMadeAgain(t *testing.T) {
	tell(t, func(s *story) {
		byName := s.target.gets(sns).with("PermissionSetArn", nil).with("PermissionSetName", "app")
		s.deploy("app", resources{"Access": byName.with("Trigger", "1")})
		s.remove(s.target)
		s.operate(func() {
			s.target = s.create(s.target.kind, "app")
			s.deploy("app", resources{"Access": byName.with("Trigger", "2")})
		})
		s.has(s.target, sns)
		s.destroy("app")
		s.has(s.target)
	}, permissionSet)
}

func TestAResourceFailsWithRollbackDisabled(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, s3, ec2)
		template := resources{"Access": s.target.gets(sns)}
		s.says(s.try("stuck", template, stacksim.Options{DisableRollback: true}).Status, "CREATE_FAILED")
		s.detachByHand(s.target, s3, ec2)
		s.changesAre([]string{added(sqs)}, func() { s.deploy("other", resources{"Access": s.target.gets(sqs)}) })
		s.deploy("stuck", template, stacksim.Options{DisableRollback: true})
		s.has(s.target, sns, sqs)
	}, everyKind, quotaOf(2), either("delete before retry", func(s *setup) { s.Stacks.DeleteBeforeRetry = true }))
}

func TestAnUpdateFailsWithRollbackDisabled(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("stuck", resources{"Access": s.target.gets(s3)})
		s.says(s.try("stuck", resources{"Access": s.target.gets(sns, missingPolicy)}, stacksim.Options{DisableRollback: true}).Status, "UPDATE_FAILED")
		s.changesAre([]string{added(sqs)}, func() { s.deploy("other", resources{"Access": s.target.gets(sqs)}) })
		s.rolledBack(s.attempt(func() (stacksim.Result, error) { return s.Engine.Rollback("stuck", stacksim.Options{}) }))
		s.has(s.target, s3, sqs)
	}, bothServices)
}

func TestADeployThatAdoptedAPolicyRollsBack(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, sns)
		adopting := func(policies ...string) resources {
			return resources{"Access": s.target.gets(policies...).with("IfAlreadyAttached", "Adopt")}
		}
		s.changesNothing(func() { s.deployAndRollBack("new", adopting(sns)) })
		s.deploy("app", adopting(sqs))
		s.changesNothing(func() { s.deployAndRollBack("app", adopting(sqs, sns)) })
		s.destroy("app")
		s.has(s.target, sns)
	}, oneAtATime(everyKind, everyRollback[1:]))
}

func TestAChangeFromKeepToAdoptRollsBack(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, sns)
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.deployAndRollBack("app", resources{"Access": s.target.gets(sns).with("IfAlreadyAttached", "Adopt")})
		s.destroy("app")
		s.has(s.target, sns)
	}, bothServices)
}

func TestOnlyTheRootOfANestedStackShowsTheRollback(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, sns)
		s.changesAre([]string{added(sqs), removed(sqs)}, func() {
			s.try("nested", resources{"Access": s.target.gets(sns, sqs).with("IfAlreadyAttached", "Adopt")}, stacksim.Options{Nested: true, FailAtEnd: true})
		})
		s.has(s.target, sns)
	}, bothServices)
}

func TestARollbackOfAMoveToAnotherTargetLeavesBothAsTheyWere(t *testing.T) {
	tell(t, func(s *story) {
		other := s.create(s.target.kind, "other")
		s.attachByHand(s.target, sns, admin)
		s.attachByHand(other, sns, ec2)
		on := func(t target) resources {
			return resources{"Access": t.gets(sns, sqs).with("IfAlreadyAttached", "Adopt").with("Exclusive", s.is("exclusive"))}
		}
		s.deploy("app", on(s.target))
		before := s.attached(s.target)
		s.deployAndRollBack("app", on(other))
		s.has(s.target, before...)
		s.has(other, sns, ec2)
	}, everyKind, everyRollback, cases("shared", "exclusive"))
}
