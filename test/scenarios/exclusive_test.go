package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// getsOnly is an exclusive list of the policies, which may be empty.
func (t target) getsOnly(policies ...string) resource {
	r := t.gets(policies...).with("Exclusive", true)
	if len(policies) == 0 {
		return r.with("PolicyArns", []string{})
	}
	return r
}

// loggedRemoval fails the test unless one line of the log tells who detached the policy from the target.
func (s *story) loggedRemoval(t target, policy, owner string) {
	s.t.Helper()
	for line := range strings.Lines(s.Logs()) {
		var entry struct{ Action, Target, Policy, Owner, Reason string }
		if json.Unmarshal([]byte(line), &entry) == nil && strings.EqualFold(entry.Action, "detach") &&
			strings.HasSuffix(entry.Target, "/"+t.name) && strings.HasSuffix(entry.Policy, policy) && entry.Owner == owner && entry.Reason != "" {
			return
		}
	}
	s.t.Errorf("the log does not say that %s detached %s from %s", owner, policy, t.name)
}

// notRemoved fails the test unless the resource's attribute names just these.
func (s *story) notRemoved(result stacksim.Result, logicalID string, arns ...string) {
	s.t.Helper()
	text, present := result.After.Resources[logicalID].Attributes["NotRemoved"].(string)
	if got := slices.Sorted(slices.Values(texts(text))); !present || !slices.Equal(got, slices.Sorted(slices.Values(arns))) {
		s.t.Errorf("NotRemoved is %q (present: %t), want %v", text, present, arns)
	}
}

var eitherNested = []struct {
	name   string
	nested bool
}{{"own stack", false}, {"nested", true}}

func TestAnExclusiveListMeetsPoliciesAttachedByHand(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin, sqs, ec2)
		result := s.deploy("app", resources{"Only": s.target.getsOnly(sns).with("Except", []string{awsPolicy + "AmazonEC2*"})})
		s.has(s.target, sns, ec2)
		s.notRemoved(result, "Only")
		s.loggedRemoval(s.target, admin, "app/Only")
		s.loggedRemoval(s.target, sqs, "app/Only")
		s.destroy("app")
		s.has(s.target, ec2)
	}, everyKind, eitherStale)
}

func TestEachWayToWriteExceptSparesThePolicy(t *testing.T) {
	for _, pattern := range []string{"Audit", "AUDIT", "Aud*", "security/*", "/security/Audit", "arn:aws:iam::" + account + ":policy/security/Audit", "arn:*:iam::*:policy/security/*"} {
		t.Run(pattern, func(t *testing.T) {
			tell(t, func(s *story) {
				audit, other := s.customerPolicy("/security/Audit"), s.customerPolicy("/apps/Other")
				s.attachByHand(s.target, audit, other)
				s.deploy("app", resources{"Only": s.target.getsOnly(sns).with("Except", pattern)})
				s.has(s.target, sns, audit)
			}, bothServices)
		})
	}
}

// customerPolicy makes a policy wherever the story's target needs it, and returns it as that target holds it.
func (s *story) customerPolicy(pathAndName string) string {
	s.t.Helper()
	arn := s.policy(pathAndName)
	if !s.target.isSet() {
		return arn
	}
	var all []string
	for _, p := range s.Cloud.IAM.Policies() {
		if strings.Contains(p.ARN, account) {
			all = append(all, p.Path+p.Name)
		}
	}
	s.inMembers(all...)
	return pathAndName
}

func TestItActsOnlyWhenItsOwnResourceChanges(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Only": s.target.getsOnly(sns)})
		s.attachByHand(s.target, admin)
		s.deploy("other", resources{"Access": s.target.gets(sqs)})
		s.has(s.target, sns, sqs, admin)
		s.deploy("app", resources{"Only": s.target.getsOnly(sns).with("Trigger", "again")})
		s.has(s.target, sns, sqs)
	}, everyKind)
}

func TestAPolicyComesBackMomentsAfterItWasExcluded(t *testing.T) {
	tell(t, func(s *story) {
		for _, trigger := range []string{"1", "2"} {
			s.attachByHand(s.target, admin)
			s.deploy("app", resources{"Only": s.target.getsOnly(sns).with("Trigger", trigger)})
			s.has(s.target, sns)
		}
	}, everyKind)
}

