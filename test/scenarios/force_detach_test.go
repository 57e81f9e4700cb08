package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

const forceDetachTag = "policylatch:force-detach"

var rolesAndUsers = kinds(awssim.Role, awssim.User)

func principalNamed(kind awssim.Kind, name string) resource {
	return resource{Type: "AWS::IAM::" + string(kind), Properties: properties{string(kind) + "Name": name}}
}

func forceDetachOf(kind awssim.Kind, name any) resource {
	return resource{Type: "Custom::ForceDetach", Properties: properties{string(kind) + "Name": name}}
}

// clearable is a stack with a tagged principal and its ForceDetach.
func clearable(t target) resources {
	return resources{
		"Principal": principalNamed(t.kind, t.name).with("Tags", []properties{{"Key": forceDetachTag, "Value": "true"}}),
		"Teardown":  forceDetachOf(t.kind, ref("Principal")),
	}
}

// governed deploys a clearable principal, to which another tool then attaches policies.
func (s *story) governed(policies ...string) target {
	s.t.Helper()
	principal := target{s.target.kind, "governed"}
	s.deploy("app", clearable(principal))
	s.attachByHand(principal, policies...)
	return principal
}

func (s *story) isGone(t target) {
	s.t.Helper()
	if _, exists := s.state(t); exists {
		s.t.Errorf("%s %s still exists", t.kind, t.name)
	}
}

// conflictsOnDelete deletes a stack whose principal must then refuse to go.
func (s *story) conflictsOnDelete(stack string) {
	s.t.Helper()
	result := s.attempt(func() (stacksim.Result, error) { return s.Delete(stack) })
	s.says(result.Status+" "+result.Reason, "DELETE_FAILED", "DeleteConflict")
}

func TestWithoutForceDetachAForeignPolicyBlocksTheDelete(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Principal": principalNamed(s.target.kind, "governed")})
		s.attachByHand(target{s.target.kind, "governed"}, ec2)
		s.conflictsOnDelete("app")
	}, rolesAndUsers)
}

func TestAPrincipalIsDeletedUnderAForeignPolicy(t *testing.T) {
	tell(t, func(s *story) {
		principal := s.governed(ec2, admin)
		template := clearable(principal)
		template["Access"] = principal.gets(sns).after("Principal")
		s.deploy("app", template)
		s.has(principal, ec2, admin, sns)
		s.destroy("app")
		s.isGone(principal)
		s.loggedRemoval(principal, ec2, "app/Teardown")
		s.loggedRemoval(principal, admin, "app/Teardown")
	}, rolesAndUsers, eitherStale)
}

func TestAPrincipalIsRenamedUnderAForeignPolicy(t *testing.T) {
	tell(t, func(s *story) {
		old, renamed := s.governed(ec2), target{s.target.kind, "renamed"}
		s.deploy("app", clearable(renamed))
		s.isGone(old)
		s.attachByHand(renamed, ec2)
		s.destroy("app")
		s.isGone(renamed)
	}, rolesAndUsers, eitherStale)
}

func TestARenameRollsBackAfterTheNewPrincipalGotAForeignPolicy(t *testing.T) {
	tell(t, func(s *story) {
		old, renamed := s.governed(ec2), target{s.target.kind, "renamed"}
		template := clearable(renamed)
		template["Slow"] = resource{Type: "AWS::SQS::Queue", Properties: properties{}}.after("Teardown")
		s.together(func() {
			s.rolledBack(s.try("app", template, stacksim.Options{Faults: []stacksim.Fault{{LogicalID: "Slow", Action: stacksim.Create, Delay: time.Minute, Fail: "no queue"}}}))
		}, func() {
			time.Sleep(30 * time.Second)
			s.attachByHand(renamed, admin)
		})
		s.isGone(renamed)
		s.has(old, ec2)
		s.destroy("app")
		s.isGone(old)
	}, rolesAndUsers, everyRollback)
}

func TestARollbackDoesNotClearAPrincipalThatWasThereBefore(t *testing.T) {
	tell(t, func(s *story) {
		s.must(s.Cloud.IAM.SetTags(s.target.kind, s.target.name, map[string]string{forceDetachTag: "true"}))
		s.attachByHand(s.target, ec2)
		template := resources{"Teardown": forceDetachOf(s.target.kind, s.target.name)}
		s.changesNothing(func() {
			s.deployAndRollBack("created", template)
			s.rolledBack(s.try("nested", template, stacksim.Options{FailAtEnd: true, Nested: true}))
			s.deploy("updated", resources{})
			s.deployAndRollBack("updated", template)
		})
	}, rolesAndUsers, everyRollback)
}

