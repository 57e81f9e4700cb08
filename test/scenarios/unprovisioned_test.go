package scenarios

import (
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// In these stories a permission set's accounts get a change late, or not at all.

func TestAReplacedClaimIsProvisionedAsItsSuccessorAsks(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(admin).with("Provision", false)})
		s.must(s.Cloud.SSO.Provision(s.target.name))
		time.Sleep(time.Minute)
		s.doesNotSay(successReasons(s.deploy("app", resources{"Access": s.target.gets(sns)})), "may still")
		s.accountHas(members[0], sns)

		before := s.provisionings()
		result := s.deploy("app", resources{"Access": s.target.gets(sqs).with("Provision", false)})
		if s.provisionings() != before {
			s.t.Error("the set was provisioned")
		}
		s.accountHas(members[0], sns)
		s.says(successReasons(result), "may still have", nameOf(sns))
	}, permissionSet, eitherStale)
}

func TestADeleteWithoutAProvisioningSaysWhatTheAccountsKeep(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(admin).with("Provision", false), "Boundary": s.target.boundedBy(s3).with("Provision", false)})
		s.says(successReasons(s.destroy("app")), "may still have "+admin, "may still have its earlier permissions boundary")
	}, permissionSet)
}

func TestASkippedAccountThatIsNotListedAsOutdatedFailsNothing(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[0], Closed: true})
		s.owesProvisioning(s.target)
		s.deployAndRollBack("undone", resources{"Access": s.target.gets(sqs)})
		s.accountHas(members[1], sns)
		s.says(successReasons(s.destroy("app")), members[0], "SkipAccounts")
		s.accountHas(members[1])
	}, permissionSet, provider("SkipAccounts", members[0]), eitherStop,
		where(func(b *awssim.Behaviour) { b.ClosedNotOutdated, b.ChangedBackIsLatest = true, true }),
		either("is taking longer", func(s *setup) { s.Cloud.Behaviour.ClosedIsTakingLonger = true }))
}

func TestAClosedAccountIsKnownInEitherWording(t *testing.T) {
	tell(t, func(s *story) {
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[0], Closed: true})
		s.owesProvisioning(s.target)
		s.deployFails("app", resources{"Access": s.target.gets(sns)}, "closed", "with or without this change")
	}, permissionSet, where(func(b *awssim.Behaviour) { b.ClosedIsTakingLonger = true }))
}

func TestSetsWaitTheirTurnToBeProvisioned(t *testing.T) {
	tell(t, func(s *story) {
		code := ""
		for _, other := range []string{"ConflictException", "ServiceQuotaExceededException"} {
			if s.is(other) {
				code = other
			}
		}
		s.behaves(func(b *awssim.Behaviour) {
			b.ProvisioningLimit, b.ProvisioningLimitError, b.ProvisionTime = awssim.ThreeUnfinished, code, time.Minute
		})
		template := s.setsThatGet(7, sns)
		changes := s.changes(func() {
			// Three turns of a minute each, and a status read's delay after each.
			s.answeredWithin(5*time.Minute, s.deploy("app", template))
			s.answeredWithin(5*time.Minute, s.destroy("app"))
		})
		if calls := s.callsMade("ProvisionPermissionSet"); calls > 250 {
			s.t.Errorf("%d requests to provision, want the sets to wait between their tries", calls)
		}
		if len(changes) != 14 {
			s.t.Errorf("the changes were %v, want one attach and one detach for each set", changes)
		}
	}, cases("ThrottlingException", "ConflictException", "ServiceQuotaExceededException"))
}
