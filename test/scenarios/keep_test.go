package scenarios

import "testing"

// In these stories an exclusive resource meets a policy that must stay.

const quarantine = awsPolicy + "AWSCompromisedKeyQuarantineV3"

func TestKeepHoldsWhenAnExclusiveResourceIsDeleted(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		exclusive, other := s.target.getsOnly(admin, sns), s.target.gets(admin)
		switch {
		case s.is("an exclusive policy"):
			exclusive = onlyOn(admin, s.target)
		case s.is("two lists"):
			other = s.target.getsOnly(sqs)
		}
		s.deploy("exclusive", resources{"Only": exclusive})
		s.deploy("other", resources{"Access": other})
		first, last := "exclusive", "other"
		if s.is("the exclusive one last") {
			first, last = last, first
		}
		s.says(successReasons(s.destroy(first))+successReasons(s.destroy(last)), admin+" stays", "Keep")
		s.has(s.target, admin)
	}, cases("a list", "an exclusive policy", "two lists"), cases("the exclusive one first", "the exclusive one last"))
}

func TestKeepHoldsWhenItsStackIsDeletedBeforeTheList(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.deploy("app", resources{"Access": s.target.gets(admin)})
		s.deploy("app", resources{"Access": s.target.gets(admin).after("Only"), "Only": s.target.getsOnly(sns)})
		s.destroy("app")
		s.has(s.target, admin)
	}, bothServices)
}

func TestAPolicyThatIsStruckFromAnExclusiveListGoes(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.deploy("app", resources{"Only": s.target.getsOnly(admin, sns)})
		id := "Only"
		if s.is("under a new logical id") {
			id = "Renamed"
		}
		s.deployAndRollBack("app", resources{id: s.target.getsOnly(sns)})
		s.has(s.target, admin, sns)
		s.deploy("app", resources{id: s.target.getsOnly(sns)})
		s.has(s.target, sns)
	}, bothServices, cases("in place", "under a new logical id"), everyRollback, provider("AllowedRemovals", "none"))
}

func TestAPrincipalThatIsStruckFromAnExclusivePolicyLosesItUnlessExcepted(t *testing.T) {
	tell(t, func(s *story) {
		struck, excepted := s.create(s.target.kind, "struck"), s.create(s.target.kind, "excepted")
		s.attachByHand(struck, admin)
		s.attachByHand(excepted, admin)
		s.deploy("app", resources{"Only": onlyOn(admin, s.target, struck, excepted)})
		s.deploy("app", resources{"Only": onlyOn(admin, s.target).with("Except", "excepted")})
		s.has(struck)
		s.has(excepted, admin)
	}, provider("AllowedRemovals", "none"))
}

func TestNothingLiftsAQuarantine(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, quarantine, ec2)
		var reasons string
		switch {
		case s.is("a list"):
			result := s.deploy("app", resources{"Only": s.target.getsOnly(sns).with("MaxRemovals", 1)})
			s.notRemoved(result, "Only", quarantine)
			reasons = successReasons(result)
			s.has(s.target, sns, quarantine)
		case s.is("an exclusive policy"):
			reasons = successReasons(s.deploy("app", resources{"Only": onlyOn(quarantine, s.create(s.target.kind, "other"))}))
			s.has(s.target, ec2, quarantine)
		default:
			s.must(s.Cloud.IAM.SetTags(s.target.kind, s.target.name, map[string]string{forceDetachTag: "true"}))
			s.deploy("app", resources{"Teardown": forceDetachOf(s.target.kind, s.target.name)})
			reasons = successReasons(s.destroy("app"))
			s.has(s.target, quarantine)
		}
		s.says(reasons, "AWSCompromisedKeyQuarantine", "leaked")
		s.doesNotSay(reasons, "allow-lists")
	}, rolesAndUsers, cases("a list", "an exclusive policy", "ForceDetach"))
}
