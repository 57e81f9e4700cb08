package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestAnUncontendedIAMEventNeverSleeps(t *testing.T) {
	// Time is virtual and a call takes microseconds, so a millisecond can only be a sleep.
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns, s3)})
		s.deploy("app", resources{"Access": s.target.gets(sqs, s3)})
		s.deploy("app", resources{"Access": s.target.gets(sqs, s3).with("Trigger", "again")})
		s.destroy("app")
		for _, invocation := range s.Cloud.Lambda.Invocations() {
			if took := invocation.End.Sub(invocation.Start); took >= time.Millisecond {
				s.t.Errorf("%s took %s", invocation.Caller, took)
			}
		}
		s.counted("Succeeded", 5)
	}, everyPrincipal, where(func(b *awssim.Behaviour) { b.Latency = 10 * time.Microsecond }))
}

func TestSettleSecondsWaitsAfterVerifyingAndOutsideTheLock(t *testing.T) {
	tell(t, func(s *story) {
		s.together(func() {
			create := s.deploy("patient", resources{"Access": s.target.gets(sns).with("SettleSeconds", 60)}).Exchanges[0]
			if took := create.Answers()[0].Time.Sub(create.Sent); took < time.Minute || took > 70*time.Second {
				s.t.Errorf("answered after %s, want a minute and the work", took)
			}
		}, func() {
			time.Sleep(10 * time.Second)
			s.has(s.target, sns)
			s.answeredWithin(5*time.Second, s.deploy("hasty", resources{"Access": s.target.gets(sqs)}))
		})
		s.answeredWithin(5*time.Second, s.destroy("patient"))
	}, bothServices, eitherFunctionTimeout)
}

func TestSettleSecondsMustFitInServiceTimeout(t *testing.T) {
	tell(t, func(s *story) {
		access := s.target.gets(sns).with("SettleSeconds", 60).with("ServiceTimeout", 60)
		s.changesNothing(func() { s.deployFails("app", resources{"Access": access}, "SettleSeconds", "ServiceTimeout") })
	}, eitherTimeoutPlace)
}

func TestProvisionFalseLeavesTheAccountsAlone(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns).with("Provision", false)})
		s.deploy("app", resources{"Access": s.target.gets(sqs).with("Provision", false)})
		s.has(s.target, sqs)
		s.destroy("app")
		if set, _ := s.Cloud.SSO.Get(s.target.name); set.Provisionings != 0 {
			s.t.Errorf("the set was provisioned %d times", set.Provisionings)
		}
	}, permissionSet)
}

func TestSwitchingProvisionOnProvisionsWhatIsAttached(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns).with("Provision", false)})
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		set, _ := s.Cloud.SSO.Get(s.target.name)
		if got := set.Accounts[members[0]].Policies; !slices.Equal(got, []string{sns}) {
			s.t.Errorf("the account has %v", got)
		}
	}, permissionSet)
}

func TestAnotherStacksDeployNeverPutsBackWhatAPersonRemoved(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("owner", resources{"Access": s.target.gets(admin)})
		s.detachByHand(s.target, admin)
		s.changesAre([]string{added(sns), added(sqs), removed(sqs), removed(sns)}, func() {
			s.deploy("other", resources{"Access": s.target.gets(sns)})
			s.deploy("other", resources{"Access": s.target.gets(sns).with("Trigger", "again")})
			s.deployAndRollBack("other", resources{"Access": s.target.gets(sqs)})
			s.destroy("other")
		})
		s.deploy("owner", resources{"Access": s.target.gets(admin).with("Trigger", "repair")})
		s.has(s.target, admin)
	}, everyKind)
}

func TestRespellingTheSameSetKeepsTheId(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns, sqs)})
		result := s.deploy("app", resources{"Access": s.target.gets(sqs).with("PolicyArn", nameOf(sns))})
		if was, is := result.Before.Resources["Access"], result.After.Resources["Access"]; was.PhysicalID != is.PhysicalID {
			s.t.Errorf("the id changed from %s to %s", was.PhysicalID, is.PhysicalID)
		} else if got := is.Attributes[s.target.property()]; got != s.target.name {
			s.t.Errorf("Fn::GetAtt gives %v for the target", got)
		}
	}, everyKind)
}

func TestARetainedResourceKeepsItsClaim(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("retained", yaml(strings.Replace(resources{"Access": s.target.gets(sns)}.text(), `"Type":"Custom`, `"DeletionPolicy":"Retain","Type":"Custom`, 1)))
		s.deploy("twin", resources{"Access": s.target.gets(sns)})
		s.destroy("retained")
		s.destroy("twin")
		s.has(s.target, sns)
	})
}

func TestAnotherPartition(t *testing.T) {
	for partition, region := range map[string]string{"aws-cn": "cn-north-1", "aws-us-gov": "us-gov-west-1", "aws-iso": "us-iso-east-1", "aws-eusc": "eusc-de-east-1"} {
		t.Run(partition, func(t *testing.T) {
			tell(t, func(s *story) {
				local := strings.NewReplacer("arn:aws:", "arn:"+partition+":").Replace
				s.deploy("app", resources{"Access": s.target.gets(local(sns), nameOf(sqs))})
				s.has(s.target, local(sns), local(sqs))
				s.deployFails("app", resources{"Access": s.target.gets(sns)}, "partition", partition)
				s.destroy("app")
			}, bothServices, with(func(s *setup) { s.Cloud.Partition, s.Cloud.Region = partition, region }))
		})
	}
}

func TestIdentityCenterIsInAnotherRegion(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns).with("PermissionSetArn", nil).with("PermissionSetName", "app")})
		s.has(s.target, sns)
		s.destroy("app")
	}, permissionSet, with(func(s *setup) { s.Cloud.SSORegion = "eu-west-1" }))
}
