package scenarios

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestTwoResourcesAttachToOneTargetAtOnce(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("ecs", resources{"Sns": s.target.gets(sns), "Kinesis": s.target.gets(kinesis)})
		s.has(s.target, sns, kinesis)
		s.destroy("ecs")
		s.has(s.target)
	}, everyKind)
}

func TestTheSecondResourceComesInALaterDeploy(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("ecs", resources{"Sns": s.target.gets(sns)})
		s.deploy("ecs", resources{"Sns": s.target.gets(sns), "Kinesis": s.target.gets(kinesis)})
		s.has(s.target, sns, kinesis)
		s.destroy("ecs")
		s.has(s.target)
	}, everyKind)
}

// oneEach is a resource for each policy, numbered from 0.
func oneEach(t target, policies ...string) resources {
	all := resources{}
	for i, policy := range policies {
		all[fmt.Sprint("Policy", i)] = t.gets(policy)
	}
	return all
}

func TestTenResourcesOnOneTargetInBadWeather(t *testing.T) {
	weather := func(b *awssim.Behaviour) {
		b.StaleFor, b.Throttle = 4*time.Second, 0.3
		b.ConcurrentModification, b.LostWrites, b.SSOConflicts = 0.5, 1, true
	}
	tell(t, func(s *story) {
		ten := s.awsPolicies(10)
		s.deploy("app", oneEach(s.target, ten...))
		s.has(s.target, ten...)
		s.destroy("app")
		s.has(s.target)
	}, everyKind, where(weather))
}

// Our own writes take turns, so only a tool that ignores the lock can make one clash or get lost.
func TestAnotherToolWritesToTheRoleMeanwhile(t *testing.T) {
	tell(t, func(s *story) {
		tool, nine := iam.NewFromConfig(s.Cloud.Config("another tool")), s.awsPolicies(9)
		s.attachByHand(s.target, s3)
		s.together(func() { s.deploy("app", oneEach(s.target, nine...)) }, func() {
			for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
				_, _ = tool.AttachRolePolicy(s.t.Context(), &iam.AttachRolePolicyInput{RoleName: &s.target.name, PolicyArn: aws.String(s3)})
			}
		})
		s.has(s.target, append(nine, s3)...)
		tries := slices.DeleteFunc(s.Cloud.Calls(), func(call awssim.Call) bool { return call.Function == "" || !calls("Attach")(call) })
		if len(tries) <= len(nine) {
			s.t.Error("no write had to be repeated, so the story shows nothing")
		}
	}, variants{
		{"writes clash", func(s *setup) { s.Cloud.Behaviour.ConcurrentModification = 1 }},
		{"writes get lost", func(s *setup) { s.Cloud.Behaviour.LostWrites = 1 }},
	})
}

func TestTwoStacksDeclareTheSameAttachment(t *testing.T) {
	tell(t, func(s *story) {
		template := resources{"Sns": s.target.gets(sns)}
		s.deploy("first", template)
		s.deploy("second", template)
		s.changesNothing(func() { s.destroy("first") })
		s.destroy("second")
		s.has(s.target)

		s.together(func() { s.deploy("first", template) }, func() { s.deploy("second", template) })
		s.changesNothing(func() { s.destroy("second") })
		s.destroy("first")
		s.has(s.target)
	}, everyKind, staleLists)
}

func TestALogicalIdIsRenamed(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Old": s.target.gets(sns)})
		s.changesNothing(func() { s.deploy("app", resources{"New": s.target.gets(sns)}) })
		s.changesNothing(func() { s.deploy("app", resources{"Old": s.target.gets(sns)}) })
		s.destroy("app")
		s.has(s.target)
	}, oneAtATime(everyKind, everyURLStyle[1:]))
}

