package scenarios

import (
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// neverCreated deploys a stack whose resources succeed but which never completes, and sees it deleted.
func (s *story) neverCreated(template resources) {
	s.t.Helper()
	s.operate(func() {
		options := stacksim.Options{FailAtEnd: true, OnFailureDelete: true, Nested: s.is("nested")}
		if s.is("deleted by hand") {
			options = stacksim.Options{FailAtEnd: true, DisableRollback: true}
		}
		result := s.try("app", template, options)
		if s.noResourceFailed(result); s.is("deleted by hand") {
			time.Sleep(time.Hour)
			result = s.destroy("app")
		}
		s.says(result.Status, "DELETE_COMPLETE")
	})
}

var (
	everyFailedCreation = cases("OnFailure is DELETE", "nested", "deleted by hand")
	eitherUpdateTime    = either("a rollback moves the update time", func(s *setup) { s.Stacks.RollbackMovesUpdateTime = true })
)

func TestAStackThatWasNeverCreatedLeavesWhatItAdopted(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, sns)
		s.neverCreated(resources{"Access": s.target.gets(sns, sqs).with("IfAlreadyAttached", "Adopt")})
		s.has(s.target, sns)
	}, bothServices, everyFailedCreation)
}

func TestAStackThatWasNeverCreatedPutsBackWhatExclusiveRemoved(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin, ec2)
		s.neverCreated(resources{"Only": s.target.getsOnly(sns)})
		s.has(s.target, admin, ec2)
	}, bothServices, everyFailedCreation, eitherUpdateTime)
}

func TestAStackThatWasNeverCreatedForcesNothingOffAnOldRole(t *testing.T) {
	tell(t, func(s *story) {
		s.must(s.Cloud.IAM.SetTags(s.target.kind, s.target.name, map[string]string{forceDetachTag: "true"}))
		s.attachByHand(s.target, ec2)
		s.changesNothing(func() { s.neverCreated(resources{"Teardown": forceDetachOf(s.target.kind, s.target.name)}) })
	}, rolesAndUsers, everyFailedCreation)
}

func TestAStackThatWasCreatedIsDeletedAsEver(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, sns, admin)
		template := resources{"Only": s.target.getsOnly(sns).with("IfAlreadyAttached", "Adopt")}
		s.deploy("app", template, stacksim.Options{OnFailureDelete: true})
		template["More"] = s.target.gets(sqs)
		s.deployAndRollBack("app", template) // Its events now run to several pages, and end in a rollback.
		s.destroy("app")
		s.has(s.target)
	}, bothServices, manyPages)
}

func TestARollbackIsUndoneWhateverTheUpdateTimeSays(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin, sns)
		s.deploy("app", resources{})
		only := s.target.getsOnly(sns).with("IfAlreadyAttached", "Adopt")
		s.rolledBack(s.failsLate("app", resources{"Only": only}, func() {}))
		s.has(s.target, admin, sns)
	}, bothServices, eitherUpdateTime)
}

func TestCloudFormationsOwnPropertiesDoNotHideARollback(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		first := s.target.gets(sns).with("ServiceTimeout", "900")
		s.deploy("app", resources{"Access": first})
		s.deployAndRollBack("app", resources{"Access": first.with("Exclusive", true)})
		s.has(s.target, sns, admin)
	}, bothServices, eitherTimeoutPlace, with(func(s *setup) { s.Stacks.TimeoutMovesAfterCreate = true }), everyRollback)
}

// retire deletes or deprecates a policy, which the checks then no longer expect on the target.
func (s *story) retire(policy string, boundary bool) {
	s.t.Helper()
	if s.is("deleted") {
		s.must(s.Cloud.IAM.DeletePolicy(policy))
	} else {
		s.must(s.Cloud.IAM.Deprecate(policy))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.history.foreign, newGrant(s.target, policy, boundary))
}

// doomedPolicy is one that retire can take.
func (s *story) doomedPolicy() string {
	if s.is("deleted") {
		return s.policy("/team/Retired")
	}
	return kinesis
}

// A permission set takes a reference to a policy that is gone, so only a deprecated one is refused there.
var everyRetirement = variants{
	{"deprecated", func(*setup) {}}, {"deleted", func(*setup) {}},
	{"deprecated on a permission set", func(s *setup) { s.Kind = awssim.PermissionSetKind }},
}

// toldNotRestored fails the test unless an answer, the history and the alarm's metric all tell of the policy.
func (s *story) toldNotRestored(result stacksim.Result, policy string, mentionsBefore int) {
	s.t.Helper()
	s.says(successReasons(result), nameOf(policy))
	if s.mentionsInHistory(policy) <= mentionsBefore {
		s.t.Errorf("the history does not say that %s was not put back", policy)
	}
	if s.metric("NotRestored") == 0 {
		s.t.Error("NotRestored was not counted")
	}
}

func TestARollbackSaysWhatItCouldNotPutBack(t *testing.T) {
	tell(t, func(s *story) {
		doomed, mentions := s.doomedPolicy(), 0
		s.attachByHand(s.target, doomed, ec2)
		if s.is("of an update") {
			s.deploy("app", resources{"Only": s.target.gets(sns)})
		}
		result := s.rolledBack(s.failsLate("app", resources{"Only": s.target.getsOnly(sns)}, func() {
			s.retire(doomed, false)
			mentions = s.mentionsInHistory(doomed)
		}))
		s.toldNotRestored(result, doomed, mentions)
		if s.is("of an update") {
			s.destroy("app")
		}
		s.has(s.target, ec2)
	}, everyRetirement, cases("of a creation", "of an update"))
}

func TestTheBoundaryThatAdoptReplacedIsGone(t *testing.T) {
	tell(t, func(s *story) {
		old, mentions := s.doomedPolicy(), 0
		s.boundByHand(s.target, old)
		s.excused.orphans = append(s.excused.orphans, newGrant(s.target, s3, true))
		template := resources{"Boundary": s.target.boundedBy(s3).with("IfAlreadyAttached", "Adopt")}
		retire := func() { s.retire(old, true); mentions = s.mentionsInHistory(old) }
		var result stacksim.Result
		if s.is("at a rollback") {
			result = s.rolledBack(s.failsLate("app", template, retire))
		} else {
			s.deploy("app", template)
			retire()
			result = s.destroy("app")
		}
		s.hasBoundary(s.target, s3)
		s.says(successReasons(result), nameOf(s3))
		s.toldNotRestored(result, old, mentions)
	}, everyRetirement, cases("at a Delete", "at a rollback"))
}

func TestADeleteSaysWhatKeepLeaves(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.deploy("app", resources{"Access": s.target.gets(admin, sns)})
		var result stacksim.Result
		if s.is("taken off the list") {
			result = s.deploy("app", resources{"Access": s.target.gets(sqs)})
		} else {
			result = s.destroy("app")
		}
		s.says(successReasons(result), nameOf(admin), "Keep")
		s.doesNotSay(successReasons(result), nameOf(sns))
		s.counted("NotRestored", 0)
	}, everyKind, cases("deleted with its stack", "taken off the list"))
}

func TestADeleteSaysThatKeepLeavesABoundary(t *testing.T) {
	tell(t, func(s *story) {
		s.boundByHand(s.target, s3)
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		s.says(successReasons(s.destroy("app")), nameOf(s3), "Keep")
		s.hasBoundary(s.target, s3)
	}, bothServices)
}