func TestWhatTheAllowedRemovalsDoNotCoverStaysAndIsNamed(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin, sqs, ec2)
		// Only what would really go counts towards MaxRemovals.
		result := s.deploy("app", resources{"Only": s.target.getsOnly(sns).with("MaxRemovals", 1)})
		s.has(s.target, sns, admin, ec2)
		s.notRemoved(result, "Only", admin, ec2)
	}, everyKind, provider("AllowedRemovals", awsPolicy+"AmazonSQS*"))
}

func TestWithRemovalsSwitchedOffOnlyOurOwnPoliciesEverGo(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.notRemoved(s.deploy("app", resources{"Only": s.target.getsOnly(sns)}), "Only", admin)
		s.deploy("app", resources{"Only": s.target.getsOnly(sqs)})
		s.has(s.target, sqs, admin)
		s.destroy("app")
		s.has(s.target, admin)
	}, everyKind, provider("AllowedRemovals", "none"))
}

func TestAnExclusiveListLeavesTheBoundaryAlone(t *testing.T) {
	tell(t, func(s *story) {
		s.boundByHand(s.target, admin)
		s.attachByHand(s.target, admin)
		s.deploy("app", resources{"Only": s.target.getsOnly(sns)})
		s.has(s.target, sns)
		s.hasBoundary(s.target, admin)
	}, everyBoundable)
}

func TestAnExclusiveListMeetsAnotherStacksClaim(t *testing.T) {
	for name, other := range map[string]func(target, ...string) resource{"shared": target.gets, "exclusive": target.getsOnly} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				deploy := func(trigger string) {
					s.deploy("first", resources{"Other": other(s.target, sqs).with("Trigger", trigger)})
					s.deploy("second", resources{"Only": s.target.getsOnly(sns).with("Trigger", trigger)})
				}
				s.changesAre([]string{added(sqs), added(sns)}, func() { deploy("1") })
				s.changesNothing(func() { deploy("2"); deploy("3") })
				s.destroy("second")
				s.has(s.target, sqs)
			}, everyKind, eitherStale)
		})
	}
}

func TestExclusiveListsAndAPlainClaimComeInOneDeploy(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		template := func(trigger string) resources {
			return resources{
				"Topics":  s.target.getsOnly(sns).with("Trigger", trigger),
				"Queues":  s.target.getsOnly(sqs).with("Trigger", trigger),
				"Storage": s.target.gets(s3).with("Trigger", trigger),
			}
		}
		changes := s.changes(func() { s.deploy("app", template("1")) })
		if slices.Sort(changes); !slices.Equal(changes, []string{added(s3), added(sns), added(sqs), removed(admin)}) {
			s.t.Errorf("the changes were %v", changes)
		}
		s.changesNothing(func() { s.deploy("app", template("2")); s.deploy("app", template("3")) })
		s.destroy("app")
		s.has(s.target)
	}, everyKind, eitherStale)
}

func TestAnEmptyExclusiveListRemovesAllThatIsUnclaimed(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin, s.customerPolicy("/team/Deploy"))
		s.deploy("other", resources{"Access": s.target.gets(sqs)})
		s.deploy("app", resources{"Only": s.target.getsOnly()})
		s.has(s.target, sqs)
		s.changesNothing(func() { s.destroy("app") })
	}, everyKind)
}

func TestAnExclusiveListIsEmptied(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Only": s.target.getsOnly(sns, sqs)})
		s.deploy("app", resources{"Only": s.target.getsOnly()})
		s.has(s.target)
	}, everyKind)
}

func TestAnExclusiveResourceIsDeletedWithItsPrincipal(t *testing.T) {
	tell(t, func(s *story) {
		made, principal := target{s.target.kind, "made"}, principalNamed(s.target.kind, "made")
		s.deploy("app", resources{"Principal": principal})
		s.attachByHand(made, sns, admin)
		s.deploy("app", resources{"Principal": principal, "Only": made.getsOnly(sns, sqs).with("IfAlreadyAttached", "Adopt").after("Principal")})
		s.has(made, sns, sqs)
		s.destroy("app")
		s.isGone(made)
	}, everyPrincipal, eitherStale)
}

func TestItsPoliciesGoButNotAnotherClaims(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Only": s.target.getsOnly(sns, sqs)})
		s.deploy("other", resources{"Access": s.target.gets(sqs)})
		s.attachByHand(s.target, ec2)
		s.changesAre([]string{removed(sns)}, func() { s.destroy("app") })
	}, everyKind)
}

