package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// onlyOn is the resource that keeps a policy on these principals, all of one kind, and on no others.
func onlyOn(policy string, principals ...target) resource {
	var names []string
	for _, principal := range principals {
		names = append(names, principal.name)
	}
	return resource{Type: "Custom::PolicyAttachment", Properties: properties{
		"PolicyArn": policy, string(principals[0].kind) + "s": names, "Exclusive": true,
	}}
}

// holders makes principals by hand that have the policy: a role, a user, a group, and so on.
func (s *story) holders(policy string, n int) (all []target) {
	s.t.Helper()
	for i := range n {
		holder := s.create([]awssim.Kind{awssim.Role, awssim.User, awssim.Group}[i%3], fmt.Sprint("holder", i))
		s.attachByHand(holder, policy)
		all = append(all, holder)
	}
	return all
}

func (s *story) allHave(targets []target, policies ...string) {
	s.t.Helper()
	for _, t := range targets {
		s.has(t, policies...)
	}
}

func TestAnExclusivePolicyLeavesOtherPrincipalsUnlessExcepted(t *testing.T) {
	tell(t, func(s *story) {
		others := s.holders(sns, 5)
		s.attachByHand(others[0], sqs)
		s.deploy("app", resources{"Only": onlyOn(sns, s.target).with("Except", []string{"role/holder3", "arn:aws:iam::" + account + ":user/*4"})})
		s.has(others[0], sqs)
		s.allHave(others[1:3])
		s.allHave(append(others[3:], s.target), sns)
		for _, other := range others[:3] {
			s.loggedRemoval(other, sns, "app/Only")
		}
		s.changesAre([]string{removed(sns)}, func() { s.destroy("app") })
	}, everyPrincipal, eitherStale, either("many pages", manyPages[0].edit))
}

func TestAnExclusivePolicyLeavesProtectedRolesAndBoundariesAlone(t *testing.T) {
	tell(t, func(s *story) {
		var protected []target
		for name, path := range map[string]string{
			"AWSServiceRoleForECS":           "/aws-service-role/ecs.amazonaws.com/",
			"AWSReservedSSO_Support_0123abc": "/aws-reserved/sso.amazonaws.com/",
			"provider":                       "/policylatch/",
		} {
			s.must(s.Cloud.IAM.AddRole(awssim.Principal{Name: name, Path: path, Policies: []string{sns}}))
			protected = append(protected, target{awssim.Role, name})
		}
		bounded, set := s.create(awssim.User, "bounded"), s.create(awssim.PermissionSetKind, "Support")
		s.boundByHand(bounded, sns)
		s.attachByHand(set, sns)

		s.changesAre([]string{added(sns)}, func() {
			s.notRemoved(s.deploy("app", resources{"Only": onlyOn(sns, s.target).with("MaxRemovals", 0)}), "Only")
		})
		s.allHave(append(protected, set), sns)
		s.hasBoundary(bounded, sns)
		if tried := s.callsMade("Detach"); tried != 0 {
			s.t.Errorf("the function tried %d detaches", tried)
		}
	})
}

func TestAnExclusivePolicyStaysWhereTheAllowListsDoNotReach(t *testing.T) {
	tell(t, func(s *story) {
		other := s.holders(sns, 1)[0]
		result := s.deploy("app", resources{"Only": onlyOn(sns, s.target)})
		s.has(other, sns)
		s.notRemoved(result, "Only", "arn:aws:iam::"+account+":role/"+other.name)
	}, variants{
		{"removals", provider("AllowedRemovals", sqs)[0].edit},
		{"targets", provider("AllowedTargets", "arn:*:iam::*:role/app")[0].edit},
	})
}

func TestTwoResourcesAreExclusiveForOnePolicy(t *testing.T) {
	tell(t, func(s *story) {
		second, third, stranger := s.create(s.target.kind, "second"), s.create(s.target.kind, "third"), s.holders(sns, 1)[0]
		s.deploy("plain", resources{"Access": third.gets(sns)})
		deploy := func(trigger string) {
			s.together(
				func() { s.deploy("first", resources{"Only": onlyOn(sns, s.target).with("Trigger", trigger)}) },
				func() { s.deploy("second", resources{"Only": onlyOn(sns, second).with("Trigger", trigger)}) })
		}
		deploy("1")
		s.allHave([]target{s.target, second, third}, sns)
		s.has(stranger)
		s.changesNothing(func() { deploy("2"); deploy("3") })
		s.destroy("first")
		s.has(s.target)
		s.allHave([]target{second, third}, sns)
	}, everyPrincipal, eitherStale)
}

func TestAnExclusivePolicyIsForNobody(t *testing.T) {
	tell(t, func(s *story) {
		others := s.holders(sns, 3)
		s.deploy("app", resources{"Only": onlyOn(sns, s.target).with("Roles", []string{})})
		s.allHave(append(others, s.target))
	})
}

func TestOnePolicyIsExclusiveToTwoRolesAndFortyOthersHaveIt(t *testing.T) {
	tell(t, func(s *story) {
		others, only := s.holders(sns, 40), onlyOn(sns, s.target, s.create(s.target.kind, "second"))
		s.changesNothing(func() {
			s.answeredWithin(time.Minute, s.deployFails("app", resources{"Only": only}, "MaxRemovals", "40", "role/holder0", "group/holder38"))
			s.deployFails("one-short", resources{"Only": only.with("MaxRemovals", 39)}, "MaxRemovals")
		})
		s.deploy("enough", resources{"Only": only.with("MaxRemovals", 40)})
		s.allHave(others)
	}, everyPrincipal)
}

func TestTheDeployThatMadeAPolicyExclusiveRollsBack(t *testing.T) {
	for _, stack := range eitherNested {
		t.Run(stack.name, func(t *testing.T) {
			tell(t, func(s *story) {
				others, second := s.holders(sns, 3), s.create(s.target.kind, "second")
				shared := onlyOn(sns, s.target).with("Exclusive", nil)
				s.deploy("app", resources{"Access": shared}, stacksim.Options{Nested: stack.nested})
				for _, next := range []resources{
					{"Access": onlyOn(sns, s.target)},
					{"Access": onlyOn(sns, second)},
					{"Access": shared, "Only": onlyOn(sns, second)},
				} {
					if changes := s.changes(func() { s.deployAndRollBack("app", next) }); len(changes) < 2*len(others) {
						s.t.Errorf("the deploy removed too little: %v", changes)
					}
					s.allHave(append(others, s.target), sns)
					s.has(second)
				}
				s.destroy("app")
				s.allHave(others, sns)
			}, everyPrincipal, everyRollback)
		})
	}
}

func TestAListThatIsCutShortSaysSo(t *testing.T) {
	tell(t, func(s *story) {
		holders := s.holders(admin, 27)
		result := s.deploy("app", resources{"Only": onlyOn(admin, s.target)})
		notRemoved, _ := result.After.Resources["Only"].Attributes["NotRemoved"].(string)
		s.says(notRemoved, ",and more")
		s.says(successReasons(result), "and more, which the function's log names")

		var roles []string
		for _, holder := range holders {
			roles = append(roles, s.create(awssim.Role, "r"+holder.name).name)
			s.attachByHand(target{awssim.Role, "r" + holder.name}, s3)
		}
		s.deploy("found", resources{"Access": {Type: "Custom::PolicyAttachment", Properties: properties{"PolicyArn": s3, "Roles": roles}}})
		s.says(successReasons(s.destroy("found")), "more notes")
	}, provider("AllowedRemovals", "none"))
}