func TestNumberedResourcesShiftOrExchangeTheirPolicies(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", oneEach(s.target, sns, sqs, s3))
		s.changesAre([]string{added(ec2)}, func() { s.deploy("app", oneEach(s.target, ec2, sns, sqs, s3)) })
		s.changesNothing(func() { s.deploy("app", oneEach(s.target, sns, ec2, s3, sqs)) })
		s.changesAre([]string{removed(sns)}, func() { s.deploy("app", oneEach(s.target, ec2, s3, sqs)) })
	}, everyKind, staleLists)
}

func TestOnePolicyIsChangedToAnother(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.changesAre([]string{added(sqs), removed(sns)}, func() { s.deploy("app", resources{"Access": s.target.gets(sqs)}) })
		s.changesAre([]string{added(sns), removed(sqs)}, func() { s.deploy("app", resources{"Access": s.target.gets(sns)}) })
	}, everyKind, staleLists)
}

// inStack is a native target with the logical id Target, and a resource that gives it a policy.
func (s *story) inStack(name string, policy any) resources {
	kind := s.target.kind
	access := s.target.gets().with("PolicyArn", policy)
	if s.target.isSet() {
		return resources{
			"Target": {Type: "AWS::SSO::PermissionSet", Properties: properties{"InstanceArn": s.Cloud.SSO.InstanceARN, "Name": name}},
			"Assignment": {Type: "AWS::SSO::Assignment", Properties: properties{
				"PermissionSetArn": getAtt("Target", "PermissionSetArn"), "TargetId": members[0],
			}},
			"Access": access.with("PermissionSetArn", getAtt("Target", "PermissionSetArn")),
		}
	}
	return resources{
		"Target": {Type: "AWS::IAM::" + string(kind), Properties: properties{string(kind) + "Name": name}},
		"Access": access.with(s.target.property(), ref("Target")),
	}
}

func TestTheTargetIsRenamedAndSoReplaced(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", s.inStack("old", sns))
		s.deploy("app", s.inStack("new", sns))
		s.has(target{s.target.kind, "new"}, sns)
		if _, exists := s.state(target{s.target.kind, "old"}); exists {
			s.t.Error("the old target was not deleted")
		}
		s.destroy("app")
	}, everyKind, staleLists)
}

func TestThePolicyIsRenamedAndSoReplaced(t *testing.T) {
	tell(t, func(s *story) {
		named := func(name string) resources {
			return resources{
				"Policy": {Type: "AWS::IAM::ManagedPolicy", Properties: properties{"ManagedPolicyName": name}},
				"Access": s.target.gets().with("PolicyArn", ref("Policy")),
			}
		}
		s.deploy("app", named("Old"))
		s.changesAre([]string{"+New", "-Old"}, func() { s.deploy("app", named("New")) })
		if _, exists := s.Cloud.IAM.Policy("arn:aws:iam::" + account + ":policy/Old"); exists {
			s.t.Error("the old policy was not deleted")
		}
		s.destroy("app")
	}, everyPrincipal, staleLists)
}

func TestThePolicyWasAttachedByHandBefore(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, sns)
		access := s.target.gets(sns)
		s.changesNothing(func() {
			s.deploy("keep", resources{"Access": access})
			s.destroy("keep")
			s.deployFails("fail", resources{"Access": access.with("IfAlreadyAttached", "Fail")}, nameOf(sns), "IfAlreadyAttached")
			s.deploy("adopt", resources{"Access": access.with("IfAlreadyAttached", "Adopt")})
		})
		s.destroy("adopt")
		s.has(s.target)
	}, everyKind, staleLists)
}

func TestAmongTwinsKeepBeatsAdopt(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, sns)
		s.deploy("app", resources{"Keep": s.target.gets(sns), "Adopt": s.target.gets(sns).with("IfAlreadyAttached", "Adopt")})
		s.destroy("app")
		s.has(s.target, sns)
	}, bothServices)
}

