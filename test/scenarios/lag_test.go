package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// In these stories AWS is as far behind as the guarantee allows, or never catches up.

func TestOneReadThatMissesAYoungRoleDoesNotEndItsDelete(t *testing.T) {
	for _, age := range []time.Duration{22 * time.Second, 55 * time.Second} {
		for _, read := range []string{"GetRole", "ListAttachedRolePolicies"} {
			t.Run(fmt.Sprint(read, " at ", age), func(t *testing.T) {
				tell(t, func(s *story) {
					role, born := s.create(awssim.Role, "young"), time.Now()
					s.deploy("app", resources{"Access": role.gets(sns)})
					time.Sleep(time.Until(born.Add(age - 2*time.Second))) // The Delete is sent two seconds later.
					s.strike(1, calls(read), awssim.Fault{Code: "NoSuchEntity"})
					s.destroy("app")
					s.has(role)
				})
			})
		}
	}
}

func TestAForceDetachTagThatIsStillReadAfterItsRemovalStripsNothing(t *testing.T) {
	tell(t, func(s *story) {
		// Each read draws its own age, so one principal might meet no stale one.
		for i := range 8 {
			stack, principal := fmt.Sprint("app", i), target{s.target.kind, fmt.Sprint("governed", i)}
			s.deploy(stack, clearable(principal))
			s.attachByHand(principal, ec2)
			s.changesNothing(func() { s.deploy(stack, resources{"Principal": principalNamed(principal.kind, principal.name)}) })
		}
	}, rolesAndUsers, where(func(b *awssim.Behaviour) { b.StaleFor = time.Minute }))
}

func TestAForceDetachTagThatIsRemovedByHandJustBeforeTheDeployStripsNothing(t *testing.T) {
	tell(t, func(s *story) {
		for i := range 8 {
			stack, principal := fmt.Sprint("app", i), s.create(s.target.kind, fmt.Sprint("governed", i))
			s.must(s.Cloud.IAM.SetTags(principal.kind, principal.name, map[string]string{forceDetachTag: "true"}))
			s.attachByHand(principal, ec2)
			s.deploy(stack, resources{"Teardown": forceDetachOf(principal.kind, principal.name)})
			time.Sleep(time.Hour)
			s.must(s.Cloud.IAM.SetTags(principal.kind, principal.name, nil))
			s.changesNothing(func() { s.destroy(stack) })
		}
	}, veryStale)
}

func TestAForceDetachWithNothingToDetachDoesNotWaitForItsTag(t *testing.T) {
	tell(t, func(s *story) {
		principal := s.governed()
		time.Sleep(time.Hour)
		s.answeredWithin(20*time.Second, s.destroy("app"))
		s.isGone(principal)
	}, rolesAndUsers)
}

func TestAProvisioningThatNeverEndsDoesNotBlockItsSet(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("old", resources{"Access": s.target.gets(s3)})
		stuck := func(share float64) { s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.StuckProvisionings = share }) }
		stuck(1)
		s.owesProvisioning(s.target)
		s.orphans(s.target, sns) // It cannot be taken back while AWS is provisioning it.
		first := s.try("first", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 300)}, stacksim.Options{DisableRollback: true})
		s.says(first.Status+" "+first.Reason, "CREATE_FAILED", "provisioning")

		stuck(0)
		time.Sleep(24 * time.Hour)
		s.owesProvisioning()
		s.answeredWithin(time.Minute, s.deploy("second", resources{"Access": s.target.gets(sqs).with("ServiceTimeout", 300)}))
		s.destroy("first")
		s.destroy("old")
		s.has(s.target, sqs)
	}, permissionSet)
}

func TestAClaimFromBeforeItsPrincipalWasMadeAnewStillHoldsItsPolicy(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("first", resources{"Access": s.target.gets(sns)})
		time.Sleep(time.Hour)
		s.remove(s.target)
		s.create(s.target.kind, s.target.name)
		time.Sleep(time.Hour)

		s.deploy("second", resources{"Access": s.target.gets(sns)})
		s.changesNothing(func() { s.destroy("second") })
		s.destroy("first")
		s.has(s.target)
	}, everyPrincipal)
}