func TestWhatAnotherStackClaimsStays(t *testing.T) {
	tell(t, func(s *story) {
		principal := s.governed(ec2)
		s.deploy("other", resources{"Access": principal.gets(sns)})
		s.conflictsOnDelete("app")
		s.has(principal, sns)
		s.destroy("other")
		s.destroy("app")
	}, rolesAndUsers)
}

func TestForceDetachLeavesAndNamesWhatTheAllowedRemovalsDoNotCover(t *testing.T) {
	tell(t, func(s *story) {
		principal := s.governed(ec2, admin)
		s.conflictsOnDelete("app")
		s.has(principal, admin)
		if !slices.ContainsFunc(strings.Split(s.Logs(), "\n"), func(line string) bool { return strings.Contains(line, nameOf(admin)) }) {
			s.t.Errorf("the log does not name %s", admin)
		}
	}, rolesAndUsers, provider("AllowedRemovals", ec2))
}

func TestCreateFailsWithoutTheTag(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, ec2)
		template := resources{"Teardown": forceDetachOf(s.target.kind, s.target.name)}
		s.deployFails("untagged", template, s.target.name, forceDetachTag)
		s.must(s.Cloud.IAM.SetTags(s.target.kind, s.target.name, map[string]string{forceDetachTag: "false"}))
		s.deployFails("false", template, forceDetachTag)
		s.has(s.target, ec2)
	}, rolesAndUsers)
}

func TestForceDetachAndItsTagAreRemovedFromALivePrincipal(t *testing.T) {
	tell(t, func(s *story) {
		principal := s.governed(ec2)
		s.changesNothing(func() { s.deploy("app", resources{"Principal": principalNamed(principal.kind, principal.name)}) })
	}, rolesAndUsers, either("stale tags", func(s *setup) { s.Cloud.Behaviour.StaleFor = 8 * time.Second }))
}

func TestForceDetachIsRenamed(t *testing.T) {
	tell(t, func(s *story) {
		principal := s.governed(ec2)
		renamed := resources{"Principal": clearable(principal)["Principal"], "Renamed": clearable(principal)["Teardown"]}
		s.changesNothing(func() {
			s.deployAndRollBack("app", renamed)
			s.deploy("app", renamed)
		})
		s.destroy("app")
		s.isGone(principal)
	}, rolesAndUsers, everyRollback)
}

func TestOnlyTheLastForceDetachActs(t *testing.T) {
	tell(t, func(s *story) {
		principal := s.governed(ec2)
		s.deploy("twin", resources{"Teardown": forceDetachOf(principal.kind, principal.name)})
		s.changesNothing(func() { s.destroy("twin") })
		s.destroy("app")
	}, rolesAndUsers)
}

func TestAForceDetachOfAnEarlierPrincipalHasNoSay(t *testing.T) {
	tell(t, func(s *story) {
		principal := target{s.target.kind, "governed"}
		_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: principal.kind, Name: principal.name, Tags: map[string]string{forceDetachTag: "true"}})
		s.must(err)
		s.deploy("old", resources{"Teardown": forceDetachOf(principal.kind, principal.name)})
		s.remove(principal)
		time.Sleep(2 * time.Minute)
		s.governed(ec2)
		s.destroy("app")
		s.isGone(principal)
	}, rolesAndUsers)
}

func TestAShortServiceTimeoutWaitsOutTheTagOverSeveralDeletes(t *testing.T) {
	tell(t, func(s *story) {
		principal := target{s.target.kind, "governed"}
		template := clearable(principal)
		template["Teardown"] = template["Teardown"].with("ServiceTimeout", 30)
		s.deploy("app", template)
		s.attachByHand(principal, ec2)
		s.deleteFails("app", "ServiceTimeout", forceDetachTag)
		time.Sleep(time.Minute)
		s.destroy("app")
		s.isGone(principal)
	})
}

func TestATagThatIsPutBackJustBeforeTheDeployCounts(t *testing.T) {
	tell(t, func(s *story) {
		for range 6 {
			principal := s.governed(ec2)
			s.must(s.Cloud.IAM.SetTags(principal.kind, principal.name, nil))
			time.Sleep(time.Hour)
			s.must(s.Cloud.IAM.SetTags(principal.kind, principal.name, map[string]string{forceDetachTag: "true"}))
			s.destroy("app")
			time.Sleep(2 * time.Minute)
		}
	}, veryStale)
}