func TestOurOwnAttachmentIsNotTakenForOneMadeByHand(t *testing.T) {
	tell(t, func(s *story) {
		strict := resources{"Access": s.target.gets(sns).with("IfAlreadyAttached", "Fail")}
		for range 3 {
			s.deploy("first", strict)
			s.deploy("second", strict)
			s.destroy("first")
			s.destroy("second")
		}
		s.has(s.target)
	}, bothServices, where(func(b *awssim.Behaviour) { b.StaleFor = 8 * time.Second }))
}

func TestOnePolicyGoesToRolesUsersAndGroups(t *testing.T) {
	tell(t, func(s *story) {
		for _, kind := range []awssim.Kind{awssim.Role, awssim.User, awssim.Group} {
			s.create(kind, "a")
			s.create(kind, "b")
		}
		to := func(lists properties) resources {
			return resources{"Sns": resource{Type: "Custom::PolicyAttachment", Properties: lists}.with("PolicyArn", sns)}
		}
		s.deploy("app", to(properties{"Roles": []string{"a", "b"}, "Users": []string{"a"}, "Groups": []string{"a"}}))
		s.changesAre([]string{added(sns), removed(sns), removed(sns)}, func() {
			s.deploy("app", to(properties{"Roles": []string{"b"}, "Users": []string{"b", "a"}}))
		})
		s.has(target{awssim.User, "b"}, sns)
		s.has(target{awssim.Role, "a"})
		s.has(target{awssim.Group, "a"})
		s.destroy("app")
	}, eitherStale)
}

func TestEightPoliciesGoToOnePermissionSetAtOnce(t *testing.T) {
	tell(t, func(s *story) {
		references := []string{"/Deploy", "/Audit", "/team/Read", "/team/Write"}
		s.inMembers(references...)
		eight := slices.Concat(s.awsPolicies(4), references)
		s.deploy("access", oneEach(s.target, eight...))
		s.has(s.target, eight...)
		s.destroy("access")
		s.has(s.target)
		if set, _ := s.Cloud.SSO.Get(s.target.name); set.Provisionings > 6 {
			s.t.Errorf("16 events took %d provisionings; rounds should share them", set.Provisionings)
		}
	}, permissionSet, eitherStale, where(func(b *awssim.Behaviour) {
		b.SSOConflicts, b.SSORateLimit, b.ProvisionTime = true, true, 20*time.Second
	}))
}

func TestThePermissionSetIsInNoAccount(t *testing.T) {
	tell(t, func(s *story) {
		for _, member := range members {
			s.must(s.Cloud.SSO.Unassign(s.target.name, member))
		}
		s.answeredWithin(30*time.Second, s.deploy("access", oneEach(s.target, sns, "/team/Read")))
		s.answeredWithin(30*time.Second, s.destroy("access"))
	}, permissionSet, eitherNoAccount)
}

func TestAReferenceIsRenamedMovedAndRemoved(t *testing.T) {
	tell(t, func(s *story) {
		s.inMembers("/Stays", "/Old", "/New", "/team/New")
		s.deploy("access", resources{"Access": s.target.gets("/Stays", "/Old")})
		s.changesAre([]string{"+New", "-Old"}, func() { s.deploy("access", resources{"Access": s.target.gets("/Stays", "/New")}) })
		s.deploy("access", resources{"Access": s.target.gets("/Stays", "/team/New")})
		s.has(s.target, "/Stays", "/team/New")
		s.deploy("access", resources{"Access": s.target.gets("/Stays")})
		s.has(s.target, "/Stays")
	}, permissionSet, eitherNameClash, eitherStale)
}

func TestAMovedReferenceIsRolledBack(t *testing.T) {
	tell(t, func(s *story) {
		s.inMembers("/Read", "/team/Read")
		s.deploy("access", resources{"Access": s.target.gets("/Read")})
		s.yields(s.target, "/Read")
		s.deployAndRollBack("access", resources{"Access": s.target.gets("/team/Read")})
		s.has(s.target, "/Read")
	}, permissionSet, eitherNameClash, everyRollback)
}