func TestAnExclusiveListWouldRemoveMoreThanMaxRemovals(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin, sqs, ec2)
		s.changesNothing(func() {
			s.deployFails("app", resources{"Only": s.target.getsOnly(sns).with("MaxRemovals", 2)}, "MaxRemovals", nameOf(admin), nameOf(sqs), nameOf(ec2))
		})
		s.deploy("enough", resources{"Only": s.target.getsOnly(sns).with("MaxRemovals", 3)})
		s.has(s.target, sns)
	}, everyKind)
}

func TestTheDeployThatMadeAListExclusiveRollsBack(t *testing.T) {
	for _, stack := range eitherNested {
		t.Run(stack.name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.attachByHand(s.target, admin, ec2)
				s.deploy("app", resources{"Access": s.target.gets(sns)}, stacksim.Options{Nested: stack.nested})
				for _, next := range []resources{
					{"Access": s.target.getsOnly(sns)},
					{"Access": s.target.getsOnly(sqs)},
					{"Access": s.target.gets(sns), "Only": s.target.getsOnly()},
				} {
					if changes := s.changes(func() { s.deployAndRollBack("app", next) }); !slices.Contains(changes, removed(admin)) {
						s.t.Errorf("the deploy removed nothing: %v", changes)
					}
					s.has(s.target, sns, admin, ec2)
				}
				s.destroy("app")
				s.has(s.target, admin, ec2)
			}, everyKind, everyRollback)
		})
	}
}

func TestTheFirstDeployOfAnExclusiveListRollsBack(t *testing.T) {
	for _, stack := range eitherNested {
		t.Run(stack.name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.attachByHand(s.target, admin, sns)
				s.rolledBack(s.try("app", resources{"Only": s.target.getsOnly(sns, sqs)}, stacksim.Options{FailAtEnd: true, Nested: stack.nested}))
				s.loggedRemoval(s.target, admin, "app/Only")
				s.has(s.target, admin, sns)
			}, everyKind, eitherStale)
		})
	}
}

func TestARollbackPutsBackOnlyWhatItsOwnDeployRemoved(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.deploy("app", resources{"Only": s.target.getsOnly(sns)})
		s.attachByHand(s.target, ec2)
		s.deployAndRollBack("app", resources{"Only": s.target.getsOnly(sns).with("Trigger", "again")})
		s.has(s.target, sns, ec2)
		s.deployAndRollBack("app", resources{"Only": s.target.getsOnly(sqs)})
		s.has(s.target, sns, ec2)
	}, everyKind, everyRollback)
}

func TestTheExclusiveResourceItselfFails(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.deployFails("app", resources{"Only": s.target.getsOnly(sns, missingPolicy)}, nameOf(missingPolicy))
		s.has(s.target, admin)
	}, everyKind)
}

func TestARollbackThatWasDisabledIsRunLater(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		// One operation, since the checks let go of what a live exclusive list has removed.
		s.operate(func() {
			s.try("app", resources{"Access": s.target.getsOnly(sns)}, stacksim.Options{FailAtEnd: true, DisableRollback: true})
			s.has(s.target, sns)
			s.rolledBack(s.attempt(func() (stacksim.Result, error) { return s.Engine.Rollback("app", stacksim.Options{}) }))
		})
		s.has(s.target, sns, admin)
	}, everyKind)
}

func TestAnExclusiveListReplacesThePoliciesOfAFullTarget(t *testing.T) {
	tell(t, func(s *story) {
		all := s.awsPolicies(20)
		old, next := all[:10], all[10:]
		s.attachByHand(s.target, old...)
		s.deploy("app", resources{})
		s.deployAndRollBack("app", resources{"Only": s.target.getsOnly(next...)})
		s.has(s.target, old...)
		s.deploy("app", resources{"Only": s.target.getsOnly(next...)})
		s.has(s.target, next...)
	}, everyKind, eitherStale, where(func(b *awssim.Behaviour) { b.PolicyQuota, b.SetQuota = 10, 10 }))
}

func TestAFullExclusiveListIsExchangedForAnother(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Only": s.target.getsOnly(sns, sqs)})
		s.yields(s.target, sns)
		s.yields(s.target, sqs)
		s.deployAndRollBack("app", resources{"Only": s.target.getsOnly(s3, ec2)})
		s.has(s.target, sns, sqs)
		s.deploy("app", resources{"Only": s.target.getsOnly(s3, ec2)})
		s.has(s.target, s3, ec2)
	}, everyKind, everyRollback, quotaOf(2))
}
